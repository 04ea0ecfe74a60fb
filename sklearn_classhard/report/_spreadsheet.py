"""Tables as CSV that a spreadsheet program cannot mistake for formulas."""

import re

import pandas as pd

_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)(\s*[=+\-@]|[\t\r])")


def to_csv(table: pd.DataFrame) -> str:
    """Return the table with its index. Text that starts like a formula gets an apostrophe."""

    def guard(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    table = table.reset_index().rename(columns=guard)
    texts = table.select_dtypes(exclude="number").columns
    table[texts] = table[texts].astype(object).map(guard)
    return table.to_csv(index=False, float_format="%.6g", lineterminator="\r\n")
