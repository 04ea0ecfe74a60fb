"""Say in plain words what a study found."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..datasets import count
from ._study import Study


def write_findings(study: Study) -> dict[str, str]:
    """Return a short paragraph under each heading."""
    return {
        "Which classes are hard": _hardest(study),
        "How sure that is": _certainty(study),
        "What they are confused with": _confusions(study),
        "Which labels look wrong": _suspects(study),
        "What to try": _advice(study),
    }


def describe_bias(study: Study) -> str:
    """Say where the accuracies come from."""
    if study.settings.mode == "forecast":
        return "Accuracies are forecast without training: trust their order more than their level."
    test = " on the test rows" * study.is_scored_on_test
    if study.settings.mode == "predictions":
        return f"Accuracies are those of your model's predictions{test}."
    kind = {"lenet": "LeNet", "resnet56": "ResNet-56"}.get(study.model, "small network")
    members = count(study.settings.n_estimators, kind)
    features = " on patch features" * (study.model == "patches")
    rows = f", from a sample of {len(study.trained):,} rows" * (len(study.trained) < len(study.y))
    return f"Accuracies are those of {members}{features}, measured{test or ' out of fold'}{rows}."


def _hardest(study: Study) -> str:
    accuracy = study.stability.classes["accuracy"]
    gap = accuracy.iloc[-1] - accuracy.iloc[0]
    if gap < 5e-4:
        return f"None stands out: every class has an accuracy of {accuracy.iloc[0]:.1%}."
    after = accuracy.iloc[1 : min(3, len(accuracy) - 1)]
    follow = _join(f"{_name(label)} ({value:.1%})" for label, value in after.items())
    return (
        f"{_name(accuracy.index[0])} is hardest, with an accuracy of {accuracy.iloc[0]:.1%}"
        f"{', followed by ' + follow if follow else ''}. {_name(accuracy.index[-1])} is easiest, "
        f"at {accuracy.iloc[-1]:.1%}: a gap of {100 * gap:.1f} points."
    )


def _certainty(study: Study) -> str:
    table = study.stability.classes
    first, contenders = table.iloc[0], table.index[table["rank_low"] == 1]
    if len(contenders) == len(table):
        verdict = "The classes are too close to rank: any of them could be the hardest."
    elif len(contenders) > 1:
        named = (
            _join(map(_name, contenders), "or")
            if len(contenders) <= 5
            else f"any of {len(contenders)} classes"
        )
        verdict = f"The hardest could be {named}."
    elif (n_rows := np.sum(study.y == table.index[0])) < 10:
        verdict = f"{_name(table.index[0])} has only {count(n_rows, 'row')}, too few to be sure of."
    else:
        verdict = f"{_name(table.index[0])} is clearly the hardest."
    return (
        f"{verdict} The 95% interval for the accuracy of {_name(table.index[0])} is "
        f"{first['accuracy_low']:.1%} to {first['accuracy_high']:.1%}. {describe_bias(study)}"
    )


def _confusions(study: Study) -> str:
    rivals = study.worst_rivals.reindex(study.stability.classes.index[:3]).dropna()
    if rivals.empty:
        return "No class is mistaken for another often enough to name."
    (label, rival, rate), *others = rivals.itertuples()
    clauses = [f"{_name(label)} is most often taken for {_name(rival)} ({rate:.1%} of its rows)"]
    clauses += [f"{_name(label)} for {_name(rival)} ({rate:.1%})" for label, rival, rate in others]
    return f"{'; '.join(clauses)}."


def _suspects(study: Study) -> str:
    suspects = study.clear_suspects
    if suspects.empty:
        return "No label is clearly at odds with the rows around it."
    pairs = suspects.groupby(["label", "suggested"]).size()
    (label, suggested), n = map(_name, pairs.idxmax()), pairs.max()
    usual = f" The commonest case is {label} looking like {suggested} ({n:,} rows)." * int(n > 1)
    caveat = "Such a row is mislabelled or just unusual; only a look can tell."
    if (accuracy := np.mean(study.forecast.proba_.argmax(axis=1) == study.codes)) < 0.8:
        caveat = f"The forecast behind this is {accuracy:.0%} accurate, so many may just be hard."
    return (
        f"In {count(len(suspects), 'row')} ({len(suspects) / len(study.y):.1%}), the label is at "
        f"odds with similar rows.{usual} {caveat}"
    )


def _advice(study: Study) -> str:
    table, sizes = study.stability.classes, pd.Series(study.y).value_counts()
    hardest, size, steps = _name(table.index[0]), sizes.loc[table.index[0]], []
    if n_suspects := len(study.clear_suspects):
        steps.append(f"Check the suspect label{'s, from the top' * (n_suspects > 1)}.")
    if size < sizes.max() / 2:
        steps.append(f"Collect more of {hardest}: it has {count(size, 'row')}.")
    rival, rate = study.worst_rivals.loc[table.index[0]]
    if rate > 0.05:
        steps.append(f"Look for features or definitions that part {hardest} from {_name(rival)}.")
    if table["accuracy_low"].iloc[-1] - table["accuracy_high"].iloc[0] > 0.03:
        steps.append("To trade a little accuracy for a smaller gap, train with HardnessResampler.")
    return " ".join(steps) or "Nothing here calls for action."


def _name(label: object) -> str:
    return f"\u201c{label}\u201d"


def _join(parts: Iterable[str], word: str = "and") -> str:
    *others, last = list(parts) or [""]
    return f"{', '.join(others)} {word} {last}" if others else last
