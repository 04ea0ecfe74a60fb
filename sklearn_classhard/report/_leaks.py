"""Find the few columns that decide the label where all the others do not.

Simple rules are proposed, and each answers rows that it was not fitted on. A rule that is nearly
always right is then set against a rival: a forest on the other columns, on the same rows.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import bdtr
from sklearn.ensemble import ExtraTreesClassifier

from .._data import LabeledData, Schema, Split, check_table, make_folds
from .._utils import Floats, Ints

Mask = NDArray[np.bool_]

# What it takes to decide the label, and to lead the rival.
_MOST_ERRORS = 0.06
_LEAST_LEAD = 0.05
_SIGNIFICANCE = 0.001
_LEAST_SHARE = 0.25  # of the rows, for a rule that needs no rival
_FEW_COLUMNS = 5
_FEWEST_ROWS = 5  # of a class, for its recall to count

# What the search may cost.
_MOST_ROWS = 5000
_SMALL_SAMPLE = 1000  # rows that rank the columns, and that train the rival
_MOST_PAIRED = 500
_SHORTLIST = 4
_N_FOLDS = 3
_N_TREES = 10

_NO_ANSWER = -1


class Way(Enum):
    """What a rule reads from its columns."""

    FILLED = auto()
    EMPTY = auto()
    NONZERO = auto()
    UNUSUAL = auto()  # any value but the most common
    FLAG = auto()  # one of two values
    ANY = auto()  # a mixture of those above
    VALUE = auto()
    SIZE = auto()
    DIFFERENCE = auto()


@dataclass(frozen=True)
class Leak:
    """Columns that decide the label. Whether they are known in time, only the user can say.

    A rule with `labels` picks out a `share` of the rows of those classes, and `accuracy` is how
    many of the rows that it picks are theirs. Any other answers a `share` of all rows, and
    `accuracy` is its mean recall on them. Both are out of fold.
    """

    columns: tuple[Hashable, ...]
    way: Way
    share: float
    accuracy: float
    labels: tuple[Hashable, ...] = ()


@dataclass(frozen=True, eq=False)
class _Rule:
    """How some columns did out of fold. One that has `classes` answers "one of those", or not."""

    columns: tuple[int, ...]
    way: Way
    is_answered: Mask
    is_right: Mask
    error: float
    classes: tuple[int, ...] = ()


class _Table:
    """A sample of distinct rows as numbers, with its folds."""

    def __init__(self, data: LabeledData, seed: int) -> None:
        rng = np.random.default_rng(seed)
        checked = check_table(data.X)
        schema = Schema(checked)
        self.values: Floats = np.asarray(schema.encode(checked))
        self.is_category: Mask = schema.categorical
        self.codes = data.class_ranks[data.codes]
        self.classes = data.classes[np.argsort(data.class_ranks)]
        self.sizes = np.bincount(self.codes)
        self.folds: list[Split] = make_folds(data, _N_FOLDS, rng)
        # The classes take turns, so that the first rows hold enough of a rare one.
        shuffled = rng.permutation(data.order)
        turns = pd.Series(shuffled).groupby(self.codes[shuffled]).cumcount().to_numpy()
        self.in_turns = shuffled[np.argsort(turns, kind="stable")]
        self.n_small = max(_SMALL_SAMPLE, _FEWEST_ROWS * len(self.classes))
        self.small_sample = rng.permutation(self.in_turns[: self.n_small])


def find_leaks(data: LabeledData, seed: int) -> list[Leak]:
    """Return the columns that decide the label, or some classes, far better than all the others."""
    sample = data.take(data.draw(_MOST_ROWS, seed, distinct=True))
    if np.sum(sample.sizes >= _FEWEST_ROWS) < 2 or not sample.blocks.any():
        return []
    table = _Table(sample, seed)
    rules = _choose([*_propose_marks(table), *_propose_lookups(table)], table)
    evident = [rule for rule in rules if _needs_no_rival(rule, rules, table)]
    if len(evident) < len(rules):
        rival = _answer_without(rules, table, seed)
        rules = [rule for rule in rules if rule in evident or _leads(rule, rival, table)]
    names = pd.DataFrame(sample.X).columns
    return [_describe(rule, table, names) for rule in rules]


def _choose(rules: list[_Rule], table: _Table) -> list[_Rule]:
    """Keep the rules that decide, and of those that share a column the one that says most."""
    deciding = [rule for rule in rules if rule.error <= _MOST_ERRORS]

    def rank(rule: _Rule) -> tuple[bool, float, int]:
        # A difference must not blame a second column for what the first does alone. And a mark of
        # many classes says little of each, so the mark of the few others goes first.
        n_told = _count_by_class(rule.is_right, table).sum() / max(1, len(rule.classes))
        return rule.way is Way.DIFFERENCE, -round(n_told, 1), len(rule.classes)

    deciding.sort(key=rank)
    chosen: list[_Rule] = []
    for rule in deciding:
        if all(set(rule.columns).isdisjoint(other.columns) for other in chosen):
            chosen.append(rule)
    # Several strong measurements are a sign of easy data, so all but the best go to the rival.
    # A second one that makes no errors may be the same leak again, and would hide the first.
    measured = [rule for rule in chosen if _is_measurement(rule, table)]
    measured.sort(key=lambda rule: rule.error)
    n_kept = 2 if len(measured) > 1 and _is_flawless(measured[1]) else 1
    return [rule for rule in chosen if not _is_measurement(rule, table)] + measured[:n_kept]


def _is_measurement(rule: _Rule, table: _Table) -> bool:
    return not rule.classes and not _is_code(rule, table)


def _is_code(rule: _Rule, table: _Table) -> bool:
    """Whether a rule looks up categories, or numbers that only stand for some."""
    if rule.way is not Way.VALUE:
        return False
    (column,) = rule.columns
    values, n_classes = table.values[:, column], len(table.classes)
    classes = _answer_by_value(values, table.codes, np.unique(values))
    # Along a measurement, each class has one stretch or two. Along codes, the classes alternate.
    is_unordered = np.count_nonzero(np.diff(classes)) >= 2 * n_classes
    return bool(table.is_category[column] or is_unordered or len(classes) == n_classes)


def _is_flawless(rule: _Rule) -> bool:
    return rule.error <= _MOST_ERRORS / 10


def _needs_no_rival(rule: _Rule, rules: list[_Rule], table: _Table) -> bool:
    """Whether a rule looks like a record of the label, however strong the other columns are."""
    if _share(rule, table) < _LEAST_SHARE:
        return False
    if not rule.classes:
        return _is_flawless(rule) and _is_code(rule, table)
    # Where classes have traits of their own, as species do, many columns mark them.
    n_marking = sum(_share(other, table) >= _LEAST_SHARE for other in rules if other.classes)
    is_lone = n_marking == 1 and len(rule.columns) <= _FEW_COLUMNS
    return is_lone or rule.way in (Way.FILLED, Way.EMPTY)


def _answer_without(rules: list[_Rule], table: _Table, seed: int) -> Ints:
    """Return the rival's answers. It lacks all the rules' columns, as one leak can hide another."""
    left_out = [column for rule in rules for column in rule.columns]
    others = np.delete(table.values, left_out, axis=1)
    if not others.shape[1]:
        return table.codes  # the label must come from somewhere, so there is nothing to lead
    # The trees cut at random, so on the raw numbers an outlier would draw all cuts to itself.
    others = pd.DataFrame(others).rank(method="dense").fillna(0).to_numpy(np.float32)
    answers = np.empty_like(table.codes)
    for train, test in table.folds:
        rows = table.in_turns[np.isin(table.in_turns, train)][: table.n_small]
        forest = ExtraTreesClassifier(
            _N_TREES, min_samples_leaf=2, class_weight="balanced", random_state=seed
        )
        answers[test] = forest.fit(others[rows], table.codes[rows]).predict(others[test])
    return answers


def _leads(rule: _Rule, rival: Ints, table: _Table) -> bool:
    """Whether the rival makes far more errors on the rows that the rule answers."""
    is_found = np.isin(rival, rule.classes) if rule.classes else rival == table.codes
    wins = rule.is_right & ~is_found
    losses = rule.is_answered & ~rule.is_right & (rival == table.codes)
    gains = _count_by_class(wins, table) - _count_by_class(losses, table)
    lead = gains.sum() / (len(rule.classes) or len(table.classes))
    by_chance = bdtr(losses.sum(), wins.sum() + losses.sum(), 1 / 2)
    return bool(lead >= max(_LEAST_LEAD, 3 * rule.error) and by_chance <= _SIGNIFICANCE)


def _count_by_class(is_counted: Mask, table: _Table) -> Floats:
    """Return the share of each class's rows that are counted."""
    return np.bincount(table.codes, is_counted) / table.sizes


def _share(rule: _Rule, table: _Table) -> float:
    if not rule.classes:
        return float(rule.is_answered.mean())
    return float(rule.is_right.sum() / table.sizes[list(rule.classes)].sum())


def _describe(rule: _Rule, table: _Table, names: pd.Index) -> Leak:
    if rule.classes:
        accuracy = rule.is_right.sum() / rule.is_answered.sum()
    else:
        accuracy = _recalls(rule.is_answered, rule.is_right, table).mean()
    return Leak(
        columns=tuple(names[column] for column in rule.columns),
        way=rule.way,
        share=_share(rule, table),
        accuracy=float(accuracy),
        labels=tuple(np.sort(table.classes[list(rule.classes)])),
    )


def _propose_marks(table: _Table) -> Iterator[_Rule]:
    """Yield rules such as "a row in which any of these cells is not 0 is of this class"."""
    marks, columns, ways = _list_marks(table)
    n_rows, n_classes = len(table.codes), len(table.classes)
    one_hot = sparse.csc_array(
        (np.ones(n_rows, np.int32), (table.codes, np.arange(n_rows))), shape=(n_classes, n_rows)
    )
    hits = one_hot @ marks
    # Only a mark that belongs to some classes in the whole sample can be named.
    is_gap = np.array([way in (Way.FILLED, Way.EMPTY) for way in ways], bool)
    owners = _find_owners(hits, table.sizes, is_gap)
    is_named = owners.any(axis=0) & _is_beyond_chance(hits, table.sizes, owners)
    if not is_named.any():
        return
    named = np.flatnonzero(is_named)
    marks, owners = marks[:, named], owners[:, named]

    is_picked = np.zeros_like(marks)
    for train, test in table.folds:
        sizes = np.bincount(table.codes[train], minlength=n_classes)
        in_fold = _find_owners(one_hot[:, train] @ marks[train], sizes, is_gap[named])
        is_picked[test] = marks[test] & (in_fold == owners).all(axis=0)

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
        yield _Rule(
            columns=tuple(sorted(members)),
            way=used.pop() if len(used) == 1 else Way.ANY,
            is_answered=is_answered,
            is_right=is_answered & is_owner[table.codes],
            error=error,
            classes=tuple(np.flatnonzero(is_owner).tolist()),
        )


def _list_marks(table: _Table) -> tuple[Mask, list[int], list[Way]]:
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
    has_usual = (run_lengths.max(axis=0) >= _FEWEST_ROWS) & ~(has_zero & (usual == 0))
    kinds = [
        (Way.FILLED, ~is_empty, has_gaps),
        (Way.EMPTY, is_empty, has_gaps),
        (Way.NONZERO, ~is_zero & ~is_empty, has_zero),
        (Way.FLAG, is_usual, is_flag),
        (Way.FLAG, ~is_usual & ~is_empty, is_flag & has_usual),
        (Way.UNUSUAL, ~is_usual & ~is_empty, ~is_flag & has_usual),
    ]
    marks = np.hstack([cells[:, applies] for _, cells, applies in kinds])
    columns = [int(column) for _, _, applies in kinds for column in np.flatnonzero(applies)]
    ways = [way for way, _, applies in kinds for _ in range(applies.sum())]
    return marks, columns, ways


def _find_owners(hits: Ints, sizes: Ints, is_gap: Mask) -> Mask:
    """Say for each class and mark whether the mark belongs to it, and hardly occurs elsewhere."""
    owners = np.arange(len(sizes))[:, None] == hits.argmax(axis=0)
    # Good features are often 0 in several classes, but they are not missing in just those.
    owners |= is_gap & (2 * hits > sizes[:, None])
    return owners & (_mark_errors(hits, sizes, owners) <= _MOST_ERRORS)


def _mark_errors(hits: Ints | Floats, sizes: Ints, owners: Mask) -> Floats:
    """Return the share of marks that fall outside their owners, or would if both sides were equal.

    The worse of the two counts, as a class with nearly all rows has nearly all of any mark.
    """
    inside, outside = np.sum(hits * owners, axis=0), np.sum(hits * ~owners, axis=0)
    n_inside, n_outside = sizes @ owners, sizes @ ~owners
    strays = outside * np.maximum(1, n_inside / np.maximum(n_outside, 1))
    is_telling = (inside > 0) & (n_outside >= _FEWEST_ROWS)
    return np.where(is_telling, strays / np.maximum(inside + strays, 1), 1)


def _is_beyond_chance(hits: Ints, sizes: Ints, owners: Mask) -> Mask:
    """Say which marks avoid the other classes more than the luckiest of so many would."""
    outside = np.sum(hits * ~owners, axis=0)
    by_chance = bdtr(outside, hits.sum(axis=0), sizes @ ~owners / sizes.sum())
    return np.asarray(by_chance * hits.shape[1] <= _SIGNIFICANCE)


def _propose_lookups(table: _Table) -> Iterator[_Rule]:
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
        if rule.error <= _MOST_ERRORS and all(each.error > 2 * _MOST_ERRORS for each in alone):
            yield rule


def _rate_columns(values: Floats, codes: Ints) -> tuple[Floats, Floats]:
    """Return how often rows with equal values, and rows with adjacent ones, share their class."""
    order = np.argsort(values.T, axis=1)
    ordered, labels = np.take_along_axis(values.T, order, axis=1), codes[order]
    agrees = labels[:, 1:] == labels[:, :-1]
    is_tie = ordered[:, 1:] == ordered[:, :-1]
    # A few ties that agree by luck must not outrank many.
    by_value = np.sum(agrees & is_tie, axis=1) / (is_tie.sum(axis=1) + _FEWEST_ROWS)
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


def _look_up(way: Way, columns: tuple[int, ...], values: Floats, table: _Table) -> _Rule:
    """Answer each row from the rows of the other folds."""
    answer = _answer_by_value if way is Way.VALUE else _answer_by_size
    answers = np.empty_like(table.codes)
    for train, test in table.folds:
        answers[test] = answer(values[train], table.codes[train], values[test])
    is_answered = answers != _NO_ANSWER
    is_right = answers == table.codes
    recalls = _recalls(is_answered, is_right, table)
    error = 1.0
    if len(recalls) > 1:
        error = 1 - min(recalls.mean(), is_right.sum() / is_answered.sum())
    return _Rule(columns, way, is_answered, is_right, error)


def _recalls(is_answered: Mask, is_right: Mask, table: _Table) -> Floats:
    """Return the recall on the answered rows, for each class that has enough of them."""
    n_answered = np.bincount(table.codes, is_answered)
    has_enough = n_answered >= _FEWEST_ROWS
    return np.asarray(np.bincount(table.codes, is_right)[has_enough] / n_answered[has_enough])


def _answer_by_value(known: Floats, codes: Ints, asked: Floats) -> Ints:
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
