"""Make any skorch net fit to be a member of an ensemble."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import check_random_state
from skorch import NeuralNetBinaryClassifier
from skorch.dataset import Dataset
from torch import nn
from torch.utils.data import DataLoader

from .._device import gpu_count, resolve_device
from .._validation import Floats, Rows, check_numbers, encode_known_labels
from ._batches import Batches, Table
from ._guard import with_guard
from ._recipes import RecipeNet


class NetClassifier(ClassifierMixin, BaseEstimator):
    """A seeded copy of a skorch net, with the defaults that would distort class bias replaced.

    Batches are shuffled. No rows are held out unless a callback watches a validation score. A
    module instance gets new weights, except where they are frozen. A module that returns logits
    gets cross-entropy in place of `NLLLoss`. Ctrl-C and divergence raise.

    Parameters
    ----------
    net : skorch.NeuralNet
        The net to copy.
    classes : ndarray of shape (n_classes,)
        The labels in the order of the output units. A weighted loss keeps the sorted order.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
        Where to train and predict. Between calls the weights rest on the CPU.
    random_state : int, RandomState instance or None, default=None
        Seeds the weights, the batch order and dropout.

    Attributes
    ----------
    net_ : skorch.NeuralNet
        The trained net. Its outputs are positions in `classes_`.
    classes_ : ndarray of shape (n_classes,)
        The label of each output unit.
    """

    predicts_most_probable = True

    def __init__(
        self, net: Any, classes: NDArray[Any], *, device: str = "auto", random_state: Any = None
    ) -> None:
        self.net = net
        self.classes = classes
        self.device = device
        self.random_state = random_state

    def fit(self, X: Rows, y: ArrayLike) -> Self:
        """Train a copy of the net."""
        device = resolve_device(self.device)
        net = clone(self.net).set_params(device=device, verbose=0)
        self.classes_ = np.sort(self.classes) if _ties_units_to_labels(net) else self.classes
        codes = encode_known_labels(y, X.shape[0], self.classes_)
        with _seeded(check_random_state(self.random_state).randint(2**31 - 1), device):
            if isinstance(net, RecipeNet):
                net.set_params(classes=np.arange(len(self.classes_)), warm_start=False)
            else:
                _mend_defaults(net, X)
                X = _cast_for(net, X)
            is_binary = isinstance(net, NeuralNetBinaryClassifier)
            net.fit(X, codes.astype(np.float32 if is_binary else np.int64))
        net.optimizer_.state.clear()
        net.optimizer_.zero_grad()
        self.net_ = _move(net, "cpu")
        return self

    def predict_proba(self, X: Rows) -> Floats:
        """Return the probability of each of `classes_`."""
        net = self.net_
        try:
            _move(net, resolve_device(self.device if gpu_count() else "cpu"))
            proba = net.predict_proba(X if isinstance(net, RecipeNet) else _cast_for(net, X))
        finally:
            _move(net, "cpu")
        proba = proba[:, : len(self.classes_)].astype(np.float64) + np.finfo(np.float64).tiny
        return proba / proba.sum(axis=1, keepdims=True)

    def predict(self, X: Rows) -> NDArray[Any]:
        """Return the most probable label."""
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


@contextmanager
def _seeded(seed: int, device: str) -> Iterator[None]:
    """Seed torch for a while, and leave the caller's random state as it was."""
    gpus = [] if device == "cpu" else range(gpu_count())
    with torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed_all(seed)
        yield


def _move(net: Any, device: str) -> Any:
    net.device = device
    net.module_.to(device)
    net.criterion_.to(device)
    return net


def _ties_units_to_labels(net: Any) -> bool:
    """Whether the user may have given some output unit a meaning, as class weights do."""
    plain = (nn.NLLLoss, nn.CrossEntropyLoss, nn.BCEWithLogitsLoss)
    return net.criterion not in plain or any(
        "weight" in name or name == "ignore_index" for name in net.get_params_for("criterion")
    )


def _mend_defaults(net: Any, X: Rows) -> None:
    """Replace what skorch does by default, and initialise the net."""
    callbacks = with_guard(net)
    watched = [str(getattr(c[1] if isinstance(c, tuple) else c, "monitor", "")) for c in callbacks]
    if not any("valid" in name for name in watched):
        net.set_params(train_split=None)
    loader_options = {*net.get_params_for("iterator_train"), *net.get_params_for("iterator_valid")}
    if net.iterator_train is DataLoader and not loader_options & {"sampler", "batch_sampler"}:
        net.set_params(iterator_train__shuffle=True)
    is_plain = net.iterator_train is net.iterator_valid is DataLoader and net.dataset is Dataset
    if is_plain and loader_options <= {"shuffle", "batch_size"}:
        net.set_params(dataset=Table, iterator_train=Batches, iterator_valid=Batches)
    if isinstance(net.module, nn.Module):
        _renew_weights(net.module)
    net.set_params(callbacks=callbacks, warm_start=True).initialize()
    if net.criterion is nn.NLLLoss and _returns_logits(net, _cast_for(net, X[:2])):
        net.set_params(criterion=nn.CrossEntropyLoss)


def _renew_weights(module: nn.Module) -> None:
    for layer in module.modules():
        is_trained = all(weight.requires_grad for weight in layer.parameters())
        if is_trained and callable(reset := getattr(layer, "reset_parameters", None)):
            reset()


def _returns_logits(net: Any, X: Rows) -> bool:
    # A callback may size the module later. If the rows really do not fit, training will say so.
    with suppress(RuntimeError):
        output = net.forward(X)
        output = output[0] if isinstance(output, tuple) else output
        return bool(output.min() < 0 or (output.sum(dim=1) - 1).abs().max() > 1e-3)
    return False


def _cast_for(net: Any, X: Rows) -> Rows:
    """Give `X` the number type of the net's weights. Integers stay if it looks up embeddings."""
    rows = check_numbers(X)
    if not sparse.issparse(rows):
        rows = rows.reshape(np.shape(X))
        has_embedding = any(isinstance(layer, nn.Embedding) for layer in net.module_.modules())
        if has_embedding and np.asarray(X).dtype.kind in "iu":
            return np.asarray(X, np.int64)
    is_double = next(net.module_.parameters()).dtype == torch.float64
    return rows.astype(np.float64 if is_double else np.float32, copy=False)
