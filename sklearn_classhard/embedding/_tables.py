"""A feature space for tables, in which no column's units matter."""

import numpy as np
from scipy import sparse

from .._table import Design, Schema, check_table, column_ranges
from .._validation import Floats, Matrix, Rows, to_dense


class TableSpace:
    """Each value becomes its place in the column's range plus its place among the column's values.

    The first keeps the gaps between clusters. The second keeps one wild value from flattening the
    others. Categories become columns of 0 and 1, a missing cell gets the mean and a column that
    marks it, and sparse columns are only scaled.
    """

    def __init__(self, X: Rows) -> None:
        X = check_table(X)
        self.schema = Schema(X)
        values = self.schema.encode(X)
        self.design = None
        if sparse.issparse(values):
            sizes = np.ptp(column_ranges(values), axis=0)
            self.scales = sparse.diags_array(1 / np.where(sizes > 0, sizes, 1))
            return
        self.design = Design(self.schema, values)
        self.curves = [_curve(column) for column in self.design.fitted.T]
        self.has_gaps = np.isnan(values).any(axis=0)

    def transform(self, X: Rows) -> Matrix:
        """Return the features."""
        values = self.schema.encode(check_table(X))
        if self.design is None:
            values = values if sparse.issparse(values) else np.nan_to_num(values)
            return sparse.csr_array(values) @ self.scales
        values = to_dense(values)
        columns = [
            np.where(np.isnan(column), mean, np.interp(column, known, places))
            for column, (known, places, mean) in zip(
                self.design.expand(values).T, self.curves, strict=True
            )
        ]
        return np.column_stack([*columns, np.isnan(values[:, self.has_gaps]) / 2])


def _curve(column: Floats) -> tuple[Floats, Floats, float]:
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    if len(values) < 2:
        return np.zeros(1), np.zeros(1), 0.0
    # Two values are as far apart as the quartiles of a spread-out column.
    in_range = (values - values[0]) / (values[-1] - values[0]) / (1 if len(values) > 2 else 2)
    # Rounded, the places are the very same numbers in any units.
    places = np.round(in_range + (counts.cumsum() - counts / 2) / counts.sum(), 7)
    return values, places, float(np.average(places, weights=counts))
