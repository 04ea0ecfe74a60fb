"""One computation of complexity measures: its data, its settings and what it has worked out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from itertools import combinations
from numbers import Integral, Real
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from .._parallel import thread_map
from .._problem import Problem, check_for_metric
from .._progress import progress_bar
from .._training import draw_seed
from .._validation import Floats, Rows, check_option, encode_labels
from ..neighbors import METRICS

Shared = TypeVar("Shared")


class Run(Problem):
    """A problem and the settings of its measures, which `ComplexityProfile` documents."""

    def __init__(
        self,
        X: Rows,
        y: ArrayLike,
        *,
        metric: str = "gower",
        n_neighbors: int = 5,
        graph: str = "radius",
        radius: float = 0.15,
        mrca_radii: ArrayLike | None = None,
        random_state: Any = None,
    ) -> None:
        check_option("metric", metric, METRICS)
        check_option("graph", graph, ("radius", "knn"))
        check_scalar(n_neighbors, "n_neighbors", Integral, min_val=1)
        check_scalar(radius, "radius", Real)
        if not 0 < radius <= 1:
            raise ValueError(f"radius is a share, above 0 and at most 1; got {radius!r}.")
        radii = None if mrca_radii is None else np.sort(np.asarray(mrca_radii, float), axis=None)
        if radii is not None and not (len(radii) and np.all((radii > 0) & (radii < np.inf))):
            raise ValueError(f"mrca_radii must be positive distances; got {mrca_radii!r}.")
        X = check_for_metric(X, metric)
        self.classes, codes = encode_labels(y, X.shape[0])
        super().__init__(X, codes, metric)
        self.n_neighbors = min(int(n_neighbors), len(codes) - 1)
        self.graph, self.radius, self.mrca_radii = graph, radius, radii
        self.seed = draw_seed(random_state)
        self.memo: dict[Any, Any] = {}

    def over_pairs(self, function: Callable[[int, int], ArrayLike]) -> Floats:
        """Apply `function` to each two labels.

        Returns a symmetric matrix with NaN on its diagonal, or one for each number returned.
        """
        pairs = list(combinations(range(len(self.sizes)), 2))

        def visit(pair: tuple[int, int]) -> ArrayLike:
            bar.update()
            return function(*pair)

        with progress_bar(len(pairs), "Comparing classes") as bar:
            values = np.array(thread_map(visit, pairs)).T
        matrices = np.full(values.shape[:-1] + 2 * self.sizes.shape, np.nan)
        first, second = np.transpose(pairs)
        matrices[..., first, second] = matrices[..., second, first] = values
        return matrices


def shared(function: Callable[[Run], Shared]) -> Callable[[Run], Shared]:
    """Compute something that several measures need once a run."""

    @wraps(function)
    def once(run: Run) -> Shared:
        if function not in run.memo:
            run.memo[function] = function(run)
        return run.memo[function]

    return once


@dataclass(frozen=True)
class Result:
    """A measure's value for the data, for each label and, if it has them, for each two labels."""

    value: float
    per_class: Floats
    pairwise: Floats | None = None
    standard_error: float = 0.0

    @classmethod
    def of_rows(cls, run: Run, values: Floats, standard_error: float = 0.0) -> Self:
        """Average a value a row."""
        return cls(float(values.mean()), run.class_means(values), None, standard_error)

    @classmethod
    def of_pairs(cls, matrix: Floats, standard_error: float = 0.0) -> Self:
        """Average over the pairs of classes."""
        return cls(np.nanmean(matrix), np.nanmean(matrix, axis=1), matrix, standard_error)
