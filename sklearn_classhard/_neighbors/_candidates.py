"""Find each query's candidates, the points of lowest bound, on the CPU or on a GPU."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from threading import Lock
from typing import Any, Self, cast

import numpy as np

from .._utils import Floats, Ints, kernel, progress_bar, row_blocks, thread_map
from ._bounds import Bounds, PairFilter, ProductBounds, product_tile

TILE_SIZE = 768
GPU_TILE_SHAPE = (4096, 32768)  # half a gigabyte of float32
_PRECISION_LOCK = Lock()  # all threads of a process share torch's setting


@dataclass(frozen=True)
class CandidateHeaps:
    """For each of the queries `rows`, a row of the best `points` so far, and of their `bounds`.

    Each row of `bounds` is a max-heap. A new point must be under its root, the threshold. So the
    threshold is a lower bound for every point that was offered and is not in the heap.
    """

    rows: Ints
    bounds: Floats
    points: Ints

    @classmethod
    def empty(cls, rows: Ints, size: int, thresholds: Floats | float = np.inf) -> Self:
        """Make heaps that take only points under `thresholds`. A free place holds -1."""
        bounds = np.empty((len(rows), size), np.float32)
        bounds.T[:] = thresholds
        return cls(rows, bounds, np.full(bounds.shape, -1, np.int32))

    @property
    def thresholds(self) -> Floats:
        """The highest bound in each heap."""
        return self.bounds[:, 0]

    def __getitem__(self, part: slice) -> "CandidateHeaps":
        return CandidateHeaps(self.rows[part], self.bounds[part], self.points[part])

    def __sizeof__(self) -> int:
        return self.rows.nbytes + self.bounds.nbytes + self.points.nbytes

    def offer(self, tile: Floats, places: Ints, points: Ints, *, by_column: bool = False) -> None:
        """Offer `points` to the heaps at `places`, which are the rows or the columns of `tile`."""
        thresholds, size = self.thresholds[places], self.bounds.shape[1]
        if not by_column and tile.shape[1] > 4 * size and np.isinf(thresholds).all():
            # Empty heaps would take, and then drop again, many more cells than they hold.
            thresholds = np.nextafter(np.partition(tile, size - 1)[:, size - 1], np.float32(np.inf))
        _offer(tile, by_column, places, points, thresholds, self.bounds, self.points)

    def offer_pairs(self, bounds: Floats, places: Ints, points: Ints) -> None:
        """Offer each of `points` to the heap at one of `places`."""
        _offer_pairs(bounds, places, points, self.bounds, self.points)

    def merged(self, *others: "CandidateHeaps") -> "CandidateHeaps":
        """Combine these heaps with those that the same queries drew from other points."""
        merged = CandidateHeaps(self.rows, self.bounds.copy(), self.points.copy())
        for other in others:
            is_used = other.points >= 0
            merged.offer_pairs(other.bounds[is_used], is_used.nonzero()[0], other.points[is_used])
        return merged


def scan_on_cpu(bounds: Bounds, rows: Ints, n_candidates: int) -> CandidateHeaps:
    """Compare these queries with all points."""
    heaps = CandidateHeaps.empty(rows, n_candidates)
    scan_tiles(bounds, heaps, np.arange(bounds.points.shape[0]))
    return heaps


def scan_tiles(
    bounds: Bounds,
    heaps: CandidateHeaps,
    points: Ints,
    point_heaps: CandidateHeaps | None = None,
    pair_filter: PairFilter | None = None,
) -> None:
    """Offer `points` to `heaps`, tile by tile, on all cores.

    If the points are queries too, each tile also serves their `point_heaps`. These may be `heaps`
    itself, and then only half of the tiles are needed.
    """
    is_same = point_heaps is heaps
    left, right = (row_blocks(len(side), TILE_SIZE) for side in (heaps.rows, points))
    left_locks = [Lock() for _ in left]
    right_locks = left_locks if is_same else [Lock() for _ in right]
    i, j = np.triu_indices(len(left)) if is_same else np.indices((len(left), len(right)))
    i, j = i.ravel(), j.ravel()
    priority: Floats | Ints = j - i  # along a diagonal, threads share no lock
    if pair_filter:
        left_boxes = pair_filter.boxes(heaps.rows, left)
        right_boxes = left_boxes if is_same else pair_filter.boxes(points, right)
        # Near blocks go first, to lower the thresholds early.
        priority = pair_filter.gaps(left_boxes, right_boxes)[i, j]
    pairs = np.column_stack([i, j])[np.argsort(priority, stable=True)]

    def visit(i: int, j: int) -> None:
        rows, columns, are_paired = np.r_[left[i]], np.r_[right[j]], False
        if pair_filter and point_heaps:
            thresholds = heaps.thresholds[left[i]], point_heaps.thresholds[right[j]]
            kept = pair_filter.select(left_boxes[i], right_boxes[j], *thresholds)
            rows, columns, are_paired = rows[kept.rows], columns[kept.columns], kept.are_paired
        if not len(rows):
            return
        queries, others = heaps.rows[rows], points[columns]
        offer: Callable[[CandidateHeaps, Floats, Ints, Ints], None]
        if are_paired:
            found = cast(ProductBounds, bounds).pairs(queries, others)
            offer = CandidateHeaps.offer_pairs
            offer_back = offer
        else:
            found = bounds.tile(queries, others)
            offer, offer_back = CandidateHeaps.offer, partial(CandidateHeaps.offer, by_column=True)
        with left_locks[i]:
            offer(heaps, found, rows, others)
        if point_heaps and not (is_same and i == j):
            with right_locks[j]:
                offer_back(point_heaps, found, columns, queries)

    def visit_all(part: slice) -> None:
        for i, j in pairs[part].tolist():
            visit(i, j)
        bar.update(part.stop - part.start)

    with progress_bar(len(pairs), "Finding neighbours") as bar:
        thread_map(visit_all, row_blocks(len(pairs), len(pairs) // 2000))


def scan_with_torch(bounds: Bounds, rows: Ints, n_candidates: int, device: str) -> CandidateHeaps:
    """Compare these queries with all points, on a torch device."""
    import torch

    heaps = CandidateHeaps.empty(rows, n_candidates)
    points = torch.empty(bounds.points.shape, dtype=torch.float32, device=device)
    for part in row_blocks(len(points), GPU_TILE_SHAPE[0]):
        points[part] = torch.from_numpy(bounds.points[part])
    with _full_precision(points.device), progress_bar(len(rows), "Finding neighbours") as bar:
        for part in row_blocks(len(rows), GPU_TILE_SHAPE[0]):
            lowest, candidates = _lowest_bounds(bounds, rows[part], points, n_candidates)
            # A list in falling order is a max-heap.
            heaps.bounds[part] = lowest.flip(1).cpu().numpy()
            heaps.points[part] = candidates.flip(1).cpu().numpy()
            bar.update(len(candidates))
    return heaps


def _lowest_bounds(bounds: Bounds, rows: Ints, points: Any, n_candidates: int) -> tuple[Any, Any]:
    """Return tensors of each query's lowest bounds, in rising order, and of their points."""
    import torch

    queries = torch.from_numpy(bounds.queries[rows]).to(points.device)
    values, indices = [], []
    for columns in row_blocks(len(points), GPU_TILE_SHAPE[1]):
        block = points[columns]
        if isinstance(bounds, ProductBounds):
            tile = product_tile(queries, block)
        else:
            tile = torch.cdist(queries[:, :-2], block[:, :-2], p=1)
            tile.add_(queries[:, -2, None]).add_(block[:, -2])
        if bounds.groups is not None:
            own = torch.as_tensor(bounds.groups[0][rows], device=tile.device)
            others = torch.as_tensor(bounds.groups[1][columns], device=tile.device)
            tile.masked_fill_(own[:, None] == others, torch.inf)
        best = tile.topk(min(n_candidates, len(block)), largest=False, sorted=False)
        values.append(best.values)
        indices.append(best.indices + columns.start)
    best = torch.cat(values, dim=1).topk(n_candidates, largest=False)
    return best.values, torch.cat(indices, dim=1).gather(1, best.indices)


@contextmanager
def _full_precision(device: Any) -> Iterator[None]:
    """Switch off TF32 and autocast, whose errors the bounds do not allow for."""
    import torch

    matmul = torch.backends.cuda.matmul
    with _PRECISION_LOCK, torch.autocast(device.type, enabled=False):
        previous, matmul.fp32_precision = matmul.fp32_precision, "ieee"
        try:
            yield
        finally:
            matmul.fp32_precision = previous


@kernel()
def _offer_pairs(bounds: Floats, owners: Ints, others: Ints, heaps: Floats, points: Ints) -> None:
    for pair in range(len(bounds)):
        if bounds[pair] < heaps[owners[pair], 0]:
            _replace_root(heaps, points, owners[pair], bounds[pair], others[pair])


@kernel()
def _offer(
    tile: Floats,
    by_column: bool,
    owners: Ints,
    others: Ints,
    thresholds: Floats,
    heaps: Floats,
    points: Ints,
) -> None:
    """Offer each cell to the heap of its row, or of its column.

    Few cells are under the threshold, so a vectorised comparison flags them first, and the flags
    are then read eight at a time.
    """
    n_columns = tile.shape[1]
    words = np.zeros((n_columns + 7) // 8, np.uint64)
    flags = words.view(np.uint8)
    for row in range(tile.shape[0]):
        cells = tile[row]
        if by_column:
            for column in range(n_columns):
                flags[column] = cells[column] < thresholds[column]
        else:
            threshold = thresholds[row]
            for column in range(n_columns):
                flags[column] = cells[column] < threshold
        for word in range(len(words)):
            if words[word] == 0:
                continue
            for column in range(8 * word, 8 * word + 8):
                if flags[column]:
                    own, other = (column, row) if by_column else (row, column)
                    if cells[column] < thresholds[own]:
                        _replace_root(heaps, points, owners[own], cells[column], others[other])
                        thresholds[own] = min(thresholds[own], heaps[owners[own], 0])


@kernel(inline="always")
def _replace_root(heaps: Floats, points: Ints, row: int, bound: float, point: int) -> None:
    # Unsigned positions spare each access the check for one that counts from the end.
    one, heap, width = np.uint64(1), np.uint64(row), np.uint64(heaps.shape[1])
    parent, child = np.uint64(0), one
    while child < width:
        # Take the larger child. A branch here would be mispredicted half of the time.
        child += np.uint64(heaps[heap, min(child + one, width - one)] > heaps[heap, child])
        if heaps[heap, child] <= bound:
            break
        heaps[heap, parent], points[heap, parent] = heaps[heap, child], points[heap, child]
        parent, child = child, child + child + one
    heaps[heap, parent], points[heap, parent] = bound, point
