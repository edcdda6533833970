"""The screen of a short batch must never hide a warning that the monitor would give."""

import warnings

import numpy as np
import pandas as pd
import pytest

from kdeclf import KDEClassifier
from kdeclf.drift.screen import Screen


def table(rng, rows):
    return pd.DataFrame(
        {
            "size": rng.normal(10, 1, rows),
            "count": rng.poisson(0.4, rows).astype(float),
            "gappy": np.where(rng.random(rows) < 0.15, np.nan, rng.normal(size=rows)),
            "colour": rng.choice(["red", "green", "blue", ""], rows, p=[0.6, 0.25, 0.05, 0.1]),
            "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(10**7, size=rows), "s"),
        }
    )


FAULTS = {
    "none": lambda rows: {},
    "another unit": lambda rows: {"size": rows["size"] * 1000},
    "stuck": lambda rows: {"size": 10.0},
    "stuck at the usual value": lambda rows: {"count": 0.0},
    "stuck but for rounding": lambda rows: {"count": 1 + 1e-9 * np.arange(len(rows))},
    "blank number": lambda rows: {"gappy": np.nan},
    "blank level": lambda rows: {"colour": ""},
    "stuck beside blanks": lambda rows: {"colour": np.where(np.arange(len(rows)) % 4, "blue", "")},
    "new levels": lambda rows: {"colour": "pink"},
    "midnight": lambda rows: {"when": rows["when"].dt.normalize()},
}


@pytest.fixture(scope="module")
def model():
    rows = table(np.random.default_rng(0), 400)
    with warnings.catch_warnings(action="ignore"):
        return KDEClassifier("parzen", bandwidth=1.0, dates=["when"]).fit(rows, rows["size"] > 10)


def warnings_of(model, rows):
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.predict(rows)
    return [str(warning.message) for warning in caught]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_short_batch_earns_the_warnings_of_the_monitor(model, fault, monkeypatch):
    rng = np.random.default_rng(1)
    batches = [table(rng, rows) for rows in (5, 7, 10, 16, 25, 60, 200)]
    batches = [rows.assign(**FAULTS[fault](rows)) for rows in batches]
    screened = [warnings_of(model, rows) for rows in batches]
    monkeypatch.setattr(Screen, "clears", lambda *_: False)
    assert screened == [warnings_of(model, rows) for rows in batches]
    assert any("unlike the training rows" in text for text in screened[-1]) == (fault != "none")


def test_ordinary_batches_need_no_monitor(model, monkeypatch):
    monkeypatch.setattr("kdeclf.model.model.Monitor", None)
    rng = np.random.default_rng(2)
    for rows in (5, 10, 100):
        assert not warnings_of(model, table(rng, rows))
