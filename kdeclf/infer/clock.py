"""Finding the clock, and the other timestamps that move on with it as rows arrive.

The clock is the timestamp of shortest span: a table is a window of arrivals, and its other dates lie scattered before
and after them. A date that is split over columns is the clock where no timestamp looks nearly as much like one.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kdeclf.columns.categories import Categories
from kdeclf.columns.column import Role
from kdeclf.columns.numbers import Measure, Numbers
from kdeclf.columns.schema import Schema
from kdeclf.columns.split_dates import SplitDate, days_of
from kdeclf.columns.timestamps import REAL_DAYS, Timestamp, period_of
from kdeclf.infer.finding import Finding
from kdeclf.numerics.arrays import Floats
from kdeclf.rows.forward import FEWEST_TIMES
from kdeclf.rows.rows import Rows

BIRTH = re.compile(r"(?i)birth|geburt|naissance|nacimiento|(?<![a-z])(born|dob|bday)(?![a-z])")
COPYING = re.compile(
    r"(?i)sync|export|extract|ingest|refresh|snapshot|scrape|(?<![a-z])(etl|load|import)(ed)?(?![a-z])"
)
DATE_PARTS = "year|yr", "month|mon?|mnth|mth", "day_?of_?month|day|dy"
LONGEST_DAYS = 60 * 365.25
"""No log spans a lifetime."""
SHORTEST_DAYS = 2
"""A shorter span beside a longer one is the time of the export."""
TOGETHER = 0.5
"""The least rank correlation with the clock."""


def find_clock(rows: Rows, schema: Schema, stamps: Sequence[Timestamp]) -> tuple[Measure, Floats, Finding] | None:
    """The clock, among these timestamps and the split dates, and the time that it gives each row."""
    days = {stamp: np.asarray(rows.columns[stamp.name]) for stamp in stamps}
    real = [stamp for stamp in days if rows.counts @ (np.abs(days[stamp]) < REAL_DAYS) > rows.counts.sum() / 2]
    spans = {stamp: _span(days[stamp], rows) for stamp in real if np.ptp(days[stamp][np.isfinite(days[stamp])])}
    logs = [stamp for stamp in spans if _may_log(stamp, spans[stamp])]
    of_export = {stamp for stamp in logs if spans[stamp] < SHORTEST_DAYS or COPYING.search(stamp.name)}
    # A year and a month may only repeat a timestamp, so they must span far less than any.
    longest = min((spans[stamp] / 2 for stamp in logs if stamp not in of_export), default=LONGEST_DAYS)
    if split := _split_date(rows, schema, longest):
        return *split, _finding(split[0], "its columns make a date, which spans less than any timestamp")
    if not logs:
        return None
    coarse = {stamp for stamp in logs if len(np.unique(days[stamp][np.isfinite(days[stamp])])) < FEWEST_TIMES}
    clock = min(logs, key=lambda stamp: (stamp in of_export, stamp in coarse, spans[stamp]))
    return clock, days[clock], _finding(clock, "of the timestamps that may log arrivals, it spans least")


def _finding(clock: Measure, evidence: str) -> Finding:
    return Finding("clock", clock.name, "the time at which a row arrived", evidence, "--time")


def _span(days: Floats, rows: Rows) -> float:
    start, end = period_of(days, rows.counts)
    return end - start


def _may_log(stamp: Timestamp, span: float) -> bool:
    return not BIRTH.search(stamp.name) and span < LONGEST_DAYS


def with_arrivals(schema: Schema, rows: Rows) -> Schema:
    """The schema with the features marked that the clock reads, and the timestamps that rise with the clock."""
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
        or (_may_log(stamp, _span(days[name], rows)) and _correlation(days[name], days[clock.name]) > TOGETHER)
    ]
    return replace(schema.with_columns(moving), clock=next(each for each in moving if each.name == clock.name))


def arrival_times(times: Floats, counts: Floats) -> Floats:
    """The times, where a row without one, or with a stray one, counts as one of the first."""
    start, end = period_of(times, counts)
    return np.where((times >= start) & (times <= end), times, start)


def _split_date(rows: Rows, schema: Schema, longest: float) -> tuple[SplitDate, Floats] | None:
    """The split date of least span, below `longest`. Its columns' names differ only by the word for the part."""
    plain = [each for each in schema.columns if isinstance(each, Numbers | Categories) or each.role == Role.CONSTANT]
    names = [each.name for each in plain if each.name in rows.columns and not BIRTH.search(each.name)]
    years, months, days = (_by_stem(names, part) for part in DATE_PARTS)
    found = []
    for stem in (stem for stem in years if stem in months):
        ways = [(months[stem], days[stem])] if stem in days else []
        for smaller in (*ways, (months[stem],)):
            times = days_of([rows.columns[name] for name in (years[stem], *smaller)])
            if np.isfinite(times).mean() > 0.5:
                found.append((SplitDate(years[stem], Role.NUMERIC, smaller=smaller), times))
                break
    fitting = [each for each in found if 0 < _span(each[1], rows) < longest]
    return min(fitting, key=lambda each: _span(each[1], rows), default=None)


def _by_stem(names: list[str], part: str) -> dict[str, str]:
    """The names that hold a word for this part of a date, by what is left without the word."""
    word = re.compile(rf"(?:(?<![a-zA-Z])|(?<=[a-z])(?=[A-Z]))(?i:{part})(?![a-z])")
    return {word.sub("", name).lower(): name for name in names if word.search(name)}


def _correlation(one: Floats, other: Floats) -> float:
    """Spearman's, over the rows that have both."""
    both = np.isfinite(one) & np.isfinite(other)
    if not (both.any() and np.ptp(one[both]) and np.ptp(other[both])):
        return 0.0
    first, second = (np.sort(each[both]).searchsorted(each[both]) for each in (one, other))
    return float(np.corrcoef(first, second)[0, 1])
