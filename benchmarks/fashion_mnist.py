"""Run the thirteen metrics on all 60,000 FashionMNIST rows: class means, families and memory.

Then compare approximate neighbours with the exact ones. It exits with an error if a class mean is
off, memory passes 1.5 GB beyond the data, recall is under 0.95, or the two searches' class means
have a rank correlation under 0.99. Memory is read from /proc, so it needs Linux.
"""

import argparse
import sys
from pathlib import Path
from time import perf_counter

import pandas as pd
from scale import gigabytes

from sklearn_classhard import HardnessPartitioner, HardnessProfile
from sklearn_classhard.datasets import load_dataset

# From an independent implementation, to four decimals.
EXPECTED = pd.DataFrame(
    {
        "n3": [0.1745, 0.0233, 0.2192, 0.144, 0.2563, 0.1348, 0.3727, 0.0533, 0.043, 0.0367],
        "cp": [0.2336, 0.0522, 0.3456, 0.2145, 0.3693, 0.2889, 0.4715, 0.0936, 0.0919, 0.0622],
        "cdr": [0.9248, 0.7641, 1.0772, 0.906, 1.0336, 0.8881, 1.1567, 0.8361, 0.9328, 0.7904],
    }
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_home", nargs="?")
    parser.add_argument("--dtype", default="uint8")
    options = parser.parse_args()

    X, y = load_dataset("fashion_mnist", data_home=options.data_home, return_X_y=True)
    X = X.astype(options.dtype)
    Path("/proc/self/clear_refs").write_text("5")  # restarts the peak
    before, start = gigabytes("VmRSS"), perf_counter()
    scores = HardnessProfile(device="cpu").set_output(transform="pandas").fit_transform(X, y)
    seconds, memory = perf_counter() - start, gigabytes("VmHWM") - before

    partitioner = HardnessPartitioner().set_output(transform="pandas")
    tiers = partitioner.fit_transform(scores)
    shares = {"family": partitioner.family_, "easy": tiers.eq(0).mean(), "hard": tiers.eq(2).mean()}
    means = scores.groupby(y)[EXPECTED.columns].mean()
    error = (means - EXPECTED).abs().max(axis=None)
    print(pd.DataFrame(shares).round(3), means.round(4), sep="\n\n")
    print(f"\n{seconds:.1f} s, {memory:.2f} GB beyond the data, class means within {error:.1e}")

    profile = HardnessProfile(neighbors="approximate").set_output(transform="pandas")
    start, rough = perf_counter(), profile.fit_transform(X, y)
    seconds, recall = perf_counter() - start, profile.neighbor_recall_
    agreement = rough.groupby(y).mean().corrwith(scores.groupby(y).mean(), method="spearman")
    by_row = rough.corrwith(scores, method="spearman")
    print(f"\nApproximate: {seconds:.1f} s, recall {recall:.3f}. Rank correlations with exact:")
    print(pd.DataFrame({"class means": agreement, "rows": by_row}).round(4))
    # The expected means are rounded, and a shared tie moves a mean by 1 / 12,000.
    is_off = error > 5e-5 + 1 / 12_000
    sys.exit(int(is_off or memory > 1.5 or recall < 0.95 or agreement.min() < 0.99))


if __name__ == "__main__":
    main()
