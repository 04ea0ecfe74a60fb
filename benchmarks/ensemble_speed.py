"""Time ensembles on the CPU, beside a loop of default skorch nets with the same recipe.

Both sides train the same module with the same optimiser, schedule, batch size and epochs, and then
score the same validation rows. The loop gets its rows standardised and in float32 for free.
"""

import argparse
from time import perf_counter

import numpy as np
import pandas as pd
import torch
from sklearn.base import clone
from skorch import NeuralNetClassifier

from sklearn_classhard import EnsembleClassBias, networks
from sklearn_classhard.datasets import load_dataset


def skorch_loop(recipe, n_members, X, y, n_train, device="cpu"):
    """Return the seconds and the accuracy of training the members one after another."""
    X = ((X - X.mean(dtype=float)) / X.std(dtype=float)).astype(np.float32)
    if not recipe.module.takes_images:
        X = X.reshape(len(X), -1)
    else:
        X = X[:, None] if X.ndim == 3 else np.ascontiguousarray(X.transpose(0, 3, 1, 2))
    net = NeuralNetClassifier(
        recipe.module,
        module__input_shape=X.shape[1:],
        module__n_classes=y.max() + 1,
        criterion=torch.nn.CrossEntropyLoss,
        train_split=None,
        iterator_train__shuffle=True,
        verbose=0,
        device=device,
        **{
            k: getattr(recipe, k)
            for k in ("optimizer", "lr", "max_epochs", "batch_size", "callbacks")
        },
        **{f"optimizer__{k}": v for k, v in recipe.get_params_for("optimizer").items()},
    )
    start = perf_counter()
    fitted = (clone(net).fit(X[:n_train], y[:n_train]) for _ in range(n_members))
    accuracy = np.mean([member.score(X[n_train:], y[n_train:]) for member in fitted])
    return perf_counter() - start, accuracy


def ensemble(recipe, n_members, X, y, n_train, device="cpu", **params):
    """Return the seconds and the accuracy of `EnsembleClassBias`."""
    bias = EnsembleClassBias(recipe, n_estimators=n_members, device=device, **params)
    start = perf_counter()
    bias.fit(X[:n_train], y[:n_train], X[n_train:], y[n_train:])
    return perf_counter() - start, bias.class_accuracy_.mean()


def compare(recipe, n_members, X, y, n_train, repeats):
    for run in (skorch_loop, ensemble):  # warms up
        run(clone(recipe).set_params(max_epochs=1), 2, X[:400], y[:400], 200)
    job = recipe, n_members, X, y, n_train
    # This part does not grow with the members or the epochs. Most of it is the search for copies.
    untrained = clone(recipe).set_params(max_epochs=0), 1, X, y, n_train
    runs = [
        (
            skorch_loop(*job),
            ensemble(*job),
            ensemble(*job, record_epochs=True),
            ensemble(*untrained),
        )
        for _ in range(repeats)
    ]
    (loop, ours, recorded, setup), (loop_accuracy, accuracy, *_) = np.min(runs, axis=0).T
    return {
        "loop s": loop,
        "ours s": ours,
        "speed-up": loop / ours,
        "of that, setup s": setup,
        "recording s": recorded,
        "loop accuracy": loop_accuracy,
        "our accuracy": accuracy,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_home", nargs="?")
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()

    digits, fashion = (
        load_dataset("digits"),
        load_dataset("fashion_mnist", data_home=options.data_home),
    )
    small = digits.images, digits.target, 1440
    large = fashion.images[:7500], fashion.target[:7500], 6000
    cases = {
        "32 MLPs, digits": (networks.mlp(batch_size=90), 32, *small),
        "32 MLPs, FashionMNIST": (networks.mlp(batch_size=128, max_epochs=5), 32, *large),
        "4 LeNets, FashionMNIST": (networks.lenet(max_epochs=2), 4, *large),
    }
    table = {name: compare(*case, options.repeats) for name, case in cases.items()}
    print(pd.DataFrame(table).T.round(3).to_string())


if __name__ == "__main__":
    main()
