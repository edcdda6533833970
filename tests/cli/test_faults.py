"""Whatever stops a run, the previous output stays whole."""

import os
import resource
import select
import signal
import stat
import struct
import subprocess
import threading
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


@pytest.mark.slow
@pytest.mark.parametrize(("sent", "code"), [(signal.SIGINT, -2), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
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


@pytest.mark.slow
def test_an_interrupt_while_threads_are_busy(old, write):
    # The fit must take several seconds, or it could end before the signal is sent.
    table = write(frame_of(*blobs(30_000, 8)))
    with subprocess.Popen(
        [*COMMAND, "fit", table, "--label", "y", "-o", old, "--jobs", "2"], stderr=subprocess.PIPE
    ) as running:
        wait_for_temporaries(old)
        time.sleep(1)
        running.send_signal(signal.SIGINT)
        assert (running.wait(60), running.stderr.read()) == (-signal.SIGINT, b"")
    assert untouched(old)


# Bytecode written under this limit would be cut short, and break later runs.
SMALL_DISK = {
    "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
    "env": os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"},
}


@pytest.mark.slow
def test_a_full_disk(job, old):
    result = process(*job, TRAIN, "-o", old, **SMALL_DISK)
    assert result.returncode == 1
    assert result.stderr == f"error: cannot write {old}: File too large.\n"
    assert untouched(old)


@pytest.mark.slow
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


@pytest.mark.slow
def test_two_fits_writing_one_path(old):
    fits = [subprocess.Popen([*COMMAND, "fit", "-", *QUICK_FIT, "-o", old], stdin=subprocess.PIPE) for _ in range(2)]
    wait_for_temporaries(old, 2)
    for running, table in zip(fits, (TRAIN, TEST), strict=True):
        running.stdin.write(table.read_bytes())
        running.stdin.close()
    assert [running.wait(60) for running in fits] == [0, 0]
    assert kdeclf.load(old).classes_.tolist() == ["0", "1", "2"]
    assert list(old.parent.iterdir()) == [old]


@pytest.mark.slow
def test_the_output_may_not_be_an_input(run, job, write, tmp_path):
    table = write(TRAIN.read_bytes())
    (tmp_path / "link").symlink_to(table)
    assert "also an input" in run(*job, table, "-o", "link", code=2).err
    with open(table) as stdin:
        assert process(*job, "-", "-o", table, stdin=stdin).returncode == 2
    assert table.read_bytes() == TRAIN.read_bytes()


@pytest.mark.slow
def test_links_and_permissions_are_kept(run, job, old, tmp_path):
    (tmp_path / "link").symlink_to(old)
    old.chmod(0o600)
    run(*job, TRAIN, "-o", "link")
    assert (tmp_path / "link").is_symlink()
    assert (old.read_bytes() != OLD, stat.S_IMODE(old.stat().st_mode)) == (True, 0o600)
    process(*job, TRAIN, "-o", tmp_path / "new", umask=0o027)
    assert stat.S_IMODE((tmp_path / "new").stat().st_mode) == (0o600 if job[0] == "fit" else 0o640)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_a_closed_pipe_is_silent(fitted, command):
    reading, writing = os.pipe()
    os.close(reading)
    result = process(command, fitted(), TEST, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (result.returncode, result.stderr) == (141, "")


def test_devices_are_written_directly(fitted):
    assert process("predict", fitted(), TEST, "-o", "/dev/stdout").stdout.startswith("prediction\n")


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_non_blocking_pipe_whose_writer_pauses(fitted):
    reading, writing = os.pipe()
    os.set_blocking(reading, False)
    data = TEST.read_bytes()
    with subprocess.Popen([*COMMAND, "predict", fitted()], stdin=reading, stdout=subprocess.PIPE) as running:
        os.write(writing, data[:900])
        while select.select([reading], [], [], 0)[0] and running.poll() is None:
            time.sleep(0.02)
        time.sleep(0.2)
        os.write(writing, data[900:])
        os.close(writing)
        assert len(running.stdout.read().split()) == 46
    os.close(reading)


def test_appending_to_the_input_is_refused(fitted, write):
    with open(table := write(TEST.read_bytes()), "a") as stdout:
        assert process("predict", fitted(), table, stdout=stdout, stderr=subprocess.PIPE).returncode == 2
    assert table.read_bytes() == TEST.read_bytes()


def test_a_short_write_to_unbuffered_stdout_is_an_error(fitted, tmp_path):
    with open(tmp_path / "out", "w") as stdout:
        result = process("inspect", fitted(), "--json", stdout=stdout, stderr=subprocess.PIPE, **SMALL_DISK)
    assert (result.returncode, result.stderr) == (1, "error: cannot write standard output: File too large.\n")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "code", "lines"),
    [
        ('"$@" predict "$MODEL" "$TABLE" >&-', 1, 1),
        ('"$@" fit "$TABLE" --label y --backend knn >&- 2>&-', 0, 0),
        ('"$@" predict absent "$TABLE" 2>&-', 1, 0),
        ('"$@" --help > /dev/full', 1, 1),
    ],
)
def test_closed_and_full_streams(fitted, tmp_path, script, code, lines):
    environment = os.environ | {"MODEL": str(fitted()), "TABLE": str(TEST)}
    result = subprocess.run(["bash", "-c", script, "-", *COMMAND], env=environment, cwd=tmp_path, capture_output=True)
    assert (result.returncode, result.stderr.count(b"\n"), result.stdout) == (code, lines, b"")


def test_no_room_for_a_thread(run, fitted, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert "--jobs 1" in run("predict", fitted(), TEST, "--jobs", 2, code=1).err
    run("predict", fitted(), TEST, "--jobs", 1)


def test_a_read_only_file_is_not_replaced(run, job, old):
    old.chmod(0o444)
    assert "read-only" in run(*job, TRAIN, "-o", old, code=1).err
    assert untouched(old)


def test_the_owner_is_kept_and_so_is_the_acl_of_a_table(run, job, old):
    # user::rw-, user:4321:r--, group::---, mask::r--, other::---
    entries = [(1, 6, -1), (2, 4, 4321), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.chown(old, 1234, 1234)
        os.setxattr(old, "system.posix_acl_access", acl)
    except (OSError, AttributeError):
        pytest.skip("needs root, and a file system with ACLs")
    run(*job, TRAIN, "-o", old)
    assert (old.stat().st_uid, old.stat().st_gid) == (1234, 1234)
    if job[0] == "fit":
        assert old.stat().st_mode & 0o777 == 0o600
    else:
        assert os.getxattr(old, "system.posix_acl_access") == acl
