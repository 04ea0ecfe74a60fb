"""Take the class weights that a model was trained with out of its probabilities."""

import numpy as np
from scipy.optimize import minimize
from scipy.stats import chi2

from .._utils import Floats, Ints

# A label that gets under this part of its class's share may be wrong, and has little say.
_DOUBTED = 0.05
_NOISE_SHARES = np.geomspace(1e-3, 0.8, 30)
_LEVEL = 1e-4


def undo_class_weights(proba: Floats, codes: Ints, rows: Ints) -> Floats:
    """Return the probabilities under the class weights that make some `rows`' labels most likely.

    Weights multiply each class's probability by a factor. Whatever those factors were, the result
    is the same, up to rounding.
    """
    proba = proba.astype(np.float64) + 1e-300
    fitted, codes = proba if len(rows) == len(proba) else proba[rows], codes[rows]
    sizes = np.bincount(codes, minlength=proba.shape[1])
    own, doubted = fitted[np.arange(len(codes)), codes], _DOUBTED * sizes[codes] / len(codes)

    def loss(log_weights: Floats, floor: Floats | float) -> tuple[float, Floats]:
        weights = np.exp(log_weights)
        totals = fitted @ weights
        chances = own * weights[codes] / totals + 1e-300
        say = chances / (chances + floor)
        slopes = (say / totals) @ fitted * weights - np.bincount(codes, say, len(sizes))
        return -np.log(chances + floor).sum(), slopes

    # The first fit is convex, so the second starts from a place that no class weights can move.
    log_weights = np.zeros(len(sizes))
    options = {"ftol": 1e-14, "maxiter": 200}
    for floor in (0.0, doubted):
        bounds = [(start - 15, start + 15) for start in log_weights]
        found = minimize(loss, log_weights, (floor,), jac=True, bounds=bounds, options=options)
        log_weights = found.x - found.x.mean()
    # Rounded, the weights are the same in whatever order the sums were taken.
    proba *= np.exp(log_weights.round(6))
    return proba / proba.sum(axis=1, keepdims=True)


def seems_weighted(proba: Floats, unweighted: Floats, codes: Ints) -> bool:
    """Whether undoing class weights explains the labels better than chance or wrong labels can.

    Wrong labels swell a rare class, so a model that never saw them would seem to slight it.
    """
    n_classes = proba.shape[1]

    def best_fit(chances: Floats) -> float:
        own = chances[np.arange(len(codes)), codes]
        return max(np.log((1 - noise) * own + noise / n_classes).sum() for noise in _NOISE_SHARES)

    return best_fit(unweighted) - best_fit(proba) > chi2.isf(_LEVEL, n_classes - 1) / 2
