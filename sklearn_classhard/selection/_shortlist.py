"""Narrow a pool down to the doubtful rows that are neither copies nor junk."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from .._data import LabeledData, as_numbers, fingerprints, stack_rows, take_rows
from .._utils import Ints, Marks, count, row_blocks
from ..datasets import Dataset

_MOST_AT_ONCE = 40_000


def list_new_rows(pool: Dataset, labelled: LabeledData) -> Ints:
    """Return one of each set of equal rows that no labelled row equals, in an order by value."""
    blocks = [np.arange(len(pool))[part] for part in row_blocks(len(pool), 8192)]
    keys = np.concatenate([fingerprints(as_numbers(take_rows(pool.inputs, b))) for b in blocks])
    # Of equal rows, the identifiers choose one, and the position only where those are equal too.
    names = pool.known_by.astype(str).assign(_=0)
    order = np.lexsort([pd.util.hash_pandas_object(names, index=False), keys])
    return order[~pd.Index(keys[order]).duplicated() & ~np.isin(keys[order], labelled.keys)]


def make_shortlist(
    ranked: Ints,
    size: int,
    mark_junk: Callable[[Ints], Marks],
    mark_copies: Callable[[Ints], Marks],
) -> tuple[Ints, list[str]]:
    """Return up to `size` rows from the front of a ranking, and notes on those that were skipped.

    Both checks are costly, so they see no more of the pool than they must.
    """
    kept, n_seen, n_junk, n_copies = ranked[:0], 0, 0, 0
    while n_seen < len(ranked) and len(kept) < 0.9 * size:
        # The steps grow, so that a pool full of junk takes few of them.
        rows = ranked[n_seen : n_seen + max(size, min(n_seen, _MOST_AT_ONCE))]
        is_junk = mark_junk(rows)
        kept = np.r_[kept, rows[~is_junk]]
        is_copy = mark_copies(kept)
        kept = kept[~is_copy]
        n_seen, n_junk = n_seen + len(rows), n_junk + int(is_junk.sum())
        n_copies += int(is_copy.sum())
    notes = [
        f"Of the {count(n_seen, 'row')} that ranked first, skipped {n_skipped:,} {reason}."
        for n_skipped, reason in ((n_copies, "as near-copies"), (n_junk, "as unlike any class"))
        if n_skipped
    ]
    if n_junk > n_seen / 2:
        notes.append(
            "If those are no junk, but come from other people, devices or times, allow them with "
            "skip_junk=False (--allow-junk)."
        )
    return kept[:size], notes


def mark_near_copies(labelled: LabeledData, pool: Dataset, rows: Ints, codes: Ints) -> Marks:
    """Mark the rows that copy a labelled or an earlier one. `codes` are their likely classes."""
    if not len(rows):
        return np.zeros(0, bool)
    both = stack_rows(labelled.X, take_rows(pool.inputs, rows))
    copies = LabeledData(both, np.r_[labelled.codes, codes]).copies
    return pd.Index(copies).duplicated()[len(labelled) :]
