"""New minus old for the headline figures, with paired 95% intervals. docs/compare.md gives the method."""

from collections.abc import Sequence

import numpy as np

from kdeclf.model.decisions import Decisions
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.ranking import MOST_EXACT
from kdeclf.rows.ties import Ties
from kdeclf.statistics.intervals import HEADLINE
from kdeclf.statistics.metrics import Figures, Scorecard, row_losses

ROUNDING = 1e-12
"""The least half width, so that a tie never passes for a win."""
FEWEST_ROWS = 5
"""With a known label. Fewer give no interval, and so pass no gate on one."""


class Differences:
    """Cards hold every row's sums. Variances come from a priority sample (Duffield, Lund and Thorup) of the rows."""

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        self.cards = (Scorecard(old), Scorecard(new))
        self._random = np.random.default_rng(0)
        self._room = max(2048, MOST_EXACT // (len(old) + len(new)))
        self._cut = 0.0
        self._kept: list[np.ndarray] = []

    def add(self, truths: Sequence[Ints], decided: Sequence[Decisions], counts: Floats, among: Ties) -> None:
        old, new = ((truth, each.answers, each.posterior) for truth, each in zip(truths, decided, strict=True))
        self.cards[0].add(*old, counts, among)
        self.cards[1].add(*new, counts, among)
        # Rows on which the models differ make the variance, so they are the likeliest to be kept.
        gap = row_losses(new[0], new[2])["log_loss"] - row_losses(old[0], old[2])["log_loss"]
        sizes = counts * (1e-3 + gap**2 + ((old[0] == old[1]) != (new[0] == new[1])))
        rows: list[np.ndarray] = [sizes / (1 - self._random.random(len(sizes))), sizes, counts, *old, *new]
        self._kept = [np.concatenate(pair) for pair in zip(self._kept, rows, strict=True)] if self._kept else rows
        if len(self._kept[0]) > self._room:
            self._cut = max(self._cut, np.partition(self._kept[0], -self._room - 1)[-self._room - 1])
            self._kept = [column[self._kept[0] > self._cut] for column in self._kept]

    def figures(self) -> Figures:
        from scipy.special import stdtrit

        old, new = (card.figures() for card in self.cards)
        _, sizes, counts, *rows = self._kept
        before = self.cards[0].influences(*rows[:3])
        after = self.cards[1].influences(*rows[3:])
        total = self.cards[0].confusion.sum()
        first, second = (card.intervals for card in self.cards)
        shares = counts * np.maximum(1, self._cut / sizes) / total
        # What one independent row weighs: a count of one or, if weights are not counts, its own weight.
        unit = (counts if first.fractional else np.ones(len(counts))) / total
        found = {name: dict.fromkeys(("value", "low", "high")) for name in HEADLINE}
        one = shares @ unit / shares.sum()
        known = max(card.confusion[: card.known].sum() for card in self.cards)
        for name in (name for name in HEADLINE if known and old[name] is not None and new[name] is not None):
            value = new[name] - old[name]
            squares = np.square(after[name] - before[name])
            variance = float(shares * unit @ squares)
            freedom = 1 / one - 1
            pairs = zip(first.by_block[name], second.by_block[name], strict=True)
            effect = max([1, *(blocks.design_effect(b - a, held, variance) for (blocks, a, held), (_, b, _) in pairs)])
            if name in ("log_loss", "brier") and variance > ROUNDING**2:
                # Satterthwaite's degrees of freedom are few where a few rows make the variance.
                freedom = min(freedom, 2 * variance**2 / (shares * unit**3 @ squares**2))
            # One more row, of a kind that these happen to lack: it changes its answer, or doubles the usual gap.
            lacking = one * (value if name in ("log_loss", "brier", "roc_auc") else 1)
            half = max(ROUNDING, float(stdtrit(max(1, freedom), 0.975) * np.sqrt(effect * variance + lacking**2)))
            most = {"log_loss": np.inf, "brier": 2.0, "kappa": 2.0}.get(name, 1.0)
            found[name] = {"value": value, "low": max(value - half, -most), "high": min(value + half, most)}
            if known / total / one < FEWEST_ROWS - 0.5:
                found[name] |= {"low": None, "high": None}
        scores = {key: {name: each[name] for name in HEADLINE} for key, each in (("old", old), ("new", new))}
        return {"labelled_rows": old["rows"], **scores, "difference": found}
