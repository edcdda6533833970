"""This module plots each class's density along one column."""

import numpy as np
from matplotlib.axes import Axes

from kdeclf.densities.bandwidth import rule_factor
from kdeclf.model.model import Model
from kdeclf.numerics.arrays import Floats
from kdeclf.reports.axes import axis_of, label_axis
from kdeclf.reports.canvas import Plot, class_colours, plot
from kdeclf.reports.screen import shortened
from kdeclf.rows.split import RowKind
from kdeclf.sums.kernel_sum import KernelSum
from kdeclf.sums.kernels import Gaussian

CURVE_POINTS = 800


def _name_of(model: Model, label: int) -> str | None:
    """Return the class's name in the legend. Classes beyond the thirtieth get none, since their colours repeat."""
    return shortened(model.labels[label], 28) if label < 30 else None


def density_plot(model: Model, name: str) -> Plot:
    """Return the plot of each class's density along one column."""
    sample = model.sample
    axis, places = axis_of(model, name, sample)
    colours = class_colours(len(model.labels))
    matrix = np.full((CURVE_POINTS, sample.width), np.nan)
    fine = np.linspace(*axis.limits, CURVE_POINTS)
    matrix[:, places[0]] = fine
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
    filled = " Missing cells count at the median." if curves is not None and len(places) > 1 else ""
    return plot(f"Spread of {axis.title}", f"Each class's {shown} along this column alone.{filled}", draw, (3.5, 2.7))


def _smoothed(points: Floats, counts: Floats, grid: Floats) -> Floats:
    """Return a Gaussian kernel density of the points (rows x 1) at each position of the grid."""
    mean = np.average(points[:, 0], weights=counts)
    deviation = np.average(np.square(points[:, 0] - mean), weights=counts) ** 0.5
    width = max(deviation * rule_factor("silverman", len(points), 1), 1.5 * (grid[1] - grid[0]))
    sums = KernelSum((points - grid[0]) / width, counts, Gaussian()).log_sums((grid[:, None] - grid[0]) / width)[:, 0]
    density: Floats = np.exp(sums - Gaussian().log_volume(1)) / (width * counts.sum())
    return density
