"""Spread a budget over the doubtful rows, so that no two picks answer the same question."""

import heapq

import numpy as np
from scipy import sparse

from .._utils import Floats, Ints


def cover_greedily(
    weights: Floats, neighbors: Ints, likenesses: Floats, budget: int
) -> tuple[Ints, Ints]:
    """Return the rows that settle the most weight, best first, and how many others each stands for.

    A label settles its own row, and the rows around it as far as they are like it and no earlier
    pick is more so.

    Parameters
    ----------
    weights : ndarray of shape (n_rows,)
        What it is worth to settle each row.
    neighbors, likenesses : ndarray of shape (n_rows, n_neighbors)
        The other rows that could settle each row, and how far, from 0 to 1.
    budget : int
        The most rows to pick.
    """
    n_rows = len(weights)
    settled_rows = np.repeat(np.arange(n_rows), neighbors.shape[1])
    reach = sparse.csr_array((likenesses.ravel(), (neighbors.ravel(), settled_rows)), (n_rows,) * 2)
    reach += sparse.eye_array(n_rows, format="csr")
    settled, settled_by = np.zeros(n_rows), np.full(n_rows, -1)

    def gains_from(row: int) -> tuple[Ints, Floats]:
        cells = slice(reach.indptr[row], reach.indptr[row + 1])
        others = reach.indices[cells]
        return others, np.maximum(reach.data[cells] - settled[others], 0)

    # A row's worth only falls, so it needs updating only when it comes to the top of the heap.
    heap = list(zip((-(reach @ weights)).tolist(), range(n_rows), strict=True))
    heapq.heapify(heap)
    picks: list[int] = []
    while heap and len(picks) < budget:
        _, row = heapq.heappop(heap)
        others, gains = gains_from(row)
        entry = -float(gains @ weights[others]), row
        if heap and entry > heap[0]:
            heapq.heappush(heap, entry)
            continue
        picks.append(row)
        settled[others] += gains
        settled_by[others[gains > 0]] = row
    settled_by[picks] = -1
    return np.array(picks, np.int64), np.bincount(settled_by + 1, minlength=n_rows + 1)[1:][picks]
