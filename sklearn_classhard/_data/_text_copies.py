"""Find the texts that are versions of each other, and the rows of a table that hold one text."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._utils import Floats, Ints
from ._blocks import link, merge_partitions, renumber
from ._near_copies import choose_threshold, find_near_copies, find_neighbors
from ._repeats import find_repeats
from ._rows import as_numbers, fingerprints
from ._similarities import TextSimilarity
from ._text import check_texts, split_words

_FEWEST_WORDS = 3
_COMMON_RATIO = 10
_HITS_PER_MISS = 10
# A text loses one pair of words if a word is added, and a word and two pairs if one is replaced.
_LOST_BY_ADDING, _LOST_BY_REPLACING = 1, 3
_CLEAR = 3  # standard errors


def find_text_copies(texts: NDArray[np.object_], order: Ints, codes: Ints) -> Ints:
    """Return a number a text, which only those with the same words, or nearly, share."""
    equal = renumber(pd.factorize(texts)[0], order)
    firsts = _list_firsts(equal, order)
    words = [split_words(text) or [text] for text in texts[firsts]]
    same_words = pd.factorize(np.array([" ".join(each) for each in words], object))[0]
    distinct = np.unique(same_words, return_index=True)[1]
    values = same_words[equal]
    if len(distinct) < 4:
        return values
    is_short = np.array([len(each) < _FEWEST_WORDS for each in words])[equal]
    similarity = TextSimilarity([words[place] for place in distinct])
    near = find_near_copies(similarity, codes[firsts[distinct]])
    sets = merge_partitions(near, _find_extended(similarity))[values]
    if not _are_common(values[is_short]):
        return sets
    order = order[np.lexsort([codes[order], values[order]])]
    repeats = find_repeats(values[:, None], values, _list_firsts(values, order), order, codes)
    return np.where(is_short, sets.max() + 1 + repeats, sets)


def _are_common(values: Ints) -> bool:
    """Whether some short texts recur far more than most, as words and names do by chance."""
    counts = np.unique(values, return_counts=True)[1]
    return bool(len(counts) and counts.max() >= _COMMON_RATIO * np.median(counts))


def _list_firsts(sets: Ints, order: Ints) -> Ints:
    return order[np.unique(sets[order], return_index=True)[1]]


def _find_extended(similarity: TextSimilarity) -> Ints:
    """Join each text to those that hold all of it and a little more, such as a byline.

    People who ask the same thing also write texts that hold one another. But then about as many
    just miss, and have one word in another's place.
    """
    neighbors = find_neighbors(similarity.sketch)[0]
    sizes, their_sizes = similarity.sizes[:, None], similarity.sizes[neighbors]
    shared = similarity.count_shared_with(neighbors)
    lost = sizes - shared
    is_near = lost <= _LOST_BY_REPLACING
    is_extended = (lost <= _LOST_BY_ADDING) & (sizes < their_sizes) & (their_sizes < 3 * sizes)
    is_shortened = (their_sizes - shared <= _LOST_BY_ADDING) & (their_sizes < sizes)
    is_replaced = is_near & (lost > _LOST_BY_ADDING) & ~is_shortened
    # Two versions of one text differ by a replaced byline, which is no near miss.
    is_miss = is_replaced.any(axis=1) & ~(is_near & is_shortened).any(axis=1)
    is_hit = is_extended.any(axis=1)

    # The evidence is how much of a text is found in none of its other neighbours.
    evidence = np.where(is_near, sizes, lost).min(axis=1)
    evidence[is_near.all(axis=1)] = 0
    threshold = choose_threshold(evidence[is_hit], evidence[is_miss], _HITS_PER_MISS)
    rows, places = np.nonzero(is_extended & (evidence >= threshold)[:, None])
    return link(len(neighbors), rows, neighbors[rows, places])


def find_rows_of_one_text(
    table: pd.DataFrame, text_columns: list[int], order: Ints, codes: Ints
) -> Ints:
    """Give one number to the rows of a table that hold the same item.

    Their texts are copies. Their other cells must agree too, unless the text is what was labelled,
    and the rest only says who did that, and when.
    """
    texts = check_texts(table.iloc[:, text_columns])
    sets = find_text_copies(texts, order, codes)
    others = [i for i in range(table.shape[1]) if i not in text_columns]
    if not others:
        return sets
    # Rows with little or no text may be equal by chance.
    n_words = np.array([len(text.split(maxsplit=_FEWEST_WORDS)) for text in texts])
    sets = np.where(n_words >= _FEWEST_WORDS, sets, len(sets) + np.arange(len(sets)))
    cells = as_numbers(table.iloc[:, others])
    # Equal rows are next to each other in `order`, and would agree in their labels too well.
    shuffled = np.random.default_rng(0).permutation(order)
    if _is_text_telling(sets[shuffled], cells[shuffled], codes[shuffled]):
        return sets
    return pd.factorize(fingerprints(np.column_stack([sets, cells])))[0]


def _is_text_telling(sets: Ints, cells: Floats, codes: Ints) -> bool:
    """Whether rows with one text agree in their labels more than rows alike in any other column."""
    first, second = _pair_alike(sets)
    is_repeat = sets[first] == sets[second]
    if not is_repeat.any():
        return False
    agreement = np.mean(codes[first][is_repeat] == codes[second][is_repeat])
    # Only the classes that repeat may count, or an oversampled one would agree by itself.
    shares = np.bincount(codes[first][is_repeat]) / is_repeat.sum()
    chance = np.sum(shares**2)
    if agreement <= chance + _CLEAR * np.sqrt(chance * (1 - chance) / is_repeat.sum()):
        return False
    for column in cells.T:
        first, second = _pair_alike(column)
        is_other = sets[first] != sets[second]
        if np.sum((codes[first] == codes[second]) & is_other) > agreement * is_other.sum():
            return False
    return True


def _pair_alike(values: NDArray[np.number]) -> tuple[Ints, Ints]:
    """Pair each row with the one that has the next value."""
    ascending = np.argsort(values, kind="stable")
    return ascending[:-1], ascending[1:]
