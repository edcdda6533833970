"""Which parts of a time are related to anything in the table. A kernel pays for every coordinate of pure noise.

A part (elapsed time, or one cycle) stays if any of three tests rejects chance:

    its stretches differ in their classes          Pearson's chi-squared
    it correlates with another column              such a part can matter through that column
    its correlation with some coordinate differs by class
"""

import math
from dataclasses import replace

import numpy as np

from kdeclf.columns.grams import incidence
from kdeclf.columns.schema import Schema
from kdeclf.columns.text import Text
from kdeclf.columns.timestamps import Cyclic
from kdeclf.densities.embedding import embed, owners
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Mask
from kdeclf.numerics.probability import chi_square_tail
from kdeclf.rows.rows import Rows
from kdeclf.rows.split import stratified
from kdeclf.tables.cells import as_text

FALSE_ALARMS = 0.003
"""For each test of each part."""
MOST_ROWS = 20_000
STRETCHES = 12
REVERSAL = 3.5
"""Standard errors, each way. Chance gives both about once in ten million tries."""
MOST_MARKERS = 8


def screened(schema: Schema, sample: Sample) -> Schema:
    """The schema with those parts of its times marked as idle that pass none of the tests."""
    times = [(feature, places) for feature, places in schema.placed if isinstance(feature, Cyclic)]
    if not times:
        return schema
    rows = stratified(sample.labels, min(MOST_ROWS, max(500, 2**23 // sample.width)), None)[0]
    classes = np.equal(sample.labels[rows, None], np.argsort(-sample.totals)[:32])
    seen = schema.predictive
    points = _standardised(embed(sample.points[rows][:, seen], sample.levels[seen]))
    sources = seen[owners(sample.levels[seen])]
    changed = []
    for feature, places in times:
        others = points[:, ~np.isin(sources, places)]
        parts = (points[:, np.isin(sources, places[part])] for part in feature.parts)
        idle = (number for number, part in enumerate(parts) if not _is_related(part, others, points, classes))
        changed.append(replace(feature, idle=tuple(idle)))
    return schema.with_columns(changed)


def _is_related(part: Floats, others: Floats, points: Floats, classes: Mask) -> bool:
    if min(_by_stretch(part, classes), _correlation(part, others)) <= FALSE_ALARMS:
        return True
    by_class = (_correlation(part * (member - member.mean())[:, None], points) for member in classes.T)
    return any(len(classes.T) * chance <= FALSE_ALARMS for chance in by_class)


def find_markers(schema: Schema, sample: Sample, rows: Rows) -> list[Text]:
    """The texts with words that favour a class on one side of another column, and count against it on the other.

    Such a word's log odds cancel out, so the members must see the word itself.
    """
    examined = stratified(sample.labels, 4000, None)[0]
    classes = np.equal(sample.labels[examined, None], np.argsort(-sample.totals)[:8])
    found = []
    for feature, places in schema.placed:
        seen = np.setdiff1d(schema.predictive, places)[:50] if isinstance(feature, Text) else ()
        if not (isinstance(feature, Text) and feature.words and len(seen)):
            continue
        others = embed(sample.points[examined][:, seen], sample.levels[seen])[:, :100]
        values = as_text(rows.columns[feature.name])
        cells = feature.tokens(values)
        tokens, holds = incidence([cells[code] for code in values.codes[np.asarray(sample.origins)[examined]]])
        common = np.lexsort([np.array(tokens), -holds.sum(axis=0)])[:200]
        merit = _reversals(holds[:, common].toarray().astype(float), others, classes)
        best = [tokens[common[j]] for j in np.argsort(-merit.round(6), kind="stable") if merit[j] > REVERSAL]
        if markers := tuple(word for word in best[:MOST_MARKERS] if word in feature.positions):
            found.append(replace(feature, markers=markers))
    return found


def _reversals(present: Floats, others: Floats, classes: Mask) -> Floats:
    """For each word, the most standard errors by which it favours a class on one side, and not on the other."""
    merit = np.zeros(present.shape[1])
    for side in (others > others.mean(axis=0)).T:
        if min(side.sum(), (~side).sum()) >= 20:
            high, low = (_association(present[part], classes[part]) for part in (side, ~side))
            merit = np.maximum(merit, (np.minimum(abs(high), abs(low)) * (high * low < 0)).max(axis=1))
    return merit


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
    position = own[:, 0] if own.shape[1] == 1 else np.arctan2(own[:, 1], own[:, 0])
    least = 1.0
    for count in (3, STRETCHES):
        edges = np.quantile(position, np.linspace(0, 1, count + 1)[1:-1], method="lower")
        stretch = np.unique(edges.searchsorted(position), return_inverse=True)[1]
        joint = np.eye(stretch.max() + 1)[stretch].T @ classes
        expected = np.outer(joint.sum(axis=1), joint.sum(axis=0) / joint.sum()).clip(0.5)
        freedom = (len(joint) - 1) * (joint.shape[1] - 1)
        least = min(least, chi_square_tail((np.square(joint - expected) / expected).sum(), freedom))
    return least
