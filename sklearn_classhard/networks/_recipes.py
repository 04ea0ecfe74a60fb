"""The architectures, and the recipe that trains each.

An architecture sizes itself to the shape of one sample, and returns logits.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import prod
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from .._training import stored_as
from .._training.nets import CosineSchedule, RecipeNet


@stored_as("MLP")
class MLP(nn.Sequential):
    """Fully connected layers with ReLU."""

    takes_images = False

    def __init__(
        self, input_shape: Sequence[int], n_classes: int, hidden_layer_sizes: Sequence[int] = (128,)
    ) -> None:
        widths = [prod(input_shape), *hidden_layer_sizes]
        hidden = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
        super().__init__(*hidden, nn.Linear(widths[-1], n_classes))


@stored_as("LeNet")
class LeNet(nn.Sequential):
    """Two 5x5 convolutions of 20 and 50 channels, each max-pooled, then 500 hidden units."""

    takes_images = True

    def __init__(self, input_shape: Sequence[int], n_classes: int) -> None:
        channels, *sides = input_shape
        if min(sides) < 4:
            raise ValueError(f"LeNet needs images of at least 4 x 4 pixels; got {tuple(sides)}.")
        padding = 2 if min(sides) < 16 else 0  # a smaller image would shrink to nothing
        for _ in range(2):
            sides = [(side + 2 * padding - 4) // 2 for side in sides]
        # ReLU and max-pooling commute, and pooling first leaves ReLU a quarter of the work.
        super().__init__(
            nn.Conv2d(channels, 20, 5, padding=padding),
            nn.MaxPool2d(2),
            nn.ReLU(),
            nn.Conv2d(20, 50, 5, padding=padding),
            nn.MaxPool2d(2),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(50 * prod(sides), 500),
            nn.ReLU(),
            nn.Linear(500, n_classes),
        )


@stored_as("ResNet56")
class ResNet56(nn.Sequential):
    """The 56-layer residual network for CIFAR of He et al. (2016)."""

    takes_images = True

    def __init__(self, input_shape: Sequence[int], n_classes: int) -> None:
        widths = [16] + [width for width in (16, 32, 64) for _ in range(9)]
        super().__init__(
            _convolution(input_shape[0], 16, stride=1),
            nn.ReLU(),
            *(_ResidualBlock(*pair) for pair in pairwise(widths)),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(64, n_classes),
        )


class _ResidualBlock(nn.Module):
    """Two convolutions beside a shortcut that has no parameters."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.added_channels = out_channels - in_channels
        self.body = nn.Sequential(
            _convolution(in_channels, out_channels, stride=2 if self.added_channels else 1),
            nn.ReLU(),
            _convolution(out_channels, out_channels, stride=1),
        )

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        shortcut = images
        if self.added_channels:
            shortcut = functional.pad(images[:, :, ::2, ::2], (0, 0, 0, 0, 0, self.added_channels))
        return functional.relu(self.body(images) + shortcut)


def _convolution(in_channels: int, out_channels: int, stride: int) -> nn.Module:
    convolution = nn.Conv2d(in_channels, out_channels, 3, stride, padding=1, bias=False)
    nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
    return nn.Sequential(convolution, nn.BatchNorm2d(out_channels))


def mlp(**params: Any) -> RecipeNet:
    """Make a perceptron with 128 hidden units, for any numeric rows.

    It trains for 20 epochs with Adam at a rate of 0.005 on a cosine schedule. The batch size suits
    the number of rows.

    Parameters
    ----------
    **params
        skorch parameters to change, such as ``module__hidden_layer_sizes=(256, 256)``.

    Returns
    -------
    net : skorch.NeuralNetClassifier
        An untrained net that sizes itself to the data and standardises its input.

    See Also
    --------
    lenet : A small convolutional network for images.
    resnet56 : A deep residual network for images.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> mlp().fit(X, y).score(X, y) > 0.9
    True
    """
    recipe: dict[str, Any] = {
        "lr": 0.005,
        "max_epochs": 20,
        "batch_size": "auto",
        "callbacks": [_cosine()],
    }
    return RecipeNet(MLP, **(recipe | params))


def lenet(**params: Any) -> RecipeNet:
    """Make the paper's LeNet, a small convolutional network for images.

    It trains for 10 epochs with Adam at a rate of 0.001, in batches of 32.

    Parameters
    ----------
    **params
        skorch parameters to change. ``optimizer=torch.optim.SGD`` follows the paper's text
        rather than its code. `image_shape` gives the shape of the image in a flat row.

    Returns
    -------
    net : skorch.NeuralNetClassifier
        An untrained net that sizes itself to the data and standardises its input.

    See Also
    --------
    mlp : A perceptron for any numeric rows.
    resnet56 : A deeper network for images.

    References
    ----------
    Y. LeCun, L. Bottou, Y. Bengio and P. Haffner, "Gradient-Based Learning Applied to Document
    Recognition", Proceedings of the IEEE, 1998.
    """
    recipe: dict[str, Any] = {"lr": 0.001, "max_epochs": 10, "batch_size": 32}
    return RecipeNet(LeNet, **(recipe | params))


def resnet56(**params: Any) -> RecipeNet:
    """Make the paper's ResNet-56, a deep residual network for images.

    It trains for 100 epochs with Adam at a rate of 0.01 on a cosine schedule, with a weight decay
    of 1e-4, in batches of 32. The images are not augmented.

    Parameters
    ----------
    **params
        skorch parameters to change. `image_shape` gives the shape of the image in a flat row, and
        ``mixed_precision=False`` keeps an ensemble from training in bfloat16.

    Returns
    -------
    net : skorch.NeuralNetClassifier
        An untrained net that sizes itself to the data and standardises its input.

    See Also
    --------
    mlp : A perceptron for any numeric rows.
    lenet : A much smaller network for images.

    References
    ----------
    K. He, X. Zhang, S. Ren and J. Sun, "Deep Residual Learning for Image Recognition", CVPR, 2016.
    """
    recipe: dict[str, Any] = {
        "lr": 0.01,
        "optimizer__weight_decay": 1e-4,
        "max_epochs": 100,
        "batch_size": 32,
        "callbacks": [_cosine()],
        "mixed_precision": True,
    }
    return RecipeNet(ResNet56, **(recipe | params))


def _cosine() -> tuple[str, CosineSchedule]:
    return "schedule", CosineSchedule(torch.optim.lr_scheduler.CosineAnnealingLR)
