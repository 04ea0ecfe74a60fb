"""Give the columns that have their roles the types in which models get them."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from .._utils import list_values
from ._dataset import Dataset
from ._input import Role
from ._parsing import merge_spellings
from ._roles import is_named_like_a_code, is_prose, is_whole

# Numbers that are stored in these ways become floats, as those of a text file do.
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean")


def with_columns(table: pd.DataFrame, changed: dict[Hashable, pd.Series]) -> pd.DataFrame:
    return pd.DataFrame(dict(table.items()) | changed) if changed else table


def finish_columns(dataset: Dataset) -> Dataset:
    """Make categories of words, in their usual spelling, and of codes, which have no order."""
    changed, respelled, of_digits = {}, [], []
    for name in dataset.columns(Role.TEXT):
        changed[name] = dataset.table[name].astype(object).fillna("")
    for name in dataset.columns(Role.FEATURE, Role.METADATA):
        column = dataset.table[name]
        kind = pd.api.types.infer_dtype(column)
        if kind == "string" and not is_prose(column):
            words = merge_spellings(_without_stray_stops(column))
            if words.nunique() < column.nunique():
                respelled.append(name)
            if column.dropna().str.isdecimal().all():
                of_digits.append(name)
            changed[name] = words.astype("category")
        elif is_named_like_a_code(name) and name not in dataset.choices.keep and is_whole(column):
            changed[name] = _as_floats(column).astype("category")
        elif kind in _NUMBERS and column.dtype not in (np.float32, np.float64):
            changed[name] = _as_floats(column)
    # The notes name no value, as that may be private.
    notes = [
        f"{change}, in {list_values(names)}."
        for change, names in (
            ("Merged words that differ only in case, spacing or a full stop", respelled),
            ("Took whole numbers that are stored as text for categories", of_digits),
        )
        if names
    ]
    return replace(dataset, table=with_columns(dataset.table, changed)).with_notes(*notes)


def _without_stray_stops(words: pd.Series) -> pd.Series:
    """Remove a closing full stop from each word that also occurs without one."""
    known = set(words.dropna().unique())
    stray = {word: word[:-1] for word in known if word.endswith(".") and word[:-1] in known}
    return words.map(lambda word: stray.get(word, word)) if stray else words


def _as_floats(column: pd.Series) -> pd.Series:
    return pd.Series(column.to_numpy(np.float64, na_value=np.nan), column.index)
