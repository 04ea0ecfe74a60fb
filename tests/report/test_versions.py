"""Augmented rows, which are too far apart to be copies, and still vouch for each other."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, make_blobs, make_moons

from sklearn_classhard import ClassBiasForecaster, make_report
from sklearn_classhard._evaluation import Features, make_plan
from sklearn_classhard.datasets import make_dataset

pytestmark = pytest.mark.usefixtures("without_maps")


def plan_for(X, y):
    dataset = make_dataset(X, y)
    return make_plan(dataset, Features.choose(dataset, "auto", 0, "cpu"))


def augmented(kind, n_versions):
    """Return shuffled versions of 300 rows with little to learn, and each one's original."""
    rng = np.random.default_rng(0)
    y, originals = np.arange(300) % 2, rng.permutation(300 * n_versions) % 300
    if kind == "table":
        X = (rng.normal(size=(300, 10)) + 0.4 * y[:, None])[originals]
        return X + 0.2 * rng.normal(size=X.shape), y[originals], originals
    vocabulary = np.array(["".join(rng.choice(list("abcdefghij"), 6)) for _ in range(900)])
    words = vocabulary[rng.integers(600, size=(300, 14)) + 40 * y[:, None]]
    texts = [" ".join(row[rng.random(14) > 0.15]) for row in words[originals]]
    return texts, y[originals], originals


@pytest.mark.parametrize("kind", ["table", "texts"])
@pytest.mark.parametrize("n_versions", [2, 4])
def test_versions_are_held_out_as_if_their_groups_were_given(kind, n_versions):
    X, y, originals = augmented(kind, n_versions)
    report = make_report(X, y, quick=True)
    expected = ClassBiasForecaster().fit(X, y, groups=originals).class_accuracy_.mean()
    assert "augmented versions" in report.alarms["groups"]
    assert report.classes["accuracy"].mean() == pytest.approx(expected, abs=0.06)


def test_the_order_of_the_rows_changes_no_group():
    X, y, _ = augmented("table", 3)
    forward, backward = plan_for(X, y).training.groups, plan_for(X[::-1], y[::-1]).training.groups
    assert len(set(zip(forward, backward[::-1], strict=True))) == len(set(forward))


def test_test_rows_are_no_shift_from_augmented_training_rows():
    X, y, _ = augmented("table", 4)
    y_val = np.arange(400) % 2
    X_val = np.random.default_rng(1).normal(size=(400, 10)) + 0.4 * y_val[:, None]
    report = make_report(X, y, X_val=X_val, y_val=y_val, quick=True)
    assert report.classes["n_scored"].sum() == 400
    assert "shift" not in report.classes["cause"].tolist()


def stripes():
    X = np.random.default_rng(0).random((300, 1))
    return X, (30 * X[:, 0]).astype(int) % 2


@pytest.mark.parametrize(
    "make",
    [
        lambda: make_blobs(200, 10, centers=40, random_state=0),
        lambda: make_moons(500, noise=0.15, random_state=0),
        lambda: load_digits(return_X_y=True),
        stripes,
    ],
    ids=["small classes", "moons", "digits", "stripes"],
)
def test_distinct_rows_are_no_versions(make):
    assert plan_for(*make()).trial is None


def test_groups_that_a_column_gives_come_before_likeness():
    X, y, originals = augmented("table", 4)
    table = pd.DataFrame(X).add_prefix("x").assign(patient=originals // 3)
    assert plan_for(table, y).trial.candidate.column == "patient"


@pytest.mark.parametrize("is_shared", [False, True])
def test_only_keeping_a_column_that_the_versions_share_lets_them_vouch(is_shared):
    X, y, originals = augmented("table", 3)
    flags = np.random.default_rng(1).random(len(y)) < 0.02
    table = pd.DataFrame(X).add_prefix("x").assign(kept=originals if is_shared else flags)
    assert ("groups" in make_report(table, y, keep=["kept"], quick=True).alarms) != is_shared
