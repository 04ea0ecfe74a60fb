"""Screen the order of the rows, and tell a series from a file that is merely sorted."""

from math import ceil

import numpy as np
import pandas as pd

from .._data import LabeledData, is_text_column
from .._utils import Ints, Marks
from ..datasets import Dataset
from ._candidates import Candidate, FileOrder
from ._likeness import N_PAIRS, SCREENED_ROWS, share_nearer

_SHORT_LAG = 8
_MOST_JOINS, _MOST_PARTS = 2, 10
_FEWEST_SECTION_ROWS = 25  # on average; shorter sections cannot be cut into stretches


def list_file_order(rows: Dataset, data: LabeledData, *, sees_columns: bool) -> list[Candidate]:
    """Return the order if a row is more like the next of its class than like a later one.

    Rows that are sorted by a feature are alike too, but no more so than rows a few places apart.
    """
    distinct = _skip_sorted_repeats(np.sort(data.distinct), data)
    codes, X = data.codes[distinct], rows.inputs
    sections = _divide_by_class(np.zeros(len(data), np.int64), data)
    lags = np.bincount(codes)[codes] // 2
    if X.ndim == 1 and _is_alphabetical(pd.Series(X)):
        return []
    if sees_columns:
        X = rows.with_matrix_as_columns().inputs
        is_key = _mark_sort_keys(X, sections)
        if not sections.any() and is_key.any():  # the label may be the second key
            sections = _divide_by_class(_number_parts(X.loc[:, is_key]), data)
            is_key |= _mark_sort_keys(X, sections)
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


def _skip_sorted_repeats(rows: Ints, data: LabeledData) -> Ints:
    """Keep one of each run of equal rows, if none recurs later, as in a table of counts."""
    table = pd.DataFrame({"key": data.keys[rows], "code": data.codes[rows]})
    is_first = ~table.duplicated()
    values = table.groupby("key").ngroup()
    is_new = values != values.groupby(table["code"]).shift()
    return rows[is_first] if is_new.equals(is_first) else rows


def _number_parts(keys: pd.DataFrame) -> Ints:
    """Number the parts that the key with the fewest values makes, if those are few."""
    parts = pd.factorize(keys.iloc[:, keys.nunique().argmin()], use_na_sentinel=False)[0]
    return parts * (parts.max() < _MOST_PARTS)


def _divide_by_class(parts: Ints, data: LabeledData) -> Ints:
    """Number the classes of each part, or give all rows 0 if those do not stand in turn.

    They do if the labels are nearer to being sorted than to being shuffled. That holds for a sorted
    file with wrong labels too, and for one with some rows appended.
    """
    rows = np.sort(data.distinct)
    by_part = pd.Series(data.codes[rows]).groupby(parts[rows])
    counts = [_count_in_turn(codes.to_numpy()) for _, codes in by_part]
    in_turn, by_chance = np.sum(counts, axis=0)
    is_sorted = 2 * in_turn > len(rows) + by_chance
    return parts * len(data.classes) + data.codes if is_sorted else np.zeros_like(parts)


def _count_in_turn(codes: Ints) -> tuple[float, float]:
    """Return how many labels stand where sorting would put them, and how many would by chance."""
    sizes, middles = np.bincount(codes), pd.Series(np.arange(len(codes))).groupby(codes).median()
    in_turn = middles.sort_values().index.to_numpy()
    n_in_turn = np.count_nonzero(np.repeat(in_turn, sizes[in_turn]) == codes)
    return float(n_in_turn), float(sizes @ sizes / len(codes))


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
    if column.dtype.kind == "O" and (not is_text_column(column) or _is_alphabetical(column)):
        return pd.Series(pd.factorize(column, use_na_sentinel=False)[0])
    return column.rank()


def _is_alphabetical(texts: pd.Series) -> bool:
    """Whether texts are sorted. Programs differ a little in how, and classes may start anew."""
    steps = np.sign(texts.astype(str).str.lower().rank().diff())
    return bool(abs(steps.sum()) > steps.abs().sum() / 2)
