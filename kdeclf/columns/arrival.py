"""Which timestamps move on as rows arrive, and so tell a later row from one of the training period.

The clock is the timestamp named in --time, or else the one of shortest span: a table is a window of arrivals, and its
other dates lie scattered before and after them. Any timestamp that rises with the clock moves on too. A date that
is split over columns is the clock where no timestamp looks nearly as much like one.
"""

import re
from dataclasses import replace

import numpy as np

from kdeclf.columns.categories import Categories
from kdeclf.columns.column import Role
from kdeclf.columns.numbers import Numbers
from kdeclf.columns.schema import Schema
from kdeclf.columns.split_dates import SplitDate
from kdeclf.columns.timestamps import REAL_DAYS, Timestamp, period_of
from kdeclf.numerics.arrays import Floats
from kdeclf.tables.batch import Batch

BIRTH = re.compile(r"(?i)birth|geburt|naissance|nacimiento|(?<![a-z])(born|dob|bday)(?![a-z])")
COPYING = re.compile(
    r"(?i)sync|export|extract|ingest|refresh|snapshot|scrape|(?<![a-z])(etl|load|import)(ed)?(?![a-z])"
)
LONGEST_DAYS = 60 * 365.25
"""No log spans a lifetime."""
SHORTEST_DAYS = 2
"""A shorter span beside a longer one is the time of the export."""
FEWEST_TIMES = 6
"""Fewer distinct times, such as the starts of quarters, cannot be cut into stretches."""
TOGETHER = 0.5
"""The least rank correlation with the clock."""


def with_arrivals(schema: Schema, batch: Batch, counts: Floats) -> Schema:
    named = schema.clock and schema.clock.name
    days = {each: each.values(batch) for each in schema.features if isinstance(each, Timestamp)}
    numbers = [each for each in schema.features if isinstance(each, Numbers)]
    periods = {each: period_of(values, counts) for each, values in days.items()}
    spans = {each: end - start for each, (start, end) in periods.items()}
    logs = [each for each in days if not BIRTH.search(each.name) and spans[each] < LONGEST_DAYS]
    if named:
        fitting = [each for each in days if each.name == named]
    else:
        fitting = [each for each in logs if counts @ (np.abs(days[each]) < REAL_DAYS[1]) > counts.sum() / 2]
    coarse = {each for each in fitting if len(np.unique(days[each][np.isfinite(days[each])])) < FEWEST_TIMES}
    of_export = {each for each in fitting if spans[each] < SHORTEST_DAYS or COPYING.search(each.name)}
    # A year and a month may only repeat a timestamp, so they must span far less than any.
    longest = min((spans[each] / 2 for each in fitting if each not in of_export), default=LONGEST_DAYS)
    clock = schema.clock or _split_date(schema, batch, counts, longest)
    if not fitting or (clock and not named):
        parts = clock.names_read if clock else ()
        own = (
            replace(each, moves_on=True, comes_round=each.name != parts[0]) for each in numbers if each.name in parts
        )
        return replace(schema.with_columns(own), clock=clock)
    first = min(fitting, key=lambda each: (each in of_export, each in coarse, spans[each]))
    moving = [each for each in logs if each is not first and _correlation(days[each], days[first]) > TOGETHER]
    marked = [replace(each, arrivals=periods[each]) for each in [first, *moving]]
    return replace(schema.with_columns(marked), clock=marked[0])


def arrival_times(times: Floats, counts: Floats) -> Floats:
    """A row without a time, or with a stray one, counts as one of the first."""
    start, end = period_of(times, counts)
    return np.where((times >= start) & (times <= end), times, start)


def _split_date(schema: Schema, batch: Batch, counts: Floats, longest: float) -> SplitDate | None:
    plain = [each for each in schema.columns if isinstance(each, Numbers | Categories) or each.role == Role.CONSTANT]
    found = SplitDate.among([each.name for each in plain if not BIRTH.search(each.name)], batch)
    spans = {each: np.ptp(period_of(each.values(batch), counts)) for each in found}
    return min((each for each in spans if 0 < spans[each] < longest), key=spans.__getitem__, default=None)


def _correlation(one: Floats, other: Floats) -> float:
    both = np.isfinite(one) & np.isfinite(other)
    if not (both.any() and np.ptp(one[both]) and np.ptp(other[both])):
        return 0.0
    first, second = (np.sort(each[both]).searchsorted(each[both]) for each in (one, other))
    return float(np.corrcoef(first, second)[0, 1])
