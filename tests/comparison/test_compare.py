import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA

from sklearn_classhard import ClassBiasForecaster, compare
from sklearn_classhard.cli import main
from sklearn_classhard.comparison._changes import PairedChange
from sklearn_classhard.forecast import _surrogate
from tests.browser import list_violations, sticks_out
from tests.report.conftest import HOSTILE
from tests.samples import blobs, penguins, texts, write_photos


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def table():
    X, y = blobs(450, d=4)
    return pd.DataFrame(X).add_prefix("x"), pd.Series(np.array(list("abc"))[y], name="label")


def counts_of(result):
    return json.loads(result.save("out").with_name("summary.json").read_text())["data"]["rows"]


def test_the_interval_is_the_paired_one_when_changes_are_many():
    rng = np.random.default_rng(0)
    old, new = (rng.random(2000) < 0.7).astype(float), (rng.random(2000) < 0.6).astype(float)
    found = PairedChange(new - old, np.arange(2000)).describe()
    expected = ttest_rel(new, old).confidence_interval()
    assert [found["low"], found["high"]] == pytest.approx(expected, abs=1e-4)


def test_repeating_rows_in_their_blocks_leaves_the_interval():
    changes = np.random.default_rng(0).integers(-1, 2, 30).astype(float)
    once = PairedChange(changes, np.arange(30)).describe()
    assert PairedChange(changes.repeat(5), np.arange(30).repeat(5)).describe() == pytest.approx(
        once
    )


def test_the_order_of_rows_and_columns_is_no_change(table):
    X, y = table
    order = np.random.default_rng(0).permutation(len(y))
    shuffled = X.iloc[order].reset_index(drop=True), y.iloc[order].reset_index(drop=True)
    result = compare(table, shuffled)
    assert (result.classes["change"] == 0).all()
    assert counts_of(result) == {"matched": 450, "dropped": 0, "added": 0, "relabelled": 0}
    assert compare(shuffled, table).classes.sort_index().equals(result.classes.sort_index())
    assert compare(table, (X.iloc[:, ::-1], y)).classes["change"].abs().max() < 0.01


def test_dropped_rows_still_count(table):
    X, y = table
    forecast = ClassBiasForecaster(random_state=0).fit(X, y)
    is_right = forecast.classes_[forecast.proba_.argmax(axis=1)] == y
    result = compare(table, (X[is_right], y[is_right]))
    assert is_right.mean() < 0.85
    assert result.classes["n_samples"].sum() == 450
    assert abs(result.overall["change"]) < 0.03
    assert result.overall["low"] < -0.05
    assert "ones that the model got wrong" in result.findings["How it was measured"]
    assert set(result.classes["verdict"]) == {"no clear change"}


def test_relabelled_rows_are_set_apart(table):
    X, y = table
    wrong = y.mask((y == "a") & (y.index < 60), "b")
    result = compare((X, wrong), table)
    assert result.relabelled["row"].tolist() == list(range(0, 60, 3))
    assert result.classes["n_samples"].to_dict() == {"a": 130, "b": 150, "c": 150}
    assert "relabels 20" in result.findings["The rows"]


def test_merged_renamed_added_and_removed_classes(table):
    X, y = table
    merged = compare(table, (X, y.replace({"a": "ab", "b": "ab", "c": "see"})))
    assert merged.classes["was"].to_dict() == {"ab": "a + b", "see": "c"}
    assert merged.relabelled.empty
    assert merged.classes["change"].abs().max() < 0.06
    part = X[y != "c"], y[y != "c"]
    removed = compare(table, part).drops(20)
    assert removed["verdict"].to_dict() == {"c": "removed"}
    added = compare(part, table).classes.loc["c"]
    assert (added["verdict"], added["n_samples"]) == ("added", 150)


def test_rows_whose_features_changed_are_matched_by_their_identifier(table):
    X, y = table
    X = X.assign(ticket_id=[f"T{number:04}" for number in range(len(y))])
    noise = np.random.default_rng(0).normal(size=(len(y), 4))
    spoilt = X.assign(**{f"x{column}": noise[:, column] for column in range(4)})
    result = compare((X, y), (spoilt[::-1].reset_index(drop=True), y[::-1].to_numpy()))
    assert counts_of(result)["matched"] == 450
    assert set(result.drops(10).index) == {"a", "b", "c"}


def test_added_copies_do_not_vouch_for_their_originals(table):
    X, y = table
    doubled = pd.concat([X, X + 1e-4], ignore_index=True), pd.concat([y, y], ignore_index=True)
    assert abs(compare(table, doubled).overall["change"]) < 0.03


def test_added_rows_of_a_group_do_not_vouch_for_it():
    rng = np.random.default_rng(0)
    person = np.tile(np.arange(40), 10)
    X = pd.DataFrame(rng.normal(size=(40, 6))[person] + rng.normal(0, 0.3, (400, 6)))
    X, y = X.add_prefix("x").assign(person=person), person % 2
    result = compare((X[:120], y[:120]), (X, y), groups="person")
    assert result.overall["new"] < 0.7


def test_test_rows_are_scored_if_there_are_any(table):
    X, y = table
    is_kept = (y[:300] != "a") | (y.index[:300] < 6)
    old = X[:300], y[:300]
    result = compare(old, (old[0][is_kept], old[1][is_kept]), test=(X[300:], y[300:]))
    assert result.classes["n_samples"].tolist() == [50, 50, 50]
    assert result.drops(5).index.tolist() == ["a"]


def test_two_models_predictions_by_hand():
    y = np.repeat(["a", "b"], 200)
    old, new = y.copy(), y.copy()
    old[:10], new[:50], old[200:204] = "b", "b", "a"
    result = compare(old, new, data=(None, y))
    figures = result.classes[["old", "new", "change"]].to_numpy()
    np.testing.assert_allclose(figures, [[0.95, 0.75, -0.2], [0.98, 1, 0.02]])
    assert result.classes["verdict"].tolist() == ["worse", "no clear change"]
    assert [len(result.drops(points)) for points in (0, 10, 18)] == [1, 1, 0]
    assert result.overall["change"] == pytest.approx(-0.09)


def test_texts_are_matched_by_content():
    X, y = texts()
    assert counts_of(compare((X[:120], y[:120]), (X[30:], y[30:]))) == {
        "matched": 90,
        "dropped": 30,
        "added": 30,
        "relabelled": 0,
    }


def test_a_photo_that_moved_to_another_folder_is_relabelled():
    old, new = write_photos(Path("old")), write_photos(Path("new"))
    (new / "red/00.png").rename(new / "blue/moved.png")
    moved = compare(old, new).relabelled
    assert moved[["old_label", "new_label"]].to_numpy().tolist() == [["red", "blue"]]


def test_the_command_guards_a_data_set(table, capsys):
    whole = pd.concat(table, axis=1)
    whole.to_csv("old.csv", index=False)
    whole[(whole["label"] != "a") | (whole.index < 9)].to_csv("new.csv", sep=";", index=False)
    assert main(["compare", "old.csv", "new.csv"]) == 0
    assert pd.read_csv("new-comparison/comparison.csv").at[0, "verdict"] == "worse"
    assert main(["compare", "old.csv", "new.csv", "--fail-on-drop", "5"]) == 3
    assert 'Failed: "a"' in capsys.readouterr().out
    assert main(["compare", "old.csv", "old.csv", "--fail-on-drop", "0"]) == 0


def test_the_command_compares_files_of_predictions(table):
    pd.concat(table, axis=1).to_csv("data.csv", index=False)
    table[1].rename("predicted").to_csv("old.csv", index=False)
    table[1].replace("c", "b").rename("predicted").to_csv("new.csv", index=False)
    assert (
        main(["compare", "old.csv", "new.csv", "--data", "data.csv", "--fail-on-drop", "50"]) == 3
    )


def test_files_of_predictions_have_the_given_encoding(table):
    y = table[1].replace("a", "\u00e4")
    table[0].assign(label=y).to_csv("data.csv", index=False, encoding="cp1252")
    y.rename("predicted").to_csv("old.csv", index=False, encoding="cp1252")
    assert (
        main(["compare", "old.csv", "old.csv", "--data", "data.csv", "--encoding", "cp1252"]) == 0
    )
    assert (pd.read_csv("old-comparison/comparison.csv")["new"] == 1).all()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda X, y: compare(y, y), "must be a tuple"),
        (lambda X, y: compare((X, y), (X, y), groups=y), "must name a column"),
        (lambda X, y: compare((X, y), (X.add_prefix("other"), y)), "no column in common"),
        (lambda X, y: compare((X[:99], y[:99]), (X[99:], y[99:] + "!")), "no class in common"),
        (lambda X, y: compare(y, y[:5], data=(X, y)), "5"),
    ],
)
def test_bad_input_is_named(table, make, cause):
    with pytest.raises(ValueError, match=cause):
        make(*table)


def test_the_page_and_the_file_keep_text_as_text(visit):
    y = np.repeat(list(HOSTILE.values()), 50)
    result = compare(y, np.roll(y, 20), data=(None, y))
    assert "'=1+1" in pd.read_csv(result.save("out").with_suffix(".csv"))["class"].tolist()
    page = visit(result.html, width=390)
    names = page.locator("#changes tbody th").all_inner_texts()
    assert {name.splitlines()[0] for name in names} == set(HOSTILE.values())
    assert not sticks_out(page)
    assert list_violations(page) == []


def shuffle(X, y):
    order = np.random.default_rng(0).permutation(len(y))
    return X.iloc[order].reset_index(drop=True), np.asarray(y)[order]


def assert_no_change(result):
    assert result.relabelled.empty
    assert abs(result.overall["change"]) < 0.04
    assert result.drops().empty


@pytest.mark.parametrize("n_dropped", [0, 60])
def test_other_units_and_spellings_are_no_change(n_dropped):
    X, y = penguins()
    recoded = X.assign(body_mass_g=X["body_mass_g"] / 1000, sex=X["sex"].str.upper())
    rows = X.sample(len(X) - n_dropped, random_state=0).index.sort_values()
    new = recoded.loc[rows].reset_index(drop=True), y[rows].to_numpy()
    for version in (new, shuffle(*new)):
        result = compare((X, y), version)
        assert_no_change(result)
        assert counts_of(result)["matched"] == len(rows)


def test_standardised_rows_are_matched_by_their_ranks_or_refused(table):
    X, y = table
    standardised = shuffle((X + 40) / 3, y)
    assert counts_of(compare(table, standardised))["matched"] == 450
    with pytest.raises(ValueError, match="edited rather than dropped"):
        compare(table, (standardised[0][:400], standardised[1][:400]))


def test_cleaned_and_reworded_texts_are_matched():
    X, y = texts(n_telling=1)
    old = pd.DataFrame({"text": [f"{text.title()}, isn't it?" for text in X]})
    cleaned = old.assign(text=old["text"].str.lower().str.replace(r"[^\w ]", "", regex=True))
    assert_no_change(compare((old, y), shuffle(cleaned, y)))
    assert counts_of(compare((old, y), shuffle(old.assign(text=X), y)))["matched"] > 140


def test_rows_that_were_edited_beyond_matching_are_refused():
    X, y = blobs(600, d=12)
    edited = X + np.random.default_rng(1).normal(0, 0.6, X.shape)
    with pytest.raises(ValueError, match="edited rather than dropped"):
        compare((X, y), (edited[:0:-1], y[:0:-1]))


@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize("is_numbered", [False, True])
def test_another_sample_in_the_same_order_shares_no_row(table, is_sorted, is_numbered):
    def write(rows):
        y = table[1][rows].sort_values(kind="stable") if is_sorted else table[1][rows]
        X = table[0].loc[y.index].reset_index(drop=True)
        return X.assign(sample_id=X.index + 1) if is_numbered else X, y.to_numpy()

    result = compare(write(slice(225)), write(slice(225, None)))
    assert counts_of(result) == {"matched": 0, "dropped": 225, "added": 225, "relabelled": 0}
    assert result.drops().empty


def test_sorted_rows_with_other_features_are_matched_by_their_order():
    X, y = load_iris(return_X_y=True)
    assert counts_of(compare((X, y), (PCA(2).fit_transform(X), y)))["matched"] == 150


def test_a_class_that_lost_most_of_its_labels_fails_the_guard(table):
    X, y = table
    result = compare(table, (X, y.mask((y == "a") & (y.index >= 66), "b")))
    assert len(result.relabelled) == 128
    assert result.drops(10).index.tolist() == ["a"]


def test_a_split_part_may_keep_the_name(table):
    X, y = table
    result = compare(table, (X, y.mask((y == "a") & (X["x0"] > X["x0"][::3].median()), "a2")))
    assert sorted(result.classes.index) == ["a", "b", "c"]
    assert result.relabelled.empty
    assert "split into 'a', 'a2'" in result.findings["How it was measured"]


def test_labels_that_were_changed_to_the_models_answers_earn_nothing(table):
    X, y = table
    forecast = ClassBiasForecaster(random_state=0).fit(X, y)
    result = compare(table, (X, forecast.classes_[forecast.proba_.argmax(axis=1)]))
    assert result.overall["low"] < -0.05
    assert "ones that the model got wrong" in result.findings["How it was measured"]


def test_a_much_smaller_version_keeps_its_rows(table, monkeypatch):
    monkeypatch.setattr(_surrogate, "_USUAL_SAMPLES", (150, 150))
    X, y = table
    method = compare((X[:60], y[:60]), table).findings["How it was measured"]
    assert "60 rows of the old version, and 150 of the new one" in method


def test_an_arrays_added_column(table):
    X, y = table
    wider, labels = shuffle(X.assign(extra=np.random.default_rng(1).normal(size=450)), y)
    assert counts_of(compare((X.to_numpy(), y), (wider.to_numpy(), labels)))["matched"] == 450


def test_renumbered_and_split_classes(table):
    X, codes = table[0], np.arange(450) % 3
    renumbered = compare((X, codes), (X, codes + 1))
    assert renumbered.classes["was"].to_dict() == {1: "0", 2: "1", 3: "2"}
    assert_no_change(renumbered)
    split = compare(
        table, (X, table[1].mask(codes == 0, np.where(X["x0"] > X["x0"][::3].median(), "a1", "a2")))
    )
    assert sorted(split.classes.index) == ["a", "b", "c"]
    assert split.relabelled.empty
    assert "was split into" in split.findings["How it was measured"]


def test_a_removed_class_fails_the_guard_even_if_it_cannot_be_scored(table):
    X, y = table
    result = compare(table, (X[y != "c"].assign(extra=1.0 * (y.index[:300] % 2)), y[y != "c"]))
    assert result.drops(50).index.tolist() == ["c"]
    assert result.findings["What changed"].startswith("The new version lacks")


def test_large_versions_are_sampled_alike(monkeypatch):
    monkeypatch.setattr(_surrogate, "_USUAL_SAMPLES", (150, 150))
    X, y = blobs(1500, d=4)
    changes = compare((X, y), (X[1:], y[1:])).classes["change"]
    assert changes.abs().max() < 0.02


def test_other_units_beside_shared_test_rows_are_pointed_out(table):
    (X, y), test = (part[:300] for part in table), tuple(part[300:] for part in table)
    result = compare((X, y), (X.assign(x0=1000 * X["x0"]), y), test=test)
    assert "its own test rows" in result.findings["How it was measured"]


@pytest.mark.parametrize(("err_together", "least", "most"), [(False, 0, 0.02), (True, 0.08, 0.15)])
def test_few_groups_widen_an_interval_only_if_their_rows_err_together(err_together, least, most):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(20), 40)
    y, X = np.resize([0, 1], 800), rng.normal(size=(800, 2))
    is_right = rng.random(20)[groups] < 0.7 if err_together else rng.random(800) < 0.7
    answers = np.where(is_right, y, 1 - y)
    classes = compare(answers, answers, data=(X, y), groups=groups).classes
    assert classes["high"].between(least, most).all()
