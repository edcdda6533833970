"""Whatever stops a run, the previous output stays whole."""

import os
import resource
import signal
import stat
import subprocess
import time

import pytest

import kdeclf
from tests.support import COMMAND, TEST, TRAIN, blobs, frame_of, process

OLD = b"the previous result"
QUICK_FIT = ["--label", "y", "--backend", "gaussian-kde", "--quiet"]


@pytest.fixture
def old(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/result").write_bytes(OLD)
    return tmp_path / "out/result"


@pytest.fixture(params=["fit", "predict"])
def job(request, fitted):
    """A command that lacks only its table and -o."""
    return ["fit", *QUICK_FIT] if request.param == "fit" else ["predict", str(fitted()), "--proba"]


def untouched(old):
    return old.read_bytes() == OLD and list(old.parent.iterdir()) == [old]


def wait_for_temporaries(old, count=1):
    deadline = time.monotonic() + 60
    while len(list(old.parent.iterdir())) <= count:
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize(("sent", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_signals(job, old, sent, code):
    with subprocess.Popen([*COMMAND, *job, "-", "-o", old], stdin=subprocess.PIPE, stderr=subprocess.PIPE) as running:
        header, rows = TRAIN.read_bytes().split(b"\n", 1)
        # Far more than a pipe holds, so the run is well under way when the write returns.
        running.stdin.write(header + b"\n" + rows * 1100)
        running.stdin.flush()
        running.send_signal(sent)
        assert (running.wait(60), running.stderr.read()) == (code, b"")
    assert old.read_bytes() == OLD
    assert untouched(old) or sent == signal.SIGKILL


def test_an_interrupt_while_threads_are_busy(old, write):
    table = write(frame_of(*blobs(6000, 8)))
    with subprocess.Popen(
        [*COMMAND, "fit", table, "--label", "y", "-o", old, "--jobs", "2"], stderr=subprocess.PIPE
    ) as running:
        wait_for_temporaries(old)
        time.sleep(1)
        running.send_signal(signal.SIGINT)
        assert (running.wait(60), running.stderr.read()) == (130, b"")
    assert untouched(old)


def test_a_full_disk(job, old):
    result = process(*job, TRAIN, "-o", old, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)))
    assert result.returncode == 1
    assert result.stderr == f"error: cannot write {old}: File too large.\n"
    assert untouched(old)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_a_full_stdout(fitted, command):
    with open("/dev/full", "w") as full:
        result = process(command, fitted(), TEST, stdout=full, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (1, "error: cannot write standard output: No space left on device.\n")


@pytest.mark.parametrize("target", ["absent/result", "out/result/below", "out", "/proc/result"])
def test_an_unwritable_place_is_found_before_the_table_is_opened(run, job, old, target):
    assert run(*job, "absent.csv", "-o", target, code=1).err.startswith(f"error: cannot write {target}")


def test_bad_input(run, job, old, write):
    run(*job, write(TRAIN.read_text() + "1,2\n"), "-o", old, code=1)
    assert untouched(old)


def test_two_fits_writing_one_path(old):
    fits = [subprocess.Popen([*COMMAND, "fit", "-", *QUICK_FIT, "-o", old], stdin=subprocess.PIPE) for _ in range(2)]
    wait_for_temporaries(old, 2)
    for running, table in zip(fits, (TRAIN, TEST), strict=True):
        running.stdin.write(table.read_bytes())
        running.stdin.close()
    assert [running.wait(60) for running in fits] == [0, 0]
    assert kdeclf.load(old).classes_.tolist() == ["0", "1", "2"]
    assert list(old.parent.iterdir()) == [old]


def test_the_output_may_not_be_an_input(run, job, write, tmp_path):
    table = write(TRAIN.read_bytes())
    (tmp_path / "link").symlink_to(table)
    assert "also an input" in run(*job, table, "-o", "link", code=2).err
    with open(table) as stdin:
        assert process(*job, "-", "-o", table, stdin=stdin).returncode == 2
    assert table.read_bytes() == TRAIN.read_bytes()


def test_links_and_permissions_are_kept(run, job, old, tmp_path):
    (tmp_path / "link").symlink_to(old)
    old.chmod(0o600)
    run(*job, TRAIN, "-o", "link")
    assert (tmp_path / "link").is_symlink()
    assert (old.read_bytes() != OLD, stat.S_IMODE(old.stat().st_mode)) == (True, 0o600)
    process(*job, TRAIN, "-o", tmp_path / "new", umask=0o027)
    assert stat.S_IMODE((tmp_path / "new").stat().st_mode) == 0o640


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_a_closed_pipe_is_silent(fitted, command):
    reading, writing = os.pipe()
    os.close(reading)
    result = process(command, fitted(), TEST, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (result.returncode, result.stderr) == (141, "")


def test_devices_are_written_directly(fitted):
    assert process("predict", fitted(), TEST, "-o", "/dev/stdout").stdout.startswith("prediction\n")


def test_an_ascii_locale(write, tmp_path):
    table = write("größe,espèce\n0,猫\n1,猫\n9,é\n10,é\n", "données.csv")
    plain = {
        "env": os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
        "cwd": tmp_path,
        "encoding": "utf-8",
    }
    assert process("fit", table, "--label", "espèce", "--backend", "knn", **plain).returncode == 0
    assert process("predict", "model.pkl", table, **plain).stdout.split() == ["prediction", "猫", "猫", "é", "é"]
    assert "\\u732b" in process("evaluate", "model.pkl", table, **plain).stdout
