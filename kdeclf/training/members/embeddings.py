"""This file declares a Parzen density over the vector columns, and one over the sentences that were embedded."""

from kdeclf.columns.schema import Schema
from kdeclf.densities.whitened import WhitenedParzen
from kdeclf.numerics.arrays import Ints
from kdeclf.training.members.costs import pair_cost
from kdeclf.training.members.declaration import Built, Declaration, Trial
from kdeclf.training.tuning import tune_fields

CHOICES = {"pull": (0.0, 0.35, 0.6, 0.9), "ridge": (0.002, 0.1, 2.0), "bandwidth": (0.6, 0.8, 1.1, 1.6)}


def _build(trial: Trial) -> Built:
    settings, scores = tune_fields(trial.start.settings, CHOICES, trial.validation, trial.name)
    assert isinstance(settings, WhitenedParzen)
    return settings.whitened_on(trial.validation.sample), scores


def _over(name: str, trust: float) -> Declaration:
    """Return the declaration of a member that sees the schema's space of this name, and applies if there is one."""

    def sees(schema: Schema) -> Ints:
        return schema.space(name)

    return Declaration(
        name,
        WhitenedParzen(0.8),
        _build,
        sees=sees,
        scale="none",
        cost=pair_cost,
        applies=lambda schema, _: len(sees(schema)) > 0,
        trust=trust,
    )


VECTORS = _over("vectors", 1)
# This is trusted as much as all the others together. It alone knows the words that training lacked, and held-out rows
# show too few of those to prove its worth.
SENTENCES = _over("sentences", 12)
