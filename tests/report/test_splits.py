"""Test rows together with identifiers, groups, vectors, pictures and predictions."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from sklearn.linear_model import LogisticRegression

from sklearn_classhard import make_report
from sklearn_classhard.datasets import load_predictions, load_source, make_dataset

pytestmark = pytest.mark.usefixtures("without_maps")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def noise(n_rows, seed=0):
    """Rows that are sorted by class, and say nothing else about it."""
    table = pd.DataFrame(np.random.default_rng(seed).normal(size=(n_rows, 2)), columns=["u", "v"])
    return table.assign(label=np.repeat(list("abc"), n_rows // 3))


def load_two(training, test):
    training.to_csv("train.csv", index=False)
    test.to_csv("test.csv", index=False)
    return load_source("train.csv", test="test.csv")


def write_pictures(split, n_rows):
    Path(split).mkdir()
    table = pd.DataFrame({"image": [f"{row}.png" for row in range(n_rows)]})
    rng = np.random.default_rng(n_rows)
    for name in table["image"]:
        Image.fromarray(rng.integers(256, size=(8, 8), dtype=np.uint8)).save(f"{split}/{name}")
    return table.assign(label=table.index % 2)


@pytest.mark.parametrize("is_one_table", [False, True])
def test_each_split_gets_the_pictures_of_its_own_folder(is_one_table):
    tables = {split: write_pictures(split, n) for split, n in (("train", 12), ("test", 8))}
    if is_one_table:
        pd.concat(tables, names=["split"]).reset_index("split").to_csv("all.csv", index=False)
    source = load_source("all.csv") if is_one_table else load_two(*tables.values())
    assert {path.parent.name for path in source.pictures} == {"train"}
    assert {path.parent.name for path in source.test_source.pictures} == {"test"}


def test_a_table_of_vectors_and_paths_shows_the_pictures():
    table = write_pictures("photos", 30)
    table["vector"] = list(np.random.default_rng(0).normal(9 * table[["label"]], size=(30, 3)))
    table.to_json("all.jsonl", orient="records", lines=True)
    report = make_report(load_source("all.jsonl"), quick=True)
    assert report.classes["accuracy"].min() == 1
    assert "data:image/webp" in report.html


@pytest.mark.parametrize("name", ["index", "No", "id"])
def test_a_counter_that_starts_anew_is_an_identifier(name):
    parts = (noise(90, seed).rename_axis(name).reset_index() for seed in (0, 1))
    assert list(load_two(*parts).X) == ["u", "v"]


@pytest.mark.parametrize("has_column", [False, True])
def test_a_counter_with_gaps_in_each_split_is_an_identifier(has_column):
    table = noise(150).assign(sample=range(150))
    is_test = np.random.default_rng(0).random(150) < 0.3
    if has_column:
        table["split"] = np.where(is_test, "test", "train")
        report = make_report(table, "label", quick=True)
    else:
        report = make_report(table[~is_test], "label", X_val=table[is_test], quick=True)
    assert "guessing" in report.alarms
    assert "leak" not in report.alarms


def test_groups_are_shared_whatever_their_type():
    table = noise(150).assign(patient=np.arange(150) // 5)
    training, test = table.drop(index=range(0, 150, 10)), table[::10].astype({"patient": float})
    report = make_report(training, "label", X_val=test, groups="patient", quick=True)
    assert "groups" in report.alarms


def test_vectors_follow_the_input_even_if_it_starts_without_labels():
    training = noise(60)
    training.loc[:14, "label"] = ""
    dataset = make_dataset(load_two(training, noise(12, 1)), vectors=np.arange(72.0)[:, None])
    assert_array_equal(dataset.training.vectors.ravel(), np.arange(15, 60))
    assert_array_equal(dataset.test.vectors.ravel(), np.arange(60, 72))


def test_a_fitted_model_gets_the_vectors_that_it_was_fitted_on():
    table, is_test = noise(90), np.arange(90) % 3 == 0
    vectors = np.random.default_rng(1).normal(9 * pd.get_dummies(table["label"]).iloc[:, :2])
    model = LogisticRegression().fit(vectors[~is_test], table["label"][~is_test])
    stacked = np.r_[vectors[~is_test], vectors[is_test]]
    report = make_report(
        table[~is_test], "label", X_val=table[is_test], embedding=stacked, model=model
    )
    assert report.classes["accuracy"].min() == 1


def test_predictions_for_both_splits_are_scored_on_the_test_rows():
    table = noise(90).assign(id=[f"r{row}" for row in range(90)]).sample(frac=1, random_state=0)
    source = load_two(table[:60], table[60:])
    table.rename(columns={"label": "prediction"})[["id", "prediction"]].to_csv("p.csv", index=False)
    assert_array_equal(load_predictions("p.csv", source), table["label"][60:])


def test_row_numbers_outweigh_a_column_that_repeats():
    table = noise(60).assign(patient=np.arange(60) // 6, label=list("abc") * 20)
    table.to_csv("all.csv", index=False)
    lines = table[["patient"]].assign(row=table.index, prediction=table["label"])
    lines[::-1].sort_values("patient", kind="stable").to_csv("p.csv", index=False)
    source = load_source("all.csv", groups="patient")
    assert_array_equal(load_predictions("p.csv", source), source.y)


def test_predictions_are_matched_with_a_series_of_test_texts():
    table = noise(90).sample(frac=1, random_state=0)
    texts, y = "a text about the number " + table["u"].astype(str), table["label"]
    report = make_report(
        texts[:60], y[:60], X_val=texts[60:], y_val=y[60:], predictions=y[60:].sort_index()
    )
    assert report.classes["accuracy"].min() == 1


def test_test_rows_of_one_class_are_named_as_the_cause():
    with pytest.raises(ValueError, match="All test rows that can be scored are of the class 'a'"):
        make_report(noise(60), "label", X_val=noise(30, 1)[:10], predictions=["a"] * 10)


def test_test_arrays_keep_labels_without_a_name_and_may_be_validation_rows():
    X, y = np.arange(12.0).reshape(6, 2), np.arange(6) % 3
    np.savez("train.npz", X=X, y=y, X_val=X[:2], y_val=y[:2], class_names=list("abc"))
    np.savez("test.npz", X=X[:3], y=[0, 1, -1])
    assert load_source("train.npz", test="test.npz").test[1].tolist() == ["a", "b", "-1"]
    assert load_source("train.npz").test[1].tolist() == ["a", "b"]


@pytest.mark.parametrize("is_file", [False, True])
def test_a_counter_that_starts_anew_in_each_marked_split_is_an_identifier(is_file):
    parts = noise(90).assign(split="train"), noise(60, 1).assign(split="test")
    table = pd.concat(parts).reset_index()
    table.to_csv("all.csv", index=False)
    report = make_report(*([load_source("all.csv")] if is_file else [table, "label"]), quick=True)
    assert "guessing" in report.alarms


def test_validation_rows_are_set_aside_beside_a_file_of_test_rows():
    training = noise(90).assign(split=["train", "train", "val"] * 30)
    source = load_two(training, noise(30, 1).assign(split="test"))
    assert (len(source.y), len(source.test[1])) == (60, 30)


def test_a_folder_is_not_chosen_for_a_word_in_its_name():
    write_pictures("train_masks", 8)
    write_pictures("images", 8).to_csv("train.csv", index=False)
    with pytest.raises(ValueError, match="may be in"):
        load_source("train.csv")


def test_test_pictures_come_from_their_folder_before_the_tables():
    training, test = write_pictures("all", 12), write_pictures("all/test", 8)
    training.to_csv("all/train.csv", index=False)
    test.to_csv("all/test.csv", index=False)
    source = load_source("all/train.csv", test="all/test.csv")
    assert {path.parent.name for path in source.test_source.pictures} == {"test"}
