"""This file parses the column of weights. Weights are counts, so weight 3 is three copies of the row."""

import numpy as np

from kdeclf.messages.wording import or_skip
from kdeclf.numerics.arrays import Floats
from kdeclf.tables.batch import Batch
from kdeclf.tables.keys import Key
from kdeclf.tables.parsed import Fault, Parsed
from kdeclf.tables.parsers import parse_numbers

HEAVIEST = 1e15


def parse_weights(batch: Batch, key: Key | None) -> Parsed[Floats]:
    """Return the weights in this column, or else those that the file's format gives. A faulty row weighs nothing."""
    if key is not None:
        numbers = parse_numbers(batch, key)
    elif batch.weights is not None:
        numbers = Parsed(batch.weights)
    else:
        return Parsed(np.ones(len(batch)))
    weights = numbers.values
    wrong = ~((weights >= 0) & (weights <= HEAVIEST))

    def describe(row: int) -> str:
        cell = "empty" if np.isnan(weights[row]) else weights[row]
        return f"{cell}, but a weight must be a number from 0 to {HEAVIEST:g}.\n{or_skip('Fix the cell')}"

    return Parsed(np.where(wrong, 0.0, weights), [*numbers.faults, Fault(wrong, describe)])


def as_counts(weights: Floats) -> Floats:
    """Return the weights as they are if all are whole, and otherwise scaled to average one.

    Without that, weights that sum to one would count as a single row.
    """
    if (weights == weights.round()).all():
        return weights
    # Sorting makes the sum independent of the order of the rows.
    return (weights / float(np.sort(weights).mean())).clip(1 / HEAVIEST)
