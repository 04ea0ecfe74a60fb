"""Many hardness metrics from one neighbour search."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from .._validation import Floats, Rows, check_option, quote
from . import _geometric, _model_based
from ._base import Evidence, HardnessTransformer
from ._geometry import Geometry
from ._predictions import is_precomputed

_GEOMETRIC = (
    _geometric.CentroidDistance,
    _geometric.OtherCentroidDistance,
    _geometric.CentroidDistanceRatio,
    _geometric.MinSameClassDistance,
    _geometric.MeanSameClassDistance,
    _geometric.MinOtherClassDistance,
    _geometric.MeanOtherClassDistance,
    _geometric.MinDistanceRatio,
    _geometric.MeanDistanceRatio,
    _geometric.NearestNeighborError,
    _geometric.NeighborhoodImpurity,
    _geometric.MeanCurvature,
    _geometric.GaussianCurvature,
)
_MODEL_BASED = (_model_based.SelfConfidence, _model_based.EL2N, _model_based.Margin)
_BY_KEY = {metric.key: metric for metric in _GEOMETRIC + _MODEL_BASED}


def resolve_measures(measures: str | Iterable[str]) -> Sequence[type[HardnessTransformer]]:
    """Return the metric classes that "geometric", a key or a list of keys stands for."""
    if isinstance(measures, str) or not isinstance(measures, Iterable):
        check_option("measures", measures, ["geometric", *_BY_KEY])
        return _GEOMETRIC if measures == "geometric" else [_BY_KEY[measures]]
    keys = list(measures)
    for key in keys:
        check_option("Each of measures", key, _BY_KEY)
    if not keys or len(set(keys)) < len(keys):
        raise ValueError(f"measures must name one or more metrics, once each; got [{quote(keys)}].")
    return [_BY_KEY[key] for key in keys]


class HardnessProfile(HardnessTransformer):
    """Several hardness metrics, a column each, from one neighbour search.

    Parameters
    ----------
    measures : "geometric" or list of str, default="geometric"
        The thirteen geometric metrics, or keys in the order wanted: "dcc", "dnoc", "cdr", "mdsc",
        "adsc", "mdoc", "adoc", "mdr", "adr", "n3", "cp", "mc", "gc", and the model-based
        "self_confidence", "el2n" and "margin".
    n_neighbors : int, default=40
        The size of a neighbourhood, not counting the row itself.
    metric : {"euclidean", "cosine", "manhattan"}, default="euclidean"
        The distance.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
        Where neighbours are searched. "auto" takes a GPU if there is one and the data is large.
    estimator : classifier or FrozenEstimator, default=None
        The model behind the model-based metrics, as in `SelfConfidence`.

    Attributes
    ----------
    values_ : ndarray of shape (n_samples, n_measures)
        The published quantities for each fitted row, infinities included.
    hardness_ : ndarray of shape (n_samples, n_measures)
        The same, made finite and, where low values are hard, negated. Larger is harder.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.

    Examples
    --------
    >>> X, y = [[0], [1], [5], [6], [8], [13]], list("aaabbb")
    >>> profile = HardnessProfile(["cp", "dnoc"], n_neighbors=2).set_output(transform="pandas")
    >>> profile.fit_transform(X, y).head(3)
        cp  neg_dnoc
    0  0.0      -9.0
    1  0.0      -8.0
    2  1.0      -4.0
    """

    def __init__(
        self,
        measures: str | Sequence[str] = "geometric",
        *,
        n_neighbors: int = 40,
        metric: str = "euclidean",
        device: str = "auto",
        estimator: Any = None,
    ) -> None:
        self.measures = measures
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.device = device
        self.estimator = estimator

    def _measures(self) -> Sequence[type[HardnessTransformer]]:
        return resolve_measures(self.measures)

    def _make_evidence(self) -> list[Evidence]:
        measures = self._measures()
        needs = {m.needs for m in measures if issubclass(m, _geometric.GeometricMetric)}
        geometry = Geometry(needs, self.n_neighbors, self.metric, self.device)
        evidence: list[Evidence] = [geometry] if needs else []
        if any(issubclass(m, _model_based.ModelMetric) for m in measures):
            evidence += _model_based.ModelMetric(self.estimator)._make_evidence()
        return evidence

    def _check_rows(self, X: Rows, *, reset: bool) -> Rows:
        rows = super()._check_rows(X, reset=reset)
        # A model may go by the names of the columns.
        return X if self.estimator is not None and isinstance(X, pd.DataFrame) else rows

    def _learns_rows(self) -> bool:
        is_geometric = any(issubclass(m, _geometric.GeometricMetric) for m in self._columns)
        return is_geometric or not is_precomputed(self.estimator)

    def _as_attribute(self, columns: Floats) -> Floats:
        return columns
