"""Find a table's labels and features."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._table import MOST_CATEGORIES
from .._validation import quote
from ._cells import read_columns, read_labels
from ._header import find_column, simplify
from ._source import Source, count

_LABEL_NAMES = ("target", "label", "labels", "class", "classname")
_SUMMARIES = r"(grand |sub)?(totals?|sum|mean|average)\b.*"
_CODE = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key)($|[\W_]))|[a-z]I[Dd]$")
_SERIAL = re.compile(
    r"(?i)((?<!pa)(?<!b)id|no\.?|nr|number|index|idx|row|rownames|#|unnamed \d+|__index.*)$"
)


def read_table(
    name: str,
    cells: pd.DataFrame,
    target: str | None,
    drop: Sequence[str],
    keep: Sequence[str],
    decimal: str | None,
) -> Source:
    """Part named columns of text into labels, features and identifiers."""
    target = _guess_target(cells) if target is None else find_column(cells.columns, target)
    labels, notes = read_labels(cells[target]), []
    # A remark or a total has a label that no other row has.
    is_sparse = (cells != "").mean(axis=1).le(0.5) | labels.str.lower().str.fullmatch(
        _SUMMARIES, na=False
    )
    labels = labels.mask(is_sparse & ~labels.duplicated(keep=False))
    if n_unlabelled := int(labels.isna().sum()):
        notes.append(f"Set aside {count(n_unlabelled, 'row')} without a label.")
    if (labels := labels.dropna()).empty:
        raise ValueError(f"Column {target!r} holds no labels.")
    if words := [
        w for w in labels.unique() if w.lower() in ("na", "n/a", "nan", "none", "null", "?")
    ]:
        notes.append(f"Took {quote(words)} for a class. Leave a label empty if it is missing.")

    left_out = [target, *(find_column(cells.columns, column) for column in drop)]
    kept = [find_column(cells.columns, column) for column in keep]
    X, merged = read_columns(cells.loc[labels.index].drop(columns=left_out), decimal)
    if merged := sorted(set(cells.loc[labels.index, target]) - set(labels)) + merged:
        notes.append(f"Took these for other spellings of a class or category: {quote(merged)}.")
    identifiers = [column for column in X if column not in kept and _is_identifier(X[column])]
    constants = [c for c in X if c not in identifiers and X[c].nunique(dropna=False) < 2]
    for columns, reason in ((identifiers, "identifiers or free text"), (constants, "constant")):
        if columns:
            notes.append(f"Set aside as {reason}: {quote(columns)}.")
    X = X.drop(columns=identifiers + constants)
    if X.empty:
        raise ValueError(" ".join([f"No feature is left beside {target!r}.", *notes]))
    # A repeated code, such as a shop's, has no order.
    X = X.astype(
        {column: "category" for column in X if _CODE.search(column) and column not in kept}
    )
    if copies := [column for column in X if _is_copy(X[column], labels)]:
        notes.append(f"The label can be read off {quote(copies)}. If that is a leak, use --drop.")
    settings = {
        "target": target,
        "drop": left_out[1:],
        "keep": kept,
        "features": list(X),
        "decimal": decimal,
    }
    known_by = cells.loc[labels.index, identifiers[:3]]
    return Source(
        name, X, labels.to_numpy(object), known_by, len(cells), notes=notes, settings=settings
    )


def _guess_target(cells: pd.DataFrame) -> str:
    names = cells.columns.map(simplify)
    # A y beside an x is a coordinate.
    for wanted in (_LABEL_NAMES, () if "x" in names else ("y",)):
        if len(found := cells.columns[names.isin(wanted)]) == 1:
            return str(found[0])
    likely = cells.columns[cells.nunique().between(2, 100)]
    raise ValueError(
        f"Name the labels with --target, such as {quote(likely if len(likely) else cells)}."
    )


def _is_identifier(column: pd.Series) -> bool:
    known = column.dropna()
    n_distinct = known.nunique()
    is_varied = n_distinct > max(10, len(known) / 2)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return is_varied or n_distinct > MOST_CATEGORIES
    if column.dtype.kind != "f" or not is_varied or (known % 1).any():
        return False
    is_unique = n_distinct >= 0.95 * len(column)
    if _CODE.search(str(column.name)) or (is_unique and _SERIAL.search(str(column.name))):
        return True
    # A counter takes equal steps, but for a few rows that were deleted.
    steps = np.diff(np.unique(known))
    return bool(is_unique and np.mean(steps == steps.min()) > 0.9)


def _is_copy(column: pd.Series, labels: pd.Series) -> bool:
    n_classes = labels.nunique()
    return (
        column.nunique() == n_classes
        and column.groupby(labels).nunique().max() == 1
        and column.notna().all()
    )
