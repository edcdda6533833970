from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from kdeclf import KDEClassifier
from kdeclf.model.decisions import Decider
from kdeclf.model.file import read_model
from kdeclf.model.policy import Policy
from kdeclf.model.router import Queries
from kdeclf.model.rule import Rule
from kdeclf.scoring.pushes import column_pushes


@pytest.fixture(scope="module")
def applications():
    rng = np.random.default_rng(0)
    table = (
        pd.DataFrame(rng.normal(size=(700, 6)).round(2)).add_prefix("x").assign(town=rng.choice(["Ayr", "Ely"], 700))
    )
    labels = np.where(2 * table.x0 + table.x1 + 1.5 * (table.town == "Ely") + rng.normal(0, 0.5, 700) > 1, "no", "yes")
    return KDEClassifier().fit(table[:500], labels[:500]), table[500:]


def test_the_first_reason_is_explains(applications):
    model, table = applications
    reasons = model.decide(table[:20], reasons=2)
    best = [max(model.explain(table, row)["features"], key=lambda each: each["push"]) for row in range(20)]
    expected = [
        f"{each['name']}={each['value']:.12g}" if each["name"] != "town" else f"town={each['value']}" for each in best
    ]
    assert (reasons.reason_1 == expected).all()
    assert (reasons.reason_1 != reasons.reason_2).all()


def test_reasons_do_not_depend_on_the_other_rows(run, write, applications):
    model, table = applications
    model.save("model.pkl")
    whole = run("predict", "model.pkl", write(table), "--reasons", 3, "--novelty").table
    assert list(whole) == ["prediction", "typicality", "reason_1", "reason_2", "reason_3", "status"]
    few = model.decide(table[::-7], reasons=3).filter(like="reason")
    assert few.to_numpy().tolist() == whole.filter(like="reason")[::-7].to_numpy().tolist()


def test_reasons_toward_the_positive_class(applications):
    model, table = applications
    row = table[:1].assign(x0=-2.0, x1=2.0, town="Ayr")
    assert model.decide(row, reasons=1).iloc[0][["prediction", "reason_1"]].tolist() == ["yes", "x0=-2"]
    assert model.decide(row, reasons=1, positive="no").iloc[0][["prediction", "reason_1"]].tolist() == ["yes", "x1=2"]


def test_pushes_on_close_calls_are_the_size_of_shapley_values():
    rng = np.random.default_rng(3)
    points = rng.normal(size=(600, 3))
    labels = (points @ [1.2, -1, 0.6] + rng.normal(0, 0.8, 600) > 0).astype(int)
    model = KDEClassifier("gaussian-kde").fit(points[:300], labels[:300])
    usual = np.vstack([points[:300][labels[:300] == label][:40] for label in (0, 1)])
    closest = points[300:][np.abs(model.predict_proba(points[300:])[:, 1] - 0.5).argsort()[:10]]
    exact = np.zeros(closest.shape)
    pushes = np.zeros(closest.shape)
    for position, row in enumerate(closest):
        winner = model.predict(row[None])[0]
        for order in permutations(range(3)):
            steps = [np.where(np.isin(range(3), order[:count]), row, usual) for count in range(4)]
            chances = model.predict_proba(np.vstack(steps))[:, winner].reshape(4, -1).mean(axis=1)
            exact[position, list(order)] += np.diff(2 * chances - 1) / 6
        features = sorted(model.explain(closest, position)["features"], key=lambda each: each["name"])
        pushes[position] = [each["push"] for each in features]
    assert np.abs(pushes).sum() == pytest.approx(np.abs(exact).sum(), rel=0.25)


def test_columns_that_matter_only_together():
    points = np.random.default_rng(0).normal(size=(600, 6))
    model = KDEClassifier("parzen", bandwidth="learned").fit(points, points[:, 3] * points[:, 4] > 0)
    assert model.decide(points[:100], reasons=1).reason_1.str[0].isin(["4", "5"]).mean() > 0.85


def test_a_wide_table_takes_few_calls_and_a_bounded_number_of_rows(monkeypatch):
    labels = np.arange(60) % 2
    points = np.random.default_rng(0).normal(size=(60, 150))
    points[:, 140] += 8 * labels
    model = KDEClassifier("parzen", bandwidth=30.0).fit(points, labels)
    calls = []
    score = Rule.log_posterior
    monkeypatch.setattr(Rule, "log_posterior", lambda self, rows: calls.append(len(rows)) or score(self, rows))
    monkeypatch.setattr("kdeclf.scoring.pushes.MOST_COLUMNS", 50)
    monkeypatch.setattr("kdeclf.scoring.pushes.MOST_TABULATED", 600)
    assert model.decide(points[:1], reasons=1).reason_1[0].startswith("141=")
    assert len(calls) <= 5
    assert sum(calls) <= 610


def test_a_row_of_two_kinds_gets_a_mix_of_their_pushes(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 3))).add_prefix("x")
    labels = table.x0 + rng.normal(size=200) > 0
    KDEClassifier().fit(table, labels, groups=np.arange(200) // 5).save(tmp_path / "model.pkl")
    model = read_model(str(tmp_path / "model.pkl"))
    decider = Decider(model, Policy())
    matrix = model.sample.points[:10]

    def pushes(kinds):
        decisions = decider.decide(Queries(matrix, np.tile(kinds, (10, 1)), np.tile(kinds, (10, 1))))
        return column_pushes(decider, None, matrix, decisions, np.ones(10, int), np.zeros(10, int))

    familiar = pushes([1.0, 0, 0, 0])
    stranger = pushes([0, 1.0, 0, 0])
    assert familiar != pytest.approx(stranger)
    assert pushes([0.25, 0.75, 0, 0]) == pytest.approx(0.25 * familiar + 0.75 * stranger, abs=1e-6)
