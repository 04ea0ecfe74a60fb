"""Exact power sums between some rows and a long run of points."""

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy import sparse

from .._validation import Floats, Matrix
from ._distances import Distance

_RUN = 256


class Tiler:
    """Embedded points, stored a feature at a time so that one instruction serves several."""

    def __init__(self, distance: Distance, points: Matrix) -> None:
        self.distance, self.n_points = distance, points.shape[0]
        self.caps = getattr(distance, "caps", np.full(points.shape[1], np.inf))
        if sparse.issparse(points):
            self.features = points.T
        else:
            self.features = np.ascontiguousarray(points.T, np.float64)
            self.has_gaps = np.isnan(self.features).any(axis=1)

    def rows(self, which: slice | NDArray[np.integer]) -> Matrix:
        """Return some of the points."""
        return self.features[:, which].T

    def power_sums(self, queries: Matrix, points: slice = slice(None)) -> Floats:
        """Compare each of the embedded `queries` with each of a run of points."""
        start, stop, _ = points.indices(self.n_points)
        if not sparse.issparse(self.features):
            queries = np.ascontiguousarray(queries, np.float64)
            power = self.distance.power
            return _tile(queries, self.features, start, stop, self.caps, self.has_gaps, power)
        i, j = np.indices((queries.shape[0], stop - start)).reshape(2, -1)
        sums = self.distance.power_sums(queries, i, self.features.T, j + start)
        return sums.reshape(-1, stop - start)


@njit(cache=True, nogil=True)
def _tile(
    queries: Floats,
    features: Floats,
    start: int,
    stop: int,
    caps: Floats,
    has_gaps: NDArray[np.bool_],
    power: int,
) -> Floats:
    tile, width = np.zeros((len(queries), stop - start)), len(caps)
    skipped, any_gaps = np.zeros(_RUN), has_gaps.any()
    for first in range(start, stop, _RUN):
        last = min(first + _RUN, stop)
        for row in range(len(queries)):
            sums, present = tile[row, first - start : last - start], 0
            for feature in range(width):
                own, others, cap = (
                    queries[row, feature],
                    features[feature, first:last],
                    caps[feature],
                )
                if own != own:
                    continue
                present += 1
                if power == 2:
                    for j in range(len(sums)):
                        sums[j] += (own - others[j]) * (own - others[j])
                elif has_gaps[feature]:
                    for j in range(len(sums)):
                        gap = abs(own - others[j])
                        sums[j] += (gap if gap < cap else cap) if gap == gap else 0.0
                        skipped[j] += 0.0 if gap == gap else 1.0
                else:
                    for j in range(len(sums)):
                        gap = abs(own - others[j])
                        sums[j] += gap if gap < cap else cap
            if present == width and not any_gaps:
                continue
            for j in range(len(sums)):
                if skipped[j] < present:
                    sums[j] *= width / (present - skipped[j])
                elif present or not _is_empty(features, first + j):
                    sums[j] = width
                skipped[j] = 0
    return tile


@njit(cache=True, nogil=True)
def _is_empty(features: Floats, point: int) -> bool:
    present = 0
    for feature in range(len(features)):
        present += features[feature, point] == features[feature, point]
    return present == 0
