"""What follows from out-of-sample probabilities, whatever made them."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import rankdata

from .._data import LabeledData, effective_sizes, locate_labels
from .._utils import Floats, Ints, Marks, read_blocks, row_blocks, thread_map
from ._stability import class_stability

TIERS = ("easy", "medium", "hard")
# A row is hard if its label is no more probable than the others together, and easy if it is nine
# times as probable.
_TIER_LIMITS = (0.1, 0.5)

# Rows that are scored out of fold are not quite independent, so the real level is a few per cent.
_LEVEL = 0.001
# A few rows or groups can never reach that level, however well they are told apart.
_HIGH_AUC, _LEVEL_AT_HIGH_AUC = 0.85, 0.025
_RANK_SPREAD = 12**-0.5
_MOST_RIVALS = 3
# Flat probabilities put every row near a boundary, but the luck of training is flattened with them.
_FEWEST_TOSSES = 6

NO_ROWS = "a class without scored rows"


def tiers_of(hardness: Floats) -> Ints:
    """Return the position in `TIERS` for 1 minus the probability of each row's label."""
    return np.digitize(hardness, _TIER_LIMITS)


def list_columns_by_rank(proba: Floats, data: LabeledData) -> Ints:
    """Return the columns in an order that no label's name affects, those without rows last."""
    return np.r_[np.argsort(data.class_ranks), len(data.classes) : proba.shape[1]]


def most_probable(proba: Floats, data: LabeledData) -> Ints:
    """Return each row's best column. A tie goes to the same class whatever it is called."""
    by_rank = list_columns_by_rank(proba, data)
    best = read_blocks(lambda block: block[:, by_rank].argmax(axis=1), proba)
    return by_rank[np.concatenate(best)]


def mean_recall(is_right: Marks, data: LabeledData) -> float:
    """Return the recall of the average class."""
    return float(np.mean(np.bincount(data.codes, is_right) / data.sizes))


class Outcome:
    """The recall, confusions, row hardness and tiers that one matrix of probabilities gives.

    Parameters
    ----------
    proba : ndarray of shape (n_samples, n_classes)
        Each row's probabilities, from a model that was not trained on it. Any further columns are
        for classes without rows.
    data : LabeledData
        The rows. Its groups and copies set the width of the intervals.
    predicted : ndarray of shape (n_samples,), default=None
        The column of the model's answer, if that may not be the most probable class.

    Attributes
    ----------
    proba, all_proba : ndarray
        The probabilities of the rows' classes, and those with any further columns.
    predicted : ndarray of shape (n_samples,)
        The code of each row's most probable class, or `n_classes` for a class without rows.
    is_right : ndarray of shape (n_samples,)
        Whether the row's most probable class is its own.
    hardness : ndarray of shape (n_samples,)
        1 minus the probability of the row's label.
    confusion : DataFrame of shape (n_classes, n_classes)
        The share of the row's class that is taken for the column's.
    recall, mean_hardness : Series of shape (n_classes,)
        By label.
    training_std : ndarray of shape (n_classes,)
        The standard deviation of each recall that the luck of the training rows causes.
    stability : ClassStability
        The recalls with their intervals, lowest first.
    """

    def __init__(self, proba: Floats, data: LabeledData, predicted: Ints | None = None) -> None:
        codes, n_classes = data.codes, len(data.classes)
        self.proba, labels = proba[:, :n_classes], pd.Index(data.classes, name="class")
        self.all_proba = proba
        if predicted is None:
            predicted = most_probable(proba, data)
        self.predicted = np.minimum(predicted, n_classes)
        self.is_right = self.predicted == codes
        self.hardness = np.clip(1 - proba[np.arange(len(codes)), codes], 0, 1)

        answers = labels.rename("predicted")
        if self.predicted.max() == n_classes:
            answers = answers.insert(n_classes, NO_ROWS)
        counts = np.bincount(codes * len(answers) + self.predicted, None, n_classes * len(answers))
        self._counts = counts.reshape(n_classes, -1)
        shares = self._counts / data.sizes[:, None]
        self.confusion = pd.DataFrame(shares, labels, answers)
        self.recall = pd.Series(np.diag(shares), labels, name="recall")
        totals = np.bincount(codes[data.order], self.hardness[data.order])
        self.mean_hardness = pd.Series(totals / data.sizes, labels, name="mean_hardness")

        n_effective = pd.Series(self._count_independent_rows(data), labels)
        stability = class_stability(self.recall, n_effective)
        order = np.lexsort([-self.mean_hardness, self.recall])
        self.stability = replace(stability, classes=stability.classes.reindex(labels[order]))

    @cached_property
    def is_graded(self) -> bool:
        """Whether the answers are more than votes, so that a threshold can be moved."""
        return bool(np.any(self.proba.max(axis=1) < 1))

    @cached_property
    def precision(self) -> pd.Series:
        """The share of the rows that are given a label which do have it. NaN if none is."""
        named = self._counts.sum(axis=0)[: len(self.recall)]
        return pd.Series(np.diag(self._counts), self.recall.index) / named

    @property
    def f1(self) -> pd.Series:
        """The harmonic mean of each class's precision and recall."""
        return (2 / (1 / self.precision + 1 / self.recall)).fillna(0)

    def list_rivals(self, code: int) -> list[object]:
        """Return the few classes that a class is most often taken for, if any stand out.

        These take a fifth or more of its errors, or else the most. Of classes that tie, all or none
        are named, and single rows name a class only if there are no other errors.
        """
        counts = np.where(np.arange(self._counts.shape[1]) == code, 0, self._counts[code])
        order = np.argsort(-counts, kind="stable")
        unnamed = counts[order[_MOST_RIVALS]] if len(order) > _MOST_RIVALS else 0
        least = max(min(counts.sum() / 5, counts.max()), unnamed + 1, min(2, counts.sum()))
        return self.confusion.columns[order[counts[order] >= least]].tolist()

    def list_samples(self, data: LabeledData) -> pd.DataFrame:
        """Return each row's class, hardness and tier."""
        tiers = pd.Categorical.from_codes(tiers_of(self.hardness), TIERS, ordered=True)
        table = {"class": data.labels, "hardness": self.hardness, "tier": tiers}
        return pd.DataFrame(table, data.index)

    def describe_tiers(self, data: LabeledData) -> pd.DataFrame:
        """Return each class's mean hardness, and the shares of its rows that are hard and easy."""
        tiers, table = tiers_of(self.hardness), self.mean_hardness.to_frame()
        for name in ("hard", "easy"):
            table[f"{name}_rate"] = np.bincount(data.codes, tiers == TIERS.index(name)) / data.sizes
        return table

    def rank_pairs(self, data: LabeledData) -> tuple[Ints, Ints]:
        """Return the codes of all pairs of classes, most confused first.

        The first of a pair is the one that is more often taken for the other. Among equal rates,
        such as none, the pairs that come nearer to being confused go first.
        """
        rates, by_rank = self.confusion.to_numpy(), np.argsort(data.class_ranks)
        leaning = (
            pd.DataFrame(self.proba, copy=False).groupby(data.codes).mean().to_numpy().round(12)
        )
        a, b = (by_rank[side] for side in np.triu_indices(len(by_rank), 1))
        is_forward = np.sign(rates[a, b] - rates[b, a]) + (leaning[a, b] - leaning[b, a]) / 2 >= 0
        order = np.lexsort([-(leaning[a, b] + leaning[b, a]), -(rates[a, b] + rates[b, a])])
        first, second = np.where(is_forward, [a, b], [b, a])[:, order]
        return first, second

    def _count_independent_rows(self, data: LabeledData) -> Floats:
        """Return how many coin tosses would be as uncertain as each class's recall.

        Besides the luck of the scored rows there is that of the training rows, which shifts a
        class's log-odds as it would an intercept. That matters where many rows are near a boundary.
        """
        sizes = effective_sizes(self.is_right.astype(float), data.codes, data.blocks)
        rows = data.distinct
        codes, n_distinct = data.codes[rows], np.bincount(data.codes[rows])
        information, margins = np.zeros(len(sizes)), np.empty(len(rows))
        for block in row_blocks(len(rows), 2**20 // len(sizes)):
            proba = self.proba[rows[block]]
            information += np.sum(proba * (1 - proba), axis=0)
            own_cells = np.arange(len(proba)), codes[block]
            own = proba[own_cells]
            proba[own_cells] = 0
            margins[block] = np.log(own.clip(min=1e-30) / proba.max(axis=1).clip(min=1e-30))
        shifts = 1 / np.sqrt(1 + information.clip(min=0) * np.minimum(1, sizes / n_distinct))
        # An exact tie comes from counting votes, and other training rows would leave as many.
        is_near = (margins != 0) & (np.abs(margins) < shifts[codes])
        self.training_std = np.bincount(codes, is_near) / n_distinct / 2
        recall = (self.recall.to_numpy() * sizes + 0.5) / (sizes + 1)
        n_tosses = np.round(1 / (1 / sizes + self.training_std**2 / (recall * (1 - recall))), 6)
        return n_tosses.clip(min=sizes.clip(1, _FEWEST_TOSSES))


def arrange_answers(
    proba: Floats, columns: Iterable[object], data: LabeledData, predicted: Ints | None = None
) -> tuple[Floats, Ints | None]:
    """Put the columns of some probabilities, which have these labels, in an `Outcome`'s order.

    Classes without rows go last, where they still compete for each row. A class without a column
    gets no probability. `predicted` holds columns too, and is returned in the new order.
    """
    places, n_classes = locate_labels(columns, data.classes), len(data.classes)
    is_extra = places < 0
    places[is_extra] = n_classes + np.arange(is_extra.sum())
    if np.array_equal(places, np.arange(n_classes)):
        return proba, predicted
    arranged = np.zeros((len(proba), n_classes + is_extra.sum()))
    arranged[:, places] = proba
    return arranged, None if predicted is None else places[predicted]


def beats_guessing(proba: Floats, data: LabeledData) -> bool:
    """Whether some class's probability, or that of all together, is higher for its own rows.

    The test is Mann and Whitney's, on each class against the rest. Unlike accuracy it does not
    reward naming the largest class every time, and it sees a rare class that is never named.
    """
    n_classes = len(data.classes)
    own_ranks, spreads = np.empty(len(data)), np.empty(n_classes)

    def rank(code: int) -> None:
        ranks = (rankdata(proba[:, code].round(12)) - 0.5) / len(data) - 0.5
        own_ranks[data.codes == code], spreads[code] = ranks[data.codes == code], ranks.std()

    thread_map(rank, range(n_classes))
    means = np.bincount(data.codes, own_ranks) / data.sizes
    sizes = effective_sizes(own_ranks / _RANK_SPREAD, data.codes, data.blocks)
    errors = spreads * np.sqrt((1 - data.sizes / len(data)) / sizes)
    z_scores = np.divide(means, errors, out=np.zeros(n_classes), where=errors > 0)
    # What one class gains in probability the others lose, so their tests overlap.
    together = z_scores.sum() * np.sqrt(n_classes - 1) / n_classes
    auc = 0.5 + np.mean(means / (1 - data.sizes / len(data)))
    level = _LEVEL_AT_HIGH_AUC if auc >= _HIGH_AUC else _LEVEL
    return bool(together > -ndtri(level) or z_scores.max() > -ndtri(_LEVEL / n_classes))
