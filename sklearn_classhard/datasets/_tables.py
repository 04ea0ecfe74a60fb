"""Find a table's labels and features."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._table import MOST_CATEGORIES
from .._validation import quote
from ._cells import read_columns, read_labels
from ._grid import find_column, simplify
from ._source import Source, count

_LABEL_NAMES = ("target", "label", "labels", "class", "classname", "y")
_IDENTIFIER = re.compile(
    r"(?i:(^|[\s_.#-])(id|uuid|guid|key)$|^(index|idx|row|rownames|no\.?|#|unnamed.*|__index.*)$)|[a-z]I[Dd]$"
)


def read_table(
    name: str, cells: pd.DataFrame, target: str | None, drop: Sequence[str], decimal: str | None
) -> Source:
    """Part named columns of text into labels, features and identifiers."""
    target = _guess_target(cells) if target is None else find_column(cells.columns, target)
    labels, notes = read_labels(cells[target]), []
    # A footer, such as a total or a credit, has text in one cell only.
    labels = labels.mask((cells != "").sum(axis=1).lt(2) & ~labels.duplicated(keep=False))
    if n_unlabelled := int(labels.isna().sum()):
        notes.append(f"Set aside {count(n_unlabelled, 'row')} without a label.")
    given = cells.loc[labels.notna(), target]
    if given.empty:
        raise ValueError(f"Column {target!r} holds no labels.")
    labels = labels.dropna()
    if n_merged := given.nunique() - labels.nunique():
        notes.append(
            f"Merged {count(n_merged, 'spelling')} of a label that differed in case or form."
        )
    if len(
        words := [w for w in labels.unique() if w.lower() in ("na", "n/a", "nan", "none", "null")]
    ):
        notes.append(f"Took {quote(words)} for a class. Leave a label empty if it is missing.")

    left_out = [target, *(find_column(cells.columns, column) for column in drop)]
    X = read_columns(cells.loc[labels.index].drop(columns=left_out), decimal)
    identifiers = [column for column in X if _is_identifier(X[column])]
    constants = [c for c in X if c not in identifiers and X[c].nunique(dropna=False) < 2]
    for columns, reason in ((identifiers, "identifiers or free text"), (constants, "constant")):
        if columns:
            notes.append(f"Set aside as {reason}: {quote(columns)}.")
    X = X.drop(columns=identifiers + constants)
    if X.empty:
        raise ValueError(" ".join([f"No feature is left beside {target!r}.", *notes]))
    # A repeated code, such as a shop's, has no order.
    X = X.astype({column: "category" for column in X if _IDENTIFIER.search(column)})
    if copies := [column for column in X if _is_copy(X[column], labels)]:
        notes.append(f"The label can be read off {quote(copies)}. If that is a leak, use --drop.")
    settings = {"target": target, "drop": left_out[1:], "features": list(X), "decimal": decimal}
    known_by = cells.loc[labels.index, identifiers[:3]]
    return Source(
        name, X, labels.to_numpy(object), known_by, len(cells), notes=notes, settings=settings
    )


def _guess_target(cells: pd.DataFrame) -> str:
    for names in (_LABEL_NAMES[:-1], _LABEL_NAMES[-1:]):
        found = [column for column in cells if simplify(column) in names]
        # A y beside an x is a coordinate.
        if len(found) == 1 and (names[0] != "y" or "x" not in map(simplify, cells)):
            return found[0]
    likely = cells.columns[cells.nunique().between(2, 100)]
    raise ValueError(
        f"Name the labels with --target, such as {quote(likely if len(likely) else cells)}."
    )


def _is_identifier(column: pd.Series) -> bool:
    known = column.dropna()
    n_distinct = known.nunique()
    is_varied = n_distinct > max(10, len(known) / 2)
    if _IDENTIFIER.search(str(column.name)) or isinstance(column.dtype, pd.CategoricalDtype):
        return is_varied or n_distinct > MOST_CATEGORIES
    if column.dtype.kind != "f" or not is_varied or n_distinct < len(column):
        return False
    # A counter takes equal steps, but for a few rows that were deleted.
    steps = np.diff(np.sort(known))
    return bool(np.mean(np.isclose(steps, steps.min(), rtol=1e-9, atol=0)) > 0.9)


def _is_copy(column: pd.Series, labels: pd.Series) -> bool:
    n_classes = labels.nunique()
    return (
        column.nunique() == n_classes
        and column.groupby(labels).nunique().max() == 1
        and column.notna().all()
    )
