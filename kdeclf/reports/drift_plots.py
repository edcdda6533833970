"""This module plots each column's distribution in training against that in a new table."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from kdeclf.drift.tally import ColumnTally
from kdeclf.drift.tracking import Check
from kdeclf.numerics.arrays import Floats
from kdeclf.reports.canvas import Plot, plot
from kdeclf.reports.column_axes import ticks_of
from kdeclf.reports.screen import cell_value, shortened

BINS = 40
MOST_LEVELS = 10
COLOURS = {"training": "#8a8a8a", "this table": "#d95f02"}


def overlay_plot(tally: ColumnTally, values: Floats, change: str | None) -> Plot:
    """Return the plot of one column. `values` is a sample of its new values, and `change` says how it drifted."""
    missing = f"Missing: {tally.missing / tally.rows:.1%}, against {tally.missing_in_training:.1%} in training."
    caption = f"{change[0].upper()}{change[1:]}. {missing}" if change else f"No drift. {missing}"
    draw = partial(_histograms if tally.tracking.bounded else _bars, tally, values[np.isfinite(values)])
    return plot(tally.feature.name, caption, draw, (4.4, 2.7))


def _histograms(tally: ColumnTally, known: Floats, axes: Axes) -> None:
    """Draw the histograms of a column of numbers in training and in the `known` new values, one over the other."""
    profile = tally.profile
    tails = [0.005, 0.995]
    ends = [*map(profile.quantile, tails), *(np.quantile(known, tails) if len(known) else [])]
    low = min(ends)
    high = max(ends)
    pad = (high - low or max(1, abs(low))) / (2 * BINS)
    edges = np.linspace(low - pad, high + pad, BINS + 1)
    old = np.interp(edges, profile.values.repeat(2), np.column_stack([profile.below, profile.at_most]).ravel())
    new = np.sort(known).searchsorted(edges) / max(1, len(known))
    for (name, colour), cumulative in zip(COLOURS.items(), (old, new), strict=True):
        axes.bar(edges[:-1], np.diff(cumulative), np.diff(edges), align="edge", color=colour, alpha=0.6, label=name)
    if ticks := ticks_of(tally.feature, edges[4::10], high - low):
        axes.set_xticks([mark for mark, _ in ticks], [cell_value(value) for _, value in ticks], rotation=20, ha="right")
    axes.set(ylabel="share of the cells present")


def _bars(tally: ColumnTally, known: Floats, axes: Axes) -> None:
    """Draw bars for the shares of a column's commonest levels, or of its known and unknown cells, old beside new."""
    feature = tally.feature
    profile = tally.profile
    present = max(1, tally.present)
    names = list(tally.tracking.bars)
    old = [1 - profile.unseen, profile.unseen]
    new = [tally.known / present]
    if Check.LEVELS in tally.tracking.checks:
        common = np.argsort(-profile.shares, kind="stable")[:MOST_LEVELS]
        names = [shortened(cell_value(feature.show(profile.values[[i]])), 16) for i in common]
        names += ["(others)", "(unseen)"]
        counts = np.equal(known[:, None], profile.values[common]).sum(axis=0)
        shares = counts / max(1, len(known)) * tally.known / present
        old = [*profile.shares[common], 1 - profile.shares[common].sum(), 0]
        new = [*shares, tally.known / present - shares.sum()]
    heights = np.array([old, [*new, tally.unknown / present]])
    shown = np.flatnonzero(heights.max(axis=0) > 1e-9)
    for (name, colour), offset, shares in zip(COLOURS.items(), (-0.2, 0.2), heights, strict=True):
        axes.bar(np.arange(len(shown)) + offset, shares[shown], 0.4, color=colour, label=name)
    axes.set_xticks(range(len(shown)), [names[i] for i in shown], rotation=30, ha="right")
    axes.set(ylabel="share of the cells present")
