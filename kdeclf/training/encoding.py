"""The training matrix, with the parts of a schema that are learned from the labels.

Text and codes become per-class log odds. Each training row takes them from the other folds, so its own
label never reaches its own coordinates; a scored row takes them from all the training rows.
"""

import numpy as np

from kdeclf.columns.column import Folds
from kdeclf.columns.dataset import Dataset, filled
from kdeclf.columns.schema import Schema
from kdeclf.densities.sample import Sample
from kdeclf.numerics.hashing import hash_rows
from kdeclf.training.levels import with_levels_in_order
from kdeclf.training.screening import screened
from kdeclf.training.splitting.copies import distinct_sample
from kdeclf.training.splitting.splitters import groups_of, splitter_for

FOLDS = 10


def settled_schema(data: Dataset, auto: bool) -> Schema:
    schema = data.learn_schema(auto)
    return with_levels_in_order(schema, data) if auto else schema


def encode_training(data: Dataset, auto: bool, seed: int) -> tuple[Schema, Sample]:
    """The schema, and the distinct training rows in its coordinates."""
    schema, sample = _encoded(settled_schema(data, auto), data, seed, decide=True)
    return _in_order(screened(schema, sample), sample) if auto else (schema, sample)


def encode_with(schema: Schema, data: Dataset, seed: int, auto: bool) -> tuple[Schema, Sample]:
    """As `encode_training`, for a fitted schema and any rows of its classes. Counts anew, and decides nothing."""
    schema, sample = _encoded(schema, data, seed, decide=False)
    return _in_order(schema, sample) if auto else (schema, sample)


def _encoded(schema: Schema, data: Dataset, seed: int, decide: bool) -> tuple[Schema, Sample]:
    if not schema.supervised:
        points, groups = data.identities(schema)[0], groups_of(data, schema, seed)
        return schema, distinct_sample(points, data.labels, data.counts, schema.levels, groups)[0]
    splitter = splitter_for(data, schema, seed)
    folds = Folds(data.labels, data.counts, data.priors, [splitter.held_out(fold, FOLDS) for fold in range(FOLDS)])
    (schema, matrix), (rows, counts) = schema.cross_fitted(data.batch, folds, decide), folds.stacked()
    matrix, groups = filled(matrix, counts, schema.levels), None if splitter.groups is None else splitter.groups[rows]
    return schema, distinct_sample(matrix, data.labels[rows], counts, schema.levels, groups)[0]


def _in_order(schema: Schema, sample: Sample) -> tuple[Schema, Sample]:
    """Folds follow the rows' order, which a coordinate that no member sees must not stir."""
    if len(schema.predictive) < sample.width:
        sample = sample.rows(np.lexsort([hash_rows(sample.points[:, schema.predictive]), sample.labels]))
    return schema, sample
