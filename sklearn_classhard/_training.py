"""Fit seeded copies of a classifier, whatever the order of the rows and the names of the labels."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, check_random_state, check_scalar, get_tags

from ._progress import progress_bar
from ._rows import as_numbers, fingerprints, rank_classes
from ._validation import Floats, Ints, Rows, check_numbers, locate_labels, take_rows


def check_classifier(estimator: Any) -> None:
    """Raise unless `estimator` is a scikit-learn classifier or a skorch net."""
    is_estimator = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
    if not (is_estimator and (is_classifier(estimator) or _is_net(_last_step(estimator)))):
        raise ValueError(
            f"estimator must be a scikit-learn classifier or a skorch net; got {estimator!r}."
        )


def inherit_input_tags(tags: Tags, estimator: Any) -> Tags:
    """Accept sparse rows and NaN if the wrapped `estimator` does. The default takes sparse rows."""
    tags.input_tags.sparse = True
    if hasattr(estimator, "__sklearn_tags__") and not _is_net(estimator):
        inner = get_tags(estimator).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = inner.sparse, inner.allow_nan
    return tags


def draw_seeds(random_state: Any, n_members: int) -> list[int]:
    """Give each member a seed that does not depend on how many members there are."""
    return check_random_state(random_state).randint(2**31 - 1, size=n_members).tolist()


@dataclass
class Member:
    """One member's models, one a fold, and what they made of the scored rows."""

    models: list[Any]
    predicted: Ints
    proba: Floats


class Trainer:
    """Trains members on one data set.

    Models see the rows in an order that follows from the values and the member's seed, never from
    the file, so class-sorted data trains like any other.
    """

    def __init__(
        self, estimator: Any, X: Rows, codes: Ints, classes: NDArray[Any], device: str = "auto"
    ) -> None:
        self.needs_numbers = _is_net(estimator)
        if self.needs_numbers:
            check_numbers(X)  # here, where a bad row still has the number that the user knows
        self.X, self.codes, self.classes = X, codes, classes
        numbers = as_numbers(X)
        self.keys = fingerprints(numbers)
        # Unlike a hash, the order of the values is the same in any units and under any offset.
        by_value = np.argsort(self.keys) if sparse.issparse(X) else np.lexsort(numbers.T)
        is_new = np.r_[True, np.diff(self.keys[by_value]) != 0]
        places = np.empty(len(codes), np.int64)
        places[by_value] = np.cumsum(is_new)
        self.class_ranks = rank_classes(fingerprints(places[:, None]), codes)
        self.order = np.lexsort((self.class_ranks[codes], places))
        self.estimator = self._adapt(estimator, device)

    def cross_validate(self, seeds: Sequence[int], cv: Any) -> Iterator[Member]:
        """Yield a member for each seed, with each row scored by a model that did not see it."""
        given = None if isinstance(cv, Integral) else self._check_splits(cv)
        if given is None:
            cv = min(check_scalar(cv, "cv", Integral, min_val=2), len(self.codes))
        with progress_bar(len(seeds) * (cv if given is None else len(given)), "Training") as bar:
            for seed in seeds:
                shape = (len(self.codes), len(self.classes))
                member = Member([], np.empty(shape[0], np.int64), np.empty(shape))
                for fold, (train, test) in enumerate(given or self._deal_folds(cv, seed)):
                    member.models.append(self._fit(train, seed, fold))
                    member.predicted[test], member.proba[test] = predict(
                        member.models[-1], take_rows(self.X, test), self.classes
                    )
                    bar.update()
                yield member

    def fit_whole(self, seeds: Sequence[int], X_scored: Rows) -> Iterator[Member]:
        """Yield a member for each seed, trained on all rows and scored on `X_scored`."""
        if self.needs_numbers:
            check_numbers(X_scored)
        with progress_bar(len(seeds), "Training") as bar:
            for seed in seeds:
                model = self._fit(self.order, seed, 0)
                yield Member([model], *predict(model, X_scored, self.classes))
                bar.update()

    def pool_duplicates(self, proba: Floats) -> Floats:
        """Average over identical rows of one class: which of them fell in which fold is chance."""
        return (
            pd.DataFrame(proba)
            .groupby([self.keys, self.codes])
            .transform("mean")
            .to_numpy(copy=True)
        )

    def _adapt(self, estimator: Any, device: str) -> Any:
        net = _last_step(estimator)
        if not _is_net(net):
            return estimator
        from .networks import NetClassifier

        adapted = NetClassifier(net, self.classes[np.argsort(self.class_ranks)], device=device)
        if net is estimator:
            return adapted
        return clone(estimator).set_params(**{estimator.steps[-1][0]: adapted})

    def _deal_folds(self, n_folds: int, seed: int) -> list[tuple[Ints, Ints]]:
        """Deal each class round the folds like cards, which works for classes of any size."""
        shuffled = np.random.default_rng(seed).permutation(self.order)
        deck = shuffled[np.argsort(self.class_ranks[self.codes[shuffled]], kind="stable")]
        folds = np.arange(len(deck)) % n_folds
        return [(deck[folds != fold], deck[folds == fold]) for fold in range(n_folds)]

    def _check_splits(self, cv: Any) -> list[tuple[Ints, Ints]]:
        labels = self.classes[self.codes]
        splits = list(check_cv(cv, labels, classifier=True).split(self.X, labels))
        tested = np.sort(np.concatenate([test for _, test in splits]))
        if not np.array_equal(tested, np.arange(len(labels))):
            raise ValueError(f"cv must test each row exactly once, as KFold does; got {cv!r}.")
        return [(self.order[np.isin(self.order, train)], test) for train, test in splits]

    def _fit(self, rows: Ints, seed: int, fold: int) -> Any:
        rng = np.random.default_rng([seed, fold + 1])
        rows = rng.permutation(rows)
        # A class of one row can leave a fold with one class, which most classifiers refuse.
        model = clone(self.estimator) if np.ptp(self.codes[rows]) else DummyClassifier()
        names = sorted(name for name in model.get_params() if name.endswith("random_state"))
        model.set_params(**{name: int(rng.integers(2**31 - 1)) for name in names})
        return model.fit(take_rows(self.X, rows), self.classes[self.codes[rows]])


def predict(model: Any, X: Rows, classes: NDArray[Any]) -> tuple[Ints, Floats]:
    """Return the model's predictions as positions in `classes`, and its probabilities."""
    proba = mean_proba([model], X, classes)
    if getattr(_last_step(model), "predicts_most_probable", False):
        return proba.argmax(axis=1), proba
    return locate_labels(model.predict(X), classes), proba


def mean_proba(models: Sequence[Any], X: Rows, classes: NDArray[Any]) -> Floats:
    """Average probabilities, a column for each of `classes`. A model without any casts a vote."""
    total = np.zeros((X.shape[0], len(classes)))
    for model in models:
        if hasattr(model, "predict_proba"):
            total[:, locate_labels(model.classes_, classes)] += model.predict_proba(X)
        else:
            total[np.arange(len(total)), locate_labels(model.predict(X), classes)] += 1
    return total / len(models)


def _last_step(estimator: Any) -> Any:
    return estimator[-1] if isinstance(estimator, Pipeline) else estimator


def _is_net(estimator: Any) -> bool:
    # Whoever holds a net has imported skorch; nobody else should wait for it.
    return "skorch" in sys.modules and isinstance(estimator, sys.modules["skorch"].NeuralNet)
