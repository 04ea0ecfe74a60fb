"""The mean of each class, and how far rows are from them."""

import numpy as np
from scipy import sparse

from .._cluster import beside_rows, find_client
from .._parallel import row_blocks, thread_map
from .._validation import Floats, Ints, Matrix
from ..neighbors import LabelledPoints, Neighborhoods, NeighborSearch
from ._base import Quantities


class Centroids:
    """The class means of labelled points."""

    def __init__(self, points: LabelledPoints) -> None:
        search = points.search
        means = _class_means(search.points, search.counts, points.labels)
        # Beside a cluster, `device` names the workers' GPUs, and this small search stays here.
        device = "cpu" if find_client() else search.device
        self.search = NeighborSearch(means, metric=search.distance, device=device)

    @beside_rows
    def describe(self, rows: Matrix, labels: Ints) -> Quantities:
        """Return each row's distance to the mean of its class, and to the nearest other."""

        def nearest_other(found: Neighborhoods) -> Floats:
            is_own = found.points == np.repeat(labels[found.queries], found.sizes)
            return found.min(np.where(is_own, np.inf, found.distances))

        return {
            "own_centroid": self.search.paired(rows, labels),
            "other_centroid": self.search.summarize(nearest_other, 2, rows),
        }


@beside_rows
def _class_means(points: Matrix, counts: Ints, labels: Ints) -> Matrix:
    sizes = np.bincount(labels, counts)
    if sparse.issparse(points):
        shares = (counts / sizes[labels], (labels, np.arange(len(counts))))
        return (sparse.csr_array(shares) @ points).sorted_indices()

    def mean(members: Ints) -> Floats:
        # Summing differences keeps the digits that a large offset would take.
        anchor = points[members[:1]][0].astype(np.float64)
        parts = [members[rows] for rows in row_blocks(len(members), 2**17 // len(anchor))]
        total = sum(counts[part] @ (points[part] - anchor) for part in parts)
        return anchor + total / sizes[labels[members[0]]]

    by_class = np.argsort(labels, kind="stable")
    return np.array(thread_map(mean, np.split(by_class, np.bincount(labels).cumsum()[:-1])))
