"""Zones, day order and spellings are fixed at fit."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kdeclf
from kdeclf import KDEClassifier
from kdeclf.columns.column import Role
from kdeclf.columns.legacy import UtcElapsed
from kdeclf.options.columns import ColumnOptions
from kdeclf.tables.batch import Batch, Origin
from kdeclf.tables.cells import TextColumn, Timestamps, stacked
from kdeclf.tables.dates import read
from kdeclf.tables.frames import FrameTable
from kdeclf.tables.keys import Key
from kdeclf.training.reading import read_training_table

AT = pd.Series(pd.date_range("2022-05-02 00:10", periods=240, freq="167min"))
SHIFT = np.where(AT.dt.hour.between(6, 17), "early", "late")
TEXT = AT.dt.strftime("%Y-%m-%d %H:%M")
FIT = ("--label", "y", "--backend", "parzen", "--bandwidth", "0.3")


@pytest.fixture
def fit(run, write):
    return lambda cells, *flags, code=0: run(
        "fit", write(pd.DataFrame({"at": cells, "y": SHIFT})), *FIT, "--dates", "at", *flags, code=code
    )


@pytest.fixture
def score(run):
    return lambda cells, code=0: run(
        "predict", "model.pkl", "--proba", code=code, stdin=pd.DataFrame({"at": cells}).to_csv(index=False)
    )


@pytest.mark.parametrize(
    ("trained", "scored", "warning"),
    [
        ("", "-07:00", "a zone that no training time had"),
        ("+05:30", "", "has no zone"),
        ("", " IST", "like CST, ambiguous"),
    ],
)
def test_a_zone_on_one_side_leaves_the_clock_as_written(fit, score, trained, scored, warning):
    fit(TEXT + trained)
    same, other = score(TEXT + trained), score(TEXT + scored)
    assert other.out == same.out
    assert (same.err.count("warning"), other.err.count(warning)) == (0, 1)


def test_other_offsets_are_converted_to_the_one_of_training(fit, score):
    fit(TEXT + "+05:30")
    elsewhere = score((AT - pd.Timedelta("8h30m")).dt.strftime("%Y-%m-%d %H:%M-03:00"))
    assert elsewhere.out == score(TEXT + "+05:30").out
    assert "warning" not in elsewhere.err


def test_cycles_follow_the_local_clock_over_several_offsets(fit, score):
    fit(TEXT)
    plain, zoned = score(TEXT), TEXT + np.resize(["-08:00", "-03:00", "Z", "+05:30", "+11:00"], len(AT))
    fit(zoned)
    assert score(zoned).out == plain.out
    assert (plain.table.prediction == SHIFT).mean() > 0.9


def test_an_ambiguous_abbreviation_is_named_as_the_cause_at_fit(fit):
    assert fit(TEXT + " CST").err.count("like CST, ambiguous") == 1


def test_a_model_from_before_offsets_keeps_its_clock():
    cells = TextColumn.of(["1970-01-01 06:00 CST", "1970-01-01 14:00+02:00"])
    batch = Batch(Origin("t"), np.arange(2), {Key("at"): cells})
    assert_allclose(UtcElapsed("at", Role.ELAPSED).parse(batch, Key("at")).values, 0.5)


def test_typed_zones_are_read_as_spelled_ones(fit, score, run):
    pytest.importorskip("pyarrow")
    fit(TEXT)
    pd.DataFrame({"at": AT.dt.tz_localize("America/Denver")}).to_parquet("new.parquet")
    typed = run("predict", "model.pkl", "new.parquet", "--proba")
    assert (typed.out, "has a zone" in typed.err) == (score(TEXT).out, True)
    model = KDEClassifier("parzen", dates="at").fit(pd.DataFrame({"at": AT.dt.tz_localize("Asia/Kolkata")}), SHIFT)
    tables = (pd.DataFrame({"at": cells}) for cells in (TEXT + "+05:30", AT.dt.tz_localize("Asia/Kolkata")))
    assert_allclose(*map(model.predict_proba, tables))


def test_a_typed_zone_survives_beside_a_file_of_text():
    typed = Timestamps.of(AT[:1].dt.tz_localize("America/St_Johns"))
    both = stacked([stacked([typed, Timestamps.of(AT[:1])]), TextColumn.of(["2022-05-02 00:10-02:30", TEXT[0]])])
    assert [read(both.at(0)), read(both.at(1))] == [read(both.at(2)), read(both.at(3))]


def test_other_rows_settle_the_day_order_unless_they_disagree(fit, score):
    fit(TEXT)
    assert score(["25/05/2022", "06/05/2022"]).out == score(["2022-05-25", "2022-05-06"]).out
    assert "order of day and month in doubt" in score(["25/05/2022", "05/25/2022", "06/05/2022"], code=None).err


def test_a_pattern_is_stored_and_has_a_python_twin(fit, score):
    fit(TEXT)
    plain, odd = score(TEXT), AT.dt.strftime("%Y day %j, %Hh%M")
    fit(odd, "--date-format", "%Y day %j, %Hh%M")
    assert score(odd).out == score(TEXT).out == plain.out
    twin = KDEClassifier("parzen", bandwidth=0.3, dates="at", date_format=kdeclf.load("model.pkl").date_format)
    table = pd.DataFrame({"at": odd})
    assert_allclose(twin.fit(table, SHIFT).predict_proba(table)[:, 0], plain.table.p_early.astype(float), atol=1e-5)


@pytest.mark.parametrize(
    ("pattern", "said"), [("%Q", "strptime"), ("%d%d%Y", "strptime"), ("%H:%M", "a year"), ("%Y-%j", "reads no column")]
)
def test_a_useless_pattern_is_reported(fit, pattern, said):
    assert said in fit(TEXT, "--date-format", pattern, code=None).err


@pytest.mark.parametrize(("pattern", "step"), [("%d%m%Y", "D"), ("%m%d%Y", "D"), ("%m.%Y", "MS"), ("%m%Y", "MS")])
def test_dates_with_the_year_last_are_features(fit, score, pattern, step):
    days = pd.date_range("2001-01-01", periods=len(AT), freq=step)
    fit(days.strftime(pattern))
    spelled = score(days.strftime(pattern))
    assert len(spelled.table) == len(days)
    assert spelled.out == score(days.strftime("%Y-%m-%d")).out


def test_one_midnight_written_as_24_leaves_times_of_day(fit):
    assert fit([*AT.dt.strftime("%H:%M")[1:], "24:00"], "--json").json["columns"][0]["role"] == "time of day"


def test_time_orders_rows_by_the_instant():
    cells = ["2022-05-02 23:00+09:00", "2022-05-02 08:00-07:00", "2022-05-02 16:00Z"]
    frame = pd.DataFrame({"at": cells, "x": [0.5, 1.5, 2.5], "y": [*"aba"]})
    table = read_training_table(FrameTable(frame, list(frame)), ColumnOptions("y", time="at"), auto=True)
    assert_allclose(np.diff(table.rows.times) * 24, 1)
