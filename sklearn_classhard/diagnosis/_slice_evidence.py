"""How sure it is that some rows fail more often than the others of their classes."""

import numpy as np
from scipy.special import gammaln, rel_entr

from .._data import LabeledData, effective_sizes
from .._outcomes import Outcome
from .._utils import Floats, Ints, Marks

# What is worth calling a slice, however sure it is: its size, and the recall that it loses.
FEWEST_ROWS, _LARGEST_SHARE, LEAST_DROP = 10, 2 / 3, 0.1
# There are at most eight families of candidates, and each may raise this share of false alarms.
LEVEL = 0.05 / 8


class Scope:
    """The rows among which a slice is sought: those of one class, or of all.

    Parameters
    ----------
    data : LabeledData
        All scored rows.
    outcome : Outcome
        Their answers.
    rows : ndarray
        The positions of the rows that are searched.

    Attributes
    ----------
    tallies : ndarray of shape (n_rows, 3)
        For each row: 1, whether it is wrong, and the error rate of its class. Their totals over a
        candidate are all that `score` needs.
    """

    def __init__(self, data: LabeledData, outcome: Outcome, rows: Ints) -> None:
        self.rows, self.is_wrong, self.blocks = rows, ~outcome.is_right[rows], data.blocks[rows]
        self.codes = np.unique(data.class_ranks[data.codes[rows]], return_inverse=True)[1]
        self.sizes, self.errors = self._count(np.ones(len(rows), bool))
        rates = (self.errors / self.sizes)[self.codes]
        self.tallies = np.column_stack([np.ones(len(rows)), self.is_wrong, rates])

    def allows(self, sizes: Floats) -> Marks:
        """Mark the sizes that a slice may have."""
        return (sizes >= FEWEST_ROWS) & (sizes <= _LARGEST_SHARE * len(self.rows))

    def score(self, totals: Floats) -> Floats:
        """Return each candidate's log-likelihood ratio for an error rate of its own, or else 0."""
        scores, places = np.zeros(len(totals)), np.flatnonzero(self.allows(totals[:, 0]))
        sizes, errors, expected = totals[places].T
        drops = (errors - expected) * (1 / sizes + 1 / (len(self.rows) - sizes))
        places = places[drops >= LEAST_DROP]
        whole = np.array([len(self.rows), self.errors.sum(), self.errors.sum()])
        for sizes, errors, expected in (totals[places].T, (whole - totals[places]).T):
            scores[places] += rel_entr(errors, expected.clip(min=1e-9))
            scores[places] += rel_entr(sizes - errors, (sizes - expected).clip(min=1e-9))
        return scores.round(8)

    def score_one(self, inside: Marks) -> float:
        """Return the score of these rows."""
        return float(self.score(self.tallies[inside].sum(axis=0, keepdims=True))[0])

    def evidence(self, inside: Marks) -> float:
        """Return minus the log of the chance that these rows would hold so many errors.

        The chance is that of shuffling the errors within each class, and is exact. It is then
        discounted, by as much as the rows of a group err together.
        """
        sizes, errors = self._count(inside)
        chance = _chance_of(int(errors.sum()), sizes, self.errors, self.sizes)
        # A chance too small for a float is all but equal to the likelihood ratio.
        surprise = -np.log(chance) if chance else self.score_one(inside)
        return round(float(surprise / self._design_effect(inside)), 8)

    def is_shared(self, inside: Marks) -> bool:
        """Whether these rows fail in several classes, and are not the gain of another."""
        sizes, errors = self._count(inside)
        rates, outside = self.errors / self.sizes, self.sizes - sizes
        surplus = errors - sizes * rates
        others = np.arange(len(sizes)) != surplus.argmax()
        counts = sizes[others], self.errors[others], self.sizes[others]
        bar = LEVEL ** self._design_effect(inside)
        if _chance_of(int(errors[others].sum()), *counts) > bar:
            return False
        # A class gains inside if it fails outside.
        gains = (
            _chance_of(self.errors[i] - errors[i], outside[[i]], self.errors[[i]], self.sizes[[i]])
            for i in np.flatnonzero(surplus < 0)
        )
        return all(chance > LEVEL / len(sizes) for chance in gains)

    def fails_beyond(self, inside: Marks, others: Marks) -> bool:
        """Whether some rows of one class fail more than their overlap with `others` explains."""
        drawn, errors, sizes = (
            np.bincount(others[marks], minlength=2)
            for marks in (inside, self.is_wrong, np.ones(len(inside), bool))
        )
        return _chance_of(int(self.is_wrong[inside].sum()), drawn, errors, sizes) < LEVEL

    def _count(self, inside: Marks) -> tuple[Ints, Ints]:
        """Return the number of these rows, and of their errors, in each class."""
        n_classes = self.codes.max() + 1
        return (
            np.bincount(self.codes[inside], minlength=n_classes),
            np.bincount(self.codes[inside & self.is_wrong], minlength=n_classes),
        )

    def _design_effect(self, inside: Marks) -> float:
        """Return how many times the blocks raise the variance of the gap in error rates."""
        sides, residuals = inside.astype(np.int64), self.is_wrong - self.tallies[:, 2]
        effective = effective_sizes(residuals, sides, self.blocks)
        return float(np.sum(1 / effective) / np.sum(1 / np.bincount(sides)))


def _chance_of(least: int, drawn: Ints, errors: Ints, sizes: Ints) -> float:
    """Return the chance of at least so many errors, if rows are drawn from each class at random."""
    fewest, most = np.maximum(0, drawn + errors - sizes), np.minimum(drawn, errors)
    chances: Floats = np.ones(1)
    for i in np.flatnonzero(most > fewest):
        hits = np.arange(fewest[i], most[i] + 1)
        ways = _log_choose(errors[i], hits) + _log_choose(sizes[i] - errors[i], drawn[i] - hits)
        chances = _add_counts(chances, np.exp(ways - _log_choose(sizes[i], drawn[i])))
    return float(chances[max(0, least - fewest.sum()) :].sum())


def _add_counts(first: Floats, second: Floats) -> Floats:
    """Return the distribution of a sum of two counts, less the end that is too small to store."""
    return np.trim_zeros(np.convolve(first, second), "b")


def _log_choose(n: int, k: Ints) -> Floats:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
