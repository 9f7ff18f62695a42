"""Stored runs: resuming, crashes, sharing a folder, old formats, and a cluster."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK, TESTS, in_the_foreground, make_folder, process

from uci_dropout._base import source
from uci_dropout.store import Run

BOSTON = ("--dir", "boston", "--samples", "500", "--device", "cpu", "--json")


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def finished(out):
    return list(Path(out).glob("*/split-*.json"))


def test_a_rerun_reuses_and_fresh_does_not(command):
    first = command(*BOSTON, "-e", 1, "--splits", "0-1").json
    ran = command(*BOSTON, "-e", 1, "--splits", "0-2", "--name", "another")
    assert "reusing 2 splits" in ran.err
    assert "1 split, 13 fits" in ran.err
    assert ran.json["splits"][:2] == first["splits"]
    assert "reusing" not in command(*BOSTON, "-e", 1, "--splits", "0", "--fresh").err


def test_other_settings_data_or_code_get_their_own_folder(command, tmp_path, monkeypatch):
    folder = make_folder(tmp_path / "mine")
    words = "--dir", folder, "--name", "same", "--splits", "0", *QUICK, "--json"
    first = command(*words).json
    contents = {file: file.read_bytes() for file in Path(first["folder"]).iterdir()}
    changes = (
        ("--seed", 1),
        ("--units", 9),
        ("--lengthscale", 1),
        ("--lr", 0.1),
        ("--engine", "torch", "--jobs", 1),
    )
    folders = [command(*words, *change).json["folder"] for change in changes]
    np.savetxt(folder / "data/data.txt", np.loadtxt(folder / "data/data.txt") + 1e-9)
    folders.append(command(*words).json["folder"])
    monkeypatch.setattr(source, "of_modules", lambda roots: {"search": "edited"})
    folders.append(command(*words).json["folder"])
    assert len({first["folder"], *folders}) == 8
    assert all(file.read_bytes() == content for file, content in contents.items())
    assert command("report", "same~7", "--format", "json").json[0]["splits"] == first["splits"]


def test_what_a_split_keeps(command):
    run = Run.open(Path(command(*BOSTON, "-e", 10, "--splits", "4").json["folder"]))
    record, arrays = run.splits()[4], run.arrays(4)
    assert run.key["format"] == 2
    assert {"rmse", "ll", "one_pass_rmse"} <= record["trials"][11].keys()
    assert record["scores"]["one_pass_rmse"] != record["scores"]["rmse"]
    assert record["machine"]["versions"]["numpy"] == np.__version__
    assert (arrays["quantiles"].shape, arrays["trial_loss"].shape, arrays["epoch"][-1]) == (
        (51, 7),
        (12, 100),
        400,
    )
    assert arrays["loss"][-1] < arrays["loss"][0]


def test_kill_then_rerun_gives_the_same_result(command):
    words = *BOSTON, "-e", 40, "--splits", "0-7"
    expected = command(*words, "--out", "whole").json["splits"]
    child = process(*words, "--jobs", 1)
    wait_for(lambda: finished("runs"))
    child.kill()
    child.communicate()
    assert len(finished("runs")) < 8
    ran = command(*words)
    assert "reusing" in ran.err
    assert ran.json["splits"] == expected


def test_two_processes_share_one_folder(command):
    expected = command(*BOSTON, "-e", 5, "--out", "whole").json["splits"]
    children = [
        process(*BOSTON, "-e", 5, "--splits", splits, "--jobs", 1) for splits in ("0-13", "6-19")
    ]
    outputs = [json.loads(child.communicate()[0])["splits"] for child in children]
    assert outputs == [expected[:14], expected[6:]]
    assert (
        command("report", "grid-epochx5-samples500", "--format", "json").json[0]["splits"]
        == expected
    )


@pytest.mark.parametrize("more", [(), ("--engine", "torch")])
def test_ctrl_c_ends_a_run_that_would_take_hours(more):
    child = process(*BOSTON, "-e", 100_000, "--jobs", 2, *more, preexec_fn=in_the_foreground)
    try:
        wait_for(lambda: list(Path().glob("runs/*/run.json")))
        time.sleep(4 if more else 0.5)  # into training
        os.killpg(child.pid, signal.SIGINT)
        _, messages = child.communicate(timeout=60)
    finally:
        child.kill()
    assert child.returncode == 130
    assert "Stopped" in messages
    assert "Traceback" not in messages


def test_worker_processes_end_when_their_parent_is_killed():
    psutil = pytest.importorskip("psutil")
    child = process(*BOSTON, "-e", 100_000, "--jobs", 2, "--engine", "torch")

    def workers():
        # A short-lived child may end at any moment, which process_iter allows for.
        every = psutil.process_iter(["ppid", "cmdline"])
        children = [each for each in every if each.info["ppid"] == child.pid]
        return [each for each in children if "LokyProcess" in str(each.info["cmdline"])]

    wait_for(lambda: len(workers()) == 2)
    orphans = workers()
    wait_for(lambda: all(each.cpu_times().user > 1 for each in orphans))
    child.kill()
    child.communicate(timeout=60)  # returns once the workers have closed its pipes too
    wait_for(lambda: not any(each.is_running() and each.status() != "zombie" for each in orphans))


def test_a_newer_or_damaged_run_is_named(command, refused):
    shutil.copytree(TESTS / "fixtures" / "runs-1", "runs")
    finished("runs")[0].write_text("{")
    assert "is damaged" in refused("report", "first")
    (key,) = Path("runs").glob("*/run.json")
    key.write_text(key.read_text().replace('"format": 1', '"format": 3'))
    assert "has format 3" in refused("report", "first")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler and two worker processes on loopback, in a folder of their own."""
    distributed = pytest.importorskip("distributed")
    port = free_port()
    address, local = (
        f"tcp://127.0.0.1:{port}",
        ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
    )
    (tmp_path / "elsewhere").mkdir()
    commands = [("scheduler", "--port", str(port))] + [
        ("worker", address, "--nthreads", "1", "--no-nanny")
    ] * 2
    children = [
        subprocess.Popen(
            [sys.executable, "-m", "dask", *words, *local],
            cwd="elsewhere",
            stderr=subprocess.DEVNULL,
        )
        for words in commands
    ]
    try:
        with distributed.Client(address, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, children[1:]
    finally:
        for child in children:
            child.kill()
            child.wait()


def test_a_cluster_gives_the_local_numbers_even_if_a_worker_dies(command, cluster):
    address, workers = cluster
    words = *BOSTON, "-e", 40, "--splits", "0-7"
    expected = command(*words, "--out", "local").json["splits"]
    assert (
        command(*words, "--splits", "0-1", "--scheduler", address, "--out", "intact").json["splits"]
        == expected[:2]
    )
    child = process(*words, "--scheduler", address)
    wait_for(lambda: finished("runs") or child.poll() is not None)
    time.sleep(0.1)  # into the next wave
    workers[0].kill()
    assert len(finished("runs")) < 8
    output, messages = child.communicate(timeout=120)
    assert "2 cluster threads" in messages
    assert json.loads(output)["splits"] == expected
    assert not list(Path("elsewhere").rglob("*.json"))


def test_no_scheduler_is_one_line(refused, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("uci_dropout.execution.cluster.CONNECT_SECONDS", 0.5)
    assert "no Dask scheduler answers" in refused(
        *BOSTON, "--scheduler", f"tcp://127.0.0.1:{free_port()}"
    )


def test_a_log_file_gets_progress_as_whole_lines(command, monkeypatch):
    monkeypatch.setattr("uci_dropout.execution.progress.SECONDS_BETWEEN_LINES", 0)
    messages = command("--dir", "boston", "--splits", 0, *QUICK).err
    assert "\r" not in messages
    assert messages.splitlines()[-1].startswith("100% |")
