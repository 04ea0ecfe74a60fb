"""Shortlist each query's points of lowest bound, tile by tile, on all cores."""

from threading import Lock

import numpy as np
from numba import njit

from .._parallel import row_blocks, thread_map
from .._progress import progress_bar
from .._validation import Floats, Ints
from ._bounds import Bounds

TILE_SIZE = 1024


def shortlist(bounds: Bounds, width: int) -> tuple[Ints, Floats]:
    """Return each query's `width` points of lowest bound, and a bound on all its other points."""
    query_blocks = row_blocks(bounds.queries.shape[0], TILE_SIZE)
    point_blocks = row_blocks(bounds.points.shape[0], TILE_SIZE)
    # Each row is a max-heap. `ceilings` repeats the roots, contiguously, for the filter.
    heaps = np.full((bounds.queries.shape[0], width), np.inf, np.float32)
    members = np.zeros(heaps.shape, np.int64)
    ceilings = heaps[:, 0].copy()
    locks = [Lock() for _ in query_blocks]

    def visit(i: int, j: int) -> None:
        rows, columns = query_blocks[i], point_blocks[j]
        tile = bounds.tile(rows, columns)
        with locks[i]:
            _offer(tile, False, columns.start, heaps[rows], members[rows], ceilings[rows])
        if bounds.symmetric and i != j:
            with locks[j]:
                _offer(tile, True, rows.start, heaps[columns], members[columns], ceilings[columns])

    def visit_stripe(i: int) -> None:
        for j in stripes[i].tolist():
            visit(i, j)
            bar.update()

    n = len(point_blocks)
    # In a self-join a tile serves its mirror image too. Taking the next half of the blocks, round
    # the circle, visits each pair once and gives every stripe the same work.
    stripes = [
        np.arange(i, i + n // 2 + (n % 2 or i < n // 2)) % n if bounds.symmetric else np.arange(n)
        for i in range(len(query_blocks))
    ]
    with progress_bar(sum(map(len, stripes)), "Finding neighbours") as bar:
        thread_map(visit_stripe, range(len(stripes)))
    return members, ceilings


@njit(cache=True, nogil=True)
def _offer(
    tile: Floats, by_column: bool, first: int, heaps: Floats, members: Ints, ceilings: Floats
) -> None:
    """Offer each cell to the heap of its row, or of its column.

    Few cells are under the ceiling, so a vectorised comparison flags them first, and the flags
    are then read eight at a time.
    """
    n_columns = tile.shape[1]
    words = np.zeros((n_columns + 7) // 8, np.uint64)
    flags = words.view(np.uint8)
    for row in range(tile.shape[0]):
        cells = tile[row]
        if by_column:
            for column in range(n_columns):
                flags[column] = cells[column] < ceilings[column]
        else:
            ceiling = ceilings[row]
            for column in range(n_columns):
                flags[column] = cells[column] < ceiling
        for word in range(len(words)):
            if words[word] == 0:
                continue
            for column in range(8 * word, 8 * word + 8):
                if flags[column]:
                    owner, other = (column, row) if by_column else (row, column)
                    if cells[column] < ceilings[owner]:
                        _replace_root(heaps, members, owner, cells[column], first + other)
                        ceilings[owner] = heaps[owner, 0]


@njit(cache=True, nogil=True, inline="always")
def _replace_root(heaps: Floats, members: Ints, row: int, bound: float, member: int) -> None:
    width = heaps.shape[1]
    parent, child = 0, 1
    while child < width:
        child += heaps[row, min(child + 1, width - 1)] > heaps[row, child]
        if heaps[row, child] <= bound:
            break
        heaps[row, parent], members[row, parent] = heaps[row, child], members[row, child]
        parent, child = child, 2 * child + 1
    heaps[row, parent], members[row, parent] = bound, member
