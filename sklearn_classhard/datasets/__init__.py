"""Named data sets, and users' files."""

from ._files import load_source
from ._named import NAMES, load_dataset
from ._predictions import load_predictions
from ._source import Source, count

__all__ = ["NAMES", "Source", "count", "load_dataset", "load_predictions", "load_source"]
