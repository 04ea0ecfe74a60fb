"""Logistic regression, and its out-of-fold scores."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from .._data import to_dense
from .._utils import Floats, Ints, Marks, Matrix
from ._sample import FoldedSample


class LinearModel:
    """A multinomial logistic regression for each fold.

    Classes that are bands of a weighted sum, as grades often are, have straight borders. Trees can
    only step along those, and a regression on one-hot labels blurs the bands in the middle.

    Parameters
    ----------
    features : {ndarray, csr_array} of shape (n_samples, n_features)
        The rows of the sample. They must be narrow.
    sample : FoldedSample
        Their labels and folds. Folds that may see the same rows share one model.

    Attributes
    ----------
    held_out : ndarray of shape (n_samples, n_classes)
        Each row's probabilities from the other folds.
    """

    def __init__(self, features: Matrix, sample: FoldedSample) -> None:
        self.features, self.sample = to_dense(features).astype(np.float64), sample
        self._models: dict[bytes, LogisticRegression | None] = {}
        self.held_out = self.score(features, sample.fold_of_row)

    def score(self, features: Matrix, without: Ints) -> Floats:
        """Return the scores of new rows, each from a model `without` one fold unless that is -1."""
        rows, proba = to_dense(features), np.empty((len(without), self.sample.n_classes))
        for fold in np.unique(without):
            is_trained = self.sample.may_train(fold)
            if (key := is_trained.tobytes()) not in self._models:
                self._models[key] = self._fit(is_trained)
            proba[without == fold] = self._predict(self._models[key], rows[without == fold])
        return proba

    def refit(self, is_trained: Marks) -> Floats:
        """Return each row's probabilities from a model of the marked rows."""
        return self._predict(self._fit(is_trained), self.features)

    def _fit(self, is_trained: Marks) -> LogisticRegression | None:
        labels = self.sample.labels[is_trained]
        if len(np.unique(labels)) < 2:
            return None
        model = LogisticRegression(C=10, solver="newton-cholesky", tol=1e-3)
        return model.fit(self.features[is_trained], labels)

    def _predict(self, model: LogisticRegression | None, rows: Floats) -> Floats:
        proba = np.zeros((len(rows), self.sample.n_classes))
        if model is not None:
            proba[:, model.classes_] = model.predict_proba(rows)
        return proba
