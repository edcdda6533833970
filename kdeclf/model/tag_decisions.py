"""Deciding each tag by its own two-class model."""

from dataclasses import replace

import numpy as np

from kdeclf.errors import OptionError
from kdeclf.messages import notices
from kdeclf.messages.wording import listed, option
from kdeclf.model.decisions import Decider, Decisions, Policy
from kdeclf.model.model import Model
from kdeclf.model.plan import Queries
from kdeclf.model.thresholds import Target
from kdeclf.numerics.arrays import Ints
from kdeclf.numerics.threads import map_pieces


def refuse_for_tags(**given: object) -> None:
    if flags := [option(name) for name, value in given.items() if value is not None and value is not False]:
        raise OptionError(f"{flags[0]} has no meaning where a row may have several tags. Leave it out.")


def decider_for(model: Model, policy: Policy) -> Decider:
    return (TagDecider if model.tags else Decider)(model, policy)


class TagDecider(Decider):
    """In its decisions the posterior is each tag's own probability, and the answers are rows x tags of 0 and 1."""

    def __init__(self, model: Model, policy: Policy) -> None:
        assert model.tags
        refuse_for_tags(**{name: getattr(policy, name) for name in ("min_confidence", "coverage", "log_density")})
        super().__init__(model, Policy())
        self.policy, self._learned, names = policy, model.tags.learned, model.tags.names
        self.target = model.tags.target if policy.target == Target() else policy.target
        self.positive = Target(self.target.positive).resolved(names)
        # A tag that is named without a goal only directs the reasons.
        aim = self.target if self.target.has_goal else model.tags.target
        aimed_at, self.heads, missed = Target(aim.positive).resolved(names), [], []
        for position, (tag, own) in enumerate(model.by_tag.items()):
            goal = replace(aim, positive=tag) if aimed_at in (None, position) else Target(tag)
            try:
                self.heads.append(Decider(own, Policy(target=goal)))
            except OptionError:
                if aimed_at is not None:
                    raise
                self.heads.append(Decider(own, Policy(target=Target(tag))))
                missed.append(tag)
        if missed:
            notices.warn(
                f"the goal is out of reach for {listed(missed)}, which are answered from a probability of 0.5."
            )

    def likeliest(self, decisions: Decisions) -> Ints:
        """Each row's likeliest tag, of those that depend on the row."""
        return np.asarray(decisions.log_posterior[:, : self._learned].argmax(axis=1))

    def decide(self, queries: Queries) -> Decisions:
        parts = map_pieces(lambda head: head.decide(queries), self.heads)
        return replace(
            parts[0],
            log_posterior=np.column_stack([each.log_posterior[:, 1] for each in parts]),
            answers=np.column_stack([each.answers for each in parts]),
            unsupported=np.all([each.unsupported for each in parts[: self._learned]], axis=0),
            typicality=self.model.typicality(queries.matrix) if self.policy.novelty else None,
        )
