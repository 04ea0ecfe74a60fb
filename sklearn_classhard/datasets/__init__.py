"""Named data sets, and users' files."""

from ._load import load_source
from ._named import load_dataset
from ._prediction_files import load_predictions
from ._source import Source

# isort: split
# The other packages of the library use these. They are not for users.
from ._arguments import make_dataset as make_dataset
from ._correction_files import Corrections as Corrections
from ._correction_labels import ClassSpellings as ClassSpellings
from ._dataset import Dataset as Dataset
from ._files import stem_of as stem_of
from ._formats import ReadOptions as ReadOptions
from ._groups import use_as_groups as use_as_groups
from ._input import Choices as Choices, Input as Input, Role as Role
from ._odd_labels import describe_odd_labels as describe_odd_labels
from ._pool import load_pool as load_pool, wrap_pool as wrap_pool
from ._predictions import attach_predictions as attach_predictions
from ._reading import (
    UnknownColumnError as UnknownColumnError,
    match_headings as match_headings,
)
from ._roles import (
    holds_words as holds_words,
    is_named_like_a_code as is_named_like_a_code,
    is_prose as is_prose,
    is_whole as is_whole,
)
from ._row_checks import RowIdentities as RowIdentities, row_checks as row_checks
from ._times import use_as_times as use_as_times

__all__ = ["Source", "load_dataset", "load_predictions", "load_source"]
