import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import ortho_group

from sklearn_classhard import GaussianCurvature, HardnessProfile, MeanCurvature
from tests import slow_reference
from tests.samples import AWKWARD, awkward


def curvatures(X, **params):
    y = np.arange(X.shape[0]) % 2
    return [metric(**params).fit(X, y).values_ for metric in (MeanCurvature, GaussianCurvature)]


def surface(name, radius=1.0):
    rng = np.random.default_rng(0)
    if name in ("sphere", "hypersphere"):
        X = rng.normal(size=(6000, 3 if name == "sphere" else 4))
        return radius * X / np.linalg.norm(X, axis=1, keepdims=True)
    u, v = rng.uniform(-1, 1, (2, 6000))
    shapes = {
        "cylinder": [np.cos(np.pi * u), np.sin(np.pi * u), v],
        "circle": [np.cos(np.pi * u), np.sin(np.pi * u)],
        "plane": [u, v, 2 * u - v],
        "saddle": [u / 20, v / 20, u * v / 400],
    }
    return radius * np.column_stack(shapes[name])


@pytest.mark.parametrize("n_features", [3, 60])
@pytest.mark.parametrize("radius", [0.01, 5])
@pytest.mark.parametrize(
    ("name", "mean", "gaussian"),
    [("sphere", 1, 1), ("cylinder", 0.5, 0), ("plane", 0, 0), ("saddle", 0, -1)],
)
def test_quadric_gives_the_closed_forms(name, mean, gaussian, radius, n_features):
    X = surface(name, radius) @ ortho_group.rvs(n_features, random_state=0)[:3]
    found_mean, found_gaussian = curvatures(X, method="quadric")
    assert_allclose(found_mean * radius, mean, atol=0.04)
    assert_allclose(found_gaussian * radius**2, gaussian, atol=0.06)


def test_quadric_in_other_dimensions():
    mean, gaussian = curvatures(surface("circle", 4), method="quadric")
    assert_allclose(mean, 1 / 4, rtol=0.01)
    assert not gaussian.any()
    mean, gaussian = curvatures(surface("hypersphere", 2), method="quadric", tangent_dim=3)
    assert_allclose([mean.mean(), gaussian.mean()], [1 / 2, 1 / 4], rtol=0.06)


def test_the_papers_curvature_is_spread_not_bending():
    assert (curvatures(surface("plane"))[0] > 0).all()


@pytest.mark.parametrize("name", AWKWARD)
def test_quadric_is_finite(name):
    assert np.isfinite(curvatures(awkward(name)[0], method="quadric")).all()


def test_quadric_ignores_an_offset_and_sparsity():
    X = surface("sphere")[:300]
    expected = curvatures(X, method="quadric")
    assert_allclose(curvatures(X + 1e6, method="quadric"), expected, rtol=1e-5)
    assert_allclose(curvatures(sparse.csr_array(X), method="quadric"), expected, rtol=1e-9)


def test_an_empty_sparse_row_that_ties_with_all_others():
    X = np.random.default_rng(0).random((600, 700))
    X[X < 0.9] = 0
    X[0] = 0
    found = curvatures(sparse.csr_array(X), metric="cosine")
    expected = slow_reference.curvatures(X[1:], np.full(599, 40 / 599))
    assert_allclose([found[0][0], found[1][0]], expected, rtol=1e-4)


def test_a_profile_holds_both_kinds(digits):
    found = HardnessProfile(["gc_quadric", "mc", "mc_quadric"]).fit(*digits).values_
    singles = GaussianCurvature(method="quadric"), MeanCurvature(), MeanCurvature(method="quadric")
    assert_array_equal(found.T, [single.fit(*digits).values_ for single in singles])
