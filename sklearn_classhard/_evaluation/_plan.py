"""Which rows train and which are scored, as `_planning` has decided it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from .._data import HeldOutRows, LabeledData, locate_labels
from .._utils import Floats, Ints
from ..datasets import Dataset, Role
from ..embedding import DenseSpace
from ..forecast import ClassBiasForecaster
from ._candidates import GivenTimes
from ._features import Features
from ._folds import Ties, settle_folds
from ._labeled_rows import label_rows, name_groups
from ._omissions import Omissions
from ._stretches import are_interleaved
from ._test_rows import TestRows
from ._trial import Trial, score_mixed


@dataclass(frozen=True)
class FixedRows:
    """The rows of a model that was trained before the plan was made, by their ids.

    Attributes
    ----------
    answered : ndarray
        The rows that it has answers for.
    seen : ndarray or None
        The rows that it was trained on. None stands for all training rows.
    blocks : ndarray or None
        A number for each seen row. Its folds kept the rows of one number together. None means that
        its folds are not known.
    """

    answered: Ints
    seen: Ints | None = None
    blocks: Ints | None = None


@dataclass(frozen=True, eq=False)
class EvaluationPlan:
    """Which rows train and which are scored, and the facts that decided it.

    Attributes
    ----------
    dataset : Dataset
        The rows, with the groups or times that were given or found.
    training : LabeledData
        All training rows as the models get them, with their folds if those are settled.
    ties : Ties
        Which training rows stand for each other.
    trial : Trial or None
        What holding out the times, or the groups that were found, does to the recall.
    trained : ndarray
        The positions of the training rows that a model may learn from.
    scored : ndarray
        The positions of the scored rows, among the test rows or else the training rows.
    test : TestRows or None
        All test rows, and the training rows that would vouch for them.
    is_on_test : bool
        Whether test rows are scored. Otherwise training rows are, out of fold.
    fixed : FixedRows or None
        The model's rows, if it was trained before the plan was made.
    has_own_folds : bool
        Whether the folds are those of the user's splitter.
    are_appended : bool
        Whether made-up rows are known by their place at the end of the input.
    """

    dataset: Dataset
    features: Features
    training: LabeledData
    ties: Ties
    trial: Trial | None
    trained: Ints
    scored: Ints
    test: TestRows | None = None
    is_on_test: bool = False
    fixed: FixedRows | None = None
    has_own_folds: bool = False
    are_appended: bool = False
    omissions: Omissions = field(default_factory=Omissions)

    @property
    def scored_part(self) -> tuple[Dataset, LabeledData]:
        """The rows that `scored` counts among, as the user knows them and as models get them."""
        if self.is_on_test and self.test and self.dataset.test:
            return self.dataset.test, self.test.data
        return self.dataset.training, self.training

    @cached_property
    def keeps_blocks(self) -> bool:
        """Whether no row is scored by a model that may have seen its group or a copy of it."""
        if self.test is not None and self.is_on_test:
            is_seen = self.test.leaks[self.trained].any()
            return not (is_seen and self.test.is_exposed[self.scored].any())
        if self.fixed is None:
            return True
        if self.fixed.seen is None or self.fixed.blocks is None:
            return False
        own = pd.Series(self.training.blocks, self.dataset.training.ids).reindex(self.fixed.seen)
        return bool(pd.Series(self.fixed.blocks).groupby(own.to_numpy()).nunique().max() == 1)

    @property
    def keeps_time(self) -> bool:
        """Whether the scored rows are known to lie apart in time from those that a model saw."""
        if self.test is not None and self.is_on_test:
            return not self.test.is_among_training
        folds, places = self.training.folds, self.ties.places
        if not self.has_own_folds or folds is None or places is None:
            return self.keeps_blocks
        is_tested = folds.fold_of_row == folds.fold_of_row[self.scored[0]]
        is_used = is_tested | ~folds.is_kept_out[folds.fold_of_row[self.scored[0]]]
        return not are_interleaved(places[is_used], is_tested[is_used])

    @cached_property
    def recall_with_made_up_rows(self) -> float:
        """What a forecast would score on a sample if made-up rows counted like any other."""
        return score_mixed(self.training.with_folds(None), self.features)

    @cached_property
    def space(self) -> DenseSpace:
        """The space that `embed` uses."""
        return self.features.fit_dense_space(self.drop_calendar(self.training))

    def embed(self, data: LabeledData) -> Floats:
        """Return the dense features of the networks and of the paper's measures."""
        return self.space.transform(self.drop_calendar(data).X)

    def drop_calendar(self, data: LabeledData) -> LabeledData:
        """Return some rows without the parts of the time, which are only for the forecast."""
        if self.dataset.calendar is None or not isinstance(data.X, pd.DataFrame):
            return data
        return data.with_rows(data.X[self.dataset.inputs.columns])

    def restore_time(self, rows: Dataset) -> Dataset:
        """Make the time a feature again if it was taken unasked, as a pipeline may need it."""
        candidate = self.trial and self.trial.candidate
        if self.dataset.calendar is None or not candidate or isinstance(candidate, GivenTimes):
            return rows
        return rows.with_role([candidate.column], Role.FEATURE)

    @cached_property
    def scored_test(self) -> HeldOutRows | None:
        """The test rows if they are scored, on the same terms for the forecast as for the model.

        Were it kept from rows that the model has seen, it would be no fair second opinion.
        """
        if self.test is None or not self.is_on_test:
            return None
        if self.test.leaks[self.trained].any():
            return HeldOutRows.without_leaks(self.test.data, self.training)
        return self.test

    def fit_forecaster(self) -> ClassBiasForecaster:
        """Return the forecast of the training rows, and of the test rows if those are scored."""
        forecaster = self.features.make_forecaster()
        return forecaster._fit(self.training, None, self.scored_test, will_refit=True)

    def fit_forecaster_in_usual_folds(self) -> ClassBiasForecaster:
        """Return the forecast of the training rows, in the folds that they get without `cv`."""
        training = self.training.with_folds(None)
        folds, _ = settle_folds(training, self.ties, None, self.features.seed)
        return self.features.make_forecaster()._fit(training.with_folds(folds), will_refit=True)

    def hold_out(self, rows: Dataset) -> TestRows:
        """Return other rows as the models get them, with the training rows that vouch for them."""
        own, trial, times = self.dataset.training, self.trial, None
        is_applied = rows.groups is not None or rows.times is not None
        if (
            trial
            and not is_applied
            and (trial.candidate.suits(rows) or rows.catalog is own.catalog)
        ):
            rows = trial.candidate.apply(rows)
        if own.times is not None and rows.times is not None:
            times = own.times, rows.times
        if isinstance(own.inputs, pd.DataFrame):
            rows = rows.with_features(own.inputs.columns)
        classes = self.training.classes
        new = pd.unique(rows.labels[locate_labels(rows.labels, classes) < 0])
        if len(new):
            classes = np.concatenate([classes.astype(object), new.astype(object)])
        data = label_rows(rows, self.features, own, classes)
        training = (
            self.training if own.times is None else self.training.with_groups(name_groups(own))
        )
        has_made_up_rows = bool(self.ties.is_made_up.any())
        is_series = bool(trial and trial.is_clear)
        return TestRows(
            data, training, has_made_up_rows=has_made_up_rows, times=times, is_series=is_series
        )
