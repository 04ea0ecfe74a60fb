"""Say what makes a study's figures untrustworthy."""

import numpy as np

from .._evaluation import list_alarms
from .._utils import name_some
from ..datasets import describe_odd_labels
from ._guessing import explain_guessing
from ._leak_rules import Way
from ._leaks import Leak
from ._study import WIDE_LEAD, Study

_MOST_LEAKS = 5
# As a share of the forecast's errors. On texts and images, a deep model may really make far fewer.
_FEWEST_TABLE_ERRORS, _FEWEST_OTHER_ERRORS = 0.25, 0.02


def write_alarms(study: Study) -> dict[str, str]:
    """Return a few sentences on each kind of trouble that was found."""
    of_plan = list_alarms(study.plan)
    alarms = {
        "guessing": _guessing(study),
        "leak": " ".join(map(_leak, study.leaks[:_MOST_LEAKS])),
        **of_plan,
        "folds": f"{question_predictions(study)} {of_plan.get('folds', '')}".strip(),
        "labels": " ".join(describe_odd_labels(study.data.labels)),
    }
    return {kind: text for kind, text in alarms.items() if text}


def _guessing(study: Study) -> str:
    if not study.outcome.only_guesses:
        return ""
    recall, cause = study.outcome.recall, explain_guessing(study).cause
    return (
        f"The model cannot be told from one that only guesses: the classes' mean accuracy is "
        f"{recall.mean():.1%}, where chance gives {1 / len(recall):.1%}. {cause}"
    )


def question_predictions(study: Study) -> str:
    """Question predictions for the training rows that are far better than the forecast's.

    A better model may lead by as much, so the alarm only asks.
    """
    plan, own = study.plan, study.outcome
    # Where the report has found what ties the rows, the plan's own alarm asks this.
    if plan.keeps_blocks or plan.is_on_test or (plan.trial and plan.trial.is_clear):
        return ""
    if study.lead_over_forecast < WIDE_LEAD:
        return ""
    forecast = study.subject.forecast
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
