"""The measures that look at all pairs, from a full distance matrix D, the obvious way."""

from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from tests.slow_reference import distances, places


def distance_matrix(X, metric="gower"):
    """Distances that differ by round-off alone are made equal."""
    D = distances(X, X, metric)
    values, positions = np.unique(D, return_inverse=True)
    is_new = np.r_[True, np.diff(values) > 1e-11 * values[1:]]
    return values[is_new][np.cumsum(is_new) - 1][positions]


def enemy_distances(D, y):
    return np.where(y[:, None] != y, D, np.inf).min(axis=1)


def random_trees(D, n_trees=200):
    """Minimum spanning trees with their ties broken at random, as adjacency matrices."""
    ranks = np.unique(D, return_inverse=True)[1] + 1
    noise = np.random.default_rng(0).random
    trees = [minimum_spanning_tree(np.triu(ranks + noise(D.shape) / 2, 1)) for _ in range(n_trees)]
    return np.array([(tree + tree.T).toarray() > 0 for tree in trees])


def instance_measures(D, y):
    n, same, own = len(y), y[:, None] == y, np.eye(len(y), dtype=bool)
    size, enemy, edges = same.sum(axis=1), enemy_distances(D, y), random_trees(D, 1)[0]
    friend = np.where(same & ~own, D, np.inf).min(axis=1)
    farthest = np.where(same, D, 0).max(axis=1)
    local, nearest = enemy[:, None] > D, ~same & (enemy[:, None] == D)
    weights = np.array([places(row, min(10, n - 1)) for row in np.where(own, np.inf, D)])
    with np.errstate(all="ignore"):
        n2 = np.where(np.isinf(friend), 1, np.nan_to_num(friend / (friend + enemy), nan=0.5))
        lsr = 1 - np.minimum(1, np.nan_to_num(enemy / farthest, nan=0))
    return {
        "kdn": (weights * ~same).sum(axis=1) / weights.sum(axis=1),
        "n1": (edges & ~same).sum(axis=1) / edges.sum(axis=1),
        "n2": n2,
        "lsc": 1 - local.sum(axis=1) / size,
        "lsr": lsr,
        "harmfulness": (nearest / nearest.sum(axis=1, keepdims=True)).sum(axis=0) / (n - size),
        "usefulness": 1 - (local & ~own).sum(axis=0) / size,
    }


def greedy_cover(D, radii):
    holds, left, centers = radii[:, None] > D, np.ones(len(D), bool), []
    while left.any():
        gains = (holds & left).sum(axis=1)
        centers.append(min(np.flatnonzero(left), key=lambda i: (-gains[i], radii[i])))
        left &= ~holds[centers[-1]]
        left[centers[-1]] = False
    return np.array(centers)


def touching_radii(D, y):
    enemy = enemy_distances(D, y)

    def radius(i):
        nearest = np.flatnonzero((y != y[i]) & (D[i] == enemy[i]))
        is_mutual = (enemy[nearest] == enemy[i]).any()
        return enemy[i] / 2 if is_mutual else enemy[i] - max(map(radius, nearest))

    return np.array([radius(i) for i in range(len(y))])


def network(D, y, radius=0.15):
    A = ((radius * (1 - 1e-11) > D) & (y[:, None] == y) & ~np.eye(len(y), dtype=bool)) * 1.0
    degrees = A.sum(axis=1)
    clustering = np.diag(A @ A @ A) / np.maximum(1, degrees * (degrees - 1))
    values, vectors = np.linalg.eigh(A)
    leading = vectors[:, values > values[-1] - 1e-9]
    hub = leading @ leading.sum(axis=0)
    return {
        "density": 1 - A.sum() / len(y) / (len(y) - 1),
        "clscoef": 1 - clustering.mean(),
        "hubs": 1 - hub.mean() / hub.max() if A.any() else 1,
    }


def choices_of_neighbors(lengths, k):
    """Every way to break the tie for the last of k places."""
    last = np.sort(lengths)[k - 1]
    inside, tied = np.flatnonzero(lengths < last), np.flatnonzero(lengths == last)
    return np.array([[*inside, *rest] for rest in combinations(tied, k - len(inside))])
