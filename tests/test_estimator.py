import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import kdeclf
from kdeclf import KDEClassifier
from tests.support import PENGUINS, TEST, blobs


@pytest.mark.filterwarnings(
    "ignore:Estimator KDEClassifier does not inherit", "ignore::sklearn.exceptions.SkipTestWarning"
)
@pytest.mark.latest
@pytest.mark.parametrize("backend", [pytest.param("auto", marks=pytest.mark.slow), "gaussian-kde"])
def test_scikit_learns_checks(backend):
    results = check_estimator(KDEClassifier(backend), on_fail=None)
    assert {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"} == {}
    assert sum(each["status"] == "passed" for each in results) > 45


@pytest.mark.slow
def test_pipelines_and_searches():
    points, labels = blobs(150)
    pipeline = make_pipeline(StandardScaler(), KDEClassifier("parzen", scale="none"))
    assert cross_val_score(clone(pipeline), points, labels, scoring="roc_auc_ovr").mean() > 0.9
    search = GridSearchCV(pipeline, {"kdeclassifier__bandwidth": [1e-3, 0.4, 100]}, scoring="neg_log_loss")
    assert search.fit(points, labels).best_params_ == {"kdeclassifier__bandwidth": 0.4}


@pytest.mark.parametrize("names", [[10, 9], [1.0, 0.0], [True, False], ["10", "9"], ["b ", "NA"]])
def test_labels_keep_their_type(names, tmp_path):
    points, labels = blobs(20, 2, 2, 20)
    model = KDEClassifier("knn").fit(points, np.array(names)[labels])
    model.save(tmp_path / "model.pkl")
    for each in (model, kdeclf.load(tmp_path / "model.pkl")):
        assert repr(each.predict(points[:2]).tolist()) == repr(names)
        assert each.classes_.tolist() == sorted(names)
        assert each.predict_proba(points[:2]).argmax(axis=1).tolist() == [sorted(names).index(n) for n in names]


@pytest.mark.slow
def test_the_command_and_the_class_share_one_model(run, fitted):
    table = pd.read_csv(PENGUINS)
    features = table.drop(columns="species")
    model = KDEClassifier().fit(features, table.species)
    model.save("python.pkl")
    from_command = fitted("auto", PENGUINS, "species")
    assert (
        run("predict", "python.pkl", PENGUINS, "--proba").out == run("predict", from_command, PENGUINS, "--proba").out
    )
    assert (kdeclf.load(from_command).predict_proba(table.iloc[:, ::-1]) == model.predict_proba(features)).all()
    assert run("evaluate", "python.pkl", PENGUINS, "--json").json["accuracy"] == model.score(features, table.species)


def test_pandas_types():
    table = pd.read_csv(PENGUINS).convert_dtypes()
    labels = table.pop("species").astype("category")
    table = table.assign(
        year=table.year.astype("category"), tagged=table.sex == "male", seen=pd.date_range("2020", periods=344)
    )
    model = KDEClassifier("gaussian-kde", ignore=["island"]).fit(table, labels)
    roles = {column.name: column.role for column in model._model.schema.columns}
    assert [roles[name] for name in ("year", "tagged", "seen", "island")] == [
        "categorical",
        "categorical",
        "date",
        "ignored",
    ]
    assert model.score(table, labels) > 0.97


def test_a_loaded_model_remembers_its_parameters(tmp_path):
    model = KDEClassifier("parzen", kernel="tophat", calibrate=True, seed=4).fit(*blobs())
    model.save(tmp_path / "model.pkl")
    assert kdeclf.load(tmp_path / "model.pkl").get_params() == model.get_params()


def test_notes_are_warnings_and_errors_are_documented_exceptions():
    points, labels = blobs(6)
    with pytest.warns(kdeclf.KdeclfWarning, match="shrunk"):
        model = KDEClassifier("gaussian-kde").fit(points, labels)
    with pytest.raises(kdeclf.DataError, match='row 1, column "2": "inf"'):
        model.predict([[0, 0, 0], [0, np.inf, 0]])
    with pytest.raises(kdeclf.OptionError):
        KDEClassifier(k=3).fit(points, labels)
    with pytest.raises(kdeclf.NotFittedError):
        KDEClassifier().predict(points)
    with pytest.raises(kdeclf.ModelError):
        kdeclf.load(TEST)


def test_a_column_that_is_left_out_is_a_warning():
    points, labels = blobs()
    with pytest.warns(kdeclf.KdeclfWarning, match='left out "4" .constant'):
        KDEClassifier("knn").fit(np.column_stack([points, np.ones(120)]), labels)


@pytest.mark.slow
def test_scikit_learn_is_not_needed():
    script = (
        "import sys; sys.modules['sklearn'] = None; import kdeclf\n"
        "assert kdeclf.KDEClassifier().fit([[0], [1], [8], [9]], [0, 0, 1, 1]).predict([[7]]) == 1"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_columns_named_like_places_still_go_by_name():
    points, labels = blobs(60, 2)
    table = pd.DataFrame(points * [1, 50], columns=["1", "2"])
    model = KDEClassifier("knn", priors=None, seed=None).fit(table, labels)
    assert (model.predict_proba(table[["2", "1"]]) == model.predict_proba(table)).all()


def test_a_mask_is_not_taken_for_positions():
    with pytest.raises(kdeclf.OptionError, match="mask"):
        KDEClassifier("knn", ignore=[False, True, False]).fit(*blobs(30, 3))


def test_durations_are_numbers():
    table = pd.DataFrame({"wait": pd.to_timedelta([1, 2, 3, 50, 60, 70], "m")})
    model = KDEClassifier("knn", k=1).fit(table, list("aaabbb"))
    assert model.predict(pd.DataFrame({"wait": pd.to_timedelta([240, 3300], "s")})).tolist() == ["a", "b"]
