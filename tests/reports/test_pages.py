import base64
import re
from xml.etree import ElementTree

import pytest

from kdeclf.cli import outputs
from tests.support import PENGUINS, TEST, blobs, frame_of

HOSTILE = ["<script>alert(1)</script>", r"$\bad{$ & \"x\"", "_猫\x1b"]


def read_page(path):
    """The page, and the text in each of its plots."""
    page = path.read_text("utf-8")
    assert all(address.startswith("data:") for address in re.findall(r'(?:src|href)="([^"]*)"', page))
    images = [ElementTree.fromstring(base64.b64decode(data)) for data in re.findall(r'base64,([^"]+)', page)]
    return page, ["".join(image.itertext()) for image in images]


@pytest.mark.parametrize("command", ["evaluate", "cv", "inspect"])
def test_users_text_stays_text(run, write, tmp_path, command):
    points, labels = blobs(45, 2)
    table = write(frame_of(points, [HOSTILE[label] for label in labels]).rename(columns={"x0": "<img src=x> $a$"}))
    fitting = [table, "--label", "y", "--backend", "gaussian-kde"]
    run("fit", *fitting)
    run(
        command,
        *{"evaluate": ["model.pkl", table], "cv": fitting, "inspect": ["model.pkl"]}[command],
        "--report",
        "page.html",
    )
    page, plots = read_page(tmp_path / "page.html")
    assert "&lt;script&gt;" in page
    assert not re.search("<script|<img src=x|\x1b", page)
    assert len(plots) == (3 if command == "inspect" else 5)
    assert ("<img src=x> $a$" if command == "inspect" else HOSTILE[0]) in plots[0]


@pytest.mark.parametrize("features", ["island,sex", "island,body_mass_g", "bill_length_mm"])
def test_regions_over_categories_or_one_feature(run, tmp_path, features):
    run("fit", PENGUINS, "--label", "species", "--features", features, "--backend", "knn")
    run("inspect", "model.pkl", "--report", "page.html")
    assert all(name in read_page(tmp_path / "page.html")[1][0] for name in features.split(","))


def test_without_the_extra_the_message_says_what_to_install(run, fitted, monkeypatch):
    monkeypatch.setattr(outputs, "find_spec", lambda _: None)
    assert "plot extra" in run("evaluate", fitted(), TEST, "--report", "page.html", code=2).err
