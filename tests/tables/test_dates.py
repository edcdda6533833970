import math
from datetime import UTC, datetime

import pytest

from kdeclf.tables.clocks import duration, time_of_day
from kdeclf.tables.dates import UNKNOWN_ZONE, is_date, read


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
        ("3:00 PM March 4th, 2024", None, 15),
        ("March 4, 2024 at 3:00\u202fp.m.", None, 15),
        ("2024/03/04 11:00:00 PM GMT+8", None, 15),
        ("Mon Mar 04 16:00:00 +0100 2024", None, 15),
        ("Mon Mar  4 15:00:00 2024", None, 15),
        ("Mon Mar 04 2024 20:30:00 GMT+0530 (India Standard Time)", None, 15),
        ("04/Mar/24 3:00 PM", None, 15),
        ("04/Mar/2024:07:00:00 -0800", None, 15),
        ("2024年3月4日 15:00", None, 15),
        ("04-MAR-24 03.00.00.000000 PM", None, 15),
        ("04MAR2024:15:00:00", None, 15),
        ("2024-03-03 24:00", None, 0),
    ],
)
def test_spellings(text, order, hour):
    assert read(text, order)[0] == datetime(2024, 3, 4, hour, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "text",
    ["1.5", "20240304", "10-20", "May", "1.2.3", "12:30", "2024-03-04 24:10", "2024-02-30", "2024-03-04 10:00 soon"],
)
def test_not_dates(text):
    assert not is_date(text)


@pytest.mark.parametrize("text", ["Mon, 04 Mar 2024 15:00:00 +0000", "2024-03-04 10:00 EST", "2024-03-04T15:00:00Z"])
def test_zones(text):
    assert read(text)[0] == datetime(2024, 3, 4, 15, tzinfo=UTC).timestamp()


@pytest.mark.parametrize("text", ["1:30:00", "90:00", "0 days 01:30:00", "1h 30m", "PT1H30M", "1.5 hours"])
def test_durations(text):
    assert duration(text) == 5400


@pytest.mark.parametrize(
    ("text", "minutes"), [("19:04", 1144), ("7:04:00 PM", 1144), ("12 am", 0), ("24:00", 0), ("24:10", math.inf)]
)
def test_times_of_day(text, minutes):
    assert time_of_day(text) == 60 * minutes


@pytest.mark.parametrize("name", ["CST", "IST", "BST", "AEST"])
def test_a_doubtful_abbreviation_gives_no_offset(name):
    assert read(f"2024-03-04 10:00 {name}")[:2] == (datetime(2024, 3, 4, 10, tzinfo=UTC).timestamp(), UNKNOWN_ZONE)


@pytest.mark.parametrize(
    ("text", "spelling"),
    [
        ("1112020", "04032024"),
        ("112020.0", "03.2024"),
        ("11.202", "03.2024"),
        ("1112020.0", "%d%m%Y"),
        ("2020-11-01", "%Y/%j"),
    ],
)
def test_spellings_of_a_column_survive_lost_zeros(text, spelling):
    assert read(text, "dmy", spelling)[0] == datetime(2020, 11, 1, tzinfo=UTC).timestamp()


def test_a_cell_that_breaks_the_pattern_is_not_read_in_another_order():
    assert read("24/02/30", "dmy", "%y/%m/%d")[0] == math.inf


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("1 year 6 mons 2 days", 1.5 * 365.25 + 2),
        ("-4 days", -4),
        ("-1 years -2 days +06:00:00", -367),
        ("3 days -12:00:00", 2.5),
        ("-1 day, 18:00:00", -0.25),
        ("-1d 12h", -1.5),
        ("P1Y6M2DT720M", 1.5 * 365.25 + 2.5),
        ("P-2DT12H", -1.5),
        ("-P2DT12H", -2.5),
        ("1h-2h", float("inf")),
        ("room 12:30", float("inf")),
        ("-P", float("inf")),
    ],
)
def test_intervals(text, days):
    assert duration(text) == 86400 * days


def test_a_time_of_day_with_a_zone_and_a_range():
    assert time_of_day("06:30:00.5+05:30") == 6.5 * 3600 + 0.5
    assert time_of_day("09:00-12:00") == float("inf")
