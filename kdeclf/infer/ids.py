"""This file tells an id from a quantity, in a column of distinct whole numbers. It asks two questions of the cells.

    Were the numbers handed out?   They collide far less than chance would have them, follow the order of the rows,
                                   or are long, of one width and evenly spread.
    Is nothing lost without them?  There are enough rows to tell, and the numbers show no relation to the label.

Two yeses make an id. Otherwise the cells cannot tell, since ids that were handed out in batches may look like any
quantity, and go with the label too. The column's name then breaks the tie.
"""

import math
import re

import numpy as np

from kdeclf.infer.order import follows_order
from kdeclf.infer.raw_column import RawColumn
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.rows.rows import UNLABELLED

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uid|uuid|key|no|nr)\.?$|^id[\W_]|^(index|row|unnamed: \d+)$)|[a-z](Id|ID)$")
NEARLY_ALL = 0.95
FEWEST_DIGITS = 6
"""One width suggests an id only from this many digits up. Shorter numbers are often prices or years."""
ROWS_TO_TELL = 100
"""With fewer rows than this, a useful column may seem to have no relation to the label."""
FALSE_ALARMS = 0.01
"""This is the chance that each test finds a relation to the label where there is none."""
MOST_CLASSES = 20
"""This many of the commonest classes are tested apart, and all the rarer ones as one."""


def looks_like_id(name: str) -> bool:
    """Return whether the name is one that ids have. It is only for breaking a tie that the cells cannot.

    >>> looks_like_id("customer_id"), looks_like_id("orderId"), looks_like_id("paid")
    (True, True, False)
    """
    return bool(_ID_NAME.search(name))


def id_evidence(column: RawColumn, labels: Ints) -> str | None:
    """Return the evidence that a column of numbers is an id, or None if it is not one.

    >>> tickets = RawColumn.of("ticket", 5000 + 7 * np.arange(200.0))
    >>> id_evidence(tickets, labels=np.arange(200) % 2)
    'the cells are distinct whole numbers that follow the order of the rows, and show no relation to the label'
    >>> id_evidence(tickets, labels=np.arange(200) // 100) is None
    True
    """
    present = column.numbers[np.isfinite(column.numbers)]
    if (present % 1).any():
        return None
    distinct = np.unique(present)
    if len(distinct) > NEARLY_ALL * len(present):
        collisions = len(present) - len(distinct)
    elif column.one_per_row(len(distinct), len(present)):
        collisions = max(0, column.distinct_rows(None) - len(distinct))
    else:
        return None
    pattern = _pattern(present, distinct, collisions)
    idle = "show no relation to the label" if _tell_nothing(column.numbers, labels) else None
    if pattern and idle:
        return f"the cells are distinct whole numbers that {pattern}, and {idle}"
    if looks_like_id(column.name):
        return "the cells are distinct whole numbers that could be ids or a quantity, and the name is that of an id"
    return None


def _pattern(present: Floats, distinct: Floats, collisions: int) -> str | None:
    """Return the evidence that the numbers were handed out and not measured, or None if there is none."""
    if follows_order(present):
        return "follow the order of the rows"
    expected = _chance_collisions(distinct)
    if expected >= 10 and collisions < expected / 5:
        return "collide far less often than chance would give"
    widths = {len(f"{end:.0f}") for end in (distinct[0], distinct[-1])}
    if distinct[0] >= 10 ** (FEWEST_DIGITS - 1) and len(widths) == 1 and is_even(distinct):
        return "have one width and an even spread"
    return None


def _chance_collisions(distinct: Floats) -> float:
    """Return how many of these sorted numbers would equal another, if drawn at random as densely as they lie."""
    stretch = 5
    gaps = np.diff(distinct[::stretch]) / stretch
    # Where draws lie `gap` apart on average, this share of them lands on a number that is taken.
    shares = 1 + gaps * np.expm1(-1 / gaps)
    return float(stretch * shares.sum())


def is_even(distinct: Floats) -> bool:
    """Return whether these sorted numbers pass Kolmogorov's test for a uniform spread between their ends."""
    if len(distinct) < 20:
        return False
    places = (distinct - distinct[0]) / np.ptp(distinct)
    distance = np.abs(places - np.linspace(0, 1, len(distinct))).max()
    return bool(distance < 2 / math.sqrt(len(distinct)))


def _tell_nothing(numbers: Floats, labels: Ints) -> bool:
    """Return whether there are enough rows to tell, and the classes are mixed alike in every range of the numbers.

    Halves show a weak trend, and tenths show a bend. Rows without a number count as a range of their own.
    """
    labelled = labels != UNLABELLED
    numbers = numbers[labelled]
    labels = labels[labelled]
    present = np.isfinite(numbers)
    distinct, firsts = np.unique(numbers[present], return_index=True)
    if len(distinct) < ROWS_TO_TELL:
        return False
    # A row that was copied counts once.
    sorted_labels = np.concatenate([labels[present][firsts], labels[~present]])
    ranks = np.argsort(np.argsort(-np.bincount(sorted_labels), kind="stable"))
    classes = np.minimum(ranks[sorted_labels], MOST_CLASSES)
    places = np.minimum(np.arange(len(classes)), len(distinct))
    return all(_chance_of(places * parts // len(distinct), classes) > FALSE_ALARMS for parts in (2, 10))


def _chance_of(stretches: Ints, classes: Ints) -> float:
    """Return the p-value of Pearson's test that the rows' ranges of numbers and their classes are independent."""
    from scipy.special import chdtrc

    observed = np.zeros((stretches.max() + 1, classes.max() + 1))
    np.add.at(observed, (stretches, classes), 1)
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / len(classes)
    freedom = (observed.shape[0] - 1) * (observed.shape[1] - 1)
    return float(chdtrc(max(freedom, 1), (np.square(observed - expected) / expected).sum()))
