"""Which rows are scored, and what stays private, when options meet."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from sklearn_classhard import apply_corrections, compare, make_report
from sklearn_classhard._evaluation import Answers, Features, Predictor
from sklearn_classhard.cli import main
from sklearn_classhard.datasets import load_source, make_dataset, row_checks
from sklearn_classhard.exceptions import OmissionWarning
from sklearn_classhard.report import Report
from sklearn_classhard.report._study import Study
from tests.samples import blobs

pytestmark = pytest.mark.usefixtures("without_maps")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def birds(n=150, seed=0):
    codes = np.arange(n) % 3
    X = np.random.default_rng(seed).normal(size=(n, 3)) + 4 * np.eye(3)[codes]
    return pd.DataFrame(X, columns=list("uvw")).assign(label=np.array(["jay", "owl", "tit"])[codes])


def people(n):
    rng = np.random.default_rng(0)
    return [
        " ".join("".join(rng.choice(list("aeilmnrs"), 7)).title() for _ in "ab") for _ in range(n)
    ]


@pytest.mark.parametrize("model", [{"quick": True}, {"n_estimators": 1}, {"model": GaussianNB()}])
def test_the_classes_that_have_test_rows_are_scored_on_them(model):
    test = birds(90, 1).query("label != 'jay'").assign(u=9.0)  # all look like the absent class
    report = make_report(birds(), "label", X_val=test, **model)
    assert sorted(report.classes.index) == ["owl", "tit"]
    assert report.classes["accuracy"].max() < 0.2
    assert "classes that have no test rows: 'jay'" in str(report)


def test_a_trained_model_is_not_scored_on_groups_that_it_has_seen():
    training, test = birds().assign(nest=np.arange(150) // 5), birds(60, 1)
    test["nest"] = np.where(test.index < 30, 3, 99)
    answers = test["label"].where(test.index < 30, "jay")
    report = make_report(training, "label", X_val=test, groups="nest", predictions=answers)
    assert report.test_samples.index.tolist() == list(range(30, 60))
    assert report.classes["accuracy"].to_dict() == {"jay": 1, "owl": 0, "tit": 0}
    compared = compare(answers, answers, data=(training, "label"), test=(test, None), groups="nest")
    assert compared.classes["new"].to_dict() == {"jay": 1, "owl": 0, "tit": 0}


def test_rows_without_a_prediction_are_not_scored():
    table = birds()
    answers = pd.get_dummies(table["label"]).astype(float).mask(pd.Series(table.index < 30), axis=0)
    report = make_report(table, "label", predictions=answers)
    assert report.classes["accuracy"].min() == 1
    assert "30 rows without a prediction" in str(report)


@pytest.mark.parametrize("has_names", [False, True])
def test_a_fitted_model_gets_only_its_own_columns(has_names):
    training, test = birds(), birds(60, 1)
    features = training[list("uvw")]
    model = LogisticRegression().fit(
        features if has_names else features.to_numpy(), training["label"]
    )
    training, test = (
        t.assign(site="x", ring_id=t.index + 900, age=t["u"]) for t in (training, test)
    )
    report = make_report(training, "label", X_val=test, model=model, metadata=["age"])
    assert report.classes["accuracy"].min() > 0.9


def test_groups_and_copies_are_sought_in_the_vectors():
    rng, nests = np.random.default_rng(0), np.arange(150) // 6
    vectors = rng.normal(size=(25, 8))[nests] + 0.3 * rng.normal(size=(150, 8))
    table = pd.DataFrame({"nest_id": nests, "wing": nests % 4 / 3})
    report = make_report(table, nests % 2, embedding=vectors, quick=True)
    assert "25 groups" in report.alarms["groups"]
    assert report.samples["copy_of"].isna().all()
    report = make_report(birds(), "label", embedding=vectors[nests * 6], quick=True)
    assert report.samples["copy_of"].tolist() == (nests * 6).tolist()


@pytest.mark.parametrize("heading", ["who", "Full name", "keeper_name"])
@pytest.mark.parametrize("n_names", [150, 12])
def test_names_reach_the_page_by_no_route(heading, n_names):
    names = np.resize(people(n_names), 150).astype(object)
    names[7] = names[7].upper()
    table = birds()
    vectors = table[list("uvw")].to_numpy()
    reports = [make_report(table.assign(**{heading: names}), "label", quick=True)]
    reports.append(
        make_report(pd.DataFrame({heading: names}), table["label"], embedding=vectors, quick=True)
    )
    # A dozen repeated words under a plain heading are categories like any other.
    is_private = heading != "who" or n_names == 150
    for report in reports:
        assert any(name in report.html for name in names) != is_private


def test_the_check_of_a_correction_digests_no_private_cell():
    table = birds().assign(email=[f"{number % 3}@nest.test" for number in range(150)])
    first, second = (
        make_dataset(each, "label")
        for each in (table, table.assign(email=table["email"][::-1].to_numpy()))
    )
    assert row_checks(first, np.arange(5)) == row_checks(second, np.arange(5))


def test_corrections_keep_the_rows_that_a_report_does_not_use():
    table = birds().assign(split=["train"] * 100 + ["test"] * 50)
    y = table.pop("label").mask(table.index == 2)
    checks = row_checks(make_dataset(table, y), np.array([0, 3]))
    lines = {"row": [0, 4], "action": ["relabel", "drop"], "label": y[[0, 4]].tolist()}
    lines = pd.DataFrame(lines).assign(new_label=["tit", ""], check=checks, format=1)
    X, labels = apply_corrections(table, y, corrections=lines)
    assert X.equals(table.drop(index=4))
    assert labels.equals(y.mask(y.index == 0, "tit").drop(index=4))


@pytest.mark.parametrize("test", ["", "--test test.csv"])
def test_swapped_labels_fail_the_guard(test, capsys):
    birds().to_csv("old.csv", index=False)
    birds().replace({"jay": "owl", "owl": "jay"}).to_csv("new.csv", index=False)
    birds(90, 1).to_csv("test.csv", index=False)
    assert main(f"compare old.csv new.csv {test} --fail-on-drop 50".split()) == 3
    assert "no renaming" in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize("is_named_anew", [False, True])
def test_shared_test_rows_may_use_either_versions_names(is_named_anew):
    def rename(table):
        labels = table["label"].replace("tit", "wren")
        return table.assign(label=labels.mask((labels == "jay") & (table["v"] > 0), "magpie"))

    test = rename(birds(90, 1)) if is_named_anew else birds(90, 1)
    result = compare((birds(), "label"), (rename(birds()), "label"), test=(test, None))
    assert result.classes["n_samples"].to_dict() == {"jay": 30, "owl": 30, "wren": 30}
    assert result.classes[["old", "new"]].min(axis=None) > 0.9


def test_versions_may_differ_in_their_headings_and_in_what_is_dropped(capsys):
    birds().to_csv("old.csv", index=False)
    birds().rename(columns=str.upper).assign(hint=birds()["label"]).to_csv("new.csv", index=False)
    assert main(["compare", "old.csv", "new.csv", "--drop", "hint"]) == 0
    assert_allclose(pd.read_csv("new-comparison/comparison.csv")["change"], 0)
    assert main(["compare", "old.csv", "new.csv", "--drop", "neither"]) == 1
    assert "'neither' is not a column" in capsys.readouterr().err


def test_a_report_does_not_overwrite_its_own_input():
    make_report(birds(), "label", quick=True).save("out")
    before = Path("out/samples.csv").read_bytes()
    assert main(["analyze", "out/samples.csv", "--quick", "--out", "out"]) == 1
    with pytest.raises(FileExistsError, match="is an input"):
        make_report(load_source("out/samples.csv"), quick=True).save("out")
    assert Path("out/samples.csv").read_bytes() == before


def test_numbers_that_name_rows_and_classes_are_saved_in_full():
    (X, y), rings = blobs(90), 3e9 + np.arange(90)
    table = pd.DataFrame(X).add_prefix("x").assign(ring_id=np.where(rings == 3e9, np.nan, rings))
    make_report(table, y + 12_345_678.0, quick=True).save("out")
    saved = pd.read_csv("out/samples.csv")
    assert_allclose(saved["ring_id"], table["ring_id"], rtol=0)
    assert_allclose(saved["class"], y + 12_345_678, rtol=0)


@pytest.mark.parametrize(
    "search", ["report._study.find_leaks", "_evaluation._planning.find_dependence"]
)
def test_a_search_that_fails_does_not_pass_for_one_that_found_nothing(search, monkeypatch):
    monkeypatch.setattr(f"sklearn_classhard.{search}", lambda *_: 1 / 0)
    with pytest.raises(OmissionWarning):  # as every warning is an error in the tests
        make_report(birds(), "label", quick=True)


def test_a_new_kind_of_predictor_is_one_small_class():
    class LargestClass(Predictor):
        kind = "largest class"

        def answer(self, plan):
            rows, training = plan.scored_part[0], plan.training.take(plan.trained)
            shares = np.tile(training.sizes / len(training), (len(rows), 1))
            return Answers(rows.ids, shares, training.classes)

        def describe(self, plan):
            return "Every row is given the largest class."

    dataset = make_dataset(birds()[:-2], "label", X_val=birds(60, 1))
    predictor = LargestClass(Features.choose(dataset, "auto", 0, "cpu"))
    report = Report(Study(predictor.predict(predictor.plan(dataset)), predictor))
    assert report.classes["accuracy"].to_dict() == {"jay": 1, "owl": 0, "tit": 0}
    assert "Every row is given the largest class." in report.html
