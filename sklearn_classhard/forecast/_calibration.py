"""Turn the scores of a regression on one-hot labels into probabilities."""

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax
from scipy.stats import chi2_contingency

from .._utils import Floats, Ints, one_blas_thread

_SHRINKAGE = 0.1
_LEAST_WEIGHT = 1e-3
_LEVEL = 0.001
_MOST_FITTED_CELLS = 2_000_000  # plenty for four weights


class Calibration:
    """A softmax of four views of the scores, weighted to make the labels most likely.

    The views are the scores, their logarithms, the classes' sizes, and a linear discriminant of
    the scores, which learns what it means when related classes score high together.

    Attributes
    ----------
    held_out : ndarray of shape (n_samples, n_classes)
        The probabilities of the fitted rows.
    """

    def __init__(
        self, scores: Floats, labels: Ints, folds: list[slice], kept_out: list[Ints], n_blocks: int
    ) -> None:
        sizes = np.bincount(labels)
        self.discriminant = _discriminant(scores, labels)
        # The classes that a small fold holds are rarer in the others, which shows in its scores.
        # The discriminant would learn to read the labels off that.
        related, uses_related = np.zeros(scores.shape), n_blocks >= len(folds) * len(sizes)
        for fold in folds if uses_related else []:
            weights = _discriminant(np.delete(scores, fold, axis=0), np.delete(labels, fold))
            related[fold] = scores[fold] @ weights[:-1] + weights[-1]

        # Each fold's model, and last the whole one, knows the sizes of only the rows that it saw.
        hidden = [np.r_[labels[f], labels[rows]] for f, rows in zip(folds, kept_out, strict=True)]
        seen = np.array([*(sizes - np.bincount(each, None, len(sizes)) for each in hidden), sizes])
        self.is_unseen = seen == 0
        self.log_priors = np.log(seen.clip(min=0.5) / seen.sum(axis=1, keepdims=True).clip(min=1))
        # Where the classes' shares drift, the other folds mislead about those in a fold. Fitted to
        # that, the sizes would overrule the scores, as they do in no model that a user trains.
        self.has_drift = not _have_equal_shares(labels, folds)
        fold_of_row = np.repeat(np.arange(len(folds)), [fold.stop - fold.start for fold in folds])

        n_fitted = min(len(labels), _MOST_FITTED_CELLS // len(sizes))
        rows = np.arange(n_fitted) * len(labels) // n_fitted
        views = self._views(scores[rows], related[rows], fold_of_row[rows])
        self.weights = _fit_weights(views, labels[rows])
        self.weights[-1] *= uses_related
        self.held_out = np.empty(scores.shape)
        for fold in folds:
            views = self._views(scores[fold], related[fold], fold_of_row[fold])
            self.held_out[fold] = self._combine(views, fold_of_row[fold])

    @property
    def is_flat(self) -> bool:
        """Whether the scores earned no weight, and only break ties."""
        return bool(self.weights[[0, 1, 3]].sum() < 2 * _LEAST_WEIGHT)

    def probabilities(self, scores: Floats, without: Ints) -> Floats:
        """Return the probabilities for new scores, from the model `without` a fold unless -1."""
        related = scores @ self.discriminant[:-1] + self.discriminant[-1]
        return self._combine(self._views(scores, related, without), without)

    def _combine(self, views: Floats, without: Ints) -> Floats:
        logits = np.tensordot(self.weights, views, 1)
        is_unseen = self.is_unseen[without]
        return softmax(np.where(is_unseen, logits.min(axis=1, keepdims=True) - 30, logits), axis=1)

    def _views(self, scores: Floats, related: Floats, without: Ints) -> Floats:
        floor = 0.1 / scores.shape[1]
        prior = self.log_priors[without]
        if self.has_drift:  # they only complete the discriminant, which takes all classes as equal
            prior, related = np.zeros(prior.shape), related + prior
        return np.array([scores, np.log(scores.clip(min=0) + floor), prior, related])


def _have_equal_shares(labels: Ints, folds: list[slice]) -> bool:
    """Whether the classes' shares differ between the folds by no more than chance."""
    counts = np.array([np.bincount(labels[fold], None, labels.max() + 1) for fold in folds])
    return bool(chi2_contingency(counts[counts.any(axis=1)]).pvalue > _LEVEL)


def _fit_weights(views: Floats, labels: Ints) -> Floats:
    """Return the weights of the views under which the labels are most likely."""
    # Label smoothing keeps the weights finite when no row is wrong.
    smoothing = 1 / (len(labels) + 2)
    own = views[:, np.arange(len(labels)), labels].mean(axis=1)
    wanted = (1 - smoothing) * own + smoothing * views.mean(axis=(1, 2))
    by_class = np.ascontiguousarray(views.mT)  # a sum over few classes is quick along the rows

    def loss(weights: Floats) -> tuple[float, Floats]:
        logits = np.tensordot(weights, by_class, 1)
        tops = logits.max(axis=0)
        odds = np.exp(logits - tops)
        totals = odds.sum(axis=0)
        expected = np.tensordot(by_class, odds / totals, 2) / len(labels)
        return np.mean(tops + np.log(totals)) - weights @ wanted, expected - wanted

    start = np.array([1.0, 0, 0, 0])
    # Where the scores deserve no weight, they still break ties.
    bounds = [(_LEAST_WEIGHT, 100), (0, 100), (0, 100), (0, 100)]
    with one_blas_thread():
        return minimize(loss, start, jac=True, bounds=bounds).x


def _discriminant(scores: Floats, labels: Ints) -> Floats:
    """Return the weights, and then the intercepts, of shrunk linear discriminant analysis."""
    n_classes = scores.shape[1]
    # One more row a class, at the overall mean, stands in for a class that a fold lacks.
    members = sparse.csr_array(
        (np.ones(len(labels)), (labels, np.arange(len(labels)))), scores.T.shape
    )
    sums = scores.mean(axis=0) + members @ scores
    sizes = np.bincount(labels, minlength=n_classes)
    means = sums / (sizes + 1)[:, None]
    residuals = scores - means[labels]
    means = _forget_inversions(means, sizes)
    covariance = residuals.T @ residuals / len(scores)
    covariance += np.eye(n_classes) * (_SHRINKAGE * covariance.trace() / n_classes + 1e-4)
    weights = np.linalg.solve(covariance, means.T)
    return np.vstack([weights, -np.sum(means.T * weights, axis=0) / 2])


def _forget_inversions(means: Floats, sizes: Ints) -> Floats:
    """Give a class the mean scores of a larger one if the model has the two the wrong way round.

    Out of fold, a model that knows nothing is wrong more often than chance, as each row's class is
    rarer among the others. A discriminant would turn that into a skill that new rows do not show.
    """
    leads = means.diagonal()[:, None] - means
    is_inverted = leads + leads.T <= 0
    means, by_size = means.copy(), np.argsort(-sizes, kind="stable")
    for place, smaller in enumerate(by_size):
        larger = by_size[:place][is_inverted[smaller, by_size[:place]]]
        if len(larger):
            means[smaller] = means[larger[0]]
    return means
