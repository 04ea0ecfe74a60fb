"""Shortlist each query's points of lowest bound, tile by tile, on all cores."""

from threading import Lock

import numpy as np
from numba import njit

from .._parallel import row_blocks, thread_map
from .._progress import progress_bar
from .._validation import Floats, Ints
from ._bounds import Bounds
from ._screen import Screen, make_screen

TILE_SIZE = 512


def shortlist(bounds: Bounds, width: int) -> tuple[Ints, Floats]:
    """Return each query's `width` points of lowest bound, and a bound on all its other points."""
    screen = make_screen(bounds, TILE_SIZE)
    query_blocks, point_blocks, pairs = _plan_tiles(bounds, screen)
    # Each row is a max-heap, so its root is the ceiling that a new member must be under.
    heaps = np.full((bounds.queries.shape[0], width), np.inf, np.float32)
    members = np.zeros(heaps.shape, np.int64)
    locks = [Lock() for _ in query_blocks]

    def visit(i: int, j: int) -> None:
        rows, columns = query_blocks[i], point_blocks[j]
        if screen:
            rows, columns = screen.narrow(i, j, heaps[:, 0])
        if not len(rows):
            return
        tile = bounds.tile(rows, columns)
        with locks[i]:
            _offer(tile, False, rows, columns, heaps, members)
        if bounds.symmetric and i != j:  # the tile serves its mirror image too
            with locks[j]:
                _offer(tile, True, columns, rows, heaps, members)

    def visit_all(part: slice) -> None:
        for i, j in pairs[part].tolist():
            visit(i, j)
        bar.update(part.stop - part.start)

    with progress_bar(len(pairs), "Finding neighbours") as bar:
        thread_map(visit_all, row_blocks(len(pairs), len(pairs) // 2000))
    return members, heaps[:, 0]


def _plan_tiles(bounds: Bounds, screen: Screen | None) -> tuple[list[Ints], list[Ints], Ints]:
    """Return the blocks of queries, those of points, and the pairs of blocks in visiting order."""
    queries, points = (np.arange(side.shape[0]) for side in (bounds.queries, bounds.points))
    if screen:
        query_blocks = point_blocks = screen.blocks
    else:
        query_blocks = [queries[rows] for rows in row_blocks(len(queries), TILE_SIZE)]
        point_blocks = [points[rows] for rows in row_blocks(len(points), TILE_SIZE)]
    i, j = np.indices((len(query_blocks), len(point_blocks))).reshape(2, -1)
    if bounds.symmetric:
        i, j = i[i <= j], j[i <= j]
    # Near blocks first bring the ceilings down early. Along a diagonal, threads share no lock.
    order = np.argsort(screen.gaps()[i, j] if screen else j - i, kind="stable")
    return query_blocks, point_blocks, np.column_stack([i, j])[order]


@njit(cache=True, nogil=True)
def _offer(
    tile: Floats, by_column: bool, owners: Ints, others: Ints, heaps: Floats, members: Ints
) -> None:
    """Offer each cell to the heap of its row, or of its column.

    Few cells are under the ceiling, so a vectorised comparison flags them first, and the flags
    are then read eight at a time.
    """
    n_columns = tile.shape[1]
    words = np.zeros((n_columns + 7) // 8, np.uint64)
    flags = words.view(np.uint8)
    ceilings = np.empty(len(owners), np.float32)
    for own in range(len(owners)):
        ceilings[own] = heaps[owners[own], 0]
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
                    own, other = (column, row) if by_column else (row, column)
                    if cells[column] < ceilings[own]:
                        _replace_root(heaps, members, owners[own], cells[column], others[other])
                        ceilings[own] = heaps[owners[own], 0]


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
