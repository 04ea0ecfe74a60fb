"""The parts of some rows that a person can read, and so that a sentence can name."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from .._data import Calendar, Images, LabeledData, check_texts, find_text_columns, has_channels_last
from ._conditions import RuleColumn, rule_columns

_MOST_RULE_COLUMNS = 200  # wider rows are pixels or an embedding, whose columns mean little


@dataclass(frozen=True)
class Readable:
    """What a person can read of each row. Nothing private is in it.

    Attributes
    ----------
    columns : list of RuleColumn
        The features that rules can name.
    texts : ndarray of shape (n_samples,) or None
        Each row's texts, joined.
    images : ndarray of shape (n_samples, height, width, n_channels) or None
        Each row's pixels.
    is_plain_table : bool
        Whether the rows are only named columns, so that rules describe them better than clusters.
    """

    columns: list[RuleColumn] = field(default_factory=list)
    texts: NDArray[np.object_] | None = None
    images: Images | None = None
    is_plain_table: bool = False


def read_parts(data: LabeledData, embedding: object, private: Collection[Hashable]) -> Readable:
    """Return the columns, texts and images of some rows, without the `private` columns."""
    X = data.X
    if data.kind == "text":
        return Readable(texts=check_texts(X))
    if data.kind == "images":
        return Readable(images=_channels_last(X) if isinstance(X, np.ndarray) else None)
    is_frame = isinstance(X, pd.DataFrame)
    is_wide = sparse.issparse(X) or X.shape[1] > _MOST_RULE_COLUMNS
    if is_wide or (embedding == "passthrough" and not is_frame):
        return Readable()
    table = X if is_frame else pd.DataFrame(X).add_prefix("x")
    table = Calendar(table).append(table, table)
    is_text = np.isin(np.arange(table.shape[1]), find_text_columns(table))
    is_public = ~table.columns.isin(list(private))
    texts = table.loc[:, is_text & is_public]
    return Readable(
        rule_columns(table.loc[:, ~is_text & is_public], is_feature=True),
        check_texts(texts) if texts.shape[1] else None,
        is_plain_table=not texts.shape[1],
    )


def _channels_last(images: Images) -> Images | None:
    if images.ndim == 3:
        return images[..., None]
    if images.ndim > 4:
        return None
    return images if has_channels_last(images.shape[1:]) else np.moveaxis(images, 1, -1)
