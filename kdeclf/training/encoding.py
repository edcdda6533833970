"""The training matrix, with the parts of a schema that are learned from the labels.

Text and codes become per-class log odds. Each training row takes them from the other folds, so its own
label never reaches its own coordinates; a scored row takes them from all the training rows.
"""

from dataclasses import replace

import numpy as np

from kdeclf.columns.column import Folds
from kdeclf.columns.dataset import Dataset, filled
from kdeclf.columns.schema import Schema
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Ints
from kdeclf.numerics.hashing import hash_rows
from kdeclf.training.levels import with_levels_in_order
from kdeclf.training.maps.text import with_text_map
from kdeclf.training.screening import screened
from kdeclf.training.splitting.copies import distinct_sample
from kdeclf.training.splitting.inner import TOKEN_FOLDS, inner_groups
from kdeclf.training.splitting.splitters import GroupSplitter, RowSplitter


def settled_schema(data: Dataset, auto: bool) -> Schema:
    schema = data.learn_schema(auto)
    return with_levels_in_order(schema, data) if auto else schema


def encode_training(data: Dataset, auto: bool, seed: int) -> tuple[Schema, Sample]:
    """The schema, and the distinct training rows in its coordinates."""
    schema, sample = _encoded(settled_schema(data, auto), data, seed, decide=True)
    if not auto:
        return schema, sample
    # Groups that the user did not name are copies, which would make noise look informative.
    named = data.choices.names("group", "time")
    once = sample if named or sample.groups is None else sample.rows(np.sort(np.unique(sample.groups, True)[1]))
    return _in_order(screened(schema, once), sample)


def encode_with(
    schema: Schema, data: Dataset, seed: int, auto: bool, dealt: Ints | None = None
) -> tuple[Schema, Sample]:
    """As `encode_training`, for a fitted schema and any rows of its classes. Counts anew, and decides nothing.

    `dealt` holds the fold that each row had before, or -1.
    """
    schema, sample = _encoded(schema, data, seed, False, dealt)
    return _in_order(schema, sample) if auto else (schema, sample)


def encode_mapped(schema: Schema, data: Dataset, sample: Sample, seed: int) -> tuple[Schema, Sample]:
    """The same rows, once a text map has been learned from them."""
    mapped = with_text_map(schema, data, sample, seed)
    return (schema, sample) if mapped is schema else encode_with(mapped, data, seed, True)


def _encoded(
    schema: Schema, data: Dataset, seed: int, decide: bool, dealt: Ints | None = None
) -> tuple[Schema, Sample]:
    groups = inner_groups(data, schema, seed)
    if not schema.supervised:
        sample, place = distinct_sample(data.identities(schema)[0], data.labels, data.counts, schema.levels, groups)
        return schema, replace(sample, origins=np.unique(place, return_index=True)[1])
    identities, levels = data.identities(schema)
    splitter = RowSplitter(data, identities, levels, seed) if groups is None else GroupSplitter(data, groups)
    held = [splitter.held_out(fold, TOKEN_FOLDS) for fold in range(TOKEN_FOLDS)]
    if dealt is not None:
        # A copy of a row, or a new row of a group, joins the others.
        units = splitter.units if isinstance(splitter, RowSplitter) else splitter.groups
        np.maximum.at(by_unit := np.full(units.max() + 1, -1), units, dealt)
        dealt = np.where(dealt < 0, by_unit[units], dealt)
        stays = (dealt >= 0) & (np.count_nonzero(held, axis=0) == 1)
        held = [np.where(stays, data.counts * (dealt == fold), each) for fold, each in enumerate(held)]
    folds = Folds(data.labels, data.counts, data.priors, held)
    (schema, matrix), (rows, counts) = schema.cross_fitted(data.batch, folds, decide), folds.stacked()
    matrix, groups = filled(matrix, counts, schema.levels), None if groups is None else groups[rows]
    sample, place = distinct_sample(matrix, data.labels[rows], counts, schema.levels, groups)
    # Of the rows that became one, the cells alone choose the origin.
    order = np.lexsort([hash_rows(identities)[rows], place])
    first = order[np.unique(place[order], return_index=True)[1]]
    return schema, replace(sample, origins=rows[first], folds=np.nonzero(held)[0][first].astype(np.int16))


def _in_order(schema: Schema, sample: Sample) -> tuple[Schema, Sample]:
    """Folds follow the rows' order, which a coordinate that no member sees must not stir."""
    if len(schema.predictive) < sample.width:
        sample = sample.rows(np.lexsort([hash_rows(sample.points[:, schema.predictive]), sample.labels]))
    return schema, sample
