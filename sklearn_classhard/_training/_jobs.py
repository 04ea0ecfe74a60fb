"""Split an ensemble into jobs, one for each model, from the rows' values and a seed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._data import HeldOutRows, LabeledData, make_folds, take_rows
from .._utils import Floats, Ints, Rows, load_rows

Split = tuple[Ints, Ints | None]


@dataclass(frozen=True, eq=False)
class Job:
    """One model to fit: on the rows `train`, in that order, to be scored on `test`."""

    root_seed: int
    member: int
    fold: int
    seed: int
    train: Ints
    test: Ints | None  # None stands for all of the scored rows
    stacked_length: int  # the rows in an epoch if it trains in a stack, where a few may repeat
    is_stored: bool = False  # read from a checkpoint, so the seed may no longer reproduce it


@dataclass
class JobResult:
    """A job's model, and its predictions for the job's scored rows."""

    model: Any  # None if a checkpoint kept only the rest
    predicted: Ints
    proba: Floats
    epoch_hits: Ints | None = None  # epochs x classes
    dynamics: Floats | None = None  # a row for each of the job's training rows


class FoldPlan:
    """The data of a run, and how it is split.

    Models see the rows in an order that follows from the values and the member's seed, never from
    the file, so class-sorted data trains like any other.

    Parameters
    ----------
    data : LabeledData
        The training rows.
    cv : int, splitter or iterable of splits, default=None
        The folds, unless other rows are scored.
    random_state : int or None, default=0
        Seeds a splitter that shuffles without a seed.
    held_out : HeldOutRows, default=None
        Validation rows that every model is scored on.
    is_full : bool, default=False
        Whether every model is scored on its own training rows.
    inputs, held_out_inputs : NetRows, default=None
        What a net is given, if the rows of `data` or of `held_out` only stand in for that.
    """

    def __init__(
        self,
        data: LabeledData,
        cv: Any = None,
        random_state: Any = 0,
        held_out: HeldOutRows | None = None,
        *,
        is_full: bool = False,
        inputs: Rows = None,
        held_out_inputs: Rows = None,
    ) -> None:
        self.data, self.held_out, self.is_full = data, held_out, is_full
        self.scored = data if held_out is None else held_out.data
        self.is_out_of_fold = held_out is None and not is_full
        self.X, self.codes, self.classes = inputs or load_rows(data.X), data.codes, data.classes
        self.X_scored = self.X if held_out is None else held_out_inputs or load_rows(self.scored.X)
        self.scored_codes = self.scored.codes
        self.cv: Any = list(cv) if isinstance(cv, Iterator) else cv
        if self.is_out_of_fold and isinstance(cv, Integral):
            check_scalar(cv, "cv", Integral, min_val=2)
        self.splitter_seed = int(random_state) if isinstance(random_state, Integral) else 0

    @cached_property
    def order(self) -> Ints:
        """The rows, sorted by their values."""
        return self.data.order

    @cached_property
    def class_ranks(self) -> Ints:
        """A number for each class that does not depend on its name."""
        return self.data.class_ranks

    @property
    def members_share_folds(self) -> bool:
        """Whether all members have the same folds."""
        return not (self.is_out_of_fold and isinstance(self.cv, Integral))

    @cached_property
    def splits(self) -> list[Split]:
        """The folds of all members, if they share them."""
        if self.is_out_of_fold:
            return list(make_folds(self.data, self.cv, np.random.default_rng(self.splitter_seed)))
        train = self.order
        if self.held_out is not None:
            self.held_out.check_leaves_every_class()
            train = train[~self.held_out.leaks[train]]
        return [(train, None)]

    @cached_property
    def n_folds(self) -> int:
        """The number of jobs in a member."""
        if self.members_share_folds:
            return len(self.splits)
        return min(int(self.cv), int(self.data.blocks.max()) + 1)

    def jobs(self, member: int, root_seed: int) -> list[Job]:
        """Return a member's jobs, which do not depend on how many other members there are."""
        rng = np.random.default_rng([root_seed, member])
        splits = self.splits if self.members_share_folds else make_folds(self.data, self.cv, rng)
        jobs = []
        for fold, (train, test) in enumerate(splits):
            seed, length = int(rng.integers(2**31 - 1)), self._stacked_length(len(train))
            jobs.append(Job(root_seed, member, fold, seed, rng.permutation(train), test, length))
        return jobs

    def left_out_rows(self) -> Ints:
        """Return the training rows that no model trains on, because they would leak."""
        if self.is_out_of_fold:
            return np.empty(0, np.int64)
        ((train, _),) = self.splits
        return np.delete(np.arange(len(self.data)), train)

    def is_leaky(self, job: Job) -> bool:
        """Whether a job trains on a copy of a row that it is scored on, or on its group."""
        if job.test is None:
            return self.held_out is not None and bool(self.held_out.leaks[job.train].any())
        blocks = self.data.blocks
        return bool(np.isin(blocks[job.test], blocks[job.train]).any())

    def test_data(self, job: Job) -> tuple[Rows, Ints]:
        """Return the rows that a job is scored on, and their codes."""
        if job.test is None:
            return self.X_scored, self.scored_codes
        return take_rows(self.X, job.test), self.codes[job.test]

    def in_order(self, rows: Ints) -> Ints:
        """Sort row numbers by the rows' values."""
        return self.order[np.isin(self.order, rows)]

    def _stacked_length(self, n_rows: int) -> int:
        """Round a number of training rows up to one of a few lengths.

        Only jobs with equally many rows can take their steps together, and groups and copies make
        folds of many sizes. So a job repeats a few of its rows, at most a tenth of the usual
        number. The lengths do not depend on the other jobs.
        """
        if not self.is_out_of_fold or self._largest_block == 1:
            return n_rows
        usual = len(self.data) * (self.n_folds - 1) // self.n_folds
        step = max(1, min(4 * self._largest_block, usual // 10))
        # The half step makes folds just above and below the usual size round to one length.
        base = usual + step // 2
        return base + step * ceil((n_rows - base) / step)

    @cached_property
    def _largest_block(self) -> int:
        return int(np.bincount(self.data.blocks).max())
