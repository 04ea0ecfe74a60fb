"""The one test of rows that vouch for each other: hold them out, and see if the recall falls."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.base import clone

from .._data import LabeledData, standard_error
from .._outcomes import mean_recall, most_probable
from .._utils import Floats, Ints, Marks
from ..datasets import Dataset, is_named_like_a_code
from ..embedding import fit_space
from ..forecast import ClassBiasForecaster, Surrogate
from ._candidates import Candidate, ColumnGroups, FileOrder
from ._features import Features
from ._folds import Ties
from ._screens import number_values
from ._stretches import cut_blocks, cut_stretches, place_in_time

TRIAL_ROWS = 1200

_RUN_ROWS = 25
_LEAST_FALL, _FEW_ROWS = 0.03, 10
_N_FILTERS = 64


@dataclass(frozen=True)
class Trial:
    """A forecast's mean recall on `n_rows` rows, with a `candidate` held out and with it mixed."""

    candidate: Candidate
    n_rows: int
    held_out: float
    mixed: float
    is_clear: bool


def run_trial(
    candidate: Candidate, rows: Dataset, data: LabeledData, features: Features
) -> Trial | None:
    """Score a sample twice: with the rows that the candidate ties held out together, and not."""
    arms = make_arms(candidate, rows, data, features)
    if arms is None:
        return None
    return arms.compare(arms.mark_hits(arms.mixed), arms.mark_hits(arms.held_out))


@dataclass(frozen=True, eq=False)
class Arms:
    """The `sample` of a trial, with a `candidate` mixed and held out, and its independent units."""

    candidate: Candidate
    forecaster: ClassBiasForecaster
    sample: LabeledData
    mixed: LabeledData
    held_out: LabeledData
    units: Ints

    def mark_hits(self, arm: LabeledData) -> Marks:
        """Mark the rows of one arm that the panel gets right."""
        return _mark_hits(self.forecaster, arm)

    def mark_kernel_hits(self) -> Marks:
        """Mark the held-out rows of a table that the kernel gets right without the trees."""
        X = self.forecaster._check_rows(self.held_out.X, reset=True)
        features = self.held_out.with_rows(fit_space(X, "auto", 0).transform(X))
        return _mark_hits(clone(self.forecaster).set_params(embedding="passthrough"), features)

    def compare(self, before: Marks, after: Marks) -> Trial:
        """Return the trial that has these hits with the candidate mixed and held out."""
        shares = (before.astype(float) - after) * self.weights
        is_clear = bool(shares.sum() >= max(3 * standard_error(shares, self.units), _LEAST_FALL))
        figures = float(self.weights @ after), float(self.weights @ before)
        return Trial(self.candidate, len(self.sample), *figures, is_clear)

    @cached_property
    def weights(self) -> Floats:
        """Each row's part in the mean recall. A tiny class counts less, or its luck decides."""
        weights = 1 / (self.sample.sizes + _FEW_ROWS)[self.sample.codes]
        return weights / weights.sum()


def make_arms(
    candidate: Candidate, rows: Dataset, data: LabeledData, features: Features
) -> Arms | None:
    """Draw the sample of a trial, unless it would have only one class."""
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
    units: Ints = np.arange(len(sample))
    if applied.times is not None:
        # Mixing within each class leaves every fold with the classes that it has in the stretches.
        by_class = pd.Series(ties[chosen]).groupby(sample.class_ranks[sample.codes])
        shuffled = by_class.transform(rng.permutation)
        mixed, held_out = (
            _in_stretches(sample, each)
            for each in (shuffled.to_numpy(), ties[chosen].astype(float))
        )
        return Arms(candidate, forecaster, sample, mixed, held_out, units)
    mixed = without = sample
    if features.sees_columns(data):
        without = sample.with_rows(pd.DataFrame(applied.inputs).iloc[chosen])
    held_out = without.with_groups(ties[chosen])
    if isinstance(candidate, ColumnGroups) and not is_named_like_a_code(candidate.column):
        # A column that only behaves like an identifier may be a good feature, whose own worth is no
        # fall. An ordinary category's values may differ too, so it must fall in many of them.
        mixed, units = without, held_out.blocks
    return Arms(candidate, forecaster, sample, mixed, held_out, units)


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
    panel = Surrogate(forecaster.embedding, len(sample), forecaster.random_state)
    return most_probable(panel.fit(sample, None, is_tuned=False)[0], sample) == sample.codes


def _in_stretches(sample: LabeledData, places: Floats) -> LabeledData:
    ties = Ties(sample.copies, np.full((len(sample), 2), -1), places)
    return sample.with_groups(cut_blocks(places)).with_folds(ties.make_folds(cut_stretches(places)))


def _sample_groups(groups: Ints, data: LabeledData, rng: np.random.Generator) -> Ints:
    """Draw a few rows from each of many groups, as single rows would have no group to leak from."""
    # Equal rows would vouch for each other whichever column they share.
    rows = rng.permutation(data.unequal)
    if len(rows) <= TRIAL_ROWS:
        return rows
    numbers = pd.Series(pd.factorize(groups[rows])[0])
    is_early = numbers.groupby(numbers).cumcount() < max(10, TRIAL_ROWS / (numbers.max() + 1))
    return rows[numbers[is_early].sort_values(kind="stable").index[:TRIAL_ROWS]]


def _sample_runs(times: Floats | Ints, data: LabeledData) -> Ints:
    """Take runs of neighbouring rows from all over, as single rows would have no neighbours."""
    rows = data.distinct[np.argsort(times[data.distinct], kind="stable")]
    runs = np.arange(len(rows)) // _RUN_ROWS
    return rows[runs * TRIAL_ROWS % len(rows) < TRIAL_ROWS]
