"""Make torch repeatable for a while."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from threading import RLock

import torch

# The threads that serve several GPUs share the CPU's generator.
_CPU_GENERATOR = RLock()
# The threads of a Dask worker share cuDNN's settings.
_CUDNN = RLock()


@contextmanager
def seeded(seed: int, *devices: str) -> Iterator[None]:
    """Seed the generators of `devices`, and then leave the caller's random state as it was."""
    generators = [_generator(device) for device in set(devices)]
    with _CPU_GENERATOR if "cpu" in devices else nullcontext():
        states = [generator.get_state() for generator in generators]
        try:
            for generator in generators:
                generator.manual_seed(seed)
            yield
        finally:
            for generator, state in zip(generators, states, strict=True):
                generator.set_state(state)


@contextmanager
def repeatable_convolutions() -> Iterator[None]:
    """Keep cuDNN from algorithms whose result, or whose choice, differs from run to run."""
    cudnn = torch.backends.cudnn
    with _CUDNN:
        previous = cudnn.deterministic, cudnn.benchmark
        cudnn.deterministic, cudnn.benchmark = True, False
        try:
            yield
        finally:
            cudnn.deterministic, cudnn.benchmark = previous


def _generator(device: str) -> torch.Generator:
    if device == "cpu":
        return torch.default_generator
    torch.cuda.init()
    index = torch.device(device).index
    return torch.cuda.default_generators[torch.cuda.current_device() if index is None else index]
