import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.tree import ExtraTreeClassifier

from sklearn_classhard import EnsembleClassBias, class_stability, networks
from tests.samples import blobs

TABLE = pd.DataFrame({"a": [0.9, 0.8, 0.85, 0.89], "b": [0.5, 0.7, 0.6, 0.6], "c": 0.75})


def simulate(rng, truth, n_members, n_rows, spread):
    """Members that share one test set, and differ by their seeds."""
    return rng.binomial(n_rows, truth) / n_rows + rng.normal(0, spread, (n_members, len(truth)))


def test_hand_worked_tables():
    found = class_stability(TABLE, {"c": 200, "a": 100, "b": 100})
    assert found.classes.index.tolist() == list("bca")
    assert_allclose(found.classes[["accuracy", "rank"]], [[0.6, 1], [0.75, 2], [0.86, 3]])
    assert_allclose(found.running_accuracy.loc[2], [0.85, 0.6, 0.75])
    overall = np.std([0.725, 0.75, 0.7375, 0.7475], ddof=1)
    assert_allclose(found.spread, [overall, TABLE.std().mean(), TABLE["b"].std()])
    assert found.epoch_accuracy is None
    assert "seed noise and the finite test set" in str(found)


def test_seed_noise_alone_gives_students_interval_and_the_paired_test():
    found = class_stability(TABLE, confidence=0.8)
    expected = stats.ttest_1samp(TABLE["b"], 0).confidence_interval(0.8)
    assert_allclose(found.classes.loc["b", ["accuracy_low", "accuracy_high"]], expected, atol=0.006)
    p_value = stats.ttest_rel(TABLE["b"], TABLE["c"], alternative="less").pvalue
    assert found.harder_than.loc["b", "c"] == pytest.approx(1 - p_value, abs=0.007)
    assert_allclose(found.harder_than + found.harder_than.T, 1)
    assert "only seed noise" in str(found)


def test_one_member_gives_the_binomial_interval():
    found = class_stability({"a": 0.9, "b": 1.0}, n_samples=50).classes
    jeffreys = stats.beta(45.5, 5.5).interval(0.95)
    assert_allclose(found.loc["a", ["accuracy_low", "accuracy_high"]], jeffreys, atol=0.006)
    assert 0.94 < found.loc["b", "accuracy_low"] < found.loc["b", "accuracy_high"] == 1


@pytest.mark.parametrize(("n_members", "n_rows", "spread"), [(10, 300, 0.02), (6, 5000, 0.04)])
def test_intervals_cover_about_95_percent(n_members, n_rows, spread):
    rng, accuracy, rank = np.random.default_rng(0), [], []
    for _ in range(120):
        truth = rng.uniform(0.6, 0.8, 10)
        table = simulate(rng, truth, n_members, n_rows, spread)
        found = class_stability(table, n_rows).classes.sort_index()
        ranks = stats.rankdata(truth)
        accuracy += [*((found["accuracy_low"] <= truth) & (truth <= found["accuracy_high"]))]
        rank += [*((found["rank_low"] <= ranks) & (ranks <= found["rank_high"]))]
    assert 0.92 <= np.mean(accuracy) <= 0.98
    assert 0.92 <= np.mean(rank) <= 0.98


def test_agreement_forecasts_what_new_ensembles_do():
    rng, truth = np.random.default_rng(0), np.linspace(0.7, 0.8, 12)
    found = class_stability(truth + rng.normal(0, 0.04, (100, 12)))
    for size in (1, 10):
        pairs = truth + rng.normal(0, 0.04 / size**0.5, (300, 2, 12))
        real = np.mean([stats.spearmanr(*pair)[0] for pair in pairs])
        assert found.agreement[size] == pytest.approx(real, abs=0.07)
    assert 20 <= found.members_needed <= 70


def test_equal_classes_never_have_a_stable_ranking():
    table = np.random.default_rng(0).normal(0.8, 0.02, (10, 20))
    found = class_stability(table - table.mean(axis=0) * 0.3)
    assert found.members_needed is None
    assert "over 1,000" in str(found)


def test_perfect_members_agree_at_once():
    assert class_stability(np.ones((3, 4)), 50).members_needed == 1


def test_names_and_column_order_change_nothing():
    renamed = TABLE.rename(columns={"a": 9, "b": 4, "c": 6})[[6, 9, 4]]
    assert_allclose(class_stability(renamed, 80).classes, class_stability(TABLE, 80).classes)


def test_an_ensemble_knows_how_much_its_members_share():
    bias = EnsembleClassBias(ExtraTreeClassifier(), n_estimators=20, random_state=0).fit(*blobs())
    sources = [(bias,), (bias.member_accuracy_,), (bias.member_accuracy_, 80)]
    tables = [class_stability(*source).classes for source in sources]
    own, from_table, cautious = (t["accuracy_high"] - t["accuracy_low"] for t in tables)
    assert own.equals(from_table)
    renamed = class_stability(bias.member_accuracy_.rename(columns=str)).classes
    assert_allclose(renamed, tables[0])
    assert (own < 0.8 * cautious).all()


def test_epochs_and_full_against_part():
    net = networks.mlp(max_epochs=3)
    full, part = (
        EnsembleClassBias(net, n_estimators=2, setting=setting, record_epochs=True).fit(*blobs())
        for setting in ("full", "part")
    )
    assert_allclose(class_stability(full).epoch_accuracy.loc[3], full.class_accuracy_)
    assert_allclose(
        class_stability(full).compare(class_stability(part))["accuracy_part"].sort_index(),
        part.class_accuracy_,
    )


def test_a_change_of_rank_carries_its_interval():
    full = class_stability({"a": 0.5, "b": 0.7, "c": 0.701, "d": 0.9}, 1000)
    part = class_stability({"d": 0.5, "b": 0.701, "c": 0.7, "a": 0.9}, 1000)
    table = full.compare(part)[["rank_change", "change_low", "change_high"]]
    assert table.to_numpy().tolist() == [[3, 3, 3], [1, -1, 1], [-1, -1, 1], [-3, -3, -3]]
    with pytest.raises(ValueError, match="classes differ"):
        full.compare(class_stability(TABLE))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((TABLE * 100, 50), "divide percentages"),
        ((TABLE, {"a": 5}), "lacks the classes 'b', 'c'"),
        ((TABLE, [5, 5, 5]), "by label"),
        ((TABLE, 0), "at least 1"),
        ((TABLE[:1],), "two members or n_samples"),
        ((TABLE.where(TABLE > 0.5),), "NaN.*'b'"),
        ((EnsembleClassBias(),), "fitted EnsembleClassBias"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        class_stability(*arguments)
