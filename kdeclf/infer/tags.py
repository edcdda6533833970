"""This file finds out whether a label column holds several tags a row, and what its blank cells mean if it does."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np

from kdeclf.errors import DataError
from kdeclf.infer.finding import Finding
from kdeclf.messages.wording import counted, option, quoted
from kdeclf.numerics.arrays import Floats, Mask
from kdeclf.options.columns import NONE, SKIP
from kdeclf.options.text import trimmed
from kdeclf.rows.tags import tags_in
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.lists import answers_in
from kdeclf.tables.numerals import NULLS

SEPARATORS = "|;,#/+"
FEWEST_COMBINATIONS = 3
"""Fewer combinations than this show no pattern, and do well as classes."""
MOST_PARTS = 0.8
"""Cells are like tags if more than this share of their parts behave as tags do."""


class MayBeTags(DataError):
    """This error says that plain cells could be tags or whole labels, so that the user has to say which."""


def find_tags(column: TextColumn, name: str, where: str) -> tuple[str | None, list[Finding]]:
    """Return the separator that will join a row's tags, or None if the column holds one label a row.

    Only lists are taken as tags. Plain cells that may be either raise `MayBeTags`. `where` names the column.

    >>> find_tags(TextColumn.of(['["late", "damaged"]', '["late"]']), "topic", "topic")[0]
    '|'
    >>> find_tags(TextColumn.of(["billing/late", "billing/wrong"]), "topic", "topic")
    (None, [])
    """
    texts = set(filter(None, map(trimmed, column.texts))) - NULLS
    lists = {text: items for text in texts if (items := answers_in(text)) is not None}
    plain = texts - lists.keys()
    if not _are_lists_of_tags(lists, plain):
        for separator in SEPARATORS:
            if _may_be_tags(plain, separator, len(column.codes)):
                raise _ambiguity(where, plain, separator)
        return None, []

    listed = {str(item) for each in lists.values() for item in each}
    for separator in SEPARATORS:
        # A bare label among lists is one tag, unless it is made of their tags.
        joined = [text for text in plain - listed if separator in text and listed.issuperset(tags_in(text, separator))]
        if joined:
            raise _ambiguity(where, joined, separator)
    spelled = "".join(listed | plain)
    separator = next((each for each in SEPARATORS if each not in spelled), "\t")
    note = f"{where}: taken as several tags a row. {option('label_sep', NONE)} makes each cell one label."
    return separator, [Finding("tags", name, "several tags a row", "the cells are lists", "--label-sep none", note)]


def _are_lists_of_tags(lists: dict[str, list[object]], plain: set[str]) -> bool:
    """Return whether the cells are lists of tags. `lists` has the items of some, and `plain` holds the others.

    Some tools write a list only where a row has several tags, and the bare tag where it has one.
    """
    # One bare word in brackets, as in [low], is a class. So is a range, as in [0, 10].
    real = [items for text, items in lists.items() if items != [text[1:-1]] and not _is_range(items)]
    if not plain:
        return bool(real)
    return any(len(items) > 1 or plain.intersection(map(str, items)) for items in real)


def _is_range(items: list[object]) -> bool:
    """Return whether the items are the two ends of a range, of which at least one is a number."""
    return len(items) == 2 and not all(isinstance(item, str) for item in items)


def _may_be_tags(texts: set[str], separator: str, rows: int) -> bool:
    """Return whether the cells look like combinations of a few tags.

    A tag also stands alone, or moves about in cells of different lengths. The parts of a pair such as 3+4 or EUR/USD
    do neither, and nor do those of a path such as billing/late.
    """
    cells = {tuple(tags_in(text.casefold(), separator)) for text in texts}
    several = [cell for cell in cells if len(set(cell)) > 1]
    parts = [part for cell in several for part in cell]
    if len(set(map(frozenset, several))) < FEWEST_COMBINATIONS or len(set(parts)) > min(len(cells), 1 + rows / 5):
        return False
    alone = {cell[0] for cell in cells if len(cell) == 1}
    if np.mean([part in alone for part in parts]) > MOST_PARTS:
        return True
    if len(set(map(len, several))) == 1:
        return False
    places = defaultdict(set)
    for cell in several:
        for place, part in enumerate(cell):
            places[part].add(place)
    # Where tags are sorted, the first of them never moves, so half is enough.
    return bool(np.mean([len(places[part]) > 1 for part in parts]) > 0.5)


def _ambiguity(where: str, texts: Collection[str], separator: str) -> MayBeTags:
    """Return the error for these cells, which names the flag for each reading."""
    example = min((text for text in texts if separator in text), key=lambda text: (len(text), text))
    return MayBeTags(
        f"{where}: a cell such as {quoted(example)} may be several tags, or one label.\n"
        f"Pass {option('label_sep', separator)} for tags, or {option('label_sep', NONE)} for one label a row."
    )


def are_mostly_blank(blank: Mask, weights: Floats) -> bool:
    """Return whether so many rows are blank that they may just as well be unlabelled as have no tag."""
    return bool(weights @ blank > weights.sum() / 2)


def blank_tags_remedy() -> str:
    """Return the sentence that names the flag for each meaning of a blank among tags."""
    skip = option("blank_label", SKIP)
    none = option("blank_label", NONE)
    return f"Pass {skip} if the blank rows are not labelled yet, or {none} if they have no tag."


def find_blank_tags(blank: Mask, weights: Floats, name: str, where: str) -> list[Finding]:
    """Return the finding that the `blank` rows have no tag, if there are any. Where most are blank, it is an error.

    >>> find_blank_tags(np.array([True, False, False]), np.ones(3), "topic", "topic")[0].found
    'a blank is no tag'
    """
    if are_mostly_blank(blank, weights):
        raise DataError(f"{where} is blank in most rows.\n{blank_tags_remedy()}")
    if not blank.any():
        return []
    rows = counted(int(blank.sum()), "blank row has", "blank rows have")
    note = f"{where}: {rows} no tag. {option('blank_label', SKIP)} leaves them out as unlabelled."
    return [Finding("tags", name, "a blank is no tag", "most rows have tags", "--blank-label skip", note)]
