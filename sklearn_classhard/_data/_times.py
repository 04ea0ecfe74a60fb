"""Dates and durations. Cast to a number, a missing one (NaT) would be -9.2e18."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

_DATES = ("datetime64", "datetime", "date")
_DURATIONS = ("timedelta64", "timedelta")


def is_time(column: pd.Series) -> bool:
    """Whether a column holds dates or durations."""
    return column.dtype.kind in "mM" or _infer_kind(column) in _DATES + _DURATIONS


def is_date(column: pd.Series) -> bool:
    """Whether a column holds dates."""
    return column.dtype.kind == "M" or _infer_kind(column) in _DATES


def column_to_seconds(column: pd.Series) -> NDArray[np.float64]:
    """Return durations in seconds, dates in seconds since 1970, and NaT as NaN."""
    if is_date(column):
        moments = pd.DatetimeIndex(pd.to_datetime(column, utc=True)).tz_localize(None)
        return _array_to_seconds(moments.to_numpy())
    return _array_to_seconds(pd.TimedeltaIndex(column).to_numpy())


def to_seconds(X: Any) -> Any:
    """Return rows with their dates and durations in seconds, or else `X` itself."""
    if isinstance(X, pd.DataFrame):
        return _table_to_seconds(X)
    cells = _read_unless_numbers(X)
    if cells.dtype.kind in "mM":
        return _array_to_seconds(cells)
    if cells.dtype != object:
        return X
    table = pd.DataFrame(cells, dtype=object)
    return _table_to_seconds(table).to_numpy() if _find_times(table) else X


def columns_with_nat(X: Any) -> list[Any]:
    """Return the names, or else the positions, of the columns with a missing date or duration."""
    if isinstance(X, pd.DataFrame):
        return [X.columns[i] for i in _find_times(X) if X.iloc[:, i].isna().any()]
    cells = _read_unless_numbers(X)
    if cells.dtype.kind in "mM":
        return np.flatnonzero(np.isnat(cells).any(axis=0)).tolist()
    return columns_with_nat(pd.DataFrame(cells, dtype=object)) if cells.dtype == object else []


def _read_unless_numbers(X: Any) -> NDArray[Any]:
    """Return a matrix, which is empty for known numbers: they may be in a file or on a cluster."""
    kind = getattr(getattr(X, "dtype", None), "kind", "O")
    if sparse.issparse(X) or kind not in "mMO":
        return np.empty((0, 0))
    cells = np.asarray(X)
    return cells if cells.ndim == 2 else np.empty((0, 0))


def _table_to_seconds(table: pd.DataFrame) -> pd.DataFrame:
    positions = _find_times(table)
    if positions:
        table = table.copy()
    for position in positions:
        table.isetitem(position, column_to_seconds(table.iloc[:, position]))
    return table


def _find_times(table: pd.DataFrame) -> list[int]:
    candidates = [i for i, dtype in enumerate(table.dtypes) if dtype.kind in "mMO"]
    return [position for position in candidates if is_time(table.iloc[:, position])]


def _infer_kind(column: pd.Series) -> str:
    return pd.api.types.infer_dtype(column.dropna()) if column.dtype == object else ""


def _array_to_seconds(cells: NDArray[Any]) -> NDArray[np.float64]:
    if np.datetime_data(cells.dtype)[0] in ("Y", "M"):  # these have no fixed length
        cells = cells.astype(f"{cells.dtype.kind}8[s]")
    if cells.dtype.kind == "M":
        cells = cells - np.datetime64(0, "s")
    return cells / np.timedelta64(1, "s")
