"""This file says when two spellings may be one thing.

Labels, tags, levels, ids and groups are all compared in the forms below.

Each form is equal for more spellings than the one before it:

as_typed     "New  York " and "New York". These are always one.
typing_key   "New York" and "new_york.". These are lookalikes, and infer/spellings.py decides whether they are one.
value_key    "007" and "7.0". These stay apart where both are known, but a new one finds a known one.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import chain

from kdeclf.options.text import trimmed
from kdeclf.tables.lists import as_json
from kdeclf.tables.names import folded, number_of, truth_of, unescaped
from kdeclf.tables.numerals import Numeral, cleaned

# The hyphens of A-, x -1 and 1-2 mean something.
_JOINER = re.compile(r"(?<=[^\W\d_])[-_](?=[^\W_])|(?<=\d)[-_](?=[^\W\d_])")
_FINAL_STOP = re.compile(r"(?<=[^.])\.$")
_TEN_OR_TEN_THOUSAND = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_VERSION = re.compile(r"\d+\.\d*[1-9]\d*")


def as_typed(text: str) -> str:
    """Return the text without stray spaces, full-width forms, or the apostrophe that escapes a formula."""
    if _is_plain(text):
        return str(text)
    return " ".join(cleaned(unescaped(trimmed(text))).split())


def _is_plain(text: str) -> bool:
    """Return whether the text has only English letters and digits, as most names of levels do."""
    return text.isascii() and text.isalnum()


def typing_key(text: str) -> str:
    """Return a form that also ignores letter case, _ or - between words, and a final full stop."""
    if _is_plain(text):
        return text.lower()
    text = as_typed(text)
    if number_of(text) is None:
        text = _JOINER.sub(" ", _FINAL_STOP.sub("", text))
    return " ".join(text.casefold().split())


def value_key(text: str) -> Decimal | str:
    """Return a form that also ignores how a number, an ISO date or a list is printed."""
    text = as_typed(text)
    with suppress(ValueError, OverflowError):
        if text[4:8:3] == "--":
            moment = datetime.fromisoformat(text.upper())
            return str(moment.replace(tzinfo=None) - (moment.utcoffset() or timedelta()))
    number = None if _TEN_OR_TEN_THOUSAND.fullmatch(text) else number_of(text)
    return typing_key(folded(as_json(text))) if number is None else number


def may_be_version(text: str) -> bool:
    """Return whether the text is a number such as 1.10, which need not mean the same as 1.1."""
    return not isinstance(text, Numeral) and bool(_VERSION.fullmatch(text.strip()))


def lookalikes(texts: Iterable[str], key: Callable[[str], Hashable] = typing_key) -> list[list[str]]:
    """Return each family of two or more of these texts that share a form, in the order in which they came."""
    families = defaultdict(list)
    for text in texts:
        families[key(text)].append(text)
    return [family for family in families.values() if len(family) > 1]


def version_twins(counts: Counter[str]) -> set[str]:
    """Return the numbers such as 2.1 and 2.10 that both recur, in a column whose cells have these counts.

    There are none among measurements, which seldom recur, or where two sources print every number in two widths.
    """
    recurring = {text for text, count in counts.items() if count > 1}
    versions = set(filter(may_be_version, recurring))
    twins = lookalikes(versions, number_of)
    if not twins or sum(counts[text] for text in recurring) < 0.9 * counts.total():
        return set()
    by_decimals = Counter(len(text.partition(".")[2]) for text in versions)
    shortest = by_decimals[min(by_decimals)]
    return set() if len(twins) > max(2, shortest / 2) else set(chain.from_iterable(twins))


class Matcher:
    """A matcher finds the one known spelling that a text stands for, by the strictest form that gives any match."""

    def __init__(self, known: Iterable[str], case_matters: bool = False) -> None:
        self._known = list(known)
        self._case_matters = case_matters
        self._indexes: dict[Callable[[str], Hashable], dict[Hashable, list[str]]] = {}
        truths = set(map(truth_of, self._known))
        other_numbers = (text for text in self._known if truth_of(text) is None and number_of(text) is not None)
        # Alone, "f" or "n" may be anything, and beside a 2 the 1 is a count.
        self._has_truths = {True, False} <= truths and not any(other_numbers)

    def find(self, text: str) -> str | None:
        """Return the known spelling, or None if there is none or there are several."""
        if self._case_matters and not self._sharing(as_typed, text) and self._sharing(typing_key, text):
            return None
        for key in (trimmed, as_typed, typing_key, value_key, self._loosest_key):
            if matches := self._sharing(key, text):
                return matches[0] if len(matches) == 1 else None
        return None

    def _loosest_key(self, text: str) -> Hashable:
        """Return a form that also ignores quotes, and how a truth value is worded."""
        text = as_typed(text).removesuffix(".").strip("\"' ")
        truth = truth_of(text) if self._has_truths else None
        return value_key(text) if truth is None else ("truth", truth)

    def _sharing(self, key: Callable[[str], Hashable], text: str) -> list[str]:
        """Return the known spellings to which the function `key` gives the same form as to this text."""
        if key not in self._indexes:
            index = defaultdict(list)
            for known in self._known:
                index[key(known)].append(known)
            self._indexes[key] = index
        return self._indexes[key].get(key(text), [])
