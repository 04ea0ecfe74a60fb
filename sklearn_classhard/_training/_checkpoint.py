"""A folder that keeps a run's finished models, and its unfinished ones from time to time.

Format 1. ``manifest.json`` holds the format number, the root seed and the run's signature. Each
``models-*.npz`` holds the jobs that finished together, as arrays named ``MEMBER.FOLD/NAME``. Each
``partial-*.npz`` holds a group's state after some epoch. Every ``.npz`` repeats the digest of the
manifest as ``run``.
"""

import json
import os
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from time import monotonic
from typing import IO, Any
from uuid import uuid4

import numpy as np

from .._validation import Arrays, quote
from ..exceptions import CheckpointError
from ._jobs import Job
from ._signature import Signature

FORMAT = 1
SNAPSHOT_SECONDS = 60

_UNFINISHED = ".unfinished-"


class Checkpoint:
    """Open or start the checkpoint in `folder`, and refuse one that belongs to anything else.

    If `seed_is_free`, a stored seed replaces `seed`, as an unseeded run could not resume otherwise.
    """

    def __init__(
        self, folder: str | os.PathLike[str], signature: Signature, seed: int, seed_is_free: bool
    ) -> None:
        self.folder = Path(folder).expanduser().absolute()
        path = self.manifest = self.folder / "manifest.json"
        if not path.is_file():
            self._check_is_empty()
            self.folder.mkdir(parents=True, exist_ok=True)
            manifest = {"sklearn_classhard_checkpoint": FORMAT, "seed": seed, "run": signature}
            with _write_atomically(path) as file:
                file.write(json.dumps(manifest, indent=2).encode())
        self.contents = self.seed, stored = self._read_manifest(path)
        differences = [name for name in signature if signature[name] != stored.get(name)]
        if differences := differences + ["random_state"] * (self.seed != seed and not seed_is_free):
            raise CheckpointError(
                f"{self.folder} is the checkpoint of a run that differs in {quote(differences)}. "
                "Choose another folder, or delete this one."
            )
        self.run = sha256(json.dumps([self.seed, stored], sort_keys=True).encode()).hexdigest()
        self.files: dict[str, Path] = {}
        for path in sorted(self.folder.glob("models-*.npz")):
            with self.read(path) as arrays:
                self.files |= {name.partition("/")[0]: path for name in arrays if "/" in name}
        for path in self.folder.glob(f"{_UNFINISHED}*"):  # left by a kill in mid-write
            path.unlink(missing_ok=True)

    def __contains__(self, job: Job) -> bool:
        return _name(job) in self.files

    def is_reachable(self) -> bool:
        """Whether this machine sees the folder, as a cluster's worker may not."""
        return self.manifest.is_file() and self._read_manifest(self.manifest) == self.contents

    def load(self, job: Job) -> Arrays:
        """Return the arrays of a finished job."""
        prefix = f"{_name(job)}/"
        with self.read(self.files[_name(job)]) as arrays:
            return {k.removeprefix(prefix): arrays[k] for k in arrays if k.startswith(prefix)}

    def save(self, jobs: Sequence[Job], results: Sequence[Arrays]) -> None:
        """Keep a finished group, whole or not at all."""
        arrays = {
            f"{_name(job)}/{name}": array
            for job, result in zip(jobs, results, strict=True)
            for name, array in result.items()
        }
        self.write(self.folder / f"models-{_name(jobs[0])}.npz", arrays)
        names = set(map(_name, jobs))
        for path in self.folder.glob("partial-*.npz"):
            if path.name.split("-")[1] in names:
                path.unlink(missing_ok=True)

    def snapshot(self, jobs: Sequence[Job], layout: str) -> "Snapshot":
        """Return the place for the unfinished state of a group whose weights have that `layout`."""
        group = sha256(" ".join([layout, *map(_name, jobs)]).encode()).hexdigest()[:12]
        return Snapshot(self, self.folder / f"partial-{_name(jobs[0])}-{group}.npz")

    def write(self, path: Path, arrays: Arrays) -> None:
        """Write one of the run's files."""
        with _write_atomically(path) as file:
            np.savez(file, allow_pickle=False, run=self.run, **arrays)

    @contextmanager
    def read(self, path: Path) -> Iterator[Mapping[str, Any]]:
        """Open one of the run's files. Nothing in it is unpickled."""
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
                if arrays["run"] != self.run:
                    raise ValueError("it belongs to another run")
                yield arrays
        except (EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
            raise CheckpointError(
                f"{path} cannot be used: {error}. Delete it to train its models again."
            ) from error

    def _check_is_empty(self) -> None:
        if self.folder.exists() and not self.folder.is_dir():
            raise CheckpointError(f"checkpoint must be a folder, and {self.folder} is a file.")
        # Hidden files are a file manager's, or left by a kill before the manifest was written.
        if names := sorted(p.name for p in self.folder.glob("*") if not p.name.startswith(".")):
            raise CheckpointError(
                f"{self.folder} is not a checkpoint, and holds {quote(names, 3)}. Choose a new or "
                "empty folder."
            )

    def _read_manifest(self, path: Path) -> tuple[int, Signature]:
        try:
            manifest = json.loads(path.read_bytes())
            if (version := manifest["sklearn_classhard_checkpoint"]) == FORMAT:
                return int(manifest["seed"]), dict(manifest["run"])
        except (KeyError, TypeError, ValueError) as error:
            raise CheckpointError(f"{path} is not the manifest of a checkpoint.") from error
        raise CheckpointError(
            f"{self.folder} has format {version!r}, and this release reads format {FORMAT}. "
            "Upgrade sklearn-classhard."
        )


class Snapshot:
    """The file that holds one group's unfinished training."""

    def __init__(self, checkpoint: Checkpoint, path: Path) -> None:
        self.checkpoint, self.path, self.saved_at = checkpoint, path, monotonic()

    def load(self) -> Arrays | None:
        """Return what was last saved."""
        if not self.path.exists():
            return None
        with self.checkpoint.read(self.path) as arrays:
            return dict(arrays)

    def save_if_due(self, export: Callable[[], Arrays]) -> None:
        """Save, unless that was done a moment ago."""
        if monotonic() - self.saved_at >= SNAPSHOT_SECONDS:
            self.checkpoint.write(self.path, export())
            self.saved_at = monotonic()


def _name(job: Job) -> str:
    return f"{job.member}.{job.fold}"


@contextmanager
def _write_atomically(path: Path) -> Iterator[IO[bytes]]:
    scratch = path.with_name(f"{_UNFINISHED}{uuid4().hex}")
    try:
        with scratch.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
