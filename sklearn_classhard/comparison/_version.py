"""One version of a data set, and the forecast's model of it."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._data import Folds, HeldOutRows
from .._evaluation import EvaluationPlan
from .._outcomes import Outcome, most_probable
from .._utils import Floats, Ints, Rows
from ..datasets import Dataset
from ..forecast import Surrogate


class Version:
    """The `plan` of a version's training rows, and its `test` rows if it has any.

    Attributes
    ----------
    data : LabeledData
        The training rows as the model takes them.
    n_usable : int
        The rows that the model would learn from, were there no limit.
    shuffled, limit : ndarray, int
        The model is fitted on at most `limit` rows, from the front of `shuffled`.
    """

    model: Surrogate

    def __init__(self, plan: EvaluationPlan, test: Dataset | None) -> None:
        self.plan, self.rows, self.test = plan, plan.dataset, test
        self.forecaster = plan.features.make_forecaster()
        X = self.forecaster._check_rows(plan.training.X, reset=True)
        self.data = plan.training.with_rows(X)
        self.n_usable = len(np.unique(self.data.stand_ins))
        self.shuffled, self.limit = self.data.distinct, self.n_usable

    @property
    def labels(self) -> NDArray[np.object_]:
        """The labels of the training rows."""
        return self.data.labels.astype(object)

    def takes(self, other: Dataset) -> bool:
        """Whether other rows have all that this version's model needs."""
        own, given = self.rows.inputs, other.inputs
        if isinstance(own, pd.DataFrame):
            return isinstance(given, pd.DataFrame) and bool(own.columns.isin(given.columns).all())
        return bool(own.shape[1:] == given.shape[1:])

    def conform(self, X: Rows) -> Rows:
        """Give a table this version's columns."""
        own = self.rows.inputs
        return X[own.columns] if isinstance(own, pd.DataFrame) else X

    def answer_in_folds(self, folds: Folds) -> NDArray[np.object_]:
        """Fit the model, and answer each training row without its fold."""
        return self._name(self._fit(None, folds)[0])

    def answer_without(self, other: "Version", rows: Ints, folds: Ints) -> NDArray[np.object_]:
        """Answer another's rows, each without a fold of the model that `answer_in_folds` fitted."""
        data = other.plan.training.take(rows)
        X = self.rows.add_calendar(self.conform(data.X), other.rows.take(rows))
        X = self.forecaster._check_rows(X, reset=False)
        return self._name(self.model.predict_without(data.with_rows(X), folds))

    def answer_test_rows(self, test: HeldOutRows) -> NDArray[np.object_]:
        """Fit the model without the rows that would vouch for the test rows, and answer those."""
        X = self.forecaster._check_rows(test.data.X, reset=False)
        return self._name(self._fit(test.with_rows(X), None)[1])

    def _fit(self, test: HeldOutRows | None, folds: Folds | None) -> tuple[Floats, Floats]:
        limit = max(2 * len(self.data.classes), self.limit)
        self.model = Surrogate(self.forecaster.embedding, limit, self.plan.features.seed)
        data = self.data if folds is None else self.data.with_folds(folds)
        proba, test_proba = self.model.fit(data, test, self.shuffled)
        return proba, proba if test_proba is None else test_proba

    def _name(self, proba: Floats) -> NDArray[np.object_]:
        return self.data.classes[most_probable(proba, self.data)].astype(object)


def sample_alike(old: Version, new: Version, matches: Ints) -> None:
    """Sample large versions in proportion, so that having more rows can show.

    The old version prefers the rows that a report would, and the new one the same, or the samples
    would differ even where the versions do not. A much smaller version keeps half of the usual
    sample, or its model would be too weak to score.
    """
    seed, is_matched = old.plan.features.seed, matches >= 0
    rng = np.random.default_rng(seed)
    old.shuffled = rng.permutation(old.data.distinct)
    old_turns = np.empty(len(old.data))
    old_turns[old.shuffled] = np.linspace(0, 1, len(old.shuffled))
    new_turns = rng.random(len(new.data))[np.argsort(new.data.order)]
    new_turns[matches[is_matched]] = old_turns[old.data.representatives][is_matched]
    new.shuffled = pd.unique(new.data.representatives[np.argsort(new_turns, kind="stable")])

    usual = min(
        Surrogate(each.forecaster.embedding, "auto", seed).usual_size(each.data)
        for each in (old, new)
    )
    share = usual / max(old.limit, new.limit)
    for version in (old, new):
        version.limit = min(version.limit, max(round(share * version.limit), usual // 2))


def estimate_training_std(old: Version, new: Version, matches: Ints) -> Floats:
    """Return how much each old class's recall would differ if the rows not shared were as good."""
    in_new = matches[old.model.sample]
    n_shared = np.isin(new.data.stand_ins[in_new[in_new >= 0]], new.model.sample).sum()
    n_old, n_new = len(old.model.sample), len(new.model.sample)
    differing = np.clip((n_old + n_new - 2 * n_shared) / n_old, 0, 2)
    # An outcome's figure is for a model of all rows, and one of a sample varies more.
    variance_ratio = differing * old.n_usable / n_old
    return Outcome(old.model.proba, old.data).training_std * np.sqrt(variance_ratio)
