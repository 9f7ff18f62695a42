import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
os.environ["TRITON_INTERPRET"] = "1"  # before Triton is imported: its kernels then run on the CPU

_NAMED = os.environ.get("UCI_DROPOUT_DATA")
REFERENCE = Path(_NAMED or Path(__file__).parents[2] / "shared" / "UCI_Datasets").resolve()


@pytest.fixture(autouse=True)
def sealed(tmp_path, monkeypatch):
    """No test sees the user's data, cache or runs, or can download from anywhere but loopback."""
    monkeypatch.delenv("UCI_DROPOUT_DATA", raising=False)
    monkeypatch.setenv("UCI_DROPOUT_URL", "http://127.0.0.1:9")
    monkeypatch.setenv("UCI_DROPOUT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def reference():
    if not REFERENCE.is_dir():
        pytest.skip("needs a copy of the reference's UCI_Datasets")
    return REFERENCE


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder on a loopback server, which downloads then come from."""
    folder = tmp_path / "mirror"
    folder.mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    monkeypatch.setattr(SimpleHTTPRequestHandler, "log_message", lambda *args: None)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("UCI_DROPOUT_URL", f"http://127.0.0.1:{server.server_port}")
        yield folder
        server.shutdown()


@pytest.fixture
def command(capsys):
    """Runs the command in this process, and returns its status, output and messages."""
    from helpers import Ran

    from uci_dropout.cli import main

    def run(*words, status=0):
        capsys.readouterr()
        code = main([str(word) for word in words])
        ran = Ran(*capsys.readouterr())
        assert code == status, ran.err
        return ran

    return run


@pytest.fixture
def refused(command):
    """Runs a command that must fail with one line and no training, and returns that line."""

    def run(*words):
        ran = command(*words, status=2)
        (line,) = [
            line
            for line in ran.err.splitlines()
            if not line.startswith(("Compiling", "Downloading"))
        ]
        assert line.startswith("error: ")
        assert not ran.out
        return line

    return run
