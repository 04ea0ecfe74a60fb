"""Screen the order of the rows, and tell a series from a file that is merely sorted."""

from math import ceil

import numpy as np
import pandas as pd

from .._data import LabeledData
from .._utils import Ints, Marks
from ..datasets import Dataset
from ._candidates import Candidate, FileOrder
from ._likeness import N_PAIRS, SCREENED_ROWS, share_nearer

_SHORT_LAG = 8
_MOST_JOINS = 2
_FEWEST_SECTION_ROWS = 25  # on average; shorter sections cannot be cut into stretches


def list_file_order(rows: Dataset, data: LabeledData, *, sees_columns: bool) -> list[Candidate]:
    """Return the order if a row is more like the next of its class than like a later one.

    Rows that are sorted by a feature are alike too, but no more so than rows a few places apart.
    """
    distinct = np.sort(data.distinct)
    codes, X = data.codes[distinct], rows.inputs
    sections = data.codes if _come_by_class(codes) else np.zeros(len(data), np.int64)
    lags = np.bincount(codes)[codes] // 2
    if sees_columns:
        X = rows.with_matrix_as_columns().inputs
        is_key = _mark_sort_keys(X, sections)
        # Who keeps a column that the rows are sorted by has said that its rows may vouch.
        if is_key.all() or X.columns[is_key].isin(rows.choices.keep).any():
            return []
        sections = _divide_by_categories(sections, X.loc[:, is_key])
        if is_key.any():
            X, lags = X.loc[:, ~is_key], np.minimum(lags, _SHORT_LAG)
    by_class = np.argsort(codes, kind="stable")
    first, later = np.arange(len(codes)), np.arange(len(codes)) + lags[by_class]
    is_usable = (later > first + 1) & (later < len(codes))
    is_usable[is_usable] = codes[by_class][later[is_usable]] == codes[by_class][is_usable]
    chosen = np.flatnonzero(is_usable)[:: is_usable.sum() // N_PAIRS + 1]
    sequence = distinct[by_class]
    if not share_nearer(X, sequence[chosen], sequence[chosen + 1], sequence[later[chosen]]):
        return []
    if not sections.any():
        return [FileOrder(None)]
    by_section = pd.Series(rows.ids, rows.ids).groupby(sections)
    places = (by_section.rank() - 0.5) / by_section.transform("size")
    return [FileOrder(None, places.sort_index())]


def _come_by_class(codes: Ints) -> bool:
    """Whether the labels are nearer to standing class after class than to being shuffled.

    That holds for a sorted file with wrong labels too, and for one with some rows appended.
    """
    sizes, middles = np.bincount(codes), pd.Series(np.arange(len(codes))).groupby(codes).median()
    in_turn = middles.sort_values().index.to_numpy()
    agreement = np.mean(np.repeat(in_turn, sizes[in_turn]) == codes)
    by_chance = np.sum((sizes / len(codes)) ** 2)
    return bool(agreement > (1 + by_chance) / 2)


def _divide_by_categories(sections: Ints, keys: pd.DataFrame) -> Ints:
    """Divide sections by the categories that they are sorted by. A number may be a time."""
    for _, column in keys.select_dtypes(exclude=["number", "datetime", "datetimetz"]).items():
        finer = pd.MultiIndex.from_arrays([sections, column.astype(str)]).factorize()[0]
        if finer.max() < len(finer) / _FEWEST_SECTION_ROWS:
            sections = finer
    return sections


def _mark_sort_keys(table: pd.DataFrame, runs: Ints) -> Marks:
    """Mark the columns by which a table is sorted, within each run of equal numbers in `runs`."""
    step = ceil(len(table) / SCREENED_ROWS)
    values = np.column_stack([_as_ranks(column) for _, column in table.iloc[::step].items()])
    steps = np.sign(np.nan_to_num(np.diff(values, axis=0)))
    is_inside, is_key = np.diff(runs[::step]) == 0, np.zeros(table.shape[1], bool)
    while is_inside.mean() > 0.25:
        n_up, n_down = (np.sum(steps[is_inside] == sign, axis=0) for sign in (1, -1))
        n_along, n_against = np.maximum(n_up, n_down), np.minimum(n_up, n_down)
        # A few sorted files may have been joined, such as one for training and one for testing.
        is_sorted = n_against < np.minimum(0.02 * n_along + _MOST_JOINS, n_along / 3)
        if not is_sorted.any():
            break
        is_key |= is_sorted
        is_inside &= ~steps[:, is_sorted].any(axis=1)
    return is_key


def _as_ranks(column: pd.Series) -> pd.Series:
    """Return numbers that rise if the column is sorted. Words may be sorted in any order."""
    if column.dtype.kind == "O":
        return pd.Series(pd.factorize(column, use_na_sentinel=False)[0])
    return column.rank()
