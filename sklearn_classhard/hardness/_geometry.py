"""What the geometric metrics know of a row: its centroids, its neighbours, their curvature."""

from collections.abc import Collection
from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_scalar

from .._device import check_device
from .._parallel import row_blocks, thread_map
from .._problem import check_for_metric
from .._table import Schema
from .._validation import Floats, Ints, Matrix, Rows, check_option
from ..neighbors import METRICS, LabelledPoints, Neighborhoods, NeighborSearch, make_distance
from ._base import Quantities
from ._curvature import Curvature

Need = Literal["centroids", "neighbors", "curvature", "disagreement"]
NEED_COORDINATES = {"centroids", "curvature"}

_FROM_NEIGHBORS = ("min_same", "mean_same", "min_other", "mean_other", "nearest_other", "other")
_FROM_CURVATURE = ("mean_curvature", "gaussian_curvature")


class Geometry:
    """Evidence from at most one neighbour search."""

    def __init__(
        self,
        needs: Collection[Need],
        n_neighbors: int,
        metric: str,
        device: str,
        curvature: Curvature | None = None,
    ) -> None:
        check_option("metric", metric, METRICS)
        self.needs = needs
        self.n_neighbors = int(check_scalar(n_neighbors, "n_neighbors", Integral, min_val=1))
        self.metric, self.device = metric, check_device(device)
        self.curvature = curvature or Curvature()

    def fit(self, X: Rows, codes: Ints, classes: NDArray[Any]) -> Quantities:
        """Learn the rows, and describe each by the others."""
        X = check_for_metric(X, self.metric)
        self.schema = Schema(X)
        X = self._encode(X)
        distance = make_distance(self.metric, X, self.schema.categorical)
        self.points = points = LabelledPoints(X, codes, distance, self.device)
        self.search, self.labels = points.search, points.labels
        if "centroids" in self.needs:
            self.centroids = NeighborSearch(
                self._class_means(), metric=distance, device=self.device
            )
        known = self._describe(None, self.labels)
        return {name: values[points.point_of_row] for name, values in known.items()}

    def describe(self, X: Rows, codes: Ints | None, twins: Ints) -> Quantities:
        """Describe new rows, under their neighbours' majority label if `codes` is None."""
        labels = None if codes is None else self.points.class_ranks[codes]
        own_points = np.where(twins < 0, -1, self.points.point_of_row[twins])
        X = self._encode(check_for_metric(X, self.metric))
        return self._describe(self.search.like_points(X), labels, own_points)

    def _encode(self, X: Rows) -> Matrix:
        X = self.schema.encode(X)
        if self.metric == "gower" and NEED_COORDINATES & set(self.needs):
            has_gaps = not sparse.issparse(X) and np.isnan(X).any(axis=0)
            if len(unfit := np.flatnonzero(self.schema.categorical | has_gaps)):
                raise ValueError(
                    f"Column {self.schema.names[unfit[0]]!r} of X has categories or NaN, but "
                    "centroids (dcc, dnoc, cdr) and curvature (mc, gc) need complete numbers. "
                    "Encode and impute it, or choose measures that need only distances."
                )
        return X

    def _describe(
        self, queries: Matrix | None, labels: Ints | None, twins: Ints | None = None
    ) -> Quantities:
        def summarize(found: Neighborhoods) -> Floats:
            own = self.points.vote(found) if labels is None else labels[found.queries]
            is_same = self.labels[found.points] == np.repeat(own, found.sizes)
            columns = [own, *_compare_classes(found, is_same)]
            if "curvature" in self.needs:
                columns += [*self.curvature.measure(self.search.points, found).T]
            return np.column_stack(columns)

        known: Quantities = {}
        if labels is None or set(self.needs) != {"centroids"}:
            own, *columns = self.search.summarize(summarize, self.n_neighbors, queries, twins).T
            summary = dict(zip(_FROM_NEIGHBORS + _FROM_CURVATURE, columns, strict=False))
            # A profile may hold a second search, which must not answer for this one.
            if "disagreement" in self.needs:
                known["disagreement"] = summary["other"]
            if {"neighbors", "curvature"} & set(self.needs):
                known |= summary
            labels = own.astype(np.int64)
        if "centroids" in self.needs:
            rows = self.search.points if queries is None else queries
            known.update(self._centroid_distances(rows, labels))
        return known

    def _class_means(self) -> Matrix:
        points, counts = self.search.points, self.search.counts
        sizes = np.bincount(self.labels, counts)
        if sparse.issparse(points):
            shares = (counts / sizes[self.labels], (self.labels, np.arange(len(counts))))
            return (sparse.csr_array(shares) @ points).sorted_indices()

        def mean(members: Ints) -> Floats:
            # Summing differences keeps the digits that a large offset would take.
            anchor = points[members[0]].astype(np.float64)
            parts = [members[rows] for rows in row_blocks(len(members), 2**17 // len(anchor))]
            total = sum(counts[part] @ (points[part] - anchor) for part in parts)
            return anchor + total / sizes[self.labels[members[0]]]

        by_class = np.argsort(self.labels, kind="stable")
        return np.array(
            thread_map(mean, np.split(by_class, np.bincount(self.labels).cumsum()[:-1]))
        )

    def _centroid_distances(self, rows: Matrix, labels: Ints) -> Quantities:
        def nearest_other(found: Neighborhoods) -> Floats:
            is_own = found.points == np.repeat(labels[found.queries], found.sizes)
            return found.min(np.where(is_own, np.inf, found.distances))

        return {
            "own_centroid": self.centroids.distance.paired(rows, self.centroids.points, labels),
            "other_centroid": self.centroids.summarize(nearest_other, 2, rows),
        }


def _compare_classes(found: Neighborhoods, is_same: NDArray[np.bool_]) -> list[Floats]:
    """Return the quantities named in `_FROM_NEIGHBORS`."""
    columns = []
    for side in (is_same, ~is_same):
        places = found.sum(found.weights * side)
        total = found.sum(found.weights * side * found.distances)
        columns.append(found.min(np.where(side, found.distances, np.inf)))
        columns.append(np.divide(total, places, out=np.full_like(total, np.inf), where=places > 0))
    for weights in (found.weights * found.is_nearest, found.weights):
        # Rounding gives equal shares equal values, in whatever order their parts were added.
        columns.append(np.round(found.sum(weights * ~is_same) / found.sum(weights), 13))
    return columns
