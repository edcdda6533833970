"""This file finds how a column spells its dates, its times of day or its durations."""

import math
import re
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from kdeclf.columns.amounts import singular
from kdeclf.columns.column import Role
from kdeclf.columns.numbers import Measure, Numbers
from kdeclf.columns.times_of_day import Duration, TimeOfDay
from kdeclf.columns.timestamps import Elapsed, Timestamp
from kdeclf.infer.raw_column import RawColumn
from kdeclf.infer.unix_times import unix_spelling
from kdeclf.numerics.arrays import Ints
from kdeclf.options.columns import ColumnOptions
from kdeclf.tables import clocks, dates
from kdeclf.tables.cells import TextColumn, Timestamps
from kdeclf.tables.numerals import resembles_number, unit_of

_SHORT_DATE = re.compile(r"(\d\d)([-/.])(?:0\d|1[012])\2(\d\d)(?!\d)")
_NAMED_AS_DURATION = re.compile(r"(?i)(?<![a-z])(pace|lap|split|duration|elapsed|length|runtime)s?(?![a-z])")
"""This matches the name of a duration. By its cells alone, 12:30 may as well be a time of day."""


def guessed_spelling(column: RawColumn) -> str | None:
    """Return the spelling of dates such as 20240304, Mar-24 and 2024-Q1, if the column has one.

    A spelling is named by an example of it.

    >>> guessed_spelling(RawColumn.of("day", ["20231130", "20240415"]))
    '20240304'
    """
    if isinstance(column.cells, np.ndarray):
        present = column.cells[~np.isnan(column.cells)]
        if not len(present) or (present[:1000] % 1).any() or not 1.9e5 < np.median(present) < 2.1e13:
            return None
    return next(filter(column.mostly_dates, dates.GUESSED_SPELLINGS), None) if len(column.seen) > 1 else None


def given_spelling(column: RawColumn, named: ColumnOptions) -> str | None:
    """Return the pattern of --date-format, if it reads the column."""
    pattern = None if isinstance(column.cells, Timestamps) else named.date_format
    return pattern if pattern and column.mostly(partial(dates.by_pattern, pattern=pattern)) else None


def _year_last(column: RawColumn) -> str | None:
    """Return a spelling such as that of 04032024, if the column has one.

    A run such as 42000 to 42099 differs only in its "year", and is no date.
    """
    spelling = next((each for each in dates.YEAR_LAST if column.mostly(dates.SPELLINGS[each].fullmatch)), None)
    return spelling if spelling and len({text.removesuffix(".0")[:-4] for text in column.seen}) > 1 else None


def _year_first(column: RawColumn) -> str | None:
    """Return the pattern of dates such as 24-03-15, if it is their last field that runs through a month's days.

    >>> _year_first(RawColumn.of("day", [f"24-03-{day:02}" for day in range(1, 32)]))
    '%y-%m-%d'
    """
    matches = [match for text in islice(column.seen, 2000) if (match := _SHORT_DATE.match(text))]
    firsts = {int(match[1]) for match in matches}
    lasts = {int(match[3]) for match in matches}
    if len(lasts) <= max(12, len(firsts)) or not 1 <= min(lasts) <= 27 < max(lasts) <= 31:
        return None
    time_pattern = ["", " %H:%M", " %H:%M:%S"][min(2, matches[0].string.count(":"))]
    return matches[0][2].join(["%y", "%m", "%d"]) + time_pattern


def as_timestamp(column: RawColumn, date_order: str | None, spelling: str | None) -> tuple[Timestamp, str | None]:
    """Return the column as timestamps, and a cell in which the day cannot be told from the month.

    That cell is None if there is no such cell, or if other cells or `date_order` settle the order.

    >>> as_timestamp(RawColumn.of("day", ["03/04/2024", "25/04/2024"]), None, None)[0].order
    'dmy'
    >>> as_timestamp(RawColumn.of("day", ["03/04/2024", "05/04/2024"]), None, None)[1]
    '03/04/2024'
    """
    if spelling is None and date_order is None and isinstance(column.cells, TextColumn):
        spelling = _year_first(column)
    cells = column.cells if isinstance(column.cells, Timestamps) else column.text
    readings = dates.Readings.of(cells, column.numerals, spelling)
    shown = readings.orders_shown()
    order = shown[0] if len(shown) == 1 else date_order
    in_doubt = readings.shown == dates.IN_DOUBT
    doubtful = column.text.at(int(in_doubt.argmax())) if order is None and in_doubt.any() else None
    offsets = np.unique(readings.offsets[np.isfinite(readings.day_first)])
    stamp = Timestamp(
        column.name, Role.TIMESTAMP, order=order, spelling=spelling, strict=column.chosen, offsets=offsets
    )
    return _with_century(stamp, readings), doubtful


def _with_century(stamp: Timestamp, readings: dates.Readings) -> Timestamp:
    """Return `stamp` with `first_year` set: the start of the hundred years into which two-digit years are put."""
    readable = np.isfinite(readings.day_first)
    if not readable.any():
        return stamp
    years = dates.years_of(readings.day_first[readable])
    short = readings.short_years[readable] > 0
    first_year = _century_of_short_years(years[short]) if short.mean() > 0.5 else _century_around(years[~short])
    return replace(stamp, first_year=first_year, knows_century=not short.all())


def _century_around(years: Ints) -> int:
    """Return the first of the hundred years that hold most of these years, with equal room on either side."""
    # A stand-in for "none", such as 9999-12-31, says nothing of the real dates.
    real = years[(years > 1000) & (years < 3000)]
    if not len(real):
        return dates.USUAL_FIRST_YEAR
    held_by_last_year = np.convolve(np.bincount(real), np.ones(100, int))
    best = np.flatnonzero(held_by_last_year == held_by_last_year.max())
    return int(best[len(best) // 2]) - 99


def _century_of_short_years(years: Ints) -> int:
    """Return the first of the hundred years that keep these years together: 50, 98 and 05 are 1950, 1998 and 2005.

    Years of two digits lie on a circle, which is cut in its longest run of unused years. The year before that run keeps
    its century.
    """
    distinct = np.unique(years)
    gaps = np.diff(distinct, append=distinct[0] + 100)
    widest = np.flatnonzero(gaps == gaps.max())[-1]
    return int(distinct[widest] + gaps[widest] // 2) - 99


def as_named_time(column: RawColumn, named: ColumnOptions) -> tuple[Measure, str | None]:
    """Return the kind of column for one named in --dates or --time, and a doubtful cell as `as_timestamp` does.

    It tries --date-format, then times of day or durations, then `_year_last`, then the spelling that reads most cells.
    """
    spelling = given_spelling(column, named)
    if not (spelling or isinstance(column.cells, Timestamps)):
        if time := as_time_or_duration(column, fewest=0):
            return time, None
        spellings_met = [name for name, form in dates.SPELLINGS.items() if any(map(form.fullmatch, column.seen))]
        spelling = _year_last(column) or max([None, *spellings_met], key=column.share_of_dates)
    stamp, doubtful = as_timestamp(column, named.date_order, spelling)
    return replace(stamp, strict=True), doubtful


def as_clock(column: RawColumn, named: ColumnOptions, find_unix: bool = True) -> Measure:
    """Return the kind of column that parses the one named in --time. Without `find_unix`, Unix times stay numbers."""
    if isinstance(column.cells, TextColumn):
        numeric = column.mostly(resembles_number)
    else:
        numeric = isinstance(column.cells, np.ndarray)
    # 20240304 and 202403 are in order as numbers too, but a gap and a history need the right distances.
    needs_days = guessed_spelling(column)
    spells_dates = given_spelling(column, named) or _year_last(column) or (find_unix and unix_spelling(column))
    if numeric and not (column.name in named.dates or needs_days or spells_dates):
        return Numbers(column.name, Role.NUMERIC)
    return by_instant(as_named_time(column, named)[0])


def by_instant(clock: Measure) -> Measure:
    """Return the clock, set so that times in several zones are ordered by their instant and not their local time."""
    if isinstance(clock, Elapsed) and np.isfinite(clock.offsets).all():
        return replace(clock, offsets=clock.offsets[:1])
    return clock


def is_duration(text: str) -> bool:
    return math.isfinite(clocks.duration(text))


def has_several_time_units(column: RawColumn) -> bool:
    """Return whether the cells are durations that no one unit of time reads, as with 3 days, 2 mons and 00:00:00.

    >>> has_several_time_units(RawColumn.of("wait", ["3 days", "2 hours", "5 days"]))
    True
    """
    if not column.mostly(is_duration):
        return False
    return len({singular(unit_of(text) or "") for text in column.seen if is_duration(text)}) > 1


def _is_time(text: str) -> bool:
    return math.isfinite(clocks.time_of_day(text))


def as_duration(column: RawColumn) -> Duration:
    return Duration(column.name, Role.DURATION, in_full=not any(map(clocks.has_two_fields, column.text.texts)))


def as_time_or_duration(column: RawColumn, fewest: int = 12) -> Measure | None:
    """Return the column as times of day or as durations, or None if it is neither.

    It is also None if the column has at most `fewest` distinct cells, and they recur as levels do.

    >>> type(as_time_or_duration(RawColumn.of("start", ["09:30", "17:45"]))).__name__
    'TimeOfDay'
    >>> type(as_time_or_duration(RawColumn.of("lap", ["09:30", "17:45"]))).__name__
    'Duration'
    """
    if len(column.seen) <= min(fewest, column.seen.total() / 2):
        return None
    if column.mostly(is_duration) and any(is_duration(text) and not _is_time(text) for text in column.seen):
        return as_duration(column)
    if column.mostly(clocks.has_two_fields) and _are_minutes(column):
        return as_duration(column)
    if not column.mostly(_is_time):
        return None
    zones = {clocks.zone_of(text) for text in column.seen if _is_time(text)}
    return TimeOfDay(column.name, Role.TIME, zone=zones.pop() if len(zones) == 1 else None)


def _are_minutes(column: RawColumn) -> bool:
    """Return whether cells such as 5:32 are minutes and seconds, by the column's name or else by its cells.

    The cells are minutes if some first field is under 6, none is 22 or more, and none has a leading zero.
    """
    firsts = [text.partition(":")[0] for text in column.seen if clocks.has_two_fields(text)]
    padded = any(len(first) == 2 and first < "10" for first in firsts)
    numbers = list(map(int, firsts))
    return bool(_NAMED_AS_DURATION.search(column.name)) or (not padded and min(numbers) < 6 and max(numbers) < 22)
