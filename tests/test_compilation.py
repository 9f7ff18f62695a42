"""The kernels on other processors and for the H100, and the cache. Each needs a new process."""

import os
import platform
import subprocess
import sys

import pytest
from helpers import QUICK, TESTS, process

AVX2 = "+avx,+avx2,+fma,+sse4.2,+bmi2"


def python(*words, **environment):
    env = {name: value for name, value in (os.environ | environment).items() if value is not None}
    arguments = [sys.executable, *map(str, words)]
    done = subprocess.run(arguments, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="x86 targets")
@pytest.mark.parametrize(("name", "features", "lanes"), [("haswell", AVX2, 8), ("generic", "", 4)])
def test_the_kernel_is_right_on_narrower_vectors(name, features, lanes):
    target = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    script = "from uci_dropout.engines.cpu.jit import LANES; print(LANES)"
    assert python("-c", script, **target) == f"{lanes}\n"
    files = TESTS / "test_engines.py", TESTS / "test_randomness.py"
    chosen = "fused or neighbours or sfc64 or denormal"
    assert " passed" in python("-m", "pytest", "-q", *files, "-k", chosen, **target)


def test_compilation_is_announced_once_and_needs_no_torch(tmp_path):
    env = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "numba"), "PYTHONPROFILEIMPORTTIME": "1"}
    first, second = (
        process("--dir", "boston", "--splits", split, *QUICK, env=env).communicate()[1]
        for split in (0, 1)
    )
    assert first.count("Compiling") == 1
    assert "Compiling" not in second
    imported = {line.split()[-1] for line in second.splitlines() if line.startswith("import time")}
    assert "numba" in imported
    assert not imported & {"torch", "sklearn", "pandas", "matplotlib"}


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
