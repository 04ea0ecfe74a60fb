"""The command's arguments."""

import argparse
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from .. import __version__

_SOURCES = (
    "a table (CSV, Parquet, Excel, JSON Lines, ARFF and others); an .npz or LIBSVM file; a folder "
    "with a sub-folder of images or text files for each class; or digits, mnist, kmnist, "
    "fashion_mnist, cifar10 or cifar100"
)
_SELECT = "choose the unlabelled rows whose labels would help a model most"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"classhard: error: {message} (see {self.prog} --help)\n")


def make_parser() -> argparse.ArgumentParser:
    """Return the parser of the commands."""
    parser = _Parser(prog="classhard", description="Find which classes are hard for a classifier.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    summary = "rank the classes, find suspect labels, and write a report"
    analyze = commands.add_parser("analyze", help=summary, description=summary)
    analyze.add_argument("source", metavar="SOURCE", help=_SOURCES)
    _add_reading(analyze, "where to write the report (default: NAME-report)")
    _add_scoring(analyze, "SOURCE")
    analyze.add_argument(
        "--metadata",
        action="append",
        default=[],
        metavar="COLUMN",
        help="a column that no model sees, by which to look for subgroups that fail; repeatable",
    )
    group = analyze.add_argument_group("class bias (by default, from the forecast)")
    either = group.add_mutually_exclusive_group().add_argument
    either("--quick", action="store_true", help="forecast it, and skip the paper's measures")
    either(
        "--predictions",
        type=Path,
        metavar="FILE",
        help="take it from your model's predicted labels or class scores",
    )
    add = group.add_argument
    add("--model", default="auto", help="auto (default), mlp, patches, lenet or resnet56")
    add("--members", type=int, metavar="N", help="train so many networks")
    add(
        "--max-rows",
        type=int,
        metavar="N",
        help="rows to train on (default: 20,000, or 10,000 images)",
    )
    add("--checkpoint", metavar="FOLDER", help="keep the training there, so that it can be resumed")
    add("--device", default="auto", help="auto (default), cpu, cuda, cuda:N or mps")
    add("--scheduler", metavar="ADDRESS", help="train and search on this Dask cluster")

    summary = "tell how each class changed between two versions of the data, or two models"
    compare = commands.add_parser("compare", help=summary, description=summary)
    compare.add_argument(
        "old", metavar="OLD", help=f"{_SOURCES}. With --data, a file of predictions"
    )
    compare.add_argument("new", metavar="NEW", help="the same, after the change")
    compare.add_argument(
        "--data", metavar="SOURCE", help="the rows that two models' predictions are for"
    )
    compare.add_argument(
        "--fail-on-drop",
        type=_points,
        metavar="POINTS",
        help="exit with 3 if a class clearly lost more than this many percentage points",
    )
    _add_reading(compare, "where to write the comparison (default: NEW-comparison)")
    _add_scoring(compare, "NEW")

    _add_select(commands.add_parser("select", help=_SELECT, description=_SELECT))

    summary = "measure how hard the data is, overall and by class"
    complexity = commands.add_parser("complexity", help=summary, description=summary)
    complexity.add_argument("source", metavar="SOURCE", help=_SOURCES)
    _add_reading(complexity, "where to write complexity.csv (default: only print)")
    complexity.add_argument(
        "--measures",
        nargs="+",
        default=["lorena"],
        metavar="NAME",
        help="lorena (default), overlap, or single ones",
    )
    return parser


def _add_select(select: argparse.ArgumentParser) -> None:
    add = select.add_argument
    add("source", metavar="LABELLED", help=_SOURCES)
    add(
        "pool",
        nargs="?",
        metavar="POOL",
        help="the rows to choose from, of the same kind (default: LABELLED's without a label)",
    )
    add("--budget", type=int, default=100, metavar="N", help="rows to choose (default: 100)")
    add("--predictions", type=Path, metavar="FILE", help="your model's class scores for the pool")
    add("--allow-junk", action="store_true", help="also choose rows that resemble no class")
    _add_embedding(select)
    _add_reading(select, "a new CSV file to write (default: NAME-chosen.csv)", "FILE")


def _points(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) <= 100:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to 100")


def _add_scoring(command: argparse.ArgumentParser, corrected: str) -> None:
    command.add_argument(
        "--groups",
        metavar="COLUMN",
        help="a table's column that says which rows belong together, such as a patient's; a model "
        "is never scored on a group that it was trained on",
    )
    command.add_argument(
        "--time",
        metavar="COLUMN",
        help="a table's column of dates, or of numbers that order the rows in time; a model is "
        "scored on stretches of time that it has not seen",
    )
    command.add_argument(
        "--test",
        metavar="SOURCE",
        help="test rows, of the same kind (default: a test folder or a split column)",
    )
    _add_embedding(command)
    command.add_argument(
        "--corrections",
        type=Path,
        metavar="FILE",
        help=f"apply the decisions that were downloaded from a report to {corrected}, in memory",
    )


def _add_embedding(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--embedding",
        default="auto",
        metavar="NAME",
        help="the features of texts or images: auto (default; no download), pretrained, a model's "
        "id on the Hugging Face hub or its folder, or your own vectors in an .npy file",
    )


def _add_reading(command: argparse.ArgumentParser, about_out: str, out: str = "FOLDER") -> None:
    command.add_argument(
        "--target", metavar="COLUMN", help="a table's column of labels, by name or position"
    )
    command.add_argument("--out", type=Path, metavar=out, help=about_out)
    command.add_argument("--seed", type=int, default=0, metavar="N", help="(default: 0)")
    add = command.add_argument_group("reading").add_argument
    add(
        "--drop",
        action="append",
        default=[],
        metavar="COLUMN",
        help="leave out a column; repeatable",
    )
    add(
        "--keep",
        action="append",
        default=[],
        metavar="COLUMN",
        help="keep as a feature what looks like an identifier, and never take it for groups; "
        "repeatable",
    )
    add("--no-header", action="store_false", dest="header", help="the table has no headings")
    add("--sheet", metavar="NAME", help="the sheet of a workbook that has several")
    add("--encoding", default="utf-8", metavar="NAME", help="of a text file (default: utf-8)")
    add(
        "--decimal",
        choices=[".", ","],
        metavar="MARK",
        help=". or , if the numbers do not show which",
    )
    add("--data-home", metavar="FOLDER", help="where a named data set is, or is downloaded to")
