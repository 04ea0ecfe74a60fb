"""Say in plain words what a study found, beginning with what makes it untrustworthy."""

import numpy as np
import pandas as pd

from .._evaluation import describe_units, list_alarms, name_units
from .._utils import count, in_percent, join, name_some, quoted
from ..datasets import describe_odd_labels
from ._explanations import explain_causes, give_advice
from ._leak_rules import Way
from ._leaks import Leak
from ._overview import describe_baseline
from ._shift import list_outgrown_columns
from ._study import WIDE_LEAD, Study

ALARMS, ADVICE = "Before you trust these figures", "What to try"
MISSING = "What is missing"
# The part of the page that holds each finding's evidence, and the words of the link to it.
EVIDENCE = {
    "Which classes are hard": ("classes-part", "See all classes"),
    "How sure that is": ("classes-part", "See the intervals"),
    "Why they are hard": ("classes-part", "Open a class"),
    "What they are confused with": ("pairs-part", "See the pairs"),
    "Which labels look wrong": ("review-part", "Go to the review"),
    "How it changes over time": ("periods-part", "See each period"),
    "How the test rows differ": ("shifts-part", "See these classes"),
    "Which rows are copies": ("copies", "See the copies"),
}

_FEWEST_ROWS, _MOST_LEAKS = 10, 5
# As a share of the forecast's errors. On texts and images, a deep model may really make far fewer.
_FEWEST_TABLE_ERRORS, _FEWEST_OTHER_ERRORS = 0.25, 0.02


def write_findings(study: Study, alarms: dict[str, str]) -> dict[str, str]:
    """Return a short paragraph under each heading that has something to say."""
    findings = {
        ALARMS: " ".join(alarms.values()),
        "Which classes are hard": _hardest(study),
        "How sure that is": _certainty(study),
        "Why they are hard": explain_causes(study),
        ADVICE: give_advice(study),
        "What they are confused with": _confusions(study),
        "Which labels look wrong": _wrong_labels(study),
        "How it changes over time": _drift(study),
        "How the test rows differ": _shifts(study),
        "Which rows are copies": _copies(study),
        MISSING: " ".join([*study.plan.omissions, *study.omissions]),
    }
    return {heading: text for heading, text in findings.items() if text}


def describe_bias(study: Study) -> str:
    """Say where the accuracies come from."""
    return f"{study.predictor.describe(study.plan)} {describe_units(study.plan)}".strip()


def _hardest(study: Study) -> str:
    accuracy = study.outcome.stability.classes["accuracy"]
    gap = accuracy.iloc[-1] - accuracy.iloc[0]
    if gap < 5e-4:
        return f"None stands out: every class has an accuracy of {accuracy.iloc[0]:.1%}."
    if study.outcome.only_guesses:
        return (
            f"That cannot be told. The accuracies run from {accuracy.iloc[0]:.1%} to "
            f"{accuracy.iloc[-1]:.1%}, but that shows only which classes the model tends to name."
        )
    hardest, easiest = (accuracy.index[accuracy == accuracy.iloc[end]] for end in (0, -1))
    text = f"{_name_ties(hardest, 'hardest')}, with an accuracy of {accuracy.iloc[0]:.1%}"
    after = accuracy.iloc[len(hardest) : min(3, len(accuracy) - len(easiest))]
    if len(after):
        text += ", followed by "
        text += join(f"{quoted(label)} ({value:.1%})" for label, value in after.items())
    return (
        f"{text}. {_name_ties(easiest, 'easiest')}, at {accuracy.iloc[-1]:.1%}: a gap of "
        f"{100 * gap:.1f} points.{_overall(study)}"
    )


def _name_ties(labels: pd.Index, place: str) -> str:
    return f"{name_some(labels)} {'is' if len(labels) == 1 else 'tie as'} {place}"


def _overall(study: Study) -> str:
    outcome = study.outcome
    label = outcome.stability.classes.index[0]
    text = f" Of all {len(outcome.data):,} scored rows, {outcome.is_right.mean():.1%} are right."
    text += describe_baseline(study)
    if np.isnan(outcome.precision.loc[label]):
        return f"{text} No row is taken for {quoted(label)}."
    return (
        f"{text} The precision of {quoted(label)} is {outcome.precision.loc[label]:.1%}, and its "
        f"F1 {outcome.f1.loc[label]:.2f}."
    )


def _certainty(study: Study) -> str:
    if study.outcome.only_guesses:
        # A forecast's description asks for trust in the order.
        source = describe_units(study.plan) if study.is_forecast else describe_bias(study)
        return f"No ranking of the classes means anything here. {source}".strip()
    table, scored = study.outcome.stability.classes, study.outcome.data
    first, hardest = table.iloc[0], quoted(table.index[0])
    contenders = study.contenders
    n_rows = len(np.unique(scored.copies[scored.labels == table.index[0]]))
    if len(contenders) == len(table):
        verdict = "The classes are too close to rank: any of them could be the hardest."
    elif len(contenders) > 5:
        verdict = f"The hardest could be any of {len(contenders)} classes."
    elif len(contenders) > 1:
        verdict = f"The hardest could be {join(map(quoted, contenders), 'or')}."
    elif n_rows < _FEWEST_ROWS:
        verdict = f"{hardest} has only {count(n_rows, 'distinct row')}, too few to be sure of."
    elif scored.n_blocks[scored.classes == table.index[0]] == 1:
        verdict = f"{hardest} has rows in only one group, which is too little to be sure of."
    else:
        verdict = f"{hardest} is clearly the hardest."
    return (
        f"{verdict} The 95% interval for the accuracy of {hardest} is "
        f"{first['accuracy_low']:.1%} to {first['accuracy_high']:.1%}. {describe_bias(study)}"
    )


def _confusions(study: Study) -> str:
    if study.outcome.only_guesses:
        return "The model does not clearly tell any class from the others."
    rivals = study.worst_rivals.reindex(study.outcome.stability.classes.index[:3]).dropna()
    if rivals.empty:
        return "None of the hardest classes is taken for one class more than for the others."
    (label, rival, rate), *others = rivals.itertuples()
    clauses = [f"{quoted(label)} is most often taken for {quoted(rival)} ({rate:.1%} of its rows)"]
    clauses += [
        f"{quoted(label)} for {quoted(rival)} ({rate:.1%})" for label, rival, rate in others
    ]
    return f"{'; '.join(clauses)}."


def _wrong_labels(study: Study) -> str:
    text = study.review.describe()
    if study.judges_by_user and _question_predictions(study):
        text += " If your model has seen these rows, it hides wrong labels: run without it."
    n_suspects = int(study.subject.is_suspect.sum()) if study.plan.is_on_test else 0
    if not n_suspects:
        return text
    return (
        f"{text} That is of the training rows. Among the test rows, {n_suspects:,} would be "
        "typical of another class, through a wrong label, chance, or a change since training. "
        "test_samples.csv marks them."
    )


def _drift(study: Study) -> str:
    periods = study.periods
    if periods is None or study.outcome.only_guesses:
        return ""
    if periods.drifting.empty:
        return "No class's accuracy differs between the periods by clearly more than chance."
    label = periods.drifting[0]
    recall = periods.reliable_recall.loc[label]
    return (
        f"The accuracy of {name_some(periods.drifting)} differs between the periods. That of "
        f"{quoted(label)} runs from {recall.min():.0%} ({recall.idxmin()}) to {recall.max():.0%} "
        f"({recall.idxmax()})."
    )


def _shifts(study: Study) -> str:
    shifts = study.shifts
    if shifts is None or shifts.empty:
        return ""
    text = (
        f"The test rows of {name_some(shifts.index)} look different from their training rows, by "
        f"more than chance. Those of {quoted(shifts.index[0])} can be told apart with an AUC of "
        f"{shifts.iloc[0]:.2f}."
    )
    before = study.subject.forecast_of_training.recall
    falls = (before - study.outcome.recall).reindex(shifts.index).dropna()
    if study.is_forecast and study.plan.is_on_test and len(falls):
        label = falls.idxmax()
        text += (
            f" The accuracy of {quoted(label)} is {before.loc[label]:.0%} on the "
            f"training rows, out of fold, and {study.outcome.recall.loc[label]:.0%} on the test "
            "rows."
        )
    test = study.plan.dataset.test
    if test and (names := list_outgrown_columns(study.rows.inputs, test.inputs)):
        text += (
            f" In {name_some(names)}, most test rows lie beyond all training rows. If such a "
            "column only tells the time, try a run without it (--drop)."
        )
    return text


def _copies(study: Study) -> str:
    copies = study.review.copies
    if copies.empty:
        return ""
    text = (
        f"{len(copies):,} rows ({in_percent(len(copies) / len(study.data))}) are copies or "
        f"near-copies of each other, in {count(copies['first'].nunique(), 'set')}."
    )
    n_conflicts = copies.loc[copies["conflicts"], "first"].nunique()
    if n_conflicts:
        text += f" In {count(n_conflicts, 'set')} the labels conflict."
    if study.plan.keeps_blocks:
        text += " No row was scored by a model that had seen another of its set."
    return text


def write_alarms(study: Study) -> dict[str, str]:
    """Return a few sentences on each kind of trouble that was found."""
    of_plan = list_alarms(study.plan)
    alarms = {
        "guessing": _guessing(study),
        "leak": " ".join(map(_leak, study.leaks[:_MOST_LEAKS])),
        **of_plan,
        "folds": f"{_question_predictions(study)} {of_plan.get('folds', '')}".strip(),
        "labels": " ".join(describe_odd_labels(study.data.labels)),
    }
    return {kind: text for kind, text in alarms.items() if text}


def _guessing(study: Study) -> str:
    if not study.outcome.only_guesses:
        return ""
    recall = study.outcome.recall
    cause = "The features say nothing about the labels, or the rows are too few to show it."
    if study.only_model_guesses:
        how = "" if study.forecast_leads else ", but too weakly for the likeliest class to show it"
        cause = (
            f"The features do tell the classes apart{how}: the forecast's mean accuracy on the "
            f"same rows is {study.subject.forecast.recall.mean():.1%}. {give_advice(study)}"
        )
    elif study.only_split_guesses:
        where = "the test rows" if study.plan.is_on_test else "the folds of cv"
        cause = (
            "In the usual folds of the training rows, the forecast does beat guessing, with "
            f"{study.subject.forecast_of_training.recall.mean():.1%}. That does not carry over to "
            f"{where}, or too few rows are scored to show it."
        )
    elif not study.is_real.all():
        cause = f"{cause} Or the made-up rows hide it, as a model may learn only to know those."
    elif study.has_too_few_units:
        cause = f"That may only be because the rows come in few {name_units(study.plan)}."
    elif study.plan.trial and study.plan.trial.is_clear:
        cause = f"What the features say does not carry over to new {name_units(study.plan)}."
    return (
        f"The model cannot be told from one that only guesses: the classes' mean accuracy is "
        f"{recall.mean():.1%}, where chance gives {1 / len(recall):.1%}. {cause}"
    )


def _question_predictions(study: Study) -> str:
    """Question predictions for the training rows that are far better than the forecast's.

    A better model may lead by as much, so the alarm only asks.
    """
    plan, own = study.plan, study.outcome
    # Where the report has found what ties the rows, the plan's own alarm asks this.
    if plan.keeps_blocks or plan.is_on_test or (plan.trial and plan.trial.is_clear):
        return ""
    forecast = study.subject.forecast
    if own.recall.mean() - forecast.recall.mean() < WIDE_LEAD:
        return ""
    opening = f"The mean accuracy of {study.predictor.name} is {own.recall.mean():.0%}, and that of"
    if plan.training.groups is not None and plan.trial is None:
        return (
            f"{opening} a forecast for new groups {forecast.recall.mean():.0%}. Unless the model's "
            "folds kept each group together, its figures are too good."
        )
    share = _FEWEST_TABLE_ERRORS if plan.training.kind == "table" else _FEWEST_OTHER_ERRORS
    if np.mean(~own.is_right) >= share * np.mean(~forecast.is_right):
        return ""
    return (
        f"{opening} the forecast {forecast.recall.mean():.0%}. Unless each prediction is from a "
        "model that was not trained on the row, its figures are too good."
    )


def _leak(leak: Leak) -> str:
    """Say what the columns decide. No cell is quoted, as it may be private."""
    is_one = len(leak.columns) == 1
    names = name_some(leak.columns, _MOST_LEAKS)
    verb, what = ("narrow", "down the label") if len(leak.labels) > 1 else ("decide", "the label")
    subject = f"The column {names} {verb}s" if is_one else f"The columns {names} together {verb}"
    # Rounded down, so that 100% means every row.
    share, accuracy = (f"{int(100 * figure)}%" for figure in (leak.share, leak.accuracy))
    if leak.labels:
        state = {
            Way.FILLED: "is filled",
            Way.EMPTY: "is empty",
            Way.NONZERO: "is not zero",
            Way.UNUSUAL: "departs from its usual value",
        }.get(leak.way, "has certain values")
        evidence = (
            f"for {share} of the rows of {name_some(leak.labels, _MOST_LEAKS)}. Of the held-out "
            f"rows in which {'it' if is_one else 'any of them'} {state}, {accuracy} belong there"
        )
    else:
        source = "its value alone" if is_one else "their difference"
        rows = "" if leak.share == 1 else f" for {share} of the rows"
        evidence = f"by {source}{rows}, with a mean accuracy of {accuracy} on held-out rows"
    is_it, it = ("Is it", "it") if is_one else ("Are they", "them")
    return (
        f"{subject} {what} {evidence}. {is_it} known in time to be used? If not, the figures "
        f"below are too good: drop {it} (--drop) and run again."
    )
