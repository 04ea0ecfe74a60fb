"""The paper's groups of measures, and how well a group predicts class bias."""

import numpy as np
import pandas as pd

from .scales import DATASETS

GROUPS = {
    "dispersion": ["dcc", "volume", "max_eigenvalue", "mean_eigenvalue"],
    "density": ["mdsc", "adsc"],
    "separation": ["n3", "cp", "neg_dnoc", "neg_mdoc", "neg_adoc", "cdr", "mdr", "adr"],
    "class separation": ["neg_separation"],
    "curvature": ["mc", "gc"],
    "geometric curvature": ["mc_quadric", "gc_quadric"],
    "model": ["neg_self_confidence", "el2n", "neg_margin"],
}
CLASSES = [str(label) for label in range(10)]
_CHOICE = ["measure", "statistic", "space", "dimension"]
_N_DRAWS = 2000


def in_space(correlations: pd.DataFrame, space: str, dimension: int | None = None) -> pd.DataFrame:
    """Select a feature space. Without a `dimension`, it is the largest: half the pixels."""
    rows = correlations[correlations["space"] == space]
    largest = rows.groupby(["dataset", "setting"])["dimension"].transform("max")
    return rows[rows["dimension"] == (dimension or largest)]


def score(rows: pd.DataFrame) -> pd.Series:
    """Turn correlations so that the expected direction is positive."""
    return rows["correlation"] * np.where(rows["statistic"] == "easy", 1, -1)


def draw_scores(rows: pd.DataFrame, accuracy: pd.DataFrame) -> np.ndarray:
    """Return the mean score of these rows, then the same with each data set's classes resampled.

    Each data set counts equally. Every call resamples alike, so results can be subtracted.
    """
    by_run = _draw_each(rows, accuracy).groupby([rows["dataset"], rows["setting"]]).mean()
    return by_run.to_numpy().mean(axis=0)


def interval(draws: np.ndarray) -> tuple[float, float, float]:
    """Return the estimate, which comes first, and the 95% range of the draws."""
    return draws[0], *np.quantile(draws[1:], [0.025, 0.975])


def rank_measures(correlations: pd.DataFrame, accuracy: pd.DataFrame) -> pd.DataFrame:
    """List every measure that needs no training, best first, in the part setting."""
    rows = correlations.query("setting == 'part' and space != 'model'")
    largest = rows.groupby(["dataset", "space"])["dimension"].transform("max")
    size = rows["dimension"].astype(str).mask(rows["dimension"] == largest, "half")
    rows = rows.assign(dimension=size.mask(rows["space"] == "pixels", "all"), score=score(rows))
    draws = _draw_each(rows, accuracy).groupby([rows[name] for name in _CHOICE]).mean()
    table = pd.DataFrame(map(interval, draws.to_numpy()), draws.index, ["score", "low", "high"])
    table = table.join(rows.pivot(index=_CHOICE, columns="dataset", values="score")[[*DATASETS]])
    return table.round(3).sort_values("score", ascending=False, kind="stable").reset_index()


def choose_without_each(measures: pd.DataFrame) -> pd.DataFrame:
    """Score each data set under the measure that does best on the others."""
    scores = measures.set_index(_CHOICE)[[*DATASETS]].dropna()
    chosen = {name: scores.drop(columns=name).mean(axis=1).idxmax() for name in DATASETS}
    rows = [(name, *choice, scores.loc[choice, name]) for name, choice in chosen.items()]
    return pd.DataFrame(rows, columns=["left_out", *_CHOICE, "score"])


def _draw_each(rows: pd.DataFrame, accuracy: pd.DataFrame) -> pd.DataFrame:
    """Return each row's score, in a column for the classes as they are and one for each draw."""
    draws = []
    for (name, setting, statistic), part in rows.groupby(["dataset", "setting", "statistic"]):
        picks = np.random.default_rng(DATASETS.index(name)).integers(10, size=(_N_DRAWS, 10))
        counts = np.eye(10)[np.vstack([np.arange(10), picks])].sum(axis=1).T
        members = accuracy[(accuracy["dataset"] == name) & (accuracy["setting"] == setting)]
        truth = _unit_ranks(members[CLASSES].mean().round(9).to_numpy(), counts)
        found = np.sum(_unit_ranks(part[CLASSES].to_numpy(), counts) * truth, axis=-2)
        draws.append(pd.DataFrame(found if statistic == "easy" else -found, part.index))
    return pd.concat(draws)


def _unit_ranks(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Weigh the classes' ranks so that a dot product is Spearman's correlation in each draw."""
    # A centred rank is half of the values below less those above, so nothing need be sorted.
    ranks = np.sign(values[..., None] - values[..., None, :]) @ counts * np.sqrt(counts)
    return ranks / np.maximum(np.linalg.norm(ranks, axis=-2, keepdims=True), 1e-9)
