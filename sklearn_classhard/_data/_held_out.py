"""Validation or test rows, and the training rows that would vouch for them."""

from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._utils import Ints, Rows, list_values
from ._containers import of_labeled_rows, own_groups, split_dataset
from ._labeled import Check, LabeledData

_FEW_ROWS = 10


class HeldOutRows:
    """Rows that a model is scored on, beside the rows that it is trained on.

    Attributes
    ----------
    data : LabeledData
        The held-out rows.
    shares_group : ndarray of shape (n_training_rows,)
        Marks the training rows whose group has held-out rows too.
    """

    def __init__(self, data: LabeledData, training: LabeledData) -> None:
        self.data, self._training, self._original = data, training, data
        self.shares_group = training.shares_group_with(data)

    @classmethod
    def without_leaks(cls, data: LabeledData, training: LabeledData) -> Self:
        """Return rows for which a model may learn from every training row."""
        held_out = cls(data, training.with_groups(None))
        vars(held_out)["_copies"] = np.zeros(len(training), bool), np.full(len(data), -1)
        return held_out

    @property
    def is_copied(self) -> NDArray[np.bool_]:
        """Marks the training rows that a held-out row is a copy of."""
        return self._copies[0]

    @property
    def originals(self) -> Ints:
        """For each held-out row, a training row that it is a copy of, or -1."""
        return self._copies[1]

    @property
    def leaks(self) -> NDArray[np.bool_]:
        """Marks the training rows that a model must not see before it scores these."""
        return self.is_copied | self.shares_group

    @property
    def is_exposed(self) -> NDArray[np.bool_]:
        """Marks the held-out rows that a model of all training rows has as good as seen."""
        return (self.originals >= 0) | self._original.shares_group_with(self._training)

    @property
    def emptied_classes(self) -> NDArray[np.generic]:
        """The classes of which every training row would vouch for a held-out row."""
        return np.delete(self._training.classes, self._training.codes[~self.leaks])

    @property
    def leaves_enough(self) -> bool:
        """Whether a model of the rows that do not vouch for these can stand for one of all rows."""
        # A subclass's leaks may include made-up rows, which are no loss.
        n_lost = np.bincount(self._training.codes, self.is_copied | self.shares_group)
        are_few = n_lost <= np.maximum(self._training.sizes / 2, _FEW_ROWS)
        return bool(are_few.all()) and not len(self.emptied_classes)

    def check_leaves_every_class(self) -> None:
        """Raise unless a model can learn each class without a row that it must not see."""
        if len(self.emptied_classes):
            raise ValueError(
                f"Every training row of the classes {list_values(self.emptied_classes)} is a copy "
                "of a validation row or shares its group, so none is left to train on. Validate on "
                "other rows."
            )

    def with_rows(self, X: Rows) -> Self:
        """Return the same samples in other features. Their copies stay those of the originals."""
        derived = copy(self)
        derived.data = self.data.with_rows(X)
        return derived

    @cached_property
    def _copies(self) -> tuple[NDArray[np.bool_], Ints]:
        return self._training.find_copies_in(self._original)


def as_held_out(
    X_val: Rows, y_val: Any, groups_val: Any, training: LabeledData, check: Check
) -> HeldOutRows | None:
    """Check the validation arguments of a public call, unless an outer call has done so."""
    if isinstance(X_val, HeldOutRows):
        return X_val.with_rows(check(X_val.data.X))
    if X_val is None and y_val is None:
        if groups_val is not None:
            raise ValueError("groups_val names the groups of X_val, which is not given.")
        return None
    container = X_val
    X_val, y_val = split_dataset(container, y_val)
    groups_val = of_labeled_rows(own_groups(container, groups_val), container, y_val)
    if X_val is None or y_val is None:
        raise ValueError("X_val and y_val must be given together.")
    if training.groups is not None and groups_val is None:
        raise ValueError(
            "With X_val, groups needs groups_val, to tell which groups are on both sides. If "
            "the validation rows all come from other groups, leave groups out."
        )
    data = LabeledData(X_val, y_val, groups_val, check=check, classes=training.classes)
    if not data.sizes.all():
        absent = training.classes[data.sizes == 0]
        raise ValueError(f"y_val has no rows of the classes {list_values(absent)} to score.")
    return HeldOutRows(data, training)
