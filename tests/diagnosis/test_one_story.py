"""Causes and actions are about the given model and rows, and each action has its price."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import (
    average_precision_score,
    f1_score,
    precision_score,
    recall_score,
    roc_curve,
)

import sklearn_classhard as ch
from sklearn_classhard.diagnosis._margins import hits_at_break_even, hits_at_same_cost
from tests.diagnosis.test_diagnosis import gaussians, slow_to_learn


def run(code, **names):
    """Run a line of advice, and return the names that it leaves, with its value as `result`."""
    names |= {name: getattr(ch, name) for name in ch.__all__ if name in code}
    names |= {"pandas": pd, "FrozenEstimator": FrozenEstimator}
    exec(f"result = {code}", names)
    return names


def advised(diagnosis, action):
    return diagnosis.actions_.set_index("action").loc[action], diagnosis.effects_.loc[action]


def rare_outcome(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, (rng.random(n_rows) < expit(1.6 * X[:, 0] - 3)).astype(int)


def test_hits_at_the_same_cost_lie_on_the_roc_curve():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=300)
    scores = rng.normal(size=(300, 2)) + np.eye(2)[y]
    false, true, _ = roc_curve(y, scores[:, 1] - scores[:, 0], drop_intermediate=False)
    hits = hits_at_same_cost(scores, y, np.array([0, 20]))
    assert hits[y == 1].mean() == true[false <= 20 / np.sum(y == 0)].max()
    # No threshold that the model was given changes where it breaks even.
    assert (hits_at_break_even(scores, y) == hits_at_break_even(scores + np.array([0, 3]), y)).all()


@pytest.fixture(scope="module")
def blind_spot():
    X, y = gaussians(120, 3, gap=5)
    answers = np.where((y == 0) & (np.arange(len(y)) % 3 == 0), 1, y)
    proba = softmax(3 * np.eye(3)[answers] + X[:, 3:] / 3, axis=1)
    return X, y, proba, ch.ClassDiagnosis().fit(X, y, proba=proba)


def test_a_models_blind_spot_is_blamed_on_it(blind_spot):
    causes = blind_spot[3].causes_
    assert causes["cause"].tolist() == ["model", "none", "none"]
    assert causes.loc[0, "model"] > 0.9
    assert "would find 100% of its rows and your model 67%" in causes.loc[0, "evidence"]


def test_the_code_to_change_the_model_gives_its_effects(blind_spot):
    X, y, proba, diagnosis = blind_spot
    assert diagnosis.actions_.loc[0, "action"] == "change_model"
    action, effects = advised(diagnosis, "change_model")
    before = recall_score(y, proba.argmax(axis=1), average=None)
    assert_allclose(run(action["code"], X=X, y=y)["result"] - before, effects, atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_a_threshold_is_told_from_a_weak_model(seed):
    X, y = gaussians(400, 2, gap=1, seed=seed)
    proba = expit(X[:, 1] - X[:, 0] + 1.2)
    line = ch.ClassDiagnosis().fit(X, y, proba=proba).causes_.loc[0]
    assert line["cause"] == "model"
    assert "weights or thresholds" in line["evidence"]


@pytest.mark.parametrize("is_moved", [False, True])
def test_a_class_whose_test_rows_have_moved(is_moved):
    (X, y), (X_val, y_val) = gaussians(100, 3, gap=2.5), gaussians(80, 3, gap=2.5, seed=1)
    X_val[y_val == 2, :3] += is_moved * np.array([2, 0, -2])
    found = ch.ClassDiagnosis().fit(X, y, X_val=X_val, y_val=y_val)
    causes = found.causes_.sort_index()
    assert (causes["cause"] == "shift").tolist() == [False, False, is_moved]
    assert causes["rows"].tolist() == [80] * 3
    assert_allclose(causes["recall"], found.forecaster_.class_accuracy_)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"proba_val": np.ones(8)}, "X_val, which is not given"),
        ({"proba": np.ones(8), "X_val": np.eye(8), "y_val": [0, 1] * 4}, "needs proba_val"),
    ],
)
def test_probabilities_for_the_wrong_rows_are_refused(given, message):
    with pytest.raises(ValueError, match=message):
        ch.ClassDiagnosis().fit(np.eye(8), [0, 1] * 4, **given)


@pytest.fixture(scope="module")
def rare():
    (X, y), (X_val, y_val) = rare_outcome(1500, 0), rare_outcome(3000, 1)
    model = LogisticRegression().fit(X, y)
    report = ch.make_report(X, y, X_val=X_val, y_val=y_val, model=model)
    return model, X_val, y_val, report


def test_a_rare_outcome_gets_a_threshold_and_no_new_rows(rare):
    diagnosis = rare[3].diagnosis
    assert diagnosis.causes_.loc[1, "cause"] == "overlap"
    assert diagnosis.actions_["action"].tolist() == ["balance"]
    assert "“0” loses" in rare[3].findings["What to try"]


def test_the_code_to_balance_gives_its_effects_on_new_rows(rare):
    model, X_val, y_val, report = rare
    action, effects = advised(report.diagnosis, "balance")
    balanced = run(action["code"], model=model, X_val=X_val, y_val=y_val)["result"]
    X, y = rare_outcome(40_000, 2)
    before, after = (recall_score(y, each.predict(X), average=None) for each in (model, balanced))
    assert action["low"] < after[1] - before[1] < action["high"]
    assert after[0] - before[0] == pytest.approx(effects[0], abs=0.015)


def test_the_figures_beside_recall(rare):
    model, X, y, report = rare
    answers, scores = model.predict(X), model.predict_proba(X)[:, 1]
    classes, diagnosis = report.classes.sort_index(), report.diagnosis
    assert_allclose(classes["precision"], precision_score(y, answers, average=None))
    assert_allclose(classes["f1"], f1_score(y, answers, average=None))
    assert f"{np.mean(answers == y):.1%} are right" in report.findings["Which classes are hard"]
    facts = diagnosis.threshold_
    assert facts["average_precision"] == pytest.approx(average_precision_score(y, scores))
    assert f"over {facts['threshold']:.3g}," in report.findings["Why they are hard"]
    assert recall_score(y, scores > facts["threshold"], average=None).min() == facts["recall"]
    for point in diagnosis.precision_recall_.itertuples():
        assert precision_score(y, scores >= point.threshold) == pytest.approx(point.precision)
        assert recall_score(y, scores >= point.threshold) == pytest.approx(point.recall)


def test_the_code_to_merge_works_on_numbers_that_a_file_spells_as_text():
    X, y = gaussians(gap=4)
    X[y == 1] += 4.0 * (np.eye(6)[0] - np.eye(6)[1])
    diagnosis = ch.ClassDiagnosis().fit(X, y.astype(str))
    action, effects = advised(diagnosis, "merge")
    merged = run(action["code"], y=y)["y"]
    assert merged.nunique() == 3
    recall = ch.ClassBiasForecaster().fit(X, merged).class_accuracy_[action["classes"][1]]
    before = diagnosis.causes_["recall"][action["classes"]].mean()
    assert recall - before == pytest.approx(action["gain"], abs=0.03)
    assert_allclose(effects[["2", "3"]], 0, atol=0.03)


def test_the_code_to_collect_gives_its_effects():
    (X, y), test = slow_to_learn(200, 5), slow_to_learn(400, 5, 1)
    is_start = np.arange(len(y)) % 200 < np.array([15, 50, 50, 50, 50])[y]
    diagnosis = ch.ClassDiagnosis().fit(X[is_start], y[is_start])
    action, effects = advised(diagnosis, "collect")
    plan = run(action["code"], X=X[is_start], y=y[is_start])["result"]
    assert diagnosis.expected_gain(plan)["gain"] == pytest.approx(action["mean_gain"])
    is_grown = np.arange(len(y)) % 200 < (np.bincount(y[is_start]) + plan.to_numpy())[y]
    before, after = (
        ch.ClassBiasForecaster().fit(X[rows], y[rows], *test).class_accuracy_
        for rows in (is_start, is_grown)
    )
    assert action["low"] < (after - before)[action["classes"]].mean() < action["high"]
    assert_allclose(after - before, effects, atol=0.15)


def test_the_code_to_drop_suspects_gives_its_effects_on_the_test_rows():
    (X, truth), (X_val, y_val) = gaussians(100, gap=3.5), gaussians(300, gap=3.5, seed=1)
    y = np.where((np.arange(len(X)) % 3 == 0) & (truth < 2), truth + 2, truth)
    diagnosis = ch.ClassDiagnosis().fit(X, y, X_val=X_val, y_val=y_val)
    action, effects = advised(diagnosis, "fix_labels")
    assert diagnosis.causes_.loc[0, "cause"] == "label_noise"
    kept = run(action["code"], X=X, y=y)["kept"]
    after = ch.ClassBiasForecaster().fit(X[kept], y[kept], X_val, y_val).class_accuracy_
    assert_allclose(after - diagnosis.forecaster_.class_accuracy_, effects, atol=0.02)


def test_no_gain_of_the_forecast_is_promised_for_your_model():
    X, y = slow_to_learn(25, 5)
    mine = ch.ClassBiasForecaster(random_state=1).fit(X, y).proba_
    report = ch.make_report(X, y, predictions=mine)
    assert advised(report.diagnosis, "collect")[0]["measured_on"] == "the forecast"
    step = report.findings["What to try"].partition("Collect")[2].partition("In Python")[0]
    assert "not tried on your model" in step
    assert "Expect" not in step


def test_a_tiny_class_does_not_silence_the_others():
    rng = np.random.default_rng(1)
    y = np.repeat([0, 1, 2, 3], [900, 150, 150, 2])
    X = np.array([[0, 0], [2.8, 0], [0, 5], [0, 0]])[y] + rng.normal(size=(len(y), 2))
    assert ch.ClassDiagnosis().fit(X, y).causes_.loc[1, "cause"] != "none"


@pytest.mark.parametrize(
    ("answers", "rivals"),
    [("bcde", []), ("b", ["b"]), ("bbcc", ["b", "c"]), ("bbbcde", ["b"]), ("bbccddee", [])],
)
def test_rivals_that_tie_are_named_together_or_not_at_all(answers, rivals):
    y = np.repeat(list("abcde"), 12)
    proba = pd.get_dummies(np.r_[list(answers), y[len(answers) :]], dtype=float)
    X = np.random.default_rng(0).normal(size=(len(y), 2))
    assert ch.ClassDiagnosis().fit(X, y, proba=proba).causes_.loc["a", "rivals"] == rivals


def test_a_table_is_forecast_by_default_and_keeps_its_analysis():
    X, y = gaussians(30, 5, gap=2)
    report = ch.make_report(X, y)
    assert_allclose(
        report.classes["accuracy"].sort_index(), ch.ClassBiasForecaster().fit(X, y).class_accuracy_
    )
    assert len(report.analysis.correlations)


def test_a_merge_costs_a_class_that_lies_between_the_two():
    X, y = gaussians(400, 3, gap=1.5)
    X[y == 1] += 1.5 * (np.eye(6)[0] - np.eye(6)[1])
    diagnosis = ch.ClassDiagnosis().fit(X, y)
    action, effects = advised(diagnosis, "merge")
    after = ch.ClassBiasForecaster().fit(X, run(action["code"], y=y)["y"]).class_accuracy_[2]
    assert effects[2] == pytest.approx(after - diagnosis.causes_.loc[2, "recall"], abs=0.04)
    assert "“2” loses" in action["price"]


def test_small_classes_of_one_size_are_not_said_to_overlap():
    X, y = gaussians(6, 30, gap=3.5, n_features=40)
    assert set(ch.ClassDiagnosis().fit(X, y).causes_["cause"]) == {"few_rows", "none"}


def test_balancing_on_rows_that_lack_a_class_leaves_that_class_alone():
    (X, y), (X_val, y_val) = gaussians(300, 3, gap=1), gaussians(2000, 3, gap=1, seed=1)
    model = LogisticRegression(class_weight={0: 1, 1: 1, 2: 0.7}).fit(X, y)
    balanced = ch.RecallBalancer(FrozenEstimator(model)).fit(X_val[2000:], y_val[2000:])
    before, after = (np.mean(each.predict(X_val[:2000]) == 0) for each in (model, balanced))
    assert after == pytest.approx(before, abs=0.05)


def test_a_class_whose_rows_were_given_to_another_is_not_said_to_overlap():
    X, y = gaussians(200, gap=5)
    y[:80] = 1
    assert ch.ClassDiagnosis().fit(X, y).causes_.loc[0, "cause"] != "overlap"


def test_a_class_that_one_vendor_mislabels_points_to_that_vendor():
    X, y = gaussians(300, gap=5)
    vendor = np.random.default_rng(0).choice(["north", "south", "west"], len(y))
    y[(vendor == "west") & (y == 0)] = 1
    causes = ch.ClassDiagnosis().fit(X, y, metadata={"vendor": vendor}).causes_
    assert causes.loc[[0, 1], "cause"].tolist() == ["label_noise", "subgroup"]
    assert "“1” where vendor = west" in causes.loc[1, "remedy"]


def test_new_rows_are_credited_with_no_more_than_a_perfect_model_leaves():
    """At any cost to the larger class, no number of rows beats the best threshold by Bayes."""
    rng, y = np.random.default_rng(0), (np.arange(4000) < 160).astype(int)
    X = rng.normal(size=(4000, 3)) + 2 * y[:, None] * [1, 0, 0]
    diagnosis = ch.ClassDiagnosis().fit(X, y)
    factors, weights = np.array([1, 12.0]), np.array([0, 1.0])
    learnt = diagnosis._curves.gain(factors, weights, counts_won_rows=False)[0]
    cost = 1 - diagnosis.causes_.loc[0, "recall"] - diagnosis._curves.effects(factors)[0]
    today, best = (
        np.interp(cost, *roc_curve(y, scores)[:2])
        for scores in (diagnosis.forecaster_.proba_[:, 1], X[:, 0])
    )
    assert learnt < best - today + 0.03


def test_a_model_that_serves_all_classes_alike_is_not_blamed_for_its_thresholds():
    rng, y = np.random.default_rng(0), (np.arange(2000) < 300).astype(int)
    X = rng.normal(size=(2000, 2)) + y[:, None] * [1.2, 0]
    even = expit(1.2 * X[:, 0] - 0.72)
    causes = ch.ClassDiagnosis().fit(X, y, proba=np.c_[1 - even, even]).causes_
    assert "model" not in causes["cause"].tolist()


def test_the_share_of_errors_that_stays_is_that_of_the_learning_curve():
    rng, y = np.random.default_rng(0), (np.arange(1500) < 650).astype(int)
    diagnosis = ch.ClassDiagnosis().fit(rng.normal(size=(1500, 3)) + 0.7 * y[:, None], y)
    errors = 1 - diagnosis.learning_curves_.set_index(["class", "factor"])["recall"][1]
    assert f"about {errors[8] / errors[1]:.0%} of" in diagnosis.causes_.loc[1, "evidence"]


def test_the_forecasts_gain_is_not_promised_for_other_models():
    advice = ch.make_report(*rare_outcome(2000, 0), quick=True).findings["What to try"]
    assert "It gives the forecast +" in advice
    assert "Expect" not in advice


def test_wrong_labels_among_the_test_rows_alone_are_told_of():
    (X, y), (X_val, truth) = gaussians(100, gap=6), gaussians(100, gap=6, seed=1)
    y_val = np.where(np.arange(400) < 25, 1, truth)
    report = ch.make_report(X, y, X_val=X_val, y_val=y_val, quick=True)
    flagged = np.flatnonzero(report.test_samples["suspect"])
    assert len(flagged) >= 20
    assert flagged.max() < 25
    assert f"test rows, {len(flagged)} would be" in report.findings["Which labels look wrong"]


def test_an_odd_label_is_to_be_mended_and_not_collected():
    X, y = gaussians(60, 3)
    labels = np.array(["cat", "dog", "fox"], object)[y]
    labels[::30] = "unknown"
    advice = ch.make_report(X, labels, quick=True).findings["What to try"]
    assert advice.startswith("(1) Mend the labels")
    assert "Collect more rows of" not in advice


def test_three_rows_without_an_error_are_not_said_to_be_served_well():
    X, y = gaussians(60, 3, gap=9)
    evidence = ch.ClassDiagnosis().fit(X[:123], y[:123]).causes_["evidence"]
    assert "served well" in evidence[0]
    assert "served" not in evidence[2]


def test_the_code_to_balance_on_test_rows_fits_a_model_that_is_not_fitted():
    (X, y), (X_val, y_val) = rare_outcome(2000, 0), rare_outcome(2000, 1)
    names = {"X": X, "y": y, "X_val": X_val, "y_val": y_val}
    report = ch.make_report(**names, model=LogisticRegression())
    action, effects = advised(report.diagnosis, "balance")
    balancer = run(action["code"], model=LogisticRegression(), **names)["result"]
    after = (balancer.predict(X_val) == y_val).astype(float)
    change = pd.Series(after).groupby(y_val).mean() - report.classes["accuracy"]
    assert_allclose(change[effects.index], effects, atol=0.05)


def test_a_leak_puts_its_question_before_the_other_advice():
    X, y = rare_outcome(2000, 0)
    is_rare = y == pd.Series(y).value_counts().idxmin()
    X = pd.DataFrame(X).add_prefix("x").assign(fee=is_rare * (np.arange(2000) % 2) * 5.0)
    advice = ch.make_report(X, y, quick=True).findings["What to try"]
    assert advice.startswith("(1) Settle first")
    assert "(2) " in advice


def test_a_rare_class_that_more_rows_would_not_teach_overlaps_and_is_offered_weight():
    rng = np.random.default_rng(0)
    y = (np.arange(3000) % 10 == 0).astype(int)
    cause = ch.ClassDiagnosis().fit(rng.normal(size=(3000, 3)) + 0.6 * y[:, None], y).causes_.loc[1]
    assert cause["cause"] == "overlap"
    assert cause["remedy"].startswith("Try more weight")
    # The chart gives the rest to too few rows, so the text must tell of the same split.
    assert cause["few_rows"] > 0.15
    assert f"about {cause['overlap']:.0%} of the forecast's errors" in cause["evidence"]


def test_an_interval_in_whole_percent_holds_the_exact_one():
    y = (np.arange(3000) % 3 == 0).astype(int)
    report = ch.make_report(np.random.default_rng(0).normal(size=(3000, 2)), y, predictions=0 * y)
    assert "0% to 1%" in str(report)
    assert "99% to 100%" in str(report)


def test_the_threshold_is_that_of_the_rarer_class_under_any_names():
    rng = np.random.default_rng(0)
    is_rare = np.arange(2000) % 10 == 0
    X = rng.normal(size=(2000, 3)) + 0.8 * is_rare[:, None]
    texts = [
        ch.make_report(X, np.where(is_rare, "m", other), quick=True).findings["Why they are hard"]
        for other in "az"
    ]
    first, second = (text[text.index("is named wherever") - 4 :] for text in texts)
    assert first == second
    assert first.startswith("\u201cm\u201d")


def test_the_code_to_collect_gives_the_plan_where_a_column_was_set_aside():
    X, y = slow_to_learn(25, 5)
    table = pd.DataFrame(X).add_prefix("x").assign(id=np.arange(len(y)))
    report = ch.make_report(table, y, quick=True)
    action, _ = advised(report.diagnosis, "collect")
    plan = run(action["code"], report=report)["result"]
    assert f"{plan.max()} of \u201c{plan.idxmax()}\u201d" in action["advice"]


def test_a_class_of_few_groups_says_why_its_errors_show_no_cause():
    rng, groups = np.random.default_rng(0), np.arange(400) // 10
    y = groups % 2
    proba = np.eye(2)[y ^ (groups < 6)] * 0.2 + 0.4  # wrong in three whole groups of each class
    X = rng.normal(size=(400, 2))
    causes = ch.ClassDiagnosis().fit(X, y, groups=groups, proba=proba).causes_
    assert causes.loc[0, "evidence"] == (
        "30 errors in 200 rows, which form 20 independent sets, cannot show a cause."
    )


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_balancing_is_not_advised_where_it_would_mostly_pull_the_easy_classes_down(seed):
    # The two hard classes lose their rows to each other, so the easy ones have little to give.
    y, centers = np.repeat(np.arange(6), 600), 4.2 * np.eye(6)
    centers[1] = 0.63 * centers[0] + 0.37 * centers[1]
    X = np.random.default_rng(seed).normal(size=(len(y), 6)) + centers[y]
    proba = softmax(X @ centers.T - np.sum(centers**2, axis=1) / 2, axis=1)
    diagnosis = ch.ClassDiagnosis().fit(X, y, proba=proba)
    assert diagnosis.causes_.loc[[0, 1], "cause"].tolist() == ["overlap", "overlap"]
    assert "balance" not in diagnosis.actions_["action"].tolist()


@pytest.mark.parametrize(("by_group", "cause"), [(False, "overlap"), (True, "few_rows")])
def test_a_few_groups_that_fail_as_wholes_show_no_overlap(by_group, cause):
    rng, groups = np.random.default_rng(1), np.repeat(np.arange(24), 60)
    y = (groups < 8).astype(int)
    places = rng.normal(size=(24, 3))[groups] if by_group else rng.normal(size=(len(y), 3))
    X = places + 0.2 * rng.normal(size=(len(y), 3)) + 2 * y[:, None] * [1, 0, 0]
    found = ch.ClassDiagnosis().fit(X, y, groups=groups).causes_.loc[1]
    assert found["cause"] == cause
    assert ("only 8 groups" in found["evidence"]) == (cause == "few_rows")


def test_every_price_gives_the_change_in_the_overall_accuracy(rare):
    _, _, y_val, report = rare
    action, effects = advised(report.diagnosis, "balance")
    assert f"changes by {100 * effects.loc[y_val].mean():+.1f} points" in action["price"]


@pytest.mark.parametrize("gap", [0.4, 3])
def test_a_model_that_hardly_beats_the_largest_class_is_set_beside_it(gap):
    y = (np.arange(2000) % 5 == 0).astype(int)
    X = np.random.default_rng(0).normal(size=(2000, 3)) + gap * y[:, None]
    report = ch.make_report(X, y, quick=True)
    for text in (" ".join(str(report).split()), report.findings["Which classes are hard"]):
        assert ("Always answering “0” would get 80.0%." in text) == (gap < 1)


def test_a_subgroup_does_not_hide_the_slice_that_costs_its_class_most():
    rng, y = np.random.default_rng(0), np.repeat([0, 1], 2000)
    X = pd.DataFrame({"score": rng.normal(size=4000) + 2 * y})
    site = pd.DataFrame({"site": rng.choice(["old", "new"], 4000, p=[0.3, 0.7])})
    is_missed = (site["site"] == "old") & (rng.random(4000) < 0.4)
    answers = ((X["score"] > 1) & ~is_missed).to_numpy(int)
    diagnosis = ch.ClassDiagnosis().fit(X, y, proba=np.eye(2)[answers], metadata=site)
    assert "where site = old" in diagnosis.causes_.loc[1, "evidence"]
    assert "It loses most in the" in diagnosis.causes_.loc[1, "evidence"]
