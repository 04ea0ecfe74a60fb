"""How many of the disputed labels are wrong, and which classes get each other's labels.

The placements are a mixture of wrong labels and honest errors. One likelihood gives the test for
wrong labels, the bound on their number, and their rate in each pair of classes.
"""

from dataclasses import dataclass

import numpy as np

from .._utils import Floats, Marks
from ._disputes import Disputes

_RATES = np.r_[0, np.geomspace(1e-5, 1, 76)]
# Honest errors may keep closer to the border than the recalls imply, so all of these are tried.
_WIDENINGS = (0, 0.3, 0.7, 1.3, 2, 3)
# People err more on hard rows, so once labels are known to be wrong, more of those count too.
_COUNTING_WIDENING = 1.3
# Real classes are not Gaussian, so a few honest errors may lie anywhere in the other class.
_STRAY_SHARE = 0.03
# Among many disputes, any slight misfit of that model would add up to evidence.
_MISFIT_PER_DISPUTE = 0.03
_CLEAR = 3.0  # a log-likelihood ratio, of twenty to one
_LEAST_SPARED = 0.25  # of the pairs
_N_ROUNDS = 15


@dataclass(frozen=True)
class LabelNoise:
    """What the disputes say of the wrong labels.

    Attributes
    ----------
    n_wrong : int
        Their estimated number, which is 0 if overlap can explain the disputes.
    most_share : float
        The largest share of all labels that could be wrong, given the disputes.
    swaps : ndarray of shape (n_classes, n_classes) or None
        The chance that the row's class gets the column's label. None unless the wrong labels
        clearly keep to some pairs.
    """

    n_wrong: int
    most_share: float
    swaps: Floats | None = None


def estimate_noise(disputes: Disputes, row_weight: float = 1.0) -> LabelNoise:
    """Test whether overlap explains the disputes, and count the wrong labels if it does not.

    Where rows depend on each other, each is worth only `row_weight` independent ones.
    """
    n_pairs = len(disputes.given)
    if n_pairs == 0:
        return LabelNoise(0, 0.0)
    # A model that misses most of every class does not know what is typical of one.
    if disputes.is_missed.all():
        return LabelNoise(0, 1.0)
    # Strays are whole rows, so among a few disputes a single typical one is evidence.
    n_strays = int(_STRAY_SHARE * len(disputes.pair))
    strays = np.outer([0, n_strays / len(disputes.pair)], np.ones(n_pairs))
    shares = disputes.shares_at(_RATES)
    # The axes are the widening, the share of wrong labels and the pair.
    noisy = np.array([disputes.log_likelihoods(shares, each) for each in _WIDENINGS])
    clean = np.array([disputes.log_likelihoods(strays, each) for each in _WIDENINGS])
    noisy, clean = row_weight * noisy, row_weight * (clean + _MISFIT_PER_DISPUTE * disputes.sizes)

    # Wrong labels may have one rate in all pairs, or keep to any one pair.
    by_rate, by_own_rate = noisy.sum(axis=2).max(axis=0), noisy.max(axis=0)
    in_all = shares[by_rate >= by_rate.max() - _CLEAR][-1] @ disputes.sizes
    in_each = np.max(shares * (by_own_rate >= by_own_rate.max(axis=0) - _CLEAR), axis=0)
    most_share = _bound_share(disputes, in_all, in_each * disputes.sizes)

    def show_noise(pairs: Marks) -> bool:
        return bool(noisy[..., pairs].sum(2).max() - clean[..., pairs].sum(2).max() > _CLEAR)

    is_general = show_noise(np.ones(n_pairs, bool))
    by_pair = noisy.max(axis=(0, 1)) - clean.max(axis=(0, 1))
    # One pair among many may stand out by chance, so its bar is higher.
    stands_out = by_pair > _CLEAR + np.log(n_pairs)
    if not is_general and not stands_out.any():
        return LabelNoise(0, most_share)

    _, wrong, _ = _fit_rates(disputes, noisy[_WIDENINGS.index(_COUNTING_WIDENING)])
    # Honest errors gather in a few pairs too, so swaps are judged with as many of them as can be.
    rates, fewest, unevenness = _fit_rates(disputes, noisy[0])
    # Wrong labels in one pair are no evidence against another that overlap explains well.
    is_local = np.sum(by_pair > _CLEAR) == 1 and not show_noise(~stands_out)
    is_noisy = by_pair > (_CLEAR if is_local else -1)
    n_wrong = np.where(is_noisy, wrong, fewest * is_general).sum()
    if unevenness > 2 * _CLEAR:
        return LabelNoise(round(n_wrong), most_share, _list_swaps(rates))
    if is_general:
        # Among many small classes, a pair has too few rows to show a rate of its own.
        n_wrong = max(n_wrong, shares[by_rate.argmax()] @ disputes.sizes)
    return LabelNoise(round(n_wrong), most_share)


def _list_swaps(rates: Floats) -> Floats | None:
    """Return the rates if wrong labels keep to some pairs of classes.

    Where all pairs have some, the excess in a few may well be honest errors, which gather too.
    """
    floor = rates.mean() / 10  # a swap that was never seen is not ruled out
    is_spared = rates[~np.eye(len(rates), dtype=bool)] < floor
    return (rates + floor).round(12) if is_spared.mean() >= _LEAST_SPARED else None


def _bound_share(disputes: Disputes, in_all: float, in_each: Floats) -> float:
    """Return the largest share of wrong labels, with those that the model would not dispute.

    The most disputes that could be wrong labels are given for all pairs together, and each alone.
    """
    sizes, agreed = disputes.counts.sum(axis=0), disputes.counts.diagonal()
    # A class that the model mostly misses could have lost as many rows again, unseen.
    is_missed = disputes.is_missed
    recalls = np.maximum(agreed / sizes, 0.5)
    most = max(in_all / recalls[~is_missed].mean(), np.max(in_each / recalls[disputes.predicted]))
    return min(1.0, float((most + sizes[is_missed].sum()) / sizes.sum()))


def _fit_rates(disputes: Disputes, of_placements: Floats) -> tuple[Floats, Floats, float]:
    """Estimate each pair's rate of wrong labels, under a prior that is learned from all pairs.

    Return the rates, each pair's wrong labels, and the log-likelihood ratio of that prior to one
    rate for all pairs. `of_placements` holds the log-likelihoods, by rate and pair.
    """
    n_classes, n_pairs, sizes = len(disputes.counts), len(disputes.given), disputes.sizes
    expected = np.outer(_RATES, disputes.counts.sum(axis=1))
    # By Poisson's law, a rate is unlikely if it would give more disputes than there are.
    least = np.maximum(expected[:, disputes.predicted], sizes)
    of_pairs = of_placements + sizes * np.log(least / sizes) - (least - sizes)
    # A class's pairs without disputes are all alike, so one column stands for them.
    logs = np.hstack([of_pairs, -expected])
    n_empty = n_classes - 1 - np.bincount(disputes.predicted, minlength=n_classes)
    repeats = np.r_[np.ones(n_pairs), n_empty]
    logs -= logs.max(axis=0)

    likelihoods, prior = np.exp(logs), np.full(len(_RATES), 1 / len(_RATES))
    for _ in range(_N_ROUNDS):
        posterior = likelihoods * prior[:, None] + 1e-300
        posterior /= posterior.sum(axis=0)
        prior = posterior @ repeats / repeats.sum()

    means = _RATES @ posterior
    rates = np.repeat(means[n_pairs:, None], n_classes, axis=1)
    rates[disputes.predicted, disputes.given] = means[:n_pairs]
    np.fill_diagonal(rates, 0)
    wrong = np.sum(posterior[:, :n_pairs] * disputes.shares_at(_RATES), axis=0) * sizes
    unevenness = np.log(prior @ likelihoods + 1e-300) @ repeats - np.max(logs @ repeats)
    return rates, wrong, float(unevenness)
