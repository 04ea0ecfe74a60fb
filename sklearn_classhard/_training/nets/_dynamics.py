"""The training dynamics of rows: what one visit shows, and its running sums over the epochs."""

from math import e, log2

import torch

from ..._utils import Floats


def row_statistics(logits: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """Return each row's margin, confidence and EL2N along a new last axis. Overwrites `logits`.

    The softmax is written out in place, since its copies would slow the loop of a small net.
    """
    labels = y[..., None]
    own = logits.gather(-1, labels)[..., 0]
    others = logits.scatter_(-1, labels, -torch.inf)
    rival = others.amax(dim=-1)
    top = torch.maximum(own, rival)
    own, rival = own - top, rival - top  # a logit that overflowed makes these NaN
    own_odds, other_odds = _exp_(own.clone()), _exp_(others.sub_(top[..., None]))
    missed = other_odds.sum(dim=-1)
    error = torch.hypot(missed, torch.linalg.vector_norm(other_odds, dim=-1))
    total = own_odds + missed
    return torch.stack([own - rival, own_odds / total, error / total], dim=-1)


def _exp_(values: torch.Tensor) -> torch.Tensor:
    # On AMD's processors this is three times as fast as `exp_`, which torch leaves to MKL.
    return values.mul_(log2(e)).exp2_()


class Dynamics:
    """Keeps running sums of `row_statistics` over the epochs, for rows of any `shape`.

    Checkpoints and saved recorders hold `sums`, so its layout is part of their formats.
    """

    def __init__(self, shape: tuple[int, ...], max_epochs: int, device: str = "cpu") -> None:
        self.sums = torch.zeros((8, *shape), device=device)
        # In the first epoch, most rows meet a net that has learned nothing yet.
        self.early_epoch = max(2, max_epochs // 10)

    def add(self, statistics: torch.Tensor, epoch: int) -> None:
        """Add the `row_statistics` of `epoch`, which counts from 1. NaN marks a skipped row."""
        margin, confidence, el2n = statistics.unbind(dim=-1)
        sums = self.sums.clone()
        count, margins, mean, squares, forgotten, was_right, ever_right, early = sums
        is_right = (margin > 0).float()
        count += 1
        margins += margin
        gap = confidence - mean
        mean += gap / count
        squares += gap * (confidence - mean)
        forgotten += was_right * (1 - is_right)
        was_right.copy_(is_right)
        ever_right.clamp_(min=is_right)
        # A row that the early epochs all skipped takes its first value.
        early.copy_(el2n if epoch <= self.early_epoch else el2n.where(count == 1, early))
        self.sums = self.sums.where(margin.isnan(), sums)

    def result(self) -> Floats:
        """Return the columns that `DYNAMICS` names. They are NaN for a row that was never seen."""
        count, margins, mean, squares, forgotten, _, ever_right, early = self.sums
        # A row that is never learned is harder than any that is forgotten.
        forgetting = torch.where(ever_right > 0, forgotten, count)
        columns = [-margins / count, forgetting, early, -mean, (squares / count).sqrt()]
        return torch.stack(columns, dim=-1).where(count[..., None] > 0, torch.nan).cpu().numpy()

    def last_hits(self) -> Floats:
        """Return 1 for a row that was right when it was last seen, 0 if wrong, and else NaN."""
        count, *_, was_right, _, _ = self.sums
        return was_right.where(count > 0, torch.nan).cpu().numpy()
