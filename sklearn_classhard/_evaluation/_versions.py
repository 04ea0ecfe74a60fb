"""Screen for versions of one row that are too far apart to be copies, as augmentation makes them.

Among distinct rows, the nearest has another label nearly as often as the second nearest has. A
row's own versions never have, so that rate jumps where they end.
"""

import numpy as np
import pandas as pd

from .._data import LabeledData, link, list_nearest, take_rows
from ..datasets import Dataset
from ._candidates import Versions
from ._screens import can_be_held_out

# Ratios of the rate at one rank to that at the next. Chance gives a half only along one column.
_JUMP, _RISE = 0.45, 0.75
_FEW_ROWS = 5  # are added to each count, so that a handful of rows make no jump
_FEWEST_GROUPS = 8  # of the usual class, as the rate also jumps where a small class ends


def find_versions(rows: Dataset, data: LabeledData) -> Versions | None:
    """Return the groups of rows that are among each other's nearest, if that rate jumps."""
    distinct = data.unequal
    if data.kind == "images" or len(distinct) < 4 or data.X.shape[1:] == (1,):
        return None
    neighbors, _ = list_nearest(take_rows(rows.inputs, distinct))
    agrees = data.codes[distinct[neighbors]] == data.codes[distinct, None]
    n_others = np.sum(~agrees, axis=0) + _FEW_ROWS
    ratios = np.maximum.accumulate(n_others)[:-1] / n_others[1:]
    if ratios.min() >= _JUMP:
        return None
    # Where some versions lie further off than others, the rate goes on rising for a few ranks.
    n_versions = int(ratios.argmin()) + 1
    while n_versions < len(ratios) and ratios[n_versions] < _RISE:
        n_versions += 1
    nearest = neighbors[:, :n_versions]
    first, places = np.nonzero(agrees[:, :n_versions])
    second = nearest[first, places]
    is_mutual = (nearest[second] == first[:, None]).any(axis=1)
    first, second = distinct[first[is_mutual]], distinct[second[is_mutual]]
    # Who keeps a column that could name these groups has said that their rows may vouch.
    for name in rows.choices.keep:
        cells = rows.with_matrix_as_columns().table[name].astype(str).to_numpy()
        by_chance = np.sum(pd.Series(cells).value_counts(normalize=True) ** 2)
        if by_chance < 1 / _FEWEST_GROUPS and np.mean(cells[first] == cells[second]) > 0.5:
            return None
    groups = link(len(data), first, second)
    groups = pd.factorize(groups[data.representatives])[0]
    if not can_be_held_out(groups, data, _FEWEST_GROUPS):
        return None
    return Versions(None, pd.Series(groups.astype(str), rows.ids))
