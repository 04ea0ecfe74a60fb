"""Rows that vouch for each other are held out, and independent ones are left alone."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from scipy.stats import f_oneway
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.metrics import recall_score
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from sklearn_classhard import ClassBiasForecaster, RecallBalancer, compare, make_report
from sklearn_classhard._data import LabeledData
from sklearn_classhard._evaluation import Features, make_plan
from sklearn_classhard._evaluation._made_up import find_made_up
from sklearn_classhard._evaluation._screens import list_candidates
from sklearn_classhard._evaluation._trial import Arms
from sklearn_classhard.cli import main
from sklearn_classhard.datasets import make_dataset
from sklearn_classhard.forecast._kernel_ridge import KernelRidge
from sklearn_classhard.forecast._kernel_tuning import SMOOTH
from sklearn_classhard.report._periods import _test_drift
from tests.samples import blobs

pytestmark = pytest.mark.usefixtures("without_maps")

N = 900
DATES = pd.date_range("2023-01-01", periods=N, freq="D")


def series(seed=0):
    """Slow signals, and a slow state that has nothing to do with them."""
    signals = lfilter([1], [1, -0.97], np.random.default_rng(seed).normal(size=(N, 7)), axis=0)
    return pd.DataFrame(signals[:, 1:]).add_prefix("s"), (np.arange(N) // 30 % 2).astype(int)


def oversampled():
    X, y = np.random.default_rng(0).normal(size=(440, 8)), (np.arange(440) < 40).astype(int)
    return (X, y), SMOTE(random_state=0).fit_resample(X, y)


def features_of(dataset):
    return Features.choose(dataset, "auto", 0, "cpu")


def mean_accuracy(report):
    return report.classes["accuracy"].mean()


def test_rows_that_are_kept_out_are_as_good_as_absent():
    (X, y), folds = blobs(90, 4), [slice(0, 30), slice(30, 90)]
    gap = np.arange(30, 45)
    model = KernelRidge(X, y, folds, setting=SMOOTH, kept_out=[gap, gap[:0]])
    kernel = np.exp(-0.5 * np.sum((X[:, None] - X[45:]) ** 2, axis=2) / (2 * X.var(0).sum()))
    weights = np.linalg.solve(kernel[45:] + 0.05 * np.eye(45), np.eye(3)[y[45:]] - model.prior)
    assert_allclose(model.held_out[:30], kernel[:30] @ weights + model.prior, atol=2e-3)


@pytest.mark.parametrize("has_real_class", [False, True])
def test_a_model_that_is_wrong_is_not_turned_round(has_real_class):
    recalls = []
    for seed in range(4):
        X, y = series(seed)
        if has_real_class:
            y[::3], X.iloc[::3, 0] = 2, 50
        forecast = ClassBiasForecaster().fit(X, y, groups=np.arange(N) // 30)
        recalls.append(forecast.class_accuracy_[[0, 1]].mean())
    assert np.mean(recalls) < 0.56


@pytest.mark.parametrize("how", ["order", "sorted by class", "found", "index", "name", "values"])
def test_a_series_is_scored_on_unseen_stretches(how):
    X, y = series()
    options, rows = {}, np.random.default_rng(0).permutation(N)
    if how in ("order", "sorted by class"):
        rows = np.arange(N) if how == "order" else np.argsort(y, kind="stable")
    elif how == "index":
        X.index = DATES
    elif how == "values":
        options["time"] = rows
    else:
        X["day"], options = DATES, {"time": "day"} if how == "name" else {}
    report = make_report(X.iloc[rows], y[rows], quick=True, **options)
    assert mean_accuracy(report) < 0.62
    kind = "order" if how in ("order", "sorted by class") else "time"
    assert "points lower on unseen stretches than among shuffled rows" in report.alarms[kind]
    assert (report.periods is None) == (kind == "order")
    assert ClassBiasForecaster().fit(X, y).class_accuracy_.mean() > 0.9  # blind to the order


def test_a_gap_parts_each_stretch_from_its_training_rows():
    X, y = series()
    dataset = make_dataset(X, y, time=np.arange(N))
    folds = make_plan(dataset, features_of(dataset)).training.folds
    for train, test in folds.list_splits(np.arange(N)):
        assert np.ptp(test) == len(test) - 1 == N // 5 - 1
        assert 15 < np.abs(train[:, None] - test).min() < 20


def test_trained_models_get_the_stretches_too(tmp_path):
    X, y = series()
    for _ in ("trained", "resumed"):
        report = make_report(X, y, model=KNeighborsClassifier(1), checkpoint=tmp_path)
        assert mean_accuracy(report) < 0.62
        assert "figures below are for unseen stretches" in report.alarms["order"]


def test_given_predictions_are_not_said_to_be_for_unseen_stretches():
    X, y = series()
    assert "Unless the model was scored" in make_report(X, y, predictions=y).alarms["order"]


@pytest.mark.parametrize("is_later", [False, True])
def test_test_rows_among_the_training_rows_are_not_scored(is_later):
    X, y = series()
    is_test = np.arange(N) >= 0.7 * N if is_later else np.arange(N) % 4 == 0
    report = make_report(X.assign(split=np.where(is_test, "test", "train")), y, quick=True)
    assert (report.test_samples is not None) == is_later
    assert mean_accuracy(report) < 0.7


@pytest.mark.parametrize("by", ["label", "feature", "both", "date"])
@pytest.mark.parametrize("load", [load_breast_cancer, load_digits])
def test_a_table_that_is_merely_sorted_is_left_alone(load, by):
    X, y = load(return_X_y=True, as_frame=True)
    table = X.assign(label=y).sample(500, random_state=0, ignore_index=True)
    table["date"] = DATES[:500]
    feature = X.columns[20]
    keys = {"feature": [feature], "both": ["label", feature]}.get(by, [by])
    reports = [
        make_report(each.reset_index(drop=True), "label", quick=True)
        for each in (table, table.sort_values(keys))
    ]
    assert reports[1].alarms == {}
    pd.testing.assert_frame_equal(reports[0].classes, reports[1].classes)


def test_a_table_of_all_combinations_is_left_alone():
    X = pd.DataFrame(product(["low", "mid", "high", "top"], range(4), range(3), "ab", range(5)))
    y = (X[0] == "top") | (X[1] + X[2] > 3) & (X[4] > 0)
    assert "order" not in make_report(X.add_prefix("x"), y, quick=True).alarms


@pytest.mark.parametrize("pattern", ["rec-{0}-{1}.wav", "take{1}_who{0}"])
def test_a_shared_part_of_the_names_becomes_the_groups(pattern):
    rng, speakers = np.random.default_rng(0), np.arange(240) % 40
    X = pd.DataFrame(rng.normal(size=(40, 10))[speakers] + 0.5 * rng.normal(size=(240, 10)))
    X["name"] = [pattern.format(f"zq{who}", row // 40) for row, who in enumerate(speakers)]
    report = make_report(X.rename(columns=str), rng.integers(2, size=40)[speakers], quick=True)
    assert "40 groups by a part of the names" in report.alarms["groups"]
    assert mean_accuracy(report) < 0.72
    assert "zq1" not in report.html


@pytest.mark.parametrize("cv", [TimeSeriesSplit(4), KFold(3), ShuffleSplit(3, random_state=0)])
def test_any_splitter_gives_what_its_splits_give(cv):
    X, y = blobs(300, 4)
    predicted = np.full(300, -1)
    for train, test in reversed(list(cv.split(X))):
        predicted[test] = GaussianNB().fit(X[train], y[train]).predict(X[test])
    expected = recall_score(y[predicted >= 0], predicted[predicted >= 0], average=None)
    report = make_report(X, y, cv=cv, model=GaussianNB())
    assert_allclose(report.classes["accuracy"].sort_index(), expected)
    assert ("never tests" in str(report)) == (predicted < 0).any()
    assert abs(mean_accuracy(make_report(X, y, cv=cv, quick=True)) - expected.mean()) < 0.08


def test_a_splitter_gets_the_rows_in_the_order_of_time_and_their_groups():
    X, y = blobs(300, 4)
    rows, cv = np.random.default_rng(0).permutation(300), TimeSeriesSplit(3)
    first = make_report(X, y, cv=cv, quick=True)
    second = make_report(X[rows], y[rows], time=rows, cv=cv, quick=True)
    assert_allclose(*(each.classes["accuracy"].sort_index() for each in (first, second)), atol=0.03)
    assert make_report(X, y, groups=rows // 10, cv=GroupKFold(3), quick=True).alarms == {}


@pytest.mark.parametrize("has_drift", [False, True])
def test_each_class_is_scored_by_period(has_drift):
    X, y = blobs(N, 4)
    answers = np.where(np.random.default_rng(0).random(N) < 0.2, (y + 1) % 3, y)
    if has_drift:
        answers[(y == 1) & (np.arange(N) >= 720)] = 0
    report = make_report(X, y, time=DATES, predictions=answers)
    expected = pd.Series(answers == y).groupby([y, np.arange(N) // 180]).mean().unstack()
    assert_allclose(report.periods.sort_index(), expected)
    assert report.periods.columns[-1] == "from 2024-12"
    said = report.findings["How it changes over time"]
    assert said.startswith("The accuracy of \u201c1\u201d differs" if has_drift else "No class")
    assert report.alarms == {}


@pytest.mark.parametrize("options", [{"quick": True}, {"model": KNeighborsClassifier(1)}])
def test_made_up_rows_are_neither_scored_nor_vouch(options):
    report = make_report(*oversampled()[1], **options)
    assert "360 rows" in report.alarms["interpolated"]
    assert mean_accuracy(report) < 0.62


def test_rows_that_were_made_up_before_the_split_do_not_count():
    X, y = oversampled()[1]
    is_test = np.random.default_rng(0).random(len(y)) < 0.3
    report = make_report(X[~is_test], y[~is_test], X_val=X[is_test], y_val=y[is_test], quick=True)
    assert report.test_samples.index.tolist() == list(range(is_test[:440].sum()))
    assert mean_accuracy(report) < 0.7


def test_a_comparison_credits_neither_made_up_rows_nor_neighbours_in_time():
    assert abs(compare(*oversampled()).overall["change"]) < 0.1
    X, y = series()
    for time in (None, "day"):
        X = X.assign(day=DATES) if time else X
        result = compare((X[::3], y[::3]), (X, y), time=time)
        assert max(result.overall["old"], result.overall["new"]) < 0.65
    same = compare((X, y), (X, y)).classes["old"].sort_index()
    assert_allclose(same, make_report(X, y, quick=True).classes["accuracy"].sort_index())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"time": "when"}, "not a column"),
        ({"time": ["soon"] * N}, "numbers, or dates"),
        ({"time": np.zeros(N)}, "the same time"),
        ({"time": np.r_[np.nan, 1:N]}, "no time for 1 row"),
        ({"time": DATES, "groups": np.arange(N) % 3}, "no row to train on"),
        ({"cv": 3, "predictions": np.arange(N) % 2, "quick": False}, "cv would go unused"),
    ],
)
def test_bad_times_and_folds_are_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        make_report(*series(), **{"quick": True} | options)


def test_the_command_takes_a_counter_for_the_time(tmp_path, capsys):
    X, y = series()
    X.assign(step=range(N), label=y).sample(frac=1, random_state=0).to_csv(
        tmp_path / "a.csv", index=False
    )
    command = ["analyze", str(tmp_path / "a.csv"), "--quick", "--out", str(tmp_path / "out")]
    assert main([*command, "--time", "step"]) == 0
    assert pd.read_csv(tmp_path / "out/classes.csv")["accuracy"].mean() < 0.62
    assert "Accuracy by period" in (tmp_path / "out/report.html").read_text("utf-8")


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("has_groups", [False, True])
def test_shuffled_labels_get_the_alarm_and_nothing_else(has_groups, seed):
    X, y = load_breast_cancer(return_X_y=True)
    groups = np.arange(len(y)) // 10 if has_groups else None
    report = make_report(X, np.random.default_rng(seed).permutation(y), groups=groups, quick=True)
    assert list(report.alarms) == ["guessing"]
    assert set(report.classes["cause"]) == {"none"}
    assert not report.samples["suspect"].any()
    assert report.diagnosis.actions_.empty


def test_a_date_that_is_found_to_be_the_time_is_no_feature():
    X, y = series()
    report = make_report(X.assign(day=DATES), y, quick=True)
    assert "time" in report.alarms
    seen = report.diagnosis.forecaster_.feature_names_in_.tolist()
    assert seen == [*X, "weekday of day (UTC)", "month of day (UTC)"]


def test_a_class_that_comes_in_some_periods_only_is_still_named():
    """It is rare in the folds that train its model, which must not overrule that model."""
    rng, recalls, peers = np.random.default_rng(0), [], []
    for _ in range(3):
        y = ((np.arange(N) >= 0.6 * N) & (rng.random(N) < 0.6)).astype(int)
        X = rng.normal(size=(N, 3)) + y[:, None] * [1.5, 0, 0]
        plan = make_plan(dataset := make_dataset(X, y, time=np.arange(N)), features_of(dataset))
        recalls.append(plan.fit_forecaster().class_accuracy_[1])
        peers.append(recall_score(y, cross_val_predict(GaussianNB(), X, y, cv=KFold(5))))
    assert np.mean(recalls) == pytest.approx(np.mean(peers), abs=0.12)


def test_a_few_groups_are_not_taken_for_useless_features():
    groups, y = np.arange(400) // 40, np.arange(400) % 2
    # In three groups of the ten, the feature points the wrong way.
    X = np.random.default_rng(0).normal(size=(400, 2)) + (2 * (y ^ (groups < 3)))[:, None]
    report = make_report(X, y, groups=groups)
    assert "the rows come in few groups" in report.alarms["guessing"]
    assert report.findings["What to try"].startswith("Collect rows from more groups")


@pytest.mark.parametrize("n_flipped", [10, 90])
def test_wrong_labels_do_not_make_a_series_of_a_file_that_is_sorted_by_class(n_flipped):
    rng, truth = np.random.default_rng(0), np.arange(N) // 150
    # The classes are far apart, and the rows of each drift a little.
    X = 6 * np.eye(6)[truth] + series()[0].to_numpy() / 4
    y = truth.copy()
    y[rng.choice(N, n_flipped, replace=False)] = rng.integers(6, size=n_flipped)
    dataset = make_dataset(X, y)
    recall = make_plan(dataset, features_of(dataset)).fit_forecaster().class_accuracy_
    assert_allclose(recall, recall_score(y, truth, average=None), atol=0.03)


def test_stretches_do_not_hold_out_the_category_that_a_file_is_sorted_by():
    X, _ = series()
    X["site"] = np.repeat(list("abcde"), N // 5)
    X["sign"] = np.random.default_rng(0).choice([-1, 1], N)
    y = (X["sign"] > 0) ^ X["site"].isin(["b", "d"])  # no site can be learnt from the others
    dataset = make_dataset(X, y)
    plan = make_plan(dataset, features_of(dataset))
    assert plan.trial is None
    assert plan.fit_forecaster().class_accuracy_.min() > 0.9


def test_a_date_in_several_columns_is_tried_in_any_order_of_the_rows():
    X, y = series()
    X = X.assign(Year=DATES.year, Month=DATES.month, Day=DATES.day)
    rows = np.random.default_rng(0).permutation(N)
    report = make_report(X.iloc[rows].reset_index(drop=True), y[rows], quick=True)
    assert "\u201cMonth\u201d" in report.alarms["time"]
    assert mean_accuracy(report) < 0.62
    assert report.periods.columns[0] == "from 2023-01"


def test_subjects_with_scattered_numbers_are_held_out_and_are_no_suspects():
    rng = np.random.default_rng(0)
    subjects, traits = rng.permutation(N) // 10, rng.normal(size=(N // 10, 8))
    y = (traits[:, 0] + rng.normal(size=N // 10) > 0.5)[subjects]
    X = pd.DataFrame(traits[subjects] + rng.normal(size=(N, 8)) / 2).add_prefix("x")
    X["nr"] = rng.choice(5000, N // 10, replace=False)[subjects]
    report = make_report(X, y, quick=True)
    assert "90 groups by \u201cnr\u201d" in report.alarms["groups"]
    assert not report.samples["suspect"].any()


def test_two_sorted_tables_that_were_joined_are_left_alone():
    grid = pd.DataFrame(product(range(5), repeat=4)).add_prefix("x")
    is_second = np.random.default_rng(0).random(len(grid)) < 0.2
    X = pd.concat([grid[~is_second], grid[is_second]], ignore_index=True)
    dataset = make_dataset(X, np.sign(X["x0"] * X["x1"] - X["x2"] * X["x3"]))
    assert make_plan(dataset, features_of(dataset)).trial is None


def test_a_comparison_of_stretches_with_groups_keeps_its_power():
    X, y = series()
    X += np.random.default_rng(1).normal(size=(N // 30, 6)).repeat(30, axis=0)
    with_ids = X.assign(customer_id=np.arange(N) // 15 % 30)
    classes = compare((X, y), (with_ids, y)).classes
    assert (classes["high"] - classes["low"]).max() < 1


def test_a_class_of_two_groups_lacks_groups_and_has_no_wrong_labels():
    rng, groups = np.random.default_rng(0), np.arange(420) // 10
    y = np.where(groups < 40, groups % 2, 2)
    X = rng.normal(size=(420, 3)) + 5 * (groups % 2)[:, None]
    report = make_report(X, y, groups=groups, quick=True)
    assert "only 2 groups" in report.diagnosis.causes_.loc[2, "evidence"]
    assert not report.samples["suspect"].any()


def test_a_number_that_a_patients_rows_share_is_a_leak_and_not_the_groups():
    rng, patients = np.random.default_rng(0), np.arange(N) // 3
    days = rng.choice(3000, N // 3, replace=False)[patients]
    X = pd.DataFrame(rng.normal(size=(N // 3, 4))[patients] + rng.normal(size=(N, 4)) / 3)
    report = make_report(X.add_prefix("x").assign(id=patients, days=days), days > 1500, quick=True)
    assert "\u201cdays\u201d" in report.alarms["leak"]
    assert "days" not in report.alarms.get("groups", "")


def test_a_flag_that_is_named_like_a_subject_is_no_group():
    X, y = blobs(600, 12)
    X = pd.DataFrame(X).add_prefix("x").assign(person=(np.arange(600) % 40 == 0).astype(int))
    assert make_report(X, y, quick=True).alarms == {}


def test_a_measurement_with_few_values_is_no_group():
    rng = np.random.default_rng(0)
    mixes = rng.normal(size=(N // 3, 4)).repeat(3, axis=0)
    days = rng.choice([1, 3, 7, 14, 28, 56, 90, 100, 180, 365], N)
    # Each age was tried on its own kind of mix, and strength grows with it.
    X = pd.DataFrame(mixes + rng.normal(size=(366, 4))[days]).add_prefix("x").assign(days=days)
    y = pd.qcut(np.log(days) + 1.5 * mixes[:, 0], 3, labels=False)
    rows = rng.permutation(N)
    assert "groups" not in make_report(X.iloc[rows], y[rows], quick=True).alarms


def test_a_table_that_is_sorted_by_a_category_and_then_by_class_is_left_alone():
    rng, runs = np.random.default_rng(0), np.arange(320) // 20
    X = rng.normal(size=(320, 6)) + 2 * rng.normal(size=(16, 6))[runs]
    table = pd.DataFrame(X).add_prefix("x").assign(sex=runs // 8, label=runs % 8)
    assert make_report(table, "label", quick=True).alarms == {}


def test_the_advice_on_a_series_runs_and_orders_no_rows_by_class():
    X, rng = series()[0], np.random.default_rng(0)
    X["clue"] = rng.normal(size=N)
    y = (X["clue"] + rng.normal(size=N) > 1.3).astype(int)
    report = make_report(X, y, time=np.arange(N), quick=True)
    actions = report.diagnosis.actions_.set_index("action")
    assert "collect" not in actions.index
    names = {"RecallBalancer": RecallBalancer, "model": KNeighborsClassifier(), "report": report}
    assert eval(actions.loc["balance", "code"], names | {"X": X, "y": y}).offsets_.idxmax() == 1
    assert report.samples["fold_group"].is_monotonic_increasing


def test_a_column_with_one_common_value_is_no_group():
    rng = np.random.default_rng(0)
    levels = np.where(rng.random(N) < 0.3, 0, rng.integers(1, 20, N))
    traits = rng.normal(size=(20, 5))
    X = pd.DataFrame(traits[levels] + rng.normal(size=(N, 5)) / 3).add_prefix("x")
    report = make_report(X.assign(wait=levels), rng.integers(2, size=20)[levels], quick=True)
    assert "groups" not in report.alarms


def test_the_names_of_the_labels_change_no_trial():
    X, y = series()[0], np.arange(N) // 30 % 3
    names = np.array(["z", "m", "a"])
    first, second = (make_report(X, labels, quick=True) for labels in (y, names[y]))
    assert first.alarms["order"] == second.alarms["order"]


def test_the_test_of_drift_is_an_analysis_of_variance_in_which_small_parts_count_little():
    rng, parts = np.random.default_rng(0), np.arange(600) // 30
    is_right = (rng.random(600) < 0.5 + parts // 4 / 12).astype(float)
    rows = pd.DataFrame({"period": parts // 4, "part": parts, "is_right": is_right})
    expected = f_oneway(*is_right.reshape(5, 4, 30).mean(axis=2)).pvalue
    assert _test_drift(rows) == pytest.approx(expected)
    strays = pd.DataFrame({"period": [0, 4], "part": [20, 21], "is_right": [1.0, 0.0]})
    assert _test_drift(pd.concat([rows, strays], ignore_index=True)) < 0.01


def whole_numbers(n_rows, seed):
    return np.random.default_rng(seed).integers(0, [300, 60, 40, 20, 15], (n_rows, 5))


def test_made_up_whole_numbers_are_known_by_ending_the_input():
    labels = (np.arange(500) % 10 == 0).astype(int)
    X, y = SMOTE(random_state=0).fit_resample(whole_numbers(500, 0), labels)
    report = make_report(X, y, quick=True)
    assert "whose order was read as evidence" in report.alarms["interpolated"]
    assert mean_accuracy(report) < 0.6


def test_real_rows_that_even_out_the_classes_are_not_made_up():
    y = np.r_[np.arange(500) % 10 == 0, np.ones(400, int)]
    assert "interpolated" not in make_report(whole_numbers(900, 0), y, quick=True).alarms


@pytest.mark.parametrize("seed", range(4))
def test_real_rows_from_the_middle_of_a_class_are_not_made_up(seed):
    rng = np.random.default_rng(seed)
    X = np.rint(5 + np.r_[2.5 * rng.normal(size=(600, 5)), rng.normal(size=(100, 5))]).clip(0, 10)
    y = np.r_[np.arange(600) % 24 == 0, np.ones(100, int)]
    assert (find_made_up(LabeledData(X, y))[0] < 0).all()


@pytest.mark.parametrize(("name", "share"), [("customer_id", 0.55), ("shop", 0.22)])
def test_groups_are_found_beside_a_value_for_rows_without_one(name, share):
    rng = np.random.default_rng(0)
    groups, is_guest = rng.integers(60, size=N), rng.random(N) < share
    traits = np.where(is_guest, 60 + np.arange(N), groups)
    X = pd.DataFrame(rng.normal(size=(60 + N, 6))[traits] + rng.normal(size=(N, 6)) / 4)
    X = X.add_prefix("x").assign(**{name: np.where(is_guest, "guest", [f"c{g}" for g in groups])})
    report = make_report(X, rng.integers(2, size=60 + N)[traits], quick=True)
    assert name in report.alarms["groups"]
    assert mean_accuracy(report) < 0.6


def test_the_advice_on_the_test_rows_of_a_series_runs():
    X, y = blobs(400)
    X = pd.DataFrame(X).add_prefix("x").assign(t=np.arange(400))
    rows = {"X": X[:250], "y": y[:250], "X_val": X[250:], "y_val": y[250:]}
    report = make_report(**rows, time="t", model=DecisionTreeClassifier(max_depth=1))
    code = report.diagnosis.actions_.set_index("action").loc["change_model", "code"]
    recalls = eval(code, {"report": report})
    assert recalls.mean() > mean_accuracy(report)


def test_an_age_is_not_tried_as_the_groups_beside_the_identifier_of_its_subjects():
    rng, subjects = np.random.default_rng(0), np.repeat(np.arange(120), 5)
    ages, traits = rng.integers(30, 65, 120), rng.normal(size=(120, 5))
    X = pd.DataFrame(traits[subjects] + 0.3 * rng.normal(size=(600, 5))).add_prefix("trait")
    X, y = X.assign(age=ages[subjects]), rng.integers(2, size=120)[subjects]

    def list_columns(X):
        candidates = list_candidates(make_dataset(X, y), LabeledData(X, y), sees_columns=True)
        return [each.column for each in candidates if each.alarm == "groups"]

    assert list_columns(X) == ["age"]
    assert list_columns(X.assign(prof_id=subjects)) == ["prof_id"]


def test_a_class_that_one_stretch_holds_is_not_said_to_overlap():
    X, y = series()
    y[360:540] = 2
    X["own"] = y + X["s0"] / 30
    causes = make_report(X, y, time=np.arange(N), quick=True).diagnosis.causes_
    assert causes.at[2, "recall"] == 0
    assert causes.at[2, "cause"] == "few_rows"
    assert "other periods" in causes.at[2, "remedy"]


def test_the_luck_of_a_tiny_class_does_not_hide_a_fall():
    y = np.repeat([0, 1, 2], [500, 500, 4])
    sample = LabeledData(np.arange(1004.0)[:, None], y)
    before, after = np.arange(1004) % 10 < 9, np.arange(1004) % 10 < 7
    before[-4:], after[-4:] = [1, 0, 0, 0], [0, 1, 0, 0]
    arms = Arms(None, None, sample, sample, sample, np.arange(1004))
    assert arms.compare(before, after).is_clear
    assert not arms.compare(before, np.r_[before[:-4], [False] * 4]).is_clear


def test_labels_that_hold_only_within_groups_are_not_doubted():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(60), 10)
    X = pd.DataFrame(rng.normal(size=(60, 6))[groups] + 0.3 * rng.normal(size=(600, 6)))
    y = (np.arange(600) % 10 < 8) ^ (groups % 2 == 0)
    report = make_report(X.add_prefix("x").assign(site_id=groups), y, quick=True)
    assert "does not carry over to new groups" in report.alarms["guessing"]
    assert "labels" not in report.findings["What to try"]
