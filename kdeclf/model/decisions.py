"""This turns posteriors into answers, by priors, costs, thresholds, rejection, novelty and prediction sets."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from kdeclf.errors import OptionError
from kdeclf.messages.wording import option
from kdeclf.model.head import Head
from kdeclf.model.model import Model
from kdeclf.model.novelty import NOVEL_BELOW
from kdeclf.model.policy import Policy, refuse_for_tags
from kdeclf.model.router import KINDS, Queries
from kdeclf.model.rule import Rule, log_odds
from kdeclf.model.thresholds import Target
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.threads import map_pieces
from kdeclf.rows.split import RowKind


@dataclass(frozen=True)
class Decisions:
    """This holds what was decided. Each array has one entry, or one row of classes, for each scored row.

    With tags, the posterior is each tag's own probability, and the answers are rows x tags of 0 and 1.
    """

    log_posterior: Floats
    answers: Ints
    uncertain: Mask
    """This marks the rows whose likeliest class is below the policy's `min_confidence`."""
    unsupported: Mask
    """This marks the rows at which every class has a density of zero."""
    log_density: Floats | None
    typicality: Floats | None
    sets: Mask | None
    """This is rows x classes, and marks each row's prediction set."""
    kinds: Floats
    blends: Floats
    """`kinds` and `blends` are rows x KINDS, and mean what they do in `Queries`."""
    by_cells: Floats | None = None
    """This is the log posterior before the labels of the row's group or copies were counted, if the model counts any.
    """

    @classmethod
    def joined(cls, parts: Sequence["Decisions"]) -> "Decisions":
        columns = ([getattr(part, each.name) for part in parts] for each in fields(cls))
        arrays: list[Any] = [None if column[0] is None else np.concatenate(column) for column in columns]
        return cls(*arrays)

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
        """Return rows x at most `count` of class positions, the likeliest first. In a tie, the answer comes first."""
        if self.answers.ndim > 1:
            unanswered = self.answers == 0
        else:
            unanswered = np.arange(self.log_posterior.shape[1]) != self.answers[:, None]
        return np.lexsort([unanswered, -self.log_posterior])[:, :count]

    @property
    def novel(self) -> Mask:
        return np.zeros(len(self.answers), bool) if self.typicality is None else self.typicality < NOVEL_BELOW


def commonest_kind(totals: Floats) -> RowKind:
    """Return the kind that most rows are of, from the number of rows of each of the KINDS."""
    return KINDS[int(totals.argmax())]


class HeadDecider:
    """This decides one head's question. Each row gets the threshold and the sets of its own kind."""

    def __init__(self, head: Head, policy: Policy, target: Target, for_records: bool = False) -> None:
        """Raise an OptionError if the target's goal is out of reach for familiar rows."""
        self.head = head
        self.policy = policy
        self.target = target
        self.positive = target.resolved(head.classes)
        self.priors = head.priors if policy.priors is None else policy.priors
        self._for_records = for_records
        # argmax takes the first of equals, so ties go to the larger prior and then to label order.
        self._precedence = np.argsort(-self.priors, kind="stable")
        kind = head.kind_for(RowKind.FAMILIAR)
        self._familiar = Rule(head.blends[kind], policy, self.priors, target, self.positive)
        self._rules = {kind: self._familiar}

    def rule(self, kind: RowKind) -> Rule:
        """Return the rule for rows of this kind. It is made on first use, since its goal may be out of reach."""
        kind = self.head.kind_for(kind)
        if kind not in self._rules:
            blend = self.head.blends[kind]
            target = self.target
            # A class that died out has no later rows to set a threshold by.
            if self._familiar.threshold is not None and self.positive not in blend.holdout.labels:
                target = Target(target.positive, self._familiar.threshold)
            try:
                self._rules[kind] = Rule(blend, self.policy, self.priors, target, self.positive)
            except OptionError as error:
                raise OptionError(f"on {kind.rows}, {error}") from None
        return self._rules[kind]

    def expected(self, kind: RowKind) -> dict[str, float | None] | None:
        """Return what the threshold gave on held-out rows of this kind.

        It is None if there is no threshold, or if the goal is out of reach.
        """
        with suppress(OptionError):
            return self.rule(kind).expected()
        return None

    def decide(self, queries: Queries) -> Decisions:
        policy = self.policy
        scores = self.head.score(queries, policy.log_density, self._for_records)
        log_posterior = self._familiar.reweighted(scores.log_posterior)
        weights = self.head.weights(queries.kinds)
        thresholds = sets = None
        if self._familiar.threshold is not None:
            thresholds = sum(weight * (self.rule(kind).threshold or 0.0) for kind, weight in weights.items())
        if policy.coverage is not None:
            sets = self._sets(log_posterior, weights)
        return Decisions(
            log_posterior,
            self.answers(log_posterior, thresholds),
            np.exp(log_posterior.max(axis=1)) < (policy.min_confidence or 0) - 1e-12,
            scores.unsupported,
            scores.log_density,
            None,
            sets,
            queries.kinds,
            queries.blends,
            None if scores.by_cells is None else self._familiar.reweighted(scores.by_cells),
        )

    def answers(self, log_posterior: Floats, thresholds: Floats | float | None) -> Ints:
        """Return each row's class of least expected cost, or the positive one if it reaches its threshold."""
        costs = self.policy.costs
        utility = np.exp(log_posterior) if costs is None else -np.exp(log_posterior) @ costs
        if thresholds is not None:
            # 2 is above every probability, and -1 is below.
            utility[:, self.positive] = np.where(utility[:, self.positive] >= thresholds, 2, -1)
        best = utility.max(axis=1, keepdims=True)
        is_best = utility >= best - 1e-12 * np.abs(best)
        answers: Ints = self._precedence[is_best[:, self._precedence].argmax(axis=1)]
        return answers

    def held_out_answers(self, kind: RowKind) -> Ints:
        """Return the answers to the held-out training rows of this kind."""
        rule = self.rule(kind)
        return self.answers(rule.held_out.log_posterior, rule.threshold)

    def _sets(self, log_posterior: Floats, weights: dict[RowKind, Floats]) -> Mask:
        """Return rows x classes that mark each row's prediction set.

        A set that would be empty gets the likeliest class.
        """
        least_odds = np.zeros(log_posterior.shape)
        for kind, weight in weights.items():
            least_odds[weight > 0] += weight[weight > 0, None] * self.rule(kind).least_odds
        sets: Mask = log_odds(log_posterior) >= least_odds
        empty = np.flatnonzero(~sets.any(axis=1))
        sets[empty, log_posterior[empty].argmax(axis=1)] = True
        return sets


class Decider:
    """This turns a model's scores into answers under one policy. It has a `HeadDecider` for each head."""

    def __init__(self, model: Model, policy: Policy, for_records: bool = False) -> None:
        """Prepare the decider. With `for_records`, it is prepared for many calls with one row each."""
        self.model = model
        self.policy = policy
        self.out_of_reach: list[str] = []
        """These are the tags that cannot meet the goal, and are answered from a probability of 0.5."""
        if model.has_tags:
            refuse_for_tags(**{name: getattr(policy, name) for name in ("min_confidence", "coverage", "log_density")})
            self.target = model.target if policy.target == Target() else policy.target
            self.heads = [self._for_tag(head, for_records) for head in model.heads]
        elif policy.log_density and not model.textbook:
            raise OptionError(
                f"{option('log_density')} does not go with an auto model: a blend has no single density.\n"
                f"Use {option('novelty')} for how typical a row is, or fit with a named {option('backend')}."
            )
        else:
            self.target = policy.target if policy.costs is not None else policy.target.over(model.target, model.labels)
            self.heads = [HeadDecider(model.head, policy, self.target, for_records)]
        self.positive = Target(self.target.positive).resolved(model.labels)
        """This is the position of the positive class or tag among the model's labels."""

    def _for_tag(self, head: Head, for_records: bool) -> HeadDecider:
        tag = head.classes[1]
        # A tag that is named without a goal only directs the reasons.
        aim = self.target if self.target.has_goal else self.model.target
        aimed_at = Target(aim.positive).resolved(self.model.labels)
        if aimed_at is None or self.model.labels[aimed_at] == tag:
            try:
                return HeadDecider(head, Policy(), replace(aim, positive=tag), for_records)
            except OptionError:
                if aimed_at is not None:
                    raise
                self.out_of_reach.append(tag)
        return HeadDecider(head, Policy(), Target(tag), for_records)

    @property
    def head(self) -> HeadDecider:
        """Return the decider of the label, or of the first tag."""
        return self.heads[0]

    def threshold(self, kind: RowKind) -> float | None:
        """Return the threshold for rows of this kind, where there is a single one."""
        return None if self.model.has_tags else self.head.rule(kind).threshold

    def decide(self, queries: Queries) -> Decisions:
        decisions = self._decide_tags(queries) if self.model.has_tags else self.head.decide(queries)
        if not self.policy.novelty:
            return decisions
        return replace(decisions, typicality=self.model.typicality(queries.matrix))

    def _decide_tags(self, queries: Queries) -> Decisions:
        parts = map_pieces(lambda head: head.decide(queries), self.heads)
        always = np.ones((len(queries.matrix), len(self.model.always)), int)
        return replace(
            parts[0],
            log_posterior=np.column_stack([*(each.log_posterior[:, 1] for each in parts), np.log(always)]),
            answers=np.column_stack([*(each.answers for each in parts), always]),
            unsupported=np.all([each.unsupported for each in parts], axis=0),
        )

    def likeliest_tags(self, decisions: Decisions) -> Ints:
        """Return each row's likeliest tag, of those that have a head."""
        return np.asarray(decisions.log_posterior[:, : len(self.heads)].argmax(axis=1))
