"""Decide how a net's members train. Nothing is timed, so a seed always gives the same result."""

import warnings
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import torch
from skorch import NeuralNet, NeuralNetClassifier
from skorch.callbacks import LRScheduler
from torch import nn, optim
from torch.utils.flop_counter import FlopCounterMode

from ._batches import Batches, Table
from ._guard import user_callbacks
from ._recipes import CosineSchedule, RecipeNet
from ._seeding import seeded
from ._stack import Stack

# These treat each weight by itself, so that stacking cannot couple the members.
_ELEMENTWISE = (
    optim.SGD, optim.Adam, optim.AdamW, optim.Adamax, optim.RAdam, optim.RMSprop, optim.Adagrad,
    optim.Adadelta,
)  # fmt: skip
# On a CPU, stacking saves only the overhead of a step, and a larger step than this has little.
_CPU_STEP_FLOPS = 2e8
_CPU_GROUP_BYTES = 2**28
_LARGEST_GROUP = 128


@dataclass(frozen=True)
class Plan:
    """How members train."""

    is_plain: bool = False  # a GroupNet can stand in for the net
    is_stacked: bool = False
    is_graphed: bool = False
    group_size: int = 1


def make_plan(first: Any, second: Any, batch: torch.Tensor, devices: list[str]) -> Plan:
    """Try two built members on a `batch` of the usual size."""
    with seeded(0, "cpu"):
        if not (_is_plain(first) and _is_pure(first.module_.train(), batch)):
            return Plan()
        modules = [deepcopy(net.module_).train() for net in (first, second)]
        flops, n_bytes = _step_cost(modules[0], batch)
        if "cpu" in devices:
            budget = _CPU_GROUP_BYTES if flops <= _CPU_STEP_FLOPS else 0
        else:
            budget = min(torch.cuda.get_device_properties(d).total_memory for d in devices) // 2
        group_size = min(budget // n_bytes, _LARGEST_GROUP)
        if group_size < 2 or not _stacks_faithfully(modules, deepcopy(first.criterion_), batch):
            return Plan(is_plain=True)
    # A user's own `forward` may do what a graph cannot replay.
    is_known = all(
        type(layer).__module__.startswith(("torch.nn.", f"{__package__}."))
        for layer in [*modules[0].modules(), first.criterion_]
    )
    return Plan(True, True, is_known and "cpu" not in devices, group_size)


def _is_plain(net: Any) -> bool:
    """Whether the net does nothing but step through shuffled batches on a fixed schedule."""
    return (
        type(net) in (NeuralNet, NeuralNetClassifier, RecipeNet)
        and (net.dataset, net.iterator_train) == (Table, Batches)
        and net.get_params_for("iterator_train").get("shuffle", False)
        and not (net.train_split or net.compile or list(net.criterion_.parameters()))
        and net.optimizer in _ELEMENTWISE
        and "param_groups" not in net.get_params_for("optimizer")
        and not net.get_params_for("callbacks")
        and all(
            type(callback) in (LRScheduler, CosineSchedule)
            and "Plateau" not in str(callback.policy)
            for callback in user_callbacks(net)
        )
    )


def _is_pure(module: nn.Module, batch: torch.Tensor) -> bool:
    """Whether a module returns one tensor, and keeps no state that a copy of its tensors lacks."""

    def attributes() -> list[Any]:
        values = [v for layer in module.modules() for v in vars(layer).values()]
        sizes = [len(value) for value in values if isinstance(value, list | dict)]
        return [sum(sizes), *values, *module.buffers()]

    before, output, after = attributes(), module(batch), attributes()
    return (
        isinstance(output, torch.Tensor)
        and (len(before), before[0]) == (len(after), after[0])
        and all(old is new for old, new in zip(before[1:], after[1:], strict=True))
        and not any(w._backward_hooks or w._post_accumulate_grad_hooks for w in module.parameters())
    )


def _step_cost(module: nn.Module, batch: torch.Tensor) -> tuple[float, int]:
    """Estimate the arithmetic and the memory of one member's training step."""
    saved = [batch.nbytes]

    def note_size(tensor: torch.Tensor) -> torch.Tensor:
        saved.append(tensor.nbytes)
        return tensor

    with (
        FlopCounterMode(display=False) as counter,
        torch.autograd.graph.saved_tensors_hooks(note_size, lambda tensor: tensor),
    ):
        deepcopy(module)(batch)
    # Backward costs two forwards. Each weight has a gradient and, in Adam, two moments.
    n_bytes = 2 * sum(saved) + 4 * sum(weight.nbytes for weight in module.parameters())
    return 3 * counter.get_total_flops(), n_bytes


def _stacks_faithfully(modules: list[nn.Module], criterion: Any, batch: torch.Tensor) -> bool:
    """Whether a stack computes what its members do. Dropout, for one, makes `vmap` raise."""
    with suppress(RuntimeError, ValueError, TypeError, UserWarning), warnings.catch_warnings():
        warnings.filterwarnings("error", "There is a performance drop")  # vmap would only loop
        stack = Stack(modules)
        outputs = stack(torch.stack([batch, batch]))
        targets = torch.zeros(outputs.shape[:2], dtype=torch.int64)
        stack.each(criterion, outputs, targets).sum().backward()
        expected = torch.stack([module(batch) for module in modules])
        return bool((outputs - expected).abs().max() <= 1e-3 * expected.abs().max())
    return False
