"""Propose rules of one or two conditions, under which errors gather."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from scipy import sparse

from .._utils import Floats, Ints, Marks, Matrix
from ._conditions import Condition, RuleColumn
from ._slice_evidence import FEWEST_ROWS, Scope
from ._traits import HasTerm, Words

AnyCondition: TypeAlias = Condition | HasTerm

_N_PROPOSED = 8


@dataclass(frozen=True)
class Rule:
    """Conditions that all hold. It is the best of `n_tried` like it."""

    conditions: tuple[AnyCondition, ...]
    n_tried: int

    @property
    def seen(self) -> list[AnyCondition]:
        """The conditions on what the model sees."""
        return [c for c in self.conditions if isinstance(c, HasTerm) or c.column.is_feature]

    @property
    def kind(self) -> str:
        """The kind of slice that the rule makes."""
        return "features" if self.seen else "metadata"

    def holds(self, rows: Ints) -> Marks:
        """Test some rows."""
        return np.all([condition.holds(rows) for condition in self.conditions], axis=0)

    def describe(self) -> tuple[str, str]:
        """Return the rule, and the words that complete "the rows ..."."""
        # "where a = 1 and b = 2", "that are darker and are sharper", "where a = 1 and that are ..."
        first, *others = sorted((c.where for c in self.conditions), key=lambda w: w[:4] == "that")
        opening = first.split()[0] + " "
        where = " and ".join([first, *(other.removeprefix(opening) for other in others)])
        return " and ".join(map(str, self.conditions)), where

    def sharpen(self, scope: Scope) -> "Rule":
        """Move each limit to where it parts the errors best, and drop a needless condition."""
        conditions = list(self.conditions)
        for place, condition in enumerate(conditions):
            if isinstance(condition, HasTerm) or condition.operator not in ("<=", ">"):
                continue
            numbers = condition.column.numbers[scope.rows]
            others = [other.holds(scope.rows) for other in conditions if other is not condition]
            is_open = np.all([~np.isnan(numbers), *others], axis=0)
            limits, cells = np.unique(numbers[is_open], return_inverse=True)
            totals = [np.bincount(cells, tally) for tally in scope.tallies[is_open].T]
            below = np.cumsum(totals, axis=1, dtype=np.float64).T
            scores = scope.score(below if condition.operator == "<=" else below[-1] - below)
            # The limit may be best where it is, beyond all rows that the other condition leaves.
            current = is_open & condition.holds(scope.rows)
            if scores.max() >= scope.score_one(current):
                conditions[place] = replace(condition, number=limits[scores.argmax()])
            # A limit beyond nearly all values only leaves out the rows that have none.
            n_beyond = np.sum(is_open & ~conditions[place].holds(scope.rows))
            if n_beyond < FEWEST_ROWS <= np.sum(np.all([np.isnan(numbers), *others], axis=0)):
                conditions[place] = Condition(condition.column, "is not missing", np.nan)
        rule = replace(self, conditions=tuple(conditions))
        size = rule.holds(scope.rows).sum()
        for condition in conditions:
            # The other condition may only leave out a few rows that happen to be right.
            alone = condition.holds(scope.rows)
            if alone.sum() - size < FEWEST_ROWS and scope.score_one(alone) > 0:
                return replace(self, conditions=(condition,))
        return rule


class RuleBook:
    """All conditions on some columns and words, in a form that counts the rows of all at once.

    Each row falls into one bin of each column, and a condition covers whole bins.

    Parameters
    ----------
    columns : list of RuleColumn
        The columns.
    words : Words or None
        The texts.
    rows : ndarray
        The sorted positions of all rows that will be searched.
    """

    def __init__(self, columns: Sequence[RuleColumn], words: Words | None, rows: Ints) -> None:
        self.rows, self.conditions = rows, list[AnyCondition]()
        bins, covers, sources = [], [], list[int]()
        # Words come first, so that a word wins over a length that marks the same rows.
        if words is not None:
            terms, uses = words.tabulate(rows, FEWEST_ROWS)
            bins.append(uses)
            covers.append(sparse.eye_array(len(terms)))
            self.conditions += terms
            sources += range(len(terms))
        for column in columns:
            if conditions := column.conditions(rows, FEWEST_ROWS):
                own_bins, own_covers = _bin(column.numbers[rows], conditions)
                bins.append(own_bins)
                covers.append(own_covers)
                self.conditions += conditions
                sources += [len(sources)] * len(conditions)
        self.sources = np.array(sources)
        if self.conditions:
            self.bins = sparse.hstack(bins, format="csr", dtype=np.float64)
            self.covers = sparse.block_diag(covers, format="csr", dtype=np.float64)

    def propose(self, scope: Scope, *, in_pairs: bool) -> Iterator[tuple[float, Rule]]:
        """Yield the best rules with their scores. No two of one length begin with one column."""
        if not self.conditions:
            return
        bins = self.bins[np.searchsorted(self.rows, scope.rows)]
        totals = self.covers @ (bins.T @ scope.tallies)
        sizes, errors, expected = totals.T
        scores, n_tried = scope.score(totals), int(scope.allows(sizes).sum())
        for best in self._best_of_columns(scores):
            yield scores[best], Rule((self.conditions[best],), n_tried)
        if not in_pairs:
            return
        # A second condition is added to those under which most errors lie beyond their share.
        is_useful = (sizes >= FEWEST_ROWS) & (sizes < len(scope.rows))
        surplus = (errors - expected) / np.sqrt(sizes * (1 - sizes / len(scope.rows)) + 1)
        firsts = [self.conditions[i] for i in self._best_of_columns(surplus.round(8) * is_useful)]
        n_useful = int(is_useful.sum())
        for first in firsts:
            tallies = scope.tallies * first.holds(scope.rows)[:, None]
            scores = scope.score(self.covers @ (bins.T @ tallies))
            pair = first, self.conditions[scores.argmax()]
            # Half of the pairs are the other half reversed.
            yield scores.max(), Rule(pair, max(n_tried + 1, n_useful**2 // 2))

    def _best_of_columns(self, scores: Floats) -> Ints:
        """Return the best condition of each of the best columns or words."""
        places = np.flatnonzero(scores > 0)
        places = places[np.argsort(-scores[places], kind="stable")]
        firsts = np.unique(self.sources[places], return_index=True)[1]
        return places[np.sort(firsts)[:_N_PROPOSED]]


def _bin(numbers: Floats, conditions: list[Condition]) -> tuple[Matrix, Matrix]:
    """Return the bin of each cell of a column, and the bins that each condition covers."""
    named = np.array([condition.number for condition in conditions])
    levels = named[[condition.operator == "=" for condition in conditions]]
    # A bin ends at each limit. A level is a bin of its own, and the missing cells sort last.
    ends = np.r_[np.unique(np.r_[named[~np.isnan(named)], levels - 1]), np.inf, np.nan]
    places = np.searchsorted(ends, numbers)
    cells = np.ones(len(places), np.float32), places, np.arange(len(places) + 1)
    covers = np.array([condition.accepts(ends) for condition in conditions])
    return sparse.csr_array(cells, (len(places), len(ends))), sparse.csr_array(covers)
