"""The conditions on single columns, from which rules are made."""

from collections.abc import Collection, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._data import is_text_column
from .._utils import Floats, Ints, Marks

_MOST_CUTS, _MOST_LEVELS = 31, 200


@dataclass(frozen=True)
class Condition:
    """A test of one column. `number` is the rank of a level, or of a limit, among its values."""

    column: "RuleColumn"
    operator: str
    number: float

    def holds(self, rows: Ints) -> Marks:
        """Test some rows."""
        return self.accepts(self.column.numbers[rows])

    def accepts(self, numbers: Floats) -> Marks:
        """Test the ranks of some cells. A missing cell is neither above nor below a limit."""
        if self.operator == "is missing":
            return np.isnan(numbers)
        if self.operator == "is not missing":
            return ~np.isnan(numbers)
        compare = {"=": np.equal, "<=": np.less_equal, ">": np.greater}[self.operator]
        return compare(numbers, self.number)

    @property
    def where(self) -> str:
        """The words that complete "the rows ..."."""
        if self.column.phrases is None:
            return f"where {self}"
        return self.column.phrases[self.operator].format(self.column.spell(self.number))

    def __str__(self) -> str:
        if self.operator.endswith("missing"):
            return f"{self.column.name} {self.operator}"
        return f"{self.column.name} {self.operator} {self.column.spell(self.number)}"


class RuleColumn:
    """A column as the rank of each cell among its values, with NaN for a missing one.

    Parameters
    ----------
    column : Series
        The cells.
    is_feature : bool
        Whether the model sees the column.
    is_private : bool, default=False
        A rule on a private column names a row that has the value, and never the value. The name
        of its index says what kind of row that is.
    phrases : dict, default=None
        For a measured quantity: its operators, and how to say each, with a place for the limit.
    """

    def __init__(
        self,
        column: pd.Series,
        *,
        is_feature: bool,
        is_private: bool = False,
        phrases: Mapping[str, str] | None = None,
    ) -> None:
        self.name, self.is_feature, self.is_private = column.name, is_feature, is_private
        self.row_names, self.phrases = column.index, phrases
        # Only the distinct cells are read, which are few in a long column of categories.
        places, distinct = _find_distinct(column)
        cells = _read_dates(distinct.infer_objects())
        self.is_ordered = phrases is not None or (cells.dtype.kind in "iufmM" and len(cells) > 2)
        if not self.is_ordered:
            cells = cells.astype(object).map(_spell)
        ranks, self.values = pd.factorize(cells, sort=True)
        self.numbers = np.append(np.where(ranks < 0, np.nan, ranks), np.nan)[places]

    def conditions(self, rows: Ints, fewest: int) -> list[Condition]:
        """Return the conditions worth trying on these rows."""
        numbers = self.numbers[rows]
        known = numbers[~np.isnan(numbers)].astype(np.int64)
        found = [Condition(self, "is missing", np.nan)] * (len(rows) - len(known) >= fewest)
        levels, counts = np.unique(known, return_counts=True)
        # Metadata often numbers things that have no order, such as sites.
        if not self.is_ordered or not self.is_feature:
            commonest = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
            found += [
                Condition(self, "=", level)
                for level in levels[commonest[counts[commonest] >= fewest]]
            ]
        if self.is_ordered and len(known) >= 2 * fewest:
            # The cuts crowd towards the ends, where small subgroups lie.
            ends = np.geomspace(fewest / len(known), 0.5, _MOST_CUTS // 2 + 1)
            places = np.searchsorted(counts.cumsum(), np.r_[ends, 1 - ends] * len(known))
            cuts = levels[np.unique(places.clip(max=len(levels) - 2))] if len(levels) > 1 else []
            found += [Condition(self, operator, cut) for cut in cuts for operator in ("<=", ">")]
        return [each for each in found if self.phrases is None or each.operator in self.phrases]

    def spell(self, number: float) -> str:
        """Write the value that has this rank."""
        value = self.values[int(number)]
        if self.is_private:
            noun = self.row_names.name or "row"
            return f"that of {noun} {self.row_names[np.argmax(self.numbers == number)]}"
        if isinstance(value, pd.Timestamp):
            return value.strftime("%Y-%m-%d" if value == value.normalize() else "%Y-%m-%d %H:%M:%S")
        return f"{value:.6g}" if isinstance(value, float | np.floating) else str(value)


def _find_distinct(column: pd.Series) -> tuple[Ints, pd.Series]:
    """Return each cell's place among the distinct cells, or -1 if it is missing, and those."""
    try:
        places, distinct = pd.factorize(column)
    except TypeError:  # cells such as lists have no hash
        places, distinct = pd.factorize(column.map(str, "ignore"))
    return places, pd.Series(distinct)


def _read_dates(column: pd.Series) -> pd.Series:
    """Give dates their order, if they come as objects, periods or text such as 2024-01-31."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.start_time
    if column.dtype.kind == "O" and column.dropna().astype(str).str.match(r"\d{4}-\d\d-\d\d").all():
        with suppress(ValueError):
            return pd.to_datetime(column.astype("string"), format="ISO8601", utc=True)
    return column


def _spell(cell: object) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def rule_columns(
    table: pd.DataFrame, *, is_feature: bool, private: Collection[Hashable] = ()
) -> list[RuleColumn]:
    """Return the columns that rules may use, which are all but the texts."""
    columns = [column for _, column in table.items() if not is_text_column(column)]
    return [
        RuleColumn(column, is_feature=is_feature, is_private=column.name in private)
        for column in columns
    ]
