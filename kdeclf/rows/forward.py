"""This file holds rows out forward in time: each stretch of time is tested after training on its past alone."""

import numpy as np

from kdeclf.numerics.arrays import Mask
from kdeclf.rows.rows import Rows
from kdeclf.rows.split import Fold
from kdeclf.rows.units import by_groups, first_arrivals, stretches

FEWEST_TIMES = 6
"""Fewer distinct times, such as the starts of quarters, cannot be cut into stretches."""
FEWEST_TIMES_WITH_KEY = 3
"""With a key, this many times will do. Three snapshots can show whether a customer's past predicts."""
FEWEST_ROWS = 150
"""A table with fewer distinct rows says too little of later rows."""
LEAST_PAST = 1 / 3
"""The last fold must train on at least this share of the rows. It has less where all groups span the period."""


def forward_folds(rows: Rows, count: int, gap: float = 0.0) -> list[Fold]:
    """Return `count` folds, or fewer if there are too few times, that each test one stretch of time.

    A fold trains on the rows that came more than `gap` before its stretch. The gap is in the clock's unit of time.
    """
    stretch = stretches(first_arrivals(rows), rows.counts, count + 1)
    folds = []
    for number in range(1, stretch.max() + 1):
        tested = stretch == number
        # A group that began earlier may have later rows, which are the future too.
        folds.append(Fold(rows.counts * _before(rows, tested, gap), rows.counts * tested))
    return folds


def panel_folds(rows: Rows, count: int, gap: float, seed: int) -> list[Fold]:
    """Return forward folds for groups that span the whole period.

    Each fold tests some groups in one stretch of time, and trains on the past of the other groups.
    """
    stretch = stretches(np.asarray(rows.arrivals), rows.counts, count + 1)
    if not stretch.any():
        return []
    fold_of_group = by_groups(rows, seed).units % count
    folds = []
    for number in range(count):
        held_out = fold_of_group == number
        period = stretch == 1 + number * stretch.max() // count
        trained = _before(rows, period, gap) & ~held_out
        if (tested := period & held_out).any():
            folds.append(Fold(rows.counts * trained, rows.counts * tested))
    return folds


def _before(rows: Rows, tested: Mask, gap: float) -> Mask:
    """Return the rows that came more than `gap` before all the tested ones."""
    times = np.asarray(rows.arrivals)
    start = float(times[tested].min())
    # A row just at the gap's edge is out, however it rounds.
    end_of_past = start - gap - 4 * np.spacing(abs(start) + gap) if gap else start
    return np.asarray(times < end_of_past)


def shows_the_future(rows: Rows, folds: list[Fold], has_key: bool = False) -> bool:
    """Return whether there are times and rows enough for these folds to tell anything of a later period."""
    times = np.unique(np.asarray(rows.arrivals))
    fewest = FEWEST_TIMES_WITH_KEY if has_key else FEWEST_TIMES
    if len(times) < fewest or len(np.unique(np.asarray(rows.fingerprints))) < FEWEST_ROWS:
        return False
    return bool(folds) and folds[-1].trained.sum() >= LEAST_PAST * rows.counts.sum()
