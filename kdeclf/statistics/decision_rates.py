"""This module measures how often one class is answered in some rows, and how rightly, with 95% intervals.

Each rate is a weighted mean of numbers from 0 to 1, over the rows that it applies to. Its interval is Wilson's.
"""

import math

import numpy as np

from kdeclf.numerics.arrays import Floats, Mask
from kdeclf.numerics.blocks import Blocks, Z
from kdeclf.rows.ties import Ties
from kdeclf.statistics.intervals import STRETCHES

RATES = ("flagged_share", "recall", "false_positive_rate", "precision", "mean_probability", "rate")


class BoundedMean:
    """This is the weighted mean of numbers from 0 to 1, gathered batch by batch in sums of bounded size."""

    def __init__(self, weights_are_counts: bool) -> None:
        self._weights_are_counts = weights_are_counts
        self._unit = 0.0
        """This divides every weight, so that the squares of very small ones do not vanish."""
        self._weight = 0.0
        self._squared_weight = 0.0
        self._total = 0.0
        self._total_of_squares = 0.0
        self._groups = Blocks()
        self._times = Blocks(STRETCHES)

    def add(self, values: Floats, weights: Floats, among: Ties) -> None:
        if not weights.any():
            return
        self._unit = self._unit or float(weights.max())
        weights = weights / self._unit
        self._weight += float(weights.sum())
        self._squared_weight += float(weights @ weights)
        self._total += float(weights @ values)
        self._total_of_squares += float(weights @ np.square(values))
        only_cell = np.zeros((len(values), 1), int)
        terms = {"weight": (only_cell, weights, 1), "total": (only_cell, weights * values, 1)}
        if among.groups is not None:
            self._groups.add(np.where(among.groups == 0, np.nan, among.groups), terms)
        if among.times is not None:
            self._times.add(among.times, terms)

    @property
    def value(self) -> float | None:
        """Return the mean, or None if there is no row."""
        return min(1.0, self._total / self._weight) if self._weight else None

    @property
    def rows(self) -> float:
        """Return how many rows the mean rests on.

        Unequal weights that are no counts make them fewer, by Kish's formula.
        """
        if self._weights_are_counts or not self._weight:
            return round(self._weight * self._unit)
        return round(self._weight**2 / self._squared_weight, 6)

    def interval(self) -> dict[str, float | None]:
        """Return the `low` and `high` ends, which are None if there is no row."""
        mean = self.value
        if mean is None:
            return {"low": None, "high": None}
        rows = self.rows
        spread = max(0.0, self._total_of_squares / self._weight - mean**2)
        widest_spread = mean * (1 - mean)
        # Probabilities vary less than zeros and ones of the same mean, and so are worth more rows. One further row of
        # the widest spread keeps a few equal probabilities from looking certain. For zeros and ones this is 1.
        dispersion = min(1.0, (rows * spread / widest_spread + 1) / (rows + 1)) if widest_spread else 1.0
        effect = self._design_effect(mean, spread / rows)
        low, high = wilson(mean, rows / dispersion / effect)
        return {"low": low, "high": high}

    def _design_effect(self, mean: float, independent_variance: float) -> float:
        """Return the factor, from 1 up, by which shared groups or times make the rows worth fewer."""
        effect = 1.0
        for blocks in (self._groups, self._times):
            if blocks.sums:
                shares = blocks.sums["weight"][:, 0] / self._weight
                influence = blocks.sums["total"][:, 0] / self._weight - mean * shares
                effect = max(effect, blocks.design_effect(influence, shares, independent_variance))
        return effect


def wilson(share: float, rows: float) -> tuple[float, float]:
    """Return the ends of Wilson's 95% interval for a share of so many independent rows."""
    pull = Z**2 / rows
    centre = (share + pull / 2) / (1 + pull)
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return max(0.0, min(share, centre - half)), min(1.0, max(share, centre + half))


class DecisionRates:
    """This holds each of the `RATES` of the positive class in one segment."""

    def __init__(self, weights_are_counts: bool) -> None:
        self.means = {name: BoundedMean(weights_are_counts) for name in RATES}

    def add(self, is_positive: Mask, flagged: Mask, probability: Floats, weights: Floats, among: Ties) -> None:
        """Add rows. `is_positive` is the truth, and `flagged` says where the positive class was answered."""
        every_row = np.ones(len(weights), bool)
        values_and_rows: dict[str, tuple[Mask | Floats, Mask]] = {
            "flagged_share": (flagged, every_row),
            "recall": (flagged, is_positive),
            "false_positive_rate": (flagged, ~is_positive),
            "precision": (is_positive, flagged),
            "mean_probability": (probability, every_row),
            "rate": (is_positive, every_row),
        }
        for name, (values, rows) in values_and_rows.items():
            self.means[name].add(values[rows].astype(float), weights[rows], among.take(rows))
