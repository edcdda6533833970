"""Python gives what the commands give."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kdeclf
from kdeclf import KDEClassifier
from tests.support import PENGUINS, blobs


@pytest.fixture
def penguins(run):
    table = pd.read_csv(PENGUINS).set_axis(range(1000, 1344))
    X, y = table.drop(columns="species"), table.species
    model = KDEClassifier("parzen", calibrate=True).fit(X, y)
    model.save("model.pkl")
    return model, X, y


@pytest.fixture
def costs(write):
    names = ["Gentoo", "Adelie", "Chinstrap"]
    table = pd.DataFrame([[0, 1, 1], [1, 0, 1], [30, 50, 0]], names, names)
    write(table.to_csv(), "costs.csv")
    return table


def test_decide_is_predict(run, penguins, costs):
    model, X, _ = penguins
    flags = ["--priors", "uniform", "--costs", "costs.csv", "--min-confidence", 0.99, "--novelty", "--coverage", 0.9]
    expected = run("predict", "model.pkl", PENGUINS, "--proba", *flags).table
    found = model.decide(X, priors="uniform", costs=costs, min_confidence=0.99, novelty=True, coverage=0.9)
    assert (list(found), list(found.index)) == (list(expected), list(X.index))
    assert found.prediction.tolist() == [label or None for label in expected.prediction]
    assert found.set.tolist() == expected.set.map(json.loads).tolist()
    assert found.status.tolist() == expected.status.tolist()
    assert {"ok", "uncertain"} <= set(found.status)
    assert_allclose(found.filter(regex="^p_|typ"), expected.filter(regex="^p_|typ").astype(float), atol=1e-11)


def test_costs_in_every_form(penguins, costs):
    model, X, _ = penguins
    matrix = costs.loc[model.classes_, model.classes_].to_numpy()
    expected = model.classes_[(model.predict_proba(X) @ matrix).argmin(axis=1)]
    assert (expected != model.predict(X)).any()
    for form in (costs, costs.to_dict("index"), matrix, "costs.csv"):
        assert model.decide(X, costs=form).prediction.tolist() == expected.tolist()
    with pytest.raises(kdeclf.DataError, match='leaves out "Chinstrap"'):
        model.decide(X, costs=costs[:2])


def test_decide_keeps_the_type_of_the_labels():
    points, labels = blobs(60, 2, 2, 9)
    model = KDEClassifier("knn").fit(points, np.array([10, 9])[labels])
    found = model.decide(points[:2], coverage=0.99, priors={10: 0.5, 9: 0.5})
    assert (found.prediction.tolist(), found.set[0]) == ([10, 9], [9, 10])
    assert list(model.decide(points[:0])) == ["prediction", "p_9", "p_10"]


def test_the_dicts_are_the_commands_json(run, write, penguins, costs):
    model, X, y = penguins
    weights = 1 + np.arange(len(X)) % 3
    flags = ["--weight", "w", "--costs", "costs.csv", "--coverage", 0.9, "--json"]
    evaluated = run("evaluate", "model.pkl", write(X.assign(species=y, w=weights)), *flags).json
    assert model.evaluate(X, y, weights, costs=costs, coverage=0.9) == evaluated
    assert model.explain(X, 6) == run("explain", "model.pkl", PENGUINS, "--row", 7, "--json").json
    assert model.describe() == run("inspect", "model.pkl", "--json").json
    validated = run("cv", PENGUINS, "--label", "species", "--backend", "knn", "--folds", 3, "--novelty", "--json").json
    assert kdeclf.cross_validate(KDEClassifier("knn"), X, y, folds=3, novelty=True) == validated


def test_importances_follow_the_columns_of_x_and_a_new_fit():
    points, labels = blobs(200, 1, 2, 4)
    table = pd.DataFrame({"same": 1, "signal": points[:, 0], "noise": np.random.default_rng(1).normal(size=200)})
    model = KDEClassifier("parzen")
    assert not hasattr(model, "feature_importances_")
    assert model.fit(table, labels).feature_importances_.argmax() == 1
    assert model.feature_importances_[0] == 0
    assert model.fit(table, table.noise > 0).feature_importances_.argmax() == 2


@pytest.mark.parametrize(
    ("call", "says"),
    [
        (lambda model, X, y: model.predict(X.assign(year="soon")), "set it to NaN"),
        (lambda model, X, y: model.decide(X, coverage=90), "coverage=90"),
        (lambda model, X, y: model.decide(X, min_confidence=2), "min_confidence=2"),
        (lambda model, X, y: model.decide(X, priors={"Adelie": 1}), "priors leaves out"),
        (lambda model, X, y: model.explain(X, 344), "row=344.*from 0 to 343"),
        (lambda model, X, y: model.score(X, y, np.linspace(-1, 1, 344)), "weight must be a number from 0"),
        (lambda model, X, y: KDEClassifier(k=3).fit(X, y), "k does not go with auto"),
        (lambda model, X, y: KDEClassifier(max_points=2).fit(X, y), "max_points=2"),
        (lambda model, X, y: KDEClassifier().fit(X, ["a"] * 344), "check y"),
        (lambda model, X, y: kdeclf.cross_validate(model, X, y, folds=1), "folds=1"),
    ],
)
def test_messages_name_parameters_and_no_flag(penguins, call, says):
    with pytest.raises(kdeclf.KdeclfError, match=says) as raised:
        call(*penguins)
    assert "--" not in str(raised.value)


def test_typed_columns_answer_as_their_text_does(run, write):
    table = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=60, freq="7h", tz="Asia/Tokyo")})
    table = table.assign(on=np.arange(60) % 3 == 0, y=np.arange(60) // 20)
    model = KDEClassifier("parzen", features=["at", "on"]).fit(table[["at", "on"]], table.y)
    run("fit", write(table), "--label", "y", "--backend", "parzen", "--features", "at,on")
    written = run("predict", "model.pkl", "table.csv", "--proba").table.filter(like="p_").astype(float)
    assert_allclose(model.predict_proba(table), written, atol=1e-9)
