"""Feed a net whole batches by indexing, which costs far less than a DataLoader."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch.utils.data import Dataset

from .._validation import Rows

Batch = tuple[torch.Tensor, torch.Tensor]


class Table(Dataset[Batch]):
    """Rows and targets that take many indices at once. Sparse rows are made dense by the batch."""

    def __init__(self, X: Rows, y: Any = None) -> None:
        self.X: Any = X if sparse.issparse(X) else _as_tensor(X)
        self.y = torch.zeros(X.shape[0]) if y is None else _as_tensor(y)

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Any) -> Batch:
        if sparse.issparse(self.X):
            return torch.from_numpy(self.X[np.asarray(rows)].toarray()), self.y[rows]
        return self.X[rows], self.y[rows]


class Batches:
    """Iterate over a `Table`, or a subset of one, in a new order each epoch if `shuffle` is set."""

    def __init__(self, dataset: Any, batch_size: int, shuffle: bool = False) -> None:
        self.dataset, self.batch_size, self.shuffle = dataset, batch_size, shuffle

    def __len__(self) -> int:
        return len(batch_sizes(len(self.dataset), self.batch_size))

    def __iter__(self) -> Iterator[Batch]:
        n_rows = len(self.dataset)
        order = torch.randperm(n_rows) if self.shuffle else torch.arange(n_rows)
        for rows in order.split(batch_sizes(n_rows, self.batch_size)):
            yield self.dataset[rows if isinstance(self.dataset, Table) else rows.tolist()]


def batch_sizes(n_rows: int, batch_size: int) -> list[int]:
    """Cut an epoch into batches. A last row joins the batch before, as BatchNorm needs two."""
    n_full, rest = divmod(n_rows, batch_size)
    if rest == 1 and n_full:
        return [batch_size] * (n_full - 1) + [batch_size + 1]
    return [batch_size] * n_full + [rest] * (rest > 0)


def _as_tensor(values: Any) -> torch.Tensor:
    return torch.from_numpy(np.require(values, requirements=["C", "W"]))
