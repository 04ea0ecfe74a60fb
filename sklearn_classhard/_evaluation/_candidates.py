"""The ways in which rows may depend on each other. Each can be tried by holding it out."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from .._utils import join, quoted
from ..datasets import Dataset, use_as_groups, use_as_times

DATE_PARTS = ("year", "month", "day", "hour", "minute")


@dataclass(frozen=True)
class Candidate(ABC):
    """A guess at which rows belong together, which may rest on a `column`.

    Attributes
    ----------
    alarm : str
        The key of the alarm that tells of it.
    """

    column: Hashable | None

    alarm: ClassVar[str]

    @abstractmethod
    def apply(self, dataset: Dataset) -> Dataset:
        """Give some rows their groups or their times."""

    @abstractmethod
    def describe(self) -> str:
        """Say which rows vouch for each other."""

    def suits(self, dataset: Dataset) -> bool:
        """Whether other rows have what it takes."""
        return self.column in dataset.with_matrix_as_columns().table

    def describe_override(self) -> str:
        """Say how the user can have the rows treated as independent."""
        return f"To treat {quoted(self.column)} as an ordinary column, keep it (--keep)."


class ColumnGroups(Candidate):
    """The rows that share a column's value."""

    alarm = "groups"

    def apply(self, dataset: Dataset) -> Dataset:
        """Make the column the groups, and no feature."""
        if self.column not in dataset.table:
            dataset = dataset.with_matrix_as_columns()
        return use_as_groups(dataset, self.column)

    def describe(self) -> str:
        """Name the column."""
        return f"by {quoted(self.column)}"


@dataclass(frozen=True)
class StemGroups(Candidate):
    """The rows whose names share the parts from `start` to `stop`, as rec_S03_1 and rec_S03_2."""

    start: int
    stop: int

    alarm = "groups"

    def apply(self, dataset: Dataset) -> Dataset:
        """Make the stems the groups."""
        parts = split_names(dataset.table[self.column])
        stems = parts.str[self.start : self.stop].str.join("_")
        return replace(dataset, groups=stems.mask(stems == "").rename(None))

    def describe(self) -> str:
        """Name the column, but no stem, as those are private."""
        return f"by a part of the names in {quoted(self.column)}"

    def describe_override(self) -> str:
        """Say what to do instead."""
        return "If the rows come in other groups, give those (--groups)."


def split_names(names: pd.Series) -> pd.Series:
    """Return the parts of each name, without its folder. A part ends at a sign or a number."""
    last = names.astype(object).fillna("").astype(str).str.replace(r"^.*[/\\]", "", regex=True)
    return last.str.findall(r"[^\W\d_]*\d+|[^\W\d_]+")


@dataclass(frozen=True, eq=False)
class Versions(Candidate):
    """The rows that seem to be made from one original. `groups` has a name for each, by id."""

    groups: pd.Series

    alarm = "groups"

    def apply(self, dataset: Dataset) -> Dataset:
        """Give the known rows their groups. Each other row is a group of its own."""
        return replace(dataset, groups=self.groups.reindex(dataset.ids))

    def suits(self, dataset: Dataset) -> bool:
        """Another input has other rows."""
        return False

    def describe(self) -> str:
        """Say what the rows look like."""
        return "by their likeness, as the augmented versions of a row do"

    def describe_override(self) -> str:
        """Say what to do instead."""
        return "Some versions may have been missed, so give the true groups if you can (--groups)."


class ColumnTimes(Candidate):
    """The rows that are close in a column of dates."""

    alarm = "time"

    def apply(self, dataset: Dataset) -> Dataset:
        """Make the column the times, and no feature."""
        return use_as_times(dataset, self.column)

    def describe(self) -> str:
        """Name the column."""
        return f"that are close in {quoted(self.column)}"


@dataclass(frozen=True)
class SplitDates(Candidate):
    """The rows that are close in a date whose first `DATE_PARTS` have `columns` of their own.

    Those stay features, as a month or an hour says something of the future too.
    """

    columns: tuple[Hashable, ...]

    alarm = "time"

    def read(self, dataset: Dataset) -> pd.Series:
        """Return the dates. A row whose parts make none gets none."""
        parts = {
            part: dataset.table[name] for part, name in zip(DATE_PARTS, self.columns, strict=False)
        }
        table = pd.DataFrame({"day": 1} | parts).astype(float)
        return pd.to_datetime(table, errors="coerce").rename(self.column)

    def apply(self, dataset: Dataset) -> Dataset:
        """Make the dates the times."""
        return replace(dataset, times=self.read(dataset))

    def suits(self, dataset: Dataset) -> bool:
        """Whether other rows have all the columns."""
        return all(name in dataset.table for name in self.columns)

    def describe(self) -> str:
        """Name the columns."""
        return f"that are close in {join(map(quoted, self.columns))}"


class GivenTimes(ColumnTimes):
    """The rows that are close in the times that the user gave."""

    def apply(self, dataset: Dataset) -> Dataset:
        """Return the rows, which have their times already."""
        return dataset

    def describe_override(self) -> str:
        """The user has asked for this."""
        return ""


@dataclass(frozen=True, eq=False)
class FileOrder(Candidate):
    """The rows that are close in the input.

    If it is sorted by class or by a category, stretches of it would hold out whole ones. A row's
    time is then its place within its section, from 0 to 1, and `places` has those by ascending id.
    """

    places: pd.Series | None = None

    alarm = "order"

    def apply(self, dataset: Dataset) -> Dataset:
        """Make the rows' positions their times."""
        times = dataset.ids.astype(np.float64)
        if self.places is not None:
            known = self.places.index.to_numpy()
            # Rows beyond the known ones, such as test rows, are earlier or later than all of those.
            beyond = (times - times.clip(known[0], known[-1])) / len(known)
            within = np.interp(times, known, self.places)
            times = np.where(beyond == 0, within, beyond + (beyond > 0))
        return replace(dataset, times=pd.Series(times, dataset.table.index))

    def suits(self, dataset: Dataset) -> bool:
        """Another input has an order of its own."""
        return False

    def describe(self) -> str:
        """Say that the order was read as evidence."""
        return "that are close in the order of the input, which was read as evidence,"

    def describe_override(self) -> str:
        """Say what to do instead."""
        return "If the rows come in groups or have dates, give those (--groups, --time)."
