"""Say what a plan holds out or leaves out, and why."""

import numpy as np
import pandas as pd

from .._utils import count, in_percent, join, list_values
from ._candidates import FileOrder
from ._plan import EvaluationPlan
from ._trial import TRIAL_ROWS

_MANY_COPIES = 0.02


def list_alarms(plan: EvaluationPlan) -> dict[str, str]:
    """Return, by kind, what would make a score too good, and what was done about it."""
    alarms = {
        "groups": _tell_of_shared_groups(plan),
        "interpolated": _tell_of_made_up_rows(plan),
        "test_copies": _tell_of_test_copies(plan),
        "folds": _tell_of_folds(plan),
    }
    if plan.trial and plan.trial.is_clear:
        kind = plan.trial.candidate.alarm
        alarms = {kind: f"{_tell_of_trial(plan)} {alarms.pop(kind, '')}".strip()} | alarms
    return {kind: text for kind, text in alarms.items() if text}


def list_notes(plan: EvaluationPlan) -> list[str]:
    """Return what was done to the input, and which rows and classes are not scored."""
    training, (rows, data) = plan.training, plan.scored_part
    notes = list(plan.dataset.notes)
    calendar = plan.dataset.calendar
    if calendar and calendar.parts and isinstance(plan.dataset.X, pd.DataFrame):
        parts = join(part for _, part in calendar.parts.values())
        notes.append(f"The time itself is no feature, but the forecast sees its {parts}.")
    if plan.trial and not plan.trial.is_clear:
        notes.append(f"{_give_figures(plan)} That is within chance, or too little to matter.")
    if plan.test and plan.fixed is None and not plan.is_on_test and not plan.test.is_among_training:
        reason = "they are of one class"
        if not plan.test.leaves_enough:
            reason = "most training rows of a class would vouch for them"
        notes.append(f"Left out the test rows: {reason}.")
    if plan.fixed and plan.fixed.seen is None:
        n_unanswered = int(np.sum(~np.isin(rows.ids, plan.fixed.answered)))
        if n_unanswered:
            notes.append(f"Left {count(n_unanswered, 'row')} without a prediction unscored.")
    n_untested = int(np.sum(~plan.ties.is_made_up)) - len(plan.scored)
    if plan.has_own_folds and n_untested:
        notes.append(f"Left {count(n_untested, 'row')} that cv never tests unscored.")
    lone = training.classes[training.n_blocks == 1]
    if len(lone) and not plan.is_on_test:
        notes.append(
            "A class of one row, one set of copies, one group or one short period cannot be learnt "
            f"while it is held out, and is bound to come out hardest: {list_values(lone)}."
        )
    absent = np.delete(training.classes, data.codes[plan.scored])
    if len(absent):
        kind = "test rows" if plan.is_on_test else "scored rows"
        notes.append(f"Left out the classes that have no {kind}: {list_values(absent, 5)}.")
    return notes


def describe_units(plan: EvaluationPlan) -> str:
    """Say what the intervals count, unless that is rows."""
    rows, data = plan.scored_part
    groups = data.groups
    if groups is None:
        return ""
    are_groups = rows.groups is not None if plan.is_on_test else rows.times is None
    units = "groups" if are_groups else "stretches of neighbouring rows"
    n_units = len(np.unique(groups[plan.scored]))
    if n_units == len(plan.scored):
        return ""
    return f"The intervals count the {n_units:,} {units}, and not the rows."


def name_units(plan: EvaluationPlan) -> str:
    """Say what the rows come in, if they depend on each other."""
    if plan.ties.places is None:
        return "groups"
    # The order of a file may be that of time, or of anything else.
    is_order = plan.trial is not None and isinstance(plan.trial.candidate, FileOrder)
    return "periods or sources" if is_order else "periods"


def _give_figures(plan: EvaluationPlan) -> str:
    trial = plan.trial
    if trial is None:
        return ""
    new, seen = "on unseen stretches", "among shuffled rows"
    if plan.ties.places is None:
        new, seen = "on new groups", "on groups that it has seen"
    # The trial's model is small and untuned, so its level would disagree with the report's.
    fall = trial.mixed - trial.held_out
    return (
        f"In a trial on {trial.n_rows:,} rows, a forecast's mean accuracy is {100 * abs(fall):.1f} "
        f"points {'lower' if fall >= 0 else 'higher'} {new} than {seen}."
    )


def _tell_of_trial(plan: EvaluationPlan) -> str:
    trial, test = plan.trial, plan.test
    if trial is None:
        return ""
    which, units, is_kept = trial.candidate.describe(), "unseen stretches", plan.keeps_time
    opening = f"Rows {which} vouch for each other."
    if plan.ties.places is None and plan.training.groups is not None:
        units, is_kept = "new groups", plan.keeps_blocks
        groups = f"{len(np.unique(plan.training.groups[~plan.ties.is_made_up])):,} groups {which}"
        opening = f"The rows come in {groups}, and those of one group vouch for each other."
    if plan.is_on_test and test and test.is_among_training:
        action = "The test rows lie among the training rows, so the figures below are too good."
    elif plan.is_on_test and test and test.shares_group.any():
        action = ""  # the alarm goes on to tell of those groups
    elif plan.is_on_test:
        action = f"The figures below hold only if the test rows are from {units}."
    elif not is_kept:
        action = f"Unless the model was scored on {units}, the figures below are too good."
    elif test and test.is_among_training:
        action = (
            "The test rows lie among the training rows, and would score too well. So the figures "
            f"below are for {units} of the training rows."
        )
    else:
        action = f"So the figures below are for {units}."
    sentences = opening, _give_figures(plan), action, trial.candidate.describe_override()
    return " ".join(filter(None, sentences))


def _tell_of_made_up_rows(plan: EvaluationPlan) -> str:
    n_made_up = int(plan.ties.is_made_up.sum())
    if not n_made_up:
        return ""
    action = "They are not scored, and no row is scored by a model that saw rows made from it."
    if not plan.keeps_blocks:
        action = (
            "They are not scored. Unless they were made anew within each of the model's folds, the "
            "figures below are too good."
        )
    place = "lie on the line"
    if plan.are_appended:
        place = "end the input, whose order was read as evidence, and most of them lie on the line"
    return (
        f"{count(n_made_up, 'row')} ({n_made_up / len(plan.training):.0%}) {place} between "
        "two others of their class, as rows do that SMOTE has made up. Counted like any other, "
        f"they give a forecast a mean accuracy of {plan.recall_with_made_up_rows:.0%} in a trial "
        f"on {min(len(plan.training), TRIAL_ROWS):,} rows. {action}"
    )


def _tell_of_folds(plan: EvaluationPlan) -> str:
    if plan.is_on_test or plan.keeps_blocks or plan.fixed is None:
        return ""
    if plan.fixed.blocks is not None:
        return (
            "The checkpoint's run keeps the folds that it started with. They train on copies of "
            "the scored rows, or on rows of their groups, so its accuracies may be too high. Start "
            "again in a new folder to keep such rows together."
        )
    n_copied = pd.Index(plan.training.copies).duplicated(keep=False).sum()
    if n_copied < _MANY_COPIES * len(plan.training):
        return ""
    return (
        f"{n_copied:,} rows have copies. Unless your model's folds kept those together, its "
        "figures may be too good."
    )


def _tell_of_shared_groups(plan: EvaluationPlan) -> str:
    if plan.test is None or not plan.test.shares_group.any():
        return ""
    rows = count(int(plan.test.shares_group.sum()), "training row")
    return (
        f"{rows} come from groups that have test rows too, so a score on this split is too good "
        f"for new groups. {_tell_of_split(plan)}"
    )


def _tell_of_test_copies(plan: EvaluationPlan) -> str:
    n_copies = 0 if plan.test is None else int(np.sum(plan.test.originals >= 0))
    if plan.test is None or not n_copies:
        return ""
    copies = f"{count(n_copies, 'test row')} ({in_percent(n_copies / len(plan.test.data))})"
    return (
        f"The training rows hold copies of {copies}, so a score on this split is too good. "
        f"{_tell_of_split(plan)}"
    )


def _tell_of_split(plan: EvaluationPlan) -> str:
    """Say how the figures avoid the training rows that vouch for test rows."""
    if plan.test is None or not plan.is_on_test:
        return "The figures below do not use the test rows."
    if not plan.test.leaks[plan.trained].any():
        return "Those training rows were left out for the figures below."
    if plan.keeps_blocks:
        return "Those test rows are left out below."
    return "So are the figures below."
