"""From posteriors to answers: priors, costs, rejection, novelty and prediction sets."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from kdeclf.errors import OptionError
from kdeclf.messages.wording import option
from kdeclf.model.model import Model
from kdeclf.model.novelty import NOVEL_BELOW
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.probability import reweight


@dataclass(frozen=True, eq=False)
class Policy:
    priors: Floats | None = None
    costs: Floats | None = None
    min_confidence: float | None = None
    novelty: bool = False
    coverage: float | None = None
    log_density: bool = False

    def __post_init__(self) -> None:
        if self.min_confidence is not None and not 0 <= self.min_confidence <= 1:
            raise OptionError(f"{option('min_confidence', self.min_confidence)} is not a probability between 0 and 1.")
        if self.coverage is not None and not 0 < self.coverage < 1:
            raise OptionError(
                f"{option('coverage', self.coverage)} is out of range. Give a probability between 0 and 1, such as 0.9."
            )


@dataclass(frozen=True)
class Decisions:
    """One entry, or one row of classes, per scored row."""

    log_posterior: Floats
    answers: Ints
    uncertain: Mask
    unsupported: Mask
    log_density: Floats | None
    typicality: Floats | None
    sets: Mask | None

    def take(self, rows: Mask) -> "Decisions":
        parts: dict[str, Any] = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{name: part[rows] for name, part in parts.items() if part is not None})

    @cached_property
    def posterior(self) -> Floats:
        return np.exp(self.log_posterior)

    @property
    def novel(self) -> Mask:
        return np.zeros(len(self.answers), bool) if self.typicality is None else self.typicality < NOVEL_BELOW


class Decider:
    def __init__(self, model: Model, policy: Policy) -> None:
        if policy.log_density and model.backend == "auto":
            raise OptionError(
                f"{option('log_density')} does not go with an auto model: a blend has no single density.\n"
                f"Use {option('novelty')} for how typical a row is, or fit with a named {option('backend')}."
            )
        self.model, self.policy = model, policy
        self.priors = model.priors if policy.priors is None else policy.priors
        # argmax takes the first of equals, so ties go to the larger prior and then to label order.
        self._precedence = np.argsort(-self.priors, kind="stable")

    def decide(self, matrix: Floats) -> Decisions:
        policy, scores = self.policy, self.model.score(matrix, self.policy.log_density)
        log_posterior = self._reweighted(scores.log_posterior)
        utility = np.exp(log_posterior) if policy.costs is None else -np.exp(log_posterior) @ policy.costs
        best = utility.max(axis=1, keepdims=True)
        answers = self._precedence[(utility >= best - 1e-12 * np.abs(best))[:, self._precedence].argmax(axis=1)]
        confidence = np.exp(log_posterior.max(axis=1))
        return Decisions(
            log_posterior,
            answers,
            confidence < (policy.min_confidence or 0) - 1e-12,
            scores.unsupported,
            scores.log_density,
            self.model.novelty.typicality(matrix) if policy.novelty else None,
            None if policy.coverage is None else _log_odds(log_posterior) >= self._least_odds,
        )

    def _reweighted(self, log_posterior: Floats) -> Floats:
        empirical = self.model.sample.priors
        return (
            log_posterior if np.array_equal(self.priors, empirical) else reweight(log_posterior, empirical, self.priors)
        )

    @cached_property
    def _least_odds(self) -> float:
        """The split-conformal threshold: the true class reached these odds on enough held-out rows."""
        held = self.model.holdout
        odds = _log_odds(self._reweighted(held.log_posterior))[np.arange(len(held.labels)), held.labels]
        counts = held.counts * (self.priors / self.model.sample.priors)[held.labels]
        order = odds.argsort()
        allowed = (1 - (self.policy.coverage or 0)) * (counts.sum() + 1) - 1
        if allowed < 0 or not len(order):
            return -np.inf
        return float(odds[order[min(counts[order].cumsum().searchsorted(allowed, "right"), len(order) - 1)]]) - 1e-9


def _log_odds(log_posterior: Floats) -> Floats:
    """These keep apart rows whose probabilities all round to one."""
    rows, top = np.arange(len(log_posterior)), log_posterior.argmax(axis=1)
    others = log_posterior.copy()
    others[rows, top] = -np.inf
    against = np.log1p(-np.exp(others))
    against[rows, top] = np.logaddexp.reduce(others, axis=1)
    result: Floats = log_posterior - against
    return result
