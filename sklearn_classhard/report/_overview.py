"""The page's first screen, as plain data: which classes fail, why, and what to do."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from .._utils import count, in_percent_range, join, name_some, quoted
from ..diagnosis import CAUSES
from ._explanations import describe_gain, find_action, list_explained
from ._study import Study

_MOST_BARS, _MOST_CARDS, _MOST_IN_MATRIX = 12, 3, 100
_LEAST_REPAIRED = 0.05  # of the errors of always naming the largest class
_LEAST_SHOWN = 0.005  # of a class's rows


@dataclass(frozen=True)
class Bar:
    """One class in the chart. `parts` holds the share of its rows that each cause loses."""

    code: int
    name: object
    accuracy: float
    low: float
    high: float
    cause: str
    parts: dict[str, float]

    @property
    def interval(self) -> str:
        """The interval of the accuracy, in words."""
        return in_percent_range(self.low, self.high)


@dataclass(frozen=True)
class Card:
    """What is known of one hard class, in sentences."""

    bar: Bar
    facts: str
    evidence: str
    action: str


def write_headline(study: Study) -> str:
    """Say in one sentence which classes fail."""
    table = study.outcome.stability.classes
    lowest, highest = table["accuracy"].iloc[[0, -1]]
    contenders = study.contenders
    if study.outcome.only_guesses:
        return "The model is not clearly better than guessing, so no class can be called hard."
    if f"{lowest:.0%}" == f"{highest:.0%}":
        return f"Every class has an accuracy of {lowest:.0%}."
    if len(contenders) == len(table):
        return f"No class stands out: their accuracies run from {lowest:.0%} to {highest:.0%}."
    if len(contenders) > 1:
        names = name_some(contenders) if len(contenders) == 2 else f"{len(contenders):,} classes"
        return (
            f"{names} are hardest, and too close to rank. The accuracies run from {lowest:.0%} to "
            f"{highest:.0%}."
        )
    return (
        f"{quoted(contenders[0])} is hardest: {lowest:.0%} of its rows are right, against "
        f"{highest:.0%} in the easiest class."
    )


def describe_scoring(study: Study) -> str:
    """Say how many rows were scored, and by which model."""
    n_rows = len(study.outcome.data)
    rows = count(n_rows, "test row" if study.plan.is_on_test else "row")
    return (
        f"{study.predictor.name.capitalize()} was scored on {rows}, and gets "
        f"{study.outcome.is_right.mean():.1%} of them right.{describe_baseline(study)}"
    )


def describe_baseline(study: Study) -> str:
    """Give the accuracy of always naming the largest class, if the model hardly improves on it."""
    outcome, data = study.outcome, study.outcome.data
    largest = np.lexsort([data.class_ranks, -data.sizes])[0]
    share = data.sizes[largest] / len(data)
    if outcome.is_right.mean() - share >= _LEAST_REPAIRED * (1 - share):
        return ""
    return f" Always answering {quoted(data.classes[largest])} would get {share:.1%}."


def list_bars(study: Study) -> list[Bar]:
    """Return the hardest classes, and last the easiest one."""
    table = study.outcome.stability.classes
    if len(table) > _MOST_BARS:
        table = table.iloc[np.r_[: _MOST_BARS - 1, -1]]
    causes = None if study.diagnosis is None else study.diagnosis.causes_.reindex(table.index)
    codes, bars = pd.Index(study.data.classes).get_indexer(table.index), []
    for place, line in enumerate(table.itertuples()):
        cause, parts = "none", {"none": 1.0}
        if causes is not None and causes["cause"].iloc[place] != "none":
            cause, parts = causes["cause"].iloc[place], causes[list(CAUSES)].iloc[place].to_dict()
        lost = {name: share * (1 - line.accuracy) for name, share in parts.items()}
        lost = {name: share for name, share in lost.items() if share >= _LEAST_SHOWN}
        ends = line.accuracy_low, line.accuracy_high
        bars.append(Bar(int(codes[place]), line.Index, line.accuracy, *ends, cause, lost))
    return bars


def list_cards(study: Study, bars: list[Bar]) -> list[Card]:
    """Return a card for each of the hardest classes that has a cause."""
    diagnosis, outcome, cards = study.diagnosis, study.outcome, list[Card]()
    if diagnosis is None:
        return cards
    by_name = {bar.name: bar for bar in bars}
    explained = [by_name[name] for name in list_explained(diagnosis).index if name in by_name]
    for bar in explained[:_MOST_CARDS]:
        line, action = diagnosis.causes_.loc[bar.name], find_action(diagnosis, bar.name)
        facts = (
            f"{bar.accuracy:.1%} of its {count(line['rows'], 'scored row')} are right "
            f"({bar.interval})."
        )
        if line["rivals"] and bar.cause != "overlap":  # whose evidence names them
            rates = outcome.confusion.loc[bar.name]
            taken = [f"{quoted(rival)} ({rates.loc[rival]:.0%})" for rival in line["rivals"]]
            facts += f" It is taken for {join(taken)}."
        advice = f"{action['advice']} {describe_gain(action, study)}" if action else line["remedy"]
        cards.append(Card(bar, facts, line["evidence"], advice))
    return cards


def describe_confusions(study: Study) -> dict[str, object]:
    """Return the most confused classes, with those that are taken for each other side by side."""
    rates = study.outcome.confusion.to_numpy()[:, : len(study.outcome.recall)]
    mutual = rates + rates.T
    np.fill_diagonal(mutual, 0)
    by_confusion = np.lexsort([study.outcome.data.class_ranks, -mutual.sum(axis=1)])
    shown = by_confusion[:_MOST_IN_MATRIX]
    distances = squareform(2 - mutual[np.ix_(shown, shown)], checks=False)
    shown = shown[leaves_list(linkage(distances, "average", optimal_ordering=True))]
    cells = rates[np.ix_(shown, shown)]
    return {
        "codes": study.subject.training_codes[shown].tolist(),
        "cells": [[int(i), int(j), round(cells[i, j], 4)] for i, j in np.argwhere(cells)],
    }
