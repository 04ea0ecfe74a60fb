"""The size and the separation of whole classes."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from .._parallel import row_blocks
from .._validation import Floats, Ints, Matrix, Rows, check_numbers, encode_labels, to_dense

_LARGEST_SIDE = 20_000  # a float64 matrix of this side takes 3.2 GB
_BLOCK_CELLS = 2**22


def class_geometry(X: Rows, y: ArrayLike) -> pd.DataFrame:
    """Measure how much room each class takes, and how much of it is the class's own.

    With Z a set of n centred rows, their volume is ``log2(det(I + Z'Z / n)) / 2``. It depends on
    the units of X.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The rows, or images. The smaller of the two sides may be at most 20,000.
    y : array-like of shape (n_samples,)
        Their labels.

    Returns
    -------
    DataFrame of shape (n_classes, 4)
        By label: `volume`; `max_eigenvalue` and `mean_eigenvalue` of the covariance ``Z'Z / n``;
        and `separation`, the volume of all rows less that without the class, over the class's
        volume. It is NaN for a class without volume, such as a class of one row.

    Examples
    --------
    >>> class_geometry([[-1], [1], [7], [13]], list("aabb")).round(2)
           volume  max_eigenvalue  mean_eigenvalue  separation
    class
    a        0.50             1.0              1.0        1.63
    b        1.66             9.0              9.0        1.19
    """
    X = check_numbers(X)
    classes, codes = encode_labels(y, X.shape[0])
    if min(X.shape) > _LARGEST_SIDE:
        raise ValueError(
            f"class_geometry needs at most {_LARGEST_SIDE:,} rows or at most that many features; "
            f"X has shape {X.shape}. Reduce it first, for example with PCA or TruncatedSVD."
        )
    spread = _TallSpread(X) if X.shape[1] <= X.shape[0] else _WideSpread(X)
    total = _volume(spread.covariance)
    table = []
    for code in range(len(classes)):
        own, rest = spread.split(codes == code)
        volume = _volume(own)
        separation = (total - _volume(rest)) / volume if volume else np.nan
        table.append((volume, np.linalg.eigvalsh(own)[-1], own.trace() / X.shape[1], separation))
    columns = ["volume", "max_eigenvalue", "mean_eigenvalue", "separation"]
    return pd.DataFrame(table, index=pd.Index(classes, name="class"), columns=columns)


def _volume(covariance: Floats) -> float:
    if covariance.trace() < 1:  # adding the identity would round small variances away
        return float(np.log1p(np.linalg.eigvalsh(covariance)).sum() / np.log(4))
    return float(np.linalg.slogdet(np.eye(len(covariance)) + covariance)[1] / np.log(4))


class _TallSpread:
    """Covariances of rows that outnumber their features."""

    def __init__(self, X: Matrix) -> None:
        self.X = X
        self.mean, self.covariance = self._moments(np.arange(X.shape[0]))

    def split(self, is_member: NDArray[np.bool_]) -> tuple[Floats, Floats]:
        """Return the covariance of the members, and that of the rest."""
        mean, own = self._moments(np.flatnonzero(is_member))
        share = is_member.mean()
        # Subtracting saves a pass over all rows, but loses the digits of a rest that is tiny.
        gap = mean - self.mean
        rest = (self.covariance - share * (own + np.outer(gap, gap) / (1 - share))) / (1 - share)
        if rest.trace() < 1e-3 * self.covariance.trace():
            rest = self._moments(np.flatnonzero(~is_member))[1]
        return own, rest

    def _moments(self, rows: Ints) -> tuple[Floats, Floats]:
        anchor = to_dense(self.X[rows[:1]])[0]
        parts = [rows[part] for part in row_blocks(len(rows), _BLOCK_CELLS // len(anchor))]
        shift = sum((to_dense(self.X[part]) - anchor).sum(axis=0) for part in parts) / len(rows)
        scatter = np.zeros((len(anchor), len(anchor)))
        for part in parts:
            centered = to_dense(self.X[part]) - anchor - shift
            scatter += centered.T @ centered
        return anchor + shift, scatter / len(rows)


class _WideSpread:
    """The same for fewer rows than features, by Gram matrices, which have the same eigenvalues."""

    def __init__(self, X: Matrix) -> None:
        self.X = X
        self.gram = self._gram(X)
        self.covariance = self._center(self.gram)

    def split(self, is_member: NDArray[np.bool_]) -> tuple[Floats, Floats]:
        """Return matrices with the eigenvalues of the members' covariance, and of the rest's."""
        own = self._gram(self.X[np.flatnonzero(is_member)])
        return self._center(own), self._center(self.gram[np.ix_(~is_member, ~is_member)])

    @staticmethod
    def _gram(X: Matrix) -> Floats:
        if sparse.issparse(X):
            X = X.astype(np.float64)
            return (X @ X.T).toarray()
        shifted = X - X[0].astype(np.float64)
        return shifted @ shifted.T

    @staticmethod
    def _center(gram: Floats) -> Floats:
        means = gram.mean(axis=0)
        return (gram - means - means[:, None] + means.mean()) / len(gram)
