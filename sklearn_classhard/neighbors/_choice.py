"""Turn the `neighbors` parameter into an index."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from .._cluster import beside_rows
from .._validation import Ints, Matrix
from ._indexes import FaissIndex, GraphIndex, Index, import_faiss
from ._points import LabelledPoints


def check_neighbors(neighbors: Any) -> None:
    """Raise unless `neighbors` names a search, or is a graph or a transformer that makes one."""
    is_named = isinstance(neighbors, str) and neighbors in ("exact", "approximate")
    is_transformer = hasattr(neighbors, "fit_transform") and not isinstance(neighbors, type)
    if not (is_named or is_transformer or sparse.issparse(neighbors)):
        shown = repr(neighbors) if np.isscalar(neighbors) else type(neighbors).__name__
        raise ValueError(
            'neighbors must be "exact", "approximate", a sparse neighbour graph of the rows, or a '
            f"transformer such as KNeighborsTransformer; got {shown}."
        )


def make_index(neighbors: Any, points: LabelledPoints, k: int) -> Index | None:
    """Return the index that proposes the points' neighbours, or None for the exact search."""
    rows, metric = points.search.points, points.search.distance.name
    if sparse.issparse(neighbors):
        return _index_graph(neighbors, points.point_of_row, k)
    if not isinstance(neighbors, str):
        return _index_transformer(neighbors, rows, k)
    if neighbors == "exact":
        return None
    if sparse.issparse(rows) or metric not in ("euclidean", "cosine"):
        raise ValueError(
            'neighbors="approximate" needs dense rows and Euclidean or cosine distance; got '
            f"{'sparse rows' if sparse.issparse(rows) else f'metric={metric!r}'}. Pass a "
            "transformer that takes them, such as PyNNDescent's, or leave the search exact."
        )
    import_faiss()
    return FaissIndex()


@beside_rows
def _index_transformer(transformer: Any, points: Matrix, k: int) -> Index | None:
    transformer = clone(transformer)
    settings = transformer.get_params(deep=False)
    if points.shape[0] <= max(k, settings.get("n_neighbors", 0)) + 1:
        return None
    if settings.get("random_state", 0) is None:
        transformer.set_params(random_state=0)
    return _index_graph(transformer.fit_transform(points[:]), np.arange(points.shape[0]), k)


def _index_graph(graph: Any, point_of_row: Ints, k: int) -> Index:
    n_rows = len(point_of_row)
    if not sparse.issparse(graph) or graph.shape != (n_rows, n_rows):
        raise ValueError(
            f"The neighbors graph must be a sparse {n_rows:,} x {n_rows:,} matrix, for the rows "
            f"being fitted; got {type(graph).__name__} of shape {np.shape(graph)}. In a pipeline "
            "or a search, pass the transformer that makes the graph."
        )
    first, second = sparse.coo_array(graph).coords  # a stored zero is a neighbour too
    listed = np.bincount(first[first != second], minlength=n_rows)
    if (typical := int(np.median(listed))) < min(k, n_rows - 1):
        raise ValueError(
            f"The neighbors graph lists {typical} neighbours besides the row itself, and "
            f"n_neighbors is {k}. Make it with n_neighbors={k + 1}, or lower n_neighbors here."
        )
    points = point_of_row.astype(np.int32)
    return GraphIndex(points[first], points[second], int(points.max()) + 1)
