"""The rules that may give a label away, and the table on which they are tried."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import pandas as pd

from .._data import LabeledData, Schema, Split, check_table, make_folds
from .._utils import Floats, Marks

MOST_ERRORS = 0.06  # of a rule that decides the label
SIGNIFICANCE = 0.001
FEWEST_ROWS = 5  # of a class, for its recall to count

_SMALL_SAMPLE = 1000  # rows that rank the columns, and that train the rival
_N_FOLDS = 3


class Way(Enum):
    """What a rule reads from its columns."""

    FILLED = auto()
    EMPTY = auto()
    NONZERO = auto()
    UNUSUAL = auto()  # any value but the most common
    FLAG = auto()  # one of two values
    ANY = auto()  # a mixture of those above
    VALUE = auto()
    SIZE = auto()
    DIFFERENCE = auto()


@dataclass(frozen=True, eq=False)
class Rule:
    """How some columns did out of fold. One that has `classes` answers "one of those", or not."""

    columns: tuple[int, ...]
    way: Way
    is_answered: Marks
    is_right: Marks
    error: float
    classes: tuple[int, ...] = ()


class Table:
    """A sample of distinct rows as numbers, with its folds."""

    def __init__(self, data: LabeledData, seed: int) -> None:
        rng = np.random.default_rng(seed)
        checked = check_table(data.X)
        schema = Schema(checked)
        self.values: Floats = np.asarray(schema.encode(checked))
        self.is_category: Marks = schema.categorical
        self.codes = data.class_ranks[data.codes]
        self.classes = data.classes[np.argsort(data.class_ranks)]
        self.sizes = np.bincount(self.codes)
        self.folds: list[Split] = make_folds(data, _N_FOLDS, rng)
        # The classes take turns, so that the first rows hold enough of a rare one.
        shuffled = rng.permutation(data.order)
        turns = pd.Series(shuffled).groupby(self.codes[shuffled]).cumcount().to_numpy()
        self.in_turns = shuffled[np.argsort(turns, kind="stable")]
        self.n_small = max(_SMALL_SAMPLE, FEWEST_ROWS * len(self.classes))
        self.small_sample = rng.permutation(self.in_turns[: self.n_small])
