"""An output is no more readable than its inputs."""

import os
import stat
import sys

import pytest

import kdeclf
from kdeclf.tables.access import access_of, allowed_bits
from kdeclf.tables.atomic import replacing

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
    run("fit", public := write(ROWS), *FIT, "-o", "open.pkl")
    run("fit", public, private, *FIT, "-o", "closed.pkl")
    assert (mode("open.pkl"), mode("closed.pkl")) == (0o644, 0o600)
    for *words, name in [
        ("update", "open.pkl", private, "-o", "a.pkl"),
        ("update", "closed.pkl", public, "-o", "b.pkl"),
        ("predict", "open.pkl", private, "--keep-all", "-o", "a.csv"),
        ("predict", "closed.pkl", public, "--neighbours", 1, "-o", "b.csv"),
        ("cv", private, *FIT, "-o", "c.csv"),
        ("evaluate", "open.pkl", private, "--report", "a.html"),
    ]:
        run(*words, name)
        assert mode(name) == 0o600, words


def test_python(write, private, tmp_path):
    def saved(classifier, name):
        classifier.save(tmp_path / name)
        return mode(tmp_path / name)

    classifier = kdeclf.KDEClassifier("knn")
    assert saved(classifier.fit(private, "y"), "a") == 0o600
    assert saved(kdeclf.load(tmp_path / "a"), "b") == 0o600
    assert saved(classifier.fit(write(ROWS), "y"), "c") == 0o644
    assert saved(classifier.partial_fit(private, "y"), "c") == 0o600
    assert saved(classifier.fit([[0], [1], [9], [10]], list("aabb")), "d") == 0o644
