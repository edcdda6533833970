"""A model that holds rows is private, and no other output is more readable than its inputs."""

import errno
import os
import stat
import sys

import pytest

import kdeclf
from kdeclf.tables.access import access_of, allowed_bits
from kdeclf.tables.atomic import replacing
from tests.support import process

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")
ROWS = "x,y\n" + "".join(f"{x},{'ab'[x > 9]}\n" for x in range(20))
FIT = ["--label", "y", "--backend", "knn"]


def mode(file):
    return stat.S_IMODE(os.stat(file).st_mode)


@pytest.fixture(autouse=True)
def umask():
    old = os.umask(0o022)
    yield
    os.umask(old)


@pytest.fixture
def private(write):
    (path := write(ROWS.replace(",", ".5,").replace("x.5", "x"), "private.csv")).chmod(0o600)
    return path


@pytest.mark.parametrize("replaces", [False, True])
@pytest.mark.parametrize(("given", "expected"), [(0o600, 0o600), (0o640, 0o640), (0o400, 0o600), (0o777, 0o644)])
def test_the_mode_holds_before_the_first_byte(write, tmp_path, replaces, given, expected):
    (table := write(ROWS)).chmod(given)
    target = write("old", "out") if replaces else tmp_path / "out"
    with replacing(str(target), access_of([str(table)])) as stream:
        assert mode(stream.fileno()) == expected
    assert mode(target) == expected


@pytest.mark.parametrize(("given", "expected"), [(0o640, 0o600), (0o664, 0o644), (0o604, 0o600)])
def test_another_group_gets_what_everybody_has(given, expected):
    assert 0o666 & allowed_bits(frozenset({((1, b""), given)}), (2, b"")) == expected


def test_a_folder_counts_by_the_files_that_are_read(write, tmp_path):
    (tmp_path / "parts").mkdir()
    write(ROWS, "parts/a.csv").chmod(0o640)
    write("", "parts/_SUCCESS").chmod(0o600)
    with replacing(str(tmp_path / "out"), access_of([str(tmp_path / "parts")])):
        pass
    assert mode(tmp_path / "out") == 0o640


@pytest.mark.slow
def test_commands(run, write, private):
    run("fit", public := write(ROWS), *FIT)
    write("old", "replaced.pkl")
    for expected, *words, name in [
        (0o600, "fit", public, *FIT, "-o", "new.pkl"),
        (0o600, "fit", public, *FIT, "-o", "replaced.pkl"),
        (0o600, "update", "model.pkl", private, "-o", "updated.pkl"),
        (0o644, "share", "model.pkl", "-o", "shared.pkl"),
        (0o644, "predict", "model.pkl", public, "-o", "open.csv"),
        (0o600, "predict", "model.pkl", private, "--keep-all", "-o", "a.csv"),
        (0o600, "predict", "model.pkl", public, "--neighbours", 1, "-o", "b.csv"),
        (0o600, "cv", private, *FIT, "-o", "c.csv"),
        (0o600, "evaluate", "shared.pkl", private, "--report", "a.html"),
    ]:
        run(*words, name)
        assert mode(name) == expected, words


@pytest.mark.slow
def test_a_model_is_private_from_a_pipe_and_into_a_redirection(tmp_path):
    with open(tmp_path / "model.pkl", "wb") as redirected:
        assert process("fit", "-", *FIT, "-o", "-", input=ROWS, stdout=redirected).returncode == 0
    assert mode(tmp_path / "model.pkl") == 0o600


def test_python(write, tmp_path):
    classifier = kdeclf.KDEClassifier("knn").fit(write(ROWS), "y")
    classifier.save(tmp_path / "full")
    classifier.share().save(tmp_path / "shared")
    assert (mode(tmp_path / "full"), mode(tmp_path / "shared")) == (0o600, 0o644)


@pytest.mark.parametrize("name", ["model.pkl.gz", "model.XZ"])
def test_a_model_is_not_named_as_if_compressed(run, write, name):
    assert "does not compress a model" in run("fit", write(ROWS), *FIT, "-o", name, code=2).err
    with pytest.raises(kdeclf.OptionError, match="does not compress"):
        kdeclf.KDEClassifier("knn").fit(write(ROWS), "y").save(name)
    assert not os.path.exists(name)


@pytest.fixture(params=[errno.EPERM, errno.ENOTSUP])
def no_locks_or_modes(request, monkeypatch):
    def refuse(*_):
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr("fcntl.flock", refuse)
    monkeypatch.setattr("os.chmod", refuse)


def test_a_file_system_without_locks_or_modes_serves_every_run(run, write, no_locks_or_modes):
    for _ in range(2):
        run("fit", write(ROWS), *FIT)
        run("predict", "model.pkl", write(ROWS), "-o", "scored.csv")
    assert run("update", "model.pkl", write("x,y\n30,b\n"), "-o", "model.pkl", "--json").json["added"] == 1


def test_without_locks_no_update_is_lost(run, write, no_locks_or_modes, monkeypatch):
    from kdeclf.operations.update import update_model

    def overtaken(*arguments):
        write("the other update", "model.pkl")
        return update_model(*arguments)

    run("fit", write(ROWS), *FIT)
    monkeypatch.setattr("kdeclf.operations.update.update_model", overtaken)
    assert "changed while" in run("update", "model.pkl", write("x,y\n30,b\n"), "-o", "model.pkl", code=1).err
    with open("model.pkl") as stream:
        assert stream.read() == "the other update"
