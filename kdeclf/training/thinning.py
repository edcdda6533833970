"""Keeping a sample of a very long table's cases, so that a model can go on learning in bounded memory.

A row's draw comes from its id, or else its line and numbers, so a table that is given again offers the same rows.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from kdeclf.columns.cases import Cases
from kdeclf.columns.ids import id_key
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.hashing import hash_rows

MOST_CASES = 250_000
RARE = 0.1
"""No class gets fewer rows than this share of an equal part of a sample, unless it has fewer."""


def draws_of(cases: Cases) -> Floats:
    if cases.ids is not None:
        return np.asarray(pd.util.hash_array(cases.ids.map(id_key, object)) / 2.0**64)
    numbers = [cells for cells in cases.cells.values() if isinstance(cells, np.ndarray)][:3]
    return hash_rows(np.nan_to_num(np.column_stack([cases.lines, *numbers]).astype(float))) / 2.0**64


def rates_of(cases: Cases, classes: int) -> Floats:
    """For each class, the share of its rows that are kept. A class with few cases has lost none."""
    rates = np.zeros(classes)
    np.maximum.at(rates, cases.labels, 1 if cases.draws is None else cases.draws)
    return np.where(np.bincount(cases.labels, minlength=classes) < RARE * MOST_CASES / classes / 10, 1, rates)


def thinned(cases: Cases) -> Cases:
    if len(cases) <= MOST_CASES:
        return cases
    draws = draws_of(cases) if cases.draws is None else cases.draws
    rows = np.bincount(cases.labels) / rates_of(cases, int(cases.labels.max()) + 1)
    rates = np.maximum(MOST_CASES / rows.sum(), RARE * MOST_CASES / len(rows) / rows)
    return replace(cases, draws=draws).take(np.flatnonzero(draws <= rates[cases.labels]))
