"""From posteriors to answers: priors, costs, rejection, novelty and prediction sets."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from kdeclf.columns.labels import MOST_CLASSES
from kdeclf.errors import OptionError
from kdeclf.messages.wording import option
from kdeclf.model.blend import Holdout
from kdeclf.model.model import Model
from kdeclf.model.novelty import NOVEL_BELOW
from kdeclf.model.plan import Queries
from kdeclf.model.thresholds import Target, effective_rows
from kdeclf.numerics.arrays import Floats, Ints, Mask, has_any
from kdeclf.numerics.probability import reweight
from kdeclf.numerics.ranking import Sweep

FEWEST_MISSES = 3
"""A class whose held-out rows allow fewer shares its threshold for sets, which else rests on its one or two worst."""


@dataclass(frozen=True, eq=False)
class Policy:
    priors: Floats | None = None
    costs: Floats | None = None
    min_confidence: float | None = None
    novelty: bool = False
    coverage: float | None = None
    log_density: bool = False
    by_class: bool = False
    target: Target = field(default_factory=Target)
    top: int | None = None

    def __post_init__(self) -> None:
        if self.top is not None and not (isinstance(self.top, Integral) and 1 <= self.top <= MOST_CLASSES):
            raise OptionError(f"{option('top', self.top)} is out of range. Give a number from 1 to {MOST_CLASSES}.")
        if self.by_class and self.coverage is None:
            raise OptionError(f"{option('by_class')} needs {option('coverage')}.")
        if self.costs is not None and self.target.has_goal:
            raise OptionError(f"{option('costs')} and a threshold, recall or precision each set the answer. Give one.")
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
    unfamiliar: Mask
    by_cells: Floats | None = None
    """The log posterior before the labels of the row's group or copies were counted, if the model counts any."""

    @classmethod
    def joined(cls, parts: Sequence["Decisions"]) -> "Decisions":
        columns = ([getattr(part, each.name) for part in parts] for each in fields(cls))
        whole: list[Any] = [None if column[0] is None else np.concatenate(column) for column in columns]
        return cls(*whole)

    def take(self, rows: Mask | Ints) -> "Decisions":
        parts: dict[str, Any] = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{name: part[rows] for name, part in parts.items() if part is not None})

    @cached_property
    def posterior(self) -> Floats:
        return np.exp(self.log_posterior)

    @property
    def posterior_by_cells(self) -> Floats:
        return self.posterior if self.by_cells is None else np.exp(self.by_cells)

    def likeliest(self, count: int) -> Ints:
        """Rows x at most `count` classes. Of equals, the answer comes first."""
        others = (
            self.answers == 0
            if self.answers.ndim > 1
            else np.arange(self.log_posterior.shape[1]) != self.answers[:, None]
        )
        return np.lexsort([others, -self.log_posterior])[:, :count]

    @property
    def novel(self) -> Mask:
        return np.zeros(len(self.answers), bool) if self.typicality is None else self.typicality < NOVEL_BELOW


class Decider:
    """Its threshold, sets and `log_posterior` are those of one kind of row. `decide` hands each row to its own."""

    def __init__(self, model: Model, policy: Policy) -> None:
        if policy.log_density and not model.textbook:
            raise OptionError(
                f"{option('log_density')} does not go with an auto model: a blend has no single density.\n"
                f"Use {option('novelty')} for how typical a row is, or fit with a named {option('backend')}."
            )
        self.model, self.policy = model, policy
        self.priors = model.priors if policy.priors is None else policy.priors
        # argmax takes the first of equals, so ties go to the larger prior and then to label order.
        self._precedence = np.argsort(-self.priors, kind="stable")
        self.target = policy.target if policy.costs is not None else policy.target.over(model.target, model.classes)
        self.positive = self.target.resolved(model.classes)
        self.threshold = None if self.positive is None else self.target.chosen_threshold(*self._held_out_ranking())

    @cached_property
    def unfamiliar(self) -> "Decider":
        """For later rows and new groups. Made on first use, since its goal may be out of reach."""
        model = self.model.for_rows(unfamiliar=True)
        if model is self.model:
            return self
        # A class that died out has no later rows to set a threshold by.
        if self.threshold is not None and self.positive not in model.blend.holdout.labels:
            return Decider(model, replace(self.policy, target=Target(self.target.positive, self.threshold)))
        try:
            return Decider(model, self.policy)
        except OptionError as error:
            raise OptionError(f"on {model.plan.unfamiliar_rows}, {error}") from None

    def for_rows(self, unfamiliar: bool) -> "Decider":
        return self.unfamiliar if unfamiliar else self

    def log_posterior(self, matrix: Floats) -> Floats:
        return self._reweighted(self.model.score(matrix).log_posterior)

    def answers(self, log_posterior: Floats) -> Ints:
        costs = self.policy.costs
        utility = np.exp(log_posterior) if costs is None else -np.exp(log_posterior) @ costs
        if self.threshold is not None:
            utility[:, self.positive] = np.where(utility[:, self.positive] >= self.threshold, 2, -1)
        best = utility.max(axis=1, keepdims=True)
        answers: Ints = self._precedence[(utility >= best - 1e-12 * np.abs(best))[:, self._precedence].argmax(axis=1)]
        return answers

    def decide(self, queries: Queries) -> Decisions:
        strange = queries.unfamiliar
        if not (has_any(strange) and has_any(~strange)):
            return self.for_rows(has_any(strange))._decide(queries)
        both = Decisions.joined([self._decide(queries.take(~strange)), self.unfamiliar._decide(queries.take(strange))])
        return both.take(strange.argsort(kind="stable").argsort())

    def _decide(self, queries: Queries) -> Decisions:
        policy, matrix = self.policy, queries.matrix
        log_posterior = (scores := self.model.score(matrix, policy.log_density)).log_posterior
        for trust, counts in self.model.precedents(queries).values():
            log_posterior = trust.applied(log_posterior, counts, self.model.sample.priors)
        log_posterior, counted = (
            self._reweighted(log_posterior),
            self.model.plan.known_groups or self.model.plan.known_rows,
        )
        confidence = np.exp(log_posterior.max(axis=1))
        return Decisions(
            log_posterior,
            self.answers(log_posterior),
            confidence < (policy.min_confidence or 0) - 1e-12,
            scores.unsupported,
            scores.log_density,
            self.model.typicality(matrix) if policy.novelty else None,
            None if policy.coverage is None else self._sets(log_posterior),
            queries.unfamiliar,
            self._reweighted(scores.log_posterior) if counted else None,
        )

    def _reweighted(self, log_posterior: Floats) -> Floats:
        empirical = self.model.sample.priors
        return reweight(log_posterior, empirical, self.priors) if has_any(self.priors != empirical) else log_posterior

    @cached_property
    def held_out(self) -> Holdout:
        """The held-out training rows as they would be under these priors."""
        held = self.model.blend.holdout
        counts = held.counts * (self.priors / self.model.sample.priors)[held.labels]
        return replace(held, log_posterior=self._reweighted(held.log_posterior), counts=counts)

    def _held_out_ranking(self) -> tuple[Floats, Mask, Floats]:
        held, rows = self.held_out, self.held_out.counts > 0
        return np.exp(held.log_posterior[rows, self.positive]), held.labels[rows] == self.positive, held.counts[rows]

    def expected(self) -> dict[str, float | None] | None:
        """What the threshold gave on the held-out training rows."""
        if self.threshold is None or not self.held_out.counts.any():
            return None
        return Sweep.of(*self._held_out_ranking()).at(self.threshold)

    def expected_if_unfamiliar(self) -> dict[str, float | None] | None:
        """None too if the goal is out of their reach."""
        with suppress(OptionError):
            return self.unfamiliar.expected() if self.model.unfamiliar else None
        return None

    @cached_property
    def _least_odds(self) -> Floats:
        """For each class, the split-conformal threshold: the true class reached these odds on enough held-out rows."""
        held, miss = self.held_out, 1 - (self.policy.coverage or 0)
        odds, counts = (
            _log_odds(held.log_posterior)[np.arange(len(held.labels)), held.labels],
            self.model.blend.holdout.counts,
        )

        def least(rows: Mask) -> float:
            return _conformal(
                odds[rows], counts[rows] * effective_rows(counts[rows]) / max(counts[rows].sum(), 1e-300), miss
            )

        classes = np.equal(np.arange(len(self.priors))[:, None], held.labels)
        own = np.array(list(map(least, classes)))
        small = np.array([miss * (effective_rows(counts[rows]) + 1) < FEWEST_MISSES for rows in classes])
        if self.policy.by_class or not small.any():
            return own
        if np.isinf(shared := least(pool := small[held.labels])):
            # Even together they are too few, so they get the more lenient of all rows' threshold and their own worst.
            shared = min(_conformal(odds, held.counts, miss), odds[pool].min(initial=np.inf) - 1e-9)
        return np.where(small, shared, own)

    def _sets(self, log_posterior: Floats) -> Mask:
        sets = _log_odds(log_posterior) >= self._least_odds
        empty = np.flatnonzero(~sets.any(axis=1))
        sets[empty, log_posterior[empty].argmax(axis=1)] = True
        return sets

    def always_in_sets(self) -> list[str]:
        """The classes with too few held-out rows to promise the coverage otherwise."""
        held, miss = self.model.blend.holdout, 1 - (self.policy.coverage or 0)
        rows = (effective_rows(held.counts[held.labels == c]) for c in range(len(self.priors)))
        return [label for label, own in zip(self.model.classes, rows, strict=True) if miss * (own + 1) < 1]


def _conformal(odds: Floats, counts: Floats, miss: float) -> float:
    order, allowed = odds.argsort(), miss * (counts.sum() + 1) - 1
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
