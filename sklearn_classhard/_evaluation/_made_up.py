"""Find the rows that an oversampler made, by their values or else by where they stand.

Small whole numbers are too coarse to show that one row lies on a line. But an oversampler appends
its rows class after class, and all of those together can show it.
"""

import numpy as np

from .._data import LabeledData, LinePoints, find_interpolated, read_line_points
from .._neighbors import NeighborSearch
from .._utils import Ints

_FEWEST_APPENDED, _N_CANDIDATES, _N_SCREENED = 25, 12, 300
# Most appended rows must lie on a line, and far more of them than chance puts there.
_LEAST_SHARE, _LEAST_RATIO = 0.5, 3
_NEARLY_ALL = 0.9  # if their values give so many away, the order is not needed


def find_made_up(data: LabeledData) -> tuple[Ints, bool]:
    """Return each row's two parents, or -1 twice, and whether their order was the evidence."""
    parents, start = find_interpolated(data), _find_appended(data.codes)
    if data.kind != "table" or start == len(data):
        return parents, False
    # Rows that are only repeated are copies, which are dealt with elsewhere.
    is_new = ~np.isin(data.keys, data.keys[:start])
    points, traced = read_line_points(data.X, np.arange(len(data))), parents.copy()
    for code in np.unique(data.codes[start:]):
        originals = np.flatnonzero(data.codes[:start] == code)
        appended = np.flatnonzero(is_new & (data.codes == code))
        if points is None or len(appended) < _FEWEST_APPENDED or len(originals) < 3:
            continue
        if np.mean(parents[appended, 0] >= 0) < _NEARLY_ALL:
            traced[appended] = _trace(points, originals, appended, parents[appended])
    return traced, not np.array_equal(traced, parents)


def _find_appended(codes: Ints) -> int:
    """Return where the last long runs begin, of which no two have one class."""
    starts = np.flatnonzero(np.diff(codes, prepend=-1))
    stop, seen = len(codes), set[int]()
    for start in starts[::-1].tolist():
        if stop - start < _FEWEST_APPENDED or codes[start] in seen:
            break
        stop = start
        seen.add(codes[start])
    return stop or len(codes)  # a file that is sorted by class has no rows before


def _trace(points: LinePoints, originals: Ints, appended: Ints, otherwise: Ints) -> Ints:
    """Return the parents of a class's appended rows, if those lie between its original ones."""
    search = NeighborSearch(points.values[originals], device="cpu")

    def find_ends(points: LinePoints, rows: Ints, n_skipped: int = 0) -> tuple[Ints, Ints]:
        nearest = search.list_nearest(_N_CANDIDATES + n_skipped, points.values[rows])[0]
        candidates = originals[nearest[:, n_skipped:]]
        return points.find_ends(rows, candidates), candidates

    def share_on_lines(points: LinePoints, rows: Ints, n_skipped: int = 0) -> float:
        ends, _ = find_ends(points, rows[:: len(rows) // _N_SCREENED + 1], n_skipped)
        return float(np.mean(ends[:, 0] >= 0))

    share = share_on_lines(points, appended)
    if share < _LEAST_SHARE:
        return otherwise
    by_chance = max(
        share_on_lines(points, originals, 1),  # an original row is the nearest to itself
        # Any row in the middle of a class is near a line, also with its cells mixed up.
        share_on_lines(_mix_cells(points, appended), appended),
    )
    if share < _LEAST_RATIO * by_chance:
        return otherwise
    ends, candidates = find_ends(points, appended)
    # A row that shows no line was made right beside a parent.
    return np.where(otherwise >= 0, otherwise, np.where(ends < 0, candidates[:, :2], ends))


def _mix_cells(points: LinePoints, rows: Ints) -> LinePoints:
    """Shuffle each column among some rows."""
    cells, values = points.cells.copy(), points.values.copy()
    donors = np.random.default_rng(0).permuted(np.tile(rows, (cells.shape[1], 1)), axis=1).T
    cells[rows], values[rows] = (np.take_along_axis(each, donors, 0) for each in (cells, values))
    return LinePoints(cells, [values])
