"""What a report concludes where the training rows vouch for test rows, or some are made up."""

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from sklearn.linear_model import LogisticRegression

from sklearn_classhard import make_report

pytestmark = pytest.mark.usefixtures("without_maps")


def visits(n_each):
    """Return the training and the test part of a random split of patients' visits."""
    rng = np.random.default_rng(0)
    patients = np.arange(1200) // n_each
    X = rng.normal(size=(1200, 8))[patients] + 0.3 * rng.normal(size=(1200, 8))
    table = pd.DataFrame(X).add_prefix("x").assign(patient=patients, y=X[:, 0] * X[:, 1] > 0)
    is_test = rng.random(1200) < 0.25
    return table[~is_test], table[is_test]


@pytest.mark.parametrize(("n_each", "is_on_test"), [(2, True), (10, False), (40, False)])
def test_test_rows_that_would_cost_most_of_the_training_rows_are_not_scored(n_each, is_on_test):
    training, test = visits(n_each)
    report = make_report(training, "y", X_val=test, groups="patient", quick=True)
    assert report.classes["n_scored"].sum() == len(test if is_on_test else training)
    assert ("do not use the test rows" in report.alarms["groups"]) != is_on_test


@pytest.mark.parametrize("n_each", [10, 40])
def test_a_model_that_has_seen_the_groups_is_set_beside_a_forecast_that_has_too(n_each):
    training, test = visits(n_each)
    test = test[test["patient"].isin(training["patient"])]
    guesses = test["y"] ^ (np.random.default_rng(1).random(len(test)) < 0.3)
    report = make_report(training, "y", X_val=test, groups="patient", predictions=guesses)
    assert set(report.classes["cause"]) == {"model"}
    assert report.findings["What to try"].startswith("(1) Split the rows again")
    assert "What is missing" not in report.findings


def overlapping(seed, n_rare=120, gap=0.25):
    """Return two classes that overlap. Two columns are flags, which SMOTE turns into fractions."""
    y = np.repeat([0, 1], [800, n_rare])
    X = np.random.default_rng(seed).normal(size=(len(y), 12)) + gap * y[:, None]
    return np.c_[X, X[:, :2] > 0], y


def test_real_test_rows_are_no_shift_from_training_rows_that_are_mostly_made_up():
    X, y = SMOTE(random_state=0).fit_resample(*overlapping(0))
    X_val, y_val = overlapping(1)
    report = make_report(X, y, X_val=X_val, y_val=y_val, quick=True)
    assert report.classes.at[1, "cause"] == "overlap"
    assert "How the test rows differ" not in report.findings


def test_a_real_row_does_not_get_the_answer_of_a_made_up_near_copy():
    rng = np.random.default_rng(0)
    X, y = rng.integers(2, size=(920, 30)) * 1.0, np.repeat([0, 1], [800, 120])
    X[:, :4] = rng.normal(size=(920, 4))
    report = make_report(*SMOTE(random_state=0).fit_resample(X, y), quick=True)
    assert "made-up rows hide it" in report.alarms["guessing"]
    assert report.classes["accuracy"].mean() < 0.55


def test_rows_that_were_made_up_before_the_split_are_known_by_parents_among_the_test_rows():
    X, y = SMOTE(random_state=0).fit_resample(*overlapping(0, n_rare=200))
    is_test = np.random.default_rng(0).random(len(y)) < 0.3
    report = make_report(X[~is_test], y[~is_test], X_val=X[is_test], y_val=y[is_test], quick=True)
    is_made_up = (np.arange(len(y)) >= 1000)[~is_test]
    assert np.mean(report.samples["made_up"] == is_made_up) > 0.99
    assert not report.diagnosis.causes_["shift"].any()


def test_made_up_rows_make_no_suspects_of_real_ones():
    X, y = SMOTE(random_state=0).fit_resample(*overlapping(1))
    report = make_report(X, y, quick=True)
    is_made_up = np.arange(len(y)) >= 920
    assert np.mean(report.samples["made_up"] == is_made_up) > 0.99
    assert not report.samples["suspect"].any()
    assert report.samples["suspicion"].isna().equals(report.samples["made_up"])
    assert list(report.alarms) == ["interpolated"]
    assert "RecallBalancer(" not in report.findings["What to try"]


@pytest.mark.parametrize("options", [{"quick": True}, {"model": LogisticRegression()}])
def test_made_up_rows_do_not_count_among_the_rows_of_a_class(options):
    X, y = SMOTE(random_state=0).fit_resample(*overlapping(0, n_rare=15, gap=0.8))
    causes = make_report(X, y, **options).diagnosis.causes_
    assert "It has only 15 distinct training rows" in causes.at[1, "evidence"]
