"""This file reads the column that names each row, and keeps the ids that a model was told to forget."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b
from typing import Self

import numpy as np
import pandas as pd

from kdeclf.messages.wording import or_skip, quoted
from kdeclf.numerics.arrays import Ints, Mask, within
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.keys import Key
from kdeclf.tables.names import unescaped
from kdeclf.tables.parsed import Fault, Parsed
from kdeclf.tables.spellings import typing_key

_MIXED_CASE = re.compile(r"(?=.*[a-z]\d*[A-Z])[A-Za-z\d]+")


def id_key(text: str) -> str:
    """Return a form of the id that is equal for 7, 7.0 and +7. One missing cell turns a frame's integers to floats."""
    text = unescaped(text.strip())
    whole = ("." in text or "+" in text) and re.fullmatch(r"(?:\+|(-))?(\d+)(?:\.0+)?", text)
    return "".join(whole.groups("")) if whole else text


def loose_id_key(text: str) -> str:
    """Return a form of the id that is also equal for lookalikes, and for digits without their leading zeros."""
    key = typing_key(id_key(text))
    return key.lstrip("0") if key.isdigit() else key


class IdFinder:
    """This finds ids among those that a model holds, even if they are spelled in another way."""

    def __init__(self, held: Iterable[str]) -> None:
        self.held = set(map(id_key, held))
        """This holds the `id_key` of each of the model's ids."""

    @cached_property
    def _by_loose_key(self) -> dict[str, str]:
        return {loose_id_key(key): key for key in self.held}

    @cached_property
    def spelling_matters(self) -> bool:
        """Return whether two of the ids are lookalikes, or they mix cases as random tokens such as x7Qa do."""
        return len(self._by_loose_key) < len(self.held) or any(map(_MIXED_CASE.fullmatch, self.held))

    def respelled(self, ids: Iterable[str]) -> dict[str, str]:
        """Return a map from the `id_key` of each id that respells a held one to that held id.

        An id is left out if another of the given ids is its lookalike.
        """
        keys = dict.fromkeys(map(id_key, ids))
        if keys.keys() <= self.held or self.spelling_matters:
            return {}
        loose = {key: loose_id_key(key) for key in keys}
        claims = Counter(loose.values())
        alone = (key for key in keys if key not in self.held and claims[loose[key]] == 1)
        return {key: self._by_loose_key[loose[key]] for key in alone if loose[key] in self._by_loose_key}


def parse_ids(batch: Batch, key: Key, needed: Mask) -> Parsed[TextColumn]:
    """Return the ids as they are spelled. Among the rows that need one, a missing or repeated id is a fault."""
    column = batch.text(key)
    keys = pd.Series(column.map(id_key, object)).where(needed)
    missing = keys.isin({"", *batch.origin.numerals.declared_missing}).to_numpy()
    repeated = keys.duplicated().to_numpy() & needed & ~missing

    def describe_repeat(row: int) -> str:
        first = batch.origin.cell(int(batch.lines[np.argmax(keys == keys[row])]))
        return f"{quoted(column.at(row))} is already the id of {first}.\n{or_skip('Give each row its own id')}"

    blank = Fault(missing, lambda _: f"the id is missing.\n{or_skip('Fill it in')}")
    return Parsed(column, [blank, Fault(repeated, describe_repeat)])


@dataclass(frozen=True, eq=False)
class Forgotten:
    """This holds salted hashes of the ids that are never to be learned again."""

    hashes: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    salt: bytes = b""

    def with_ids(self, ids: Collection[str], labels: Ints, loosely: bool = False) -> Self:
        """Return a copy that also holds these ids, and their lookalikes too if `loosely` is set.

        The `labels` make the salt, so that no one table of hashes serves for all models.
        """
        if not len(ids):
            return self
        salt = self.salt or blake2b(f"{labels.tolist()}{[*ids]}".encode()).digest()[:16]
        keys = [*ids, *map(_marked, ids)] if loosely else ids
        return type(self)(np.union1d(self.hashes, _hashed(keys, salt)), salt)

    def holds(self, ids: Collection[str]) -> Mask:
        """Return for each id whether it was forgotten."""
        if not self.salt:
            return np.zeros(len(ids), bool)
        exactly = np.isin(_hashed(ids, self.salt), self.hashes)
        return exactly | np.isin(_hashed(map(_marked, ids), self.salt), self.hashes)

    def is_valid(self) -> bool:
        salted = isinstance(self.salt, bytes) and len(self.salt) in (0, 16)
        return salted and within(self.hashes, (self.hashes.size,), kind="i")


def _marked(key: str) -> str:
    """Return the id as `loose_id_key` normalises it, with a leading space that no `id_key` has."""
    return " " + loose_id_key(key)


def _hashed(ids: Iterable[str], salt: bytes) -> Ints:
    hashes = (blake2b(each.encode(errors="replace"), digest_size=8, salt=salt).digest() for each in ids)
    return np.frombuffer(b"".join(hashes), "<i8")
