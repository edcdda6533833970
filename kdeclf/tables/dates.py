"""This reads dates and timestamps. dateutil's parser is several times slower, and puts GMT+8 west of Greenwich."""

import math
import re
from datetime import UTC, datetime
from typing import NamedTuple, Self

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints, has_any
from kdeclf.tables.cells import NO_ZONE, Cells, Timestamps, as_text
from kdeclf.tables.numerals import Numerals

ORDERS = ("dmy", "mdy")
UNTOLD = -1
"""In place of a position in ORDERS, this says that a cell reads the same under either order of day and month."""
IN_DOUBT = 2
"""In place of a position in ORDERS, this says that a cell such as 03/04/2024 needs an order and does not tell it."""
UNKNOWN_ZONE = math.inf
"""This stands for the offset of a zone's name that is unknown or ambiguous, as CST is in Chicago and China."""
SERIAL_1970 = 25569
"""This is a spreadsheet's number for 1 January 1970."""
USUAL_FIRST_YEAR = 1969
"""Until a column says otherwise, a year of two digits falls in 1969 to 2068, as it does for strptime."""
MONTHS = tuple("january february march april may june july august september october november december".split())  # noqa: SIM905
MONTH_NUMBERS = {month[:3]: number + 1 for number, month in enumerate(MONTHS)}
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}
_ZONES |= {"edt": -4, "est": -5, "cdt": -5, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8}
_NAME = rf"(?P<name>(?:{'|'.join(MONTH_NUMBERS)})[a-z]{{0,6}}+)\.?"
_WEEKDAY = r"(?:[a-z]{3,9}+,? )??"
_TIME = re.compile(
    r"(?-i:[Tt :])(?:at )?(?P<hour>\d\d?)(?::|(?<=\d \d\d)\.)(?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?"
    r" ?(?:(?P<half>[ap])\.?m\.?)? ?"
    rf"(?P<zone_name>(?=[a-z])(?:{'|'.join(_ZONES)})|(?-i:(?!OCT|SAT|SEPT)[A-Z]{{2,4}}T\b|MSK))?"
    r"(?: ?(?P<zone>[-+][01]?\d):?(?P<zone_minutes>[0-5]\d)?)?(?: \([a-z ]+\))?(?=$|[ ,])",
    re.IGNORECASE | re.ASCII,
)
"""This matches a time of day with its zone. It may stand after the date, before it, or before the year."""
_FORMS = [
    re.compile(form, re.IGNORECASE | re.ASCII)
    for form in (
        r"(?P<year>[12]\d{3}|9999|0001)(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        r"(?P<year>(?:19|20)\d\d)-(?P<month>0\d|1[012])",
        r"(?P<first>[0-3]?\d)(?P<mark>[-/.])(?P<middle>[0-3]?\d)(?P=mark)(?P<year>[12]\d{3}|9999|\d\d)",
        rf"{_WEEKDAY}(?P<day>\d\d?)(?:\.|st|nd|rd|th)?[-/ ]?{_NAME}[-/ ,]*(?P<year>\d{{4}}|\d\d)",
        rf"{_NAME}[- ](?P<year>(?:19|20)\d\d)",
        rf"{_WEEKDAY}{_NAME} (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{{4}})",
        r"(?P<year>\d{4}) ?[年년] ?(?P<month>\d\d?) ?[月월](?: ?(?P<day>\d\d?) ?[日일])?",
    )
]
"""These match the spellings of a date that are read in any column."""
_ISO = re.compile(r"[12]\d{3}-\d\d-\d\d(?:[T ](?!24)\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?(?:Z|[-+]\d\d:\d\d)?)?", re.ASCII)
_YEAR = r"(?P<year>(?:19|20)\d\d|9999)"
SPELLINGS = {
    name: re.compile(form, re.IGNORECASE | re.ASCII)
    for name, form in {
        "20240304": _YEAR
        + r"(?P<month>\d\d)(?P<day>\d\d)([T ]?(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)?(?P<zone_name>Z)?)?(\.0)?",
        "Mar-24": _NAME + r"[-'](?P<year>\d\d)",
        "202403": _YEAR + r"(?P<month>\d\d)(?:\.0)?",
        "2024-Q1": _YEAR + r"[- /]?Q(?P<quarter>[1-4])",
        "Q1 2024": r"Q(?P<quarter>[1-4])[- /]" + _YEAR,
        "2024-W01": _YEAR + r"-?W(?P<week>[0-5]\d)",
        "03/2024": r"(?P<month>\d\d?)[-/.]" + _YEAR,
        "2024": r"(?P<year>[12]\d{3})(?:\.0)?",
        "spreadsheet days": r"(?P<days>\d{5}(?:\.\d+)?)",
        "Unix seconds": r"(?P<seconds>\d{9,10}(?:\.\d+)?)",
        "Unix milliseconds": r"(?P<milliseconds>\d{12,13}(?:\.\d+)?)",
        "Unix microseconds": r"(?P<microseconds>\d{15,16}(?:\.\d+)?)",
        "Unix nanoseconds": r"(?P<nanoseconds>\d{18,19}(?:\.\d+)?|\d(?:\.\d+)?e\+1[78])",
        "04032024": r"(?P<first>0?[1-9]|[12]\d|3[01])(?P<middle>0[1-9]|[12]\d|3[01])" + _YEAR + r"(?:\.0)?",
        "03.2024": r"(?P<month>0?[1-9]|1[012])\.?(?P<year>(?:19|20)\d\d|(?<=\.)(?:19|20)\d)(?:\.0)?",
    }.items()
}
"""These spellings could be something else, and so are read only in a column that was fitted with them."""
GUESSED_SPELLINGS = ("20240304", "Mar-24", "202403", "2024-Q1", "Q1 2024", "2024-W01")
"""These SPELLINGS may be guessed. The others, except for Unix times, need the column to be named as dates."""
UNIX_TICKS = {"Unix seconds": 1, "Unix milliseconds": 10**3, "Unix microseconds": 10**6, "Unix nanoseconds": 10**9}
"""This gives the ticks per second of each sort of Unix time."""
YEAR_LAST = ("04032024", "03.2024")
"""These SPELLINGS end in the year. Read as numbers, they are not in order of time and may lose a zero at either end."""
_EPOCH = datetime(1970, 1, 1)
_SAMPLE = datetime(2001, 11, 22, 13, 44, 55, tzinfo=UTC)
"""Every field of this time has its full width, so it shows how many digits a pattern needs."""
_NO_DATE = math.inf, NO_ZONE, UNTOLD


class Reading(NamedTuple):
    """This is all that one cell says as a date."""

    day_first: float
    month_first: float
    """`day_first` and `month_first` are the seconds since 1970 under each order.

    They are infinite if the cell is no date.
    """
    offset: float
    """This is the offset in seconds east of UTC."""
    shown: int
    """This is the order that the cell shows: a position in ORDERS, UNTOLD or IN_DOUBT."""
    short_year: bool
    """This says whether the year has two digits, and so does not tell its century."""
    plain: bool
    """This says whether the cell could hardly be anything but a date, unlike the version 2.1.10 or "Marketing 2020"."""


_READING = np.dtype("6f8")


class Readings(NamedTuple):
    """This holds the `Reading` of each row of a column. The seconds of a missing cell are NaN."""

    day_first: Floats
    month_first: Floats
    offsets: Floats
    shown: Floats
    short_years: Floats
    """This is 1 for a year of two digits, and otherwise 0."""

    @classmethod
    def of(cls, cells: Cells, numerals: Numerals, spelling: str | None) -> Self:
        if isinstance(cells, Timestamps):
            rows = len(cells.seconds)
            return cls(cells.seconds, cells.seconds, cells.offsets, np.full(rows, float(UNTOLD)), np.zeros(rows))
        column = as_text(cells)
        by_text = np.fromiter(column.derived(reading_of, spelling), _READING)[:, :5]
        for code in (np.isinf(by_text[:, 0]) | bool(numerals.declared_missing)).nonzero()[0].tolist():
            if numerals.is_missing(column.texts[code]):
                by_text[code] = math.nan, math.nan, NO_ZONE, UNTOLD, False
        return cls(*by_text[column.codes].T)

    def orders_shown(self) -> list[str]:
        return [order for number, order in enumerate(ORDERS) if has_any(self.shown == number)]

    def seconds(self, order: str | None) -> Floats:
        """Return a new array of the seconds under this order. Without one, a cell that is in doubt is infinite."""
        if order is None:
            return np.where(self.shown == IN_DOUBT, math.inf, self.day_first)
        return np.array(self.day_first if order == "dmy" else self.month_first)


_UNREADABLE = Reading(math.inf, math.inf, NO_ZONE, UNTOLD, False, False)


def years_of(seconds: Floats) -> Ints:
    """Return the year of each moment, from its finite seconds since 1970."""
    years: Ints = (seconds // 86400).astype("M8[D]").astype("M8[Y]").astype(int) + 1970
    return years


def in_century(seconds: Floats, first_year: int) -> Floats:
    """Return the moments moved by whole centuries, so that each lies in the hundred years from `first_year` on."""
    months = (seconds // 86400).astype("M8[D]").astype("M8[M]")
    centuries_late = (years_of(seconds) - first_year) // 100
    moved_months = months - (1200 * centuries_late).astype("m8[M]")
    moved_days: Ints = (moved_months.astype("M8[D]") - months.astype("M8[D]")).astype(int)
    return seconds + 86400 * moved_days


def parts_of(text: str, spelling: str | None = None) -> dict[str, str] | None:
    """Return the named fields of a cell that resembles a date."""
    text = " ".join(text.split()) if len(text) < 200 else ""
    if spelling in SPELLINGS and (match := SPELLINGS[spelling].fullmatch(text)):
        return {key: value for key, value in match.groupdict().items() if value}
    if time := _TIME.search(padded := f" {text}"):
        text = (padded[: time.start()] + padded[time.end() :]).strip(" ,")
    for form in _FORMS:
        if match := form.fullmatch(text):
            return {key: value for each in (match, time) if each for key, value in each.groupdict().items() if value}
    return None


def is_date(text: str, spelling: str | None = None) -> bool:
    """Return whether the cell is plainly a date."""
    return reading_of(text, spelling if spelling in SPELLINGS else None).plain


def read(text: str, order: str | None = None, spelling: str | None = None) -> tuple[float, float, int]:
    """Return the cell's seconds since 1970, its offset from UTC, and the order of day and month that it shows.

    The seconds are infinite if the cell is unreadable, or if its order is in doubt and none is given.
    """
    reading = reading_of(text, spelling)
    seconds = reading.month_first if order == "mdy" else reading.day_first
    return math.inf if order is None and reading.shown == IN_DOUBT else seconds, reading.offset, reading.shown


def reading_of(text: str, spelling: str | None) -> Reading:
    """Return what the cell says as a date. `spelling` is one of SPELLINGS, or a strptime pattern."""
    text = text.strip()
    pattern = None if spelling in SPELLINGS else spelling
    moment = by_pattern(text, pattern) if pattern else None
    short_year = moment is not None and "%y" in str(pattern)
    if not moment and _ISO.fullmatch(text):
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            return _UNREADABLE
    if moment:
        offset = moment.utcoffset()
        seconds = (moment - _EPOCH).total_seconds() if offset is None else moment.timestamp()
        zone = NO_ZONE if offset is None else offset.total_seconds()
        return Reading(seconds, seconds, zone, UNTOLD, short_year, True)
    # Beside a pattern only ISO dates are read, lest 24/02/30 pass for a date in another order.
    if pattern or not (parts := parts_of(text, spelling)):
        return _UNREADABLE
    day_first, zone, shown = _from_parts(parts, "dmy")
    month_first = _from_parts(parts, "mdy")[0] if shown == IN_DOUBT else day_first
    short_year = len(parts.get("year", "")) == 2
    return Reading(day_first, month_first, zone, shown, short_year, math.isfinite(day_first) and _are_plain(parts))


def _are_plain(parts: dict[str, str]) -> bool:
    if parts.get("mark") == "." and len(parts["year"]) == 2 and "hour" not in parts:
        return len(parts["first"]) == len(parts["middle"]) == 2
    return "name" not in parts or any(month.startswith(parts["name"].lower()) for month in MONTHS)


def by_pattern(text: str, pattern: str) -> datetime | None:
    """Return the time that the cell spells under a strptime pattern, or None. A number gets its leading zeros back."""
    if (digits := text.strip().removesuffix(".0")).isdigit():
        text = digits if pattern.startswith("%Y") else digits.zfill(len(_SAMPLE.strftime(pattern)))
    try:
        return datetime.strptime(text.strip(), pattern)
    except ValueError:
        return None


def _from_parts(parts: dict[str, str], order: str) -> tuple[float, float, int]:
    """Return what `read` does, from the fields that `parts_of` found. It may write "day" and "month" into `parts`."""
    if "days" in parts:
        return 86400 * (float(parts["days"]) - SERIAL_1970), NO_ZONE, UNTOLD
    if "year" not in parts:
        ((unit, ticks),) = parts.items()
        return float(ticks) / UNIX_TICKS[f"Unix {unit}"], 0.0, UNTOLD
    if "week" in parts:
        return _start_of_week(int(parts["year"]), int(parts["week"]))
    if "quarter" in parts:
        parts["month"] = str(3 * int(parts["quarter"]) - 2)
    shown = UNTOLD
    if "first" in parts:
        first = int(parts["first"])
        middle = int(parts["middle"])
        if first == middle:
            shown = UNTOLD
        elif max(first, middle) <= 12:
            shown = IN_DOUBT
        else:
            # A first number above 12 is a day, which shows "dmy", the first of the ORDERS.
            shown = 0 if first > 12 else 1
        day_first = first > 12 or (middle <= 12 and order == "dmy")
        parts["day"] = parts["first" if day_first else "middle"]
        parts["month"] = parts["middle" if day_first else "first"]
    month = MONTH_NUMBERS[parts["name"][:3].lower()] if "name" in parts else int(parts.get("month", 1))
    year = int(parts["year"].ljust(4, "0"))
    hour = int(parts.get("hour", 0))
    minute = int(parts.get("minute", 0))
    if len(parts["year"]) == 2:
        year = USUAL_FIRST_YEAR + (int(parts["year"]) - USUAL_FIRST_YEAR) % 100
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"] in "pP")
    try:
        day = datetime(year, month, int(parts.get("day", 1)), 0 if (hour, minute) == (24, 0) else hour, minute)
    except ValueError:
        return _NO_DATE
    seconds = (day - _EPOCH).total_seconds() + 86400 * (hour == 24) + float(parts.get("second", "0").replace(",", "."))
    offset = 3600 * _ZONES.get(parts["zone_name"].lower(), UNKNOWN_ZONE) if "zone_name" in parts else NO_ZONE
    if zone := parts.get("zone"):
        offset = 3600 * int(zone) + 60 * int(zone[0] + parts.get("zone_minutes", "0"))
    seconds -= offset if math.isfinite(offset) else 0
    return seconds, offset, shown


def _start_of_week(year: int, week: int) -> tuple[float, float, int]:
    """Return what `_from_parts` does, for the Monday of an ISO week."""
    try:
        return (datetime.fromisocalendar(year, week, 1) - _EPOCH).total_seconds(), NO_ZONE, UNTOLD
    except ValueError:
        return _NO_DATE
