"""Shortlist each query's points of lowest bound on a torch device."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from .._parallel import row_blocks
from .._progress import progress_bar
from .._validation import Floats, Ints
from ._bounds import Bounds, ProductBounds, product_tile

TILE_SHAPE = (4096, 32768)  # half a gigabyte of float32


def shortlist(bounds: Bounds, width: int, device: str) -> tuple[Ints, Floats]:
    """Return each query's `width` points of lowest bound, and a bound on all its other points."""
    n_queries = len(bounds.queries)
    members = np.empty((n_queries, width), np.int64)
    ceilings = np.empty(n_queries, np.float32)
    points = torch.from_numpy(bounds.points).to(device)
    with _full_precision(points.device), progress_bar(n_queries, "Finding neighbours") as bar:
        for rows in row_blocks(n_queries, TILE_SHAPE[0]):
            lowest, indices = _lowest_bounds(bounds, rows, points, width)
            members[rows] = indices.cpu().numpy()
            ceilings[rows] = lowest.amax(dim=1).cpu().numpy()
            bar.update(len(indices))
    return members, ceilings


def _lowest_bounds(
    bounds: Bounds, rows: slice, points: torch.Tensor, width: int
) -> tuple[torch.Tensor, torch.Tensor]:
    queries = points[rows] if bounds.symmetric else points.new_tensor(bounds.queries[rows])
    values, indices = [], []
    for columns in row_blocks(len(points), TILE_SHAPE[1]):
        block = points[columns]
        if isinstance(bounds, ProductBounds):
            tile = product_tile(queries, block)
        else:
            tile = torch.cdist(queries[:, :-2], block[:, :-2], p=1)
            tile.add_(queries[:, -2, None]).add_(block[:, -2])
        best = tile.topk(min(width, len(block)), largest=False, sorted=False)
        values.append(best.values)
        indices.append(best.indices + columns.start)
    best = torch.cat(values, dim=1).topk(width, largest=False, sorted=False)
    return best.values, torch.cat(indices, dim=1).gather(1, best.indices)


@contextmanager
def _full_precision(device: torch.device) -> Iterator[None]:
    """Switch off TF32 and autocast, whose errors the bounds do not allow for."""
    matmul = torch.backends.cuda.matmul
    previous = matmul.fp32_precision
    matmul.fp32_precision = "ieee"
    try:
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        matmul.fp32_precision = previous
