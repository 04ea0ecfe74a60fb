import sys

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from torch import nn

import sklearn_classhard as ch

IMAGES = np.random.default_rng(0).random((9, 8, 8, 3), np.float32)
TENSOR = torch.from_numpy(IMAGES).permute(0, 3, 1, 2)


@pytest.fixture
def module():
    torch.manual_seed(0)
    body = [nn.Conv2d(3, 4, 3), nn.ReLU(inplace=True), nn.Dropout(), nn.Flatten()]
    return nn.Sequential(*body, nn.Linear(144, 5), nn.Tanh(), nn.Linear(5, 2))


@torch.no_grad()
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_any_layer_of_a_module(module, device):
    def embed(X=IMAGES, **params):
        return ch.NetworkEmbedding(module, batch_size=4, device=device, **params).fit_transform(X)

    maps = module[0](TENSOR)
    assert_allclose(embed(layer="0", grid=None), maps.flatten(1), atol=1e-3)
    assert_allclose(embed(layer="0", grid=1), maps.mean(dim=(2, 3)), atol=1e-3)
    found = embed()
    assert module.training
    assert_allclose(found, module.eval()[:-1](TENSOR), atol=1e-3)
    assert_array_equal(embed(TENSOR.numpy()), found)


def test_signals_keep_their_channels_and_a_headless_net_gives_its_output():
    signals = IMAGES[:, :2, :, 0]
    module = nn.Sequential(nn.Conv1d(2, 5, 3), nn.Flatten(), nn.Linear(30, 7), nn.LayerNorm(7))
    assert ch.NetworkEmbedding(module, "0").fit_transform(signals).shape == (9, 5)
    assert ch.NetworkEmbedding(module).fit_transform(signals).shape == (9, 7)


def test_an_ensemble_member_survives_cloning(digits):
    X, y = digits
    net = ch.networks.lenet(max_epochs=1)
    bias = ch.EnsembleClassBias(net, n_estimators=2, setting="full", random_state=0).fit(X, y)
    (member,) = bias.estimators_[1]
    logits = clone(ch.NetworkEmbedding(member, "body.9")).fit_transform(X)
    assert_array_equal(member.classes_[logits.argmax(axis=1)], member.predict(X))
    first = ch.NetworkEmbedding(bias.estimators_[0]).fit_transform(X)
    assert first.shape == (600, 500)
    for network in (bias, FrozenEstimator(bias)):
        assert_array_equal(clone(ch.NetworkEmbedding(network)).fit_transform(X), first)


def test_a_member_that_is_a_pipeline(digits):
    X, y = digits
    model = make_pipeline(PCA(5), ch.networks.mlp(max_epochs=1))
    bias = ch.EnsembleClassBias(model, n_estimators=1, setting="full").fit(X, y)
    assert ch.NetworkEmbedding(bias).fit_transform(X).shape == (600, 128)


def test_a_pretrained_model_gets_the_scaling_of_its_processor(tmp_path):
    transformers = pytest.importorskip("transformers")
    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[4, 6], depths=[1, 1])
    model = transformers.ResNetModel(config).eval()
    processor = transformers.ViTImageProcessor(
        size={"height": 8, "width": 8}, image_mean=[0.1, 0.2, 0.3]
    )
    model.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    pixels = (IMAGES * 256).astype(np.uint8)
    with torch.no_grad():
        expected = model(**processor(list(pixels), return_tensors="pt")).pooler_output.flatten(1)
    assert_allclose(ch.NetworkEmbedding(tmp_path).fit_transform(pixels), expected, atol=1e-5)
    grey = ch.NetworkEmbedding(str(tmp_path), "embedder", image_size=16)
    assert grey.fit_transform(pixels[..., 0]).shape == (9, 16)


def test_a_missing_extra_names_its_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[hub\]"'):
        ch.NetworkEmbedding("timm/resnet18.a1_in1k").fit(IMAGES)


def test_bad_networks_and_layers(module):
    with pytest.raises(ValueError, match="layer must be one of '0', '1'"):
        ch.NetworkEmbedding(module, "fc").fit(IMAGES)
    for network in (SVC(), ch.networks.mlp(), ch.EnsembleClassBias()):
        with pytest.raises(ValueError, match="holds no trained network"):
            ch.NetworkEmbedding(network).fit(IMAGES)
