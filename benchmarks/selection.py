"""Label half as many rows again, chosen in several ways, and measure what another model gains.

DATA is the folder that docs/benchmarks.md describes. All gains are in points. The model that is
scored has no say in any choice. The rivals get the forecast's probabilities and features.
"""

import argparse
import resource
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from forecast import load
from real_sets import RealSet, read_set
from sklearn.datasets import make_classification
from sklearn.metrics import recall_score

import sklearn_classhard as ch
from sklearn_classhard._data import LabeledData
from sklearn_classhard.embedding import DenseSpace, fit_space

# The first sets guided the design, MNIST once a rule had failed on it. The others only checked it.
SEEN = ["letter", "page-blocks", "banking, first intents"]
SEEN += ["fashion_mnist", "kmnist", "cifar10", "mnist"]
UNSEEN = ["satimage", "splice", "hypothyroid", "clothing", "banking, other intents"]
N_RANDOM_DRAWS = 3


def read_shuffled(data, name, seed):
    if name != "mnist":
        return read_set(data, name, seed)
    whole = RealSet(*load(data / "mnist.npz", "test"), "images")
    return RealSet(*whole.rows(np.random.default_rng(seed).permutation(len(whole.y))), "images")


def ask_scikit_activeml(X, y, pool, proba, budget):
    """Yield the name and the choice of each of its batch strategies."""
    from skactiveml import pool as strategies
    from skactiveml.base import SkactivemlClassifier

    class Forecast(SkactivemlClassifier):
        def fit(self, X, y, sample_weight=None):
            return self

        def predict_proba(self, X):
            return proba  # each strategy asks about the whole pool

    data = LabeledData(X, y)
    space = DenseSpace(fit_space(data.X, "auto", 0, n_filters=16), data, 64)
    rows = np.vstack([space.transform(data.X), space.transform(pool)])
    codes = np.r_[data.codes, np.full(len(proba), np.nan)]
    for name, strategy in {
        "Badge": strategies.Badge(random_state=0),
        "Clue": strategies.Clue(method="margin_sampling", random_state=0),
        "Falcun": strategies.Falcun(random_state=0),
    }.items():
        chosen = strategy.query(rows, codes, Forecast(), False, batch_size=budget)
        yield name, np.subtract(chosen, len(y))


def run_trial(real, seed):
    """Yield each way of choosing, and its gains in mean recall and in the worst fifth's."""
    n_test = min(3000, int(0.3 * len(real.y)))
    n_start = min(600, (len(real.y) - n_test) // 8)
    test, start, pool = np.split(np.arange(len(real.y)), np.cumsum([n_test, n_start, 4000]))[:3]
    (X, y), X_pool, budget = real.rows(start), real.rows(pool)[0], n_start // 2

    def score(added):
        model = real.model().fit(*real.rows(np.r_[start, pool[np.sort(added)]]))
        X_test, y_test = real.rows(test)
        recalls = np.sort(100 * recall_score(y_test, model.predict(X_test), average=None))
        return np.array([recalls.mean(), recalls[: max(1, round(len(recalls) / 5))].mean()])

    before, rng = score(np.arange(0)), np.random.default_rng(seed)
    draws = [score(rng.permutation(len(pool))[:budget]) for _ in range(N_RANDOM_DRAWS)]
    yield "random", np.mean(draws, axis=0) - before
    proba = ch.ClassBiasForecaster().fit(X, y)._answer(X_pool).proba
    margins = np.diff(np.sort(proba)[:, -2:])[:, 0]
    yield "margin", score(np.argsort(margins)[:budget]) - before
    for name, chosen in ask_scikit_activeml(X, y, X_pool, proba, budget):
        yield name, score(chosen) - before
    yield "ours", score(ch.select_for_labeling(X, y, X_pool, budget).index) - before


def measure_gains(data, names, seeds):
    records = [
        (name, seed, way, *gains)
        for name in names
        for seed in seeds
        for way, gains in run_trial(read_shuffled(data, name, seed), seed)
    ]
    table = pd.DataFrame(records, columns=["set", "seed", "way", "mean recall", "worst fifth"])
    for figure in ("mean recall", "worst fifth"):
        runs = table.pivot_table(figure, ["set", "seed"], "way", sort=False)
        gains = runs.groupby("set", sort=False).mean()
        summary = gains.assign(error=(runs["ours"] - runs["random"]).groupby("set").sem())
        summary.loc["times random, in sum"] = gains.sum() / gains["random"].sum()
        summary.loc["times random, median"] = gains.div(gains["random"], axis=0).median()
        print(f"\n{figure}; error is the standard error of ours minus random")
        print(summary.to_string(float_format="{:.2f}".format, na_rep=""))


def measure_cost(n_features):
    """Choose 1,000 of 200,000 rows, beside 5,000 labelled ones."""
    X, y = make_classification(205_000, 20, n_informative=12, n_classes=10, random_state=0)
    rng = np.random.default_rng(0)
    X = X.astype(np.float32)
    if n_features > 20:
        X = X @ rng.normal(size=(20, n_features)).astype(np.float32)
    embedding = "passthrough" if n_features > 20 else "auto"
    started = time.process_time()
    ch.select_for_labeling(X[:5000], y[:5000], X[5000:], 1000, embedding=embedding)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{time.process_time() - started:.0f} CPU seconds, and a peak of {peak:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--sets", nargs="+", default=SEEN + UNSEEN)
    parser.add_argument("--seeds", type=int, nargs="+", default=[3, 4, 5, 6, 7])
    parser.add_argument("--cost", type=int, metavar="FEATURES", help="time a large pool instead")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.cost:
        measure_cost(options.cost)
    else:
        measure_gains(options.data, options.sets, options.seeds)
