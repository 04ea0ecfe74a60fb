"""The hour, the weekday and the month, which no model can learn from a date's count of seconds."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from .._utils import Floats, Rows
from ._times import column_to_seconds, is_date

_HOUR, _DAY = 3600, 86_400


def _count_days(seconds: Floats) -> Floats:
    return seconds // _DAY + 3  # from a Monday


def _count_months(seconds: Floats) -> Floats:
    return seconds.astype("datetime64[s]").astype("datetime64[M]").astype(np.float64)


# For each part: how to count its units, how many make a cycle, and the number of the first.
_PARTS: dict[str, tuple[Callable[[Floats], Floats], int, int]] = {
    "hour": (lambda seconds: seconds // _HOUR, 24, 0),
    "weekday": (_count_days, 7, 1),
    "month": (_count_months, 12, 1),
}


class Calendar:
    """The parts of a table's dates that come round again.

    Within one cycle, a part only tells the moment, and would let rows vouch for their neighbours.

    Attributes
    ----------
    parts : dict
        By a name such as "hour of pickup": the position of the column, and which part it is.
    """

    def __init__(self, table: pd.DataFrame) -> None:
        self.parts: dict[str, tuple[int, str]] = {}
        for position, dtype in enumerate(table.dtypes):
            if dtype.kind not in "MO" or not is_date(dates := table.iloc[:, position]):
                continue
            known = dates.dropna()
            seconds = column_to_seconds(known)
            zone = " (UTC)" if getattr(known.iloc[:1].max(), "tzinfo", None) else ""
            for part in _PARTS:
                if _recurs(seconds, part):
                    self.parts[f"{part} of {dates.name}{zone}"] = position, part

    def append(self, X: Rows, table: Rows) -> Rows:
        """Return `X` with a column for each part. The `table` has the dates, or their seconds."""
        if not self.parts:
            return X
        cells, positions = pd.DataFrame(table), {at for at, _ in self.parts.values()}
        seconds = {at: _read_seconds(cells.iloc[:, at]) for at in positions}
        columns = {name: _read_part(seconds[at], part) for name, (at, part) in self.parts.items()}
        if isinstance(X, pd.DataFrame):
            return X.assign(**{name: values for name, values in columns.items() if name not in X})
        return np.column_stack([X, *columns.values()])


def _recurs(seconds: Floats, part: str) -> bool:
    """Whether a part varies, and most rows have its value in common with some of another cycle."""
    count, length, _ = _PARTS[part]
    cycles, values = np.divmod(count(seconds), length)
    n_cycles = pd.Series(cycles).groupby(values).transform("nunique")
    return len(np.unique(values)) > 1 and bool(np.mean(n_cycles > 1) > 0.5)


def _read_seconds(dates: pd.Series) -> Floats:
    if is_date(dates):
        return column_to_seconds(dates)
    # Words are refused later, by the column's name.
    return pd.to_numeric(dates, errors="coerce").to_numpy(float, na_value=np.nan)


def _read_part(seconds: Floats, part: str) -> Floats:
    count, length, first = _PARTS[part]
    return np.where(np.isnan(seconds), np.nan, count(np.nan_to_num(seconds)) % length + first)
