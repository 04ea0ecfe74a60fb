"""How rows become the features that the package's own models see."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Self

import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator

from .._data import Calendar, LabeledData, check_images, is_image_stack
from .._utils import Matrix, check_device, draw_seed
from ..datasets import Dataset
from ..embedding import (
    DenseSpace,
    Embedding as Embedding,
    PlacedModel,
    PretrainedImages,
    check_embedding,
    fit_space,
    is_transformer,
    names_a_model,
)
from ..forecast import ClassBiasForecaster

_N_FILTERS, _N_COMPONENTS = 64, 256


def are_own_vectors(embedding: object) -> bool:
    """Whether the argument `embedding` is vectors or their file, and not a way to make some."""
    if isinstance(embedding, str | PathLike):
        return Path(embedding).suffix.lower() == ".npy"
    return not is_transformer(embedding)


@dataclass(frozen=True)
class Features:
    """The choice of features, and the seed and the device that all models share.

    Attributes
    ----------
    embedding : str or transformer
        What the forecast applies to the rows that it gets.
    name : str
        What the user chose, in a word.
    picture_model : str or None
        A pretrained model that first turns the pictures into vectors.
    """

    embedding: Embedding
    name: str
    seed: int
    device: str
    picture_model: str | PathLike[str] | None = None

    @classmethod
    def choose(cls, dataset: Dataset, embedding: object, random_state: object, device: str) -> Self:
        """Return the features that the arguments of `make_report` stand for."""
        name = str(embedding) if isinstance(embedding, str | PathLike) else "your own"
        chosen = cls("passthrough", name, draw_seed(random_state), check_device(device))
        if are_own_vectors(embedding) or (embedding == "auto" and dataset.vectors is not None):
            return chosen
        check_embedding(embedding)
        is_a_model = isinstance(embedding, str | PathLike) and names_a_model(embedding)
        if is_a_model and is_image_stack(dataset.X):
            return replace(chosen, picture_model=str(embedding))
        return replace(chosen, embedding=embedding)

    @property
    def is_pretrained(self) -> bool:
        """Whether the forecast applies a pretrained model to the rows that it gets."""
        return not (is_transformer(self.embedding) or self.embedding in ("auto", "passthrough"))

    @property
    def _placed_embedding(self) -> Embedding:
        is_placed = self.is_pretrained and self.device != "auto"
        return PlacedModel(str(self.embedding), self.device) if is_placed else self.embedding

    def embed_pictures(self, dataset: Dataset, training: Dataset) -> Matrix:
        """Return the pretrained model's vectors of some rows, from their original pictures."""
        model = PretrainedImages(str(self.picture_model), self.device).fit(training.X)
        images = dataset.pictures or check_images(dataset.X, BaseEstimator(), reset=True)
        return model.transform(images)

    def limit_calendar(self, dataset: Dataset) -> Dataset:
        """Take the parts of the time away if the features are the user's own."""
        is_own = is_transformer(self.embedding) or self.embedding == "passthrough"
        if dataset.calendar is None or not is_own:
            return dataset
        return replace(dataset, calendar=Calendar(pd.DataFrame()))

    def make_forecaster(self) -> ClassBiasForecaster:
        """Return an unfitted forecaster."""
        return ClassBiasForecaster(self._placed_embedding, random_state=self.seed)

    def sees_pixels(self, data: LabeledData) -> bool:
        """Whether the rows are images, and no embedding was chosen for them."""
        return data.kind == "images" and self.embedding == "auto"

    def sees_columns(self, data: LabeledData) -> bool:
        """Whether the rows are a table whose single columns have a meaning, and can be left out."""
        is_table = data.kind == "table" and not sparse.issparse(data.X)
        return is_table and (self.embedding == "auto" or names_a_model(self.embedding))

    def fit_dense_space(self, data: LabeledData, n_components: int = _N_COMPONENTS) -> DenseSpace:
        """Fit a space in which Euclidean distance makes sense, and no vector is sparse."""
        space = fit_space(data.X, self._placed_embedding, self.seed, n_filters=_N_FILTERS)
        return DenseSpace(space, data, n_components)
