"""This file gives the headline figures 95% intervals, from sums of bounded size. docs/intervals.md has the method."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.blocks import Blocks, Z
from kdeclf.numerics.ranking import Sweep, binned, placements
from kdeclf.rows.ties import Ties

HEADLINE = ("accuracy", "balanced_accuracy", "macro_f1", "kappa", "log_loss", "brier", "roc_auc")
STRETCHES = 8
"""Rows that have times are joined into this many stretches, to see how a figure varies over time."""
Slopes = dict[str, Floats]
"""Slopes are a figure's derivatives by each of the sums that blocks hold."""
Estimate = tuple[Slopes, float, Callable[[float], tuple[float, float]]]
"""An estimate is a figure's slopes, its variance over independent rows, and a function from design effect to ends."""


class Intervals:
    """This gathers, batch by batch, the sums that the intervals need.

    A row's influence is how far it moves a figure. A variance sums w * influence^2 where the weights w are counts, and
    w^2 * influence^2 where they are not.
    """

    def __init__(self, known: int, emphasis: Floats | None = None) -> None:
        self._emphasis = emphasis
        """For each class, this multiplies its rows' weights without making them more or fewer observations."""
        self._bins = int(np.clip(2048 // known, 16, 256))
        self.fractional = False
        """This says whether any weight was not a whole number, in which case weights are not counts."""
        self._squares = np.zeros((known, known))
        """This is the confusion matrix of the squared weights."""
        self._moments: dict[str, Floats] = {}
        """For each loss x, this holds the sums over rows of (w, w^2) times (1, x, x^2), as 2 x 3."""
        self._unit = 0.0
        """All weights are divided by this. It is 1 unless they are so small that their squares would vanish."""
        self._groups = Blocks()
        self._times = Blocks(STRETCHES)
        self.by_block: dict[str, list[tuple[Blocks, Floats, Floats]]] = {}
        """`around` leaves here, for each figure, the groups' and the times' blocks with their influences and shares."""

    def add_class(self) -> None:
        self._squares = np.pad(self._squares, ((0, 1), (0, 0)))

    def add(
        self, truth: Ints, answers: Ints, posterior: Floats, losses: dict[str, Floats], counts: Floats, among: Ties
    ) -> None:
        self.fractional |= bool((counts != counts.round()).any())
        if len(counts) and not self._unit:
            self._unit = float(counts.max()) if counts.max() < 1e-30 else 1.0
        counts = counts / (self._unit or 1)
        emphasis = 1.0 if self._emphasis is None else self._emphasis[truth]
        counts = counts * emphasis
        np.add.at(self._squares, (truth, answers), squares := counts**2)
        for name, loss in losses.items():
            moments = [[each.sum() for each in (w, w * loss, w * loss**2)] for w in (counts * emphasis, squares)]
            self._moments[name] = self._moments.get(name, 0) + np.array(moments)
        if among.groups is None and among.times is None:
            return
        classes, known = self._squares.shape
        column = truth[:, None]
        ranks = (binned(posterior, self._bins) + self._bins * np.arange(known)) * 2 + (column == np.arange(known))
        terms = {
            "support": (column, counts, classes),
            "right": (column, counts * (truth == answers), classes),
            "answered": (answers[:, None], counts, classes),
            "ranks": (ranks, counts, known * self._bins * 2),
        } | {name: (0 * column, counts * loss, 1) for name, loss in losses.items()}
        if among.groups is not None:
            self._groups.add(np.where(among.groups == 0, np.nan, among.groups), terms)
        if among.times is not None:
            self._times.add(among.times, terms)

    def around(self, figures: Mapping[str, Any], confusion: Floats, sweeps: Sequence[Sweep]) -> dict[str, Any]:
        """Return the `low` and `high` of each headline figure.

        `confusion` is square, and there is a sweep for each of the model's classes.
        """
        confusion = confusion / self._unit
        squares = confusion if self._emphasis is None else confusion * self._emphasis[:, None]
        if self.fractional:
            squares = np.pad(self._squares, ((0, 0), (0, len(confusion) - len(sweeps))))
        blockings = [blocks for blocks in (self._groups, self._times) if blocks.sums]
        intervals = {}
        for name in HEADLINE:
            if (value := figures[name]) is None:
                intervals[name] = dict.fromkeys(("low", "high"))
                continue
            if name == "roc_auc":
                slopes, variance, ends = _area(value, sweeps, confusion.sum(axis=1), squares.sum(axis=1))
                if blockings:
                    slopes = {"ranks": self._rank_slopes(blockings[0]) / np.count_nonzero(confusion.any(axis=1))}
            elif name in self._moments:
                slopes, variance, ends = _loss(name, value, self._moments[name][int(self.fractional)], confusion)
            else:
                _, slopes, variance = linearised(name, confusion, squares)
                ends = partial(_adjusted_wald, name, confusion, squares)
            effect = 1.0
            self.by_block[name] = []
            for blocks in blockings:
                influence = np.sum(
                    [blocks.sums[key] @ slope[: blocks.sums[key].shape[1]] for key, slope in slopes.items()], axis=0
                )
                shares = blocks.sums["support"].sum(axis=1) / confusion.sum()
                self.by_block[name].append((blocks, influence, shares))
                effect = max(effect, blocks.design_effect(influence, shares, variance))
            candidates = [value, *ends(1.0), *ends(effect)]
            intervals[name] = {"low": float(min(candidates)), "high": float(max(candidates))}
        return intervals

    def _rank_slopes(self, blocks: Blocks) -> Floats:
        """Return the derivative of the classes' summed ROC AUCs by each of the blocks' "ranks" sums."""
        ranks = blocks.sums["ranks"].sum(axis=0).reshape(-1, self._bins, 2)
        return np.array([placements(each) / np.where(each.any(axis=0), each.sum(axis=0), 1) for each in ranks]).ravel()


def linearised(name: str, confusion: Floats, squares: Floats) -> tuple[float, Slopes, float]:
    """Return a figure of the confusion matrix, its slopes, and its variance over independent rows.

    `name` is accuracy, kappa, balanced_accuracy or macro_f1. `squares` is the confusion matrix of the weights that the
    variance sums.
    """
    right = np.diag(confusion)
    support = confusion.sum(axis=1)
    answered = confusion.sum(axis=0)
    total = confusion.sum()
    if name in ("accuracy", "kappa"):
        by_support, by_answer = (name == "kappa") * np.array([answered, support]) / total
        chance = by_support @ by_answer
        value = (right.sum() / total - chance) / (1 - chance or 1)
        scale = total * max(1 - chance, 1e-16)
        by_right = np.ones(len(right)) / scale
        by_support = -(right.sum() / total + (1 - value) * (by_support - 2 * chance)) / scale
        by_answer = -(1 - value) * by_answer / scale
    else:
        sizes = (support + answered) / 2 if name == "macro_f1" else support
        inverse = np.divide(1, sizes, out=np.zeros(len(sizes)), where=sizes > 0)
        by_right = inverse / np.count_nonzero(sizes)
        value = right @ by_right
        by_size = -right * inverse * by_right
        by_support, by_answer = (by_size / 2, by_size / 2) if name == "macro_f1" else (by_size, 0 * by_size)
    variance = (squares * np.square(np.diag(by_right) + by_support[:, None] + by_answer)).sum()
    return float(value), {"right": by_right, "support": by_support, "answered": by_answer}, float(variance)


def _adjusted_wald(name: str, confusion: Floats, squares: Floats, effect: float) -> tuple[float, float]:
    """Return the ends of Agresti and Coull's interval for a figure of the confusion matrix, at a design effect.

    Their two right and two wrong added rows are shared out among the classes, as by Price and Bonett.
    """
    present = confusion.sum(axis=1) > 0
    unit = effect * squares.sum() / confusion.sum()
    involved = present | (confusion.sum(axis=0) > 0)
    if involved.sum() == 1:
        involved[involved.argmin()] = True
    wrong = np.outer(present, involved) * (1 - np.eye(len(present)))
    added = (np.diag(present) + wrong / (involved.sum() - 1)) * Z**2 / 2 / present.sum()
    centre, _, variance = linearised(name, confusion + added * unit, effect * squares + added * unit**2)
    half = Z * math.sqrt(variance)
    return max(centre - half, -1.0 if name == "kappa" else 0.0), min(centre + half, 1.0)


def _loss(name: str, mean: float, moments: Floats, confusion: Floats) -> Estimate:
    """Return the `Estimate` of a mean loss, from one line of its `Intervals._moments`."""
    total = confusion.sum()
    variance = max(0.0, float(moments @ [mean**2, -2 * mean, 1] / total**2))
    ends = partial(loss_ends, name, mean, variance, total**2 / moments[0])
    return {name: np.array([1 / total]), "support": np.full(len(confusion), -mean / total)}, variance, ends


def loss_ends(name: str, mean: float, variance: float, rows: float, effect: float) -> tuple[float, float]:
    """Return the ends of a gamma interval for a mean loss of this variance over so many rows, at a design effect.

    The upper end allows for a bad miss that these rows happen to lack.
    """

    def quantile(mean: float, variance: float, z: float) -> float:
        c = variance / (9 * mean**2) if mean**2 else 0.0
        return mean * max(0.0, 1 - c + z * math.sqrt(c)) ** 3  # Wilson and Hilferty

    rows = max(1.0, rows / effect)
    miss = (1.5 if name == "brier" else math.log(1 + rows)) / rows
    high = quantile(mean + miss / 4, effect * variance + miss**2 / 4, Z)
    return quantile(mean, effect * variance, -Z), min(high, 2.0) if name == "brier" else high


def _area(area: float, sweeps: Sequence[Sweep], support: Floats, squares: Floats) -> Estimate:
    """Return the `Estimate` of the mean ROC AUC: DeLong's variance, in a Wilson interval. Its slopes are left empty.

    A row is positive in one class's curve and not in the others. Its influences on them are taken to be fully
    correlated.
    """
    spreads = []
    rows = []
    for label, sweep in enumerate(sweeps):
        if support[label]:
            ranks = np.diff([sweep.false_alarms, sweep.hits], prepend=0).T[::-1]
            spreads.append((ranks * placements(ranks) ** 2).sum(axis=0) / ranks.sum(axis=0))
            others = np.arange(len(support)) != label
            rows.append([support[side].sum() ** 2 / squares[side].sum() for side in (others, ~others)])
    spread = np.reshape(spreads, (-1, 2))
    sizes = np.reshape(rows, (-1, 2))

    def pooled(variances: Floats) -> float:
        return float(np.sqrt(variances.sum(axis=0)).sum() / np.count_nonzero(support)) ** 2

    def ends(effect: float) -> tuple[float, float]:
        # Half a row on each side is ranked at random, so that a perfect ranking has a variance too.
        n = sizes / effect
        variance = pooled((n * spread + ((area - 0.5) ** 2 + 1 / 12) / 2) / (n * (n + 0.5)))
        shrunk = area + (0.5 - area) * float((0.5 / (n + 0.5)).sum()) / (2 * np.count_nonzero(support))
        k = Z**2 * variance / (shrunk * (1 - shrunk))
        centre = (area + k / 2) / (1 + k)
        half = math.sqrt(k * area * (1 - area) + k**2 / 4) / (1 + k)
        return max(0.0, centre - half), min(1.0, centre + half)

    return {}, pooled(spread / sizes), ends
