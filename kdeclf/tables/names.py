"""Comparing what people type: column names, and the numbers and truth values in cells."""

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
"""What pandas and Dask call an index without a name when they store it as a column."""


def unescaped(text: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running a cell, as in a sheet that was written here."""
    return text[1:] if text.startswith(("'=", "'+", "'-", "'@", "'\uff1d", "'\uff0b", "'\uff0d", "'\uff20")) else text


def folded(text: str) -> str:
    return " ".join((text if text.isascii() else normalised("NFKC", trimmed(text))).casefold().split())


_TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True)
_TRUTHS |= dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False)
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,4})?", re.ASCII)


def truth_of(text: str) -> bool | None:
    return _TRUTHS.get(text.strip().lower())


def number_of(text: str) -> Decimal | None:
    return Decimal(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def match_names(wanted: Sequence[str], names: Sequence[str]) -> dict[str, int]:
    """Positions in `names`: by exact spelling or, where that is unambiguous, ignoring letter case."""
    exact = {name: position for position, name in enumerate(names) if name}
    found = {name: exact[trimmed(name)] for name in wanted if trimmed(name) in exact}
    rest = [name for name in dict.fromkeys(wanted) if name not in found]
    if rest:
        taken = set(found.values())
        free = [(folded(name), position) for name, position in exact.items() if position not in taken]
        offers, claims, places = Counter(key for key, _ in free), Counter(map(folded, rest)), dict(free)
        found |= {name: places[key] for name in rest if offers[key := folded(name)] == claims[key] == 1}
    return found


def nearest_name(name: str, names: Iterable[str]) -> str | None:
    by_key = {folded(each): each for each in names}
    return next((by_key[key] for key in get_close_matches(folded(name), by_key, 1)), None)


def too_many_columns(source: str) -> DataError:
    return DataError(f"{source} has more than the limit of {MOST_COLUMNS:,} columns. Cut it to those you need.")


def checked_names(given: Iterable[str], source: str) -> list[str]:
    """The trimmed names of a source that carries its own header. Repeats become name_2, name_3 and so on."""
    names = list(map(trimmed, given))
    if len(names) > MOST_COLUMNS:
        raise too_many_columns(source)
    taken, last, renamed = set(names), Counter[str](), []
    for position, name in enumerate(names):
        last[name] += 1
        if name and last[name] > 1:
            while f"{name}_{last[name]}" in taken:
                last[name] += 1
            names[position] = f"{name}_{last[name]}"
            renamed.append(names[position])
    if renamed:
        notices.note(f"{source} repeats column names, so the later ones are called {listed(renamed)}.")
    return names
