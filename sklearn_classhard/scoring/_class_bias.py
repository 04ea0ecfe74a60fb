"""Read class bias in any of its forms, and align it by label."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator

from .._validation import SINGLE_ROW_CLASSES, locate_labels, quote


def read_class_bias(class_bias: Any, classes: NDArray[Any]) -> pd.DataFrame:
    """Return a members x classes table of accuracies, with a column for each of `classes`.

    Classes of a single row, which cross-validation leaves out of one fold, follow those.
    """
    table = _as_table(class_bias)
    if not table.columns.is_unique:
        twice = table.columns[table.columns.duplicated()]
        raise ValueError(f"class_bias names these classes more than once: {quote(twice)}.")
    columns = locate_labels(classes, table.columns)
    if (columns < 0).any():
        raise ValueError(
            f"class_bias has other classes than y: it lacks {quote(classes[columns < 0])}, and "
            f"has {quote(table.columns)}."
        )
    others = np.delete(np.arange(table.shape[1]), columns)
    excused = table.attrs.get(SINGLE_ROW_CLASSES, [])
    if absent := [label for label in table.columns[others] if label not in excused]:
        raise ValueError(
            f"class_bias has other classes than y, which lacks {quote(absent)}. In a search, use "
            "cv=StratifiedKFold(shuffle=True), so that each fold holds every class."
        )
    table = table.iloc[:, np.r_[columns, others]].apply(pd.to_numeric, errors="coerce")
    table = table.astype(np.float64)
    if not len(table) or not np.isfinite(table).all(axis=None):
        bad = table.columns[~np.isfinite(table.mean(skipna=False))]
        raise ValueError(f"class_bias is NaN, infinite or not a number for {quote(bad)}.")
    return table


def _as_table(class_bias: Any) -> pd.DataFrame:
    if isinstance(class_bias, FrozenEstimator):
        if not hasattr(class_bias, "member_accuracy_"):
            raise ValueError(
                f"A frozen class_bias must be a fitted EnsembleClassBias; got {class_bias!r}."
            )
        return class_bias.member_accuracy_
    if isinstance(class_bias, BaseEstimator):
        raise ValueError(
            "class_bias is a bare estimator, which clone would unfit. Pass "
            "sklearn.frozen.FrozenEstimator(ensemble) or ensemble.class_accuracy_."
        )
    if isinstance(class_bias, Mapping):
        class_bias = pd.Series(class_bias)
    if isinstance(class_bias, pd.Series):
        return class_bias.to_frame().T
    if isinstance(class_bias, pd.DataFrame):
        return class_bias
    raise ValueError(
        "class_bias must carry its labels: a Series or dict by label, a members x classes "
        f"DataFrame, or a FrozenEstimator of the ensemble; got {type(class_bias).__name__}. "
        "For an array, pass pandas.Series(accuracies, index=labels)."
    )
