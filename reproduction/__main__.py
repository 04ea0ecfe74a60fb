"""Run the paper's study on DATA, or without DATA redraw it from the committed tables.

A run that is stopped resumes when the command is repeated.
"""

import argparse
import logging
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from .claims import judge
from .data import PUBLISHED
from .figures import draw
from .groups import choose_without_each, rank_measures
from .scales import SCALES

COMMITTED = Path(__file__).with_name("tables")


def main(argv: Sequence[str] | None = None) -> None:
    """Write the tables, the verdicts and the figures."""
    parser = argparse.ArgumentParser("python -m reproduction", description=__doc__)
    parser.add_argument("data", metavar="DATA", type=Path, nargs="?", help="the data sets' folder")
    parser.add_argument("--scale", choices=SCALES, default="two-cores", help="default: two-cores")
    parser.add_argument("--out", type=Path, help="default: build/reproduction/SCALE")
    options = parser.parse_args(argv)
    scale, out = SCALES[options.scale], options.out or Path("build/reproduction", options.scale)
    if options.data and not scale.n_resnets and not (options.data / PUBLISHED).is_file():
        parser.error(f"this scale trains no ResNets, so it needs {options.data / PUBLISHED}")

    source = out / "tables" if options.data else COMMITTED
    (out / "tables").mkdir(parents=True, exist_ok=True)
    if options.data:
        from .study import Study  # which loads torch

        for name, table in Study(options.data, scale, out / "work").run().items():
            table.to_csv(source / f"{name}.csv", index=False, float_format="%.6g")
    # Read back, so that the verdicts follow from the files alone.
    tables = {path.stem: pd.read_csv(path) for path in source.glob("*.csv")}
    claims, measures = judge(tables), rank_measures(tables["correlations"], tables["accuracy"])
    derived = {"claims": claims, "measures": measures, "choices": choose_without_each(measures)}
    for name, table in derived.items():
        table.to_csv(out / "tables" / f"{name}.csv", index=False, float_format="%.4g")
    draw(tables, out)
    shown = claims[["claim", "paper", "ours", "low", "high", "verdict"]]
    print(shown.to_string(index=False, float_format="{:.3g}".format))
    print(f"\nThe figures and tables are in {out}")


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("reproduction").setLevel(logging.INFO)
    main()
