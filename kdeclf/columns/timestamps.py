"""Dates and timestamps: elapsed time in days since 1970, and each cycle as a point on a circle."""

from dataclasses import dataclass, replace
from datetime import timedelta, timezone
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import NDArray

from kdeclf.columns.column import Role, Value
from kdeclf.columns.numbers import Measure
from kdeclf.columns.views import GRID, Axis, Check, Tracking
from kdeclf.messages.wording import for_caller, option, or_skip, quoted
from kdeclf.numerics.arrays import Floats, are_texts, has_any, is_number, within
from kdeclf.numerics.scaling import quantiles
from kdeclf.options.columns import is_date_pattern
from kdeclf.tables import dates
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import NO_ZONE, Cells, TextColumn, Timestamps, iso_timestamp

CYCLES = {"time of day": 1.0, "weekday": 7.0, "season": 365.2425}
"""In days."""
WEEKDAYS = ("Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday")
"""From 1 January 1970."""
PARTS_OF_DAY = ("night", "morning", "afternoon", "evening")
REAL_DAYS = (-200_000.0, 200_000.0)
"""Beyond about 550 years from 1970, a date such as 9999-12-31 means "none"."""
JUST_BEYOND = 1e-6
"""In days: under a tenth of a second."""
SERIAL_DAYS = (10_000, 73_051)
"""A spreadsheet's numbers for the years 1927 to 2099. Others, such as 0 or 99999, are more likely codes."""
AS_WRITTEN = "Clocks are taken as written"


def on_circle(turns: Floats) -> list[Floats]:
    # Rounded, so that equal phases a year apart give equal coordinates.
    angles = 2 * np.pi * (turns.round(9) % 1)
    return [np.cos(angles).round(7), np.sin(angles).round(7)]


def phase_of(circle: Floats) -> Floats:
    """The inverse of `on_circle`, from rows x 2."""
    turns: Floats = (np.arctan2(circle[:, 1], circle[:, 0]) / (2 * np.pi) + 1e-7) % 1
    return turns


def period_of(days: Floats, counts: Floats) -> tuple[float, float]:
    """Stray dates, such as a mistyped year, do not stretch it: the very few far out, and the few beyond a gap."""
    real = (days > REAL_DAYS[0]) & (days < REAL_DAYS[1])
    known = real if real.any() else np.isfinite(days)
    low, early, late, high = quantiles(days[known], counts[known], np.array([0.01, 0.1, 0.9, 0.99]))
    near = np.unique(days[known & (days >= low - (high - low) / 4) & (days <= high + (high - low) / 4)])
    steps = np.diff(near)
    gaps = steps > max((late - early) / 4, 5 * np.median(steps)) if len(steps) else steps > 0
    first, last = near[1:][gaps & (near[1:] <= early)], near[:-1][gaps & (near[:-1] >= late)]
    return float(first.max(initial=near[0])), float(last.min(initial=near[-1]))


@dataclass(frozen=True, eq=False)
class Cyclic(Measure):
    """A time, whose parts `auto` takes or leaves one by one."""

    on_trial = True

    idle: tuple[int, ...] = ()
    """The parts that showed no relation to anything."""

    def with_idle(self, parts: tuple[int, ...]) -> Self:
        return replace(self, idle=parts)

    @property
    def predictive(self) -> list[bool]:
        seen = np.ones(len(self.coordinate_levels), bool)
        for number in self.idle:
            seen[self.parts[number]] = False
        return list(seen)

    def describe(self) -> dict[str, object]:
        return super().describe() | {"informative": any(self.predictive)}

    def is_valid(self) -> bool:
        return super().is_valid() and all(type(part) is int and 0 <= part < len(self.parts) for part in self.idle)


@dataclass(frozen=True, eq=False)
class Elapsed(Measure):
    """Elapsed time alone, which is what a named backend makes of a date."""

    kind = "elapsed"
    tracking = Tracking(Check.EARLY | Check.TIME_OF_DAY)
    """Later dates are what a new table should have."""

    order: str | None = None
    spelling: str | None = None
    """One of dates.SPELLINGS, read beside the unambiguous ones, or a strptime pattern."""
    strict: bool = True
    """Whether an unreadable cell is an error, as in a column that the user named."""
    offsets: Floats | None = None
    """Those of training, in seconds east of UTC. None in a model from before they were kept, whose clock is UTC."""

    @property
    def zone(self) -> float | None:
        """The offset that all training times share, and others are converted to. Without one, clocks are as written."""
        if self.offsets is None:
            return 0.0
        return float(self.offsets[0]) if len(self.offsets) == 1 and np.isfinite(self.offsets[0]) else None

    def _read(self, batch: Batch) -> tuple[Floats, Floats, Floats, str | None]:
        """As `dates.read_column`, and the order that was used."""
        if isinstance(cells := batch.cells[self.name], TextColumn) and self.offsets is None:
            # Such a model was trained with CST as Chicago's.
            cells = replace(cells, texts=[text.replace("CST", "-06").replace("cst", "-06") for text in cells.texts])
        numerals = batch.origin.numerals
        seconds, offsets, shown = dates.read_column(cells, numerals, self.order, self.spelling)
        if (order := self._order_in(batch, shown)) != self.order:
            seconds = dates.read_column(cells, numerals, order, self.spelling)[0]
        if has_any(unread := np.isinf(seconds)):
            days = batch.text(self.name).map(numerals.value, float)
            serial = unread & (days >= SERIAL_DAYS[0]) & (days < SERIAL_DAYS[1])
            seconds[serial] = ((days[serial] - dates.SERIAL_1970) * 86400).round()
        return seconds, offsets, shown, order

    def portable(self, batch: Batch) -> Cells:
        """The cells, as ISO dates if reading them took something that only their file or its flags knew."""
        cells, (seconds, offsets, _, order) = batch.cells[self.name], self._read(batch)
        if not isinstance(cells, TextColumn) or (order == self.order and batch.origin.numerals.decimal != ","):
            return cells
        iso = Timestamps(np.where(np.isfinite(seconds), seconds, np.nan), np.where(offsets < np.inf, offsets, NO_ZONE))
        texts = iso.with_zones().map(str, object)
        return TextColumn.of(np.where(np.isinf(seconds), cells.map(str, object), texts))

    def values(self, batch: Batch) -> Floats:
        seconds, offsets, shown, order = self._read(batch)
        zoned, zone = np.isfinite(offsets), self.zone
        new = np.isfinite(seconds) & (self.offsets is not None and (offsets[:, None] != self.offsets).all(axis=1))
        reversed_order = shown == {"dmy": 1, "mdy": 0}.get(order or "")
        for rows, problem in (
            (reversed_order, f"the date is in another order. Any that could be either is read as {order}"),
            (offsets == dates.UNKNOWN_ZONE, f"the zone abbreviation is unknown or, like CST, ambiguous. {AS_WRITTEN}"),
            (new & (offsets == NO_ZONE), f"the time has no zone, unlike the training times. {AS_WRITTEN}"),
            (new & zoned & (zone is None), f"the time has a zone that no training time had. {AS_WRITTEN}"),
        ):
            if has_any(rows):
                where = batch.origin.cell(int(batch.lines[rows.argmax()]), self.name)
                batch.origin.warn_once(self.name + problem, f"{where}: {problem}.")
        values: Floats = (seconds + np.where(zoned, offsets if zone is None else zone, 0)) / 86400
        bad = np.isinf(values) & (self.strict | (shown == dates.IN_DOUBT) & (order is None))
        batch.flag(bad, lambda row: self._complaint(batch.text(self.name).at(row)), self.name)
        return np.where(bad, np.nan, values)

    def _order_in(self, batch: Batch, shown: Floats) -> str | None:
        """Of day and month in this file. None if nothing tells, or if the cells contradict the model."""
        seen = batch.origin.date_orders.setdefault(self.name, set())
        seen.update(order for number, order in enumerate(dates.ORDERS) if has_any(shown == number))
        given = batch.origin.numerals.date_order
        if len(seen) != 1:
            return given or self.order
        (own,) = seen
        return own if given or self.order in (None, own) else None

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
    def stationary(self) -> list[bool]:
        return [False] * len(self.coordinate_levels)

    def stuck_at(self, value: float, unknown: int) -> None:
        return None

    def spelled(self, value: float) -> Value:
        return iso_timestamp(round(np.clip(value, -719_162, 2_932_896) * 86400))

    def describe(self) -> dict[str, object]:
        return {"date_order": self.order} if self.order else {}

    def is_valid(self) -> bool:
        spelled = self.spelling in (None, *dates.SPELLINGS) or is_date_pattern(self.spelling)
        zoned = self.offsets is None or (self.offsets.ndim == 1 and is_number(self.zone or 0, -86399, 86399))
        return super().is_valid() and self.order in (None, *dates.ORDERS) and spelled and zoned


@dataclass(frozen=True, eq=False)
class Timestamp(Cyclic, Elapsed):
    kind = "timestamp"

    first: float = 0.0
    last: float = 0.0
    """Elapsed time stops at the ends of training, so that a later date does not push the answer ever further."""
    cycles: tuple[str, ...] = ()
    arrivals: tuple[float, ...] = ()
    """The ends of the training period, if this is a time that moves on as rows arrive."""

    def elapsed(self) -> Elapsed:
        return Elapsed(self.name, Role.ELAPSED, order=self.order, spelling=self.spelling, offsets=self.offsets)

    def learned(self, values: Floats) -> Self:
        real = values[(values > REAL_DAYS[0]) & (values < REAL_DAYS[1])]
        real = real if len(real) else values
        span = float(np.ptp(real))
        # A stand-in for "none" keeps a place just outside the real dates.
        first, last = float(real.min()) - span / 10 - 1, float(real.max()) + span / 10 + 1
        step = np.diff(np.unique(np.floor(real))).min(initial=np.inf)
        # A cycle that training did not go round is elapsed time again, and says nothing of its other part.
        seen = {
            "time of day": np.ptp((real % 1).round(5)) > 0,
            "weekday": span >= 13 and step < 7,
            "season": span >= 330 and step < 200,
        }
        cycles = tuple(name for name in CYCLES if seen[name])
        first, last = max(first, float(values.min())), min(last, float(values.max()))
        return replace(self, first=first, last=last, cycles=cycles, arrivals=())

    def blurred(self, means: Floats, counts: Floats) -> Self:
        ends, arrivals = self.learned(means[np.isfinite(means)]), self.arrivals and period_of(means, counts)
        return replace(super().blurred(means, counts), first=ends.first, last=ends.last, arrivals=arrivals)

    @property
    def width(self) -> int:
        return 1 + 2 * len(self.cycles)

    @property
    def parts(self) -> list[slice]:
        return [slice(0, 1), *(slice(start, start + 2) for start in range(1, self.width, 2))]

    def expand(self, values: Floats) -> Floats:
        turns = [(np.floor(values) if name == "weekday" else values) / CYCLES[name] for name in self.cycles]
        # A time beyond the period stays just beyond it, so that the row shows where it lies.
        beyond = JUST_BEYOND * bool(self.arrivals)
        elapsed = values.clip(self.first - beyond, self.last + beyond)
        return np.column_stack([elapsed, *chain.from_iterable(zip(*on_circle(np.array(turns)), strict=True))])

    @property
    def period(self) -> tuple[float, float]:
        return (self.arrivals[0], self.arrivals[1]) if self.arrivals else super().period

    @property
    def lasting(self) -> list[bool]:
        """A season that came round only once stands for particular days, as elapsed time does."""
        lasting = np.ones(len(self.coordinate_levels), bool)
        if self.arrivals:
            lasting[0] = False
            if "season" in self.cycles and np.ptp(self.arrivals) < 2 * CYCLES["season"]:
                lasting[self.parts[-1]] = False
        return list(lasting)

    def tracked_cells(self, batch: Batch) -> Floats:
        return self.values(batch)

    def axes(self, coordinates: Floats, counts: Floats) -> list[Axis]:
        (elapsed,) = super().axes(coordinates, counts)
        elapsed.coordinates[:, 1 : self.width] = np.nan
        return [elapsed, *(self._cycle_axis(cycle, elapsed.rows) for cycle in self.cycles)]

    def _cycle_axis(self, cycle: str, days: Floats) -> Axis:
        period, discrete, own = CYCLES[cycle], cycle == "weekday", self.parts[1 + self.cycles.index(cycle)]
        # Day 4 was a Monday.
        start, grid = 4 * discrete, np.arange(7.0) if discrete else np.linspace(0, period, GRID)
        ticks: dict[str, dict[float, Value]] = {
            "time of day": {hour / 24: f"{hour:02}:00" for hour in range(0, 25, 4)},
            "weekday": {float(day): WEEKDAYS[(day + start) % 7] for day in range(7)},
            "season": {month * period / 12: dates.MONTHS[month].capitalize() for month in range(0, 12, 2)},
        }
        along = np.zeros((len(grid), len(self.coordinate_levels)))
        along[:, : self.width] = np.nan
        along[:, own] = self.expand(grid + start)[:, own]
        rows = ((np.floor(days) if discrete else days) - start) % period
        return Axis(f"{self.name}: {cycle}", grid, along, rows, ticks[cycle], discrete)

    def _moments(self, days: Floats) -> NDArray[np.str_]:
        """As in "Friday evening", or the month where season is the only cycle."""
        day = np.floor(days).astype(int)
        parts = {
            "weekday": np.array(WEEKDAYS)[day % 7],
            "time of day": np.array(PARTS_OF_DAY)[(days % 1 * 4).astype(int) % 4],
        }
        if not (used := [part for name, part in parts.items() if name in self.cycles]):
            used = [np.char.capitalize(dates.MONTHS)[day.astype("M8[D]").astype("M8[M]").astype(int) % 12]]
        return np.array([" ".join(words) for words in zip(*used, strict=True)])

    def detail(self, batch: Batch, row: int, toward: int, against: int) -> str | None:
        days = self.values(batch.take(np.array([row])))
        if not (self.cycles and np.isfinite(days[0])):
            return None
        zone = "" if self.offsets is None or self.zone is None else f" {timezone(timedelta(seconds=self.zone))}"
        return str(self._moments(days)[0]) + zone

    def typical(self, coordinates: Floats, counts: Floats, label: int) -> Value:
        present = ~self.is_missing(coordinates)
        if not (self.cycles and present.any()):
            return super().typical(coordinates, counts, label)
        moments, which = np.unique(self._moments(coordinates[present, 0]), return_inverse=True)
        return str(moments[np.bincount(which, counts[present]).argmax()])

    def describe(self) -> dict[str, object]:
        return super().describe() | {"cycles": list(self.cycles)}

    def is_valid(self) -> bool:
        span = is_number(self.first, -1e7, 1e7) and is_number(self.last, self.first, 1e7)
        span &= not self.arrivals or within(np.array(self.arrivals), (2,), -1e7, 1e7)
        return super().is_valid() and span and are_texts(self.cycles) and set(self.cycles) <= CYCLES.keys()
