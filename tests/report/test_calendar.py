"""A label that follows the clock or the week is not put down to overlap."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from sklearn_classhard import ClassBiasForecaster, ClassDiagnosis, compare, make_report
from sklearn_classhard._data import Calendar
from sklearn_classhard.datasets import Source, load_source
from tests.report.test_dependent_rows import DATES, series

pytestmark = pytest.mark.usefixtures("without_maps")


def rush_hours(n_rows=900):
    """Hourly rows that are busy on working days, from 7 to 19. The other column is noise."""
    dates = pd.date_range("2024-03-01", periods=n_rows, freq="h")
    is_busy = (dates.hour >= 7) & (dates.hour < 19) & (dates.day_of_week < 5)
    X = pd.DataFrame({"noise": np.random.default_rng(0).normal(size=n_rows), "at": dates})
    return X, np.where(is_busy, "busy", "quiet")


def test_the_parts_are_those_of_pandas():
    seconds = np.random.default_rng(0).integers(-(10**9), 2 * 10**9, 500)
    dates = pd.Series(pd.to_datetime(seconds, unit="s")).mask(seconds % 10 == 0)
    table = dates.to_frame("born")
    parts = Calendar(table).append(table, table)
    assert_array_equal(parts["hour of born"], dates.dt.hour)
    assert_array_equal(parts["weekday of born"], dates.dt.day_of_week + 1)
    assert_array_equal(parts["month of born"], dates.dt.month)


@pytest.mark.parametrize(
    ("n_rows", "step", "expected"),
    [
        (900, "min", []),
        (100, "h", ["hour"]),
        (900, "h", ["hour", "weekday"]),
        (365, "D", ["weekday"]),
        (730, "D", ["weekday", "month"]),
        (120, "7D", ["month"]),
    ],
)
def test_a_part_counts_only_if_it_comes_round_again(n_rows, step, expected):
    table = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=n_rows, freq=step)})
    table.loc[0, "at"] = pd.Timestamp(0) if step == "min" else table.loc[0, "at"]  # a stray date
    assert [part for _, part in Calendar(table).parts.values()] == expected


@pytest.mark.parametrize("kind", ["naive", "zoned", "objects", "with a category"])
def test_the_forecast_reads_the_clock_of_fitted_and_new_rows(kind):
    X, y = rush_hours()
    if kind == "zoned":
        X["at"] = X["at"].dt.tz_localize("Asia/Tokyo")
    elif kind == "objects":
        X["at"] = X["at"].astype(object)
    elif kind == "with a category":
        X["site"] = np.resize(["a", "b", "c", "d", "e"], len(X))
    forecaster = ClassBiasForecaster().fit(X[:700], y[:700], X[700:], y[700:])
    assert forecaster.class_accuracy_.min() > 0.9
    assert forecaster.n_features_in_ == X.shape[1]
    assert_array_equal(forecaster.transform(X[700:701]), forecaster.transform(X[700:])[:1])


def test_a_diagnosis_blames_no_overlap():
    assert "overlap" not in ClassDiagnosis().fit(*rush_hours()).causes_["cause"].to_numpy()


@pytest.mark.parametrize("time", [None, "at"])
def test_a_report_keeps_the_clock_of_its_time_and_calls_it_no_leak(time):
    report = make_report(*rush_hours(), time=time, quick=True)
    assert report.classes["accuracy"].min() > 0.95
    assert "leak" not in report.alarms
    assert "What is missing" not in report.findings
    assert ("sees its hour and weekday" in report.html) == bool(time)


def test_columns_may_be_numbered():
    X, y = rush_hours()
    X = X.set_axis([0, 1], axis=1)
    assert ClassBiasForecaster().fit(X, y).class_accuracy_.min() > 0.95
    assert make_report(X, y, time=1, quick=True).periods is not None


def test_no_model_sees_the_clock_of_metadata():
    report = make_report(*rush_hours(), time="at", metadata=["at"], quick=True)
    assert "guessing" in report.alarms


def test_a_fitted_model_gets_its_own_columns_and_is_blamed():
    X, y = rush_hours()
    X["noise"] += 2 * (y == "busy")
    model = DecisionTreeClassifier(random_state=0).fit(X[["noise"]][:700].to_numpy(), y[:700])
    report = make_report(X[:700], y[:700], X_val=X[700:], y_val=y[700:], time="at", model=model)
    assert report.classes.at["busy", "cause"] == "model"


def test_versions_may_differ_in_their_cycles():
    X, y = rush_hours()
    old, new = (X[:150], y[:150]), (X[20:], y[20:])
    for versions in ((old, new), (new, old)):
        assert len(compare(*versions, time="at").classes) == 2


@pytest.mark.parametrize("style", ["%H:%M:%S", "%H:%M", "%I:%M %p", "%I:%M:%S%p"])
def test_a_time_of_day_is_a_feature_and_no_identifier(style, tmp_path):
    since_midnight = pd.to_timedelta(np.random.default_rng(0).permutation(1440)[:300], "min")
    texts = pd.Series((pd.Timestamp(0) + since_midnight).strftime(style)).str.removeprefix("0")
    table = pd.DataFrame({"clock": texts.mask(texts.index == 5), "label": np.resize([0, 1], 300)})
    table.to_csv(tmp_path / "rows.csv", index=False)
    expected = (since_midnight.total_seconds() / 3600).where(table.index != 5)
    for source in (load_source(tmp_path / "rows.csv"), Source.of_arrays("", table, "label")):
        assert_allclose(source.X["clock"], expected)


@pytest.mark.parametrize("has_category", [False, True])
def test_an_unfitted_model_gets_no_calendar_and_its_guessing_is_its_own(has_category):
    X, y = rush_hours()
    X = X.assign(site=np.resize(list("abcde"), len(X))) if has_category else X
    report = make_report(X, y, time="at", model=DecisionTreeClassifier(random_state=0))
    assert "The features do tell the classes apart" in report.alarms["guessing"]
    assert "labels" not in report.findings["What to try"]


@pytest.mark.parametrize("is_file", [False, True])
def test_a_pipeline_keeps_a_date_that_was_found_to_be_the_time(is_file, tmp_path):
    X, y = series()
    table = X.assign(day=DATES, label=y)
    table.to_csv(tmp_path / "rows.csv", index=False)

    def prepare(rows):
        assert rows.columns.tolist() == [*X, "day"]
        return rows.assign(day=rows["day"].dt.day)

    model = make_pipeline(FunctionTransformer(prepare), DecisionTreeClassifier(random_state=0))
    data = [load_source(tmp_path / "rows.csv")] if is_file else [table, "label"]
    assert "time" in make_report(*data, model=model).alarms


def test_a_year_that_the_test_rows_have_outgrown_is_named():
    rng, y = np.random.default_rng(0), np.resize([0, 1], 600)
    X = pd.DataFrame({"size": rng.normal(size=600) + 2 * y, "year": rng.integers(1990, 2000, 600)})
    X.loc[400:, "year"] += 10
    report = make_report(X[:400], y[:400], X_val=X[400:], y_val=y[400:], quick=True)
    assert "In \u201cyear\u201d, most test rows" in report.findings["How the test rows differ"]


def test_a_stray_word_among_times_is_quoted():
    clock = pd.date_range("2024", periods=300, freq="min").strftime("%H:%M").tolist()
    table = pd.DataFrame({"clock": [*clock, "noon"], "label": np.resize([0, 1], 301)})
    with pytest.raises(ValueError, match="times of day, but also 'noon'"):
        Source.of_arrays("", table, "label")


def test_a_bare_model_gets_a_date_as_a_number():
    X, y = rush_hours(300)
    report = make_report(X, y, keep=["at"], model=DecisionTreeClassifier(random_state=0))
    assert report.classes["accuracy"].min() > 0.7


def test_an_embedding_of_the_user_gets_no_calendar():
    X, y = rush_hours(300)
    scaler = FrozenEstimator(StandardScaler().fit(X[["noise"]]))
    assert "sees its hour" not in make_report(X, y, time="at", embedding=scaler, quick=True).html


def test_a_slice_may_be_an_hour_of_a_feature():
    X, _ = rush_hours(1200)
    y = np.random.default_rng(1).integers(2, size=1200)
    X["noise"] += np.where(X["at"].dt.hour < 4, 0, 6 * y)
    rules = ClassDiagnosis().fit(X, y).slices_["rule"]
    assert rules.str.contains("hour of at <= 3").any()
