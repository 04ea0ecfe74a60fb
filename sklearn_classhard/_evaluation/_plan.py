"""Decide which rows train and which are scored. `_reasons` puts the decisions into words."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from .._data import HeldOutRows, LabeledData, locate_labels, renumber
from .._utils import Floats, Ints, list_values
from ..datasets import Dataset, Role
from ..embedding import DenseSpace
from ..forecast import ClassBiasForecaster
from ._candidates import GivenTimes
from ._dependence import find_dependence
from ._features import Features
from ._folds import CV, Ties, settle_folds
from ._labeled_rows import check_size, label_rows, name_groups
from ._made_up import find_made_up
from ._omissions import Omissions
from ._stretches import are_interleaved, cut_blocks, place_in_time
from ._test_rows import TestRows
from ._trial import Trial, run_trial, score_mixed

_FEWEST_FRESH = 20  # test rows of a class that must be left, if most of them are to go unscored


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


def make_plan(
    dataset: Dataset, features: Features, fixed: FixedRows | None = None, cv: CV | None = None
) -> EvaluationPlan:
    """Return the plan for a model that is yet to be trained, or for one whose rows are `fixed`."""
    dataset.check_has_features()
    if cv is not None and dataset.test is not None:
        raise ValueError("With test rows no folds are needed, so cv would go unused.")
    dataset = _leave_out_new_classes(dataset)
    plan = _add_test_rows(_plan_folds(dataset, features, cv))
    # Rows that were made up before the split may show it only beside a parent among the test rows.
    if plan.test and np.any((plan.test.training_parents[:, 0] >= 0) & ~plan.ties.is_made_up):
        plan = _add_test_rows(_plan_folds(dataset, features, cv, plan.test.training_parents))
    return _choose_rows(plan) if fixed is None else _follow_rows(plan, fixed)


def _add_test_rows(plan: EvaluationPlan) -> EvaluationPlan:
    rows = plan.dataset.test
    return plan if rows is None else replace(plan, test=plan.hold_out(rows))


def _leave_out_new_classes(dataset: Dataset) -> Dataset:
    """Leave out the test rows of classes that no model was taught."""
    classes = pd.unique(dataset.training.labels)
    is_new = locate_labels(dataset.labels, classes) < 0
    new = list_values(pd.unique(dataset.labels[is_new]), 5)
    if is_new.any() and is_new[dataset.is_test].all():
        raise ValueError(
            f"The test rows have the labels {new}, and the training rows {list_values(classes, 5)}."
        )
    return dataset.leave_out(is_new, f"of classes that have no training rows: {new}", "test row")


def _plan_folds(
    dataset: Dataset, features: Features, cv: CV | None, more_parents: Ints | int = -1
) -> EvaluationPlan:
    """Find what ties the training rows together, and plan to score them out of fold."""
    dataset = features.limit_calendar(dataset)
    omissions, rows = Omissions(), dataset.training
    training = label_rows(rows, features, rows)
    check_size(training)
    found = omissions.attempt("The search for made-up rows", lambda: find_made_up(training))
    parents, are_appended = found or (np.full((len(training), 2), -1), False)
    parents = np.where(parents < 0, more_parents, parents)
    real = np.flatnonzero(parents[:, 0] < 0)
    trial = omissions.attempt(
        "The search for dependent rows",
        lambda: _try_dependence(rows.take(real), training.take(real), features),
    )
    if trial and dataset.times is None:
        dataset = features.limit_calendar(trial.candidate.apply(dataset))
        if dataset.groups is not None or dataset.roles != rows.roles:
            # Made anew, so that the column's values affect neither the order nor the copies.
            training = label_rows(dataset.training, features, dataset.training)
    times = dataset.training.times
    ties = Ties(training.blocks, parents, None if times is None else place_in_time(times))
    by_time = (
        None
        if ties.places is None
        else training.order[np.argsort(ties.places[training.order], kind="stable")]
    )
    folds, is_tested = settle_folds(training, ties, cv, features.seed, by_time)
    if ties.is_made_up.any():
        # A real row must not get the answer of a made-up near-copy, which a model can tell as such.
        copies = renumber(2 * training.copies + ties.is_made_up, training.order)
        training = training.with_structure(training.order, training.class_ranks, copies)
    if ties.places is not None:
        training = training.with_groups(cut_blocks(ties.places))
    trained, scored = np.arange(len(training)), np.flatnonzero(is_tested)
    plan = EvaluationPlan(
        dataset, features, training.with_folds(folds), ties, trial, trained, scored
    )
    has_own_folds = not isinstance(cv, int | None)
    return replace(
        plan, has_own_folds=has_own_folds, are_appended=are_appended, omissions=omissions
    )


def _try_dependence(rows: Dataset, data: LabeledData, features: Features) -> Trial | None:
    """Try the times that were given, or search if the user has given neither times nor groups."""
    if rows.times is not None:
        return run_trial(GivenTimes(rows.times.name), rows, data, features)
    return find_dependence(rows, data, features) if rows.groups is None else None


def _choose_rows(plan: EvaluationPlan) -> EvaluationPlan:
    """Score the test rows if that can be done, and keep from training all that vouches for them."""
    test = plan.test
    if test is None or not test.can_be_scored:
        return plan
    trained, scored = np.flatnonzero(~test.leaks), np.flatnonzero(~test.is_made_up)
    return replace(plan, is_on_test=True, trained=trained, scored=scored)


def _follow_rows(plan: EvaluationPlan, fixed: FixedRows) -> EvaluationPlan:
    """Score the rows that a model has answered, but for test rows that it has as good as seen."""
    dataset, test = plan.dataset, plan.test
    if fixed.seen is not None:
        plan = replace(plan, trained=np.flatnonzero(np.isin(dataset.training.ids, fixed.seen)))
    is_answered = np.isin(dataset.ids, fixed.answered)
    if test is None or not is_answered[dataset.is_test].any():
        scored = plan.scored[is_answered[~dataset.is_test][plan.scored]]
    else:
        plan = replace(plan, is_on_test=True)
        scored = np.flatnonzero(is_answered[dataset.is_test] & ~test.is_made_up)
        fresh, codes = scored[~test.is_exposed[scored]], test.data.codes
        n_all, n_fresh = (
            np.bincount(codes[each], None, codes.max() + 1) for each in (scored, fresh)
        )
        are_enough = np.all(n_fresh >= np.minimum(n_all / 2, _FEWEST_FRESH))
        if test.leaks[plan.trained].any() and are_enough:
            scored = fresh
    present = np.unique(plan.scored_part[1].labels[scored])
    if len(present) < 2:
        rows = "test rows" if plan.is_on_test else "rows with a prediction"
        raise ValueError(
            f"All {rows} that can be scored are of the class {list_values(present)}. It takes two "
            "classes to tell which is harder."
        )
    return replace(plan, scored=scored, fixed=fixed)
