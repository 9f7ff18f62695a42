"""The kernels on other processors and for the H100, and the cache. Each needs a new process."""

import os
import platform
import signal
import subprocess
import sys
import time

import pytest
from helpers import QUICK, TESTS, in_the_foreground, process

from uci_dropout.engines.cpu.jit import LANES

AVX2 = "+avx,+avx2,+fma,+sse4.2,+bmi2"

MASKS = """
import numpy as np
from uci_dropout.engines.contract import FitSpec
from uci_dropout.engines.cpu.gradient import draw_batch, new_batches
from uci_dropout.engines.cpu.layers import mask_stride
from uci_dropout.engines.network import Network
rows = np.zeros((128 + 23, 1), "f")  # the last batch is 24 rows in eights, and 32 in sixteens
fit = FitSpec(rows, rows, Network((1, 70, 1), 0.3, 0.3), 0, epochs=2, batch_size=128, seed=(0,))
net, batches = new_batches(fit)
for batch in (0, 1, 0):
    draw_batch(net, batches, batch)
print(net.masks.tolist(), mask_stride(23))
from dataclasses import replace
from uci_dropout.engines.cpu.relaxation import RelaxedNetwork
relaxed = replace(fit, network=RelaxedNetwork((1, 70, 1), 0, 0, "relu", 0.0, 0.0))
print(new_batches(relaxed)[1].algorithm.words.shape)  # the random numbers of each step
"""
KERNEL_TESTS = f"""
import pytest
files = {[str(TESTS / name) for name in ("test_engines.py", "test_randomness.py")]}
raise SystemExit(pytest.main(["-q", *files, "-k", "fused or neighbours or sfc64 or denormal"]))
"""
# LLVM still compiles for this processor, and splits each wide vector over its registers.
AS_IF_AVX512 = """
from numba.core.registry import cpu_target
codegen = cpu_target.target_context.codegen()
*names, features = codegen.magic_tuple()
codegen.magic_tuple = lambda: (*names, features + ",+avx512f")
from uci_dropout.engines.cpu.jit import LANES
assert LANES == 16
"""


def python(*words, **environment):
    env = {name: value for name, value in (os.environ | environment).items() if value is not None}
    arguments = [sys.executable, *map(str, words)]
    done = subprocess.run(arguments, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="x86 targets")
@pytest.mark.parametrize(("name", "features", "lanes"), [("haswell", AVX2, 8), ("generic", "", 4)])
def test_the_kernel_is_right_on_narrower_vectors(name, features, lanes):
    if lanes >= LANES:
        pytest.skip("this processor's own vectors are no wider")
    target = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    script = "from uci_dropout.engines.cpu.jit import LANES; print(LANES)"
    assert python("-c", script, **target) == f"{lanes}\n"
    assert python("-c", MASKS, **target) == python("-c", MASKS)
    assert " passed" in python("-c", KERNEL_TESTS, **target)


@pytest.mark.skipif(LANES == 16, reason="every test runs them here")
def test_the_kernel_is_right_with_the_tiles_of_avx512():
    assert python("-c", AS_IF_AVX512 + MASKS) == python("-c", MASKS)
    assert " passed" in python("-c", AS_IF_AVX512 + KERNEL_TESTS)


@pytest.mark.oldest
def test_compilation_can_be_stopped_is_announced_once_and_survives_a_cut_cache(tmp_path):
    env = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "numba")}
    words = "--dir", "boston", *QUICK, "--splits"
    child = process(*words, 0, env=env, preexec_fn=in_the_foreground)
    assert "Compiling" in child.stderr.readline()
    time.sleep(1)
    child.send_signal(signal.SIGINT)
    assert (len(child.communicate()[1].strip().splitlines()), child.returncode) == (1, 130)

    assert process(*words, 0, env=env).communicate()[1].count("Compiling") == 1
    second = process(*words, 1, env=env | {"PYTHONPROFILEIMPORTTIME": "1"}).communicate()[1]
    assert "Compiling" not in second
    imported = {line.split()[-1] for line in second.splitlines() if line.startswith("import time")}
    assert "numba" in imported
    assert not imported & {"torch", "sklearn", "pandas", "matplotlib"}

    for pattern in ("*_draw_masks*.nbi", "*_mask_heads*.nbc"):
        (file,) = tmp_path.rglob(pattern)
        file.write_bytes(file.read_bytes()[:40])
    mended, again = (process(*words, split, env=env).communicate() for split in (2, 3))
    assert "RMSE" in mended[0]
    assert "Compiling" not in again[1]


def test_with_nowhere_to_cache_it_simply_compiles():
    script = """
import numba.core.caching as caching
def refuse(self): raise PermissionError
caching._CacheLocator.ensure_cache_path = refuse
from uci_dropout.engines.cpu.sampling import Network, draw_keep
print(draw_keep(Network((1, 1, 1), 0, 0), 3, (0,))[0].sum())
"""
    assert python("-c", script) == "3\n"


def test_each_processor_has_cache_files_of_its_own():
    script = "from uci_dropout.engines.cpu.gradient import draw_batch as f; print(f.__qualname__)"
    assert python("-c", script) != python("-c", script, NUMBA_CPU_NAME="generic")


def test_help_imports_no_numerical_library():
    env = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
    _, messages = process("run", "--help", env=env).communicate()
    assert "argparse" in messages
    assert "numpy" not in messages


def test_the_triton_kernels_compile_for_sm_90(tmp_path):
    pytest.importorskip("triton")
    output = python(
        TESTS / "compile_for_h100.py", TRITON_INTERPRET=None, TRITON_CACHE_DIR=str(tmp_path)
    )
    assert set(output.split()) == {"shuffle_kernel", "train_kernel", "sample_kernel"}
