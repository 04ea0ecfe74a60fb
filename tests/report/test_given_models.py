"""A report tells of a user's model what that model does, whatever form its answers have."""

import re

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from sklearn_classhard import ClassDiagnosis, make_report
from tests.report.test_workflows import gaussians

pytestmark = pytest.mark.usefixtures("without_maps")


@pytest.mark.parametrize("names", [["a", "b"], ["b", "a"]])
def test_tied_probabilities_go_where_the_model_sends_them(names):
    X, codes = gaussians(800)
    y, model = np.array(names)[codes], KNeighborsClassifier(4)
    proba = cross_val_predict(model, X, y, method="predict_proba")
    table = make_report(X, y, predictions=proba).classes.sort_index()
    expected = recall_score(y, cross_val_predict(model, X, y), average=None)
    assert table["accuracy"].to_numpy() == pytest.approx(expected)
    assert (table["accuracy_high"] - table["accuracy_low"]).max() < 0.16
    causes = ClassDiagnosis().fit(X, y, proba=proba).causes_.sort_index()
    assert causes["recall"].to_numpy() == pytest.approx(expected)


def test_a_model_that_was_taught_other_codes_is_refused():
    X, y = gaussians(400, [0.25] * 4, gap=3)
    model = LogisticRegression().fit(X[:300], y[:300])
    with pytest.raises(ValueError, match="classes are 0, 1, 2, 3, and the data's 1, 2, 3, 4"):
        make_report(X[:300], y[:300] + 1, X_val=X[300:], y_val=y[300:] + 1, model=model)
    names = np.array(["a", "b", "new", "old"])
    model = LogisticRegression().fit(X[y != 2], names[y[y != 2]])
    X, y = X[y != 3], names[y[y != 3]]
    report = make_report(X[:200], y[:200], X_val=X[200:], y_val=y[200:], model=model)
    assert report.classes.loc["new", "accuracy"] == 0


def test_the_threshold_of_a_very_sure_model_gives_the_recalls_that_are_stated():
    X, y = gaussians(1000)
    proba = expit(3 * (X[:, 1] - X[:, 0]) + 15)
    text = make_report(X, y, predictions=proba).findings["Why they are hard"]
    threshold, recall = re.search(r"over ([\d.]+), both .* about (\d+)%", text).groups()
    found = recall_score(y, proba > float(threshold), average=None)
    assert found == pytest.approx([int(recall) / 100] * 2, abs=0.02)


def test_class_weights_are_blamed_although_tiny_classes_fare_worse():
    X, y = gaussians(1500, [0.6, 0.17, 0.17, 0.02, 0.02, 0.02], gap=1)
    model = LogisticRegression(class_weight={0: 1, 1: 5, 2: 5, 3: 1, 4: 1, 5: 1})
    proba = cross_val_predict(model, X, y, method="predict_proba")
    causes = ClassDiagnosis().fit(X, y, proba=proba).causes_
    assert causes.loc[0, "recall"] > causes["recall"].mean()
    assert causes.loc[0, "cause"] == "model"


def test_a_model_that_cannot_draw_the_border_of_a_rare_class_is_not_sent_for_more_rows():
    found = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(3000, 5))
        risk = 0.8 * X[:, 0] + np.abs(X[:, 1]) * X[:, 2].clip(0) / 2 + 0.3 * rng.normal(size=3000)
        y = (risk > np.quantile(risk, 0.97)).astype(int)
        proba = cross_val_predict(LogisticRegression(), X, y, method="predict_proba")
        found.append(ClassDiagnosis().fit(X, y, proba=proba).causes_.loc[1])
    behind = [line for line in found if line["model"] > 0.25]
    assert any(line["few_rows"] > line["model"] for line in behind)
    assert "few_rows" not in [line["cause"] for line in behind]


def test_thresholds_come_before_collecting_for_a_model_without_probabilities():
    X, y = gaussians(700, [0.88, 0.12], gap=0)
    X = np.hstack([X, np.random.default_rng(1).normal(size=(700, 60)) + 0.28 * y[:, None]])
    report = make_report(X, y, model=SVC(C=3))
    advice = report.findings["What to try"]
    assert advice.index("move the model's thresholds") < advice.index("Collect ")
