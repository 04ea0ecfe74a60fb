"""Tell the rows that were repeated from those that are equal by chance."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from .._utils import Ints, Marks, Matrix, row_blocks
from ._blocks import merge_partitions
from ._rows import fingerprints
from ._validation import to_dense

# Wider rows are taken never to be equal by chance, unless few of their cells are set.
_MOST_COLUMNS, _MOST_SET_CELLS = 256, 32
_FEWEST_FOR_A_PATTERN = 12
_MOST_CHANCE_RATIO = 3


def find_repeats(numbers: Matrix, values: Ints, distinct: Ints, order: Ints, codes: Ints) -> Ints:
    """Return a number a row, which only exact copies share.

    In a table with few distinct values, different samples are bound to have equal rows, and a
    model may fairly learn from one about another.

    Parameters
    ----------
    numbers : {ndarray, csr_array} of shape (n_samples, n_features)
        The rows.
    values : ndarray of shape (n_samples,)
        Which of the distinct rows each row is.
    distinct : ndarray of shape (n_distinct,)
        A row that has each of those values.
    order : ndarray of shape (n_samples,)
        An order in which equal rows of one class are next to each other.
    codes : ndarray of shape (n_samples,)
        The class of each row.
    """
    is_wide = numbers.shape[1] > _MOST_COLUMNS
    cells = _pack_set_cells(numbers, distinct) if is_wide else to_dense(numbers[distinct])
    if cells is None:
        return values
    levels = [pd.factorize(column, use_na_sentinel=False)[0] for column in cells.T]
    stamped = np.arange(len(distinct)) if is_wide else _match_but_for_stamps(levels)
    own_numbers = len(distinct) + np.arange(len(values))
    is_stamped = np.bincount(stamped)[stamped][values] > 1
    sets = np.where(is_stamped, stamped[values], own_numbers)
    if len(distinct) == len(values):
        return sets
    multiples, is_original = _undo_multiples(values, order, codes)
    is_copied = _find_copied_values(levels, values[is_original], codes[is_original])
    return merge_partitions(sets, multiples, np.where(is_copied[values], values, own_numbers))


def _pack_set_cells(numbers: Matrix, rows: Ints) -> Matrix | None:
    """Put a hash of each row's first cell that is set in column 0, its second in 1, and so on.

    That undoes one-hot encoding, also if it was scaled. Returns None if some row has many cells.
    """
    if sparse.issparse(numbers):
        table = sparse.csr_array(numbers[rows])
        table.eliminate_zeros()
    else:
        sample = np.asarray(numbers[rows[:: len(rows) // 200 + 1]], np.float64)
        usual = np.median(sample, axis=0)
        if np.count_nonzero(sample - usual, axis=1).max() > _MOST_SET_CELLS:
            return None
        blocks = (numbers[rows[part]] - usual for part in row_blocks(len(rows), 1024))
        table = sparse.vstack([sparse.csr_array(block) for block in blocks], format="csr")
    lengths = np.diff(table.indptr)
    if not 0 < lengths.max() <= _MOST_SET_CELLS:
        return None
    packed = np.zeros((len(rows), lengths.max()), np.uint64)
    is_filled = np.arange(lengths.max()) < lengths[:, None]
    packed[is_filled] = fingerprints(np.column_stack([table.indices + 1, table.data]))
    return packed


def _match_but_for_stamps(levels: list[Ints]) -> Ints:
    """Give one number to distinct rows that differ only in a time stamp or a serial number.

    Those are the one or two columns with more values than any other. The rest must hold so many
    values that no two rows are likely to agree in all of them by chance.
    """
    n_rows, n_values = len(levels[0]), np.array([column.max() + 1 for column in levels])
    third_most = np.sort(n_values)[-3:][0]
    rest = [column for column, n in zip(levels, n_values, strict=True) if n <= third_most]
    chances = np.array([np.sum((np.bincount(column) / n_rows) ** 2) for column in rest])
    fine = chances[chances < 0.03]
    if len(rest) == len(levels) or len(fine) < 3 or n_rows**2 * fine.prod() > 0.01:
        return np.arange(n_rows)
    return pd.factorize(np.add.reduce(_hash_columns(rest)))[0]


def _undo_multiples(values: Ints, order: Ints, codes: Ints) -> tuple[Ints, NDArray[np.bool_]]:
    """Find the classes in which every row was repeated k times, which chance never does.

    Returns a number that each k copies share, and a mark on the first of them.
    """
    is_new = np.r_[True, (np.diff(values[order]) != 0) | (np.diff(codes[order]) != 0)]
    starts = np.flatnonzero(is_new)
    lengths, run_codes = np.diff(starts, append=len(order)), codes[order[starts]]
    factors = np.zeros(codes.max() + 1, np.int64)
    np.gcd.at(factors, run_codes, lengths)
    is_small = np.bincount(run_codes) < _FEWEST_FOR_A_PATTERN
    factors[is_small] = np.gcd.reduce(lengths) if len(starts) >= _FEWEST_FOR_A_PATTERN else 1
    place_in_run = np.arange(len(order)) - np.repeat(starts, lengths)
    is_first = place_in_run % factors[codes[order]] == 0
    back = np.argsort(order)
    return np.cumsum(is_first)[back], is_first[back]


def _find_copied_values(levels: list[Ints], values: Ints, codes: Ints) -> NDArray[np.bool_]:
    """Mark the distinct rows whose repeats are more than chance explains.

    Where rows are equal by chance, even more of them just miss, and differ in a single column. So
    a class holds copies if clearly more of its rows repeat than have such a near miss.
    """
    counts = np.bincount(values)
    pairs, pair_counts = np.unique(np.column_stack([values, codes]), axis=0, return_counts=True)
    pair_values, pair_codes = pairs.T
    n_distinct = np.bincount(pair_codes)
    hashes = _hash_columns(levels)

    # Near misses in other classes say nothing about a class that was oversampled.
    class_hash = _hash_columns([pair_codes], seed=1)[0]
    within_class = _count_near_misses([column[pair_values] for column in hashes], class_hash)
    has_copies = _seem_oversampled(pair_codes, pair_counts > 1, within_class)

    shares = (np.bincount(column, counts) / len(values) for column in levels)
    is_crowded = len(values) * np.prod([np.sum(share**2) for share in shares]) > 0.25
    if not is_crowded:
        anywhere = _count_near_misses(hashes, np.uint64(0))[pair_values] > 0
        expected = np.maximum(np.bincount(pair_codes, anywhere), n_distinct * anywhere.mean())
        has_copies |= _exceeds(np.bincount(pair_codes, counts[pair_values] > 1), expected)
    return np.bincount(pair_values, has_copies[pair_codes]) > 0


def _seem_oversampled(codes: Ints, is_repeated: Marks, near_misses: Ints) -> Marks:
    """Mark the classes whose distinct rows repeat far more than chance and the other classes do."""
    n_distinct = np.bincount(codes)
    n_repeated, n_misses = np.bincount(codes, is_repeated), np.bincount(codes, near_misses)
    # The class with most distinct rows has hardly been oversampled, as any other may have been.
    plain = np.lexsort([n_misses, n_repeated, -n_distinct])[0]

    is_beyond_chance = _exceeds(n_repeated, np.bincount(codes, near_misses > 0))
    # Where nearly every row has a near miss, that class shows how many repeats go with each.
    by_chance = (n_repeated[plain] + 1) * (n_misses + 1) / (n_misses[plain] + 1)
    is_beyond_chance |= _exceeds(n_repeated, _MOST_CHANCE_RATIO * by_chance)

    elsewhere = (n_repeated.sum() - n_repeated) / np.maximum(1, len(codes) - n_distinct)
    is_other = np.arange(len(n_distinct)) != plain
    elsewhere[is_other] = elsewhere[is_other].clip(max=n_repeated[plain] / n_distinct[plain])
    stands_out = n_repeated > 2 * elsewhere * n_distinct
    return is_beyond_chance & stands_out & (n_repeated >= _FEWEST_FOR_A_PATTERN)


def _exceeds(counts: NDArray[np.number], expected: NDArray[np.number]) -> Marks:
    return counts > expected + 2 * np.sqrt(expected)


def _hash_columns(levels: list[Ints], seed: int = 0) -> list[NDArray[np.uint64]]:
    """Give each value of each column a random number, so that their sum identifies a row."""
    rng = np.random.default_rng(seed)
    return [rng.integers(2**64, size=c.max() + 1, dtype=np.uint64)[c] for c in levels]


def _count_near_misses(
    hashes: list[NDArray[np.uint64]], fixed: NDArray[np.uint64] | np.uint64
) -> Ints:
    """Count, for each row, the others with the same `fixed` part that differ in just one column."""
    totals, counts = sum(hashes, start=fixed), np.zeros(len(hashes[0]), np.int64)
    for column in hashes:
        others = pd.factorize(totals - column)[0]
        counts += np.bincount(others)[others] - 1
    return counts
