"""Neural networks with their training recipes. Importing this loads torch."""

from ._classifier import NetClassifier
from ._modules import MLP, LeNet, ResNet56
from ._recipes import RecipeNet, lenet, mlp, resnet56

__all__ = ["MLP", "LeNet", "NetClassifier", "RecipeNet", "ResNet56", "lenet", "mlp", "resnet56"]
