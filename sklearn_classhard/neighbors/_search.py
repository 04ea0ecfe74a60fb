"""The exact search: shortlist by float32 bounds, then measure and verify in float64."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._device import check_device, resolve_device
from .._parallel import row_blocks, thread_map
from .._progress import progress_bar
from .._validation import Floats, Ints, Matrix, check_option, to_dense
from . import _cpu_engine
from ._bounds import Bounds, DenseBounds, make_bounds
from ._distances import METRICS, Distance
from ._gower import Gower
from ._neighborhoods import Neighborhoods, share_places

_BLOCK_ENTRIES = 2**14
_RESCAN_CELLS = 2**21
# With fewer multiplications than this, the CPU is done before a GPU has started.
_GPU_WORTHY = 1e11

Summarize = Callable[[Neighborhoods], NDArray[Any]]


def make_distance(
    metric: str, points: Matrix, categorical: NDArray[np.bool_] | None = None
) -> Distance:
    """Return the distance of this name. Gower takes its ranges from `points`."""
    check_option("metric", metric, METRICS)
    return Gower(points, categorical) if metric == "gower" else Distance(metric)


def input_precision(points: Matrix) -> float:
    """Return the epsilon within which two of these rows may be the same row."""
    # On a line, rows come within round-off of each other by chance.
    return float(np.finfo(points.dtype).eps) * (points.shape[1] > 1)


class NeighborSearch:
    """Exact k nearest neighbours, handed over block by block.

    No graph is returned, because ties can make one as large as all pairs. Memory stays at a
    float32 copy of the rows, a shortlist a little longer than k a row, and one block a thread.

    Parameters
    ----------
    points : {ndarray, csr_array} of shape (n_points, n_features)
        Float rows, finite but for the missing cells that Gower distance skips.
    counts : ndarray of shape (n_points,), default=None
        How many identical rows each point stands for. One each by default.
    metric : str or Distance, default="euclidean"
        The distance.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
        Where dense rows are shortlisted. The result is the same on each.
    precision : float, default=None
        The epsilon of the numbers that the rows came in, by default that of the points' type.
    """

    def __init__(
        self,
        points: Matrix,
        counts: Ints | None = None,
        *,
        metric: str | Distance = "euclidean",
        device: str = "auto",
        precision: float | None = None,
    ) -> None:
        self.points = points
        self.counts = np.ones(points.shape[0], np.int64) if counts is None else counts
        self.distance = metric if isinstance(metric, Distance) else make_distance(metric, points)
        self.device = check_device(device)
        self.precision = precision or input_precision(points)

    def summarize(
        self, summarize: Summarize, k: int, queries: Matrix | None = None, twins: Ints | None = None
    ) -> NDArray[Any]:
        """Reduce each query's `k` nearest neighbours to a row of numbers.

        Parameters
        ----------
        summarize : callable
            Takes `Neighborhoods` and returns a row for each of its queries. It runs in threads.
        k : int
            The number of neighbours. It shrinks if there are fewer rows.
        queries : {ndarray, csr_array} of shape (n_queries, n_features), default=None
            By default the points, each left out of its own neighbourhood.
        twins : ndarray of shape (n_queries,), default=None
            For each of `queries`, the point that it is and must not find, or -1.

        Returns
        -------
        ndarray of shape (n_queries, n_outputs)
            The rows that `summarize` returned, in the order of the queries.
        """
        join = _Join(self, queries, twins, k)
        members, ceilings = join.shortlist()

        def settle(rows: slice) -> list[tuple[Ints, Floats]]:
            blocks = join.settle(np.arange(rows.start, rows.stop), members[rows], ceilings[rows])
            results = [(found.queries, summarize(found)) for found in blocks if len(found.queries)]
            bar.update(rows.stop - rows.start)
            return results

        with progress_bar(len(members), "Measuring neighbourhoods") as bar:
            blocks = row_blocks(len(members), _BLOCK_ENTRIES // members.shape[1])
            results = [result for block in thread_map(settle, blocks) for result in block]
        rows, summaries = (np.concatenate(part) for part in zip(*results, strict=True))
        return summaries[np.argsort(rows)]

    def like_points(self, X: Matrix) -> Matrix:
        """Return `X` dense or sparse, as the points are."""
        if sparse.issparse(self.points):
            return sparse.csr_array(X)
        return X.toarray() if sparse.issparse(X) else X


class _Join:
    """One search of the points for one set of queries."""

    def __init__(
        self, search: NeighborSearch, queries: Matrix | None, twins: Ints | None, k: int
    ) -> None:
        self.search = search
        self.distance = search.distance
        self.k = k
        self.twins = np.arange(search.points.shape[0]) if queries is None else twins
        self.points = self.distance.embed(search.points)
        self.queries = (
            self.points if queries is None else self.distance.embed(search.like_points(queries))
        )
        if sparse.issparse(self.points) and not sparse.issparse(self.queries):
            self.points = to_dense(self.points)  # the queries have missing cells

    @cached_property
    def bounds(self) -> Bounds:
        return make_bounds(self.queries, self.points, self.distance)

    def shortlist(self) -> tuple[Ints, Floats]:
        """Return candidates for each query, and a power sum that all other points reach."""
        (n_queries, n_features), n_points = self.queries.shape, self.points.shape[0]
        # Spare places let most rows prove, despite rounding and ties, that none was missed.
        width = self.k + max(10, self.k // 4)
        if n_points <= width:
            everyone = np.broadcast_to(np.arange(n_points), (n_queries, n_points))
            return everyone, np.full(n_queries, np.inf)
        device = self.search.device
        is_small = n_queries * n_points * n_features < _GPU_WORTHY
        if not isinstance(self.bounds, DenseBounds) or (device == "auto" and is_small):
            device = "cpu"
        if (device := resolve_device(device)) == "cpu":
            members, ceilings = _cpu_engine.shortlist(self.bounds, width)
        else:
            from . import _torch_engine

            members, ceilings = _torch_engine.shortlist(self.bounds, width, device)
        return members, ceilings.astype(np.float64) / self.bounds.unit

    def settle(self, rows: Ints, members: Ints, ceilings: Floats) -> Iterator[Neighborhoods]:
        """Yield the neighbourhoods of `rows`, scanning again where a shortlist may fall short."""
        sizes = np.full(len(rows), members.shape[1])
        found, reach = self._measure(rows, sizes, np.sort(members).ravel(), ceilings)
        yield found
        is_open = reach >= ceilings
        rows, reach = rows[is_open], reach[is_open]
        for part in row_blocks(len(rows), _RESCAN_CELLS // self.points.shape[0]):
            tile = self.bounds.tile(rows[part], slice(None))
            owners, candidates = np.nonzero(tile <= reach[part, None] * self.bounds.unit)
            yield self._measure(rows[part], np.bincount(owners), candidates, np.inf)[0]

    def _measure(
        self, rows: Ints, sizes: Ints, candidates: Ints, ceilings: Floats | float
    ) -> tuple[Neighborhoods, Floats]:
        """Rank candidates exactly.

        Returns the neighbourhoods that end below their ceiling, and for every row the greatest
        power sum that would earn a place.
        """
        power = self.distance.power
        owners, candidates = np.repeat(rows, sizes), np.ascontiguousarray(candidates)
        sums = self.distance.power_sums(self.queries, owners, self.points, candidates)
        counts = self.search.counts[candidates]
        if self.twins is not None:
            counts -= self.twins[owners] == candidates
        lengths, norms = sums ** (1 / power), self.distance.norms(self.queries[rows])
        order, weights, is_nearest, reach = share_places(
            sizes, lengths, counts, self.k, norms, self.search.precision
        )
        sums[lengths == 0] = 0
        reach **= power
        is_settled = reach < ceilings
        keep = (weights > 0) & np.repeat(is_settled, sizes)
        order = order[keep]
        found = Neighborhoods(
            queries=rows[is_settled],
            sizes=np.add.reduceat(keep, np.cumsum(sizes) - sizes, dtype=np.int64)[is_settled],
            points=candidates[order],
            distances=self.distance.finish(sums[order]),
            counts=counts[order],
            weights=weights[keep],
            is_nearest=is_nearest[keep],
            norms=norms[is_settled],
        )
        return found, reach
