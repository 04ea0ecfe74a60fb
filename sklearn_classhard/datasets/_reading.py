"""Make one data set from the inputs that a reader or a user gave. This is the only way in."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._data import (
    LazyItems,
    Picture,
    holds_objects,
    locate_labels,
    normalize_name,
    stack_rows,
)
from .._utils import Ints, Rows, count, list_values
from ._column_types import finish_columns, with_columns
from ._content import note_absent_images, read_content, take_pictures
from ._dataset import Catalog, Dataset
from ._groups import check_groups, set_aside_group_columns, use_as_groups
from ._input import Choices, Input, Role
from ._labels import gather_one_hot, guess_target, mark_remarks, read_labels
from ._parsing import CLOCK, parse_columns
from ._roles import assign_roles, is_named_like_a_key, is_whole
from ._splits import choose_test_split, find_split_column, name_splits


class UnknownColumnError(ValueError):
    """The user has named a `column` that is not there."""

    def __init__(self, column: Hashable, message: str) -> None:
        super().__init__(message)
        self.column = column


def match_headings(columns: pd.Index, leaders: pd.Index) -> dict[Hashable, Hashable]:
    """Return, for each column, the heading among the `leaders` that it spells, or else its own."""
    known = {normalize_name(name): name for name in leaders if name not in columns}
    return {
        name: name if name in leaders else known.get(normalize_name(name), name) for name in columns
    }


def read_dataset(
    name: str, inputs: Sequence[Input], choices: Choices, *, has_pool: bool = False
) -> Dataset:
    """Return the usable rows of one input, or of a training and a test input.

    With `has_pool`, the test rows are those to be labelled, and their labels are None. They are the
    second input, or else the rows without a label.
    """
    inputs, choices = _find_chosen_columns(inputs, choices)
    if has_pool and len(inputs) > 1:
        inputs[0] = _share_identifiers(*inputs)
    with_labels, rows = inputs[:1] if has_pool else inputs, _list_rows(inputs)
    if inputs[0].labels is None:
        _check_has_columns(with_labels, [choices.target])
    labels = _concat([read_labels(source, choices.target) for source in with_labels])
    if len(labels) < len(rows):
        labels = labels.astype(object).reindex(rows.index)
    is_labelled = labels.notna().to_numpy()
    if not is_labelled.any():
        raise ValueError(f"{_name_labels(inputs[0], choices)} holds no labels.")
    cells = _concat([source.columns for source in inputs])[inputs[0].columns.columns]
    if inputs[0].labels is None:
        cells = cells.drop(columns=choices.target)
    rows = rows.assign(is_labelled=is_labelled)
    dataset = Dataset(
        name,
        cells,
        dict.fromkeys(cells, Role.UNUSED),
        labels.to_numpy(),
        (rows["input"] > 0).to_numpy(),
        Catalog(rows, cells, _join_indexes(inputs)),
        choices,
        array=_stack_arrays(inputs),
        pictures=_chain_pictures(inputs),
        class_names=inputs[0].class_names.get(choices.target if inputs[0].labels is None else None),
        notes=[note for source in inputs for note in source.notes],
    )
    known_labels = _as_array(labels[is_labelled], inputs)
    if has_pool:
        dataset, split_column = _split_off_pool(dataset, inputs, known_labels)
    else:
        dataset = replace(dataset.leave_out(~is_labelled, "without a label"), labels=known_labels)
        dataset, split_column = _split_rows(dataset, inputs)
    dataset, known_roles = take_pictures(dataset, inputs, split_column)
    if split_column is not None:
        known_roles[split_column] = Role.UNUSED
    dataset = _give_roles(dataset, inputs, {**inputs[0].roles, **known_roles})
    needed = dataset.columns(Role.FEATURE, Role.TEXT, Role.VECTOR, Role.FILE)
    needed += [] if choices.groups is None else [choices.groups]
    _check_has_columns(inputs, needed, has_pool=has_pool)
    dataset = read_content(_set_aside_unknown_to_pool(dataset) if has_pool else dataset)
    if has_pool and dataset.test is None:
        raise ValueError(" ".join(["No row of the pool is usable.", *dataset.notes]))
    if choices.groups is not None:
        dataset = check_groups(set_aside_group_columns(use_as_groups(dataset, choices.groups)))
    return note_absent_images(finish_columns(_list_keys(dataset)))


def find_column(columns: pd.Index, name: Hashable) -> Hashable:
    """Return the column of this name, in whatever letter case, or else at this position."""
    if name in columns:
        return name
    if re.fullmatch(r"-?\d+", str(name)) and -len(columns) <= int(str(name)) < len(columns):
        return columns[int(str(name))]
    matches = [column for column in columns if normalize_name(column) == normalize_name(name)]
    if len(matches) != 1:
        problem = "fits several columns" if matches else "is not a column"
        listed = list_values(matches or columns, 30) or "unnamed"
        raise UnknownColumnError(name, f"{name!r} {problem}. The columns are {listed}.")
    return matches[0]


def _find_chosen_columns(inputs: Sequence[Input], choices: Choices) -> tuple[list[Input], Choices]:
    """Return the inputs under the headings of the first, and the choices as those headings."""
    first, target = inputs[0], choices.target
    if first.labels is None:
        target = first.target if target is None else target
        inputs = [gather_one_hot(source, target) for source in inputs]
        first = inputs[0]
        headings = first.columns.columns
        target = guess_target(first) if target is None else find_column(headings, target)

    def find_all(names: Sequence[Hashable]) -> list[Hashable]:
        found = [find_column(first.columns.columns, name) for name in names]
        if first.labels is None and target in found:
            raise ValueError(f"{target!r} holds the labels, so it can have no other use.")
        return found

    groups = None if choices.groups is None else find_all([choices.groups])[0]
    drop, keep, metadata = map(find_all, (choices.drop, choices.keep, choices.metadata))
    if groups in keep:
        raise ValueError(f"{groups!r} cannot both hold the groups and be kept as a feature.")
    matched = [first, *(_match_headings(source, first) for source in inputs[1:])]
    return matched, Choices(target, groups, drop, keep, metadata, choices.decimal)


def _match_headings(source: Input, leader: Input) -> Input:
    headings = match_headings(source.columns.columns, leader.columns.columns)
    return replace(
        source,
        columns=source.columns.rename(columns=headings),
        unparsed=frozenset(headings[name] for name in source.unparsed),
    )


def _check_has_columns(
    inputs: Sequence[Input], names: Sequence[Hashable], *, has_pool: bool = False
) -> None:
    needs = "Test rows need the labels, the features and any groups"
    needs = "The pool needs the features" if has_pool else needs
    for source in inputs:
        absent = [name for name in names if name not in source.columns]
        if absent:
            raise ValueError(
                f"{source.name} lacks the column {list_values(absent)}. {needs}; leave out any "
                "other column (--drop)."
            )


def _name_labels(source: Input, choices: Choices) -> str:
    return f"Column {choices.target!r}" if source.labels is None else "y"


def _as_array(labels: pd.Series, inputs: Sequence[Input]) -> NDArray[np.generic]:
    """Return labels in their own type, which a missing one had turned into floats or objects."""
    labels = labels.astype(object).infer_objects()
    had_gaps = any(source.labels is not None and source.labels.hasnans for source in inputs)
    return (labels.astype(np.int64) if had_gaps and is_whole(labels) else labels).to_numpy()


def _concat(parts: Sequence[pd.DataFrame | pd.Series]) -> pd.DataFrame:
    return parts[0] if len(parts) == 1 else pd.concat(parts, ignore_index=True)


def _list_rows(inputs: Sequence[Input]) -> pd.DataFrame:
    sizes = [len(source.columns) for source in inputs]
    places = np.repeat(np.arange(len(inputs)), sizes)
    numbers = np.concatenate([np.arange(size) for size in sizes])
    split = np.where(places == 0, "train", "test")
    return pd.DataFrame({"input": places, "number": numbers, "split": split})


def _join_indexes(inputs: Sequence[Input]) -> pd.Index | None:
    if all(source.index is None for source in inputs):
        return None
    first, *others = (each.columns.index if each.index is None else each.index for each in inputs)
    return first.append(others)


def _stack_arrays(inputs: Sequence[Input]) -> Rows:
    first, *others = (source.array for source in inputs)
    if not others or first is None:
        return first
    if np.shape(others[0])[1:] != first.shape[1:]:
        raise ValueError(
            f"The rows of {inputs[1].name} have the shape {np.shape(others[0])[1:]}, and the "
            f"training rows {first.shape[1:]}."
        )
    return stack_rows(first, others[0])


def _chain_pictures(inputs: Sequence[Input]) -> Sequence[Picture] | None:
    first, last = inputs[0].pictures, inputs[-1].pictures
    if first is None or len(inputs) == 1:
        return first
    if last is None:
        raise ValueError(f"The training rows are images, so those of {inputs[1].name} must be too.")
    return LazyItems.chain(first, last)


def _split_rows(dataset: Dataset, inputs: Sequence[Input]) -> tuple[Dataset, Hashable | None]:
    """Part the rows as a column of the first input says, if one does. Also return that column."""
    choices, rows = dataset.choices, dataset.catalog.rows
    named = [choices.groups, *choices.drop, *choices.keep, *choices.metadata]
    free = dataset.table.drop(columns=named, errors="ignore")
    name = find_split_column(free)
    if len(inputs) > 1 and dataset.test is None:
        raise ValueError(f"None of the rows of {inputs[1].name} has a label.")
    if name is None:
        return dataset, None
    marked, is_first = name_splits(dataset.catalog.keys[name]), (rows["input"] == 0).to_numpy()
    is_training = is_first & (marked == "train")
    is_test = ~is_first
    if len(inputs) == 1:
        # The labels of test rows are often hidden, as -1 or as a word that is no class.
        classes = pd.unique(dataset.labels[is_training[dataset.ids]])
        is_of_a_class = locate_labels(dataset.labels, classes) >= 0
        chosen = choose_test_split(marked[dataset.ids][is_of_a_class])
        is_test = marked == (chosen or "")
        if chosen:
            n_test = count(int(is_test[dataset.ids].sum()), "row")
            note = f"Took the {n_test} that {name!r} marks as {chosen} for the test rows."
            dataset = dataset.with_notes(note)
    splits = np.select([is_training, is_test], ["train", "test"], "other")
    catalog = replace(dataset.catalog, rows=rows.assign(split=splits))
    dataset = replace(dataset, catalog=catalog, is_test=is_test[dataset.ids])
    return dataset.leave_out(splits[dataset.ids] == "other", "of other splits"), name


def _share_identifiers(labelled: Input, pool: Input) -> Input:
    """Give the labelled rows an empty column for each identifier that only the pool has."""
    others = pool.columns.columns.difference(labelled.columns.columns, sort=False)
    names = [name for name in others if name in pool.roles or is_named_like_a_key(name)]
    if not names:
        return labelled
    return replace(
        labelled,
        columns=labelled.columns.join(pd.DataFrame(columns=names, dtype=object)),
        roles={**labelled.roles, **dict.fromkeys(names, Role.IDENTIFIER)},
    )


def _split_off_pool(
    dataset: Dataset, inputs: Sequence[Input], known_labels: NDArray[np.generic]
) -> tuple[Dataset, Hashable | None]:
    """Make test rows of those to be labelled. Also return any column that names splits."""
    rows, last = dataset.catalog.rows, inputs[-1]
    is_labelled = rows["is_labelled"].to_numpy()
    is_pool = ~is_labelled & (rows["input"] == len(inputs) - 1).to_numpy()
    if last.unparsed:
        is_pool[-len(last.columns) :] &= ~mark_remarks(last, dataset.choices.target)
    if not is_pool.any():
        raise ValueError(f"{last.name} has no row without a label. Name a pool that has.")
    labels = np.full(len(rows), None)
    labels[is_labelled] = known_labels
    catalog = replace(dataset.catalog, rows=rows.assign(split=np.where(is_pool, "test", "train")))
    dataset = replace(dataset, labels=labels, is_test=is_pool, catalog=catalog)
    dataset = dataset.leave_out(~is_labelled & ~is_pool, "without a label, and not of the pool")
    free = dataset.table[~dataset.is_test].drop(columns=dataset.choices.keep)
    return dataset, find_split_column(free)


def _set_aside_unknown_to_pool(dataset: Dataset) -> Dataset:
    """Set aside the features that only labelled rows have, such as who labelled them."""
    pool = dataset.table.loc[dataset.is_test, dataset.columns(Role.FEATURE, Role.TEXT)]
    names = [name for name, cells in pool.items() if (cells.isna() | cells.isin([""])).all()]
    if not names:
        return dataset
    note = f"Set aside as empty in the pool: {list_values(names)}."
    return dataset.with_role(names, Role.UNUSED).with_notes(note)


def _give_roles(
    dataset: Dataset, inputs: Sequence[Input], declared: dict[Hashable, Role]
) -> Dataset:
    """Type the columns of the rows that are used, and give each its role."""
    choices, first = dataset.choices, inputs[0]
    as_written = [choices.groups, *choices.drop, *declared.keys() - set(choices.keep)]
    typed = [name for name in dataset.table if name not in as_written]
    places = dataset.catalog.rows["input"].to_numpy()[dataset.ids]
    parts = [
        _select(source.columns, dataset.numbers[places == place], typed)
        for place, source in enumerate(inputs)
    ]
    table = _join_typed(parse_columns(inputs, parts, choices.decimal)).set_axis(dataset.ids)
    table = table.join(dataset.table.drop(columns=typed))[dataset.table.columns]

    has_content = dataset.array is not None or dataset.pictures is not None
    roles, notes = assign_roles(
        table,
        pd.Series(dataset.labels),
        ~dataset.is_test,
        declared,
        choices,
        has_content=has_content,
    )
    # An identifier stays as it was written, with any leading zeros.
    for name in first.unparsed:
        if roles.get(name) is Role.IDENTIFIER:
            table[name] = dataset.table[name]
    return replace(dataset, table=table, roles=roles).with_notes(*notes)


def _select(table: pd.DataFrame, rows: Ints, names: Sequence[Hashable]) -> pd.DataFrame:
    """Return some rows, in their order, of some columns. All of them cost no copy."""
    table = table.drop(columns=table.columns[~table.columns.isin(names)])
    return table if len(rows) == len(table) else table.iloc[rows]


def _join_typed(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """Stack the inputs' columns. Declared categories stay categories."""
    categories = [name for name, kind in parts[0].dtypes.items() if kind == "category"]
    table = _concat([_unify_dates(part) for part in parts]).infer_objects()
    return table.astype(dict.fromkeys(categories, "category")) if categories else table


def _unify_dates(table: pd.DataFrame) -> pd.DataFrame:
    """Give dates one zone and one precision, however they were stored."""
    dates = {
        name: pd.to_datetime(column, utc=True).dt.as_unit("us")
        for name, column in table.items()
        if pd.api.types.infer_dtype(column) in ("datetime64", "datetime", "date")
    }
    return with_columns(table, dates)


def _list_keys(dataset: Dataset) -> Dataset:
    """Keep, of all input rows, only the columns by which another file may name them."""
    cells, choices = dataset.catalog.keys, dataset.choices
    naming = dataset.columns(Role.FILE, Role.IDENTIFIER)
    # A time of day is a feature, and may name its row all the same.
    for name in dataset.columns(Role.FEATURE, Role.METADATA):
        first = dataset.table[name].first_valid_index()
        if first is not None and name in cells and re.match(CLOCK, str(cells.at[first, name])):
            naming.append(name)
    keys = {}
    for name, column in cells.items():
        is_chosen = name in (*choices.drop, *choices.keep)
        if not (name in naming or is_chosen or is_named_like_a_key(name)) or holds_objects(column):
            continue
        texts = column.astype(object).fillna("").astype("string")
        has_fractions = texts.str.fullmatch(r"-?\d*[.,]\d*[1-9].*").any()
        is_telling = is_named_like_a_key(name) or texts[dataset.ids].is_unique
        if name in naming or (is_telling and not has_fractions):
            keys[name] = texts
    return replace(dataset, catalog=replace(dataset.catalog, keys=pd.DataFrame(keys, cells.index)))
