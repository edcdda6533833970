"""This file reads the column that says which rows belong to one customer, patient or thread."""

from collections.abc import Collection
from hashlib import blake2b

import numpy as np

from kdeclf.numerics.hashing import Hashes
from kdeclf.options.text import trimmed
from kdeclf.tables.cells import Cells, as_text
from kdeclf.tables.names import folded, number_of, unescaped
from kdeclf.tables.numerals import NULLS
from kdeclf.tables.spellings import lookalikes


def group_keys(cells: Cells, blanks: Collection[str] = NULLS) -> Hashes:
    """Return a hash of each row's group, or zero if it names none. Spellings that may be one group get one hash.

    No evidence is asked for. Two groups that are held out together lose nothing, while one that is split would leak.
    """
    column = as_text(cells)
    named = sorted(text for text in column.texts if trimmed(text) not in blanks)
    usual = {text: family[0] for family in lookalikes(named) for text in family}
    return column.map(lambda text: _hash_of(usual.get(text, text), blanks), np.uint64)


def lone_group_keys(cells: Cells, blanks: Collection[str]) -> Hashes:
    """Return a hash of each row's group, or zero if it names none, without merging lookalikes.

    It is for rows that are scored, where no row's hash may depend on the other rows.
    """
    return as_text(cells).map(lambda text: _hash_of(text, blanks), np.uint64)


def _hash_of(text: str, blanks: Collection[str]) -> int:
    """Return a hash that ignores letter case and how a number is printed.

    Model files hold these, so it cannot change.
    """
    text = unescaped(trimmed(text))
    if not text or text in blanks:
        return 0
    if (number := number_of(text)) is not None:
        text = f"{number:f}"
        text = text.rstrip("0").removesuffix(".") if "." in text else text
    return int.from_bytes(blake2b(folded(text).encode(errors="replace"), digest_size=8).digest())
