"""The three answers to which labels look wrong, and the rows that can be reviewed."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.special import softmax

from sklearn_classhard import ClassBiasForecaster, suspect_labels
from sklearn_classhard._data import LabeledData
from sklearn_classhard.report._labels import LabelReview


def draw(gap, rate, n_rows=1200):
    """Return rows of three classes, their labels with some flipped, and the true classes."""
    rng, truth = np.random.default_rng(0), np.arange(n_rows) % 3
    X = gap * np.eye(3)[truth] + rng.normal(size=(n_rows, 3))
    is_wrong = rng.random(n_rows) < rate
    return X, np.where(is_wrong, (truth + rng.integers(1, 3, n_rows)) % 3, truth), truth


@pytest.mark.parametrize(
    ("gap", "rate", "answer"),
    [
        (4, 0.1, "About"),
        (4, 0, "None"),
        (0.7, 0.1, "That cannot be told: "),
        (0.7, 0, "That cannot be told: "),
        (1e-6, 0, "That cannot be told, as the forecast is not clearly better than guessing"),
    ],
)
def test_the_first_rows_can_be_reviewed_whatever_the_answer(gap, rate, answer):
    X, y, truth = draw(gap, rate)
    proba = softmax(max(gap, 1) * X, axis=1)
    review = LabelReview(LabeledData(X, y), proba, {}, None, np.ones(len(y), bool))
    assert review.describe().startswith(answer)
    assert review.suspects.empty == (answer != "About")
    assert len(review.order) >= 100
    assert set(review.suspects.index) <= set(review.order)
    assert np.all(np.diff(review.verdicts["suspicion"].to_numpy()[review.order]) <= 0)
    assert (y != truth)[review.order[:30]].mean() >= 2 * rate


def test_the_count_is_near_the_truth_and_names_both_explanations():
    X, y, truth = draw(4, 0.1)
    text = LabelReview(
        LabeledData(X, y), softmax(4 * X, axis=1), {}, None, np.ones(len(y), bool)
    ).describe()
    assert int(text.split()[1]) == pytest.approx(np.sum(y != truth), rel=0.15)
    assert "wrong label" in text
    assert "chance outcome" in text


@pytest.mark.parametrize("has_model", [False, True])
def test_the_function_flags_the_rows_that_the_review_does(has_model):
    X, y, truth = draw(4, 0.05, 450)
    is_blind = (truth == 0) & (X[:, 2] > 0.5)  # the user's model takes these for the second class
    users = softmax(3 * np.where(is_blind[:, None], X[:, [1, 0, 2]], X), 1) if has_model else None
    panel = ClassBiasForecaster().fit(X, y)
    review = LabelReview(
        LabeledData(X, y), panel.proba_, panel._members, users, np.ones(len(y), bool)
    )
    flagged = suspect_labels(X, y, proba=users).sort_index()["suspect"]
    assert_array_equal(flagged, review.verdicts["suspect"])
    assert flagged[y != truth].mean() > 0.7
    assert flagged[is_blind & (y == truth)].mean() < 0.1
