"""The model card says what the model does, and its plots can be saved."""

import html
import os
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import accuracy_score, precision_score, recall_score

import kdeclf
from kdeclf import KDEClassifier
from kdeclf.messages import notices
from kdeclf.model.decisions import Decider
from kdeclf.model.policy import Policy
from kdeclf.operations.track_record import track_record
from kdeclf.reports.axes import axis_of
from kdeclf.reports.card import card_page
from kdeclf.reports.effects import column_effects
from kdeclf.reports.regions import regions_of
from kdeclf.reports.screen import percent
from kdeclf.rows.split import RowKind
from tests.support import ROOT, SAMPLES, TEST

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def loans():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"debt": rng.normal(size=140), "income": rng.normal(size=140), "town": rng.choice([*"abc"], 140)})
    risk = 1.5 * X.debt - X.income + (X.town == "b") + rng.logistic(size=140)
    return X, pd.Series(np.where(risk > 1.5, "yes", "no"), name="refused")


@pytest.mark.parametrize("deciding", [{"positive": "yes", "threshold": 0.2}, {"priors": "uniform"}])
def test_the_regions_are_the_answers_that_predict_gives(loans, deciding):
    X, y = loans
    fitted = KDEClassifier("parzen", **deciding).fit(X[["debt", "income"]], y)
    model = fitted._model
    regions = regions_of(model, Decider(model, Policy()).head, RowKind.FAMILIAR, ["income", "debt"])
    income, debt = np.meshgrid(regions.across.grid, regions.up.grid)
    grid = pd.DataFrame({"debt": debt.ravel(), "income": income.ravel()})
    drawn = np.array(model.labels)[regions.answers.ravel()]
    assert (drawn == fitted.predict(grid)).all()
    assert (drawn != KDEClassifier("parzen").fit(X[["debt", "income"]], y).predict(grid)).any()


@pytest.mark.parametrize("name", ["debt", "town"])
def test_an_effect_is_what_setting_the_column_does_to_new_rows(name):
    """Among many columns, a narrow kernel knows a training row by its other cells, whatever this one is set to."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1200, 10))).add_prefix("x").assign(town=rng.choice([*"ab"], 1200))
    X["debt"] = rng.normal(size=1200)
    y = 2 * X.debt + 4 * (X.town == "b") + rng.logistic(size=1200) > 2.5
    fitted = KDEClassifier("parzen", bandwidth=0.6, priors="uniform").fit(X[:800], y[:800])
    (effect,) = column_effects(Decider(fitted._model, Policy()), RowKind.FAMILIAR, [name])
    values = [effect.axis.ticks.get(position, position) for position in effect.positions[[0, -1]]]

    def means(rows):
        with notices.listening(notices.Listener()):
            return [fitted.predict_proba(rows.assign(**{name: value}))[:, 1].mean() for value in values]

    assert_allclose(effect.probabilities[1][[0, -1]], means(X[800:]), atol=0.07)
    assert np.ptp(means(X[:800])) < np.ptp(means(X[800:])) - 0.14


def test_representatives_are_drawn_at_their_own_time_of_day():
    rng = np.random.default_rng(0)
    late = np.arange(400) % 2 == 1
    hours = 24 * rng.integers(0, 300, 400) + np.where(late, 20, 8) + rng.uniform(-1, 1, 400)
    X = pd.DataFrame({"at": pd.Timestamp("2025-01-01") + pd.to_timedelta(hours, "h")})
    model = KDEClassifier("parzen", dates=["at"], max_points=20).fit(X, late)._model
    axis, _ = axis_of(model, "at", model.sample)
    assert_allclose(24 * axis.rows, np.where(model.sample.labels, 20, 8), atol=1)


def test_the_record_is_that_of_leaving_each_row_out_under_the_threshold(loans):
    X, y = loans
    X = X[["debt", "income"]]
    parameters = {"bandwidth": 0.6, "scale": "none", "positive": "yes", "threshold": 0.2}
    model = KDEClassifier("parzen", **parameters).fit(X, y)._model
    points = X.to_numpy()
    kernels = np.exp(-np.square(points[:, None] - points).sum(axis=2) / (2 * 0.6**2)) - np.eye(len(X))
    members = pd.get_dummies(y).to_numpy(float)
    joint = kernels @ members / (members.sum(axis=0) - members) * members.mean(axis=0)
    answers = joint[:, 1] / joint.sum(axis=1) >= 0.2
    record = track_record(Decider(model, Policy()).head, RowKind.FAMILIAR)
    expected = [metric(y == "yes", answers) for metric in (accuracy_score, recall_score, precision_score)]
    assert [record.accuracy, record.recall(1), record.precision(1)] == pytest.approx(expected)


def test_no_share_is_rounded_to_all_or_nothing():
    assert list(map(percent, [0, 1e-5, 0.5, 0.9999, 1])) == ["0.0%", "under 0.1%", "50.0%", "over 99.9%", "100.0%"]


@pytest.mark.slow
def test_the_card_tells_the_threshold_and_python_writes_the_same(run, write, loans, tmp_path):
    table = write(loans[0].assign(refused=loans[1]), "loans.csv")
    flags = ["--label", "refused", "--backend", "parzen", "--positive", "yes", "--recall", 0.8, "--json"]
    fit = run("fit", table, *flags).json
    run("inspect", "model.pkl", "--report", "card.html", "--axes", "town,debt")
    page = (tmp_path / "card.html").read_text("utf-8")
    for words in (
        '140 rows in "loans.csv"',
        f"a probability of {100 * fit['threshold']:.3g}% or more",
        f"{fit['expected']['precision']:.1%} of those answers were right",
        f"That found {fit['expected']['recall']:.1%}",
        f"(model {fit['model_id']})",
        "were not calibrated",
    ):
        assert words in html.unescape(page)
    own = kdeclf.load("model.pkl").model_card("own.html", figures="plots", axes=["town", "debt"])
    assert own == (tmp_path / "own.html").read_text("utf-8") == page.replace("card: model.pkl", "card")
    assert len(os.listdir("plots")) == page.count("<img")


@pytest.mark.slow
def test_a_leak_is_told_beside_the_result_and_a_promise_with_the_rule(loans):
    X, y = loans
    fitted = KDEClassifier("parzen").fit(X.assign(letter=y.map({"yes": "sent", "no": "unsent"})), y)
    promise = {"positive": "yes", "rising": ["debt"], "falling": [], "cost": None}
    page = html.unescape(card_page("", fitted._model, fitted.describe() | {"one_way": promise}, []).html)
    assert 'nearly given away by "letter"' in page[: page.index("<section>")]
    assert '"yes" never falls with a higher value of "debt"' in page
    assert "never rises" not in page


@pytest.mark.slow
def test_a_history_is_drawn_by_its_last_label():
    fitted = KDEClassifier().fit(SAMPLES / "workers.csv", "union", times="year")
    (effect,) = column_effects(Decider(fitted._model, Policy()), RowKind.LATER, ["history of person"])
    drawn = dict(zip(effect.axis.ticks.values(), effect.probabilities[1], strict=True))
    assert drawn["last time: no"] < 0.25 < 0.5 < drawn["last time: yes"]
    page = html.unescape(fitted.model_card())
    assert all(words in page for words in ("Effect of history of person", "from 1980 to 1987.", "grows stale"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["1/auto", "2/auto-groups", "3/parzen-sampled", "4/auto-tags", "4/auto-shared", "4/auto-vectors"]
)
def test_old_models_have_cards(name):
    model = kdeclf.load(ROOT / f"tests/compatibility/format-{name}.pkl")
    page = model.model_card()
    assert model.model_id_ in page
    assert "In a test on" in page
    assert "nothing unusual" not in page


@pytest.mark.slow
@pytest.mark.parametrize("command", ["evaluate", "drift", "inspect", "cv"])
def test_figures_are_the_pages_plots_and_name_the_model(run, fitted, tmp_path, command):
    inputs = {"inspect": [fitted()], "cv": [TEST, "--label", "y", "--backend", "knn"]}.get(command, [fitted(), TEST])
    report = run(command, *inputs, "--report", "page.html", "--figures", "new/plots", "--json").json
    page = (tmp_path / "page.html").read_text("utf-8")
    images = [ElementTree.parse(path).getroot() for path in (tmp_path / "new/plots").glob(f"{command}-*.svg")]
    assert len(images) == page.count("<img") > 0
    assert all(f"<h3>{image.find(SVG + 'title').text}</h3>" in page for image in images)
    if command != "cv":
        assert report["model_id"] in page
        assert all(report["model_id"] in image.find(SVG + "desc").text for image in images)


@pytest.mark.slow
def test_a_columns_name_cannot_lead_out_of_the_folder_or_replace_another_plot(run, write, loans, tmp_path):
    X, y = loans
    table = write(pd.DataFrame({"../../a <b>": X.debt, "A/B": X.income, "y": y}))
    run("fit", table, "--label", "y", "--backend", "knn")
    run("drift", "model.pkl", table, "--figures", "plots")
    assert sorted(os.listdir("plots")) == ["drift-a-b-2.svg", "drift-a-b.svg"]
    titles = {ElementTree.parse(path).find(SVG + "title").text for path in (tmp_path / "plots").iterdir()}
    assert all(any(name in title for title in titles) for name in ("../../a <b>", "A/B"))


def test_a_folder_that_cannot_be_used_is_a_clear_error(run, fitted, write, tmp_path):
    assert "cannot make the folder" in run("inspect", fitted(), "--figures", write("x", "taken"), code=1).err
    (tmp_path / "rows").mkdir()
    assert "read as a table" in run("drift", fitted(), "rows", "--figures", "rows/plots", code=2).err
    assert "no plots" in run("compare", fitted(), fitted(), TEST, "--figures", "plots").err
