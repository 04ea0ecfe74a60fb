"""Named data sets."""

from ._named import NAMES, load_dataset

__all__ = ["NAMES", "load_dataset"]
