"""Unlike models of one sample, blended by their out-of-fold error."""

import numpy as np

from .._utils import Floats, Ints
from ..embedding import find_plain_columns
from ._blend import blend, fit_shares
from ._kernel_tuning import PEAKED, SMOOTH
from ._members import Member, fit_kernel, fit_trees, race, suits_trees, try_linear
from ._relevance import choose_stretches
from ._sample import FoldedSample
from ._views import LINEAR, PATCHES, TREES, Inputs, View


class Panel:
    """Kernel ridge regression in each view, and boosted trees on a table's plain columns.

    Logistic regression joins them on a table where it clearly helps.

    Parameters
    ----------
    inputs : Inputs
        The rows of the sample.
    sample : FoldedSample
        Their labels and folds.
    views : dict of View
        The view of each kernel, by the member's name.
    keep_folds : bool
        Whether other rows will be scored without a fold.
    will_refit : bool
        Whether `Refits` will follow, so that kernels of many features are worth keeping for it.
    is_tuned : bool
        Whether each kernel is chosen to suit the rows, which takes most of a small panel's time.

    Attributes
    ----------
    members : dict of Member
        The models, by name.
    shares : ndarray of shape (n_members, n_classes)
        Each member's share in each class's probability.
    """

    def __init__(
        self,
        inputs: Inputs,
        sample: FoldedSample,
        views: dict[str, View],
        *,
        keep_folds: bool,
        will_refit: bool,
        is_tuned: bool,
    ) -> None:
        self.views, self.members = dict(views), dict[str, Member]()
        for name, view in views.items():
            features = view.transform(inputs)
            options = {"keep_folds": keep_folds, "in_regions": view.suits_regions(inputs)}
            setting = SMOOTH if name == PATCHES else None if is_tuned else PEAKED
            stretches = choose_stretches(features, sample) if view.is_plain and is_tuned else None
            if stretches is not None:
                features, self.views[name] = features * stretches, View(view.space, None, stretches)
            if view.is_plain and suits_trees(features, sample):
                self.members[name], self.members[TREES] = race(
                    features, sample, stretches, setting=setting, **options
                )
                self.views[TREES] = self.views[name]
            else:
                self.members[name] = fit_kernel(
                    features, sample, setting=setting, keep_kernels=will_refit, **options
                )
        # Beside texts, the trees see other columns than the kernels do, so there is no race.
        columns = find_plain_columns(view.space)
        if columns is not None and not view.is_plain:
            features = columns.transform(inputs.X)
            if suits_trees(features, sample):
                self.members[TREES], self.views[TREES] = fit_trees(features, sample), View(columns)
        if view.is_plain and is_tuned:
            linear = try_linear(features, sample, list(self.held_out.values()))
            if linear:
                self.members[LINEAR], self.views[LINEAR] = linear, self.views[name]
        self.shares = self._fit_shares(sample)

    def _fit_shares(self, sample: FoldedSample) -> Floats:
        answers, labels = list(self.held_out.values()), sample.labels
        if not all(member.calibration.is_flat for member in self.members.values()):
            return fit_shares(answers, labels, by_class=True)
        # No member knows anything, so their errors are alike. One may be far worse than chance.
        weights = 1 / np.bincount(labels)[labels]
        best = np.argmax([weights @ (each.argmax(axis=1) == labels) for each in answers])
        return np.outer(np.arange(len(answers)) == best, np.ones(sample.n_classes))

    @property
    def held_out(self) -> dict[str, Floats]:
        """Each member's probabilities of the sample, out of fold."""
        return {name: member.held_out for name, member in self.members.items()}

    def ask(self, inputs: Inputs, without: Ints) -> dict[str, Floats]:
        """Return the probabilities of new rows from each member that can see them.

        Each row's are from the models `without` one fold, unless that is -1.
        """
        views = {view for view in self.views.values() if view.can_see(inputs)}
        features = {view: view.transform(inputs) for view in views}
        return {
            name: member.probabilities(features[self.views[name]], without)
            for name, member in self.members.items()
            if self.views[name] in views
        }

    def blend(self, answers: dict[str, Floats]) -> Floats:
        """Return the panel's probabilities, from those of its members."""
        return blend(
            list(answers.values()), self.shares[[name in answers for name in self.members]]
        )
