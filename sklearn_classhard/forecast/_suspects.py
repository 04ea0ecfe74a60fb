"""The rows most likely to be mislabelled."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from .._data import (
    LabeledData,
    align,
    check_model_input,
    from_container,
    of_labeled_rows,
    own_groups,
    read_probabilities,
    split_dataset,
    to_dense,
)
from .._training import shape_for
from .._utils import Matrix, Rows
from ..hardness import OutOfSamplePredictor
from ._forecaster import ClassBiasForecaster
from ._verdicts import list_suspects


def suspect_labels(
    X: Rows,
    y: ArrayLike | None = None,
    *,
    groups: ArrayLike | None = None,
    proba: Matrix = None,
    estimator: Any = None,
    geometry: bool | ClassBiasForecaster = True,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Rank the rows by how likely their label is to be wrong.

    The evidence is the geometry of `X`, a model's probabilities, or both, each weighted by how
    well it predicts the labels. It gives an estimate of how many labels are wrong, and rows are
    flagged by that. No row is flagged while one of the models confidently agrees with its label,
    and class weights in a model change no flag. A flagged row has a wrong label or a chance
    outcome, which the data cannot tell apart.

    Parameters
    ----------
    X : {array-like, sparse matrix, DataFrame} of shape (n_samples, ...) or None
        A table, images or texts, as `ClassBiasForecaster` takes them. None leaves only `proba`.
    y : array-like of shape (n_samples,)
        The given labels.
    groups : array-like of shape (n_samples,), default=None
        What each row came from, such as a patient. No row is judged by its own group.
    proba : array-like of shape (n_samples, n_classes), default=None
        Probabilities from a model that was not trained on the row: a column a class, named by
        label or else in sorted order. Of two classes, the second's alone will do.
    estimator : classifier or FrozenEstimator, default=None
        A model to take them from instead, as in `SelfConfidence`.
    geometry : bool or ClassBiasForecaster, default=True
        Whether to use `X` itself, or the forecaster to do that with. One that was fitted on
        these rows, labels and groups is not fitted again.
    random_state : int, RandomState instance or None, default=0
        Seeds the default forecaster, and `estimator`.

    Returns
    -------
    DataFrame of shape (n_samples, 4)
        Most suspect first, with the index of `X` or else the row numbers: the given `label`; the
        `suggested` one, which differs only if the evidence favours another; the `suspicion`, the
        log-odds against the label; and whether the row is a `suspect`, flagged as likely wrong.

    See Also
    --------
    ClassBiasForecaster : The source of the geometric evidence.
    HardnessPruner : Drop hard rows inside a pipeline.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> y[7] = 2
    >>> suspect_labels(X, y).head(1)[["label", "suggested"]]
       label  suggested
    7      2          0
    """
    if proba is not None and estimator is not None:
        raise ValueError("Give either proba or estimator, not both.")
    if X is None and proba is None:
        raise ValueError("X may be None only if proba is given.")
    if not isinstance(geometry, bool | ClassBiasForecaster):
        raise ValueError(f"geometry must be a bool or a ClassBiasForecaster; got {geometry!r}.")
    uses_geometry = X is not None and geometry is not False
    if not uses_geometry and proba is None and estimator is None:
        raise ValueError("With geometry=False, proba or estimator must be given.")

    default = ClassBiasForecaster(random_state=random_state)
    forecaster = default if isinstance(geometry, bool) else geometry
    # The forecast reads the images or vectors in a frame, unless the user's model needs that frame.
    check = None
    if uses_geometry and estimator is None:
        check = partial(check_model_input, estimator=clone(forecaster), reset=True)
    container = X
    X, y = split_dataset(container, y)
    groups = of_labeled_rows(own_groups(container, groups), container, y)
    proba = of_labeled_rows(from_container(proba), container, y)
    rows = np.zeros((np.shape(proba)[0], 1)) if X is None else X
    data = LabeledData(rows, y, groups, check=check)
    views = []
    if proba is not None:
        given = align(proba, X if isinstance(X, pd.DataFrame) else y, "proba")
        found = to_dense(read_probabilities(given, data.classes, codes=data.codes))
        views.append(found[:, : len(data.classes)])
    if estimator is not None:
        model_input = data.with_rows(shape_for(estimator, data.X))
        found = OutOfSamplePredictor(estimator, 5, random_state).fit_probabilities(model_input)
        views.append(found[:, : len(data.classes)])
    if uses_geometry:
        forecaster = _fit_forecaster(forecaster, data)
        views = [forecaster.proba_, *forecaster._members.values(), *views]

    table = list_suspects(views[0], data, merge_copies=X is not None, members=views[1:])
    frames = [part for part in (X, y, proba) if isinstance(part, pd.DataFrame | pd.Series)]
    if frames:
        table.index = frames[0].index
    return table.sort_values("suspicion", ascending=False, kind="stable")


def _fit_forecaster(forecaster: ClassBiasForecaster, data: LabeledData) -> ClassBiasForecaster:
    is_fitted = hasattr(forecaster, "proba_") and forecaster.was_fitted_on(data.X, data.labels)
    if is_fitted and forecaster._held_out_groups(data.groups):
        return forecaster
    return clone(forecaster).fit(data)
