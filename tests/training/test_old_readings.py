"""Runs of release 0.3.0 resume, although their sources and nets are read differently today."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sklearn_classhard import make_report
from sklearn_classhard._evaluation import _training_run
from sklearn_classhard._evaluation._migration._columns import type_columns
from sklearn_classhard._training._torch_trainer import TorchTrainer
from sklearn_classhard.cli import main
from sklearn_classhard.datasets import load_source
from sklearn_classhard.exceptions import CheckpointError
from tests.training import stored_readings, stored_runs
from tests.training.runs import contents

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_classhard.exceptions.LeakyFoldsWarning")


def copy_run(name, tmp_path):
    return shutil.copytree(Path(__file__).with_name("format_1") / name, tmp_path / "run")


@pytest.mark.parametrize(
    ("name", "options"),
    [*((name, []) for name in stored_readings.SOURCES), ("codes", ["--groups", "patient"])],
)
def test_the_command_goes_on_training_an_old_run(name, options, tmp_path, monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    monkeypatch.setattr(TorchTrainer, "fit", interrupt)
    source, run = stored_readings.write_source(name, tmp_path), copy_run(name, tmp_path)
    arguments = [source, "--checkpoint", run, "--out", tmp_path / "out", *options]
    assert main(["analyze", *map(str, arguments)]) == 130
    assert (run / "folds-0.npz").exists()
    assert len(list(run.glob("inputs-*.npz"))) == 1


def test_an_old_run_of_a_table_ends_in_a_report_that_keeps_identifiers_private(tmp_path):
    source = load_source(stored_readings.write_source("codes", tmp_path))
    report = make_report(source, checkpoint=copy_run("codes", tmp_path), n_estimators=1)
    assert "keeps the rows, features and labels that it started with" in report.html
    assert not any(f"{int(number):.6g}" in report.html for number in source.rows["ssn"])


@pytest.mark.parametrize("name", stored_readings.SOURCES)
def test_an_old_run_refuses_a_changed_source(name, tmp_path):
    path, run = stored_readings.write_source(name, tmp_path), copy_run(name, tmp_path)
    if path.is_dir():
        shutil.copy(path / "a" / "0.png", path / "a" / "2.png")
    else:
        path.write_text(path.read_text().replace("3.264", "3.265", 1))
    before = contents(run)
    with pytest.raises(CheckpointError, match="differs in 'X'"):
        make_report(load_source(path), checkpoint=run)
    assert contents(run) == before


def test_an_old_report_ends_as_stored_and_needs_its_migration_once(tmp_path, monkeypatch, members):
    run = copy_run("report", tmp_path)
    stored = pd.read_csv(Path(__file__).with_name("format_1") / "report.csv", index_col="class")
    for _ in ("before", "after migration"):
        report = make_report(*stored_runs.table(), checkpoint=run, n_estimators=2, device="cpu")
        found = report.analysis.ensemble.class_accuracy_
        assert found.to_dict() == pytest.approx(stored["accuracy"].to_dict())
        assert "copies" in report.alarms["folds"]
        monkeypatch.setattr(_training_run, "recover_training_set", None)
    assert not members


def test_a_net_whose_logits_passed_for_probabilities_is_scored_again(tmp_path, trained):
    bias, (X, y) = stored_readings.define("margin_loss")
    run = copy_run("margin_loss", tmp_path)
    for _ in ("before", "after migration"):
        bias.set_params(checkpoint=run).fit(X, y)
        with np.load(run / "folds-0.npz") as folds:
            for fold, model in enumerate(bias.estimators_[0]):
                rows, layer = folds[f"{fold}/test"], model.net_.module_[0].state_dict()
                odds = np.exp(X[rows] @ layer["weight"].numpy().T + layer["bias"].numpy())
                expected = (odds / odds.sum(axis=1, keepdims=True))[:, np.argsort(model.classes_)]
                assert_allclose(bias.proba_[rows], expected, atol=1e-5)
    assert not trained


@pytest.mark.parametrize("name", ["durations", "margin_loss_recorded"])
def test_nets_that_scoring_cannot_mend_are_trained_again_once(name, tmp_path, trained):
    bias, (X, y) = stored_readings.define(name)
    run = copy_run(name, tmp_path)
    stored = {path.name: path.read_bytes() for path in run.glob("models-*")}
    with pytest.warns(UserWarning, match="trained again"):
        proba = bias.set_params(checkpoint=run).fit(X, y).proba_
    assert_allclose(bias.fit(X, y).proba_, proba)
    assert sorted(trained) == [(0, 0), (0, 1)]
    with np.load(run / "folds-0.npz") as folds:
        rows = folds["0/test"]
    model = bias.estimators_[0][0]
    expected = model.predict_proba(X[rows])[:, np.argsort(model.classes_)]
    assert_allclose(proba[rows], expected, atol=1e-5)
    assert {path.name: path.read_bytes() for path in run.glob("outdated/*")} == stored


@pytest.mark.parametrize("n_empty", [0, 20])
def test_times_of_day_are_words_in_an_old_run_however_many_cells_are_empty(n_empty):
    cells = pd.DataFrame({"clock": ["09:00", "18:30", "21:15"] + [""] * n_empty})
    typed = type_columns(cells, ",", None, is_0_3=False)
    assert typed["clock"].dropna().tolist() == ["09:00", "18:30", "21:15"]


def test_a_time_after_a_short_year_is_a_word_in_an_old_run():
    cells = pd.DataFrame({"at": ["1/24/13 7:12", "1/25/13 9:00"], "on": ["1/24/13", "1/25/13"]})
    typed = type_columns(cells, ",", None, is_0_3=False)
    assert typed["at"].tolist() == cells["at"].tolist()
    assert typed["on"].dt.day.tolist() == [24, 25]
