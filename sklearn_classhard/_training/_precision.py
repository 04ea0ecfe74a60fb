"""Tell where bfloat16 pays, for the nets that train and for the pretrained models alike."""

from llvmlite.binding import get_host_cpu_features  # type: ignore[import-untyped]


def has_bfloat16(device: str) -> bool:
    """Whether a device has instructions for bfloat16. Without them it is slower than float32."""
    if device == "cpu":
        # Numba's compiler knows this too, and a run on cached rows need not import torch.
        try:
            return bool(get_host_cpu_features().get("avx512bf16"))
        except RuntimeError:  # it cannot read every kind of CPU
            return False
    import torch

    return device.startswith("cuda") and torch.cuda.get_device_capability(device)[0] >= 8
