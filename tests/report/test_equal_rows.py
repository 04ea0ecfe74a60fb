"""Many equal rows under several labels are no copies, and their answers show no label."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale

from sklearn_classhard import ClassBiasForecaster, ClassDiagnosis, make_report, suspect_labels
from sklearn_classhard._data import LabeledData
from tests.report.test_workflows import gaussians

pytestmark = pytest.mark.usefixtures("without_maps")


@pytest.mark.parametrize("seed", range(3))
def test_rows_that_were_filled_in_get_the_answer_that_another_model_gives_them(seed):
    X, y = load_breast_cancer(return_X_y=True)
    X = scale(X)
    X[np.random.default_rng(seed).random(len(y)) < 0.1] = 0
    expected = recall_score(y, cross_val_predict(LogisticRegression(), X, y), average=None)
    found = ClassBiasForecaster().fit(X, y).class_accuracy_
    assert found.to_numpy() == pytest.approx(expected, abs=0.04)


def test_black_images_are_a_subgroup_and_no_suspects():
    digits = load_digits(n_class=4)
    is_black = np.random.default_rng(0).random(len(digits.target)) < 0.12
    report = make_report(digits.images * ~is_black[:, None, None], digits.target, quick=True)
    assert not report.samples["suspect"].any()
    assert report.diagnosis.causes_["cause"].iloc[0] == "subgroup"
    assert "that are blank or filled in alike" in report.findings["Why they are hard"]
    assert report.findings["Which rows are copies"].startswith(f"{is_black.sum()} rows")


def test_empty_texts_are_blank_in_any_order():
    rng = np.random.default_rng(0)
    texts = np.array([f"text number {n}" if n % 10 else "" for n in range(300)], object)
    y, order = rng.integers(3, size=300), rng.permutation(300)
    data = LabeledData(texts[order], y[order])
    assert data.is_blank.tolist() == (texts[order] == "").tolist()
    assert len(set(data.copies[data.is_blank])) == 30


def test_repeats_of_one_label_and_the_labels_of_several_people_stay_copies():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 5)), rng.integers(3, size=200)
    rows = np.r_[np.arange(200), np.zeros(30, int)]
    oversampled = LabeledData(X[rows], y[rows])
    voted = LabeledData(np.repeat(X[:40], 20, axis=0), rng.integers(3, size=800))
    assert not oversampled.is_blank.any()
    assert not voted.is_blank.any()
    assert (oversampled.copies.max(), voted.copies.max()) == (199, 39)


def test_a_few_wrong_labels_on_a_common_row_are_suspects():
    X, y = gaussians(1000, [0.7, 0.3], gap=6)
    X[:120], y[:120] = X[np.argmin(y)], np.arange(120) < 6
    assert suspect_labels(X, y).sort_index()["suspect"].iloc[:120].tolist() == list(y[:120] == 1)


def test_the_rows_beside_many_zeros_are_no_subgroup():
    X, y = gaussians(1500, [0.5, 0.5], gap=0.8)
    X[np.random.default_rng(1).random(1500) < np.where(y, 0.6, 0.25)] = 0
    assert LabeledData(X, y).is_blank.any()
    slices = ClassDiagnosis().fit(X, y).slices_
    assert slices.loc[slices["rule"].str.contains("blank"), "class"].tolist() == [0]


@pytest.mark.parametrize("model", ["auto", LogisticRegression()])
@pytest.mark.parametrize("n_flags", [1, 2])
def test_the_auc_of_a_few_flags_is_that_of_the_true_chances(n_flags, model):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(1000, n_flags))
    y = rng.random(1000) < 0.2 + 0.4 * X.mean(axis=1)
    report = make_report(X, y, model=model)
    assert not report.alarms
    expected = roc_auc_score(y, X.mean(axis=1))
    assert report.diagnosis.threshold_["auc"] == pytest.approx(expected, abs=0.02)


def test_random_labels_of_a_few_flags_are_guessed():
    n_alarms = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X, y = rng.integers(2, size=(300, 3)), rng.integers(4, size=300)
        n_alarms += "guessing" in make_report(X, y, quick=True).alarms
    assert n_alarms >= 7


def test_the_common_rows_of_a_coarse_table_are_not_blank():
    rng = np.random.default_rng(0)
    X = rng.choice(6, (1000, 1), p=[0.5, 0.3, 0.15, 0.02, 0.02, 0.01])
    assert not LabeledData(X, rng.integers(2, size=1000)).is_blank.any()


def test_the_order_of_a_table_of_counts_is_no_series():
    """The people on the Titanic, as counted by Dawson (1995)."""
    died = [0, 0, 35, 0, 0, 0, 17, 0, 118, 154, 387, 670, 4, 13, 89, 3]
    lived = [5, 11, 13, 0, 1, 13, 14, 0, 57, 14, 75, 192, 140, 80, 76, 20]
    cells = product(["no", "yes"], ["child", "adult"], ["m", "f"], ["1st", "2nd", "3rd", "crew"])
    rows = np.repeat(list(cells), died + lived, axis=0)
    table = pd.DataFrame(rows, columns=["survived", "age", "sex", "deck"])
    report = make_report(table, "survived", quick=True)
    assert not report.alarms


def test_single_words_are_equal_by_chance_unless_a_class_was_oversampled():
    rng = np.random.default_rng(0)
    numbers = rng.zipf(1.4, 1500) % 500
    words = np.array([f"w{n}x" for n in numbers], object)
    y = np.where(rng.random(1500) < 0.8, numbers % 3, rng.integers(3, size=1500))
    report = make_report(words[:1000], y[:1000], X_val=words[1000:], y_val=y[1000:], quick=True)
    assert not report.alarms
    assert report.classes["accuracy"].mean() > 0.7
    names = np.repeat([f"name{n}x" for n in range(40)], rng.integers(4, 9, 40))
    data = LabeledData(np.r_[words, names], np.r_[y, np.full(len(names), 3)])
    assert len(set(data.copies[1500:])) == 40
    assert len(set(data.copies[:1500])) == 1500


def test_a_class_that_no_category_tells_of_is_not_blamed_on_the_model():
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.integers([3, 4, 2], size=(1700, 3))).astype("category")
        y = np.where(rng.random(1700) < 0.27, 2, rng.random(1700) < 0.25 + X[0].cat.codes / 4)
        assert ClassDiagnosis().fit(X, y).causes_.loc[2, "model"] == 0
