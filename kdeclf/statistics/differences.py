"""This file gives new minus old for the headline figures, with paired 95% intervals. docs/compare.md has the method."""

from collections.abc import Sequence

import numpy as np

from kdeclf.model.decisions import Decisions
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.ranking import MOST_EXACT
from kdeclf.rows.ties import Ties
from kdeclf.statistics.intervals import HEADLINE
from kdeclf.statistics.metrics import Figures, Scorecard, row_losses

ROUNDING = 1e-12
"""This is an interval's least half width, so that a tie never passes for a win."""
FEWEST_ROWS = 5
"""Fewer rows of a known class than this give no interval, and so pass no gate on one."""


class Differences:
    """This compares two models' answers to the same rows.

    The two cards hold sums over every row. Variances come from a priority sample (Duffield, Lund and Thorup) of the
    rows.
    """

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        self.cards = (Scorecard(old), Scorecard(new))
        self._random = np.random.default_rng(0)
        self._room = max(2048, MOST_EXACT // (len(old) + len(new)))
        self._cut = 0.0
        """A row is in the sample if its priority is above this."""
        self._kept: list[np.ndarray] = []
        """These are the sampled rows' priorities, sizes and counts, then each model's truths, answers and posteriors.
        """

    def add(self, truths: Sequence[Ints], decided: Sequence[Decisions], counts: Floats, among: Ties) -> None:
        """Add a batch of rows. `truths` and `decided` each hold the old model's entry and then the new one's."""
        old, new = ((truth, each.answers, each.posterior) for truth, each in zip(truths, decided, strict=True))
        self.cards[0].add(*old, counts, among)
        self.cards[1].add(*new, counts, among)
        # Rows on which the models differ make the variance, so they are the likeliest to be kept.
        old_truth, old_answers, old_posterior = old
        new_truth, new_answers, new_posterior = new
        log_ratio = row_losses(new_truth, new_posterior)["log_loss"] - row_losses(old_truth, old_posterior)["log_loss"]
        only_one_right = (old_truth == old_answers) != (new_truth == new_answers)
        sizes = counts * (1e-3 + log_ratio**2 + only_one_right)
        priorities = sizes / (1 - self._random.random(len(sizes)))
        rows: list[np.ndarray] = [priorities, sizes, counts, *old, *new]
        self._kept = [np.concatenate(pair) for pair in zip(self._kept, rows, strict=True)] if self._kept else rows
        if len(self._kept[0]) > self._room:
            self._cut = max(self._cut, np.partition(self._kept[0], -self._room - 1)[-self._room - 1])
            self._kept = [column[self._kept[0] > self._cut] for column in self._kept]

    def figures(self) -> Figures:
        """Return both models' headline figures, and each `difference` as its value, low and high."""
        from scipy.special import stdtrit

        old, new = (card.figures() for card in self.cards)
        _, sizes, counts, *rows = self._kept
        before = self.cards[0].influences(*rows[:3])
        after = self.cards[1].influences(*rows[3:])
        total = self.cards[0].confusion.sum()
        old_intervals, new_intervals = (card.intervals for card in self.cards)
        shares = counts * np.maximum(1, self._cut / sizes) / total
        # What one independent row weighs: a count of one or, if weights are not counts, its own weight.
        unit = (counts if old_intervals.fractional else np.ones(len(counts))) / total
        differences = {name: dict.fromkeys(("value", "low", "high")) for name in HEADLINE}
        observation_share = shares @ unit / shares.sum()
        known = max(card.confusion[: card.known].sum() for card in self.cards)
        for name in (name for name in HEADLINE if known and old[name] is not None and new[name] is not None):
            value = new[name] - old[name]
            squares = np.square(after[name] - before[name])
            variance = float(shares * unit @ squares)
            freedom = 1 / observation_share - 1
            pairs = zip(old_intervals.by_block[name], new_intervals.by_block[name], strict=True)
            effect = 1.0
            for (blocks, old_influence, block_shares), (_, new_influence, _) in pairs:
                effect = max(effect, blocks.design_effect(new_influence - old_influence, block_shares, variance))
            if name in ("log_loss", "brier") and variance > ROUNDING**2:
                # Satterthwaite's degrees of freedom are few where a few rows make the variance.
                freedom = min(freedom, 2 * variance**2 / (shares * unit**3 @ squares**2))
            # The scored rows may happen to lack a row on which the models differ much, so allow for one more. For log
            # loss, Brier score and ROC AUC, its difference is twice the mean difference. Otherwise only one model gets
            # it right.
            lacking = observation_share * (value if name in ("log_loss", "brier", "roc_auc") else 1)
            half_width = max(ROUNDING, float(stdtrit(max(1, freedom), 0.975) * np.sqrt(effect * variance + lacking**2)))
            limit = {"log_loss": np.inf, "brier": 2.0, "kappa": 2.0}.get(name, 1.0)
            differences[name] = {
                "value": value,
                "low": max(value - half_width, -limit),
                "high": min(value + half_width, limit),
            }
            if known / total / observation_share < FEWEST_ROWS - 0.5:
                differences[name] |= {"low": None, "high": None}
        scores = {key: {name: each[name] for name in HEADLINE} for key, each in (("old", old), ("new", new))}
        return {"labelled_rows": old["rows"], **scores, "difference": differences}
