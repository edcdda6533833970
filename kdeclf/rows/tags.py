"""This file parses a label column of several tags a row.

Each cell becomes its distinct tags, sorted and joined by a separator.
"""

from collections.abc import Sequence

import numpy as np

from kdeclf.errors import DataError
from kdeclf.messages.wording import option, quoted
from kdeclf.numerics.arrays import Mask
from kdeclf.rows.labels import ClassFinder, in_order
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.keys import Key
from kdeclf.tables.lists import answers_in
from kdeclf.tables.parsed import Parsed
from kdeclf.tables.parsers import spreadsheet_errors

NO_TAG = "[]"
"""This stands for the set without a tag. An empty cell would be a row without a label."""


def tags_in(text: str, separator: str) -> list[str]:
    """Return the tags of a cell that is a list, or else those between its separators."""
    text = text.strip()
    items = answers_in(text)
    parts = text.split(separator) if items is None else items
    return [tag for part in parts if (tag := " ".join(str(part).split()))]


def parse_tags(batch: Batch, key: Key, separator: str, known: Sequence[str] = ()) -> Parsed[TextColumn]:
    """Return each row's set of tags. A tag is spelled as it is `known`, or else as the cell spells it."""
    column = batch.text(key)
    blanks = batch.origin.numerals.blanks
    cells = [[] if text.strip() in blanks else tags_in(text, separator) for text in column.texts]
    cells = [[tag for tag in tags if tag != NO_TAG] for tags in cells]
    seen = dict.fromkeys(tag for tags in cells for tag in tags)
    if clashes := [tag for tag in seen if separator in tag]:
        raise DataError(f"the tag {quoted(clashes[0])} holds the separator. Give another in {option('label_sep')}.")
    finder = ClassFinder(known)
    spelled = {tag: tag if (at := finder.find(tag)) is None else known[at] for tag in seen}
    sets = [separator.join(in_order({spelled[tag] for tag in tags})) or NO_TAG for tags in cells]
    return Parsed(column.respelled(sets), spreadsheet_errors(column, batch.origin.numerals))


def incidence_of(sets: Sequence[str], separator: str, tags: Sequence[str] = ()) -> tuple[list[str], Mask]:
    """Return the tags' names, and a mask of sets x tags that says which set holds which tag.

    The given `tags` come first, and then any others that the sets hold.
    """
    cells = [set(text.split(separator)) - {NO_TAG} for text in sets]
    names = [*tags, *in_order(set().union(*cells) - set(tags))]
    holds = np.array([[tag in cell for tag in names] for cell in cells], bool)
    return names, holds.reshape(len(cells), len(names))
