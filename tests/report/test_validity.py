"""What the report says of its own figures, and that they are right under groups and copies."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from sklearn_classhard import HardnessPruner, make_report, suspect_labels
from sklearn_classhard.datasets import Source
from sklearn_classhard.exceptions import OmissionWarning
from sklearn_classhard.report._sample_map import SampleMap
from tests.samples import blobs, penguins
from tests.training import stored_runs

pytestmark = pytest.mark.usefixtures("without_maps")


def table(X, **columns):
    return pd.DataFrame(X).add_prefix("x").assign(**columns)


def noise(n=240, shares=(0.5, 0.5), seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, 6)), rng.choice(len(shares), n, p=shares)


def visits():
    """Return 40 people's six visits each. Their labels are drawn by lot."""
    rng, people = np.random.default_rng(0), np.repeat(np.arange(40), 6)
    X = rng.normal(size=(40, 12))[people] + 0.4 * rng.normal(size=(240, 12))
    return X, rng.permutation(np.arange(40) % 2)[people], people


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer, None])
def test_ordinary_tables_raise_no_alarm(load):
    data = load(return_X_y=True, as_frame=True) if load else penguins()
    report = make_report(*data, quick=True)
    assert report.alarms == {}
    assert next(iter(report.findings)) == "Which classes are hard"


@pytest.mark.parametrize("quick", [True, False])
@pytest.mark.parametrize("shares", [(0.75, 0.25), (0.5, 0.3, 0.2)])
def test_noise_is_called_guessing_and_not_ranked(shares, quick):
    report = make_report(*noise(shares=shares), quick=quick, n_estimators=1)
    assert list(report.alarms) == ["guessing"]
    assert str(report).startswith("Before you trust these figures")
    assert "hardest" not in " ".join(report.findings.values())


def test_a_rare_class_that_is_never_named_is_not_taken_for_guessing():
    X, y = noise(900, (0.93, 0.07))
    X[:, 0] += 0.8 * y
    report = make_report(X, y, quick=True)
    assert report.classes.loc[1, "accuracy"] < 0.15
    assert report.alarms == {}


@pytest.mark.parametrize("name", ["patient_id", "bed", "sample"])
def test_a_repeated_identifier_becomes_the_groups(name, tmp_path):
    X, y, people = visits()
    codes = 700_000 + 37 * people if name != "sample" else [f"S-{7001 + p}" for p in people]
    report = make_report(table(X, **{name: codes}), y, quick=True)
    assert report.classes["accuracy"].mean() < 0.72
    assert f"40 groups by \u201c{name}\u201d" in report.alarms["groups"]
    assert "points lower on new groups than on groups that it has seen" in report.alarms["groups"]
    assert report.samples[name].tolist() == list(codes)
    assert not any(str(code) in report.html for code in codes)
    summary = json.loads(report.save(tmp_path).with_name("summary.json").read_text())
    assert summary["settings"]["groups"] == name


def test_a_few_large_groups_are_found_also_in_an_index():
    rng, people = np.random.default_rng(0), np.repeat(np.arange(8), 25)
    X = table(rng.normal(size=(8, 12))[people] + 0.5 * rng.normal(size=(200, 12)))
    X.index = pd.MultiIndex.from_arrays([people, range(200)], names=["patient", "visit"])
    assert "8 groups" in make_report(X, people % 2, quick=True).alarms["groups"]


def test_the_numbers_of_an_identifier_change_nothing():
    X, y, people = visits()
    first, second = (make_report(table(X, user=n), y, quick=True) for n in (people, 90 - people))
    pd.testing.assert_frame_equal(first.classes, second.classes)


@pytest.mark.parametrize("n_groups", [2, 5, 12])
def test_a_good_model_is_not_said_to_guess_because_groups_are_few(n_groups):
    y, groups = np.arange(240) % 2, np.arange(240) % 12 if n_groups == 12 else np.arange(240) // 2
    X = noise()[0] + 3 * np.eye(6)[y] + 3 * np.eye(6)[y + 2]
    assert make_report(X, y, groups=groups % n_groups, quick=True).alarms == {}


def test_a_class_of_one_group_is_never_found_and_is_named():
    (X, y), groups = blobs(), np.arange(240) // 6
    report = make_report(X, y, groups=np.where(y == 2, 99, groups), quick=True)
    assert report.classes.loc[2, "accuracy"] == 0
    assert "bound to come out hardest: 2" in str(report)


def test_groups_on_both_sides_of_a_split_do_not_count():
    X, y, people = visits()
    rows, is_test = table(X, who=people), (people < 24) & (np.arange(240) % 2 == 0)
    train = rows[~is_test].reset_index(drop=True)
    source = Source.of_arrays("split", train, y[~is_test], test=(rows[is_test], y[is_test]))
    report = make_report(source, groups="who", n_estimators=1)
    assert "72 training rows come from groups that have test rows too" in report.alarms["groups"]
    assert report.classes["accuracy"].mean() < 0.72


def test_keep_overrides_the_groups():
    X, y, people = visits()
    report = make_report(table(X, patient_id=people), y, keep=["patient_id"], quick=True)
    assert "groups" not in report.alarms
    assert report.classes["accuracy"].mean() > 0.9


def test_an_identifier_that_changes_nothing_is_left_alone():
    X, y = blobs()
    shops = np.random.default_rng(0).integers(20, size=len(y))
    assert make_report(table(X, shop_id=shops), y, quick=True).alarms == {}


@pytest.mark.parametrize("quick", [True, False])
def test_given_groups_are_held_out_and_widen_the_intervals(quick):
    X, y, people = visits()
    by_name = make_report(table(X, who=people), y, groups="who", quick=quick, n_estimators=1)
    by_value = make_report(table(X), y, groups=people, quick=quick, n_estimators=1)
    pd.testing.assert_frame_equal(by_name.classes, by_value.classes)
    assert by_name.classes["accuracy"].mean() < 0.72
    assert by_name.classes.eval("accuracy_high - accuracy_low").min() > 0.25  # rows give 0.18


def test_labels_that_look_like_variants_open_the_report():
    X, y = blobs()
    report = make_report(X, np.array(["cat", "Cat ", "dog"])[y], quick=True)
    assert "Cat" in report.alarms["labels"]


def test_copies_and_their_conflicts_are_listed():
    X, y = blobs()
    X, y = np.r_[X, X[[5, 9]], X[[5]] + 1e-5], np.r_[y, y[5], (y[9] + 1) % 3, y[5]]
    report = make_report(X, y, quick=True)
    listed = report.samples["copy_of"].dropna().to_dict()
    assert listed == {5: 5, 9: 9, 240: 5, 241: 9, 242: 5}
    assert report.samples.index[report.samples["conflicting_copy"]].tolist() == [9, 241]
    assert "in 2 sets. In 1 set the labels conflict" in report.findings["Which rows are copies"]
    assert report.alarms == {}


@pytest.mark.parametrize("jitter", [0, 1e-6, 1e-2])
@pytest.mark.parametrize("seed", range(3))
def test_repeating_every_row_moves_no_recall_and_narrows_no_interval(jitter, seed):
    X, y = blobs(150, seed=seed)
    rows = np.repeat(np.arange(len(y)), 2 + seed)
    copied = X[rows] + jitter * np.random.default_rng(seed).normal(size=X[rows].shape)
    once = make_report(X, y, quick=True).classes.sort_index()
    again = make_report(copied, y[rows], quick=True).classes.sort_index()
    assert again["accuracy"].between(once["accuracy_low"], once["accuracy_high"]).all()
    widths = [part.eval("accuracy_high - accuracy_low").mean() for part in (once, again)]
    # Jitter deals the folds anew. Counting rows would give 0.71 at most.
    assert widths[1] >= widths[0] * (0.8 if jitter else 1)


@pytest.mark.parametrize("mode", ["ensemble", "predictions", "forecast"])
def test_test_rows_that_copy_training_rows_do_not_count(mode):
    (X, y), (new_X, new_y) = noise(seed=0), noise(100, seed=1)
    source = Source.of_arrays("split", X, y, test=(np.r_[new_X, X[:150]], np.r_[new_y, y[:150]]))
    memorised = np.r_[np.arange(100) % 2, y[:150]] if mode == "predictions" else None
    report = make_report(source, quick=mode == "forecast", predictions=memorised, n_estimators=1)
    assert "copies of 150 test rows" in report.alarms["test_copies"]
    assert report.classes["accuracy"].mean() < 0.62
    assert report.test_copies[["test_row", "copy_of"]].to_numpy().tolist() == [
        [100 + row, row] for row in range(150)
    ]
    assert report.samples["copied_to_test"].sum() == 150


@pytest.mark.parametrize("quick", [True, False])
def test_a_rare_class_that_stands_apart_is_easy(quick):
    X, y = noise(1200)
    X[:, 0] += 3 * y
    y[:6], X[:6, 1] = 2, X[:6, 1] + 11
    assert make_report(X, y, quick=quick, n_estimators=2).classes.loc[2, "accuracy"] > 0.8


@pytest.mark.parametrize("quick", [True, False])
def test_recall_and_confusions_sum_to_one_and_agree_with_the_rows(quick):
    X, y = noise(shares=(0.7, 0.3))
    X[:, 0] += 1.5 * y
    report = make_report(X, y, quick=quick, n_estimators=2)
    classes = report.classes.sort_index()
    assert classes.eval("accuracy + confusion_rate").tolist() == pytest.approx([1, 1])
    assert classes.eval("accuracy + hard_rate").tolist() == pytest.approx([1, 1])


@pytest.mark.parametrize("tier", ["easy", "medium", "hard"])
def test_the_pruner_drops_the_tiers_of_the_report(tier):
    X, y = blobs()
    tiers = make_report(X, y, quick=True).samples["tier"]
    kept = HardnessPruner(drop=tier).fit(X, y).sample_indices_
    assert kept.tolist() == tiers.index[tiers != tier].tolist()


def test_own_probabilities_drive_everything_and_are_matched_by_name():
    X, truth = noise(300, (0.4, 0.3, 0.3))
    names, index = np.array(["low", "mid", "high"]), pd.Index([f"r{i}" for i in range(300)])
    y = pd.Series(names[np.where(np.arange(300) < 12, (truth + 1) % 3, truth)], index)
    proba = pd.DataFrame(np.where(np.eye(3)[truth], 0.998, 0.001), index, names).add_prefix("p_")
    report = make_report(table(X).set_axis(index), y, predictions=proba.sample(frac=1))
    expected = np.diag(confusion_matrix(y, names[truth], normalize="true"))
    assert report.classes["accuracy"].sort_index().tolist() == pytest.approx(expected)
    assert report.samples["hardness"].tolist() == pytest.approx([0.999] * 12 + [0.002] * 288)
    assert report.samples.index[report.samples["suspect"]].tolist() == list(range(12))
    with pytest.raises(ValueError, match="another index"):
        make_report(table(X).set_axis(index), y, predictions=proba.rename(index=str.upper))


def test_a_frames_identifiers_and_index_stay_out_of_the_page():
    X, y = blobs()
    mails, cases = ([f"{word}{row:03}" for row in range(len(y))] for word in ("mail", "case"))
    report = make_report(table(X, contact=mails).set_axis(cases), y, quick=True)
    assert report.samples[["contact", "index"]].to_numpy().T.tolist() == [mails, cases]
    assert not any(value in report.html for value in mails + cases)


def test_identifiers_that_repeat_stay_out_of_the_page_too():
    X, y = blobs()
    mails = [f"user{row % 20}@example.com" for row in range(len(y))]
    html = make_report(table(X, contact=mails, ssn=880_000 + y.cumsum() % 9), y, quick=True).html
    assert "@example.com" not in html
    assert "880003" not in html


def test_predictions_in_another_order_than_an_arrays_rows_are_refused():
    X, y = blobs()
    with pytest.raises(ValueError, match="another order"):
        make_report(X, y, predictions=pd.Series(y)[::-1])


def test_a_failing_section_leaves_the_rest_and_is_named(monkeypatch):
    monkeypatch.setattr(SampleMap, "fit_space", lambda self: 1 / 0)
    with pytest.warns(OmissionWarning, match="division by zero"):
        report = make_report(*blobs(), quick=True)
    assert "division by zero" not in report.html  # an error's words may quote a private cell
    assert "The instance space is missing" in report.findings["What is missing"]
    assert "ZeroDivisionError" in report.html
    assert len(report.classes) == 3


def test_a_report_that_an_earlier_release_started_is_finished_and_says_its_folds_leak(tmp_path):
    stored = Path(stored_runs.__file__).with_name("format_1")
    shutil.copytree(stored / "report", tmp_path / "run")
    expected = pd.read_csv(stored / "report.csv", index_col="class")["accuracy"]
    for _ in range(2):
        report = make_report(
            *stored_runs.table(), checkpoint=tmp_path / "run", n_estimators=2, device="cpu"
        )
        found = report.analysis.ensemble.class_accuracy_
        assert found.to_dict() == pytest.approx(expected.to_dict())
        assert "copies" in report.alarms["folds"]


def test_a_slice_on_private_metadata_names_a_row_and_not_the_value():
    rng = np.random.default_rng(0)
    y, who = np.arange(900) % 3, rng.choice(["ann@x.org", "bo@x.org", "cy@x.org", "di@x.org"], 900)
    X = rng.normal(size=(900, 4)) + 5 * np.eye(3, 4)[y]
    proba = np.eye(3)[np.where((y == 0) & (who == "bo@x.org"), 1, y)] * 0.4 + 0.2
    report = make_report(X, y, predictions=proba, metadata=pd.DataFrame({"email": who}))
    assert f"email = that of row {np.argmax(who == 'bo@x.org')}" in report.html
    assert "x.org" not in report.html


def test_test_rows_may_lack_a_class_while_a_rare_one_is_missed():
    y = np.repeat([0, 1, 2], [300, 100, 20])
    X = np.random.default_rng(0).normal(size=(len(y), 3)) + 9 * np.eye(3)[y]
    X_val, y_val = X[y != 1][::2] + 0.5, y[y != 1][::2]
    model = LogisticRegression(class_weight={0: 1, 1: 1, 2: 1e-6}).fit(X, y)
    report = make_report(X, y, X_val=X_val, y_val=y_val, model=FrozenEstimator(model))
    assert "finds 100% of its rows and your model 0%" in report.findings["Why they are hard"]


def test_the_words_of_a_private_column_stay_out_of_the_page():
    rng = np.random.default_rng(0)
    y, names = (
        np.arange(800) % 2,
        [f"{a}{a}.{b}{b}@corp.com" for a in "abcdefghijk" for b in "lmnopqrstuv"],
    )
    emails = np.where(
        (y == 1) & (rng.random(800) < 0.3), "ada.quill@corp.com", rng.choice(names, 800)
    )
    X = table(rng.normal(np.outer(y, [0.9, 0, 0])), email=emails)
    assert "quill" not in make_report(X, y, quick=True).html


@pytest.mark.parametrize("is_metadata", [False, True])
def test_groups_that_are_given_as_values_stay_out_of_the_page(is_metadata):
    (X, y), clinics = blobs(120), np.array([f"PX{row // 10}" for row in range(120)])
    options = {"metadata": "clinic"} if is_metadata else {}
    report = make_report(table(X, clinic=clinics), y, groups=clinics, quick=True, **options)
    assert "PX1" not in report.html


@pytest.mark.parametrize("is_named", [False, True])
def test_your_pipeline_gets_an_identifier_only_by_asking_for_it(is_named):
    X = table(np.random.default_rng(0).normal(size=(150, 2)), id=range(150))
    columns = ["id"] if is_named else make_column_selector(dtype_include="number")
    model = make_pipeline(
        make_column_transformer(("passthrough", columns)), DecisionTreeClassifier()
    )
    accuracy = make_report(X, np.arange(150) // 50, model=model).classes["accuracy"].mean()
    assert accuracy > 0.9 if is_named else accuracy < 0.5


@pytest.mark.parametrize(
    ("use", "values"),
    [
        ("time", pd.date_range("2020-01-01", periods=150)),
        ("groups", [f"ward {row // 5}" for row in range(150)]),
        ("groups", pd.Categorical([f"ward {row // 5}" for row in range(150)])),
    ],
)
def test_a_pipeline_that_passes_the_rest_through_need_not_expect_the_time_or_groups(use, values):
    X, y = blobs(150)
    X = table(X, extra=values, site=np.resize(["north", "south"], 150))
    model = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["site"]), remainder="passthrough"),
        LogisticRegression(),
    )
    found = make_report(X, y, model=model, **{use: "extra"})
    expected = make_report(X.drop(columns="extra"), y, model=model, **{use: values})
    assert found.classes["accuracy"].to_dict() == expected.classes["accuracy"].to_dict()


def test_bare_predictions_are_what_is_diagnosed():
    X, y = blobs(300)
    report = make_report(X, y, predictions=y)
    assert set(report.classes["cause"]) == {"none"}
    assert "<code>RecallBalancer" not in report.html


def test_a_class_within_one_group_is_not_blamed_on_overlap():
    X, y = blobs(150)
    groups = np.where(y == 2, -1, np.arange(150) // 10)
    report = make_report(X + 8 * (y == 2)[:, None], y, groups=groups, quick=True)
    assert report.classes.at[2, "cause"] == "few_rows"
    assert "clearly" not in report.findings["How sure that is"]


@pytest.mark.parametrize("seed", [0, 1])
def test_a_few_categories_that_do_not_settle_the_label_show_no_wrong_ones(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({name: rng.choice(list("abc"), 1500) for name in ("deck", "fare")})
    X["sex"] = rng.choice(["m", "f"], 1500)
    y = rng.logistic(size=1500) < 2.3 * (X["sex"] == "f") + (X["deck"] == "a") - 1.5
    assert not suspect_labels(X, y)["suspect"].any()


def test_a_slip_among_equal_rows_is_still_flagged():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.choice(list("abcd"), 900) for name in "uvw"})
    is_wrong = rng.random(900) < 0.03
    found = suspect_labels(X, X["u"].isin(["a", "b"]) ^ is_wrong).sort_index()
    assert found["suspect"][is_wrong].mean() > 0.8


@pytest.mark.parametrize("is_weak", [False, True])
def test_labels_that_guess_are_only_questioned_if_the_forecasts_own_do_better(is_weak):
    rng = np.random.default_rng(0)
    y = rng.random(2000) < 0.08
    X = rng.normal(size=(2000, 3)) + (0.4 if is_weak else 2) * y[:, None]
    report = make_report(X, y, predictions=rng.random(2000) < 0.02)
    assert ("too weakly" in report.alarms["guessing"]) == is_weak
    assert ("order of the rows" in report.findings["What to try"]) != is_weak
