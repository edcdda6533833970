"""This module lays each kind of column along the axis of a plot."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from kdeclf.columns.amounts import Amounts
from kdeclf.columns.categories import Categories
from kdeclf.columns.column import Feature, Value
from kdeclf.columns.numbers import Measure, Quantity
from kdeclf.columns.timestamps import CYCLES, WEEKDAYS, Timestamp, phase_of
from kdeclf.messages.wording import quoted
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.scaling import quantiles
from kdeclf.tables.dates import MONTHS

GRID = 110
"""An axis of numbers has this many positions."""
LEVELS_PLOTTED = 12
ALL = slice(None)
FIRST_MONDAY = 4
"""The first Monday of 1970 is this many days after 1 January."""


@dataclass(frozen=True)
class Axis:
    """An axis is one way to lay a column's training rows along a line."""

    title: str
    grid: Floats
    """These are the positions along the axis. Levels sit at 0, 1, 2 and so on."""
    coordinates: Floats
    """This is the encoding of the grid, as positions x the feature's coordinates. NaN stands for unknown."""
    rows: Floats
    """This is each training row's position, or NaN if it has none."""
    ticks: dict[float, Value] = field(default_factory=dict)
    discrete: bool = False
    spell: Callable[[float], Value] = float
    """This gives the value at a position, on an axis that is not discrete."""
    encode: Callable[[Floats], Floats] | None = None
    """This gives the `coordinates` of any positions. A discrete axis has None."""

    def spelled(self, position: float) -> str:
        """Return the value at this position, as it reads in a sentence."""
        value = self.ticks[position] if self.discrete else self.spell(position)
        if isinstance(value, float):
            return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
        if value is None:
            return "an empty cell"
        return quoted(value) if self.discrete else value

    @property
    def limits(self) -> tuple[float, float]:
        return float(self.grid[0]) - 0.5 * self.discrete, float(self.grid[-1]) + 0.5 * self.discrete


def axes_of(feature: Feature, encoded: Floats, counts: Floats) -> list[Axis]:
    """Return the ways to lay these training rows along an axis. `encoded` is rows x the feature's coordinates."""
    match feature:
        case Timestamp():
            elapsed = _value_axis(feature, encoded, counts, known=slice(0, 1))
            return [elapsed, *(_cycle_axis(feature, cycle, encoded) for cycle in feature.cycles)]
        case Amounts() if feature.unit:
            return [replace(_value_axis(feature, encoded, counts), title=f"{feature.name} ({feature.unit})")]
        case Measure():
            return [_value_axis(feature, encoded, counts)]
        case Categories():
            return [_level_axis(feature, encoded, counts)]
        case _:
            return []


def ticks_of(feature: Feature, marks: Floats, span: float) -> list[tuple[float, Value]]:
    """Return round positions near the marks, with their labels. There are none if plain numbers will do."""
    match feature:
        case Quantity():
            return []
        case Measure():
            return [(mark, feature.spelled(mark)) for mark in marks.round(0 if span > 9 else 4).tolist()]
        case _:
            return []


def _margin(feature: Measure) -> float:
    """Return how far a plot reaches beyond the training range, as a share of it."""
    return 0.1 if isinstance(feature, Quantity) else 0.0


def _coordinates(feature: Measure, known: slice, values: Floats) -> Floats:
    """Return the values' encoding, as values x the feature's coordinates.

    Of the coordinates that hold the value, those outside `known` are NaN. The rest say that the cell is not missing.
    """
    along = np.zeros((len(values), len(feature.coordinates)))
    along[:, : feature.width] = np.nan
    along[:, : feature.width][:, known] = feature.expand(values)[:, known]
    return along


def _value_axis(feature: Measure, encoded: Floats, counts: Floats, known: slice = ALL) -> Axis:
    """Return an axis of the feature's values, which spans all but the most extreme 0.2% of the rows at each end."""
    values = np.where(feature.is_missing(encoded), np.nan, feature.values_of(encoded))
    present = ~np.isnan(values)
    low, high = quantiles(values[present], counts[present], np.array([0.002, 0.998])) if present.any() else (0, 1)
    pad = _margin(feature) * (high - low) if high > low else 0.1
    grid = np.linspace(low - pad, high + pad, GRID)
    encode = partial(_coordinates, feature, known)
    ticks = dict(ticks_of(feature, grid[10::22], np.ptp(grid)))
    return Axis(
        feature.name, grid, encode(grid), values, ticks, spell=feature.spelled if ticks else float, encode=encode
    )


def _cycle_axis(feature: Timestamp, cycle: str, encoded: Floats) -> Axis:
    """Return an axis over one turn of a cycle, such as a week, with the timestamp's other parts unknown."""
    length = CYCLES[cycle]
    discrete = cycle == "weekday"
    start = FIRST_MONDAY if discrete else 0
    grid = np.arange(7.0) if discrete else np.linspace(0, length, GRID)
    ticks: dict[str, dict[float, Value]] = {
        "time of day": {hour / 24: f"{hour:02}:00" for hour in range(0, 25, 4)},
        "weekday": {float(day): WEEKDAYS[(day + start) % 7] for day in range(7)},
        "season": {month * length / 12: MONTHS[month].capitalize() for month in range(0, 12, 2)},
    }
    circle = feature.parts[1 + feature.cycles.index(cycle)]
    encode = partial(_coordinates, feature, circle)
    title = f"{feature.name}: {cycle}"
    # A representative's mean time says nothing of its hour or its weekday, so those are read from the circle.
    days = np.where(feature.is_missing(encoded), np.nan, length * phase_of(encoded[:, circle]))
    if discrete:
        return Axis(title, grid, encode(grid + start), (days.round() - start) % length, ticks[cycle], discrete)
    return Axis(title, grid, encode(grid), days, ticks[cycle], spell=partial(_in_cycle, cycle), encode=encode)


def _in_cycle(cycle: str, days: float) -> str:
    """Return the time of day or the month that comes this many days into the cycle."""
    if cycle == "season":
        return MONTHS[int(12 * days / CYCLES[cycle]) % 12].capitalize()
    hour, minute = divmod(round(days * 24 * 60), 60)
    return f"{hour % 24:02}:{minute:02}"


def _level_axis(feature: Categories, encoded: Floats, counts: Floats) -> Axis:
    """Return an axis of the commonest levels. Any further coordinates of a level are the mean over its rows."""
    common = np.argsort(-np.bincount(encoded[:, 0].astype(int), counts), kind="stable")[:LEVELS_PLOTTED]
    matches = np.equal(encoded[:, :1], common)
    along = (matches.T * counts) @ encoded / (counts @ matches).clip(1e-300)[:, None]
    along[:, 0] = common
    ticks = {float(place): feature.show(row) for place, row in enumerate(along)}
    rows = np.where(matches.any(axis=1), matches.argmax(axis=1), np.nan)
    return Axis(feature.name, np.array(list(ticks)), along, rows, ticks, discrete=True)
