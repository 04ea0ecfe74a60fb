"""Which classes a model will fail on, before it is trained."""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from .._data import (
    Calendar,
    LabeledData,
    as_held_out,
    as_labeled,
    check_images,
    check_model_input,
    check_table,
    check_texts,
    effective_sizes,
    is_image_stack,
    is_text_list,
    read_rows,
)
from .._outcomes import Outcome, arrange_answers, class_stability
from .._utils import Floats, Ints, Rows
from ..embedding import is_transformer
from ..hardness import Batch, HardnessTransformer
from ._surrogate import Opinions, Surrogate


class ClassBiasForecaster(HardnessTransformer):
    """Forecast which classes a classifier will fail on. No network is trained.

    Images become `PatchEmbedding` features, texts become `TextEmbedding` features, and tables are
    made free of units. A DataFrame's dates also give their hour, weekday and month. Kernel ridge
    regression, and for a table boosted trees too, then give each row calibrated probabilities out
    of fold, with groups and copies kept together. They are blended by their errors. A row's
    hardness is 1 minus the probability of its label. Trust the order of the classes more than the
    level: a deep network will make fewer errors on images.

    Parameters
    ----------
    embedding : "auto", "pretrained", "passthrough", str or transformer, default="auto"
        The feature space. "auto" takes three or four dimensions for images, one for texts, and two
        for a table, which may have categories, texts and missing cells. "pretrained" is the
        recommended model for images or texts; another is named by its id on the Hugging Face hub,
        or by its folder. Its features are blended with those of "auto". "passthrough" takes the
        rows as they are, which suits your own embeddings. A transformer is fitted without labels.
        With these two, kernel ridge regression is the only model.
    max_samples : int or "auto", default="auto"
        The most rows to fit on, up to 40,000; the others are only scored. "auto" is 150 a class,
        but from 10,000 to 20,000. Memory grows with its square, and time with its cube. A table of
        up to 40 columns is solved in parts, which is far cheaper, and gets 20,000.
    random_state : int, RandomState instance or None, default=0
        Seeds the patches, the sample and its folds.

    Attributes
    ----------
    class_hardness_ : Series of shape (n_classes,)
        The mean hardness of each class's rows, from 0 to 1. Larger is harder. This and the other
        figures by class are those of the validation rows, if there are any.
    class_accuracy_ : Series of shape (n_classes,)
        Each class's recall: the share of its rows for which it is the most probable class.
    ranking_ : DataFrame of shape (n_classes, 7)
        A row a class, hardest first: `n_samples`; `hardness`, with its 95% interval `low` to
        `high`; and `rank` (1 is hardest), with its interval `rank_low` to `rank_high`. The
        intervals count the finite sample, by its groups, and not how your model differs from this
        one.
    confusion_ : DataFrame of shape (n_classes, n_classes)
        The share of the row's class that is taken for the column's. The diagonal is the recall.
    confused_pairs_ : DataFrame of shape (n_pairs, 3)
        Each two classes, most confused first: `first`, `second`, and the mean `rate` of the two
        directions. `first` is the one that is more often taken for the other.
    hardness_, values_ : ndarray of shape (n_samples,)
        Each row's hardness.
    proba_ : ndarray of shape (n_samples, n_classes)
        Each row's out-of-fold probabilities.
    proba_val_ : ndarray of shape (n_validation_rows, n_classes) or None
        The probabilities of the validation rows.
    stability_ : ClassStability
        The ranking by recall, with the chance that one class is harder than another.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.

    See Also
    --------
    EnsembleClassBias : Measure the class bias of a real model, by training it.
    suspect_labels : Find wrong labels with this forecast.
    make_report : The forecast as a page, with checks of its validity.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> forecast = ClassBiasForecaster().fit(X, y)
    >>> int(forecast.class_hardness_.idxmin())
    0
    >>> sorted(forecast.confused_pairs_.loc[0, ["first", "second"]].astype(int))
    [1, 2]
    """

    key = "forecast"
    _surrogate: Surrogate
    __metadata_request__fit: ClassVar = {"groups": True, "groups_val": True}

    def __init__(
        self, embedding: Any = "auto", *, max_samples: int | str = "auto", random_state: Any = 0
    ) -> None:
        self.embedding = embedding
        self.max_samples = max_samples
        self.random_state = random_state

    def fit(
        self,
        X: Rows,
        y: ArrayLike | None = None,
        X_val: Rows = None,
        y_val: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        groups_val: ArrayLike | None = None,
    ) -> Self:
        """Score each row out of fold, and any validation rows with the whole model.

        Parameters
        ----------
        X : {array-like, sparse matrix, DataFrame} of shape (n_samples, ...)
            A table, images or texts.
        y : array-like of shape (n_samples,)
            Their labels.
        X_val, y_val : array-like, default=None
            Validation or test rows, which must hold every class. The figures by class then come
            from them. The training rows that they copy have no part in their scores.
        groups : array-like of shape (n_samples,), default=None
            What each row came from, such as a patient. No row is scored by its own group.
        groups_val : array-like of shape (n_validation_rows,), default=None
            The groups of the validation rows.

        Returns
        -------
        self : object
            The fitted forecaster.
        """
        return self._fit(X, y, X_val, y_val, groups=groups, groups_val=groups_val)

    def _fit(
        self,
        X: Rows,
        y: ArrayLike | None = None,
        X_val: Rows = None,
        y_val: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        groups_val: ArrayLike | None = None,
        will_refit: bool = False,
    ) -> Self:
        """Do the work of `fit`. With `will_refit`, large matrices are kept for a diagnosis."""
        surrogate = Surrogate(self.embedding, self.max_samples, self.random_state)
        data = as_labeled(X, y, groups, check=partial(self._check_rows, reset=True))
        held_out = as_held_out(
            X_val, y_val, groups_val, data, partial(self._check_rows, reset=False)
        )
        self.proba_, self.proba_val_ = surrogate.fit(data, held_out, will_refit=will_refit)
        self._members, self._members_val = surrogate.members, surrogate.held_out_members
        measure = self._unfitted_copy()
        self._surrogate = measure._surrogate = surrogate
        self._fit_measures(data, [measure])
        self._groups = data.groups

        scored, proba = data, self.proba_
        if held_out is not None and self.proba_val_ is not None:
            scored = held_out.data.take(np.arange(len(held_out.data)))  # without absent classes
            proba, _ = arrange_answers(self.proba_val_, data.classes, scored)
        self._outcome = outcome = Outcome(proba, scored)
        self.class_accuracy_, self.confusion_ = outcome.recall.rename("accuracy"), outcome.confusion
        self.stability_ = outcome.stability
        self.class_hardness_ = outcome.mean_hardness.rename("hardness")
        self.ranking_ = _rank_classes(self.class_hardness_, outcome.hardness, scored)
        self.confused_pairs_ = _list_pairs(outcome, scored)
        return self

    def _answer(self, X: Rows | LabeledData) -> Opinions:
        """Return the whole panel's probabilities of new rows, and those of each member.

        Only `LabeledData` brings along the pictures behind a pretrained model's vectors.
        """
        if isinstance(X, LabeledData):
            return self._surrogate.answer(X.with_rows(self._check_rows(X.X, reset=False)))
        return self._surrogate.answer(self._check_rows(X, reset=False))

    def _score_batch(self, batch: Batch) -> Floats:
        proba = self._surrogate.proba
        if not batch.is_fit:
            proba = self._surrogate.predict(batch.X, batch.fitted_indices)
        own = (
            proba.max(axis=1) if batch.codes is None else proba[np.arange(len(proba)), batch.codes]
        )
        return np.clip(1 - own, 0, 1)

    def _check_rows(self, X: Rows, *, reset: bool) -> Rows:
        if is_transformer(self.embedding) or self.embedding == "passthrough":
            return check_model_input(X, self, reset=reset)
        X = read_rows(X, self, reset=reset)
        if reset:
            self._takes_images, self._takes_texts = is_image_stack(X), is_text_list(X)
        if self._takes_texts:
            return check_texts(X)
        if self._takes_images:
            return check_images(X, self, reset=reset)
        table = check_table(X, self, reset=reset)
        if reset:
            self._calendar = Calendar(X if isinstance(X, pd.DataFrame) else pd.DataFrame())
        return self._calendar.append(table, table)

    def _held_out_groups(self, groups: Ints | None) -> bool:
        """Whether `fit` was given these numbered groups, if there are any."""
        return groups is None or (self._groups is not None and np.array_equal(groups, self._groups))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = self.embedding == "auto"
        return tags


def _rank_classes(class_hardness: pd.Series, hardness: Floats, data: LabeledData) -> pd.DataFrame:
    rows, labels = data.order, class_hardness.index
    n_effective = effective_sizes(hardness[rows], data.codes[rows], data.blocks[rows])
    ranks = class_stability(1 - class_hardness, pd.Series(n_effective, labels)).classes
    columns = {
        "n_samples": pd.Series(data.sizes, labels),
        "hardness": class_hardness,
        "low": np.minimum(1 - ranks["accuracy_high"].reindex(labels), class_hardness),
        "high": np.maximum(1 - ranks["accuracy_low"].reindex(labels), class_hardness),
    }
    return pd.DataFrame(columns, ranks.index).join(ranks.filter(like="rank"))


def _list_pairs(outcome: Outcome, data: LabeledData) -> pd.DataFrame:
    rates, labels = outcome.confusion.to_numpy(), outcome.confusion.index
    first, second = outcome.rank_pairs(data)
    rate = (rates[first, second] + rates[second, first]) / 2
    return pd.DataFrame({"first": labels[first], "second": labels[second], "rate": rate})
