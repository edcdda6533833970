"""Comparing what people type: column names, labels and levels."""

import csv
import unicodedata
from collections import Counter
from collections.abc import Sequence

from kdeclf.errors import OptionError
from kdeclf.messages.wording import quoted


def trimmed(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip().strip("\ufeff\u200b")


def folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", trimmed(text)).casefold().split())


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


def split_list(text: str | None) -> tuple[str, ...]:
    """A flag's list, read as one CSV row so that "a,b" can be quoted."""
    try:
        return tuple(trimmed(item) for item in next(csv.reader([text or ""], skipinitialspace=True)) if trimmed(item))
    except csv.Error:
        raise OptionError(f"{quoted(str(text))} is not a list. Separate its items with commas.") from None
