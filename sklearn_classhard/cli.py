"""The `classhard` command."""

import argparse
import sys
from collections.abc import Sequence

from . import __version__
from .analysis import analyze
from .bias import EnsembleClassBias
from .datasets import NAMES, load_dataset
from .exceptions import DivergenceError


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    options = _make_parser().parse_args(argv)
    try:
        dataset = load_dataset(options.source, data_home=options.data_home)
        result = analyze(
            dataset.images,
            dataset.target_names[dataset.target],
            ensemble=EnsembleClassBias(n_estimators=options.members, checkpoint=options.checkpoint),
            device=options.device,
            random_state=options.seed,
        )
    except (ValueError, OSError, DivergenceError) as error:
        print(f"classhard: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    n_rows, n_features = dataset.data.shape
    print(f"{options.source}: {n_rows:,} rows, {n_features:,} features\n\n{result}")
    return 0


def _make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="classhard", description="Find which classes are hard for a classifier."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    summary = "rank the classes by an ensemble's accuracy, and see which measure predicts it"
    command = commands.add_parser("analyze", help=summary, description=summary)
    command.add_argument("source", metavar="SOURCE", help=f"one of {', '.join(NAMES)}")
    command.add_argument(
        "--data-home", metavar="FOLDER", help="where the data set is, or is downloaded to"
    )
    command.add_argument(
        "--members", type=int, default=10, metavar="N", help="the ensemble's size (default: 10)"
    )
    command.add_argument(
        "--checkpoint", metavar="FOLDER", help="keep the training there, and resume from it"
    )
    command.add_argument("--device", default="auto", help="auto (default), cpu, cuda or cuda:N")
    command.add_argument("--seed", type=int, default=0, metavar="N", help="(default: 0)")
    return parser
