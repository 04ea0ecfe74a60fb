"""Neighbours in the minimum spanning tree."""

import numpy as np
from numba import njit

from .._progress import progress_bar
from .._validation import Floats, Ints, Matrix
from ._neighborhoods import tie_margin
from ._pairs import AllPairs


class SpanningTree:
    """Every edge that is in some minimum spanning tree, so that no tie needs to be broken.

    In the order in which Prim's algorithm adds the points, the longest edge on the tree's path
    between two of them is the longest step between their places. An edge is in some minimum tree
    if it is no longer than that. So the edges, which ties can make as many as all pairs, are
    counted and never stored.
    """

    def __init__(self, pairs: AllPairs, labels: Ints) -> None:
        self.pairs, self.labels = pairs, labels
        self.order, self.steps = _prim(pairs)

    def count_neighbors(
        self, queries: Matrix | None = None, labels: Ints | None = None, twins: Ints | None = None
    ) -> Floats:
        """Count the friends and the enemies next to each point, or to each query if it were added.

        `twins` holds the point that each query is, or -1.
        """
        own = self.labels if labels is None else labels
        left_out = np.arange(len(own)) if twins is None else twins
        tree = self.order, self.steps, self.labels, self.pairs.norm

        def reduce(tile: Floats, rows: slice) -> Floats:
            return _count_neighbors(tile, own[rows], left_out[rows], *tree)

        return self.pairs.sweep(reduce, queries).T


def _prim(pairs: AllPairs) -> tuple[Ints, Floats]:
    """Return the points in the order in which they join the tree, and the edges that they take."""
    order, steps = np.empty(len(pairs), np.int64), np.empty(len(pairs))
    waiting, gaps = np.arange(len(pairs)), np.full(len(pairs), np.inf)
    n_joined = 0
    with progress_bar(len(pairs), "Growing the spanning tree") as bar:
        while len(waiting):
            # Points that have joined are put at an infinite distance, and dropped now and then.
            batch, barred = min(len(waiting), max(256, len(waiting) // 8)), np.zeros(len(waiting))
            for place in range(n_joined, n_joined + batch):
                nearest = gaps.argmin()
                order[place], steps[place] = waiting[nearest], gaps[nearest]
                gaps[nearest] = barred[nearest] = np.inf
                np.minimum(gaps, pairs.tile(slice(nearest, nearest + 1))[0] + barred, out=gaps)
            n_joined += batch
            bar.update(batch)
            rest = np.flatnonzero(barred == 0)
            waiting, gaps, pairs = waiting[rest], gaps[rest], pairs.take(rest)
    return order, steps


@njit(cache=True, nogil=True, fastmath={"nnan", "nsz"})
def _count_neighbors(
    tile: Floats, own: Ints, twins: Ints, order: Ints, steps: Floats, labels: Ints, norm: float
) -> Floats:
    counts, n = np.zeros((len(tile), 2)), len(order)
    direct, detours = np.empty(n), np.empty(n)
    for row in range(len(tile)):
        # The least longest edge of any way to each point, coming from the left and then the right.
        best = np.inf
        for place in range(n):
            direct[place] = tile[row, order[place]]
            detours[place] = best = min(direct[place], max(best, steps[place]))
        for place in range(n - 1, -1, -1):
            best = min(best, detours[place])
            if direct[place] <= best + tie_margin(best, norm) and order[place] != twins[row]:
                counts[row, int(labels[order[place]] != own[row])] += 1
            best = max(best, steps[place])
    return counts
