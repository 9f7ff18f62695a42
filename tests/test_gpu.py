"""What can be checked of the GPU paths without one. experiments/gpu_check.py does the rest."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import make_fit

from uci_dropout import InputError
from uci_dropout.engines import choice
from uci_dropout.engines.contract import Optimizer, ignore
from uci_dropout.engines.torch.engine import TorchEngine
from uci_dropout.execution.jobs import NetworkJob
from uci_dropout.execution.workers import Needs, Workers
from uci_dropout.rules import RULES

TritonEngine = pytest.importorskip("uci_dropout.engines.gpu.engine").TritonEngine


@pytest.mark.parametrize(
    ("sizes", "rows", "batch_size"),
    [((13, 50, 1), 150, 128), ((1, 1, 1), 5, 2), ((32, 128, 1), 60, 45)],
)
def test_the_kernels_match_the_torch_engine(sizes, rows, batch_size, monkeypatch):
    # So that training takes two launches.
    monkeypatch.setattr("uci_dropout.engines.torch.stack.MOST_STEPS_PER_SEGMENT", 4)
    optimizers = [Optimizer(RULES["adams"], {"eta": eta}) for eta in (1, 2)]
    fits = [
        make_fit(sizes, rows, batch_size, 3, (0.1, 0.3 * seed), seed=seed, optimizer=optimizer)
        for seed, optimizer in enumerate(optimizers)
    ]
    trained = (kind("cpu").train(fits, ignore) for kind in (TritonEngine, TorchEngine))
    for ours, theirs in zip(*trained, strict=True):
        np.testing.assert_allclose(ours.weights, theirs.weights, atol=2e-5)
        np.testing.assert_allclose(ours.losses, theirs.losses, rtol=1e-4)
    arguments = fits[1].network, theirs.weights, 130, (0,)
    samplers = (kind("cpu").sampler(*arguments) for kind in (TritonEngine, TorchEngine))
    ours, theirs = (next(sampler(fits[1].x[:70])) for sampler in samplers)
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_cuda_without_a_gpu_is_one_line(refused):
    assert "finds none" in refused("--dir", "boston", "--device", "cuda")


@pytest.fixture
def two_h100s(monkeypatch):
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (9, 0))


def test_the_choice_of_engine_and_device(two_h100s):
    naval = make_fit((16, 50, 1), 8592, 128, epochs=4000)
    assert choice.choose("auto", "auto", [[naval] * 240], 16) == (TritonEngine("cuda:0"),)
    assert choice.choose("auto", "auto", [[replace(naval, epochs=40)] * 240], 16)[0].device == "cpu"
    assert choice.choose("auto", "auto", [[naval]], 16)[0].device == "cpu"
    deep = [[naval] * 239 + [make_fit((16, 50, 50, 1), 8592, 128, epochs=4000)]]
    assert choice.choose("auto", "auto", deep, 2)[0].device == "cpu"
    assert choice.choose("auto", "cuda:0,cuda:1", deep, 2) == (
        TorchEngine("cuda:0"),
        TorchEngine("cuda:1"),
    )
    with pytest.raises(InputError, match="one hidden layer"):
        choice.choose("fused", "cuda", deep, 2)
    with pytest.raises(InputError, match="no cuda:2"):
        choice.choose("auto", "cuda:2", deep, 2)


def test_each_gpu_gets_whole_splits_in_a_thread():
    engines = TorchEngine("cuda:0"), TorchEngine("cuda:1")
    workers = Workers.of(engines, 16, Needs(holds_gil=True), on_cluster=False)
    fits = [make_fit(seed=split) for split in range(5)]
    groups = workers._groups(
        [NetworkJob(replace(fit), None, None) for fit in fits for _ in range(3)]
    )
    assert workers.backend == "threading"
    assert [[job.fit.seed[0] for job in group[::3]] for group in groups] == [[0, 2, 4], [1, 3]]
