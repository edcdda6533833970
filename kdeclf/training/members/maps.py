"""Parzen densities in a learned space: one for text, and one for long tables.

A map remembers the rows that it was trained on, so each query is scored under a map that never saw it.
"""

import functools
import operator
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kdeclf.columns.grams import DIMENSIONS, Grams
from kdeclf.columns.schema import Schema
from kdeclf.densities.embedding import owners
from kdeclf.densities.mapped import MappedParzen, NetworkParzen, SphereParzen
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.threads import map_pieces
from kdeclf.training.calibration import calibrated_loss
from kdeclf.training.maps import network
from kdeclf.training.maps.text import affordable, learned_vectors
from kdeclf.training.members.declaration import Built, Declaration, Start, Trial, pair_cost
from kdeclf.training.splitting.validation import Validation, deal

FOLDS = 3
FEW_TEXTS = 2000
"""Below this there are six folds, which leave each map more to learn from."""
LONG, ENOUGH, WIDEST = 10_000, 5000, 300
STEPS, FURTHER_STEPS = 1200, 300


def _tuned(
    settings: MappedParzen, bandwidths: tuple[float, ...], validation: Validation, scores: Callable[[float], Floats]
) -> Built:
    bandwidth, best = min(((h, scores(h)) for h in bandwidths), key=lambda pair: calibrated_loss(pair[1], validation))
    return replace(settings, bandwidth=bandwidth), best


def _text(trial: Trial) -> Built:
    data, validation, one = trial.data, trial.validation, SphereParzen(1.0, 1)
    features = [feature for feature in trial.schema.features if feature.has_prose]
    folds = validation.folds(FOLDS * (1 + (len(validation.sample) < FEW_TEXTS)))
    rests = [(share, affordable(data, [each.name for each in features], rest)) for share, rest in folds if len(share)]
    rows = np.unique(np.concatenate([validation.origins, *(np.asarray(rest.origins) for _, rest in rests)]))
    inputs = functools.reduce(operator.add, Grams.of([each.prose(data.batch)[rows] for each in features])[1])

    def mapped(number: int, share: Ints, rest: Sample) -> tuple[Ints, Sample, Floats]:
        own = inputs[rows.searchsorted(np.asarray(rest.origins))]
        vectors = learned_vectors(own, rest, np.random.default_rng([trial.seed, 3, number]))
        rest = replace(rest, points=(own @ vectors).astype(float), levels=np.zeros(DIMENSIONS, int))
        return share, rest, (inputs[rows.searchsorted(validation.origins[share])] @ vectors).astype(float)

    parts = map_pieces(lambda number: mapped(number, *rests[number]), range(len(rests)))

    def scores(bandwidth: float) -> Floats:
        result = np.empty((len(validation), len(validation.sample.classes)))
        for share, rest, queries in parts:
            result[share] = replace(one, bandwidth=bandwidth).fit(rest).log_density(queries)
        return result

    return _tuned(replace(one, columns=len(features)), (1.0, 1.4), validation, scores)


def _networks(validation: Validation, rng: np.random.Generator) -> Start:
    """One without each fold, the first of which then goes on with every row."""
    rests, start = validation.rests_to_learn_on(FOLDS, ENOUGH), network.untrained(validation.sample, rng)
    steps, each = int(STEPS / len(rests) ** 0.5), zip(rests, rng.spawn(len(rests)), strict=True)
    folds = map_pieces(lambda fold: network.trained(start, fold[0], steps, fold[1], 1.0), each)
    return Start(network.trained(folds[0], validation.sample, FURTHER_STEPS, rng, 0.3), folds=tuple(folds))


def _long(trial: Trial) -> Built:
    validation, folds, final = trial.validation, trial.start.folds, trial.start.settings
    assert isinstance(final, NetworkParzen)

    def scores(bandwidth: float) -> Floats:
        result = np.empty((len(validation), len(validation.sample.classes)))
        for share, fold in zip(deal(validation.fold_ids, len(folds)), folds, strict=True):
            result[share] = validation.take(share).leave_one_out(replace(fold, bandwidth=bandwidth).fit)
        return result

    return _tuned(final, (0.3, 0.6), validation, scores)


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
