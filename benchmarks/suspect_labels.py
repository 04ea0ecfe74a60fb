"""The average precision with which wrong labels are ranked, beside cleanlab's two main scores.

DATA holds fashion_mnist.npz, mnist.npz, cifar10.npz and published/.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.rank import get_label_quality_scores
from forecast import load
from sklearn.metrics import average_precision_score

from sklearn_classhard import ClassBiasForecaster, EnsembleClassBias, networks, suspect_labels

# Each FashionMNIST class's look-alike: a T-shirt becomes a shirt, a sandal a sneaker.
LOOK_ALIKES = np.array([6, 3, 4, 1, 2, 7, 0, 9, 6, 7])


def compare(X, y, proba, is_wrong):
    scores = {
        f"cleanlab {method}": -get_label_quality_scores(y, proba, method=method)
        for method in ("self_confidence", "normalized_margin")
    }
    geometry = ClassBiasForecaster().fit(X, y)
    rankings = {
        "probabilities": suspect_labels(None, y, proba=proba),
        "geometry": suspect_labels(X, y, geometry=geometry),
        "both": suspect_labels(X, y, proba=proba, geometry=geometry),
    }
    scores |= {name: table["suspicion"].sort_index() for name, table in rankings.items()}
    return {name: average_precision_score(is_wrong, score) for name, score in scores.items()}


def flipped(data, kind, seed):
    rng = np.random.default_rng(seed)
    X, y = load(data / "fashion_mnist.npz", "train")
    rows = rng.permutation(len(y))[:10_000]
    X, y, is_wrong = X[rows], y[rows], rng.random(len(rows)) < 0.1
    wrong = LOOK_ALIKES[y] if kind == "similar" else (y + rng.integers(1, 10, len(y))) % 10
    y = np.where(is_wrong, wrong, y)
    model = EnsembleClassBias(networks.mlp(max_epochs=8), n_estimators=1, random_state=seed)
    return compare(X, y, model.fit(X, y).proba_, is_wrong)


def crowd_checked(data, name):
    X, y = load(data / f"{name}.npz", "test")
    votes = pd.read_csv(data / "published/label_errors.csv")
    errors = votes.loc[(votes["dataset"] == name) & (votes["is_error"] == 1), "test_index"]
    proba = np.load(data / f"published/cleanlab_{name}.npz")["proba"]
    return compare(X, y, proba, np.isin(np.arange(len(y)), errors))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()

    table = {
        kind: pd.DataFrame([flipped(options.data, kind, s) for s in range(options.seeds)]).mean()
        for kind in ("uniform", "similar")
    }
    table |= {name: crowd_checked(options.data, name) for name in ("mnist", "cifar10")}
    print(pd.DataFrame(table).round(4))


if __name__ == "__main__":
    main()
