import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from sklearn_classhard import InstanceHardness
from tests.samples import blobs, penguins


def test_equal_to_cross_val_predict():
    X, y = blobs()
    learners, folds = {"nb": GaussianNB(), "lr": LogisticRegression(tol=1e-9)}, KFold(4)
    own = np.column_stack(
        [
            cross_val_predict(model, X, y, cv=folds, method="predict_proba")[np.arange(240), y]
            for model in learners.values()
        ]
    )
    found = InstanceHardness(learners, cv=folds).fit(X, y)
    assert list(found.losses_) == ["nb", "lr"]
    assert_allclose(found.losses_, -np.log(own), atol=1e-6)
    assert_allclose(found.values_, 1 - own.mean(axis=1), atol=1e-6)


def test_the_default_pool_takes_a_real_table_in_any_order_and_finds_a_wrong_label():
    X, y = (part.iloc[::3].copy() for part in penguins())
    y.loc[201] = "Adelie"  # a Gentoo
    found = InstanceHardness(cv=2).fit(X, y)
    assert X.index[found.values_.argmax()] == 201
    assert found.losses_.shape == (115, 7)
    assert found.losses_.index.equals(X.index)
    assert (found.losses_.median() < 0.5).all()
    again = InstanceHardness(cv=2).fit(X.iloc[::-1], y.iloc[::-1].str[::-1])
    assert_array_equal(again.values_[::-1], found.values_)

    new = penguins()[0].iloc[[200]]
    assert found.transform(new) == found.transform(new, ["Gentoo"]) < 0.3
    assert found.transform(new, ["Chinstrap"]) > 0.7


def test_unseeded_models_and_pipelines_are_reproducible():
    X, y = blobs(90)
    pool = [ExtraTreesClassifier(5), make_pipeline(StandardScaler(), ExtraTreesClassifier(5))]
    first, second = (InstanceHardness(pool).fit(X, y).losses_ for _ in range(2))
    assert list(first) == ["extratreesclassifier-1", "extratreesclassifier-2"]
    assert first.equals(second)


def test_a_class_of_one_row_is_missing_from_its_fold():
    X, y = blobs(60)
    X[:, 0] += 9 * y
    y = np.where(np.arange(60) == 7, -1, y)  # it sorts first, so it would shift the other columns
    found = InstanceHardness([LinearSVC(), LogisticRegression()]).fit(X, y)
    assert found.values_[7] == 1
    assert np.delete(found.values_, 7).max() < 0.5
    assert np.isfinite(found.losses_.to_numpy()).all()


@pytest.mark.parametrize("pool", [[], GaussianNB(), "all", [LinearRegression()]])
def test_bad_pools(pool):
    with pytest.raises(ValueError, match="classifier"):
        InstanceHardness(pool).fit(*blobs(30))
