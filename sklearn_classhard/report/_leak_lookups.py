"""Propose rules that look the class up by a value, a size or a difference."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from .._utils import Floats, Ints, Marks
from ._leak_rules import FEWEST_ROWS, MOST_ERRORS, Rule, Table, Way

_MOST_PAIRED = 500
_SHORTLIST = 4
_NO_ANSWER = -1


def propose_lookups(table: Table) -> Iterator[Rule]:
    """Yield rules that read the class from a column's value or size, or from a difference."""
    small, codes = table.values[table.small_sample], table.codes[table.small_sample]
    by_value, by_size = _rate_columns(small, codes)
    for column in _shortlist(by_value):
        yield _look_up(Way.VALUE, (column,), table.values[:, column], table)
    for column in _shortlist(np.where(table.is_category, 0, by_size)):
        yield _look_up(Way.SIZE, (column,), table.values[:, column], table)

    numeric = np.flatnonzero(~table.is_category)
    paired = numeric[np.argsort(-by_size[numeric], kind="stable")[:_MOST_PAIRED]]
    first, second = paired[_find_pairs(small[:, paired], codes)]
    _, by_size = _rate_columns(small[:, first] - small[:, second], codes)
    for pair in _shortlist(by_size):
        columns = sorted([first[pair], second[pair]])
        left, right = table.values[:, columns].T
        rule = _look_up(Way.DIFFERENCE, tuple(columns), left - right, table)
        # A strong column stays strong when a small one is taken from it.
        alone = (_look_up(Way.SIZE, (each,), table.values[:, each], table) for each in columns)
        if rule.error <= MOST_ERRORS and all(each.error > 2 * MOST_ERRORS for each in alone):
            yield rule


def _rate_columns(values: Floats, codes: Ints) -> tuple[Floats, Floats]:
    """Return how often rows with equal values, and rows with adjacent ones, share their class."""
    order = np.argsort(values.T, axis=1)
    ordered, labels = np.take_along_axis(values.T, order, axis=1), codes[order]
    agrees = labels[:, 1:] == labels[:, :-1]
    is_tie = ordered[:, 1:] == ordered[:, :-1]
    # A few ties that agree by luck must not outrank many.
    by_value = np.sum(agrees & is_tie, axis=1) / (is_tie.sum(axis=1) + FEWEST_ROWS)
    return by_value, agrees.mean(axis=1)


def _shortlist(ratings: Floats) -> list[int]:
    best = np.argsort(-ratings, kind="stable")[:_SHORTLIST]
    return [int(column) for column in best if ratings[column] > 0]


def _find_pairs(values: Floats, codes: Ints) -> Ints:
    """Return two rows of columns, whose differences owe most of their variance to the class."""
    frame = pd.DataFrame(values, dtype=float)
    filled = np.where(np.isnan(values), frame.mean().fillna(0).to_numpy(), values)
    centred = filled - filled.mean(axis=0)
    by_class = pd.DataFrame(centred).groupby(codes)
    class_means = by_class.mean().to_numpy() * np.sqrt(by_class.size().to_numpy())[:, None]
    first, second = np.triu_indices(values.shape[1], 1)

    def spread(rows: Floats) -> Floats:
        products = rows.T @ rows
        squares = products.diagonal()
        return np.asarray(squares[first] + squares[second] - 2 * products[first, second])

    total = spread(centred)
    explained = np.divide(spread(class_means), total, out=np.zeros_like(total), where=total > 0)
    best = np.argsort(-explained)[: _SHORTLIST**2]
    return np.array([first[best], second[best]])


def _look_up(way: Way, columns: tuple[int, ...], values: Floats, table: Table) -> Rule:
    """Answer each row from the rows of the other folds."""
    answer = answer_by_value if way is Way.VALUE else _answer_by_size
    answers = np.empty_like(table.codes)
    for train, test in table.folds:
        answers[test] = answer(values[train], table.codes[train], values[test])
    is_answered = answers != _NO_ANSWER
    is_right = answers == table.codes
    recalls = list_recalls(is_answered, is_right, table)
    error = 1.0
    if len(recalls) > 1:
        error = 1 - min(recalls.mean(), is_right.sum() / is_answered.sum())
    return Rule(columns, way, is_answered, is_right, error)


def list_recalls(is_answered: Marks, is_right: Marks, table: Table) -> Floats:
    """Return the recall on the answered rows, for each class that has enough of them."""
    n_answered = np.bincount(table.codes, is_answered)
    has_enough = n_answered >= FEWEST_ROWS
    return np.asarray(np.bincount(table.codes, is_right)[has_enough] / n_answered[has_enough])


def answer_by_value(known: Floats, codes: Ints, asked: Floats) -> Ints:
    """Give each value its most common class. A new value gets no answer."""
    distinct, places = np.unique(np.concatenate([known, asked]), return_inverse=True)
    n_classes = codes.max() + 1
    cells, counts = np.unique(places[: len(known)] * n_classes + codes, return_counts=True)
    seen, classes = np.divmod(cells[np.argsort(-counts, kind="stable")], n_classes)
    seen, most_common = np.unique(seen, return_index=True)
    answers = np.full(len(distinct), _NO_ANSWER)
    answers[seen] = classes[most_common]
    return answers[places[len(known) :]]


def _answer_by_size(known: Floats, codes: Ints, asked: Floats) -> Ints:
    """Give each number the class of the nearest one that is no stray. A gap gets no answer."""
    order = np.argsort(known, kind="stable")[: np.sum(~np.isnan(known))]
    known, codes = known[order], codes[order]
    agrees = codes[1:] == codes[:-1]
    is_kept = np.zeros(len(known), bool)
    is_kept[1:] |= agrees
    is_kept[:-1] |= agrees
    if not is_kept.any():
        return np.full(len(asked), _NO_ANSWER)
    known, codes = known[is_kept], codes[is_kept]
    nearest = np.searchsorted((known[1:] + known[:-1]) / 2, asked)
    return np.where(np.isnan(asked), _NO_ANSWER, codes[nearest])
