"""The plots of inspect."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from kdeclf.densities.bandwidth import rule_factor
from kdeclf.model.decisions import Decider
from kdeclf.model.model import Model
from kdeclf.model.policy import Policy
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.reports.axes import axis_of, label_axis
from kdeclf.reports.canvas import Plot, class_colours, plot
from kdeclf.reports.column_axes import Axis
from kdeclf.reports.screen import shortened
from kdeclf.rows.split import RowKind
from kdeclf.sums.kernel_sum import KernelSum
from kdeclf.sums.kernels import Gaussian

MOST_DOTS = 700
CURVE_POINTS = 800


def _name_of(model: Model, label: int) -> str | None:
    """The class's name in the legend. Classes beyond the thirtieth get none, since their colours repeat."""
    return shortened(model.labels[label], 28) if label < 30 else None


def density_plot(model: Model, name: str) -> Plot:
    """The plot of each class's density along one column."""
    axis, places = axis_of(model, name)
    sample = model.sample
    colours = class_colours(len(model.labels))
    matrix = np.full((CURVE_POINTS, sample.width), np.nan)
    matrix[:, places[0]] = fine = np.linspace(*axis.limits, CURVE_POINTS)
    curves = None
    if model.textbook and not axis.discrete:
        curves = model.head.blend_for(RowKind.FAMILIAR).score(matrix, log_density=True).log_density

    def draw(axes: Axes) -> None:
        for label, colour in enumerate(colours):
            rows = (sample.labels == label) & ~np.isnan(axis.rows)
            positions = axis.rows[rows, None]
            counts = sample.counts[rows]
            legend = _name_of(model, label)
            if axis.discrete:
                shares = counts @ np.equal(positions, axis.grid) / sample.totals[label]
                step = 0.8 / len(colours)
                axes.bar(axis.grid - 0.4 + step * (label + 0.5), shares, step, color=colour, label=legend)
            elif curves is not None:
                axes.plot(fine, np.exp(curves[:, label]), color=colour, lw=1.3, label=legend)
            elif rows.any():
                axes.plot(axis.grid, _smoothed(positions, counts, axis.grid), color=colour, lw=1.3, label=legend)
        label_axis(axes, axis, across=True)
        axes.set(ylabel="share of the class" if axis.discrete else "density", ylim=(0, None))

    shown = "training rows" if curves is None else f"density under {model.backend},"
    filled = " Missing cells count at the median." * (curves is not None and len(places) > 1)
    return plot(name, f"Each class's {shown} along this column alone.{filled}", draw, (4.6, 3.0))


def _smoothed(points: Floats, counts: Floats, grid: Floats) -> Floats:
    deviation = np.average(np.square(points[:, 0] - np.average(points[:, 0], weights=counts)), weights=counts) ** 0.5
    width = max(deviation * rule_factor("silverman", len(points), 1), 1.5 * (grid[1] - grid[0]))
    sums = KernelSum((points - grid[0]) / width, counts, Gaussian()).log_sums((grid[:, None] - grid[0]) / width)[:, 0]
    density: Floats = np.exp(sums - Gaussian().log_volume(1)) / (width * counts.sum())
    return density


def regions_plot(model: Model, names: list[str]) -> Plot:
    """The plot of the likeliest class over one or two features."""
    placed = [axis_of(model, name) for name in names]
    across = placed[0][0]
    up = placed[1][0] if placed[1:] else None
    posterior = _posterior_grid(model, placed)
    colours = np.array([to_rgb(colour) for colour in class_colours(len(model.labels))])
    sureness = (posterior.max(axis=2, keepdims=True) - 1 / len(colours)) / (1 - 1 / len(colours))
    image = 1 - (1 - colours[posterior.argmax(axis=2)]) * (0.15 + 0.35 * sureness)
    rng = np.random.default_rng(0)
    dots = rng.permutation(len(model.sample))[:MOST_DOTS]

    def scattered(axis: Axis | None) -> Floats:
        jitter = rng.uniform(-0.35, 0.35, len(dots))
        return jitter if axis is None else axis.rows[dots] + jitter * axis.discrete

    def draw(axes: Axes) -> None:
        limits = up.limits if up else (-0.5, 0.5)
        extent = (*across.limits, *limits)
        shades = colours[model.sample.labels[dots]]
        axes.imshow(image.clip(0, 1), extent=extent, origin="lower", aspect="auto", interpolation="none")
        axes.scatter(scattered(across), scattered(up), 14, shades, edgecolors="white", linewidths=0.4)
        for label, colour in enumerate(colours[:30]):
            axes.plot([], [], "o", color=colour, label=_name_of(model, label))
        axes.set(xlim=across.limits, ylim=limits)
        label_axis(axes, across, across=True)
        label_axis(axes, up, across=False) if up else axes.set_yticks([])

    others = len(model.schema.features) > len(names)
    held = " The other features are not held at fixed values but treated as unknown, like empty cells." * others
    caption = f"The likeliest class, paler where it is less sure. Dots are training rows.{held}"
    return plot("Decision regions", caption, draw, (7.5, 5.2))


def _posterior_grid(model: Model, placed: list[tuple[Axis, Ints]]) -> Floats:
    (across, places), *above = placed
    matrix = np.full((len(above[0][0].grid) if above else 1, len(across.grid), model.sample.width), np.nan)
    matrix[:, :, places] = across.coordinates
    for up, places in above:
        matrix[:, :, places] = up.coordinates[:, None]
    rule = Decider(model, Policy()).head.rule(model.leading_kind)
    posterior = np.exp(rule.log_posterior(matrix.reshape(-1, model.sample.width)))
    return posterior.reshape(*matrix.shape[:2], -1)
