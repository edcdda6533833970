"""This file measures whether a column's values rise or fall with the order of the rows."""

import math

import numpy as np
import pandas as pd

from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.rows.rows import Rows
from kdeclf.tables.cells import Cells, TextColumn

IN_ORDER = 0.9
"""Values follow the order of the rows if this share of their steps goes one way."""
LEAST_Z = 4.0
"""The steps that go one way must outnumber the others by this many standard errors."""


def orderliness(values: Floats, within: Floats | None = None) -> float:
    """Return the share of the steps between rows that go the commoner way, or zero if chance could explain it.

    Steps are taken to the next row, to the fourth next, to the sixteenth and so on, and the best share counts. Short
    steps show a file that is sorted within each customer, and long steps show one that is only roughly sorted.
    With `within`, a step counts only between rows that are equal in it.

    >>> orderliness(np.arange(40.0)), orderliness(np.arange(40.0) % 2)
    (1.0, 0.0)
    """
    known = np.isfinite(values)
    values = values[known]
    parts = np.zeros(len(values)) if within is None else within[known]
    best = 0.0
    lag = 1
    while 4 * lag <= len(values):
        steps = (values[lag:] - values[:-lag])[parts[lag:] == parts[:-lag]]
        rises = int((steps > 0).sum())
        falls = int((steps < 0).sum())
        if abs(rises - falls) > LEAST_Z * math.sqrt(rises + falls):
            best = max(best, max(rises, falls) / (rises + falls))
        lag *= 4
    return best


def follows_order(values: Floats, within: Floats | None = None) -> bool:
    """Return whether the values rise or fall with the order of the rows."""
    return orderliness(values, within) >= IN_ORDER


def sort_values(values: Cells) -> Floats | Ints:
    """Return numbers as they are, and any other cells numbered in the order in which their values first come."""
    if isinstance(values, np.ndarray):
        return values
    return pd.factorize(values.codes)[0] if isinstance(values, TextColumn) else np.empty(0)


def goes_one_way(values: Floats | Ints, rows: Rows, share: float) -> bool:
    """Return whether this share of the steps from one row to the next go the same way.

    A step between rows of different classes is left out, unless the classes take turns.
    """
    if not len(values):
        return False
    steps = np.diff(values)
    within_class = (np.diff(rows.labels) == 0)[steps != 0]
    steps = steps[steps != 0]
    take_turns = within_class.sum() < len(steps) * np.square(rows.priors).sum() / 2
    if not take_turns:
        steps = steps[within_class]
    rising = np.count_nonzero(steps > 0)
    falling = np.count_nonzero(steps < 0)
    return bool(max(rising, falling) >= share * (rising + falling))
