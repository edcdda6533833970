"""This module chooses the axis along which a column is plotted, and labels it in the user's terms."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from kdeclf.densities.sample import Sample
from kdeclf.model.model import Model
from kdeclf.numerics.arrays import Ints
from kdeclf.reports.column_axes import Axis, axes_of
from kdeclf.reports.screen import cell_value, shortened


def plottable(model: Model) -> list[str]:
    """Return the names of the features that can lie along an axis."""
    row = model.sample.points[:1]
    places = dict(model.schema.placed)
    return [feature.name for feature in model.schema.used if axes_of(feature, row[:, places[feature]], np.ones(1))]


def axis_of(model: Model, name: str, sample: Sample) -> tuple[Axis, Ints]:
    """Return the column's axis that says most about the sample's classes, and the indices of its coordinates."""
    feature, places = next(pair for pair in model.schema.placed if pair[0].name == name)
    axes = axes_of(feature, sample.points[:, places], sample.counts)
    return max(axes, key=lambda axis: _dependence(axis, sample)), places


def label_axis(axes: Axes, axis: Axis, across: bool) -> None:
    """Give the plot's horizontal side (if `across`) or vertical side this axis's title and ticks."""
    side = axes.xaxis if across else axes.yaxis
    side.set_label_text(shortened(axis.title, 48))
    slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if across else {}
    if axis.ticks:
        side.set_ticks(list(axis.ticks), [shortened(cell_value(value), 20) for value in axis.ticks.values()], **slant)
    else:
        side.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], min_n_ticks=3))
        side.set_major_formatter(FuncFormatter(_tick_text))


def _tick_text(value: float, _: int) -> str:
    """Return a tick's number in full, so that no factor or offset stands in the plot's corner. A year has no comma."""
    if abs(value) >= 1e6 and value % 1e4 == 0:
        return f"{value / 1e6:,.8g}M"
    if 1e4 <= abs(value) < 1e6 and value % 1e3 == 0:
        return f"{value / 1e3:g}k"
    return f"{value:,.12g}" if abs(value) >= 1e4 else f"{value:.8g}"


def _dependence(axis: Axis, sample: Sample) -> float:
    """Pearson's chi-squared between the class and seven ranges of the axis."""
    shown = ~np.isnan(axis.rows)
    low, high = axis.limits
    stretch = (7 * (axis.rows[shown] - low) / (high - low)).clip(0, 6).astype(int)
    joint = np.zeros((7, len(sample.classes)))
    np.add.at(joint, (stretch, sample.labels[shown]), sample.counts[shown])
    expected = np.outer(joint.sum(axis=1), sample.priors).clip(1e-300)
    return float((np.square(joint - expected) / expected).sum())
