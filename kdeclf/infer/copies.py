"""This file tells natural repeats from pasted copies.

Both are equal rows. Natural repeats are separate observations that happen to have the same values. Pasted copies are
one observation that is in the table several times.

Leave-one-out that leaves a row's copies in rewards memorising and drives the bandwidth to zero. But in a
table of a few categories every row recurs, and holding all copies out would hide every combination from training.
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
"""A row's repeats are natural only if independent columns would give at least this many equal rows on average.
"""
COARSE = 20
"""A numeric column with no more values than this repeats as a category does."""
CROWDED = 0.25
"""A row may well land on an equal one by chance if this share of the combinations as likely as it are taken."""


def pasted_together(points: Floats, labels: Ints, counts: Floats, levels: Ints) -> Floats:
    """Return for each row how many of its copies are held out together, or infinity if all of them are.

    `points` is rows x coordinates, and `levels` has each coordinate's number of levels, or 0 for a number.
    Below, the repeats of a yes-or-no column are natural, while those of three exact measurements were pasted.

    >>> labels = np.zeros(100, int)
    >>> answers = np.repeat([[0.0], [1.0]], [63, 37], axis=0)
    >>> set(pasted_together(answers, labels, np.ones(100), np.array([2])).tolist())
    {1.0}
    >>> measurements = np.random.default_rng(0).normal(size=(50, 3)).repeat(2, axis=0)
    >>> set(pasted_together(measurements, labels, np.ones(100), np.zeros(3, int)).tolist())
    {inf}
    """
    sample, place = Sample.merged(points, labels, observations(counts), levels)
    if sample.counts.max() == 1:
        return np.full(len(labels), np.inf)
    # How many times the whole table may have been pasted in.
    factor = int(np.gcd.reduce(sample.counts.astype(np.int64)))
    natural = _natural(sample, factor)
    # A designed experiment repeats each combination equally by intent, not by pasting.
    if natural.mean() > 0.75 and len(np.unique(sample.counts)) < 8:
        factor = 1
        natural = _natural(sample, factor)
    return np.where(natural, float(factor), np.inf)[place]


def copies_finding(rows: Rows) -> list[Finding]:
    """Return a finding if the rows hold copies that are held out together. `rows.together` must be set."""
    pasted = np.isinf(np.asarray(rows.together))
    repeated = len(np.unique(rows.exact_keys[pasted])) < pasted.sum() or (observations(rows.counts)[pasted] > 1).any()
    finding = Finding(COPIES, None, "exact", "rows recur more often than chance allows", NO_GROUPS)
    return [finding] if repeated else []


def distinct_sample(
    points: Floats, labels: Ints, counts: Floats, levels: Ints, together: Floats, groups: Ints | None = None
) -> tuple[Sample, Ints]:
    """Return a sample of the distinct rows, and each given row's position in it.

    It is `Sample.merged`, with `held` set to how much of each distinct row's count is held out at once.
    """
    sample, place = Sample.merged(points, labels, counts, levels, groups)
    copies = np.bincount(place, observations(counts))
    most_together = np.zeros(len(sample))
    np.maximum.at(most_together, place, together)
    held = np.where(most_together >= copies, sample.counts, most_together * (sample.counts / copies))
    return replace(sample, held=held), place


def _natural(sample: Sample, factor: int) -> Mask:
    """Return which distinct rows chance could have repeated, if the whole table was pasted in `factor` times."""
    log_expected = np.full(len(sample), np.log(sample.counts.sum() / factor))
    for column in range(sample.width):
        log_expected += log(_chance_of_value(sample.points[:, column], sample.counts, int(sample.levels[column])))
    possible: Mask = log_expected >= math.log(BY_CHANCE)
    if all(len(np.unique(column)) <= COARSE for column in sample.points.T[sample.numeric]):
        return possible
    # Measurements can coincide, but not dozens of times over while most combinations like theirs stay empty.
    expected = np.exp(log_expected)
    copies = sample.counts / factor
    crowded = expected * len(sample) / copies.sum() >= CROWDED
    possible &= crowded | (copies <= 1 + 2 * expected + 2 * np.sqrt(expected))
    return possible


def _chance_of_value(values: Floats, counts: Floats, levels: int) -> Floats:
    """Return for each row the chance that another row has its value in this column."""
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
