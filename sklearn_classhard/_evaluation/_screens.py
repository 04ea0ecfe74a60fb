"""List the candidates that are worth a trial. Each screen is cheap, and uses no model."""

import re
from collections.abc import Hashable, Iterator
from itertools import compress, takewhile
from math import ceil

import numpy as np
import pandas as pd
from scipy import sparse

from .._data import LabeledData, holds_objects, is_text_column, normalize_name
from .._utils import Floats, Ints
from ..datasets import Dataset, Role, is_named_like_a_code, is_whole
from ..embedding import TableSpace
from ._candidates import (
    DATE_PARTS,
    Candidate,
    ColumnGroups,
    ColumnTimes,
    SplitDates,
    StemGroups,
    split_names,
)
from ._file_order import list_file_order
from ._likeness import N_PAIRS, SCREENED_ROWS, share_nearer

_FEWEST_CODES = 8
_MOST_UNNAMED = 50  # a table with more columns of whole numbers holds counts or pixels
_MOST_COLUMNS_TRIED, _MOST_STEMS_TRIED, _MOST_DATES_TRIED = 3, 2, 2
_MOST_CHUNKS = 25  # of the usual document
_MOST_NAME_PARTS, _MOST_COMPARED = 6, 32
_LEAST_LIKENESS, _LEAST_TREND = 0.1, 0.05

_TIME_STAMP = re.compile(r"(?i)time_?stamp|date_?time|(^|[\W_])(date|epoch|unix_?time)$")
_FEWEST_TIMES = 10


def list_candidates(rows: Dataset, data: LabeledData, *, sees_columns: bool) -> Iterator[Candidate]:
    """Yield what may tie training `rows` together. `data` holds them as the models get them."""
    if sees_columns:
        rows = rows.with_matrix_as_columns()
    plain = [name for name, column in rows.table.items() if not holds_objects(column)]
    free = [name for name in plain if name not in rows.choices.keep]
    split = _find_split_dates(rows, free)
    others = [name for name in free if not (split and name in split.columns)]
    groups = _list_group_columns(rows, others, data, sees_columns=sees_columns)
    yield from groups[:_MOST_COLUMNS_TRIED]
    yield from _list_stems(rows, free, data)[:_MOST_STEMS_TRIED]
    dates = _list_dates(rows, free, data)[:_MOST_DATES_TRIED]
    if split and not dates:
        dates = [split]
    yield from dates
    if not any(pd.Index(each.apply(rows).times).is_monotonic_increasing for each in dates):
        yield from list_file_order(rows, data, sees_columns=sees_columns)


def number_values(column: pd.Series) -> Ints:
    """Number a column's values. Each row without one is a group of its own."""
    numbers = pd.factorize(column.mask(column == "") if column.dtype.kind == "O" else column)[0]
    return pd.factorize(np.where(numbers < 0, -1 - np.arange(len(numbers)), numbers))[0]


def can_be_held_out(groups: Ints, data: LabeledData, fewest: int = 3) -> bool:
    """Whether values repeat, and the rows and the usual class have enough of them to spare one."""
    # Among many values, a common one stands for rows without a name, as "guest" does.
    if np.bincount(groups).max() >= len(groups) / 2 and groups.max() + 1 < _FEWEST_CODES:
        return False
    pairs = np.unique(groups * len(data.classes) + data.codes)
    values_a_class = np.bincount(pairs % len(data.classes))
    return bool(groups.max() + 1 <= 0.95 * len(groups) and np.median(values_a_class) >= fewest)


def _list_group_columns(
    rows: Dataset, free: list[Hashable], data: LabeledData, *, sees_columns: bool
) -> list[Candidate]:
    others = rows.columns(Role.FEATURE, Role.METADATA)
    if sees_columns and rows.X.shape[1] == 1:  # the only feature cannot be spared
        others = rows.columns(Role.METADATA)
    table = rows.table[pd.Index(others).intersection(free, sort=False)]
    names = [name for name in rows.columns(Role.IDENTIFIER) if name in free]
    texts = rows.table[rows.columns(Role.TEXT)]
    names += _list_codes(table, texts, data, sees_columns=sees_columns)
    return [
        ColumnGroups(name)
        for name in names
        if rows.table[name].dtype.kind != "M"
        and can_be_held_out(
            number_values(rows.table[name]), data, 2 if is_named_like_a_code(name) else 3
        )
    ]


def _list_codes(
    table: pd.DataFrame, texts: pd.DataFrame, data: LabeledData, *, sees_columns: bool
) -> list[Hashable]:
    """Return the columns that are named like identifiers, and then those that behave like one."""
    rows = data.distinct[:: ceil(len(data.distinct) / SCREENED_ROWS)]
    sample = table.iloc[rows]
    named, unnamed = [], []
    for name, column in sample.items():
        is_text = not pd.api.types.is_numeric_dtype(column) and column.dtype.kind not in "mM"
        if is_text and is_text_column(column):
            continue
        if is_named_like_a_code(name):
            named.append(name)
        elif (is_text or is_whole(column)) and _has_values_like_codes(column, is_text):
            unnamed.append(name)
    if len(unnamed) > _MOST_UNNAMED:
        return named
    unnamed = _drop_traits(sample, unnamed, named)
    if not unnamed:
        return named
    if not sees_columns:
        return named + unnamed
    ranks = data.class_ranks[data.codes[rows]]
    unnamed = [name for name in unnamed if not _is_measurement(sample[name], ranks)]
    columns = _encode_columns(sample) if unnamed else []
    likeness = pd.Series({name: _measure_likeness(sample[name], columns) for name in unnamed})
    for name in unnamed if texts.shape[1] else []:
        groups = number_values(table[name])
        # Many texts that are alike share a topic, which new ones will have too.
        if np.median(np.bincount(groups)) <= _MOST_CHUNKS:
            share = share_nearer(texts, *_pair_with_mates(groups, data))
            likeness[name] = max(likeness[name], share)
    return named + list(likeness[likeness >= _LEAST_LIKENESS].sort_values(ascending=False).index)


def _drop_traits(
    table: pd.DataFrame, names: list[Hashable], identifiers: list[Hashable]
) -> list[Hashable]:
    """Drop the columns that describe an identifier's subjects, as an age does.

    Held out in its place, such a column would be lost as a feature.
    """
    if not (names and identifiers):
        return names
    values = np.array([number_values(table[name]) for name in names])
    is_trait = np.zeros(len(names), bool)
    for identifier in identifiers:
        groups = number_values(table[identifier])
        repeats = np.flatnonzero(pd.Index(groups).duplicated())
        firsts = np.unique(groups, return_index=True)[1][groups[repeats]]
        n_agreeing = np.sum(values[:, repeats] == values[:, firsts], axis=1)
        is_trait |= 2 * n_agreeing > len(repeats)
    return list(compress(names, ~is_trait))


def _has_values_like_codes(column: pd.Series, is_text: bool) -> bool:
    sizes = column[column != ""].value_counts() if is_text else column.value_counts()
    values = sizes.index[sizes > 0]
    if not _FEWEST_CODES <= len(values) <= 0.9 * len(column):
        return False
    if not is_text:
        # A number that a fifth of the rows have is an ordinary one, such as a waiting time of 0.
        return bool(sizes.max() <= len(column) / 5)
    # Words, such as a car's make, are ordinary categories unless there are very many.
    return len(values) >= 30 or pd.Index(values).astype(str).str.contains(r"\d").all()


def _encode_columns(table: pd.DataFrame) -> list[tuple[Ints, Floats]]:
    """Return the numbered values and the features of some columns that have few features."""
    table = table.iloc[:, :: ceil(table.shape[1] / _MOST_COMPARED)]
    is_narrow = table.nunique().le(30) | table.dtypes.map(pd.api.types.is_numeric_dtype)
    return [
        (number_values(column), TableSpace(column.to_frame()).transform(column.to_frame()))
        for _, column in table.loc[:, is_narrow].items()
    ]


def _measure_likeness(column: pd.Series, columns: list[tuple[Ints, Floats]]) -> float:
    """Return the share of the other `columns`' variance that a column's values explain.

    An identifier has no order. So what a smooth trend in a number explains does not count, and a
    column that acts mostly through its trend gets 0.
    """
    values = number_values(column)
    # The same column in other words, such as years of schooling beside the degree, shows nothing.
    others = [features for numbers, features in columns if not np.array_equal(numbers, values)]
    if not others:
        return 0.0
    by_trend, by_value = _explain_variance(np.hstack(others), column, values)
    return by_value if by_value > by_trend else 0.0


def _is_measurement(column: pd.Series, ranks: Ints) -> bool:
    """Whether the label follows a trend in a number, but is far from settled by it.

    Subjects that are numbered class after class make a trend too, but each has one label.
    """
    labels = ranks[:, None] == np.arange(min(ranks.max() + 1, _MOST_COMPARED))
    by_trend, by_value = _explain_variance(labels, column, number_values(column))
    return bool(by_trend > max(by_value, _LEAST_TREND) and by_trend + by_value < 0.5)


def _explain_variance(features: Floats, column: pd.Series, values: Ints) -> tuple[float, float]:
    """Return the shares that a smooth trend in a column explains, and its `values` beyond that."""
    features, n_rows = features - features.mean(axis=0), len(features)
    members = sparse.csr_array((np.ones(n_rows), (values, np.arange(n_rows))))
    means = (members @ features) / np.bincount(values)[:, None]
    within = np.sum((features - means[values]) ** 2) / max(1, n_rows - len(means))
    around_trend = features
    if pd.api.types.is_numeric_dtype(column):
        trend = np.vander(column.rank(pct=True).fillna(0.5), 3)
        around_trend = features - trend @ np.linalg.lstsq(trend, features)[0]
    total, beside_trend = np.sum(features**2) / n_rows, np.sum(around_trend**2) / n_rows
    return (1 - beside_trend / total, (beside_trend - within) / total) if total else (0.0, 0.0)


def _list_stems(rows: Dataset, free: list[Hashable], data: LabeledData) -> list[Candidate]:
    """Return the parts of names that rows share which are alike, those of the most alike first."""
    likeness: dict[Candidate, float] = {}
    sample = np.arange(min(len(rows), SCREENED_ROWS))
    if len(rows) > SCREENED_ROWS:  # runs of sorted names, or few would share a stem
        sample = np.flatnonzero(np.arange(len(rows)) // 500 % ceil(len(rows) / SCREENED_ROWS) == 0)
    for name in rows.columns(Role.IDENTIFIER, Role.FILE):
        column = rows.table[name]
        if name not in free or column.dtype.kind != "O":
            continue
        # A word that the names of people or things share, such as Mr or Ford, is only a category.
        is_words = column.iloc[sample].astype(str).str.fullmatch(r"\D* \D*").mean() > 0.5
        if is_words and rows.roles[name] is Role.IDENTIFIER:
            continue
        chosen = (
            sample
            if len(sample) == len(rows)
            else np.argsort(column.astype(str).to_numpy())[sample]
        )
        parts, part_data = split_names(column.iloc[chosen]), data.take(chosen)
        n_parts = int(min(parts.str.len().median(), _MOST_NAME_PARTS))
        spans = [(0, stop) for stop in range(1, n_parts + 1)]
        spans += [(start, start + 1) for start in range(1, n_parts)]
        sizes = {column.iloc[chosen].nunique()}
        for start, stop in spans:
            groups = number_values(parts.str[start:stop].str.join("_"))
            if groups.max() + 1 in sizes or not can_be_held_out(groups, part_data):
                continue
            sizes.add(groups.max() + 1)
            own, mate, other = _pair_with_mates(groups, part_data)
            share = share_nearer(rows.inputs, chosen[own], chosen[mate], chosen[other])
            if share:
                likeness[StemGroups(name, start, stop)] = share
    return sorted(likeness, key=likeness.__getitem__, reverse=True)


def _pair_with_mates(groups: Ints, data: LabeledData) -> tuple[Ints, Ints, Ints]:
    """Return some rows, another of each one's group and class, and any other of its class."""
    rows = np.random.default_rng(0).permutation(data.distinct)
    table = pd.DataFrame({"row": rows, "group": groups[rows], "code": data.codes[rows]})
    table["mate"] = table.groupby(["group", "code"])["row"].shift(-1)
    table["other"] = table.groupby("code")["row"].shift(1)
    own, mate, other = table[["row", "mate", "other"]].dropna().to_numpy(np.int64)[:N_PAIRS].T
    return own, mate, other


def _list_dates(rows: Dataset, free: list[Hashable], data: LabeledData) -> list[Candidate]:
    """Return the columns of dates, those that follow the order of the rows first."""
    agreement: dict[Candidate, float] = {}
    for name in free:
        column = rows.table[name]
        is_stamp = column.dtype.kind in "iuf" and _TIME_STAMP.search(str(name))
        if rows.roles[name] is Role.UNUSED or not (column.dtype.kind == "M" or is_stamp):
            continue
        # A date in which each class has a period of its own is a leak, which is sought elsewhere.
        by_date = data.order[np.argsort(column.rank().to_numpy()[data.order], kind="stable")]
        n_changes = np.count_nonzero(np.diff(data.codes[by_date]))
        if rows.roles[name] is Role.FEATURE and n_changes < 3 * len(data.classes):
            continue
        if _can_order_rows(column):
            agreement[ColumnTimes(name)] = abs(np.sign(column.rank().diff()).mean())
    return sorted(agreement, key=agreement.__getitem__, reverse=True)


def _find_split_dates(rows: Dataset, free: list[Hashable]) -> SplitDates | None:
    """Return the date that columns for the year, the month and any finer parts make together."""
    names = {normalize_name(name): name for name in free if rows.table[name].dtype.kind in "iuf"}
    columns = tuple(names[part] for part in takewhile(names.__contains__, DATE_PARTS))
    if len(columns) < 2:  # a year alone is as often that of a birth or a model
        return None
    candidate = SplitDates(columns[0], columns)
    return candidate if _can_order_rows(candidate.read(rows)) else None


def _can_order_rows(times: pd.Series) -> bool:
    return bool(times.notna().mean() > 0.9 and times.nunique() >= _FEWEST_TIMES)
