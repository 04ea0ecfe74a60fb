"""The rows of each data set and setting."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from sklearn_classhard.datasets import load_dataset

from .scales import Scale

PUBLISHED = Path("published", "cifar10_30_models.npz")


@dataclass(frozen=True)
class Rows:
    """Flat images to train on and measure, and others to score on in the part setting."""

    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray | None = None
    y_test: np.ndarray | None = None

    def at_most(self, limit: int | None) -> Self:
        """Keep a stratified sample of the training rows."""
        X, y = _sample(self.X, self.y, limit)
        return replace(self, X=X, y=y)

    def in_setting(self, setting: str) -> "Rows":
        """Return these rows for the part setting, or all of them as one set for the full one."""
        if setting == "part":
            return self
        return Rows(np.concatenate([self.X, self.X_test]), np.concatenate([self.y, self.y_test]))


def load_rows(name: str, folder: Path, scale: Scale) -> Rows:
    """Load a data set's training and test rows."""
    test = load_dataset(name, data_home=folder, split="test", return_X_y=True)
    if name == "kmnist" and scale.kmnist_test_only:
        X, X_test, y, y_test = train_test_split(
            *test, test_size=0.2, stratify=test[1], random_state=0
        )
        train, test = (X, y), (X_test, y_test)
    else:
        train = load_dataset(name, data_home=folder, return_X_y=True)
    return Rows(*_sample(*train, scale.most_rows), *_sample(*test, scale.most_rows))


def load_published(folder: Path) -> tuple[np.ndarray, pd.DataFrame]:
    """Return CIFAR-10's test labels, and a column of predictions for each published model."""
    with np.load(folder / PUBLISHED) as arrays:
        return arrays["y"], pd.DataFrame(arrays["pred"].T)


def _sample(X: np.ndarray, y: np.ndarray, limit: int | None) -> tuple[np.ndarray, np.ndarray]:
    if limit is None or len(y) < limit + 10:
        return X, y
    X, _, y, _ = train_test_split(X, y, train_size=limit, stratify=y, random_state=0)
    return X, y
