"""Fit the forecast again on parts of its sample, and score the other parts."""

import numpy as np

from .._utils import Floats, Ints, Marks, thread_map
from ..forecast import Refits
from ._margins import hits_at_break_even


def refit_on_parts(
    refits: Refits, width: int, starts: range, is_usable: Marks | None = None
) -> tuple[Floats, Floats]:
    """Return each row's share of hits under the models of `width` folds that did not see it.

    Each model's folds follow one another from one of `starts`, going round at the end. The first
    shares are of the models' own answers, and the second at the break-even thresholds.
    """

    def refit(start: int) -> tuple[Floats, Marks]:
        is_tested = (refits.fold_of_row - start) % refits.n_folds >= width
        may_train = [refits.may_train(fold) for fold in np.unique(refits.fold_of_row[is_tested])]
        is_trained = np.all(may_train if is_usable is None else [*may_train, is_usable], axis=0)
        hits = np.zeros((2, len(refits.rows)))
        if is_trained.any():
            rows = np.flatnonzero(is_tested & refits.is_real)
            hits[:, rows] = count_hits(refits.scores(is_trained)[rows], refits.class_ids[rows])
        return hits, is_tested

    hits, n_tests = (np.sum(each, axis=0) for each in zip(*thread_map(refit, starts), strict=True))
    own, even = hits / n_tests
    return own, even


def count_hits(scores: Floats, codes: Ints) -> Floats:
    """Return each row's chance of a hit by the highest score, and at the break-even thresholds."""
    return np.array([scores.argmax(axis=1) == codes, hits_at_break_even(scores, codes)])
