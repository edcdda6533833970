"""What a service needs of Python: bad rows that do not stop a call, and a pickle that lasts."""

import copy
import io
import os
import pickle
import pickletools

import numpy as np
import pandas as pd
import pytest

import kdeclf
from kdeclf import DataError, KDEClassifier, KdeclfWarning, OptionError
from kdeclf.numerics import compiled
from tests.support import TEST, TRAIN, blobs, process


def test_decide_skips_as_the_command_does(run, fitted, write):
    table = pd.read_csv(TEST).astype({"proline": object}).set_axis(range(100, 145))
    table.loc[[100, 107], "proline"] = "much"
    path = write(table)
    expected = run("predict", fitted(), path, "--proba", "--on-bad-rows", "skip").table
    model = kdeclf.load(fitted())
    for rows in (path, table.to_dict("records"), table):
        with pytest.warns(KdeclfWarning, match="skipped 2 bad rows"):
            found = model.decide(rows, on_bad_rows="skip")
        assert found.status.tolist() == expected.status.tolist()
        assert found.prediction.tolist() == [label or None for label in expected.prediction]
        np.testing.assert_allclose(found.p_0, expected.p_0.replace("", "nan").astype(float), atol=1e-11)
        with pytest.raises(DataError, match="much"):
            model.decide(rows)
    assert found.index[found.status == "bad-row"].tolist() == [100, 107]


def test_a_lone_bad_record_gets_its_status(fitted):
    record = pd.read_csv(TEST).iloc[0].to_dict() | {"proline": "much"}
    with pytest.warns(KdeclfWarning, match="much"):
        found = kdeclf.load(fitted()).decide(record, on_bad_rows="skip", novelty=True, reasons=1, top=2)
    assert (found.status.tolist(), found.prediction.tolist()) == (["bad-row"], [None])


def test_read_table_leaves_bad_rows_out(write):
    path = write("a,b\n1,x\nword,y,z\n3,w\n4\n")
    with pytest.warns(KdeclfWarning, match="lines 3, 5"):
        assert kdeclf.read_table(path, on_bad_rows="skip").to_dict("list") == {"a": [1, 3], "b": ["x", "w"]}
    with pytest.raises(DataError, match="line 3"):
        kdeclf.read_table(path)
    with pytest.raises(OptionError, match="'stop' or 'skip'"):
        kdeclf.read_table(path, on_bad_rows="ignore")


@pytest.mark.parametrize("labels", [[10, 9, 8], [True, False, True], ["b", "a", "c"], [["x"], ["x", "y"], []]], ids=str)
def test_a_pickle_holds_the_model_file(labels):
    points, classes = blobs(60)
    model = KDEClassifier("parzen", jobs=1).fit(points, [labels[each] for each in classes])
    model.save(file := io.BytesIO())
    data = pickle.dumps(model)
    assert file.getvalue() in data
    assert len(data) < len(file.getvalue()) + 2000
    modules = {word for _, word, _ in pickletools.genops(data) if isinstance(word, str) and "kdeclf" in word}
    assert modules == {"kdeclf.api.classifier"}
    again = pickle.loads(data)
    assert again.get_params() == model.get_params()
    assert (again.classes_.tolist(), again.classes_.dtype) == (model.classes_.tolist(), model.classes_.dtype)
    np.testing.assert_array_equal(again.predict_proba(points), model.predict_proba(points))


def test_a_pickle_keeps_declared_classes_and_an_unfitted_classifier():
    points, labels = blobs(60)
    model = pickle.loads(pickle.dumps(KDEClassifier("knn", k=3))).partial_fit(points, labels + 1, classes=[0, 1, 2, 3])
    again = pickle.loads(pickle.dumps(model))
    assert (again.k, again.classes_.tolist()) == (3, [0, 1, 2, 3])
    np.testing.assert_array_equal(again.predict_proba(points), model.predict_proba(points))


@pytest.mark.parametrize("copied", [copy.copy, copy.deepcopy])
def test_a_copy_learns_apart(copied):
    points, labels = blobs(60)
    model = KDEClassifier("parzen").fit(points[:30], labels[:30])
    twin = copied(model).partial_fit(points[30:], labels[30:])
    assert (model.describe()["rows"], twin.describe()["rows"]) == (30, 60)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["fit", "cv"])
def test_a_fit_on_the_numpy_kernel_says_so_once(tmp_path, command):
    words = [command, TRAIN, "--label", "y", "--backend", "parzen"]
    plain = process(*words, cwd=tmp_path, env=os.environ | {"KDECLF_KERNEL": "numpy"})
    assert (plain.returncode, plain.stderr.count("NumPy kernel")) == (0, 1)
    assert ("NumPy kernel" in process(*words, cwd=tmp_path).stderr) == (not compiled.loops)
