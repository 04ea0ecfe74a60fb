"""Decide which rows train and which are scored. `_reasons` puts the decisions into words."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .._data import LabeledData, locate_labels, renumber
from .._utils import Ints, list_values
from ..datasets import Dataset
from ._candidates import GivenTimes
from ._dependence import find_dependence
from ._features import Features
from ._folds import CV, Ties, settle_folds
from ._labeled_rows import check_size, label_rows
from ._made_up import find_made_up
from ._omissions import Omissions
from ._plan import EvaluationPlan, FixedRows
from ._stretches import cut_blocks, place_in_time
from ._trial import Trial, run_trial

_FEWEST_FRESH = 20  # test rows of a class that must be left, if most of them are to go unscored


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
