"""Give the rows of a data set their groups."""

from collections.abc import Hashable
from dataclasses import replace

import pandas as pd

from .._utils import count, list_values
from ._dataset import Dataset
from ._input import Role
from ._labels import spell_out
from ._parsing import merge_spellings


def use_as_groups(dataset: Dataset, name: Hashable) -> Dataset:
    """Take the rows' groups from a column, which becomes an identifier."""
    # A stray full stop must not separate a row from its group.
    groups = merge_spellings(spell_out(dataset.table[name]).str.removesuffix(".")).rename(name)
    return replace(dataset, groups=groups).with_role([name], Role.IDENTIFIER)


def set_aside_group_columns(dataset: Dataset) -> Dataset:
    """Make an identifier of each column that the groups were taken from, or that repeats them."""
    if dataset.groups is None:
        return dataset
    groups = dataset.groups[~dataset.is_test]
    # A number as a Series' name is only its position in some other table.
    heading = groups.name if isinstance(groups.name, str) else None
    names = [
        name
        for name in dataset.columns(Role.FEATURE, Role.METADATA, Role.TEXT)
        if name not in dataset.choices.keep
        and (name == heading or _is_spelled_as(dataset.table[name][~dataset.is_test], groups))
    ]
    if not names:
        return dataset
    note = f"Set aside as identifiers: {list_values(names)}."
    return dataset.with_role(names, Role.IDENTIFIER).with_notes(note)


def _is_spelled_as(column: pd.Series, groups: pd.Series) -> bool:
    # A glance at the first rows rules out most columns.
    parts = column.head(20), column
    return all((spell_out(part) == groups[part.index]).all() for part in parts)


def check_groups(dataset: Dataset) -> Dataset:
    """Return the data set, unless a row lacks a group or all training rows have the same."""
    groups = dataset.groups
    if groups is None:
        return dataset
    name = "groups" if groups.name not in dataset.table else f"Column {groups.name!r}"
    lacking = dataset.numbers[groups.isna()]
    if len(lacking):
        raise ValueError(
            f"{name} gives no group for {count(len(lacking), 'row')}, first for data row "
            f"{lacking[0] + 1}. Fill each empty cell, with a value of its own if the row is alone."
        )
    if groups[~dataset.is_test].nunique() < 2:
        raise ValueError(f"{name} puts every row in one group; at least two are needed.")
    return dataset
