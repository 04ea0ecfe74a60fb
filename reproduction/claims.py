"""Set each of the paper's claims against the tables.

A claim comes with the range of values that would bear it out. It holds if our 95% interval lies
inside that range, does not hold if it lies outside, and otherwise we cannot tell.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from .groups import CLASSES, GROUPS, draw_scores, in_space, interval
from .hardness import FAMILIES, Tables

_STRONG, _WEAK, _ABOUT_08, _FALLS = (0.5, 1), (-0.5, 0.5), (0.6, 1), (-2, -0.1)


class Claim(NamedTuple):
    """What is measured, the paper's figure, ours with its interval, and what would bear it out."""

    claim: str
    paper: str
    ours: float
    low: float
    high: float
    needs: tuple[float, float]
    table: str


def judge(tables: Tables) -> pd.DataFrame:
    """Return a row for each claim, with its verdict."""
    claims = [
        *_families(tables["families"]),
        *_correlations(tables["correlations"], tables["accuracy"]),
        *_spread(tables["accuracy"]),
        *_rankings(tables["rankings"]),
    ]
    table = pd.DataFrame(claims)
    table[["needs_from", "needs_to"]] = table.pop("needs").tolist()
    table["verdict"] = [verdict(claim.low, claim.high, *claim.needs) for claim in claims]
    return table


def verdict(low: float, high: float, needs_from: float, needs_to: float) -> str:
    """Compare an interval with the range that a claim needs."""
    if needs_from <= low and high <= needs_to:
        return "holds"
    return "does not hold" if high < needs_from or low > needs_to else "cannot tell"


def _families(families: pd.DataFrame) -> Iterator[Claim]:
    """Count measures. The interval runs from those sure of a family to those that might have it."""
    rows = families[families["setting"] == "part"]
    rows = rows[~rows["measure"].isin(GROUPS["geometric curvature"])].set_index(
        ["measure", "dataset"]
    )
    has_family = pd.DataFrame({family: rows["family"] == family for family in FAMILIES})
    shares = rows[list(FAMILIES)]
    bounds = [has_family, has_family & (shares > 0.95), has_family | (shares >= 0.05)]
    most = (len(rows.index.unique("measure")) // 2 + 1, np.inf)
    counts = [has["inverse_cumulative"].groupby("dataset").sum().mean() for has in bounds]
    yield Claim("Metrics of 16 that are inverse cumulative", "most", *counts, most, "families")
    counts = [has.groupby("measure").all().any(axis=1).sum() for has in bounds]
    yield Claim("Metrics of 16 with one family on all data sets", "14", *counts, most, "families")


def _correlations(correlations: pd.DataFrame, accuracy: pd.DataFrame) -> Iterator[Claim]:
    def draws(group: str, space: str) -> np.ndarray:
        rows = in_space(correlations[correlations["setting"] == "part"], space)
        return draw_scores(rows[rows["measure"].isin(GROUPS[group])], accuracy)

    def claim(text: str, paper: str, found: np.ndarray, needs: tuple[float, float]) -> Claim:
        return Claim(text, paper, *interval(found), needs, "correlations")

    separation = draws("separation", "pixels")
    yield claim("Pixels: separation predicts", "strong", separation, _STRONG)
    for group in ("curvature", "density", "dispersion"):
        yield claim(f"Pixels: {group} does not", "weak", draws(group, "pixels"), _WEAK)
    for space, name in (("pca", "PCA"), ("whitened", "Whitened PCA")):
        yield claim(f"{name}: curvature predicts", "0.8", draws("curvature", space), _ABOUT_08)
        change = draws("separation", space) - separation
        yield claim(f"{name}: separation's change from pixels", "falls", change, _FALLS)


def _spread(accuracy: pd.DataFrame) -> Iterator[Claim]:
    rows = accuracy.query("dataset == 'fashion_mnist' and setting == 'part'")
    members = rows[CLASSES].to_numpy()  # the classes are of one size

    def spreads(table: np.ndarray) -> np.ndarray:
        overall, by_class = table.mean(axis=1).std(ddof=1), table.std(axis=0, ddof=1)
        return np.maximum([by_class.mean() / max(overall, 1e-9), overall, by_class.max()], 1e-9)

    # A jackknife over the members, on the log scale.
    n = len(members)
    without_one = np.log([spreads(np.delete(members, i, axis=0)) for i in range(n)])
    factor = np.exp(stats.t.ppf(0.975, n - 1) * without_one.std(axis=0) * np.sqrt(n - 1))
    ratio, overall, worst = (spreads(members) * [np.ones(3), 1 / factor, factor]).T
    yield Claim("Class spread over overall spread", "over 3", *ratio, (2, np.inf), "accuracy")
    yield Claim("Overall spread", "0.0037", *overall, (0.0037 / 2, 0.0037 * 2), "accuracy")
    yield Claim("The worst class's spread", "over 0.025", *worst, (0.025, np.inf), "accuracy")


def _rankings(rankings: pd.DataFrame) -> Iterator[Claim]:
    """Take the class whose move is surest. Its interval holds for all ten classes at once."""
    for (name, comparison), rows in rankings.groupby(["dataset", "comparison"], sort=False):
        sign = np.where(rows["rank_change"] < 0, -1, 1)[:, None]
        ends = np.sort(rows[["change_low", "change_high"]].to_numpy() * sign)
        moves = np.column_stack([rows["rank_change"].abs(), ends])
        surest = moves[np.lexsort([moves[:, 0], moves[:, 1] * (moves[:, 1] > 0)])[-1]]
        text = f"Ranks moved, {comparison}: {name}"
        yield Claim(text, "some", *surest, (1, np.inf), "rankings")
