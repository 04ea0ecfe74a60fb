"""Logistic regression joins the panel where the classes are bands of a sum, and only there."""

import numpy as np
import pytest

from sklearn_classhard import ClassBiasForecaster, ClassDiagnosis

LINEAR = "logistic regression"


def answers_and_grades(n_rows):
    X = np.random.default_rng(0).integers(1, 6, (n_rows, 10))
    return X, np.digitize(X.sum(axis=1), [26.5, 30.5, 34.5])


@pytest.mark.parametrize("n_rows", [600, 2500])
def test_grades_that_were_cut_from_a_sum_are_learnt(n_rows):
    X, y = answers_and_grades(n_rows + 500)
    forecast = ClassBiasForecaster().fit(X[500:], y[500:], X[:500], y[:500])
    assert forecast.class_accuracy_.min() > 0.97
    assert np.mean(forecast.proba_.argmax(axis=1) == y[500:]) > 0.97


def test_such_grades_do_not_overlap():
    diagnosis = ClassDiagnosis().fit(*answers_and_grades(800))
    assert LINEAR in diagnosis.forecaster_._members
    assert set(diagnosis.causes_["cause"]) == {"none"}


def test_row_order_and_label_names_change_nothing():
    X, y = answers_and_grades(400)
    order = np.random.default_rng(1).permutation(400)
    plain, other = (
        ClassBiasForecaster().fit(X, y),
        ClassBiasForecaster().fit(X[order], 3 - y[order]),
    )
    assert LINEAR in plain._members
    assert other.proba_[:, ::-1] == pytest.approx(plain.proba_[order])


def test_random_labels_leave_it_out():
    X, y = answers_and_grades(600)
    forecast = ClassBiasForecaster().fit(X, np.random.default_rng(1).permutation(y))
    assert LINEAR not in forecast._members
