"""Which parts of a time are related to anything in the table. A kernel pays for every coordinate of pure noise.

A part (elapsed time, or one cycle) stays if any of three tests rejects chance:

    its stretches differ in their classes          Pearson's chi-squared
    it correlates with another column              such a part can matter through that column
    its correlation with some coordinate differs by class
"""

import math

import numpy as np

from kdeclf.columns.column import Feature
from kdeclf.columns.grams import incidence
from kdeclf.columns.schema import Schema
from kdeclf.densities.embedding import embed, owners
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Mask
from kdeclf.tables.batch import Batch
from kdeclf.training.plan.validation import stratified

FALSE_ALARMS = 0.003
"""For each test of each part."""
MOST_ROWS = 20_000
STRETCHES = 12
REVERSAL = 3.5
"""Standard errors, each way. Chance gives both about once in ten million tries."""
MOST_MARKERS = 8


def screened(schema: Schema, sample: Sample) -> Schema:
    schema = schema.with_columns(feature.with_idle(()) for feature in schema.features)
    if not (parted := [(feature, places) for feature, places in schema.placed if feature.parts]):
        return schema
    rows = stratified(sample.labels, min(MOST_ROWS, max(500, 2**23 // sample.width)), None)[0]
    seen, classes = schema.predictive, np.equal(sample.labels[rows, None], np.argsort(-sample.totals)[:32])
    points = _standardised(embed(sample.points[rows][:, seen], sample.levels[seen]))
    sources = seen[owners(sample.levels[seen])]
    changed = []
    for feature, places in parted:
        others, idle = points[:, ~np.isin(sources, places)], []
        for number, part in enumerate(feature.parts):
            own = points[:, np.isin(sources, places[part])]
            tests = [_by_stretch(own, classes), _correlation(own, others)]
            tests += [len(classes.T) * _correlation(own * (c - c.mean())[:, None], points) for c in classes.T]
            idle += [number] * (min(tests) > FALSE_ALARMS)
        changed.append(feature.with_idle(tuple(idle)))
    return schema.with_columns(changed)


def with_markers(schema: Schema, sample: Sample, batch: Batch) -> list[Feature]:
    """The texts with words that favour a class on one side of another column, and count against it on the other.

    Such a word's log odds cancel out, so the members must see the word itself.
    """
    rows, found = stratified(sample.labels, 4000, None)[0], []
    classes = np.equal(sample.labels[rows, None], np.argsort(-sample.totals)[:8])
    for feature, places in schema.placed:
        if not (feature.words and len(seen := np.setdiff1d(schema.predictive, places)[:50])):
            continue
        others, cells = embed(sample.points[rows][:, seen], sample.levels[seen])[:, :100], batch.text(feature.name)
        tokens, held = incidence(
            [feature.tokens(cells.at(row), batch.origin.numerals) for row in np.asarray(sample.origins)[rows]]
        )
        common = np.lexsort([np.array(tokens), -held.sum(axis=0)])[:200]
        present, merit = held[:, common].toarray().astype(float), np.zeros(len(common))
        for side in (others > others.mean(axis=0)).T:
            if min(side.sum(), (~side).sum()) >= 20:
                high, low = (_association(present[part], classes[part]) for part in (side, ~side))
                merit = np.maximum(merit, (np.minimum(abs(high), abs(low)) * (high * low < 0)).max(axis=1))
        if best := [tokens[common[j]] for j in np.argsort(-merit.round(6), kind="stable") if merit[j] > REVERSAL]:
            found.append(feature.with_markers(tuple(best[:MOST_MARKERS])))
    return found


def _association(present: Floats, classes: Mask) -> Floats:
    """Words x classes of z-scores. A pair that is expected in hardly any row gets none."""
    variances = len(present) * np.outer(present.var(axis=0), classes.var(axis=0))
    return np.asarray(present.T @ (classes - classes.mean(axis=0)) / np.sqrt(variances.clip(1)) * (variances >= 1))


def _standardised(points: Floats) -> Floats:
    """Clipped, so that one wild value cannot make a correlation."""
    centred = points - points.mean(axis=0)
    centred = (centred / centred.std(axis=0).clip(1e-150)).clip(-3, 3)
    result: Floats = centred - centred.mean(axis=0)
    return result


def _correlation(own: Floats, others: Floats) -> float:
    """The least two-sided p-value of a zero mean product, times the number tried."""
    if not others.size:
        return 1.0
    z = np.abs(own.T @ others) / np.sqrt(np.square(own).T @ np.square(others)).clip(1e-150)
    return int(z.size) * math.erfc(float(z.max()) / math.sqrt(2))


def _by_stretch(own: Floats, classes: Mask) -> float:
    from scipy.special import chdtrc

    position = own[:, 0] if own.shape[1] == 1 else np.arctan2(own[:, 1], own[:, 0])
    least = 1.0
    for count in (3, STRETCHES):
        edges = np.quantile(position, np.linspace(0, 1, count + 1)[1:-1], method="lower")
        stretch = np.unique(edges.searchsorted(position), return_inverse=True)[1]
        joint = np.eye(stretch.max() + 1)[stretch].T @ classes
        expected = np.outer(joint.sum(axis=1), joint.sum(axis=0) / joint.sum()).clip(0.5)
        freedom = (len(joint) - 1) * (joint.shape[1] - 1)
        least = min(least, float(chdtrc(freedom, (np.square(joint - expected) / expected).sum())) if freedom else 1.0)
    return least
