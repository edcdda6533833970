"""The first lines of evaluate's page, and labels that have an order."""

import json

import pandas as pd
import pytest

import kdeclf
from tests.support import blobs, frame_of

LEVELS = ["low", "mid", "unused", "high"]


@pytest.fixture
def frame():
    points, labels = blobs(60, apart=20)
    return frame_of(points, pd.Categorical.from_codes(labels + (labels == 2), LEVELS, ordered=True))


def test_an_ordered_label_keeps_its_order_from_parquet_to_the_page(run, write, frame, tmp_path):
    frame.to_parquet("train.parquet")
    run("fit", "train.parquet", "--label", "y", "--backend", "knn", "-o", "m.pkl")
    test = write(frame.assign(y="low"))
    figures = json.loads(run("evaluate", "m.pkl", test, "--json", "--report", "page.html").out)
    assert (figures["classes"], figures["mean_steps"]) == (["low", "mid", "high"], pytest.approx(4 / 3))
    page = (tmp_path / "page.html").read_text()
    said = ["On 60 labelled rows, the model is right 33.3% of the time, and is 1.33 steps", "matter most", ">kappa"]
    assert sorted(said, key=page.index) == said
    assert "mean_steps is 1.33" in run("evaluate", "m.pkl", test, "--max", "mean_steps=1", code=3).err
    assert kdeclf.read_table("train.parquet")["y"].dtype == frame["y"].dtype


def test_the_order_outlasts_an_update(frame):
    X, y = frame.drop(columns="y"), frame["y"]
    model = kdeclf.KDEClassifier("knn").fit(X, y.array).partial_fit(X[:6] + 100, ["unused"] * 6)
    assert model.evaluate(X, y)["classes"] == LEVELS
    assert model.evaluate(X, ["other"] * 60)["mean_steps"] is None


@pytest.mark.parametrize(("labels", "steps"), [([2, 10, 30], 1.0), ([2, 10, 10], None), (["a", "b", "c"], None)])
def test_steps_need_three_ordered_classes(frame, labels, steps):
    X = frame.drop(columns="y")
    assert kdeclf.KDEClassifier("knn").fit(X, labels * 20).evaluate(X, labels[:1] * 60).get("mean_steps") == steps


def test_a_model_of_tags_has_the_opening_too(run, write, frame, tmp_path):
    table = write(frame.assign(y=["a", "a|b", "c"] * 20))
    run("fit", table, "--label", "y", "--label-sep", "|", "--backend", "knn", "-o", "m.pkl")
    run("evaluate", "m.pkl", table, "--report", "page.html")
    page = (tmp_path / "page.html").read_text()
    said = ["gets every tag right 100.0%", "set of tags, which is right 33.3%", "matter most", "micro F1"]
    assert sorted(said, key=page.index) == said


def test_the_page_says_when_its_figures_are_too_good(run, write, frame, tmp_path):
    table = write(frame.assign(id=range(60)))
    run("fit", table, "--label", "y", "--id", "id", "--backend", "knn", "-o", "m.pkl")
    run("evaluate", "m.pkl", table, "--report", "page.html", "--quiet")
    said = ["On 60 labelled rows", "Warning: 60 rows had the id of a training row", "matter most"]
    assert sorted(said, key=(tmp_path / "page.html").read_text().index) == said
