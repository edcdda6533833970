"""Against a real scheduler and two workers, all on the loopback address."""

import json
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest
from distributed import Client, LocalCluster

from kdeclf.scoring import cluster
from kdeclf.tables import content
from tests.support import COMMAND, ROOT, TEST, blobs, frame_of

LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def dask(*words):
    running = subprocess.Popen(
        [sys.executable, "-m", "dask", *map(str, words), *LOCAL], stderr=subprocess.DEVNULL, cwd=ROOT
    )
    try:
        yield running
    finally:
        running.kill()
        running.wait()


@pytest.fixture
def scheduler(tmp_path):
    card, deadline = tmp_path / "scheduler.json", time.monotonic() + 60
    with dask("scheduler", "--port", 0, "--scheduler-file", card) as running:
        while not (card.exists() and card.read_text().endswith("}")):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        yield running, json.loads(card.read_text())["address"]


@pytest.fixture
def address(scheduler):
    return scheduler[1]


@pytest.fixture
def workers(address, tmp_path):
    words = ["worker", address, "--nthreads", 1, "--no-nanny", "--local-directory", tmp_path]
    with dask(*words) as first, dask(*words) as second:
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield first, second


@pytest.fixture
def table(run, write, monkeypatch):
    """Small blocks make a few dozen chunks of it."""
    run("fit", write(frame_of(*blobs(300))), "--label", "y")
    monkeypatch.setattr(content, "BLOCK", 8192)
    return write(frame_of(*blobs(4000, seed=1)).to_csv(index=False) + "1,2\n")


@pytest.mark.slow
def test_the_same_output_as_a_local_run(run, table, address, workers):
    for command, *flags in (["predict", "--keep-all", "--proba"], ["evaluate", "--json"]):
        words = [command, "model.pkl", table, *flags, "--novelty", "--coverage", 0.9, "--on-bad-rows", "skip"]
        assert run(*words, "--scheduler", address) == run(*words)
    with Client(address, set_as_default=False) as client:
        held = client.run(eval, "list(__import__('kdeclf.scoring.cluster').scoring.cluster._works)", {})
    # Dask may give a run of quick chunks to one worker, so the runs are counted over both.
    assert len(set().union(*held.values())) == 2


def meet_another_process(folder):
    (folder / str(os.getpid())).touch()
    deadline = time.monotonic() + 60
    while len(list(folder.iterdir())) < 2 and time.monotonic() < deadline:
        time.sleep(0.05)
    return os.getpid()


@pytest.mark.slow
def test_a_busy_worker_leaves_chunks_to_the_other(address, workers, tmp_path):
    (folder := tmp_path / "met").mkdir()
    with cluster.cluster_map(address) as each:
        assert set(each(meet_another_process, [folder] * 4)) == {worker.pid for worker in workers}


def test_a_worker_unpacks_a_run_once_and_keeps_the_last_two(monkeypatch):
    monkeypatch.setattr(cluster, "_works", {})
    for name in "abc":
        for packed in (pickle.dumps(abs), b"not read again"):
            assert cluster.run_on_worker(name, cluster.__version__, packed, False, -3)[0] == 3
    assert list(cluster._works) == ["b", "c"]


@pytest.mark.slow
def test_a_killed_worker_loses_no_row(run, table, address, workers, monkeypatch):
    words = ["predict", "model.pkl", table, "--proba", "--on-bad-rows", "skip"]
    local, original, ahead, done = run(*words), cluster._Run.map, [], []

    def watched(self, work, matrices):
        def fed():
            for number, matrix in enumerate(matrices):
                # Stopped first, so that it dies holding chunks.
                if number == 5:
                    workers[0].send_signal(signal.SIGSTOP)
                    threading.Timer(1, workers[0].kill).start()
                ahead.append(number + 1 - len(done))
                yield matrix

        for decisions in original(self, work, fed()):
            done.append(decisions)
            yield decisions

    monkeypatch.setattr(cluster._Run, "map", watched)
    assert run(*words, "--scheduler", address) == local
    assert workers[0].wait(10) == -signal.SIGKILL
    assert max(ahead) <= 4 < len(ahead) / 5


@pytest.mark.slow
def test_folds_and_parts_give_the_same_though_a_worker_dies(run, table, address, workers, monkeypatch, tmp_path):
    monkeypatch.setattr("kdeclf.operations.fit.MOST_CELLS", 0)
    monkeypatch.setattr("kdeclf.operations.fit.MOST_KEPT", 0)
    monkeypatch.setattr("kdeclf.operations.fit.FEWEST_ROWS", 300)
    reading, original = [table, "--label", "y", "--on-bad-rows", "skip"], cluster._Run.map
    cv = ["cv", *reading, "--json", "--backend", "parzen", "--novelty"]
    fit = ["fit", *reading, "--backend", "histogram", "--bandwidth", "learned", "--max-points", 100]
    local = run(*cv), run(*fit), (tmp_path / "model.pkl").read_bytes()
    assert "bad row" in local[1].err and "sample of" in local[1].err

    def dying(self, work, pieces):
        for number, result in enumerate(original(self, work, pieces)):
            if number == 1:
                workers[0].kill()
            yield result

    assert run(*fit, "--scheduler", address) == local[1]
    monkeypatch.setattr(cluster._Run, "map", dying)
    assert run(*cv, "--scheduler", address) == local[0]
    assert workers[0].wait(10) == -signal.SIGKILL
    assert (run(*fit, "--scheduler", address), (tmp_path / "model.pkl").read_bytes()) == local[1:]


@pytest.mark.slow
def test_a_cluster_without_workers(run, fitted, address, monkeypatch):
    monkeypatch.setattr(cluster, "WORKERLESS_SECONDS", 1)
    assert "has had no worker" in run("predict", fitted(), TEST, "--scheduler", address, code=1).err


def test_an_adaptive_cluster_scales_up_from_zero():
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None, "processes": False}
    with LocalCluster(n_workers=0, threads_per_worker=1, **local) as adaptive:
        adaptive.adapt(minimum=0, maximum=1, interval="100ms")
        with cluster.cluster_map(adaptive.scheduler_address) as each:
            assert list(each(abs, range(-5, 0))) == [5, 4, 3, 2, 1]


@pytest.mark.slow
def test_an_unreachable_scheduler(run, fitted, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 1)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        result = run("predict", fitted(), TEST, "--scheduler", address, code=1)
    assert result.out == ""
    assert result.err.startswith(f"error: cannot reach a Dask scheduler at {address}")


def test_without_the_extra(run, fitted, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "dask extra" in run("predict", fitted(), TEST, "--scheduler", "tcp://127.0.0.1:1", code=2).err


@pytest.mark.slow
@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_scheduler_ends_in_one_line(fitted, scheduler, workers, sent):
    words = [*COMMAND, "predict", fitted(), "-", "--scheduler", scheduler[1], "-o", "/dev/null"]
    header, rows = TEST.read_bytes().split(b"\n", 1)
    with subprocess.Popen(words, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as running:
        running.stdin.write(header + b"\n" + rows * 12_000)
        scheduler[0].send_signal(sent)
        message = running.communicate(rows, timeout=90)[1].decode()
    assert "Traceback" not in message, message
    assert (running.returncode, message.count("error:")) == (1, 1)
