"""Measure rows, and reduce their scores to a few numbers a class."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from sklearn_classhard import HardnessPartitioner, HardnessProfile, class_geometry

FAMILIES = ("inverse_cumulative", "exponential", "logarithmic")
_N_HALVES = 20
_CUTS = (0.05, 0.15, 0.3, 0.5)

Tables = dict[str, pd.DataFrame]


def feature_spaces(X: np.ndarray, dimensions: Sequence[int]) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the pixels, then the leading components, plain and standardised, in each dimension."""
    yield "pixels", X
    pca = PCA(max(dimensions), svd_solver="covariance_eigh")
    components = pca.fit_transform(X.astype(np.float64))
    for n in dimensions:
        yield "pca", components[:, :n].astype(np.float32)
        yield "whitened", scale(components[:, :n]).astype(np.float32)


def measure_geometry(X: np.ndarray, y: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return each row's geometric scores, and the geometry of each class."""
    profile = HardnessProfile(["geometric", "mc_quadric", "gc_quadric"])
    return profile.set_output(transform="pandas").fit_transform(X, y), class_geometry(X, y)


def measure_predictions(proba: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    """Return each row's model-based scores."""
    profile = HardnessProfile(["self_confidence", "el2n", "margin"], estimator="precomputed")
    return profile.set_output(transform="pandas").fit_transform(proba, y)


def by_class(scores: pd.DataFrame, y: np.ndarray, geometry: pd.DataFrame | None) -> pd.DataFrame:
    """Return a row for each statistic and measure, and a column for each class."""
    tiers = HardnessPartitioner().set_output(transform="pandas").fit_transform(scores)
    statistics = {"hard": tiers == 2, "easy": tiers == 0, "mean": scores}
    tables = {name: values.groupby(y).mean().T for name, values in statistics.items()}
    if geometry is not None:
        # Larger is harder, as for every score.
        geometry = geometry.assign(neg_separation=-geometry["separation"])
        tables["mean"] = pd.concat([tables["mean"], geometry.drop(columns="separation").T])
    return pd.concat(tables, names=["statistic", "measure"]).rename_axis(columns=None)


def by_cut(scores: pd.DataFrame, y: np.ndarray) -> pd.DataFrame:
    """Return each class's hard rate if a fixed share of all rows were called hard."""
    rates = {share: (scores > scores.quantile(1 - share)).groupby(y).mean().T for share in _CUTS}
    return pd.concat(rates, names=["hard_share", "measure"]).rename_axis(columns=None)


def families(scores: pd.DataFrame) -> pd.DataFrame:
    """Name each measure's family, and say how often a random half of the rows has each family."""
    partitioner, rng = HardnessPartitioner(), np.random.default_rng(0)
    halves = [scores.sample(frac=0.5, random_state=rng) for _ in range(_N_HALVES)]
    in_halves = np.array([partitioner.fit(half).family_ for half in halves])
    tiers = partitioner.fit_transform(scores)
    table = {"family": partitioner.family_}
    table |= {"easy_share": np.mean(tiers == 0, axis=0), "hard_share": np.mean(tiers == 2, axis=0)}
    table |= {family: np.mean(in_halves == family, axis=0) for family in FAMILIES}
    return pd.DataFrame(table, scores.columns.rename("measure"))


def curves(scores: pd.DataFrame) -> pd.DataFrame:
    """Return enough quantiles of each measure to draw its sorted scores."""
    shares = np.linspace(0.001, 0.999, 200).round(4)
    return scores.quantile(shares, interpolation="nearest").rename_axis("share")
