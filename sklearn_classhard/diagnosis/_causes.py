"""Split each class's errors among their causes, and name the main one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._data import effective_sizes
from .._utils import Floats, Ints, Marks
from ._curves import FEWEST_ROWS, LearningCurves
from ._second_opinions import BetterModels, find_better_models, find_falls, find_misled
from ._slice_search import Slice
from ._subject import Subject

CAUSES = {
    "label_noise": "labels that go against the features",
    "overlap": "overlap",
    "few_rows": "too few rows",
    "subgroup": "a subgroup",
    "model": "the model",
    "shift": "unlike test rows",
}
FINE_ERROR = 0.05  # a class is not hard unless its error rate is surely above this
# Nor is it hard if its error rate is under this share of the usual one, and not high.
_EASY_SHARE, _HIGH_ERROR = 0.8, 0.5
_FEWEST_ERRORS, _ROWS_TO_SHOW_OVERLAP, _FEW_GROUPS = 5, 20, 3
_MOST_ERROR_OUTSIDE, _MOST_USUAL_ERROR = 0.3, 0.15
_CHANCE_AUC = 0.55
_LEAST_SHARE = 0.25  # of a class's errors, for a cause that is not its largest
_TESTED = ["label_noise", "subgroup", "model", "shift"]  # these have passed tests of their own


@dataclass(frozen=True, eq=False)
class Causes:
    """Why each scored class fails. Arrays go by the codes of the scored classes."""

    subject: Subject
    slices: list[Slice]
    curves: LearningCurves
    merges: pd.DataFrame

    @cached_property
    def errors(self) -> Floats:
        """Each class's error rate."""
        return 1 - self.subject.outcome.recall.to_numpy()

    @cached_property
    def better_models(self) -> BetterModels:
        """The models that serve a class clearly better."""
        return find_better_models(self.subject)

    @cached_property
    def falls(self) -> Floats:
        """How much worse the forecast serves each class's test rows, or 0 if not clearly."""
        return find_falls(self.subject)

    @cached_property
    def is_suspect(self) -> Marks:
        """Marks the suspect rows. Those of a shifted class are no evidence against the others."""
        if not self.falls.any():
            return self.subject.is_suspect
        is_suspect = self.subject.is_suspect & (self.falls > 0)[self.subject.data.codes]
        if np.sum(self.falls == 0) >= 2:
            verdicts = self.subject.judge_labels_of(np.flatnonzero(self.falls == 0))
            is_suspect[verdicts.index] = verdicts["suspect"]
        return is_suspect

    @cached_property
    def misled(self) -> Floats:
        """The share of each class's rows that fail because of suspect training labels."""
        return find_misled(self.subject)

    @cached_property
    def subgroups(self) -> list[Slice]:
        """The slices of single classes that are more than a part of an overlap."""
        of_one_class = [each for each in self.slices if each.code is not None]
        # A handful of training rows cannot cover a class, so it is bound to fail in some part.
        is_covered = self.n_originals >= _ROWS_TO_SHOW_OVERLAP
        return [each for each in of_one_class if is_covered[each.code] and self._is_apart(each)]

    @cached_property
    def has_few_groups(self) -> Marks:
        """Marks the failing classes whose rows come from too few groups or periods to learn."""
        subject, training = self.subject, self.subject.real_training
        is_few = training.n_blocks <= _FEW_GROUPS
        if training.folds is not None:  # a stretch of time holds out several blocks at once
            codes, folds = training.codes, training.folds
            seen = np.array([np.bincount(codes, ~marks) for marks in folds.is_kept_out])
            is_few |= np.bincount(codes, seen[folds.fold_of_row, codes] == 0) > training.sizes / 2
        is_few &= self.curves.sizes > training.n_blocks
        is_failing = self.errors >= _HIGH_ERROR
        return is_few[subject.training_codes] & is_failing & (subject.held_out is None)

    @cached_property
    def is_tiny(self) -> Marks:
        """Marks the classes with too few rows to show an overlap, unless a test has shown one."""
        is_merged = self._mark_pairs(self.merges)
        is_merged &= ~self.curves.is_outnumbered[self.subject.training_codes]
        return ((self.n_originals < _ROWS_TO_SHOW_OVERLAP) | self.fails_by_group) & ~is_merged

    @cached_property
    def fails_by_group(self) -> Marks:
        """Marks the classes whose few groups fail as wholes, and so are worth only a few rows."""
        subject, training = self.subject, self.subject.real_training
        if training.groups is None or subject.is_series:
            return np.zeros(len(self.errors), bool)
        hits = subject.forecast_of_training.is_right.astype(float)
        worth = effective_sizes(hits, training.codes, training.blocks)[subject.training_codes]
        return (worth < FEWEST_ROWS) & (self.n_originals >= _ROWS_TO_SHOW_OVERLAP)

    @cached_property
    def n_originals(self) -> Ints:
        """Each class's training rows, with near-copies counted once."""
        training = self.subject.real_training
        firsts = np.unique(training.copies * len(training.classes) + training.codes)
        return np.bincount(firsts % len(training.classes))[self.subject.training_codes]

    @cached_property
    def is_easy(self) -> Marks:
        """Marks the classes that fail clearly less than the usual one. Tiny ones hardly count."""
        sizes = self.subject.data.sizes
        usual = float(np.average(self.errors, weights=sizes / (sizes + 1 / FINE_ERROR)))
        return self.errors < min(_EASY_SHARE * usual, _HIGH_ERROR)

    @cached_property
    def parts(self) -> pd.DataFrame:
        """Each class's error rate in parts. Each cause takes from what those before have left."""
        subject, left = self.subject, self.errors.copy()

        def take(wanted: Floats) -> Floats:
            taken = np.clip(wanted, 0, left)
            left[:] -= taken
            return taken

        parts = {"few_rows": take(self.errors * self.has_few_groups)}
        parts["shift"] = take(self.falls)
        parts["model"] = take(self.better_models.gains)
        outside, noise = self._count_errors_outside_subgroups()
        parts["subgroup"] = take(self.errors - outside)
        parts["label_noise"] = take(noise + self.misled)
        # Rows are not expected to repair the errors that the forecast does not make.
        shared = np.minimum(left, 1 - subject.forecast.recall.to_numpy())
        # Nor are those an overlap, if the model is known to be behind.
        parts["model"] += take((left - shared) * (self.better_models.gains > 0))
        repairable = np.where(self.is_tiny, 1, self.curves.repairable[subject.training_codes])
        parts["few_rows"] += take(shared * repairable)
        return pd.DataFrame(parts | {"overlap": left})[list(CAUSES)]

    @cached_property
    def main(self) -> NDArray[np.str_]:
        """Each class's main cause, or "none"."""
        return np.where(self.is_undecided, "none", self._apparent)

    @cached_property
    def is_undecided(self) -> Marks:
        """Marks the classes whose overlap, or lack of rows, may only be that of weak features.

        Where patches miss much of the usual row's class, a deep network does far better. Only a
        pair that they cannot tell apart at all then says anything of the data.
        """
        subject = self.subject
        sees_patches = subject.training.kind == "images" and subject.forecaster.embedding == "auto"
        # In a long tail most classes are rare, and their errors say nothing of the features.
        usual_recall = np.median(subject.forecast.recall.to_numpy()[subject.data.codes])
        is_weak = sees_patches and 1 - usual_recall > _MOST_USUAL_ERROR
        is_merged = self._mark_pairs(self.merges[self.merges["auc"] <= _CHANCE_AUC])
        return np.isin(self._apparent, ["overlap", "few_rows"]) & ~is_merged & is_weak

    @cached_property
    def _apparent(self) -> NDArray[np.str_]:
        outcome, largest = self.subject.outcome, self._choose_largest()
        surely = 1 - outcome.stability.classes["accuracy_high"].reindex(outcome.recall.index)
        is_hard = (surely.to_numpy() > FINE_ERROR) & ~self.is_easy
        is_tested = np.isin(largest, _TESTED) & (self.errors >= FINE_ERROR)
        n_errors = np.round(self.errors * self.subject.data.sizes)
        has_evidence = (n_errors >= _FEWEST_ERRORS) | (largest == "few_rows")
        # A class that is well served on the whole is still not fine if it fails in a subgroup.
        otherwise = np.where(self.shares["subgroup"] > _LEAST_SHARE, "subgroup", "none")
        return np.where(
            (is_hard | is_tested | self.has_few_groups) & has_evidence, largest, otherwise
        )

    @property
    def shares(self) -> pd.DataFrame:
        """The share of each class's errors that each cause has."""
        return self.parts.div(np.where(self.errors > 0, self.errors, 1), axis=0)

    @property
    def open_shares(self) -> Floats:
        """For each training class, the share of its errors that more rows are the answer to."""
        shares = np.ones(len(self.subject.training.classes))
        shares[self.subject.training_codes] -= self.shares[_TESTED].sum(axis=1).to_numpy()
        return shares.clip(min=0.01)

    def _mark_pairs(self, pairs: pd.DataFrame) -> Marks:
        return self.subject.outcome.recall.index.isin([*pairs["first"], *pairs["second"]])

    def _is_apart(self, found: Slice) -> bool:
        """Whether a slice is a cause. Where a class fails all over, its columns only show where."""
        if found.faces_rival or found.kind != "features":
            return not found.faces_rival
        data, is_right = self.subject.data, self.subject.outcome.is_right
        is_outside = data.codes == found.code
        is_outside[found.members] = False
        return bool(np.mean(~is_right[is_outside]) <= _MOST_ERROR_OUTSIDE)

    def _choose_largest(self) -> NDArray[np.str_]:
        """Return each class's largest cause, not counting the errors that any class here makes.

        A weak model gives every class some overlap. That must not hide what is particular to one.
        """
        parts = self.parts
        particular, general = parts[_TESTED], parts[["overlap", "few_rows"]]
        values = general.to_numpy()
        background = [np.median(np.delete(values, code, axis=0), axis=0) for code in general.index]
        largest = particular.max(axis=1)
        stands_out = (largest >= (values - background).max(axis=1)) & (
            largest > _LEAST_SHARE * self.errors
        )
        chosen = np.where(stands_out, particular.idxmax(axis=1), parts.idxmax(axis=1))
        # That more rows would help is known only of the forecast, and not of a model far behind it.
        is_behind = (chosen == "few_rows") & (self.shares["model"] > _LEAST_SHARE)
        chosen = np.where(is_behind, "model", chosen)
        # The forecast's fall measures a shift. A model that falls further fails by that shift too.
        is_shifted = (chosen == "model") & (self.shares["shift"] > _LEAST_SHARE)
        return np.where(is_shifted, "shift", chosen)

    def _count_errors_outside_subgroups(self) -> tuple[Floats, Floats]:
        """Return each class's error rate outside its subgroups, and that of the suspects there."""
        data, is_suspect = self.subject.data, self.is_suspect
        is_inside = np.zeros(len(data), bool)
        for each in self.subgroups:
            rows = each.members
            is_inside[rows[~is_suspect[rows]] if each.kind == "cluster" else rows] = True
        is_outside = ~is_inside
        fails = ~self.subject.outcome.is_right & is_outside
        n_outside = np.maximum(1, np.bincount(data.codes, is_outside))
        n_errors, n_suspects = (np.bincount(data.codes, f) for f in (fails, fails & is_suspect))
        return n_errors / n_outside, n_suspects / n_outside
