"""What other models, and the forecast of other rows, say of a class's errors."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from scipy.special import ndtri

from .._data import effective_sizes
from .._outcomes import Outcome, log_scores, most_probable
from .._utils import Floats, Ints, Marks
from ._margins import hits_at_same_cost
from ._subject import FORECAST, Subject

_LEVEL = 0.01  # for all classes and models together
_LEAST_GAP = 0.05  # in a large data set, differences that no one would act on are clear too
_LEAST_KEPT = 0.75


class Terms(Enum):
    """On what terms two models are compared."""

    SAME_COST = auto()  # both take as many other rows for the class as the explained one does
    EQUAL_WEIGHTS = auto()  # as many as the forecast does if all classes weigh alike
    AS_GIVEN = auto()  # each has its own thresholds


@dataclass(frozen=True)
class Contest:
    """The recalls of a `rival` model and of the explained one, by class."""

    rival: str
    terms: Terms
    theirs: Floats
    own: Floats
    error: Floats


@dataclass(frozen=True)
class BetterModels:
    """For each class, the most telling contest, and its rival's lead if that is clear, or 0."""

    contests: list[Contest]
    gains: Floats


def find_better_models(subject: Subject) -> BetterModels:
    """Set the explained model against the forecast and its members, class by class."""
    contests, n_classes = list(_hold_contests(subject)), len(subject.data.classes)
    if not contests:
        return BetterModels([], np.zeros(n_classes))
    bar = -ndtri(_LEVEL / n_classes / len(contests))
    leads = np.array([each.theirs - each.own for each in contests])
    errors, means = np.array([each.error for each in contests]), leads.mean(axis=1)
    # Small classes seldom show a lead alone. A model that clearly leads on the whole is believed.
    mean_errors = np.linalg.norm(errors, axis=1) / n_classes
    is_better = (means > bar * mean_errors) & (means >= _LEAST_GAP)
    leads *= ((leads > bar * errors) | is_better[:, None]) & (leads >= _LEAST_GAP)
    # A lead on equal terms says more than one that other thresholds may have bought.
    is_fair = np.array([each.terms is not Terms.AS_GIVEN for each in contests])
    # Thresholds do not favour the rivals of a class that is served as well as they are.
    recall = subject.outcome.recall.to_numpy()
    leads[~is_fair] *= _average_rivals_recall(subject.outcome) - recall >= _LEAST_GAP / 2
    # A model that finds more of a class than the forecast does is not what holds that class back.
    is_hypothetical = np.array([each.terms is Terms.EQUAL_WEIGHTS for each in contests])
    leads[is_hypothetical] *= recall <= subject.forecast.recall.to_numpy()
    best = np.argmax(leads * np.where(is_fair, 2, 1)[:, None], axis=0)
    return BetterModels([contests[place] for place in best], leads[best, np.arange(n_classes)])


def _average_rivals_recall(outcome: Outcome) -> Floats:
    """Return, for each class, the mean recall of the classes that its errors go to."""
    recall = outcome.recall.to_numpy()
    rates = outcome.confusion.to_numpy()[:, : len(recall)] * (1 - np.eye(len(recall)))
    return rates @ recall / rates.sum(axis=1).clip(min=1e-12)


def _hold_contests(subject: Subject) -> Iterator[Contest]:
    data, outcome, rows = subject.data, subject.outcome, subject.data.order
    codes, is_right, n_classes = data.codes[rows], outcome.is_right[rows], len(data.classes)

    def judge(
        rival: str, terms: Terms, theirs: Marks | Floats, own: Marks | Floats, costs: Ints | int = 0
    ) -> Contest:
        recalls = (np.bincount(codes, hits) / np.bincount(codes) for hits in (theirs, own))
        changes = theirs.astype(float) - own
        error = _compare_by_class(changes, codes, data.blocks[rows])[1]
        # Equal costs are equal only on these rows. About as many of the false alarms differ by
        # chance as of the hits, and each has moved the threshold by about one hit.
        n_differing = np.bincount(codes, changes**2).clip(min=1)
        error *= np.sqrt(1 + np.minimum(1, 2 * costs / n_differing))
        return Contest(rival, terms, next(recalls), next(recalls), error)

    def count_false_alarms(answers: Ints) -> Ints:
        return np.bincount(answers[answers != codes], minlength=n_classes)[:n_classes]

    def hits_at(costs: Ints, proba: Floats) -> Floats:
        return hits_at_same_cost(log_scores(proba[rows]), codes, costs)

    others = dict(subject.members) if len(subject.members) > 1 else {}
    if not subject.is_forecast:
        others[FORECAST], forecast = subject.forecast.all_proba, subject.forecast.proba
        yield judge(FORECAST, Terms.AS_GIVEN, subject.forecast.is_right[rows], is_right)
        if outcome.is_graded:
            sizes = subject.training.sizes[subject.training_codes]
            costs = count_false_alarms(most_probable(forecast / sizes, data)[rows])
            hits = hits_at(costs, forecast), hits_at(costs, outcome.proba)
            yield judge(FORECAST, Terms.EQUAL_WEIGHTS, *hits, costs)
    costs = count_false_alarms(outcome.predicted[rows])
    for name, proba in others.items():
        yield judge(name, Terms.SAME_COST, hits_at(costs, proba), is_right, costs)


def find_misled(subject: Subject) -> Floats:
    """Return how much of each class's recall it clearly costs to train on the suspects."""
    data, (rows, change) = subject.data, subject.change_without_suspects
    present, codes = np.unique(data.codes[rows], return_inverse=True)
    gains, errors = np.zeros((2, len(data.classes)))
    gains[present], errors[present] = _compare_by_class(change, codes, data.blocks[rows])
    # The suspects have passed a test of their own, so one test a class is enough.
    return np.where((gains > -ndtri(0.025) * errors) & (gains >= _LEAST_GAP), gains, 0)


def find_falls(subject: Subject) -> Floats:
    """Return how much worse the forecast serves each class's test rows, or 0 if not clearly."""
    if subject.is_out_of_fold:
        return np.zeros(len(subject.data.classes))
    before, after, codes = subject.forecast_of_training, subject.forecast, subject.training_codes
    falls = before.recall.to_numpy()[codes] - after.recall.to_numpy()
    errors = np.hypot(_recall_errors(before)[codes], _recall_errors(after))
    is_clear = falls > -ndtri(_LEVEL / len(falls)) * errors
    if subject.held_out is not None:
        # A class whose rows were mostly the ones to be left out is named less often for that alone.
        is_kept, training = ~subject.held_out.leaks, subject.training
        kept = np.bincount(training.codes, is_kept) / training.sizes
        is_clear &= kept[codes] >= _LEAST_KEPT * kept.max()
    return np.where(is_clear & (falls >= _LEAST_GAP), falls, 0)


def _recall_errors(outcome: Outcome) -> Floats:
    """Read each recall's standard error off its interval, which is never of zero width."""
    table = outcome.stability.classes.reindex(outcome.recall.index)
    return (table["accuracy_high"] - table["accuracy_low"]).to_numpy() / (2 * ndtri(0.975))


def _compare_by_class(changes: Floats, codes: Ints, blocks: Ints) -> tuple[Floats, Floats]:
    """Return each class's mean change, and its standard error if there were none (McNemar)."""
    sizes = np.bincount(codes)
    variances = np.bincount(codes, changes**2) / sizes / effective_sizes(changes, codes, blocks)
    return np.bincount(codes, changes) / sizes, np.sqrt(variances)
