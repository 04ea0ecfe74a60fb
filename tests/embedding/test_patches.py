import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import sklearn_classhard as ch

IMAGES = np.random.default_rng(0).integers(0, 256, (40, 14, 17, 3), np.uint8)


def embed(X, **params):
    return ch.PatchEmbedding(8, **params).fit_transform(X)


def test_equal_to_a_plain_convolution():
    fitted = ch.PatchEmbedding(8).fit(IMAGES)
    windows = sliding_window_view((IMAGES - IMAGES.mean()) / IMAGES.std(), (6, 6, 3), (1, 2, 3))
    patches = windows.reshape(40, 9, 12, -1)
    means, variances = patches.mean(axis=-1, keepdims=True), patches.var(axis=-1, keepdims=True)
    patches = np.concatenate([(patches - means) / np.sqrt(variances + 0.1), means], axis=-1)
    responses = (patches @ fitted.filters_).reshape(40, 3, 3, 3, 4, 8)
    assert responses.std() == pytest.approx(1, abs=0.05)
    sides = [(sign * responses - 1).clip(min=0).mean(axis=(2, 4)) for sign in (1, -1)]
    expected = np.sqrt(np.stack(sides, axis=3)).reshape(40, -1)
    expected /= expected.std(axis=0) + 0.1 * expected.std(axis=0).mean()
    assert_allclose(fitted.transform(IMAGES), expected, atol=2e-3)


def test_order_layout_units_and_batch_change_nothing():
    expected = embed(IMAGES)
    assert_array_equal(embed(IMAGES[::-1])[::-1], expected)
    assert_array_equal(embed(IMAGES.transpose(0, 3, 1, 2)), expected)
    assert_array_equal(embed(IMAGES.reshape(40, -1), image_shape=(14, 17, 3)), expected)
    assert_array_equal(ch.PatchEmbedding(8).fit(list(IMAGES)).transform(IMAGES[3:4]), expected[3:4])
    assert_allclose(embed(IMAGES / 255 - 40), expected, atol=5e-3)


def test_a_large_image_is_shrunk_by_averaging():
    small = IMAGES[:, :, :14]
    assert_allclose(
        embed(small.repeat(3, 1).repeat(3, 2), max_side=14).std(), embed(small).std(), 0.2
    )
    fitted = ch.PatchEmbedding(8, max_side=7).fit(small)
    swapped = small.reshape(40, 7, 2, 14, 3)[:, :, ::-1].reshape(small.shape)
    assert_allclose(fitted.transform(swapped), fitted.transform(small), atol=1e-3)


@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (1, 50), (8, 8, 1), (4, 90, 200), (300, 7)])
def test_any_size(shape):
    for images in (np.random.default_rng(0).random((5, *shape)), np.ones((1, *shape), bool)):
        features = embed(images)
        assert len(features) == len(images)
        assert np.isfinite(features).all()


def test_it_sees_texture_and_brightness_where_pixels_show_neither():
    rng, y = np.random.default_rng(0), np.arange(120) % 2
    stripes = np.sin(2 * np.arange(16) + rng.uniform(0, 7, (120, 1)))[:, None] * np.ones((16, 1))
    textures = np.where(y[:, None, None], stripes, stripes.mT) + rng.normal(size=(120, 16, 16))
    shades = rng.normal(size=(120, 16, 16)) + 2 * y[:, None, None]
    model = make_pipeline(ch.PatchEmbedding(32), RidgeClassifier())
    assert cross_val_score(RidgeClassifier(), textures.reshape(120, -1), y).mean() < 0.7
    assert min(cross_val_score(model, X, y).mean() for X in (textures, shades)) > 0.9


def test_it_takes_the_place_of_pca(digits):
    scorer = ch.ClassHardnessScorer({label: 1 - label / 100 for label in range(10)})
    pipe = make_pipeline(
        ch.PatchEmbedding(16), ch.MinDistanceRatio(), ch.HardnessPartitioner(), scorer
    )
    pipe.set_output(transform="pandas").fit(*digits)
    assert_array_equal(pipe[:2].transform(digits[0]).iloc[:, 0], pipe[1].hardness_)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.ones((5, 10)), "not square"),
        ([np.ones((4, 4)), np.ones((5, 4))], "differ in shape"),
        (np.full((3, 4, 4), np.nan), "NaN, first in row 0"),
        (np.ones((3, 2, 2, 2, 2)), "not images"),
    ],
)
def test_bad_images(X, message):
    with pytest.raises(ValueError, match=message):
        embed(X)
