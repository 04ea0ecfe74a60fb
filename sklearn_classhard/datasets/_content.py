"""Read the pictures and the vectors that a data set's cells hold or point to."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from .._data import (
    holds_objects,
    holds_pictures,
    read_images,
    stack_vectors,
)
from .._utils import list_values
from ._dataset import Dataset
from ._input import Input, Role
from ._paths import find_pictures
from ._splits import name_splits

_IMAGE_HEADING = re.compile(r"(?i)image|img|photo|picture")


def take_pictures(
    dataset: Dataset, inputs: Sequence[Input], split: Hashable | None
) -> tuple[Dataset, dict[Hashable, Role]]:
    """Take the pictures from the first column that has them. Also return such columns' roles."""
    choices, roles = dataset.choices, dict[Hashable, Role]()
    places = dataset.catalog.rows["input"].to_numpy()[dataset.ids]
    for name, column in dataset.table.items():
        is_chosen = name in (choices.groups, *choices.drop, *choices.keep, *choices.metadata)
        if is_chosen or name in inputs[0].roles or not holds_pictures(column):
            continue
        roles[name] = Role.UNUSED if holds_objects(column) else Role.IDENTIFIER
        if dataset.pictures is not None:
            continue
        folders = [source.folder or Path.cwd() for source in inputs]
        usual = ["train", "test"] if len(inputs) > 1 else [None]
        splits = [inputs[place].split or usual[place] for place in places]
        if split is not None:
            splits = list(name_splits(dataset.table[split]))
        pictures = find_pictures(column, [folders[place] for place in places], splits)
        if pictures is None:
            dataset = dataset.with_notes(f"The image files that {name!r} names were not found.")
        else:
            dataset = replace(dataset, pictures=pictures)
            roles[name] = Role.UNUSED if holds_objects(column) else Role.FILE
    return dataset, roles


def read_content(dataset: Dataset) -> Dataset:
    """Read the vectors and the images, and leave out the rows whose image cannot be read."""
    names = dataset.columns(Role.VECTOR)
    if names:
        by_number = dataset.table[names].set_axis(dataset.numbers)
        vectors = np.hstack([stack_vectors(by_number[name]) for name in names])
        dataset = replace(dataset, vectors=vectors)
    if dataset.pictures is None or dataset.array is not None:
        return dataset
    files = dataset.columns(Role.FILE)
    row_names = (dataset.table[files[0]].astype(str) if files else dataset.numbers).tolist()
    images, readable, notes = read_images(dataset.pictures, row_names)
    is_lost = ~np.isin(np.arange(len(dataset)), readable)
    lost = list_values([row_names[row] for row in np.flatnonzero(is_lost)], 3)
    dataset = dataset.leave_out(is_lost, f"whose image is missing or damaged: {lost}")
    return replace(dataset, array=images).with_notes(*notes)


def note_absent_images(dataset: Dataset) -> Dataset:
    """Say why a table that seems to list images gives a model nothing to see."""
    names = [name for name in dataset.columns(Role.IDENTIFIER) if _IMAGE_HEADING.search(str(name))]
    if not names or 0 not in dataset.X.shape:
        return dataset
    return dataset.with_notes(
        f"No image was found for {list_values(names)}. Each cell needs a file's path, with its "
        "suffix."
    )
