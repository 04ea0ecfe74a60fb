"""What a report concludes from the ways in which users prepare their rows, folds and models."""

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import RandomOverSampler
from scipy.signal import lfilter
from scipy.special import expit
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.model_selection import (
    FixedThresholdClassifier,
    KFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
    train_test_split,
)
from sklearn.tree import DecisionTreeClassifier

from sklearn_classhard import ClassBiasForecaster, RecallBalancer, make_report, suspect_labels

pytestmark = pytest.mark.usefixtures("without_maps")


def gaussians(n_rows, shares=(0.75, 0.25), gap=1.2, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), n_rows, p=shares)
    width = max(6, len(shares))
    return rng.normal(size=(n_rows, width)) + gap * np.eye(len(shares), width)[y], y


@pytest.mark.parametrize("cv", [2, TimeSeriesSplit(5), ShuffleSplit(1, random_state=0)])
def test_the_learning_curves_are_measured_in_the_usual_folds_whatever_the_users(cv):
    X, y = gaussians(600, [1 / 3] * 3, gap=2)
    usual, own = (make_report(X, y, quick=True, cv=each).diagnosis for each in (None, cv))
    assert own.learning_curves_["factor"].tolist() == usual.learning_curves_["factor"].tolist()
    assert "few_rows" not in own.causes_["cause"].tolist()
    assert "collect" not in own.actions_["action"].tolist()


def test_folds_that_hold_out_a_whole_class_are_the_cause():
    X, y = gaussians(600, [0.45, 0.1, 0.45], gap=4)
    X, y = X[np.argsort(y)], np.sort(y)
    cause = make_report(X, y, quick=True, cv=KFold(5)).diagnosis.causes_.loc[1]
    assert (cause["cause"], cause["recall"]) == ("shift", 0)
    assert "in those of cv" in cause["evidence"]
    alarm = make_report(*load_iris(return_X_y=True), quick=True, cv=KFold(3)).alarms["guessing"]
    assert "does not carry over to the folds of cv" in alarm


@pytest.mark.parametrize("threshold", [0.25, 0.7])
def test_balancing_is_measured_against_the_models_own_threshold(threshold):
    (X, y), (X_val, y_val) = gaussians(1000), gaussians(4000, seed=1)
    model = FixedThresholdClassifier(LogisticRegression(), threshold=threshold).fit(X, y)
    effects = make_report(X, y, X_val=X_val, y_val=y_val, model=model).diagnosis.effects_
    balanced = RecallBalancer(FrozenEstimator(model)).fit(X_val, y_val)
    before, after = (recall_score(y_val, each.predict(X_val)) for each in (model, balanced))
    assert ("balance" in effects.index) == (after > before)
    if after > before:
        assert effects.at["balance", 1] == pytest.approx(after - before, abs=0.05)


def test_a_weak_model_is_blamed_although_no_small_class_shows_it_alone():
    X, y = gaussians(750, [1 / 25] * 25, gap=3)
    causes = make_report(X, y, model=DecisionTreeClassifier(random_state=0)).classes["cause"]
    assert np.sum(causes == "model") > 2 * np.sum(causes == "overlap")


def test_a_model_is_no_worse_than_itself_where_a_class_has_no_test_rows():
    (X, y), (X_val, y_val) = (gaussians(1500, [1 / 3] * 3, seed=seed) for seed in (0, 1))
    own = ClassBiasForecaster(random_state=0).fit(X, y, X_val, y_val).proba_val_
    X_val, y_val, own = (each[y_val < 2] for each in (X_val, y_val, own))
    diagnosis = make_report(X, y, X_val=X_val, y_val=y_val, predictions=own).diagnosis
    assert not diagnosis.causes_["model"].any()


@pytest.mark.parametrize("shares", [(0.7, 0.3), (0.88, 0.12)])
def test_oversampling_before_a_random_split_is_no_shift(shares):
    X, y = RandomOverSampler(random_state=0).fit_resample(*gaussians(3000, shares))
    X, X_val, y, y_val = train_test_split(X, y, random_state=0)
    report = make_report(X, y, X_val=X_val, y_val=y_val, quick=True)
    assert not report.diagnosis.causes_["shift"].any()


def test_a_fitted_model_is_not_scored_on_a_handful_of_a_classs_test_rows():
    X, y = RandomOverSampler(random_state=0).fit_resample(*gaussians(1500, (0.84, 0.16)))
    X, X_val, y, y_val = train_test_split(X, y, random_state=0)
    model = RandomForestClassifier(10, random_state=0).fit(X, y)
    report = make_report(X, y, X_val=X_val, y_val=y_val, model=model)
    assert report.classes["n_scored"].sum() == len(y_val)
    assert "So are the figures below" in report.alarms["test_copies"]


@pytest.mark.parametrize("has_model", [False, True])
def test_repeating_a_rare_class_changes_no_verdict_on_the_labels(has_model):
    X, y = gaussians(1500, (0.85, 0.15), gap=2.5)
    y[:75] = 1 - y[:75]
    proba = cross_val_predict(LogisticRegression(), X, y, method="predict_proba")

    def list_suspects(rows):
        table = suspect_labels(X[rows], y[rows], proba=proba[rows] if has_model else None)
        return set(rows[table.query("suspect").index])

    once = list_suspects(np.arange(1500))
    repeated = list_suspects(np.r_[np.arange(1500), np.tile(np.flatnonzero(y), 4)])
    assert len(once ^ repeated) < 0.1 * len(once)


@pytest.mark.parametrize("is_in_sample", [False, True])
def test_predictions_for_rows_that_the_model_has_seen_are_questioned(is_in_sample):
    X, y = gaussians(600)
    model = RandomForestClassifier(30, random_state=0)
    proba = cross_val_predict(model, X, y, method="predict_proba")
    report = make_report(
        X, y, predictions=model.fit(X, y).predict_proba(X) if is_in_sample else proba
    )
    assert ("not trained on the row" in report.alarms.get("folds", "")) == is_in_sample
    assert ("hides wrong labels" in report.findings["Which labels look wrong"]) == is_in_sample


def test_the_intervals_of_later_test_rows_count_stretches_of_time():
    rng = np.random.default_rng(0)
    seen, unseen = lfilter([0.2], [1, -0.98], rng.normal(size=(2, 3000)))
    X, y = pd.DataFrame({"seen": seen, "t": np.arange(3000)}), seen + unseen > 0
    rows = {"X": X[:2000], "y": y[:2000], "X_val": X[2000:], "y_val": y[2000:]}
    first = make_report(**rows, time="t", quick=True).classes.iloc[0]
    by_rows = 4 * np.sqrt(first["accuracy"] * (1 - first["accuracy"]) / first["n_scored"])
    assert first["accuracy_high"] - first["accuracy_low"] > 2 * by_rows


def test_the_advice_asks_for_no_probabilities_that_the_user_never_had():
    X, y = gaussians(500, [1 / 12] * 12, gap=2)
    X = np.c_[X, np.random.default_rng(1).normal(size=(500, 60))]
    report = make_report(X, y, model=LogisticRegression(C=0.01))
    code = report.diagnosis.actions_.set_index("action").at["collect", "code"]
    assert eval(code, {"report": report}).sum() == 250


def test_a_decision_function_is_read_as_logits():
    X, y = gaussians(400)
    scores = cross_val_predict(LogisticRegression(), X, y, method="decision_function")
    found, expected = (make_report(X, y, predictions=each) for each in (scores, expit(scores)))
    pd.testing.assert_frame_equal(found.classes, expected.classes)
