"""The time and peak memory of an instance space with the default measures and learners."""

import argparse
import resource
from time import perf_counter

from sklearn.datasets import make_classification

from sklearn_classhard import InstanceSpace

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rows", type=int, default=50_000)
X, y = make_classification(parser.parse_args().rows, 20, n_informative=10, random_state=0)

start = perf_counter()
space = InstanceSpace().fit(X, y)
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
print(f"{len(y):,} rows: {perf_counter() - start:.0f} s, {peak:.2f} GB")
print(space.footprints_.drop(columns="shape").round(2))
