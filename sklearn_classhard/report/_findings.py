"""Say in plain words what a study found, beginning with what makes it untrustworthy."""

import numpy as np
import pandas as pd

from .._data import LabeledData
from .._evaluation import describe_units, name_units
from .._utils import count, in_percent, join, name_some, quoted
from ._alarms import question_predictions
from ._explanations import explain_causes, give_advice
from ._overview import describe_baseline
from ._shift import list_outgrown_columns
from ._study import Study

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

_FEWEST_ROWS, _FEW_BLOCKS = 10, 3
_LEAST_MOVED = 0.1  # the share of the rows that must change class for a mix to be another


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
        "Which rows are copies": " ".join(filter(None, [_copies(study), _blanks(study)])),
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
        f"{100 * gap:.1f} points.{_overall(study)}{_mix(study)}"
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


def _mix(study: Study) -> str:
    shares = _contrast_shares(study, study.outcome.data)
    if shares is None:
        return ""
    label, share, distinct_share = shares
    return (
        f" Precision and overall accuracy hold only for this mix of classes: {label} has {share} "
        f"of the scored rows, but {distinct_share} of the distinct training rows."
    )


def _contrast_shares(study: Study, rows: LabeledData) -> tuple[str, str, str] | None:
    """Return a class with a far larger share of some rows than of the distinct training rows."""
    real = study.subject.real_training
    natural = pd.Series(real.labels[real.distinct]).value_counts(normalize=True).sort_index()
    shares = pd.Series(rows.sizes / len(rows), rows.classes).reindex(natural.index, fill_value=0)
    surplus = (shares - natural).clip(lower=0)
    by_chance = np.sqrt(natural * (1 - natural) / len(rows)).sum()
    if surplus.sum() < _LEAST_MOVED + by_chance:
        return None
    label = surplus.idxmax()
    return quoted(label), in_percent(shares.loc[label]), in_percent(natural.loc[label])


def _certainty(study: Study) -> str:
    if study.outcome.only_guesses:
        # A forecast's description asks for trust in the order.
        source = describe_units(study.plan) if study.is_forecast else describe_bias(study)
        return f"No ranking of the classes means anything here. {source}".strip()
    table, scored = study.outcome.stability.classes, study.outcome.data
    first, hardest = table.iloc[0], quoted(table.index[0])
    contenders = study.contenders
    n_rows = len(np.unique(scored.copies[scored.labels == table.index[0]]))
    n_blocks = scored.n_blocks[scored.classes == table.index[0]]
    if len(contenders) == len(table):
        verdict = "The classes are too close to rank: any of them could be the hardest."
    elif len(contenders) > 5:
        verdict = f"The hardest could be any of {len(contenders)} classes."
    elif len(contenders) > 1:
        verdict = f"The hardest could be {join(map(quoted, contenders), 'or')}."
    elif n_rows < _FEWEST_ROWS:
        verdict = f"{hardest} has only {count(n_rows, 'distinct row')}, too few to be sure of."
    elif n_blocks == 1:
        verdict = f"{hardest} has rows in only one group, which is too little to be sure of."
    elif n_blocks <= _FEW_BLOCKS < scored.n_blocks.max():
        verdict = f"{hardest} has rows in too few {name_units(study.plan)} to be sure of."
    else:
        verdict = f"{hardest} is clearly the hardest."
    luck = ""
    if len(contenders) > 2:
        luck = ", but the lowest of several close figures tends to be too low"
    return (
        f"{verdict} The 95% interval for the accuracy of {hardest} is "
        f"{first['accuracy_low']:.1%} to {first['accuracy_high']:.1%}{luck}. {describe_bias(study)}"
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
    if study.judges_by_user and question_predictions(study):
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


def _blanks(study: Study) -> str:
    is_blank = study.plan.training.is_blank
    if not is_blank.any():
        return ""
    return (
        f"{is_blank.sum():,} rows ({in_percent(is_blank.mean())}) have the same content under "
        "different labels, as blank or filled-in rows do. They are not taken for copies, and no "
        f"model can tell them apart. The first is row {study.rows.numbers[is_blank.argmax()]}."
    )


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
    if study.is_forecast and (shares := _contrast_shares(study, study.subject.real_training)):
        label, share, distinct_share = shares
        text += (
            f" With them, {label} has {share} of the training rows, and without them "
            f"{distinct_share}. The forecast counts each row once, but the copies may sway another "
            "model as class weights do."
        )
    return text
