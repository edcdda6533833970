"""This file tells lists of measurements, such as embeddings, from lists of tags and from levels such as [0, 10]."""

import re

import numpy as np

from kdeclf.columns.categories import FEW_LEVELS
from kdeclf.infer.raw_column import RawColumn
from kdeclf.numerics.arrays import Floats
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.vectors import LONG, OPENINGS, Vectors

_ARRAY = re.compile(r"\[|\{\S*$")
"""This matches a cell that is written as an array: in square brackets, or in braces without any space.

PostgreSQL writes an array as {1,2}, whereas Python writes a set as {1, 2}.
"""


def vector_size(column: RawColumn) -> int:
    """Return the length of the column's vectors, or 0 if it holds none.

    >>> vector_size(RawColumn.of("embedding", ["[0.1, 0.5, -0.2]", "[0.3, 0.1, 0.9]"]))
    3
    >>> vector_size(RawColumn.of("tags", ["[1, 4]", "[2, 4, 7]"]))
    0
    """
    if isinstance(column.cells, Vectors):
        return int(column.cells.values.shape[1])
    if not (isinstance(column.cells, TextColumn) and column.mostly(lambda text: text.startswith(OPENINGS))):
        return 0
    # A few lists that recur are levels.
    if len(column.seen) <= min(FEW_LEVELS, column.seen.total() / 2):
        return 0
    lists = Vectors.of(list(column.seen)[:: 1 + len(column.seen) // 1000])
    size = int(lists.values.shape[1])
    whole = not (np.nan_to_num(lists.values) % 1).any()
    like_tags = whole and size < LONG
    # Unless the cells match _ARRAY, up to four numbers are taken for a map position or a colour, as in (51.5, -0.1),
    # and fewer than LONG whole numbers are taken for tags. Neither is a vector.
    if size <= 1 or ((size <= 4 or like_tags) and not column.mostly(_ARRAY.match)):
        return 0
    if like_tags:
        lengths = {len(text.replace(",", " ").strip("[]{} ").split()) for text in column.seen} - {0}
        return size if len(lengths) == 1 and not _are_sets(lists.values) else 0
    return size if np.mean(lists.lengths == size) > (0.95 if whole else 0.5) else 0


def _are_sets(values: Floats) -> bool:
    """Return whether the lists, which are the rows of `values`, are sets of tags.

    They are if many of the numbers that come first in some list also come second in some list, and no list holds a
    number twice. A list of counts or a colour would sometimes hold a number twice.
    """
    first, second = (set(place.tolist()) for place in values.T[:2])
    shared = len(first & second) > min(len(first), len(second)) / 4
    return shared and not (np.diff(np.sort(values)) == 0).any()
