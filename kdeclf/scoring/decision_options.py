"""How the caller asked for rows to be decided, before that is checked against a model's classes."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

import numpy as np

from kdeclf.errors import OptionError
from kdeclf.messages import notices
from kdeclf.messages.wording import listed, quoted
from kdeclf.model.decisions import Decider, Policy
from kdeclf.model.model import Model
from kdeclf.model.priors import PriorChoice, parse_priors, read_costs
from kdeclf.model.tag_decisions import TagDecider, refuse_for_tags
from kdeclf.numerics.arrays import Floats
from kdeclf.tables.table import Table


@dataclass(frozen=True)
class DecisionOptions:
    priors: PriorChoice | None = None
    costs: Callable[[], AbstractContextManager[Table]] | None = None
    """Opens the cost table."""
    policy: Policy = field(default_factory=Policy)
    """The part that needs no classes."""

    def resolved(self, classes: Sequence[str], empirical: Floats) -> Policy:
        policy = self.policy
        if self.priors is not None:
            policy = replace(policy, priors=parse_priors(self.priors, classes, empirical))
        if self.costs is not None:
            with self.costs() as table:
                policy = replace(policy, costs=read_costs(table, classes))
        return policy

    def decider(self, model: Model) -> Decider:
        if self.policy.novelty:
            model.novelty.warn_if_too_few_rows()
        if model.tags:
            refuse_for_tags(priors=self.priors, costs=self.costs)
            return TagDecider(model, self.policy)
        decider = Decider(model, self.resolved(model.classes, model.sample.priors))
        if expected := decider.expected():
            notices.note(threshold_text(model.classes[decider.positive or 0], expected))
            if expected := decider.expected_if_unfamiliar():
                notices.note(threshold_text(model.classes[decider.positive or 0], expected, model.plan.unfamiliar_rows))
            warn_of_doubtful_goal(decider)
        if self.policy.by_class:
            note_always_in_sets(decider)
        return decider


def threshold_text(positive: str, expected: Mapping[str, float | None], rows: str = "") -> str:
    recall, precision = (
        f"{value:.3f}" if (value := expected[key]) is not None else "n/a" for key in ("recall", "precision")
    )
    return (
        f"{rows and f'for {rows}, '}{quoted(positive)} is answered from the threshold {expected['threshold']:.9g} "
        f"up. On held-out training rows that gave recall {recall} and precision {precision}, and flagged "
        f"{expected['flagged_share']:.1%} of them."
    )


def warn_of_doubtful_goal(decider: Decider) -> None:
    if decider.threshold is None:
        return
    try:
        other = _doubt(decider.unfamiliar) if decider.model.unfamiliar else None
        doubt = _doubt(decider) or (other and f"for {decider.model.plan.unfamiliar_rows}, {other}")
    except OptionError as error:
        doubt = f"{error} Scoring such a row will stop with this error."
    if doubt:
        notices.warn(doubt)


def _doubt(decider: Decider) -> str | None:
    if not (expected := decider.expected()):
        return None
    # Priors change what a row weighs, and not how many rows there were.
    held, counts = decider.held_out, decider.model.blend.holdout.counts
    flagged = (np.exp(held.log_posterior[:, decider.positive]) >= (decider.threshold or 0)) & (held.counts > 0)
    return decider.target.doubt(expected, counts[flagged], counts[held.labels == decider.positive])


def note_always_in_sets(decider: Decider) -> None:
    if classes := decider.always_in_sets():
        notices.note(
            f"too few rows of {listed(classes)} were held out to promise this coverage, so every set holds them."
        )
