"""inspect and explain, on a table whose cause is known."""

import numpy as np
import pandas as pd
import pytest

from kdeclf.reports.screen import Screen
from tests.support import EVERY, TEST, blobs, frame_of


@pytest.fixture(scope="module")
def loans(tmp_path_factory):
    """Declined exactly when the debt is above 5,000."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"age": rng.normal(40, 9, 500), "debt": rng.normal(5000, 1500, 500), "town": rng.choice(["Ayr", "Ely"], 500)}
    )
    table.loc[6] = [40, 7000, "Ely"]
    path = tmp_path_factory.mktemp("loans") / "loans.csv"
    table.assign(y=np.where(table.debt > 5000, "declined", "granted")).round(1).to_csv(path, index=False)
    return path


@pytest.mark.slow
@pytest.mark.parametrize("backend", EVERY)
def test_explain_finds_the_cause(run, fitted, loans, backend):
    why = run("explain", fitted(backend, loans), loans, "--row", 7, "--json").json
    first, *others = why["features"]
    assert (why["line"], why["prediction"], why["runner_up"]) == (8, "declined", "granted")
    assert (first["name"], first["value"]) == ("debt", 7000)
    assert first["push"] > 5 * max(abs(other["push"]) for other in others)
    lead = why["posterior"]["declined"] - why["posterior"]["granted"]
    assert why["usual_lead"] + sum(each["push"] for each in why["features"]) == pytest.approx(lead)
    assert why["nearest"][0]["values"] == {"age": 40, "debt": 7000, "town": "Ely"}
    scored = run("predict", fitted(backend, loans), loans, "--proba", "--novelty").table.iloc[6]
    assert [why["posterior"]["granted"], why["typicality"]] == pytest.approx(
        [float(scored.p_granted), float(scored.typicality)]
    )


@pytest.mark.slow
@pytest.mark.parametrize("backend", EVERY)
def test_inspect_finds_the_cause(run, fitted, loans, backend):
    model = run("inspect", fitted(backend, loans), "--json").json
    importance = model["importance"]
    assert (model["format"], model["classes"]) == (5, ["declined", "granted"])
    assert importance["debt"] > 10 * max(importance["age"], importance["town"])
    assert "format 5" in run("inspect", fitted(backend, loans)).out


def test_numbers_are_rounded_and_long_names_are_cut_in_a_log(run, write):
    points, labels = blobs(20, 2, 2, 9)
    points[0], names = [1 / 3, 1234567.891], np.array(["a" * 200, "b" * 200])
    table = write(frame_of(points, names[labels]))
    run("fit", table, "--label", "y", "--backend", "histogram")
    why = run("explain", "model.pkl", table, "--row", 1).out
    assert {"0.333333", "1234568"} <= set(why.split())
    for text in (why.partition("\n")[2], run("evaluate", "model.pkl", table).out, run("inspect", "model.pkl").out):
        assert "a" * 20 in text and max(map(len, text.splitlines())) < 150


def test_names_that_differ_only_in_the_middle_stay_whole():
    names = [f"{'a' * 50}{middle}{'a' * 50}" for middle in "uv"]
    assert Screen().names(names, 0) == names


def test_a_condensed_model_shows_representatives(run, loans):
    run("fit", loans, "--label", "y", "--backend", "parzen", "--max-points", 40)
    assert "Nearest representatives" in run("explain", "model.pkl", loans, "--row", 1).out


@pytest.mark.parametrize(("row", "code"), [(46, 1), (0, 2)])
def test_a_row_that_is_not_there(run, fitted, row, code):
    assert "from 1 to 45" in run("explain", fitted(), TEST, "--row", row, code=code).err


@pytest.mark.parametrize("flags", [[], ["--naive"]])
def test_inspect_copes_when_one_row_alone_keeps_a_class_regular(run, write, flags):
    points, labels = blobs(40, 2, 2, 6)
    points[:, 0] = labels * 6 + np.random.default_rng(1).normal(size=40)
    points[:, 1] = np.arange(40) < 2
    run("fit", write(frame_of(points, labels)), "--label", "y", "--backend", "gaussian-kde", *flags)
    assert next(iter(run("inspect", "model.pkl", "--json").json["importance"])) == "x0"
