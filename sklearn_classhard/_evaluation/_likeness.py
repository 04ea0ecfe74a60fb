"""Test whether rows are more like their supposed mates than like other rows."""

import numpy as np

from .._data import make_similarity, take_rows
from .._utils import Ints, Rows

N_PAIRS = 600
SCREENED_ROWS = 20_000

_CLEAR = 3.5  # standard errors


def share_nearer(X: Rows, own: Ints, mate: Ints, other: Ints) -> float:
    """Return how often a row is nearer to its mate than to another, or 0 if that is chance."""
    if len(own) < _CLEAR**2:
        return 0
    rows, places = np.unique([own, mate, other], return_inverse=True)
    points = make_similarity(take_rows(X, rows), np.arange(len(rows))).sketch[places.reshape(3, -1)]
    to_mate, to_other = np.linalg.norm(points[1:] - points[0], axis=2)
    signs = np.sign(to_other - to_mate)
    is_clear = signs.sum() > _CLEAR * np.sqrt(np.count_nonzero(signs))
    return float(signs.mean() + 1) / 2 if is_clear else 0
