"""Finding out whether a label column holds several tags a row."""

import numpy as np

from kdeclf.infer.finding import Finding
from kdeclf.messages.wording import option
from kdeclf.options.text import trimmed
from kdeclf.rows.tags import tags_in
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.lists import items_in
from kdeclf.tables.numerals import NULLS

SEPARATORS = "|;,#/+"


def find_tags(column: TextColumn, name: str, where: str) -> tuple[str | None, list[Finding]]:
    """The separator of the column's tags, or None if it holds one label a row. `where` names it in messages."""
    texts = set(filter(None, map(trimmed, column.texts))) - NULLS
    lists = list(map(items_in, texts))
    # One bare word in brackets, as in [low], is a class.
    if texts and lists == [[text[1:-1]] for text in texts]:
        return None, []
    if None not in lists and not all(map(_is_range, lists)):
        spelled = "".join(str(item) for items in lists for item in items or ())
        separator: str | None = next((each for each in SEPARATORS if each not in spelled), "\t")
        evidence = "the cells are lists"
    else:
        separator = next((each for each in SEPARATORS if _are_combinations(texts, each, len(column.codes))), None)
        evidence = "the parts of the cells also stand alone, or in other orders"
    if separator is None:
        return None, []
    note = f"{where}: taken as several tags a row. {option('label_sep', 'none')} makes each cell one label."
    return separator, [Finding("tags", name, "several tags a row", evidence, "--label-sep none", note)]


def _is_range(items: list[object] | None) -> bool:
    return items is not None and len(items) == 2 and not isinstance(items[0], str)


def _are_combinations(texts: set[str], separator: str, rows: int) -> bool:
    if sum(separator in text for text in texts) < 3:
        return False
    cells = {tuple(tags_in(text.casefold(), separator)) for text in texts}
    several = [cell for cell in cells if len(set(cell)) > 1]
    sets = set(map(frozenset, several))
    parts = [part for cell in several for part in cell]
    if len(sets) < 3 or len(set(parts)) > min(len(cells), 1 + rows / 5):
        return False
    reordered = len(several) - len(sets) >= max(3, len(sets) / 10) and len(set(parts)) <= len(sets)
    alone = {cell[0] for cell in cells if len(cell) == 1}
    return reordered or bool(np.mean([part in alone for part in parts]) > 0.8)
