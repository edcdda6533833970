import base64
import os
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_allclose

from kdeclf.numerics.ranking import Sweep
from kdeclf.reports import page_files
from kdeclf.reports.score_plots import reliability_bins
from tests.support import PENGUINS, TEST, blobs, frame_of, process

HOSTILE = ["<script>alert(1)</script>", r"$\bad{$ & \"x\"", "_猫\x1b"]


def read_page(path):
    """The page, and the text in each of its plots."""
    page = path.read_text("utf-8")
    assert all(address.startswith("data:") for address in re.findall(r'(?:src|href)="([^"]*)"', page))
    images = [ElementTree.fromstring(base64.b64decode(data)) for data in re.findall(r'base64,([^"]+)', page)]
    return page, ["".join(image.itertext()) for image in images]


@pytest.mark.slow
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
    assert len(plots) == 5
    assert ("<img src=x> $a$" if command == "inspect" else HOSTILE[0]) in plots[0]


@pytest.mark.slow
@pytest.mark.parametrize("features", ["island,sex", "island,body_mass_g", "bill_length_mm"])
def test_regions_over_categories_or_one_feature(run, tmp_path, features):
    run("fit", PENGUINS, "--label", "species", "--features", features, "--backend", "knn")
    run("inspect", "model.pkl", "--report", "page.html")
    assert all(name in read_page(tmp_path / "page.html")[1][0] for name in features.split(","))


def test_without_the_extra_the_message_says_what_to_install(run, fitted, monkeypatch):
    monkeypatch.setattr(page_files, "find_spec", lambda _: None)
    assert "plot extra" in run("evaluate", fitted(), TEST, "--report", "page.html", code=2).err


@pytest.mark.slow
def test_the_axes_can_be_chosen_and_every_plot_has_a_legend(run, fitted, tmp_path):
    words = ["inspect", fitted("knn", PENGUINS, "species"), "--report", "page.html", "--axes"]
    shown = run(*words, "year,SEX").out
    plots = read_page(tmp_path / "page.html")[1]
    assert all(name in plots[0] for name in ("year", "sex"))
    assert all("Gentoo" in text for text in plots)
    assert shown.index("importance") < shown.index("Members")
    assert '"island"' in run(*words, "weight", code=2).err


def test_curves_show_their_area_the_base_rate_and_the_threshold(run, write, tmp_path):
    points, labels = blobs(300, 2, 5, 1)
    run("fit", write(frame_of(points, np.where(labels == 4, "_rare", "common"))), "--label", "y", "--backend", "knn")
    flags = ["--positive", "_rare", "--threshold", 0.2, "--json", "--report", "page.html"]
    rare = run("evaluate", "model.pkl", "table.csv", *flags).json["per_class"]["_rare"]
    _, _, reliability, _, roc, precision = read_page(tmp_path / "page.html")[1]
    assert "probability of _rare" in reliability
    assert all(words in roc for words in (f"_rare: area {rare['roc_auc']:.3f}", "threshold 0.2"))
    assert f"AP {rare['average_precision']:.3f}, base rate 0.200" in precision


def test_reliability_bins_hold_equal_counts():
    rng = np.random.default_rng(0)
    scores = np.sort(rng.random(1000) ** 4)[::-1]
    positive = rng.random(1000) < scores
    claimed, observed = reliability_bins(Sweep.of(scores, positive, np.ones(1000)))
    assert_allclose([claimed, observed], [scores.reshape(10, -1).mean(axis=1), positive.reshape(10, -1).mean(axis=1)])


@pytest.mark.slow
def test_the_users_matplotlib_settings_change_nothing(run, fitted, tmp_path):
    (tmp_path / "rc").write_text("axes.formatter.use_mathtext: True\nfont.size: 30\naxes.grid: True\n")
    words = ["evaluate", fitted(), TEST, "--report"]
    run(*words, "plain.html")
    odd = os.environ | {"MPLBACKEND": "module://absent.backend_inline", "MATPLOTLIBRC": str(tmp_path / "rc")}
    process(*words, "odd.html", env=odd, check=True)
    assert read_page(tmp_path / "odd.html") == read_page(tmp_path / "plain.html")
