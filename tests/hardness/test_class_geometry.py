import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from sklearn_classhard import class_geometry
from tests.samples import awkward, blobs


def covariance(rows):
    return np.atleast_2d(np.cov(rows, rowvar=False, bias=True))


def volume(rows):
    return np.linalg.slogdet(np.eye(rows.shape[1]) + covariance(rows))[1] / np.log(4)


@pytest.mark.parametrize("prepare", [np.array, sparse.csr_array, lambda X: X + 1e6])
@pytest.mark.parametrize("name", ["blobs", "grid", "wide", "one_feature", "mixed_units"])
def test_equals_the_determinants(name, prepare):
    X, y = awkward(name)
    expected = []
    for label in range(3):
        eigenvalues = np.linalg.eigvalsh(covariance(X[y == label]))
        own = volume(X[y == label])
        separation = (volume(X) - volume(X[y != label])) / own
        expected.append([own, eigenvalues.max(), eigenvalues.mean(), separation])
    table = class_geometry(prepare(X), np.array(list("abc"))[y])
    assert table.index.tolist() == list("abc")
    assert table.columns.tolist() == ["volume", "max_eigenvalue", "mean_eigenvalue", "separation"]
    assert_allclose(table, expected, rtol=1e-6, atol=1e-8)


def test_a_determinant_that_overflows():
    X, y = blobs(900, 200)
    assert class_geometry(X * 1e3, y)["volume"].between(1024, 3000).all()


def test_a_class_of_one_row_has_no_volume_to_divide_by():
    table = class_geometry(*awkward("single_row_class"))
    assert table.loc[9, "volume"] == 0
    assert np.isnan(table.loc[9, "separation"])
    assert np.isfinite(table.drop(9)).all(axis=None)


def test_refuses_what_would_not_fit_in_memory():
    with pytest.raises(ValueError, match="at most 20,000"):
        class_geometry(sparse.eye_array(20_001), np.arange(20_001) % 2)


def test_classes_smaller_than_their_width_match_the_covariance():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3000, 8)) + 1e6, np.arange(3000) % 1000
    found, spectrum = class_geometry(X, y).loc[17], np.linalg.eigvalsh(np.cov(X[y == 17].T, ddof=0))
    expected = [np.log2(1 + spectrum).sum() / 2, spectrum[-1], spectrum.mean()]
    assert found.iloc[:3].tolist() == pytest.approx(expected)
