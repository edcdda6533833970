"""A `Rule` holds the threshold and the prediction sets that one blend's held-out rows give under a policy."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from kdeclf.model.blend import Blend, Holdout
from kdeclf.model.policy import Policy
from kdeclf.model.thresholds import Target, effective_rows
from kdeclf.numerics.arrays import Floats, Mask, has_any
from kdeclf.numerics.probability import reweight
from kdeclf.numerics.ranking import Sweep

FEWEST_MISSES = 3
"""Classes that are allowed fewer misses share one conformal threshold. Alone, each would rest on its worst rows."""


class Rule:
    """This sets the limits by which one blend's rows are decided, under given priors."""

    def __init__(self, blend: Blend, policy: Policy, priors: Floats, target: Target, positive: int | None) -> None:
        """Choose the threshold, or raise an OptionError if the target's goal is out of reach."""
        self.blend = blend
        self.priors = priors
        self.target = target
        self.positive = positive
        self._policy = policy
        self._miss_rate = 1 - (policy.coverage or 0)
        self.threshold = None if positive is None else target.chosen_threshold(*self._held_out_ranking())

    def log_posterior(self, matrix: Floats) -> Floats:
        """Return rows x classes of log posteriors under this blend alone, and under the rule's priors."""
        return self.reweighted(self.blend.score(matrix).log_posterior)

    def reweighted(self, log_posterior: Floats) -> Floats:
        """Return a log posterior that was computed under the empirical priors, as it is under the rule's."""
        empirical = self.blend.sample.priors
        return reweight(log_posterior, empirical, self.priors) if has_any(self.priors != empirical) else log_posterior

    @cached_property
    def held_out(self) -> Holdout:
        """Return the held-out training rows as they would be under the rule's priors."""
        held = self.blend.holdout
        counts = held.counts * (self.priors / self.blend.sample.priors)[held.labels]
        return replace(held, log_posterior=self.reweighted(held.log_posterior), counts=counts)

    def _held_out_ranking(self) -> tuple[Floats, Mask, Floats]:
        """Return each held-out row's probability of the positive class, whether it is of that class, and its weight."""
        held = self.held_out
        rows = held.counts > 0
        return np.exp(held.log_posterior[rows, self.positive]), held.labels[rows] == self.positive, held.counts[rows]

    def expected(self) -> dict[str, float | None] | None:
        """Return what the threshold gave on the held-out training rows, or None without a threshold or such rows."""
        if self.threshold is None or not self.held_out.counts.any():
            return None
        return Sweep.of(*self._held_out_ranking()).at(self.threshold)

    @cached_property
    def least_odds(self) -> Floats:
        """Return, for each class, the log odds from which a prediction set holds it.

        This is the split-conformal threshold: the true class reached it on enough of the held-out rows.
        """
        held = self.held_out
        odds = log_odds(held.log_posterior)[np.arange(len(held.labels)), held.labels]
        counts = self.blend.holdout.counts

        def threshold_of(rows: Mask) -> float:
            scaled = counts[rows] * effective_rows(counts[rows]) / max(counts[rows].sum(), 1e-300)
            return _conformal(odds[rows], scaled, self._miss_rate)

        rows_by_class = np.equal(np.arange(len(self.priors))[:, None], held.labels)
        by_class = np.array(list(map(threshold_of, rows_by_class)))
        is_small = np.array([self._allowed_misses(counts[rows]) < FEWEST_MISSES for rows in rows_by_class])
        if self._policy.by_class or not is_small.any():
            return by_class
        in_small_class = is_small[held.labels]
        shared = threshold_of(in_small_class)
        if np.isinf(shared):
            # Even together they are too few, so they get the more lenient of all rows' threshold and their own worst.
            shared = min(
                _conformal(odds, held.counts, self._miss_rate), odds[in_small_class].min(initial=np.inf) - 1e-9
            )
        return np.where(is_small, shared, by_class)

    def always_in_sets(self) -> list[int]:
        """Return the classes that every set holds, since too few of their rows were held out to do otherwise."""
        held = self.blend.holdout
        labels = range(len(self.priors))
        return [label for label in labels if self._allowed_misses(held.counts[held.labels == label]) < 1]

    def _allowed_misses(self, counts: Floats) -> float:
        return self._miss_rate * (effective_rows(counts) + 1)


def _conformal(odds: Floats, counts: Floats, miss: float) -> float:
    """Return the log odds that all but a share `miss` of these weighted rows reach, or -inf if the rows are too few."""
    order = odds.argsort()
    allowed = miss * (counts.sum() + 1) - 1
    if allowed < 0 or not len(order):
        return -np.inf
    first_covered = min(counts[order].cumsum().searchsorted(allowed, "right"), len(order) - 1)
    return float(odds[order[first_covered]]) - 1e-9


def log_odds(log_posterior: Floats) -> Floats:
    """Return rows x classes of log(p / (1 - p)). These keep apart rows whose probabilities all round to one."""
    rows = np.arange(len(log_posterior))
    top = log_posterior.argmax(axis=1)
    others = log_posterior.copy()
    others[rows, top] = -np.inf
    against = np.log1p(-np.exp(others))
    against[rows, top] = np.logaddexp.reduce(others, axis=1)
    result: Floats = log_posterior - against
    return result
