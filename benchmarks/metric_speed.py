"""Time the geometric metrics on FashionMNIST, beside two neighbour searches.

The peers only find neighbours; the metrics do that and their own work. Each run has a process of
its own, because scikit-learn runs slower beside faiss. Runs alternate, and the least time
of each counts, so that a busy moment hurts nobody. A small warm-up comes first and is not timed.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from time import perf_counter

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

from sklearn_classhard import HardnessProfile
from sklearn_classhard.datasets import load_dataset

ELEVEN = ["dcc", "dnoc", "cdr", "mdsc", "adsc", "mdoc", "adoc", "mdr", "adr", "n3", "cp"]


def run_faiss(X, y):
    import faiss

    faiss.knn(X, X, 41)


CONTENDERS = {
    "NearestNeighbors": lambda X, y: NearestNeighbors(n_neighbors=40).fit(X).kneighbors(),
    "faiss": run_faiss,
    "11 metrics": lambda X, y: HardnessProfile(ELEVEN, device="cpu").fit(X, y),
    "13 metrics": lambda X, y: HardnessProfile(device="cpu").fit(X, y),
}


def time_one(name, X, y):
    CONTENDERS[name](X[:1500], y[:1500])
    start = perf_counter()
    CONTENDERS[name](X, y)
    return perf_counter() - start


def time_each(X, y):
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        return {name: pool.submit(time_one, name, X, y).result() for name in CONTENDERS}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_home", nargs="?")
    parser.add_argument("--rows", type=int, nargs="+", default=[2_000, 20_000, 60_000])
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--dtype", default="float32")
    options = parser.parse_args()

    X, y = load_dataset("fashion_mnist", data_home=options.data_home, return_X_y=True)
    X = np.divide(X, 255, dtype=options.dtype)
    for n in options.rows:
        seconds = pd.DataFrame([time_each(X[:n], y[:n]) for _ in range(options.repeats)]).min()
        table = pd.DataFrame({"seconds": seconds, "ratio": seconds / seconds["NearestNeighbors"]})
        print(f"{n:,} rows\n{table.round(2)}\n", flush=True)


if __name__ == "__main__":
    main()
