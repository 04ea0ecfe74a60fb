import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter
from sklearn.base import clone
from skorch.callbacks import EpochScoring
from skorch.dataset import ValidSplit

from sklearn_classhard.exceptions import DivergenceError
from sklearn_classhard.networks import lenet, mlp, resnet56
from sklearn_classhard.networks._recipes import LeNet, ResNet56
from tests.samples import blobs


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


def smooth_images(n=12, side=16):
    noise = np.random.default_rng(0).normal(size=(n, side, side, 3))
    return gaussian_filter(noise, (0, 2, 2, 0)) * [1, 2, 3] + [0, 5, 9], np.arange(n) % 2


def test_architectures_have_the_published_sizes():
    def size(module):
        return sum(weight.numel() for weight in module.parameters())

    assert size(LeNet((1, 28, 28), 10)) == 520 + 25_050 + 400_500 + 5_010
    resnet = ResNet56((3, 32, 32), 10)
    assert size(resnet) == 853_018
    assert sum(isinstance(m, torch.nn.Conv2d | torch.nn.Linear) for m in resnet.modules()) == 56


def test_recipes_follow_the_paper():
    settings = [(n.optimizer, n.lr, n.max_epochs, n.batch_size) for n in (lenet(), resnet56())]
    assert settings == [(torch.optim.Adam, 0.001, 10, 32), (torch.optim.Adam, 0.01, 100, 32)]
    assert [recipe().mixed_precision for recipe in (mlp, lenet, resnet56)] == ["auto", "auto", True]
    rates = []
    record = EpochScoring(
        lambda net, X, y: rates.append(net.optimizer_.param_groups[0]["lr"]) or 0, on_train=True
    )
    net = resnet56()
    net.set_params(max_epochs=4, callbacks=[record, *net.callbacks]).fit(*smooth_images(4, 8))
    assert_allclose(rates, 0.005 * (1 + np.cos(np.pi * np.arange(4) / 4)))
    assert net.optimizer_.param_groups[0]["weight_decay"] == 1e-4


@pytest.mark.parametrize("net", [mlp(), lenet(), lenet(optimizer=torch.optim.SGD, lr=0.2)])
def test_learns_sorted_flat_rows_with_string_labels(net, digits):
    X, y = digits
    order = np.argsort(y)
    X, y = pd.DataFrame(X[order]), np.array(list("jihgfedcba"))[y[order]]
    fitted = clone(net).fit(X, y)
    assert fitted.score(X, y) > 0.9
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(X), fitted.predict(X))


@pytest.mark.parametrize("recipe", [lenet, resnet56])
def test_every_layout_of_the_same_images_gives_the_same_net(recipe):
    last, y = smooth_images()
    first = last.transpose(0, 3, 1, 2)
    outputs = []
    for X in (last, first, last.reshape(12, -1), first.reshape(12, -1)):
        torch.manual_seed(0)
        outputs.append(recipe(max_epochs=1, lr=0).fit(X, y).predict_proba(X))
    assert_allclose(outputs[1:], [outputs[0]] * 3, atol=1e-4)


def test_images_are_standardised_by_channel():
    X, y = smooth_images()
    found = lenet(max_epochs=1).fit(X, y).module_.standardize(torch.tensor(X.reshape(12, -1)))
    expected = (X - X.mean(axis=(0, 1, 2))) / X.std(axis=(0, 1, 2))
    assert_allclose(found.numpy(), expected.transpose(0, 3, 1, 2), atol=1e-5)


def test_flat_rows_that_are_not_square_need_a_shape():
    X, y = blobs(20, 35)
    with pytest.raises(ValueError, match="not square"):
        lenet().fit(X, y)
    assert lenet(image_shape=(5, 7), max_epochs=1).fit(X, y).predict(X).shape == (20,)


def test_refitting_sizes_the_net_anew():
    net = mlp(max_epochs=1).fit(*blobs())
    X, y = blobs(d=4)
    assert net.fit(X, y % 2).predict_proba(X).shape == (240, 2)
    assert len(net.partial_fit(X, y % 2).history) == 2


def test_a_validation_split_scores_string_labels():
    X, y = blobs()
    net = mlp(train_split=ValidSplit(4)).fit(X, np.array(list("xyz"))[y])
    assert net.history[-1, "valid_acc"] > 0.6


def test_divergence_raises():
    with pytest.raises(DivergenceError, match="epoch 1"):
        mlp(optimizer=torch.optim.SGD, lr=1e12).fit(*blobs())
