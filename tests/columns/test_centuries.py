"""A year of two digits gets the century that fits training."""

import numpy as np
import pandas as pd
import pytest

from kdeclf.infer.raw_column import RawColumn
from kdeclf.infer.times import as_timestamp
from kdeclf.tables.batch import Batch, Origin
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.keys import Key


def dates_read(training, scored, pattern=None):
    origin = Origin("table")
    column = RawColumn("day", TextColumn.of(training), np.ones(len(training)), origin.numerals)
    stamp = as_timestamp(column, None, pattern)[0].elapsed()
    batch = Batch(origin, np.arange(len(scored)), {Key("day"): TextColumn.of(scored)})
    return [stamp.spelled(day) for day in stamp.parse(batch, Key("day")).values]


@pytest.mark.parametrize(
    ("years", "short", "full"),
    [
        (range(1935, 2004), [36, 68, 69, 10], [1936, 1968, 1969, 2010]),
        (range(2030, 2080), [29, 75], [2029, 2075]),
        (range(1880, 1915), [99, 14], [1899, 1914]),
        ([1900, 9999, *range(2020, 2025)], [26, 99], [2026, 1999]),
    ],
)
def test_short_years_after_full_ones(years, short, full):
    read = dates_read([f"17/08/{year}" for year in years], [f"17/08/{year:02}" for year in short])
    assert read == [f"{year}-08-17" for year in full]


def test_a_full_year_stays_as_written():
    assert dates_read(["17/08/2020", "18/08/2021"], ["17/08/1921"]) == ["1921-08-17"]


@pytest.mark.parametrize(("form", "pattern"), [("17/08/{:02}", None), ("{:02}_08_17", "%y_%m_%d")])
def test_short_training_years_stay_together(form, pattern):
    training = [form.format(year % 100) for year in range(1935, 2004)]
    assert dates_read(training, training, pattern) == [f"{year}-08-17" for year in range(1935, 2004)]


def test_after_short_years_alone_a_full_year_meets_its_short_spelling():
    short, full = dates_read([f"17/08/{year}" for year in range(32, 60)], ["17/08/41", "17/08/1941"])
    assert short == full


def test_an_arff_pattern_with_a_short_year(run, write):
    years = np.arange(1940, 2000)
    table = pd.DataFrame({"day": [f"{year}-08-17" for year in years], "y": np.where(years < 1970, "old", "young")})
    run("fit", write(table), "--label", "y", "--features", "day", "--backend", "knn")
    arff = '@relation r\n@attribute day date "yy/MM/dd HH:mm"\n@data\n"45/08/17 09:30"\n"95/08/17 00:00"\n'
    assert run("predict", "model.pkl", write(arff)).table.prediction.tolist() == ["old", "young"]
