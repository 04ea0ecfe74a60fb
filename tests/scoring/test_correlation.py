import numpy as np
import pytest
from scipy import stats

from sklearn_classhard.scoring._correlation import correlate

PEERS = {"spearman": stats.spearmanr, "pearson": stats.pearsonr, "kendall": stats.kendalltau}


@pytest.mark.parametrize("method", PEERS)
@pytest.mark.parametrize("n_classes", [3, 10, 100])
def test_the_correlation_is_scipys(n_classes, method):
    rng = np.random.default_rng(0)
    first, second = rng.integers(0, 5, n_classes) / 7, rng.random(n_classes).round(1)
    assert correlate(first, second, method)[0] == pytest.approx(PEERS[method](first, second)[0])


@pytest.mark.parametrize("method", PEERS)
def test_few_classes_get_the_exact_p_value(method):
    first, second = np.array([0, 0, 0.1, 0.1, 0.5]), np.array([0.9, 0.8, 0.8, 0.7, 0.2])
    exact = stats.permutation_test(
        (first,),
        lambda shuffled: abs(PEERS[method](shuffled, second)[0]),
        permutation_type="pairings",
        alternative="greater",
    )
    assert correlate(first, second, method)[1] == pytest.approx(exact.pvalue)


@pytest.mark.parametrize("method", PEERS)
def test_one_class_with_hard_rows_is_never_significant(method):
    # It is the best or the worst of ten classes in two of ten orders.
    p_value = correlate(np.eye(10)[0], np.arange(10.0), method)[1]
    assert p_value == pytest.approx(0.2, abs=0.005)


def test_false_alarms_stay_at_the_level_with_ties():
    rng = np.random.default_rng(0)
    draws = [(rng.poisson(0.6, 10) / 50, rng.random(10).round(1)) for _ in range(600)]
    assert np.mean([correlate(*draw, "spearman")[1] <= 0.05 for draw in draws]) < 0.065


def test_the_order_of_the_classes_does_not_matter():
    first, second = np.random.default_rng(0).random((2, 12))
    assert (
        correlate(first, second, "spearman")[1]
        == correlate(first[::-1], second[::-1], "spearman")[1]
    )
