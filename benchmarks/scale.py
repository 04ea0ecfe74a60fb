"""Time the thirteen metrics and their tiers on up to a million rows of 1,000 classes.

Each run is a process of its own, and reads its rows from a memory-mapped file. Memory is the peak
beyond the data, read from /proc, so it needs Linux. It exits with an error if that passes 4 GB.
"""

import argparse
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

from sklearn_classhard import HardnessPartitioner, HardnessProfile, class_geometry


def embeddings(n_rows, n_features=64, n_classes=1000):
    """Overlapping classes of unequal spread, in families of twenty, with a falling spectrum."""
    rng = np.random.default_rng(0)
    families = rng.normal(size=(n_classes // 20, n_features)).repeat(20, axis=0)
    centers = families + 0.5 * rng.normal(size=families.shape)
    y = rng.integers(n_classes, size=n_rows)
    X = rng.standard_normal((n_rows, n_features), np.float32)
    X *= rng.uniform(0.7, 1.1, n_classes)[y, None]
    X += centers[y]
    X *= np.arange(1, n_features + 1) ** -0.25
    return X, y


def gigabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024e-9


def measure(path, y, method):
    X = np.load(path, mmap_mode="r")
    HardnessProfile(neighbors="approximate").fit(X[:5000], y[:5000] % 10)  # loads the code
    X.sum()  # so that the file's pages count as data
    Path("/proc/self/clear_refs").write_text("5")  # restarts the peak
    before, start, found = gigabytes("VmRSS"), perf_counter(), {}
    if method == "scikit-learn":
        NearestNeighbors(n_neighbors=40).fit(X).kneighbors()
    elif method == "class_geometry":
        class_geometry(X, y)
    else:
        profile = HardnessProfile(neighbors=method, device="cpu")
        scores = profile.fit_transform(X, y)
        HardnessPartitioner().fit_transform(scores)
        found = {"recall": profile.neighbor_recall_, "n3": scores[:, 9].mean()}
    return {"seconds": perf_counter() - start, "GB": gigabytes("VmHWM") - before} | found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    sizes = [10_000, 30_000, 100_000, 300_000, 1_000_000]
    parser.add_argument("--rows", type=int, nargs="+", default=sizes)
    parser.add_argument(
        "--exact-rows", type=int, default=300_000, help="the most to search exactly"
    )
    options = parser.parse_args()

    results = {}
    for n_rows in options.rows:
        methods = ["approximate", "class_geometry"]
        methods += ["exact", "scikit-learn"] * (n_rows <= options.exact_rows)
        with TemporaryDirectory() as folder:
            X, y = embeddings(n_rows)
            np.save(path := Path(folder, "X.npy"), X)
            for method in methods:
                with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                    results[n_rows, method] = pool.submit(measure, path, y, method).result()
                print(n_rows, method, results[n_rows, method], file=sys.stderr)
    table = pd.DataFrame(results).T
    print(table.round(3))
    sys.exit(int(table["GB"].max() > 4))


if __name__ == "__main__":
    main()
