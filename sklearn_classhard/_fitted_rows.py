"""Recognise the rows that an estimator was fitted on, without keeping them."""

from math import e, pi

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from ._cluster import beside_rows
from ._lazy import read_blocks
from ._rows import as_numbers, fingerprints, rank_classes, some_columns
from ._validation import Floats, Ints, Matrix, Rows
from .neighbors import Neighborhoods, NeighborSearch

_SKETCH_WIDTH = 16
_LARGEST_DRIFT = 0.2  # of the distance between two rows of a class
_LARGEST_COLUMN_DRIFT = 0.7  # of its standard deviation


class FittedRows:
    """A sketch of each row: its projection on a few fixed directions, which keeps distances.

    A row is recognised if it equals a fitted one up to round-off. A batch of the fitted size is
    also compared row by row, loosely: the `transform` of a step such as randomized PCA returns
    something near to, but not the same as, its `fit_transform`.
    """

    def __init__(self, X: Rows, codes: Ints) -> None:
        self.codes = codes
        self.keys, self.precision, self.center, self.sketch, self.sample = _learn(X)

    @beside_rows
    def find(self, X: Rows, codes: Ints | None = None) -> Ints:
        """Return the fitted row that each row of `X` is, or -1.

        Among identical rows, one with the same code is preferred, then one of the commonest class.
        """
        X = as_numbers(X)
        keys, sketch = fingerprints(X), _sketch(X, self.center)
        twins = np.where(self._match_batch(X, keys, sketch), np.arange(X.shape[0]), -1)
        if len(rest := np.flatnonzero(twins < 0)):
            precision = max(self.precision, _precision(X))
            pairs = self._match_singly(keys[rest], sketch[rest], precision)
            pairs["differs"] = codes is not None and codes[rest[pairs["query"]]] != pairs["code"]
            best = pairs.sort_values(["differs", "rarity", "rank"]).drop_duplicates("query")
            twins[rest[best["query"]]] = best["row"]
        return twins

    @beside_rows
    def is_batch(self, X: Rows) -> bool:
        """Whether `X` is the whole fitted batch, in its order."""
        X = as_numbers(X)
        return bool(self._match_batch(X, fingerprints(X), _sketch(X, self.center)).all())

    def _match_singly(
        self, keys: NDArray[np.uint64], sketch: Floats, precision: float
    ) -> pd.DataFrame:
        """Pair each query with the fitted rows, one a class, that equal it up to round-off."""
        known, firsts, points = np.unique(self.keys, return_index=True, return_inverse=True)
        matched = pd.Index(known).get_indexer(keys)

        def nearest_twin(found: Neighborhoods) -> Floats:
            return np.where(found.distances[found.starts] == 0, found.points[found.starts], -1)

        if len(inexact := np.flatnonzero(matched < 0)):
            search = NeighborSearch(self.sketch[firsts], device="cpu", precision=precision)
            matched[inexact] = search.summarize(nearest_twin, 20, sketch[inexact])
        fitted = pd.DataFrame({"point": points, "code": self.codes, "row": range(len(points))})
        fitted["rank"] = rank_classes(self.keys, self.codes)[self.codes]
        fitted["rarity"] = -fitted.groupby(["point", "code"])["row"].transform("size")
        queries = pd.DataFrame({"query": range(len(keys)), "point": matched})
        return queries.merge(fitted.drop_duplicates(["point", "code"]))

    def _match_batch(
        self, X: Matrix, keys: NDArray[np.uint64], sketch: Floats
    ) -> NDArray[np.bool_]:
        """Mark the rows that are the fitted row at the same position, give or take some drift."""
        if len(sketch) != len(self.keys):
            return np.zeros(len(sketch), bool)
        is_same = keys == self.keys
        drift = np.linalg.norm(sketch - self.sketch, axis=1)
        # Fresh rows in a like order are as far off as one row is from the next, or from the next
        # of its class.
        step = min(_typical_step(self.sketch[order]) for order in self._likely_orders())
        if is_same.all() or np.median(drift) > _LARGEST_DRIFT * step or self._has_new_column(X):
            return is_same
        size = step + np.linalg.norm(self.sketch - np.median(self.sketch, axis=0), axis=1)
        usual = np.median(np.divide(drift, size, out=np.zeros_like(size), where=size > 0))
        return is_same | (drift <= size * min(0.5, 100 * usual))

    def _has_new_column(self, X: Matrix) -> bool:
        """Whether some column was replaced. In the sketch, one in large units would hide that."""
        sample = _sample(X)
        if sample is None or self.sample is None:
            return False
        spreads = np.maximum(sample.std(axis=0), self.sample.std(axis=0))
        round_off = 256 * max(self.precision, _precision(X)) * spreads.max()
        drifts = np.sqrt(np.mean((sample - self.sample) ** 2, axis=0))
        return bool(np.any(drifts > _LARGEST_COLUMN_DRIFT * spreads + round_off))

    def _likely_orders(self) -> list[Ints]:
        return [np.arange(len(self.codes)), np.argsort(self.codes, kind="stable")]


@beside_rows
def _learn(X: Rows) -> tuple[NDArray[np.uint64], float, Floats | None, Floats, Floats | None]:
    X = as_numbers(X)
    keys, center = fingerprints(X), None
    if not sparse.issparse(X):  # a large offset would take the sketch's digits
        sample = X[np.argsort(keys)[:: max(1, len(X) // 64)]]
        center = np.median(np.nan_to_num(sample, posinf=0, neginf=0), axis=0).astype(float)
    return keys, _precision(X), center, _sketch(X, center), _sample(X)


def _sketch(X: Matrix, center: Floats | None) -> Floats:
    if sparse.issparse(X):
        used, columns = np.unique(X.indices, return_inverse=True)
        compact = sparse.csr_array((_finite(X.data), columns, X.indptr), (X.shape[0], len(used)))
        sketch = compact @ _directions(used)
        return sketch if center is None else sketch - center @ _directions(np.arange(X.shape[1]))
    directions, origin = _directions(np.arange(X.shape[1])), 0.0 if center is None else center
    return np.concatenate(read_blocks(lambda rows: _finite(rows - origin) @ directions, X))


def _sample(X: Matrix) -> Floats | None:
    return (
        None
        if sparse.issparse(X)
        else _finite(some_columns(X[:: -(-len(X) // 128)])).astype(np.float64)
    )


def _directions(columns: Ints) -> Floats:
    """Return these columns' rows of a fixed random matrix, without making the others."""
    cells = columns.astype(np.int64)[:, None] * _SKETCH_WIDTH + np.arange(_SKETCH_WIDTH)
    return pd.util.hash_array(cells.ravel()).reshape(cells.shape) / 2.0**63 - 1


def _finite(values: Floats) -> Floats:
    if np.isfinite(values).all():
        return values
    return np.nan_to_num(values, nan=pi, posinf=e, neginf=-e)  # unlike any real cell


def _precision(X: Matrix) -> float:
    return float(np.finfo(np.float32 if X.dtype == np.float32 else np.float64).eps)


def _typical_step(rows: Floats) -> float:
    steps = np.linalg.norm(np.diff(rows, axis=0), axis=1)
    return float(np.median(steps[steps > 0])) if steps.any() else 0.0
