"""The plots of inspect."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from kdeclf.columns.column import Role
from kdeclf.densities.bandwidth import rule_factor
from kdeclf.model.decisions import Decider, Policy
from kdeclf.model.model import Model
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.kernels import Gaussian
from kdeclf.numerics.scaling import quantiles
from kdeclf.numerics.sums import KernelSum
from kdeclf.reports.canvas import Plot, class_colours, plot
from kdeclf.reports.screen import cell_value, shortened

GRID = 110
MOST_LEVELS = 12
MOST_DOTS = 700


class _Axis:
    """One feature as a plot's axis. Categories sit at 0, 1, 2 and so on, commonest first."""

    def __init__(self, model: Model, name: str) -> None:
        schema, sample = model.schema, model.sample
        self.position = [column.name for column in schema.features].index(name)
        self.column = schema.features[self.position]
        self.indicators = schema.places[self.position][1:]
        values, self.present = sample.points[:, self.position], ~sample.points[:, self.indicators].any(axis=1)
        self.categorical = self.column.role == Role.CATEGORICAL
        self.grid: Floats
        if self.categorical:
            self.grid = np.argsort(-np.bincount(values.astype(int), sample.counts), kind="stable")[:MOST_LEVELS] + 0.0
            matches = np.equal(values[:, None], self.grid)
            self.places = np.where(matches.any(axis=1), matches.argmax(axis=1), np.nan)
            self.limits = (-0.5, len(self.grid) - 0.5)
        else:
            low, high = quantiles(values, sample.counts, np.array([0.002, 0.998]))
            pad = 0.1 * (high - low or np.ptp(values) or 1)
            self.limits = (low - pad, high + pad)
            self.grid, self.places = np.linspace(*self.limits, GRID), np.where(self.present, values, np.nan)

    def label(self, axes: Axes, across: bool) -> None:
        axis = axes.xaxis if across else axes.yaxis
        axis.set_label_text(shortened(self.column.name, 48))
        slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if across else {}
        if self.column.role != Role.NUMERIC:
            values = self.grid if self.categorical else self.grid[10::22].round(0 if np.ptp(self.grid) > 9 else 4)
            names = [shortened(cell_value(self.column.show(np.array([value]))), 20) for value in values]
            axis.set_ticks(np.arange(len(values)) if self.categorical else values, names, **slant)


def density_plot(model: Model, name: str) -> Plot:
    axis, sample = _Axis(model, name), model.sample
    colours = class_colours(len(model.classes))

    def draw(axes: Axes) -> None:
        for label, colour in enumerate(colours):
            own = sample.columns(np.array([axis.position])).rows((sample.labels == label) & axis.present)
            if axis.categorical:
                shares = own.counts @ np.equal(own.points, axis.grid) / own.counts.sum()
                step = 0.8 / len(colours)
                axes.bar(np.arange(len(shares)) - 0.4 + step * (label + 0.5), shares, step, color=colour)
            elif len(own):
                axes.plot(axis.grid, _smoothed(own.points, own.counts, axis.grid), color=colour, lw=1.3)
        axis.label(axes, across=True)
        axes.set(ylabel="share of the class" if axis.categorical else "density", ylim=(0, None))

    return plot(name, "Each class's training rows along this feature alone.", draw, (4.6, 3.0))


def _smoothed(points: Floats, counts: Floats, grid: Floats) -> Floats:
    deviation = np.average(np.square(points[:, 0] - np.average(points[:, 0], weights=counts)), weights=counts) ** 0.5
    width = max(deviation * rule_factor("silverman", len(points), 1), 1.5 * (grid[1] - grid[0]))
    sums = KernelSum((points - grid[0]) / width, counts, Gaussian()).log_sums((grid[:, None] - grid[0]) / width)
    density: Floats = np.exp(sums - Gaussian().log_volume(1)) / (width * counts.sum())
    return density


def regions_plot(model: Model, names: list[str]) -> Plot:
    """Over one or two features."""
    across, *rest = [_Axis(model, name) for name in names]
    up = rest[0] if rest else None
    posterior = _posterior_grid(model, across, up)
    colours = np.array([to_rgb(colour) for colour in class_colours(len(model.classes))])
    sureness = (posterior.max(axis=2, keepdims=True) - 1 / len(colours)) / (1 - 1 / len(colours))
    image = 1 - (1 - colours[posterior.argmax(axis=2)]) * (0.15 + 0.35 * sureness)
    rng = np.random.default_rng(0)
    dots = rng.permutation(len(model.sample))[:MOST_DOTS]

    def scattered(axis: _Axis | None) -> Floats:
        jitter = rng.uniform(-0.35, 0.35, len(dots))
        return jitter if axis is None else axis.places[dots] + jitter * axis.categorical

    def draw(axes: Axes) -> None:
        limits = up.limits if up else (-0.5, 0.5)
        axes.imshow(
            image.clip(0, 1), extent=(*across.limits, *limits), origin="lower", aspect="auto", interpolation="none"
        )
        axes.scatter(
            scattered(across), scattered(up), 14, colours[model.sample.labels[dots]], edgecolors="white", linewidths=0.4
        )
        axes.set(xlim=across.limits, ylim=limits)
        across.label(axes, across=True)
        up.label(axes, across=False) if up else axes.set_yticks([])

    others = len(model.schema.features) > len(names)
    held = " The other features are not held at fixed values but treated as unknown, like empty cells." * others
    return plot(
        "Decision regions",
        f"The likeliest class, paler where it is less sure. Dots are training rows.{held}",
        draw,
        (7.5, 5.2),
    )


def _posterior_grid(model: Model, across: _Axis, up: _Axis | None) -> Floats:
    matrix = np.full((len(up.grid) if up else 1, len(across.grid), model.sample.width), np.nan)
    for axis, values in [(across, across.grid), *([(up, up.grid[:, None])] if up else [])]:
        matrix[:, :, axis.position] = values
        matrix[:, :, axis.indicators] = 0
    posterior = Decider(model, Policy()).decide(matrix.reshape(-1, model.sample.width)).posterior
    return posterior.reshape(*matrix.shape[:2], -1)
