"""Correlations over a few classes, with permutation p-values."""

from functools import lru_cache
from itertools import permutations

import numpy as np
from scipy.stats import rankdata

from .._parallel import row_blocks
from .._validation import Floats, Ints

METHODS = ("spearman", "pearson", "kendall")

_EXACT_CLASSES = 8


def correlate(first: Floats, second: Floats, method: str) -> tuple[float, float]:
    """Return the correlation of two values a class, and its two-sided permutation p-value.

    The usual approximations fail for ten classes with ties. Up to eight classes every
    permutation is counted; beyond that a fixed random sample is, which keeps the test valid.
    If either side is constant, the result is (0, 1).
    """
    if is_constant(first) or is_constant(second):
        return 0.0, 1.0
    observed = float(np.clip(_direction(first, method) @ _direction(second, method), -1, 1))
    # The null distribution depends on the values alone, so sorting rids it of the class order.
    shuffled, fixed = np.sort(first), _direction(np.sort(second), method)
    orders = _permutations(len(first), len(fixed))
    n_extreme = 0
    for rows in row_blocks(len(orders), 2**20 // len(fixed)):
        null = _direction(shuffled, method, orders[rows]) @ fixed
        n_extreme += int(np.count_nonzero(np.abs(null) >= abs(observed) - 1e-12))
    is_sampled = len(first) > _EXACT_CLASSES
    return observed, (n_extreme + is_sampled) / (len(orders) + is_sampled)


def is_constant(values: Floats) -> bool:
    """Whether the values are all the same, up to the round-off of a mean."""
    return bool(np.ptp(values) <= 1e-14 * np.abs(values).max())


def _direction(values: Floats, method: str, orders: Ints | slice = slice(None)) -> Floats:
    """Map values, in each of `orders`, to unit vectors whose dot product is the correlation."""
    if method == "kendall":
        ranks = rankdata(values, "dense").astype(np.int32)[orders]
        lags = [np.sign(ranks[..., lag:] - ranks[..., :-lag]) for lag in range(1, len(values))]
        return np.concatenate(lags, axis=-1) / np.sqrt(np.sum(values[:, None] < values))
    values = rankdata(values) if method == "spearman" else values / np.abs(values).max()
    centered = values - values.mean()
    return (centered / np.linalg.norm(centered))[orders]


@lru_cache(maxsize=4)
def _permutations(n_classes: int, cost: int) -> Ints:
    if n_classes <= _EXACT_CLASSES:
        return np.array(list(permutations(range(n_classes))))
    n_orders = int(np.clip(5 * 10**6 // cost, 1000, 100_000)) - 1
    return np.random.default_rng(0).permuted(np.tile(np.arange(n_classes), (n_orders, 1)), axis=1)
