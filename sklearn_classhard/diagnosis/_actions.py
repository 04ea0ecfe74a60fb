"""Try each remedy on held-out rows, and keep those that pay."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil

import numpy as np
import pandas as pd
from scipy.special import ndtri

from .._data import LabeledData, assign_folds, standard_error
from .._outcomes import fit_offsets, list_columns_by_rank, log_scores
from .._utils import Floats, Ints, count, in_points, join, quoted
from ._calls import Calls
from ._causes import Causes
from ._curves import ACCURACY_LOSS, FEWEST_ROWS, LEAST_GAIN, LearningCurves
from ._second_opinions import Terms
from ._subject import FORECAST

_Z = float(ndtri(0.975))
_MOST_ROWS = 20_000
_WIDE_GAP, _LARGER_LOSS = 0.2, 0.05
_MOST_PRICE = 2  # the points that a class may lose for each one that the hard classes gain
_NEW_ROWS = 0.5  # as a share of those that there are
_MOST_NAMED = 3
# The actions that answer each cause. Moving the thresholds is free, and so comes before collecting.
ANSWERS = {
    "label_noise": ["fix_labels"],
    "model": ["change_model", "balance"],
    "few_rows": ["balance", "collect"],
    "overlap": ["merge", "balance"],
}


@dataclass(frozen=True)
class Action:
    """A remedy, and what it did to the recalls of the model that it was `measured_on`.

    Attributes
    ----------
    helped : ndarray
        The codes of the classes that it is for.
    effects : ndarray of shape (n_classes,)
        The change in each class's recall.
    below, above : float
        How far the interval of the helped classes' mean change reaches.
    """

    name: str
    advice: str
    helped: Ints
    effects: Floats
    below: float
    above: float
    measured_on: str
    code: str

    @property
    def gain(self) -> float:
        """The mean change of the helped classes."""
        return float(self.effects[self.helped].mean())


class Trials:
    """Measures what each remedy does to every scored class."""

    def __init__(self, causes: Causes, curves: LearningCurves, seed: int, calls: Calls) -> None:
        self.causes, self.curves, self.seed, self.calls = causes, curves, seed, calls
        self.subject, self.data = causes.subject, causes.subject.data
        order = np.lexsort([self.data.class_ranks, -causes.errors, self.data.sizes < FEWEST_ROWS])
        self.by_error, hardest = order, order[: ceil(len(order) / 5)]
        # Neither thresholds nor more of the same rows are the answer to these causes.
        self.hardest = hardest[~np.isin(causes.main[hardest], ["label_noise", "subgroup", "shift"])]

    def run(self, merges: pd.DataFrame) -> list[Action]:
        """Return the actions that pay. The first answers the cause of the hardest class."""
        tried = [self.balance(), self.drop_suspects()]
        if self.subject.scores_all_classes:  # or else the price to some would be unknown
            tried += [self.change_model(), self.collect()]
        actions = [action for action in [*tried, *self.merge(merges)] if action]
        answers = [
            (code, name)
            for code in self.by_error
            for name in ANSWERS.get(self.causes.main[code], [])
        ]

        def place(action: Action) -> tuple[int, float]:
            fits = (name == action.name and code in action.helped for code, name in answers)
            return next((n for n, fit in enumerate(fits) if fit), len(answers)), -action.gain

        return sorted(actions, key=place)

    def balance(self) -> Action | None:
        """Try the balancer's usual loss of accuracy. If a wide gap needs more, try that."""
        outcome = self.subject.outcome
        is_gap_unclear = (outcome.stability.classes["rank_low"] == 1).all()
        if is_gap_unclear or not (len(self.hardest) and outcome.is_graded):
            return None
        action = self._try_offsets(ACCURACY_LOSS)
        is_wide = self.causes.errors[self.hardest].mean() - self.causes.errors.mean() > _WIDE_GAP
        if action is None and is_wide:
            action = self._try_offsets(_LARGER_LOSS)
            return action if action and action.effects.mean() > 0 else None
        return action

    def change_model(self) -> Action | None:
        """Put the forecast in the place of a model that is to blame."""
        subject, blamed = self.subject, self.by_error[self.causes.main[self.by_error] == "model"]
        # Where only its thresholds are to blame, moving those is the cheaper remedy.
        contests = self.causes.better_models.contests
        blamed = blamed[[contests[code].terms is not Terms.AS_GIVEN for code in blamed]]
        # A model may owe its recall of a class to many false alarms, which the forecast gives up.
        blamed = blamed[(subject.forecast.recall > subject.outcome.recall).to_numpy()[blamed]]
        if subject.is_forecast or not len(blamed):
            return None
        change = subject.forecast.is_right.astype(float) - subject.outcome.is_right
        found = self._measure(self.data.order, change[self.data.order], blamed)
        if found is None or found[1].mean() <= 0:
            return None
        advice = f"Change to a model like the forecast, which rests on {join(subject.members)}."
        return Action("change_model", advice, *found, subject.model, self.calls.change_model())

    def drop_suspects(self) -> Action | None:
        """Fit the forecast with and without the suspects, and score all rows, suspects too."""
        suspects = count(int(self.subject.is_suspect_in_training.sum()), "suspect label")
        advice = f"Check the {suspects}, or train without those rows."
        found = self._measure(*self.subject.change_without_suspects, self.by_error)
        return found and Action("fix_labels", advice, *found, FORECAST, self.calls.drop_suspects())

    def collect(self) -> Action | None:
        """Read the gain from half as many rows again off the learning curves."""
        # New rows would be of new periods. Ordered by class, they would teach a model the period.
        if self.subject.is_series:
            return None
        # The curves take a class's share of the rows for its weight, which made-up rows have set.
        if not self.subject.is_real.all():
            return None
        curves, training, codes = self.curves, self.subject.training, self.subject.training_codes
        n_rows = int(float(f"{max(1, _NEW_ROWS * curves.sizes.sum()):.2g}"))
        added = curves.plan(n_rows, 2)
        factors = 1 + added / curves.sizes
        is_open = np.isin(self.causes.main, ["few_rows", "overlap"]) | self.causes.is_undecided
        # The worst of several tiny classes is mostly unlucky, and would seem to gain far too much.
        is_open &= (added[codes] > 0) & (self.data.sizes >= FEWEST_ROWS)
        helped = self.hardest[is_open[self.hardest]]
        if not len(helped):
            return None
        weights = np.bincount(codes[helped], minlength=len(added)) / len(helped)
        # What a larger class only wins from its rivals is as well had by moving the thresholds.
        learnt, least, _ = curves.gain(factors, weights, counts_won_rows=False)
        gain, low, high = curves.gain(factors, weights)
        effects = curves.effects(factors)[codes]
        if min(least + learnt, low, effects.mean()) <= 0 or learnt < LEAST_GAIN:
            return None
        # A tiny class that grows many times over would take its rows from all others.
        is_dear = np.average(effects, weights=self.data.sizes) < -2 * _LARGER_LOSS
        if is_dear or self._moves_the_problem(helped, effects):
            return None
        advice = _advise_collecting(training, added, codes[helped], min(learnt, gain), gain)
        code = self.calls.collect(n_rows)
        return Action("collect", advice, helped, effects, gain - low, high - gain, FORECAST, code)

    def merge(self, merges: pd.DataFrame) -> Iterator[Action]:
        """Advise the best merges. A merged class is more probable, so it takes other rows too.

        That is tried on the forecast, as only calibrated probabilities can be added up.
        """
        outcome, data, merged = self.subject.forecast, self.data, set[object]()
        for pair in merges.head(_MOST_NAMED).astype(object).to_dict("records"):
            first, second, margin = pair["first"], pair["second"], pair["high"] - pair["gain"]
            if merged & {first, second}:  # its figures would not hold after the earlier merge
                continue
            codes = outcome.recall.index.get_indexer([first, second])
            # The training rows may part them, or the rows outside a subgroup.
            is_shifted = self.causes.parts["shift"].iloc[codes].any()
            if is_shifted or "subgroup" in self.causes.main[codes]:
                continue
            merged |= {first, second}
            is_named = outcome.proba[:, codes].sum(axis=1) >= outcome.all_proba.max(axis=1)
            is_of_pair = np.isin(data.codes, codes)
            is_right = np.where(is_of_pair, is_named, outcome.is_right & ~is_named)
            recall = np.bincount(data.codes, is_right) / data.sizes
            advice = (
                f"Merge {quoted(first)} and {quoted(second)}, or find a feature that parts them. "
                f"With their probabilities added up, the forecast finds "
                f"{is_right[is_of_pair].mean():.0%} of their rows, as taking one for the other is "
                "then no error."
            )
            effects, code = recall - outcome.recall.to_numpy(), self.calls.merge(first, second)
            yield Action("merge", advice, codes, effects, margin, margin, FORECAST, code)

    def _try_offsets(self, loss: float) -> Action | None:
        """Fit `RecallBalancer`'s offsets on each half of the rows, and score the other half."""
        data, outcome = self.data, self.subject.outcome
        rows = np.random.default_rng(self.seed).permutation(data.order)[:_MOST_ROWS]
        ranks = data.class_ranks[data.codes]
        rows = rows[np.argsort(ranks[rows], kind="stable")]
        if not np.ptp(data.blocks[rows]):
            return None
        halves = assign_folds(ranks[rows], data.blocks[rows], 2)
        by_rank = list_columns_by_rank(outcome.all_proba, data)
        scores = log_scores(outcome.all_proba[np.ix_(rows, by_rank)])
        change = -outcome.is_right[rows].astype(float)  # a model may have thresholds of its own
        for is_test in (halves == 0, halves == 1):
            known = rows[~is_test]
            offsets = fit_offsets(scores[~is_test], ranks[known], data.blocks[known], loss)
            change[is_test] += (scores[is_test] + offsets).argmax(axis=1) == ranks[rows[is_test]]
        found = self._measure(rows, change, self.hardest)
        if found is None or change.mean() < -2 * loss:
            return None
        # Hard classes that are each other's rivals cannot all gain, and may only pull others down.
        effects = found[1]
        if effects.mean() < 0 and -effects.min() > _MOST_PRICE * effects[self.hardest].mean():
            return None
        found = self._measure(rows, change, self.hardest[effects[self.hardest] > 0]) or found
        if self._moves_the_problem(*found[:2]):
            return None
        advice = "Shift the model's decisions towards the hard classes."
        code = self.calls.balance(None if loss == ACCURACY_LOSS else loss)
        return Action("balance", advice, *found, self.subject.model, code)

    def _moves_the_problem(self, helped: Ints, effects: Floats) -> bool:
        """Whether a class that pays would be left worse off than the helped ones are today."""
        recall = 1 - self.causes.errors
        is_loser = (effects <= -LEAST_GAIN) & (self.data.sizes >= FEWEST_ROWS)
        is_loser &= recall > recall[helped].mean()
        return bool(np.any((recall + effects)[is_loser] <= recall[helped].mean()))

    def _measure(
        self, rows: Ints, change: Floats, helped: Ints
    ) -> tuple[Ints, Floats, float, float] | None:
        """Return an action's figures if the rows' `change` in being right clearly helps."""
        codes, n_classes = self.data.codes[rows], len(self.data.classes)
        sizes = np.maximum(1, np.bincount(codes, minlength=n_classes))
        is_helped = np.isin(codes, helped)
        shares = (change / sizes[codes] / len(helped))[is_helped]
        if shares.sum() < LEAST_GAIN / 2:
            return None
        margin = _Z * standard_error(shares, self.data.blocks[rows[is_helped]])
        if shares.sum() <= margin:
            return None
        return helped, np.bincount(codes, change, n_classes) / sizes, margin, margin


def _advise_collecting(
    training: LabeledData, added: Ints, helped: Ints, learnt: float, gain: float
) -> str:
    """Say which rows to collect, and how much of the gain really takes new rows."""
    most = np.lexsort([training.class_ranks, -added])[:_MOST_NAMED]
    which = "above all"
    if not np.isin(helped, most).any():  # a small class needs few rows, but the gain is its own
        most[-1], which = helped[0], "among them"
    shares = join(f"{added[c]:,} of {quoted(training.classes[c])}" for c in most if added[c])
    which = f"{which} {shares}"
    if np.count_nonzero(added) == 1:
        which = f"all of {quoted(training.classes[most[0]])}"
    source = "" if training.groups is None else " from new groups"
    return (
        f"Collect {count(added.sum(), 'more labelled row')}{source}, {which}. "
        f"{'Only about' if learnt < gain / 2 else 'About'} {100 * learnt:.1f} of its "
        f"{100 * gain:.1f} points of gain are beyond what moving the thresholds gives for free. If "
        "you cannot order rows by class, classhard select or select_for_labeling chooses them from "
        "a pool."
    )


def list_actions(
    actions: list[Action], labels: pd.Index, sizes: Ints
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the tables that are `ClassDiagnosis.actions_` and `effects_`."""
    gains = np.array([action.gain for action in actions])
    effects = np.reshape([action.effects for action in actions], (len(actions), len(labels)))
    table = {
        "action": [action.name for action in actions],
        "advice": [action.advice for action in actions],
        "gain": gains,
        "low": gains - [action.below for action in actions],
        "high": np.minimum(1, gains + [action.above for action in actions]),
        "classes": [labels[action.helped].tolist() for action in actions],
        "mean_gain": effects.mean(axis=1),
        "code": [action.code for action in actions],
        "price": [_describe_price(action.effects, labels, sizes) for action in actions],
        "measured_on": [action.measured_on for action in actions],
    }
    names = pd.Index(table["action"], name="action")
    return pd.DataFrame(table), pd.DataFrame(effects, names, labels)


def _describe_price(effects: Floats, labels: pd.Index, sizes: Ints) -> str:
    """Name the classes that lose most, and say what becomes of all rows together."""
    change = in_points(float(np.average(effects, weights=sizes)))
    overall = f"The overall accuracy changes by {change} points."
    losers = np.argsort(effects, kind="stable")[: np.sum(effects <= -LEAST_GAIN)]
    if not len(losers):
        return f"No scored class loses a whole point. {overall}"
    named = [f"{quoted(labels[c])} loses {-100 * effects[c]:.1f}" for c in losers[:_MOST_NAMED]]
    named[0] += " points"
    if len(losers) > _MOST_NAMED:
        named.append(f"a point or more is lost in {len(losers) - _MOST_NAMED:,} more")
    return f"In return, {join(named)}. {overall}"
