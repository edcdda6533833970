"""Recognising dates and timestamps, and reading them as seconds since 1970 in UTC."""

import math
import re
from collections.abc import Iterable
from datetime import UTC, datetime

ORDERS = ("dmy", "mdy")
MONTHS = (
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
)
_MONTH_NUMBERS = {month[:3]: number + 1 for number, month in enumerate(MONTHS)}
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}
_ZONES |= {"edt": -4, "est": -5, "cdt": -5, "cst": -6, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8}
_NAME = rf"(?P<name>(?:{'|'.join(_MONTH_NUMBERS)})[a-z]{{0,6}})\.?"
_WEEKDAY = r"(?:[a-z]{3,9},? )?"
_TIME = (
    r"(?:(?:T|,? )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))? ?(?P<half>[ap]m)?"
    rf" ?(?:(?P<zone_name>{'|'.join(_ZONES)})|(?P<zone>[-+]\d\d):?(?P<zone_minutes>\d\d)?)?)?"
)
_FORMS = [
    re.compile(form + _TIME, re.IGNORECASE | re.ASCII)
    for form in (
        r"(?P<year>[12]\d{3}|9999|0001)(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        r"(?P<year>(?:19|20)\d\d)-(?P<month>0\d|1[012])",
        r"(?P<first>[0-3]?\d)(?P<mark>[-/.])(?P<middle>[0-3]?\d)(?P=mark)(?P<year>[12]\d{3}|9999|\d\d)",
        rf"{_WEEKDAY}(?P<day>\d\d?)\.?[- ]?{_NAME}[- ,]*(?P<year>\d{{4}}|\d\d)",
        rf"{_NAME}[- ](?P<year>(?:19|20)\d\d)",
        rf"{_WEEKDAY}{_NAME} (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{{4}})",
    )
]
_ISO = re.compile(r"[12]\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?(?:Z|[-+]\d\d:\d\d)?)?", re.ASCII)
_YEAR = r"(?P<year>(?:19|20)\d\d|9999)"
SPELLINGS = {
    name: re.compile(form, re.IGNORECASE | re.ASCII)
    for name, form in {
        "20240304": _YEAR
        + r"(?P<month>\d\d)(?P<day>\d\d)(?:[T ]?(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)?Z?)?(?:\.0)?",
        "Mar-24": _NAME + r"[-'](?P<year>\d\d)",
        "202403": _YEAR + r"(?P<month>\d\d)(?:\.0)?",
        "03/2024": r"(?P<month>\d\d?)[-/.]" + _YEAR,
        "2024": r"(?P<year>[12]\d{3})(?:\.0)?",
        "spreadsheet days": r"(?P<days>\d{5}(?:\.\d+)?)",
        "Unix seconds": r"(?P<ticks>\d{9,10}(?:\.\d+)?)",
        "Unix milliseconds": r"(?P<milliseconds>\d{12,13}(?:\.\d+)?)",
    }.items()
}
"""Spellings that could be something else, and so are read only in a column that was fitted with them."""
GUESSED_SPELLINGS = ("20240304", "Mar-24")
"""The others need the column to be named as dates."""


def _parts(text: str, spelling: str | None = None) -> dict[str, str] | None:
    text = text.strip()
    for form in [SPELLINGS[spelling], *_FORMS] if spelling else _FORMS:
        if match := form.fullmatch(text):
            return {key: value for key, value in match.groupdict().items() if value}
    return None


def resembles_date(text: str) -> bool:
    return _parts(text) is not None


def is_date(text: str, spelling: str | None = None) -> bool:
    """Stricter than `resembles_date`: not 31/31/2024, the version 2.1.10 or "Marketing 2020"."""
    parts = _parts(text, spelling)
    if parts is None or math.isinf(seconds(text, "dmy", spelling)):
        return False
    if parts.get("mark") == "." and len(parts["year"]) == 2 and "hour" not in parts:
        return len(parts["first"]) == len(parts["middle"]) == 2
    return "name" not in parts or any(month.startswith(parts["name"].lower()) for month in MONTHS)


def order_shown(text: str) -> str | None:
    """ "dmy" for 25/12/2024, "mdy" for 12/25/2024, None if the cell does not tell."""
    parts = {} if _ISO.fullmatch(text) else _parts(text) or {}
    first, middle = int(parts.get("first", 0)), int(parts.get("middle", 0))
    return None if (first > 12) == (middle > 12) else "dmy" if first > 12 else "mdy"


def common_order(texts: Iterable[str]) -> str | None:
    """The order that these cells show, if they show exactly one."""
    orders = set(map(order_shown, texts)) - {None}
    return orders.pop() if len(orders) == 1 else None


def needs_order(text: str) -> bool:
    parts = {} if _ISO.fullmatch(text) else _parts(text) or {}
    return "first" in parts and int(parts["first"]) != int(parts["middle"]) and order_shown(text) is None


def seconds(text: str, order: str | None = None, spelling: str | None = None) -> float:
    """Infinity if the cell is no date, or if neither it nor `order` tells its day from its month."""
    try:
        if _ISO.fullmatch(text):
            moment = datetime.fromisoformat(text)
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        parts = _parts(text, spelling)
        return math.inf if parts is None else _from_parts(parts, order)
    except ValueError:
        return math.inf


def _from_parts(parts: dict[str, str], order: str | None) -> float:
    if "year" not in parts:
        days = float(parts.get("days", 25569)) - 25569
        return 86400 * days + float(parts.get("ticks", 0)) + float(parts.get("milliseconds", 0)) / 1000
    if "first" in parts:
        first, middle = int(parts["first"]), int(parts["middle"])
        if max(first, middle) <= 12 and first != middle and order is None:
            return math.inf
        day_first = first > 12 or (middle <= 12 and order == "dmy")
        parts["day"], parts["month"] = (parts["first"], parts["middle"])[:: 1 if day_first else -1]
    month = _MONTH_NUMBERS[parts["name"][:3].lower()] if "name" in parts else int(parts.get("month", 1))
    year, hour = int(parts["year"]), int(parts.get("hour", 0))
    if len(parts["year"]) == 2:
        year += 2000 if year < 69 else 1900
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"].lower() == "pm")
    moment = datetime(year, month, int(parts.get("day", 1)), hour, int(parts.get("minute", 0)), tzinfo=UTC)
    zone = parts.get("zone", "+0")
    hours = int(zone) + _ZONES[parts.get("zone_name", "z").lower()]
    offset = 3600 * hours + 60 * int(zone[0] + parts.get("zone_minutes", "0"))
    return moment.timestamp() + float(parts.get("second", "0").replace(",", ".")) - offset
