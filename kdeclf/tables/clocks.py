"""Times of day and durations, in seconds. Infinity stands for a cell that is not one."""

import math
import re

_FLAGS = re.IGNORECASE | re.ASCII
_TIME = re.compile(r"(\d\d?)(?::([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?)? ?(?:([ap])\.?m\.?)?", _FLAGS)
_CLOCK = re.compile(r"(?:(-?\d{1,9}) days?,? \+?)?(-)?(?:(\d{1,9}):(?=\d\d:))?(\d{1,9}):([0-5]\d(?:\.\d+)?)", _FLAGS)
_UNITS = {
    604800: "w wk wks week weeks",
    86400: "d day days",
    3600: "h hr hrs hour hours",
    60: "m min mins minute minutes",
    1: "s sec secs second seconds",
    0.001: "ms",
}
_SECONDS = {name: length for length, names in _UNITS.items() for name in names.split()}
_TERM = re.compile(r"(\d{1,12}(?:\.\d+)?) ?([a-z]+),? ?", _FLAGS)
_ISO = re.compile(r"P((?:[\d.]+[WD])*)(?:T((?:[\d.]+[HMS])+))?", re.ASCII)


def time_of_day(text: str) -> float:
    """As in 19:04, 19:04:12 or 7 PM. 24:00 is midnight."""
    match = _TIME.fullmatch("0:00" if text.strip() in ("24:00", "24:00:00") else text.strip())
    if not match or not (match[2] or match[4]) or int(match[1]) > (12 if match[4] else 23):
        return math.inf
    hour = int(match[1]) % 12 + 12 * (match[4] in "pP") if match[4] else int(match[1])
    return 3600 * hour + 60 * int(match[2] or 0) + float(match[3] or 0)


def duration(text: str) -> float:
    """As in 45:10 (minutes and seconds), 26:03:00, 2 days 03:00:00, 1h 30m or PT1H30M."""
    text = text.strip()
    if clock := _CLOCK.fullmatch(text):
        days, hours, minutes, seconds = (float(clock[part] or 0) for part in (1, 3, 4, 5))
        return 86400 * days + (-1 if clock[2] else 1) * (3600 * hours + 60 * minutes + seconds)
    if iso := _ISO.fullmatch(text):
        text = iso[1] + (iso[2] or "")
    terms = _TERM.findall(text) if len(text) < 80 and not _TERM.sub("", text) else []
    if not terms or any(unit.lower() not in _SECONDS for _, unit in terms):
        return math.inf
    return float(sum(float(number) * _SECONDS[unit.lower()] for number, unit in terms))


def has_two_fields(text: str) -> bool:
    return bool(re.fullmatch(r"-?\d+:\d\d", text.strip()))
