"""Unix times are found by their cells, and other long numbers are not taken for them."""

import numpy as np
import pandas as pd
import pytest

from kdeclf import KDEClassifier
from tests.support import planned_rows

ROWS = 400
RNG = np.random.default_rng(0)
LOG = 1_700_000_000 + RNG.integers(1, 20_000, ROWS).cumsum()
DAYS = 86_400 * RNG.integers(9000, 17_000, ROWS)


def frame_with(cells, name="c0"):
    return pd.DataFrame({name: cells, "x": np.sin(np.arange(ROWS)), "y": np.arange(ROWS) // 50 % 2})


@pytest.mark.parametrize("ticks", [1, 10**3, 10**6, 10**9])
@pytest.mark.parametrize("auto", [True, False])
def test_each_unit_gives_the_same_clock(ticks, auto):
    table = planned_rows(frame_with(LOG * ticks), auto)
    assert table.schema.columns[0].role == ("timestamp" if auto else "numeric")
    assert table.rows.times * 86_400 == pytest.approx(LOG, abs=0.01)
    assert [each.flag for each in table.findings if each.code == "clock"] == ["--time none"]


@pytest.mark.parametrize(
    "cells",
    [DAYS, DAYS + RNG.integers(9 * 3600, 17 * 3600, ROWS), RNG.permutation(LOG), LOG + 0.25],
    ids=["midnights", "office hours", "shuffled", "fractions"],
)
def test_what_is_a_time(cells):
    assert planned_rows(frame_with(cells)).schema.clock.name == "c0"


@pytest.mark.parametrize(
    "cells",
    [
        RNG.normal(1.5e9, 4e7, ROWS).round(),
        RNG.integers(1200, 1900, ROWS) * 10**6,
        RNG.choice([2012, 2025, 2037, 2124], ROWS) * 10**6 + RNG.integers(10**4, size=ROWS),
        RNG.integers(9.1e8, 9.7e8, ROWS),
        np.sort(RNG.integers(10**9, 2 * 10**9, ROWS)),
        1_700_000_000 + 3 * np.arange(ROWS),
    ],
    ids=["amounts", "round amounts", "phones", "short phones", "sparse ids", "counted ids"],
)
def test_what_is_no_time(cells):
    schema = planned_rows(frame_with(cells)).schema
    assert schema.clock is None
    assert schema.columns[0].role != "timestamp"


def test_a_name_breaks_the_tie_between_a_log_and_rising_ids():
    assert planned_rows(frame_with(LOG, "order_id")).schema.clock is None


@pytest.mark.parametrize("backend", ["gaussian-kde", "auto"])
@pytest.mark.filterwarnings("ignore:.*no zone")
def test_scored_times_may_be_numbers_or_dates(backend):
    X = frame_with(LOG * 1000)
    y = X.pop("y")
    model = KDEClassifier(backend).fit(X, y)
    dates = pd.to_datetime(LOG, unit="s", utc=True)
    for spelled in (dates, dates.astype(str)):
        assert model.predict_proba(X.assign(c0=spelled)) == pytest.approx(model.predict_proba(X))


@pytest.mark.parametrize("flags", [[], ["--time", "c0"]])
def test_a_named_backend_updates_its_period(run, write, flags):
    frame = frame_with(LOG * 10**9)
    run("fit", write(frame[:300]), "--label", "y", "--backend", "knn", *flags)
    run("update", "model.pkl", write(frame[300:], "more.csv"), "-o", "model.pkl")
    period = run("inspect", "model.pkl", "--json").json["period"]
    assert pd.Timestamp(period["to"]) == pd.Timestamp(LOG[-1], unit="s")
