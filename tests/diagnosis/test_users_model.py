"""What is said of a user's own model holds for weak, weighted and coarse ones too."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import recall_score, roc_curve

import sklearn_classhard as ch
from sklearn_classhard._data import LabeledData
from sklearn_classhard._outcomes import Outcome
from sklearn_classhard.diagnosis._margins import hits_at_same_cost
from sklearn_classhard.diagnosis._second_opinions import _hold_contests
from tests.diagnosis.test_diagnosis import gaussians
from tests.diagnosis.test_one_story import advised, run


def test_a_coarse_model_is_judged_on_the_line_between_its_thresholds():
    X, y = gaussians(200, 2, gap=1)
    lead = np.sign(X[:, 1] - X[:, 0])
    false, true, _ = roc_curve(y, lead)
    hits = hits_at_same_cost(np.c_[-lead, lead], y, np.array([0, 20]))
    assert hits[y == 1].mean() == pytest.approx(np.interp(20 / 200, false, true))


def test_recalls_that_no_threshold_evens_out_are_both_given():
    X, y = gaussians(300, 2, gap=2)
    is_named = X[:, 1] > 1.8
    report = ch.make_report(X, y, predictions=np.where(is_named[:, None], [0.2, 0.8], [0.7, 0.3]))
    lower, higher = sorted(recall_score(y, is_named, average=None))
    assert f"of {higher:.0%} and the other {lower:.0%}" in report.findings["Why they are hard"]


@pytest.mark.parametrize("is_weighted", [False, True])
def test_more_weight_is_not_advised_for_a_class_that_has_it(is_weighted):
    y = (np.arange(3000) % 5 == 0).astype(int)
    X = np.random.default_rng(0).normal(size=(3000, 1)) + 0.7 * y[:, None]
    proba = expit(0.7 * (X[:, 0] - 0.4) - (0 if is_weighted else np.log(4)))
    remedy = ch.ClassDiagnosis().fit(X, y, proba=proba).causes_.loc[1, "remedy"]
    assert "Find a feature" in remedy
    assert ("more weight" in remedy) != is_weighted


def test_an_overlap_does_not_deny_the_errors_that_are_the_models():
    X, y = gaussians(2000, 2, gap=0.8)
    proba = expit(X[:, 1] - X[:, 0] + X[:, 5])
    causes = ch.ClassDiagnosis().fit(X, y, proba=proba).causes_
    mixed = causes.query("cause == 'overlap' and model > 0")
    assert len(mixed)
    assert mixed["evidence"].str.contains("down to the model").all()
    assert not mixed["evidence"].str.contains("no model").any()


def test_a_shift_is_named_though_the_model_feels_it_more_than_the_forecast():
    (X, y), (X_val, y_val) = gaussians(300, 3, gap=3), gaussians(300, 3, gap=3, seed=1)
    X_val[y_val == 2, 2] -= 1.6
    proba_val = softmax(4 * X_val[:, :3] * [1, 1, 0.2] + X_val[:, 3:], axis=1)
    found = ch.ClassDiagnosis().fit(X, y, X_val=X_val, y_val=y_val, proba_val=proba_val)
    assert found.causes_.loc[2, "model"] > 0
    assert found.causes_.loc[2, "cause"] == "shift"


def test_classes_that_only_the_test_rows_mix_are_not_to_be_merged():
    (X, y), (X_val, y_val) = gaussians(), gaussians(seed=1)
    X_val[y_val == 1] += 4.0 * (np.eye(6)[0] - np.eye(6)[1])
    found = ch.ClassDiagnosis().fit(X, y, X_val=X_val, y_val=y_val)
    assert len(found.merges_) == 1
    assert "merge" not in found.actions_["action"].tolist()


def test_the_code_to_merge_also_merges_the_test_rows():
    (X, y), (X_val, y_val) = gaussians(), gaussians(seed=1)
    for rows, labels in ((X, y), (X_val, y_val)):
        rows[labels == 1] += 4.0 * (np.eye(6)[0] - np.eye(6)[1])
    action, _ = advised(ch.ClassDiagnosis().fit(X, y, X_val=X_val, y_val=y_val), "merge")
    names = run(action["code"], y=y, y_val=y_val)
    assert set(names["y"]) == set(names["y_val"])
    assert names["y_val"].nunique() == 3


def test_no_gain_is_promised_for_a_class_that_the_forecast_finds_less():
    X, y = gaussians(600, 3, gap=1.8)
    proba = softmax(X[:, :3] + 2 * X[:, 3:] + [2.2, 0, 0], axis=1)
    diagnosis = ch.ClassDiagnosis().fit(X, y, proba=proba)
    action, effects = advised(diagnosis, "change_model")
    assert diagnosis.causes_.loc[0, "cause"] == "model"
    assert effects[0] < 0
    assert sorted(action["classes"]) == [1, 2]


@pytest.mark.parametrize("has_copies", [False, True])
@pytest.mark.parametrize("has_seen_groups", [False, True])
def test_predictions_that_are_too_good_for_new_groups_are_questioned(has_seen_groups, has_copies):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(60), 6)
    y = groups % 2
    X = rng.normal(size=(60, 3))[groups] + 0.1 * rng.normal(size=(360, 3)) + y[:, None]
    if has_copies:
        X[::12] = X[1::12]
    answers = y if has_seen_groups else (X.sum(axis=1) > 2).astype(int)
    alarms = ch.make_report(X, y, groups=groups, predictions=answers).alarms
    assert ("kept each group together" in alarms.get("folds", "")) == has_seen_groups
    assert ("have copies" in alarms.get("folds", "")) == has_copies


def test_a_class_of_two_training_groups_shows_no_overlap_on_test_rows():
    def draw(seed, n_rare):
        rng, groups = np.random.default_rng(seed), np.repeat(np.arange(30 + n_rare), 40)
        y = (groups < n_rare).astype(int)
        X = rng.normal(size=(30 + n_rare, 3))[groups] + 0.2 * rng.normal(size=(len(y), 3))
        return X + 1.5 * y[:, None], y, groups + 100 * seed

    (X, y, groups), (X_val, y_val, groups_val) = draw(3, 2), draw(1, 20)
    found = ch.ClassDiagnosis().fit(
        X, y, groups=groups, X_val=X_val, y_val=y_val, groups_val=groups_val
    )
    assert "only 2 groups" in found.causes_.loc[1, "evidence"]


def test_a_random_split_of_grouped_rows_is_refused():
    X, y = gaussians(200, 2, gap=1)
    groups = np.arange(len(y)) // 8
    is_test = np.random.default_rng(0).random(len(y)) < 0.3
    test = {"X_val": X[is_test], "y_val": y[is_test], "groups_val": groups[is_test]}
    n_shared = np.isin(groups[~is_test], groups[is_test]).sum()
    with pytest.raises(ValueError, match=f"{n_shared} training rows share a group"):
        ch.ClassDiagnosis().fit(X[~is_test], y[~is_test], groups=groups[~is_test], **test)


def test_two_equally_good_models_differ_by_about_their_standard_error():
    scores = []
    for seed in range(150):
        rng, y = np.random.default_rng(seed), np.repeat([0, 1], [1350, 150])
        shared = 2 * y + 0.7 * rng.normal(size=1500)
        odds = [2 * (shared + 0.7 * rng.normal(size=1500)) - 4.2 for _ in range(2)]
        own, other = (softmax(np.c_[0 * each, each], axis=1) for each in odds)
        data = LabeledData(np.arange(1500.0)[:, None], y).with_structure(
            np.arange(1500), np.arange(2), np.arange(1500)
        )
        members = {"own": own, "other": other}
        subject = SimpleNamespace(
            data=data, outcome=Outcome(own, data), members=members, is_forecast=True
        )
        contest = list(_hold_contests(subject))[1]
        scores.append((contest.theirs - contest.own)[1] / contest.error[1])
    assert 0.85 < np.std(scores) < 1.15
