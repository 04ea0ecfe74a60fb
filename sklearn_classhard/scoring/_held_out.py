"""Score a pipeline on held-out rows, under their true labels."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils.validation import check_is_fitted

from .._labels import encode_known_labels
from .._validation import Rows, take_rows, to_dense
from ..hardness import HardnessTransformer
from ._class_bias import read_class_bias
from ._scorer import ClassHardnessScorer


def held_out_score(estimator: Pipeline, X: Rows, y: ArrayLike) -> float:
    """Correlate the hardness of held-out rows with class bias; pass it as ``scoring=``.

    The rows are scored against the fitted ones under their true labels, and tiered by the fitted
    thresholds. Classes that `y` lacks are left out.

    Parameters
    ----------
    estimator : Pipeline
        A fitted pipeline that ends in a `ClassHardnessScorer`.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The held-out rows.
    y : array-like of shape (n_samples,)
        Their labels.

    Returns
    -------
    score : float
        As `ClassHardnessScorer.score_`: greater is better.
    """
    return held_out_scorer(estimator, X, y).score_


def final_scorer(estimator: Pipeline) -> ClassHardnessScorer:
    """Return the fitted scorer that ends a pipeline."""
    if not isinstance(scorer := _flatten(estimator)[-1], ClassHardnessScorer):
        raise ValueError(
            f"This needs a pipeline that ends in a ClassHardnessScorer; got {scorer!r}."
        )
    check_is_fitted(scorer, "score_")
    return scorer


def held_out_scorer(estimator: Pipeline, X: Rows, y: ArrayLike) -> ClassHardnessScorer:
    """Fit a copy of the pipeline's scorer on held-out rows."""
    scorer = final_scorer(estimator)
    members = read_class_bias(scorer.class_bias, scorer.classes_)
    X = X if hasattr(X, "shape") else np.asarray(X)
    codes = encode_known_labels(y, X.shape[0], members.columns.to_numpy())
    # The only row of a class has nothing fitted to be compared with.
    if len(rows := np.flatnonzero(codes < len(scorer.classes_))) < len(codes):
        X, codes = take_rows(X, rows), codes[rows]
    labels = scorer.classes_[codes]
    for step in _flatten(estimator)[:-1]:
        X = _transform(step, X, labels)
    present = members.iloc[:, np.unique(codes)]
    return clone(scorer).set_params(class_bias=present).fit(X, labels)


def _flatten(estimator: Any) -> list[Any]:
    if isinstance(estimator, FrozenEstimator):
        return _flatten(estimator.estimator)
    if isinstance(estimator, Pipeline):
        return [leaf for _, step in estimator.steps for leaf in _flatten(step)]
    return [] if estimator in (None, "passthrough") else [estimator]


def _transform(step: Any, X: Rows, labels: ArrayLike) -> Rows:
    if isinstance(step, HardnessTransformer):
        # A search that returns its training scores passes the fitted rows here too.
        return step.transform(X, labels, held_out=not step.was_fitted_on(X))
    if not _holds_a_metric(step):
        return step.transform(X)
    if not isinstance(step, FeatureUnion):
        raise ValueError(
            f"held_out_score cannot hand labels to a metric inside a {type(step).__name__}. "
            "Combine metrics with HardnessProfile or FeatureUnion."
        )
    parts = []
    for name, branch in step.transformer_list:
        if branch != "drop":
            part = X
            for leaf in _flatten(branch):
                part = _transform(leaf, part, labels)
            parts.append((part, (step.transformer_weights or {}).get(name, 1)))
    columns = np.hstack([to_dense(part) * weight for part, weight in parts])
    if all(isinstance(part, pd.DataFrame) for part, _ in parts):
        return pd.DataFrame(columns, columns=step.get_feature_names_out())
    return columns


def _holds_a_metric(step: Any) -> bool:
    if isinstance(step, FrozenEstimator):
        step = step.estimator
    if isinstance(step, HardnessTransformer):
        return True
    inner = step.get_params().values() if hasattr(step, "get_params") else []
    return any(
        isinstance(value, HardnessTransformer)
        or (isinstance(value, FrozenEstimator) and _holds_a_metric(value))
        for value in inner
    )
