"""Read a data set through torchvision, from wherever its files lie in a folder."""

import gzip
import zlib
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torchvision import datasets
from torchvision.datasets.utils import check_integrity, extract_archive

Part = tuple[NDArray[Any], NDArray[Any]]

# The three sets name their files alike, so their first test labels must tell them apart.
_FIRST_TEST_LABELS = {
    bytes([7, 2, 1, 0, 4, 1, 4, 9, 5, 9]): "MNIST",
    bytes([9, 2, 1, 1, 6, 1, 4, 6, 5, 7]): "FashionMNIST",
    bytes([2, 9, 3, 8, 3, 3, 8, 3, 2, 5]): "KMNIST",
}
# torchvision has these only in the downloaded archive.
_CIFAR10_CLASSES = [
    "airplane",
    "automobile",
    "bird",
    "cat",
    "deer",
    "dog",
    "frog",
    "horse",
    "ship",
    "truck",
]


class Archive:
    """One of torchvision's data sets in the folder `home`."""

    def __init__(self, name: str, home: Path) -> None:
        self.name, self.home = name, home
        self.dataset = getattr(datasets, name)
        names = {"MNIST": None, "CIFAR10": _CIFAR10_CLASSES}
        self.class_names = names.get(name, getattr(self.dataset, "classes", None))

    def read(self, splits: Sequence[str], download: bool) -> list[Part]:
        """Return the images and the labels of each split."""
        # Archives are unpacked elsewhere, because the user's folder may be shared or read-only.
        with TemporaryDirectory() as scratch:
            is_idx = issubclass(self.dataset, datasets.MNIST)
            root = (self._find_idx if is_idx else self._find_cifar)(Path(scratch))
            if root is None and not download:
                raise FileNotFoundError(
                    f"{self.name} is not in {self.home}, and download_if_missing is false."
                )
            try:
                parts = [
                    self.dataset(root or self.home, train=split == "train", download=root is None)
                    for split in splits
                ]
            except (OSError, RuntimeError) as error:
                cause = " ".join(str(error).split())
                problem = "is damaged in" if root else "could not be downloaded to"
                raise OSError(f"{self.name} {problem} {self.home}: {cause}") from error
        if not is_idx:
            self.class_names = parts[0].classes
        return [(np.asarray(part.data), np.asarray(part.targets)) for part in parts]

    def _find_idx(self, scratch: Path) -> Path | None:
        stems = [file.removesuffix(".gz") for file, _ in self.dataset.resources]
        raw = scratch / self.name / "raw"
        raw.mkdir(parents=True)
        for folder in (self.home / self.name / "raw", self.home / self.name, self.home):
            files = [folder / s if (folder / s).is_file() else folder / f"{s}.gz" for s in stems]
            if not all(file.is_file() for file in files):
                continue
            for file, stem in zip(files, stems, strict=True):
                _unpack(file, raw / stem)
            first_labels = (raw / "t10k-labels-idx1-ubyte").read_bytes()[8:18]
            if _FIRST_TEST_LABELS.get(first_labels, self.name) == self.name:
                return scratch
        return None

    def _find_cifar(self, scratch: Path) -> Path | None:
        if (self.home / self.dataset.base_folder).is_dir():
            return self.home
        if check_integrity(archive := self.home / self.dataset.filename, self.dataset.tgz_md5):
            extract_archive(archive, scratch)
            return scratch
        return None


def _unpack(file: Path, target: Path) -> None:
    try:
        with (gzip.open if file.suffix == ".gz" else open)(file, "rb") as stream:
            target.write_bytes(stream.read())
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise OSError(f"{file} is damaged: {error}") from error
