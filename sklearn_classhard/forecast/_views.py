"""The ways in which the members of a panel see the rows."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator

from .._data import Images, LabeledData, check_images, find_text_columns, take_rows
from .._utils import Floats, Ints, Matrix, Rows
from ..embedding import Embedding, Space, find_plain_columns, fit_space, is_transformer

KERNEL, TREES, PRETRAINED = "kernel ridge", "boosted trees", "pretrained features"
PATCHES, N_GRAMS, LINEAR = "patches", "n-grams", "logistic regression"

_MOST_REGION_COLUMNS, _MOST_REGION_FEATURES = 40, 512


class EmbeddedPictures(LabeledData):
    """Pictures whose rows are a pretrained model's vectors. A panel also looks at the pixels."""

    @property
    def pictures(self) -> Images | None:
        """The pictures that the rows were at first."""
        return None if self._images is None else np.asarray(self._images)


@dataclass(frozen=True)
class Inputs:
    """Checked rows, and the pictures behind them if they are `EmbeddedPictures`."""

    X: Rows
    pictures: Images | None = None

    @classmethod
    def of(cls, rows: Rows | LabeledData) -> Self:
        """Return all that a panel may see of some rows."""
        if isinstance(rows, EmbeddedPictures):
            return cls(rows.X, rows.pictures)
        return cls(rows.X if isinstance(rows, LabeledData) else rows)

    def take(self, rows: Ints) -> Self:
        """Return some of the rows."""
        pictures = None if self.pictures is None else self.pictures[rows]
        return type(self)(take_rows(self.X, rows), pictures)


@dataclass(frozen=True, eq=False)
class View:
    """A fitted space. One with a `reader` is that of the pictures behind the rows.

    The features of a table may be multiplied by `stretches`.
    """

    space: Space
    reader: BaseEstimator | None = None
    stretches: Floats | None = None

    def can_see(self, inputs: Inputs) -> bool:
        """Whether the inputs have what this view needs."""
        return self.reader is None or inputs.pictures is not None

    @property
    def is_plain(self) -> bool:
        """Whether the features are a table's numbers and categories, and nothing else."""
        return find_plain_columns(self.space) is self.space

    def suits_regions(self, inputs: Inputs) -> bool:
        """Whether the rows vary in so few ways that each one's score rests on those near it."""
        features = self.transform(inputs.take(np.arange(1)))
        if sparse.issparse(features) or features.shape[1] > _MOST_REGION_FEATURES:
            return False
        # However many values a category has, it counts as one column.
        return (inputs.X if self.is_plain else features).shape[1] <= _MOST_REGION_COLUMNS

    def transform(self, inputs: Inputs) -> Matrix:
        """Return a vector for each row."""
        if self.reader is not None:
            return self.space.transform(check_images(inputs.pictures, self.reader, reset=False))
        features = self.space.transform(inputs.X)
        return features if self.stretches is None else features * self.stretches


def fit_views(inputs: Inputs, kind: str, embedding: Embedding, seed: int) -> dict[str, View]:
    """Return a view for each kernel, by the member's name. The first is the one that was chosen.

    A pretrained model may know nothing of the language or the subject, so the plain features stay.
    """
    fit = partial(fit_space, seed=seed, may_round=True)
    chosen = View(fit(inputs.X, embedding))
    if inputs.pictures is not None:
        reader = BaseEstimator()
        patches = fit(check_images(inputs.pictures, reader, reset=True), "auto")
        return {PRETRAINED: chosen, PATCHES: View(patches, reader)}
    if is_transformer(embedding) or embedding == "passthrough":
        return {KERNEL: chosen}
    if embedding != "auto":
        plain = View(fit(inputs.X, "auto"))
        return {PRETRAINED: chosen, PATCHES if kind == "images" else N_GRAMS: plain}
    return {{"images": PATCHES, "text": N_GRAMS, "table": KERNEL}[kind]: chosen}


def forget_lone_categories(X: Rows, blocks: Ints) -> Rows:
    """Empty the cells whose category only one block has, so that a space does not learn it.

    Such a category is new to every model that scores its rows. Taken as one, the new categories
    show a model what to expect of them, and it cannot lean on any to tell a group.
    """
    if not isinstance(X, pd.DataFrame):
        return X
    texts, table = find_text_columns(X), X.copy(deep=False)
    for position, (_, column) in enumerate(X.items()):
        if column.dtype == "category" and position not in texts and column.nunique() > 2:
            n_blocks = pd.Series(blocks).groupby(column.cat.codes.to_numpy()).transform("nunique")
            table.isetitem(position, column.mask(n_blocks.to_numpy() == 1))
    return table
