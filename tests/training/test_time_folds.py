"""How cv reads a time column, and the gap that it leaves."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import kdeclf
from kdeclf import KDEClassifier
from tests.support import blobs, frame_of

DAYS = pd.date_range("2019-11-20", periods=120)
CV = ["--label", "y", "--backend", "knn", "--folds", 3, "--json"]


@pytest.fixture
def table():
    return frame_of(*blobs(120, 2, 2)).assign(day=DAYS.strftime("%Y-%m-%d"))


def trained(figures):
    return [fold["training_rows"] for fold in figures["by_fold"]]


def test_a_timestamp_puts_the_folds_in_order_with_no_flag(run, write):
    points, labels = blobs(240, 2, 2, 4)
    days = pd.date_range("2019-11-20", periods=240).strftime("%Y-%m-%d")
    path = write(frame_of(points, labels).assign(day=days).sample(frac=1, random_state=0))
    found, named = run("cv", path, *CV).json, run("cv", path, *CV, "--time", "day").json
    assert (found["validation"]["found"], named["validation"]["found"]) == (["time"], [])
    assert trained(found) == trained(named) == [60, 120, 180]
    assert (found["validation"]["scheme"], found["rows"] < 240) == ("forward", True)
    assert run("cv", path, *CV, "--random-folds").json["rows"] == 240
    with_answers = run("cv", path, *CV, "-o", "out.csv").json
    assert (with_answers["accuracy"], with_answers["rows"]) == (found["accuracy"], found["rows"])
    assert (pd.read_csv("out.csv").eval("prediction == y")).mean() > 0.98


def test_a_table_too_short_to_show_the_future_gets_random_folds(run, write, table):
    assert run("cv", write(table), *CV).json["validation"]["scheme"] == "random"


@pytest.mark.slow
@pytest.mark.parametrize(("gap", "days"), [("7d", 7), ("2 weeks", 14), ("36h", 1), ("P3D", 3), ("0", 0)])
@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%Y%m%d"])
def test_a_gap_leaves_out_the_days_before_each_test(run, write, table, spelling, gap, days):
    figures = run("cv", write(table.assign(day=DAYS.strftime(spelling))), *CV, "--time", "day", "--gap", gap).json
    assert (trained(figures), figures["rows"]) == ([30 - days, 60 - days, 90 - days], 90)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("times", "gap"),
    [(DAYS, timedelta(4)), (DAYS, np.timedelta64(96, "h")), (DAYS, "4 days"), (np.arange(120) / 10, 0.4)],
)
def test_a_gap_in_python(table, times, gap):
    figures = kdeclf.cross_validate(KDEClassifier("knn"), table[["x0", "x1"]], table.y, 3, times=times, gap=gap)
    assert trained(figures) == [26, 56, 86]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--gap 7d --time none", "--gap needs --time"),
        ("--time day --gap 7", "give a duration"),
        ("--time day --gap 1term", "give a duration"),
        ("--time x0 --gap 7d", "give a plain number"),
        ("--time x0 --gap=-1", "from 0 up"),
        ("--time day --gap 30d", "no rows to train on"),
    ],
)
def test_a_gap_that_cannot_be_used(run, write, table, flags, cause):
    assert cause in run("cv", write(table), *CV, *flags.split(), code=2).err


@pytest.mark.slow
@pytest.mark.parametrize(("spelling", "step"), [("%d%m%Y", "D"), ("%m%d%Y", "D"), ("%m.%Y", "MS"), ("%m%Y", "MS")])
def test_dates_that_end_in_the_year_are_ordered_as_dates(run, write, table, spelling, step):
    dates = pd.date_range("2015-03-01", periods=120, freq=step)
    table, starts = table.assign(day=dates.strftime(spelling)), list(dates[30::30].strftime("%Y-%m-%d"))
    typed = kdeclf.cross_validate(KDEClassifier("knn"), table[["x0"]], table.y, 3, times=pd.to_numeric(table.day))
    for figures in (run("cv", write(table), *CV, "--time", "day").json, typed):
        assert [fold["from"] for fold in figures["by_fold"]] == starts


@pytest.mark.parametrize(("weeks", "latecomers"), [(6, 0), (2, 0), (6, 5)])
def test_a_panel_is_tested_on_the_past_of_other_groups(run, write, weeks, latecomers):
    rng = np.random.default_rng(0)
    store = np.append(np.tile(np.arange(200), weeks), 200 + np.arange(latecomers))
    week = np.append(np.arange(weeks).repeat(200), 1 + np.arange(latecomers))
    # A store's cells give its label away, but only to a model that has seen the store.
    rows = pd.DataFrame(rng.normal(size=(205, 3))[store] + rng.normal(0, 0.01, (len(store), 3)), columns=list("abc"))
    rows = rows.assign(week=week, store=store, y=rng.integers(2, size=205)[store])
    flags = ["--label", "y", "--backend", "knn", "--k", 1, "--features", "a,b,c", "--time", "week", "--json"]
    figures = run("cv", write(rows), *flags, "--group", "store").json
    assert (figures["folds"], figures["validation"]["group"]) == (5, "store")
    assert figures["rows"] >= 200
    assert figures["accuracy"] < 0.62
    assert all(fold["training_rows"] < (week < fold["from"]).sum() for fold in figures["by_fold"])
    known = run("cv", write(rows), *flags).json
    assert known["folds"] == weeks - 1
    assert known["accuracy"] > 0.95


def test_one_time_has_no_future(run, write, table):
    assert "Leave out --time" in run("cv", write(table.assign(week=1)), *CV, "--time", "week", code=1).err
