"""Find the rows that were made by interpolation, as by SMOTE, and the rows they were made from.

Such a row lies on the line between two rows of its class, as exactly as its values were saved.
Where rows lie on lines by chance, even more of them just miss one, and that calibrates the test.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from .._utils import Floats, Ints, Marks, Matrix, Rows, kernel, load_rows
from ._labeled import LabeledData
from ._near_copies import choose_threshold, find_neighbors, split_into_leaves
from ._rows import as_numbers, merge_duplicates
from ._similarities import SKETCH_WIDTH, TableSimilarity, find_categories, project_sparse
from ._validation import take_rows, to_dense

# How far a cell may be from the line, in steps of its column. Cutting off decimals moves it by up
# to one step, and the line is fitted to cells that were moved too.
_ON_LINE, _NEAR_LINE = 1.25, 2.5
_FINEST_STEP = 1e-5  # of a value, as many programs save six digits
_HITS_PER_MISS = 10
_LEAST_EVIDENCE = np.log(1000)  # each row is tried with over a hundred pairs of neighbours
_CROWDED_LINE = 4
_STRAIGHT_COSINE = 0.95
_MOST_CODES, _MOST_SMALL_CODES, _FEW_COLUMNS = 50, 10, 3
_MOST_SPARSE_COLUMNS = 256


def find_interpolated(data: LabeledData) -> Ints:
    """Return the two rows that each row was interpolated between, or -1 twice.

    Parameters
    ----------
    data : LabeledData
        The rows. Only those of a table can be interpolated.

    Returns
    -------
    ndarray of shape (n_samples, 2)
        The positions of each row's parents, which are original rows as far as they can be traced.
    """
    if data.kind != "table":
        return np.full((len(data), 2), -1)
    distinct, places = merge_duplicates(data.order, data.keys, data.codes)
    parents = data.apply(_find_parents, distinct, data.codes[distinct])[places]
    return np.where(parents < 0, -1, distinct[parents])


@dataclass(frozen=True)
class LinePoints:
    """Rows in the forms that the search needs.

    Attributes
    ----------
    cells : ndarray of shape (n_rows, n_columns)
        The cells that interpolation would have changed, in steps of their columns.
    views : list of ndarray
        Coordinates in which the parents of a row may have been neighbours.
    """

    cells: Floats
    views: list[Floats]

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def values(self) -> Floats:
        """The cells in their own units."""
        return self.views[-1]

    def find_ends(self, rows: Ints, candidates: Ints) -> Ints:
        """Return the two of its candidates that each row lies between, or -1 twice."""
        return _try_pairs(self.cells, rows, candidates)[0]

    def take(self, rows: Ints) -> Self:
        """Return some of the rows."""
        return type(self)(self.cells[rows], [view[rows] for view in self.views])

    def list_neighbors(self, rows: Ints) -> Ints:
        """Return the neighbours of some rows among each other, in all views."""
        return rows[np.hstack([find_neighbors(view[rows])[0] for view in self.views])]


def _find_parents(X: Rows, rows: Ints, codes: Ints) -> Ints:
    """Return the parents of some distinct rows, as positions among those."""
    parents = np.full((len(rows), 2), -1)
    points = read_line_points(load_rows(X), rows)
    if points is None:
        return parents
    for code in np.flatnonzero(np.bincount(codes) > _HITS_PER_MISS):
        members = np.flatnonzero(codes == code)
        found = _search_class(_coarsen(points.take(members)))
        parents[members] = np.where(found < 0, -1, members[found])
    return parents


def read_line_points(X: Rows, rows: Ints) -> LinePoints | None:
    """Return some rows as points, or None if they have too few numbers to show a line."""
    numbers = as_numbers(X)
    if sparse.issparse(numbers):
        if numbers.shape[1] > _MOST_SPARSE_COLUMNS:
            return _project_points(numbers[rows])
        X = numbers = to_dense(numbers)
    some = rows[:: len(rows) // 1000 + 1]
    columns = _choose_columns(numbers[some], find_categories(take_rows(X, some)))
    if len(columns) < 2:
        return None
    values = np.nan_to_num(numbers[:, columns][rows].astype(np.float64), posinf=0, neginf=0)
    # SMOTE may have been given the columns as they are, or scaled.
    views = [TableSimilarity(X, rows).sketch, values]
    return LinePoints(values / _find_steps(values), views)


def _project_points(rows: Matrix) -> LinePoints | None:
    """Bring wide sparse rows to a few dense columns, which keeps every line straight."""
    if not rows.nnz:
        return None
    values = project_sparse(rows)
    stored = np.nan_to_num(rows.data, posinf=0, neginf=0)
    # Each of a row's cells adds its own rounding to every projected column.
    step = _find_steps(stored[:, None]) * np.sqrt(np.diff(rows.indptr).max())
    return LinePoints(values / step, [values])


def _choose_columns(sample: Matrix, is_category: Marks) -> Ints:
    """Return the columns of numbers with the most values. Those with few may be codes."""
    ascending = np.sort(sample, axis=0)
    n_values = 1 + np.sum(ascending[1:] > ascending[:-1], axis=0)
    n_values[is_category] = 0
    is_usable = n_values > _MOST_CODES
    if is_usable.sum() <= _FEW_COLUMNS:  # so few rounded amounts may line up by chance
        is_usable = n_values > _MOST_SMALL_CODES
    if is_usable.sum() < 2:
        is_usable = n_values > 2
    by_values = np.argsort(-n_values, kind="stable")
    return by_values[is_usable[by_values]][:SKETCH_WIDTH]


def _find_steps(values: Floats) -> Floats:
    """Return the smallest difference in each column. It was rounded to no coarser steps."""
    sizes = np.abs(values).max(axis=0)
    sizes[sizes == 0] = 1
    gaps = np.diff(np.sort(values, axis=0), axis=0)
    # Round-off parts values that were meant to be equal.
    smallest = np.where(gaps > 1e-12 * sizes, gaps, sizes).min(axis=0, initial=np.inf)
    return np.minimum(smallest, sizes)


def _coarsen(points: LinePoints) -> LinePoints:
    """Count one class's cells in its own steps, in the columns that keep to those.

    Another class's made-up fractions would make its whole numbers seem exact.
    """
    cells = points.cells / _find_steps(points.cells).clip(min=1)
    offsets = cells - cells.min(axis=0)
    is_on_grid = np.all(np.abs(offsets - offsets.round()) < 0.01, axis=0)
    return replace(points, cells=np.where(is_on_grid, cells, points.cells))


def _search_class(points: LinePoints) -> Ints:
    """Return the parents of the rows of one class."""
    nothing = np.full((len(points), 2), -1)
    # A random sample would part rows from their parents, so the screen looks at one region.
    everything = np.arange(len(points))
    region = next(split_into_leaves(points.views[0], everything, np.random.default_rng(0)))
    ends, hits, misses = _try_pairs(points.cells, region, points.list_neighbors(region))
    if len(region) < len(points):
        if np.isinf(choose_threshold(hits[hits >= _LEAST_EVIDENCE], misses, hits_per_miss=3)):
            return nothing
        ends, hits, misses = _try_pairs(points.cells, everything, points.list_neighbors(everything))
    threshold = choose_threshold(hits[hits >= _LEAST_EVIDENCE], misses, _HITS_PER_MISS)
    if np.isinf(threshold):
        return nothing

    parents = _peel(points, ends, hits >= threshold, threshold)
    return nothing if _are_lines_natural(points.cells, parents) else parents


def _peel(points: LinePoints, ends: Ints, is_made: Marks, threshold: float) -> Ints:
    """Set the made rows aside and search again, since they hide the parents of other rows."""
    parents = np.full((len(points), 2), -1)
    left = np.arange(len(points))
    while True:
        parents[left[is_made]] = ends[is_made]
        parents = _trace(points.cells, parents)
        left = left[~is_made]
        # Rounds that find next to nothing are not worth a search each.
        if is_made.mean() < 0.005 or len(left) < 3:
            return parents

        # A row that ends a line so far may lie on it too, however distant the other end is.
        lines, sizes = _list_lines(parents)
        far_ends = np.arange(len(points))
        far_ends[lines] = lines[:, ::-1]
        # The columns may have been scaled since. Parents are near in those that then counted most.
        spans = np.abs(points.cells[lines[:, 1]] - points.cells[lines[:, 0]]).mean(axis=0)
        view = points.cells[left] / spans.clip(min=1)
        rescaled = left[find_neighbors(view)[0]]
        neighbors = points.list_neighbors(left)
        candidates = np.column_stack([neighbors, rescaled, far_ends[left]])
        ends, hits, _ = _try_pairs(points.cells, left, candidates)
        # An outlier's rows lie among nearer ones, and only its own neighbours show their lines.
        for of_view in np.hsplit(neighbors, len(points.views)):
            _try_from_ends(points.cells, left, of_view, ends, hits)

        # The parent of a crowded line has other lines too. An end without any is a row that was
        # made so near its parent that it can show little evidence.
        n_lines = np.bincount(lines.ravel(), minlength=len(points))
        is_loose = (n_lines[left] == 1) & np.isin(left, lines[sizes >= _CROWDED_LINE])
        is_made = (hits >= threshold) | (is_loose & (hits > 0))


def _try_from_ends(cells: Floats, rows: Ints, neighbors: Ints, ends: Ints, hits: Floats) -> None:
    """Try each row's neighbours on its lines to the others, and improve `ends` and `hits`.

    `rows` must be sorted.
    """
    candidates = np.column_stack([rows, neighbors])
    for tried in neighbors.T:
        new_ends, new_hits, _ = _try_pairs(cells, tried, candidates)
        by_evidence = np.argsort(new_hits, kind="stable")  # so that a row's best is written last
        better = by_evidence[(new_hits > hits[rows.searchsorted(tried)])[by_evidence]]
        places = rows.searchsorted(tried[better])
        ends[places], hits[places] = new_ends[better], new_hits[better]


def _list_lines(parents: Ints) -> tuple[Ints, Ints]:
    """Return each pair of parents, and the number of rows between them."""
    return np.unique(parents[parents[:, 0] >= 0], axis=0, return_counts=True)


def _are_lines_natural(cells: Floats, parents: Ints) -> bool:
    """Whether the lines are those of a formula or a smooth series, and not of oversampling.

    SMOTE's lines end at original rows. Where it puts several rows on a line, it also draws lines
    in other directions from the same parents. A price and its tax make lines that meet no other,
    and on a curve every line goes on into the next.
    """
    lines, sizes = _list_lines(parents)
    spans = cells[lines[:, 1]] - cells[lines[:, 0]]
    directions = normalize(spans / cells.std(axis=0).clip(min=1))

    # Compare each line with the next one that ends at the same row.
    by_end = np.argsort(lines.ravel(), kind="stable")
    is_shared = np.diff(lines.ravel()[by_end]) == 0
    first, second = by_end[:-1][is_shared] // 2, by_end[1:][is_shared] // 2
    is_corner = np.abs(np.vecdot(directions[first], directions[second])) < _STRAIGHT_COSINE
    has_corner = np.isin(np.arange(len(lines)), np.r_[first[is_corner], second[is_corner]])

    is_untraced = (parents[lines, 0] >= 0).any(axis=1)
    is_natural = is_untraced | ((sizes > 1) & ~has_corner)
    return bool(sizes[is_natural].sum() > sizes.sum() / 3)


@kernel()
def _try_pairs(cells: Floats, rows: Ints, candidates: Ints) -> tuple[Ints, Floats, Floats]:
    """Find the pair of each row's candidates that it most surely lies between.

    Returns the pairs, the evidence for each, and for a row without one, that for a near miss.
    """
    ends = np.full((len(rows), 2), -1)
    hits, misses = np.zeros(len(rows)), np.zeros(len(rows))
    for i, row in enumerate(rows):
        others = np.unique(candidates[i])
        offsets = _measure_offsets(cells, row, others)
        for first in range(len(others)):
            for second in range(first):
                share, misfit = _fit_line(offsets, first, second)
                if misfit > _NEAR_LINE:
                    continue
                evidence = _weigh_line(offsets, first, second, share)
                if misfit > _ON_LINE:
                    misses[i] = max(misses[i], evidence)
                elif evidence > hits[i]:
                    hits[i] = evidence
                    ends[i, 0], ends[i, 1] = others[first], others[second]
        if hits[i] >= _LEAST_EVIDENCE:
            misses[i] = 0
    return ends, hits, misses


@kernel()
def _measure_offsets(cells: Floats, row: int, others: Ints) -> Floats:
    """Return the way from a row to each of some others, in steps that suit the row's values."""
    offsets = np.empty((len(others), cells.shape[1]))
    for column in range(cells.shape[1]):
        step = max(1.0, _FINEST_STEP * abs(cells[row, column]))
        for i, other in enumerate(others):
            offsets[i, column] = (cells[other, column] - cells[row, column]) / step
    return offsets


@kernel(inline="always")
def _fit_line(offsets: Floats, first: int, second: int) -> tuple[float, float]:
    """Return how far along the way between two offsets 0 is, and its furthest cell from there."""
    along = squared_length = 0.0
    for column in range(offsets.shape[1]):
        start, end = offsets[first, column], offsets[second, column]
        # This rules out nearly every pair within its first few columns.
        if min(start, end) > _NEAR_LINE or max(start, end) < -_NEAR_LINE:
            return 0.0, np.inf
        along += start * (start - end)
        squared_length += (start - end) ** 2
    if not 0 < along < squared_length:
        return 0.0, np.inf
    share, misfit = along / squared_length, 0.0
    for column in range(offsets.shape[1]):
        start, end = offsets[first, column], offsets[second, column]
        misfit = max(misfit, abs(start + share * (end - start)))
    return share, misfit


@kernel()
def _weigh_line(offsets: Floats, first: int, second: int, share: float) -> float:
    """Return about minus the log of the chance that a row this far from both ends hits the line."""
    total = largest = 0.0
    for column in range(offsets.shape[1]):
        arm = min(share, 1 - share) * abs(offsets[second, column] - offsets[first, column])
        evidence = np.log(max(1.0, arm / _ON_LINE))
        total += evidence
        largest = max(largest, evidence)
    # One column only says how far along the line the row is.
    return total - largest


def _trace(cells: Floats, ends: Ints) -> Ints:
    """Move the ends of each row's line outwards, past the other rows that were made on it."""
    parents = ends.copy()
    rows = np.flatnonzero(parents[:, 0] >= 0)
    # Lines only ever grow, so this ends.
    while True:
        is_open = (parents[parents[rows], 0] >= 0).any(axis=1)
        rows = rows[is_open]
        candidates = np.column_stack([parents[rows], *parents[parents[rows].T]])
        longest = _find_longest_lines(cells, rows, candidates)
        if np.array_equal(longest, parents[rows]):
            return np.sort(parents, axis=1)
        parents[rows] = longest


@kernel()
def _find_longest_lines(cells: Floats, rows: Ints, candidates: Ints) -> Ints:
    """Return the furthest two candidates that each row lies between, as it does the first two."""
    ends = candidates[:, :2].copy()
    for i, row in enumerate(rows):
        others = candidates[i][candidates[i] >= 0]
        offsets = _measure_offsets(cells, row, others)
        longest = 0.0
        for second in range(len(others)):
            for first in range(second):
                length = np.sum((offsets[second] - offsets[first]) ** 2)
                if length > longest and _fit_line(offsets, first, second)[1] <= _NEAR_LINE:
                    longest = length
                    ends[i, 0], ends[i, 1] = others[first], others[second]
    return ends
