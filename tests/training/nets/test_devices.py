"""What can be checked of the code for GPUs on a machine that has none."""

import numpy as np
import pytest
import torch
from skorch import NeuralNetClassifier
from torch.library import _scoped_library

from sklearn_classhard import EnsembleClassBias, networks
from sklearn_classhard._data import LabeledData
from sklearn_classhard._training import FoldPlan, _torch_trainer
from sklearn_classhard._training._model_trainer import _is_out_of_memory
from sklearn_classhard._training.nets import _classifier, _loop, _stacking
from sklearn_classhard._utils import all_devices, check_device, resolve_device
from sklearn_classhard.bias import _ensemble
from tests.meta_device import OneDevice
from tests.samples import blobs

IMAGES, LABELS = np.random.default_rng(0).random((8, 8, 8, 3)), np.arange(8) % 2


def start_loop(net, device, monkeypatch, *, is_stacked=True):
    """Return the loop in which two members, or else one, would train on `device`."""
    strategy = _stacking.Strategy(True, is_stacked, mixes_precision=net.mixed_precision is True)
    monkeypatch.setattr(_torch_trainer, "choose_strategy", lambda *args: strategy)
    plan = FoldPlan(LabeledData(IMAGES, LABELS), is_full=True)
    trainer = _torch_trainer.TorchTrainer(net, plan, "cpu", record=True)
    jobs = [plan.jobs(member, 0)[0] for member in range(1 + is_stacked)]
    return trainer._start_loop(jobs, [trainer._build(job) for job in jobs], device)


def take_step(loop):
    positions = torch.arange(4, device=loop.device).expand(len(loop.rows_), 4)
    loop._compute_gradients(positions)
    loop.optimizer_.step()
    loop.dynamics_.add(loop.statistics_, 1)


def test_a_stack_of_resnets_trains_under_cudas_autocast(monkeypatch):
    """Under vmap a convolution is `aten::convolution`, which only CUDA's autocast lowers."""
    lowered = []

    def convolve_in_bfloat16(images, weight, bias, *options):
        lowered.append(images.dtype)
        with torch.autocast("cpu", enabled=False):
            bias = None if bias is None else bias.bfloat16()
            return torch.convolution(images.bfloat16(), weight.bfloat16(), bias, *options)

    monkeypatch.setattr(_loop, "has_bfloat16", lambda device: True)
    loop = start_loop(networks.resnet56(), "cpu", monkeypatch)
    with _scoped_library("aten", "IMPL") as library:
        library.impl("convolution", convolve_in_bfloat16, "AutocastCPU")
        take_step(loop)
    assert lowered
    assert loop.loss_sums_.isfinite().all()


@pytest.mark.parametrize("is_stacked", [True, False])
@pytest.mark.parametrize(
    "net",
    [
        networks.mlp(optimizer__fused=False),  # the fused step has no kernel for this device
        networks.lenet(optimizer=torch.optim.SGD, criterion__weight=torch.ones(2)),
    ],
)
def test_a_training_step_stays_on_its_device(net, is_stacked, monkeypatch):
    loop = start_loop(net, "meta", monkeypatch, is_stacked=is_stacked)
    with OneDevice():
        take_step(loop)
    assert all(weight.grad.is_meta for weight in loop.module_.parameters())


def test_mixed_devices_would_be_caught():
    with pytest.raises(AssertionError, match="mixes devices"), OneDevice():
        torch.zeros(3, device="meta").gather(0, torch.arange(2))


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", True),
        ("DefaultCPUAllocator: not enough memory: you tried to allocate 8 bytes.", True),
        ("DefaultCPUAllocator: can't allocate memory: you tried to allocate 8 bytes.", True),
        ("CUDA error: an illegal memory access was encountered", False),
    ],
)
def test_a_lack_of_memory_is_recognised(message, expected):
    assert _is_out_of_memory(RuntimeError(message)) is expected


@pytest.mark.parametrize(("free", "budget"), [(1000, 500), (700, 500), (100, 120)])
def test_a_stack_fits_in_the_memory_that_is_free(free, budget, monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (free, 1000))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda device: 80)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda device: 30)
    assert _stacking._gpu_budget("cuda:0") == budget


def pretend(monkeypatch, kind, count):
    monkeypatch.setattr(getattr(torch, kind), "is_available", lambda: count > 0)
    monkeypatch.setattr(getattr(torch, kind), "device_count", lambda: count)


@pytest.mark.parametrize("usable", [[], ["cuda:1"]])
def test_auto_passes_over_cards_that_torch_cannot_use(usable, monkeypatch):
    def ones(size, device):
        if device not in usable:
            raise RuntimeError("CUDA error: no kernel image is available for execution")
        return torch.zeros(size)

    pretend(monkeypatch, "cuda", 2)
    monkeypatch.setattr(torch, "ones", ones)
    assert all_devices("auto") == [resolve_device("auto")] == (usable or ["cpu"])


def test_an_apple_gpu_is_used_only_when_asked_for(monkeypatch):
    pretend(monkeypatch, "cuda", 0)
    pretend(monkeypatch, "mps", 0)
    with pytest.raises(ValueError, match="torch finds 0 MPS devices"):
        check_device("mps")
    pretend(monkeypatch, "mps", 1)
    assert all_devices(torch.device("mps")) == ["mps"]
    assert all_devices("auto") == ["cpu"]
    assert _stacking.choose_strategy(None, None, None, ["mps"]) == _stacking.Strategy()


@pytest.mark.parametrize(
    ("own", "asked", "expected"),
    [
        ("mps", "auto", "mps"),
        ("mps", "cpu", "cpu"),
        ("cpu", "auto", "auto"),
        ("cuda:99", "auto", "auto"),
    ],
)
def test_auto_follows_the_nets_own_device(own, asked, expected, monkeypatch):
    def stop(estimator, plan, device, *args):
        raise LookupError(device)

    pretend(monkeypatch, "mps", 1)
    monkeypatch.setattr(_ensemble, "EnsembleTrainer", stop)
    net = NeuralNetClassifier(torch.nn.Linear(12, 3), device=own)
    with pytest.raises(LookupError, match=f"^{expected}$"):
        EnsembleClassBias(net, device=asked).fit(*blobs())


def test_a_recipe_needs_no_float64_on_a_device_without_it(monkeypatch):
    seen = set()

    def note(layer, inputs):
        seen.update(tensor.dtype for tensor in (*inputs, *layer.buffers(recurse=False)))

    monkeypatch.setattr(_classifier, "has_float64", lambda device: False)
    with torch.nn.modules.module.register_module_forward_pre_hook(note):
        EnsembleClassBias(networks.mlp(max_epochs=1), n_estimators=1, cv=2).fit(*blobs())
    assert torch.float64 not in seen
