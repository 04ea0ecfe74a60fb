"""Give the rows of a data set their times."""

from collections.abc import Hashable
from dataclasses import replace

import pandas as pd

from .._data import Calendar
from .._utils import Rows, count
from ._dataset import Dataset
from ._input import Role
from ._reading import find_column


def attach_times(dataset: Dataset, time: Rows) -> Dataset:
    """Take the times that a user gave: a column's name, or a value for each row."""
    if pd.api.types.is_list_like(time):
        ids, values = dataset.align(time, "time", "all", "train")
        times = _read_times(pd.Series(pd.Series(values).array, ids, name="time")).reindex(
            dataset.ids
        )
        timed, is_needed = replace(dataset, times=times), dataset.table.index.isin(ids)
    else:
        index = dataset.catalog.index
        is_index = index is not None and time == index.name and time not in dataset.table
        name = "index" if is_index else find_column(dataset.table.columns, time)
        timed = use_as_times(dataset, name)
        times, is_needed = timed.times, ~dataset.is_test
    lacking = dataset.numbers[times.isna() & is_needed]
    if len(lacking):
        raise ValueError(
            f"{times.name!r} gives no time for {count(len(lacking), 'row')}, first for data row "
            f"{lacking[0] + 1}."
        )
    if times[~dataset.is_test].nunique() < 2:
        raise ValueError(f"{times.name!r} gives every row the same time; at least two are needed.")
    return timed


def use_as_times(dataset: Dataset, name: Hashable) -> Dataset:
    """Take the rows' times from a column, which becomes metadata unless it is kept.

    As a feature, it would let a model fill in a stretch from those around it, as none can do for
    the future. Its hour, weekday and month say something of the future too, so they stay.
    """
    is_free = dataset.roles[name] is Role.FEATURE and name not in dataset.choices.keep
    has_others = dataset.columns(Role.FEATURE, Role.TEXT) != [name]
    timed = replace(dataset, times=_read_times(dataset.table[name]))
    if not (is_free and has_others):
        return timed
    # scikit-learn refuses named columns beside numbered ones.
    names = [name] if isinstance(name, str) else []
    calendar = Calendar(dataset.table.loc[~dataset.is_test, names])
    return replace(timed, calendar=calendar).with_role([name], Role.METADATA)


def _read_times(cells: pd.Series) -> pd.Series:
    """Return dates or numbers. A column that was set aside may still be text."""
    if isinstance(cells.dtype, pd.PeriodDtype):
        return cells.dt.to_timestamp()
    if cells.dtype.kind != "O":
        return cells
    cells = cells.astype(object).mask(cells.astype(object) == "")
    numbers = pd.to_numeric(cells, errors="coerce")
    dates = pd.to_datetime(cells, errors="coerce", format="ISO8601", utc=True)
    for times in (numbers, dates):
        if times.count() == cells.count():
            return times
    raise ValueError(
        f"{cells.name!r} must hold numbers, or dates written as YYYY-MM-DD, to serve as times."
    )
