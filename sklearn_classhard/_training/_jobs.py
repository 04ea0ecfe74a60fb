"""Split an ensemble into jobs, one a model, that follow from the rows' values and a seed."""

from copy import copy
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import check_cv
from sklearn.utils import check_scalar

from .._cluster import beside_rows
from .._lazy import is_remote, load_rows
from .._rows import as_numbers, fingerprints, order_by_value, pool_duplicates
from .._validation import Floats, Ints, Rows, take_rows

Split = tuple[Ints, Ints | None]


@dataclass(frozen=True)
class Job:
    """One model to fit: on the rows `train`, in that order, to be scored on `test`."""

    root_seed: int
    member: int
    fold: int
    seed: int
    train: Ints
    test: Ints | None  # None stands for all of the scored rows


@beside_rows
def _identify(X: Rows, codes: Ints) -> tuple[NDArray[np.uint64], Ints, Ints]:
    numbers = as_numbers(X)
    keys = fingerprints(numbers)
    order, class_ranks = order_by_value(numbers, keys, codes)
    return keys, order.astype(np.int32), class_ranks


class Workload:
    """The data of a run, and how it is split.

    Models see the rows in an order that follows from the values and the member's seed, never from
    the file, so class-sorted data trains like any other.

    Given `cv`, rows are scored out of fold. Otherwise every model trains on all of them, and is
    scored on `scored`, a pair of rows and codes.
    """

    def __init__(
        self,
        X: Rows,
        codes: Ints,
        classes: NDArray[Any],
        *,
        cv: Any = None,
        scored: tuple[Rows, Ints] | None = None,
        random_state: Any = None,
    ) -> None:
        X = load_rows(X)
        self.X, self.codes, self.classes = X, codes, classes
        self.is_out_of_fold = scored is None
        self.X_scored, self.scored_codes = scored or (X, codes)
        self.keys, self.order, self.class_ranks = _identify(X, codes)

        self.splits: list[Split] | None = None
        if not self.is_out_of_fold:
            self.splits = [(self.order, None)]
        elif isinstance(cv, Integral):
            self.n_folds = min(check_scalar(cv, "cv", Integral, min_val=2), len(codes))
        else:
            if getattr(cv, "random_state", 0) is None and getattr(cv, "shuffle", True):
                cv = copy(cv)  # left unseeded, its folds could be neither repeated nor resumed
                cv.random_state = random_state if isinstance(random_state, Integral) else 0
            self.splits = self._check_splits(cv)
        if self.splits:
            self.n_folds = len(self.splits)

    def jobs(self, member: int, root_seed: int) -> list[Job]:
        """Return a member's jobs, which do not depend on how many other members there are."""
        rng = np.random.default_rng([root_seed, member])
        return [
            Job(root_seed, member, fold, int(rng.integers(2**31 - 1)), rng.permutation(train), test)
            for fold, (train, test) in enumerate(self.splits or self._deal_folds(rng))
        ]

    def test_data(self, job: Job) -> tuple[Rows, Ints]:
        """Return the rows that a job is scored on, and their codes."""
        if job.test is None:
            return self.X_scored, self.scored_codes
        return take_rows(self.X, job.test), self.codes[job.test]

    def in_order(self, rows: Ints) -> Ints:
        """Sort row numbers by the rows' values."""
        return self.order[np.isin(self.order, rows)]

    def pool_duplicates(self, values: Floats) -> Floats:
        """Average over identical rows of one class: which of them fell where is chance."""
        return pool_duplicates(values, self.keys, self.codes)

    def _deal_folds(self, rng: np.random.Generator) -> list[Split]:
        """Deal each class round the folds like cards, which works for classes of any size."""
        shuffled = rng.permutation(self.order)
        deck = shuffled[np.argsort(self.class_ranks[self.codes[shuffled]], kind="stable")]
        folds = np.arange(len(deck)) % self.n_folds
        return [(deck[folds != fold], deck[folds == fold]) for fold in range(self.n_folds)]

    def _check_splits(self, cv: Any) -> list[Split]:
        labels = self.classes[self.codes]
        X = np.empty((len(labels), 0)) if is_remote(self.X) else self.X
        splits = list(check_cv(cv, labels, classifier=True).split(X, labels))
        tested = np.sort(np.concatenate([test for _, test in splits]))
        if not np.array_equal(tested, np.arange(len(labels))):
            raise ValueError(f"cv must test each row exactly once, as KFold does; got {cv!r}.")
        return [(self.in_order(train), np.asarray(test)) for train, test in splits]
