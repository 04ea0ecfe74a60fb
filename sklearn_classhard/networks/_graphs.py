"""Replay a training step as a CUDA graph, which saves launching its kernels one by one."""

from collections import Counter
from collections.abc import Callable, Sequence
from threading import Lock

import torch

_WARM_UP_CALLS = 3
_ONE_CAPTURE_AT_A_TIME = Lock()


class GraphedStep:
    """Call `step`, which reads one tensor and leaves gradients on `weights`, through a graph.

    The first calls are real steps, run as usual, and serve as the warm-up that a capture needs.
    Only the shape seen most is captured, so an epoch's last batch runs as usual too.
    """

    def __init__(
        self, step: Callable[[torch.Tensor], None], weights: Sequence[torch.Tensor]
    ) -> None:
        self.step, self.weights = step, weights
        self.calls: Counter[torch.Size] = Counter()
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, argument: torch.Tensor) -> None:
        """Take one step."""
        self.calls[argument.shape] += 1
        if self.graph is None and self.calls[argument.shape] > _WARM_UP_CALLS:
            self._capture(argument)
        if self.graph is None or argument.shape != self.argument.shape:
            self.step(argument)
            return
        self.argument.copy_(argument)
        self.graph.replay()
        for weight, gradient in zip(self.weights, self.gradients, strict=True):
            weight.grad = gradient

    def _capture(self, argument: torch.Tensor) -> None:
        self.argument, graph = argument.clone(), torch.cuda.CUDAGraph()
        stream = torch.cuda.current_stream()
        with (
            _ONE_CAPTURE_AT_A_TIME,
            torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"),
        ):
            self.step(self.argument)
        self.graph, self.gradients = graph, [weight.grad for weight in self.weights]
