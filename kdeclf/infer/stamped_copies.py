"""Copies of a row that differ only in a time, a text or a code that says nothing, such as when each was exported."""

import numpy as np

from kdeclf.columns.column import Feature
from kdeclf.columns.numbers import Quantity
from kdeclf.columns.schema import Schema, identities
from kdeclf.columns.timestamps import Cyclic
from kdeclf.columns.tokens import TokenFeature
from kdeclf.densities.sample import Sample
from kdeclf.infer.copies import COARSE, distinct_sample, pasted_together
from kdeclf.numerics.arrays import Ints, Mask
from kdeclf.numerics.hashing import Hashes, hash_rows
from kdeclf.rows.rows import Rows

FEWEST, LEAST_SHARE = 5, 0.05
"""Fewer copies than this in every class are not worth giving up leave-one-out for."""
MENU, MENU_SHARE = 100, 0.1
"""Distinct rows that are fewer than this, or than this share of all, are a menu whose items recur in earnest."""


def stamped_copies(data: Rows, schema: Schema) -> Hashes | None:
    """A key for each row that its copies share, if there are such copies."""
    basic = [
        feature
        for feature in schema.features
        if not (isinstance(feature, Cyclic | TokenFeature) or _is_unix_time(feature, data))
    ]
    basic = basic or [feature for feature in schema.features if isinstance(feature, TokenFeature)]
    fine = [feature for feature in basic if _is_fine(feature, data)]
    basic = fine if 1 < len(fine) < len(basic) and _unmistakable(_pasted(data, fine)[0]) else basic
    if len(basic) in (0, len(schema.features)):
        return None
    sample, place, pasted = _pasted(data, basic)
    if not _many(data.labels[pasted], data):
        return None
    unmistakable = _unmistakable(sample)
    if not unmistakable and len(sample) < max(MENU, MENU_SHARE * len(place)):
        return None
    own = data.exact_keys
    distinct = np.unique(own, return_index=True)[1]
    keys = np.where(pasted, hash_rows(np.column_stack([sample.points, sample.labels]))[place], own)
    extra = np.delete(distinct, np.unique(keys[distinct], return_index=True)[1])
    return keys if _many(data.labels[extra], data) else None


def _is_fine(feature: Feature, data: Rows) -> bool:
    """Numbers of which none is common, as a zero or a blank may be."""
    values = np.asarray(data.columns[feature.name]) if isinstance(feature, Quantity) else None
    return values is not None and np.unique(values, return_counts=True)[1].max() <= LEAST_SHARE * len(values)


def _is_unix_time(feature: Feature, data: Rows) -> bool:
    """In seconds or milliseconds, from 2001 to 2065."""
    values = np.asarray(data.columns[feature.name])[:100] if isinstance(feature, Quantity) else None
    return values is not None and any(((unit <= values) & (values < 3 * unit)).all() for unit in (1e9, 1e12))


def _pasted(data: Rows, features: list[Feature]) -> tuple[Sample, Ints, Mask]:
    """The distinct rows on these features, each row's place among them, and whether it has pasted copies."""
    points, levels = identities(features, data)
    together = pasted_together(points, data.labels, data.counts, levels)
    sample, place = distinct_sample(points, data.labels, data.counts, levels, together)
    return sample, place, ((sample.held == sample.counts) & (np.bincount(place) > 1))[place]


def _many(labels: Ints, data: Rows) -> bool:
    sizes = np.bincount(data.labels)
    return bool((np.bincount(labels, minlength=len(sizes)) >= np.maximum(FEWEST, LEAST_SHARE * sizes)).any())


def _unmistakable(sample: Sample) -> bool:
    """Rows that agree in several fine measurements, and then always in label, are copies whatever else differs."""
    fine = sum(len(np.unique(values)) > max(COARSE, len(sample) / 4) for values in sample.points.T[sample.numeric])
    return fine > 1 and len(np.unique(hash_rows(sample.points))) == len(sample)
