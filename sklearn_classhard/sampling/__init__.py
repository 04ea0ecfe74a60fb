"""Act on hardness: drop rows, or give hard classes more of them."""

from ._pruner import HardnessPruner
from ._resampler import HardnessResampler

__all__ = ["HardnessPruner", "HardnessResampler"]
