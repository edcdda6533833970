"""This module draws the plots of `evaluate` and `cv`."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.ranking import Sweep
from kdeclf.reports.canvas import Plot, class_colours, plot
from kdeclf.reports.screen import count, shortened
from kdeclf.statistics.metrics import Figures, Scorecard

MOST_LABELLED = 60
"""A confusion plot of more classes than this shows neither names nor counts."""
CURVE_POINTS = 300
MOST_CURVES = 10
RELIABILITY_BINS = 10


def confusion_plot(figures: Figures) -> Plot:
    confusion = np.array(figures["confusion"], float)
    shares = confusion / confusion.sum(axis=1, keepdims=True).clip(1e-300)
    classes = len(confusion)
    labelled = len(confusion) <= MOST_LABELLED
    names = [shortened(label, 28) for label in figures["classes"]]
    margin = 0.07 * max(map(len, names)) if labelled else 0.0
    side = float(np.clip(classes * (0.12 + 0.075 * len(count(confusion.max()))), 2.6, 10))

    def draw(axes: Axes) -> None:
        image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
        axes.figure.colorbar(image, ax=axes, shrink=0.7, label="share of the true class")
        axes.set(xlabel="predicted", ylabel="true")
        if not labelled:
            return
        rotation, align = (45, "right") if margin > 0.25 else (0, "center")
        axes.set_xticks(range(classes), names, rotation=rotation, ha=align, rotation_mode="anchor")
        axes.set_yticks(range(classes), names)
        for i, j in np.argwhere((confusion > 0) | (classes <= 10)).tolist():
            colour = "white" if shares[i, j] > 0.55 else "black"
            size = 9 if classes <= 15 else 7
            axes.text(j, i, count(confusion[i, j]), ha="center", va="center", color=colour, size=size)

    return plot("Confusion", "Numbers count rows.", draw, (side + margin + 1.6, side + 0.75 * margin + 0.7))


def probability_plots(card: Scorecard, figures: Figures) -> list[Plot]:
    """Return the reliability diagram, the plot of rejection, and the ROC and precision-recall curves."""
    colours = class_colours(card.known)
    true_rows = card.confusion.sum(axis=1)
    tested = [label for label in range(card.known) if 0 < true_rows[label] < true_rows.sum()]
    # With two classes, one curve says it all: that of the positive class, or else of the rarer one.
    focus = card.positive
    if focus is None and card.known <= 2:
        focus = int(true_rows[:2].argmin())
    shown = [focus] if focus in tested else sorted(tested, key=lambda label: true_rows[label])[:MOST_CURVES]
    curves = []
    for c in sorted(c for c in shown if c is not None):
        threshold = figures.get("threshold") if c == card.positive else 0.5 if card.known == 2 else None
        hits = float(card.confusion[c, c])
        answers = float(card.confusion[:, c].sum())
        curves.append(
            _Curve(shortened(card.classes[c], 24), colours[c], card.sweep(c), threshold, hits, answers - hits)
        )
    rarest = f" These are the {MOST_CURVES} rarest." if focus is None and len(tested) > MOST_CURVES else ""
    scope = f"Each class against the rest.{rarest}" if len(curves) > 1 else "The class against the rest."
    subject = "the likeliest class" if focus is None else shortened(card.classes[focus], 24)
    return [
        plot(
            "Reliability diagram",
            "Honest probabilities lie on the diagonal. Each dot holds as many rows.",
            partial(_reliability, card.sweep(focus), subject, focus is None),
        ),
        plot(
            "Accuracy against share rejected",
            "The least confident rows go first, as under --min-confidence.",
            partial(_rejection, card.sweep(None)),
        ),
        plot("ROC curves", f"{scope} A dot marks the answers given.", partial(_roc, curves)),
        plot("Precision-recall curves", f"{scope} AP is the area.", partial(_precision_recall, curves)),
    ]


@dataclass(frozen=True)
class _Curve:
    """A curve holds one class's figures at every threshold, and at the one that is in use."""

    name: str
    colour: str
    sweep: Sweep
    threshold: float | None
    hits: float
    """This counts the rows that were rightly answered with the class."""
    false_alarms: float
    """This counts the rows that were wrongly answered with the class."""

    def mark(self, axes: Axes, x: float, y: float) -> None:
        name = None if self.threshold is None else f"threshold {self.threshold:.3g}"
        axes.plot(x, y, "o", color=self.colour, markeredgecolor="black", markersize=5, label=name)


def _thinned(sweep: Sweep) -> Sweep:
    """Return the sweep at no more than `CURVE_POINTS` thresholds.

    They are evenly spaced along the ROC curve, which keeps its corners however rare the class is.
    """
    length = sweep.recall + sweep.false_alarms / max(sweep.false_alarms[-1], 1e-300)
    keep = np.unique(length.searchsorted(np.linspace(0, length[-1], CURVE_POINTS)).clip(max=len(length) - 1))
    return Sweep(sweep.thresholds[keep], sweep.hits[keep], sweep.false_alarms[keep])


def _roc(curves: list[_Curve], axes: Axes) -> None:
    for curve in curves:
        line = _thinned(curve.sweep)
        name = f"{curve.name}: area {curve.sweep.roc_auc:.3f}"
        rates = np.append(0, line.false_alarms / line.false_alarms[-1])
        axes.plot(rates, np.append(0, line.recall), color=curve.colour, lw=1.3, label=name)
        curve.mark(axes, curve.false_alarms / line.false_alarms[-1], curve.hits / line.hits[-1])
    axes.plot([0, 1], [0, 1], ":", color="grey", label="chance")
    axes.set(xlabel="false positive rate", ylabel="true positive rate")


def _precision_recall(curves: list[_Curve], axes: Axes) -> None:
    for curve in curves:
        line = _thinned(curve.sweep)
        name = f"{curve.name}: AP {curve.sweep.average_precision:.3f}, base rate {line.base_rate:.3f}"
        precision = np.append(line.precision[0], line.precision)
        axes.step(np.append(0, line.recall), precision, color=curve.colour, lw=1.3, label=name)
        axes.axhline(line.base_rate, ls=":", lw=1, color=curve.colour)
        curve.mark(axes, curve.hits / line.hits[-1], curve.hits / (curve.hits + curve.false_alarms or 1))
    axes.plot([], [], ":", color="grey", label="base rate")
    axes.set(xlabel="recall", ylabel="precision", xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))


def _rejection(sweep: Sweep, axes: Axes) -> None:
    line = _thinned(sweep)
    marker = "." if len(line.hits) < 20 else ""
    axes.plot(1 - line.flagged, line.precision, marker=marker, color="#333", label="rows kept")
    axes.axhline(sweep.base_rate, ls=":", color="grey", label=f"all rows: {sweep.base_rate:.3f}")
    axes.set(xlabel="share rejected", ylabel="accuracy of the likeliest class", xlim=(-0.03, 1.03))
    axes.set_ylim(top=min(axes.get_ylim()[1], 1.005))


def reliability_bins(sweep: Sweep) -> tuple[Floats, Floats]:
    """Return the mean probability and the observed share in bins of equal count. Tied rows stay together."""
    rows = np.diff(sweep.flagged, prepend=0)
    hits = np.diff(sweep.hits, prepend=0) / (sweep.hits + sweep.false_alarms)[-1]
    count = int(np.clip(len(rows) // 10, 3, RELIABILITY_BINS))
    bins = ((sweep.flagged - rows / 2) * count).astype(int)
    total, claimed, observed = (np.bincount(bins, values) for values in (rows, rows * sweep.thresholds, hits))
    return claimed[total > 0] / total[total > 0], observed[total > 0] / total[total > 0]


def _reliability(sweep: Sweep, subject: str, likeliest: bool, axes: Axes) -> None:
    claimed, observed = reliability_bins(sweep)
    top = min(1.0, 1.1 * float(max(claimed.max(), observed.max(), 1e-3)))
    axes.plot([0, top], [0, top], ":", color="grey", label="honest")
    axes.plot(claimed, observed, "o-", color="#333", lw=1, markersize=4, label=subject)
    axes.set(xlabel=f"probability of {subject}", ylabel="share correct" if likeliest else "observed share")
