"""Run the study."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from .._device import check_device
from .._labels import encode_known_labels, encode_labels
from .._progress import progress_bar
from .._validation import Rows, check_numbers, check_option
from ..bias import ClassStability, EnsembleClassBias, class_stability
from ..exceptions import ConstantInputWarning
from ..forecast import ClassBiasForecaster
from ..hardness import TIERS, HardnessPartitioner, HardnessProfile
from ..scoring import (
    METHODS,
    STATISTICS,
    ClassHardnessScorer,
    max_statistic_p_values,
    read_class_bias,
)
from ._result import Analysis
from ._spaces import check_dimensions, feature_spaces


def analyze(
    X: Rows,
    y: ArrayLike,
    *,
    X_val: Rows = None,
    y_val: ArrayLike | None = None,
    ensemble: Any = "auto",
    class_bias: Any = None,
    measures: str | Sequence[str] = "separation",
    n_components: str | int | Sequence[int] | None = "auto",
    n_neighbors: int | str = "auto",
    metric: str = "auto",
    method: str = "spearman",
    device: str = "auto",
    random_state: Any = 0,
) -> Analysis:
    """Find which classes are hard, and which hardness measure predicts it.

    An ensemble measures each class's accuracy. Then every measure is computed on the input and on
    its PCA projections, plain and whitened, and its hard rates, easy rates and class means are
    correlated with that accuracy.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        Numeric rows, or images. Distances depend on units, so scale columns that differ in them.
    y : array-like of shape (n_samples,)
        Their labels.
    X_val, y_val : array-like, default=None
        Rows to measure accuracy on. By default it is measured out of fold.
    ensemble : "auto", classifier, EnsembleClassBias or None, default="auto"
        The model to train ten times, by default a small perceptron; or an `EnsembleClassBias`,
        which is used as it is if it is fitted. None gives the quick answer of
        `ClassBiasForecaster`, on any table or images, and tries no other measure.
    class_bias : Series, dict or DataFrame, default=None
        Accuracies that you already have, as `ClassHardnessScorer` takes them. Nothing is trained.
    measures : str or list of str, default="separation"
        As in `HardnessProfile`. The default group is the one that predicted class bias on the
        paper's data sets; "geometric" tries all thirteen metrics.
    n_components : "auto", "half", int, list of int or None, default="auto"
        The PCA dimensions. "half" is half the features, as in the paper, and at most 100 for
        sparse rows. "auto" is the same, but at most 16. None leaves only the input.
    n_neighbors, metric : default="auto"
        As in `HardnessProfile`: for the geometric metrics, 40 neighbours by Euclidean distance.
    method : {"spearman", "pearson", "kendall"}, default="spearman"
        The correlation.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
        Where to train and to search neighbours.
    random_state : int, RandomState instance or None, default=0
        Seeds the ensemble, unless that has a seed of its own.

    Returns
    -------
    Analysis
        The tables. Print it for a summary.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> result = analyze(X, y, ensemble=KNeighborsClassifier(), measures=["cp", "mdr"])
    >>> result.classes.index[:2].sort_values().tolist()
    [8, 9]
    """
    if ensemble is None and class_bias is None:
        _refuse_validation_rows(X_val, y_val)
        check_option("method", method, METHODS)
        check_device(device)
        return _forecast(X, y, method, random_state)
    rows = check_numbers(X)
    classes, codes = encode_labels(y, rows.shape[0])
    labels = classes[codes]
    dimensions = check_dimensions(n_components, rows)
    check_option("method", method, METHODS)
    ensemble = _choose_ensemble(ensemble, class_bias, device, random_state)
    known_bias = getattr(ensemble, "member_accuracy_", class_bias)
    if known_bias is not None:
        members = read_class_bias(known_bias, classes)
        _refuse_validation_rows(X_val, y_val)

    # The measures come first, so that a mistake in their parameters costs no training.
    profile = HardnessProfile(measures, n_neighbors=n_neighbors, metric=metric, device=device)
    profile.set_output(transform="pandas")
    by_space = {}
    with progress_bar(1 + 2 * len(dimensions), "Feature spaces") as bar:
        for space, features in feature_spaces(rows, dimensions):
            by_space[space] = profile.fit_transform(features, labels)
            bar.update()
    if known_bias is None:
        members = ensemble.fit(X, labels, X_val, y_val).member_accuracy_

    hardness = pd.concat(by_space, axis=1, names=["space", "measure"])
    if isinstance(X, pd.DataFrame):
        hardness.index = X.index
    tiers = HardnessPartitioner().set_output(transform="default").fit_transform(hardness.to_numpy())

    scorers = _fit_scorers(hardness.to_numpy(), tiers, labels, members, method)
    correlations = _rank_correlations(scorers, hardness.columns)
    best = hardness.columns.get_loc(tuple(correlations.loc[0, ["space", "measure"]]))
    samples = _list_samples(labels, hardness.iloc[:, best], tiers[:, best])
    members = members.iloc[:, : len(classes)]
    stability = None
    if len(members) > 1 or ensemble is not None:
        stability = class_stability(ensemble if known_bias is None else members)
    table = _describe_classes(scorers, best, np.bincount(codes), stability)
    ceiling = scorers["mean"].noise_ceiling_
    return Analysis(
        table, correlations, samples, hardness, members, stability, ceiling, ensemble, method
    )


def _refuse_validation_rows(X_val: Rows, y_val: ArrayLike | None) -> None:
    if X_val is not None or y_val is not None:
        raise ValueError("X_val and y_val would go unused, as no ensemble is to be trained.")


def _forecast(X: Rows, y: ArrayLike, method: str, random_state: Any) -> Analysis:
    forecast = ClassBiasForecaster(random_state=random_state).fit(X, y)
    labels = forecast.classes_[encode_known_labels(y, len(forecast.proba_), forecast.classes_)]
    hardness = pd.DataFrame(
        forecast.hardness_,
        X.index if isinstance(X, pd.DataFrame) else None,
        pd.MultiIndex.from_tuples([("input", forecast.key)], names=["space", "measure"]),
    )
    # A probability needs no curve to say what is hard.
    samples = _list_samples(
        labels, hardness.iloc[:, 0], np.digitize(forecast.hardness_, [0.1, 0.5])
    )
    stability = forecast.stability_
    table = forecast.ranking_[["n_samples"]].join(stability.classes.drop(columns="std"))
    table["mean_hardness"] = forecast.class_hardness_
    for tier in ("hard", "easy"):
        table[f"{tier}_rate"] = (samples["tier"] == tier).groupby(labels).mean()
    members = (1 - forecast.class_hardness_).to_frame(0).T
    return Analysis(
        table, pd.DataFrame(), samples, hardness, members, stability, None, None, method, forecast
    )


def _list_samples(labels: NDArray[Any], hardness: pd.Series, tiers: NDArray[Any]) -> pd.DataFrame:
    names = pd.Categorical.from_codes(tiers, TIERS, ordered=True)
    return pd.DataFrame(
        {"class": labels, "hardness": hardness.to_numpy(), "tier": names}, hardness.index
    )


def _describe_classes(
    scorers: dict[str, ClassHardnessScorer],
    best: int,
    sizes: NDArray[Any],
    stability: ClassStability | None,
) -> pd.DataFrame:
    table = pd.DataFrame({"n_samples": sizes, "accuracy": scorers["mean"].class_accuracy_})
    if stability:
        table = table.join(
            stability.classes.drop(columns="accuracy").rename(columns={"std": "accuracy_std"})
        )
    for statistic, name in (
        ("mean", "mean_hardness"),
        ("hard", "hard_rate"),
        ("easy", "easy_rate"),
    ):
        table[name] = scorers[statistic].class_statistic_.iloc[:, best]
    return table.sort_values(["accuracy", "mean_hardness"], ascending=[True, False])


def _choose_ensemble(ensemble: Any, class_bias: Any, device: str, random_state: Any) -> Any:
    """Return a fitted ensemble, a copy of one to fit, or None if the class bias is given."""
    is_auto = isinstance(ensemble, str) and ensemble == "auto"
    if class_bias is not None:
        if not is_auto and ensemble is not None:
            raise ValueError("Give either ensemble or class_bias, not both.")
        return None
    if isinstance(ensemble, FrozenEstimator):
        ensemble = ensemble.estimator
    if not isinstance(ensemble, EnsembleClassBias):
        ensemble = EnsembleClassBias(None if is_auto else ensemble)
    if hasattr(ensemble, "member_accuracy_"):
        return ensemble
    return clone(ensemble).set_params(
        device=device if ensemble.device == "auto" else ensemble.device,
        random_state=random_state if ensemble.random_state is None else ensemble.random_state,
    )


def _fit_scorers(
    hardness: NDArray[Any], tiers: NDArray[Any], labels: NDArray[Any], members: Any, method: str
) -> dict[str, ClassHardnessScorer]:
    with warnings.catch_warnings():
        # Among so many columns some are bound to be constant, and the table shows them as 0.
        warnings.filterwarnings("ignore", "The ", ConstantInputWarning)
        return {
            statistic: ClassHardnessScorer(members, statistic=statistic, method=method).fit(
                hardness if statistic == "mean" else tiers, labels
            )
            for statistic in reversed(STATISTICS)
        }


def _rank_correlations(scorers: dict[str, ClassHardnessScorer], columns: pd.Index) -> pd.DataFrame:
    tables = {name: scorer.correlations_.set_axis(columns) for name, scorer in scorers.items()}
    table = pd.concat(tables, names=["statistic"]).reorder_levels([1, 2, 0]).reset_index()
    table["score"] = table["correlation"] * np.where(table["statistic"] == "easy", 1, -1) + 0.0
    table["search_p_value"] = max_statistic_p_values(
        [[(scorer, slice(i, i + 1))] for scorer in scorers.values() for i in range(len(columns))]
    )
    # A draw goes to the earlier row: class means before rates, and the input before projections.
    return table.sort_values(
        "score", ascending=False, key=lambda score: score.round(12), kind="stable"
    ).reset_index(drop=True)
