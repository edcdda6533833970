"""`Rule`: the threshold and the prediction sets that one blend's held-out rows give under a policy."""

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
    def __init__(self, blend: Blend, policy: Policy, priors: Floats, target: Target, positive: int | None) -> None:
        """It raises an OptionError if the target's goal is out of reach."""
        self.blend = blend
        self.priors = priors
        self.target = target
        self.positive = positive
        self._policy = policy
        self._miss_rate = 1 - (policy.coverage or 0)
        self.threshold = None if positive is None else target.chosen_threshold(*self._held_out_ranking())

    def log_posterior(self, matrix: Floats) -> Floats:
        """Rows x classes under this blend alone, and under these priors."""
        return self.reweighted(self.blend.score(matrix).log_posterior)

    def reweighted(self, log_posterior: Floats) -> Floats:
        """A log posterior under the empirical priors, as it is under these."""
        empirical = self.blend.sample.priors
        return reweight(log_posterior, empirical, self.priors) if has_any(self.priors != empirical) else log_posterior

    @cached_property
    def held_out(self) -> Holdout:
        """The held-out training rows as they would be under these priors."""
        held = self.blend.holdout
        counts = held.counts * (self.priors / self.blend.sample.priors)[held.labels]
        return replace(held, log_posterior=self.reweighted(held.log_posterior), counts=counts)

    def _held_out_ranking(self) -> tuple[Floats, Mask, Floats]:
        held = self.held_out
        rows = held.counts > 0
        return np.exp(held.log_posterior[rows, self.positive]), held.labels[rows] == self.positive, held.counts[rows]

    def expected(self) -> dict[str, float | None] | None:
        """What the threshold gave on the held-out training rows."""
        if self.threshold is None or not self.held_out.counts.any():
            return None
        return Sweep.of(*self._held_out_ranking()).at(self.threshold)

    @cached_property
    def least_odds(self) -> Floats:
        """For each class, the split-conformal threshold: the true class reached these odds on enough held-out rows."""
        held = self.held_out
        odds = log_odds(held.log_posterior)[np.arange(len(held.labels)), held.labels]
        counts = self.blend.holdout.counts

        def least(rows: Mask) -> float:
            scaled = counts[rows] * effective_rows(counts[rows]) / max(counts[rows].sum(), 1e-300)
            return _conformal(odds[rows], scaled, self._miss_rate)

        classes = np.equal(np.arange(len(self.priors))[:, None], held.labels)
        by_class = np.array(list(map(least, classes)))
        small = np.array([self._allowed_misses(counts[rows]) < FEWEST_MISSES for rows in classes])
        if self._policy.by_class or not small.any():
            return by_class
        pooled = small[held.labels]
        shared = least(pooled)
        if np.isinf(shared):
            # Even together they are too few, so they get the more lenient of all rows' threshold and their own worst.
            shared = min(_conformal(odds, held.counts, self._miss_rate), odds[pooled].min(initial=np.inf) - 1e-9)
        return np.where(small, shared, by_class)

    def always_in_sets(self) -> list[int]:
        """The classes with too few held-out rows to promise the coverage otherwise."""
        held = self.blend.holdout
        labels = range(len(self.priors))
        return [label for label in labels if self._allowed_misses(held.counts[held.labels == label]) < 1]

    def _allowed_misses(self, counts: Floats) -> float:
        return self._miss_rate * (effective_rows(counts) + 1)


def _conformal(odds: Floats, counts: Floats, miss: float) -> float:
    order, allowed = odds.argsort(), miss * (counts.sum() + 1) - 1
    if allowed < 0 or not len(order):
        return -np.inf
    return float(odds[order[min(counts[order].cumsum().searchsorted(allowed, "right"), len(order) - 1)]]) - 1e-9


def log_odds(log_posterior: Floats) -> Floats:
    """These keep apart rows whose probabilities all round to one."""
    rows, top = np.arange(len(log_posterior)), log_posterior.argmax(axis=1)
    others = log_posterior.copy()
    others[rows, top] = -np.inf
    against = np.log1p(-np.exp(others))
    against[rows, top] = np.logaddexp.reduce(others, axis=1)
    result: Floats = log_posterior - against
    return result
