"""This file compares what people type: column names, and the numbers and truth values in cells."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from difflib import get_close_matches

from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.messages.wording import listed
from kdeclf.options.text import normalised, trimmed
from kdeclf.tables.limits import MOST_COLUMNS

UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
"""This matches what pandas and Dask call an index without a name when they store it as a column."""


def unescaped(text: str) -> str:
    """Return the text without the apostrophe that keeps a spreadsheet from running it, such as kdeclf itself writes."""
    return text[1:] if text.startswith(("'=", "'+", "'-", "'@", "'\uff1d", "'\uff0b", "'\uff0d", "'\uff20")) else text


def folded(text: str) -> str:
    """Return the text without letter case, stray spaces or variant forms of characters, for comparing."""
    return " ".join((text if text.isascii() else normalised("NFKC", trimmed(text))).casefold().split())


_TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True)
_TRUTHS |= dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False)
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,4})?", re.ASCII)


def truth_of(text: str) -> bool | None:
    return _TRUTHS.get(text.strip().lower())


def number_of(text: str) -> Decimal | None:
    return Decimal(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def match_names(wanted: Sequence[str], names: Sequence[str]) -> dict[str, int]:
    """Return the position in `names` of each wanted name that is there.

    A name is found by its exact spelling or, where that is unambiguous, without regard to letter case.
    """
    exact = {name: position for position, name in enumerate(names) if name}
    positions = {name: exact[trimmed(name)] for name in wanted if trimmed(name) in exact}
    unmatched = [name for name in dict.fromkeys(wanted) if name not in positions]
    if unmatched:
        taken = set(positions.values())
        free = [(folded(name), position) for name, position in exact.items() if position not in taken]
        free_positions = dict(free)
        free_counts = Counter(key for key, _ in free)
        wanted_counts = Counter(map(folded, unmatched))
        for name in unmatched:
            key = folded(name)
            if free_counts[key] == wanted_counts[key] == 1:
                positions[name] = free_positions[key]
    return positions


def nearest_name(name: str, names: Iterable[str]) -> str | None:
    """Return the one of `names` that is most like this name, or None if none is close."""
    by_key = {folded(each): each for each in names}
    return next((by_key[key] for key in get_close_matches(folded(name), by_key, 1)), None)


def too_many_columns(source: str) -> DataError:
    return DataError(f"{source} has more than the limit of {MOST_COLUMNS:,} columns. Cut it to those you need.")


def checked_names(given: Iterable[str], source: str) -> list[str]:
    """Return a header's names, trimmed, with repeats renamed to name_2, name_3 and so on. Too many are refused."""
    names = list(map(trimmed, given))
    if len(names) > MOST_COLUMNS:
        raise too_many_columns(source)
    taken = set(names)
    last_suffix = Counter[str]()
    renamed = []
    for position, name in enumerate(names):
        last_suffix[name] += 1
        if name and last_suffix[name] > 1:
            while f"{name}_{last_suffix[name]}" in taken:
                last_suffix[name] += 1
            names[position] = f"{name}_{last_suffix[name]}"
            renamed.append(names[position])
    if renamed:
        notices.note(f"{source} repeats column names, so the later ones are called {listed(renamed)}.")
    return names
