"""Make the members x classes table of accuracies, with what its intervals need to know."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from .._labels import encode_labels, locate_labels
from .._validation import Floats, Ints, align, quote
from ._tables import EFFECTIVE_ROWS, SCORED_ROWS


def accuracy_by_class(y: ArrayLike, predictions: ArrayLike) -> pd.DataFrame:
    """Turn the predictions of models trained elsewhere into a table like `member_accuracy_`.

    The table remembers its rows and how many errors the models share. So the intervals of
    `class_stability` and `ClassHardnessScorer` count the finite test set.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        The true labels.
    predictions : array-like of shape (n_samples, n_models) or (n_samples,)
        Each model's predicted labels. A DataFrame's columns name the models.

    Returns
    -------
    DataFrame of shape (n_models, n_classes)
        Each model's share of correct predictions in each class.

    Examples
    --------
    >>> accuracy_by_class(list("aabb"), {"small": list("abbb"), "large": list("aaba")})
    class     a    b
    member
    small   0.5  1.0
    large   1.0  0.5
    """
    classes, codes = encode_labels(y, len(np.asarray(y)))
    is_indexed = isinstance(predictions, pd.Series | pd.DataFrame)
    table = pd.DataFrame(predictions)
    if table.empty:
        raise ValueError(f"predictions is empty: its shape is {table.shape}.")
    table = align(table, y if is_indexed else codes, "predictions")
    predicted = np.array([locate_labels(column, classes) for _, column in table.items()])
    if len(strays := pd.unique(table.to_numpy().T[predicted < 0])):
        raise ValueError(f"predictions holds labels that y lacks: {quote(strays)}.")
    is_right = predicted == codes
    hits = np.array([np.bincount(codes, member) for member in is_right])
    members = accuracy_table(hits, np.sum(is_right, axis=0), codes, classes)
    return members.set_axis(table.columns.rename("member"))


def accuracy_table(
    hits: ArrayLike, row_hits: Ints, codes: Ints, classes: NDArray[Any]
) -> pd.DataFrame:
    """Lay out each member's `hits` in each class, given how many members got each row right."""
    labels, sizes = pd.Index(classes, name="class"), np.bincount(codes)
    members = pd.DataFrame(np.divide(hits, sizes), columns=labels).rename_axis("member")
    mean = np.sum(hits, axis=0) / (sizes * len(members))
    effective = _effective_rows(codes, mean, row_hits, len(members))
    members.attrs = {
        SCORED_ROWS: dict(zip(labels.tolist(), sizes.tolist(), strict=True)),
        EFFECTIVE_ROWS: dict(zip(labels.tolist(), effective.tolist(), strict=True)),
    }
    return members


def _effective_rows(codes: Ints, accuracy: Floats, row_hits: Ints, n_members: int) -> Floats:
    """How many plainly right-or-wrong rows would make each class's test set as uncertain.

    A row that only some members get right adds less to the test set's noise than one that all
    or none do. Its share of the noise is in the members' spread already.
    """
    sizes = np.bincount(codes)
    if n_members == 1:
        return sizes.astype(float)
    share = row_hits / n_members
    by_chance = np.bincount(codes, share * (1 - share)) / sizes * n_members / (n_members - 1)
    # Half a row's worth of variance on each side keeps a nearly perfect class cautious.
    total = accuracy * (1 - accuracy)
    return sizes * (total + 0.5 / sizes) / (np.maximum(total - by_chance, 0) + 0.5 / sizes)
