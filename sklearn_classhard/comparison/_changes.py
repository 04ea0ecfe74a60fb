"""Each class's change in recall, with its paired interval."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from .._data import effective_sizes
from ._answers import PairedAnswers

LEVEL = 0.05
COLUMNS = ["class", "old", "new", "change", "low", "high", "n_samples", "verdict", "was"]


def is_relabelled(rows: pd.DataFrame) -> pd.Series:
    """Mark the rows whose two labels differ. Neither of them can be taken for the truth."""
    return (
        rows["old_label"].notna()
        & rows["new_label"].notna()
        & (rows["old_label"] != rows["new_label"])
    )


class PairedChange:
    """The mean of some rows' changes in being right, and its uncertainty.

    The rows of a block count as one. As Agresti and Min (Statistics in Medicine, 2005) advise,
    half a row is added to each way in which the two can differ, so few changes give wide intervals.
    That imagined row is a whole block, or the `cohesion` share of one if a block's rows do not err
    together. `training_std` is a further standard deviation, which does not come from the scored
    rows, and `optimism` lowers the lower bounds.
    """

    def __init__(
        self,
        changes: Any,
        blocks: Any,
        weights: Any = None,
        training_std: float = 0,
        optimism: float = 0,
        cohesion: float = 1,
    ) -> None:
        weights = np.full(len(changes), 1 / len(changes)) if weights is None else weights
        self.mean, places = float(weights @ changes), np.unique(blocks, return_inverse=True)[1]
        totals, sizes = (
            np.bincount(places, weights * (changes - self.mean)),
            np.bincount(places, weights),
        )
        self.optimism = optimism
        self.freedom = max(1, len(totals) - 1)
        observed = np.sum(totals**2) * len(totals) / self.freedom
        self.error = float(np.sqrt(observed + cohesion**2 * np.mean(sizes**2) + training_std**2))

    def bound(self, chance: float) -> float:
        """Return the value that the true change is under with this chance."""
        center = self.mean - self.optimism * (chance < 0.5)
        return float(np.clip(center + stdtrit(self.freedom, chance) * self.error, -1, 1))

    def describe(self) -> dict[str, float]:
        """Return the change with its 95% interval."""
        return {
            "change": self.mean,
            "low": self.bound(LEVEL / 2),
            "high": self.bound(1 - LEVEL / 2),
        }


def list_changes(answers: PairedAnswers) -> tuple[pd.DataFrame, pd.Series, dict[Any, PairedChange]]:
    """Return a row for each class, worst change first; the mean of the classes; and the tests."""
    rows = answers.rows[~is_relabelled(answers.rows) & answers.rows["old_label"].notna()]
    rows = rows.assign(
        **{
            side: (rows[f"{side}_answer"] == rows["old_label"]).astype(float)
            for side in ("old", "new")
        }
    )
    by_class = dict(iter(rows.groupby("old_label")))
    shared = [
        label
        for label in answers.former_names
        if label in answers.new_classes and label in by_class
    ]
    if not shared:
        raise ValueError("The two versions have no class in common among the scored rows.")
    cohesions = {label: _measure_cohesion(by_class[label]) for label in shared}
    tests = {
        label: PairedChange(
            (by_class[label]["new"] - by_class[label]["old"]).to_numpy(),
            by_class[label]["block"],
            training_std=answers.training_std.get(label, 0),
            optimism=answers.optimism,
            cohesion=cohesions[label],
        )
        for label in shared
    }
    lines = []
    for label, former in answers.former_names.items():
        part = by_class.get(label, rows[:0])
        line = {
            "class": label,
            "old": part["old"].mean(),
            "n_samples": len(part),
            "verdict": "not scored",
        }
        if label in tests:
            line |= {
                "new": part["new"].mean(),
                "verdict": _judge(tests[label], len(tests)),
            } | tests[label].describe()
        elif label not in answers.new_classes:
            line["verdict"] = "removed"
        old_names = list(map(str, former))
        lines.append(line | {"was": "" if old_names == [str(label)] else " + ".join(old_names)})
    for label in sorted(answers.new_classes - set(answers.former_names), key=str):
        is_right = answers.rows["new_answer"][answers.rows["new_label"] == label] == label
        lines.append(
            {
                "class": label,
                "new": is_right.mean(),
                "n_samples": len(is_right),
                "verdict": "added",
                "was": "",
            }
        )
    table = (
        pd.DataFrame(lines, columns=COLUMNS).set_index("class").sort_values("change", kind="stable")
    )

    rows = rows[rows["old_label"].isin(shared)]
    weights = 1 / rows.groupby("old_label")["old"].transform("size").to_numpy() / len(shared)
    overall = PairedChange(
        (rows["new"] - rows["old"]).to_numpy(),
        rows["block"],
        weights,
        optimism=answers.optimism,
        cohesion=max(cohesions.values()),
    )
    return (
        table,
        pd.Series(
            {"old": weights @ rows["old"], "new": weights @ rows["new"]} | overall.describe()
        ),
        tests,
    )


def _measure_cohesion(rows: pd.DataFrame) -> float:
    """Return the share of a block of one class's rows that is worth one independent row."""
    blocks, codes = pd.factorize(rows["block"])[0], np.zeros(len(rows), np.int64)
    worth = min(effective_sizes(rows[side].to_numpy(), codes, blocks)[0] for side in ("old", "new"))
    return float(min(1, (blocks.max() + 1) / worth))


def _judge(test: PairedChange, n_classes: int) -> str:
    """Call a change clear only if so many classes would rarely show one by chance."""
    chance = LEVEL / 2 / n_classes
    if test.bound(chance) > 0:
        return "better"
    return "worse" if test.bound(1 - chance) < 0 else "no clear change"
