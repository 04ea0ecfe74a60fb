"""What the samplers share."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags

from .._labels import encode_labels
from .._lazy import keep_remote
from .._rows import as_numbers, order_rows
from .._training import draw_seed
from .._validation import Floats, Ints, Rows, check_model_input, take_rows
from ..forecast import ClassBiasForecaster
from ..hardness import HardnessProfile, HardnessTransformer


class HardnessSampler(OneToOneFeatureMixin, BaseEstimator, ABC):
    """Base class of the samplers: it validates, and a subclass says how often to take each row.

    They have no `transform`, so imbalanced-learn's `Pipeline` applies them in `fit` only.
    """

    hardness: Any
    hardness_estimator_: Any
    random_state: Any

    @abstractmethod
    def _count_copies(self, X: Rows, codes: Ints, turns: Ints) -> Ints:
        """Return how often to take each row. `turns` is a seeded order for breaking ties."""

    def fit(self, X: Rows, y: ArrayLike) -> Self:
        """Choose the rows.

        Parameters
        ----------
        X : {array-like, sparse matrix, DataFrame} of shape (n_samples, ...)
            The rows, in any form that `hardness` takes.
        y : array-like of shape (n_samples,)
            Their labels.

        Returns
        -------
        self : object
            The fitted sampler.
        """
        X = check_model_input(X, self, reset=True)
        self.classes_, codes = encode_labels(y, X.shape[0])
        _, order, _ = order_rows(as_numbers(X), codes)
        turns = np.argsort(np.random.default_rng(draw_seed(self.random_state)).permutation(order))
        self.sample_indices_ = np.repeat(np.arange(len(codes)), self._count_copies(X, codes, turns))
        return self

    def fit_resample(self, X: Rows, y: ArrayLike) -> tuple[Rows, Any]:
        """Choose the rows, and return them in their order. DataFrames keep their index.

        Parameters
        ----------
        X : {array-like, sparse matrix, DataFrame} of shape (n_samples, ...)
            The rows, in any form that `hardness` takes.
        y : array-like of shape (n_samples,)
            Their labels.

        Returns
        -------
        X_resampled : {ndarray, sparse matrix, DataFrame} of shape (n_chosen, ...)
            The chosen rows.
        y_resampled : {ndarray, Series} of shape (n_chosen,)
            Their labels.
        """
        rows = self.fit(X, y).sample_indices_
        return _take(X, rows), _take(y, rows)

    def _score_rows(self, X: Rows, codes: Ints) -> Floats:
        """Fit `hardness_estimator_`, and return its one column."""
        labels = self.classes_[codes]
        if isinstance(self.hardness, FrozenEstimator) and isinstance(
            self.hardness.estimator, HardnessTransformer
        ):
            fitted = self.hardness.estimator
            self.hardness_estimator_ = fitted if fitted.was_fitted_on(X, labels) else self.hardness
            return _one_column(fitted.transform(X, labels), len(codes))
        if self.hardness is None:
            estimator = ClassBiasForecaster(random_state=self.random_state)
        elif isinstance(self.hardness, str):
            estimator = HardnessProfile(self.hardness, random_state=self.random_state)
        elif hasattr(self.hardness, "fit_transform"):
            estimator = clone(self.hardness)
        else:
            raise ValueError(f"hardness must be a key or a transformer; got {self.hardness!r}.")
        self.hardness_estimator_ = estimator
        return _one_column(estimator.fit_transform(X, labels), len(codes))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.hardness is None
        return tags


def _one_column(scores: ArrayLike, n_rows: int) -> Floats:
    values = np.asarray(scores, np.float64)
    if values.size != n_rows or not np.isfinite(values).all():
        raise ValueError(f"hardness must give one finite score a row; got {values.shape}.")
    return values.ravel()


def _take(values: Any, rows: Ints) -> Any:
    if isinstance(values, pd.DataFrame | pd.Series):
        return values.iloc[rows]
    return take_rows(
        values.tocsr() if sparse.issparse(values) else np.asarray(keep_remote(values)), rows
    )
