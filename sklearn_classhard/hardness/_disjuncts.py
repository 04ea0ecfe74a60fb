"""The leaves that a full and a pruned decision tree put a row in."""

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from .._parallel import thread_map
from .._training import Workload
from .._validation import Floats, Ints
from ._base import Quantities

ALPHAS = np.linspace(0.001, 0.1, 100)


class Disjuncts:
    """Two trees of the rows `X`. Five-fold accuracy chooses how far the second is pruned."""

    def __init__(self, X: Floats, labels: Ints, seed: int) -> None:
        def fold_errors(split: tuple[Ints, Ints | None]) -> Floats:
            train, test = split
            return pruning_errors(grow(0, train), X[test], labels[test])

        def grow(alpha: float, rows: Ints | slice = slice(None)) -> DecisionTreeClassifier:
            tree = DecisionTreeClassifier(ccp_alpha=alpha, random_state=seed)
            return tree.fit(X[rows], labels[rows])

        jobs = Workload(X, labels, np.unique(labels), cv=5).jobs(0, seed)
        errors = np.sum(thread_map(fold_errors, [(job.train, job.test) for job in jobs]), axis=0)
        self.full, self.pruned = thread_map(grow, [0, ALPHAS[errors.argmin()]])

    def describe(self, X: Floats, labels: Ints) -> Quantities:
        """Describe each row's leaves."""
        full, pruned = self.full.tree_, self.pruned.tree_
        leaves, pruned_leaves = self.full.apply(X), self.pruned.apply(X)
        others = full.n_node_samples - 1
        return {
            "leaf_size": others[leaves] / max(1, others[full.children_left < 0].max()),
            "leaf_friends": pruned.value[pruned_leaves, 0, labels],
            "full_depth": _relative_depths(self.full, X),
            "pruned_depth": _relative_depths(self.pruned, X),
        }


def pruning_errors(model: DecisionTreeClassifier, X: Floats, labels: Ints) -> Floats:
    """Count the errors that a full tree would make if it were pruned at each of `ALPHAS`.

    One pass from the leaves up stands in for a hundred fits.
    """
    tree = model.tree_
    nodes, rows = model.decision_path(X).T.nonzero()
    is_wrong = model.classes_[tree.value[:, 0].argmax(axis=1)][nodes] != labels[rows]
    leaf_errors = np.bincount(nodes, is_wrong, minlength=tree.node_count)
    leaf_costs = tree.impurity * tree.n_node_samples / tree.n_node_samples[0]
    children = np.column_stack([tree.children_left, tree.children_right])
    best: dict[int, Floats] = {}
    for node in reversed(range(tree.node_count)):
        as_leaf = np.array([leaf_costs[node] + ALPHAS, np.full(len(ALPHAS), leaf_errors[node])])
        left, right = children[node]
        split = as_leaf if left < 0 else best.pop(left) + best.pop(right)
        best[node] = np.where(split[0] < as_leaf[0], split, as_leaf)
    return best[0][1]


def _relative_depths(model: DecisionTreeClassifier, X: Floats) -> Floats:
    return (np.diff(model.decision_path(X).indptr) - 1) / max(1, model.get_depth())
