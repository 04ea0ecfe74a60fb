import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_classhard import HardnessPartitioner

SHAPES = {
    "gaussian": lambda rng, n: rng.normal(size=n),
    "exponential": lambda rng, n: rng.exponential(size=n),
    "logarithmic": lambda rng, n: -rng.lognormal(size=n),
    "uniform": lambda rng, n: rng.random(n),
    "rounded": lambda rng, n: rng.normal(0, 3, n).round(),
    "zeros_first": lambda rng, n: rng.exponential(size=n) * (rng.random(n) > 0.4),
    "ceiling": lambda rng, n: np.minimum(rng.normal(size=n), 0.5),
    "binary": lambda rng, n: (rng.random(n) < 0.2) * 1.0,
    "probability": lambda rng, n: rng.beta(0.3, 0.4, n),
}


def draw(shape, n, seed=0):
    return SHAPES[shape](np.random.default_rng(seed), n)


def partition(scores, **params):
    partitioner = HardnessPartitioner(**params)
    tiers = partitioner.fit_transform(np.reshape(scores, (-1, 1))).ravel()
    return tiers, partitioner.family_[0]


def shares(tiers):
    return np.bincount(tiers, minlength=3) / len(tiers)


@pytest.mark.parametrize("n", [150, 400, 1000, 20_000, 1_000_000])
def test_gaussian_scores_have_two_tails_of_about_2_5_percent(n):
    tails = []
    for seed in range(30 if n < 10**5 else 1):
        tiers, family = partition(draw("gaussian", n, seed))
        assert family == "inverse_cumulative"
        tails.append(shares(tiers)[[0, 2]])
    assert_allclose(tails, 0.025, atol=0.015)
    assert_allclose(np.mean(tails, axis=0), 0.025, atol=0.003)


@pytest.mark.parametrize("n", [150, 1000, 100_000])
@pytest.mark.parametrize(("family", "tail"), [("exponential", 2), ("logarithmic", 0)])
def test_one_steep_end_gives_two_tiers(family, tail, n):
    for seed in range(10):
        tiers, found = partition(draw(family, n, seed))
        assert found == family
        assert shares(tiers)[1] == 0
        assert 0.01 < shares(tiers)[tail] < 0.04


def test_the_cut_is_where_the_true_slope_passes_the_threshold():
    # exp(8 p) has the slope 8 exp(8 p), which reaches 2.5% of its range at this p.
    cut = np.log(1 + 0.025 * np.expm1(8)) / 8
    tiers, _ = partition(np.exp(8 * np.linspace(0, 1, 100_000)))
    assert shares(tiers)[0] == pytest.approx(cut, abs=0.2)


@pytest.mark.parametrize("n", [300, 30_000])
@pytest.mark.parametrize(("sign", "family"), [(1, "exponential"), (-1, "logarithmic")])
def test_a_large_block_takes_its_tier_and_names_the_family(sign, family, n):
    scores = draw("zeros_first", n)
    tiers, found = partition(sign * scores)
    tiers = tiers if sign > 0 else 2 - tiers
    assert found == family
    assert_array_equal(tiers == 0, scores == 0)
    assert 0.005 < shares(tiers)[2] < 0.03


def test_a_small_block_leaves_the_rest_its_tails():
    scores = draw("gaussian", 5000)
    scores[:30] = 2 * scores.max()
    tiers, family = partition(scores)
    assert family == "inverse_cumulative"
    assert (tiers[:30] == 2).all()
    assert_allclose(shares(tiers[30:])[[0, 2]], 0.025, atol=0.01)


@pytest.mark.parametrize("method", ["gradient", "quantile"])
@pytest.mark.parametrize(("n", "n_ones"), [(2, 1), (30, 1), (30, 29), (5000, 2), (5000, 2500)])
def test_a_binary_score_is_easy_and_hard(n, n_ones, method):
    scores = np.arange(n) < n_ones
    assert_array_equal(partition(scores, method=method)[0], 2 * scores)


@pytest.mark.parametrize("method", ["gradient", "quantile"])
@pytest.mark.parametrize("n", [1, 100])
def test_a_constant_score_is_all_medium(n, method):
    tiers, family = partition(np.full(n, 3.0), method=method)
    assert (tiers == 1).all()
    assert family == "constant"


@pytest.mark.parametrize("method", ["gradient", "quantile"])
@pytest.mark.parametrize("n", [3, 9, 30, 150, 3000])
@pytest.mark.parametrize("shape", SHAPES)
def test_tiers_follow_the_order_and_ignore_shift_and_scale(shape, n, method):
    for seed in range(5):
        scores = draw(shape, n, seed)
        tiers, _ = partition(scores, method=method)
        order = np.argsort(scores)
        steps = np.diff(tiers[order])
        assert (steps >= 0).all()
        assert not steps[np.diff(scores[order]) == 0].any()
        assert_array_equal(partition(scores[order], method=method)[0], tiers[order])
        for changed in (scores * 1e-9, scores * 3e12, scores + 1000):
            assert_array_equal(partition(changed, method=method)[0], tiers)


@pytest.mark.parametrize("shape", ["rounded", "ceiling", "binary"])
def test_scores_that_differ_by_round_off_are_equal(shape):
    scores = draw(shape, 3000) + 20
    jitter = 1 + np.random.default_rng(0).integers(-8, 9, 3000) * 2e-16
    assert_array_equal(partition(scores * jitter)[0], partition(scores)[0])


@pytest.mark.parametrize("n", [1000, 3000, 100_000])
def test_a_curve_without_a_flat_stretch_gets_plain_tails(n):
    assert shares(partition(draw("probability", n))[0])[1] > 0.9


@pytest.mark.parametrize("outlier", [-1e9, 1e9])
@pytest.mark.parametrize("n", [150, 3000])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_wild_outlier_moves_no_other_row(shape, n, outlier):
    scores = draw(shape, n)
    tiers, family = partition(np.r_[scores, outlier])
    assert_array_equal(tiers[:-1], partition(scores)[0])
    assert family == partition(scores)[1]
    assert tiers[-1] == (2 if outlier > 0 else 0)


@pytest.mark.parametrize("method", ["gradient", "quantile"])
def test_the_threshold_moves_the_cuts(method):
    scores = draw("gaussian", 10_000)
    hard = [shares(partition(scores, method=method, threshold=t)[0])[2] for t in (0.01, 0.1, 0.3)]
    assert hard == sorted(set(hard), reverse=method == "gradient")


def test_quantiles_cut_off_fixed_shares():
    tiers, _ = partition(draw("exponential", 1000), method="quantile", threshold=0.1)
    assert np.bincount(tiers).tolist() == [100, 800, 100]


def test_columns_are_independent_and_new_scores_use_the_fitted_cuts():
    X = np.column_stack([draw(shape, 500) for shape in SHAPES])
    partitioner = HardnessPartitioner().fit(X)
    expected = np.column_stack([partition(column)[0] for column in X.T])
    assert_array_equal(partitioner.transform(X[:40]), expected[:40])
    assert partitioner.thresholds_.shape == (len(SHAPES), 2)


@pytest.mark.parametrize(
    "params", [{"method": "slope"}, {"threshold": 0}, {"method": "quantile", "threshold": 0.6}]
)
def test_bad_parameters(params):
    with pytest.raises(ValueError, match=r"method|threshold"):
        partition(draw("gaussian", 50), **params)
