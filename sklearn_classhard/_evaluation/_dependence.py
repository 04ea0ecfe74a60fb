"""Find rows that vouch for each other, by one test: hold them out, and see if the recall falls."""

from dataclasses import dataclass
from math import ceil

import numpy as np
import pandas as pd

from .._data import LabeledData, standard_error
from .._outcomes import mean_recall, most_probable
from .._utils import Floats, Ints, Marks
from ..datasets import Dataset, is_named_like_a_code
from ..embedding import fit_space
from ..forecast import ClassBiasForecaster, Surrogate
from ._candidates import Candidate, ColumnGroups, FileOrder
from ._features import Features
from ._file_order import list_file_order
from ._folds import Ties
from ._screens import list_candidates, number_values
from ._stretches import cut_blocks, cut_stretches, place_in_time

TRIAL_ROWS = 1200

_RUN_ROWS = 25
_LEAST_FALL, _CLEARLY_MORE = 0.03, 0.05
_N_FILTERS = 64


@dataclass(frozen=True)
class Trial:
    """A forecast's mean recall on `n_rows` rows, with a `candidate` held out and with it mixed."""

    candidate: Candidate
    n_rows: int
    held_out: float
    mixed: float
    is_clear: bool


def find_dependence(rows: Dataset, data: LabeledData, features: Features) -> Trial | None:
    """Return the trial in which the recall fell furthest, if it clearly fell in any.

    `data` holds the training `rows` as the models get them.
    """
    best, largest_fall = None, -np.inf
    sees_columns, known = features.sees_columns(data), dict[bytes, Marks]()
    for candidate in list_candidates(rows, data, sees_columns=sees_columns):
        if isinstance(candidate, FileOrder) and best:
            # The rows of a group that stand together are alike, which shows nothing new.
            firsts = _list_run_starts(best.candidate.apply(rows))
            if not list_file_order(rows.take(firsts), data.take(firsts), sees_columns=sees_columns):
                continue
        trial = run_trial(candidate, rows, data, features, known)
        if trial is None or not trial.is_clear:
            continue
        # Earlier candidates are more definite, so a later one must leave clearly less above chance.
        fall = trial.mixed - max(trial.held_out, 1 / len(data.classes))
        if fall > largest_fall + _CLEARLY_MORE:
            best, largest_fall = trial, fall
    return best


def _list_run_starts(rows: Dataset) -> Ints:
    """Return the rows that are not of the same group as the row before."""
    if rows.groups is None:
        return np.arange(len(rows))
    return np.flatnonzero(np.diff(number_values(rows.groups), prepend=-1))


def run_trial(
    candidate: Candidate,
    rows: Dataset,
    data: LabeledData,
    features: Features,
    known: dict[bytes, Marks] | None = None,
) -> Trial | None:
    """Score a sample twice: with the rows that the candidate ties held out together, and not.

    Trials on a small table mix the same sample, and share its hits through `known`.
    """
    applied, rng = candidate.apply(rows), np.random.default_rng(features.seed)
    ties: Floats | Ints
    if applied.times is None:
        ties = groups = number_values(applied.groups)
        chosen = _sample_groups(groups, data, rng)
    else:
        ties = place_in_time(applied.times)
        chosen = _sample_runs(
            np.arange(len(data)) if isinstance(candidate, FileOrder) else ties, data
        )
    if len(np.unique(data.codes[chosen])) < 2:
        return None
    sample, forecaster = _embed_once(data.take(chosen), features)
    is_named = isinstance(candidate, ColumnGroups) and is_named_like_a_code(candidate.column)
    if applied.times is None:
        without = sample
        if features.sees_columns(data):
            without = sample.with_rows(pd.DataFrame(applied.inputs).iloc[chosen])
        # A column that only behaves like an identifier may be a good feature. Its own worth must
        # not count as a fall.
        mixed, held_out = sample if is_named else without, without.with_groups(ties[chosen])
    else:
        # Mixing within each class leaves every fold with the classes that it has in the stretches.
        shuffled = pd.Series(ties[chosen]).groupby(sample.codes).transform(rng.permutation)
        mixed, held_out = (
            _in_stretches(sample, each)
            for each in (shuffled.to_numpy(), ties[chosen].astype(float))
        )
    known, key = {} if known is None else known, mixed.keys.tobytes() + mixed.blocks.tobytes()
    if key not in known:
        known[key] = _mark_hits(forecaster, mixed)
    before, after = known[key], _mark_hits(forecaster, held_out)
    shares = (before.astype(float) - after) / sample.sizes[sample.codes] / len(sample.classes)
    # Were the rows independent, each would count. But an ordinary category's values may differ
    # too, so a column that nothing else shows to hold groups must fall in many of them.
    is_doubtful = isinstance(candidate, ColumnGroups) and not is_named
    units = held_out.blocks if is_doubtful else np.arange(len(sample))
    bar = max(3 * standard_error(shares, units), _LEAST_FALL)
    figures = mean_recall(after, sample), mean_recall(before, sample)
    return Trial(candidate, len(sample), *figures, is_clear=bool(shares.sum() >= bar))


def score_mixed(data: LabeledData, features: Features) -> float:
    """Return the mean recall of a forecast on a sample, with nothing but copies held together."""
    sample, forecaster = _embed_once(data.take(data.draw(TRIAL_ROWS, features.seed)), features)
    return mean_recall(_mark_hits(forecaster, sample), sample)


def _embed_once(sample: LabeledData, features: Features) -> tuple[LabeledData, ClassBiasForecaster]:
    """Return a sample and its forecaster. Texts and images become features only once.

    Trees, and the plain features beside pretrained ones, may be what remembers a subject or a day.
    So such a panel stays whole. A pretrained model's features are in its cache.
    """
    forecaster = features.make_forecaster()
    if features.sees_columns(sample) or features.is_pretrained:
        return sample, forecaster
    X = forecaster._check_rows(sample.X, reset=True)
    space = fit_space(X, features.embedding, features.seed, n_filters=_N_FILTERS)
    return sample.with_rows(space.transform(X)), forecaster.set_params(embedding="passthrough")


def _mark_hits(forecaster: ClassBiasForecaster, sample: LabeledData) -> Marks:
    """Mark the rows that an untuned panel gets right. So only the folds differ within a trial."""
    sample = sample.with_rows(forecaster._check_rows(sample.X, reset=True))
    panel = Surrogate(forecaster.embedding, "auto", forecaster.random_state)
    return most_probable(panel.fit(sample, None, is_tuned=False)[0], sample) == sample.codes


def _in_stretches(sample: LabeledData, places: Floats) -> LabeledData:
    ties = Ties(sample.copies, np.full((len(sample), 2), -1), places)
    return sample.with_groups(cut_blocks(places)).with_folds(ties.make_folds(cut_stretches(places)))


def _sample_groups(groups: Ints, data: LabeledData, rng: np.random.Generator) -> Ints:
    """Draw a few rows from each of many groups, as single rows would have no group to leak from."""
    # Equal rows would vouch for each other whichever column they share.
    rows = rng.permutation(data.distinct[~pd.Index(data.keys[data.distinct]).duplicated()])
    if len(rows) <= TRIAL_ROWS:
        return rows
    numbers = pd.Series(pd.factorize(groups[rows])[0])
    is_early = numbers.groupby(numbers).cumcount() < max(10, TRIAL_ROWS / (numbers.max() + 1))
    return rows[numbers[is_early].sort_values(kind="stable").index[:TRIAL_ROWS]]


def _sample_runs(times: Floats | Ints, data: LabeledData) -> Ints:
    """Take runs of neighbouring rows from all over, as single rows would have no neighbours."""
    rows = data.distinct[np.argsort(times[data.distinct], kind="stable")]
    return rows[np.arange(len(rows)) // _RUN_ROWS % ceil(len(rows) / TRIAL_ROWS) == 0]
