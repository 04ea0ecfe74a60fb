"""All that release 0.4.0 stored opens whole."""

import json
import shutil
from functools import partial

import numpy as np
import pandas as pd
import pytest
from llvmlite.binding import get_host_cpu_name
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info

from sklearn_classhard import make_report
from sklearn_classhard._data import LabeledData
from sklearn_classhard._evaluation import _training_run
from sklearn_classhard._evaluation._migration import _samples
from sklearn_classhard.datasets import load_source
from sklearn_classhard.embedding import PretrainedImages
from sklearn_classhard.embedding._pretrained import PretrainedTexts
from sklearn_classhard.exceptions import CheckpointError
from tests.stored import definitions
from tests.stored.definitions import STORED, accuracies, run
from tests.training.conftest import members, trained  # noqa: F401
from tests.training.runs import contents

ACCURACIES = json.loads((STORED / "accuracies.json").read_text())
NOTE = "keeps the rows, features and labels that it started with"


@pytest.fixture(autouse=True)
def decimal_mark(request, monkeypatch):
    """Today's reading asks whether 1.200 has decimals. The run's own reading must win over this."""
    if "thousands" in request.node.name:
        monkeypatch.setattr(definitions, "load_source", partial(load_source, decimal=","))


def copy_run(name, tmp_path):
    # These runs are known by a digest of matrix products, whose last bits depend on the machine.
    # The release that stored them would have refused them on another one too.
    kernels = {(pool.get("architecture"), pool["version"]) for pool in threadpool_info()}
    is_alike = get_host_cpu_name() == "znver5" and ("Haswell", "0.3.31.188.0") in kernels
    if name in ("texts", "image_folder") and not is_alike:
        pytest.skip("was stored with another processor or BLAS")
    return shutil.copytree(STORED / "checkpoints" / name, tmp_path / "run")


def expected(name, n_members):
    stored = ACCURACIES[name][str(n_members)]
    # Hugging Face's -1 means that a row has no label, so those rows are no longer scored.
    return pytest.approx({label: value for label, value in stored.items() if label != "-1"})


@pytest.mark.parametrize("name", definitions.RUNS)
def test_a_run_resumes_and_then_grows_by_itself(name, tmp_path, monkeypatch, members):  # noqa: F811
    folder = copy_run(name, tmp_path)
    assert accuracies(run(name, tmp_path, checkpoint=folder)) == expected(name, 1)
    assert bool(members) == (name in definitions.STOPPED)

    members.clear()
    monkeypatch.setattr(_training_run, "recover_training_set", None)
    assert accuracies(run(name, tmp_path, checkpoint=folder, n_estimators=2)) == expected(name, 2)
    assert members == {1}
    assert len(list(folder.glob("inputs-*"))) == 1


@pytest.mark.parametrize(("name", "differs"), [("kilograms", True), ("vectors", False)])
def test_the_page_says_if_today_would_train_on_other_rows(name, differs, tmp_path):
    folder = copy_run(name, tmp_path)
    for _ in ("before", "after migration"):
        assert (NOTE in run(name, tmp_path, checkpoint=folder).html) == differs


def change_a_cell(name, folder, monkeypatch):
    """Make the definitions give data in which one value, text or image is another."""
    blobs, texts, vectors = definitions.blobs, definitions.texts(), definitions.vectors()

    def other_blobs(*args, **options):
        X, codes = blobs(*args, **options)
        X.loc[20, "a"] += 2
        return X, codes

    def read_changed(path, **options):
        if path.is_dir():
            path = shutil.copytree(path, folder / "pictures")
            shutil.copy(path / "ash" / "00.png", path / "ash" / "06.png")
        else:
            cells = pd.read_csv(path, sep=";" if name == "thousands" else ",", dtype=str)
            cells.iloc[20, 0] = cells.iloc[21, 0]
            cells.to_csv(path, sep=";" if name == "thousands" else ",", index=False)
        return read(path, **options)

    read = definitions.load_source
    texts[0][20], vectors[20, 0] = "Another sentence about the oven", 9
    monkeypatch.setattr(definitions, "blobs", other_blobs)
    monkeypatch.setattr(definitions, "texts", lambda: texts)
    monkeypatch.setattr(definitions, "vectors", lambda: vectors)
    if name in ("thousands", "found_groups", "image_folder"):
        monkeypatch.setattr(definitions, "load_source", read_changed)


@pytest.mark.parametrize("name", definitions.RUNS)
def test_a_changed_cell_is_refused(name, tmp_path, monkeypatch):
    folder = copy_run(name, tmp_path)
    before = contents(folder)
    change_a_cell(name, tmp_path, monkeypatch)
    with pytest.raises(CheckpointError, match="differs in 'X'"):
        run(name, tmp_path, checkpoint=folder)
    assert contents(folder) == before


def test_a_table_of_paths_gives_the_rows_of_their_folder(tmp_path):
    files = sorted(definitions.IMAGE_FOLDER.glob("*/*.png"))
    listed = pd.DataFrame({"path": files, "label": [file.parent.name for file in files]})
    listed.to_csv(tmp_path / "listed.csv", index=False)
    options = {"checkpoint": copy_run("image_folder", tmp_path), "n_estimators": 1, "device": "cpu"}
    report = make_report(load_source(tmp_path / "listed.csv"), **options)
    assert accuracies(report) == expected("image_folder", 1)


def test_a_run_that_is_refused_for_its_seed_alone_says_so_and_is_not_migrated(tmp_path):
    folder = copy_run("vowels", tmp_path)
    before = contents(folder)
    with pytest.raises(CheckpointError, match="resumes with random_state=0"):
        run("vowels", tmp_path, checkpoint=folder, random_state=1)
    assert contents(folder) == before


def test_found_groups_are_recovered_without_the_search(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "sklearn_classhard._evaluation._planning.find_dependence", lambda *args: None
    )
    report = run("found_groups", tmp_path, checkpoint=copy_run("found_groups", tmp_path))
    assert accuracies(report) == expected("found_groups", 1)


@pytest.mark.parametrize("extra_copies", [[], [20, 40]])
def test_left_out_rows_are_recovered_whatever_counts_as_a_copy(extra_copies, tmp_path, monkeypatch):
    def find_others(training, test):
        return np.isin(np.arange(len(training)), extra_copies), np.full(len(test), -1)

    # Without the list of equal rows, the copies are known only by their distance and their number.
    rank = _samples._rank_by_likeness
    monkeypatch.setattr(_samples, "_rank_by_likeness", lambda *args: list(rank(*args))[2:])
    monkeypatch.setattr(LabeledData, "find_copies_in", find_others)
    report = run("given_groups", tmp_path, checkpoint=copy_run("given_groups", tmp_path))
    # The report itself leaves out the test rows that it takes for copies of trained ones.
    assert report.analysis.ensemble.class_accuracy_.to_dict() == expected("given_groups", 1)


def test_stored_folds_that_part_todays_copies_raise_the_alarm(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "sklearn_classhard._data._labeled.find_copies", lambda X, *args: np.arange(len(X)) // 2
    )
    report = run("vectors", tmp_path, checkpoint=copy_run("vectors", tmp_path))
    assert "keeps the folds" in report.alarms["folds"]


@pytest.mark.parametrize("name", definitions.CORRECTED)
def test_corrections_apply(name, tmp_path):
    stored = json.loads((STORED / "corrected_labels.json").read_text())[name]
    found = definitions.corrected_labels(name, tmp_path)
    if name == "vowels":  # today their case tells the classes apart
        found, stored = ([label.lower() for label in each] for each in (found, stored))
    assert found == stored


@pytest.mark.parametrize("name", definitions.RESULTS)
def test_a_result_folder_is_recognised_and_replaced(name, tmp_path):
    out = shutil.copytree(STORED / name, tmp_path / "out")
    before = {path.name: path.stat().st_ino for path in out.iterdir()}
    assert definitions.run_command(name, tmp_path, out) == 0
    assert all((out / file).stat().st_ino != inode for file, inode in before.items())


def test_the_cache_is_read(feature_cache):
    shutil.copytree(STORED / "cache", feature_cache)
    model, (texts, labels) = definitions.MODEL_FOLDER, definitions.texts()
    found = PretrainedTexts(model).transform(np.array(texts, object))
    assert_array_equal(found, definitions.vectors(60))
    files = sorted(definitions.IMAGE_FOLDER.glob("*/*.png"), key=lambda path: path.name)
    assert_array_equal(PretrainedImages(model).transform(files), definitions.vectors(30))
    # The key of image 3 ignored its orientation, so that entry may be another image's.
    upright = [row for row in range(30) if row != 3]
    pictures = [definitions.images()[0][row] for row in upright]
    found = PretrainedImages(model).transform(pictures)
    assert_array_equal(found, definitions.vectors(30)[upright])
    assert len(make_report(texts, labels, embedding=model, quick=True).classes) == 3
