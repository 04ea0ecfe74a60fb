"""Test whether rows are more like their supposed mates than like other rows."""

import numpy as np

from .._data import TextSimilarity, check_texts, find_text_columns, make_similarity, take_rows
from .._utils import Ints, Rows

N_PAIRS = 600
SCREENED_ROWS = 20_000

_CLEAR = 3.5  # standard errors


def share_nearer(X: Rows, own: Ints, mate: Ints, other: Ints) -> float:
    """Return how often a row is nearer to its mate than to another, or 0 if that is chance.

    The texts of a table are also compared by themselves.
    """
    if len(own) < _CLEAR**2:
        return 0
    rows, places = np.unique([own, mate, other], return_inverse=True)
    X, places = take_rows(X, rows), places.reshape(3, -1)
    columns = find_text_columns(X) if X.ndim == 2 else []
    views = [X, check_texts(X.iloc[:, columns])] if columns else [X]
    return max(_test_view(view, places) for view in views)


def _test_view(X: Rows, places: Ints) -> float:
    similarity = make_similarity(X, np.arange(X.shape[0]))
    if isinstance(similarity, TextSimilarity):
        # The parts of one document share a few rare words, which a sketch would drown.
        to_mate, to_other = similarity.measure(places[0], places[1:])
    else:
        points = similarity.sketch[places]
        to_mate, to_other = np.linalg.norm(points[1:] - points[0], axis=2)
    signs = np.sign(to_other - to_mate)
    is_clear = signs.sum() > _CLEAR * np.sqrt(np.count_nonzero(signs))
    return float(signs.mean() + 1) / 2 if is_clear else 0
