"""Which engine runs a list of fits, and on which devices."""

import importlib.util
import math
import re
import shutil
from collections.abc import Sequence
from itertools import chain

from uci_dropout.engines.contract import Engine, FitSpec
from uci_dropout.errors import InputError, require_choice

ENGINES = ("auto", "fused", "torch")

# Measured on an H100 and its host; see docs/gpu.md.
GPU_START_SECONDS = 10
GPU_STEP_SECONDS = 12e-6
GPU_NETWORKS_AT_ONCE = 264
CORE_WORK_PER_SECOND = 5e10


def choose(
    engine: str, device: str, rounds: Sequence[Sequence[FitSpec]], cores: int
) -> tuple[Engine, ...]:
    """One engine for each device. `rounds` has the fits of each call to `train` that is to come."""
    require_choice("engine", engine, ENGINES)
    obstacles = map(_obstacle_to_triton, dict.fromkeys(chain(*rounds)))
    obstacle = next(filter(None, obstacles), None) if any(rounds) else "it trains no networks"
    if device == "auto":
        worth_it = engine != "torch" and not obstacle and _gpu_is_faster(rounds, cores)
        device = "cuda" if worth_it and _has_measured_gpu() else "cpu"
    if device == "cpu":
        return (_cpu_engine(engine),)
    gpus = _gpus(device)
    if engine == "fused" and obstacle:
        raise InputError(f"the fused GPU engine cannot run this: {obstacle}. Use --engine auto")
    if engine == "torch" or obstacle:
        from uci_dropout.engines.torch.engine import TorchEngine

        return tuple(map(TorchEngine, gpus))
    from uci_dropout.engines.gpu.engine import TritonEngine

    return tuple(map(TritonEngine, gpus))


def _cpu_engine(engine: str) -> Engine:
    if engine == "torch":
        from uci_dropout.engines.torch.engine import TorchEngine

        return TorchEngine("cpu")
    from uci_dropout.engines.cpu.engine import FusedEngine

    return FusedEngine()


def _gpus(device: str) -> list[str]:
    names = [name.strip() for name in device.split(",")]
    if not all(re.fullmatch(r"cuda(:\d+)?", name) for name in names):
        raise InputError(
            f"unknown device {device!r}; choose auto, cpu, cuda, or GPUs such as cuda:0,cuda:1"
        )
    import torch

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if not count:
        raise InputError(f"--device {device} needs a GPU, and torch {torch.__version__} finds none")
    numbers = [int(name.partition(":")[2] or 0) for name in names]
    if max(numbers) >= count:
        raise InputError(f"there is no cuda:{max(numbers)}; the last GPU is cuda:{count - 1}")
    return [f"cuda:{number}" for number in numbers]


def _obstacle_to_triton(fit: FitSpec) -> str | None:
    features, *hidden, outputs = fit.network.sizes
    if not fit.optimizer.is_rule:
        return "it has no swarm and no plug-in optimizers"
    if len(hidden) != 1 or outputs != 1 or fit.network.activation != "relu":
        return "it needs one hidden layer of ReLUs and one output"
    if features > 32 or hidden[0] > 128:
        return "it holds at most 32 features and 128 units"
    if fit.optimizer.rule.is_noisy:
        return "it draws no noise for each parameter"
    if fit.snapshots:
        return "it takes no snapshots"
    if importlib.util.find_spec("triton") is None:
        return "Triton is not installed"
    return None


def _gpu_is_faster(rounds: Sequence[Sequence[FitSpec]], cores: int) -> bool:
    work_per_core = sum(sum(fit.work for fit in fits) / min(len(fits), cores) for fits in rounds)
    steps = sum(
        max(fit.epochs * len(fit.x) / min(128, fit.batch_size) for fit in fits)
        * math.ceil(len(fits) / GPU_NETWORKS_AT_ONCE)
        for fits in rounds
    )
    return GPU_START_SECONDS + steps * GPU_STEP_SECONDS < work_per_core / CORE_WORK_PER_SECOND


def _has_measured_gpu() -> bool:
    if not shutil.which("nvidia-smi"):  # no driver, so spare the second that importing torch takes
        return False
    import torch

    return torch.cuda.is_available() and torch.cuda.get_device_capability(0) == (9, 0)
