"""Time the geometric metrics on FashionMNIST, beside two neighbour searches.

The peers only find neighbours; the metrics do that and their own work. Runs alternate, and the
least time of each counts, so that a busy moment hurts nobody. Compilation is not timed.
"""

import argparse
from time import perf_counter

import faiss
import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_info

from sklearn_classhard import HardnessProfile
from sklearn_classhard.datasets import load_dataset

ELEVEN = ["dcc", "dnoc", "cdr", "mdsc", "adsc", "mdoc", "adoc", "mdr", "adr", "n3", "cp"]
CONTENDERS = {
    "NearestNeighbors": lambda X, y: NearestNeighbors(n_neighbors=40).fit(X).kneighbors(),
    "faiss": lambda X, y: faiss.knn(X, X, 41),
    "11 metrics": lambda X, y: HardnessProfile(ELEVEN, device="cpu").fit(X, y),
    "13 metrics": lambda X, y: HardnessProfile(device="cpu").fit(X, y),
}


def time_each(X, y):
    seconds = {}
    for name, run in CONTENDERS.items():
        start = perf_counter()
        run(X, y)
        seconds[name] = perf_counter() - start
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_home", nargs="?")
    parser.add_argument("--rows", type=int, nargs="+", default=[2_000, 20_000, 60_000])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--dtype", default="float32")
    options = parser.parse_args()

    X, y = load_dataset("fashion_mnist", data_home=options.data_home, return_X_y=True)
    X = np.divide(X, 255, dtype=options.dtype)
    time_each(X[:1500], y[:1500])
    blas = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    print("BLAS:", {(pool.get("architecture"), pool["num_threads"]) for pool in blas})
    for n in options.rows:
        seconds = pd.DataFrame([time_each(X[:n], y[:n]) for _ in range(options.repeats)]).min()
        table = pd.DataFrame({"seconds": seconds, "ratio": seconds / seconds["NearestNeighbors"]})
        print(f"\n{n:,} rows\n{table.round(2)}", flush=True)


if __name__ == "__main__":
    main()
