"""Compare models whatever their thresholds, by how far each class leads the best other one."""

import numpy as np

from .._utils import Floats, Ints


def lead_of_classes(scores: Floats) -> Floats:
    """Return, a row a class, by how much its score exceeds the best other one in each sample."""
    best_cells = np.arange(len(scores)), scores.argmax(axis=1)
    leads = scores - scores[best_cells][:, None]
    leads[best_cells] = -np.inf
    leads[best_cells] = -leads.max(axis=1)
    return leads.T


def hits_at_break_even(scores: Floats, codes: Ints, extra: float = 0.0) -> Floats:
    """Return each row's chance to be found if each class is named as often as it occurs.

    A class's precision then equals its recall, however rare it is. Each may be named for an `extra`
    share of all rows.
    """
    leads, sizes = lead_of_classes(scores), np.bincount(codes, minlength=scores.shape[1])
    sizes += int(extra * len(codes))
    hits = np.zeros(len(codes))
    for code, size in enumerate(sizes):
        hits[codes == code] = _pass_limit(leads[code, codes == code], leads[code], size)
    return hits


def hits_at_same_cost(scores: Floats, codes: Ints, n_false_alarms: Ints) -> Floats:
    """Return each row's chance to be found if each class may be named for so many other rows."""
    leads, hits = lead_of_classes(scores), np.zeros(len(codes))
    for code, n_allowed in enumerate(n_false_alarms):
        own, others = leads[code, codes == code], leads[code, codes != code]
        hits[codes == code] = _pass_limit(own, others, n_allowed)
    return hits


def _pass_limit(values: Floats, counted: Floats, n_above: int) -> Floats:
    """Return each value's chance to pass the limit that so many of the `counted` ones pass.

    A model with few distinct scores has no such limit, so those that lie on it draw lots.
    """
    limit = -np.inf
    if n_above < len(counted):
        limit = float(np.partition(counted, -n_above - 1)[-n_above - 1])
    chance = (n_above - np.sum(counted > limit)) / max(1, np.sum(counted == limit))
    return (values > limit) + chance * (values == limit)
