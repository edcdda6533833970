"""Telling natural repeats from pasted ones.

Leave-one-out that leaves a row's copies in rewards memorising and drives the bandwidth to zero. But in a
table of a few categories every row recurs, and holding all copies out would hide each cell from itself.
So a row's copies go out together unless chance could have made them.
"""

import math
from dataclasses import replace

import numpy as np

from kdeclf.columns.column import OPEN_ENDED
from kdeclf.columns.words import are_stock_phrases
from kdeclf.densities.sample import Sample
from kdeclf.infer.finding import COPIES, NO_GROUPS, Finding
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.probability import log
from kdeclf.rows.rows import Rows, observations

BY_CHANCE = 0.05
"""A row is expected this often or more, were its columns independent, if its repeats are natural."""
COARSE = 20
"""A numeric column with no more values than this repeats as a category does."""
CROWDED = 0.25
"""Distinct rows per cell as likely as this one, from which a new row may well land on an old one."""


def pasted_together(points: Floats, labels: Ints, counts: Floats, levels: Ints) -> Floats:
    """For each row, how many of its copies are held out as one. Infinite for all of them."""
    sample, place = Sample.merged(points, labels, observations(counts), levels)
    if sample.counts.max() == 1:
        return np.full(len(labels), np.inf)
    # How many times the whole table may have been pasted in.
    factor = int(np.gcd.reduce(sample.counts.astype(np.int64)))
    natural = _natural(sample, factor)
    # A designed experiment has equal cells by intent, not by pasting.
    if natural.mean() > 0.75 and len(np.unique(sample.counts)) < 8:
        factor, natural = 1, _natural(sample, 1)
    return np.where(natural, float(factor), np.inf)[place]


def copies_finding(rows: Rows) -> list[Finding]:
    """A finding if these examined rows hold copies that are held out together."""
    pasted = np.isinf(np.asarray(rows.together))
    repeated = len(np.unique(rows.exact_keys[pasted])) < pasted.sum() or (observations(rows.counts)[pasted] > 1).any()
    finding = Finding(COPIES, None, "exact", "rows recur more often than chance allows", NO_GROUPS)
    return [finding] if repeated else []


def distinct_sample(
    points: Floats, labels: Ints, counts: Floats, levels: Ints, together: Floats, groups: Ints | None = None
) -> tuple[Sample, Ints]:
    """`Sample.merged`, with `held` set."""
    sample, place = Sample.merged(points, labels, counts, levels, groups)
    copies, most = np.bincount(place, observations(counts)), np.zeros(len(sample))
    np.maximum.at(most, place, together)
    held = np.where(most >= copies, sample.counts, most * (sample.counts / copies))
    return replace(sample, held=held), place


def _natural(sample: Sample, factor: int) -> Mask:
    chance = np.full(len(sample), np.log(sample.counts.sum() / factor))
    for column in range(sample.width):
        chance += log(_chance_of_value(sample.points[:, column], sample.counts, int(sample.levels[column])))
    possible: Mask = chance >= math.log(BY_CHANCE)
    if all(len(np.unique(column)) <= COARSE for column in sample.points.T[sample.numeric]):
        return possible
    # Measurements can coincide, but not dozens of times over while most cells like theirs stay empty.
    expected, copies = np.exp(chance), sample.counts / factor
    crowded = expected * len(sample) / copies.sum() >= CROWDED
    possible &= crowded | (copies <= 1 + 2 * expected + 2 * np.sqrt(expected))
    return possible


def _chance_of_value(values: Floats, counts: Floats, levels: int) -> Floats:
    distinct, which = np.unique(values, return_inverse=True)
    shares: Floats = np.bincount(which, counts) / counts.sum()
    if levels == OPEN_ENDED:
        stock = are_stock_phrases(shares[which] * counts.sum(), float(counts.sum()))
        return np.where(stock, shares[which], (shares[which] - counts / counts.sum()).clip(0))
    if levels or len(distinct) < 3:
        return shares[which]
    # On a sparsely filled grid a value's own rows say nothing of how likely it is to be hit again.
    steps = np.diff(distinct)
    room = np.minimum(np.append(steps, np.inf), np.append(np.inf, steps))
    filled = steps.min() / np.maximum(room, np.median(steps))
    chance: Floats = np.maximum(shares[which] - counts / counts.sum(), (shares * filled)[which])
    return chance
