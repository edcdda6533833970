"""Fitting is `choose` and then `assemble`, and the second works alone."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from kdeclf import DataError, KDEClassifier
from kdeclf.columns.choices import ColumnChoices
from kdeclf.columns.dataset import read_dataset
from kdeclf.densities.knn import KNN
from kdeclf.model.decisions import Policy
from kdeclf.model.file import parse_model
from kdeclf.model.formats import FORMAT
from kdeclf.model.plain import to_plain
from kdeclf.operations.cross_validate import score_fold
from kdeclf.tables.frames import FrameTable
from kdeclf.tables.options import ReadOptions
from kdeclf.tables.sources import open_table
from kdeclf.training import plans, tuning
from kdeclf.training.assemble import assemble
from kdeclf.training.choose import fit_model
from kdeclf.training.members.declaration import Declaration
from kdeclf.training.members.kernels import tuned
from kdeclf.training.recipe import Recipe
from kdeclf.training.splitting.splitters import splitter_for
from tests.support import TICKETS, blobs, frame_of, sealed

RECIPES = {
    "auto": Recipe(),
    "condensed": Recipe(max_points=90),
    "gaussian-kde": Recipe("gaussian-kde"),
    "naive": Recipe("gaussian-kde", naive=True),
    "learned metric": Recipe("parzen", {"bandwidth": "learned"}, max_points=90),
    "learned cells": Recipe("histogram", {"bandwidth": "learned"}),
    "knn": Recipe("knn", calibrate=True),
}


def dataset(frame, recipe, label="team", **choices):
    table = FrameTable(frame, list(frame.columns))
    return read_dataset(table, ColumnChoices(label, **choices), recipe.backend == "auto")


def stored(model):
    return sealed({"format": FORMAT} | to_plain(model))


@pytest.mark.slow
@pytest.mark.parametrize("time", [None, "opened"])
@pytest.mark.parametrize("name", RECIPES)
def test_a_models_own_settings_and_rows_give_that_model(name, time, monkeypatch):
    data = dataset(pd.read_csv(TICKETS, nrows=300), RECIPES[name], text=("message",), time=time)
    model = fit_model(data, RECIPES[name])
    monkeypatch.setattr("scipy.optimize.minimize", None)
    monkeypatch.setattr(tuning, "_grid_search", None)
    assert to_plain(assemble(parse_model(stored(model), "model"), data)) == to_plain(model)


@pytest.mark.slow
@pytest.mark.parametrize("name", RECIPES)
def test_settings_serve_other_rows(name):
    table, recipe = pd.read_csv(TICKETS), RECIPES[name]
    first, second, fresh = (dataset(table[start::3], recipe, text=("message",)) for start in range(3))
    moved = parse_model(stored(assemble(fit_model(first, recipe), second)), "model")
    assert moved.sample.totals == pytest.approx(table.team[1::3].value_counts()[moved.classes].to_numpy())
    ours, refitted = (
        np.mean(model.score(model.schema.encode(fresh.batch)).log_posterior.argmax(axis=1) == fresh.labels)
        for model in (moved, fit_model(second, recipe))
    )
    assert ours > refitted - 0.06


def test_the_densities_are_those_of_the_other_rows():
    recipe = Recipe("parzen", {"bandwidth": 0.7}, scale="none")
    (points, labels), queries = blobs(50, 1, 2, seed=1), np.linspace(-2, 4, 9)[:, None]
    settings = fit_model(dataset(frame_of(*blobs(40, 1, 2)), recipe, "y"), recipe)
    found = assemble(settings, dataset(frame_of(points, labels), recipe, "y")).score(queries, True).log_density
    expected = [np.log(norm.pdf(queries, points[labels == c, 0], 0.7).mean(axis=1)) for c in (0, 1)]
    assert found == pytest.approx(np.transpose(expected))
    with pytest.raises(DataError, match="must have the model's classes"):
        assemble(settings, dataset(frame_of(*blobs(30, 1, 3)), recipe, "y"))


def test_a_fold_can_be_sent_to_another_process():
    with open_table(str(TICKETS), ReadOptions()) as table:
        data = read_dataset(table, ColumnChoices("team", time="opened"))
    fold = next(splitter_for(data, data.learn_schema(False), 0).folds(3))
    call = (score_fold, data, Recipe("parzen"), Policy(), (0, fold))
    here, there = (
        pickle.loads(pickle.dumps(work(*given))) for work, *given in (call, pickle.loads(pickle.dumps(call)))
    )
    assert (there.decisions.log_posterior == here.decisions.log_posterior).all()
    assert len(there.decisions.answers) == np.count_nonzero(fold.tested)


def test_a_member_is_one_declaration(monkeypatch):
    first = Declaration("first column", KNN(), tuned, sees=lambda schema: schema.places[0], scale="robust")
    monkeypatch.setattr(plans, "AUTO", [*plans.AUTO[:1], first])
    members = {each["name"]: each for each in KDEClassifier().fit(*blobs(90, 1)).describe()["members"]}
    assert (members["first column"]["backend"], members["first column"]["scale"]) == ("knn", "robust")
