"""The scoreboard's referee: ordinary models, scored on rows that are truly held out.

It shares only the reading of the files with the library, and it knows what a report must find out:
the true groups, the order in time, and which rows were made from others.
"""

import warnings

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from lightgbm import LGBMClassifier
from PIL import Image
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, StratifiedGroupKFold, StratifiedKFold, cross_val_predict
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

N_FOLDS = 5
PHOTO_MODEL, PHOTO_SIDE = "resnet18.a1_in1k", 128


def measure(claim_set, X, labels, truth):
    """Return each class's recall on rows that are truly held out, and under shuffled folds."""
    y = np.asarray(labels).astype(str)
    model = make_model(claim_set)
    shuffled = recalls(model, X, y, StratifiedKFold(N_FOLDS, shuffle=True, random_state=0))
    if claim_set.is_ordinary:
        return {"held_out": shuffled, "shuffled": shuffled}

    rows = np.flatnonzero(truth["original"])
    X, y, groups = X.iloc[rows], y[rows], truth["group"].iloc[rows]
    # With few periods or subjects, one cut into folds can be ten points from the next.
    if claim_set.dependence == "time":
        cuts = [KFold(N_FOLDS + step) for step in (-1, 0, 1)]
    else:
        splitters = (StratifiedGroupKFold(N_FOLDS, shuffle=True, random_state=n) for n in range(3))
        cuts = [list(splitter.split(X, y, groups)) for splitter in splitters]
    # Trees alone are weak on smooth data, and a better model's lead is no sign of a leak.
    models = [model, make_smooth_model()] if claim_set.form == "table" else [model]
    if claim_set.dependence == "interpolated":  # as it should have been done: within each fold
        models = [make_pipeline(SMOTE(random_state=0), *steps_of(each)) for each in models]
    means = [pd.DataFrame([recalls(each, X, y, cut) for cut in cuts]).mean() for each in models]
    return {"held_out": max(means, key=np.mean).to_dict(), "shuffled": shuffled}


def steps_of(model):
    return [step for _, step in model.steps] if hasattr(model, "steps") else [model]


def make_smooth_model():
    categories = OneHotEncoder(handle_unknown="ignore", max_categories=50, sparse_output=False)
    encoder = make_column_transformer(
        (categories, make_column_selector(dtype_include="category")), remainder=SimpleImputer()
    )
    return make_pipeline(encoder, StandardScaler(), SVC())


def recalls(model, X, y, folds):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        predicted = cross_val_predict(model, X, y, cv=folds)
    return pd.Series(predicted == y).groupby(y).mean().to_dict()


def make_model(claim_set):
    if claim_set.form == "table":
        # Without the penalty, a class of a few rows makes the boosting diverge.
        return LGBMClassifier(reg_lambda=1, n_jobs=1, random_state=0, verbose=-1)
    if claim_set.form == "texts":
        words = TfidfVectorizer(sublinear_tf=True)
        return make_pipeline(words, LogisticRegression(C=10, max_iter=500))
    return make_pipeline(StandardScaler(), LogisticRegression(C=0.01, max_iter=500))


def make_features(claim_set, source, cache):
    if claim_set.form == "photos":
        path = cache / f"{claim_set.name}.npy"
        if not path.exists():
            cache.mkdir(parents=True, exist_ok=True)
            np.save(path, embed_photos(source.pictures))
        return pd.DataFrame(np.load(path))
    table = pd.DataFrame(source.X).reset_index(drop=True)
    if claim_set.form == "texts":
        return pd.Series([join_texts(*row) for row in table.astype(str).itertuples(index=False)])
    # A date, or the identifier of a subject, says nothing of a period or a subject that is new.
    # But its hour and weekday do, and its month if the rows span years.
    for name, dates in table.select_dtypes(["datetime", "datetimetz"]).items():
        n_days = (dates.max() - dates.min()).days
        for part, cycle in {"hour": 1, "day_of_week": 7, "month": 365}.items():
            if n_days >= 1.5 * cycle and getattr(dates.dt, part).nunique() > 1:
                table[f"{name} {part}"] = getattr(dates.dt, part)
    table = table.drop(columns=list(claim_set.bookkeeping), errors="ignore")
    columns = [
        column if column.dtype.kind in "biuf" else column.astype(str).astype("category")
        for _, column in table.items()
    ]
    # LightGBM refuses some names.
    return pd.concat(columns, axis=1, ignore_index=True).add_prefix("x")


def join_texts(first, second=None):
    """Return a text as it is, or the words in which two texts differ."""
    if second is None:
        return first
    first, second = set(first.lower().split()), set(second.lower().split())
    gone, new = sorted(first - second), sorted(second - first)
    marked = [f"gone_{word}" for word in gone] + [f"new_{word}" for word in new]
    return " ".join([*marked, f"n_gone_{len(gone)}", f"n_new_{len(new)}"])


def embed_photos(paths):
    import timm
    import torch

    network = timm.create_model(PHOTO_MODEL, pretrained=True, num_classes=0).eval()
    mean, std = (np.float32(network.pretrained_cfg[key]) for key in ("mean", "std"))
    features = []
    for start in range(0, len(paths), 64):
        pixels = np.stack([read_photo(path) for path in paths[start : start + 64]])
        with torch.inference_mode():
            features.append(network(torch.from_numpy((pixels - mean) / std).permute(0, 3, 1, 2)))
    return torch.cat(features).numpy()


def read_photo(path):
    with Image.open(path) as photo:
        return np.asarray(photo.convert("RGB").resize((PHOTO_SIDE, PHOTO_SIDE)), np.float32) / 255
