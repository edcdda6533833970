"""A model holds later tables to the columns, cell conventions and classes that it was fitted with."""

import json

import numpy as np
import pandas as pd
import pytest

import kdeclf
from kdeclf.errors import DataError

QUICK = ["--label", "y", "--backend", "parzen", "--bandwidth", 1]
SIDE = np.arange(120) % 2
X = np.random.default_rng(0).normal(size=120) + 8 * SIDE


@pytest.mark.slow
def test_a_missing_column_is_an_error_with_the_nearest_name(run, write):
    notes = [f"{['late parcel', 'wrong bill'][side]} number {row}" for row, side in enumerate(SIDE)]
    frame = pd.DataFrame({"x": X, "message": notes, "same": 1, "y": SIDE})
    run("fit", write(frame), "--label", "y")
    run("predict", "model.pkl", write(frame[["x", "message"]]))
    renamed = write(frame.rename(columns={"message": "messages"}))
    assert 'Did you mean "messages" for "message"?' in run("predict", "model.pkl", renamed, code=1).err


def test_a_renamed_key_is_no_gap():
    model = kdeclf.KDEClassifier("parzen").fit(pd.DataFrame({"x": X, "mass": np.where(X > 9, np.nan, X % 1)}), SIDE)
    with pytest.raises(DataError, match='"mass_g" for "mass"'):
        model.predict({"x": 8, "mass_g": 0.5})


@pytest.mark.filterwarnings("ignore")
def test_reading_flags_are_remembered(run, write):
    frame = pd.DataFrame(
        {"x": [f"{1 + side}.{row:03}" for row, side in enumerate(SIDE)], "z": X.astype(int), "y": SIDE}
    )
    run("fit", write(frame), *QUICK, "--thousands", ".", "--na-values", "-999,gone")
    run("update", "model.pkl", write("x,z,y\n2.500,gone,1\n"), "-o", "new.pkl")
    plain = run("predict", "new.pkl", write("x,z\n2050,\n"), "--proba").out
    assert run("predict", "new.pkl", write("x,z\n2.050,-999\n"), "--proba").out == plain
    assert run("predict", "new.pkl", write("x,z\n2050.000,gone\n"), "--proba", "--decimal", ".").out == plain
    run("predict", "new.pkl", write("x,z\n2050,gone\n"), "--na-values", "", code=1)
    model = kdeclf.load("new.pkl")
    for rows in (pd.DataFrame({"x": ["2.050"], "z": [-999]}), {"x": 2050.0, "z": "gone"}):
        np.testing.assert_allclose(model.predict_proba(rows), model.predict_proba({"x": 2050, "z": None}))


def test_spellings_are_one_class_at_fit_update_and_evaluate(run, write):
    # The spelling changes with the date and the typist, and neither makes another class.
    early, days = np.arange(120) < 80, pd.date_range("2024-01-01", periods=120)
    labels = np.where(SIDE, np.where(early, "Yes", "yes"), "No")
    table = write(pd.DataFrame({"x": X, "at": days, "by": np.where(early, "ann", "bo"), "y": labels}))
    fit = run("fit", table, *QUICK, "--dates", "at", "--positive", "YES", "--threshold", 0.5)
    assert 'took "yes" as "Yes"' in fit.err
    later = write("x,at,by,y\n8,2024-03-01,bo,YES.\n0,2024-03-01,bo,no\n", "later.csv")
    assert json.loads(run("evaluate", "model.pkl", later, "--json").out)["accuracy"] == 1
    rows = "".join(f"{x},2024-03-01,bo,{y}\n" for x, y in [(8, "YES"), (4, "maybe"), (5, "maybe"), (4.5, "Maybe")])
    run("update", "model.pkl", write("x,at,by,y\n" + rows), "-o", "new.pkl")
    assert list(kdeclf.load("new.pkl").classes_) == ["No", "Yes", "maybe"]


@pytest.mark.filterwarnings("ignore")
def test_common_spellings_with_unlike_rows_stay_apart():
    frame, labels = pd.DataFrame({"x": X}), np.where(SIDE, "A", "a")
    model = kdeclf.KDEClassifier("parzen").fit(frame, labels).partial_fit(frame[:2] + 0.1, labels[:2])
    assert list(model.classes_) == ["A", "a"]
    assert (model.score(frame, labels), model.score(frame, np.char.swapcase(labels))) == (1, 0)
