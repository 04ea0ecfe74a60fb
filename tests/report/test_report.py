import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sklearn_classhard import make_report
from sklearn_classhard._output import to_csv, write_folder
from tests.report.conftest import HOSTILE
from tests.samples import DATA, blobs


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_files(report, tmp_path):
    folder = report.save(tmp_path / "a/b").parent
    classes, samples = (pd.read_csv(folder / name) for name in ("classes.csv", "samples.csv"))
    assert classes.columns[0] == "class"
    assert classes["accuracy"].is_monotonic_increasing
    assert set(classes["class"]) == {HOSTILE["Adelie"], "'=1+1", "$x_$"}
    assert list(samples)[:4] == ["row", "class", "hardness", "tier"]
    assert samples["row"].tolist() == list(range(344))
    assert samples.query("suspect")[["row", "suggested"]].to_numpy().tolist() == [[200, "'=1+1"]]
    summary = json.loads((folder / "summary.json").read_text())
    assert summary["sklearn_classhard_result"] == 1
    assert summary["settings"] == {
        "target": "species",
        "class_bias": "forecast",
        "seed": 0,
        "device": "auto",
        "embedding": "auto",
        "scored_on": "folds",
    }


def test_labels_stay_text_in_the_page(report):
    assert "<script>alert" not in report.html
    assert "<img src=x" not in report.html
    assert "<script>" not in report._repr_html_()


def test_only_formulas_get_an_apostrophe():
    cells = ["=a", " +b", "@c", "-d", "-1", "-1+1", "a=b"]
    lines = to_csv(pd.DataFrame({"=x": cells, "n": -1.5}).set_index("=x")).split("\r\n")
    assert [line.split(",")[0] for line in lines[:-1]] == [
        "'=x",
        "'=a",
        "' +b",
        "'@c",
        "'-d",
        "-1",
        "'-1+1",
        "a=b",
    ]
    assert lines[1] == "'=a,-1.5"


def test_predictions_give_the_class_bias(image_report, digits):
    y, first = digits[1][:300], image_report.classes.iloc[0]
    assert first.name == 3
    assert first["accuracy"] == pytest.approx(np.mean(np.flatnonzero(y == 3) % 2))
    assert first["confused_with"] == 5
    assert "\u201c3\u201d is clearly the hardest" in image_report.findings["How sure that is"]


def test_measures_that_the_page_leaves_out_wait_for_their_first_use(without_maps, monkeypatch):
    X, y = np.random.default_rng(0).normal(size=(90, 3)), np.arange(90) % 3
    X += y[:, None]
    expected = make_report(X, y).analysis.hardness
    with monkeypatch.context() as patch:
        patch.setattr("sklearn_classhard.report._measures.analyze", None)
        report = make_report(X, y)
    assert "What is missing" not in report.findings
    X[:] = 0  # the report has its own copy
    pd.testing.assert_frame_equal(report.analysis.hardness, expected)
    assert report.analysis is report.analysis


def test_max_rows_takes_one_stratified_sample_in_any_row_order(tmp_path):
    X, y = np.random.default_rng(0).normal(size=(180, 3)), np.repeat(["a", "b"], [120, 60])
    first, second = (
        make_report(X[::step], y[::step], n_estimators=1, max_rows=60) for step in (1, -1)
    )
    assert first.analysis.classes["n_samples"].to_dict() == {"a": 40, "b": 20}
    assert first.classes["n_samples"].to_dict() == {"a": 120, "b": 60}
    assert len(first.samples) == 180
    assert "from a sample of 60 rows" in first.findings["How sure that is"]
    np.testing.assert_allclose(first.analysis.hardness, second.analysis.hardness[::-1])
    summary = json.loads(first.save(tmp_path).with_name("summary.json").read_text())
    assert summary["settings"]["analysed_rows"] == 60
    with pytest.raises(ValueError, match="max_rows == 49"):
        make_report(X, y, max_rows=49)


def test_an_earlier_report_is_replaced_and_other_files_are_left(report, image_report, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    report.save(tmp_path)
    image_report.save(tmp_path)
    assert len(pd.read_csv(tmp_path / "classes.csv")) == 10
    assert contents(tmp_path).keys() == {"notes.txt", "summary.json", *report.FILES}


def test_a_folder_of_format_1_is_known_as_ours(report, tmp_path):
    for path in (DATA / "result_1").iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes())
    assert report.save(tmp_path).stat().st_size > 10_000


@pytest.mark.parametrize("name", ["classes.csv", "summary.json"])
@pytest.mark.parametrize("after_a_report", [False, True])
def test_a_file_that_is_not_ours_is_never_overwritten(name, after_a_report, report, tmp_path):
    if after_a_report:
        report.save(tmp_path)
    (tmp_path / name).write_text("{}")
    before = contents(tmp_path)
    with pytest.raises(FileExistsError, match="not written by this command"):
        report.save(tmp_path)
    assert contents(tmp_path) == before


def test_a_failure_midway_leaves_the_old_report_whole(report, image_report, tmp_path, monkeypatch):
    report.save(tmp_path)
    before, replace = contents(tmp_path), Path.replace

    def locked(path, target):
        if path.name == "samples.csv":
            raise PermissionError("in use")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(PermissionError):
        image_report.save(tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("X", "y"),
    [
        (np.arange(6.0)[:, None], list("aaabbc")),
        (np.ones((40, 2)), [True, False] * 20),
        (np.arange(40)[:, None], np.arange(40) // 20),
    ],
)
def test_tiny_and_trivial_data(X, y):
    found = make_report(X, y, predictions=y)
    assert "Every class has an accuracy of 100%" in str(found)
    assert ">nan" not in found.html.lower()


def test_boolean_labels_are_not_taken_for_a_mask():
    X, y = blobs(90, d=2)
    found = make_report(X, y == 1, quick=True)
    assert all(
        name in found.findings["What they are confused with"]
        for name in ("True\u201d (", "False\u201d (")
    )


def test_one_commands_result_does_not_replace_anothers(report, tmp_path):
    report.save(tmp_path)
    with pytest.raises(FileExistsError, match="another command"):
        write_folder(tmp_path, {"complexity.csv": ""}, {})


def test_labels_that_are_not_classes_are_refused():
    with pytest.raises(ValueError, match="60 labels have 60 distinct values"):
        make_report(np.eye(60), np.arange(60))


def test_too_many_rows_for_so_many_classes_are_refused():
    y = np.arange(201_000) % 1000
    with pytest.raises(ValueError, match="with 1,000 classes the limit is 200,000"):
        make_report(y[:, None], y, quick=True)


@pytest.mark.parametrize("n_rare", [130, 170])
def test_a_gap_that_is_only_the_threshold_comes_with_a_step_that_moves_it(n_rare):
    y = (np.arange(500) < n_rare).astype(int)
    X = np.random.default_rng(0).normal(size=(500, 2)) + 0.7 * y[:, None]
    findings = make_report(X, y).findings
    assert "both classes have an accuracy of about" in findings["Why they are hard"]
    assert re.search("Shift the model's decisions|must be served alike", findings["What to try"])


def test_texts_get_the_forecast_unless_networks_are_asked_for():
    words = np.random.default_rng(0).choice([f"word{n}" for n in range(300)], (120, 8))
    y = np.arange(120) % 3
    texts = [f"topic{label} {' '.join(row)}" for label, row in zip(y, words, strict=True)]
    report = make_report(texts, y)
    assert report.classes["accuracy"].equals(make_report(texts, y, quick=True).classes["accuracy"])
    assert "forecast without training" in report.findings["How sure that is"]


def test_images_that_are_overwritten_later_do_not_change_the_analysis():
    X, y = np.random.default_rng(0).random((60, 8, 8)), np.arange(60) % 2
    expected, report = make_report(X, y).analysis.hardness, make_report(X, y)
    X[:] = X[::-1].copy()
    pd.testing.assert_frame_equal(report.analysis.hardness, expected)


def test_a_class_is_not_clearly_hardest_if_it_may_well_be_second():
    y = np.repeat(np.arange(9), [40] + [400] * 8)
    is_right = np.concatenate([np.arange(40) < 24, *[np.arange(400) < 290] * 8])
    X = np.random.default_rng(0).normal(size=(len(y), 2))
    report = make_report(X, y, predictions=np.where(is_right, y, (y + 1) % 9))
    assert report.classes["rank_low"].tolist()[:2] == [1, 2]
    assert "clearly the hardest" not in report.findings["How sure that is"]


@pytest.mark.parametrize(("column", "is_offered"), [("first_name", True), ("code", False)])
def test_words_that_were_set_aside_are_offered_where_a_feature_is_wanted(column, is_offered):
    rng, y = np.random.default_rng(0), np.resize([0, 1], 400)
    signs = list("abcdefgh" if is_offered else "a1234567")
    names = ["N" + "".join(letters) + "x" for letters in rng.choice(signs, (400, 6))]
    X = pd.DataFrame({"size": rng.normal(size=400) + y, column: names})
    advice = make_report(X, y, quick=True).findings["What to try"]
    assert (f"No model has seen \u201c{column}\u201d" in advice) == is_offered
