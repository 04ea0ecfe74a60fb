"""A report, and the call that makes one."""

import html
import json
import textwrap
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_scalar

from .._device import check_device
from .._images import is_image_stack
from .._lazy import keep_remote
from .._table import check_table
from .._training import draw_seed
from .._validation import Rows, check_option, encode_labels
from ..datasets import Source
from ._findings import clear_suspects, worst_rivals, write_findings
from ._folder import write_folder
from ._page import render
from ._spreadsheet import to_csv
from ._study import MODELS, Settings, Study


class Report:
    """What `make_report` found. Print it for a summary, or show it in a notebook.

    Attributes
    ----------
    findings : dict of str
        A short paragraph under each heading.
    classes : DataFrame
        A row a class, hardest first.
    samples : DataFrame
        A row a sample, in input order.
    html : str
        The page.
    analysis : Analysis or None
        How well the paper's measures predict the class bias. None for a quick report.
    """

    FILES = ("report.html", "classes.csv", "samples.csv")

    def __init__(self, study: Study) -> None:
        self.findings, self.analysis = write_findings(study), study.analysis
        self.classes, self.samples = _list_classes(study), _list_samples(study)
        self._notes = study.notes[len(study.source.notes) :]
        self.html = render(study, self.classes, self.findings)
        self._summary = _summarize(study, self.classes, self.findings)

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write `report.html`, `classes.csv`, `samples.csv` and `summary.json`, or none of them.

        Parameters
        ----------
        folder : path-like
            Where to write. An earlier report there is replaced, unless its files were edited.

        Returns
        -------
        Path
            The page.
        """
        texts = (self.html, to_csv(self.classes), to_csv(self.samples))
        folder = Path(folder).expanduser()
        write_folder(folder, dict(zip(self.FILES, texts, strict=True)), self._summary)
        return folder / self.FILES[0]

    def __repr__(self) -> str:
        shown = self.classes[["n_samples", "accuracy", "rank_low", "rank_high"]].head(15)
        title = "Classes from hardest to easiest" + " (the first 15)" * (len(self.classes) > 15)
        lines = shown.reset_index().to_string(index=False, float_format="{:.3f}".format)
        table = f"{title}\n\n{lines}"
        # With few classes the measures' correlations mean nothing, and with many the list is long.
        if self.analysis and self.analysis.stability and 5 <= len(self.classes) <= 30:
            table = repr(self.analysis)
        paragraphs = [
            textwrap.fill(f"{heading}: {text}", 100) for heading, text in self.findings.items()
        ]
        return "\n\n".join([table, *paragraphs, *self._notes])

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        looks = 'title="Report" style="width:100%;height:720px;border:0"'
        return (
            f'<iframe {looks} sandbox="allow-scripts" srcdoc="{html.escape(self.html)}"></iframe>'
        )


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
        10,000 images, at least 50 a class, and all with a `checkpoint`.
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
    rows = (
        np.asarray(keep_remote(X))
        if is_image_stack(X)
        else X
        if isinstance(X, pd.DataFrame)
        else check_table(X)
    )
    classes, codes = encode_labels(y, len(rows))
    source = Source.of_arrays("Your data", rows, classes[codes])
    if isinstance(X, pd.DataFrame) and not X.index.equals(source.rows.index):
        source.rows["index"] = list(X.index)
    return source


def _list_classes(study: Study) -> pd.DataFrame:
    table = study.stability.classes.drop(columns="std")
    table.insert(0, "n_samples", study.quick.classes["n_samples"])
    table = table.join(study.quick.classes[["mean_hardness", "hard_rate"]]).join(
        worst_rivals(study)
    )
    table["n_suspects"] = (
        clear_suspects(study)["label"].value_counts().reindex(table.index, fill_value=0)
    )
    return table


def _list_samples(study: Study) -> pd.DataFrame:
    table = study.quick.samples.reset_index(drop=True)
    table["suggested"] = study.suspects["suggested"]
    table["suspect"] = table.index.isin(clear_suspects(study).index)
    table = table.set_axis(study.source.rows.index).rename_axis("row")
    known_by = study.source.rows
    return table.join(
        known_by.rename(columns=lambda name: f"input_{name}" if name in [*table, "row"] else name)
    )


def _summarize(study: Study, classes: pd.DataFrame, findings: dict[str, str]) -> dict[str, Any]:
    settings = study.settings
    used: dict[str, Any] = {
        "class_bias": settings.mode,
        "seed": settings.seed,
        "device": settings.device,
    }
    if settings.mode == "ensemble":
        used |= {"model": study.model, "n_estimators": settings.n_estimators}
    if study.analysis:
        used["analysed_rows"] = len(study.trained)
    return {
        "kind": "report",
        "data": {
            "name": study.source.name,
            "shape": np.shape(study.source.X),
            "notes": study.notes,
        },
        "settings": study.source.settings | used,
        "findings": findings,
        "classes": json.loads(classes.reset_index().to_json(orient="records")),
        "complexity": study.complexity and study.complexity.values_.to_dict(),
    }
