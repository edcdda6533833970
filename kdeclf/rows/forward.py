"""Holding rows out as later rows will be: each stretch of time is tested on its past alone."""

import numpy as np

from kdeclf.numerics.arrays import Mask
from kdeclf.rows.rows import Rows
from kdeclf.rows.split import Fold
from kdeclf.rows.units import by_groups, first_arrivals, stretches

FEWEST_TIMES = 6
"""Fewer distinct times, such as the starts of quarters, cannot be cut into stretches."""
FEWEST_TIMES_WITH_KEY = 4
"""Four quarters can show whether a customer's past says something of the next one."""
FEWEST_ROWS = 150
FEWEST_DAYS = 7
"""A smaller table, or a shorter period, says too little of later rows."""
LEAST_PAST = 1 / 3
"""The least share of the rows for the last fold to train on. It has less where all groups span the whole period."""


def forward_folds(rows: Rows, count: int, gap: float = 0.0) -> list[Fold]:
    """Folds that each test a stretch on all that came `gap` before it. They are fewer if the times are too few."""
    stretch = stretches(first_arrivals(rows), rows.counts, count + 1)
    folds = []
    for number in range(1, stretch.max() + 1):
        tested = stretch == number
        # A group that began earlier may have later rows, which are the future too.
        folds.append(Fold(rows.counts * _before(rows, tested, gap), rows.counts * tested))
    return folds


def panel_folds(rows: Rows, count: int, gap: float, seed: int) -> list[Fold]:
    """Forward folds for groups that span the period. Each tests some groups in one stretch, on the others' past."""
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
    """The rows that came more than `gap` before all the tested ones."""
    times = np.asarray(rows.arrivals)
    start = float(times[tested].min())
    # A row just at the gap's edge is out, however it rounds.
    end_of_past = start - gap - 4 * np.spacing(abs(start) + gap) if gap else start
    return np.asarray(times < end_of_past)


def shows_the_future(rows: Rows, folds: list[Fold], in_days: bool, has_key: bool = False) -> bool:
    """Whether the period is long enough for these folds to tell anything of a later one."""
    times = np.unique(np.asarray(rows.arrivals))
    brief = in_days and np.ptp(times) < FEWEST_DAYS
    fewest = FEWEST_TIMES_WITH_KEY if has_key else FEWEST_TIMES
    if brief or len(times) < fewest or len(np.unique(np.asarray(rows.fingerprints))) < FEWEST_ROWS:
        return False
    return bool(folds) and folds[-1].trained.sum() >= LEAST_PAST * rows.counts.sum()
