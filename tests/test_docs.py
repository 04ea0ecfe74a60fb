"""The manual's code and the examples run as written."""

import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_runs_and_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists()


def made_up_compas(folder):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.integers(18, 70, 120), "priors_count": rng.poisson(3, 120)})
    table["sex"], table["race"] = (
        rng.choice(["Male", "Female"], 120),
        ["Caucasian", "African-American"] * 60,
    )
    table["two_year_recid"] = (table["priors_count"] > 2) ^ (rng.random(120) < 0.15)
    table.astype({"two_year_recid": int}).to_csv(folder / "compas.csv", index=False)
    return [str(folder / "compas.csv"), "--folds", "2"]


ARGUMENTS = {
    "compas": made_up_compas,
    "algorithm_selection": lambda _: ["--datasets", "4", "--rows", "60"],
}


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example_prints_its_result(script, capsys, monkeypatch, tmp_path):
    arguments = ARGUMENTS.get(script.stem, lambda _: [])(tmp_path)
    monkeypatch.setattr("sys.argv", [script.name, *arguments])
    runpy.run_path(str(script), run_name="__main__")
    output = capsys.readouterr().out
    assert output
    assert "NaN" not in output
