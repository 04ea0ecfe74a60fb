"""What a report concludes from the ways in which users prepare their rows, folds and models."""

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE, RandomOverSampler
from scipy.ndimage import zoom
from scipy.signal import lfilter
from sklearn.datasets import load_digits, load_iris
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

from sklearn_classhard import (
    ClassBiasForecaster,
    ClassDiagnosis,
    RecallBalancer,
    compare,
    make_report,
    suspect_labels,
)
from sklearn_classhard._data import LabeledData, find_interpolated
from sklearn_classhard.forecast import judge_labels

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


def test_test_rows_of_one_period_count_as_rows():
    X, y = gaussians(1300, (0.5, 0.5), gap=3)
    X = pd.DataFrame(X).add_prefix("x").assign(month=np.arange(1300) // 100)
    rows = {"X": X[:1200], "y": y[:1200], "X_val": X[1200:], "y_val": y[1200:]}
    report = make_report(**rows, time="month", quick=True)
    assert report.classes["accuracy_low"].min() > 0.7
    assert "stretches" not in report.findings["How sure that is"]


def test_a_few_copies_in_a_tiny_class_do_not_cost_the_test_rows():
    (X, y), (X_val, y_val) = gaussians(400), gaussians(400, seed=1)
    y[:3], X_val[:2], y_val[:2] = 2, X[:2], 2
    report = make_report(X, y, X_val=X_val, y_val=y_val, quick=True)
    assert report.test_samples is not None


def test_the_forecast_learns_from_each_pose_of_an_image():
    X, y = load_digits(return_X_y=True)
    images = zoom(X.reshape(-1, 8, 8), (1, 3, 3), order=1)
    images += np.random.default_rng(0).normal(size=images.shape)
    posed = np.concatenate([np.rot90(images[:200], turns, (1, 2)) for turns in range(4)])
    labels, test = np.tile(y[:200], 4), (images[1000:1400], y[1000:1400])
    assert len(LabeledData(posed, labels).distinct) < 400
    plain = ClassBiasForecaster().fit(images[:200], y[:200], *test).class_accuracy_
    augmented = ClassBiasForecaster().fit(posed, labels, *test).class_accuracy_
    assert augmented.mean() > plain.mean() - 0.15


@pytest.mark.parametrize("shares", [(0.7, 0.3), (0.5, 0.25, 0.25)])
def test_oversampling_is_seen_in_a_table_whose_rows_all_have_near_misses(shares):
    X, y = gaussians(1500, shares)
    X = np.round(X[:, :3] * [2, 4, 40])
    assert len(LabeledData(X, y).distinct) == len(y)
    assert len(LabeledData(*RandomOverSampler(random_state=0).fit_resample(X, y)).distinct) <= 1500


@pytest.mark.parametrize("error_rates", [(0.1, 0.1, 0.1), (0, 0, 0.4)])
def test_a_slice_by_annotator_counts_all_the_annotators_rows(error_rates):
    X, truth = gaussians(500, (0.5, 0.5), gap=5)
    is_wrong = np.random.default_rng(1).random((3, 500)) < np.c_[list(error_rates)]
    annotators = pd.DataFrame({"annotator": np.repeat(list("ABC"), 500)})
    y = (truth ^ is_wrong).ravel()
    slices = ClassDiagnosis().fit(np.tile(X, (3, 1)), y, metadata=annotators).slices_
    by_annotator = slices[slices["kind"] == "metadata"]
    assert set(by_annotator["rule"]) == ({"annotator = C"} if error_rates[0] == 0 else set())
    assert by_annotator["recall_inside"].between(0.5, 0.7).all()


def test_a_class_with_a_handful_of_training_rows_has_too_few_and_no_subgroup():
    (X, y), (X_val, y_val) = (gaussians(1500, [1 / 3] * 3, 3, seed) for seed in (0, 1))
    for rows, labels in ((X, y), (X_val, y_val)):
        rows[labels == 2, 3] *= 4
    is_kept = (y != 2) | (np.cumsum(y == 2) <= 8)
    causes = ClassDiagnosis().fit(X[is_kept], y[is_kept], X_val=X_val, y_val=y_val).causes_
    assert causes.at[2, "few_rows"] > 0.25
    assert causes.at[2, "subgroup"] == 0


def test_one_shifted_class_gives_the_others_no_wrong_labels():
    (X, y), (X_val, y_val) = (gaussians(2000, [0.2] * 5, 3, seed) for seed in (0, 1))
    for rows, labels in ((X, y), (X_val, y_val)):
        rows[labels >= 3] += 9 * np.eye(6)[labels[labels >= 3]]
    moved = np.flatnonzero(y_val == 0)
    X_val[moved, 0] -= 3
    X_val[moved, 3 + np.arange(len(moved)) % 2] += 12
    causes = ClassDiagnosis().fit(X, y, X_val=X_val, y_val=y_val).causes_
    assert causes.at[0, "cause"] == "shift"
    assert not causes["label_noise"].drop(0).any()


def test_the_bound_on_wrong_labels_allows_for_all_of_them_being_in_one_pair():
    X, truth = gaussians(1600, [1 / 8] * 8, gap=6)
    y = np.where((truth == 0) & (np.random.default_rng(1).random(1600) < 0.35), 1, truth)
    verdicts = judge_labels(ClassBiasForecaster().fit(X, y).proba_, LabeledData(X, y))
    assert verdicts.most_share >= 0.8 * np.mean(y != truth)


def test_a_comparison_tells_of_changed_columns_and_of_repeated_rows():
    X, y = gaussians(400)
    old = pd.DataFrame(X).add_prefix("x")
    assert "x1" not in str(compare((old, y), (old, y)))
    text = " ".join(
        str(compare((old, y), (old.drop(columns="x1").assign(new=y + X[:, 1]), y))).split()
    )
    assert "lacks the features 'x1'" in text
    assert "adds the features 'new'" in text
    oversampled = RandomOverSampler(random_state=0).fit_resample(old, y)
    assert "counts each row once" in " ".join(str(compare((old, y), oversampled)).split())


def test_one_classs_made_up_fractions_put_no_whole_numbers_of_another_on_lines():
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1], [1900, 700])
    fees = np.where(rng.random(2600) < 0.3, rng.normal(400, 8, 2600), rng.uniform(500, 2300, 2600))
    X = np.c_[rng.integers(1, 73, 2600), fees.round() / 20]
    parents = find_interpolated(LabeledData(*SMOTE(random_state=0).fit_resample(X, y)))
    assert (parents[:1900] < 0).all()


@pytest.mark.parametrize("has_source", [False, True])
def test_the_chunks_of_a_document_are_held_out_together(has_source):
    """Each document has a few words of its own, and a random label."""
    rng, source = np.random.default_rng(0), np.repeat(np.arange(120), 5)
    words = np.array(["".join(rng.choice(list("abcdefghijklmnop"), 6)) for _ in range(6000)])
    own = rng.choice(words, (120, 4))
    texts = [" ".join([*rng.choice(own[n], 3), *rng.choice(words, 40)]) for n in source]
    table = pd.DataFrame({"text": texts, "label": rng.integers(2, size=120)[source]})
    if has_source:
        table = table.assign(source=[f"part{n}.txt" for n in source]).sample(frac=1, random_state=0)
    report = make_report(table, "label", quick=True)
    assert set(report.alarms) - {"guessing"} == {"groups" if has_source else "order"}
    assert report.classes["accuracy"].mean() < 0.62


@pytest.mark.parametrize("by_column", [False, True])
def test_texts_are_not_held_out_by_their_topic_or_the_alphabet(by_column):
    rng, topics = np.random.default_rng(0), np.random.default_rng(1).integers(16, size=640)
    words = np.array(["".join(rng.choice(list("abcdefghijklmnop"), 6)) for _ in range(3000)])
    texts = [" ".join([*words[3 * n : 3 * n + 3], *rng.choice(words, 12)]) for n in topics]
    table = pd.DataFrame({"text": texts, "label": topics % 2})
    table = table.assign(topic=topics) if by_column else table.sort_values("text")
    report = make_report(table, "label", quick=True)
    assert not {"order", "groups"} & set(report.alarms)


def test_a_class_of_one_short_period_is_not_clearly_the_hardest():
    X, y = gaussians(1000, [0.5, 0.5], gap=3)
    X[-90:, 3], y[-90:] = X[-90:, 3] + 4, 2
    findings = make_report(X, y, time=np.arange(1000), quick=True).findings
    assert findings["How sure that is"].startswith("“2” has rows in too few periods")


def test_a_mix_of_classes_that_was_balanced_is_told_of():
    X, y = gaussians(1500, [0.85, 0.15])
    even = np.r_[np.flatnonzero(y[:700] == 0)[: y[:700].sum()], np.flatnonzero(y[:700])]
    natural, balanced = (
        make_report(X[700:], y[700:], X_val=X[rows], y_val=y[rows], quick=True).findings
        for rows in (np.arange(700), even)
    )
    assert "mix of classes" not in natural["Which classes are hard"]
    shares = f"50.0% of the scored rows, but {y[700:].mean():.1%} of the distinct"
    assert shares in balanced["Which classes are hard"]
    repeated = make_report(*RandomOverSampler(random_state=0).fit_resample(X, y), quick=True)
    shares = f"50.0% of the training rows, and without them {y.mean():.1%}"
    assert shares in repeated.findings["Which rows are copies"]


def test_few_scored_rows_seldom_rule_out_the_class_that_is_truly_hardest():
    rng, recalls, y = np.random.default_rng(0), np.linspace(0.5, 0.85, 12), np.arange(60) % 12
    X, n_missed = np.eye(12)[y] + 0.1 * rng.normal(size=(60, 12)), 0
    for _ in range(30):
        answers = np.where(rng.random(60) < recalls[y], y, (y + 1) % 12)
        verdict = make_report(X, y, predictions=answers).findings["How sure that is"].split(".")[0]
        n_missed += "“" in verdict and "“0”" not in verdict
    assert n_missed <= 2


def test_two_classes_whose_codes_one_site_swaps_are_not_to_be_merged():
    X, y = gaussians(900, [0.25] * 4, gap=5)
    site = pd.DataFrame({"site": np.tile(["north", "south", "west"], 300)})
    swapped = np.where((site["site"] == "west") & (y < 2), 1 - y, y)
    diagnosis = ClassDiagnosis().fit(X, swapped, metadata=site)
    assert len(diagnosis.merges_) == 1
    assert "where site = west" in diagnosis.causes_.loc[0, "evidence"]
    assert "merge" not in diagnosis.actions_["action"].tolist()


def test_classes_of_a_few_rows_get_no_merge_and_no_promised_gain():
    X, y = gaussians(400, [0.25] * 4, gap=5)
    X[y == 3] += 5 * (np.eye(6)[2] - np.eye(6)[3])  # now it lies on class 2
    trained = (y < 2) | (pd.Series(y).groupby(y).cumcount() < 4).to_numpy()
    trained[300:] = False
    diagnosis = ClassDiagnosis().fit(X[trained], y[trained], X_val=X[300:], y_val=y[300:])
    assert diagnosis.merges_.empty
    assert ClassDiagnosis().fit(X, y).merges_[["first", "second"]].sum(axis=1).tolist() == [5]
    X, y = gaussians(60, [0.1] * 10, gap=2.5)
    assert "collect" not in ClassDiagnosis().fit(X, y).actions_["action"].tolist()
