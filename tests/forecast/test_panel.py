import pickle
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import pdist
from threadpoolctl import threadpool_limits

from sklearn_classhard import ClassBiasForecaster
from sklearn_classhard._data import Folds, LabeledData
from sklearn_classhard.embedding import _pretrained
from sklearn_classhard.forecast import EmbeddedPictures, Refits, _members
from sklearn_classhard.forecast._blend import blend, fit_shares
from sklearn_classhard.forecast._calibration import Calibration
from sklearn_classhard.forecast._sample import FoldedSample
from sklearn_classhard.forecast._trees import BoostedTrees
from tests.samples import blobs, texts

NONE = np.empty(0, int)


def with_a_rule(n=600, n_classes=2, share=0.15):
    """Return classes that suit the kernel, and a last one that is a band in one of 30 columns."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 30))
    y = (X[:, 1:] @ rng.normal(size=(29, n_classes))).argmax(axis=1)
    y[np.argsort(X[:, 0])[n // 2 :][: int(share * n)]] = n_classes
    return X, y


def recalls(proba, y):
    return np.bincount(y, proba.argmax(axis=1) == y) / np.bincount(y)


@pytest.fixture
def short_race(monkeypatch):
    monkeypatch.setattr(_members, "_RACE_ROWS", 250)
    monkeypatch.setattr(_members, "_CHEAP_REGION_ROWS", 0)
    monkeypatch.setattr(_members, "_CHEAP_TREE_WORK", 100)


def test_the_shares_are_those_of_least_squared_error():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=4000)
    views = [np.eye(2)[y] + rng.normal(size=(4000, 1)) * [scale, -scale] for scale in (0.2, 0.4)]
    best = minimize_scalar(
        lambda s: np.sum((s * views[0] + (1 - s) * views[1] - np.eye(2)[y]) ** 2)
    )
    assert_allclose(fit_shares(views, y), [[best.x] * 2, [1 - best.x] * 2], atol=1e-4)
    assert_array_equal(fit_shares([np.eye(2)[y], views[0]], y), [[1, 1], [0, 0]])
    assert_allclose(fit_shares([views[0]] * 3, y), 1 / 3, atol=1e-3)
    assert blend(views[:1], fit_shares(views[:1], y)) is views[0]


def test_each_class_gets_the_member_that_knows_it():
    X, y = with_a_rule()
    found = ClassBiasForecaster().fit(X, y)
    kernel, trees = (recalls(found._members[name], y) for name in ("kernel ridge", "boosted trees"))
    assert kernel[2] < 0.5
    assert trees[:2].mean() < kernel[:2].mean() - 0.03
    assert found.class_accuracy_[2] > 0.9
    assert found.class_accuracy_.mean() > trees.mean() + 0.01


@pytest.mark.usefixtures("short_race")
def test_costly_trees_go_on_only_if_they_are_of_use_to_a_class():
    def are_whole(X, y):
        found = ClassBiasForecaster().fit(X, y)
        members = found._surrogate.panel.members
        return [members[name].is_whole for name in ("kernel ridge", "boosted trees")], found

    X, y = with_a_rule(900, 4, share=0.03)
    is_whole, found = are_whole(X, y)
    assert is_whole == [True, True]
    assert found.class_accuracy_[4] > 0.6
    assert are_whole(X[y < 4], y[y < 4])[0] == [True, False]


@pytest.mark.usefixtures("short_race")
def test_refits_are_of_the_trees_where_the_kernel_has_lost():
    X, y = with_a_rule(900)
    y = (y == 2).astype(int)
    found = ClassBiasForecaster().fit(X, y)
    assert not found._surrogate.panel.members["kernel ridge"].is_whole
    refits = Refits(found._surrogate, np.ones(len(y), bool))
    is_trained = refits.may_train(0)
    assert_array_equal(is_trained, refits.fold_of_row != 0)
    for scores in (refits.full_scores, refits.scores(is_trained)):
        assert recalls(scores[~is_trained], refits.class_ids[~is_trained]).min() > 0.9


def test_members_that_cost_little_learn_from_all_rows_even_if_they_would_lose(monkeypatch):
    monkeypatch.setattr(_members, "_RACE_ROWS", 250)
    X, y = with_a_rule(900, 4)
    for labels in (y == 4, y % 4):
        members = ClassBiasForecaster().fit(X, labels)._surrogate.panel.members
        assert [member.is_whole for member in members.values()] == [True, True]


def test_no_tree_sees_a_row_that_is_kept_from_it():
    X, y = blobs(120, 4)
    folds = [slice(0, 40), slice(40, 80), slice(80, 120)]
    kept_out, withheld = [np.arange(40, 60), NONE, np.arange(80)], np.arange(60)
    first, second = (
        BoostedTrees(
            X, FoldedSample(labels, np.arange(120), folds, kept_out, withheld), is_sketch=True
        )
        for labels in (y, np.r_[np.roll(y[:60], 1), y[60:]])
    )
    assert_array_equal(first.held_out[:40], second.held_out[:40])
    assert not np.allclose(first.held_out[40:80], second.held_out[40:80])
    assert_allclose(first.held_out[80:], 1 / 3)
    assert_array_equal(*(each.score(X, np.full(120, -1)) for each in (first, second)))
    assert_allclose(first.score(X, np.repeat([0, 1, 2], 40)), first.held_out)


@pytest.mark.usefixtures("short_race")
@pytest.mark.parametrize("how", ["groups", "folds", "sample", "test rows"])
def test_no_member_learns_a_subject_that_it_scores(how):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(150), 6)
    X = rng.normal(size=(150, 4))[groups] + 0.01 * rng.normal(size=(900, 4))
    y = rng.permutation(np.arange(150) % 2)[groups]
    forecaster = ClassBiasForecaster(max_samples=600 if how == "sample" else "auto")
    if how == "folds":
        # Each subject is in two folds, which are kept from each other.
        is_kept_out = groups % 5 == np.arange(10)[:, None] % 5
        folds = Folds(groups % 5 + 5 * (np.arange(900) % 2), is_kept_out)
        members = forecaster.fit(LabeledData(X, y).with_folds(folds))._members
    elif how == "test rows":
        test = slice(0, 450, 6)
        forecaster.fit(X, y, X[test] + 1e-3, y[test], groups=groups, groups_val=groups[test])
        members, y = forecaster._members_val, y[test]
    else:
        members = forecaster.fit(X, y, groups=groups)._members
    assert len(members) == 2
    assert max(recalls(proba, y).mean() for proba in members.values()) < 0.65


@pytest.mark.usefixtures("short_race")
def test_order_names_batches_and_pickling_change_no_answer():
    X, y = with_a_rule(700)
    X = pd.DataFrame(X[:, :5]).mask(np.eye(700, 5, dtype=bool)).assign(kind=list("abcdefg") * 100)
    X.columns = X.columns.astype(str)
    first, second = (ClassBiasForecaster().fit(*each) for each in ((X, y), (X[::-1], 2 - y[::-1])))
    for name, proba in first._members.items():
        assert_array_equal(second._members[name][::-1, ::-1], proba)
    new = X[:20].assign(kind="z")
    expected, members = first._answer(new)
    assert list(members) == list(first._members)
    assert_allclose(
        pickle.loads(pickle.dumps(second))._answer(new[:3])[0][:, ::-1], expected[:3], 1e-4
    )


def test_a_model_that_knows_nothing_does_not_spoil_the_plain_features(monkeypatch):
    def at_random(self, texts):
        return np.array([np.random.default_rng(list(t.encode())).normal(size=8) for t in texts])

    monkeypatch.setattr(_pretrained.PretrainedTexts, "__init__", lambda *args, **options: None)
    monkeypatch.setattr(_pretrained.PretrainedTexts, "transform", at_random)
    X, y = texts(90)
    plain, panel = (ClassBiasForecaster(name).fit(X, y) for name in ("auto", "pretrained"))
    assert plain._members["n-grams"] is plain.proba_
    assert_array_equal(panel._members["n-grams"], plain.proba_)
    assert panel.class_accuracy_.mean() >= plain.class_accuracy_.mean() - 0.012


def test_the_pictures_behind_vectors_are_seen_too(digits):
    images, y = digits[0][:200].reshape(-1, 8, 8), digits[1][:200]
    vectors = np.random.default_rng(0).normal(size=(200, 5))
    data = EmbeddedPictures(images, y).with_rows(vectors)
    found = ClassBiasForecaster("passthrough").fit(data.take(np.arange(150)))
    assert list(found._members) == ["pretrained features", "patches"]
    assert found.class_accuracy_.mean() > 0.85
    assert np.mean(found._answer(data.take(np.arange(150, 200))).proba.argmax(1) == y[150:]) > 0.8
    assert list(found._answer(vectors).members) == ["pretrained features"]


def test_trees_read_the_columns_beside_a_text():
    X, y = with_a_rule(300)
    table = pd.DataFrame(X).add_prefix("x").assign(note=texts(300)[0])
    assert ClassBiasForecaster().fit(table, y).class_accuracy_[2] > 0.85


def test_without_lightgbm_the_kernel_goes_on_alone(monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.warns(UserWarning, match="without boosted trees"):
        assert list(ClassBiasForecaster().fit(*blobs())._members) == ["kernel ridge"]


def test_the_trees_print_nothing_from_any_thread(capfd):
    X = np.random.default_rng(0).normal(size=(300, 4))
    with threadpool_limits(2):
        ClassBiasForecaster().fit(X, (X[:, 0] > 0).astype(int) + (X[:, 1] > 1))
    assert capfd.readouterr() == ("", "")


def test_kept_kernels_and_features_equal_those_worked_out_again():
    X, y = blobs(150, 4)
    kept, plain = (
        ClassBiasForecaster("passthrough", max_samples=100)._fit(X, y, will_refit=will)._surrogate
        for will in (True, False)
    )
    refits = partial(Refits, is_real=np.ones(len(y), bool))
    is_trained = refits(plain).may_train(0)
    for _ in range(2):  # the second time, nothing is kept any more
        first, second = (refits(each).scores(is_trained)[~is_trained] for each in (kept, plain))
        assert_array_equal(first, second)
    rows = np.arange(149, 0, -3)
    ratios = pdist(kept.embed(X[rows], rows)) / pdist(X[rows])
    assert_allclose(ratios, ratios[0])


def test_a_model_that_names_only_the_largest_class_does_not_take_over_the_blend():
    y = (np.arange(1000) < 100).astype(int)
    # The second finds half of the rare class, at the price of twice as many false alarms.
    is_named = (np.arange(1000) < 50) | (np.arange(1000) >= 900)
    views = [np.tile([0.9, 0.1], (1000, 1)), np.where(is_named[:, None], [0.1, 0.9], [0.9, 0.1])]
    # By least squares, its share is the mean of y - 0.1 among the named rows, over 0.8.
    for by_class, mean in ((False, 1 / 3), (True, 9 / 11)):
        share = fit_shares(views, y, by_class=by_class)[1, 1]
        assert share == pytest.approx((mean - 0.1) / 0.8, abs=0.01)


def test_where_no_member_knows_anything_the_less_wrong_one_answers():
    rng, groups = np.random.default_rng(0), np.arange(600) // 100
    X = rng.normal(size=(600, 2))
    y = (X[:, 0] * (-1) ** groups > 0).astype(int)  # what one group teaches is wrong in the next
    found = ClassBiasForecaster().fit(X, y, groups=groups)
    members = [recalls(proba, y).mean() for proba in found._members.values()]
    assert max(members) < 0.5
    assert found.class_accuracy_.mean() == pytest.approx(max(members))


def test_calibration_keeps_the_common_class_where_the_shares_drift():
    rng, folds = np.random.default_rng(0), [slice(at, at + 400) for at in range(0, 2000, 400)]
    is_rare = rng.random(2000) < np.repeat([0.15, 0.3, 0.35, 0.15, 0.25], 400)
    labels = is_rare * rng.integers(1, 3, 2000)
    scores = 1 / 3 + 0.05 * (rng.normal(size=(2000, 3)) + 0.3 * np.eye(3)[labels])
    calibration = Calibration(scores, labels, folds, [labels[:0]] * 5, n_blocks=20)
    assert calibration.has_drift
    assert_allclose(calibration.held_out.mean(axis=0), np.bincount(labels) / 2000, atol=0.03)


def test_categories_of_one_row_show_what_to_expect_of_a_new_one():
    # Only class 0 has small categories that repeat. Those of one row are of any class.
    y = np.r_[np.repeat([0, 1, 2], 300), np.resize([0, 1, 2], 90)]
    jobs = np.r_[np.arange(300) // 3, np.repeat([100, 101], 300), 200 + np.arange(90)]
    noise = np.random.default_rng(0).normal(size=len(y))
    X = pd.DataFrame({"job": [f"job{number}" for number in jobs], "noise": noise})
    new = pd.DataFrame({"job": ["unheard of"], "noise": [0.0]})
    assert ClassBiasForecaster().fit(X, y)._answer(new).proba.max() < 0.6


def test_a_category_within_the_groups_changes_nothing():
    X, y = blobs(300, 3)
    groups = np.arange(300) // 10
    plain = pd.DataFrame(X).add_prefix("x").assign(zip="one")
    nested = plain.assign(zip=[f"zip{number // 5}" for number in range(300)])
    forecasts = [ClassBiasForecaster().fit(each, y, groups=groups) for each in (plain, nested)]
    spaces = [each._surrogate.space for each in forecasts]
    assert_allclose(pdist(spaces[0].transform(plain)), pdist(spaces[1].transform(nested)))
