"""What a blank label means, at the fit and in every command after it."""

import numpy as np
import pandas as pd
import pytest

import kdeclf
from kdeclf import KDEClassifier

pytestmark = pytest.mark.filterwarnings("ignore::kdeclf.KdeclfWarning")
QUICK = ("--label", "y", "--backend", "histogram", "--json")


def marked(seed=0):
    """A table of 120 rows, in which 30 are marked and the others blank."""
    positive = np.arange(120) % 4 == 0
    return pd.DataFrame({"x": np.random.default_rng(seed).normal(positive * 9.0), "y": np.where(positive, "1", "")})


def partly_tagged(seed=0):
    """A table of 150 rows, of which 60 have tags."""
    labels = ["a", "b", "c", "a;b", "b;c", "c;a"] * 10 + [""] * 90
    return pd.DataFrame({"x": np.random.default_rng(seed).normal(size=150), "y": labels})


def test_blanks_become_a_class_in_every_command(run, write):
    train = write(marked(), "train")
    later = write(marked(1), "later")
    assert "--blank-label TEXT" in run("fit", train, *QUICK, code=1).err
    assert run("fit", train, *QUICK, "--blank-label", "no").json["class_counts"] == {"1": 30, "no": 90}
    assert run("cv", train, *QUICK, "--blank-label", "no", "--folds", 2).json["rows"] == 120
    figures = run("evaluate", "model.pkl", later, "--json").json
    assert figures["per_class"]["no"]["support"] == 90
    assert figures["accuracy"] > 0.9
    assert run("compare", "model.pkl", "model.pkl", later, "--json").json["labelled_rows"] == 120
    run("update", "model.pkl", later, "-o", "new.pkl")
    assert run("inspect", "new.pkl", "--json").json["class_counts"] == {"1": 60, "no": 180}
    assert run("evaluate", "new.pkl", later, "--json").json["rows"] == 120


def test_the_blanks_of_a_long_table_are_counted(run, write, monkeypatch):
    monkeypatch.setattr("kdeclf.operations.fit._most_rows", lambda *_: 60)
    monkeypatch.setattr("kdeclf.operations.fit.MOST_KEPT", 60)
    fitted = run("fit", write(marked()), *QUICK, "--blank-label", "no", "--max-points", 30)
    assert "on a sample" in fitted.err
    assert fitted.json["class_counts"] == {"1": 30, "no": 90}


def test_tags_that_are_mostly_blank_stop_and_name_the_flag(run, write):
    path = write(partly_tagged())
    for flags in ((), ("--label-sep", ";")):
        error = run("fit", path, *QUICK, *flags, code=1).err
        assert "--blank-label skip" in error
        assert "--blank-label none" in error


@pytest.mark.parametrize(("meaning", "rows", "tags"), [("skip", 60, "abc"), ("none", 150, "abc"), ("z", 150, "abcz")])
def test_blanks_among_tags_are_read_alike_by_every_command(run, write, meaning, rows, tags):
    train = write(partly_tagged(), "train")
    later = write(partly_tagged(1), "later")
    flags = (*QUICK, "--label-sep", ";", "--blank-label", meaning)
    fitted = run("fit", train, *flags).json
    assert (fitted["rows"], fitted["classes"]) == (rows, list(tags))
    assert run("cv", train, *flags, "--folds", 2).json["rows"] == rows
    assert run("evaluate", "model.pkl", later, "--json").json["rows"] == rows
    assert run("update", "model.pkl", later, "-o", "new.pkl", "--json").json["added"] == rows


def test_a_model_that_never_met_a_blank_refuses_a_mostly_blank_update(run, write):
    run("fit", write(partly_tagged()[:60]), *QUICK, "--label-sep", ";")
    assert "blank in most rows" in run("update", "model.pkl", write(partly_tagged(1)), "-o", "new.pkl", code=1).err


@pytest.mark.parametrize(("mark", "blank"), [(1.0, 0), (True, False), ("yes", "no"), (1.0, "no")])
def test_python_keeps_the_type_of_the_blanks_class(tmp_path, mark, blank):
    table = marked()
    labels = pd.Series([mark if cell else None for cell in table.y])
    KDEClassifier("histogram", blank_label=blank).fit(table[["x"]], labels).save(tmp_path / "model")
    model = kdeclf.load(tmp_path / "model")
    assert model.predict(table[["x"]])[:2].tolist() == [mark, blank]
    assert model.evaluate(table[["x"]], labels)["rows"] == 120


def test_in_python_none_is_blank_and_an_empty_list_is_not():
    points = partly_tagged()[["x"]]
    lists = [["a"], ["a", "b"], [], None, None] * 30
    assert KDEClassifier("histogram", blank_label="skip").fit(points, lists).describe()["rows"] == 90
    with pytest.raises(kdeclf.DataError, match="blank_label='skip'"):
        KDEClassifier("histogram").fit(points, [["a"], ["b"], None, None, None] * 30)
    assert KDEClassifier("histogram").fit(points, [["a"], ["b"], [], [], []] * 30).describe()["rows"] == 150


def test_in_python_blanks_join_a_class_of_floats():
    model = KDEClassifier("histogram", blank_label=0).fit(marked()[["x"]], [1.0, 0.0, np.nan] * 40)
    assert model.classes_.tolist() == [0, 1]
