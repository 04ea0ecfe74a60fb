"""What the geometric metrics know of a row: its centroids, its neighbours, their curvature."""

from collections.abc import Collection
from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_scalar

from .._device import check_device
from .._parallel import row_blocks, thread_map
from .._rows import fingerprints, rank_classes
from .._validation import Floats, Ints, Matrix, Rows, check_numbers, check_option
from ..neighbors import METRICS, Neighborhoods, NeighborSearch
from ._base import Quantities
from ._curvature import Curvature

Need = Literal["centroids", "neighbors", "curvature"]

_FROM_NEIGHBORS = ("min_same", "mean_same", "min_other", "mean_other", "nearest_other", "other")
_FROM_CURVATURE = ("mean_curvature", "gaussian_curvature")


class Geometry:
    """Evidence from at most one neighbour search.

    Identical rows of one class become a single point that counts for them all, so duplicates cost
    nothing. Points and classes are put in an order that depends on the values alone, so neither
    row order nor label names can change even the last bit of a result.
    """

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
        X = _as_matrix(X)
        keys = fingerprints(X)
        self.class_ranks = rank_classes(keys, codes)
        labels = self.class_ranks[codes]
        order = np.lexsort((labels, keys))
        is_first = np.r_[True, (np.diff(keys[order]) != 0) | (np.diff(labels[order]) != 0)]
        self.point_of_row = point_of_row = np.empty_like(order)
        point_of_row[order] = np.cumsum(is_first) - 1
        self.labels = labels[order[is_first]]
        self.search = self._make_search(X[order[is_first]], np.bincount(point_of_row))
        if "centroids" in self.needs:
            self.centroids = self._make_search(self._class_means())
        return {name: v[point_of_row] for name, v in self._describe(None, self.labels).items()}

    def describe(self, X: Rows, codes: Ints | None, twins: Ints) -> Quantities:
        """Describe new rows, under their neighbours' majority label if `codes` is None."""
        labels = None if codes is None else self.class_ranks[codes]
        own_points = np.where(twins < 0, -1, self.point_of_row[twins])
        return self._describe(self.search.like_points(_as_matrix(X)), labels, own_points)

    def _make_search(self, points: Matrix, counts: Ints | None = None) -> NeighborSearch:
        return NeighborSearch(points, counts, metric=self.metric, device=self.device)

    def _describe(
        self, queries: Matrix | None, labels: Ints | None, twins: Ints | None = None
    ) -> Quantities:
        def summarize(found: Neighborhoods) -> Floats:
            own = self._vote(found) if labels is None else labels[found.queries]
            is_same = self.labels[found.points] == np.repeat(own, found.sizes)
            columns = [own, *_compare_classes(found, is_same)]
            if "curvature" in self.needs:
                columns += [*self.curvature.measure(self.search.points, found).T]
            return np.column_stack(columns)

        known: Quantities = {}
        if labels is None or set(self.needs) != {"centroids"}:
            own, *columns = self.search.summarize(summarize, self.n_neighbors, queries, twins).T
            known.update(zip(_FROM_NEIGHBORS + _FROM_CURVATURE, columns, strict=False))
            labels = own.astype(np.int64)
        if "centroids" in self.needs:
            rows = self.search.points if queries is None else queries
            known.update(self._centroid_distances(rows, labels))
        return known

    def _vote(self, found: Neighborhoods) -> Ints:
        """Return each query's majority label. A draw goes to the class that is nearer."""
        shape = (len(found.queries), len(self.class_ranks))
        cells = (np.repeat(np.arange(shape[0]), found.sizes), self.labels[found.points])
        votes, lengths = np.zeros(shape), np.zeros(shape)
        np.add.at(votes, cells, found.weights)
        np.add.at(lengths, cells, found.weights * found.distances)
        lengths[votes < votes.max(axis=1, keepdims=True) - 1e-9] = np.inf
        return lengths.argmin(axis=1)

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


def _as_matrix(X: Rows) -> Matrix:
    # A profile keeps a DataFrame whole for its model, and has checked everything else.
    return check_numbers(X) if isinstance(X, pd.DataFrame) else X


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
