"""Judge each row's label by the probabilities of a panel of models."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._data import LabeledData, effective_sizes
from .._outcomes import beats_guessing
from .._utils import Floats, Ints, Marks
from ._blend import blend, fit_shares
from ._class_weights import seems_weighted, undo_class_weights
from ._disputes import place_disputes
from ._label_noise import LabelNoise, estimate_noise

_CONFIDENT = 2 / 3  # the label is twice as likely as all other classes together
_STANDARD_ERRORS = 3
_LEAST_FOUND = 0.02  # of the rows of a class
# A label that so many of some equal rows have is a pattern, and not a slip.
_PATTERN_ROWS, _PATTERN_SHARE = 3, 0.1


@dataclass(frozen=True)
class LabelVerdicts:
    """What a panel says of the labels.

    Attributes
    ----------
    table : DataFrame of shape (n_rows, 4)
        That of `suspect_labels`, in the order of the rows.
    most_share : float
        The largest share of the labels that could be wrong, unless the features have a say in which
        are.
    only_guesses : bool
        Whether the panel fails to beat guessing, so that it says nothing of the labels.
    unjudged : Index
        The classes that the panel hardly ever finds, and whose rows are therefore no suspects.
    """

    table: pd.DataFrame
    most_share: float
    only_guesses: bool
    unjudged: pd.Index


def list_suspects(
    proba: Floats, data: LabeledData, *, merge_copies: bool = True, members: Iterable[Floats] = ()
) -> pd.DataFrame:
    """Return the table of `judge_labels`."""
    return judge_labels(proba, data, merge_copies=merge_copies, members=members).table


def judge_labels(
    proba: Floats, data: LabeledData, *, merge_copies: bool = True, members: Iterable[Floats] = ()
) -> LabelVerdicts:
    """Order the rows by the odds against their label, and flag as many as seem to be wrong.

    Parameters
    ----------
    proba : ndarray of shape (n_rows, n_classes)
        Probabilities from a model that was not trained on the row. They need not be calibrated.
    data : LabeledData
        The rows and their labels.
    merge_copies : bool, default=True
        Whether the copies of a row are counted as one, so that they do not pass for a pattern.
    members : iterable of ndarray
        The probabilities of the models that `proba` blends, and of any others. Those that know
        more are mixed in, and each can clear a label.
    """
    codes, n_classes = data.codes, len(data.classes)
    # A panel of one adds nothing to its own blend.
    members = [each for each in members if each is not proba]
    # Columns beyond the classes are those of labels that these rows lack.
    proba = proba[:, :n_classes]
    rows = np.arange(len(data))
    stand_ins = data.representatives if merge_copies else rows
    judged = np.unique(stand_ins)
    main = undo_class_weights(proba, codes, judged)
    others = [undo_class_weights(each[:, :n_classes], codes, judged) for each in members]
    others = [each for each in others if beats_guessing(each, data)]
    evidence = _mix_in(main, others, codes)

    rivals = _find_rivals(evidence, data)
    is_disputed = evidence[rows, rivals] > evidence[rows, codes]
    # The errors of a model that guesses lie as deep in other classes as wrong labels would.
    only_guesses = not beats_guessing(evidence, data)
    noise = LabelNoise(0, 1.0)
    if not only_guesses:
        predicted = np.where(is_disputed, rivals, codes)
        disputes = place_disputes(evidence[judged], codes[judged], predicted[judged])
        noise = estimate_noise(disputes, _weigh_rows(is_disputed[judged], data.take(judged)))

    suspicion = _weigh(evidence, codes, noise.swaps)
    doubts = np.where(is_disputed, suspicion, -np.inf)
    line = np.sort(doubts[judged])[-noise.n_wrong] if noise.n_wrong else np.inf
    # A rival that wins only by being the larger class is no reason to change a label.
    sizes = np.bincount(codes[judged])
    is_outweighed = is_disputed & (
        evidence[rows, rivals] / sizes[rivals] > evidence[rows, codes] / sizes[codes]
    )
    is_outweighed &= ~data.is_blank  # such a row looks like no class, whichever a model gives it
    is_suspect = (is_disputed & (doubts >= line))[stand_ins] & is_outweighed
    for member in others:
        is_suspect &= member[rows, codes] < _CONFIDENT
    # A class that the model never finds may just look like the others, and all of it be right.
    is_found = np.bincount(codes, ~is_disputed) > _LEAST_FOUND * data.sizes
    is_judged = is_found | (data.sizes < _PATTERN_ROWS)
    is_suspect &= is_judged[codes]
    is_suspect &= not _are_too_coarse(data, is_suspect)

    # Weights that were only fitted to chance would make the order worse than the plain one.
    is_plain = evidence is main and noise.swaps is None
    if is_plain and not seems_weighted(proba[judged], main[judged], codes[judged]):
        suspicion = _weigh(proba, codes, None)
    table = {
        "label": data.labels,
        "suggested": data.classes[np.where(is_outweighed, rivals, codes)],
        "suspicion": suspicion,
        "suspect": is_suspect,
    }
    unjudged = pd.Index(data.classes[~is_judged])
    return LabelVerdicts(pd.DataFrame(table), noise.most_share, only_guesses, unjudged)


def _weigh_rows(is_disputed: Marks, data: LabeledData) -> float:
    """Return what a row is worth as evidence. A group that is disputed as a whole counts once."""
    if data.groups is None:
        return 1.0
    return float(
        effective_sizes(is_disputed.astype(float), data.codes, data.blocks).sum() / len(data)
    )


def _mix_in(main: Floats, others: list[Floats], codes: Ints) -> Floats:
    """Return the blend of all models if it predicts the labels clearly better, or else `main`."""
    if not others:
        return main

    def squared_errors(proba: Floats) -> Floats:
        return np.einsum("ij,ij->i", proba, proba) - 2 * proba[np.arange(len(codes)), codes]

    views = [main, *others]
    mixed = blend(views, fit_shares(views, codes))
    gains = (squared_errors(main) - squared_errors(mixed)).round(9)
    return mixed if gains.mean() > _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains)) else main


def _find_rivals(proba: Floats, data: LabeledData) -> Ints:
    """Return the likeliest class other than each row's label. Label names break no tie."""
    columns = np.argsort(data.class_ranks)
    ranked = proba[:, columns]
    ranked[np.arange(len(data)), data.class_ranks[data.codes]] = -1
    return columns[ranked.argmax(axis=1)]


def _weigh(proba: Floats, codes: Ints, swaps: Floats | None) -> Floats:
    """Return the log-odds against each label. A rival counts more if it often gets that label."""
    own_cells = np.arange(len(codes)), codes
    chances = proba.astype(np.float64)
    if swaps is not None:
        # A model that learned from swapped labels has taken on their doubt, so it is sharpened.
        # Probabilities under the usual rate of a swap are all alike, or the tiniest would decide.
        usual_rate = round(swaps.mean(), 12)
        chances = (chances + usual_rate) ** 2
    own = chances[own_cells]
    chances[own_cells] = 0
    if swaps is not None:
        chances *= swaps.T[codes] / usual_rate
    # Summed in order of size, the rivals give the same total under any names.
    chances.sort(axis=1)
    return np.log(chances.sum(axis=1) + 1e-100) - np.log(own + 1e-100)


def _are_too_coarse(data: LabeledData, is_suspect: Marks) -> bool:
    """Whether most suspects share their features and their label with several unrelated rows.

    Features with few values then just fail to settle the label, as in a small table of categories.
    """
    rows = pd.DataFrame({"key": data.keys, "code": data.codes}).iloc[data.distinct]
    if rows["key"].nunique() == 1 or not is_suspect[rows.index].any():
        return False
    n_same, n_all = (rows.groupby(by)["code"].transform("size") for by in (["key", "code"], "key"))
    is_pattern = (n_same >= _PATTERN_ROWS) & (n_same >= _PATTERN_SHARE * n_all)
    return bool(is_pattern[is_suspect[rows.index]].mean() > 0.5)
