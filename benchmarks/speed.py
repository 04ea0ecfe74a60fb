"""Time every public estimator and command beside a peer, and list the worst ratio first.

DATA is the folder that docs/benchmarks.md describes. Each side runs in a process of its own, which
first warms up on a few rows, unless the work is a command. The memory is the process's peak.
"""

import argparse
import compileall
import os
import re
import resource
import subprocess
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pandas as pd
from real_tables import read_table
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline

import sklearn_classhard as ch

ELEVEN = ["dcc", "dnoc", "cdr", "mdsc", "adsc", "mdoc", "adoc", "mdr", "adr", "n3", "cp"]

SCRIPT = """
import sys, pandas
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import classification_report
from sklearn.model_selection import cross_val_predict
table = pandas.read_csv(sys.argv[1])
y = table.pop("label")
answers = cross_val_predict(RandomForestClassifier(n_jobs=-1), table, y)
print(classification_report(y, answers))
"""


def read(data, name):
    """Return a real data set, or for a name such as "2,000 x 20" a synthetic one."""
    if shape := re.fullmatch(r"([\d,]+) x (\d+)(, easy)?", name):
        n_rows, width = int(shape[1].replace(",", "")), int(shape[2])
        options = {"class_sep": 5, "flip_y": 0, "n_clusters_per_class": 1} if shape[3] else {}
        return make_classification(
            n_rows, width, n_informative=width * 2 // 3, n_classes=4, random_state=0, **options
        )
    if name == "Banking77":
        table = pd.read_csv(data / "banking77/train.csv").sample(frac=1, random_state=0)
        return table["text"].to_numpy(object), table["category"].to_numpy(object)
    if name in ("MNIST", "Letter"):
        with np.load(data / f"{name.lower()}.npz") as arrays:
            X, y = (arrays.get(key, arrays.get(f"{key}_train"))[:20_000] for key in "Xy")
        return X.reshape(len(X), -1).astype(np.float32), y
    X, y = read_table(name)
    return X.to_numpy(float), y.to_numpy(object)


def forest():
    return RandomForestClassifier(n_jobs=-1, random_state=0)


def cross_validate_forest(X, y):
    cross_val_predict(forest(), X, y, method="predict_proba")


def cleanlab(X, y):
    from cleanlab.filter import find_label_issues

    codes = np.unique(y, return_inverse=True)[1]
    proba = cross_val_predict(forest(), X, codes, method="predict_proba")
    find_label_issues(codes, proba, n_jobs=1)


def pymfe(*groups):
    def extract(X, y):
        from pymfe.mfe import MFE

        MFE(groups, random_state=0).fit(X, y).extract(suppress_warnings=True)

    return extract


PEERS = {
    "neighbours": lambda X, y: NearestNeighbors(n_neighbors=40, n_jobs=-1).fit(X).kneighbors(),
    "forest": cross_validate_forest,
    "two forests": lambda X, y: [cross_validate_forest(X, y) for _ in range(2)],
    "cleanlab": cleanlab,
    "TF-IDF": lambda X, y: cross_val_predict(
        make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LogisticRegression(C=10)), X, y
    ),
    "pymfe": pymfe("general", "statistical", "info-theory", "complexity"),
    "pymfe's complexity": pymfe("complexity"),
}
TABLES = ["vehicle", "satimage", "Letter"]
# Each piece of work has its call, its peer and its inputs.
WORK = {
    "13 measures": (
        lambda X, y: ch.HardnessProfile().fit(X, y),
        "neighbours",
        ["2,000 x 20", "20,000 x 50", "MNIST", *TABLES],
    ),
    "11 measures": (lambda X, y: ch.HardnessProfile(ELEVEN).fit(X, y), "neighbours", ["MNIST"]),
    "PyHard's 19 measures": (lambda X, y: ch.HardnessProfile("pyhard").fit(X, y), "forest", TABLES),
    "Forecast": (
        lambda X, y: ch.ClassBiasForecaster().fit(X, y),
        "forest",
        ["2,000 x 20", "20,000 x 8", "30,000 x 9, easy", *TABLES],
    ),
    "Forecast of texts": (lambda X, y: ch.ClassBiasForecaster().fit(X, y), "TF-IDF", ["Banking77"]),
    "Diagnosis": (lambda X, y: ch.ClassDiagnosis().fit(X, y), "forest", TABLES),
    "Suspects": (lambda X, y: ch.suspect_labels(X, y), "cleanlab", TABLES),
    "Resampler": (lambda X, y: ch.HardnessResampler().fit_resample(X, y), "forest", ["satimage"]),
    "Pruner": (lambda X, y: ch.HardnessPruner().fit_resample(X, y), "forest", ["satimage"]),
    "Balancer of a forest": (lambda X, y: ch.RecallBalancer(forest()).fit(X, y), "forest", TABLES),
    "Ensemble of two forests": (
        lambda X, y: ch.EnsembleClassBias(forest(), n_estimators=2).fit(X, y),
        "two forests",
        TABLES[:2],
    ),
    "compare": (lambda X, y: ch.compare((X, y), (X[20:], y[20:])), "two forests", TABLES),
    "InstanceHardness": (
        lambda X, y: ch.InstanceHardness().fit(X, y),
        "forest",
        ["2,000 x 20", *TABLES[:2]],
    ),
    "InstanceSpace": (lambda X, y: ch.InstanceSpace().fit(X, y), "forest", ["vehicle"]),
    "Complexity": (
        lambda X, y: ch.ComplexityProfile().fit(X, y),
        "pymfe's complexity",
        ["glass", "vehicle"],
    ),
    "MetaFeatures": (
        lambda X, y: ch.MetaFeatures().fit_transform([(X, y)]),
        "pymfe",
        ["appendicitis", "vehicle"],
    ),
}
COMMANDS = {
    "classhard analyze": (["analyze"], ["vehicle", "satimage", "6,000 x 20"]),
    "classhard analyze --quick": (["analyze", "--quick"], ["vehicle", "satimage", "Letter"]),
    "classhard complexity": (["complexity"], ["ecoli", "satimage"]),
}


def time_call(data, work, name, is_peer):
    warnings.simplefilter("ignore")
    call, peer, _ = WORK[work]
    call, (X, y) = PEERS[peer] if is_peer else call, read(data, name)
    labels = pd.Series(y)
    few = labels[labels.isin(labels.value_counts().index[:2])].groupby(labels).head(150).index
    call(X[few], y[few])
    times = []
    while sum(times) < 1.5 and len(times) < 9:
        start = perf_counter()
        call(X, y)
        times.append(perf_counter() - start)
    return np.median(times), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def time_process(*arguments, **environment):
    start, line = perf_counter(), [sys.executable, "-W", "ignore", *arguments]
    process = subprocess.Popen(line, stdout=subprocess.DEVNULL, env=os.environ | environment)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return perf_counter() - start, usage.ru_maxrss / 2**20


def time_command(data, arguments, name, is_cold):
    X, y = read(data, name)
    with TemporaryDirectory() as folder:
        file = Path(folder, "table.csv")
        pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv(file, index=False)
        command = [Path(sys.executable).with_name("classhard"), *arguments, file]
        environment = {"NUMBA_CACHE_DIR": folder} if is_cold else {}
        ours = time_process(*command, "--out", Path(folder, "out"), **environment)
        return ours, time_process("-c", SCRIPT, file)


def measure(data, pattern, is_cold):
    """Yield the work, the input, the peer, and the seconds and the memory of both sides."""
    for work, (_, peer, names) in WORK.items():
        for name in (name for name in names if re.search(pattern, f"{work}: {name}")):
            with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
                sides = [pool.submit(time_call, data, work, name, side) for side in (False, True)]
            yield work, name, peer, *(side.result() for side in sides)
    for work, (arguments, names) in COMMANDS.items():
        for name in (name for name in names if re.search(pattern, f"{work}: {name}")):
            yield work, name, "script", *time_command(data, arguments, name, is_cold)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", default="", help='a regular expression for "work: input"')
    parser.add_argument("--cold", action="store_true", help="commands compile their kernels anew")
    parser.add_argument("--busy", action="store_true", help="keep another process busy meanwhile")
    options = parser.parse_args()
    compileall.compile_dir(Path(ch.__file__).parent, quiet=1)  # as an installation does
    rival = options.busy and subprocess.Popen([sys.executable, "-c", "while True: pass"])
    lines = []
    try:
        for work, name, peer, ours, theirs in measure(options.data, options.only, options.cold):
            ratio = ours[0] / theirs[0]
            figures = f"**{ratio:.2f}** | {ours[0]:.2f} | {ours[1]:.2f} | {theirs[1]:.2f}"
            lines.append((ratio, f"| {work} | {name} | {peer} | {figures} |"))
            print(lines[-1][1], file=sys.stderr, flush=True)
    finally:
        if rival:
            rival.kill()
    print(
        "| Work | Input | Peer | Ratio | Seconds | GB | The peer's GB |", "|---" * 7 + "|", sep="\n"
    )
    print(*(line for _, line in sorted(lines, reverse=True)), sep="\n")


if __name__ == "__main__":
    main()
