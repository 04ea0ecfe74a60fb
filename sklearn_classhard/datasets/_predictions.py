"""Read a user's own model's output."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._validation import quote
from ._cells import read_columns, read_labels
from ._grid import read_grid, simplify, split_header
from ._source import Source

_NAMES = (
    "prediction",
    "predictions",
    "predicted",
    "pred",
    "ypred",
    "predictedlabel",
    "predictedclass",
)


def load_predictions(path: Path, source: Source, encoding: str = "utf-8") -> NDArray[Any]:
    """Return the predicted label of each of the source's rows, or of its test rows.

    The file has one column of labels, or one of scores for each class. Rows are matched by a `file`
    column if the source is a folder, and else by position.
    """
    classes = np.unique(source.y)
    lengths = {len(source.y), source.n_input, *([len(source.test[1])] if source.test else [])}
    if path.suffix.lower() == ".npy":
        values = np.load(path)
        if values.shape[1:] not in ((), (1,), classes.shape):
            raise ValueError(
                f"{path.name} needs 1 or {len(classes)} columns; its shape is {values.shape}."
            )
        is_scores = values.shape[1:] == classes.shape
        cells = pd.Series(classes[values.argmax(axis=1)] if is_scores else values.ravel()).astype(
            str
        )
    elif (grid := read_grid(path, encoding)).shape[1] == 1:
        has_header = (
            simplify(grid.iloc[0, 0]) not in map(simplify, classes) or len(grid) not in lengths
        )
        cells = grid.iloc[int(has_header and len(grid) - 1 in lengths) :, 0]
    else:
        cells = _choose_column(_match_files(split_header(grid), source), classes, path.name)
    if len(cells) not in lengths:
        wanted = " or ".join(f"{n:,}" for n in sorted(lengths))
        raise ValueError(f"{path.name} has {len(cells):,} predictions, where {wanted} are needed.")
    if len(cells) == source.n_input:
        cells = cells.iloc[source.rows.index]
    spellings = read_labels(pd.Series(classes).astype(str))
    known = dict(zip(spellings.map(simplify), classes, strict=True)) | dict(
        zip(spellings, classes, strict=True)
    )
    predicted = [
        known.get(cell, known.get(simplify(cell))) for cell in read_labels(cells).fillna("")
    ]
    if strays := {cell for cell, label in zip(cells, predicted, strict=True) if label is None}:
        raise ValueError(
            f"{path.name} predicts {quote(sorted(strays), 3)}; the classes are {quote(classes)}."
        )
    return np.array(predicted, classes.dtype)


def _match_files(table: pd.DataFrame, source: Source) -> pd.DataFrame:
    if "file" not in source.rows or "file" not in table:
        return table
    table = table.set_index(table["file"].str.replace("\\", "/"))
    if (
        len(absent := source.rows["file"][~source.rows["file"].isin(table.index)])
        or table.index.has_duplicates
    ):
        raise ValueError(
            f"Predictions must name each file once, as class/name; they lack {quote(absent, 3)}."
        )
    return table.loc[source.rows["file"]]


def _choose_column(table: pd.DataFrame, classes: NDArray[Any], name: str) -> pd.Series:
    by_name = {simplify(column): column for column in table} | {column: column for column in table}
    columns = [by_name.get(str(label), by_name.get(simplify(label))) for label in classes]
    if None not in columns:
        scores = read_columns(table[columns], None)
        if scores.select_dtypes("number").dropna().shape != scores.shape:
            raise ValueError(f"{name} has a column for each class, but not a number in each cell.")
        return pd.Series(classes[scores.to_numpy().argmax(axis=1)]).astype(str)
    if named := [column for column in table if simplify(column) in _NAMES]:
        return table[named[0]]
    raise ValueError(
        f"{name} needs a column named prediction, or one for each class; it has {quote(table)}."
    )
