"""Give earlier rows the features that their release trained on."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer

from ..._data import (
    Design,
    LabeledData,
    Schema,
    check_images,
    check_table,
    is_image_stack,
    take_rows,
    to_seconds,
)
from ..._training import needs_numbers
from ..._utils import Floats, Ints, Matrix, Rows
from ...datasets._labels import spell_out
from ...embedding import DenseSpace, PretrainedImages, Space, TableSpace, fit_space, names_a_model
from ...embedding._spaces import TableWithText
from .._features import Embedding, Features
from .._model_input import blank_unused_columns
from .._training_set import TrainingSet
from ._columns import is_text_column
from ._rows import EarlierRows
from ._texts import EarlierTexts

_N_FILTERS, _N_COMPONENTS = 64, 256
_SMALLEST_SIDE_FOR_PATCHES = 16
_PRETRAINED_SIDE = 140


class ModelRows:
    """One reading of the input, and the model that was trained on it.

    Attributes
    ----------
    training, test : LabeledData
        The rows before any vectors take their place. The order and the copies came from these.
    """

    def __init__(
        self, rows: EarlierRows, features: Features, model: str | BaseEstimator, *, is_0_3: bool
    ) -> None:
        self.rows, self.features, self.model, self.is_0_3 = rows, features, model, is_0_3
        own, others = rows.where(~rows.is_test), rows.where(rows.is_test)
        self.ids, self.test_ids = own.ids, others.ids
        self.training = LabeledData(own.X, own.labels.to_numpy(), own.groups)
        self.test = None
        if len(others.ids):
            labels = others.labels.to_numpy()
            self.test = LabeledData(others.X, labels, classes=self.training.classes)
        self.shares_group = np.zeros(len(own.ids), bool)
        if own.groups is not None and others.groups is not None:
            names = spell_out(others.groups).dropna()
            self.shares_group = spell_out(own.groups).isin(names).to_numpy()

    @property
    def name(self) -> str:
        """The name of the network, or "own"."""
        if not isinstance(self.model, str):
            return "own"
        if self.model != "auto":
            return self.model
        if self.is_0_3 or not self._sees_pixels:
            return "mlp"
        sides = check_images(self.training.X, BaseEstimator(), reset=True).shape[1:3]
        return "patches" if min(sides) >= _SMALLEST_SIDE_FOR_PATCHES else "mlp"

    def convert(self, sample: TrainingSet) -> TrainingSet:
        """Return a sample in the form that the model took."""
        # Repeats were made afterwards, and a product of matrices is rounded by its shape.
        ids, places = np.unique(sample.ids, return_inverse=True)
        X = take_rows(self._convert(ids), places)
        sample = replace(sample, model=self.name, training=sample.training.with_rows(X))
        if sample.test is None or sample.test_ids is None:
            return sample
        return replace(sample, test=sample.test.with_rows(self._convert(sample.test_ids)))

    def embed(self, ids: Ints) -> Matrix:
        """Return the features of some rows in which Euclidean distance makes sense."""
        return self._space.transform(self._take_inputs(ids))

    def _convert(self, ids: Ints) -> Rows:
        if isinstance(self.model, str):
            takes_pixels = self._sees_pixels and self.name != "patches"
            return self._take_inputs(ids) if takes_pixels else self.embed(ids)
        given, parts = self.rows.given, self.model.get_params().values()
        pickers = [part for part in parts if isinstance(part, ColumnTransformer)]
        if given is not None and pickers:
            vectors = [name for name, column in given.items() if np.ndim(column.iloc[0])]
            used = [*getattr(self.rows.X, "columns", ()), *vectors]
            return blank_unused_columns(given.loc[ids], used, pickers)
        is_embedded = self._embedding not in ("auto", "passthrough")
        # Dates alone were no reason to embed the rows.
        if is_embedded or needs_numbers(self.model, to_seconds(self._take_inputs(self.ids))):
            return self.embed(ids)
        return self._take_inputs(ids)

    def _take_inputs(self, ids: Ints) -> Rows:
        return take_rows(self._inputs, np.searchsorted(self.rows.ids, ids))

    @property
    def _chosen_embedding(self) -> Embedding:
        """What the user chose, which today's reading may have settled in another way."""
        features = self.features
        return "auto" if features.name == "auto" else features.picture_model or features.embedding

    @property
    def _embeds_pictures(self) -> bool:
        chosen = self._chosen_embedding
        return is_image_stack(self.rows.X) and names_a_model(chosen)

    @property
    def _embedding(self) -> Embedding:
        chosen = self._chosen_embedding
        has_vectors = chosen == "auto" and self.rows.vectors is not None
        return "passthrough" if has_vectors or self._embeds_pictures else chosen

    @property
    def _sees_pixels(self) -> bool:
        return is_image_stack(self.rows.X) and self._embedding == "auto"

    @cached_property
    def _inputs(self) -> Rows:
        rows = self.rows
        if not self._embeds_pictures:
            return rows.X if rows.vectors is None else rows.vectors
        name = str(self._chosen_embedding)
        side = _PRETRAINED_SIDE if name == "pretrained" else None
        model = PretrainedImages(name, self.features.device, side, precision="float32")
        images = rows.pictures or check_images(rows.X, BaseEstimator(), reset=True)
        return model.fit(self.training.X).transform(images)

    @cached_property
    def _space(self) -> Space:
        data = self.training.with_rows(self._take_inputs(self.ids))
        if self.is_0_3 and data.kind == "table":
            return TableSpace(data.X) if sparse.issparse(data.X) else _RangeSpace(data.X)
        return DenseSpace(self._fit_space(data.X), data, _N_COMPONENTS)

    def _fit_space(self, X: Rows) -> Space:
        """Fit today's space, but for the texts. No cell was read as an image."""
        embedding = self._embedding
        has_cells = isinstance(X, pd.DataFrame) or X.ndim == 1
        if not has_cells or not (embedding == "auto" or names_a_model(embedding)):
            return fit_space(X, embedding, self.features.seed, n_filters=_N_FILTERS)
        table = pd.DataFrame(X)
        texts = [
            place
            for place, (_, column) in enumerate(table.items())
            if X.ndim == 1 or is_text_column(column, is_alone=table.shape[1] == 1)
        ]
        model = None if embedding == "auto" else embedding
        fit_texts = partial(EarlierTexts, device=self.features.device)
        return TableWithText(table, texts, model, fit_texts) if texts else TableSpace(X)


class _RangeSpace:
    """The features of a table in 0.3.0: a value's place in its column's range, plus its rank."""

    def __init__(self, X: Rows) -> None:
        X = check_table(X)
        self.schema = Schema(X)
        values = self.schema.encode(X)
        self.design = Design(self.schema, values)
        self.has_gaps = np.isnan(values).any(axis=0)

    def transform(self, X: Rows) -> Floats:
        """Return the features."""
        values = np.asarray(self.schema.encode(check_table(X)), np.float64)
        columns = map(_place, self.design.expand(values).T, self.design.fitted.T)
        return np.column_stack([*columns, np.isnan(values[:, self.has_gaps]) / 2])


def _place(column: Floats, fitted: Floats) -> Floats:
    known, counts = np.unique(fitted[~np.isnan(fitted)], return_counts=True)
    if len(known) < 2:
        return np.zeros(len(column))
    ranks = (counts.cumsum() - counts / 2) / counts.sum()
    in_range = (known - known[0]) / (known[-1] - known[0]) / (1 if len(known) > 2 else 2)
    places = np.round(in_range + ranks, 7)
    mean = np.average(places, weights=counts)
    return np.where(np.isnan(column), mean, np.interp(column, known, places))
