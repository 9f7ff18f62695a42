"""Runs the Triton engine with each launch replaced by compiling for sm_90. Prints what compiled."""

from types import SimpleNamespace

import triton
from helpers import make_fit
from triton.backends.compiler import GPUTarget

from uci_dropout.engines.contract import Optimizer, ignore
from uci_dropout.engines.gpu.engine import TritonEngine
from uci_dropout.rules import RULES

launch = triton.JITFunction.run


def compile_only(kernel, *args, **options):
    compiled = launch(kernel, *args, **{**options, "warmup": True})
    assert compiled.asm["cubin"]
    assert ".target sm_90" in compiled.asm["ptx"]
    print(compiled.name)


triton.JITFunction.run = compile_only
triton.runtime.driver.set_active(
    SimpleNamespace(
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
    )
)
for name in ("adam", "adamcb", "rmsprop"):
    fit = make_fit((13, 50, 1), batch_size=128, optimizer=Optimizer(RULES[name]))
    (trained,) = TritonEngine("cpu").train([fit], ignore)
next(TritonEngine("cpu").sampler(fit.network, trained.weights, 100, fit.seed)(fit.x))
