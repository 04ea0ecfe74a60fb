"""A member of the panel, and the race that decides how many rows each one is worth."""

from functools import partial

import numpy as np
from scipy.special import ndtri

from .._data import column_ranges, standard_error
from .._utils import Floats, Ints, Matrix
from ._blend import blend, fit_shares
from ._calibration import Calibration
from ._kernel_ridge import KernelRidge
from ._kernel_rows import KernelRows
from ._kernel_tuning import Setting, choose_setting
from ._linear import LinearModel
from ._sample import FoldedSample
from ._trees import N_MODELS, BoostedTrees, can_load_trees

Model = KernelRidge | BoostedTrees | LinearModel

_RACE_ROWS, _RACE_ROWS_A_CLASS = 1000, 30
_CHEAP_REGION_ROWS = 8000  # up to here, a race would save too little to risk a wrong loser
# The trees' time goes with their number in a round times that of the columns.
_CHEAP_TREE_WORK, _MOST_TREE_WORK, _MOST_TREE_CLASSES = 200, 10_000, 100
_MOST_LINEAR_WEIGHTS = 200  # its time goes with their square
_FEWEST_LINEAR_ROWS = 10  # for each class, on average
_LEAST_GAIN = 0.02  # in squared error for each row of a class, which is about as much recall


class Member:
    """A model with calibrated probabilities, which may be fitted on only a part of the sample.

    Attributes
    ----------
    held_out : ndarray of shape (n_samples, n_classes)
        The probabilities of all rows of the sample, each from a model without its fold.
    is_whole : bool
        Whether the model is fitted on all of the sample.
    """

    def __init__(self, model: Model, scores: Floats, sample: FoldedSample) -> None:
        self.model, self.is_whole = model, len(model.held_out) == len(sample)
        n_blocks = len(np.unique(sample.blocks))
        self.calibration = Calibration(
            scores, sample.labels, sample.folds, sample.kept_out, n_blocks
        )
        self.held_out = self.calibration.held_out

    def probabilities(self, features: Matrix, without: Ints) -> Floats:
        """Return the probabilities of new rows, from the model `without` a fold unless -1."""
        return self.calibration.probabilities(self.model.score(features, without), without)

    def extend(self, features: Matrix, sample: FoldedSample, fitted: Ints) -> "Member":
        """Return the same model as a member of a larger sample, of which it knows some rows."""
        if len(fitted) == len(sample):
            return self
        others = np.delete(np.arange(len(sample)), fitted)
        scores = np.empty((len(sample), sample.n_classes))
        scores[fitted] = self.model.held_out
        scores[others] = self.model.score(features[others], sample.fold_of_row[others])
        return Member(self.model, scores, sample)


def fit_kernel(
    features: Matrix,
    sample: FoldedSample,
    *,
    keep_folds: bool,
    setting: Setting | None = None,
    in_regions: bool = False,
    keep_kernels: bool = False,
) -> Member:
    """Fit kernel ridge regression. The options are those of `KernelRidge`."""
    model = KernelRidge(
        features,
        sample.labels,
        sample.folds,
        sample.blocks,
        setting=setting,
        in_regions=in_regions,
        keep_folds=keep_folds,
        keep_kernels=keep_kernels,
        kept_out=sample.kept_out,
        withheld=sample.withheld,
    )
    return Member(model, model.held_out, sample)


def fit_trees(
    features: Matrix,
    sample: FoldedSample,
    stretches: Floats | None = None,
    *,
    is_sketch: bool = False,
) -> Member:
    """Fit boosted trees. The options are those of `BoostedTrees`."""
    sample = sample.join_folds(N_MODELS)
    model = BoostedTrees(features, sample, stretches, is_sketch=is_sketch)
    return Member(model, model.held_out, sample)


def suits_trees(features: Matrix, sample: FoldedSample) -> bool:
    """Whether trees have a column to split, and would not take far longer than the kernel."""
    work = _measure_tree_work(features, sample)
    is_affordable = work <= _MOST_TREE_WORK and sample.n_classes <= _MOST_TREE_CLASSES
    return work > 0 and is_affordable and can_load_trees()


def race(
    features: Matrix,
    sample: FoldedSample,
    stretches: Floats | None,
    *,
    keep_folds: bool,
    in_regions: bool,
    setting: Setting | None,
) -> tuple[Member, Member]:
    """Fit kernel ridge and trees. One that is costly gets all rows only if it is of use on a few.

    The few rows favour the rare classes, so that a model which alone knows one of them shows it.
    A loser stays in the panel as it is.
    """
    setting = choose_setting(
        KernelRows(features), sample.labels, sample.folds, sample.blocks, setting
    )
    grow_kernel = partial(
        fit_kernel, features, sample, keep_folds=keep_folds, in_regions=in_regions, setting=setting
    )
    limit = max(_RACE_ROWS, _RACE_ROWS_A_CLASS * sample.n_classes)
    # A race on most of the rows would save nothing.
    rows = sample.draw_evenly(limit if len(sample) > 2 * limit else len(sample))
    few, labels = (features[rows], sample.take(rows)), sample.labels[rows]
    is_all = len(rows) == len(sample)
    are_trees_cheap = _measure_tree_work(features, sample) <= _CHEAP_TREE_WORK
    is_kernel_cheap = is_all or (in_regions and len(sample) <= _CHEAP_REGION_ROWS)
    if are_trees_cheap and is_kernel_cheap:
        return grow_kernel(), fit_trees(features, sample, stretches)

    kernel = grow_kernel() if is_all else fit_kernel(*few, keep_folds=True, setting=setting)
    if not are_trees_cheap:
        sketch = fit_trees(*few, stretches, is_sketch=True)
        if not _adds(sketch, kernel.held_out, labels):
            trees = sketch.extend(features, sample.join_folds(N_MODELS), rows)
            return kernel if is_all else grow_kernel(), trees
    if not is_all:
        is_worth_it = is_kernel_cheap or _adds(kernel, fit_trees(*few, stretches).held_out, labels)
        kernel = grow_kernel() if is_worth_it else kernel.extend(features, sample, rows)
    return kernel, fit_trees(features, sample, stretches)


def try_linear(features: Matrix, sample: FoldedSample, others: list[Floats]) -> Member | None:
    """Fit logistic regression if, from a few rows, it clearly adds to the `others`' answers.

    It does mostly where a class lies between two others, so two classes get no trial.
    """
    n_classes, sample = sample.n_classes, sample.join_folds(N_MODELS)
    if n_classes < 3 or features.shape[1] * n_classes > _MOST_LINEAR_WEIGHTS:
        return None
    if len(sample) < _FEWEST_LINEAR_ROWS * n_classes:
        return None

    def fit(rows: Ints) -> Member:
        few = sample.take(rows)
        model = LinearModel(features[rows], few)
        return Member(model, model.held_out, few).extend(features, sample, rows)

    member = fit(sample.draw_evenly(_RACE_ROWS))
    panel = blend(others, fit_shares(others, sample.labels))
    if not _adds(member, panel, sample.labels, sample.blocks):
        return None
    return member if member.is_whole else fit(np.arange(len(sample)))


def _adds(member: Member, other: Floats, labels: Ints, blocks: Ints | None = None) -> bool:
    """Whether a blend with the member is clearly better than `other` answers, on any one class.

    With `blocks`, a gain in a few groups or periods may be luck, however many rows those have.
    """
    views = [member.held_out, other]
    n_classes = int(labels.max()) + 1
    truth = np.eye(n_classes)[labels]
    gains = (other - truth) ** 2 - (blend(views, fit_shares(views, labels)) - truth) ** 2
    standard_errors = gains.std(axis=0) * np.sqrt(len(gains))
    if blocks is not None:
        standard_errors = np.array([standard_error(each, blocks) for each in gains.T])
    z_score = -ndtri(0.05 / n_classes)  # among many classes, one would gain by chance
    bars = np.maximum(z_score * standard_errors, _LEAST_GAIN * truth.sum(axis=0))
    return bool(np.any(gains.sum(axis=0) > bars))


def _measure_tree_work(features: Matrix, sample: FoldedSample) -> int:
    lows, highs = column_ranges(features)
    return int(np.sum(lows < highs)) * (1 if sample.n_classes == 2 else sample.n_classes)
