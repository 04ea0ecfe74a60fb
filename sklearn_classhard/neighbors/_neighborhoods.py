"""The k nearest neighbours of a block of queries, with ties shared."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from .._validation import Floats, Ints


@dataclass(frozen=True)
class Neighborhoods:
    """Neighbours of some queries, laid end to end, each query's nearest first.

    Attributes
    ----------
    queries : ndarray of shape (n_queries,)
        The row numbers of the queries.
    sizes : ndarray of shape (n_queries,)
        How many entries each query has: more than k if points tie for the last places, fewer if
        points stand for several rows.
    points, distances : ndarray of shape (n_entries,)
        The neighbours, and the exact distances to them.
    weights : ndarray of shape (n_entries,)
        How many of the k places each neighbour takes. A query's weights add up to k.
    is_nearest : ndarray of shape (n_entries,)
        Whether the neighbour is nearest, or tied for it.
    """

    queries: Ints
    sizes: Ints
    points: Ints
    distances: Floats
    weights: Floats
    is_nearest: NDArray[np.bool_]

    @property
    def starts(self) -> Ints:
        """Where each query's entries begin."""
        return np.cumsum(self.sizes) - self.sizes

    def sum(self, values: Floats) -> Floats:
        """Add up each query's entries."""
        return np.add.reduceat(values, self.starts)

    def min(self, values: Floats) -> Floats:
        """Take the least of each query's entries."""
        return np.minimum.reduceat(values, self.starts)


@njit(cache=True, nogil=True)
def share_places(
    sizes: Ints, lengths: Floats, counts: Ints, k: int, round_off: Floats
) -> tuple[Ints, Floats, NDArray[np.bool_], Floats]:
    """Give out each query's `k` places among its candidates, which are laid end to end.

    Returns the order that sorts each query's candidates; in that order, their weights and whether
    they are tied for nearest; and for each query the greatest length that would earn a place.
    """
    order = np.empty(len(lengths), np.int64)
    weights = np.zeros(len(lengths))
    is_nearest = np.zeros(len(lengths), np.bool_)
    reach = np.empty(len(sizes))
    stop = 0
    for query in range(len(sizes)):
        start, stop = stop, stop + sizes[query]
        ranked = np.argsort(lengths[start:stop], kind="mergesort")
        nearest, last, seen = 0.0, 0.0, 0
        for i in range(start, stop):
            order[i] = start + ranked[i - start]
            if seen < k:
                last = lengths[order[i]]
                nearest = nearest if seen else last
                seen += counts[order[i]]
        margin = _tie_margin(last, round_off[query])
        reach[query] = last + margin
        inside, tied = 0, 0
        for i in order[start:stop]:
            if lengths[i] < last - margin:
                inside += counts[i]
            elif lengths[i] <= last + margin:
                tied += counts[i]
        for i in range(start, stop):
            length, count = lengths[order[i]], counts[order[i]]
            if length <= last + margin:
                weights[i] = count if length < last - margin else count * (k - inside) / tied
            is_nearest[i] = length <= nearest + _tie_margin(nearest, round_off[query])
    return order, weights, is_nearest, reach


@njit(cache=True, nogil=True, inline="always")
def _tie_margin(length: float, round_off: float) -> float:
    """Lengths this close are equal but for rounding, as 0.3 - 0.2 and 0.2 - 0.1 are."""
    return min(max(round_off, 1e-12 * length), 1e-7 * length)
