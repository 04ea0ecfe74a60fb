"""Find the classes whose test rows look different from their training rows."""

from collections.abc import Hashable
from itertools import compress

import numpy as np
import pandas as pd
from scipy import sparse, stats
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import euclidean_distances

from .._data import LabeledData, take_rows, to_seconds
from .._utils import Floats, Ints, Marks, Matrix, Rows
from ..embedding import Space

_MOST_ROWS, _FEWEST_BLOCKS = 80, 8  # of a class, on each side
_N_PERMUTATIONS = 400
_LEVEL = 0.01  # for all classes together
_LEAST_AUC = 0.7


def find_shifts(sides: list[tuple[LabeledData, Marks]], space: Space, seed: int) -> pd.Series:
    """Return, for each class that differs, the AUC with which its test rows can be told apart.

    The `sides` are the training rows and the test rows, each with marks for those that count.
    The test is the maximum mean discrepancy (Gretton et al., JMLR 2012). Its units are the groups
    and sets of copies, since the rows of one look alike on whichever side they are.
    """
    rng, found, training = np.random.default_rng(seed), {}, sides[0][0]
    samples = [_draw_rows(data, is_usable, rng) for data, is_usable in sides]
    for code in np.argsort(training.class_ranks):
        rows = [
            sample[data.codes[sample] == code]
            for (data, _), sample in zip(sides, samples, strict=True)
        ]
        if min(map(len, rows)) < _FEWEST_BLOCKS:
            continue
        parts = [
            space.transform(take_rows(data.X, r)) for (data, _), r in zip(sides, rows, strict=True)
        ]
        features = sparse.vstack(parts) if sparse.issparse(parts[0]) else np.concatenate(parts)
        is_test = np.arange(features.shape[0]) >= len(rows[0])
        p_value, auc = _compare(features, is_test, rng)
        if p_value < _LEVEL / len(training.classes) and auc >= _LEAST_AUC:
            found[training.classes[code]] = auc
    return pd.Series(found, dtype=float).sort_values(ascending=False, kind="stable")


def list_outgrown_columns(training: Rows, test: Rows) -> list[Hashable]:
    """Return the columns in which most test rows lie beyond all training rows, as in a year."""
    if not isinstance(training, pd.DataFrame):
        return []
    names = [name for name, kind in training.dtypes.items() if kind.kind in "iufmM"]
    before, after = (to_seconds(each[names]).astype(float) for each in (training, test))
    is_beyond = (after < before.min()) | (after > before.max())
    return list(compress(names, is_beyond.mean() > 0.5))


def _draw_rows(data: LabeledData, is_usable: Marks, rng: np.random.Generator) -> Ints:
    """Draw some rows of each class, and at most one from each block."""
    rows = rng.permutation(data.order[is_usable[data.order]])
    table = pd.DataFrame({"code": data.codes[rows], "block": data.blocks[rows]}, rows)
    return table.drop_duplicates().groupby("code").head(_MOST_ROWS).index.to_numpy()


def _compare(
    features: Matrix, is_test: np.ndarray, rng: np.random.Generator
) -> tuple[float, float]:
    """Return the p-value of the two sides being alike, and the AUC of the witness function."""
    squared = euclidean_distances(features, squared=True)
    kernel = np.exp(-squared / (np.median(squared) or 1))
    np.fill_diagonal(kernel, np.nan)
    kernel -= np.nanmean(kernel, axis=0)
    kernel = np.nan_to_num(kernel - np.nanmean(kernel, axis=1, keepdims=True))
    weights = is_test - is_test.mean()
    witness: Floats = kernel @ weights
    shuffled = rng.permuted(np.tile(weights, (_N_PERMUTATIONS, 1)), axis=1)
    null = np.sum(shuffled @ kernel * shuffled, axis=1)
    if null.std() < 1e-9:
        return 1.0, 0.5
    # A fitted curve reaches the small p-values that many classes call for.
    curve = stats.pearson3(max(stats.skew(null), 0.5), null.mean(), null.std())
    return float(curve.sf(weights @ witness)), float(roc_auc_score(is_test, witness))
