"""Skip most of the matrix product when a few directions hold most of the variance.

A projection never lengthens a distance, so a pair that is too far apart in those directions needs
no full product. With like rows gathered in blocks, that rules out whole rows of a tile.
"""

import numpy as np
from numba import njit
from sklearn.utils.extmath import randomized_svd

from .._parallel import row_blocks, thread_map
from .._validation import Floats, Ints
from ._bounds import Bounds, ProductBounds, product_operand, product_tile

N_DIRECTIONS = 62
MIN_ROWS = 8000
_MIN_VARIANCE = 0.7


def make_screen(bounds: Bounds) -> "Screen | None":
    """Return a screen for this join, unless it would cost more than it saves."""
    n_rows, n_features = bounds.points.shape
    is_large = n_rows >= MIN_ROWS and n_features >= 4 * N_DIRECTIONS
    if not (isinstance(bounds, ProductBounds) and bounds.symmetric and is_large):
        return None
    sample = bounds.points[:: max(1, n_rows // 1000), :-2].astype(np.float64)
    sample -= sample.mean(axis=0)
    _, lengths, directions = randomized_svd(sample, N_DIRECTIONS, n_iter=1, random_state=0)
    if np.sum(lengths**2) <= _MIN_VARIANCE * np.sum(sample**2):
        return None
    return Screen(bounds.points[:, :-2], directions.T)


class Screen:
    """Lower bounds from centred `rows`, projected on orthonormal `directions`."""

    def __init__(self, rows: Floats, directions: Floats) -> None:
        def project(block: slice) -> Floats:
            exact = rows[block].astype(np.float64)
            return product_operand(exact @ directions, np.einsum("ij,ij->i", exact, exact))

        self.operand = np.concatenate(thread_map(project, row_blocks(len(rows), 256)))

    def gather(self, rows: Ints, size: int) -> list[Ints]:
        """Split `rows` along their widest direction, again and again, into blocks of `size`."""
        if len(rows) <= size:
            return [rows]
        points = self.operand[rows, :-2].astype(np.float64)
        widest = np.linalg.eigh(np.cov(points[:: len(rows) // size], rowvar=False))[1][:, -1]
        rows, half = rows[np.argsort(points @ widest)], (len(rows) + size - 1) // size // 2 * size
        return self.gather(rows[:half], size) + self.gather(rows[half:], size)

    def gaps(self, blocks: list[Ints]) -> Floats:
        """Return roughly the squared distance between the centres of each two blocks."""
        centers = np.array([self.operand[rows, :-2].mean(axis=0, dtype=float) for rows in blocks])
        products = centers @ centers.T
        return np.diag(products) + np.diag(products)[:, None] - 2 * products

    def narrow(self, rows: Ints, columns: Ints, ceilings: Floats) -> tuple[Ints, Ints]:
        """Keep the rows and columns of a tile that may have a cell under either one's ceiling."""
        tile = product_tile(self.operand[rows], self.operand[columns])
        row_hits, column_hits = _count_hits(tile, ceilings[rows], ceilings[columns])
        return rows[row_hits > 0], columns[column_hits > 0]


@njit(cache=True, nogil=True)
def _count_hits(tile: Floats, row_ceilings: Floats, column_ceilings: Floats) -> tuple[Ints, Ints]:
    row_hits, column_hits = np.zeros(tile.shape[0], np.int32), np.zeros(tile.shape[1], np.int32)
    for row in range(tile.shape[0]):
        cells, ceiling, hits = tile[row], row_ceilings[row], np.int32(0)
        for column in range(len(cells)):
            hit = np.int32((cells[column] < ceiling) | (cells[column] < column_ceilings[column]))
            hits = np.int32(hits + hit)
            column_hits[column] += hit
        row_hits[row] = hits
    return row_hits, column_hits
