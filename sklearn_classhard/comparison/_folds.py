"""Give two versions the same folds. Their rows are listed together: the old, and then the added."""

import numpy as np
import pandas as pd

from .._data import (
    Folds,
    assign_folds,
    draw_by_class,
    list_nearest,
    merge_partitions,
    normalize_label,
)
from .._evaluation import follow_parents
from .._utils import Ints
from ..forecast import N_FOLDS
from ._version import Version


def share_folds(old: Version, new: Version, places: Ints, blocks: Ints) -> Folds:
    """Return folds that keep out whatever vouches for a row in either version.

    `places` says where each new row is in the list.
    """
    sides = [(old, np.arange(len(old.data))), (new, places)]
    timed = [side for side in sides if side[0].plan.ties.places is not None]
    fold_of_row = np.full(len(blocks), -1)
    leader, rows = timed[0] if timed else sides[0]
    if leader.data.folds is not None:
        fold_of_row[rows] = leader.data.folds.fold_of_row
    for version, rows in sides:
        if timed:
            fold_of_row[rows] = _follow_neighbors(version, fold_of_row[rows])
        fold_of_row[rows] = _deal_the_rest(version, rows, fold_of_row, blocks)
    for version, rows in sides:
        fold_of_row[rows] = follow_parents(fold_of_row[rows], version.plan.ties)

    is_kept_out = fold_of_row == np.arange(fold_of_row.max() + 1)[:, None]
    for fold, marks in enumerate(is_kept_out):
        if not timed:  # stretches are whole already, and their blocks only serve the intervals
            marks |= np.isin(blocks, blocks[marks])
        for version, rows in sides:
            marks[rows] |= version.plan.ties.mark_vouchers(fold_of_row[rows] == fold)
    return Folds(fold_of_row, is_kept_out)


def _follow_neighbors(version: Version, folds: Ints) -> Ints:
    """Give each row without a fold that of the nearest row with one: in time, or else in kind."""
    places, is_free = version.plan.ties.places, folds < 0
    if not is_free.any():
        return folds
    if places is not None and version.data.folds is not None:
        known = pd.Series(folds[~is_free]).groupby(places[~is_free]).first()
        nearest = known.reindex(np.unique(places), method="nearest")[places] if len(known) else None
        own = version.data.folds.fold_of_row if nearest is None else nearest.to_numpy()
        return np.where(is_free, own, folds)
    neighbors = folds[list_nearest(version.rows.inputs)[0]]
    first = neighbors[np.arange(len(folds)), np.argmax(neighbors >= 0, axis=1)]
    return np.where(is_free, first, folds)


def _deal_the_rest(version: Version, rows: Ints, fold_of_row: Ints, blocks: Ints) -> Ints:
    """Give a version's rows the fold of their block, and deal the others as a report does."""
    fold_of_block, own_blocks = np.full(blocks.max() + 1, -1), blocks[rows]
    fold_of_block[blocks[fold_of_row >= 0]] = fold_of_row[fold_of_row >= 0]
    free = version.shuffled[fold_of_block[own_blocks[version.shuffled]] < 0]
    if len(np.unique(own_blocks[free])) > 1:
        labels = version.data.class_ranks[version.data.codes]
        by_class = draw_by_class(free, labels, len(free))
        n_folds = max(2, fold_of_row.max() + 1) if (fold_of_row >= 0).any() else N_FOLDS
        fold_of_block[own_blocks[by_class]] = assign_folds(
            labels[by_class], own_blocks[by_class], n_folds
        )
    return np.where(
        fold_of_row[rows] >= 0, fold_of_row[rows], fold_of_block[own_blocks].clip(min=0)
    )


def join_blocks(old: Version, new: Version, places: Ints, n_rows: int) -> Ints:
    """Give one number to the rows that a group or a copy ties together, in either version."""
    n_old, is_added = len(old.data), places >= len(old.data)

    def extend(rows: Ints, numbers: Ints) -> Ints:
        partition = -1 - np.arange(n_rows)
        partition[rows] = numbers
        return partition

    # Stretches that are joined with groups, or with other stretches, would chain into one block.
    timed = next((each for each in (old, new) if each.plan.ties.places is not None), None)
    partitions = [
        extend(rows, each.data.blocks if timed is None or each is timed else each.data.copies)
        for each, rows in ((old, np.arange(n_old)), (new, places))
    ]
    if (
        timed is None
        and is_added.any()
        and old.rows.groups is not None
        and new.rows.groups is not None
    ):
        names = pd.concat([old.rows.groups, new.rows.groups[is_added]])
        numbers = pd.factorize(names.map(normalize_label, "ignore"))[0]
        partitions.append(extend(np.flatnonzero(numbers >= 0), numbers[numbers >= 0]))
    if is_added.any() and old.takes(new.rows):
        added = new.rows.take(np.flatnonzero(is_added))
        originals = old.plan.hold_out(added).originals
        links = np.arange(n_rows)
        links[n_old:] = np.where(originals >= 0, originals, links[n_old:])
        partitions.append(links)
    return merge_partitions(*partitions)
