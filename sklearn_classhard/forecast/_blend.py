"""Mix the probabilities of several models by their out-of-fold error."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls

from .._utils import Floats, Ints

# A class's shares are drawn to those of all classes, with the weight of two rows on which the
# models flatly contradict each other. A class of a few rows could not choose for itself.
_COMMON_WEIGHT = 2.0


def fit_shares(views: Sequence[Floats], codes: Ints, *, by_class: bool = False) -> Floats:
    """Return each model's share in each class's probability, for the least squared error.

    An even mix would let a weak model spoil a strong one, and one mix for all classes would
    overrule a model that alone knows a rare class.

    Parameters
    ----------
    views : list of ndarray of shape (n_rows, n_classes)
        Each model's probabilities, for rows that it was not fitted on.
    codes : ndarray of shape (n_rows,)
        The column of each row's label.
    by_class : bool, default=False
        Whether the rows of a class count as much in its probability as all other rows. A model that
        never names a rare class then has no advantage.

    Returns
    -------
    ndarray of shape (n_models, n_classes)
        Each column sums to 1.
    """
    n_models, n_classes = len(views), views[0].shape[1]
    if n_models == 1:
        return np.ones((1, n_classes))
    products = np.empty((n_classes, n_models, n_models))
    for code in range(n_classes):
        errors = np.array([view[:, code] for view in views], np.float64) - (codes == code)
        is_own = (codes == code).astype(int)
        weights = 1 / np.bincount(is_own)[is_own] if by_class else np.ones(len(codes))
        weights /= weights.mean()
        products[code] = errors * weights @ errors.T
    common = _least_on_simplex(products.sum(axis=0), np.full(n_models, 1 / n_models), 1e-6)
    shares = [_least_on_simplex(each, common, _COMMON_WEIGHT / 2) for each in products]
    # Rounded, the shares are the same in whatever order the sums were taken.
    return np.round(shares, 6).T


def blend(views: Sequence[Floats], shares: Floats) -> Floats:
    """Return the mix of some models' probabilities. That of one model is its own array."""
    if len(views) == 1:
        return views[0]
    mixed = np.full(views[0].shape, 1e-300)
    for view, share in zip(views, shares, strict=True):
        mixed += view * share
    mixed /= mixed.sum(axis=1, keepdims=True)
    return mixed


def _least_on_simplex(products: Floats, center: Floats, pull: float) -> Floats:
    """Return the shares s of least ``s @ products @ s + pull * |s - center|**2``."""
    offsets = np.eye(len(center)) - center[:, None]  # times shares, this is their offset
    values, vectors = np.linalg.eigh(products + pull * offsets.T @ offsets)
    root = np.sqrt(values.clip(min=0) / max(values[-1], 1e-300))[:, None] * vectors.T
    # The error is homogeneous, so asking for a sum near 1 gives the best shares up to a factor.
    shares = nnls(np.vstack([root, np.ones(len(center))]), np.r_[np.zeros(len(center)), 1])[0]
    return shares / shares.sum()
