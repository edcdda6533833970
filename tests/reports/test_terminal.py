"""What a person sees on an 80-column terminal."""

import os
import pty
import re
import subprocess
from contextlib import suppress

import pytest

from tests.support import COMMAND, TRAIN, blobs, frame_of

HOSTILE = ["[bold]a[/x]", ":smile: \x1b]0;title\x07\x1b[2J"]


def on_terminal(*words):
    ours, theirs = pty.openpty()
    environment = os.environ | {"COLUMNS": "80", "TERM": "xterm"}
    with subprocess.Popen([*COMMAND, *map(str, words)], stdout=theirs, stderr=theirs, env=environment) as running:
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while part := os.read(ours, 65536):
                shown += part
    os.close(ours)
    assert running.returncode == 0, shown
    return shown.decode()


@pytest.mark.slow
@pytest.mark.parametrize(("classes", "grid"), [(2, True), (8, True), (26, False)])
def test_the_grid_fits_or_gives_way_to_a_list(run, write, classes, grid):
    points, labels = blobs(4 * classes, 2, classes, 20)
    run("fit", write(frame_of(points, labels)), "--label", "y", "--backend", "knn")
    table = write(frame_of(points, (labels + 1) % classes).assign(w=123456))
    shown = re.sub(r"\x1b\[[\d;]*m", "", on_terminal("evaluate", "model.pkl", table, "--weight", "w", "--quiet"))
    assert max(map(len, shown.splitlines())) <= 80
    assert ("Largest confusions" not in shown) == grid
    assert shown.count("493824") == 2 * min(classes, 15)


@pytest.mark.slow
def test_progress_appears_only_on_a_terminal(run):
    words = ["fit", TRAIN, "--label", "y", "--backend", "parzen"]
    assert "tuning" in on_terminal(*words)
    assert "tuning" not in run(*words).err


@pytest.mark.slow
def test_markup_and_control_bytes_print_harmlessly(run, write):
    points, labels = blobs(20, 2, 2)
    table = write(frame_of(points, [HOSTILE[label] for label in labels]).rename(columns={"x0": "length [mm]\x9b"}))
    shown = [run("fit", table, "--label", "y", "--backend", "knn").err, run("inspect", "model.pkl").out]
    shown += [run("explain", "model.pkl", table, "--row", 1).out, run("evaluate", "model.pkl", table).out]
    shown += [on_terminal("predict", "model.pkl", table)]
    for text in shown:
        assert "[bold]a[/x]" in text
        assert r":smile: \x1b]0" in text
        assert not set(text) & set("\x1b\x07\x9b")
    assert all(r"length [mm]\x9b" in text for text in shown[:3])
    assert set(run("predict", "model.pkl", table).table.prediction) == set(HOSTILE)
