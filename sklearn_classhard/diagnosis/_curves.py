"""Each class's recall against its rows, and how to spend new labels."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, sqrt

import numpy as np
import pandas as pd
from scipy.special import ndtri

from .._data import standard_error
from .._utils import Floats, Ints, Marks
from ._contests import Contests
from ._margins import hits_at_break_even
from ._refitting import count_hits, refit_on_parts
from ._subject import Subject

LEAST_GAIN = 0.01
ACCURACY_LOSS = 0.01  # what shifting the decisions towards a class may cost
MORE_ROWS = 8  # "too few rows" counts the errors that this many times the rows would repair
FEWEST_ROWS = 10  # a smaller class shows nothing of what would help it
FACTORS = (1.5, 2, 4, 8)
_Z = float(ndtri(0.975))
_SHARES = (0.1, 0.2, 0.5)  # of the folds; all but one fold give the last point
_FEW_ROWS = 1500  # up to here, a model is fitted from every fold on
_MOST_MODELS = 3  # for each point, with more rows than that
_LEAST_ERROR, _LEAST_SLOPE = 0.002, 0.02
_MOST_STEPS = 2000
_OUTNUMBERED = 2  # a class is, if those that it is taken for are this many times as large
# The slope of the error's logarithm against that of the rows flattens by this factor whenever the
# rows double. It and the uncertainty of the extrapolation were set with benchmarks/diagnosis.py.
_FLATTENING = 0.93
_RELATIVE_STD, _ABSOLUTE_STD = 0.2, 0.02


@dataclass(frozen=True)
class LearningCurves:
    """Power laws of the forecast's error rates, which pass through those of today.

    Attributes
    ----------
    sizes, errors : ndarray of shape (n_classes,)
        Each class's distinct rows, and its error rate.
    even_shares : ndarray of shape (n_classes,)
        The share of its errors that stays if it is named as often as it occurs, and a little more.
    slopes, slope_stds : ndarray of shape (n_classes,)
        By how much the error's logarithm falls with that of the rows, and the standard error.
    common_std : float
        The standard error of the slope that all classes share.
    shares : ndarray of shape (n_points,)
        The shares of the rows at which the error was measured.
    measured : ndarray of shape (n_points, n_classes)
        The error there.
    confusion : ndarray of shape (n_classes, n_classes)
        The share of each class that is taken for each other one.
    contests : Contests
        Tells what a class wins from the others by growing faster.
    class_ranks : ndarray of shape (n_classes,)
        A number for each class that does not depend on its name.
    open_shares : ndarray of shape (n_classes,) or float
        The share of each class's errors that has no cause which more rows would leave in place.
    """

    sizes: Ints
    errors: Floats
    even_shares: Floats
    slopes: Floats
    slope_stds: Floats
    common_std: float
    shares: Floats
    measured: Floats
    confusion: Floats
    contests: Contests
    class_ranks: Ints
    open_shares: Floats | float = 1.0

    def error_at(self, factors: Floats | float, shift: Floats | float = 0.0) -> Floats:
        """Return each class's error with `factors` times its rows, and its slope plus `shift`."""
        rate = -np.log2(_FLATTENING)
        distance = (1 - np.power(factors, -rate)) / rate  # the logarithm of the factor, flattened
        return np.minimum(1, self.errors * np.exp(-(self.slopes + shift) * distance))

    def effects(self, factors: Floats | float) -> Floats:
        """Return the change in each class's recall with `factors` times the rows."""
        won, learnt_share = self._count_won(factors), 1 - self.decay(self._pool(factors))
        return won + (self.errors - won.clip(min=0)) * learnt_share

    def gain(
        self, factors: Floats | float, weights: Floats, *, counts_won_rows: bool = True
    ) -> tuple[float, float, float]:
        """Return the gain in a weighted mean of the recalls, with its 95% interval.

        A class that grows faster than its rivals wins rows from them, as it would by a lower
        threshold. What it learns repairs a share of the errors that are then left.
        """
        won_by_class, factors = self._count_won(factors), self._pool(factors)
        left = weights * (self.errors - won_by_class.clip(min=0))
        won = float(weights @ won_by_class) if counts_won_rows else 0.0
        own = np.sqrt(np.maximum(0, self.slope_stds**2 - self.common_std**2))
        expected = self.decay(factors)
        by_class = left * (self.decay(factors, -own) - expected)
        reaches = []
        for sign in (-1, 1):
            common = left @ (expected - self.decay(factors, sign * _Z * self.common_std))
            # Models differ in how much a class's size sways them.
            reaches.append(sqrt(common**2 + _Z**2 * by_class @ by_class + (won / 2) ** 2))
        gain = won + float(left @ (1 - expected))
        return gain, gain - reaches[0], min(gain + reaches[1], float(weights @ self.errors))

    def decay(self, factors: Floats | float, shift: Floats | float = 0.0) -> Floats:
        """Return the share of each class's errors that stays."""
        return self.error_at(factors, shift) / np.maximum(self.errors, 1e-12)

    def _pool(self, factors: Floats | float) -> Floats:
        """Return the growth of all classes alike that would teach each class as much.

        A border is learnt from both sides, as a difference of means is: its variance goes with the
        sum of the reciprocals of the two sizes.
        """
        rivals = self._rates / self._rates.sum(axis=1, keepdims=True)
        before, after = 1 / self.sizes, 1 / (self.sizes * factors)
        return (before + rivals @ before) / (after + rivals @ after)

    def _count_won(self, factors: Floats | float) -> Floats:
        won = self.contests.count_wins(np.broadcast_to(factors, self.sizes.shape))
        return won.clip(self.errors - 1, self.errors)

    def to_frame(self, classes: pd.Index, margins: tuple[Floats, Floats]) -> pd.DataFrame:
        """List the points of each class. `margins` reach from today's recall to its interval."""
        below, above = margins
        parts = [
            {
                "factor": share,
                "recall": 1 - errors,
                "low": 1 - errors - below,
                "high": 1 - errors + above,
            }
            for share, errors in zip(
                [*self.shares, 1.0], [*self.measured, self.errors], strict=True
            )
        ]
        for factor in FACTORS:
            errors = self.error_at(factor)
            scale = errors / np.maximum(self.errors, 1e-9) + (self.errors == 0)
            worse, better = (self.error_at(factor, sign * _Z * self.slope_stds) for sign in (-1, 1))
            low = 1 - errors - np.hypot(worse - errors, below * scale)
            high = 1 - errors + np.hypot(errors - better, above * scale)
            parts.append({"factor": factor, "recall": 1 - errors, "low": low, "high": high})
        table = pd.concat(
            pd.DataFrame({"class": classes, "rows": self.sizes * part["factor"]} | part)
            for part in parts
        )
        table[["low", "high"]] = table[["low", "high"]].clip(0, 1)
        table["extrapolated"] = table["factor"] > 1
        return table.sort_index(kind="stable").reset_index(drop=True)

    def plan(self, n_rows: int, power: int) -> Ints:
        """Give each next row to the class where it most lowers the sum of the errors to a power.

        A class that grows faster than its rivals also wins rows from them, which counts against it.
        """
        order = np.argsort(self.class_ranks)  # so that label names break no tie
        sizes, exponent = self.sizes[order], self.contests.size_exponent
        slopes = np.maximum(self.slopes[order], _LEAST_SLOPE) + exponent
        rates = (self._rates.T * self.open_shares).T[np.ix_(order, order)]
        added, step = np.zeros(len(sizes), np.int64), ceil(n_rows / _MOST_STEPS)
        for given in range(0, n_rows, step):
            factors = 1 + added / sizes
            own, odds = factors**-slopes, factors**exponent
            errors = own * (rates @ odds)
            weights = errors ** (power - 1)
            benefit = weights * errors * slopes - exponent * odds * (weights * own @ rates)
            added[np.argmax(benefit / (sizes + added))] += min(step, n_rows - given)
        return added[self.class_ranks]

    @cached_property
    def rival_sizes(self) -> Floats:
        """For each class, the typical size of the classes that its rows are taken for."""
        return np.exp(self._rates @ np.log(self.sizes) / self._rates.sum(axis=1))

    @property
    def is_outnumbered(self) -> Marks:
        """Marks the classes that are far smaller than their rivals."""
        return self.rival_sizes >= _OUTNUMBERED * self.sizes

    @cached_property
    def repairable(self) -> Floats:
        """The share of each class's errors that would go if it did not lack rows.

        An outnumbered class may gain more from as many rows as its rivals, and a lower threshold.
        """
        evened = self.decay(np.minimum(self.rival_sizes / self.sizes, MORE_ROWS)) * self.even_shares
        return 1 - np.minimum(self.decay(MORE_ROWS), np.where(self.is_outnumbered, evened, 1))

    @property
    def hardest(self) -> Ints:
        """The codes of the hardest fifth of the classes. Tiny ones count last."""
        errors = self.errors * self.open_shares
        order = np.lexsort([self.class_ranks, -errors, self.sizes < FEWEST_ROWS])
        return order[: ceil(len(order) / 5)]

    def rows_would_help(self) -> bool:
        """Whether the hardest classes would gain from twice the rows."""
        weights = np.bincount(self.hardest, minlength=len(self.sizes)) / len(self.hardest)
        gain, low, _ = self.gain(2.0, weights)
        return bool(gain >= LEAST_GAIN and low > -gain)

    @cached_property
    def _rates(self) -> Floats:
        # Half an error keeps a flawless class from being passed over for ever.
        rates = self.confusion + 0.5 / self.sizes[:, None] / len(self.sizes)
        np.fill_diagonal(rates, 0)
        return rates


def fit_curves(subject: Subject) -> LearningCurves:
    """Measure the forecast on parts of its sample, and go on from its errors on the scored rows.

    The slopes are measured at the break-even thresholds. At the model's own, a rare class gains
    from more rows just by being named more often, and that can be had for nothing.
    """
    data, trained, refits = subject.training, subject.forecast_of_training, subject.refits
    is_real, n_folds, real = refits.is_real, refits.n_folds, subject.real_training
    rows, scores, ids = refits.rows[is_real], refits.full_scores[is_real], refits.class_ids[is_real]
    codes, blocks = data.codes[rows], data.blocks[rows]
    # No model gets over half of the folds, so that each fold is unseen by one of the first two.
    candidates = {min(max(1, round(share * n_folds)), n_folds // 2) for share in _SHARES}
    widths = sorted(candidates - {n_folds - 1})
    are_few = len(refits.rows) <= _FEW_ROWS
    steps = [1 if are_few else max(width, ceil(n_folds / _MOST_MODELS)) for width in widths]
    hits = [
        np.array(refit_on_parts(refits, width, range(0, n_folds, step)))[:, is_real]
        for width, step in zip(widths, steps, strict=True)
    ]
    misses = 1 - np.array([*hits, count_hits(scores, ids)], float)
    sampled, sizes = np.bincount(codes), np.bincount(real.codes[real.distinct])
    shares = np.array([*widths, n_folds - 1]) / n_folds
    slopes, slope_stds, common_std = _fit_slopes(shares, misses[:, 1], codes, blocks)
    # The forecast may have been fitted on a sample, and the slope flattens beyond that.
    slopes = slopes * _FLATTENING ** np.log2(np.maximum(1, sizes / sampled))

    out_of_fold = 1 - trained.recall.to_numpy() + _LEAST_ERROR
    errors = 1 - trained.recall.to_numpy()
    errors[subject.training_codes] = 1 - subject.forecast.recall.to_numpy()
    # More rows like today's do not repair the errors that only test rows have.
    slopes *= np.minimum(1, out_of_fold / (errors + _LEAST_ERROR))
    measured = np.array([np.bincount(codes, each) for each in misses[:, 0]]) / sampled
    scale = (errors + _LEAST_ERROR) / (measured[-1] + _LEAST_ERROR)
    cheap_hits = hits_at_break_even(scores, ids, ACCURACY_LOSS)
    even_errors = np.bincount(codes, 1 - cheap_hits) / sampled
    return LearningCurves(
        sizes,
        errors,
        np.minimum(1, even_errors / out_of_fold),
        slopes,
        slope_stds,
        common_std,
        shares[:-1] / shares[-1],
        np.minimum(1, measured[:-1] * scale),
        trained.confusion.to_numpy()[:, : len(sizes)],
        Contests(subject.forecaster_of_training.proba_[rows], codes),
        data.class_ranks,
    )


def _fit_slopes(
    shares: Floats, misses: Floats, codes: Ints, blocks: Ints
) -> tuple[Floats, Floats, float]:
    """Return each class's slope drawn towards the common one, and the standard errors of both."""
    sizes = np.bincount(codes)
    if len(shares) < 2:
        return np.zeros(len(sizes)), np.full(len(sizes), 0.3), 0.3
    # The last points say most about what comes next.
    weights, logs = shares, np.log(shares)
    centered = weights * (logs - np.average(logs, weights=weights))
    contrast = -centered / (centered @ logs)

    def fit(rows: Ints, row_weights: Floats) -> tuple[float, float]:
        """Return the slope of a weighted error rate, and its standard error."""
        rates = misses[:, rows] @ row_weights + 0.5 / len(rows)
        influence = (contrast / rates) @ misses[:, rows] * row_weights
        # A class with hardly any errors says nothing about its slope.
        scarcity = 0.3 / np.sqrt(rates[-1] * len(rows))
        return contrast @ np.log(rates), np.hypot(standard_error(influence, blocks[rows]), scarcity)

    common, common_error = fit(np.arange(len(codes)), 1 / sizes[codes] / len(sizes))
    members = np.split(np.argsort(codes, kind="stable"), sizes.cumsum()[:-1])
    own, errors = np.array([fit(rows, np.full(len(rows), 1 / len(rows))) for rows in members]).T
    spread = max(np.average((own - common) ** 2 - errors**2, weights=errors**-2), 0.05**2)
    trust = spread / (spread + errors**2)
    slopes = np.maximum(0, common + trust * (own - common))
    common_std = float(np.hypot(common_error, _ABSOLUTE_STD + _RELATIVE_STD * abs(common)))
    return slopes, np.sqrt(trust * errors**2 + common_std**2), common_std
