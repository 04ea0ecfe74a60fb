"""Turn the rows of a data set into those that models get."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._data import LabeledData
from .._utils import list_values
from ..datasets import Dataset
from ..forecast import EmbeddedPictures
from ._features import Features

MOST_ROWS, MOST_CLASSES = 2_000_000, 1_000
MOST_PROBABILITIES = 200_000_000  # one for each row and class


def label_rows(
    rows: Dataset, features: Features, training: Dataset, classes: NDArray[np.generic] | None = None
) -> LabeledData:
    """Return some rows as the models get them. Copies are sought in what the user gave."""
    X, index = training.add_calendar(rows.inputs, rows), rows.catalog.index
    if isinstance(X, pd.DataFrame):
        X = X.set_axis(rows.numbers if index is None else index[rows.ids])
    if features.picture_model is None:
        return LabeledData(X, rows.labels, name_groups(rows), classes=classes)
    data = EmbeddedPictures(X, rows.labels, name_groups(rows), classes=classes)
    return data.with_rows(features.embed_pictures(rows, training))


def check_size(data: LabeledData, most_rows: int = MOST_ROWS) -> None:
    """Raise unless the rows and the classes are few enough to report on."""
    n_rows, n_classes = len(data), len(data.classes)
    if n_rows > most_rows:
        raise ValueError(f"There are {n_rows:,} rows; the limit is {most_rows:,}.")
    if n_classes > MOST_CLASSES or n_classes > max(10, n_rows / 3):
        raise ValueError(
            f"The {n_rows:,} labels have {n_classes:,} distinct values, such as "
            f"{list_values(data.classes[:3])}. They must be classes: at most {MOST_CLASSES:,}, "
            "with three rows each on average."
        )
    if n_rows * n_classes > MOST_PROBABILITIES:
        raise ValueError(
            f"There are {n_rows:,} rows; with {n_classes:,} classes the limit is "
            f"{MOST_PROBABILITIES // n_classes:,}. Take a stratified sample."
        )


def name_groups(rows: Dataset) -> NDArray[np.object_] | None:
    """Return the rows' groups. In a column that was found, an empty cell is a group of its own."""
    if rows.groups is None:
        return None
    alone = pd.Series(rows.ids, rows.groups.index)  # numbers, where all other groups are text
    return rows.groups.astype(object).fillna(alone).to_numpy()
