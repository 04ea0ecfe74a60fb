"""The curvature of neighbourhoods, in batches."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numba import njit
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator, svds
from sklearn.utils import check_scalar

from .._parallel import row_blocks
from .._validation import Floats, Ints, Matrix, check_option
from ..neighbors import Neighborhoods

_N_EIGENVALUES = 8
_BATCH_CELLS = 2**17
_ROUND_OFF = 1e-13  # of an eigenvalue, relative to the largest
# Ties can put nearly all rows of a sparse matrix in one neighbourhood. It is then too large to
# make dense, and its leading principal coordinates stand in for it.
_DENSE_SIDE = 512
_N_COORDINATES = 16


@dataclass(frozen=True)
class Curvature:
    """A way to compute mean and Gaussian curvature: "paper" or "quadric"."""

    method: str = "paper"
    tangent_dim: int = 2

    def __post_init__(self) -> None:
        check_option("method", self.method, ("paper", "quadric"))
        check_scalar(self.tangent_dim, "tangent_dim", Integral, min_val=1)

    def measure(self, points: Matrix, found: Neighborhoods) -> Floats:
        """Return each query's mean and Gaussian curvature, as two columns."""
        n_features = points.shape[1]
        result = np.empty((len(found.queries), 2))
        if self.method == "quadric":
            for queries, cloud, weights in _clouds(points, found):
                result[queries] = _fit_quadric(
                    cloud, weights, min(self.tangent_dim, n_features - 1)
                )
            return result
        spectra = np.zeros((len(result), min(_N_EIGENVALUES, n_features)))
        for queries, cloud, _ in _clouds(points, found):
            largest = np.linalg.eigvalsh(_smaller_gram(cloud))[:, ::-1][:, : spectra.shape[1]]
            spectra[queries, : largest.shape[1]] = _drop_round_off(largest)
        return _paper_curvature(spectra)


def _paper_curvature(spectra: Floats) -> Floats:
    m = spectra.shape[1]
    scale = np.where(spectra[:, :1] > 0, spectra[:, :1], 1)
    unit = spectra / scale
    hessians = unit[:, :, None] * (np.eye(m) / m - 1 / m**2) * unit[:, None, :]
    top = np.zeros((len(spectra), 2))
    top[:, :m] = _drop_round_off(np.linalg.eigvalsh(hessians)[:, ::-1][:, :2])
    with np.errstate(over="ignore"):  # the metric reports an overflow as infinite
        top = top * scale * scale
        return np.column_stack([top.mean(axis=1), np.where(top[:, 1:] > 0, top, 0).prod(axis=1)])


def _fit_quadric(cloud: Floats, weights: Floats, m: int) -> Floats:
    """Fit heights over the `m` leading principal directions, and read off their bending."""
    if not 0 < m < min(cloud.shape[1:]):
        return np.zeros((len(cloud), 2))  # no direction is left to bend into
    variances, axes = np.linalg.eigh(_smaller_gram(cloud))
    variances, axes = _drop_round_off(variances[:, ::-1]), axes[:, :, ::-1]
    is_wide = cloud.shape[1] <= cloud.shape[2]
    coordinates = axes * np.sqrt(variances)[:, None] if is_wide else cloud @ axes
    radius = np.sqrt(np.where(variances[:, 0] > 0, variances[:, 0], 1) / weights.sum(axis=1))
    coordinates *= (variances > 0)[:, None] / radius[:, None, None]

    roots = np.sqrt(weights)[:, :, None]
    u = coordinates[:, :, :m] / roots
    i, j = np.triu_indices(m)
    # With these factors the coefficients' sum of squares is that of the full Hessian.
    products = u[:, :, i] * u[:, :, j] * np.where(i == j, 0.5, np.sqrt(0.5))
    design = roots * np.concatenate([products, u, np.ones_like(roots)], axis=2)
    hessians = np.linalg.pinv(design, rcond=1e-8)[:, : len(i)] @ coordinates[:, :, m:]
    squared_trace = np.square(hessians[:, i == j].sum(axis=1)).sum(axis=1)
    # Gauss's equation, averaged over the pairs of tangent directions. A curve has none.
    sectional = (squared_trace - np.square(hessians).sum(axis=(1, 2))) / max(m * (m - 1), 1)
    return np.column_stack([np.sqrt(squared_trace) / m / radius, sectional * (m > 1) / radius**2])


def _drop_round_off(descending: Floats) -> Floats:
    return np.where(descending > _ROUND_OFF * descending[:, :1], descending, 0)


def _smaller_gram(cloud: Floats) -> Floats:
    """Return the Gram or the scatter matrices, which have the same non-zero eigenvalues."""
    return cloud @ cloud.mT if cloud.shape[1] <= cloud.shape[2] else cloud.mT @ cloud


def _clouds(points: Matrix, found: Neighborhoods) -> Iterator[tuple[Ints, Floats, Floats]]:
    """Yield batches of queries, their centred neighbours times root weights, and the weights."""
    starts = found.starts
    for size in np.unique(found.sizes):
        queries = np.flatnonzero(found.sizes == size)
        entries = starts[queries, None] + np.arange(size)
        members, weights = found.points[entries], found.weights[entries]
        if sparse.issparse(points):
            for i in range(len(queries)):
                cloud = _center_sparse(points[members[i]], weights[i])
                yield queries[i : i + 1], cloud[None], weights[i : i + 1]
        else:
            for rows in row_blocks(len(queries), _BATCH_CELLS // (size * points.shape[1])):
                yield queries[rows], _center(points, members[rows], weights[rows]), weights[rows]


def _center_sparse(rows: Matrix, weights: Floats) -> Floats:
    used, columns = np.unique(rows.indices, return_inverse=True)
    shape = (len(weights), max(1, len(used)))
    rows = sparse.csr_array((rows.data.astype(np.float64), columns, rows.indptr), shape=shape)
    if min(shape) <= _DENSE_SIDE:
        return _center(rows.toarray(), np.arange(shape[0])[None], weights[None])[0]
    roots, mean = np.sqrt(weights)[:, None], weights @ rows / weights.sum()
    cloud = aslinearoperator(rows.multiply(roots).tocsr())
    cloud -= aslinearoperator(roots) @ aslinearoperator(mean[None])
    directions, lengths, _ = svds(cloud, _N_COORDINATES, tol=1e-4, rng=0)
    return directions * lengths


@njit(cache=True, nogil=True)
def _center(points: Floats, members: Ints, weights: Floats) -> Floats:
    n_clouds, size = members.shape
    clouds = np.empty((n_clouds, size, points.shape[1]))
    mean = np.empty(points.shape[1])
    for i in range(n_clouds):
        # Differences from one member keep the digits that a large offset would take.
        anchor, total = points[members[i, 0]], weights[i].sum()
        mean[:] = 0
        for j in range(size):
            point, row, share = points[members[i, j]], clouds[i, j], weights[i, j] / total
            for feature in range(len(mean)):
                row[feature] = np.float64(point[feature]) - np.float64(anchor[feature])
                mean[feature] += share * row[feature]
        for j in range(size):
            row, root = clouds[i, j], np.sqrt(weights[i, j])
            for feature in range(len(mean)):
                row[feature] = (row[feature] - mean[feature]) * root
    return clouds
