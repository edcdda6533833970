"""A label column of several tags a row. Each cell becomes its tags in order, joined."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from kdeclf.columns.labels import ClassFinder, in_order
from kdeclf.columns.spellings import label_key
from kdeclf.errors import DataError
from kdeclf.messages.wording import option, quoted
from kdeclf.options.text import trimmed
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.lists import items_in
from kdeclf.tables.numerals import NULLS

SEPARATORS = "|;,#/+"
NO_TAG = "[]"
"""An empty cell would be a row without a label."""


def tags_in(text: str, separator: str) -> list[str]:
    items = items_in(text := text.strip())
    return [
        *filter(None, (" ".join(str(item).split()) for item in (text.split(separator) if items is None else items)))
    ]


def found_separator(column: TextColumn) -> str | None:
    """If the cells are lists, or plainly combinations: their parts also stand alone, or in other orders."""
    texts = set(filter(None, map(trimmed, column.texts))) - NULLS
    lists = list(map(items_in, texts))
    # One bare word in brackets, as in [low], is a class.
    if texts and lists == [[text[1:-1]] for text in texts]:
        return None
    # Pairs of numbers are ranges.
    if None not in lists and not all(own and len(own) == 2 and not isinstance(own[0], str) for own in lists):
        joined = "".join(str(item) for own in lists for item in own or ())
        return next((each for each in SEPARATORS if each not in joined), "\t")
    for separator in (each for each in SEPARATORS if sum(each in text for text in texts) >= 3):
        cells = {tuple(tags_in(text.casefold(), separator)) for text in texts}
        several, alone = [own for own in cells if len(set(own)) > 1], {own[0] for own in cells if len(own) == 1}
        sets, parts = set(map(frozenset, several)), [part for own in several for part in own]
        if len(sets) >= 3 and len(set(parts)) <= min(len(cells), 1 + len(column.codes) / 5):
            reordered = len(several) - len(sets) >= max(3, len(sets) / 10) and len(set(parts)) <= len(sets)
            if reordered or np.mean([part in alone for part in parts]) > 0.8:
                return separator
    return None


def tag_sets(batch: Batch, name: str, separator: str, known: Sequence[str] = ()) -> TextColumn:
    """A tag is spelled as it is `known`, or else as most rows spell it."""
    column, finder, seen = batch.text(name), ClassFinder(known), Counter[str]()
    missing = batch.origin.numerals.blanks
    cells = [[] if text.strip() in missing else tags_in(text, separator) for text in column.texts]
    cells = [[tag for tag in tags if tag != NO_TAG] for tags in cells]
    for tags, rows in zip(cells, np.bincount(column.codes, minlength=len(cells)).tolist(), strict=True):
        seen.update(dict.fromkeys(tags, rows))
    if clash := [tag for tag in seen if separator in tag]:
        raise DataError(f"the tag {quoted(clash[0])} holds the separator. Give another in {option('label_sep')}.")
    usual = {label_key(tag): tag for tag in sorted(seen, key=lambda tag: (seen[tag], tag))}
    spelled = {tag: usual[label_key(tag)] if (at := finder.find(tag)) is None else known[at] for tag in seen}
    joined = TextColumn.of([separator.join(in_order({spelled[tag] for tag in tags})) or NO_TAG for tags in cells])
    return TextColumn(joined.codes[column.codes], joined.texts)


def incidence_of(sets: Sequence[str], separator: str, tags: Sequence[str] = ()) -> tuple[list[str], np.ndarray]:
    """These tags followed by any others, and sets x tags."""
    cells = [set(text.split(separator)) - {NO_TAG} for text in sets]
    names = [*tags, *in_order(set().union(*cells) - set(tags))]
    return names, np.array([[tag in own for tag in names] for own in cells], bool).reshape(len(cells), len(names))
