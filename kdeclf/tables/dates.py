"""Recognising dates, and reading them as days since 1970."""

import math
import re
from datetime import UTC, datetime

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = rf"(?P<name>{'|'.join(MONTHS)})[a-z]{{0,6}}\.?"
_TIME = (
    r"(?:(?:T|,? )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:Z|UTC|GMT|(?P<zone>[-+]\d\d):?(?P<zone_minutes>\d\d)?)?)?"
)
_FORMS = [
    re.compile(form + _TIME, re.IGNORECASE | re.ASCII)
    for form in (
        r"(?P<year>[12]\d{3})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        r"(?P<year>(?:19|20)\d\d)-(?P<month>0\d|1[012])",
        r"(?P<first>[0-3]?\d)(?P<mark>[-/.])(?P<middle>[0-3]?\d)(?P=mark)(?P<year>[12]\d{3}|\d\d)",
        rf"(?P<day>\d\d?)\.?[- ]?{_NAME}[- ,]*(?P<year>\d{{4}}|\d\d)",
        rf"{_NAME}[- ](?P<year>(?:19|20)\d\d)",
        rf"(?:[a-z]{{3,9}},? )?{_NAME} (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{{4}})",
    )
]


def _parts(text: str) -> dict[str, str] | None:
    for form in _FORMS:
        if match := form.fullmatch(text.strip()):
            return {key: value for key, value in match.groupdict().items() if value}
    return None


def is_date(text: str) -> bool:
    return _parts(text) is not None


def shows_day_first(text: str) -> bool | None:
    """True for 25/12/2024, False for 12/25/2024, None if the cell does not tell."""
    parts = _parts(text) or {}
    first, middle = int(parts.get("first", 0)), int(parts.get("middle", 0))
    return None if (first > 12) == (middle > 12) else first > 12


def needs_order(text: str) -> bool:
    parts = _parts(text) or {}
    return "first" in parts and int(parts["first"]) != int(parts["middle"])


def days(text: str, day_first: bool | None) -> float:
    """Infinity if the cell is no date, or if its day and month cannot be told apart."""
    parts = _parts(text)
    if parts is None or (day_first is None and needs_order(text)):
        return math.inf
    if "first" in parts:
        parts["day"], parts["month"] = (parts["first"], parts["middle"])[:: 1 if day_first else -1]
    month = MONTHS.index(parts["name"].lower()) + 1 if "name" in parts else int(parts["month"])
    year, hour = int(parts["year"]), int(parts.get("hour", 0))
    if len(parts["year"]) == 2:
        year += 2000 if year < 69 else 1900
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"].lower() == "pm")
    try:
        moment = datetime(year, month, int(parts.get("day", 1)), hour, int(parts.get("minute", 0)), tzinfo=UTC)
    except ValueError:
        return math.inf
    zone = parts.get("zone", "+0")
    offset = 3600 * int(zone) + 60 * int(zone[0] + parts.get("zone_minutes", "0"))
    return (moment.timestamp() + float(parts.get("second", "0").replace(",", ".")) - offset) / 86400
