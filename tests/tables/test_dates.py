import math
from datetime import UTC, datetime

import pytest

from kdeclf.tables.clocks import duration, time_of_day
from kdeclf.tables.dates import is_date, read


@pytest.mark.parametrize(
    ("text", "order", "hour"),
    [
        ("2024-03-04", None, 0),
        ("2024/3/4 15:00", None, 15),
        ("2024-03-04T17:30:00+02:30", None, 15),
        ("2024-03-04T12:30:00.000-0230", None, 15),
        ("04.03.2024", "dmy", 0),
        ("3/4/24 3:00 PM", "mdy", 15),
        ("4 Mar 2024", None, 0),
        ("Monday, March 4, 2024", None, 0),
    ],
)
def test_spellings(text, order, hour):
    assert read(text, order)[0] == datetime(2024, 3, 4, hour, tzinfo=UTC).timestamp()


@pytest.mark.parametrize("text", ["1.5", "20240304", "10-20", "May", "1.2.3"])
def test_not_dates(text):
    assert not is_date(text)


@pytest.mark.parametrize("text", ["Mon, 04 Mar 2024 15:00:00 +0000", "2024-03-04 10:00 EST", "2024-03-04T15:00:00Z"])
def test_zones(text):
    assert read(text)[0] == datetime(2024, 3, 4, 15, tzinfo=UTC).timestamp()


@pytest.mark.parametrize("text", ["1:30:00", "90:00", "0 days 01:30:00", "1h 30m", "PT1H30M", "1.5 hours"])
def test_durations(text):
    assert duration(text) == 5400


@pytest.mark.parametrize(
    ("text", "minutes"), [("19:04", 1144), ("7:04:00 PM", 1144), ("12 am", 0), ("24:10", math.inf)]
)
def test_times_of_day(text, minutes):
    assert time_of_day(text) == 60 * minutes
