"""Which of a net's weights are drawn for each member, and which carry the user's meaning."""

from typing import Any

import torch
from sklearn.base import clone
from skorch import NeuralNet, NeuralNetBinaryClassifier, NeuralNetClassifier
from torch import nn

from ._modules import MLP, LeNet, ResNet56
from ._recipes import RecipeNet
from ._seeding import seeded


@torch.no_grad()
def renew_weights(module: Any) -> None:
    """Draw a module instance's trainable weights anew. A class needs nothing."""
    if not isinstance(module, nn.Module):
        return
    weights = [w for w in module.parameters() if w.requires_grad and not nn.parameter.is_lazy(w)]
    before = [weight.clone() for weight in weights]
    for layer in resettable_layers(module):
        _reset_method(layer)()
    for weight, old in zip(weights, before, strict=True):
        # No layer knows how this one was drawn, but shuffling it keeps its distribution.
        if torch.equal(weight, old) and len(old.unique()) > max(2, old.numel() // 2):
            weight.copy_(old.ravel()[torch.randperm(old.numel())].view_as(old))


def resettable_layers(module: nn.Module) -> list[Any]:
    """Return the layers that can draw their weights anew and are not frozen, inner ones first."""
    return [
        layer
        for layer in reversed(list(module.modules()))
        if _reset_method(layer) and all(weight.requires_grad for weight in layer.parameters())
    ]


def outputs_are_alike(net: Any) -> bool:
    """Whether any output unit could serve any class, as with no class weights or trained head."""
    if (
        type(net) not in (NeuralNet, NeuralNetClassifier, NeuralNetBinaryClassifier, RecipeNet)
        or net.criterion not in (nn.NLLLoss, nn.CrossEntropyLoss, nn.BCEWithLogitsLoss)
        or set(net.get_params_for("criterion")) - {"label_smoothing", "reduction"}
    ):
        return False
    if isinstance(net, RecipeNet):
        return net.module in (MLP, LeNet, ResNet56)
    # Whatever varies within a tensor, but not with the seed, was put there on purpose.
    pairs = zip(_initial_state(net, 0), _initial_state(net, 1), strict=True)
    return not any(torch.equal(a, b) and len(a.unique()) > 1 for a, b in pairs)


def _initial_state(net: Any, seed: int) -> list[torch.Tensor]:
    net = clone(net)
    with seeded(seed, "cpu"):
        renew_weights(net.module)
        module = net.initialized_instance(net.module, net.get_params_for("module"))
    tensors = [*module.parameters(), *module.buffers()]
    return [tensor for tensor in tensors if not nn.parameter.is_lazy(tensor)]


def _reset_method(layer: nn.Module) -> Any:
    # torch's attention layers have theirs under the second name.
    return getattr(layer, "reset_parameters", None) or getattr(layer, "_reset_parameters", None)
