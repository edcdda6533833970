"""A fence says how far beyond its training range a value must lie to make a row novel by itself.

Each tail is taken as exponential, with the scale s of its outermost values. A new value then passes the extreme of m
values by t s with probability exp(-t) / (m + 1), and t is set so that all the columns together raise FALSE_ALARMS. The
tail of a column of one sign is measured in logarithms, in which a wrong unit of measure is a long way even toward zero.
"""

import math

import numpy as np

from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints

FALSE_ALARMS = 0.002
TAIL = 20
"""A tail's scale is measured on at most this many distinct values."""
FARTHEST = 1e101
"""A coordinate that has no fences gets them this far out."""


def fit_fences(sample: Sample, coordinates: Ints, rows: float) -> Floats:
    """Return 2 x all coordinates of lower and upper fences. Only the numeric ones among `coordinates` are fenced.

    `rows` is the number of independent training rows.
    """
    fences = np.outer([-FARTHEST, FARTHEST], np.ones(sample.width))
    numeric = coordinates[sample.numeric[coordinates]]
    reach = max(1.0, math.log(2 * max(1, len(numeric)) / (FALSE_ALARMS * (rows + 1))))
    for column in numeric.tolist():
        values = np.unique(sample.points[:, column])
        if len(values) > 1:
            fences[:, column] = -_upper_fence(-values[::-1], reach), _upper_fence(values, reach)
    return fences.clip(-FARTHEST, FARTHEST)


def _upper_fence(values: Floats, reach: float) -> float:
    """Return the fence that lies `reach` tail scales above these distinct values, which are in increasing order."""
    tail = values[-max(2, min(TAIL, len(values) // 4)) :]
    if values[0] * np.sign(values[-1]) <= 0:
        return float(tail[-1] + reach * (tail[1:] - tail[0]).mean())
    logs = np.log(np.abs(tail))
    return float(tail[-1] * np.exp(np.clip(reach * (logs[1:] - logs[0]).mean(), -200, 200)))
