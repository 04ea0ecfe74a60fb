"""Columns that decide the label are named, and ordinary strong columns are not."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine

from sklearn_classhard import make_report
from sklearn_classhard._data import LabeledData
from sklearn_classhard.report._leak_rules import Way
from sklearn_classhard.report._leaks import find_leaks

pytestmark = pytest.mark.usefixtures("without_maps")


def table(X, **columns):
    return pd.DataFrame(X).add_prefix("x").assign(**columns)


def noise(n=240, shares=(0.5, 0.5), seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, 6)), rng.choice(len(shares), n, p=shares)


def search(X, y, groups=None):
    return find_leaks(LabeledData(X, y, groups), 0)


LEAKS = {
    "empty but for one class": lambda y, rng: np.where(y == 2, rng.random(len(y)), np.nan),
    "zero but for one class": lambda y, rng: np.where(y == 2, rng.random(len(y)), 0),
    "filled for two classes": lambda y, rng: np.where(y > 0, rng.random(len(y)), np.nan),
    "often filled for one": lambda y, rng: np.where(y + rng.random(len(y)) > 2.3, 1, np.nan),
    "a flag for one class": lambda y, rng: y == 1,
    "a date": lambda y, rng: pd.to_datetime(400 * y + 300 * rng.random(len(y)), unit="D"),
    "other names": lambda y, rng: np.array(["ok", "late", "lost"])[y],
    "the label, mostly": lambda y, rng: np.where(rng.random(len(y)) < 0.04, (y + 1) % 3, y),
    "the label with noise": lambda y, rng: y + 0.1 * rng.normal(size=len(y)),
}


@pytest.mark.parametrize("kind", LEAKS)
def test_a_column_that_gives_the_label_away_is_named(kind):
    X, y = noise(450, (1 / 3, 1 / 3, 1 / 3))
    X[:, 0] += y
    report = make_report(table(X, outcome=LEAKS[kind](y, np.random.default_rng(1))), y, quick=True)
    assert report.alarms["leak"].count("decides the label") == 1
    assert "\u201coutcome\u201d" in report.alarms["leak"]


def test_two_leaks_do_not_hide_each_other():
    X, y = noise()
    first, second = y + 0.1 * np.random.default_rng(1).normal(size=(2, len(y)))
    alarm = make_report(table(X, a=first, b=second), y, quick=True).alarms["leak"]
    assert alarm.count("decides the label") == 2


@pytest.mark.parametrize("n_columns", [3, 5, 9])
@pytest.mark.parametrize("blank", [0, np.nan])
def test_a_leak_that_many_columns_repeat_is_named(blank, n_columns):
    X, y = noise(600)
    hours = np.where(y == 1, np.random.default_rng(1).integers(20, 40, len(y)), blank)
    repeats = {f"pay{rate}": rate * hours for rate in range(1, n_columns + 1)}
    named = {column for leak in search(table(X, **repeats), y) for column in leak.columns}
    assert len(named) >= 3
    assert named <= set(repeats)


@pytest.mark.parametrize("n_flags", [1, 2])
def test_a_flag_that_is_a_coarser_label_is_named(n_flags):
    X, y = noise(600, (0.1, 0.2, 0.4, 0.2, 0.1))
    flags = dict([("low", y < 2), ("high", y > 2)][:n_flags])
    named = {column for leak in search(table(X, **flags), y) for column in leak.columns}
    assert named == set(flags)


def test_a_count_that_is_zero_in_one_class_is_named_beside_the_flags_of_each():
    X, y = noise(900, (0.48, 0.48, 0.04))
    leaks = {f"is_{code}": (y == code) * 1.0 for code in range(3)}
    leaks["injured"] = (y > 0) * np.random.default_rng(0).integers(1, 5, 900)
    assert {column for leak in search(table(X, **leaks), y) for column in leak.columns} == {*leaks}


def test_many_strong_columns_are_no_leak():
    X, y = noise()
    X[:, :4] += 5 * y[:, None]
    assert make_report(X, y, quick=True).alarms == {}


@pytest.mark.parametrize("kind", ["none", "measurement", "amount"])
def test_leaks_are_judged_alike_when_one_class_has_nearly_all_rows(kind):
    rng, y = np.random.default_rng(0), np.arange(600) < 45
    X = table(rng.normal(0.5 * y[:, None], size=(600, 3)), sex=rng.choice(["m", "f"], 600))
    columns = {
        "none": 0 * y,
        "measurement": 30 * y + rng.normal(size=600),
        "amount": y * rng.gamma(3, 10, 600),
    }
    report = make_report(X.assign(later=columns[kind]), y, quick=True)
    assert ("leak" in report.alarms) == (kind != "none")


def test_flags_that_decide_together_are_named_together():
    X, y = noise(800, (0.8, 0.2))
    rng = np.random.default_rng(1)
    mode = np.where(y == 1, rng.integers(4, size=800), -1)
    flags = {name: (mode == number).astype(int) for number, name in enumerate("abcd")}
    report = make_report(table(X, **flags, other=rng.random(800) < 0.05), y, quick=True)
    assert report.alarms["leak"] == (
        "The columns \u201ca\u201d, \u201cb\u201d, \u201cc\u201d and \u201cd\u201d together decide "
        "the label for 100% of the rows of \u201c1\u201d. Of the held-out rows in which any of "
        "them is not zero, 100% belong there. Are they known in time to be used? If not, the "
        "figures below are too good: drop them (--drop) and run again."
    )


@pytest.mark.parametrize("as_dates", [False, True])
@pytest.mark.parametrize("n_others", [3, 200])
def test_a_difference_of_two_columns_is_found(n_others, as_dates):
    rng = np.random.default_rng(0)
    due, delay = rng.uniform(0, 900, 600), rng.normal(0, 9, 600)
    days = {"due": due, "paid": due + delay}
    if as_dates:
        days = {name: pd.to_datetime(values, unit="D") for name, values in days.items()}
    (leak,) = search(table(rng.normal(size=(600, n_others)), **days), delay > 4)
    assert (leak.columns, leak.way) == (("due", "paid"), Way.DIFFERENCE)


@pytest.mark.parametrize("share", [0.3, 0.85])
@pytest.mark.parametrize("label", [0, 1])
@pytest.mark.parametrize(("blank", "way"), [(0, Way.NONZERO), (np.nan, Way.FILLED)])
def test_an_amount_in_part_of_one_class_is_found_with_its_share(blank, way, label, share):
    X, y = noise(1000, (0.75, 0.25))
    rng = np.random.default_rng(1)
    is_marked = (y == label) & (rng.random(1000) < share)
    (leak,) = search(table(X, refund=np.where(is_marked, rng.uniform(5, 90, 1000), blank)), y)
    assert (leak.columns, leak.way, leak.labels) == (("refund",), way, (label,))
    assert leak.share == pytest.approx(is_marked[y == label].mean())
    assert leak.accuracy == 1


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(("n_values", "n_classes"), [(9, 3), (400, 2), (300, 100)])
def test_a_finer_label_is_found_however_many_values_it_has(n_values, n_classes, as_text):
    rng = np.random.default_rng(0)
    fine = rng.integers(n_values, size=1500)
    column = [f"k{value}" for value in fine] if as_text else fine
    (leak,) = search(table(noise(1500)[0], code=column), fine % n_classes)
    assert (leak.columns, leak.accuracy) == (("code",), 1)


@pytest.mark.parametrize("is_finer", [False, True])
def test_the_alarm_asks_and_quotes_no_cell(is_finer):
    X, y = noise()
    cells = np.array(["secret a", "secret b", "secret c", "secret d"])
    column = cells[2 * y + (X[:, 0] > 0)] if is_finer else cells[y * (X[:, 0] > -1)]
    alarm = make_report(table(X, note=column), y, quick=True).alarms["leak"]
    assert "known in time to be used?" in alarm
    assert "secret" not in alarm
    assert "leak" not in alarm


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer, load_digits])
def test_easy_real_tables_have_nothing(load):
    assert search(*load(return_X_y=True)) == []


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.97, 0.03), (0.05,) * 20])
def test_luck_among_many_sparse_columns_and_codes_is_nothing(shares):
    rng, (X, y) = np.random.default_rng(1), noise(400, shares)
    flags = rng.random((400, 300)) < rng.uniform(0.005, 0.3, 300)
    codes = rng.integers(1, np.arange(50, 2050, 40), size=(400, 50))
    assert search(np.hstack([X, flags, codes]), y) == []


def test_a_test_that_some_healthy_people_skip_is_nothing():
    X, y = noise(3000, (0.9, 0.1))
    X[:, 0] += 3 * y
    is_skipped = (y == 0) & (np.random.default_rng(1).random(3000) < 0.1)
    assert search(table(X, level=np.where(is_skipped, np.nan, X[:, 1] ** 2)), y) == []


def test_a_code_that_only_repeats_within_groups_is_nothing():
    people = np.arange(240) // 6
    X = table(noise()[0], ward=[f"w{person}" for person in people])
    assert search(X, people % 2, groups=people) == []


def test_the_order_of_the_rows_changes_nothing():
    X, y = noise(600)
    X = table(X, score=y + 0.2 * np.random.default_rng(1).normal(size=600))
    assert search(X, y) == search(X[::-1], y[::-1]) != []


@pytest.mark.parametrize("column", [np.nan, 0.0, "same"])
def test_a_blank_or_constant_column_is_nothing(column):
    X, y = noise()
    assert search(table(X[:, :1], blank=column), y) == []


def test_a_column_that_decides_alone_is_not_named_with_another():
    X, y = noise(900)
    spent = np.where(y == 1, 0.1 + np.random.default_rng(1).exponential(100, 900), 0)
    spent[:30] = 0
    (leak,) = search(table(X / 100, spent=spent), y)
    assert leak.columns == ("spent",)


def test_a_cell_that_only_one_class_fills_is_told_of_that_class():
    X, y = noise(600, (0.25,) * 4)
    (leak,) = search(table(X, force=np.where(y == 3, X[:, 0], np.nan)), y)
    assert (leak.way, leak.labels) == (Way.FILLED, (3,))


def test_the_share_is_right_where_one_class_has_the_mark_in_just_over_half_of_its_rows():
    X, y = noise(600, (0.4, 0.45, 0.15))
    is_empty = y == 1
    is_empty[np.flatnonzero(y == 2)[: np.sum(y == 2) // 2 + 1]] = True
    (leak,) = search(table(X, hours=np.where(is_empty, np.nan, X[:, 0] ** 2)), y)
    assert leak.labels == (1, 2)
    assert leak.share == pytest.approx(is_empty[y > 0].mean())
