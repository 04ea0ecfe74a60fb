"""Check, inspect and query a classifier of any kind, without importing torch."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from .._data import check_table, columns_with_nat, flatten_images, locate_labels, to_seconds
from .._utils import Floats, Ints, Rows
from .._utils._cluster import call_near_rows


def check_classifier(estimator: Any) -> None:
    """Raise unless `estimator` is a scikit-learn classifier or a skorch net."""
    is_estimator = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
    if not (is_estimator and (is_classifier(estimator) or is_net(last_step(estimator)))):
        raise ValueError(
            f"estimator must be a scikit-learn classifier or a skorch net; got {estimator!r}."
        )


def inherit_input_tags(tags: Tags, estimator: Any) -> Tags:
    """Accept sparse rows and NaN if the wrapped `estimator` does. The default takes sparse rows."""
    tags.input_tags.sparse = True
    if hasattr(estimator, "__sklearn_tags__") and not is_net(estimator):
        inner = get_tags(estimator).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = inner.sparse, inner.allow_nan
    return tags


def predict(model: Any, X: Rows, classes: NDArray[Any]) -> tuple[Ints, Floats]:
    """Return the model's predictions as positions in `classes`, and its probabilities."""
    proba = mean_proba([model], X, classes)
    if getattr(last_step(model), "predicts_most_probable", False):
        return proba.argmax(axis=1), proba
    return locate_labels(model.predict(X), classes), proba


def mean_proba(models: Sequence[Any], X: Rows, classes: NDArray[Any]) -> Floats:
    """Average probabilities, a column for each of `classes`. A model without any casts a vote."""
    return call_near_rows(_mean_proba, models, X, classes)


def _mean_proba(models: Sequence[Any], X: Rows, classes: NDArray[Any]) -> Floats:
    total = np.zeros((X.shape[0], len(classes)))
    for model in models:
        if hasattr(model, "predict_proba"):
            total[:, locate_labels(model.classes_, classes)] += model.predict_proba(X)
        else:
            total[np.arange(len(total)), locate_labels(model.predict(X), classes)] += 1
    return total / len(models)


def last_step(estimator: Any) -> Any:
    """Return the end of a pipeline, or any other estimator itself."""
    return last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def shape_for(estimator: Any, X: Rows) -> Rows:
    """Flatten images for scikit-learn's own estimators. Nets and custom steps get them whole."""
    _check_missing_times(X, estimator)
    first = estimator
    while isinstance(first, Pipeline | FrozenEstimator):
        first = first[0] if isinstance(first, Pipeline) else first.estimator
    is_from_sklearn = type(first).__module__.startswith("sklearn.")
    wants_flat_rows = is_from_sklearn and not isinstance(first, FunctionTransformer)
    return flatten_images(X) if wants_flat_rows else X


def has_own_steps(estimator: Any) -> bool:
    """Whether a model is a pipeline or holds one, and so prepares its own input."""
    parts = estimator.get_params().values() if hasattr(estimator, "get_params") else []
    return any(isinstance(part, Pipeline) for part in [estimator, *parts])


def needs_numbers(estimator: Any, X: Rows) -> bool:
    """Whether `X` has text, categories, dates or gaps, and the model has no step for them."""
    if has_own_steps(estimator) or sparse.issparse(X) or X.ndim > 2:
        return False
    if X.ndim == 1 or to_seconds(X) is not X:
        return True
    table = check_table(X)
    return isinstance(table, pd.DataFrame) or bool(np.isnan(table).any())


def is_fitted(model: BaseEstimator) -> bool:
    """Whether a classifier or a skorch net has been trained."""
    if is_net(model):
        return bool(model.initialized_)
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def is_net(estimator: Any) -> bool:
    """Whether `estimator` is a skorch net."""
    # skorch is slow to import, and a net cannot exist unless it has been imported.
    return "skorch" in sys.modules and isinstance(estimator, sys.modules["skorch"].NeuralNet)


def _check_missing_times(X: Rows, model: Any) -> None:
    """Raise if a NaT of `X` would reach scikit-learn's own steps, which read it as -9.2e18.

    Converting the column would not do: in a batch with no NaT, the model gets the dates as given.
    """
    names = columns_with_nat(X)
    if not names or not hasattr(model, "get_params"):
        return
    parts = {"": model} | model.get_params()
    steps = [parts[name] for name in sorted(parts, key=len) if hasattr(parts[name], "fit")]
    if any(map(_may_read_times, steps)):
        return
    selectors = [step for step in steps if isinstance(step, ColumnTransformer)]
    if selectors:
        names = columns_with_nat(_chosen_columns(selectors[0], pd.DataFrame(X)))
    if names:
        raise ValueError(
            f"Column {names[0]!r} of X has a missing date or duration (NaT), which the model would "
            "read as -9.2e18. Make it numbers, in which a missing cell is NaN: for example with "
            ".dt.total_seconds(), after subtracting a date from dates."
        )


def _may_read_times(step: Any) -> bool:
    library = type(step).__module__.partition(".")[0]
    return isinstance(step, FunctionTransformer) or library not in ("sklearn", "imblearn")


def _chosen_columns(selector: ColumnTransformer, table: pd.DataFrame) -> pd.DataFrame:
    """Return the columns that a `ColumnTransformer` does not drop."""
    used = [columns for _, step, columns in selector.transformers if step != "drop"]
    dropped = [columns for _, step, columns in selector.transformers if step == "drop"]
    passthrough = make_column_transformer(
        *[("passthrough", columns) for columns in used],
        *[("drop", columns) for columns in dropped],
        remainder="drop" if selector.remainder == "drop" else "passthrough",
    )
    chosen = passthrough.set_output(transform="pandas").fit_transform(table)
    return chosen.rename(columns=lambda name: name.partition("__")[2])


def resettable_layers(module: Any) -> list[Any]:
    """Return the layers that can draw their weights anew and are not frozen, inner ones first."""
    return [
        layer
        for layer in reversed(list(module.modules()))
        if reset_method(layer) and all(weight.requires_grad for weight in layer.parameters())
    ]


def reset_method(layer: Any) -> Any:
    """Return the method with which a torch layer draws its weights anew, or None."""
    # torch's attention layers have theirs under the second name.
    return getattr(layer, "reset_parameters", None) or getattr(layer, "_reset_parameters", None)
