"""How the caller asked for rows to be decided, before that is checked against a model's classes."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

from kdeclf.model.decisions import Decider, Policy
from kdeclf.model.model import Model
from kdeclf.model.priors import PriorChoice, parse_priors, read_costs
from kdeclf.numerics.arrays import Floats
from kdeclf.tables.table import Table


@dataclass(frozen=True)
class Asked:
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
        return Decider(model, self.resolved(model.classes, model.sample.priors))
