import datasets
import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import sparse
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from torch.utils.data import TensorDataset
from torchvision.datasets import ImageFolder

import sklearn_classhard as ch
from sklearn_classhard._data import read_images, read_probabilities
from sklearn_classhard.datasets import load_source
from tests.samples import blobs, penguins, texts, write_photos

X, Y = blobs(60, 4)
X = (X * 8).round() / 8  # bfloat16 holds these exactly
FORMS = {
    "bfloat16": lambda: (torch.tensor(X).bfloat16(), torch.tensor(Y)),
    "with gradients": lambda: (torch.tensor(X, requires_grad=True), list(torch.tensor(Y))),
    "torch data set": lambda: (TensorDataset(torch.tensor(X), torch.tensor(Y)), None),
    "one-hot": lambda: (X, np.eye(3)[Y]),
    "sparse one-hot": lambda: (X, sparse.csr_array(np.eye(3)[Y])),
    "dummies": lambda: (X, pd.get_dummies(Y)),
    "polars": lambda: (polars.DataFrame(X), polars.Series(Y)),
    "arrow": lambda: (pyarrow.table(dict(zip("abcd", X.T, strict=True))), pyarrow.array(Y)),
    "hub": lambda: (datasets.Dataset.from_dict({"vector": X, "label": Y}), None),
    "hub with tokens": lambda: (
        datasets.Dataset.from_dict({"vector": X, "input_ids": [[1, 2]] * 60, "label": Y}),
        None,
    ),
    "named column": lambda: (pd.DataFrame(X, columns=list("abcd")).assign(kind=Y), "kind"),
}
CALLS = {
    "measure": lambda *data: ch.MinDistanceRatio().fit(*data).hardness_,
    "forecast": lambda *data: ch.ClassBiasForecaster().fit(*data).hardness_,
    "ensemble": lambda *data: ch.EnsembleClassBias(GaussianNB(), n_estimators=1).fit(*data).proba_,
    "suspects": lambda *data: ch.suspect_labels(*data)["suspicion"].sort_index(),
    "complexity": lambda *data: ch.ComplexityProfile(["n3", "f1"]).fit(*data).values_,
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("form", FORMS)
def test_any_container_gives_the_arrays_result(form, call):
    assert_allclose(CALLS[call](*FORMS[form]()), CALLS[call](X, Y), atol=1e-4)


def test_new_rows_may_come_in_any_container():
    forecast = ch.ClassBiasForecaster().fit(X, Y)
    for rows in (torch.tensor(X).bfloat16(), TensorDataset(torch.tensor(X), torch.tensor(Y))):
        assert_allclose(forecast.transform(rows)[:, 0], forecast.hardness_)
    assert ch.MinDistanceRatio().fit(torch.tensor(X).to_sparse(), Y).n_features_in_ == 4


@pytest.mark.parametrize("convert", [polars.from_pandas, pyarrow.Table.from_pandas])
def test_frames_keep_their_names_categories_and_gaps(convert):
    table, y = penguins()
    found = ch.ClassBiasForecaster().fit(convert(table), y.to_numpy())
    assert list(found.feature_names_in_) == list(table)
    assert_allclose(found.proba_, ch.ClassBiasForecaster().fit(table, y).proba_)


def test_a_hub_data_set_names_its_classes_and_hides_other_labels():
    rows, y = texts(90)
    data = datasets.Dataset.from_dict({"text": rows, "label": y, "label_text": y})
    data = data.class_encode_column("label")
    splits = datasets.DatasetDict(train=data.select(range(60)), test=data.select(range(60, 90)))
    found = ch.make_report(splits, quick=True)
    expected = ch.make_report(rows[:60], y[:60], X_val=rows[60:], y_val=y[60:], quick=True)
    pd.testing.assert_frame_equal(found.classes, expected.classes, check_index_type=False)


def test_data_sets_of_pictures_equal_their_folder(tmp_path):
    source = load_source(write_photos(tmp_path, side=60))
    expected = ch.make_report(source, quick=True).samples["hardness"]
    hub = datasets.Dataset.from_dict({"image": list(map(str, source.pictures)), "label": source.y})
    for data in (ImageFolder(tmp_path), hub.cast_column("image", datasets.Image())):
        found = ch.make_report(data, quick=True).samples
        assert_array_equal(found["class"], source.y)
        assert_allclose(found["hardness"], expected)


def test_labels_that_mark_several_classes_are_refused():
    marks = np.eye(3)[Y]
    marks[7] = 1
    with pytest.raises(ValueError, match="row 7 of its 3 columns"):
        ch.ClassBiasForecaster().fit(X, marks)


@pytest.mark.parametrize(
    ("name", "first"), [(None, 0.75), ("score", 0.75), ("p_spam", 0.75), ("p(not spam)", 0.25)]
)
def test_one_column_serves_two_classes(name, first):
    found = read_probabilities(pd.Series([0.25], name=name), np.array(["not spam", "spam"]))
    assert found.tolist() == [[first, 1 - first]]


def test_a_class_without_rows_still_takes_rows_from_the_others():
    y = np.where(Y == 2, 3, Y)
    proba = 0.1 + 0.6 * np.eye(4)[np.where(np.arange(60) < 15, 2, y)]
    for given in (proba, pd.DataFrame(proba).add_prefix("p_").iloc[:, ::-1]):
        classes = ch.make_report(X, y, predictions=given).classes
        assert classes["accuracy"].tolist() == [0.75] * 3
        assert set(classes["confused_with"]) == {"a class without scored rows"}


def photos(n=36):
    """Return noisy images of several sizes and modes, with a tint for each class."""
    rng, y = np.random.default_rng(0), np.arange(n) % 3
    images = []
    for row, label in enumerate(y):
        pixels = rng.integers(0, 150, (12 + row % 5, 20 - row % 4, 3)) + 100 * np.eye(3)[label]
        mode = ["RGB", "RGBA", "P", "RGB", "RGB", "RGB", "L"][row % 7]
        images.append(Image.fromarray(pixels.astype(np.uint8)).convert(mode))
    return images, y


def save_all(images, folder):
    paths = [folder / f"{row}.png" for row in range(len(images))]
    for image, path in zip(images, paths, strict=True):
        image.save(path)
    return paths


PICTURE_FORMS = {
    "images": lambda images, _: images,
    "column of images": lambda images, _: pd.DataFrame({"photo": pd.Series(images, dtype=object)}),
    "paths": lambda _, paths: paths,
    "names": lambda _, paths: list(map(str, paths)),
    "column of names": lambda _, paths: pd.DataFrame({"size": 1, "file": map(str, paths)}),
}
FEATURE_CALLS = {
    name: CALLS[name] for name in ("measure", "forecast", "suspects", "complexity")
} | {
    "diagnosis": lambda *data: ch.ClassDiagnosis().fit(*data).forecaster_.proba_,
    "analyze": lambda *data: ch.analyze(*data, ensemble=None).samples["hardness"],
    "analyze with an ensemble": lambda *data: ch.analyze(
        *data, class_bias={0: 0.5, 1: 0.7, 2: 0.9}, measures=["mdr"]
    ).samples["hardness"],
    "sampler": lambda *data: ch.HardnessPruner().fit(*data).sample_indices_,
}


@pytest.mark.parametrize("call", FEATURE_CALLS)
@pytest.mark.parametrize("form", PICTURE_FORMS)
def test_pictures_in_any_form_give_the_result_of_the_reports_pixels(form, call, tmp_path):
    images, y = photos()
    rows = PICTURE_FORMS[form](images, save_all(images, tmp_path))
    expected = FEATURE_CALLS[call](read_images(images, range(36))[0], y)
    assert_allclose(FEATURE_CALLS[call](rows, y), expected, atol=1e-6)


@pytest.mark.parametrize("form", PICTURE_FORMS)
@pytest.mark.parametrize(
    "make",
    [ch.ClassBiasForecaster, ch.KDisagreeingNeighbors, ch.Margin, lambda: ch.PatchEmbedding(8)],
)
def test_a_new_picture_does_not_depend_on_its_batch(make, form, tmp_path):
    images, y = photos(42)
    ramp = np.arange(100, dtype=np.uint16).reshape(10, 10)
    images += [Image.fromarray(ramp * 9), Image.fromarray(ramp * 600), Image.new("L", (70, 5), 90)]
    paths = save_all(images, tmp_path)

    def rows(start, stop):
        return PICTURE_FORMS[form](images[start:stop], paths[start:stop])

    fitted = make().fit(rows(0, 36), y[:36])
    alone = [fitted.transform(rows(row, row + 1))[0] for row in range(34, 45)]
    assert_allclose(fitted.transform(rows(34, 45)), alone, atol=1e-5)


def test_a_users_model_takes_pictures_of_several_sizes():
    images, y = photos(60)
    other = [image.resize((9, 30)) for image in photos(75)[0][60:]]
    ensemble = ch.EnsembleClassBias(GaussianNB(), n_estimators=1).fit(images, y, other, y[:15])
    assert ensemble.class_accuracy_.min() > 0.5
    assert ensemble.predict(other[:2]).tolist() == [0, 1]
    result = ch.analyze(images, y, X_val=other, y_val=y[:15], ensemble=None)
    assert result.classes["accuracy"].min() > 0.5


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_images_of_one_size_keep_their_pixels(dtype):
    pixels = np.random.default_rng(0).integers(0, 250, (6, 60, 70)).astype(dtype)
    images, embedding = list(map(Image.fromarray, pixels)), ch.PatchEmbedding(4)
    assert_allclose(embedding.fit_transform(images), embedding.fit_transform(pixels), atol=1e-5)


@pytest.mark.parametrize("call", FEATURE_CALLS)
def test_a_column_of_vectors_is_the_whole_input(call):
    table = pd.DataFrame({"shop": ["a", "b"] * 30, "vector": list(X)})
    assert_allclose(FEATURE_CALLS[call](table, Y), FEATURE_CALLS[call](X, Y), atol=1e-6)


@pytest.mark.parametrize("call", ["forecast", "suspects", "diagnosis", "analyze"])
@pytest.mark.parametrize(
    "cell", [lambda n: b"x" * n, lambda n: ["x"] * n, lambda n: {"x": n}, "gone/{}.png".format]
)
def test_cells_that_are_no_prose_are_refused_by_name(cell, call):
    table = pd.DataFrame({"a": X[:, 0], "odd": [cell(row) for row in range(60)]})
    with pytest.raises(ValueError, match=r"olumn 'odd'"):
        FEATURE_CALLS[call](table, Y)


def test_a_new_text_stays_a_text():
    forecast = ch.ClassBiasForecaster().fit(*texts(60))
    assert forecast.transform(["photo.png"]).shape == (1, 1)


def test_a_users_pipeline_gets_its_frame_as_it_was_given():
    table = pd.DataFrame({"file": [f"gone/{row}.png" for row in range(60)], "vector": list(X)})

    def stack(frame):
        assert list(frame) == ["file", "vector"]
        return np.stack(frame["vector"])

    model = make_pipeline(FunctionTransformer(stack), GaussianNB())
    found = ch.EnsembleClassBias(model, n_estimators=1).fit(table, Y)
    assert len(found.predict(table)) == 60
    assert len(ch.suspect_labels(table, Y, estimator=model)) == 60
    assert len(ch.analyze(table, Y, ensemble=model, measures=["mdr"]).samples) == 60
    assert len(ch.ClassBiasForecaster(FunctionTransformer(stack)).fit(table, Y).proba_) == 60


@pytest.mark.parametrize("has_vectors", [False, True])
def test_a_source_gives_its_rows_labels_and_groups(has_vectors, tmp_path):
    columns = {"vector": list(X)} if has_vectors else dict(zip("abcd", X.T, strict=True))
    groups = np.arange(60) // 4
    table = pd.DataFrame(columns).assign(label=Y, ward=groups)
    table[:40].to_parquet(tmp_path / "a.parquet")
    table[40:].to_parquet(tmp_path / "b.parquet")
    source = load_source(tmp_path / "a.parquet", groups="ward", test=tmp_path / "b.parquet")
    found = ch.ClassBiasForecaster().fit(source, X_val=source.test_source)
    expected = ch.ClassBiasForecaster().fit(
        X[:40], Y[:40], X[40:], Y[40:], groups=groups[:40], groups_val=groups[40:]
    )
    assert_allclose(found.proba_, expected.proba_)
    assert_allclose(found.transform(source.test_source), expected.transform(X[40:]))
    suspects = ch.suspect_labels(X[:40], Y[:40], groups=groups[:40])
    assert_allclose(ch.suspect_labels(source)["suspicion"], suspects["suspicion"])


@pytest.mark.parametrize("kind", ["table", "texts", "pictures"])
def test_hub_rows_without_a_label_are_left_out(kind):
    columns = {
        "table": lambda: dict(zip("abcd", X.T, strict=True)),
        "texts": lambda: {"text": texts(60)[0]},
        "pictures": lambda: {"image": photos(60)[0]},
    }[kind]()
    rows, groups = np.flatnonzero(np.arange(60) % 7), np.arange(60) // 2
    data = datasets.Dataset.from_dict(columns | {"label": np.where(np.arange(60) % 7, Y, -1)})
    data = data.cast_column("label", datasets.ClassLabel(names=["x", "y", "z"]))
    found = ch.ClassBiasForecaster().fit(data, groups=groups)
    expected = ch.ClassBiasForecaster().fit(data.select(rows), groups=groups[rows])
    assert found.classes_.tolist() == ["x", "y", "z"]
    assert_allclose(found.proba_, expected.proba_)
    assert len(found.transform(data)) == 60
    assert_array_equal(ch.analyze(data, ensemble=None).samples.index, rows)
    suspects = ch.suspect_labels(data, groups=groups, proba=0.1 + 0.7 * np.eye(3)[Y])
    assert_array_equal(suspects.index.sort_values(), rows)


def test_a_hub_feature_named_like_labels_is_kept_unless_it_restates_them():
    columns = {"a": X[:, 0], "label_width": X[:, 1], "label_text": Y.astype(str), "label": Y}
    data = datasets.Dataset.from_dict(columns)
    forecast = ch.ClassBiasForecaster().fit(data)
    assert forecast.feature_names_in_.tolist() == ["a", "label_width"]
    assert_allclose(forecast.transform(data.select([4])), forecast.transform(data)[[4]])


def test_a_few_hub_texts_are_not_joined_to_their_labels():
    rows, y = texts(60)
    data = datasets.Dataset.from_dict({"text": rows, "label_text": y, "label": y})
    forecast = ch.ClassBiasForecaster().fit(data.select(range(50)))
    assert_allclose(forecast.transform(data.select([55])), forecast.transform([rows[55]]))


def test_a_sampler_returns_the_rows_and_labels_of_a_data_set():
    pruner = ch.HardnessPruner()
    rows, labels = pruner.fit_resample(datasets.Dataset.from_dict({"vector": X, "label": Y}))
    assert_array_equal(rows, X[pruner.sample_indices_])
    assert_array_equal(labels, Y[pruner.sample_indices_])
