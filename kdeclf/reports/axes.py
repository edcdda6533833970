"""One column as a plot's axis, in the user's terms."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from kdeclf.columns.amounts import Amounts
from kdeclf.columns.categories import Categories
from kdeclf.columns.column import Feature, Role
from kdeclf.columns.numbers import Measure
from kdeclf.columns.text import Text
from kdeclf.columns.timestamps import CYCLES, WEEKDAYS, Timestamp
from kdeclf.densities.sample import Sample
from kdeclf.model.model import Model
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.scaling import quantiles
from kdeclf.reports.screen import cell_value, shortened
from kdeclf.tables.dates import MONTHS

GRID = 110
MOST_LEVELS = 12


@dataclass(frozen=True)
class Axis:
    title: str
    places: Ints
    """The column's coordinates in the matrix."""
    grid: Floats
    """Positions along the axis. Levels sit at 0, 1, 2 and so on."""
    coordinates: Floats
    """For each position. NaN leaves a coordinate unknown."""
    rows: Floats
    """Each training row's position; NaN if it has none."""
    ticks: dict[float, str] = field(default_factory=dict)
    discrete: bool = False

    @property
    def limits(self) -> tuple[float, float]:
        return float(self.grid[0]) - 0.5 * self.discrete, float(self.grid[-1]) + 0.5 * self.discrete

    def label(self, axes: Axes, across: bool) -> None:
        axis = axes.xaxis if across else axes.yaxis
        axis.set_label_text(shortened(self.title, 48))
        slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if across else {}
        if self.ticks:
            axis.set_ticks(list(self.ticks), [shortened(name, 20) for name in self.ticks.values()], **slant)


def has_axis(feature: Feature) -> bool:
    return not isinstance(feature, Text)


def axis_of(model: Model, name: str) -> Axis:
    schema, sample = model.schema, model.sample
    feature, places = next(pair for pair in zip(schema.features, schema.places, strict=True) if pair[0].name == name)
    points = sample.points[:, places]
    if not isinstance(feature, Measure):
        assert isinstance(feature, Categories)
        return _levels(feature, places, points, sample.counts)
    values = np.where(feature.is_missing(points), np.nan, feature.values_of(points))
    axes = [_range(feature, places, values, sample.counts)]
    if isinstance(feature, Timestamp):
        axes += [_cycle(feature, cycle, places, values) for cycle in feature.cycles]
    return max(axes, key=lambda axis: _dependence(axis, sample))


def _levels(feature: Categories, places: Ints, points: Floats, counts: Floats) -> Axis:
    common = np.argsort(-np.bincount(points[:, 0].astype(int), counts), kind="stable")[:MOST_LEVELS]
    matches = np.equal(points[:, :1], common)
    coordinates = (matches.T * counts) @ points / (counts @ matches).clip(1e-300)[:, None]
    coordinates[:, 0] = common
    ticks = {float(place): cell_value(feature.show(row)) for place, row in enumerate(coordinates)}
    rows = np.where(matches.any(axis=1), matches.argmax(axis=1), np.nan)
    return Axis(feature.name, places, np.array(list(ticks)), coordinates, rows, ticks, discrete=True)


def _range(feature: Measure, places: Ints, values: Floats, counts: Floats) -> Axis:
    present = ~np.isnan(values)
    low, high = quantiles(values[present], counts[present], np.array([0.002, 0.998])) if present.any() else (0, 1)
    numeric = feature.role == Role.NUMERIC
    pad = 0.1 * (high - low or 1) * (numeric or high == low)
    grid, coordinates = np.linspace(low - pad, high + pad, GRID), np.zeros((GRID, len(places)))
    coordinates[:, : feature.width] = feature.expand(grid)
    if isinstance(feature, Timestamp):
        coordinates[:, 1 : feature.width] = np.nan
    marks = [] if numeric else grid[10::22].round(0 if np.ptp(grid) > 9 else 4).tolist()
    title = f"{feature.name} ({feature.unit})" if isinstance(feature, Amounts) and feature.unit else feature.name
    return Axis(title, places, grid, coordinates, values, {mark: cell_value(feature.spelled(mark)) for mark in marks})


def _cycle(feature: Timestamp, cycle: str, places: Ints, days: Floats) -> Axis:
    period, discrete = CYCLES[cycle], cycle == "weekday"
    # Day 4 was a Monday.
    start, grid = 4 * discrete, np.arange(7.0) if discrete else np.linspace(0, period, GRID)
    ticks = {
        "time of day": {hour / 24: f"{hour:02}:00" for hour in range(0, 25, 4)},
        "weekday": {float(day): WEEKDAYS[(day + start) % 7] for day in range(7)},
        "season": {month * period / 12: MONTHS[month].capitalize() for month in range(0, 12, 2)},
    }[cycle]
    coordinates, own = np.zeros((len(grid), len(places))), 1 + 2 * feature.cycles.index(cycle)
    coordinates[:, : feature.width] = np.nan
    coordinates[:, own : own + 2] = feature.expand(grid + start)[:, own : own + 2]
    rows = ((np.floor(days) if discrete else days) - start) % period
    return Axis(f"{feature.name}: {cycle}", places, grid, coordinates, rows, ticks, discrete)


def _dependence(axis: Axis, sample: Sample) -> float:
    """Pearson's chi-squared between the class and seven stretches of the axis."""
    shown, (low, high) = ~np.isnan(axis.rows), axis.limits
    stretch = (7 * (axis.rows[shown] - low) / (high - low)).clip(0, 6).astype(int)
    joint = np.zeros((7, len(sample.classes)))
    np.add.at(joint, (stretch, sample.labels[shown]), sample.counts[shown])
    expected = np.outer(joint.sum(axis=1), sample.priors).clip(1e-300)
    return float((np.square(joint - expected) / expected).sum())
