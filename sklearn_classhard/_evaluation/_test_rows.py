"""Test rows, and every way in which the training rows may stand for them."""

import numpy as np
import pandas as pd

from .._data import HeldOutRows, LabeledData, find_interpolated, stack_rows
from .._utils import Marks
from ._stretches import are_interleaved, cut_blocks, place_in_time

_FEWEST_STRETCHES = 10


class TestRows(HeldOutRows):
    """Held-out rows, which know of time and of made-up rows besides groups and copies.

    Attributes
    ----------
    is_made_up : ndarray of shape (n_test_rows,)
        Marks the test rows that were interpolated, and are never scored.
    training_parents : ndarray of shape (n_training_rows, 2)
        The parents of each made-up training row, or -1. In place of a test row it names itself.
    is_among_training : bool
        Whether they lie between training rows in time, and so were as good as seen.
    """

    def __init__(
        self,
        data: LabeledData,
        training: LabeledData,
        *,
        has_made_up_rows: bool,
        times: tuple[pd.Series, pd.Series] | None,
        is_series: bool,
    ) -> None:
        super().__init__(data, training)
        n_training = len(training)
        parents = np.full((n_training + len(data), 2), -1)
        if has_made_up_rows:  # they may have been made before the rows were split
            both = LabeledData(stack_rows(training.X, data.X), np.r_[training.codes, data.codes])
            parents = find_interpolated(both)
        self.is_made_up = parents[n_training:, 0] >= 0
        is_test_parent, own = parents[:n_training] >= n_training, np.arange(n_training)[:, None]
        self.training_parents = np.where(is_test_parent, own, parents[:n_training])
        self._is_child = is_test_parent.any(axis=1)
        self._is_parent = np.isin(n_training + np.arange(len(data)), parents[:n_training])
        self.is_among_training = False
        if times is not None:
            # As among the training rows, intervals count stretches, if the times are fine enough.
            stretches = cut_blocks(place_in_time(times[1]))
            if data.groups is None and stretches.max() + 1 >= _FEWEST_STRETCHES:
                self.data = data.with_groups(stretches)
            self.is_among_training = is_series and are_interleaved(
                place_in_time(pd.concat(times)), np.arange(len(parents)) >= n_training
            )

    @property
    def leaks(self) -> Marks:
        """Marks the training rows that a model must not see before it scores these."""
        return super().leaks | self._is_child

    @property
    def is_exposed(self) -> Marks:
        """Marks the test rows that a model of all training rows has as good as seen."""
        return super().is_exposed | self._is_parent

    @property
    def can_be_scored(self) -> bool:
        """Whether they can tell which class is harder, for a model that is yet to be trained."""
        has_two_classes = len(np.unique(self.data.codes[~self.is_made_up])) >= 2
        return has_two_classes and self.leaves_enough and not self.is_among_training
