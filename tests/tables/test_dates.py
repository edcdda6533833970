from datetime import UTC, datetime

import pytest

from kdeclf.tables.dates import days, is_date


@pytest.mark.parametrize(
    ("text", "day_first", "hour"),
    [
        ("2024-03-04", None, 0),
        ("2024/3/4 15:00", None, 15),
        ("2024-03-04T17:30:00+02:30", None, 15),
        ("2024-03-04T12:30:00.000-0230", None, 15),
        ("04.03.2024", True, 0),
        ("3/4/24 3:00 PM", False, 15),
        ("4 Mar 2024", None, 0),
        ("Monday, March 4, 2024", None, 0),
    ],
)
def test_spellings(text, day_first, hour):
    assert days(text, day_first) == datetime(2024, 3, 4, hour, tzinfo=UTC).timestamp() / 86400


@pytest.mark.parametrize("text", ["1.5", "20240304", "10-20", "May", "1.2.3"])
def test_not_dates(text):
    assert not is_date(text)
