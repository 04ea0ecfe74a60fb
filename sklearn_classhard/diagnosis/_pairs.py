"""Pairs of classes: what parts them, and which cannot be told apart at all."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import rankdata
from sklearn.feature_extraction.text import CountVectorizer

from .._data import LabeledData, standard_error
from .._outcomes import Outcome
from .._utils import Floats, Ints
from ..embedding import split_texts
from ._conditions import RuleColumn
from ._curves import FEWEST_ROWS

_MOST_PAIRS, _MOST_ROWS, _N_SEPARATORS = 30, 1000, 3
_FEWEST_CONFUSIONS, _LEAST_RATE = 3, 0.02
_MOST_MERGED_AUC, _LEAST_MERGE_GAIN = 0.75, 0.05
_LEVEL = 0.05


def auc(scores: Floats, is_first: Any) -> Floats:
    """Return the chance that a row of the first kind scores higher, for each column of scores."""
    n_first, n_second = is_first.sum(), (~is_first).sum()
    return (rankdata(scores, axis=0)[is_first].mean(axis=0) - (n_first + 1) / 2) / n_second


class ConfusedPairs:
    """The pairs of classes that are most often taken for each other."""

    def __init__(self, data: LabeledData, outcome: Outcome, seed: int) -> None:
        self.data, self.outcome = data, outcome
        shuffled = np.random.default_rng(seed).permutation(data.distinct)
        by_class = shuffled[np.argsort(data.codes[shuffled], kind="stable")]
        self.members = np.split(by_class, np.bincount(data.codes[shuffled]).cumsum()[:-1])
        self.rates = rates = outcome.confusion.to_numpy()
        first, second = outcome.rank_pairs(data)
        counts = (
            rates[first, second] * data.sizes[first] + rates[second, first] * data.sizes[second]
        )
        is_listed = (counts >= _FEWEST_CONFUSIONS - 0.5) & (rates[first, second] >= _LEAST_RATE)
        self.codes = list(zip(first[is_listed].tolist(), second[is_listed].tolist(), strict=True))

    def rows_of(self, first: int, second: int) -> tuple[Ints, Any]:
        """Return distinct rows of both classes, and mark those of the first."""
        rows = np.r_[self.members[first][:_MOST_ROWS], self.members[second][:_MOST_ROWS]]
        return rows, self.data.codes[rows] == first

    def log_odds(self, rows: Ints, first: int, second: int, model: Outcome | None = None) -> Floats:
        """Return how much a model prefers the first class to the second."""
        logs = np.log((model or self.outcome).proba[rows[:, None], [first, second]] + 1e-30)
        return logs[:, 0] - logs[:, 1]

    def list_merges(self, forecast: Outcome, n_training_rows: Ints) -> pd.DataFrame:
        """List the pairs that merging would help, if the forecast too hardly tells them apart."""
        data, outcome, found = self.data, self.outcome, []
        named = np.bincount(outcome.predicted, minlength=len(data.classes)) / len(data)
        for first, second in self.codes:
            if self.rates[first, second] + self.rates[second, first] < 2 * _LEAST_MERGE_GAIN:
                break
            if n_training_rows[[first, second]].min() < FEWEST_ROWS:  # more may part them
                continue
            rows, is_first = self.rows_of(first, second)
            pair_auc = float(auc(self.log_odds(rows, first, second), is_first))
            weights = np.where(is_first, 0.5 / is_first.sum(), 0.5 / (~is_first).sum())
            is_right, is_merged = (
                outcome.is_right[rows],
                np.isin(outcome.predicted[rows], [first, second]),
            )
            # By chance, errors go to each other class as often as the model names it.
            shares_named = named[[second, first]] / np.maximum(1 - named[[first, second]], 1e-12)
            by_chance = ~is_right * np.where(is_first, *shares_named)
            shares = weights * (is_merged.astype(float) - is_right - by_chance)
            gain, margin = shares.sum(), ndtri(0.975) * standard_error(shares, data.blocks[rows])
            best_auc = max(
                pair_auc, float(auc(self.log_odds(rows, first, second, forecast), is_first))
            )
            if best_auc <= _MOST_MERGED_AUC and gain - 1.5 * margin >= _LEAST_MERGE_GAIN:
                labels = data.classes[first], data.classes[second]
                recalls = weights @ is_merged, weights @ is_right
                found.append((*labels, *recalls, gain, gain - margin, gain + margin, pair_auc))
        columns = ["first", "second", "recall", "recall_now", "gain", "low", "high", "auc"]
        return pd.DataFrame(found, columns=columns).sort_values(
            "gain", ascending=False, ignore_index=True
        )

    def list_separators(self, columns: list[RuleColumn], texts: Any) -> pd.DataFrame:
        """List what best parts each pair: columns, words, or else the clearest examples."""
        found = []
        for first, second in self.codes[:_MOST_PAIRS]:
            rows, is_first = self.rows_of(first, second)
            odds = self.log_odds(rows, first, second)
            pair = self.data.classes[first], self.data.classes[second], float(auc(odds, is_first))
            parts = [*_best_columns(columns, rows, is_first), *_best_words(texts, rows, is_first)]
            parts = sorted(parts, key=lambda part: -abs(part[2] - 0.5))[: 2 * _N_SEPARATORS]
            if not parts:
                parts = list(_clearest_examples(odds, rows, is_first, pair[2]))
            for kind, name, score in parts:
                found.append(
                    (*pair[:2], kind, name, pair[score < 0.5], max(score, 1 - score), pair[2])
                )
        return pd.DataFrame(
            found, columns=["first", "second", "kind", "by", "marks", "auc", "model_auc"]
        )


def _strongest(scores: Floats, is_first: Any, spreads: Floats | float, n: int) -> Ints:
    """Return the columns whose AUC is further from a half than chance would take any."""
    noise = spreads * np.sqrt(1 / is_first.sum() + 1 / (~is_first).sum())
    is_real = np.abs(scores - 0.5) > -ndtri(_LEVEL / 2 / len(scores)) * noise + 1e-12
    best = np.argsort(-np.abs(scores - 0.5).round(12), kind="stable")
    return best[is_real[best]][:n]


def _best_columns(
    columns: list[RuleColumn], rows: Ints, is_first: Any
) -> Iterator[tuple[str, Any, float]]:
    names, values = [], []
    for column in columns:
        numbers = column.numbers[rows]
        if column.is_ordered and not np.isnan(numbers).all():
            names.append(f"high {column.name}")
            values.append(np.where(np.isnan(numbers), np.nanmedian(numbers), numbers))
        elif not column.is_ordered:
            conditions = column.conditions(rows, 3)[: 1 if len(column.values) == 2 else 20]
            names += map(str, conditions)
            values += [condition.holds(rows) for condition in conditions]
    if names:
        scores = auc(np.array(values, float).T, is_first)
        for best in _strongest(scores, is_first, 12**-0.5, _N_SEPARATORS):
            yield "column", names[best], float(scores[best])


def _best_words(texts: Any, rows: Ints, is_first: Any) -> Iterator[tuple[str, Any, float]]:
    if texts is None:
        return
    counter = CountVectorizer(analyzer=list, binary=True)
    uses = counter.fit_transform(split_texts(texts[rows]))
    first, second, overall = (
        np.asarray(part.mean(axis=0)).ravel() for part in (uses[is_first], uses[~is_first], uses)
    )
    scores, words = 0.5 + (first - second) / 2, counter.get_feature_names_out()
    for best in _strongest(
        scores, is_first, np.sqrt(overall * (1 - overall).clip(min=0)) / 2, 2 * _N_SEPARATORS
    ):
        yield "word", words[best], float(scores[best])


def _clearest_examples(
    odds: Floats, rows: Ints, is_first: Any, model_auc: float
) -> Iterator[tuple[str, Any, float]]:
    score = max(model_auc, 0.5 + 1e-9)
    by_odds = np.argsort(-odds, kind="stable")
    for place in by_odds[is_first[by_odds]][:_N_SEPARATORS]:
        yield "example", int(rows[place]), score
    for place in by_odds[~is_first[by_odds]][::-1][:_N_SEPARATORS]:
        yield "example", int(rows[place]), 1 - score
