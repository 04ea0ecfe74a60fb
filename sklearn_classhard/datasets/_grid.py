"""Read a table file as a grid of text, and find its header."""

import csv
import warnings
from itertools import islice, zip_longest
from pathlib import Path

import pandas as pd
from clevercsv import Detector
from pyarrow import ArrowException, parquet

from .._validation import quote

MOST_BYTES = 2**30
MOST_CELLS = 200_000_000
MOST_COLUMNS = 10_000
TEXT = (".csv", ".tsv", ".tab", ".txt")
SHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".pq")


def simplify(name: object) -> str:
    """Return a column's name without what people type differently: case, spaces, underscores."""
    return "".join(str(name).casefold().replace("_", " ").split())


def find_column(columns: pd.Index, name: str) -> str:
    """Return the column of this name, in whatever letter case."""
    matches = [c for c in columns if c == name] or [
        c for c in columns if simplify(c) == simplify(name)
    ]
    if len(matches) != 1:
        problem = "fits several columns" if matches else "is not a column"
        raise ValueError(f"{name!r} {problem}. The columns are {quote(matches or columns, 30)}.")
    return str(matches[0])


def read_grid(path: Path, encoding: str = "utf-8", sheet: str | None = None) -> pd.DataFrame:
    """Return the file's cells as stripped text, header and titles included, without blank rows."""
    if (size := path.stat().st_size) > MOST_BYTES:
        raise ValueError(f"{path.name} has {size / 2**30:.1f} GB; the limit for a table is 1 GB.")
    suffix = path.suffix.lower()
    try:
        if suffix in SHEETS:
            grid = _read_sheet(path, sheet)
        else:
            grid = _read_parquet(path) if suffix in PARQUET else _read_text(path, encoding)
    except UnicodeError as error:
        raise ValueError(
            f"{path.name} is not {encoding} text. Save it as UTF-8, or name its encoding, as in "
            "--encoding cp1252 or --encoding utf-16."
        ) from error
    except ArrowException as error:
        raise ValueError(f"{path.name} cannot be read as Parquet: {error}") from error
    grid = grid.fillna("").apply(lambda column: column.astype(str).str.strip())
    is_filled = grid != ""
    grid = grid.loc[is_filled.any(axis=1), is_filled.any(axis=0)]
    if grid.empty:
        raise ValueError(f"{path.name} is empty.")
    return grid.set_axis(range(grid.shape[1]), axis=1).reset_index(drop=True)


def split_header(grid: pd.DataFrame) -> pd.DataFrame:
    """Return the rows under the header: the first row that names every column in regular use."""
    is_filled = grid != ""
    # pandas and R leave the heading of their index empty.
    in_use = (is_filled.mean() > 0.5) & (grid.columns > 0)
    if not in_use.any():
        raise ValueError(f"Only one column was found, starting {grid.iloc[0, 0][:80]!r}.")
    n_named = is_filled.loc[:, in_use].head(50).sum(axis=1)
    position = int(n_named.ge(0.8 * in_use.sum()).argmax())
    header, rows = grid.iloc[position], grid.iloc[position + 1 :]
    rows = rows[~(rows == header).all(axis=1)].reset_index(drop=True)
    if rows.empty:
        raise ValueError("There are no rows under the header.")
    for column in header.index[(header == "") & ~in_use & (header.index > 0)]:
        if len(strays := rows.index[rows[column] != ""]):
            raise ValueError(
                f"Data row {strays[0] + 1} has {rows.loc[strays[0], column]!r} under no heading. "
                "Name that column, or put quotes round a cell that holds the separator."
            )
    names = pd.Index([name or f"unnamed {i}" for i, name in enumerate(header)])
    if not names.is_unique:
        raise ValueError(
            f"The header, taken to be {quote(header, 5)}, repeats "
            f"{quote(names[names.duplicated()], 3)}. Each column needs a heading of its own."
        )
    return rows.set_axis(names, axis=1)


def _check_shape(path: Path, n_rows: int, n_columns: int) -> None:
    if n_columns > MOST_COLUMNS or n_rows * n_columns > MOST_CELLS:
        raise ValueError(
            f"{path.name} has {n_rows:,} x {n_columns:,} cells or more; the limits are "
            f"{MOST_COLUMNS:,} columns and {MOST_CELLS:,} cells."
        )


def _read_text(path: Path, encoding: str) -> pd.DataFrame:
    with path.open(encoding=encoding) as file:
        lines = (line.lstrip("\ufeff") for line in file)
        sample = "".join(file.readlines(50_000) + file.readlines(1) + file.readlines(1))
        dialect = Detector().detect(sample, delimiters=list(",;\t|")) if sample.strip() else None
        file.seek(0)
        separator = (dialect and dialect.delimiter) or ","
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        parts, n_rows = [pd.DataFrame()], 0
        try:
            while rows := list(islice(reader, 2000)):
                _check_shape(path, n_rows := n_rows + len(rows), max(map(len, rows)))
                columns = zip_longest(*rows, fillvalue="")
                parts.append(pd.DataFrame(dict(enumerate(columns)), dtype="string"))
        except csv.Error as error:
            raise ValueError(
                f"{path.name} has a stray or unclosed quote by line {reader.line_num} ({error})."
            ) from error
    return pd.concat(parts)


def _read_parquet(path: Path) -> pd.DataFrame:
    with parquet.ParquetFile(path) as file:
        _check_shape(path, file.metadata.num_rows, file.metadata.num_columns)
        table = file.read().to_pandas(ignore_metadata=True, integer_object_nulls=True)
    return pd.concat([table.columns.to_frame().T, table.astype("string")])


def _read_sheet(path: Path, name: str | None) -> pd.DataFrame:
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            sheets = pd.read_excel(
                path, None, header=None, dtype=str, na_filter=False, engine="calamine"
            )
    except Exception as error:  # the reader has an error class for each way to be broken
        raise ValueError(f"{path.name} cannot be read as a workbook: {error}") from error
    tables = [key for key, cells in sheets.items() if min(cells.shape) > 1] or list(sheets)[:1]
    chosen = tables if name is None else [key for key in sheets if simplify(key) == simplify(name)]
    if len(chosen) != 1:
        raise ValueError(f"{path.name} has the sheets {quote(sheets)}. Choose one with --sheet.")
    _check_shape(path, *sheets[chosen[0]].shape)
    return sheets[chosen[0]]
