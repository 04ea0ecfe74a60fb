"""Skip most of a self-join when a few directions hold most of the variance.

Like rows are gathered in blocks. Two blocks whose bounding boxes are too far apart need no work at
all. And a projection never lengthens a distance, so a cheap product in the leading directions rules
out whole rows of the tiles that remain.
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


def make_screen(bounds: Bounds, block_size: int) -> "Screen | None":
    """Return a screen for this join, unless it would cost more than it saves."""
    if not (isinstance(bounds, ProductBounds) and bounds.symmetric):
        return None
    rows = bounds.points[:, :-2]
    if len(rows) < MIN_ROWS or N_DIRECTIONS < rows.shape[1] < 4 * N_DIRECTIONS:
        return None
    if rows.shape[1] <= N_DIRECTIONS:
        return Screen(bounds.points, block_size, is_projection=False)
    sample = rows[:: max(1, len(rows) // 1000)].astype(np.float64)
    sample -= sample.mean(axis=0)
    _, lengths, directions = randomized_svd(sample, N_DIRECTIONS, n_iter=1, random_state=0)
    if np.sum(lengths**2) <= _MIN_VARIANCE * np.sum(sample**2):
        return None

    def project(block: slice) -> Floats:
        exact = rows[block].astype(np.float64)
        return product_operand(exact @ directions.T, np.einsum("ij,ij->i", exact, exact))

    operand = np.concatenate(thread_map(project, row_blocks(len(rows), 256)))
    return Screen(operand, block_size, is_projection=True)


class Screen:
    """Blocks of like rows, given the product `operand` of the rows or of their projections."""

    def __init__(self, operand: Floats, block_size: int, *, is_projection: bool) -> None:
        self.operand, self.is_projection = operand, is_projection
        self.blocks = self._gather(np.arange(len(operand)), block_size)
        summaries = []
        for rows in self.blocks:
            points = operand[rows, :-2].astype(np.float64)
            # A row's own term is its squared length less its share of the rounding error.
            slack = np.max(np.einsum("ij,ij->i", points, points) - operand[rows, -2])
            summaries.append((points.min(axis=0), points.max(axis=0), points.mean(axis=0), slack))
        self.lows, self.highs, self.centers, self.slacks = map(
            np.array, zip(*summaries, strict=True)
        )

    def gaps(self) -> Floats:
        """Return roughly the squared distance between the centres of each two blocks."""
        products = self.centers @ self.centers.T
        return np.diag(products) + np.diag(products)[:, None] - 2 * products

    def narrow(self, i: int, j: int, ceilings: Floats) -> tuple[Ints, Ints]:
        """Keep the rows of two blocks that may have a cell under either one's ceiling."""
        rows, columns = self.blocks[i], self.blocks[j]
        row_ceilings, column_ceilings = ceilings[rows], ceilings[columns]
        gap = np.maximum(self.lows[i] - self.highs[j], self.lows[j] - self.highs[i]).clip(min=0)
        if gap @ gap - self.slacks[i] - self.slacks[j] >= max(
            row_ceilings.max(), column_ceilings.max()
        ):
            return rows[:0], columns[:0]
        if not self.is_projection:
            return rows, columns
        tile = product_tile(self.operand[rows], self.operand[columns])
        row_hits, column_hits = _count_hits(tile, row_ceilings, column_ceilings)
        return rows[row_hits > 0], columns[column_hits > 0]

    def _gather(self, rows: Ints, size: int) -> list[Ints]:
        """Split `rows` along their widest direction, again and again, into blocks of `size`."""
        if len(rows) <= size:
            return [rows]
        points = self.operand[rows, :-2].astype(np.float64)
        sample = points[:: len(rows) // size]
        sample = sample - sample.mean(axis=0)
        widest = np.linalg.eigh(sample.T @ sample)[1][:, -1]
        rows, half = rows[np.argsort(points @ widest)], (len(rows) + size - 1) // size // 2 * size
        return self._gather(rows[:half], size) + self._gather(rows[half:], size)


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
