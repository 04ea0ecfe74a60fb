"""The chart, the cards, the matrix, the ways around the page, and the terminal's summary."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix

from sklearn_classhard import compare, make_report
from sklearn_classhard.cli import main

NAMES = np.array(["Arla-Sour-Cream", "milk", "oat milk", "yoghurt"])


def draw(n_each, seed):
    y = np.repeat(np.arange(4), n_each)
    centers = np.array([[6, 0, 0], [0, 0, 0], [1, 0, 0], [0, 6, 0]])
    X = np.random.default_rng(seed).normal(centers[y])
    return pd.DataFrame(X.round(4), columns=["fat", "sugar", "salt"]), NAMES[y]


@pytest.fixture(scope="module")
def shifted():
    """Two classes overlap, and the test rows of a third look like those of the fourth."""
    (X, y), (X_val, y_val) = draw(70, 0), draw(40, 1)
    X_val.iloc[130:] += [6, -6, 0]
    X.iloc[1] = X.iloc[0]
    return make_report(X, y, X_val=X_val, y_val=y_val, quick=True)


def test_the_chart_and_the_first_step_are_on_the_first_screen(visit, shifted):
    page = visit(shifted.html)
    for part in ("#chart", "#key", ".first-step"):
        box = page.locator(part).bounding_box()
        assert box["y"] + box["height"] < 700
    assert "scored on 160 test rows" in page.locator("#overview").inner_text()
    assert "Overlap. Rows of other classes" in page.locator("#key").inner_text()
    assert page.locator("#chart button").all_inner_texts() == shifted.classes.index.tolist()
    for bar, line in zip(page.locator(".bar").all(), shifted.classes.itertuples(), strict=True):
        width = bar.bounding_box()["width"]
        assert bar.locator(".right").bounding_box()["width"] / width == pytest.approx(
            line.accuracy, abs=0.01
        )
        assert bar.locator("b").bounding_box()["width"] / width == pytest.approx(
            line.accuracy_high - line.accuracy_low, abs=0.01
        )
        assert line.cause == "none" or bar.locator(f".{line.cause}").count()
    assert page.locator("#space").is_hidden()


def test_a_card_shows_test_rows_that_fail_beside_typical_ones(visit, shifted):
    card = visit(shifted.html).locator(".class-card").first
    assert card.locator("h3").inner_text() == "yoghurt: unlike test rows"
    assert "“Arla-Sour-Cream” (75%)" in card.inner_text()
    failing, typical = (
        int(re.search(r"Test row (\d+)", side.inner_text())[1])
        for side in card.locator(".examples > div").all()
    )
    assert 120 <= typical < 130 <= failing


def test_every_figure_in_a_classs_details_agrees_with_its_line(visit, shifted):
    page, rows = visit(shifted.html), shifted.test_samples
    for label, line in shifted.classes.iterrows():
        page.locator("#classes").get_by_role("button", name=label, exact=True).click()
        text, own = page.locator("#class-body").inner_text(), rows[rows["class"] == label]
        assert f"Accuracy: {line['accuracy']:.1%}" in text
        assert f"Scored rows: {len(own)}." in text
        assert float(re.search(r"its accuracy is (\d+)%", text)[1]) == pytest.approx(
            100 * line["accuracy"], abs=0.5
        )
        rivals = dict(re.findall(r"(?m)^(.+): ([\d.]+)% of its rows$", text))
        wrong = own["predicted"][own["predicted"] != label].value_counts() / len(own)
        assert rivals == {name: f"{100 * rate:.1f}" for name, rate in wrong.items()}
        assert wrong.sum() == pytest.approx(1 - line["accuracy"])
        hard = re.search(r"Its rows are: .*hard (\d+)%", text)
        assert int(hard[1] if hard else 0) == pytest.approx(100 * line["hard_rate"], abs=0.5)
        served = re.search(r"served well: (\d+) of its (\d+)", text)
        assert not served or served.groups() == (str(round(wrong.sum() * 40)), "40")
        shown = set(map(int, re.findall(r"Test row (\d+)", text)))
        assert shown
        assert shown <= set(own.index)
        page.keyboard.press("Escape")


def test_the_matrix_holds_the_confusions_with_rivals_side_by_side(visit, shifted):
    table, rows = visit(shifted.html).locator("#matrix"), shifted.test_samples
    names = table.locator("tbody th").all_inner_texts()
    cells = [float(text or 0) for text in table.locator("td").all_inner_texts()]
    expected = confusion_matrix(rows["class"], rows["predicted"], labels=names, normalize="true")
    assert cells == pytest.approx(100 * expected.ravel(), abs=0.51)
    assert abs(names.index("milk") - names.index("oat milk")) == 1


def test_back_closes_a_class_and_stays_in_the_report(visit, shifted):
    page = visit(shifted.html)
    address, dialog = page.url, page.locator("#class-dialog")
    for close in (page.go_back, lambda: page.keyboard.press("Escape"), page.go_back):
        page.locator("#chart button").first.click()
        page.wait_for_function("() => history.state?.dialogs === 1")
        close()
        dialog.wait_for(state="hidden")
        page.wait_for_function("() => !history.state")
        assert page.url == address


def test_the_search_takes_a_hyphen_for_a_space(visit, shifted):
    page = visit(shifted.html)
    page.fill("#search", "sour cream")
    assert page.locator("#classes tbody th:visible").all_inner_texts() == ["Arla-Sour-Cream"]


def test_a_link_in_a_notebooks_frame_opens_its_list_and_keeps_the_page(visit, shifted):
    frame = visit(shifted._repr_html_()).frame_locator("iframe")
    frame.get_by_role("link", name="See the copies").click()
    frame.locator("#copies .card").first.wait_for()
    assert frame.locator("h1").inner_text().startswith("Class hardness")


def test_the_maps_axes_are_named(visit, shifted):
    names = visit(shifted.html).locator(".map-axis").all_text_contents()
    assert len(names) == 2
    assert all("rows with this trait" in name for name in names)


def test_ties_read_as_ties(visit):
    X, y = draw(20, 0)
    mine = np.where(np.isin(np.arange(80), [0, 1, 20, 21]), "yoghurt", y)
    report = make_report(X, y, predictions=mine)
    said = report.findings["Which classes are hard"]
    assert re.match("“[^”]+” and “[^”]+” tie as hardest, with an accuracy of 90.0%\\. ", said)
    assert "tie as easiest" in said
    ranks = visit(report.html).locator("#classes tbody td:nth-child(4)").all_inner_texts()
    assert [rank.split(" (")[0] for rank in ranks] == ["1 tied", "1 tied", "3 tied", "3 tied"]


def test_the_summary_fits_on_a_screen(shifted):
    lines = repr(shifted).splitlines()
    assert len(lines) <= 30
    assert max(map(len, lines)) <= 100
    assert re.search(r"yoghurt +40 +25.0% .* shift +Arla-Sour-Cream", repr(shifted))


def test_a_comparison_says_why_a_class_is_worse(visit):
    X, y = draw(100, 0)
    kept = np.r_[:112, 200:400]
    result = compare((X, y), (X.iloc[kept], y[kept]))
    assert result.classes.loc["milk", ["old_rows", "new_rows"]].tolist() == [100, 12]
    assert result.changed_rows["row"].tolist() == list(range(112, 200))
    assert set(result.changed_rows["change"]) == {"dropped"}
    first = result.confusions.iloc[0]
    assert (first["class"], first["taken_for"]) == ("milk", "oat milk")
    own = result.confusions[result.confusions["class"] == "milk"]
    assert own["change"].sum() == pytest.approx(-result.classes.at["milk", "change"])
    assert "“milk” went from 100 to 12 training rows (88 dropped)" in result.findings["Why"]
    text = visit(result.html).locator("main").inner_text()
    assert "Dropped (88): 112, 113" in text
    assert "Scored rows that now fail" in text
    assert not re.search(r"-0\.0+\b", text + repr(result))


def test_the_complexity_is_not_set_out_as_if_classes_could_be_compared(visit, shifted):
    headings = visit(shifted.html).locator("#complexity thead th").all_text_contents()
    assert headings == ["Measure", "Value"]


def test_the_terminal_says_that_corrections_were_applied(tmp_path, capsys):
    X, y = draw(30, 0)
    data, corrections = tmp_path / "data.csv", tmp_path / "corrections.csv"
    X.assign(kind=y).to_csv(data, index=False)
    corrections.write_text("row,new_label\n3,milk\n")
    for command in (["analyze", data, "--quick"], ["compare", data, data]):
        options = ["--target", "kind", "--corrections", corrections, "--out", tmp_path / command[0]]
        assert main(list(map(str, command + options))) == 0
        said = " ".join(capsys.readouterr().out.split())
        assert re.search("Applied the corrections|corrections were applied", said)


def test_a_class_of_two_rows_does_not_take_the_place_of_a_large_one():
    y = np.repeat(["common", "hard", "easy", "tiny"], [400, 100, 100, 2])
    X = np.random.default_rng(0).normal(size=(602, 3))
    X[:, 0] += pd.Series(y).map({"common": 0, "hard": 1.5, "easy": 9, "tiny": 0})
    report = make_report(X, y, quick=True)
    assert report.classes.index[0] == "tiny"
    assert "Why they are hard: \u201chard\u201d" in repr(report)
    assert "\u201ctiny\u201d: too few rows" in report.findings["Why they are hard"]
