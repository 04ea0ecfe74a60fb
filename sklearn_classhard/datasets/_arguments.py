"""Make the arguments of `make_report` or `compare` into a data set."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._data import check_numbers, from_container, take_rows
from .._utils import Ints, Rows, list_values
from ._arrays import read_npy
from ._corrections import Corrections, correct
from ._dataset import Dataset
from ._groups import check_groups, set_aside_group_columns, use_as_groups
from ._input import Choices, Role
from ._labels import merge_class_spellings, spell_out
from ._predictions import attach_predictions
from ._reading import find_column, read_dataset
from ._roles import is_prose
from ._source import Source, dataset_of
from ._times import attach_times
from ._wrapping import wrap_containers

Columns = Hashable | Sequence[Hashable]

_NAME = "Your data"


def make_dataset(
    X: Rows | Source,
    y: ArrayLike | Hashable | None = None,
    *,
    X_val: Rows = None,
    y_val: ArrayLike | None = None,
    groups: ArrayLike | Hashable | None = None,
    groups_val: ArrayLike | None = None,
    time: ArrayLike | Hashable | None = None,
    keep: Columns = (),
    metadata: pd.DataFrame | Columns | None = None,
    vectors: ArrayLike | str | PathLike[str] | None = None,
    predictions: ArrayLike | None = None,
    corrections: Corrections | None = None,
) -> Dataset:
    """Return the rows with all that is given about them. `make_report` describes the arguments."""
    groups, metadata = from_container(groups), from_container(metadata)
    has_group_values = bool(np.ndim(groups))
    has_metadata_values = isinstance(metadata, pd.DataFrame | pd.Series | Mapping)
    choices = Choices(
        groups=None if has_group_values else groups,
        keep=_as_names(keep),
        metadata=[] if has_metadata_values else _as_names(metadata),
    )
    if isinstance(X, Source):
        if y is not None or X_val is not None:
            raise ValueError("A Source holds its labels and test rows, so others would go unused.")
        dataset = _change_roles(dataset_of(X, as_spelled=vectors is not None), choices)
    else:
        dataset = _read_containers(X, y, X_val, y_val, choices)
    if groups_val is not None and (dataset.test is None or not has_group_values):
        raise ValueError("groups_val needs X_val, and the groups of the training rows as values.")
    if time is not None:
        dataset = attach_times(dataset, from_container(time))
    if has_metadata_values:
        dataset = _attach_metadata(dataset, metadata)
    if has_group_values:
        dataset = _attach_groups(dataset, groups, from_container(groups_val))
    elif has_metadata_values or choices.groups is not None:
        dataset = set_aside_group_columns(dataset)
    if vectors is not None:
        dataset = _attach_vectors(dataset, vectors)
    if vectors is not None or not isinstance(X, Source):
        dataset = merge_class_spellings(dataset)
    if predictions is not None:
        dataset = attach_predictions(dataset, predictions)
    if corrections is not None:
        dataset = correct(dataset, corrections)
    given = {"groups": groups, "groups_val": groups_val, "keep": keep, "metadata": metadata}
    return replace(dataset, origin={**dataset.origin, "given": given | {"time": time}})


def _as_names(columns: Columns | None) -> list[Hashable]:
    if columns is None:
        return []
    return list(np.array(columns, object)) if pd.api.types.is_list_like(columns) else [columns]


def _read_containers(X: Rows, y: Rows, X_val: Rows, y_val: Rows, choices: Choices) -> Dataset:
    inputs = wrap_containers(X, y, X_val, y_val)
    dataset = read_dataset(_NAME, inputs, choices)
    labels = inputs[0].labels
    if labels is not None and isinstance(labels.name, str):
        dataset = replace(dataset, choices=replace(dataset.choices, target=labels.name))
    given = None
    if isinstance(X, pd.DataFrame) or nw.dependencies.is_into_dataframe(X):
        names = [name for name in dataset.table if name not in inputs[0].roles]
        given = pd.concat([source.columns.reindex(columns=names) for source in inputs])
        given = given.set_axis(
            given.index if dataset.catalog.index is None else dataset.catalog.index
        )
        given = given.iloc[dataset.ids]
    return replace(dataset, given=given, origin={"inputs": inputs})


def _change_roles(dataset: Dataset, choices: Choices) -> Dataset:
    """Apply further choices to the columns of a source that has been read."""
    headings, known = dataset.table.columns, dataset.choices
    keep = [find_column(headings, name) for name in choices.keep]
    lost = [name for name in keep if name not in dataset.columns(Role.FEATURE, Role.TEXT)]
    if lost:
        raise ValueError(f"The source has set {list_values(lost)} aside. Give keep to load_source.")
    metadata = [find_column(headings, name) for name in choices.metadata]
    known = replace(known, keep=[*known.keep, *keep], metadata=[*known.metadata, *metadata])
    if choices.groups is not None:
        known = replace(known, groups=find_column(headings, choices.groups))
        dataset = check_groups(use_as_groups(dataset, known.groups))
    shown = [name for name in metadata if dataset.roles[name] is not Role.IDENTIFIER]
    return replace(dataset, choices=known).with_role(shown, Role.METADATA)


def _by_id(dataset: Dataset, values: Rows, name: str, *splits: str) -> pd.DataFrame:
    ids, values = dataset.align(values, name, *splits)
    return pd.DataFrame(values).set_axis(ids)


def _attach_groups(dataset: Dataset, groups: Rows, groups_val: Rows) -> Dataset:
    parts = [_by_id(dataset, groups, "groups", "train", "first", "all")]
    if groups_val is not None:
        parts.append(_by_id(dataset, groups_val, "groups_val", "test"))
    if any(part.shape[1] != 1 for part in parts):
        raise ValueError("groups must hold one value for each row.")
    given = pd.concat([spell_out(part.iloc[:, 0]) for part in parts])
    given = given[~given.index.duplicated(keep="last")]
    spelled = given.reindex(dataset.ids).rename(getattr(groups, "name", None))
    is_covered = np.isin(dataset.ids, given.index)
    if not is_covered.all():
        spelled[~is_covered] = [f"test row {number}" for number in dataset.numbers[~is_covered]]
        dataset = dataset.with_notes(
            "Without groups_val, the test rows are taken to come from other groups."
        )
    return check_groups(set_aside_group_columns(replace(dataset, groups=spelled)))


def _attach_metadata(dataset: Dataset, metadata: Rows) -> Dataset:
    table = dataset.table
    # Each column is aligned by itself, as only some in a mapping may have an index.
    columns = metadata if isinstance(metadata, Mapping) else pd.DataFrame(metadata)
    for name, values in columns.items():
        column = _by_id(dataset, from_container(values), "metadata", "train", "first", "all")
        # A column that the rows have already keeps its role, and so an identifier stays private.
        if name not in table:
            table = table.join(column.set_axis([name], axis=1))
    added = table.columns.drop(dataset.table.columns)
    return replace(dataset, table=table).with_role(added, Role.METADATA)


def _attach_vectors(dataset: Dataset, vectors: Rows) -> Dataset:
    if isinstance(vectors, str | PathLike):
        vectors = read_npy(Path(vectors).expanduser())
    vectors = from_container(vectors)
    if np.ndim(vectors) != 2:
        raise ValueError(
            f"embedding needs a vector for each row; its shape is {np.shape(vectors)}."
        )
    ids, vectors = dataset.align(vectors, "embedding", "all")
    places: Ints = np.searchsorted(ids, dataset.ids)
    if len(places) < len(ids):
        vectors = take_rows(vectors, places)
    # Names passed for a text only because nothing else was there.
    lone = [name for name in dataset.columns(Role.TEXT) if name not in dataset.choices.keep]
    names = [name for name in lone if name != "text" and not is_prose(dataset.table[name])]
    return replace(dataset, vectors=check_numbers(vectors)).with_role(names, Role.IDENTIFIER)
