"""A user's labelled rows, each with its identity, and their columns, each with its role."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from .._data import Calendar, LazyItems, Picture, match_index
from .._utils import Ints, Marks, Matrix, Rows, count, join
from ._input import Choices, Role
from ._roles import is_private, names_groups


@dataclass(frozen=True, eq=False)
class Catalog:
    """Every row of the inputs, used or not. A row's id is its position here.

    Attributes
    ----------
    rows : DataFrame
        For each row: the `input` that it is in, its `number` there, its `split`, and whether it
        `is_labelled`. The split is "train", "test" or "other".
    keys : DataFrame
        The columns, as text, by which another file may name the rows.
    index : Index or None
        What the user's own index calls each row.
    """

    rows: pd.DataFrame
    keys: pd.DataFrame
    index: pd.Index | None


@dataclass(frozen=True, eq=False)
class Dataset:
    """The usable rows of the inputs. Everything that has a value for each row is aligned.

    Attributes
    ----------
    name : str
        What a report calls the data.
    table : DataFrame
        The typed columns, but for the labels. Its index holds the rows' ids.
    roles : mapping
        The role of each column.
    labels : ndarray of shape (n_rows,)
        The rows' labels.
    is_test : ndarray of shape (n_rows,)
        Marks the test rows. The others are training rows.
    array : {ndarray, sparse matrix} or None
        The rows, if they are a matrix or images. Images are small copies of the `pictures`.
    vectors : {ndarray, sparse matrix} or None
        The user's embedding, which is then all that a model sees.
    groups : Series or None
        Each row's group as text, named after the column that held it.
    times : Series or None
        Each row's date, or a number that orders the rows in time, named after its column.
    calendar : Calendar or None
        What the forecast still sees of a feature that has become the `times`.
    predictions : DataFrame, Series or None
        The user's probabilities in columns named by label, or predicted labels. They are indexed by
        id, and may cover only some rows.
    given : DataFrame or None
        The rows as the user passed them, for a model of the user's.
    class_names : list of str or None
        The classes by their numbers, if the input numbers them.
    corrections : DataFrame or None
        The decisions of a review that were applied.
    origin : mapping
        The paths, containers and options that the rows were made from, as they were given.
    """

    name: str
    table: pd.DataFrame
    roles: Mapping[Hashable, Role]
    labels: NDArray[np.generic]
    is_test: Marks
    catalog: Catalog
    choices: Choices
    array: Rows = None
    pictures: Sequence[Picture] | None = None
    vectors: Matrix = None
    groups: pd.Series | None = None
    times: pd.Series | None = None
    calendar: Calendar | None = None
    predictions: pd.DataFrame | pd.Series | None = None
    given: pd.DataFrame | None = None
    class_names: Sequence[str] | None = None
    corrections: pd.DataFrame | None = None
    notes: Sequence[str] = ()
    origin: Mapping[str, object] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def ids(self) -> Ints:
        """Each row's position in the catalog, which nothing changes."""
        return self.table.index.to_numpy()

    @property
    def numbers(self) -> Ints:
        """Each row's position in its own input, by which users know it."""
        return self.catalog.rows["number"].to_numpy()[self.ids]

    def columns(self, *roles: Role) -> list[Hashable]:
        """Return the names of the columns that have one of these roles."""
        return [name for name in self.table if self.roles[name] in roles]

    @cached_property
    def X(self) -> Rows:
        """The rows as a person reads them: a table, texts or images, or else only vectors."""
        if self.array is not None:
            return self.array
        names = self.columns(Role.FEATURE, Role.TEXT)
        if not names and self.vectors is not None:
            return self.vectors
        if len(names) == 1 and self.roles[names[0]] is Role.TEXT:
            return self.table[names[0]].to_numpy(object)
        return self.table[names]

    @property
    def inputs(self) -> Rows:
        """The rows as a model gets them."""
        return self.X if self.vectors is None else self.vectors

    def add_calendar(self, X: Rows, rows: Self) -> Rows:
        """Return `X`, which is of these or other `rows`, with the parts in this `calendar`."""
        if self.calendar is None or self.times is None or not isinstance(X, pd.DataFrame):
            return X
        return self.calendar.append(X, rows.table.reindex(columns=[self.times.name]))

    @property
    def known_by(self) -> pd.DataFrame:
        """The columns that name the rows, indexed by the rows' numbers."""
        names = self.columns(Role.FILE) + self.columns(Role.IDENTIFIER)
        return self.table[names].set_axis(self.numbers)

    @cached_property
    def private(self) -> frozenset[Hashable]:
        """The columns whose values may name somebody, and so must stay off any page."""
        names = {name for name, cells in self.table.items() if is_private(cells, self.roles[name])}
        if self.groups is not None:
            is_training = ~self.is_test
            names.update(
                name
                for name in self.columns(Role.FEATURE, Role.METADATA)
                if names_groups(self.table[name][is_training], self.groups[is_training])
            )
        return frozenset(names)

    @cached_property
    def training(self) -> Self:
        """The training rows."""
        return self.take(np.flatnonzero(~self.is_test))

    @cached_property
    def test(self) -> Self | None:
        """The test rows, if there are any."""
        return self.take(np.flatnonzero(self.is_test)) if self.is_test.any() else None

    def take(self, rows: Ints) -> Self:
        """Return the rows at these positions."""
        if np.array_equal(rows, np.arange(len(self))):
            return self
        is_run = len(rows) and (np.diff(rows) == 1).all()
        chosen = slice(rows[0], rows[-1] + 1) if is_run else rows  # a slice costs no copy
        taken = replace(
            self,
            table=self.table.iloc[chosen],
            labels=self.labels[chosen],
            is_test=self.is_test[chosen],
            array=None if self.array is None else self.array[chosen],
            pictures=None if self.pictures is None else LazyItems(self.pictures.__getitem__, rows),
            vectors=None if self.vectors is None else self.vectors[chosen],
            groups=None if self.groups is None else self.groups.iloc[chosen],
            times=None if self.times is None else self.times.iloc[chosen],
            given=None if self.given is None else self.given.iloc[chosen],
        )
        # A few rows cannot show that a column is private.
        vars(taken)["private"] = self.private
        return taken

    def leave_out(self, is_left_out: Marks, reason: str, noun: str = "row") -> Self:
        """Return the other rows, with a note of how many were left out, and why."""
        if not is_left_out.any():
            return self
        note = f"Set aside {count(int(is_left_out.sum()), noun)} {reason}."
        if (is_left_out | self.is_test).all():
            raise ValueError(f"No training row is usable. {note}")
        return self.take(np.flatnonzero(~is_left_out)).with_notes(note)

    def with_notes(self, *notes: str) -> Self:
        """Return the same rows, with those of these notes that are new."""
        return replace(self, notes=list(dict.fromkeys([*self.notes, *notes])))

    def with_role(self, names: Collection[Hashable], role: Role) -> Self:
        """Return the same rows, with another role for some columns."""
        return replace(self, roles={**self.roles, **dict.fromkeys(names, role)})

    def with_headings(self, headings: Mapping[Hashable, Hashable]) -> Self:
        """Return the same rows, with a new name for each column."""
        roles = {headings[name]: role for name, role in self.roles.items()}
        return replace(self, table=self.table.rename(columns=headings), roles=roles)

    def with_features(self, names: pd.Index) -> Self:
        """Return the same rows, with only these columns as features, and in this order."""
        if self.inputs.columns.equals(names):
            return self
        table = self.table[[*names, *self.table.columns.drop(names)]]
        return replace(self, table=table).with_role(self.inputs.columns.drop(names), Role.UNUSED)

    def with_matrix_as_columns(self) -> Self:
        """Return the same rows, with each column of a dense matrix as a feature of its own."""
        if not isinstance(self.array, np.ndarray) or self.array.ndim != 2:
            return self
        features = pd.DataFrame(self.array, self.table.index)
        free = self.with_headings(
            {name: f"_{name}" if name in features else name for name in self.table}
        )
        return replace(free, table=features.join(free.table), array=None).with_role(
            features, Role.FEATURE
        )

    def row_sets(self, *splits: str) -> Iterator[Ints]:
        """Yield the ids of each set of rows that a user may have listed, the likeliest first.

        A split is "test", "train", "first" for the first input, or "all". Each may be listed with
        the rows that are used, with its labelled rows, or whole.
        """
        rows = self.catalog.rows
        parts = {
            "test": rows["split"] == "test",
            "train": rows["split"] == "train",
            "first": rows["input"] == 0,
            "all": rows["input"] >= 0,
        }
        extents = (rows.index.isin(self.ids), rows["is_labelled"], True)
        for split, extent in product(splits, extents):
            ids = np.flatnonzero(parts[split] & extent)
            if len(ids):
                yield ids

    def align(self, values: ArrayLike, name: str, *splits: str) -> tuple[Ints, Rows]:
        """Return the ids of the rows that some values are for, and the values in that order.

        They must be one of the `row_sets` of these splits. A pandas object is matched by its index.
        """
        n_given = np.shape(values)[0] if np.ndim(values) else 0
        for ids in self.row_sets(*splits):
            if len(ids) == n_given:
                index = None if self.catalog.index is None else self.catalog.index[ids]
                return ids, match_index(values, index, name)
        lengths = dict.fromkeys(f"{len(ids):,}" for ids in self.row_sets(*splits))
        raise ValueError(f"{name} has {n_given:,} rows, where {join(lengths, 'or')} are needed.")

    @property
    def paths(self) -> list[Path]:
        """The files or folders that the rows were read from."""
        return cast(list[Path], self.origin.get("paths", []))

    def check_has_features(self) -> None:
        """Raise if a model would see nothing of the rows."""
        if 0 in self.inputs.shape[1:]:
            raise ValueError(
                " ".join(
                    [
                        "No feature is left beside the labels.",
                        *self.notes,
                        "To use a column all the same, keep it (--keep).",
                    ]
                )
            )

    def describe_size(self) -> str:
        """Say how many rows there are, and of what kind."""
        n_rows, *shape = self.training.X.shape
        if len(shape) == 1:
            text = f"{count(n_rows, 'row')}, {count(shape[0], 'feature')}"
        else:
            text = count(n_rows, "image" if shape else "text")
        return text if self.test is None else f"{text}, {count(len(self.test), 'test row')}"

    def describe_choices(self) -> dict[str, object]:
        """Return how a table was read, as plain values."""
        if self.choices.target is None:
            return {}
        features = self.columns(Role.VECTOR) or self.columns(Role.FEATURE, Role.TEXT, Role.FILE)
        if not self.paths:
            return {name: value for name, value in vars(self.choices).items() if value}
        return vars(self.choices) | {"features": features}
