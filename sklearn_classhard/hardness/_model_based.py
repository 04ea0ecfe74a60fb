"""The measures that read a classifier's probabilities for rows that it was not trained on."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils import Tags

from .._data import (
    LabeledData,
    check_model_input,
    check_numbers,
    locate_labels,
    read_probabilities,
    to_dense,
)
from .._neighbors import SharedWork, shared
from .._outcomes import pool_answers
from .._training import (
    EnsembleTrainer,
    FoldPlan,
    check_classifier,
    inherit_input_tags,
    mean_proba,
    shape_for,
)
from .._utils import Floats, Ints, Matrix, Rows, draw_seed, list_values, load_rows, read_blocks
from ._base import Batch
from ._docstrings import (
    PCA_PAPER,
    with_shared_docs,
)
from ._measure import HardnessMeasure

__all__ = ["EL2N", "Margin", "SelfConfidence"]

_PRECOMPUTED = 'X (with estimator="precomputed")'

_documented = with_shared_docs(
    """\
estimator : classifier, FrozenEstimator or "precomputed", default=None
    A classifier is cloned and scored out of fold; the default is logistic regression on
    standardised features. A frozen `EnsembleClassBias` gives its `proba_` for the rows that it
    scored, and any other frozen classifier its `predict_proba`. With "precomputed", X holds
    the probabilities, a column a class, named by label or else in sorted order.
cv : int or cross-validation splitter, default=5
    An integer gives stratified folds that do not depend on the order of the rows. No fold
    separates a row from its copies or its group.
random_state : int, RandomState instance or None, default=0
    Seeds those folds and the classifier.""",
    PCA_PAPER,
)


class ModelMeasure(HardnessMeasure):
    """Base class of the measures that read predicted probabilities."""

    _auto_metric, _uses_neighbors = "gower", False

    def __init__(self, estimator: Any = None, *, cv: Any = 5, random_state: Any = 0) -> None:
        self.estimator = estimator
        self.cv = cv
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        _check_estimator(self.estimator)

    def _probabilities(self, batch: Batch) -> "LabelProbabilities":
        return _label_probabilities(batch, self.estimator, self.cv, self.random_state)

    def _check_rows(self, X: Rows, *, reset: bool) -> Rows:
        return shape_for(self.estimator, check_model_input(X, self, reset=reset))

    def _scores_fitted_rows_differently(self) -> bool:
        return not is_precomputed(self.estimator)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = False  # unless the classifier says otherwise
        return inherit_input_tags(tags, self.estimator)


@_documented
class SelfConfidence(ModelMeasure):
    """The probability given to the row's own label. Low is hard.

    Examples
    --------
    >>> SelfConfidence("precomputed").fit([[0.9, 0.1], [0.6, 0.4]], ["a", "b"]).values_
    array([0.9, 0.4])
    """

    key = "self_confidence"
    low_is_hard = True

    def _score_batch(self, batch: Batch) -> Floats:
        return self._probabilities(batch).own


@_documented
class EL2N(ModelMeasure):
    """The Euclidean distance from the probabilities to the one-hot label. High is hard.

    Examples
    --------
    >>> EL2N("precomputed").fit([[0.9, 0.1], [0.6, 0.4]], ["a", "b"]).values_.round(2)
    array([0.14, 0.85])
    """

    key = "el2n"

    def _score_batch(self, batch: Batch) -> Floats:
        found = self._probabilities(batch)
        return np.hypot(1 - found.own, found.others_norm)


@_documented
class Margin(ModelMeasure):
    """The probability of the row's own label minus the largest other. Low is hard.

    Examples
    --------
    >>> Margin("precomputed").fit([[0.9, 0.1], [0.6, 0.4]], ["a", "b"]).values_
    array([ 0.8, -0.2])
    """

    key = "margin"
    low_is_hard = True

    def _score_batch(self, batch: Batch) -> Floats:
        found = self._probabilities(batch)
        return found.own - found.best_other


class LabelProbabilities(NamedTuple):
    """Each row's probability of its label, the largest other, and the Euclidean norm of those."""

    own: Floats
    best_other: Floats
    others_norm: Floats


def summarize_probabilities(proba: Matrix, codes: Ints | None) -> LabelProbabilities:
    """Keep three numbers for each row, under its predicted label if `codes` is None."""

    def summarize(block: Matrix, rows: Ints) -> list[Floats]:
        block = to_dense(block)
        labels = block.argmax(axis=1) if codes is None else codes[rows]
        is_own = labels[:, None] == np.arange(block.shape[1])
        others = np.where(is_own, 0, block)
        return [block[is_own], others.max(axis=1), np.linalg.norm(others, axis=1)]

    return LabelProbabilities(*np.hstack(read_blocks(summarize, proba, np.arange(len(proba)))))


@shared
def _label_probabilities(batch: Batch, *settings: Any) -> LabelProbabilities:
    model = _predictions(batch.work, *settings)
    if batch.is_fit:
        proba = model.fit_probabilities(batch.work.data)
    else:
        proba = model.probabilities(batch.X, batch.codes, batch.fitted_indices)
    return summarize_probabilities(proba, batch.codes)


@shared
def _predictions(
    work: SharedWork, estimator: Any, cv: Any, random_state: Any
) -> "OutOfSamplePredictor":
    return OutOfSamplePredictor(estimator, cv, random_state)


def _check_estimator(estimator: Any) -> None:
    if estimator is not None and not is_precomputed(estimator):
        check_classifier(estimator)


def is_precomputed(estimator: Any) -> bool:
    """Whether X holds the probabilities themselves."""
    return isinstance(estimator, str) and estimator == "precomputed"


class OutOfSamplePredictor:
    """Out-of-sample probabilities: from a classifier, from a frozen one, or as given in X."""

    def __init__(self, estimator: Any, cv: Any, random_state: Any) -> None:
        _check_estimator(estimator)
        self.estimator, self.cv, self.random_state = estimator, cv, random_state

    def fit_probabilities(self, data: LabeledData) -> Matrix:
        """Return each row's probabilities from a model that was not trained on it."""
        X, codes, classes = data.X, data.codes, data.classes
        self.classes = classes
        if is_precomputed(self.estimator):
            self.headings = X.columns if isinstance(X, pd.DataFrame) else None
            return read_probabilities(X, classes, codes=codes, name=_PRECOMPUTED, strict=True)
        if isinstance(self.estimator, FrozenEstimator):
            return self._predict(X, codes, np.full(len(codes), -1))
        estimator = _default_classifier(X) if self.estimator is None else self.estimator
        plan = FoldPlan(data, cv=self.cv, random_state=self.random_state)
        (member,) = EnsembleTrainer(estimator, plan).members(range(1), draw_seed(self.random_state))
        self.models, self.proba = member.models, pool_answers(member.proba, data)
        return self.proba

    def probabilities(self, X: Rows, codes: Ints | None, fitted_indices: Ints) -> Matrix:
        """Return the probabilities of new rows, by class. Precomputed ones may stay lazy."""
        if not is_precomputed(self.estimator):
            return self._predict(X, codes, fitted_indices)
        if self.headings is not None and not isinstance(X, pd.DataFrame):
            X = pd.DataFrame(to_dense(X), columns=self.headings)  # as the columns were in fit
        return read_probabilities(X, self.classes, name=_PRECOMPUTED, strict=True)

    def _predict(self, X: Rows, codes: Ints | None, fitted_indices: Ints) -> Floats:
        X = load_rows(X)
        if isinstance(self.estimator, FrozenEstimator):
            return self._frozen_proba(X, codes)
        proba = mean_proba(self.models, X, self.classes)
        proba[fitted_indices >= 0] = self.proba[fitted_indices[fitted_indices >= 0]]
        return proba

    def _frozen_proba(self, X: Rows, codes: Ints | None) -> Floats:
        model = self.estimator
        columns = locate_labels(self.classes, model.classes_)
        if (columns < 0).any():
            raise ValueError(
                "y has labels unseen by the frozen estimator: "
                f"{list_values(self.classes[columns < 0])}. Its classes are "
                f"{list_values(model.classes_)}."
            )
        if hasattr(model, "held_out_proba"):
            proba = model.held_out_proba(X, None if codes is None else self.classes[codes])
        else:
            proba = mean_proba([model], X, model.classes_)
        # Classes that the model knows and y lacks come last: they still compete for a row.
        return proba[:, np.r_[columns, np.setdiff1d(np.arange(proba.shape[1]), columns)]]


def _default_classifier(X: Rows) -> Any:
    check_numbers(X, lazy=True)  # before the folds, so that an error has the user's row number
    return make_pipeline(
        FunctionTransformer(check_numbers),
        StandardScaler(with_mean=not sparse.issparse(X)),
        LogisticRegression(max_iter=1000),
    ).set_output(transform="default")
