"""Add up an ensemble's members, and lay the sums out as tables."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from .._training import DYNAMICS, Member, Signature, Workload
from .._validation import Floats, Ints
from ._tables import EFFECTIVE_ROWS, SCORED_ROWS, SINGLE_ROW_CLASSES


@dataclass
class Tally:
    """All that is kept of the members so far. Per-row results are summed, to bound the memory."""

    estimator: Any
    signature: Signature
    seed: int
    models: tuple[list[Any], ...] = ()
    hits: tuple[Ints, ...] = ()
    epoch_hits: tuple[Ints, ...] = ()
    row_hits: Any = 0
    proba: Any = 0
    dynamics: Any = 0

    def plus(self, member: Member, codes: Ints) -> Self:
        """Return a tally with one more member. Ctrl-C cannot leave it half added."""
        is_right = member.predicted == codes
        tally = replace(
            self,
            models=(*self.models, member.models),
            hits=(*self.hits, np.bincount(codes, is_right)),
            row_hits=self.row_hits + is_right,
            proba=self.proba + member.proba,
        )
        if member.epoch_hits is not None:
            tally.epoch_hits += (member.epoch_hits,)
            tally.dynamics = self.dynamics + member.dynamics
        return tally

    def accuracy(self, work: Workload) -> tuple[pd.DataFrame, pd.Series]:
        """Return the accuracy of each member on each class, and its mean."""
        labels, sizes = pd.Index(work.classes, name="class"), np.bincount(work.scored_codes)
        members = pd.DataFrame(self.hits / sizes, columns=labels).rename_axis("member")
        # From the counts, so that classes which are tied come out exactly equal.
        mean = pd.Series(np.sum(self.hits, 0) / (sizes * len(self.hits)), labels, name="accuracy")
        effective = self._effective_rows(work.scored_codes, mean.to_numpy())
        members.attrs = mean.attrs = {
            SCORED_ROWS: dict(zip(labels.tolist(), sizes.tolist(), strict=True)),
            EFFECTIVE_ROWS: dict(zip(labels.tolist(), effective.tolist(), strict=True)),
            SINGLE_ROW_CLASSES: labels[np.bincount(work.codes) == 1].tolist(),
        }
        return members, mean

    def mean_proba(self, work: Workload) -> Floats:
        """Return the mean probabilities of the scored rows."""
        proba = self.proba / len(self.models)
        return work.pool_duplicates(proba) if work.is_out_of_fold else proba

    def epoch_accuracy(self, work: Workload) -> pd.DataFrame | None:
        """Return each member's accuracy after each epoch, if that was recorded."""
        if not self.epoch_hits:
            return None
        accuracy = np.stack(self.epoch_hits, axis=1) / np.bincount(work.scored_codes)
        index = pd.MultiIndex.from_product(
            [range(1, len(accuracy) + 1), range(len(self.models))], names=["epoch", "member"]
        )
        labels = pd.Index(work.classes, name="class")
        return pd.DataFrame(accuracy.reshape(len(index), len(labels)), index, labels)

    def mean_dynamics(self, work: Workload) -> pd.DataFrame | None:
        """Return each training row's mean dynamics, if they were recorded."""
        if not self.epoch_hits:
            return None
        index = work.X.index if isinstance(work.X, pd.DataFrame) else None
        return pd.DataFrame(work.pool_duplicates(self.dynamics / len(self.models)), index, DYNAMICS)

    def _effective_rows(self, codes: Ints, accuracy: Floats) -> Floats:
        """How many plainly right-or-wrong rows would make each class's test set as uncertain.

        A row that only some members get right adds less to the test set's noise than one that all
        or none do. Its share of the noise is in the members' spread already.
        """
        n_members, sizes = len(self.models), np.bincount(codes)
        if n_members == 1:
            return sizes.astype(float)
        share = self.row_hits / n_members
        by_chance = np.bincount(codes, share * (1 - share)) / sizes * n_members / (n_members - 1)
        # Half a row's worth of variance on each side keeps a nearly perfect class cautious.
        total = accuracy * (1 - accuracy)
        return sizes * (total + 0.5 / sizes) / (np.maximum(total - by_chance, 0) + 0.5 / sizes)
