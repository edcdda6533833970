"""The column of weights, which are counts: weight 3 is three copies of the row."""

import numpy as np

from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.messages.wording import or_skip
from kdeclf.numerics.arrays import Floats
from kdeclf.tables.batch import Batch

HEAVIEST = 1e15


def read_counts(batch: Batch, weight: str | None) -> Floats:
    """From this column, or else as the file's format gives them."""
    if (counts := batch.weights if weight is None else batch.numbers(weight)) is None:
        return np.ones(len(batch))
    wrong = ~((counts >= 0) & (counts <= HEAVIEST))
    advice = f"a weight must be a number from 0 to {HEAVIEST:g}.\n{or_skip('Fix the cell')}"
    batch.flag(
        wrong,
        lambda row: f"{'empty' if np.isnan(counts[row]) else counts[row]}, but {advice}",
        weight and weight.strip(),
    )
    return np.where(wrong, 0.0, counts)


def as_counts(weights: Floats) -> Floats:
    """Weights that sum to one would otherwise describe a table of one row."""
    if (weights == weights.round()).all():
        return weights
    notices.note("the weights are not whole counts, so they were scaled to average one.")
    return (weights / float(np.sort(weights).mean())).clip(1 / HEAVIEST)


def check_heaviest(batch: Batch, counts: Floats, weight: str | None) -> None:
    """One row that outweighs all the others leaves nothing for scales and bandwidths to go by."""
    row = int(counts.argmax())
    times = float(counts[row] / np.delete(counts, row).sum()) if len(counts) >= 20 else 0
    if times > 100:
        where = batch.origin.cell(int(batch.lines[row]), weight)
        text = f"{where}: this row outweighs all the others together {times:,.0f} times."
        if times > 1e4:
            raise DataError(f"{text}\nCorrect its weight, or delete the row.")
        notices.warn(f"{text} Check its weight.")
