"""Run the jobs of an ensemble, in groups and on each device, and put its members together."""

import gc
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from numbers import Integral
from queue import SimpleQueue
from threading import Event
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._progress import progress_bar
from .._validation import Floats, Ints
from ..exceptions import DivergenceError
from ._backends import Backend, Fit, NetBackend, Tick
from ._checkpoint import Checkpoint
from ._jobs import Job, Workload
from ._models import is_net

DYNAMICS = ("neg_aum", "forgetting", "early_el2n", "neg_confidence", "variability")

_ANSWERS = ("predicted", "proba", "epoch_hits", "dynamics")


def draw_seed(random_state: Any) -> int:
    """Return the seed from which all others follow."""
    rng = check_random_state(random_state)
    return int(random_state if isinstance(random_state, Integral) else rng.randint(2**31 - 1))


@dataclass
class Member:
    """One member's models, one a fold, and what they made of the scored and the training rows."""

    models: list[Any]
    predicted: Ints
    proba: Floats
    epoch_hits: Ints | None
    dynamics: Floats | None


class Trainer:
    """Trains members of `estimator` on `work`. With `record`, a net's epochs are recorded."""

    def __init__(
        self, estimator: Any, work: Workload, device: str = "auto", record: bool = False
    ) -> None:
        if record and not is_net(estimator):
            raise ValueError(f"record_epochs needs a skorch net as estimator; got {estimator!r}.")
        self.work = work
        self.backend = (
            NetBackend(estimator, work, device, record)
            if is_net(estimator)
            else Backend(estimator, work, device)
        )
        self.group_limit = self.backend.group_size

    def members(
        self, numbers: range, seed: int, checkpoint: Checkpoint | None = None
    ) -> Iterator[Member]:
        """Yield these members in order, each as soon as its wave of groups is done."""
        n_devices, n_folds = len(self.backend.devices), self.work.n_folds
        wave_size = max(1, self.backend.group_size * n_devices // n_folds)
        with progress_bar(len(numbers) * n_folds, "Training") as bar:
            for start in range(0, len(numbers), wave_size):
                wave = [self.work.jobs(number, seed) for number in numbers[start:][:wave_size]]
                jobs = [job for member in wave for job in member]
                stored = [job for job in jobs if checkpoint and job in checkpoint]
                fits = {id(job): self._load(job, checkpoint) for job in stored if checkpoint}
                bar.update(len(fits))
                groups = self._group([job for job in jobs if id(job) not in fits])
                with self.backend.repeatable():
                    fits |= self._fit_groups(groups, bar.update, checkpoint)
                for member in wave:
                    yield self._assemble(member, [fits.pop(id(job)) for job in member])

    def _group(self, jobs: list[Job]) -> list[list[Job]]:
        """Share out the jobs. Only those with equally many rows can take their steps together."""
        by_size = defaultdict(list)
        for job in jobs:
            by_size[len(job.train)].append(job)
        groups = []
        for alike in by_size.values():
            size = min(self.backend.group_size, -(-len(alike) // len(self.backend.devices)))
            groups += [alike[start : start + size] for start in range(0, len(alike), size)]
        return groups

    def _fit_groups(
        self, groups: list[list[Job]], advance: Tick, checkpoint: Checkpoint | None
    ) -> dict[int, Fit]:
        devices = self.backend.devices
        if len(devices) == 1:
            results = [self._fit(group, devices[0], advance, checkpoint) for group in groups]
        else:
            results = _share_devices(
                lambda group, device, tick: self._fit(group, device, tick, checkpoint),
                groups,
                devices,
                advance,
            )
        return {
            id(job): fit
            for group, fits in zip(groups, results, strict=True)
            for job, fit in zip(group, fits, strict=True)
        }

    def _fit(
        self, jobs: list[Job], device: str, advance: Tick, checkpoint: Checkpoint | None
    ) -> list[Fit]:
        """Fit a group, in halves if memory is short."""
        if len(jobs) <= self.group_limit:
            layout = f"{self.backend.group_size > 1} {device == 'cpu'}"
            snapshot = checkpoint.snapshot(jobs, layout) if checkpoint else None
            try:
                fits = self.backend.fit(jobs, device, lambda x: advance(x * len(jobs)), snapshot)
            except DivergenceError as error:
                error.add_note(f"It was among the members {sorted({j.member for j in jobs})}.")
                raise
            except (MemoryError, RuntimeError) as error:
                if len(jobs) == 1 or not _is_out_of_memory(error):
                    raise
                self.group_limit = (len(jobs) + 1) // 2
            else:
                if checkpoint:
                    checkpoint.save(jobs, [self._export(fit) for fit in fits])
                return fits
            gc.collect()  # the failed attempt's tensors are held in cycles
        half = (len(jobs) + 1) // 2
        parts = (jobs[:half], jobs[half:])
        return [fit for part in parts for fit in self._fit(part, device, advance, checkpoint)]

    def _export(self, fit: Fit) -> dict[str, Any]:
        answers = {name: v for name in _ANSWERS if (v := getattr(fit, name)) is not None}
        return answers | self.backend.export(fit.model)

    def _load(self, job: Job, checkpoint: Checkpoint) -> Fit:
        arrays = checkpoint.load(job)
        answers = {name: arrays[name] for name in _ANSWERS if name in arrays}
        return Fit(self.backend.restore(job, arrays), **answers)

    def _assemble(self, jobs: Sequence[Job], fits: Sequence[Fit]) -> Member:
        n_scored, n_rows = len(self.work.scored_codes), len(self.work.codes)
        predicted, proba = (
            np.empty(n_scored, np.int64),
            np.empty((n_scored, len(self.work.classes))),
        )
        for job, fit in zip(jobs, fits, strict=True):
            rows = slice(None) if job.test is None else job.test
            predicted[rows], proba[rows] = fit.predicted, fit.proba
        member = Member([fit.model for fit in fits], predicted, proba, None, None)
        if fits[0].dynamics is not None:
            totals, visits = np.zeros((n_rows, len(DYNAMICS))), np.zeros((n_rows, 1))
            for job, fit in zip(jobs, fits, strict=True):
                totals[job.train] += np.asarray(fit.dynamics)
                visits[job.train] += 1
            member.dynamics = totals / np.where(visits, visits, np.nan)
            member.epoch_hits = np.array([fit.epoch_hits for fit in fits]).sum(axis=0)
        return member


def _share_devices(
    fit: Callable[[list[Job], str, Tick], list[Fit]],
    groups: list[list[Job]],
    devices: list[str],
    advance: Tick,
) -> list[list[Fit]]:
    """Fit each group on whichever device is free. One failure, or Ctrl-C, stops them all."""
    free: SimpleQueue[str] = SimpleQueue()
    for device in devices:
        free.put(device)
    stop = Event()

    def tick(share: float) -> None:
        if stop.is_set():
            raise CancelledError
        advance(share)

    def run(group: list[Job]) -> list[Fit]:
        device = free.get()
        try:
            tick(0)
            return fit(group, device, tick)
        finally:
            free.put(device)

    with ThreadPoolExecutor(len(devices)) as pool:
        futures = [pool.submit(run, group) for group in groups]
        try:
            for future in as_completed(futures):
                future.result()
        finally:
            stop.set()
    return [future.result() for future in futures]


def _is_out_of_memory(error: BaseException) -> bool:
    # Only on a GPU does torch have a class for this; its CPU allocator raises RuntimeError.
    text = str(error).lower()
    return isinstance(error, MemoryError) or "out of memory" in text or "allocate memory" in text
