"""Parzen densities in a learned space: one for text, and one for long tables.

A map remembers the rows that it was trained on, so each query is scored under a map that never saw it.
"""

from dataclasses import replace

import numpy as np

from kdeclf.columns.grams import DIMENSIONS
from kdeclf.columns.schema import Schema
from kdeclf.densities.embedding import owners
from kdeclf.densities.mapped import NetworkParzen, SphereParzen
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.threads import map_pieces
from kdeclf.training.calibration import calibrated_loss
from kdeclf.training.maps import network
from kdeclf.training.members.declaration import Built, Declaration, Start, Trial, pair_cost
from kdeclf.training.tuning import BLENDED, tune_by_fold
from kdeclf.training.validation import Validation

FOLDS = 3
LONG, ENOUGH, WIDEST = 10_000, 5000, 300
STEPS, FURTHER_STEPS = 1200, 300


def _text(trial: Trial) -> Built:
    assert trial.maps
    validation, columns = trial.validation, trial.validation.sample.width // DIMENSIONS
    folds, grid = list(trial.maps.folds_of(validation.origins)), [SphereParzen(h, 1) for h in (1.0, 1.4)]

    def scores(settings: SphereParzen) -> Floats:
        result = np.empty((len(validation), len(validation.sample.classes)))
        for share, rest, queries in (fold for fold in folds if len(fold[0])):
            result[share] = settings.fit(rest).log_density(queries)
        return result

    best, found = min(((each, scores(each)) for each in grid), key=lambda pair: calibrated_loss(pair[1], validation))
    return replace(best, columns=columns), found


def _networks(validation: Validation, rng: np.random.Generator) -> Start:
    """One without each fold, the first of which then goes on with every row."""
    rests, start = validation.rests_to_learn_on(FOLDS, ENOUGH), network.untrained(validation.sample, rng)
    steps, each = int(STEPS / len(rests) ** 0.5), zip(rests, rng.spawn(len(rests)), strict=True)
    folds = map_pieces(lambda fold: network.trained(start, fold[0], steps, fold[1], 1.0), each)
    return Start(network.trained(folds[0], validation.sample, FURTHER_STEPS, rng, 0.3), folds=tuple(folds))


def _long(trial: Trial) -> Built:
    assert isinstance(trial.start.settings, NetworkParzen)
    *folds, final = (
        [replace(each, bandwidth=h) for h in (0.3, 0.6)] for each in (*trial.start.folds, trial.start.settings)
    )
    return tune_by_fold(folds, final, trial.validation, BLENDED, trial.name)


def _if_long(schema: Schema, sample: Sample) -> bool:
    return len(sample) >= LONG and 0 < len(owners(sample.levels[schema.predictive])) <= WIDEST


def _grams(schema: Schema) -> Ints:
    return schema.space("grams")


TEXT_MAP = Declaration(
    "text map", SphereParzen(1.0, 1), _text, _grams, "none", pair_cost, lambda schema, _: len(_grams(schema)) > 0
)
LEARNED_MAP = Declaration(
    "learned map", _networks, _long, cost=lambda _, sample: 2.0 * network.DIMENSIONS * len(sample), applies=_if_long
)
