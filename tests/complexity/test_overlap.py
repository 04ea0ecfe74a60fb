import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.preprocessing import minmax_scale

from sklearn_classhard import ComplexityProfile, complexity
from tests import slow_structure
from tests.samples import blobs, mixed
from tests.slow_reference import places

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    from pycol_complexity.complexity import Complexity

pytestmark = pytest.mark.filterwarnings("ignore:::pycol_complexity.complexity")


@pytest.fixture(scope="module", params=[2, 3], ids="{} classes".format)
def both(request):
    X, y = blobs(150, d=4)
    keep = (y < request.param) & ((y > 0) | (np.arange(150) > 45))
    X, y = minmax_scale(X[keep]), y[keep]
    # pycol takes the first of equally good balls. In this order, that is the smaller one.
    D = slow_structure.distance_matrix(X, "euclidean")
    order = np.argsort(slow_structure.enemy_distances(D, y))
    X, y = X[order], y[order]
    ours = ComplexityProfile("overlap", metric="euclidean", mrca_radii=[0.25, 0.5, 0.75])
    return ours.fit(X, y), Complexity(file_type="array", dataset={"X": X, "y": y})


@pytest.mark.parametrize(
    ("key", "method", "convert"),
    [
        *((key, key.upper(), None) for key in ["n1", "n2", "n3", "lsc", "cm", "onb"]),
        ("kdn", "kDN", None),
        ("clust", "Clust", None),
        ("deg_over", "deg_overlap", None),
        ("borderline", "borderline", None),
        ("neighbor_c1", "C1", None),
        ("neighbor_c2", "C2", None),
        ("si", "SI", lambda value: 1 - value),
        ("nsg", "NSG", lambda value: 1 / value),
        ("icsv", "ICSV", np.log1p),
    ],
)
def test_equal_to_pycol_overall_and_by_class(both, key, method, convert):
    ours, peer = both
    convert = convert or np.asarray
    assert_allclose(ours.values_[key], convert(getattr(peer, method)()))
    assert_allclose(ours.per_class_[key], convert(np.array(getattr(peer, method)(imb=True))))


def test_equal_to_pycol_by_pair(both):
    ours, peer = both
    expected = {"r_value": peer.R_value(), "f1v": peer.F1v(), "f2": peer.F2(), "f4": peer.F4()}
    if len(ours.classes_) == 2:  # with more, pycol counts rows of other classes
        expected |= {"f3": peer.F3(), "input_noise": peer.input_noise()}
    for key, values in expected.items():
        matrix = ours.pairwise_[key].to_numpy()
        assert_allclose(matrix[np.triu_indices_from(matrix, 1)], values)
    if len(ours.classes_) == 2:  # the first class is the smaller
        assert_allclose(ours.per_class_["r_value"], peer.R_value(imb=True)[0])
        for key, method in (("f2", peer.F2), ("f4", peer.F4), ("input_noise", peer.input_noise)):
            assert_allclose(ours.per_class_[key], method(imb=True)[0][::-1])
    assert_allclose(ours.per_class_["d3"], peer.D3_value())


def test_mrca_equals_pycol_on_two_classes_and_its_regions_average_to_it(both):
    ours, peer = both
    settings = {"metric": "euclidean", "mrca_radii": ours.mrca_radii, "random_state": 0}
    regions = complexity.mrca_regions(peer.X, peer.y, **settings)
    assert regions["mri"].mean() == pytest.approx(ours.values_["mrca"])
    assert regions.groupby("region")["mri"].mean().is_monotonic_increasing
    assert regions["region"].nunique() == 3
    if len(ours.classes_) == 2:
        assert_allclose(ours.values_["mrca"], peer.MRCA(n_clusters=1))


def test_dbc_is_the_n1_of_the_centres(both):
    ours, peer = both
    centers = [ball[2] for ball in peer.get_ONB_sphreres()]
    expected = complexity.n1(peer.X[centers], peer.y[centers], metric="euclidean")
    assert ours.values_["dbc"] == pytest.approx(expected)


def test_three_classes_by_hand():
    X, y = np.array([[0], [2], [1], [3], [1.5], [10]]), list("aabbcc")
    profile = ComplexityProfile(["f3", "input_noise", "mrca"], mrca_radii=[0.1, 0.2]).fit(X, y)
    assert profile.pairwise_["f3"].loc["a", "b"] == 2 / 4
    assert profile.pairwise_["input_noise"].loc["a", "b"] == 2 / 4
    inner, outer = [1 / 2, 3 / 4, 3 / 4, 1 / 2, 2 / 3, 0], [2 / 4, 3 / 5, 3 / 5, 2 / 4, 4 / 5, 0]
    assert profile.values_["mrca"] == pytest.approx((np.mean(inner) + np.mean(outer) / 2) / 2)


def test_ties_give_the_mean_over_every_way_to_break_them():
    X, y = mixed(60, missing=0)
    D = slow_structure.distance_matrix(X) + np.diag(np.full(60, np.inf))
    voters = [y[slow_structure.choices_of_neighbors(row, 5)] for row in D]
    enemies = [(labels != own).sum(axis=1) for labels, own in zip(voters, y, strict=True)]
    assert max(map(len, voters)) > 5
    invaded = np.array([[np.mean((v == c).sum(axis=1) > 2) for c in range(3)] for v in voters])
    a, b = invaded[y == 0, 1], invaded[y == 1, 0]
    weights = [sum(places(row, k) / k for k in range(1, 6)) / 5 for row in D]
    profile = ComplexityProfile("overlap").fit(X, y)
    assert profile.values_["cm"] == pytest.approx(np.mean([np.mean(e > 2) for e in enemies]))
    assert profile.values_["deg_over"] == pytest.approx(np.mean([np.mean(e > 0) for e in enemies]))
    is_borderline = [np.isin(e, [2, 3]).mean() for e in enemies]
    assert profile.values_["borderline"] == pytest.approx(np.mean(is_borderline))
    assert profile.values_["neighbor_c1"] == pytest.approx(np.sum(weights * (y[:, None] != y)) / 60)
    expected = (a.mean() * len(b) + b.mean() * len(a)) / (len(a) + len(b))
    assert profile.pairwise_["r_value"].loc[0, 1] == pytest.approx(expected)


def test_purity_by_hand():
    # In every grid, one cell holds three of a and one of b, so its purity is a half.
    X, y = np.array([[0, 0], [0, 0], [0, 0], [0, 0], [1, 1], [1, 1]]), list("aaabbb")
    assert complexity.purity(X, y) == pytest.approx(4 / 6 * (1 - 0.5))
    assert complexity.purity(X, list("aaaabb")) == 0


def test_grid_measures_equal_their_definitions():
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 13, (70, 2)), rng.integers(0, 3, 70)
    D = slow_structure.distance_matrix(X)
    purities, separabilities = np.zeros((2, 32, 70))
    for side in range(1, 33):
        cells = np.maximum(1, -(-X * side // 12))
        for row in range(70):
            inside = (cells == cells[row]).all(axis=1)
            shares = np.bincount(y[inside], minlength=3) / inside.sum()
            purities[side - 1, row] = np.sqrt(1.5 * np.sum((shares - 1 / 3) ** 2))
            inside[row] = False
            is_friend = y[inside] == y[row]
            depths = range(1, min(11, is_friend.sum()) + 1)
            found = [places(D[row, inside], k) @ is_friend / k for k in depths]
            separabilities[side - 1, row] = np.mean(found or [not inside.any()])
    weights = 0.5 ** np.arange(32)
    expected = pd.Series(
        {
            "purity": 1 - np.average(purities[1:].mean(axis=1), weights=weights[1:]),
            "neighborhood_separability": 1 - np.average(separabilities.mean(1), weights=weights),
        }
    )
    assert_allclose(ComplexityProfile(list(expected.index)).fit(X, y).values_, expected)
