"""The training matrix, with the parts of a schema that are learned from the labels.

Text and codes become per-class evidence. Each training row takes its evidence from the other folds, so its own
label never reaches its own coordinates; a scored row takes it from all the training rows.
"""

import math
from dataclasses import replace

import numpy as np

from kdeclf.columns.dataset import Dataset, filled
from kdeclf.columns.schema import Schema
from kdeclf.columns.tokens import TokenFeature
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.hashing import hash_rows
from kdeclf.training.copies import distinct_sample
from kdeclf.training.levels import with_levels_in_order
from kdeclf.training.screening import screened
from kdeclf.training.splitting import Splitter, splitter_for

FOLDS = 10
MOST_DIRECTIONS = 32
LEAST_Z = 2.0
"""Standard errors by which held-out evidence must beat chance."""


def settled_schema(data: Dataset, auto: bool) -> Schema:
    schema = data.learn_schema(auto)
    return with_levels_in_order(schema, data) if auto else schema


def encode_training(data: Dataset, auto: bool, seed: int) -> tuple[Schema, Sample]:
    """The schema, and the distinct training rows in its coordinates."""
    schema = settled_schema(data, auto)
    counted = [feature for feature in schema.features if isinstance(feature, TokenFeature)]
    grouped = data.structure.groups is not None or data.structure.times is not None
    splitter = splitter_for(data, schema, seed) if counted or grouped else None
    groups = splitter.groups if splitter else None
    if splitter and counted:
        schema, matrix, rows, counts = _with_evidence(data, schema, counted, splitter)
        sample = distinct_sample(
            matrix, data.labels[rows], counts, schema.levels, None if groups is None else groups[rows]
        )[0]
    else:
        sample = distinct_sample(data.identities(schema)[0], data.labels, data.counts, schema.levels, groups)[0]
    if auto:
        schema = screened(schema, sample)
        # Folds follow the rows' order, which a coordinate that no member sees must not stir.
        if len(schema.predictive) < sample.width:
            sample = sample.rows(np.lexsort([hash_rows(sample.points[:, schema.predictive]), sample.labels]))
    return schema, sample


def _with_evidence(
    data: Dataset, schema: Schema, counted: list[TokenFeature], splitter: Splitter
) -> tuple[Schema, Floats, Ints, Floats]:
    """The schema with its counts; the matrix, and for each of its rows the table's row and its weight."""
    folds = [splitter.held_out(fold, FOLDS) for fold in range(FOLDS)]
    # A row of weight 3 may lie in three folds, and then has three sets of coordinates.
    rows, counts = np.concatenate([np.flatnonzero(held) for held in folds]), np.concatenate([h[h > 0] for h in folds])
    learned = {feature.name: _cross_fitted(feature, data, folds) for feature in counted}
    schema = schema.with_columns(feature for feature, _ in learned.values())
    matrix = schema.encode(data.batch)[rows]
    for feature, places in zip(schema.features, schema.places, strict=True):
        if isinstance(feature, TokenFeature):
            matrix[:, places[-feature.directions.shape[1] :]] = learned[feature.name][1]
    return schema, filled(matrix, counts, schema.levels), rows, counts


def _cross_fitted(feature: TokenFeature, data: Dataset, folds: list[Floats]) -> tuple[TokenFeature, Floats]:
    """The feature with its counts, and the held-out coordinates of each fold's rows in turn."""
    classes = len(data.classes)
    feature = replace(feature.with_vocabulary(data.batch, data.counts, classes), priors=data.priors)
    found, shape = feature.occurrences(data.batch), (len(feature.vocabulary), classes)
    # Rounding hides the order in which fractional weights were added.
    total = found.count(data.labels, data.counts, shape).round(9)
    directions = _directions(feature.log_odds(total), total.sum(axis=1))
    parts = []
    for held in folds:
        others = (total - found.count(data.labels, held, shape)).round(7).clip(0)
        parts.append(found.total(feature.log_odds(others) @ directions)[found.cell_of_row[held > 0]])
    coordinates = np.vstack(parts).round(9)
    labels = np.concatenate([data.labels[held > 0] for held in folds])
    counts = np.concatenate([held[held > 0] for held in folds])
    informative = _z_score(coordinates @ directions.T, labels, counts, data.priors) > LEAST_Z
    return replace(feature, token_counts=total, directions=directions, informative=informative), coordinates


def _directions(evidence: Floats, weights: Floats) -> Floats:
    """One coordinate for two classes, one per class for a few, and the principal directions for many."""
    classes = evidence.shape[1]
    if classes <= MOST_DIRECTIONS:
        return np.array([[-0.5], [0.5]]) if classes == 2 else np.eye(classes)
    return np.linalg.eigh((evidence.T * weights) @ evidence)[1][:, : -MOST_DIRECTIONS - 1 : -1].clip(-1, 1)


def _z_score(evidence: Floats, labels: Ints, counts: Floats, priors: Floats) -> float:
    """How far the evidence for the true class lies above what shuffled labels would give."""
    centred = evidence - np.average(evidence, axis=0, weights=counts)
    centred -= (centred @ priors)[:, None]
    # Two rows of one level each count for the other, which doubles the variance.
    variance = 2 * float(counts @ np.square(centred) @ priors)
    return float(counts @ centred[np.arange(len(labels)), labels]) / math.sqrt(variance) if variance else 0.0
