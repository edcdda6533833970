"""This file finds the clock, and the other timestamps that move on with it as rows arrive.

Of the dates that may log the rows' arrival, the clock is the first by these rules:

1. It is not just the time of the export.
2. It has enough distinct times to be cut into periods.
3. It follows the order of the rows.
4. The labels come in spells by it, as they do during an outage. A model could learn those spells by heart.
5. It spans least. A table is a window of arrivals, and its other dates lie scattered before and after them.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kdeclf.columns.numbers import Measure, Numbers
from kdeclf.columns.schema import Schema
from kdeclf.columns.split_dates import SplitDate
from kdeclf.columns.timestamps import REAL_DAYS, Timestamp, period_of
from kdeclf.infer.finding import Finding, flag
from kdeclf.infer.order import follows_order
from kdeclf.infer.spells import come_in_spells
from kdeclf.infer.split_dates import find_split_date
from kdeclf.numerics.arrays import Floats
from kdeclf.rows.forward import FEWEST_TIMES
from kdeclf.rows.rows import Rows

BIRTH = re.compile(r"(?i)birth|(?<![a-z])(born|dob)(?![a-z])")
"""This matches the name of a date of birth. By its cells alone, that looks like a log whose rows were shuffled."""
COPYING = re.compile(r"(?i)sync|export|extract|ingest|(?<![a-z])(etl|load(ed)?)(?![a-z])")
"""This matches the name of the time at which rows were exported.

By their cells alone, a week of copying after the orders looks like a week of orders after the sign-ups.
"""
LONGEST_DAYS = 60 * 365.25
"""A clock spans fewer days than this, since no log spans a lifetime."""
GENERATION_DAYS = 25 * 365.25
"""Dates that are scattered over longer, in no order and with no time of day, describe people or things."""
SHORTEST_DAYS = 2
"""A date that spans fewer days than this is taken for the time of the export."""
FEWEST_DAYS = 7
"""A period of fewer days says too little of later rows, unless the labels come in spells within it."""
TOGETHER = 0.5
"""A timestamp moves on with the clock if their rank correlation is above this."""


@dataclass(frozen=True, eq=False)
class _Candidate:
    """This is a date that might be the clock, with what its cells show."""

    column: Measure
    days: Floats
    """These are each row's days since 1970."""
    span: float
    """This is the length of the date's period in days."""
    in_order: bool
    has_spells: bool = False
    """This says whether rows that are close in this date have the same label unusually often."""

    @property
    def known(self) -> Floats:
        return self.days[np.isfinite(self.days)]


def find_clock(rows: Rows, schema: Schema, stamps: Sequence[Timestamp]) -> tuple[Measure, Floats, Finding] | None:
    """Return the clock, each row's days since 1970 by it, and the finding. Return None if there is no clock.

    The clock is one of the `stamps`, or a date that is split over columns. The rows must be in their file's order.

    >>> from kdeclf.columns.column import Role
    >>> days = {"ordered": 19_000 + np.arange(40.0), "joined": 18_000 + np.arange(40.0) * 370 % 999}
    >>> stamps = tuple(Timestamp(name, Role.TIMESTAMP) for name in days)
    >>> rows = Rows.of(days, ["no", "yes"], np.arange(40) % 2)
    >>> clock, _, finding = find_clock(rows, Schema(stamps, "paid", (*days, "paid")), stamps)
    >>> clock.name, finding.found
    ('ordered', 'the time at which a row arrived')
    """
    dates: list[tuple[Measure, Floats]] = [(stamp, _days(stamp, rows, schema)) for stamp in stamps]
    if split := find_split_date(rows, schema):
        dates.append(split)
    real = [(column, days) for column, days in dates if _are_real(days, rows)]
    candidates = [_Candidate(column, days, _span(days, rows), follows_order(days)) for column, days in real]
    logs = [each for each in candidates if _may_log(each)]
    if not logs:
        return None
    if len(logs) > 1:
        logs = [replace(each, has_spells=come_in_spells(each.days, rows.with_one_label())) for each in logs]
    clock = min(logs, key=lambda each: _rank(each, logs))
    found = "the time at which a row arrived"
    finding = Finding("clock", clock.column.name, found, _evidence(clock, len(logs)), flag("time", "none"))
    return clock.column, clock.days, finding


def _days(stamp: Timestamp, rows: Rows, schema: Schema) -> Floats:
    """Return each row's days since 1970. A named backend holds Unix times as the numbers that they were."""
    values = np.asarray(rows.columns[stamp.name])
    for numbers in schema.of_kind(Numbers):
        if numbers.name == stamp.name and numbers.ticks:
            return np.where(values > 0, values / numbers.ticks / 86400, np.nan)
    return values


def _are_real(days: Floats, rows: Rows) -> bool:
    """Return whether most rows have a real date, and the dates vary."""
    mostly = rows.counts @ (np.abs(days) < REAL_DAYS) > rows.counts.sum() / 2
    return bool(mostly and np.ptp(days[np.isfinite(days)]))


def _span(days: Floats, rows: Rows) -> float:
    start, end = period_of(days, rows.counts)
    return end - start


def _may_log(date: _Candidate) -> bool:
    """Return whether the date may be that of the rows' arrival, and not one such as a birthday."""
    if date.in_order:
        return date.span < LONGEST_DAYS
    has_time_of_day = np.ptp((date.known % 1).round(5)) > 0
    longest = LONGEST_DAYS if has_time_of_day else GENERATION_DAYS
    return date.span < longest and not BIRTH.search(date.column.name)


def _rank(date: _Candidate, logs: list[_Candidate]) -> tuple[bool, bool, bool, bool, float]:
    """Return the date's sort key by the rules at the top of this file. The date with the lowest is the clock."""
    earlier = ((date.days < other.days) & (other.days < REAL_DAYS) for other in logs if other is not date)
    follows_another = any(is_earlier.mean() < 0.05 for is_earlier in earlier)
    of_export = date.span < SHORTEST_DAYS or (follows_another and bool(COPYING.search(date.column.name)))
    coarse = len(np.unique(date.known)) < FEWEST_TIMES
    # A year and a month may only repeat a timestamp, so they must span far less to win.
    span = 2 * date.span if isinstance(date.column, SplitDate) else date.span
    return of_export, coarse, not date.in_order, not date.has_spells, span


def _evidence(clock: _Candidate, rivals: int) -> str:
    is_split = isinstance(clock.column, SplitDate) and clock.column.smaller
    cells = "with the columns for its smaller parts, it makes" if is_split else "it holds"
    times = f"{len(np.unique(clock.known)):,} distinct times over {clock.span:,.1f} days"
    order = "which follow the order of the rows" if clock.in_order else "in no order"
    if clock.has_spells:
        order += ", and the labels come in spells by them"
    choice = "no other date may log arrivals" if rivals == 1 else f"of {rivals} dates it looks most like a log"
    return f"{cells} {times}, {order}; {choice}"


def with_arrivals(schema: Schema, rows: Rows) -> Schema:
    """Return the schema in which the features that move on with the clock are marked.

    They are the timestamps that rise with the clock, or else the columns of numbers that the clock reads.
    """
    if (clock := schema.clock) is None:
        return schema
    stamps = {stamp.name: stamp for stamp in schema.of_kind(Timestamp)}
    if clock.name not in stamps:
        parts = (each for each in schema.of_kind(Numbers) if each.name in clock.names_read)
        return schema.with_columns(replace(each, moves_on=True, comes_round=each.name != clock.name) for each in parts)
    days = {name: np.asarray(rows.columns[name]) for name in stamps}
    moving = [
        replace(stamp, arrivals=period_of(days[name], rows.counts))
        for name, stamp in stamps.items()
        if name == clock.name
        or (_span(days[name], rows) < LONGEST_DAYS and _correlation(days[name], days[clock.name]) > TOGETHER)
    ]
    return replace(schema.with_columns(moving), clock=next(each for each in moving if each.name == clock.name))


def is_too_brief(rows: Rows) -> bool:
    """Return whether the period of a clock that was found is too short to be worth testing forward in time.

    A few hours of a sensor's readings are worth it, since a test on rows held out at random would flatter them.
    """
    days = np.asarray(rows.arrivals)
    return bool(np.ptp(days) < FEWEST_DAYS) and not come_in_spells(days, rows)


def arrival_times(times: Floats, counts: Floats) -> Floats:
    """Return the times, with each missing or stray one replaced by the start of the period."""
    start, end = period_of(times, counts)
    return np.where((times >= start) & (times <= end), times, start)


def _correlation(one: Floats, other: Floats) -> float:
    """Return Spearman's rank correlation, over the rows that have both values."""
    both = np.isfinite(one) & np.isfinite(other)
    if not (both.any() and np.ptp(one[both]) and np.ptp(other[both])):
        return 0.0
    first, second = (np.sort(each[both]).searchsorted(each[both]) for each in (one, other))
    return float(np.corrcoef(first, second)[0, 1])
