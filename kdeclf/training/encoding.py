"""The training matrix, with the parts of a schema that are learned from the labels.

Text and codes become per-class evidence. Each training row takes its evidence from the other folds, so its own
label never reaches its own coordinates; a scored row takes it from all the training rows.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from kdeclf.columns.categories import Categories
from kdeclf.columns.column import Feature
from kdeclf.columns.dataset import Dataset, filled
from kdeclf.columns.evidence import Counted
from kdeclf.columns.schema import Schema
from kdeclf.columns.timestamps import Cyclic
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.hashing import Hashes, hash_rows, scramble
from kdeclf.training.splitting import RowSplitter

FOLDS = 10
MOST_DIRECTIONS = 32
LEAST_Z = 2.0
"""Standard errors by which held-out evidence must beat chance."""


@dataclass(frozen=True)
class Encoded:
    schema: Schema
    matrix: Floats
    labels: Ints
    counts: Floats


def splitter_for(data: Dataset, schema: Schema, seed: int) -> RowSplitter:
    points, levels = data.identities(schema)
    return RowSplitter(points, data.labels, data.counts, levels, seed)


def settled_schema(data: Dataset, auto: bool) -> Schema:
    schema = data.learn_schema(auto)
    return _with_levels_in_order(schema, data) if auto else schema


def encode_training(data: Dataset, auto: bool, seed: int) -> Encoded:
    schema = settled_schema(data, auto)
    counted = [feature for feature in schema.features if isinstance(feature, Counted)]
    if not counted:
        return Encoded(schema, data.identities(schema)[0], data.labels, data.counts)
    splitter = splitter_for(data, schema, seed)
    folds = [splitter.held_out(fold, FOLDS) for fold in range(FOLDS)]
    # A row of weight 3 may lie in three folds, and then has three sets of coordinates.
    rows, counts = np.concatenate([np.flatnonzero(held) for held in folds]), np.concatenate([h[h > 0] for h in folds])
    learned = {feature.name: _cross_fitted(feature, data, folds) for feature in counted}
    schema = schema.with_columns(feature for feature, _ in learned.values())
    matrix = schema.encode(data.batch)[rows]
    for feature, places in zip(schema.features, schema.places, strict=True):
        if isinstance(feature, Counted):
            matrix[:, places[-feature.directions.shape[1] :]] = learned[feature.name][1]
    return Encoded(schema, filled(matrix, counts, schema.levels), data.labels[rows], counts)


def _cross_fitted(feature: Counted, data: Dataset, folds: list[Floats]) -> tuple[Counted, Floats]:
    """The feature with its counts, and the held-out coordinates of each fold's rows in turn."""
    classes = len(data.classes)
    feature = replace(feature.with_vocabulary(data.batch, data.counts, classes), priors=data.priors)
    found, shape = feature.occurrences(data.batch), (len(feature.vocabulary), classes)
    # Rounding hides the order in which fractional weights were added.
    total = found.count(data.labels, data.counts, shape).round(9)
    directions = _directions(feature.evidence(total), total.sum(axis=1))
    parts = []
    for held in folds:
        others = (total - found.count(data.labels, held, shape)).round(7).clip(0)
        parts.append(found.total(feature.evidence(others) @ directions)[found.cell_of_row[held > 0]])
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


def _with_levels_in_order(schema: Schema, data: Dataset) -> Schema:
    """Number each category's levels by the rows that hold them, so that renaming a level changes nothing."""
    categories = [feature for feature in schema.features if isinstance(feature, Categories)]
    if not categories:
        return schema
    identities = {feature.name: feature.identity(data.batch)[0] for feature in schema.features}
    # Columns that may turn out to be noise only break ties.
    basic = [feature for feature in schema.features if not isinstance(feature, Counted | Cyclic)]
    ties = _colours(schema.features, identities, data)
    first = ties if len(basic) == len(schema.features) else ties | _colours(basic, identities, data)
    return schema.with_columns(
        each.reordered(np.lexsort([ties[each.name], first[each.name]]).argsort()) for each in categories
    )


def _colours(features: list[Feature], identities: dict[str, Floats], data: Dataset) -> dict[str, Hashes]:
    """Colour refinement: a level's colour is the least hash among its rows, whose hashes take in the colours."""
    numbers = {
        each.name: np.nan_to_num(identities[each.name][:, 0], nan=len(each.every_level)).astype(int)
        for each in features
        if isinstance(each, Categories)
    }
    others = [identities[each.name] for each in features if each.name not in numbers]
    plain = hash_rows(np.nan_to_num(np.column_stack([*others, data.labels.astype(float)])))
    shares, colours = data.counts / data.counts.sum(), {}
    for name, number in numbers.items():
        sizes = np.column_stack([np.bincount(number, shares), np.bincount(number, shares * data.labels)])
        colours[name] = hash_rows(sizes.astype(float).round(10))
    for _ in range(2):
        rows = plain
        for name, number in numbers.items():
            rows = scramble(rows ^ colours[name][number])
        for name, number in numbers.items():
            colours[name][:] = np.iinfo(np.uint64).max
            np.minimum.at(colours[name], number, rows)
    return colours
