"""Find the rows that are copies or near-copies of each other, of whatever kind they are."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from .._utils import Ints, Marks, Rows, load_rows
from ._blocks import merge_partitions, renumber
from ._images import is_image_stack
from ._near_copies import find_near_copies
from ._poses import find_posed_copies
from ._repeats import find_repeats
from ._rows import as_numbers, fingerprints, order_by_value, some_columns
from ._similarities import make_similarity
from ._text import check_texts, find_text_columns
from ._text_copies import find_rows_of_one_text, find_text_copies

_MOST_BLANKS, _BLANK_RATIO, _FEWEST_DISSENTING = 3, 5, 5


def find_copies(X: Rows, keys: NDArray[np.uint64], order: Ints, codes: Ints) -> Ints:
    """Return a number a row, from 0 up in `order`, which only copies and near-copies share."""
    sets, is_blank = _find_alike(X, keys, order, codes), mark_blank_rows(keys, codes)
    # Held out together, blank rows would all get an answer that no model of the others gives.
    return renumber(np.where(is_blank, sets.max() + 1 + np.arange(len(sets)), sets), order)


def mark_blank_rows(keys: NDArray[np.uint64], codes: Ints) -> Marks:
    """Mark the rows that stand in for missing content, as empty texts and black images do.

    Such a row, or a few of them, is far commoner than any other, and has labels of all kinds.
    Copies of one sample would share theirs, and several people's labels come with most rows.
    """
    values = pd.factorize(keys)[0]
    counts = np.bincount(values)
    is_blank = np.zeros(len(counts), bool)
    if len(counts) > _MOST_BLANKS:
        usual = max(np.sort(counts)[-_MOST_BLANKS - 1], 2 * np.median(counts[values]))
        for value in np.flatnonzero(counts >= _BLANK_RATIO * usual):
            votes = np.bincount(codes[values == value])
            by_chance = counts[value] * np.mean(codes != votes.argmax())
            is_blank[value] = counts[value] - votes.max() >= max(_FEWEST_DISSENTING, by_chance / 2)
    return is_blank[values]


def _find_alike(X: Rows, keys: NDArray[np.uint64], order: Ints, codes: Ints) -> Ints:
    X = np.asarray(X) if isinstance(X, list) else load_rows(X)
    if X.ndim == 1:
        return find_text_copies(check_texts(X), order, codes)
    values = renumber(keys.view(np.int64), order)
    distinct = order[np.unique(values[order], return_index=True)[1]]
    if is_image_stack(X):
        repeats = find_posed_copies(X, distinct, codes[distinct])[values]
    else:
        repeats = find_repeats(as_numbers(X), values, distinct, order, codes)
        text_columns = find_text_columns(X)
        if text_columns:
            items = find_rows_of_one_text(X, text_columns, order, codes)
            repeats = merge_partitions(repeats, items)
        if len(text_columns) == X.shape[1]:
            return repeats
    near = find_near_copies(make_similarity(X, distinct), codes[distinct])
    # Rows that are equal by chance stay apart, unless they have near-copies too.
    is_alone = np.bincount(near)[near][values] == 1
    near_of_row = np.where(is_alone, len(distinct) + np.arange(len(codes)), near[values])
    return merge_partitions(repeats, near_of_row)


def find_copies_between(
    X: Rows, other: Rows, codes: Ints, other_codes: Ints
) -> tuple[NDArray[np.bool_], Ints]:
    """Mark the rows of `X` that `other` holds a copy of, and give each of its rows one, or -1."""
    both, all_codes = stack_rows(load_rows(X), load_rows(other)), np.r_[codes, other_codes]
    numbers = as_numbers(both)
    keys = fingerprints(numbers)
    order, _ = order_by_value(some_columns(numbers), keys, all_codes)
    own, theirs = np.split(find_copies(both, keys, order, all_codes), [len(codes)])
    sets, firsts = np.unique(own, return_index=True)
    places = pd.Index(sets).get_indexer(theirs)
    return np.isin(own, theirs), np.where(places < 0, -1, firsts[places])


def stack_rows(first: Rows, second: Rows) -> Rows:
    """Put some rows under others of the same kind."""
    if sparse.issparse(first) or sparse.issparse(second):
        return sparse.vstack([sparse.csr_array(first), sparse.csr_array(second)], format="csr")
    if isinstance(first, pd.DataFrame):
        return pd.concat([first, pd.DataFrame(second).set_axis(first.columns, axis=1)])
    return np.concatenate([first, np.reshape(second, (-1, *np.shape(first)[1:]))])
