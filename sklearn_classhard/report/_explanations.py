"""Put a diagnosis into words: why the classes are hard, and what to try."""

from collections.abc import Mapping
from math import ceil, log10
from typing import Any

import numpy as np
import pandas as pd

from .._utils import in_points, join, name_some, quoted
from ..datasets import Role, describe_odd_labels, holds_words
from ..diagnosis import ANSWERS, CAUSES, FEWEST_ROWS, FORECAST, ClassDiagnosis, name_slice
from ._guessing import explain_guessing
from ._study import Study

Record = Mapping[Any, Any]  # a row of one of the diagnosis's tables

_MOST_EXPLAINED = 3
_LEAST_GAP = 0.05
_SPLIT_AGAIN = (
    "Split the rows again, so that no training row vouches for a test row, and score the model "
    "anew. Other classes may then be hard, and for other reasons."
)
_TRY_THRESHOLDS = (
    "Before you collect rows, move the model's thresholds, which is free. RecallBalancer does that "
    "with a decision function too. It was not tried, as the model gave no probabilities."
)
_SETTLE_LEAKS = (
    "Settle first whether each column named above is known in time to be used. All other advice "
    "holds only if it is."
)


def list_explained(diagnosis: ClassDiagnosis) -> pd.DataFrame:
    """Return the causes of the classes that call for a remedy, hardest first.

    Classes of a few rows come last, as little can be said of them but that.
    """
    causes = diagnosis.causes_[diagnosis.causes_["remedy"] != ""]
    return causes.sort_values("rows", key=lambda sizes: sizes < FEWEST_ROWS, kind="stable")


def name_cause(cause: str) -> str:
    """Put the cause of such a class into words."""
    return CAUSES.get(cause, "not known")


def explain_causes(study: Study) -> str:
    """Give the causes of the hardest classes, and the strongest slices."""
    diagnosis = study.diagnosis
    if diagnosis is None or study.outcome.only_guesses:
        return ""
    named = list_explained(diagnosis)
    sentences = [
        f"{quoted(label)}: {name_cause(row['cause'])}. {row['evidence']}"
        for label, row in named.head(_MOST_EXPLAINED).iterrows()
    ]
    if len(named) > _MOST_EXPLAINED:
        others = named["cause"].iloc[_MOST_EXPLAINED:].value_counts()
        counted = join(f"{name_cause(cause)} ({n:,})" for cause, n in others.items())
        sentences.append(f"For the other classes, the cause is {counted}.")
    if not sentences:
        sentences.append("The errors are too few, or too uncertain, for a cause to be named.")
    said = " ".join(sentences)
    table = diagnosis.slices_
    # A rule that fails across classes need not be told again for each of them.
    is_shared = table["class"].isna()
    table = table[is_shared | ~table["rule"].isin(table.loc[is_shared, "rule"])]
    slices = [found for found in table.to_dict("records") if _name_slice(found) not in said]
    sentences += map(describe_slice, slices[:_MOST_EXPLAINED])
    if diagnosis.threshold_ is not None:
        sentences.append(_describe_threshold(diagnosis.threshold_, study.outcome.recall))
    return " ".join(sentences)


def give_advice(study: Study) -> str:
    """Number the steps to take."""
    if study.outcome.only_guesses:
        guessing = explain_guessing(study)
        offer = _offer_names(study) if guessing.wants_features else ""
        return f"{guessing.advice} {offer}".strip()
    if study.diagnosis is None:
        return _SETTLE_LEAKS if study.leaks else ""
    steps = [
        f"({number}) {text}" + (f" In Python: {code}" if code else "")
        for number, (text, code) in enumerate(list_steps(study), 1)
    ]
    return " ".join(steps) or "No remedy that was tried on held-out rows helped clearly."


def list_steps(study: Study) -> list[tuple[str, str]]:
    """Return each step in words, with its line of code. The first follows from the main cause."""
    diagnosis = study.diagnosis
    if diagnosis is None or study.outcome.only_guesses:
        return []
    steps = [
        (f"{action['advice']} {describe_gain(action, study)}", action["code"])
        for action in diagnosis.actions_.to_dict("records")
    ]
    actions, named = diagnosis.actions_["action"].tolist(), list_explained(diagnosis)
    if "collect" in actions and not study.outcome.is_graded:
        steps.insert(actions.index("collect"), (_TRY_THRESHOLDS, ""))
    if describe_odd_labels(study.data.labels):
        steps.insert(0, ("Mend the labels named above, unless they are classes of their own.", ""))
    elif len(named) and find_action(diagnosis, named.index[0]) is None:
        steps.insert(0, (f"{named['remedy'].iloc[0]} No trial has shown a gain from that.", ""))
    wants_feature = named["cause"].head(1).isin(["overlap", "label_noise"]).any()
    if wants_feature and (offer := _offer_names(study)):
        steps.append((offer, ""))
    if study.plan.is_on_test and not (study.plan.keeps_blocks and study.plan.keeps_time):
        steps.insert(0, (_SPLIT_AGAIN, ""))
    if study.leaks:
        steps.insert(0, (_SETTLE_LEAKS, ""))
    facts = diagnosis.threshold_
    has_gap = len(study.contenders) == 1 and np.ptp(study.outcome.recall) >= _LEAST_GAP
    if facts is not None and facts["is_only_threshold"] and has_gap and "balance" not in actions:
        steps.append((_advise_threshold(facts, study), ""))
    return steps


def _offer_names(study: Study) -> str:
    """Point to the words that were set aside unasked, where a better feature is wanted."""
    rows = study.rows
    groups = None if rows.groups is None else rows.groups.name
    names = [n for n in rows.columns(Role.IDENTIFIER) if n != groups and holds_words(rows.table[n])]
    if not names or not isinstance(rows.inputs, pd.DataFrame):
        return ""
    return (
        f"No model has seen {name_some(names)}, which seemed only to name the rows. If the words "
        "there may tell the classes apart, keep them (--keep). That was not tried."
    )


def _advise_threshold(facts: pd.Series, study: Study) -> str:
    """Offer the threshold that evens out two classes, where that costs more than is advised."""
    outcome = study.outcome
    return (
        f"If the two classes must be served alike, name {quoted(facts['rarer_class'])} "
        f"{_say_where(facts, outcome.recall)}. On the scored rows, "
        f"{_say_recalls(facts)}, and the overall accuracy goes from "
        f"{outcome.is_right.mean():.0%} to {facts['accuracy']:.0%}."
    )


def find_action(diagnosis: ClassDiagnosis, label: object) -> Record | None:
    """Return the first action that answers the cause of a class, and helps it."""
    answers = ANSWERS.get(diagnosis.causes_["cause"].loc[label], [])
    actions = diagnosis.actions_.to_dict("records")
    return next((a for a in actions if a["action"] in answers and label in a["classes"]), None)


def describe_gain(action: Record, study: Study) -> str:
    """Say what an action gained, for which classes, and at whose cost."""
    labels = action["classes"]
    who = "the average class" if len(labels) == len(study.outcome.recall) else name_some(labels)
    gain, low, high = (in_points(action[k]) for k in ("gain", "low", "high"))
    average = " on average" if 1 < len(labels) < len(study.outcome.recall) else ""
    text = f"{gain} points ({low} to {high}){average} for {who}. {action['price']}"
    if action["measured_on"] != FORECAST:
        return f"Expect {text}"
    if study.is_forecast:
        return f"It gives the forecast {text} Another model may gain less, or lose more."
    return f"This was not tried on {study.predictor.name}. It gives the forecast {text}"


def describe_slice(found: Record) -> str:
    """Say where a class fails, or all of them do, and by how much."""
    inside, outside = f"{found['recall_inside']:.0%}", f"{found['recall_outside']:.0%}"
    rows = _name_slice(found)
    if pd.isna(found["class"]):
        return (
            f"Across classes, the accuracy is {inside} in the {rows}, and {outside} elsewhere for "
            "the same mix of classes."
        )
    side = " There it resembles its rivals." if found["faces_rival"] else ""
    return (
        f"{quoted(found['class'])} has an accuracy of {inside} in the {rows}, and of {outside} "
        f"elsewhere.{side}"
    )


def _name_slice(found: Record) -> str:
    return name_slice(found["rows"], len(found["members"]), found["where"])


def describe_separators(found: pd.DataFrame) -> str:
    """Say what parts one pair of classes best."""
    text = f"The model tells them apart with an AUC of {found['model_auc'].iloc[0]:.2f}."
    for part in found[found["kind"] != "example"].head(3).itertuples():
        what = f"The word {quoted(part.by)}" if part.kind == "word" else quoted(part.by)
        text += f" {what} points to {quoted(part.marks)} (AUC {part.auc:.2f})."
    return text


def _describe_threshold(facts: pd.Series, recall: pd.Series) -> str:
    text = (
        f"The AUC, which is the chance that a row of each class is put in the right order, is "
        f"{facts['auc']:.2f}, and the average precision of {quoted(facts['rarer_class'])} is "
        f"{facts['average_precision']:.2f}."
    )
    if np.ptp(recall) < _LEAST_GAP:
        return text
    cost = "" if facts["is_only_threshold"] else ", which is well under their mean today"
    return (
        f"If {quoted(facts['rarer_class'])} is named {_say_where(facts, recall)}, "
        f"{_say_recalls(facts)}{cost}. {text}"
    )


def _say_recalls(facts: pd.Series) -> str:
    """Give the two recalls at the threshold. Where many rows share a score, they stay apart."""
    lower, higher = facts["recall"], facts["other_recall"]
    if higher - lower < _LEAST_GAP / 2:
        return f"both classes have an accuracy of about {lower:.0%}"
    return f"one class has an accuracy of {higher:.0%} and the other {lower:.0%}"


def _say_where(facts: pd.Series, recall: pd.Series) -> str:
    """Give the threshold for the rarer class. That of the other could round to 1."""
    is_second = facts["rarer_class"] == recall.index[1]
    threshold = facts["threshold"] if is_second else 1 - facts["threshold"]
    n_digits = 2 + ceil(-log10(max(1 - threshold, 1e-15)))  # a very sure model needs more
    return f"wherever its probability is over {threshold:.{n_digits}g}"
