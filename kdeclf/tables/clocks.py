"""This file reads times of day and durations as seconds. Infinity stands for a cell that is not one."""

import math
import re

_FLAGS = re.IGNORECASE | re.ASCII
_TIME = re.compile(r"(\d\d?)(?::([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?)? ?(?:([ap])\.?m\.?)?", _FLAGS)
_ZONED = re.compile(r"(\d\d:\d\d:\d\d(?:\.\d+)?) ?(?:Z|UTC|([-+])(0\d|1[0-4])(?::?([0-5]\d))?)", re.ASCII)
"""This matches a time with a zone. The seconds must be there, since 09:00-12:00 is a range."""
_CLOCK = re.compile(r"(?:^|(?<= ))([-+])?(?:(\d{1,9}):(?=\d\d:))?(\d{1,9}):([0-5]\d(?:\.\d+)?)$", _FLAGS)
_YEAR = 365.25 * 86400
_UNITS = {
    _YEAR: "y yr yrs year years",
    _YEAR / 12: "mo mos mon mons month months",
    604800: "w wk wks week weeks",
    86400: "d day days",
    3600: "h hr hrs hour hours",
    60: "m min mins minute minutes",
    1: "s sec secs second seconds",
    0.001: "ms",
}
_SECONDS = {name: length for length, names in _UNITS.items() for name in names.split()}
_TERM = re.compile(r"((?<!\S)[-+])?(\d{1,12}(?:\.\d+)?) ?([a-z]+),? ?", _FLAGS)
"""This matches one term of a duration, such as 30m. A sign must start a word, since 1h-2h is a range."""
_ISO = re.compile(r"(-?)P((?:-?[\d.]+[YMWD])*)(?:T((?:-?[\d.]+[HMS])+))?", re.ASCII)
_LONGEST = 100


def time_of_day(text: str) -> float:
    """Return the seconds since midnight of 19:04, 19:04:12, 7 PM or 16:35:00+02. A zone is ignored."""
    text = text.strip()
    if zoned := _ZONED.fullmatch(text):
        text = zoned[1]
    match = _TIME.fullmatch("0:00" if text in ("24:00", "24:00:00") else text)
    if not match:
        return math.inf
    hours, minutes, seconds, am_or_pm = match.groups()
    if not (minutes or am_or_pm) or int(hours) > (12 if am_or_pm else 23):
        return math.inf
    hour = int(hours) % 12 + 12 * (am_or_pm in "pP") if am_or_pm else int(hours)
    return 3600 * hour + 60 * int(minutes or 0) + float(seconds or 0)


def zone_of(text: str) -> float | None:
    """Return the seconds east of UTC that a time of day such as 16:35:00+02 names, or None if it names no zone."""
    if not (zoned := _ZONED.fullmatch(text.strip())):
        return None
    offset = 3600.0 * int(zoned[3] or 0) + 60 * int(zoned[4] or 0)
    return -offset if zoned[2] == "-" else offset


def duration(text: str) -> float:
    """Return the seconds in a duration, or infinity if the text is none.

    It may be spelled as 45:10 (minutes and seconds), 26:03:00, 1h 30m, PT1H30M or 2 years 4 mons -3 days 03:00:00.
    """
    text = text.strip()
    if not 0 < len(text) <= _LONGEST:
        return math.inf
    if iso := _ISO.fullmatch(text):
        terms = iso[2].replace("M", "mon") + (iso[3] or "")
        # Each term has a sign of its own.
        signed = re.sub(r"(-?)([\d.]+)", lambda term: f" {term[1] or '+'}{term[2]}", terms)
        length = _sum_of_terms(signed.lstrip())
        return -length if iso[1] and math.isfinite(length) else length
    if not (clock := _CLOCK.search(text)):
        return _sum_of_terms(text)
    seconds = 3600 * float(clock[2] or 0) + 60 * float(clock[3]) + float(clock[4])
    terms = text[: clock.start()]
    return (_sum_of_terms(terms) if terms else 0) + (-seconds if clock[1] == "-" else seconds)


def _sum_of_terms(text: str) -> float:
    """Return the seconds in terms such as 1h 30m. A term without a sign has that of the one before, as in -1h 30m."""
    if not text or _TERM.sub("", text):
        return math.inf
    total = 0.0
    sign = "+"
    for written_sign, number, unit in _TERM.findall(text):
        if unit.lower() not in _SECONDS:
            return math.inf
        sign = written_sign or sign
        total += float(sign + number) * _SECONDS[unit.lower()]
    return total


def has_two_fields(text: str) -> bool:
    """Return whether the text is like 8:30, which may be hours and minutes, or minutes and seconds."""
    return bool(re.fullmatch(r"-?\d+:\d\d", text.strip()))
