"""A date or a timestamp becomes its elapsed time in days since 1970, and a point on a circle for each cycle."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from kdeclf.columns.column import Coordinate, Role, Value
from kdeclf.columns.numbers import Measure
from kdeclf.messages.wording import for_caller, option, or_skip, quoted
from kdeclf.numerics.arrays import Floats, Mask, are_texts, has_any, is_number, within
from kdeclf.numerics.scaling import quantiles
from kdeclf.options.columns import is_date_pattern
from kdeclf.tables import dates
from kdeclf.tables.batch import Batch, Origin
from kdeclf.tables.cells import NO_ZONE, Cells, as_text, iso_timestamp
from kdeclf.tables.keys import Key
from kdeclf.tables.parsed import Doubt, Fault, Parsed

CYCLES = {"time of day": 1.0, "weekday": 7.0, "season": 365.2425}
"""This is the length of each cycle, in days."""
WEEKDAYS = ("Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday")
"""The weekdays start with that of 1 January 1970, so a number of days modulo 7 indexes them."""
REAL_DAYS = 200_000.0
"""A date that is more days than this from 1970, about 550 years, stands for "none", as 9999-12-31 does."""
JUST_BEYOND = 1e-6
"""A time beyond the training dates is put this many days beyond them, which is under a tenth of a second."""
SERIAL_DAYS = (10_000, 73_051)
"""These are a spreadsheet's numbers for the years 1927 to 2099. Others, such as 0 or 99999, are likelier codes."""
AS_WRITTEN = "Clocks are taken as written"


def on_circle(turns: Floats) -> list[Floats]:
    """Return the cosines and the sines of these numbers of turns.

    They are rounded, so that equal phases a year apart give equal coordinates.
    """
    angles = 2 * np.pi * (turns.round(9) % 1)
    return [np.cos(angles).round(7), np.sin(angles).round(7)]


def phase_of(circle: Floats) -> Floats:
    """Return each row's fraction of a turn, from rows x 2 of cosines and sines. This is the inverse of `on_circle`."""
    turns: Floats = (np.arctan2(circle[:, 1], circle[:, 0]) / (2 * np.pi) + 1e-7) % 1
    return turns


def period_of(days: Floats, counts: Floats) -> tuple[float, float]:
    """Return the first and the last of these dates, in days since 1970, leaving out stray ones.

    A date is stray if it lies far outside the middle 98%, or in the outer tenth at either end and beyond a long time
    without dates.
    """
    real = np.abs(days) < REAL_DAYS
    known = real if real.any() else np.isfinite(days)
    low, early, late, high = quantiles(days[known], counts[known], np.array([0.01, 0.1, 0.9, 0.99]))
    reach = (high - low) / 4
    near = np.unique(days[known & (days >= low - reach) & (days <= high + reach)])
    steps = np.diff(near)
    gaps = steps > max((late - early) / 4, 5 * np.median(steps)) if len(steps) else steps > 0
    after_early_gaps = near[1:][gaps & (near[1:] <= early)]
    before_late_gaps = near[:-1][gaps & (near[:-1] >= late)]
    return float(after_early_gaps.max(initial=near[0])), float(before_late_gaps.min(initial=near[-1]))


@dataclass(frozen=True, eq=False)
class Cyclic(Measure):
    """This is a time with several parts, such as its weekday and its season, each of which `auto` may leave out."""

    idle: tuple[int, ...] = ()
    """These are the positions of the parts that showed no relation to anything, and so are left out."""

    @property
    @abstractmethod
    def parts(self) -> list[slice]:
        """Return, for each part, the slice of the coordinates that it takes."""

    @property
    def coordinates(self) -> list[Coordinate]:
        hidden = {place for number in self.idle for place in range(self.width)[self.parts[number]]}
        return [
            coordinate._replace(predictive=place not in hidden, stationary=False)
            for place, coordinate in enumerate(super().coordinates)
        ]

    def unfitted(self) -> Self:
        return replace(self, idle=())

    def describe(self) -> dict[str, object]:
        return super().describe() | {"informative": self.is_predictive}

    def is_valid(self) -> bool:
        return super().is_valid() and all(type(part) is int and 0 <= part < len(self.parts) for part in self.idle)


@dataclass(frozen=True, eq=False)
class Elapsed(Measure):
    """This is a date as elapsed time alone, in days since 1970. It is what a named backend makes of a date.

    >>> from kdeclf.tables.cells import TextColumn
    >>> cells = TextColumn.of(["1970-01-11", "2 Jan 1970 12:00", ""])
    >>> batch = Batch(Origin("orders.csv"), np.arange(3), {Key("sent"): cells})
    >>> sent = Elapsed("sent", Role.ELAPSED)
    >>> sent.encode(sent.parse(batch, Key("sent")).values).tolist()
    [[10.0], [1.5], [nan]]
    """

    kind = "elapsed"

    order: str | None = None
    """This is the order of day and month in training, "dmy" or "mdy", or None if it is not known."""
    spelling: str | None = None
    """This is one of dates.SPELLINGS, which is read beside the unambiguous spellings, or a strptime pattern."""
    strict: bool = True
    """This says whether an unreadable cell is a fault, as it is in a column that the user named."""
    offsets: Floats = field(default_factory=lambda: np.empty(0))
    """These are the offsets from UTC that the training cells had, in seconds east."""
    first_year: int = dates.USUAL_FIRST_YEAR
    """A year of two digits is read as one of the hundred from this on."""
    knows_century: bool = True
    """This says whether any training year had four digits. If none had, only the last two digits of any year count."""

    @cached_property
    def zone(self) -> float | None:
        """Return the offset from UTC that all training times share, in seconds east, or None if they share none.

        Other times are converted to it. Without one, the time of day is taken as written.
        """
        return float(self.offsets[0]) if len(self.offsets) == 1 and np.isfinite(self.offsets[0]) else None

    def parse(self, batch: Batch, key: Key) -> Parsed[Floats]:
        return self.days_in(batch.cells[key], batch)

    def days_in(self, cells: Cells, batch: Batch) -> Parsed[Floats]:
        """Return the days since 1970 that these cells spell, with their faults and doubts.

        The cells are the batch's.
        """
        numerals = batch.origin.numerals
        readings = dates.Readings.of(cells, numerals, self.spelling)
        order = self._order_in(batch.origin, readings)
        seconds = readings.seconds(order)
        if has_any(unread := np.isinf(seconds)):
            days = as_text(cells).map(numerals.value, float)
            serial = unread & (days >= SERIAL_DAYS[0]) & (days < SERIAL_DAYS[1])
            seconds[serial] = ((days[serial] - dates.SERIAL_1970) * 86400).round()
        needs_century = np.isfinite(seconds) & ((readings.short_years > 0) | (not self.knows_century))
        if has_any(needs_century):
            seconds[needs_century] = dates.in_century(seconds[needs_century], self.first_year)
        doubts = {}
        for rows, problem in self.problems(readings, np.isfinite(seconds), order):
            if has_any(rows):
                where = batch.origin.cell(int(batch.lines[rows.argmax()]), self.name)
                doubts[self.name + problem] = Doubt("doubtful-time", f"{where}: {problem}.")
        offsets = readings.offsets if self.zone is None else self.zone
        values = (seconds + np.where(np.isfinite(readings.offsets), offsets, 0)) / 86400
        in_doubt = (readings.shown == dates.IN_DOUBT) & (order is None)
        bad = np.isinf(values) & (self.strict | in_doubt)
        fault = Fault(bad, lambda row: self._complaint(as_text(cells).at(row)))
        return Parsed(np.where(bad, np.nan, values), [fault], doubts)

    def problems(self, readings: dates.Readings, read: Mask, order: str | None) -> list[tuple[Mask, str]]:
        """Return pairs of a mask of the rows that may have been read wrongly, and the reason."""
        offsets = readings.offsets
        reversed_order = readings.shown == {"dmy": 1, "mdy": 0}.get(order or "")
        return [
            (reversed_order, f"the date is in another order. Any that could be either is read as {order}"),
            (offsets == dates.UNKNOWN_ZONE, f"the zone abbreviation is unknown or, like CST, ambiguous. {AS_WRITTEN}"),
            *self.new_zones(offsets, read),
        ]

    def new_zones(self, offsets: Floats, read: Mask) -> list[tuple[Mask, str]]:
        """Return `problems` for the times whose zone, or lack of one, no training time had."""
        if len(self.offsets) == 1 and not has_any(offsets != self.offsets):
            return []
        new = read & (offsets[:, None] != self.offsets).all(axis=1)
        unconverted = np.isfinite(offsets) & (self.zone is None)
        return [
            (new & (offsets == NO_ZONE), f"the time has no zone, unlike the training times. {AS_WRITTEN}"),
            (new & unconverted, f"the time has a zone that no training time had. {AS_WRITTEN}"),
        ]

    def _order_in(self, origin: Origin, readings: dates.Readings) -> str | None:
        """Return the order of day and month in this file.

        It is None if nothing tells, or if the cells contradict the model.
        """
        seen = origin.date_orders.setdefault(self.name, set())
        seen.update(readings.orders_shown())
        given = origin.numerals.date_order
        if len(seen) != 1:
            return given or self.order
        (shown,) = seen
        return shown if given or self.order in (None, shown) else None

    def _complaint(self, text: str) -> str:
        if dates.read(text, None, self.spelling)[2] == dates.IN_DOUBT:
            remedy = for_caller(
                "Pass --date-order dmy or mdy, or write dates as YYYY-MM-DD.",
                f"Convert the column with pandas.to_datetime, or fit with {option('date_order', 'dmy')} or mdy.",
            )
            return f"{quoted(text)} leaves the order of day and month in doubt.\n{remedy}"
        remedy = or_skip(f"Write it as YYYY-MM-DD, fit with its pattern in {option('date_format')}")
        return f"{quoted(text)} is not a date.\n{remedy}"

    @property
    def coordinates(self) -> list[Coordinate]:
        return [coordinate._replace(stationary=False) for coordinate in super().coordinates]

    def spelled(self, value: float) -> Value:
        return iso_timestamp(round(np.clip(value, -719_162, 2_932_896) * 86400))

    def describe(self) -> dict[str, object]:
        return {"date_order": self.order} if self.order else {}

    def is_valid(self) -> bool:
        spelled = self.spelling in (None, *dates.SPELLINGS) or is_date_pattern(self.spelling)
        zoned = self.offsets.ndim == 1 and is_number(self.zone or 0, -86399, 86399)
        dated = self.order in (None, *dates.ORDERS) and is_number(self.first_year, -100, 10_000)
        return super().is_valid() and dated and spelled and zoned


@dataclass(frozen=True, eq=False)
class Timestamp(Cyclic, Elapsed):
    """This is a date as elapsed time and the cycles that training went round. It is what `auto` makes of a date.

    Training on four weeks of whole days gives only the weekday's cycle. The coordinates are then the days since 1970,
    and the weekday's cosine and sine. Days 0 and 7 are both Thursdays. Day 100 lies after training, so its elapsed
    time stops at the last training day.

    >>> sent = Timestamp("sent", Role.TIMESTAMP).learned(np.arange(28.0))
    >>> sent.cycles
    ('weekday',)
    >>> sent.encode(np.array([0.0, 7.0, 100.0])).round(2).tolist()
    [[0.0, 1.0, 0.0], [7.0, 1.0, 0.0], [27.0, -0.22, 0.97]]
    """

    kind = "timestamp"

    first: float = 0.0
    last: float = 0.0
    """Elapsed time stops at `first` and `last`, so that a later date does not push the answer ever further."""
    cycles: tuple[str, ...] = ()
    arrivals: tuple[float, ...] = ()
    """These are the ends of the training period, if this is a time that moves on as rows arrive."""

    def elapsed(self) -> Elapsed:
        """Return the column that parses the same cells, and keeps only their elapsed time."""
        return Elapsed(
            self.name,
            Role.ELAPSED,
            order=self.order,
            spelling=self.spelling,
            offsets=self.offsets,
            first_year=self.first_year,
            knows_century=self.knows_century,
        )

    def learned(self, present: Floats) -> Self:
        real = present[np.abs(present) < REAL_DAYS]
        real = real if len(real) else present
        span = float(np.ptp(real))
        # A stand-in for "none" is put just outside the real dates.
        first = max(float(real.min()) - span / 10 - 1, float(present.min()))
        last = min(float(real.max()) + span / 10 + 1, float(present.max()))
        step = np.diff(np.unique(np.floor(real))).min(initial=np.inf)
        # A cycle that training did not go round is elapsed time again, and says nothing of its other part.
        went_round = {
            "time of day": np.ptp((real % 1).round(5)) > 0,
            "weekday": span >= 13 and step < 7,
            "season": span >= 330 and step < 200,
        }
        cycles = tuple(name for name in CYCLES if went_round[name])
        return replace(self, first=first, last=last, cycles=cycles, arrivals=())

    @property
    def width(self) -> int:
        return 1 + 2 * len(self.cycles)

    @property
    def parts(self) -> list[slice]:
        return [slice(0, 1), *(slice(start, start + 2) for start in range(1, self.width, 2))]

    def expand(self, values: Floats) -> Floats:
        turns = [(np.floor(values) if name == "weekday" else values) / CYCLES[name] for name in self.cycles]
        # A time beyond the period stays just beyond it, so that the row shows where it lies.
        beyond = JUST_BEYOND if self.arrivals else 0
        elapsed = values.clip(self.first - beyond, self.last + beyond)
        expanded = np.empty((len(values), self.width))
        expanded[:, 0] = elapsed
        if turns:
            cosines, sines = on_circle(np.array(turns).T)
            expanded[:, 1::2] = cosines
            expanded[:, 2::2] = sines
        return expanded

    @cached_property
    def coordinates(self) -> list[Coordinate]:
        passing = {0} if self.arrivals else set()
        # A season that came round only once stands for particular days, as elapsed time does.
        if self.arrivals and "season" in self.cycles and np.ptp(self.arrivals) < 2 * CYCLES["season"]:
            passing.update(range(self.width)[self.parts[-1]])
        return [each._replace(lasting=place not in passing) for place, each in enumerate(super().coordinates)]

    def describe(self) -> dict[str, object]:
        return super().describe() | {"cycles": list(self.cycles)}

    def is_valid(self) -> bool:
        span = is_number(self.first, -1e7, 1e7) and is_number(self.last, self.first, 1e7)
        period = not self.arrivals or within(np.array(self.arrivals), (2,), -1e7, 1e7)
        return super().is_valid() and span and period and are_texts(self.cycles) and set(self.cycles) <= CYCLES.keys()
