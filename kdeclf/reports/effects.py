"""This module shows how one column moves a model's probabilities, which is called its partial dependence.

effect(value) = the mean, over held-out rows, of the probability that a row gets when its cell is set to that value
"""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from kdeclf.columns.column import Value
from kdeclf.columns.history import LAST, History
from kdeclf.densities.sample import Sample
from kdeclf.messages.wording import quoted
from kdeclf.model.decisions import Decider
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.reports.axes import axis_of, label_axis
from kdeclf.reports.canvas import Plot, class_colours, plot
from kdeclf.reports.column_axes import LEVELS_PLOTTED, Axis
from kdeclf.reports.screen import percent, shortened
from kdeclf.rows.split import RowKind
from kdeclf.scoring.probe_rows import ProbeRows

SHARES = np.linspace(0.02, 0.98, 21)
"""A number is set to the values that have these shares of the training rows below them."""
MOST_CURVES = 6


@dataclass(frozen=True)
class Effect:
    """An effect holds the mean probabilities along one column."""

    axis: Axis
    positions: Floats
    probabilities: dict[int, Floats]
    """This maps the number of each shown class or tag to its mean probability at each of the `positions`."""


def column_effects(decider: Decider, kind: RowKind, names: list[str]) -> list[Effect]:
    """Return the effect of each of these columns or histories on rows of this kind."""
    model = decider.model
    labels = shown_labels(decider)
    heads = [decider.heads[tag] for tag in labels] if model.has_tags else [decider.head]
    probes = [ProbeRows.of(model, head.rule(kind)) for head in heads]
    placed = {feature.name: (feature, places) for feature, places in model.schema.placed_with_histories}
    effects = []
    for name in names:
        feature, places = placed[name]
        if isinstance(feature, History):
            axis, cells = _histories(feature, model.labels, probes[0], places)
            positions = axis.grid
        else:
            axis, _ = axis_of(model, name, model.sample)
            positions, cells = _values(axis, model.sample)
        means = [probe.mean_posterior(places, cells) for probe in probes]
        curves = [mean[:, 1] for mean in means] if model.has_tags else [means[0][:, label] for label in labels]
        effects.append(Effect(axis, positions, dict(zip(labels, curves, strict=True))))
    return effects


def shown_labels(decider: Decider) -> list[int]:
    """Return the numbers of the labels to plot: the positive one, the rarer of two classes, or the commonest."""
    model = decider.model
    counts = np.array([head.sample.totals[1] for head in model.heads]) if model.has_tags else model.class_counts
    if decider.positive is not None and decider.positive < len(counts):
        return [decider.positive]
    commonest: list[int] = np.argsort(-counts, kind="stable")[:MOST_CURVES].tolist()
    return commonest[1:] if len(counts) == 2 and not model.has_tags else commonest


def _values(axis: Axis, sample: Sample) -> tuple[Floats, Floats]:
    """Return the positions at which a column is tried, and their encoding as positions x 1 x its coordinates.

    Where a coordinate is NaN, each row keeps the one that it has.
    """
    present = np.flatnonzero(~np.isnan(axis.rows))
    if axis.encode is None or not len(present):
        return axis.grid, axis.coordinates[:, None]
    in_order = present[axis.rows[present].argsort(kind="stable")]
    below = sample.counts[in_order].cumsum()
    chosen = in_order[below.searchsorted(SHARES * below[-1])]
    if axis.rows[chosen[0]] == axis.rows[chosen[-1]]:
        # Nearly all the rows have one value, so the effect lies in the few others.
        chosen = in_order[[0, len(in_order) // 2, -1]]
    positions = np.unique(axis.rows[chosen])
    return positions, axis.encode(positions)[:, None]


def _histories(history: History, classes: list[str], probe: ProbeRows, places: Ints) -> tuple[Axis, Floats]:
    """Return an axis of a history's commonest last labels, and the histories to try for each.

    These are labels x the probe's rows x coordinates. A history's coordinates must agree with each other, so each row
    borrows a whole history, from a training row with that last label.
    """
    sample = probe.rule.blend.sample
    encoded = sample.points[:, places]
    last = encoded[:, LAST].astype(int)
    totals = np.bincount(last, sample.counts)
    shown = np.sort(np.argsort(-totals, kind="stable")[: min(LEVELS_PLOTTED, np.count_nonzero(totals))])
    rng = np.random.default_rng(0)
    rows = len(probe.points)
    lenders = [rng.choice(len(sample), rows, p=sample.counts * (last == label) / totals[label]) for label in shown]
    names = [*(f"last time: {name}" for name in classes), "no earlier row"]
    ticks: dict[float, Value] = {float(place): names[label] for place, label in enumerate(shown)}
    nothing = np.empty(0)
    return Axis(history.name, np.array(list(ticks)), nothing, nothing, ticks, discrete=True), encoded[np.array(lenders)]


def effect_plot(effect: Effect, labels: list[str], top: float) -> Plot:
    """Return the plot of an effect, with probabilities up to `top`. Its caption says the same in a sentence."""
    axis = effect.axis
    colours = class_colours(len(labels))
    step = 0.8 / len(effect.probabilities)
    as_percent = FuncFormatter(lambda share, _: f"{100 * share:g}%")

    def draw_bars(axes: Axes) -> None:
        for place, (label, curve) in enumerate(effect.probabilities.items()):
            centres = effect.positions - 0.4 + step * (place + 0.5)
            axes.barh(centres, curve, step, color=colours[label], label=shortened(labels[label], 28))
        label_axis(axes, axis, across=False)
        axes.set(xlabel="average probability", xlim=(0, top), ylim=axis.limits[::-1])
        axes.locator_params(axis="x", nbins=4)
        axes.xaxis.set_major_formatter(as_percent)

    def draw_lines(axes: Axes) -> None:
        for label, curve in effect.probabilities.items():
            axes.plot(effect.positions, curve, ".-", color=colours[label], lw=1.3, label=shortened(labels[label], 28))
        limits = axes.get_xlim()
        label_axis(axes, axis, across=True)
        axes.set(ylabel="average probability", ylim=(0, top), xlim=limits)
        axes.yaxis.set_major_formatter(as_percent)

    draw = draw_bars if axis.discrete else draw_lines
    return plot(f"Effect of {axis.title}", _sentence(effect, labels), draw, (3.5, 2.7))


def _sentence(effect: Effect, labels: list[str]) -> str:
    """Return a sentence on where the probability that moves most is lowest and highest."""
    axis = effect.axis
    label = max(effect.probabilities, key=lambda each: float(np.ptp(effect.probabilities[each])))
    curve = effect.probabilities[label]
    is_cut = axis.discrete and len(axis.grid) == LEVELS_PLOTTED
    opening = f"Among the {LEVELS_PLOTTED} commonest values, the" if is_cut else "The"
    subject = f"{opening} probability of {quoted(labels[label])}"
    if percent(curve.min()) == percent(curve.max()):
        return f"{subject} stays at {percent(curve.min())}."
    lowest = f"{axis.spelled(effect.positions[curve.argmin()])} ({percent(curve.min())})"
    highest = f"{axis.spelled(effect.positions[curve.argmax()])} ({percent(curve.max())})"
    return f"{subject} is lowest at {lowest} and highest at {highest}."
