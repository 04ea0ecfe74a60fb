from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter
from scipy.special import softmax
from scipy.stats import fisher_exact
from sklearn.datasets import make_blobs

from sklearn_classhard import ClassDiagnosis
from sklearn_classhard._data import LabeledData
from sklearn_classhard._outcomes import Outcome
from sklearn_classhard.diagnosis._readable import read_parts
from sklearn_classhard.diagnosis._slice_evidence import Scope
from sklearn_classhard.diagnosis._slice_search import search_slices
from tests.samples import texts


def gaussians(n_each=150, n_classes=4, gap=4.0, seed=0, n_features=6):
    y = np.repeat(np.arange(n_classes), n_each)
    noise = np.random.default_rng(seed).normal(size=(len(y), n_features))
    return noise + gap * np.eye(n_classes, n_features)[y], y


def random_metadata(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    days = pd.to_timedelta(rng.integers(200, size=n_rows), "D")
    return pd.DataFrame(
        {"vendor": rng.choice(list("ABCD"), n_rows), "day": pd.Timestamp("2024") + days}
    )


def answers(y, is_wrong, seed=0):
    """Bare predictions, which name another class at random where they are wrong."""
    n_classes = y.max() + 1
    steps = np.random.default_rng(seed).integers(1, n_classes, len(y))
    return np.eye(n_classes)[(y + is_wrong * steps) % n_classes]


def search(X, y, proba, metadata=None, *, groups=None, private=(), vectors=None):
    """Search the errors of given answers. Without vectors, the clusters are random."""
    data = LabeledData(X, y, groups)
    points = np.random.default_rng(0).normal(size=(len(y), 4)) if vectors is None else vectors
    return search_slices(
        data,
        Outcome(proba, data),
        readable=read_parts(data, "auto" if vectors is None else "passthrough", private),
        metadata=metadata,
        private=private,
        is_suspect=np.zeros(len(y), bool),
        embed=points.__getitem__,
        seed=0,
    )


def test_the_evidence_in_one_class_is_fishers():
    X, y = gaussians(100, 2)
    data, inside = LabeledData(X, y), np.arange(100) < 30
    is_wrong = np.random.default_rng(0).random(200) < np.where(np.arange(200) < 30, 0.6, 0.2)
    scope = Scope(data, Outcome(answers(y, is_wrong), data), np.arange(100))
    chance = fisher_exact(pd.crosstab(inside, is_wrong[:100]), "greater").pvalue
    assert scope.evidence(inside) == pytest.approx(-np.log(chance))


def test_the_evidence_across_classes_counts_all_shuffles():
    X, y = gaussians(7, 2)
    data, rows = LabeledData(X, y), np.arange(14)
    is_wrong, inside = np.isin(rows, [0, 1, 7, 8, 9, 10, 13]), np.isin(rows, [0, 1, 2, 7, 8, 11])
    shuffles = product(combinations(range(7), 2), combinations(range(7, 14), 5))
    chance = np.mean([inside[[*first, *second]].sum() >= 4 for first, second in shuffles])
    scope = Scope(data, Outcome(answers(y, is_wrong), data), rows)
    assert scope.evidence(inside) == pytest.approx(-np.log(chance))


@pytest.mark.parametrize("has_groups", [False, True])
def test_errors_that_depend_on_nothing_seldom_give_a_slice(has_groups):
    n_alarms = 0
    for seed in range(20):
        rng, (X, y) = np.random.default_rng(seed), gaussians(200, 3, seed=seed)
        groups = np.arange(600) // 20 if has_groups else np.arange(600)
        rates = rng.beta(1, 3, 600)[groups] if has_groups else np.array([0.05, 0.2, 0.5])[y]
        proba = answers(y, rng.random(600) < rates)
        metadata = random_metadata(600, seed).iloc[groups]
        n_alarms += bool(search(X, y, proba, metadata, groups=groups).slices)
    assert n_alarms <= 1


@pytest.mark.parametrize("is_bare", [False, True])
@pytest.mark.parametrize("gap", [0.3, 1, 2])
def test_plain_overlap_has_only_slices_that_face_the_rival(gap, is_bare):
    X, y = (part[300:] for part in gaussians(900, 2, gap))
    proba = softmax(gap * X[:, :2] + np.log([0.4, 0.6]), axis=1)
    found = search(X, y, proba.round() if is_bare else proba).to_frame()
    assert found["faces_rival"].tolist() == [True, True]
    assert not search(X, y, proba, vectors=X).slices


def test_the_side_that_fails_most_is_reported():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"priors": rng.poisson(1.5, 1500), "score": rng.normal(size=1500)})
    chance = np.where(X["priors"] == 0, 0.3, 0.65)
    y = (rng.random(1500) < chance).astype(int)
    found = search(X, y, np.c_[1 - chance, chance]).to_frame().set_index("class").loc[1]
    assert found[["where", "recall_inside", "faces_rival"]].tolist() == [
        "where priors <= 0",
        0,
        True,
    ]


@pytest.mark.parametrize(
    ("added", "where"),
    [("zebra", "that have the word “zebra”"), ("new york", "that have the phrase “new york”")],
)
def test_a_word_or_a_phrase(added, where):
    (rows, labels), rng = texts(450), np.random.default_rng(0)
    y, is_marked = np.unique(labels, return_inverse=True)[1], rng.random(450) < 0.25
    rows = [f"{text} {added if m else 'york new'}" for text, m in zip(rows, is_marked, strict=True)]
    is_planted = is_marked & (y == 0)
    (found,) = search(rows, y, answers(y, is_planted | (rng.random(450) < 0.05))).slices
    assert (found.code, found.where, found.faces_rival) == (0, where, False)
    assert sorted(found.rows) == np.flatnonzero(is_planted).tolist()


def test_long_texts_that_fail_in_every_class():
    rng, y = np.random.default_rng(0), np.arange(600) % 20
    rows = ["".join(rng.choice(list("abcdef"), length)) for length in rng.integers(20, 90, 600)]
    is_long = np.array([len(text) > 70 for text in rows])
    found = search(rows, y, answers(y, is_long)).slices[0]
    assert (found.code, found.where) == (None, "that have over 70 characters")


@pytest.mark.parametrize("fault", ["darker", "more blurred"])
@pytest.mark.parametrize("channels_first", [False, True])
def test_dark_or_blurred_images(fault, channels_first):
    rng, y = np.random.default_rng(0), np.arange(300) % 3
    images, is_planted = rng.uniform(0, 255, (300, 12, 12, 3)), np.arange(300) < 75
    dark, blurred = images[:75] / 3, gaussian_filter(images[:75], 1, axes=(1, 2))
    images[:75] = dark if fault == "darker" else blurred
    images = np.moveaxis(images, -1, 1) if channels_first else images
    found = search(images.astype(np.uint8), y, answers(y, is_planted)).slices[0]
    assert found.where.startswith(f"that are {fault} (")
    assert (found.code, sorted(found.rows)) == (None, list(range(75)))


def test_a_slice_across_classes_allows_for_their_own_recalls():
    (X, y), rng = gaussians(80, 10, n_features=10), np.random.default_rng(0)
    is_dark = rng.random(800) < 0.3
    # The night shift only has more of the hard classes.
    shift = np.where(rng.random(800) < np.where(y < 5, 0.7, 0.1), "night", "day")
    is_wrong = rng.random(800) < np.where(y < 5, 0.5, 0.05) + 0.25 * is_dark
    metadata = pd.DataFrame({"shift": shift, "dark": is_dark})
    found = search(X, y, answers(y, is_wrong), metadata).to_frame()
    assert found.loc[found["class"].isna(), "rule"].tolist() == ["dark = True"]
    elsewhere = [1 - is_wrong[~is_dark & (y == label)].mean() for label in y[is_dark]]
    assert found.loc[0, "recall_outside"] == pytest.approx(np.mean(elsewhere))


def test_no_private_value_or_word_is_quoted():
    (rows, labels), days = texts(300), pd.date_range("2031-01-01", periods=300)
    y, is_late = np.unique(labels, return_inverse=True)[1], np.arange(300) >= 240
    X = pd.DataFrame({"note": np.char.add(rows, np.where(is_late, " secret", "")), "n": 1.0})
    proba, private = answers(y, is_late), ["note", "born"]
    assert not search(X, y, proba, private=private).slices
    found = search(X, y, proba, pd.DataFrame({"born": days}), private=private).slices
    assert found[0].where == "where born > that of row 239"
    assert not any("2031" in each.rule + each.where for each in found)


def test_a_small_class_is_not_searched():
    X, y = (part[80:] for part in gaussians(100, 3))
    found = search(X, y, answers(y, np.arange(220) < 10))
    assert found.is_searched.tolist() == [False, True, True]
    assert found.to_frame().empty


def test_row_order_and_label_names_change_nothing():
    (X, y), metadata = gaussians(200, 3, gap=1.5), random_metadata(600)
    proba = np.where((metadata["vendor"] == "B").to_numpy()[:, None], -X[:, :3], X[:, :3])
    proba, order = softmax(proba, axis=1), np.random.default_rng(0).permutation(600)
    expected = search(X, y, proba, metadata).slices
    found = search(X[order], 2 - y[order], proba[order, ::-1], metadata.iloc[order]).slices
    assert [each.rule for each in found] == [each.rule for each in expected]
    assert order[found[0].examples].tolist() == expected[0].examples.tolist()


@pytest.mark.parametrize("as_feature", [False, True])
def test_a_vendor_whose_rows_fail(as_feature):
    (X, y), metadata = gaussians(), random_metadata(600)
    planted = np.arange(150, 600, 11)
    metadata.loc[y == 0, "vendor"] = metadata["vendor"].replace("D", "A")
    y[planted], metadata.loc[planted, "vendor"] = 0, "D"
    if as_feature:
        found = ClassDiagnosis().fit(pd.DataFrame(X).add_prefix("x").join(metadata["vendor"]), y)
    else:
        found = ClassDiagnosis().fit(X, y, metadata=metadata)
    (row,) = found.slices_[found.slices_["class"] == 0].to_dict("records")
    assert (row["class"], row["rule"], row["members"].tolist()) == (
        0,
        "vendor = D",
        planted.tolist(),
    )
    assert not row["faces_rival"]
    assert row["recall_inside"] < 0.2 < 0.9 < row["recall_outside"]
    assert found.causes_.loc[0, "cause"] == "subgroup"


def test_a_rule_of_two_conditions_in_your_own_models_errors():
    (X, y), metadata = gaussians(400, 3), random_metadata(1200)
    is_planted = (y == 1) & (metadata["vendor"] == "B") & (metadata["day"] > "2024-04-01")
    proba = softmax(3 * np.eye(3)[np.where(is_planted, 2, y)] + X[:, 3:] / 3, axis=1)
    found = ClassDiagnosis().fit(X, y, proba=proba, metadata=metadata).slices_
    assert found.loc[0, "members"].tolist() == np.flatnonzero(is_planted).tolist()
    assert all(part in found.loc[0, "rule"] for part in ("vendor = B", "day > 2024-0"))


def test_groups_that_fail_together_make_no_slice():
    """One patient's forty rows are one piece of evidence."""
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(30), 40)
    y = groups % 2
    X = rng.normal(size=(1200, 3))
    proba = np.eye(2)[np.where(np.isin(groups, [0, 2, 5]), 1 - y, y)] * 0.8 + 0.1
    metadata = pd.DataFrame({"ward": (groups // 4).astype(str)})
    assert len(ClassDiagnosis().fit(X, y, None, proba, metadata=metadata).slices_)
    assert ClassDiagnosis().fit(X, y, groups, proba, metadata=metadata).slices_.empty


def test_a_cluster_of_texts_is_named_by_its_words():
    (rows, y), rng = texts(450), np.random.default_rng(0)
    planted = np.arange(135)
    for row in planted:
        rows[row] = " ".join(rng.choice(["sent", "from", "my", "phone", "regards", "thanks"], 9))
    found = ClassDiagnosis().fit(rows, y)
    assert np.isin(found.slices_.loc[0, "examples"], planted).all()
    assert any(
        word in found.slices_.loc[0, "rule"] for word in ("sent", "phone", "regards", "thanks")
    )
    assert set(found.separators_["kind"]) == {"word"}


@pytest.mark.parametrize("spell", [str, pd.Timestamp.date, lambda day: day.to_period("D")])
def test_dates_in_any_form_have_an_order(spell):
    X, y = make_blobs(600, centers=[[0, 0], [9, 9]], random_state=0)
    days = pd.Series(pd.date_range("2022-01-01", periods=600))
    y[500:] = 1
    slices = ClassDiagnosis().fit(X, y, metadata={"day": days.map(spell)}).slices_
    assert slices.at[0, "rule"].startswith("day > 2023-05")


def test_a_rule_that_only_goes_along_with_a_side_is_no_subgroup():
    rng, y = np.random.default_rng(0), np.repeat([0, 1], 1500)
    is_admitted = (y == 1) | (rng.random(3000) < 0.3)
    has_symptom = rng.random(3000) < np.where(y == 1, 0.3, np.where(is_admitted, 0.65, 0.15))
    X = pd.DataFrame({"admitted": is_admitted, "symptom": has_symptom}).astype(str)
    X["noise"] = rng.normal(size=3000)
    second = np.where(is_admitted, 0.7, 0.1) + 0.05 * rng.random(3000)
    slices = search(X, y, np.c_[1 - second, second]).slices
    assert [(each.rule, each.faces_rival) for each in slices] == [("admitted = True", True)]


def test_a_slice_of_the_rows_that_have_a_value_names_no_limit():
    X, y = gaussians(300, 2)
    rng = np.random.default_rng(0)
    has_age = rng.random(len(y)) < 0.3
    metadata = pd.DataFrame({"age": np.where(has_age, rng.integers(18, 90, len(y)), np.nan)})
    found = search(X, y, answers(y, has_age & (y == 0)), metadata)
    assert found.slices[0].where == "where age is not missing"
