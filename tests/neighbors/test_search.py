import tracemalloc
from contextlib import nullcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from sklearn_classhard._neighbors import (
    METRICS,
    Distance,
    NeighborSearch,
    _bounds,
    _candidates,
)
from sklearn_classhard._neighbors._bounds import make_bounds
from sklearn_classhard._neighbors._search_run import SearchRun
from tests import slow_reference
from tests.samples import AWKWARD, awkward, blobs


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(_candidates, "TILE_SIZE", 50)
    monkeypatch.setattr(_candidates, "GPU_TILE_SHAPE", (70, 110))


def weight_matrix(search, k, queries=None):
    def spread(found):
        matrix = np.zeros((len(found.queries), search.points.shape[0]))
        matrix[np.repeat(np.arange(len(matrix)), found.sizes), found.points] = found.weights
        return matrix

    return search.summarize(spread, k, queries)


def slow_weight_matrix(X, k, metric):
    lengths = slow_reference.distances(X, X, metric)
    np.fill_diagonal(lengths, np.inf)
    return np.array([slow_reference.places(row, k) for row in lengths])


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("name", ["blobs", "grid", "duplicates", "equidistant", "huge", "wide"])
def test_finds_the_neighbours_that_all_pairs_give(name, metric, container):
    X, _ = awkward(name)
    found = weight_matrix(NeighborSearch(container(X), metric=metric), 9)
    assert_allclose(found, slow_weight_matrix(X, 9, metric))


@pytest.mark.parametrize("n_rows", [49, 50, 51, 100, 150, 199, 250])
def test_any_number_of_tiles_covers_each_pair_once(n_rows):
    X, _ = blobs(n_rows)
    assert_array_equal(weight_matrix(NeighborSearch(X), 5), slow_weight_matrix(X, 5, "euclidean"))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("query_container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_new_queries_agree_with_scikit_learn(metric, container, query_container):
    X, queries = blobs()[0], blobs(130, seed=1)[0] * np.logspace(-2, 3, 130)[:, None]
    search = NeighborSearch(container(X), metric=metric)
    found = search.summarize(lambda f: f.distances.reshape(-1, 7), 7, query_container(queries))
    expected, _ = NearestNeighbors(n_neighbors=7, metric=metric).fit(X).kneighbors(queries)
    assert_allclose(found, expected, rtol=1e-9)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("name", AWKWARD)
def test_no_bound_exceeds_the_true_value(name, power, container):
    X, _ = awkward(name)
    points = container(X)
    bounds = make_bounds(points, points, Distance("manhattan" if power == 1 else "euclidean"))
    truth = (np.abs(X[:, None] - X) ** power).sum(axis=2)
    assert (bounds.tile(np.arange(len(X)), slice(None)) <= truth * bounds.unit).all()
    if isinstance(bounds, _bounds.ProductBounds):
        pairs = bounds.pairs(*np.indices(truth.shape).reshape(2, -1))
        assert (pairs <= truth.ravel() * bounds.unit).all()


@pytest.mark.parametrize("cost_of_a_pair", [0, 10**6])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("name", ["blobs", "grid", "duplicates", "far_clusters", "outlier", "huge"])
def test_the_filter_skips_work_but_no_neighbour(name, metric, cost_of_a_pair, monkeypatch):
    monkeypatch.setattr(_bounds, "_COST_OF_A_PAIR", cost_of_a_pair)
    monkeypatch.setattr(_bounds, "MIN_FILTERED_ROWS", 0)
    monkeypatch.setattr(_bounds, "N_DIRECTIONS", 4)
    X = awkward(name)[0][:, :5].repeat([8, 8, 4, 2, 1], axis=1)
    kept, select = [], _bounds.PairFilter.select
    monkeypatch.setattr(
        _bounds.PairFilter, "select", lambda *a: kept.append(select(*a)) or kept[-1]
    )
    search = NeighborSearch(X, metric=metric)
    found = weight_matrix(search, 5)
    sizes = [len(rows) * (are_paired or len(columns)) for rows, columns, are_paired in kept]
    assert sum(sizes) < 0.9 * 240 * 290 / 2
    monkeypatch.setattr(_bounds, "MIN_FILTERED_ROWS", 1000)
    assert_array_equal(found, weight_matrix(search, 5))


@pytest.mark.parametrize("n_features", [1, 2])
@pytest.mark.parametrize("name", ["blobs", "grid", "duplicates", "far_clusters", "outlier", "tiny"])
def test_distant_blocks_are_skipped_but_no_neighbour(name, n_features, monkeypatch):
    monkeypatch.setattr(_bounds, "MIN_FILTERED_ROWS", 0)
    monkeypatch.setattr(_candidates, "TILE_SIZE", 16)
    X = awkward(name)[0][:, :n_features].copy()
    kept, select = [], _bounds.PairFilter.select
    monkeypatch.setattr(
        _bounds.PairFilter, "select", lambda *a: kept.append(select(*a)) or kept[-1]
    )
    assert_allclose(weight_matrix(NeighborSearch(X), 5), slow_weight_matrix(X, 5, "euclidean"))
    assert any(len(each.rows) == 0 for each in kept)


def test_counts_stand_for_repeated_rows():
    search = NeighborSearch(np.array([[0.0], [1.0], [-1.0]]), np.array([2, 3, 1]))
    # From 0: its duplicate takes one place, and the four rows at distance 1 share the other two.
    assert_allclose(weight_matrix(search, 3), [[1, 1.5, 0.5], [1, 2, 0], [2, 1, 0]])


def test_one_thread_gives_the_same_bits():
    search = NeighborSearch(awkward("grid")[0])
    with threadpool_limits(1):
        serial = weight_matrix(search, 9)
    assert_array_equal(weight_matrix(search, 9), serial)


def test_memory_stays_bounded_when_all_pairs_tie(monkeypatch):
    monkeypatch.setattr(_candidates, "TILE_SIZE", 512)
    monkeypatch.setattr("sklearn_classhard._neighbors._search_run._RESCAN_CELLS", 2**15)
    n = 2500
    search = NeighborSearch(sparse.eye_array(n, format="csr"))
    search.summarize(lambda found: found.sizes, 5, search.points[:1])  # compiles
    with threadpool_limits(1):
        tracemalloc.start()
        sizes = search.summarize(lambda found: found.sizes, 5)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert (sizes == n - 1).all()
    assert peak < 2 * n * n  # a graph would take at least 12 bytes a pair


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("name", ["blobs", "grid", "far_clusters"])
def test_torch_gives_the_same_neighbours(name, metric, device, monkeypatch):
    X, _ = awkward(name)
    search = NeighborSearch(X, metric=metric)
    expected = weight_matrix(search, 9), weight_matrix(search, 9, X[:80] + 0.25)
    monkeypatch.setattr(SearchRun, "symmetric_order", lambda run: None)
    monkeypatch.setattr(
        _candidates, "scan_on_cpu", lambda *args: _candidates.scan_with_torch(*args, device)
    )
    assert_array_equal(weight_matrix(search, 9), expected[0])
    assert_array_equal(weight_matrix(search, 9, X[:80] + 0.25), expected[1])


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_the_scan_stays_on_its_device(metric, monkeypatch):
    from tests.meta_device import OneDevice

    monkeypatch.setattr(_candidates, "_full_precision", nullcontext)  # meta has no autocast
    X, y = blobs()
    bounds = make_bounds(X, X, Distance(metric))
    bounds.groups = y, y
    with OneDevice():
        heaps = _candidates.scan_with_torch(bounds, np.arange(len(X)), 10, "meta")
    assert not heaps.points.any()


def test_torch_leaves_the_precision_setting_alone():
    import torch

    X, _ = blobs()
    torch.set_float32_matmul_precision("high")
    try:
        _candidates.scan_with_torch(
            make_bounds(X, X, Distance("euclidean")), np.arange(len(X)), 10, "cpu"
        )
        assert torch.get_float32_matmul_precision() == "high"
    finally:
        torch.set_float32_matmul_precision("highest")


@pytest.mark.gpu
def test_cuda_device_gives_the_same_neighbours():
    X, _ = awkward("grid")
    on_gpu, on_cpu = (weight_matrix(NeighborSearch(X, device=d), 9) for d in ("cuda", "cpu"))
    assert_array_equal(on_gpu, on_cpu)
