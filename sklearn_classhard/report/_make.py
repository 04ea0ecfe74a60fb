"""The call that makes a report, and the report that it returns."""

from collections.abc import Hashable, Sequence
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import cast

import pandas as pd
from numpy.random import RandomState
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

from .._evaluation import CV, Embedding, Features, Omissions, are_own_vectors, choose_predictor
from .._output import as_frame, to_csv, write_folder
from .._training import choose_seed
from .._utils import Rows
from ..analysis import Analysis
from ..datasets import Source, make_dataset
from ._alarms import write_alarms
from ._findings import write_findings
from ._originals import link_originals, list_originals
from ._page import render
from ._page_data import collect_page_data
from ._study import Study
from ._summary import write_summary
from ._tables import list_classes, list_samples, list_test_copies, list_test_samples, summarize


class Report:
    """What `make_report` found. Print it for a summary, or show it in a notebook.

    Attributes
    ----------
    alarms : dict of str
        What makes the figures untrustworthy, by kind: "guessing", "leak", "groups", "time",
        "order", "interpolated", "test_copies", "folds" or "labels". It is empty if all is well.
    findings : dict of str
        A short paragraph under each heading. Any alarms come first.
    classes : DataFrame
        A row a class, hardest first.
    samples : DataFrame
        A row a sample, in input order.
    test_samples : DataFrame or None
        A row for each test row that the accuracies rest on, if they come from test rows.
    test_copies : DataFrame
        The test rows, if any, that are copies of training rows.
    periods : DataFrame or None
        Each class's accuracy in each period, if the rows have a column of times.
    diagnosis : ClassDiagnosis or None
        Why the classes are hard, and what would help. None if that part failed.
    html : str
        The page.
    analysis : Analysis or None
        How well the paper's measures predict the class bias. None for a quick report. If the page
        does not show it, as for under five classes, it is worked out on first use.

    See Also
    --------
    make_report : Make a report.
    """

    FILES = ("report.html", "classes.csv", "samples.csv")

    def __init__(self, study: Study, known_notes: Sequence[str] = ()) -> None:
        page_data = collect_page_data(study)  # first, so that the findings tell if a part failed
        self.alarms, self.diagnosis = write_alarms(study), study.diagnosis
        self._analysis = study.analysis
        self._unmeasured = None if study.shows_measures else study.measures
        self.findings = write_findings(study, self.alarms)
        self.classes, self.samples = list_classes(study), list_samples(study)
        self.test_samples = list_test_samples(study)
        self.periods = None if study.periods is None else study.periods.recall
        self.test_copies = list_test_copies(study)
        notes = [note for note in study.notes if note not in known_notes]
        self._text = write_summary(study, self.classes, self.findings, notes)
        self._originals = list_originals(study, page_data["rows"])
        self._inputs = study.plan.dataset.paths
        self.html = render(study, self.classes, self.findings, page_data)
        self._summary = summarize(study, self.classes, self.findings, self.alarms)

    @property
    def analysis(self) -> Analysis | None:
        """How well the paper's measures predict the class bias."""
        if self._unmeasured is not None:
            self._analysis = Omissions().attempt(self._unmeasured.NAME, self._unmeasured.run)
            self._unmeasured = None
        return self._analysis

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write `report.html`, `classes.csv`, `samples.csv` and `summary.json`, or none of them.

        A report whose accuracies come from test rows also writes `test_samples.csv`.

        Parameters
        ----------
        folder : path-like
            Where to write. An earlier report there is replaced, unless its files were edited.

        Returns
        -------
        Path
            The page.
        """
        folder = Path(folder).expanduser()
        page = link_originals(self.html, self._originals, folder)
        texts = (page, to_csv(self.classes), to_csv(self.samples))
        files = dict(zip(self.FILES, texts, strict=True))
        if self.test_samples is not None:
            files["test_samples.csv"] = to_csv(self.test_samples)
        write_folder(folder, files, self._summary, self._inputs)
        return folder / self.FILES[0]

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return as_frame(self.html)


def make_report(
    X: Rows | Source,
    y: ArrayLike | None = None,
    *,
    X_val: Rows = None,
    y_val: ArrayLike | None = None,
    groups: ArrayLike | Hashable | None = None,
    groups_val: ArrayLike | None = None,
    time: ArrayLike | Hashable | None = None,
    cv: CV | None = None,
    keep: Sequence[Hashable] = (),
    metadata: pd.DataFrame | Sequence[Hashable] | None = None,
    embedding: Embedding | ArrayLike = "auto",
    corrections: str | PathLike[str] | pd.DataFrame | None = None,
    quick: bool = False,
    predictions: ArrayLike | None = None,
    model: str | BaseEstimator = "auto",
    n_estimators: int | None = None,
    max_rows: int | None = None,
    checkpoint: str | PathLike[str] | None = None,
    device: str = "auto",
    random_state: int | RandomState | None = 0,
) -> Report:
    """Find which classes and rows are hard, and set it out as a page.

    Parameters
    ----------
    X : DataFrame, array-like of shape (n_samples, ...), sparse matrix, data set or Source
        A table, images or texts; a data set of PyTorch or Hugging Face; or what
        `datasets.load_source` read.
    y : array-like of shape (n_samples,) or column name, default=None
        The labels, unless `X` holds its own. They may be one-hot.
    X_val, y_val : array-like, default=None
        Test rows, from which the accuracies then come.
    groups : array-like of shape (n_samples,) or column name, default=None
        What each row came from, such as a patient. No row is scored by its own group. By default,
        a repeated identifier is used if holding its values out clearly lowers the accuracy.
    groups_val : array-like of shape (n_test_rows,), default=None
        The groups of the test rows, if `groups` is not a column's name.
    time : array-like of shape (n_samples,) or column name, default=None
        Each row's date, or a number that orders the rows in time. They are then held out in
        stretches. By default a column of dates, or the order of the rows, is used if holding out
        its stretches clearly lowers the accuracy.
    cv : int, splitter or iterable of splits, default=None
        The folds. A splitter gets the rows in the order of any `time`, and rows that it never tests
        are not scored. No model trains on a copy of a row that it scores, or on its group.
    keep : list of column names, default=()
        Columns of a DataFrame to use as features, even if they look like identifiers or groups.
    metadata : DataFrame or list of column names, default=None
        Columns that no model sees, such as a site or a date, by which to look for subgroups.
    embedding : str, transformer or array-like of shape (n_samples, n_dimensions), default="auto"
        The features, as in `ClassBiasForecaster`: "pretrained", for one. Or your own vectors, as an
        array or an ``.npy`` file, with those of any test rows last.
    corrections : path-like or DataFrame, default=None
        Decisions to apply first: those downloaded from an earlier report on this data, or a table
        of each row's number or identifier with its ``new_label``.
    quick : bool, default=False
        Whether to leave out the paper's measures, and train no ensemble. The class bias is forecast
        in any case, unless `predictions`, `model`, `n_estimators` or `checkpoint` is given.
    predictions : array-like of shape (n_samples,) or (n_samples, n_classes), default=None
        Your own model's labels or probabilities, for rows that it was not trained on. They give the
        class bias, and probabilities give the rows' hardness and the suspect labels too. Columns
        are matched with the classes by name, and rows by index, where they have those.
    model : {"auto", "mlp", "patches", "lenet", "resnet56"} or classifier, default="auto"
        The ensemble's network. "patches" is the MLP on `PatchEmbedding` features, which "auto"
        takes for images of 16 pixels a side or more. Your own classifier is cross-validated,
        or else trained and scored on the test rows. If it is fitted, it only scores those.
    n_estimators : int, default=None
        The size of the ensemble: by default ten networks, or one of your own model.
    max_rows : int, default=None
        The most rows for the ensemble and the paper's measures. By default 20,000 of a table or
        10,000 images, or 50 a class if that is more. Your own model gets all rows.
    checkpoint : path-like, default=None
        A folder that keeps the training, to resume it from.
    device : {"auto", "cpu", "cuda", "cuda:N", "mps"}, default="auto"
        Where to train and to search neighbours.
    random_state : int, RandomState instance or None, default=0
        Seeds everything.

    Returns
    -------
    Report
        Call its `save` to write the files.

    See Also
    --------
    analyze : The same study as tables, with a choice of models and measures.
    ClassBiasForecaster : The forecast behind the default report.
    datasets.load_source : Read a file or a folder as the command does.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> make_report(*load_iris(return_X_y=True), quick=True).classes.index[-1].item()
    0
    """
    if n_estimators is not None:
        check_scalar(n_estimators, "n_estimators", Integral, min_val=1)
    if max_rows is not None:
        check_scalar(max_rows, "max_rows", Integral, min_val=50)
    dataset = make_dataset(
        X,
        y,
        X_val=X_val,
        y_val=y_val,
        groups=groups,
        groups_val=groups_val,
        time=time,
        keep=keep,
        metadata=metadata,
        vectors=cast(ArrayLike, embedding) if are_own_vectors(embedding) else None,
        predictions=predictions,
        corrections=corrections,
    )
    predictor = choose_predictor(
        dataset,
        Features.choose(dataset, embedding, choose_seed(random_state, checkpoint), device),
        cv=cv,
        quick=quick,
        model=model,
        n_estimators=n_estimators,
        max_rows=max_rows,
        checkpoint=checkpoint,
    )
    outcome = predictor.predict(predictor.plan(dataset))
    return Report(Study(outcome, predictor), X.notes if isinstance(X, Source) else ())
