"""This file declares the members for later rows.

They are lighter than the others, and treat a value beyond the training range as if it were at its edge.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from kdeclf.columns.schema import Schema
from kdeclf.densities.boxes.histogram import LearnedHistogram
from kdeclf.densities.parzen import StudentParzen
from kdeclf.numerics.arrays import Ints
from kdeclf.sums.kernels import Student
from kdeclf.training.members import boosted, covariance, kernels
from kdeclf.training.members.costs import walk_cost
from kdeclf.training.members.declaration import Declaration, Start
from kdeclf.training.metric import WORK, learn_metrics
from kdeclf.training.validation import Validation

PARTITIONS = 48


def lasting(schema: Schema) -> Ints:
    """Return the lasting coordinates without the time and the key.

    These members see them, unless forward folds show that others do better.
    """
    return np.setdiff1d(schema.lasting, np.append(schema.time_places, schema.key_places))


def _metric(validation: Validation, rng: np.random.Generator) -> Start:
    return Start(StudentParzen(), learn_metrics(validation, Student(8), rng, WORK / 2))


def _cells(validation: Validation, rng: np.random.Generator) -> Start:
    return Start(LearnedHistogram("rows", count=PARTITIONS).learned(validation.sample, rng))


LEARNED_METRIC = replace(kernels.LEARNED_METRIC, start=_metric, sees=lasting, scale="bounded")
LEARNED_CELLS = replace(kernels.LEARNED_CELLS, start=_cells, sees=lasting, scale="bounded")
POOLED = replace(covariance.POOLED, sees=lasting, scale="bounded")
BOOSTED_CELLS = replace(boosted.BOOSTED_CELLS, start=partial(boosted.grown, 3), sees=lasting, scale="bounded")
# A later row falls in the cells of the latest rows, which helps where habits have changed.
RECENT_CELLS = Declaration(
    "recent cells",
    _cells,
    kernels.tuned,
    sees=lambda schema: np.union1d(schema.lasting, schema.clocks),
    scale="bounded",
    cost=walk_cost,
    applies=lambda schema, _: len(schema.time_places) > 0,
)
