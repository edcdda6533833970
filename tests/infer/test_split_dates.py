"""A date that is split over columns is a clock if it puts the rows in order."""

import numpy as np
import pandas as pd
import pytest

import kdeclf
from kdeclf import KDEClassifier
from tests.support import planned_rows
from tests.training.test_later import days


def split(rows, first, last, seed, **mood):
    X, y = days(rows, first, last, seed, **mood)
    order = np.argsort(X.when.to_numpy(), kind="stable")
    X = X.iloc[order].reset_index(drop=True)
    y = y[order]
    when = X.pop("when").dt
    return X.assign(sale_year=when.year, sale_month=when.month_name(), sale_day=when.day), y


def examined(**columns):
    frame = pd.DataFrame(columns)
    return planned_rows(frame.assign(x=np.linspace(0, 1, len(frame)), y=np.arange(len(frame)) % 2))


WHEN = pd.date_range("2022-11-01", periods=300, freq="3D")
RNG = np.random.default_rng(0)


@pytest.mark.parametrize("months", [WHEN.month, WHEN.month_name(), WHEN.strftime("%b")])
@pytest.mark.parametrize("step", [1, -1])
def test_the_parts_are_found_by_their_cells_and_read_as_pandas_reads_them(months, step):
    others = {"built": RNG.integers(1990, 2020, 300), "rooms": RNG.integers(1, 13, 300)}
    table = examined(c0=WHEN.day[::step], c1=months[::step], c2=WHEN.year[::step], **others)
    assert table.schema.clock.names_read == ("c2", "c1", "c0")
    assert table.rows.times.tolist() == (WHEN[::step] - pd.Timestamp(0)).days.tolist()


def test_a_panel_that_is_sorted_by_customer_has_a_clock():
    when = pd.date_range("2022-01-01", periods=30, freq="MS")
    assert examined(a=np.tile(when.year, 10), b=np.tile(when.month, 10)).schema.clock.names_read == ("a", "b")


@pytest.mark.parametrize(
    "columns",
    [
        {"year": WHEN.year},
        {"year": WHEN.year, "month": WHEN.quarter},
        {"year": WHEN.year, "month": RNG.integers(1, 13, 300)},
        {"year": RNG.integers(2005, 2020, 300), "month": RNG.integers(1, 13, 300)},
        {"year": WHEN.year - 2000, "month": WHEN.month},
        {"year": 2000 + 20 * (WHEN.year - 2022), "month": WHEN.month},
    ],
)
def test_what_is_no_date(columns):
    assert examined(**columns).schema.clock is None


def test_a_weekday_is_not_taken_for_the_day():
    assert examined(year=WHEN.year, month=WHEN.month, day=WHEN.day_of_week + 1).schema.clock.smaller == ("month",)


def test_a_name_says_which_of_two_constants_is_the_month():
    days = np.arange(1, 29).repeat(4)
    assert examined(a=[2024] * 112, version=1, month=3, b=days).schema.clock.names_read == ("a", "month", "b")


@pytest.mark.slow
def test_the_headline_is_what_later_rows_get(tmp_path):
    KDEClassifier().fit(*split(2000, 0, 700, 0, lasts=10)).save(tmp_path / "m.pkl")
    model, later = kdeclf.load(tmp_path / "m.pkl"), split(4000, 700, 3000, 1, lasts=10)
    told = model.describe()
    assert told["period"] == {"column": "sale_year", "from": "2023-01-01", "to": "2024-11-30"}
    assert told["validation"]["accuracy"] == pytest.approx(model.score(*later), abs=0.06)
    assert told["held_out_familiar"]["accuracy"] > model.score(*later) + 0.1


@pytest.mark.parametrize("backend", ["gaussian-kde", pytest.param("auto", marks=pytest.mark.slow)])
def test_a_model_of_one_year_is_updated_into_the_next(run, write, backend):
    (X, y), (more, labels) = split(300, 0, 300, 0), split(100, 360, 400, 1)
    run("fit", write(X.assign(y=y)), "--label", "y", "--backend", backend)
    run("update", "model.pkl", write(more.assign(y=labels), "more.csv"), "-o", "model.pkl")
    told = kdeclf.load("model.pkl").describe()
    assert (told["validation"]["scheme"], told["validation"]["found"]) == ("forward", ["time"])
    assert told["period"]["to"] == "2024-02-04"


@pytest.mark.parametrize(("step", "clock"), [("1s", "sale_year"), ("20D", "sale_year"), ("3D", "when")])
def test_it_wins_over_the_time_of_the_export_and_a_scattered_date(step, clock):
    X, y = split(300, 0, 700, 0)
    X["when"] = pd.date_range("2005-01-01", periods=300, freq=step)
    assert KDEClassifier("gaussian-kde").fit(X, y).describe()["validation"]["time"] == clock


def test_a_stray_year_is_not_learned_twice_and_does_not_stretch_the_period():
    X, y = split(300, 0, 700, 0)
    X.loc[[7, 200], "sale_year"] = 1900
    model = KDEClassifier("gaussian-kde").fit(X[:250], y[:250]).partial_fit(X, y)
    assert model.update_["added"] == 50
    assert model.describe()["period"] == KDEClassifier("gaussian-kde").fit(X, y).describe()["period"]


def test_an_update_takes_up_a_year_that_no_longer_is_constant(heard):
    X, _ = split(300, 0, 700, 0)
    y, first = (X.sale_year == 2024) ^ (np.arange(300) % 9 == 0), X.sale_year == 2023
    KDEClassifier("gaussian-kde").fit(X[first], y[first]).partial_fit(X, y)
    assert any('"sale_year" had been left out' in text for text in heard.warnings)


@pytest.mark.slow
def test_one_day_of_a_new_month_is_neither_drift_nor_novel():
    (X, y), (new, _) = split(300, 150, 300, 0), split(200, 400, 401, 1)
    for each in (X, new):
        each["sale_month"] = pd.to_datetime(each.sale_month, format="%B").dt.month
    told = KDEClassifier().fit(X, y).drift(new)
    assert told["drifted_columns"] == 0 and told["novel_share"] < 0.05


def test_a_constant_month_is_read_from_a_file_without_a_header(run, write):
    X, y = split(300, 0, 28, 0)
    run("fit", write(X.assign(y=y)), "--label", "y", "--backend", "gaussian-kde")
    X.assign(y=y).to_csv("bare.csv", header=False, index=False)
    assert run("update", "model.pkl", "bare.csv", "--no-header", "-o", "model.pkl", "--json").json["unchanged"] == 300
