"""The members for later rows. They are lighter than the others, and take a value beyond training as the last one."""

from dataclasses import replace
from functools import partial

import numpy as np

from kdeclf.columns.schema import Schema
from kdeclf.densities.boxes.histogram import LearnedHistogram
from kdeclf.densities.parzen import StudentParzen
from kdeclf.numerics.arrays import Ints
from kdeclf.sums.kernels import Student
from kdeclf.training.members import boosted, covariance, kernels
from kdeclf.training.members.declaration import Declaration, Start, predictive
from kdeclf.training.metric import WORK, learn_metrics
from kdeclf.training.validation import Validation

PARTITIONS = 48


def _clock_parts(schema: Schema) -> Ints:
    """The coordinates that tell the time: a timestamp's elapsed days, or else the columns that the clock reads."""
    names = schema.clock.names_read if schema.clock and not len(schema.clocks) else ()
    return np.union1d(schema.clocks, [j for each, own in schema.placed if each.name in names for j in own]).astype(int)


def _lasting(schema: Schema) -> Ints:
    parts = _clock_parts(schema)
    return next(filter(len, (np.setdiff1d(schema.lasting, parts), parts)), predictive(schema))


def _with_clocks(schema: Schema) -> Ints:
    return np.union1d(schema.lasting, schema.clocks)


def _metric(validation: Validation, rng: np.random.Generator) -> Start:
    return Start(StudentParzen(), learn_metrics(validation, Student(8), rng, WORK / 2))


def _cells(validation: Validation, rng: np.random.Generator) -> Start:
    return Start(LearnedHistogram("rows", count=PARTITIONS).learned(validation.sample, rng))


LEARNED_METRIC = replace(kernels.LEARNED_METRIC, start=_metric, sees=_lasting, scale="bounded")
LEARNED_CELLS = replace(kernels.LEARNED_CELLS, start=_cells, sees=_lasting, scale="bounded")
POOLED = replace(covariance.POOLED, sees=_lasting, scale="bounded")
BOOSTED_CELLS = replace(boosted.BOOSTED_CELLS, start=partial(boosted.grown, 3), sees=_lasting, scale="bounded")
# A later row falls in the cells of the latest rows, which helps where habits have changed.
RECENT_CELLS = Declaration(
    "recent cells",
    _cells,
    kernels.tuned,
    _with_clocks,
    "bounded",
    applies=lambda schema, _: len(_clock_parts(schema)) > 0,
)
