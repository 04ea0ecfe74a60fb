"""Check labels and groups once, at the public call, and hand them down with the rows."""

from collections.abc import Callable, Iterable
from copy import copy
from functools import cached_property
from typing import Any, Literal, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d

from .._utils import Ints, Rows, list_values, load_rows
from .._utils._cluster import call_near_rows
from ._assignment import Folds
from ._blocks import join_blocks, renumber
from ._containers import (
    from_container,
    from_one_hot,
    is_hub_dataset,
    is_picture_list,
    of_labeled_rows,
    own_groups,
    split_dataset,
)
from ._copies import find_copies, find_copies_between, mark_blank_rows
from ._images import is_image_stack
from ._picture_arrays import stack_pictures
from ._rows import (
    as_numbers,
    draw_by_class,
    fingerprints,
    merge_duplicates,
    order_by_value,
    rank_classes,
    some_columns,
)
from ._validation import align, check_model_input, take_rows

Check = Callable[[Rows], Rows]
Result = TypeVar("Result")


class LabeledData:
    """Checked rows and their labels, groups and copies. What is costly is found on first use.

    Parameters
    ----------
    X : {array-like, sparse matrix, DataFrame} of shape (n_samples, ...)
        The rows.
    y : array-like of shape (n_samples,)
        Their labels, which may be one-hot. A data set or a `Source` holds its own.
    groups : array-like of shape (n_samples,), default=None
        What each row came from, such as a patient. By default, those of a `Source`.
    check : callable, default=None
        Returns `X` in the form that the caller needs. By default it is only made indexable.
    classes : ndarray, default=None
        The classes, if they are known already, as they are for validation rows.

    Attributes
    ----------
    X : {ndarray, sparse matrix, DataFrame}
        The checked rows.
    classes : ndarray of shape (n_classes,)
        The sorted labels.
    codes : ndarray of shape (n_samples,)
        Each row's position among the classes.
    groups : ndarray of shape (n_samples,) or None
        A number for each row's group.
    folds : Folds or None
        The folds of a forecast, if they are settled. By default it deals the blocks at random.
    index : Index or None
        The index of `X`, if that was a DataFrame or a Series.
    """

    def __init__(
        self,
        X: Rows,
        y: ArrayLike | None,
        groups: ArrayLike | None = None,
        *,
        check: Check | None = None,
        classes: NDArray[Any] | None = None,
    ) -> None:
        container = X
        X, y = split_dataset(container, y)
        groups = of_labeled_rows(own_groups(container, groups), container, y)
        y = from_one_hot(y)
        self.X = check_model_input(X, BaseEstimator(), reset=True) if check is None else check(X)
        self.index: pd.Index | None = X.index if isinstance(X, pd.DataFrame | pd.Series) else None
        n_rows = self.X.shape[0]
        if is_hub_dataset(container) and n_rows < len(container) and isinstance(y, pd.Series):
            self.index = y.index  # the numbers of the rows that have a label
        y = match_index(y, self.index, "y")
        if classes is None:
            self.classes, self.codes = encode_labels(y, n_rows)
        else:
            self.classes, self.codes = classes, encode_known_labels(y, n_rows, classes)
        self.groups, self._group_names = None, None
        if groups is not None:
            leader = y if self.index is None else X
            self.groups, self._group_names = encode_groups(groups, leader, n_rows)
            # Validation rows are never split, so they may all be of one group.
            if classes is None and len(self._group_names) < 2:
                raise ValueError("groups has only one value, so no other group can score a row.")
        # Shifted copies show only in the images' own shape, which a check may flatten.
        if is_picture_list(X):
            X = self.X if is_image_stack(self.X) else stack_pictures(X)
            # New pictures may have been brought to the size of the fitted ones.
            X = X if X.size == np.prod(self.X.shape) else None
        self._images = X if isinstance(X, np.ndarray | list) and is_image_stack(X) else None
        self.folds: Folds | None = None
        self._parent: LabeledData | None = None
        self._parent_rows: Ints | None = None

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def labels(self) -> NDArray[Any]:
        """The label of each row."""
        return self.classes[self.codes]

    @property
    def sizes(self) -> Ints:
        """The number of rows in each class."""
        return np.bincount(self.codes, minlength=len(self.classes))

    @property
    def kind(self) -> Literal["table", "images", "text"]:
        """What the rows are. An embedding counts as a table."""
        if is_image_stack(self.X):
            return "images"
        return "text" if self.X.ndim == 1 else "table"

    @cached_property
    def keys(self) -> NDArray[np.uint64]:
        """A hash of each row, which is the same for equal rows."""
        return fingerprints(as_numbers(self.X))

    @property
    def order(self) -> Ints:
        """An order of the rows that no shuffling, renaming or change of units alters."""
        return self._order_and_ranks[0]

    @property
    def class_ranks(self) -> Ints:
        """A number for each class that does not depend on its name."""
        return self._order_and_ranks[1]

    @cached_property
    def copies(self) -> Ints:
        """A number a row, from 0 up, which only copies and near-copies share."""
        if self._parent is not None:
            inherited = self._parent.copies
            rows = self._parent_rows
            return inherited if rows is None else renumber(inherited[rows], self.order)
        X = self.X if self._images is None else self._images
        return call_near_rows(find_copies, X, self.keys, self.order, self.codes)

    @property
    def is_blank(self) -> NDArray[np.bool_]:
        """Marks the many equal rows of several classes, which stand in for missing content."""
        return mark_blank_rows(self.keys, self.codes)

    @cached_property
    def blocks(self) -> Ints:
        """A number a row, from 0 up. Rows that share one must stay on one side of any split."""
        if self.groups is None:
            return self.copies
        return renumber(join_blocks(self.groups, self.copies, self.codes, self.order), self.order)

    @property
    def n_blocks(self) -> Ints:
        """The number of blocks that each class has rows in."""
        return pd.Series(self.blocks).groupby(self.codes).nunique().to_numpy()

    @cached_property
    def representatives(self) -> Ints:
        """For each row, the one row that stands for all its copies with the same label."""
        sets = (self.copies * len(self.classes) + self.codes)[self.order]
        _, firsts, places = np.unique(sets, return_index=True, return_inverse=True)
        return self.order[firsts[places]][np.argsort(self.order)]

    @property
    def distinct(self) -> Ints:
        """The rows that stand for their copies, in `order`."""
        return self.order[self.representatives[self.order] == self.order]

    @property
    def unequal(self) -> Ints:
        """The distinct rows, less those that equal an earlier one by chance or in another class."""
        rows = self.distinct
        return rows[~pd.Index(self.keys[rows]).duplicated()]

    @property
    def stand_ins(self) -> Ints:
        """For each row, the one that a quick model learns from in its place.

        That is its representative. But a turned or shifted image teaches what its original does
        not, so an image stands only for equal ones.
        """
        if self._images is None:
            return self.representatives
        firsts, places = merge_duplicates(self.order, self.keys, self.codes)
        return firsts[places]

    def draw(self, limit: int, seed: int, *, distinct: bool = False) -> Ints:
        """Return the positions of a stratified sample of at most `limit` rows, or distinct rows."""
        if len(self) <= limit and not distinct:
            return np.arange(len(self))
        rows = self.distinct if distinct else self.order
        shuffled = np.random.default_rng(seed).permutation(rows)
        return np.sort(draw_by_class(shuffled, self.class_ranks[self.codes], limit))

    def apply(self, function: Callable[..., Result], *args: Any) -> Result:
        """Return ``function(X, *args)``, called where `X` is. The result must hold no rows."""
        return call_near_rows(function, self.X, *args)

    def with_rows(self, X: Rows) -> Self:
        """Return the same samples in other features. Their order and their copies stay."""
        if X is self.X:
            return self
        derived = self._derive(None)
        derived.X = X
        vars(derived).pop("keys", None)
        return derived

    def with_groups(self, groups: ArrayLike | None) -> Self:
        """Return the same rows in other groups, or in none."""
        derived = self._derive(None)
        derived.groups, derived._group_names = None, None
        if groups is not None:
            derived.groups, derived._group_names = encode_groups(groups, None, len(self))
        return derived

    def with_folds(self, folds: Folds | None) -> Self:
        """Return the same rows with settled folds, or with none."""
        derived = copy(self)
        derived.folds = folds
        return derived

    def with_structure(self, order: Ints, class_ranks: Ints, copies: Ints) -> Self:
        """Return the same rows with an order and copies that were found earlier."""
        derived = self._derive(None)
        vars(derived).update(_order_and_ranks=(order, class_ranks), copies=copies)
        return derived

    def take(self, rows: Ints) -> Self:
        """Return some rows, and only their classes. A row taken twice is a copy of itself."""
        if np.array_equal(rows, np.arange(len(self))) and self.sizes.all():
            return self
        derived = self._derive(rows)
        present, derived.codes = np.unique(self.codes[rows], return_inverse=True)
        derived.X, derived.classes = take_rows(self.X, rows), self.classes[present]
        if self.groups is not None and self._group_names is not None:
            derived.groups, present = pd.factorize(self.groups[rows])
            derived._group_names = self._group_names[present]
        derived.folds = None if self.folds is None else self.folds.take(rows)
        derived.index = None if self.index is None else self.index[rows]
        if self._images is not None:
            is_same = self._images is self.X
            derived._images = derived.X if is_same else np.asarray(self._images)[rows]
        return derived

    def shares_group_with(self, other: "LabeledData") -> NDArray[np.bool_]:
        """Mark the rows whose group has rows in `other` too."""
        if self._group_names is None or other._group_names is None:
            return np.zeros(len(self), bool)
        return self._group_names.isin(other._group_names)[self.groups]

    def find_copies_in(self, other: "LabeledData") -> tuple[NDArray[np.bool_], Ints]:
        """Mark the rows that `other` holds a copy of, and give each of its rows one, or -1."""
        if self._images is None or other._images is None:
            return self.apply(find_copies_between, other.X, self.codes, other.codes)
        return find_copies_between(self._images, other._images, self.codes, other.codes)

    def _derive(self, rows: Ints | None) -> Self:
        derived = copy(self)
        for name in ("copies", "blocks", "representatives", "_order_and_ranks"):
            vars(derived).pop(name, None)
        if rows is not None and "keys" in vars(self):
            derived.keys = self.keys[rows]
        derived._parent, derived._parent_rows = self, rows
        return derived

    @cached_property
    def _order_and_ranks(self) -> tuple[Ints, Ints]:
        parent, rows = self._parent, self._parent_rows
        if parent is None:
            order, ranks = self.apply(_order_rows, self.keys, self.codes)
        elif rows is None:
            order, ranks = parent._order_and_ranks
        else:
            order = np.argsort(np.argsort(parent.order)[rows], kind="stable")
            ranks = np.argsort(np.argsort(parent.class_ranks[np.unique(parent.codes[rows])]))
        if self.groups is None or (parent is not None and parent.groups is not None):
            return order, ranks
        # Equal rows of one class are told apart by the rows that share their groups.
        _, places = merge_duplicates(order, self.keys, self.codes)
        group_ranks = rank_classes(fingerprints(places[:, None] + 1), self.groups)
        return np.lexsort([group_ranks[self.groups], places]), ranks


def as_labeled(
    X: Rows | LabeledData,
    y: ArrayLike | None,
    groups: ArrayLike | None = None,
    *,
    check: Check | None = None,
) -> LabeledData:
    """Make the arguments of a public call into `LabeledData`, unless an outer call has done so."""
    if not isinstance(X, LabeledData):
        return LabeledData(X, y, groups, check=check)
    return X if check is None else X.with_rows(check(X.X))


def _order_rows(X: Rows, keys: NDArray[np.uint64], codes: Ints) -> tuple[Ints, Ints]:
    return order_by_value(some_columns(as_numbers(load_rows(X))), keys, codes)


def match_index(values: Any, index: pd.Index | None, name: str) -> Any:
    """Put a Series in the order of the rows, where both have an index that names them."""
    if index is None or not isinstance(values, pd.Series | pd.DataFrame):
        return values
    own = values.index
    if len(own) != len(index) or own.equals(index):
        return values
    # An index that only counts from 0 may have been reset, as by a step that returns an array.
    if not any(part.equals(pd.RangeIndex(len(own))) for part in (index, own)):
        return align(values, pd.DataFrame(index=index), name)
    if own.is_unique and index.is_unique and index.isin(own).all():
        raise ValueError(
            f"{name} has the index of the rows in another order. Reorder it with .loc to match "
            f"the rows by index, or pass {name}.to_numpy() to match them by position."
        )
    return values


def encode_groups(groups: Any, leader: Any, n_rows: int) -> tuple[Ints, pd.Index]:
    """Number the rows' groups, and list them. A Series is matched to the index of `leader`."""
    if np.ndim(groups) == 0:
        raise ValueError(f"groups must hold a value for each row; got {groups!r}.")
    if np.shape(groups) not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"groups must hold one value for each of the {n_rows} rows; its shape is "
            f"{np.shape(groups)}."
        )
    if isinstance(leader, pd.Series | pd.DataFrame):
        groups = match_index(groups, leader.index, "groups")
    # Through a table, as NumPy would turn dates into numbers, and a mixed list into text.
    values = groups if isinstance(groups, pd.Series | pd.DataFrame | list) else np.asarray(groups)
    codes, names = pd.factorize(pd.DataFrame(values).iloc[:, 0])
    if (codes < 0).any():
        raise ValueError(f"groups has a missing value, first in row {np.argmin(codes)}.")
    return codes, names.astype(object)


def encode_labels(y: ArrayLike | None, n_rows: int) -> tuple[NDArray[Any], Ints]:
    """Return the sorted classes of `y`, and each row's position among them."""
    labels = _check_labels(y, n_rows)
    classes, codes = np.unique(labels, return_inverse=True)
    # scikit-learn warns that many distinct values look like regression, so it is shown only two.
    sample = classes if classes.dtype.kind == "f" and (classes % 1).any() else classes[:2]
    kind = type_of_target(sample, input_name="y")
    if kind not in ("binary", "multiclass"):
        raise ValueError(
            f"Unknown label type: {kind}. y must hold class labels; got {list_values(classes, 3)}."
        )
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {list_values(classes)}; at least two are needed.")
    return classes, codes


def encode_known_labels(y: ArrayLike | None, n_rows: int, classes: NDArray[Any]) -> Ints:
    """Return each label's position in `classes`, and raise on one that is not there."""
    labels = _check_labels(y, n_rows)
    codes = locate_labels(labels, classes)
    if (codes < 0).any():
        raise ValueError(
            f"y has labels unseen in fit: {list_values(pd.unique(labels[codes < 0]))}. "
            f"The fitted classes are {list_values(classes)}."
        )
    return codes


def locate_labels(labels: Iterable[Any], classes: Iterable[Any]) -> Ints:
    """Return each label's position in `classes`, or -1."""
    return pd.Index(classes, dtype=object).get_indexer(pd.Index(labels, dtype=object))


def _check_labels(y: ArrayLike | None, n_rows: int) -> NDArray[Any]:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    # numpy would turn a NaN or a number in a list of strings into a string.
    y = from_one_hot(from_container(y))
    labels = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    missing = pd.isna(labels)
    if np.any(missing):
        raise ValueError(
            f"y contains NaN or a missing label, first in row {np.argmax(missing)} "
            "(counting from 0)."
        )
    labels = column_or_1d(labels, warn=True)
    if len(labels) != n_rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {n_rows} rows and {len(labels)} labels."
        )
    if labels.dtype == object and pd.api.types.infer_dtype(labels) != "string":
        labels = pd.Series(labels).infer_objects().to_numpy()
        if labels.dtype == object:
            kinds = sorted({type(label).__name__ for label in labels})
            raise ValueError(
                f"Unknown label type: y holds {' and '.join(kinds)}. "
                "Labels must be all numbers or all strings."
            )
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise ValueError("y contains infinity, which is not a class label.")
    return labels
