"""Give equal rows one answer, whichever folds they fell into."""

import numpy as np
import pandas as pd

from .._data import LabeledData, pool_duplicates
from .._utils import Floats, Ints
from ._outcome import beats_guessing

_FEWEST_COMMON = 30
_MOST_TESTED_ROWS = 20_000


def pool_answers(
    proba: Floats, data: LabeledData, columns: Ints | slice = slice(None), *, copy: bool = True
) -> Floats:
    """Average out-of-fold probabilities over equal rows, so that their order does not matter.

    That is done by class, or each row's label would have a part in its own answer. But the little
    that then differs between the classes sorts those rows by their labels, one way or the other,
    and where they are many, that decides an AUC. Those are averaged across the classes, unless
    the model only guesses: then even so small a part would pass for skill.

    `columns` has the place of each class in `proba`.
    """
    n_blocks = pd.Series(data.blocks).groupby(data.keys).transform("nunique")
    is_common = n_blocks.to_numpy() >= _FEWEST_COMMON
    if is_common.any():
        rows = data.draw(_MOST_TESTED_ROWS, 0)
        is_common &= beats_guessing(proba[rows][:, columns], data.take(rows))
    return pool_duplicates(proba, data.keys, np.where(is_common, -1, data.codes), copy=copy)
