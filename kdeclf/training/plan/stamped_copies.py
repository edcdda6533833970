"""Copies of a row that differ only in a time, a text or a code that says nothing, such as when each was exported.

Copies make noise look informative, so those columns are tried on one row of each set of copies.
"""

import numpy as np

from kdeclf.columns.column import OPEN_ENDED, Feature, Folds
from kdeclf.columns.dataset import Dataset, filled
from kdeclf.columns.schema import Schema
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Ints, Mask
from kdeclf.numerics.hashing import Hashes, hash_rows
from kdeclf.tables.batch import Batch
from kdeclf.training.plan.copies import COARSE, distinct_sample, pasted_together
from kdeclf.training.plan.units import WORD_FOLDS, Units, labelled_keys
from kdeclf.training.screening import screened

FEWEST, LEAST_SHARE = 5, 0.05
"""Fewer copies than this in every class are not worth giving up leave-one-out for."""
MENU, MENU_SHARE = 100, 0.1
"""Distinct rows that are fewer than this, or than this share of all, are a menu whose items recur in earnest."""


def stamped_copies(data: Dataset, schema: Schema) -> Hashes | None:
    """A key for each row that its copies share, if there are such copies."""
    head = data.batch.take(np.arange(len(data.labels)) < 100)
    basic = [feature for feature in schema.features if not (feature.on_trial or _is_unix_time(feature, head))]
    basic = basic or [feature for feature in schema.features if feature.supervised]
    fine = [feature for feature in basic if _is_fine(feature, data.batch)]
    basic = fine if 1 < len(fine) < len(basic) and _unmistakable(_pasted(data, fine)[0]) else basic
    if len(basic) in (0, len(schema.features)):
        return None
    sample, place, pasted = _pasted(data, basic)
    if not _many(data.labels[pasted], data):
        return None
    unmistakable = _unmistakable(sample)
    if not unmistakable and len(sample) < max(MENU, MENU_SHARE * len(place)):
        return None
    own = labelled_keys(data)
    distinct = np.unique(own, return_index=True)[1]

    def keys_if_many() -> Hashes | None:
        keys = np.where(pasted, hash_rows(np.column_stack([sample.points, sample.labels]))[place], own)
        extra = np.delete(distinct, np.unique(keys[distinct], return_index=True)[1])
        return keys if _many(data.labels[extra], data) else None

    # Whole texts that recur are held out together, as in a table of text alone.
    if (keys := keys_if_many()) is None or unmistakable or OPEN_ENDED in sample.levels:
        return keys
    used = _informative(data, schema, distinct[np.unique(keys[distinct], return_index=True)[1]])
    sample, place, pasted = _pasted(data, used or basic)
    return keys_if_many()


def _is_fine(feature: Feature, batch: Batch) -> bool:
    """Numbers of which none is common, as a zero or a blank may be."""
    values = feature.quantities(batch)
    return values is not None and np.unique(values, return_counts=True)[1].max() <= LEAST_SHARE * len(values)


def _is_unix_time(feature: Feature, batch: Batch) -> bool:
    """In seconds or milliseconds, from 2001 to 2065."""
    values = feature.quantities(batch)
    return values is not None and any(((unit <= values) & (values < 3 * unit)).all() for unit in (1e9, 1e12))


def _pasted(data: Dataset, features: list[Feature]) -> tuple[Sample, Ints, Mask]:
    """The distinct rows on these features, each row's place among them, and whether it has pasted copies."""
    points, levels = data.identities(features)
    together = pasted_together(points, data.labels, data.counts, levels)
    sample, place = distinct_sample(points, data.labels, data.counts, levels, together)
    return sample, place, ((sample.held == sample.counts) & (np.bincount(place) > 1))[place]


def _many(labels: Ints, data: Dataset) -> bool:
    sizes = np.bincount(data.labels)
    return bool((np.bincount(labels, minlength=len(sizes)) >= np.maximum(FEWEST, LEAST_SHARE * sizes)).any())


def _unmistakable(sample: Sample) -> bool:
    """Rows that agree in several fine measurements, and then always in label, are copies whatever else differs."""
    fine = sum(len(np.unique(values)) > max(COARSE, len(sample) / 4) for values in sample.points.T[sample.numeric])
    return fine > 1 and len(np.unique(hash_rows(sample.points))) == len(sample)


def _informative(data: Dataset, schema: Schema, rows: Ints) -> list[Feature]:
    """The features that `auto` would use, given only these rows."""
    few = data.reweighted(np.bincount(rows, minlength=len(data.labels)).astype(float))
    dealt = Folds(few.labels, few.counts, few.priors, Units.of_rows(few, 0).held_out(WORD_FOLDS))
    (schema, matrix), (order, counts) = schema.cross_fitted(few.batch, dealt, True), dealt.stacked()
    sample = Sample.merged(filled(matrix, counts, schema.levels), few.labels[order], counts, schema.levels)[0]
    return [feature for feature in screened(schema, sample).features if any(feature.predictive)]
