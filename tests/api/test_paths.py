"""A path gives what its table gives."""

import pandas as pd
import pytest

import kdeclf
from kdeclf.errors import OptionError
from tests.support import blobs, frame_of


@pytest.fixture
def frame():
    return frame_of(*blobs(60)).round(3).replace({"y": {0: "a", 1: "b", 2: "c"}})


def test_the_verbs_of_a_model(frame, write):
    X, y, path = frame.drop(columns="y"), frame["y"], write(frame)
    model = kdeclf.KDEClassifier("gaussian-kde").fit(X, y)
    assert model.predict(path).tolist() == model.predict(X).tolist()
    assert model.predict_proba(str(path)) == pytest.approx(model.predict_proba(X))
    pd.testing.assert_frame_equal(model.decide(path, top=2), model.decide(X, top=2))
    assert model.evaluate(path, "y") == model.evaluate(X, y)
    assert model.score(path, "y") == model.score(X, y)
    assert model.drift(path) == model.drift(X)
    assert model.explain(path, 4)["posterior"] == model.explain(X, 4)["posterior"]
    assert kdeclf.compare(model, model, path, "y") == kdeclf.compare(model, model, X, y)
    with pytest.raises(OptionError, match="names of its columns"):
        model.evaluate(path, y)


def test_folds_and_suggestions(frame, write):
    X, y, path, model = frame.drop(columns="y"), frame["y"], write(frame), kdeclf.KDEClassifier("knn")
    costs = [[0, 1, 5], [1, 0, 1], [9, 1, 0]]
    assert kdeclf.cross_validate(model, path, "y", 2, costs=costs) == kdeclf.cross_validate(model, X, y, 2, costs=costs)
    pd.testing.assert_frame_equal(kdeclf.out_of_fold(model, path, "y", 2), kdeclf.out_of_fold(model, X, y, 2))
    assert kdeclf.suggest(write(X), "y", 3).index.tolist() == kdeclf.suggest(X, "y", 3).index.tolist()


def test_a_file_is_read_as_the_training_file_was(frame, write, run):
    frame.loc[::7, "x0"] = -999
    run("fit", path := write(frame), "--label", "y", "--backend", "knn", "--na-values=-999", "-o", "model.pkl")
    model = kdeclf.load("model.pkl")
    assert model.predict_proba(path) == pytest.approx(model.predict_proba(frame.replace(-999, float("nan"))))
