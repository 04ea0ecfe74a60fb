"""What resampling and pruning do to test accuracy, and to the gap between the classes.

DATA holds fashion_mnist.npz and letter.npz.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from forecast import load
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import sklearn_classhard as ch

MLP = ch.networks.mlp(max_epochs=10)


def evaluate(model, train, test, seed):
    n_members = 3 if model is MLP else 1
    ensemble = ch.EnsembleClassBias(model, n_estimators=n_members, random_state=seed)
    recall = ensemble.fit(*train, *test).class_accuracy_
    return {"accuracy": 100 * recall.mean(), "gap": 100 * np.ptp(recall)}


def resampling(data, seed):
    for name, n_components in (("fashion_mnist", 80), ("letter", 16)):
        train, test = (load(data / f"{name}.npz", split) for split in ("train", "test"))
        linear = make_pipeline(PCA(n_components, whiten=True), LogisticRegression(tol=1e-3))
        resampler = ch.HardnessResampler(random_state=seed)
        variants = {"none": train, "default": resampler.fit_resample(*train)}
        plain = ch.HardnessResampler(resampler.class_hardness_, random_state=seed)
        variants["by class only"] = plain.fit_resample(*train)
        for model_name, model in (("MLP", MLP), ("linear", linear)):
            for variant, rows in variants.items():
                yield (name, model_name, variant), evaluate(model, rows, test, seed)


def pruning(data, seed):
    (X, y), test = (load(data / "fashion_mnist.npz", split) for split in ("train", "test"))
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(y))[:15_000]
    X, y = X[rows], y[rows]
    noisy = np.where(rng.random(len(y)) < 0.2, (y + rng.integers(1, 10, len(y))) % 10, y)
    for name, labels in (("clean", y), ("20% wrong", noisy)):
        yield (name, "none", 0), evaluate(MLP, (X, labels), test, seed)
        hardness = ch.ClassBiasForecaster(random_state=seed).fit_transform(X, labels)
        scores = FunctionTransformer(lambda _, known=hardness: known)
        pruners = {"random": (FunctionTransformer(lambda X: np.zeros(len(X))), "easy")}
        for end in ("easy", "hard") if name == "clean" else ("hard",):
            pruners[f"{end}, by score"] = scores, end
            for n_tiers in (3, 2):
                tiers = ch.HardnessPartitioner("quantile", threshold=1 / n_tiers)
                pruners[f"{end}, {n_tiers} tiers"] = make_pipeline(scores, tiers), end
        for method, (source, end) in pruners.items():
            for share in (10, 30, 50):
                pruner = ch.HardnessPruner(
                    source, drop=end, keep=1 - share / 100, random_state=seed
                )
                yield (
                    (name, method, share),
                    evaluate(MLP, pruner.fit_resample(X, labels), test, seed),
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()

    for study in (resampling, pruning):
        runs = [pd.DataFrame(dict(study(options.data, seed))).T for seed in range(options.seeds)]
        table = pd.concat(runs).groupby(level=[0, 1, 2], sort=False).agg(["mean", "std"])
        print(table.round(2).to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
