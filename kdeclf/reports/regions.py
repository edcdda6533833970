"""This module plots a model's answers over one or two columns, with the boundary at which they change."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from kdeclf.messages.wording import quoted
from kdeclf.model.decisions import HeadDecider
from kdeclf.model.model import Model
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.reports.axes import axis_of, label_axis
from kdeclf.reports.canvas import Plot, class_colours, plot
from kdeclf.reports.column_axes import Axis
from kdeclf.reports.screen import shortened, threshold_percent
from kdeclf.rows.split import RowKind

MOST_DOTS = 700
MOST_NAMED = 30
"""Only this many classes are in the legend, since further colours repeat."""


@dataclass(frozen=True)
class Regions:
    """These are a head's answers on a grid of one or two columns, with all the other columns unknown."""

    across: Axis
    up: Axis | None
    posterior: Floats
    """These are the probabilities, as positions up x positions across x classes."""
    answers: Ints
    """These are the answered classes, as positions up x positions across."""


def regions_of(model: Model, decider: HeadDecider, kind: RowKind, names: list[str]) -> Regions:
    """Return the answers that rows of this kind get over these columns, under the decider's priors and threshold."""
    sample = decider.head.sample
    across, places = axis_of(model, names[0], sample)
    up, places_up = axis_of(model, names[1], sample) if names[1:] else (None, None)
    shape = (len(up.grid) if up else 1, len(across.grid))
    matrix = np.full((*shape, sample.width), np.nan)
    matrix[:, :, places] = across.coordinates
    if up:
        matrix[:, :, places_up] = up.coordinates[:, None]
    rule = decider.rule(kind)
    log_posterior = rule.log_posterior(matrix.reshape(-1, sample.width))
    answers = decider.answers(log_posterior, rule.threshold)
    return Regions(across, up, np.exp(log_posterior).reshape(*shape, -1), answers.reshape(shape))


def regions_plot(model: Model, decider: HeadDecider, kind: RowKind, names: list[str]) -> Plot:
    """Return the plot of the answers over one or two columns."""
    regions = regions_of(model, decider, kind, names)
    across = regions.across
    up = regions.up
    sample = decider.head.sample
    classes = decider.head.classes
    colours = np.array([to_rgb(colour) for colour in class_colours(len(classes))])
    sureness = np.take_along_axis(regions.posterior, regions.answers[:, :, None], axis=2)
    image = 1 - (1 - colours[regions.answers]) * (0.15 + 0.3 * sureness**2)
    edges_across = _edges(across)
    edges_up = _edges(up)
    rng = np.random.default_rng(0)
    dots = rng.permutation(len(sample))[:MOST_DOTS]

    def scattered(axis: Axis | None) -> Floats:
        jitter = rng.uniform(-0.35, 0.35, len(dots))
        return jitter if axis is None else axis.rows[dots] + jitter * axis.discrete

    def draw(axes: Axes) -> None:
        extent = (edges_across[0], edges_across[-1], edges_up[0], edges_up[-1])
        axes.imshow(image.clip(0, 1), extent=extent, origin="lower", aspect="auto", interpolation="none")
        shades = colours[sample.labels[dots]]
        axes.scatter(scattered(across), scattered(up), 14, shades, edgecolors="white", linewidths=0.4)
        for name, colour in zip(classes[:MOST_NAMED], colours, strict=False):
            axes.plot([], [], "o", color=colour, label=shortened(name, 28))
        if len(boundary := _boundary(regions.answers, edges_across, edges_up)):
            axes.plot(*boundary.T, color="black", lw=1, label="the answer changes")
        label_axis(axes, across, across=True)
        if up:
            label_axis(axes, up, across=False)
        else:
            axes.set_yticks([])
        axes.set(xlim=extent[:2], ylim=extent[2:])

    return plot("Decision regions", _caption(model, decider, kind, regions), draw, (7.5, 4.8 if up else 2.4))


def _edges(axis: Axis | None) -> Floats:
    """Return the edges of the boxes that are centred on the axis's positions."""
    if axis is None:
        return np.array([-0.5, 0.5])
    step = 1.0 if axis.discrete else axis.grid[1] - axis.grid[0]
    return np.append(axis.grid - step / 2, axis.grid[-1] + step / 2)


def _boundary(answers: Ints, across: Floats, up: Floats) -> Floats:
    """Return a line, as points x 2, along each edge between boxes with different answers. NaN breaks the line."""
    lift = (np.nan, np.nan)
    points = []
    for row, column in np.argwhere(answers[:, 1:] != answers[:, :-1]):
        points += [(across[column + 1], up[row]), (across[column + 1], up[row + 1]), lift]
    for row, column in np.argwhere(answers[1:] != answers[:-1]):
        points += [(across[column], up[row + 1]), (across[column + 1], up[row + 1]), lift]
    return np.array(points)


def _caption(model: Model, decider: HeadDecider, kind: RowKind, regions: Regions) -> str:
    sentences = ["The colour is the model's answer, and is paler where that is less likely to be right."]
    if model.has_tags:
        sentences.append(f"This is for the tag {quoted(decider.head.classes[1])} alone.")
    threshold = decider.rule(kind).threshold
    if len(np.unique(regions.answers)) == 1:
        sentences.append("The answer is the same all over this plot.")
    elif threshold is not None:
        positive = quoted(decider.head.classes[decider.positive or 0])
        sentences.append(f"The black line is where {positive} reaches its threshold of {threshold_percent(threshold)}.")
    if model.min_rows or model.condensed:
        sentences.append("A dot may stand for many training rows.")
    else:
        sentences.append("Dots are training rows, coloured by their true class.")
    if len(model.schema.placed_with_histories) > 1 + bool(regions.up):
        sentences.append("The other columns are taken as unknown, so a row that fills them in may get another answer.")
    return " ".join(sentences)
