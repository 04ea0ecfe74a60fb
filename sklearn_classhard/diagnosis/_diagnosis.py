"""The estimator that says why each class is hard, and what would help."""

import warnings
from collections.abc import Collection, Hashable
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from .._data import (
    HeldOutRows,
    LabeledData,
    as_held_out,
    as_labeled,
    check_model_input,
    from_container,
    match_index,
    read_probabilities,
    to_dense,
)
from .._outcomes import Outcome, beats_guessing
from .._utils import Floats, Ints, Matrix, Rows, check_option, draw_seed, list_values
from ..exceptions import FlatCurvesWarning
from ..forecast import ClassBiasForecaster, list_suspects
from ._actions import Trials, list_actions
from ._calls import Calls
from ._causes import Causes
from ._curves import fit_curves
from ._evidence import list_causes
from ._pairs import ConfusedPairs
from ._readable import read_parts
from ._slice_search import search_slices
from ._subject import FORECAST, USERS_MODEL, Subject
from ._threshold import describe_threshold, list_precisions


class ClassDiagnosis(BaseEstimator):
    """Tell why each class is hard, and which remedies help on this data.

    It explains the errors of the forecast, or of your own model if you give its probabilities.
    If you give test rows, it explains the errors on those.

    Parameters
    ----------
    embedding, max_samples : default="auto"
        As in `ClassBiasForecaster`.
    random_state : int, RandomState instance or None, default=0
        Seeds the forecast, and the samples that are searched.

    Attributes
    ----------
    causes_ : DataFrame of shape (n_classes, 13)
        A row a class, hardest first. `cause` is "label_noise", "overlap", "few_rows", "subgroup",
        "model" or "shift"; or "none" if the class is fine, or the evidence is thin. The columns of
        those six names share out its errors. `rivals` lists the classes that it is taken for, and
        `evidence` and `remedy` are sentences. It also has the class's `recall`, its scored `rows`,
        and whether it was `searched` for slices.
    slices_ : DataFrame
        The subgroups that fail, strongest first: the `class`, which is missing for a slice across
        all classes; the `rule`, its `kind`, and the same as a phrase, `where`; its distinct `rows`;
        `recall_inside` and `recall_outside`; whether it only `faces_rival`; and the positions in
        `X`, or in `X_val`, of its `members` and of typical `examples`.
    separators_ : DataFrame
        What best parts the most confused pairs, `first` and `second`. `kind` says whether `by` is
        a "column", a "word" or the position of an "example". `marks` is the class that it points
        to, `auc` is how well it alone parts the two, and `model_auc` is how well the model does.
    merges_ : DataFrame
        The pairs, `first` and `second`, that cannot be told apart: their `recall` if they were one
        class and `recall_now`; the `gain` beyond what any merge gives by chance, with its interval
        `low` to `high`; and the model's `auc` between them.
    learning_curves_ : DataFrame
        The forecast's `recall` of each `class`, with its interval `low` to `high`, at several
        numbers of `rows`. `factor` is their ratio to today's, and beyond 1 is `extrapolated`.
    actions_ : DataFrame
        The remedies that paid in a trial, first the one for the hardest class's cause: the
        `action`, its `advice` in words, and a line of `code`; the `gain` in the mean recall of the
        `classes` that it helps, with its interval `low` to `high`; the `mean_gain` over all
        classes; its `price` in words; and the model that it was `measured_on`.
    effects_ : DataFrame of shape (n_actions, n_classes)
        The change in each class's recall under each of those actions.
    threshold_ : Series or None
        For two classes: the `auc`; the `threshold` on the second's probability that evens them out
        best; the lower `recall`, the `other_recall` and the `accuracy` there; whether the gap
        `is_only_threshold`; and the `average_precision` of the `rarer_class`.
    precision_recall_ : DataFrame or None
        For two classes: the rarer one's `recall` and `precision` if it is named wherever its
        probability reaches a `threshold`.
    forecaster_ : ClassBiasForecaster
        The fitted forecast.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.

    See Also
    --------
    ClassBiasForecaster : Tells which classes are hard.
    RecallBalancer : Evens out the classes' recalls.
    CauseDisplay, LearningCurveDisplay : Plot the causes and the curves.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(300, centers=[[0, 0], [1, 0], [9, 9]], random_state=0)
    >>> diagnosis = ClassDiagnosis().fit(X, y)
    >>> diagnosis.causes_["cause"].sort_index().tolist()
    ['overlap', 'overlap', 'none']
    """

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
        groups: ArrayLike | None = None,
        proba: Matrix = None,
        *,
        metadata: Any = None,
        X_val: Rows = None,
        y_val: ArrayLike | None = None,
        groups_val: ArrayLike | None = None,
        proba_val: Matrix = None,
        metadata_val: Any = None,
    ) -> Self:
        """Find the causes, the slices and the curves, and try the remedies.

        Parameters
        ----------
        X : {array-like, sparse matrix, DataFrame} of shape (n_samples, ...)
            A table, images or texts.
        y : array-like of shape (n_samples,)
            Their labels.
        groups : array-like of shape (n_samples,), default=None
            What each row came from, such as a patient. No row is scored by its own group, and the
            tests count groups.
        proba : array-like of shape (n_samples, n_classes), default=None
            Your model's probabilities for rows that it was not trained on, as in `suspect_labels`.
            The learning curves are still the forecast's.
        metadata : DataFrame of shape (n_samples, n_columns), default=None
            Columns that the model never sees, such as a site or a date, to search for slices.
        X_val, y_val : array-like, default=None
            Test rows, which must hold every class. Their errors are then the ones explained.
        groups_val, proba_val, metadata_val : array-like, default=None
            The groups, your model's probabilities and the metadata of the test rows.

        Returns
        -------
        self : object
            The fitted diagnosis.
        """
        check = partial(check_model_input, estimator=self)
        data = as_labeled(X, y, groups, check=partial(check, reset=True))
        held_out = as_held_out(X_val, y_val, groups_val, data, partial(check, reset=False))
        _check_sides("proba", proba, proba_val, has_test_rows=held_out is not None)
        _check_sides("metadata", metadata, metadata_val, has_test_rows=held_out is not None)
        explained = users = _read_proba(proba, data, y, "proba")
        scored, described = data, _read_metadata(metadata, data, y, "metadata")
        if held_out is not None:
            _check_leaves_enough(held_out)
            scored = held_out.data
            explained = _read_proba(proba_val, scored, y_val, "proba_val")
            described = _read_metadata(metadata_val, scored, y_val, "metadata_val")

        forecaster = ClassBiasForecaster(**self.get_params(deep=False))
        forecaster._fit(data, None, held_out, will_refit=True)
        members = list(forecaster._members.values())
        if users is not None:
            members.append(users[:, : len(data.classes)])
        verdicts = list_suspects(forecaster.proba_, data, members=members)
        outcome = forecaster._outcome
        if explained is not None:  # a tie goes to the first column, as in a classifier's predict
            outcome = Outcome(explained, scored, explained.argmax(axis=1))
        subject = Subject(
            outcome,
            FORECAST if explained is None else USERS_MODEL,
            scored,
            np.arange(len(scored)),
            data,
            held_out,
            forecaster,
            verdicts["suspect"].to_numpy(),
            np.ones(len(data), bool),
        )
        calls = Calls(
            self.embedding,
            groups=None if data.groups is None else "groups",
            groups_val=None if data.groups is None else "groups_val",
            has_test_rows=held_out is not None,
            has_proba=proba is not None,
            has_proba_val=proba_val is not None,
            is_model_fitted=proba_val is not None,
        )
        return self._diagnose(subject, calls, described)

    def _diagnose(
        self,
        subject: Subject,
        calls: Calls,
        metadata: pd.DataFrame | None,
        private: Collection[Hashable] = (),
    ) -> Self:
        """Do the work of `fit`, given what a report has found. No `private` value is named."""
        data, outcome, seed = subject.data, subject.outcome, draw_seed(self.random_state)
        self.classes_, self.forecaster_ = subject.training.classes, subject.forecaster
        readable = read_parts(data, self.embedding, private)
        search = search_slices(
            data,
            outcome,
            readable=readable,
            metadata=metadata,
            private=private,
            is_suspect=subject.is_suspect,
            embed=subject.embed,
            seed=seed,
        )
        only_guesses = not beats_guessing(outcome.proba, data)
        if only_guesses:  # then a class fails wherever the model happens not to name it
            search = replace(search, slices=[], is_searched=np.zeros(len(data.classes), bool))
        pairs = ConfusedPairs(data, outcome, seed)
        curves = fit_curves(subject)
        self.merges_ = pairs.list_merges(subject.forecast, curves.sizes[subject.training_codes])
        causes = Causes(subject, search.slices, curves, self.merges_)
        self.causes_ = list_causes(causes, only_guesses=only_guesses)
        self.causes_["searched"] = pd.Series(search.is_searched, outcome.recall.index)

        self.separators_ = pairs.list_separators(readable.columns, readable.texts)
        self.slices_ = search.to_frame()
        self._renumber_examples(subject.positions)
        has_threshold = len(self.classes_) == 2 and outcome.is_graded
        self.threshold_ = describe_threshold(outcome, data) if has_threshold else None
        self.precision_recall_ = list_precisions(outcome, data) if has_threshold else None

        self._curves = replace(curves, open_shares=causes.open_shares)
        self.learning_curves_ = self._curves.to_frame(
            pd.Index(self.classes_, name="class"), _find_margins(subject)
        )
        trials = Trials(causes, self._curves, seed, calls)
        actions = [] if only_guesses else trials.run(self.merges_)
        self.actions_, self.effects_ = list_actions(actions, outcome.recall.index, data.sizes)
        return self

    def _renumber_examples(self, positions: Ints) -> None:
        """Count rows among all that were given, of which only some may have been scored."""
        for column in ("members", "examples"):
            self.slices_[column] = self.slices_[column].map(lambda rows: positions[rows])
        is_row = self.separators_["kind"] == "example"
        rows = self.separators_.loc[is_row, "by"].to_numpy(np.int64)
        if len(rows):
            self.separators_.loc[is_row, "by"] = positions[rows]

    def expected_gain(self, n_rows: int | pd.Series) -> pd.Series:
        """Predict the forecast's gain in recall from more rows.

        Parameters
        ----------
        n_rows : int or Series
            The new rows: in all, to be drawn as today's were, or for each class by label.

        Returns
        -------
        Series
            The `gain` in the mean of the classes' recalls, with its 95% interval `low` to `high`.
        """
        check_is_fitted(self, "causes_")
        sizes = self._curves.sizes
        if isinstance(n_rows, pd.Series):
            unknown = n_rows.index.difference(self.classes_)
            if len(unknown) or not (n_rows >= 0).all():
                raise ValueError(
                    f"n_rows needs counts for the classes {list_values(self.classes_)}."
                )
            added = n_rows.reindex(self.classes_, fill_value=0).to_numpy()
        else:
            added = check_scalar(n_rows, "n_rows", Integral, min_val=0) * sizes / sizes.sum()
        gain = self._curves.gain(1 + added / sizes, np.full(len(sizes), 1 / len(sizes)))
        return pd.Series(gain, ["gain", "low", "high"])

    def plan_collection(self, n_rows: int, *, lift: str = "worst") -> pd.Series:
        """Share out new labelled rows among the classes.

        Parameters
        ----------
        n_rows : int
            The number of rows that you can collect.
        lift : {"worst", "mean"}, default="worst"
            Whether to lift the worst classes most, or the mean of all classes' recalls.

        Returns
        -------
        Series of shape (n_classes,)
            The rows to collect of each class, by label. They add up to `n_rows`.

        Warns
        -----
        FlatCurvesWarning
            If even twice the rows would not clearly help the hardest classes.
        """
        check_is_fitted(self, "causes_")
        check_scalar(n_rows, "n_rows", Integral, min_val=1)
        check_option("lift", lift, ("worst", "mean"))
        if not (self._curves.rows_would_help() or (self.causes_["cause"] == "few_rows").any()):
            warnings.warn(
                "More rows will not help much: the hardest classes' learning curves are flat. "
                "See causes_ for what holds them back.",
                FlatCurvesWarning,
                stacklevel=2,
            )
        added = self._curves.plan(n_rows, 2 if lift == "worst" else 1)
        return pd.Series(added, pd.Index(self.classes_, name="class"), name="rows")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.sparse = tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = self.embedding == "auto"
        return tags


def _check_sides(name: str, given: object, given_val: object, *, has_test_rows: bool) -> None:
    if given_val is not None and not has_test_rows:
        raise ValueError(f"{name}_val describes the rows of X_val, which is not given.")
    if given is not None and given_val is None and has_test_rows:
        raise ValueError(f"With X_val the test rows are explained, so {name} needs {name}_val.")


def _check_leaves_enough(held_out: HeldOutRows) -> None:
    if not held_out.leaves_enough:
        raise ValueError(
            f"{held_out.leaks.sum():,} training rows share a group with a row of X_val, or are "
            "copies of one. The others are too few to show why a class fails. Split by group, as "
            "GroupShuffleSplit does, and before you repeat any rows. Or leave X_val out."
        )


def _read_proba(proba: Matrix, data: LabeledData, y: object, name: str) -> Floats | None:
    if proba is None:
        return None
    given = _match_rows(proba, data, y, name)
    return to_dense(read_probabilities(given, data.classes, codes=data.codes))


def _read_metadata(table: object, data: LabeledData, y: object, name: str) -> pd.DataFrame | None:
    return None if table is None else pd.DataFrame(_match_rows(table, data, y, name))


def _match_rows(values: Any, data: LabeledData, y: object, name: str) -> Any:
    values = from_container(values)
    values = pd.DataFrame(values) if isinstance(values, dict) else values
    if np.shape(values)[:1] != (len(data),):
        raise ValueError(f"{name} needs {len(data):,} rows; its shape is {np.shape(values)}.")
    index = y.index if data.index is None and isinstance(y, pd.Series) else data.index
    return match_index(values, index, name)


def _find_margins(subject: Subject) -> tuple[Floats, Floats]:
    """Return how far the interval of the forecast's recall of each class reaches down and up."""
    trained = subject.forecast_of_training
    table = trained.stability.classes.reindex(trained.recall.index)
    table.update(subject.forecast.stability.classes)
    below, above = ((table[f"accuracy_{e}"] - table["accuracy"]).abs() for e in ("low", "high"))
    return below.to_numpy(), above.to_numpy()
