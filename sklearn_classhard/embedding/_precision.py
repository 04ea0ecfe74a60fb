"""Choose the precision of a pretrained model, and compute in it on any device."""

from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Literal, TypeAlias

from .._training import has_bfloat16
from .._utils import resolve_device
from ._cache import find_file, holds_features

Precision: TypeAlias = Literal["float32", "bfloat16"]


def name_features(model: str, precision: Precision) -> str:
    """Return the name in the cache of a model's features. Older releases knew only float32."""
    return model if precision == "float32" else f"{model} {precision}"


def choose_precision(model: str, device: str) -> Precision:
    """Return bfloat16 if the device has it, unless the cache has the model only in float32.

    The choice goes by the model and not by the rows, so that it is the same for the training rows,
    the test rows and another version of the data.
    """
    if not has_bfloat16(resolve_device(device)):
        return "float32"
    return _follow_cache(find_file(model), find_file(name_features(model, "bfloat16")))


@cache  # another process may fill or empty the cache while a result is being made
def _follow_cache(in_float32: Path, in_bfloat16: Path) -> Precision:
    return (
        "float32" if holds_features(in_float32) and not holds_features(in_bfloat16) else "bfloat16"
    )


def fuses_attention(precision: Precision, device: str) -> bool:
    """Whether to use torch's fused attention. In bfloat16, a CPU is faster with plain products."""
    return (precision, device) != ("bfloat16", "cpu")


def computing_in(precision: Precision, device: str) -> AbstractContextManager[object]:
    """Return the context in which matrix products have this precision, whatever the caller set.

    The weights stay in float32, since tables of positions and running statistics need its digits.
    """
    import torch

    return torch.autocast(torch.device(device).type, torch.bfloat16, precision == "bfloat16")
