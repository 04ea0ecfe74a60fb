"""Give a model of the user's its rows in the form that it expects."""

from collections.abc import Collection, Hashable

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.pipeline import Pipeline

from .._data import LabeledData, holds_objects
from .._training import has_own_steps, needs_numbers
from .._utils import Rows
from ..datasets import Dataset, Role
from ._plan import EvaluationPlan


def rows_for_fitted_model(model: BaseEstimator, rows: Dataset, data: LabeledData) -> Rows:
    """Return the columns that the model was fitted on, as the user gave them."""
    table = rows.table if rows.given is None else rows.given
    names = pd.Index(getattr(model, "feature_names_in_", []))
    if len(names) and names.isin(table.columns).all():
        return table[names]
    if rows.given is None or data.X is rows.vectors or _takes_plain_texts(model, data):
        return _as_read(rows, data)
    for features in (rows.columns(Role.FEATURE, Role.TEXT), _list_harmless_columns(rows)):
        if getattr(model, "n_features_in_", None) == len(features):
            return table[features].to_numpy()  # it was fitted without names
    return table.drop(columns=[rows.choices.groups, *rows.choices.metadata], errors="ignore")


def rows_for_unfitted_model(
    model: BaseEstimator, rows: Dataset, data: LabeledData, plan: EvaluationPlan
) -> Rows:
    """Return the features, as the user gave them if the model has its own steps for that.

    A model that picks its own columns gets all, but learns from one that was set aside only if it
    asks for it by name.
    """
    whole = plan.restore_time(rows)
    features = whole.columns(Role.FEATURE, Role.TEXT, Role.VECTOR)
    pickers = [part for part in model.get_params().values() if isinstance(part, ColumnTransformer)]
    if rows.given is not None and pickers:
        return blank_unused_columns(rows.given, features, pickers)
    is_embedded = plan.features.embedding not in ("auto", "passthrough")
    if is_embedded or needs_numbers(model, plan.drop_calendar(plan.training).X):
        return plan.embed(data)
    if not has_own_steps(model):
        return plan.drop_calendar(data).X
    if rows.given is None or rows.vectors is not None or _takes_plain_texts(model, data):
        return _as_read(whole, data)
    return rows.given[_list_harmless_columns(plan.restore_time(plan.dataset))]


def _as_read(rows: Dataset, data: LabeledData) -> Rows:
    """Return the rows that models get, but with a table's own features and no calendar."""
    is_table = isinstance(data.X, pd.DataFrame)
    return rows.inputs.set_axis(data.X.index) if is_table else data.X


def _list_harmless_columns(rows: Dataset) -> list[Hashable]:
    """Return the features, and the constant columns that a model may expect among them."""
    constant = [
        name
        for name in rows.columns(Role.UNUSED)
        if not holds_objects(rows.table[name]) and rows.table[name].nunique(dropna=False) < 2
    ]
    wanted = {*rows.columns(Role.FEATURE, Role.TEXT), *constant}
    return [name for name in rows.table if name in wanted]


def _takes_plain_texts(model: BaseEstimator, data: LabeledData) -> bool:
    """Whether a model starts with a vectorizer, which would take a table's heading for its text."""
    while isinstance(model, Pipeline):
        model = model[0]
    return data.X.ndim == 1 and isinstance(model, CountVectorizer | HashingVectorizer)


def blank_unused_columns(
    given: pd.DataFrame, features: Collection[Hashable], pickers: list[ColumnTransformer]
) -> pd.DataFrame:
    """Make the other columns constant, so that all keep their positions.

    They keep their types too, but for the words and dates that would reach the model as they are.
    """
    used = set(features)
    for picker in pickers:
        for _, _, columns in picker.transformers:
            used |= {name for name in np.ravel(np.array(columns, object)) if isinstance(name, str)}
    passed_on = {name for picker in pickers for name in _list_passed_on(given, picker)}
    table = given.copy()
    for name, column in given.items():
        if name in used:
            continue
        if name in passed_on and column.dtype.kind not in "biuf":
            table[name] = 0.0
        else:
            blank = pd.Series(0 if column.dtype.kind in "biufmM" else "", given.index)
            table[name] = blank.astype("category" if column.dtype == "category" else column.dtype)
    return table


def _list_passed_on(given: pd.DataFrame, picker: ColumnTransformer) -> list[Hashable]:
    """Return the columns that a picker adds to its matrix of numbers as they are."""
    if picker.remainder != "passthrough":
        return []
    dropped = [(name, "drop", columns) for name, _, columns in picker.transformers]
    rest = clone(picker).set_params(transformers=dropped, verbose_feature_names_out=False)
    is_matrix = isinstance(rest.fit_transform(given.iloc[:1]), np.ndarray)
    return list(rest.get_feature_names_out()) if is_matrix else []
