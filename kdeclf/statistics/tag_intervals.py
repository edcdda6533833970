"""This file gives 95% intervals for the figures of tags, by the method that docs/intervals.md gives for one label.

A row's influence on a figure is the figure's derivative by the row's share of the weight.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.blocks import Blocks, Z
from kdeclf.rows.ties import Ties
from kdeclf.statistics.differences import FEWEST_ROWS, ROUNDING
from kdeclf.statistics.intervals import STRETCHES, loss_ends


class Design:
    """A design says how much each scored row weighs, and how far the rows are independent."""

    def __init__(self, counts: Floats, ties: Ties) -> None:
        self._ties = ties
        self.shares = counts / counts.sum()
        """This is each row's share of the weight."""
        self.units = self.shares if (counts % 1).any() else np.full(len(counts), 1 / counts.sum())
        """For each row, this is the share of the total weight that a single one of its observations has.

        If all weights are whole, a row of weight 3 is three observations, and every entry is 1 / the total weight.
        Otherwise each row is one observation, and this equals `shares`.
        """
        self.observations = 1 / float(self.shares @ self.units)

    def variance(self, influence: Floats) -> float:
        """Return a figure's variance if the observations are independent."""
        return float(self.shares * self.units @ np.square(influence))

    def effect(self, influence: Floats) -> float:
        """Return the factor, from 1 up, by which groups or periods of time raise a figure's variance."""
        groups, times = self._ties
        by_kind = []
        if groups is not None:
            by_kind.append((Blocks(), np.where(groups == 0, np.nan, groups)))
        if times is not None:
            by_kind.append((Blocks(STRETCHES), times))
        cells = np.zeros((len(influence), 1), int)
        effect = 1.0
        for blocks, keys in by_kind:
            blocks.add(keys, {"moved": (cells, self.shares * influence, 1), "shares": (cells, self.shares, 1)})
            moved = blocks.sums["moved"].ravel()
            shares = blocks.sums["shares"].ravel()
            effect = max(effect, blocks.design_effect(moved, shares, self.variance(influence)))
        return effect


@dataclass(frozen=True)
class Share:
    """A share is right / (right + wrong), averaged over the columns that have either. Both are rows x columns."""

    right: np.ndarray
    wrong: np.ndarray
    design: Design

    @cached_property
    def _totals(self) -> tuple[Floats, Floats]:
        """Return each column's weighted mean of right, and that of right and wrong together."""
        right = self.design.shares @ self.right
        return right, right + self.design.shares @ self.wrong

    def _linearised(self, added: float) -> tuple[float, Floats, Floats]:
        """Return the figure, and its slopes by each column's right and wrong, once both have `added` more."""
        right, both = self._totals
        met = both > 0
        inverse = np.divide(1, both + 2 * added, out=np.zeros(len(both)), where=met)
        ratios = (right + added) * inverse
        columns = met.sum()
        return float(ratios.sum() / columns), (1 - ratios) * inverse / columns, -ratios * inverse / columns

    @cached_property
    def value(self) -> float | None:
        right, both = self._totals
        met = both > 0
        return float(np.mean(right[met] / both[met])) if met.any() else None

    @cached_property
    def influence(self) -> Floats:
        _, by_right, by_wrong = self._linearised(0.0)
        return np.asarray(self.right @ by_right + self.wrong @ by_wrong)

    def ends(self, effect: float) -> tuple[float, float]:
        """Return Agresti and Coull's interval, whose two right and two wrong rows are shared out among the columns."""
        _, both = self._totals
        involved = self.right.any(axis=1) | self.wrong.any(axis=1)
        usual_size = float(both.sum() / (self.design.shares @ involved))
        # This is what one added row, of the usual size, adds to a column's mean.
        step = usual_size * effect / self.design.observations
        added_rows = Z**2 / 2 / np.count_nonzero(both)
        centre, by_right, by_wrong = self._linearised(added_rows * step)
        variance = effect * self.design.variance(self.right @ by_right + self.wrong @ by_wrong)
        variance += added_rows * step**2 * float(by_right @ by_right + by_wrong @ by_wrong)
        half = Z * math.sqrt(variance)
        return max(centre - half, 0.0), min(centre + half, 1.0)


@dataclass(frozen=True)
class MeanLoss:
    """This is the weighted mean of the rows' log losses."""

    losses: Floats
    design: Design

    @cached_property
    def value(self) -> float:
        return float(self.design.shares @ self.losses)

    @cached_property
    def influence(self) -> Floats:
        return self.losses - self.value

    def ends(self, effect: float) -> tuple[float, float]:
        variance = self.design.variance(self.influence)
        return loss_ends("log_loss", self.value, variance, self.design.observations, effect)


def interval(figure: Share | MeanLoss) -> dict[str, float | None]:
    """Return the figure's `low` and `high`, which are None if it has no value."""
    if figure.value is None:
        return {"low": None, "high": None}
    candidates = [figure.value, *figure.ends(1.0), *figure.ends(figure.design.effect(figure.influence))]
    return {"low": float(min(candidates)), "high": float(max(candidates))}


def difference(old: Share | MeanLoss, new: Share | MeanLoss) -> dict[str, float | None]:
    """Return the `value` of new minus old over the same rows, with its `low` and `high`. A few rows give no ends."""
    from scipy.special import stdtrit

    if old.value is None or new.value is None:
        return {"value": None, "low": None, "high": None}
    value = new.value - old.value
    design = new.design
    if design.observations < FEWEST_ROWS - 0.5:
        return {"value": value, "low": None, "high": None}
    influence = new.influence - old.influence
    variance = design.variance(influence)
    freedom = design.observations - 1
    is_loss = isinstance(new, MeanLoss)
    if is_loss and variance > ROUNDING**2:
        # Satterthwaite's degrees of freedom are few where a few rows make the variance.
        freedom = min(freedom, 2 * variance**2 / float(design.shares * design.units**3 @ influence**4))
    # The scored rows may happen to lack a row on which the models differ much, so the interval allows for one more. For
    # log loss, that row's difference is twice the mean difference. For a share, only one model gets it right.
    lacking = (value if is_loss else 1) / design.observations
    spread = math.sqrt(design.effect(influence) * variance + lacking**2)
    half = max(ROUNDING, float(stdtrit(max(1, freedom), 0.975)) * spread)
    most = math.inf if is_loss else 1.0
    return {"value": value, "low": max(value - half, -most), "high": min(value + half, most)}
