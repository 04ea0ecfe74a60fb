"""Record one run from the logits of its batches, in whatever order and number they come."""

from math import log
from sys import float_info
from typing import Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray

from ..._data import locate_labels
from ..._utils import Floats, Ints, list_values
from ._dynamics import Dynamics, row_statistics

# Batches wait until they hold this many logits, since an operation on each would slow a small net.
_MOST_WAITING = 2**20
_MOST_BATCHES = 4096  # even the smallest takes some hundred bytes
_SURE = -log(float_info.min)  # the margin over the least probability that a float holds

Visits = tuple[torch.Tensor, torch.Tensor]  # the positions of some rows, and a line for each


class RunRecord:
    """The dynamics of one run's rows, and its classes' recalls by epoch.

    The rows are of the classes ``classes[codes]``, and `outputs` may label the columns of the
    logits. Until an epoch ends, nothing is read back from the device of the logits.
    """

    def __init__(
        self,
        codes: Ints,
        classes: NDArray[np.generic],
        max_epochs: int,
        outputs: ArrayLike | None = None,
    ) -> None:
        self.codes, self.classes, self.outputs = codes, classes, outputs
        self.dynamics = Dynamics(codes.shape, max_epochs)
        self.recalls: list[Floats] = []
        self._waiting: list[Visits] = []  # with their logits
        self._measured: list[Visits] = []  # with their `row_statistics`
        self._n_waiting = 0
        self._layout: tuple[torch.device, torch.device, int] | None = None

    def update(self, indices: ArrayLike | torch.Tensor, logits: ArrayLike | torch.Tensor) -> None:
        """Take a batch."""
        rows, values = _copy(indices), _copy(logits)
        if rows.is_floating_point() or rows.dtype == torch.bool:
            raise ValueError(f"indices must be the positions of rows in y; got {rows.dtype}.")
        if values.ndim not in (1, 2) or rows.shape != values.shape[:1]:
            raise ValueError(
                "indices must have the shape (n_rows,) and logits (n_rows, n_classes); got "
                f"{tuple(rows.shape)} and {tuple(values.shape)}."
            )
        if values.ndim == 1:
            values = values[:, None]
        layout = rows.device, values.device, values.shape[1]
        if layout != self._layout:
            self._measure()
            columns = self._find_columns(max(2, values.shape[1]))[self.codes]
            self._targets, self._layout = _send(torch.from_numpy(columns), values.device), layout
        self._waiting.append((rows, values))
        self._n_waiting += values.numel()
        if self._n_waiting >= _MOST_WAITING or len(self._waiting) >= _MOST_BATCHES:
            self._measure()

    def end_epoch(self, *, sync: bool = False) -> None:
        """Add the batches so far as one epoch. With `sync`, those of all processes count."""
        rows, statistics = self._read_back()
        self._measured = []
        if sync and torch.distributed.is_available() and torch.distributed.is_initialized():
            parts = [(rows, statistics)] * torch.distributed.get_world_size()
            torch.distributed.all_gather_object(parts, (rows, statistics))
            rows, statistics = _join(parts)
        if not len(rows):
            return  # a trainer that resumes may end its last epoch once more
        means = self._average_visits(rows.numpy(), statistics.numpy())
        is_seen = ~np.isnan(means[:, 0])
        self.recalls.append(self.by_class(np.where(is_seen, means[:, 0] > 0, np.nan)))
        self.dynamics.add(torch.from_numpy(means).float(), len(self.recalls))

    def by_class(self, values: Floats) -> Floats:
        """Average a value of each row over each class, leaving out NaN."""
        return _mean_by(self.codes, values[None], len(self.classes))[0]

    def export_state(self) -> dict[str, torch.Tensor]:
        """Return all that has been recorded, the unfinished epoch included."""
        rows, statistics = self._read_back()
        return {
            "sums": self.dynamics.sums.clone(),
            "early_epoch": torch.tensor(self.dynamics.early_epoch),
            "recalls": torch.tensor(np.reshape(self.recalls, (-1, len(self.classes)))),
            "rows": rows,
            "statistics": statistics,
        }

    def import_state(self, state: dict[str, torch.Tensor]) -> Self:
        """Make a new record go on from what `export_state` returned."""
        state = {name: tensor.cpu().clone() for name, tensor in state.items()}
        self.dynamics.sums, self.dynamics.early_epoch = state["sums"], int(state["early_epoch"])
        self.recalls = list(state["recalls"].numpy())
        self._measured = [(state["rows"], state["statistics"])]
        return self

    def _find_columns(self, n_columns: int) -> Ints:
        """Return each class's column among the logits."""
        if self.outputs is not None:
            outputs = pd.Index(self.outputs)
        elif n_columns == len(self.classes):
            outputs = pd.Index(self.classes)
        else:
            outputs = pd.RangeIndex(n_columns)  # the labels may number the columns
        columns = locate_labels(self.classes, outputs)
        if len(outputs) != n_columns or (columns < 0).any():
            raise ValueError(
                f"The {n_columns} columns of the logits do not match the {len(self.classes)} "
                f"classes of y, {list_values(self.classes)}. Pass each column's label as outputs=."
            )
        return columns

    def _measure(self) -> None:
        """Reduce the waiting logits to three numbers a row, on their device."""
        if not self._waiting:
            return
        rows, logits = _join(self._waiting)
        rows, logits = rows.long(), logits.to(torch.promote_types(logits.dtype, torch.float32))
        if logits.shape[1] == 1:  # a lone logit is that of the second class
            logits = torch.nn.functional.pad(logits, (1, 0))
        # A wrong index would crash a GPU here, so it is let through until the epoch ends.
        targets = self._targets.take(_send(rows, logits.device).clamp(0, len(self.codes) - 1))
        statistics = row_statistics(logits, targets).float()
        # A probability of zero would make the row's mean margin infinite for good.
        self._measured.append((rows, statistics.nan_to_num_(torch.nan, _SURE, -_SURE)))
        self._waiting, self._n_waiting = [], 0

    def _read_back(self) -> Visits:
        self._measure()
        none = torch.empty(0, dtype=torch.int64), torch.empty((0, 3), dtype=torch.float32)
        return _join([none, *((rows.cpu(), values.cpu()) for rows, values in self._measured)])

    def _average_visits(self, rows: Ints, statistics: Floats) -> Floats:
        """Return each row's mean statistics, which are NaN if it had no visit."""
        n_rows = len(self.codes)
        is_outside = (rows < 0) | (rows >= n_rows)
        if is_outside.any():
            raise ValueError(
                f"indices must be positions in y, from 0 to {n_rows - 1}, but this epoch had "
                f"{list_values(np.unique(rows[is_outside]))}."
            )
        # In half precision a step may overflow. The training skips it, and so does the record.
        return _mean_by(rows, statistics.T, n_rows).T


def _mean_by(keys: Ints, lines: Floats, n_keys: int) -> Floats:
    """Average each line by key, leaving out the places at which the first line is NaN."""
    keys = np.where(np.isnan(lines[0]), n_keys, keys)
    counts, *sums = (np.bincount(keys, line, n_keys)[:n_keys] for line in (None, *lines))
    return np.divide(sums, np.where(counts, counts, np.nan))


def _copy(values: ArrayLike | torch.Tensor) -> torch.Tensor:
    """Return a tensor of our own, since a CUDA graph or a loader may write over the caller's."""
    if isinstance(values, torch.Tensor):
        return (values.detach() if values.requires_grad else values).clone()
    return torch.from_numpy(np.array(values))


def _send(values: torch.Tensor, device: torch.device) -> torch.Tensor:
    # A plain copy waits for the GPU's queue. CUDA keeps one that does not wait in order.
    return values.to(device, non_blocking=device.type == "cuda")


def _join(parts: list[Visits]) -> Visits:
    rows, values = zip(*parts, strict=True)
    return torch.cat(rows), torch.cat(values)
