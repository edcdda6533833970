"""This file keeps a sample of a very long table's rows, so that a model can go on learning in bounded memory.

A row's draw comes from its id, or else from its line and numbers, so a table that is given again offers the same rows.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from kdeclf.columns.numbers import Quantity
from kdeclf.columns.schema import Schema
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.hashing import hash_rows
from kdeclf.rows.ids import id_key
from kdeclf.rows.rows import Rows

MOST_KEPT = 250_000
RARE = 0.1
"""A sample keeps at least RARE * its size / classes rows of each class, or the whole of a smaller class."""


def draws_of(rows: Rows, schema: Schema) -> Floats:
    """Return a number from 0 to 1 for each row, which looks random. The rows with the lowest are kept."""
    if rows.ids is not None:
        return np.asarray(pd.util.hash_array(rows.ids.map(id_key, object)) / 2.0**64)
    # The order by name stays the same from one update to the next.
    numbers = [np.asarray(rows.columns[each.name]) for each in replace(schema, order=()).of_kind(Quantity)[:3]]
    return hash_rows(np.nan_to_num(np.column_stack([rows.lines, *numbers]).astype(float))) / 2.0**64


def rates_of(rows: Rows, classes: int) -> Floats:
    """Return, for each class, the share of its rows that are kept. A class with few rows here has lost none."""
    rates = np.zeros(classes)
    np.maximum.at(rates, rows.labels, 1 if rows.draws is None else rows.draws)
    return np.where(np.bincount(rows.labels, minlength=classes) < RARE * MOST_KEPT / classes / 10, 1, rates)


def thinned(rows: Rows, schema: Schema) -> Rows:
    """Return about MOST_KEPT of the rows at most, with the rare classes whole."""
    if len(rows) <= MOST_KEPT:
        return rows
    draws = draws_of(rows, schema) if rows.draws is None else rows.draws
    sizes = np.bincount(rows.labels) / rates_of(rows, len(rows.classes))
    rates = np.maximum(MOST_KEPT / sizes.sum(), RARE * MOST_KEPT / len(sizes) / sizes)
    return replace(rows, draws=draws).take(draws <= rates[rows.labels])
