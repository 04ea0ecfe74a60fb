"""What the model-based metrics know of a row: probabilities from a model that never saw it."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from .._training import Trainer, Workload, check_classifier, draw_seed, mean_proba
from .._validation import Floats, Ints, Rows, check_numbers, locate_labels, quote, to_dense
from ._base import Quantities


def is_precomputed(estimator: Any) -> bool:
    """Whether X holds the probabilities themselves."""
    return isinstance(estimator, str) and estimator == "precomputed"


class Predictions:
    """Evidence from a classifier, from a frozen one, or from given probabilities."""

    def __init__(self, estimator: Any, cv: Any, random_state: Any) -> None:
        if estimator is not None and not is_precomputed(estimator):
            check_classifier(estimator)
        self.estimator, self.cv, self.random_state = estimator, cv, random_state

    def fit(self, X: Rows, codes: Ints, classes: NDArray[Any]) -> Quantities:
        """Describe each row by a model that was not trained on it."""
        self.classes = classes
        if is_precomputed(self.estimator) or isinstance(self.estimator, FrozenEstimator):
            return self.describe(X, codes, np.full(len(codes), -1))
        estimator = _default_classifier(X) if self.estimator is None else self.estimator
        work = Workload(X, codes, classes, cv=self.cv, random_state=self.random_state)
        (member,) = Trainer(estimator, work).members(range(1), draw_seed(self.random_state))
        self.models, self.proba = member.models, work.pool_duplicates(member.proba)
        return split_proba(self.proba, codes)

    def describe(self, X: Rows, codes: Ints | None, twins: Ints) -> Quantities:
        """Describe new rows, under the predicted label if `codes` is None."""
        proba = self.probabilities(X, codes, twins)
        return split_proba(proba, proba.argmax(axis=1) if codes is None else codes)

    def probabilities(self, X: Rows, codes: Ints | None, twins: Ints) -> Floats:
        """Return the probabilities of new rows, a column a class."""
        if is_precomputed(self.estimator):
            return _check_probabilities(X, self.classes)
        if isinstance(self.estimator, FrozenEstimator):
            return self._frozen_proba(X, codes)
        proba = mean_proba(self.models, X, self.classes)
        proba[twins >= 0] = self.proba[twins[twins >= 0]]
        return proba

    def _frozen_proba(self, X: Rows, codes: Ints | None) -> Floats:
        model = self.estimator
        columns = locate_labels(self.classes, model.classes_)
        if (columns < 0).any():
            raise ValueError(
                f"y has labels unseen by the frozen estimator: {quote(self.classes[columns < 0])}. "
                f"Its classes are {quote(model.classes_)}."
            )
        if hasattr(model, "held_out_proba"):
            proba = model.held_out_proba(X, None if codes is None else self.classes[codes])
        else:
            proba = mean_proba([model], X, model.classes_)
        # Classes that the model knows and y lacks come last: they still compete for a row.
        return proba[:, np.r_[columns, np.setdiff1d(np.arange(proba.shape[1]), columns)]]


def _default_classifier(X: Rows) -> Any:
    check_numbers(X)  # here, where a bad row still has the number that the user knows
    return make_pipeline(
        FunctionTransformer(check_numbers),
        StandardScaler(with_mean=not sparse.issparse(X)),
        LogisticRegression(max_iter=1000),
    ).set_output(transform="default")


def _check_probabilities(X: Rows, classes: NDArray[Any]) -> Floats:
    if isinstance(X, pd.DataFrame) and X.columns.is_unique:
        columns = locate_labels(classes, X.columns)
        if (columns < 0).any():  # a file's header is text, whatever the labels are
            columns = locate_labels(classes.astype(str), X.columns.astype(str))
        if len(columns) == X.shape[1] and (columns >= 0).all():
            X = X.iloc[:, columns]
    proba = to_dense(check_numbers(X))
    if proba.shape[1] != len(classes):
        raise ValueError(
            f'With estimator="precomputed", X needs a column for each of the {len(classes)} '
            f"classes; it has {proba.shape[1]}."
        )
    # Files often hold probabilities rounded to a few decimals.
    is_bad = (proba.min(axis=1) < 0) | (np.abs(proba.sum(axis=1) - 1) > 0.05)
    if is_bad.any():
        row = is_bad.argmax()
        raise ValueError(
            f'With estimator="precomputed", X must hold probabilities, but row {row} adds up to '
            f"{proba[row].sum():.3g} and its least value is {proba[row].min():.3g}."
        )
    return proba


def split_proba(proba: Floats, codes: Ints) -> Quantities:
    """Part the probability of each row's own class from the others."""
    is_own = codes[:, None] == np.arange(proba.shape[1])
    return {"own_probability": proba[is_own], "other_probabilities": np.where(is_own, 0, proba)}
