import gzip
import pickle
import struct
from urllib.error import URLError

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits
from torchvision import datasets

from sklearn_classhard.datasets import load_dataset

IMAGES = np.random.default_rng(0).integers(0, 256, (32, 28, 28), dtype=np.uint8)
LABELS = np.arange(32, dtype=np.uint8) % 10


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    def refuse(*args, **kwargs):
        raise URLError("no network")

    for module in (datasets.mnist, datasets.cifar):
        monkeypatch.setattr(module, "download_and_extract_archive", refuse)


def write_idx(folder, suffix="", labels=LABELS):
    folder.mkdir(parents=True, exist_ok=True)
    for prefix, rows in [("train", slice(20)), ("t10k", slice(20, None))]:
        for kind, array in [("images-idx3", IMAGES[rows]), ("labels-idx1", labels[rows])]:
            content = struct.pack(f">{array.ndim + 1}i", 0x800 + array.ndim, *array.shape)
            content += array.tobytes()
            path = folder / f"{prefix}-{kind}-ubyte{suffix}"
            path.write_bytes(gzip.compress(content) if suffix else content)


def test_digits():
    X, y = load_dataset("digits", return_X_y=True)
    assert_array_equal(X, load_digits().data)
    assert_array_equal(y, load_digits().target)


@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize(
    ("name", "folder", "first_class"),
    [("MNIST", "MNIST/raw", "0"), ("kmnist", "KMNIST", "o"), ("Fashion-MNIST", ".", "T-shirt/top")],
)
def test_idx_files_on_disk_are_read_and_left_alone(name, folder, first_class, suffix, tmp_path):
    write_idx(tmp_path / folder, suffix)
    before = sorted(tmp_path.rglob("*"))
    for split, rows in [("train", slice(20)), ("test", slice(20, None)), ("all", slice(None))]:
        found = load_dataset(name, data_home=str(tmp_path), split=split)
        assert_array_equal(found.images, IMAGES[rows])
        assert_array_equal(found.data, IMAGES[rows].reshape(-1, 784))
        assert_array_equal(found.target, LABELS[rows])
    assert found.target_names[0] == first_class
    assert sorted(tmp_path.rglob("*")) == before


def test_another_sets_files_of_the_same_name_are_not_taken(tmp_path):
    labels = LABELS.copy()
    labels[20:30] = [7, 2, 1, 0, 4, 1, 4, 9, 5, 9]  # how MNIST's test labels begin
    write_idx(tmp_path, labels=labels)
    assert len(load_dataset("mnist", data_home=tmp_path).target) == 20
    with pytest.raises(FileNotFoundError, match="FashionMNIST is not in"):
        load_dataset("fashion_mnist", data_home=tmp_path, download_if_missing=False)


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_a_truncated_file_is_named_as_damaged(suffix, tmp_path):
    write_idx(tmp_path, suffix)
    path = tmp_path / f"train-images-idx3-ubyte{suffix}"
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(OSError, match="is damaged"):
        load_dataset("mnist", data_home=tmp_path)


@pytest.mark.parametrize("name", ["CIFAR10", "CIFAR100"])
def test_cifar_batches_on_disk(name, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.cifar, "check_integrity", lambda *args: True)
    source = getattr(datasets, name)
    folder = tmp_path / source.base_folder
    folder.mkdir()
    rows = np.random.default_rng(0).integers(0, 256, (2, 3072), dtype=np.uint8)
    for file, _ in source.train_list + source.test_list:
        (folder / file).write_bytes(pickle.dumps({"data": rows, "labels": [1, 0]}))
    (folder / source.meta["filename"]).write_bytes(pickle.dumps({source.meta["key"]: ["p", "q"]}))
    found = load_dataset(name, data_home=tmp_path, split="test")
    assert_array_equal(found.images, rows.reshape(2, 3, 32, 32).transpose(0, 2, 3, 1))
    assert found.target_names[found.target].tolist() == ["q", "p"]


def test_an_npz_file(tmp_path):
    np.savez(tmp_path / "cifar10.npz", X_train=IMAGES, y_train=LABELS)
    found = load_dataset("cifar-10", data_home=tmp_path)
    assert_array_equal(found.images, IMAGES)
    assert found.target_names[3] == "cat"
    with pytest.raises(ValueError, match="lacks 'X_test', 'y_test'"):
        load_dataset("cifar10", data_home=tmp_path, split="all")


def test_missing_files_are_downloaded(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.KMNIST, "download", lambda _: write_idx(tmp_path / "KMNIST/raw"))
    assert_array_equal(load_dataset("kmnist", data_home=tmp_path).images, IMAGES[:20])


@pytest.mark.parametrize("name", ["mnist", "cifar100"])
def test_a_failed_download_names_the_folder(name, tmp_path):
    with pytest.raises(OSError, match=f"could not be downloaded to .*{tmp_path.name}.*no network"):
        load_dataset(name, data_home=tmp_path)


def test_unknown_names_and_splits():
    with pytest.raises(ValueError, match="'fashion_mnist'"):
        load_dataset("imagenet")
    with pytest.raises(ValueError, match="no test split"):
        load_dataset("digits", split="test")
