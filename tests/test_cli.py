import io
import re
import subprocess
import sys

import pytest

from sklearn_classhard import _progress
from sklearn_classhard.cli import main


def test_digits_are_listed_hardest_first_with_every_measure(capsys):
    assert main(["analyze", "digits", "--members", "2"]) == 0
    output, errors = capsys.readouterr()
    rows = re.findall(r"^ +(\d) +\d{3} +(0\.\d+|1\.0+) ", output, re.MULTILINE)
    accuracies = [float(accuracy) for _, accuracy in rows]
    assert sorted(label for label, _ in rows) == list("0123456789")
    assert rows[0][0] == "8"
    assert accuracies == sorted(accuracies)
    assert len(re.findall(r"(mean|hard|easy) +[+-]\d\.\d\d ", output)) == 13
    assert errors == ""


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["digitz"], "Unknown data set 'digitz'"), (["digits", "--device", "tpu"], "'tpu'")],
)
def test_bad_input_exits_with_one_line(arguments, cause, capsys):
    assert main(["analyze", *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_import_and_metrics_load_neither_torch_nor_matplotlib():
    code = (
        "import sys, sklearn_classhard as ch;"
        "ch.HardnessProfile().fit([[i] for i in range(99)], [0, 1, 2] * 33);"
        "print(sorted({'torch', 'matplotlib'} & set(sys.modules)))"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert run.stdout.strip() == "[]"


@pytest.mark.parametrize("is_terminal", [True, False])
def test_long_work_shows_a_bar_in_a_terminal_only(is_terminal, monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.delenv("TQDM_DISABLE", raising=False)
    monkeypatch.setattr(_progress, "DELAY", 0)
    with _progress.progress_bar(3, "Training") as bar:
        bar.update()
    assert ("Training" in screen.getvalue()) == is_terminal
