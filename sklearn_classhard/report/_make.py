"""The call that makes a report."""

from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_scalar

from .._device import check_device
from .._images import is_image_stack
from .._labels import encode_labels
from .._lazy import keep_remote
from .._table import check_table
from .._training import draw_seed
from .._validation import Rows, check_option
from ..datasets import Source
from ._report import Report
from ._study import MODELS, Settings, Study


def make_report(
    X: Rows | Source,
    y: ArrayLike | None = None,
    *,
    quick: bool = False,
    predictions: ArrayLike | None = None,
    model: str = "auto",
    n_estimators: int = 10,
    max_rows: int | None = None,
    checkpoint: str | PathLike[str] | None = None,
    device: str = "auto",
    random_state: Any = 0,
) -> Report:
    """Find which classes and rows are hard, and set it out as a page.

    Parameters
    ----------
    X : DataFrame, array-like of shape (n_samples, ...) or Source
        A table or images, or what `datasets.load_source` read.
    y : array-like of shape (n_samples,), default=None
        The labels, unless `X` is a `Source`.
    quick : bool, default=False
        Whether to forecast the class bias, and train no ensemble.
    predictions : array-like of shape (n_samples,), default=None
        Your own model's labels for rows that it was not trained on. They give the class bias.
    model : {"auto", "mlp", "patches", "lenet", "resnet56"}, default="auto"
        The ensemble's network. "patches" is the MLP on `PatchEmbedding` features, and the default
        for images of 16 pixels a side or more unless there is a `checkpoint`.
    n_estimators : int, default=10
        The size of the ensemble.
    max_rows : int, default=None
        The most rows for the ensemble and the paper's measures. By default 20,000 of a table or
        10,000 images, or 50 a class if that is more; with a `checkpoint`, all.
    checkpoint : path-like, default=None
        A folder that keeps the training, to resume it from.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
        Where to train and to search neighbours.
    random_state : int, RandomState instance or None, default=0
        Seeds everything.

    Returns
    -------
    Report
        Call its `save` to write the files.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> make_report(*load_iris(return_X_y=True), quick=True).classes.index[-1].item()
    0
    """
    check_option("model", model, MODELS)
    check_scalar(n_estimators, "n_estimators", Integral, min_val=1)
    if max_rows is not None:
        check_scalar(max_rows, "max_rows", Integral, min_val=50)
    if quick and predictions is not None:
        raise ValueError("A quick report forecasts the class bias, so predictions would go unused.")
    mode = "forecast" if quick else "ensemble" if predictions is None else "predictions"
    settings = Settings(
        mode,
        model,
        n_estimators,
        max_rows,
        checkpoint,
        check_device(device),
        draw_seed(random_state),
    )
    given = None if predictions is None else np.asarray(predictions)
    return Report(Study(X if isinstance(X, Source) else _as_source(X, y), given, settings))


def _as_source(X: Rows, y: ArrayLike | None) -> Source:
    if sparse.issparse(X):
        raise ValueError("A report needs dense rows. Reduce X, for example with TruncatedSVD.")
    if is_image_stack(X):
        rows = np.asarray(keep_remote(X))
    else:
        rows = X if isinstance(X, pd.DataFrame) else check_table(X)
    classes, codes = encode_labels(y, len(rows))
    source = Source.of_arrays("Your data", rows, classes[codes])
    if isinstance(X, pd.DataFrame) and not X.index.equals(source.rows.index):
        source.rows["index"] = list(X.index)
    return source
