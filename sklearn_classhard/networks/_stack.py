"""Modules that run the members of a group on a batch each, and return their outputs stacked."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Self

import torch
from torch import nn
from torch.func import functional_call, vmap

_VECTOR = 32


class Stack(nn.Module):
    """Members of one architecture, with each weight stacked along a new first axis."""

    def __init__(self, members: Sequence[nn.Module]) -> None:
        super().__init__()
        self.template = [deepcopy(members[0])]  # in a list, so that its own weights do not count
        for layer in self.template[0].modules():
            if type(layer) is nn.Linear:
                layer.__class__ = _FeaturesFirstLinear
        self.weight_names = [name for name, _ in members[0].named_parameters()]
        self.buffer_names = [name for name, _ in members[0].named_buffers()]
        self.n_members, self.weights = len(members), nn.ParameterList()
        for copies in zip(*(member.parameters() for member in members), strict=True):
            # An optimiser rounds a tensor's last few cells differently if they do not fill a
            # vector. Spare rows take that place, or a member would depend on its group.
            size = copies[0].numel()
            spares = [torch.zeros_like(copies[0])] * (-(-_VECTOR // size) if size % _VECTOR else 0)
            stacked = torch.stack([*copies, *spares]).detach().contiguous()
            self.weights.append(nn.Parameter(stacked, copies[0].requires_grad))
        for i, copies in enumerate(zip(*(member.buffers() for member in members), strict=True)):
            self.register_buffer(f"buffer{i}", torch.stack(copies))

    def train(self, mode: bool = True) -> Self:
        """Switch every member to training or to evaluation."""
        self.template[0].train(mode)
        return super().train(mode)

    def forward(self, batches: torch.Tensor) -> torch.Tensor:
        """Run each member on its own batch."""
        (template,) = self.template
        return vmap(lambda state, X: functional_call(template, state, X))(self._state(), batches)

    @staticmethod
    def each(function: Callable[..., torch.Tensor], *stacked: torch.Tensor) -> torch.Tensor:
        """Apply `function` member by member."""
        return vmap(function)(*stacked)

    @torch.no_grad()
    def write_to(self, members: Sequence[nn.Module]) -> None:
        """Copy each member's present weights into its own module."""
        state = {name: tensor.cpu() for name, tensor in self._state().items()}
        for i, member in enumerate(members):
            for name, tensor in [*member.named_parameters(), *member.named_buffers()]:
                tensor.copy_(state[name][i])

    def _state(self) -> dict[str, torch.Tensor]:
        n = self.n_members
        tensors = [*(w if len(w) == n else w[:n] for w in self.weights), *self.buffers()]
        return dict(zip(self.weight_names + self.buffer_names, tensors, strict=True))


class Alone(nn.Module):
    """A group of one, for a module that cannot be stacked or gains nothing from it."""

    def __init__(self, members: Sequence[nn.Module]) -> None:
        super().__init__()
        (self.member,) = map(deepcopy, members)

    def forward(self, batches: torch.Tensor) -> torch.Tensor:
        """Run the member on its batch."""
        return self.member(batches[0])[None]

    @staticmethod
    def each(function: Callable[..., torch.Tensor], *stacked: torch.Tensor) -> torch.Tensor:
        """Apply `function` to the member's part of the arguments."""
        return function(*(tensor[0] for tensor in stacked))[None]

    def write_to(self, members: Sequence[nn.Module]) -> None:
        """Copy the present weights into the member's own module."""
        members[0].load_state_dict(self.member.state_dict())


class _FeaturesFirstLinear(nn.Linear):
    """The same product, transposed, so that kernels vectorise along the batch however few units.

    The weight's gradient then comes out in the weight's own layout too, which saves a copy.
    """

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        if rows.ndim != 2:
            return super().forward(rows)
        columns = self.weight @ rows.T
        return (columns if self.bias is None else columns.add_(self.bias[:, None])).T
