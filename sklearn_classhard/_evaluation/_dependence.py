"""Search for the way in which rows depend on each other, by a trial of each candidate."""

import numpy as np

from .._data import LabeledData
from .._utils import Ints, Marks
from ..datasets import Dataset
from ._candidates import FileOrder
from ._features import Features
from ._file_order import list_file_order
from ._screens import list_candidates, number_values
from ._trial import Arms, Trial, make_arms
from ._versions import find_versions

_CLEARLY_MORE = 0.05


def find_dependence(rows: Dataset, data: LabeledData, features: Features) -> Trial | None:
    """Return the trial in which the recall fell furthest, if it clearly fell in any.

    `data` holds the training `rows` as the models get them.
    """
    best, largest_fall = None, -np.inf
    sees_columns, known = features.sees_columns(data), dict[bytes, Marks]()
    has_trees = sees_columns and not features.is_pretrained
    for candidate in list_candidates(rows, data, sees_columns=sees_columns):
        if isinstance(candidate, FileOrder) and best:
            # The rows of a group that stand together are alike, which shows nothing new.
            firsts = _list_run_starts(best.candidate.apply(rows))
            if not list_file_order(rows.take(firsts), data.take(firsts), sees_columns=sees_columns):
                continue
        arms = make_arms(candidate, rows, data, features)
        trial = None if arms is None else _seek_fall(arms, known, best, has_trees=has_trees)
        if trial is None:
            continue
        # Earlier candidates are more definite, so a later one must leave clearly less above chance.
        fall = trial.mixed - max(trial.held_out, 1 / len(data.classes))
        if fall > largest_fall + _CLEARLY_MORE:
            best, largest_fall = trial, fall
    # Likeness alone gives the least sure groups, and any others hold a row's versions too.
    if best is None and (versions := find_versions(rows, data)):
        arms = make_arms(versions, rows, data, features)
        return None if arms is None else _seek_fall(arms, known, None, has_trees=has_trees)
    return best


def _list_run_starts(rows: Dataset) -> Ints:
    """Return the rows that are not of the same group as the row before."""
    if rows.groups is None:
        return np.arange(len(rows))
    return np.flatnonzero(np.diff(number_values(rows.groups), prepend=-1))


def _seek_fall(
    arms: Arms, known: dict[bytes, Marks], best: Trial | None, *, has_trees: bool
) -> Trial | None:
    """Return the trial if the recall clearly falls, unless it cannot beat the `best` so far.

    Mixed arms are shared through `known`.
    """

    def identify(arm: LabeledData) -> bytes:
        return arm.keys.tobytes() + arm.blocks.tobytes()

    def mark_once(arm: LabeledData) -> Marks:
        if identify(arm) not in known:
            known[identify(arm)] = arms.mark_hits(arm)
        return known[identify(arm)]

    # Most groups can be ruled out cheaply. The fall is no larger than that from a panel with
    # all columns to the kernel alone.
    if has_trees and arms.held_out.folds is None:
        after = arms.mark_kernel_hits()
        left = max(float(arms.weights @ after), 1 / len(arms.sample.classes))
        if best and left > best.held_out - _CLEARLY_MORE:
            return None
        before = mark_once(arms.sample if identify(arms.sample) in known else arms.mixed)
        if not arms.compare(before, after).is_clear:
            return None
    trial = arms.compare(mark_once(arms.mixed), arms.mark_hits(arms.held_out))
    return trial if trial.is_clear else None
