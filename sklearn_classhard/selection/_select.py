"""Rank the rows of a pool by what their labels would teach."""

import warnings
from collections.abc import Hashable
from numbers import Integral
from typing import cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_scalar

from .._data import LabeledData, take_rows
from .._evaluation import Embedding, Features, are_own_vectors, check_size
from .._utils import Floats, Ints, Marks, Rows, count, row_blocks
from ..datasets import Dataset, make_dataset, wrap_pool
from ._cover import cover_greedily
from ._known_rows import KnownRows
from ._shortlist import list_new_rows, make_shortlist, mark_near_copies

_CANDIDATES_A_PICK, _USUAL_MOST_CANDIDATES = 8, 20_000
_LEAST_DOUBT = 0.1  # below this, a reason names no other class


def select_for_labeling(
    X: Rows,
    y: ArrayLike | Hashable | None = None,
    pool: Rows = None,
    budget: int = 100,
    *,
    proba: ArrayLike | None = None,
    embedding: Embedding | ArrayLike = "auto",
    skip_junk: bool = True,
    random_state: int | np.random.RandomState | None = 0,
) -> pd.DataFrame:
    """Choose the unlabelled rows whose labels would help a classifier most.

    A row is in doubt if the forecast and the nearest labelled rows, taken together, hardly favour
    one class over the next. Doubt counts for more in a small class. The budget is spread so that
    each pick stands for other doubtful rows. Of images without `proba` or an `embedding`, doubt
    only raises a row's chance to be a candidate. Copies of labelled rows and of each other are
    skipped. The order of the rows does not change the choice.

    Parameters
    ----------
    X : {array-like, sparse matrix, DataFrame} of shape (n_samples, ...)
        A table, texts or images, as `make_report` takes them. Identifiers are set aside.
    y : array-like of shape (n_samples,) or str
        Their labels, or the name of the column that holds them. None, NaN and "" are no label.
    pool : {array-like, sparse matrix, DataFrame} of shape (n_pool, ...), default=None
        The rows to choose from. By default, the rows of `X` that have no label.
    budget : int, default=100
        How many rows to choose. If fewer are worth a label, a warning says why.
    proba : array-like of shape (n_pool, n_classes), default=None
        Your model's probabilities or logits for the pool, which take the forecast's place: a column
        a class, named by label or else in sorted order.
    embedding : str, transformer or array-like, default="auto"
        The features, as in `make_report`. Your own vectors are those of `X`, then those of `pool`.
    skip_junk : bool, default=True
        Whether to skip the rows that are further from every labelled row than those are from each
        other. Turn it off to find new classes, or if the pool has another origin than `X`.
    random_state : int, RandomState instance or None, default=0
        Seeds the forecast and the features.

    Returns
    -------
    DataFrame of shape (n_chosen, 3)
        Best first, with the index of the pool or else its row numbers: the `likely_class`, its
        `probability`, and the `reason` for the choice in words.

    See Also
    --------
    ClassDiagnosis : Tell whether more rows would help a class.
    suspect_labels : Find the labelled rows that need a second look.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> chosen = select_for_labeling(X[::2], y[::2], X[1::2], 5)
    >>> sorted(set(y[1::2][chosen.index].tolist()))  # the two classes that overlap
    [1, 2]
    """
    source, pool_input = wrap_pool(X, y, pool)
    vectors = cast(ArrayLike, embedding) if are_own_vectors(embedding) else None
    dataset = make_dataset(source, vectors=vectors, predictions=proba)
    table, notes = choose_rows(dataset, budget, embedding, random_state, skip_junk=skip_junk)
    if len(table) < budget:
        warnings.warn(" ".join(notes), stacklevel=2)
    index = pool_input.index
    return table if index is None else table.set_axis(index[table.index])


def choose_rows(
    dataset: Dataset, budget: int, embedding: object, random_state: object, *, skip_junk: bool
) -> tuple[pd.DataFrame, list[str]]:
    """Return the rows to label by their numbers, and notes. The test rows are the pool."""
    check_scalar(budget, "budget", Integral, min_val=1)
    dataset.check_has_features()
    features = Features.choose(dataset, embedding, random_state, "auto")
    training, pool = dataset.training, dataset.take(np.flatnonzero(dataset.is_test))
    labelled = LabeledData(training.inputs, training.labels)
    check_size(labelled)
    data, X = labelled, pool.inputs
    if features.picture_model is not None:
        data = labelled.with_rows(features.embed_pictures(training, training))
        X = features.embed_pictures(pool, training)

    rows = list_new_rows(pool, labelled)
    proba = _predict(data, X, rows, features, pool)
    # The classes go by rank, so that their names break no tie.
    by_rank = np.argsort(data.class_ranks)
    proba = proba[:, by_rank]
    known = KnownRows(data, features)

    def mark_junk(places: Ints) -> Marks:
        if not skip_junk:
            return np.zeros(len(places), bool)
        return known.mark_junk(take_rows(X, rows[places]))

    def mark_copies(places: Ints) -> Marks:
        likely = by_rank[proba[places].argmax(axis=1)]
        return mark_near_copies(labelled, pool, rows[places], likely)

    # Each class has the same part in the mean recall, so a row of a small one has a large part.
    shares = proba @ (1 / np.bincount(data.codes)[by_rank]).astype(np.float32)
    priorities = shares * _measure_doubt(proba)
    # Models of images differ so much that the patches' doubts can mislead another one. So the
    # candidates are drawn, with chances in proportion to their priority, and then covered evenly.
    is_hedged = features.sees_pixels(data) and pool.predictions is None
    if is_hedged:
        priorities /= np.random.default_rng(features.seed).exponential(size=len(rows))
    size = min(_CANDIDATES_A_PICK * budget, max(_USUAL_MOST_CANDIDATES, 2 * budget))
    ranked = np.argsort(-priorities, kind="stable")
    places, notes = make_shortlist(ranked, size, mark_junk, mark_copies)
    if len(rows) < len(pool):
        notes.insert(0, f"Skipped {count(len(pool) - len(rows), 'row')} equal to another.")
    if not len(places):
        raise ValueError(" ".join(["No row of the pool is worth a label.", *notes]))
    if len(places) < budget:
        notes.insert(0, f"The pool has only {count(len(places), 'row')} worth a label.")

    around = known.survey(take_rows(X, rows[places]))
    proba, votes = proba[places], around.votes[:, by_rank]
    weights = shares[places] * (1.0 if is_hedged else _measure_doubt((proba + votes) / 2))
    picks, n_alike = cover_greedily(weights, around.neighbors, around.likenesses, budget)
    table = _describe(proba[picks], votes[picks], n_alike, data.classes[by_rank])
    return table.set_axis(pool.numbers[rows[places[picks]]]), notes


def _predict(data: LabeledData, X: Rows, rows: Ints, features: Features, pool: Dataset) -> Floats:
    """Return the user's probabilities of some rows of the pool, or else the forecast's."""
    given = pool.predictions
    if given is not None:
        if not isinstance(given, pd.DataFrame) or not np.isin(pool.ids, given.index).all():
            raise ValueError("The predictions must score each class for every row of the pool.")
        return given.loc[pool.ids[rows]].iloc[:, : len(data.classes)].to_numpy()
    forecaster = features.make_forecaster().fit(data)
    proba = np.empty((len(rows), len(data.classes)), np.float32)
    for part in row_blocks(len(rows), 8192):
        proba[part] = forecaster._answer(take_rows(X, rows[part])).proba
    return proba


def _measure_doubt(proba: Floats) -> Floats:
    """Return 1 minus the lead of each row's likeliest class over the next."""
    second, first = np.partition(proba, -2, axis=1)[:, -2:].T
    return 1 - (first.astype(np.float64) - second)


def _describe(
    proba: Floats, votes: Floats, n_alike: Ints, classes: NDArray[np.generic]
) -> pd.DataFrame:
    columns = {
        "likely_class": classes[proba.argmax(axis=1)],
        "probability": proba.max(axis=1).astype(np.float64),
        "reason": [
            _explain(*row, classes) for row in zip(proba, votes, n_alike.tolist(), strict=True)
        ],
    }
    return pd.DataFrame(columns)


def _explain(proba: Floats, votes: Floats, n_alike: int, classes: NDArray[np.generic]) -> str:
    support = np.where(np.arange(len(classes)) == proba.argmax(), -1, proba + votes)
    rival = support.argmax()
    if votes[rival] > 0.5:
        reason = f"Most of the nearest labelled rows are of class {classes[rival]}."
    elif support[rival] >= _LEAST_DOUBT:
        reason = f"It may also be of class {classes[rival]}."
    else:
        reason = "It is in little doubt, but no earlier pick stands for it well."
    return reason + (f" It stands for {count(n_alike, 'similar row')}." if n_alike else "")
