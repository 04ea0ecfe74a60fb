"""Put each class's cause into words: the evidence for it, and what it calls for."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._outcomes import Outcome
from .._utils import count, join, quoted
from ._causes import FINE_ERROR, Causes
from ._curves import ACCURACY_LOSS, FEWEST_ROWS, MORE_ROWS
from ._second_opinions import Terms
from ._slice_search import Slice
from ._subject import FORECAST

_GUESSING = "The model is not clearly better than guessing."
_UNDECIDED = (
    "The built-in patch features do not set it apart. But they miss much of the other classes too, "
    "so that shows no fault in the data.",
    "Try pretrained features (--embedding pretrained), which see far more in photographs.",
)


def list_causes(causes: Causes, *, only_guesses: bool) -> pd.DataFrame:
    """Return the table that is `ClassDiagnosis.causes_`."""
    outcome, data, shares = causes.subject.outcome, causes.subject.data, causes.shares
    codes = range(len(data.classes))
    main = ["none"] * len(codes) if only_guesses else causes.main.tolist()

    def explain(code: int) -> tuple[str, str]:
        if causes.is_undecided[code] and not only_guesses:
            return _UNDECIDED
        if main[code] == "none":
            return _GUESSING if only_guesses else _excuse(causes, code), ""
        return getattr(_Explanation(causes, code, shares.at[code, main[code]]), main[code])()

    table = pd.DataFrame({"cause": main, "recall": outcome.recall.to_numpy(), "rows": data.sizes})
    table = table.join(shares).assign(rivals=[outcome.list_rivals(code) for code in codes])
    table[["evidence", "remedy"]] = list(map(explain, codes))
    return table.set_axis(outcome.recall.index).reindex(outcome.stability.classes.index)


def name_slice(n_distinct: int, n_members: int, where: str) -> str:
    """Name a slice's rows. A report knows by these words that a cause has told of it already."""
    return f"{count(n_distinct, 'distinct row' if n_members > n_distinct else 'row')} {where}"


def _excuse(causes: Causes, code: int) -> str:
    """Say why no cause is named."""
    n_rows = causes.subject.data.sizes[code]
    n_errors = round(causes.errors[code] * n_rows)
    if causes.errors[code] <= 2 * FINE_ERROR and n_rows >= FEWEST_ROWS:
        return f"It is served well: {n_errors:,} of its {count(n_rows, 'row')} fail."
    if causes.is_easy[code] and n_rows >= FEWEST_ROWS:
        return "It is served better than the average class."
    n_blocks = causes.subject.data.n_blocks[code]
    tied = f", which form {count(n_blocks, 'independent set')}," if 2 * n_blocks <= n_rows else ""
    return f"{count(n_errors, 'error')} in {count(n_rows, 'row')}{tied} cannot show a cause."


@dataclass(frozen=True)
class _Explanation:
    """A method for each cause, which returns the evidence and the remedy for one class."""

    causes: Causes
    code: int
    share: float

    @property
    def outcome(self) -> Outcome:
        return self.causes.subject.outcome

    @property
    def label(self) -> str:
        return quoted(self.outcome.recall.index[self.code])

    @property
    def is_seldom_named(self) -> bool:
        """Whether the model names the class less often than it occurs, as a weighted one won't."""
        n_named = np.sum(self.outcome.predicted == self.code)
        return bool(n_named < self.causes.subject.data.sizes[self.code])

    @property
    def lower_threshold(self) -> str:
        """The threshold at which an outnumbered class is judged."""
        sizes, code = self.causes.curves.sizes, self.causes.subject.training_codes[self.code]
        share = sizes[code] / sizes.sum() + ACCURACY_LOSS
        return f"a threshold that names it for about {share:.0%} of the training rows"

    def label_noise(self) -> tuple[str, str]:
        subject = self.causes.subject
        fails = (subject.data.codes == self.code) & ~self.outcome.is_right
        misled = self.causes.misled[self.code]
        n_suspects = np.sum(fails & self.causes.is_suspect)
        if misled > n_suspects / subject.data.sizes[self.code]:
            return (
                f"The forecast finds {100 * misled:.0f} points more of it if it is fitted "
                "without the rows whose labels are suspect.",
                "Look at the suspects among the training rows.",
            )
        change = "" if subject.held_out is None else "a change since training, "
        return (
            f"{n_suspects:,} of its {count(fails.sum(), 'error')} are rows "
            f"that look more like another class. They are wrong labels, {change}or outcomes that "
            "come by chance or by something that the models do not see; the data cannot tell "
            "which.",
            f"Look at the suspects of {self.label}. If they are right, seek a feature that tells "
            "them apart.",
        )

    def subgroup(self) -> tuple[str, str]:
        first = next(each for each in self.causes.subgroups if each.code == self.code)
        text = (
            f"Its accuracy is {first.recall_inside:.0%} in the {self._name(first)}. Subgroups "
            f"explain {self.share:.0%} of its errors."
        )
        worst = max(
            (each for each in self.causes.slices if each.code == self.code),
            key=lambda each: len(each.rows) * (each.recall_outside - each.recall_inside),
        )
        if worst is not first:
            side = " There it resembles its rivals." if worst.faces_rival else ""
            text += (
                f" It loses most in the {self._name(worst)}, with an accuracy of "
                f"{worst.recall_inside:.0%}.{side}"
            )
        return text, f"Look at the rows of {self.label} {first.where}."

    def _name(self, found: Slice) -> str:
        return name_slice(len(found.rows), len(found.members), found.where)

    def model(self) -> tuple[str, str]:
        contest, model = self.causes.better_models.contests[self.code], self.causes.subject.model
        rival = FORECAST if contest.rival == FORECAST else f"a model with {contest.rival}"
        finds = (
            f"{rival.capitalize()} finds {contest.theirs[self.code]:.0%} of its rows and {model} "
            f"{contest.own[self.code]:.0%}"
        )
        if contest.terms is Terms.AS_GIVEN:
            return (
                f"{finds}. That may come from class weights or thresholds that favour its rivals.",
                f"Check the weights and thresholds that {model} gives {self.label}.",
            )
        remedy = f"Try another model for {self.label} before you change the data."
        if contest.terms is Terms.SAME_COST:
            return f"{finds}, when both take equally many other rows for it.", remedy
        return (
            f"With other thresholds, at which both take equally many other rows for it, {rival} "
            f"would find {contest.theirs[self.code]:.0%} of its rows and {model} "
            f"{contest.own[self.code]:.0%}.",
            remedy,
        )

    def shift(self) -> tuple[str, str]:
        subject = self.causes.subject
        before = subject.forecast_of_training.recall.iloc[subject.training_codes[self.code]]
        after = subject.forecast.recall.iloc[self.code]
        if subject.held_out is None:
            return (
                f"The forecast finds {before:.0%} of its rows in the usual folds, but only "
                f"{after:.0%} in those of cv.",
                f"Check that each split of cv has enough rows of {self.label} to train on, and "
                "rows like those that it tests. A table that is sorted by class needs shuffling.",
            )
        return (
            f"The forecast finds {before:.0%} of its training rows, out of fold, but only "
            f"{after:.0%} of its test rows. Those differ in their features or their labels, unless "
            "the training rows vouch for each other, as augmented ones do.",
            f"Find out how the test rows of {self.label} differ. If they are right, train on rows "
            "like them.",
        )

    def few_rows(self) -> tuple[str, str]:
        curves, code = self.causes.curves, self.causes.subject.training_codes[self.code]
        if self.causes.has_few_groups[self.code] and self.causes.subject.is_series:
            return (
                "Its rows lie so close together, in time or in the input, that the models which "
                "score them have seen few of them, or none.",
                f"Collect rows of {self.label} from other periods or sources.",
            )
        if self.causes.has_few_groups[self.code]:
            n_groups = self.causes.subject.real_training.n_blocks[code]
            return (
                "All its rows are in one group, so no model that scores them has seen the class."
                if n_groups == 1
                else f"Its rows come from only {n_groups} groups, and what some of them teach does "
                "not hold in the others. They are too few, or label it in different ways.",
                f"Collect rows of {self.label} from other groups.",
            )
        if self.causes.is_tiny[self.code] and self.causes.fails_by_group[self.code]:
            groups = count(self.causes.subject.real_training.n_blocks[code], "group")
            return (
                f"Its training rows come from only {groups}, too few to tell what else holds it "
                "back.",
                f"Collect rows of {self.label} from other groups.",
            )
        if self.causes.is_tiny[self.code]:
            return (
                f"It has only {count(self.causes.n_originals[self.code], 'distinct training row')}"
                ", too few to tell what else holds it back.",
                f"Collect more rows of {self.label}, or join it to another class.",
            )
        if curves.is_outnumbered[code]:
            ratio = curves.rival_sizes[code] / curves.sizes[code]
            return (
                f"It has {count(curves.sizes[code], 'distinct training row')}, and the classes "
                f"that it is taken for are typically {ratio:,.0f} times as large. More rows "
                f"and {self.lower_threshold} would repair about {curves.repairable[code]:.0%} of "
                "the forecast's errors on it.",
                f"Try more weight for {self.label}, which is free, before you collect more of it."
                if self.is_seldom_named
                else f"Collect more rows of {self.label}.",
            )
        return (
            f"The forecast's accuracy on it is still rising: {MORE_ROWS} times the rows would "
            f"repair about {curves.repairable[code]:.0%} of the forecast's errors.",
            f"Collect more rows of {self.label}.",
        )

    def overlap(self) -> tuple[str, str]:
        subject, rivals = self.causes.subject, self.outcome.list_rivals(self.code)
        rates = self.outcome.confusion.iloc[self.code]
        taken = join(f"{rates.loc[rival]:.0%} for {quoted(rival)}" for rival in rivals)
        errors = f"Of its rows, {subject.model} takes {taken}."
        curves, code = self.causes.curves, subject.training_codes[self.code]
        change = f"with {MORE_ROWS} times the rows of every class"
        others = join(map(quoted, rivals)) or "the other classes"
        remedy = f"Find a feature that tells {self.label} from {others}."
        if subject.training.kind != "table" and subject.forecaster.embedding == "auto":
            remedy = f"Try pretrained features, which may tell {self.label} from {others}."
        if curves.is_outnumbered[code]:
            change = f"with more rows and {self.lower_threshold}"
        if curves.is_outnumbered[code] and self.is_seldom_named:
            remedy = f"Try more weight for {self.label}, which its rivals outnumber. {remedy}"
        models = (
            "At the same cost to the other classes, no model of the forecast's panel does clearly "
            "better on it."
        )
        if self.causes.better_models.gains[self.code]:
            models = f"Some of that is down to the model. {self.model()[0]}"
        if self.causes.parts["shift"].iloc[self.code]:
            models = f"Some of that is down to unlike test rows. {self.shift()[0]} {models}"
        return (
            f"{errors if rivals else 'No scored class takes most of its errors.'} {models} By "
            f"its learning curve, about {1 - curves.repairable[code]:.0%} of the forecast's errors "
            f"on it would stay {change}.",
            remedy,
        )
