"""Propose rules by which a filled, empty or unusual cell marks the rows of some classes."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.special import bdtr

from .._utils import Floats, Ints, Marks
from ._leak_rules import FEWEST_ROWS, MOST_ERRORS, SIGNIFICANCE, Rule, Table, Way


def propose_marks(table: Table) -> Iterator[Rule]:
    """Yield rules such as "a row in which any of these cells is not 0 is of this class"."""
    marks, columns, ways = _list_marks(table)
    n_rows, n_classes = len(table.codes), len(table.classes)
    one_hot = sparse.csc_array(
        (np.ones(n_rows, np.int32), (table.codes, np.arange(n_rows))), shape=(n_classes, n_rows)
    )
    hits = one_hot @ marks
    # Only a mark that belongs to some classes in the whole sample can be named.
    is_gap = np.array([way in (Way.FILLED, Way.EMPTY) for way in ways], bool)
    # A mark that never varies within a class is a coarser label.
    is_coarser = np.all((hits == 0) | (hits == table.sizes[:, None]), axis=0)
    may_be_shared = is_gap | is_coarser
    owners = _find_owners(hits, table.sizes, may_be_shared)
    is_named = owners.any(axis=0) & _is_beyond_chance(hits, table.sizes, owners)
    if not is_named.any():
        return
    named = np.flatnonzero(is_named)
    marks, owners = marks[:, named], owners[:, named]

    is_picked = np.zeros_like(marks)
    for train, test in table.folds:
        sizes = np.bincount(table.codes[train], minlength=n_classes)
        errors = _mark_errors(one_hot[:, train] @ marks[train], sizes, owners)
        is_picked[test] = marks[test] & (errors <= MOST_ERRORS)

    for is_owner in np.unique(owners.T, axis=0):
        alike = np.flatnonzero((is_owner == owners.T).all(axis=1))
        # A cell that is filled is often also not 0. The mark that picks more rows stands for it.
        members: dict[int, int] = {}
        for mark in alike[np.argsort(-is_picked[:, alike].sum(axis=0), kind="stable")]:
            members.setdefault(columns[named[mark]], mark)
        used = {ways[named[mark]] for mark in members.values()}
        is_answered = is_picked[:, list(members.values())].sum(axis=1) > 0
        picked = np.bincount(table.codes, is_answered)
        (error,) = _mark_errors(picked[:, None], table.sizes, is_owner[:, None])
        yield Rule(
            columns=tuple(sorted(members)),
            way=used.pop() if len(used) == 1 else Way.ANY,
            is_answered=is_answered,
            is_right=is_answered & is_owner[table.codes],
            error=error,
            classes=tuple(np.flatnonzero(is_owner).tolist()),
        )


def _list_marks(table: Table) -> tuple[Marks, list[int], list[Way]]:
    """Return each way to mark rows by one cell: a column of marks, its source and its kind."""
    values, is_empty = table.values, np.isnan(table.values)
    ordered = np.sort(values[table.small_sample], axis=0)
    is_new = np.ones(ordered.shape, bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    places = np.arange(len(ordered))[:, None]
    run_lengths = places - np.maximum.accumulate(places * is_new, axis=0)
    usual = ordered[run_lengths.argmax(axis=0), np.arange(values.shape[1])]
    is_flag = np.sum(is_new & ~np.isnan(ordered), axis=0) == 2

    is_usual, is_zero, has_gaps = values == usual, values == 0, is_empty.any(axis=0)
    has_zero = is_zero.any(axis=0) & ~table.is_category
    has_usual = (run_lengths.max(axis=0) >= FEWEST_ROWS) & ~(has_zero & (usual == 0))
    # A count that is 0 in whole classes, and never in the others, is a flag as well.
    firsts = np.unique(table.codes, return_index=True)[1]
    is_zero_by_class = np.all(is_zero == is_zero[firsts[table.codes]], axis=0)
    kinds = [
        (Way.FILLED, ~is_empty, has_gaps),
        (Way.EMPTY, is_empty, has_gaps),
        (Way.NONZERO, ~is_zero & ~is_empty, has_zero),
        (Way.FLAG, is_zero, has_zero & is_zero_by_class & ~is_flag),
        (Way.FLAG, is_usual, is_flag),
        (Way.FLAG, ~is_usual & ~is_empty, is_flag & has_usual),
        (Way.UNUSUAL, ~is_usual & ~is_empty, ~is_flag & has_usual),
    ]
    marks = np.hstack([cells[:, applies] for _, cells, applies in kinds])
    columns = [int(column) for _, _, applies in kinds for column in np.flatnonzero(applies)]
    ways = [way for way, _, applies in kinds for _ in range(applies.sum())]
    return marks, columns, ways


def _find_owners(hits: Ints, sizes: Ints, may_be_shared: Marks) -> Marks:
    """Say for each class and mark whether the mark belongs to it, and hardly occurs elsewhere."""
    owners = np.arange(len(sizes))[:, None] == hits.argmax(axis=0)
    # Good features are often 0 in several classes, but they are not missing in just those.
    owners |= may_be_shared & (2 * hits > sizes[:, None])
    return owners & (_mark_errors(hits, sizes, owners) <= MOST_ERRORS)


def _mark_errors(hits: Ints | Floats, sizes: Ints, owners: Marks) -> Floats:
    """Return the share of marks that fall outside their owners, or would if both sides were equal.

    The worse of the two counts, as a class with nearly all rows has nearly all of any mark.
    """
    inside, outside = np.sum(hits * owners, axis=0), np.sum(hits * ~owners, axis=0)
    n_inside, n_outside = sizes @ owners, sizes @ ~owners
    strays = outside * np.maximum(1, n_inside / np.maximum(n_outside, 1))
    is_telling = (inside > 0) & (n_outside >= FEWEST_ROWS)
    return np.where(is_telling, strays / np.maximum(inside + strays, 1), 1)


def _is_beyond_chance(hits: Ints, sizes: Ints, owners: Marks) -> Marks:
    """Say which marks avoid the other classes more than the luckiest of so many would."""
    outside = np.sum(hits * ~owners, axis=0)
    by_chance = bdtr(outside, hits.sum(axis=0), sizes @ ~owners / sizes.sum())
    return np.asarray(by_chance * hits.shape[1] <= SIGNIFICANCE)
