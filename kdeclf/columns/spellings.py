"""Which spellings of a label are one class."""

import re
from collections.abc import Sequence

import numpy as np

from kdeclf.columns.column import Column, Feature
from kdeclf.columns.timestamps import Elapsed
from kdeclf.messages import notices
from kdeclf.numerics.arrays import Floats
from kdeclf.options.text import trimmed
from kdeclf.tables.batch import Batch
from kdeclf.tables.names import number_of, unescaped
from kdeclf.tables.numerals import cleaned

FEWEST_ROWS, LEAST_SHARE = 10, 0.05
"""A spelling with fewer rows, or a smaller share of the commonest one's, is a slip of typing."""
PLAIN_GAP, FALSE_ALARMS = 0.3, 0.01

# The hyphens of A-, x -1 and 1-2 mean something.
_JOINER = re.compile(r"(?<=[^\W\d_])[-_](?=[^\W_])|(?<=\d)[-_](?=[^\W\d_])")


def label_key(label: str) -> str:
    """Equal for labels that differ only in case, width, spaces, _ or - between words, or a final full stop."""
    if number_of(label := cleaned(unescaped(trimmed(label)))) is not None:
        return label
    return " ".join(_JOINER.sub(" ", re.sub(r"(?<=[^.])\.$", "", label)).casefold().split())


def plainly_differ(batch: Batch, columns: Sequence[Column], first: Floats, second: Floats) -> bool:
    """Whether two spellings, each given as its weight in every row, are common and have unlike rows.

    A coordinate's gap is the most by which their shares differ, below a value or at a level. By chance it exceeds g
    with probability about 2 exp(-2 n g^2), where 1/n is the sum of the reciprocals of their sizes.
    """
    fewer, more = sorted([first.sum(), second.sum()])
    if fewer < max(FEWEST_ROWS, LEAST_SHARE * more):
        return False
    rows = first + second > 0
    batch, counts, excess = (
        batch.take(rows),
        (first + second)[rows],
        (first / first.sum() - second / second.sum())[rows],
    )
    with notices.listening(notices.Listener()):
        # A spelling that changed over time is still the same class.
        fitted = (each.fitted(batch, counts) for each in columns if not isinstance(each, Elapsed))
        features = [each for each in fitted if isinstance(each, Feature)]
        parts = [
            each.identity(batch) if each.supervised else (each.encode(batch), each.coordinate_levels)
            for each in features
        ]
    coordinates = [pair for values, levels in parts for pair in zip(values.T, levels, strict=True)]
    evidence = 0
    for values, levels in coordinates:
        gaps = np.bincount(np.unique(values, return_inverse=True)[1], excess)
        tests = len(coordinates) * (len(gaps) if levels else 1)
        by_chance = np.sqrt(np.log(2 * tests / FALSE_ALARMS) * (1 / fewer + 1 / more) / 2)
        if np.abs(gaps if levels else gaps.cumsum()).max() > max(PLAIN_GAP, by_chance):
            # One category alone may only say who typed the label.
            evidence += 1 if levels else 2
    return evidence >= 2
