"""Instance hardness: how likely any learner is to get a row wrong."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import Tags
from threadpoolctl import threadpool_limits

from .._data import LabeledData, check_model_input, check_table
from .._neighbors import SharedWork
from .._training import check_classifier, last_step, shape_for
from .._utils import Floats, Ints, Matrix, Rows
from ._base import Batch, number_repeats
from ._measure import HardnessMeasure
from ._model_based import OutOfSamplePredictor, summarize_probabilities
from ._simple_models import Calibrated

__all__ = ["InstanceHardness"]

_LEAST_PROBABILITY = 1e-15


class InstanceHardness(HardnessMeasure):
    """1 minus the mean out-of-fold probability of the row's label over a pool of learners.

    Parameters
    ----------
    estimators : list or dict of classifiers, default=None
        The pool, as classifiers, pipelines or ``(name, classifier)`` pairs. They take `X` as it
        is, and one with only a `decision_function` is calibrated. The default takes any table, and
        has seven calibrated learners: logistic regression, naive Bayes, an RBF kernel machine, a
        decision tree, a random forest, gradient boosting and a small neural network.
    cv : int or cross-validation splitter, default=5
        An integer gives stratified folds that do not depend on the order of the rows. No fold
        separates a row from its copies or its group.
    random_state : int, RandomState instance or None, default=0
        Seeds those folds and every learner.

    Attributes
    ----------
    losses_ : DataFrame of shape (n_samples, n_learners)
        Each learner's out-of-fold log loss on each row, with the index of `X`.
    values_, hardness_ : ndarray of shape (n_samples,)
        The instance hardness, from 0 to 1.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.

    See Also
    --------
    SelfConfidence : The same for one classifier.
    InstanceSpace : A map of the rows that each learner gets right.

    References
    ----------
    M. R. Smith, T. Martinez and C. Giraud-Carrier, "An instance level analysis of data
    complexity", Machine Learning 95, 2014.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.svm import SVC
    >>> X, y = load_iris(return_X_y=True)
    >>> hardness = InstanceHardness([GaussianNB(), SVC()]).fit(X, y)
    >>> hardness.losses_.shape, list(hardness.losses_)
    ((150, 2), ['gaussiannb', 'svc'])
    """

    key = "ih"
    _auto_metric, _uses_neighbors = "gower", False

    def __init__(self, estimators: Any = None, *, cv: Any = 5, random_state: Any = 0) -> None:
        self.estimators = estimators
        self.cv = cv
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.estimators is not None:
            _name_learners(self.estimators)

    def _score_batch(self, batch: Batch) -> Floats:
        if batch.is_fit:
            self._pool = _Pool(self.estimators, self.cv, self.random_state)
            return 1 - self._pool.fit(batch.work)
        return 1 - self._pool.predict(batch)

    def _check_rows(self, X: Rows, *, reset: bool) -> Rows:
        check = check_table if self.estimators is None else check_model_input
        return check(X, self, reset=reset)

    def _finish_fit(self, data: LabeledData) -> None:
        pool = self._fitted_measures[0]._pool
        losses = 0.0 - np.log(pool.own_proba.clip(_LEAST_PROBABILITY, 1))
        learners = pd.Index(list(pool.learners), name="learner")
        self.losses_ = pd.DataFrame(losses, data.index, learners)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.estimators is None
        return tags


class _Pool:
    """The user's classifiers, which take `X` as it is, or the default ones, which take z-scores."""

    def __init__(self, estimators: Any, cv: Any, random_state: Any) -> None:
        self.given = None if estimators is None else _name_learners(estimators)
        self.cv, self.random_state = cv, random_state

    def fit(self, work: SharedWork) -> Floats:
        """Return the mean probability of each row's label, from models not trained on the row."""
        data = work.data
        self.ranks: Ints = np.arange(len(data.classes))
        if self.given is None:
            # Under its rank, a class meets the same random numbers whatever it is called.
            self.ranks = work.class_ranks
            data = LabeledData(_z_scores(work, work.encoded), self.ranks[data.codes], data.groups)
            data.copies = work.data.copies
        self.learners = {
            name: OutOfSamplePredictor(model, self.cv, self.random_state)
            for name, model in (self.given or _default_learners(data.X)).items()
        }
        self.scalings: dict[str, Callable[[Floats], Floats]] = {}
        columns = []
        with _default_pools_settings() if self.given is None else nullcontext():
            for name, learner in self.learners.items():
                model_input = data.with_rows(shape_for(learner.estimator, data.X))
                proba = learner.fit_probabilities(model_input)
                if self.given is None:
                    self.scalings[name] = _TemperatureScaling(
                        proba[data.order], data.codes[data.order]
                    )
                    proba = self.scalings[name](proba)
                columns.append(summarize_probabilities(proba, data.codes).own)
        self.own_proba = np.column_stack(columns)
        return self.own_proba.mean(axis=1)

    def predict(self, batch: Batch) -> Floats:
        """Return the same for new rows. Rows without labels take the pool's prediction."""
        X = batch.X if self.given else _z_scores(batch.work, batch.queries)
        labels = None if batch.codes is None else self.ranks[batch.codes]
        proba = np.zeros((X.shape[0], len(self.ranks)))
        for name, learner in self.learners.items():
            model_input = shape_for(learner.estimator, X)
            found = learner.probabilities(model_input, labels, batch.fitted_indices)
            found = found if self.given else self.scalings[name](found)
            proba += found[:, : len(self.ranks)] / len(self.learners)
        labels = proba.argmax(axis=1) if labels is None else labels
        return proba[np.arange(len(proba)), labels]


class _TemperatureScaling:
    """Calibrates out-of-fold probabilities, by a power of them and one of the classes' sizes.

    Two numbers cannot learn a row's label, so they need no folds of their own.
    """

    def __init__(self, proba: Floats, codes: Ints) -> None:
        self.log_prior = np.log(np.bincount(codes) / len(codes))
        views, smoothing = self._views(proba), 1 / (len(codes) + 2)
        # Label smoothing keeps the powers finite when no row is wrong.
        targets = np.full(proba.shape, smoothing / proba.shape[1])
        targets[np.arange(len(codes)), codes] += 1 - smoothing

        def loss(powers: Floats) -> tuple[float, Floats]:
            logs = log_softmax(views @ powers, axis=1)
            gradient = np.tensordot(np.exp(logs) - targets, views)
            return -np.vdot(targets, logs) / len(codes), gradient / len(codes)

        self.powers = minimize(loss, [1, 0], jac=True, bounds=[(0, 20)] * 2).x

    def __call__(self, proba: Floats) -> Floats:
        return softmax(self._views(proba) @ self.powers, axis=1)

    def _views(self, proba: Floats) -> Floats:
        # The floor keeps a learner that is sure and wrong from deciding the powers.
        logs = np.log(proba + 0.01 / proba.shape[1])
        return np.stack(np.broadcast_arrays(logs, self.log_prior), axis=-1)


class _RidgeWithProbabilities(RidgeClassifier):
    """Ridge regression on the labels, whose scores pass for probabilities until calibrated."""

    def predict_proba(self, X: Floats) -> Floats:
        """Return a softmax of the scores, which lie about -1 and 1."""
        scores = self.decision_function(X)
        return softmax(2 * (np.c_[-scores, scores] if scores.ndim == 1 else scores), axis=1)


@contextmanager
def _default_pools_settings() -> Iterator[None]:
    # These learners take many small steps, in which threads spend more time waiting than working.
    with threadpool_limits(1), warnings.catch_warnings():
        # These warnings are about settings that the user did not choose.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "n_components > n_samples")
        yield


def _z_scores(work: SharedWork, encoded: Matrix) -> Floats:
    return work.design.standardize(work.match_row_format(encoded))


def _default_learners(X: Floats) -> dict[str, Any]:
    """Return learners with different biases, none of which takes more than about linear time."""
    models = {
        "logistic_regression": LogisticRegression(max_iter=300),
        "naive_bayes": GaussianNB(var_smoothing=1e-3),
        "rbf_kernel": make_pipeline(Nystroem(n_components=300), _RidgeWithProbabilities()),
        "decision_tree": DecisionTreeClassifier(min_samples_leaf=5),
        "random_forest": RandomForestClassifier(50, min_samples_leaf=2),
        "gradient_boosting": HistGradientBoostingClassifier(
            learning_rate=0.2,
            max_iter=30,
            min_samples_leaf=5,
            l2_regularization=1,
            early_stopping=False,
        ),
        "mlp": MLPClassifier(64, alpha=1e-3, learning_rate_init=0.01, max_iter=40, tol=1e-3),
    }
    if not X.any():
        del models["naive_bayes"]  # it divides by the variance
    return models


def _name_learners(estimators: Any) -> dict[str, Any]:
    """Read a dict, or a list of classifiers or of (name, classifier) pairs."""
    items = list(estimators.items()) if isinstance(estimators, Mapping) else estimators
    if isinstance(items, str) or not isinstance(items, Sequence) or not items:
        raise ValueError(f"estimators must be a list or dict of classifiers; got {estimators!r}.")
    pairs = [
        item if isinstance(item, tuple) else (type(last_step(item)).__name__.lower(), item)
        for item in items
    ]
    learners = {}
    for name, (_, model) in zip(number_repeats([name for name, _ in pairs]), pairs, strict=True):
        check_classifier(model)
        needs_proba = not hasattr(model, "predict_proba") and hasattr(model, "decision_function")
        is_frozen = isinstance(model, FrozenEstimator)
        learners[name] = Calibrated(model) if needs_proba and not is_frozen else model
    return learners
