"""The plots of inspect."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from kdeclf.densities.bandwidth import rule_factor
from kdeclf.model.decisions import Decider, Policy
from kdeclf.model.model import Model
from kdeclf.numerics.arrays import Floats
from kdeclf.reports.axes import Axis, axis_of
from kdeclf.reports.canvas import Plot, class_colours, plot
from kdeclf.reports.screen import shortened
from kdeclf.sums.kernel_sum import KernelSum
from kdeclf.sums.kernels import Gaussian

MOST_DOTS = 700


def _name_of(model: Model, label: int) -> str | None:
    """For the legend. Beyond this many classes the colours repeat."""
    return shortened(model.classes[label], 28) if label < 30 else None


def density_plot(model: Model, name: str) -> Plot:
    axis, sample = axis_of(model, name), model.sample
    colours = class_colours(len(model.classes))

    def draw(axes: Axes) -> None:
        for label, colour in enumerate(colours):
            own = (sample.labels == label) & ~np.isnan(axis.rows)
            positions, counts = axis.rows[own, None], sample.counts[own]
            if axis.discrete:
                shares, step = counts @ np.equal(positions, axis.grid) / sample.totals[label], 0.8 / len(colours)
                axes.bar(
                    axis.grid - 0.4 + step * (label + 0.5), shares, step, color=colour, label=_name_of(model, label)
                )
            elif own.any():
                axes.plot(
                    axis.grid,
                    _smoothed(positions, counts, axis.grid),
                    color=colour,
                    lw=1.3,
                    label=_name_of(model, label),
                )
        axis.label(axes, across=True)
        axes.set(ylabel="share of the class" if axis.discrete else "density", ylim=(0, None))

    return plot(name, "Each class's training rows along this column alone.", draw, (4.6, 3.0))


def _smoothed(points: Floats, counts: Floats, grid: Floats) -> Floats:
    deviation = np.average(np.square(points[:, 0] - np.average(points[:, 0], weights=counts)), weights=counts) ** 0.5
    width = max(deviation * rule_factor("silverman", len(points), 1), 1.5 * (grid[1] - grid[0]))
    sums = KernelSum((points - grid[0]) / width, counts, Gaussian()).log_sums((grid[:, None] - grid[0]) / width)[:, 0]
    density: Floats = np.exp(sums - Gaussian().log_volume(1)) / (width * counts.sum())
    return density


def regions_plot(model: Model, names: list[str]) -> Plot:
    """Over one or two features."""
    across, *rest = [axis_of(model, name) for name in names]
    up = rest[0] if rest else None
    posterior = _posterior_grid(model, across, up)
    colours = np.array([to_rgb(colour) for colour in class_colours(len(model.classes))])
    sureness = (posterior.max(axis=2, keepdims=True) - 1 / len(colours)) / (1 - 1 / len(colours))
    image = 1 - (1 - colours[posterior.argmax(axis=2)]) * (0.15 + 0.35 * sureness)
    rng = np.random.default_rng(0)
    dots = rng.permutation(len(model.sample))[:MOST_DOTS]

    def scattered(axis: Axis | None) -> Floats:
        jitter = rng.uniform(-0.35, 0.35, len(dots))
        return jitter if axis is None else axis.rows[dots] + jitter * axis.discrete

    def draw(axes: Axes) -> None:
        limits = up.limits if up else (-0.5, 0.5)
        axes.imshow(
            image.clip(0, 1), extent=(*across.limits, *limits), origin="lower", aspect="auto", interpolation="none"
        )
        axes.scatter(
            scattered(across), scattered(up), 14, colours[model.sample.labels[dots]], edgecolors="white", linewidths=0.4
        )
        for label, colour in enumerate(colours[:30]):
            axes.plot([], [], "o", color=colour, label=_name_of(model, label))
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


def _posterior_grid(model: Model, across: Axis, up: Axis | None) -> Floats:
    matrix = np.full((len(up.grid) if up else 1, len(across.grid), model.sample.width), np.nan)
    matrix[:, :, across.places] = across.coordinates
    if up:
        matrix[:, :, up.places] = up.coordinates[:, None]
    posterior = Decider(model, Policy()).decide(matrix.reshape(-1, model.sample.width)).posterior
    return posterior.reshape(*matrix.shape[:2], -1)
