"""The plots of evaluate and cv."""

import numpy as np
from matplotlib.axes import Axes

from kdeclf.numerics.arrays import Floats, Mask
from kdeclf.operations.metrics import Figures, Scorecard
from kdeclf.reports.canvas import Plot, class_colours, plot
from kdeclf.reports.screen import count, shortened

MOST_LABELLED = 60
CURVE_POINTS = 300


def confusion_plot(figures: Figures) -> Plot:
    confusion = np.array(figures["confusion"], float)
    shares = confusion / confusion.sum(axis=1, keepdims=True).clip(1e-300)
    classes, labelled = len(confusion), len(confusion) <= MOST_LABELLED
    names = [shortened(label, 28) for label in figures["classes"]]
    margin = 0.07 * max(map(len, names)) * labelled
    side = float(np.clip(classes * (0.12 + 0.075 * len(count(confusion.max()))), 2.6, 10))

    def draw(axes: Axes) -> None:
        image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
        axes.figure.colorbar(image, ax=axes, shrink=0.7, label="share of the true class")
        axes.set(xlabel="predicted", ylabel="true")
        if not labelled:
            return
        slant = margin > 0.25
        axes.set_xticks(
            range(classes), names, rotation=45 * slant, ha="right" if slant else "center", rotation_mode="anchor"
        )
        axes.set_yticks(range(classes), names)
        for i, j in np.argwhere((confusion > 0) | (classes <= 10)).tolist():
            colour = "white" if shares[i, j] > 0.55 else "black"
            axes.text(
                j, i, count(confusion[i, j]), ha="center", va="center", color=colour, size=9 if classes <= 15 else 7
            )

    return plot("Confusion", "Numbers count rows.", draw, (side + margin + 1.6, side + 0.75 * margin + 0.7))


def probability_plots(card: Scorecard) -> list[Plot]:
    truth, counts = card.outcomes()
    confidence, right = np.zeros(len(truth)), np.zeros(len(truth), bool)
    curves = []
    for label, colour in enumerate(class_colours(card.known)):
        posterior, positive = card.posterior_of(label), truth == label
        right = np.where(posterior > confidence, positive, right)
        confidence = np.maximum(confidence, posterior)
        if positive.any() and not positive.all():
            curves.append((colour, *_sweep(posterior, positive, counts)))

    def roc(axes: Axes) -> None:
        axes.plot([0, 1], [0, 1], ":", color="grey")
        for colour, hits, misses in curves:
            axes.plot(np.append(0, misses / misses[-1]), np.append(0, hits / hits[-1]), color=colour, lw=1.3)
        axes.set(xlabel="false positive rate", ylabel="true positive rate")

    def precision_recall(axes: Axes) -> None:
        for colour, hits, misses in curves:
            precision = hits / (hits + misses)
            axes.step(np.append(0, hits / hits[-1]), np.append(precision[0], precision), color=colour, lw=1.3)
        axes.set(xlabel="recall", ylabel="precision", xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))

    def rejection(axes: Axes) -> None:
        hits, misses = _sweep(confidence, right, counts)
        axes.plot(
            1 - (hits + misses) / counts.sum(),
            hits / (hits + misses),
            marker="." if len(hits) < 20 else "",
            color="#333",
        )
        axes.set(xlabel="share rejected", ylabel="accuracy on the rest", xlim=(-0.03, 1.03))
        axes.set_ylim(top=min(axes.get_ylim()[1], 1.005))

    return [
        plot(
            "Reliability diagram",
            "Honest probabilities lie on the diagonal. Larger dots hold more rows.",
            lambda axes: _reliability(axes, confidence, right, counts),
        ),
        plot(
            "Accuracy against share rejected",
            "The least confident rows go first, as under --min-confidence.",
            rejection,
        ),
        plot("ROC curves", "Each class against the rest, in the colours of the per-class table.", roc),
        plot("Precision-recall curves", "Each class against the rest, in the same colours.", precision_recall),
    ]


def _sweep(scores: Floats, positive: Mask, counts: Floats) -> tuple[Floats, Floats]:
    """Positives and negatives at or above each threshold, from the highest down."""
    _, step = np.unique(-scores, return_inverse=True)
    hits, misses = (np.bincount(step, counts * side).cumsum().astype(float) for side in (positive, ~positive))
    # Even steps along the curve keep its corners, however unequal the two sides are.
    length = hits / max(hits[-1], 1e-300) + misses / max(misses[-1], 1e-300)
    keep = np.unique(length.searchsorted(np.linspace(0, length[-1], CURVE_POINTS)).clip(max=len(hits) - 1))
    return hits[keep], misses[keep]


def _reliability(axes: Axes, confidence: Floats, right: Mask, counts: Floats) -> None:
    bins = np.minimum(confidence * 10, 9).astype(int)
    rows, claimed, observed = (np.bincount(bins, counts * values) for values in (1, confidence, right))
    used = rows > 0
    line = (claimed[used] / rows[used], observed[used] / rows[used])
    axes.plot([0, 1], [0, 1], ":", color="grey")
    axes.plot(*line, color="#333", lw=1)
    axes.scatter(*line, 10 + 150 * np.sqrt(rows[used] / rows.sum()), color="#333")
    axes.set(
        xlabel="probability of the likeliest class", ylabel="share correct", xlim=(-0.03, 1.05), ylim=(-0.05, 1.06)
    )
