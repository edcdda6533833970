"""This file tests which parts of a time, and which single words, are related to anything in the table.

A part that is pure noise is left out, since every coordinate of noise makes a kernel worse.

A part is the elapsed time, or one cycle such as the weekday. It stays if any of these tests rejects chance:

1. The classes' shares differ between ranges of the part's values, by Pearson's chi-squared.
2. The part correlates with a coordinate of another column, and so may matter through that column.
3. The part's correlation with some coordinate is different in one class than in the other classes.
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
"""This is the chance that each test of each part finds a relation where there is none."""
MOST_ROWS = 20_000
STRETCHES = 12
REVERSAL = 3.5
"""This is the z-score that a word must exceed twice to be a marker, as `find_markers` defines one.

The word must favour a class on one side of another column's mean, and count against that class on the other side.
Chance gives both about once in ten million tries.
"""
MOST_MARKERS = 8


def screened(schema: Schema, sample: Sample) -> Schema:
    """Return the schema in which the parts of its times that pass none of the tests are marked as idle."""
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
    """Return whether a part of a time passes any of the three tests.

    `part`, the `others` columns and all the `points` are rows x standardised coordinates. `classes` is rows x classes.

    >>> noise = _standardised(np.arange(120.0)[:, None] % 2)
    >>> trend = _standardised(np.arange(120.0)[:, None])
    >>> classes = np.eye(2, dtype=bool)[np.arange(120) // 60]
    >>> _is_related(trend, noise, np.hstack([trend, noise]), classes)
    True
    >>> _is_related(noise, trend, np.hstack([trend, noise]), classes)
    False
    """
    if min(_by_stretch(part, classes), _correlation(part, others)) <= FALSE_ALARMS:
        return True
    by_class = (_correlation(part * (member - member.mean())[:, None], points) for member in classes.T)
    return any(len(classes.T) * chance <= FALSE_ALARMS for chance in by_class)


def find_markers(schema: Schema, sample: Sample, rows: Rows) -> list[Text]:
    """Return the text features that have markers, with those markers set.

    A marker is a word that favours a class where another column is high and counts against it where that is low, or the
    reverse.

    Over all rows a marker's log odds cancel out, so the members must see the word itself.
    """
    examined = stratified(sample.labels, 4000, None)[0]
    classes = np.equal(sample.labels[examined, None], np.argsort(-sample.totals)[:8])
    marked = []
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
            marked.append(replace(feature, markers=markers))
    return marked


def _reversals(present: Floats, others: Floats, classes: Mask) -> Floats:
    """Return for each word how strongly its link to a class reverses between the two sides of another column's mean.

    The strength is the z-score on the weaker side, for the column and the class that make it largest.

    `present` is rows x words, `others` is rows x coordinates, and `classes` is rows x classes.

    >>> word = np.tile([[1.0], [0.0]], (50, 1))
    >>> side = np.repeat([[0.0], [1.0]], 50, axis=0)
    >>> _reversals(word, side, np.hstack([word == side, word != side])).round(1).tolist()
    [7.1]
    """
    merit = np.zeros(present.shape[1])
    for side in (others > others.mean(axis=0)).T:
        if min(side.sum(), (~side).sum()) >= 20:
            high, low = (_association(present[part], classes[part]) for part in (side, ~side))
            merit = np.maximum(merit, (np.minimum(abs(high), abs(low)) * (high * low < 0)).max(axis=1))
    return merit


def _association(present: Floats, classes: Mask) -> Floats:
    """Return words x classes of z-scores. A pair that is expected in hardly any row gets zero."""
    variances = len(present) * np.outer(present.var(axis=0), classes.var(axis=0))
    return np.asarray(present.T @ (classes - classes.mean(axis=0)) / np.sqrt(variances.clip(1)) * (variances >= 1))


def _standardised(points: Floats) -> Floats:
    """Return the points centred, scaled and clipped, so that one wild value cannot make a correlation."""
    centred = points - points.mean(axis=0)
    centred = (centred / centred.std(axis=0).clip(1e-150)).clip(-3, 3)
    result: Floats = centred - centred.mean(axis=0)
    return result


def _correlation(part: Floats, others: Floats) -> float:
    """Return a p-value for the hypothesis that no coordinate of `part` correlates with any coordinate of `others`.

    Each pair of coordinates gets a two-sided test. The result is the smallest p-value times the number of pairs.
    """
    if not others.size:
        return 1.0
    z = np.abs(part.T @ others) / np.sqrt(np.square(part).T @ np.square(others)).clip(1e-150)
    return int(z.size) * math.erfc(float(z.max()) / math.sqrt(2))


def _by_stretch(part: Floats, classes: Mask) -> float:
    """Return a p-value for the hypothesis that the classes have the same shares in every range of the part's values.

    The values are cut at quantiles, once into 3 ranges and once into STRETCHES. The smaller p-value is returned.
    """
    position = part[:, 0] if part.shape[1] == 1 else np.arctan2(part[:, 1], part[:, 0])
    least = 1.0
    for count in (3, STRETCHES):
        edges = np.quantile(position, np.linspace(0, 1, count + 1)[1:-1], method="lower")
        stretch = np.unique(edges.searchsorted(position), return_inverse=True)[1]
        joint = np.eye(stretch.max() + 1)[stretch].T @ classes
        expected = np.outer(joint.sum(axis=1), joint.sum(axis=0) / joint.sum()).clip(0.5)
        freedom = (len(joint) - 1) * (joint.shape[1] - 1)
        least = min(least, chi_square_tail((np.square(joint - expected) / expected).sum(), freedom))
    return least
