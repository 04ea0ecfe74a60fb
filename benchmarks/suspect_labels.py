"""How well wrong labels are flagged and ranked, beside cleanlab, and how often right ones are.

DATA holds fashion_mnist.npz, mnist.npz, cifar10.npz and published/. CIFAR-10N's part downloads
DINOv2-small. The parts `real_orders` and `real_alarms` read the sets of claims_sets.py from the
folder that `--claims` names.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from claims_sets import SETS
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from forecast import load
from real_tables import read_table
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score, precision_recall_curve
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.preprocessing import scale

from sklearn_classhard import (
    ClassBiasForecaster,
    EnsembleClassBias,
    NetworkEmbedding,
    networks,
    suspect_labels,
)
from sklearn_classhard._data import LabeledData
from sklearn_classhard.report._labels import LabelReview

# Each FashionMNIST class's look-alike: a T-shirt becomes a shirt, a sandal a sneaker.
LOOK_ALIKES = np.array([6, 3, 4, 1, 2, 7, 0, 9, 6, 7])
TABLES = """segment wdbc car ionosphere dermatology pima satimage vehicle hypothyroid crx ecoli
led7digit""".split()  # noqa: SIM905
REAL_SETS = """adult attrition compas credit telco caravan stroke thyroid abalone diamonds wine
cells pima wdbc banking german_news sms tweet_irony tweet_sentiment""".split()  # noqa: SIM905
RATES = (0.01, 0.05, 0.2, 0.4)
CLEAN_SIZES = (
    [40, 40],
    [600, 600],
    [1176, 24],
    [500, 200, 60, 20],
    [20] * 10,
    [120] * 10,
    [12] * 100,
)


def out_of_fold(model, X, y):
    folds = KFold(5, shuffle=True, random_state=0)
    return cross_val_predict(model, X, y, cv=folds, method="predict_proba")


def forecast(X, y):
    return ClassBiasForecaster().fit(X, y).proba_


def flip(y, rate, rng, look_alikes=None):
    n_classes = y.max() + 1
    is_wrong = rng.random(len(y)) < rate
    if look_alikes is None:
        return np.where(is_wrong, (y + rng.integers(1, n_classes, len(y))) % n_classes, y)
    return np.where(is_wrong, look_alikes[y], y)


def score_flags(y, proba, truth, **evidence):
    table = suspect_labels(y=y, **(evidence or {"X": None, "proba": proba}))
    table, is_wrong = table.sort_index(), y != truth
    precision, recall, _ = precision_recall_curve(is_wrong, table["suspicion"])
    return {
        "ours": f1_score(is_wrong, table["suspect"]),
        "cleanlab": f1_score(is_wrong, find_label_issues(y, proba, n_jobs=1)),
        "best line": np.max(2 * precision * recall / (precision + recall + 1e-12)),
    }


def score_forecast(X, y, truth):
    """Score the flags of the whole panel, and cleanlab's from its blend."""
    geometry = ClassBiasForecaster().fit(X, y)
    return score_flags(y, geometry.proba_, truth, X=X, geometry=geometry)


def crowd_labels(options):
    """F1 on CIFAR-10N, whose labels the models are trained on."""
    X, truth = (part[:10_000] for part in load(options.data / "cifar10.npz", "train"))
    crowd = np.load(options.data / "published/cifar10n_labels.npz")
    embedding = NetworkEmbedding("facebook/dinov2-small", image_size=84)
    features = scale(embedding.fit_transform(X[:5000]))
    rows = {}
    for name in ("aggregate", "worst"):
        y = crowd[name][:10_000].astype(int)
        rows[name, "forecast"] = score_forecast(X, y, truth)
        proba = out_of_fold(LogisticRegression(C=0.003), features, y[:5000])
        rows[name, "DINOv2"] = score_flags(y[:5000], proba, truth[:5000])
    return pd.DataFrame(rows).T


def planted_flips(options):
    """F1 on flipped labels, with the forecast's probabilities."""
    images, labels = load(options.data / "fashion_mnist.npz", "train")
    sets = [("FashionMNIST", images[:2000], labels[:2000])]
    for X, y in map(read_table, TABLES):
        rows = np.random.default_rng(0).permutation(len(y))[:1200]
        rows = rows[y.iloc[rows].map(y.iloc[rows].value_counts()) >= 10]
        codes = np.unique(y.iloc[rows], return_inverse=True)[1]
        sets.append(("tables", X.iloc[rows].reset_index(drop=True), codes))
    results, rng = [], np.random.default_rng(0)
    for group, X, truth in sets:
        confusion = ClassBiasForecaster().fit(X, truth).confusion_.to_numpy()
        look_alikes = (confusion - np.eye(len(confusion))).argmax(axis=1)
        if len(confusion) == 2:
            look_alikes[:] = np.bincount(truth).argmin()  # both ways would be the uniform flips
        for (kind, targets), rate in product([("uniform", None), ("similar", look_alikes)], RATES):
            y = flip(truth, rate, rng, targets)
            if np.any(y != truth):
                scores = score_forecast(X, y, truth)
                results.append({"data": group, "kind": kind, "rate": rate} | scores)
    table = pd.DataFrame(results)
    table["at least cleanlab"] = table["ours"] >= table["cleanlab"]
    table["near the best"] = table["ours"] >= table["best line"] - 0.05
    table["none found"] = table["ours"] == 0
    return table.drop(columns="kind").groupby(["data", "rate"]).mean()


def clean_sets():
    rng = np.random.default_rng(0)
    for sizes, gap in product(CLEAN_SIZES, (0, 1, 2, 3, 4, 8)):
        y = np.repeat(np.arange(len(sizes)), sizes)
        centres = rng.normal(size=(len(sizes), 10))
        centres *= gap / np.sqrt(2 * centres.var(axis=0, ddof=1).sum())  # the typical distance
        kind = {0: "noise", 8: "separable"}.get(gap, "overlapping")
        yield kind, centres[y] + rng.normal(size=(len(y), 10)), y
    shapes = product([[0.5, 0.5], [0.9, 0.1], [0.25] * 4], (0.5, 1, 2), range(2))
    for seed, (weights, gap, _) in enumerate(shapes, 100):
        params = {"n_classes": len(weights), "weights": weights, "class_sep": gap}
        X, y = make_classification(1000, n_informative=5, flip_y=0, random_state=seed, **params)
        yield "two clusters a class", X, y


def false_alarms(options):
    """The share of rows flagged where every label is right."""
    results = []
    for kind, X, y in clean_sets():
        views = {
            "forecast": forecast(X, y),
            "forest": out_of_fold(RandomForestClassifier(50, random_state=0), X, y),
            "linear": out_of_fold(LogisticRegression(), X, y),
        }
        for model, proba in views.items():
            ours = suspect_labels(None, y, proba=proba)["suspect"].mean()
            theirs = find_label_issues(y, proba, n_jobs=1).mean()
            results.append((kind, model, ours, ours >= 0.005, theirs))
    table = pd.DataFrame(results, columns=["data", "model", "ours", "alarm", "cleanlab"])
    return table.groupby(["data", "model"]).agg(
        sets=("ours", "size"),
        over_half_a_percent=("alarm", "sum"),
        mean=("ours", "mean"),
        most=("ours", "max"),
        cleanlab_mean=("cleanlab", "mean"),
    )


def score_rankings(X, y, proba, is_wrong):
    scores = {
        f"cleanlab {method}": -get_label_quality_scores(y, proba, method=method)
        for method in ("self_confidence", "normalized_margin")
    }
    geometry = ClassBiasForecaster().fit(X, y)
    tables = {
        "probabilities": suspect_labels(None, y, proba=proba),
        "geometry": suspect_labels(X, y, geometry=geometry),
        "both": suspect_labels(X, y, proba=proba, geometry=geometry),
    }
    scores |= {name: table["suspicion"].sort_index() for name, table in tables.items()}
    return {name: average_precision_score(is_wrong, score) for name, score in scores.items()}


def flipped(data, kind, seed):
    rng = np.random.default_rng(seed)
    X, truth = load(data / "fashion_mnist.npz", "train")
    rows = rng.permutation(len(truth))[:10_000]
    X, truth = X[rows], truth[rows]
    y = flip(truth, 0.1, rng, LOOK_ALIKES if kind == "similar" else None)
    model = EnsembleClassBias(networks.mlp(max_epochs=8), n_estimators=1, random_state=seed)
    return score_rankings(X, y, model.fit(X, y).proba_, y != truth)


def crowd_checked(data, name):
    X, y = load(data / f"{name}.npz", "test")
    votes = pd.read_csv(data / "published/label_errors.csv")
    errors = votes.loc[(votes["dataset"] == name) & (votes["is_error"] == 1), "test_index"]
    proba = np.load(data / f"published/cleanlab_{name}.npz")["proba"]
    return score_rankings(X, y, proba, np.isin(np.arange(len(y)), errors))


def rankings(options):
    """The average precision of the order."""
    table = {
        kind: pd.DataFrame([flipped(options.data, kind, s) for s in range(options.seeds)]).mean()
        for kind in ("uniform", "similar")
    }
    table |= {name: crowd_checked(options.data, name) for name in ("mnist", "cifar10")}
    return pd.DataFrame(table)


def real_sets(options, n_rows):
    for each in SETS:
        if each.name in REAL_SETS:
            source = each.load(options.claims)
            X, y = source.X, pd.Series(np.asarray(source.y))
            rows = np.random.default_rng(0).permutation(len(y))[:n_rows]
            rows = rows[y.iloc[rows].map(y.iloc[rows].value_counts()) >= 10]
            X = X.iloc[rows].reset_index(drop=True) if hasattr(X, "iloc") else np.asarray(X)[rows]
            yield each, X, np.unique(y.iloc[rows], return_inverse=True)[1]


def review_labels(X, y):
    """Return the report's review, and its answer: "About", "None" or "That" (cannot be told)."""
    panel = ClassBiasForecaster().fit(X, y)
    review = LabelReview(
        LabeledData(X, y), panel.proba_, panel._members, None, np.ones(len(y), bool)
    )
    return review, review.describe().split()[0].strip(",")


def cleanlabs_model(X, y, form):
    """Boosted trees for a table, as in its tutorial, and logistic regression for texts."""
    if form == "texts":
        texts = pd.DataFrame(X).astype(str).agg(" ".join, axis=1)
        features = TfidfVectorizer(sublinear_tf=True).fit_transform(texts)
        return out_of_fold(LogisticRegression(max_iter=400), features, y)
    return out_of_fold(HistGradientBoostingClassifier(), pd.get_dummies(X, dtype=float), y)


def real_orders(options):
    """The average precision of the order on real sets with flipped labels, and the answer."""
    results, rng = [], np.random.default_rng(1)
    for each, X, truth in real_sets(options, 2000):
        for rate in (0.05, 0.1, 0.2):
            y = flip(truth, rate, rng)
            review, answer = review_labels(X, y)
            scores = {
                "ours": review.verdicts["suspicion"],
                "cleanlab": -get_label_quality_scores(y, cleanlabs_model(X, y, each.form)),
                "cleanlab with ours": -get_label_quality_scores(y, review.forecast),
            }
            row = {name: average_precision_score(y != truth, s) for name, s in scores.items()}
            row["F1"] = f1_score(y != truth, review.verdicts["suspect"])
            results.append({"set": each.name, "rate": rate, "answer": answer} | row)
    return pd.DataFrame(results).set_index(["set", "rate"])


def real_alarms(options):
    """The answer on real sets with their own labels, and the share of rows flagged."""
    results = {}
    for each, X, y in real_sets(options, 6000):
        review, answer = review_labels(X, y)
        results[each.name] = {"answer": answer, "flagged": review.verdicts["suspect"].mean()}
    return pd.DataFrame.from_dict(results, orient="index")


def main():
    every = crowd_labels, planted_flips, false_alarms, rankings, real_orders, real_alarms
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--claims", type=Path, help="the scoreboard's data folder")
    parser.add_argument("--seeds", type=int, default=3, help="for the rankings")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    for name in options.only:
        if name.startswith("real_") and options.claims is None:
            print(f"{name} needs --claims, and is left out.", end="\n\n")
            continue
        table = parts[name](options).round(4).to_string()
        print(parts[name].__doc__, table, sep="\n", end="\n\n", flush=True)


if __name__ == "__main__":
    main()
