"""The ensemble whose per-class accuracy is the class bias."""

from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from .._device import check_device
from .._rows import FittedRows
from .._training import Trainer, check_classifier, draw_seeds, inherit_input_tags, mean_proba
from .._validation import (
    SINGLE_ROW_CLASSES,
    Floats,
    Ints,
    Rows,
    check_model_input,
    check_option,
    encode_known_labels,
    encode_labels,
    quote,
    take_rows,
)


class EnsembleClassBias(ClassifierMixin, BaseEstimator):
    """Train a classifier many times, and measure how well it serves each class.

    Parameters
    ----------
    estimator : skorch net, scikit-learn classifier or pipeline, default=None
        The model. By default `networks.mlp()`, which sizes itself to the data.
    n_estimators : int, default=10
        The number of members. Each has its own seed, row order and folds.
    setting : {"part", "full"}, default="part"
        "part" scores each member on rows that it did not train on: the validation rows if `fit`
        gets any, else out of fold. "full" scores it on its training rows.
    cv : int or cross-validation splitter, default=5
        The folds of the part setting. An integer gives stratified folds that do not depend on the
        order of the rows.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
        Where skorch nets run. "auto" takes a GPU if there is one.
    random_state : int, RandomState instance or None, default=None
        Seeds the members, and replaces any seed inside `estimator`.

    Attributes
    ----------
    member_accuracy_ : DataFrame of shape (n_estimators, n_classes)
        Each member's share of correct predictions in each class.
    class_accuracy_ : Series of shape (n_classes,)
        Its mean over the members, by label.
    proba_ : ndarray of shape (n_scored_rows, n_classes)
        The members' mean probabilities for the scored rows. A classifier without `predict_proba`
        casts votes.
    estimators_ : list of list of estimators
        Each member's fitted models, one a fold. They predict together.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True)
    >>> bias = EnsembleClassBias(GaussianNB(), random_state=0).fit(X, y)
    >>> bias.class_accuracy_.round(1).tolist()
    [1.0, 0.9, 0.9]
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 10,
        setting: str = "part",
        cv: Any = 5,
        device: str = "auto",
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.setting = setting
        self.cv = cv
        self.device = device
        self.random_state = random_state

    def fit(
        self, X: Rows, y: ArrayLike, X_val: Rows = None, y_val: ArrayLike | None = None
    ) -> Self:
        """Train the members and score them.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, ...)
            The training rows, in any form that `estimator` takes.
        y : array-like of shape (n_samples,)
            Their labels.
        X_val, y_val : array-like, default=None
            Rows to score on in the part setting. They must hold every class.

        Returns
        -------
        self : object
            The fitted ensemble.
        """
        check_scalar(self.n_estimators, "n_estimators", Integral, min_val=1)
        check_option("setting", self.setting, ("part", "full"))
        device = check_device(self.device)
        X = check_model_input(X, self, reset=True)
        classes, codes = encode_labels(y, X.shape[0])
        is_validated = X_val is not None or y_val is not None
        X_scored, scored = self._check_val(X_val, y_val, classes) if is_validated else (X, codes)

        trainer = Trainer(self._make_estimator(), X, codes, classes, device)
        seeds = draw_seeds(self.random_state, self.n_estimators)
        is_out_of_fold = self.setting == "part" and not is_validated
        members = (
            trainer.cross_validate(seeds, self.cv)
            if is_out_of_fold
            else trainer.fit_whole(seeds, X_scored)
        )
        models, hits, proba = [], [], np.zeros((len(scored), len(classes)))
        for member in members:
            models.append(member.models)
            hits.append(np.bincount(scored, member.predicted == scored))
            proba += member.proba / self.n_estimators

        labels, sizes = pd.Index(classes, name="class"), np.bincount(scored)
        self.classes_, self.estimators_ = classes, models
        self.proba_ = trainer.pool_duplicates(proba) if is_out_of_fold else proba
        self._out_of_fold_rows = FittedRows(X, codes) if is_out_of_fold else None
        self.member_accuracy_ = pd.DataFrame(hits / sizes, columns=labels).rename_axis("member")
        # From the counts, so that classes which are tied come out exactly equal.
        accuracy = np.sum(hits, axis=0) / (sizes * self.n_estimators)
        self.class_accuracy_ = pd.Series(accuracy, labels, name="accuracy")
        for table in (self.member_accuracy_, self.class_accuracy_):
            table.attrs[SINGLE_ROW_CLASSES] = classes[np.bincount(codes) == 1].tolist()
        return self

    def predict_proba(self, X: Rows) -> Floats:
        """Average the probabilities of all members.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, ...)
            The rows.

        Returns
        -------
        proba : ndarray of shape (n_samples, n_classes)
            A column for each of `classes_`.
        """
        check_is_fitted(self, "estimators_")
        models = [model for member in self.estimators_ for model in member]
        return mean_proba(models, check_model_input(X, self, reset=False), self.classes_)

    def predict(self, X: Rows) -> NDArray[Any]:
        """Return the label of highest mean probability.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, ...)
            The rows.

        Returns
        -------
        y : ndarray of shape (n_samples,)
            The labels.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def held_out_proba(self, X: Rows, y: ArrayLike | None = None) -> Floats:
        """Like `predict_proba`, but a row that was scored out of fold gets its `proba_`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, ...)
            The rows, in any order.
        y : array-like of shape (n_samples,), default=None
            Their labels, which tell identical rows of different classes apart.

        Returns
        -------
        proba : ndarray of shape (n_samples, n_classes)
            A column for each of `classes_`.
        """
        check_is_fitted(self, "estimators_")
        if self._out_of_fold_rows is None:
            return self.predict_proba(X)
        X = check_model_input(X, self, reset=False)
        codes = None if y is None else encode_known_labels(y, X.shape[0], self.classes_)
        proba = self._out_of_fold_rows.recall(self.proba_, X, codes)
        if len(new := np.flatnonzero(np.isnan(proba[:, 0]))):
            proba[new] = self.predict_proba(take_rows(X, new))
        return proba

    def _make_estimator(self) -> Any:
        if self.estimator is None:
            from ..networks import mlp

            return mlp()
        check_classifier(self.estimator)
        return self.estimator

    def _check_val(
        self, X_val: Rows, y_val: ArrayLike | None, classes: NDArray[Any]
    ) -> tuple[Rows, Ints]:
        if X_val is None or y_val is None:
            raise ValueError("X_val and y_val must be given together.")
        if self.setting == "full":
            raise ValueError(
                'setting="full" scores on the training rows, so X_val would go unused. Leave it '
                'out, or use setting="part".'
            )
        X_val = check_model_input(X_val, self, reset=False)
        codes = encode_known_labels(y_val, X_val.shape[0], classes)
        if len(absent := np.delete(classes, codes)):
            raise ValueError(f"y_val has no rows of the classes {quote(absent)} to score.")
        return X_val, codes

    def __sklearn_tags__(self) -> Tags:
        return inherit_input_tags(super().__sklearn_tags__(), self.estimator)
