"""This file chooses a blend's members. It drops the negligible, and then those not worth their scoring time.

A query is a training row that is held out and scored to judge a fit, as in `Validation`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.training.pooling import fit_powers
from kdeclf.training.validation import Validation

EQUAL_WEIGHT_PENALTY = 10.0
"""This is how strongly the members' powers are pulled toward equal shares."""
NEGLIGIBLE = 0.05
"""A member with less than this share of the power is dropped, and the rest are refitted."""
PRICE = 4e-7
"""A member must save this much log loss for each nanosecond that it adds to a row's scoring."""
MOST_LOSS = 0.003
"""In all, a blend gives up at most this much held-out log loss a row for speed."""
MOST_SHARE_OF_LOSS = 0.01
"""It also gives up at most this share of its own log loss."""


@dataclass(frozen=True)
class Choice:
    """This is some of the candidates, with the powers and class offsets that join them best."""

    kept: Ints
    powers: Floats
    offsets: Floats
    loss: float
    """This is the held-out log loss, summed over the queries."""


@dataclass(frozen=True)
class Selection:
    """This holds the candidates to choose among, which go by their positions."""

    log_ratios: Floats
    """These are the calibrated log likelihood ratios, as candidates x queries x classes."""
    costs: Floats
    trust: Floats
    stand_ins: Mapping[int, int]
    """This maps a candidate to the cheaper one that may take its place, where it has one."""
    validation: Validation

    def chosen(self) -> tuple[Choice, Ints]:
        """Return the members that stay, and the contenders among which cross-fitting chooses again.

        The contenders are all the candidates but unused stand-ins and those that were given up for speed.
        """
        contenders = np.setdiff1d(np.arange(len(self.costs)), list(self.stand_ins.values()))
        choice = self._without_negligible(self._fitted(contenders, None))
        most_loss = choice.loss + min(MOST_LOSS * self._rows, MOST_SHARE_OF_LOSS * choice.loss)
        while cheaper := self._best_bargain(choice, most_loss):
            # Were a member left out for doing harm on these queries, their cross-fitted scores would flatter.
            swapped = len(cheaper.kept) == len(choice.kept)
            if swapped or cheaper.loss > choice.loss:
                contenders = np.union1d(np.setdiff1d(contenders, choice.kept), cheaper.kept)
            choice = self._without_negligible(cheaper)
        return choice, contenders

    @property
    def _rows(self) -> float:
        return float(self.validation.counts.sum())

    def _fitted(self, kept: Ints, start: Floats | None) -> Choice:
        """Return the best blend of the `kept` candidates, searching from the powers `start` if they are given."""
        trust = self.trust[kept]
        scaled = self.log_ratios[kept] * trust[:, None, None]
        first = None if start is None else start / trust
        powers, offsets, loss = fit_powers(scaled, self.validation, EQUAL_WEIGHT_PENALTY, first)
        return Choice(kept, (powers * trust).clip(1e-9), offsets, loss)

    def _without(self, choice: Choice, position: int) -> Choice:
        """Return the choice refitted without its member at this position."""
        start = np.delete(choice.powers, position)
        return self._fitted(np.delete(choice.kept, position), start * choice.powers.sum() / start.sum())

    def _without_negligible(self, choice: Choice) -> Choice:
        """Return the choice without the members that have a negligible share of the power."""
        while True:
            useful = choice.powers > 1e-6
            if useful.any():
                # Members with no power at all go without a refit.
                choice = Choice(choice.kept[useful], choice.powers[useful], choice.offsets, choice.loss)
            if choice.powers.min() >= NEGLIGIBLE * choice.powers.sum():
                return choice
            choice = self._without(choice, int(choice.powers.argmin()))

    def _one_step_cheaper(self, choice: Choice) -> Iterator[Choice]:
        """Yield the choices in which one member is gone, or has given way to its stand-in."""
        for position, member in enumerate(choice.kept.tolist()):
            if self.costs[member] and len(choice.kept) > 1:
                yield self._without(choice, position)
            if member in self.stand_ins:
                yield self._fitted(np.where(choice.kept == member, self.stand_ins[member], choice.kept), choice.powers)

    def _best_bargain(self, choice: Choice, most_loss: float) -> Choice | None:
        """Return the step that loses least for the time that it saves, or None if every step loses too much."""
        best = None
        lowest_price = PRICE
        for other in self._one_step_cheaper(choice):
            saved = self._rows * (self.costs[choice.kept].sum() - self.costs[other.kept].sum())
            if saved > 0 and other.loss <= most_loss and other.loss - choice.loss < lowest_price * saved:
                best = other
                lowest_price = (other.loss - choice.loss) / saved
        return best
