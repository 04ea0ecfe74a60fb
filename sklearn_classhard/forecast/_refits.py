"""Fit the forecast's models again on parts of its sample, to see what other rows would change."""

import numpy as np

from .._utils import Floats, Marks, solve_positive, thread_map
from ._kernel_ridge import KernelRidge
from ._surrogate import Surrogate


class Refits:
    """The members that a fitted forecast rests on, ready to be fitted on any of its rows.

    Attributes
    ----------
    rows : ndarray of shape (n_fitted,)
        The sample's positions in the data. Everything else counts within the sample.
    fold_of_row : ndarray of shape (n_fitted,)
        The fold of each row. Groups and copies stay in one.
    class_ids : ndarray of shape (n_fitted,)
        The rank of each row's class.
    is_real : ndarray of shape (n_fitted,)
        Marks the rows that may be scored. Made-up ones are only trained on.
    full_scores : ndarray of shape (n_fitted, n_classes)
        What `scores` gives each row out of fold.
    """

    def __init__(self, surrogate: Surrogate, is_real: Marks) -> None:
        self._sample, panel = surrogate.folded, surrogate.panel
        self.rows, self.n_folds = surrogate.sample, len(surrogate.folds)
        self.fold_of_row, self.class_ids = self._sample.fold_of_row, self._sample.labels
        self.is_real = is_real[self.rows]
        members = list(panel.members.values())
        # A member that lost the race knows only a few rows, so more of them would tell it nothing.
        is_whole = np.array([member.is_whole for member in members])
        shares = _rescale((panel.shares + 1e-3) * is_whole[:, None])
        chosen = np.unique(shares.argmax(axis=0))  # the others are not worth their refits
        self._shares = _rescale(shares[chosen])
        models = [members[place].model for place in chosen]
        self._models = [_KernelRefits(m) if isinstance(m, KernelRidge) else m for m in models]
        self.full_scores = self._mix([model.held_out for model in models])

    def may_train(self, fold: int) -> Marks:
        """Mark the rows that the model which scores a fold may see."""
        return self._sample.may_train(fold)

    def scores(self, is_trained: Marks) -> Floats:
        """Return each row's scores, by class rank, from models of the marked rows.

        Only those of the other rows have a meaning. They are on the scale of probabilities, but not
        calibrated, and may lie beyond 0 and 1.
        """
        return self._mix([model.refit(is_trained) for model in self._models])

    def _mix(self, scores: list[Floats]) -> Floats:
        return np.sum([each * share for each, share in zip(scores, self._shares, strict=True)], 0)


class _KernelRefits:
    """The kernel of a fitted regression, from which a model of any subset is one solve away."""

    def __init__(self, model: KernelRidge) -> None:
        self.labels, self.regions, self.kernels = model.labels, model.regions, model.take_kernels()
        for kernel in self.kernels:
            np.fill_diagonal(kernel, 1 + model.penalty)

    def refit(self, is_trained: Marks) -> Floats:
        """Return each row's scores from a model of the marked rows. Theirs mean nothing."""
        one_hot = np.eye(self.labels.max() + 1, dtype=np.float32)[self.labels]
        prior = one_hot[is_trained].mean(axis=0)
        answers = np.tile(prior, (len(self.labels), 1))

        def answer(number: int) -> None:
            region, kernel = self.regions[number], self.kernels[number]
            train = np.flatnonzero(is_trained[region.members])
            if not len(train):
                return
            # A slice of the kernel costs no copy.
            is_run = train[-1] - train[0] + 1 == len(train)
            run = slice(train[0], train[-1] + 1)
            similarities = kernel[run if is_run else train]
            matrix = similarities[:, run] if is_run else similarities.take(train, axis=1)
            weights = solve_positive(matrix, one_hot[region.members[train]] - prior)
            scored = slice(None) if len(self.regions) == 1 else region.own
            answers[region.members[scored]] = similarities[:, scored].T @ weights + prior

        thread_map(answer, range(len(self.regions)))
        return answers


def _rescale(shares: Floats) -> Floats:
    return shares / shares.sum(axis=0)
