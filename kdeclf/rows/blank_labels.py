"""This file reads the blank cells of a label column as `--blank-label` says, alike for training and for testing."""

import numpy as np

from kdeclf.numerics.arrays import Mask
from kdeclf.options.columns import NONE, SKIP
from kdeclf.rows.labels import parse_blank_labels
from kdeclf.rows.tags import NO_TAG
from kdeclf.tables.batch import Batch
from kdeclf.tables.keys import Key


def fill_blank_labels(batch: Batch, key: Key, blank_label: str | None, has_tags: bool) -> Mask:
    """Write the label that blanks stand for into the batch's column, and return the rows that stay unlabelled.

    Without a `blank_label`, a blank is unlabelled where a row has one label, and is no tag where it has several.
    Cells that cannot be read flag their rows.
    """
    blank = batch.accept(parse_blank_labels(batch, key), key)
    label = NO_TAG if has_tags and blank_label in (None, NONE) else blank_label
    if label is None or label == SKIP or not blank.any():
        return blank
    column = batch.text(key)
    texts = np.array(column.texts, object)
    texts[column.codes[blank]] = label
    batch.cells[key] = column.respelled(texts.tolist())
    return np.zeros(len(batch), bool)
