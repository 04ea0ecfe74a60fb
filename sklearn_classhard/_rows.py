"""Know a row by its values, so that its position never matters."""

import numpy as np
import pandas as pd
from numba import njit
from numpy.typing import NDArray
from scipy import sparse

from ._parallel import row_blocks, thread_map
from ._validation import Floats, Ints, Matrix, Rows, flatten_images

_BLOCK_CELLS = 2**17
_SKETCH_WIDTH = 16


def fingerprints(X: Matrix, resolution: Floats | None = None) -> NDArray[np.uint64]:
    """Hash each row to 64 bits, the same for dense and sparse, and for any type of number.

    Values are first rounded to multiples of their column's `resolution`, if that is given.
    """
    if sparse.issparse(X):
        values = X.data if resolution is None else np.rint(X.data / resolution[X.indices])
        terms = _hash_cells(_bits(values), X.indices.astype(np.int64))
        totals = np.concatenate([np.zeros(1, np.uint64), np.cumsum(terms)])
        return np.diff(totals[X.indptr])

    def hash_block(rows: slice) -> NDArray[np.uint64]:
        return _hash_rows(_bits(X[rows] if resolution is None else np.rint(X[rows] / resolution)))

    blocks = row_blocks(X.shape[0], _BLOCK_CELLS // X.shape[1])
    return np.concatenate(thread_map(hash_block, blocks))


def _bits(values: Floats) -> NDArray[np.uint64]:
    # Adding zero turns -0.0 into 0.0.
    return np.add(values, 0.0, dtype=np.float64, order="C").view(np.uint64)


@njit(cache=True, nogil=True, inline="always")
def _hash_cell(bits: np.uint64, column: int) -> np.uint64:
    """Scramble a cell. Zero stays zero, so that a sparse row may skip it."""
    multiplier = np.uint64(2 * column + 1) * np.uint64(0x9E3779B97F4A7C15)
    for _ in range(3):
        bits = (bits ^ (bits >> np.uint64(31))) * multiplier
    return bits ^ (bits >> np.uint64(31))


@njit(cache=True, nogil=True)
def _hash_cells(bits: NDArray[np.uint64], columns: Ints) -> NDArray[np.uint64]:
    terms = np.empty_like(bits)
    for i in range(len(bits)):
        terms[i] = _hash_cell(bits[i], columns[i])
    return terms


@njit(cache=True, nogil=True)
def _hash_rows(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    totals = np.empty(len(bits), np.uint64)
    for row in range(bits.shape[0]):
        total = np.uint64(0)
        for column in range(bits.shape[1]):
            total += _hash_cell(bits[row, column], column)
        totals[row] = total
    return totals


def as_numbers(X: Rows) -> Matrix:
    """Stand in for any model input with numbers that tell its rows apart."""
    if sparse.issparse(X):
        X = sparse.csr_array(X, dtype=np.float64, copy=True)
        X.sum_duplicates()
        return X
    X = flatten_images(X)
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "uif":
        return X
    columns = [
        column.to_numpy(np.float64, na_value=np.nan)
        if pd.api.types.is_numeric_dtype(column)
        else pd.util.hash_array(column.astype(str).to_numpy(object)) / 2.0**64
        for _, column in pd.DataFrame(X).infer_objects().items()
    ]
    return np.column_stack(columns)


def rank_classes(keys: NDArray[np.uint64], codes: Ints) -> Ints:
    """Number the classes by the keys of their rows, whatever they are called."""
    totals = np.zeros(codes.max() + 1, np.uint64)
    np.add.at(totals, codes, keys)
    return np.argsort(np.argsort(totals, kind="stable"))


class FittedRows:
    """Recognise the rows that an estimator was fitted on, without keeping them.

    A row is recognised if it equals a fitted one up to round-off. A batch of the fitted size is
    also compared row by row, loosely: the `transform` of a step such as randomized PCA returns
    something near to, but not the same as, its `fit_transform`.
    """

    def __init__(self, X: Rows, codes: Ints) -> None:
        X = as_numbers(X)
        self.codes = codes
        self.resolution = _resolution(X)
        self.keys = fingerprints(X, self.resolution)
        self.sketch = _sketch(X)

    def recall(
        self, values: Floats, X: Rows, codes: Ints | None = None, *, singly: bool = True
    ) -> Floats:
        """Look up the fitted `values` of the rows in `X`; a new row gets NaN.

        Given `codes`, a row's label must match too. A row that matches several gets their mean.
        If `singly` is false, only the whole fitted batch is recognised.
        """
        X = as_numbers(X)
        found = np.full((X.shape[0], values.shape[1]), np.nan)
        in_place = self._match_batch(X)
        if codes is not None and in_place.any():
            in_place &= codes == self.codes
        if singly and not in_place.all():
            known: list[Ints] = [self.keys]
            asked: list[Ints] = [fingerprints(X, self.resolution)]
            if codes is not None:
                known, asked = [*known, self.codes], [*asked, codes]
            means = pd.DataFrame(values).groupby(known).mean()
            index = pd.Index(asked[0]) if codes is None else pd.MultiIndex.from_arrays(asked)
            found = means.reindex(index).to_numpy(copy=True)
        if in_place.any():
            found[in_place] = values[in_place]
        return found

    def _match_batch(self, X: Matrix) -> NDArray[np.bool_]:
        """Mark the rows that are the fitted row at the same position, give or take some drift."""
        nothing = np.zeros(X.shape[0], bool)
        if X.shape[0] != len(self.keys):
            return nothing
        drift = np.linalg.norm(_sketch(X) - self.sketch, axis=1)
        # Fresh rows in a like order, sorted by class say, are as far off as one row from the next.
        steps = np.linalg.norm(np.diff(self.sketch, axis=0), axis=1)
        step = np.median(steps[steps > 0]) if steps.any() else 0.0
        if np.median(drift) > 0.2 * step:
            return nothing
        if np.median(drift) == 0:
            return fingerprints(X, self.resolution) == self.keys
        size = step + np.linalg.norm(self.sketch - np.median(self.sketch, axis=0), axis=1)
        return drift <= size * min(0.5, 100 * np.median(drift / size))


def _resolution(X: Matrix) -> Floats:
    """For each column, a step far above round-off and far below any real difference."""
    if sparse.issparse(X):
        spread = np.zeros(X.shape[1])
        np.fmax.at(spread, X.indices, np.abs(X.data))
    else:
        with np.errstate(invalid="ignore"):
            spread = np.fmax.reduce(X, axis=0).astype(np.float64) - np.fmin.reduce(X, axis=0)
    spread[~np.isfinite(spread)] = 0
    # A column of pure round-off, such as a null component of PCA, must round to zero.
    floor = 1e-14 * spread.max() or 1e-14
    return 2.0 ** np.ceil(np.log2(np.maximum(1e-10 * spread, floor)))


def _sketch(X: Matrix) -> Floats:
    """Project rows on a few fixed directions, which roughly keeps their distances."""
    rng = np.random.default_rng(0)
    directions = rng.integers(0, 2, (X.shape[1], _SKETCH_WIDTH), np.int8) * 2.0 - 1
    with np.errstate(invalid="ignore"):
        if sparse.issparse(X):
            sketch = X @ directions
        else:
            blocks = row_blocks(X.shape[0], _BLOCK_CELLS // X.shape[1])
            sketch = np.concatenate([X[rows] @ directions for rows in blocks])
    return np.nan_to_num(sketch, posinf=0, neginf=0)
