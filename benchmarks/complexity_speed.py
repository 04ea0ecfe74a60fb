"""Time the 22 complexity measures beside pymfe and problexity, then alone on more rows.

Each run has a process of its own, and a small warm-up that is not timed.
"""

import argparse
import resource
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from time import perf_counter

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

from sklearn_classhard import ComplexityProfile


def run_pymfe(X, y):
    from pymfe.mfe import MFE

    MFE(groups=["complexity"], summary=["mean"], random_state=0).fit(X, y).extract()


def run_problexity(X, y):
    from problexity import ComplexityCalculator

    ComplexityCalculator().fit(X, y)


CONTENDERS = {
    "pymfe": run_pymfe,
    "problexity": run_problexity,
    "ComplexityProfile": lambda X, y: ComplexityProfile(random_state=0).fit(X, y),
}


def time_one(name, n_rows):
    warnings.simplefilter("ignore")
    X, y = make_classification(n_rows, 20, n_informative=10, random_state=0)
    CONTENDERS[name](X[:300], y[:300])
    start = perf_counter()
    CONTENDERS[name](X, y)
    seconds = perf_counter() - start
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def best_of(jobs, repeats):
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        runs = [[pool.submit(time_one, *job).result() for job in jobs] for _ in range(repeats)]
    index = pd.MultiIndex.from_tuples(jobs, names=["library", "rows"])
    return pd.DataFrame(np.min(runs, axis=0), index, ["seconds", "peak GB"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[12_500, 25_000, 50_000])
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()

    table = best_of([(name, 4_000) for name in CONTENDERS], options.repeats)
    table["times ours"] = table["seconds"] / table["seconds"].iloc[-1]
    print(table.round(2), end="\n\n", flush=True)

    sizes = [4_000, *options.rows]
    growth = best_of([("ComplexityProfile", n) for n in sizes], options.repeats)
    print(growth.round(2))
    print(f"Time grows as n^{np.polyfit(np.log(sizes), np.log(growth['seconds']), 1)[0]:.2f}")


if __name__ == "__main__":
    main()
