"""The column that names each row, and the ids that a model was told to forget."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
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


def id_key(text: str) -> str:
    """A key that is equal for 7, 7.0 and +7. One gap turns a frame's whole numbers to floats."""
    text = unescaped(text.strip())
    whole = ("." in text or "+" in text) and re.fullmatch(r"(?:\+|(-))?(\d+)(?:\.0+)?", text)
    return "".join(whole.groups("")) if whole else text


def parse_ids(batch: Batch, key: Key, needed: Mask) -> Parsed[TextColumn]:
    """The ids as they are spelled. Among the rows that need one, a missing or repeated id is a fault."""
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
    """Salted hashes of the ids that are never to be learned again."""

    hashes: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    salt: bytes = b""

    def with_ids(self, ids: Collection[str], labels: Ints) -> Self:
        """These and further ids. The `labels` make the salt, so that no one table of hashes serves for all models."""
        if not len(ids):
            return self
        salt = self.salt or blake2b(f"{labels.tolist()}{[*ids]}".encode()).digest()[:16]
        return type(self)(np.union1d(self.hashes, _hashed(ids, salt)), salt)

    def holds(self, ids: Collection[str]) -> Mask:
        return np.isin(_hashed(ids, self.salt), self.hashes) if self.salt else np.zeros(len(ids), bool)

    def is_valid(self) -> bool:
        salted = isinstance(self.salt, bytes) and len(self.salt) in (0, 16)
        return salted and within(self.hashes, (self.hashes.size,), kind="i")


def _hashed(ids: Iterable[str], salt: bytes) -> Ints:
    hashes = (blake2b(each.encode(errors="replace"), digest_size=8, salt=salt).digest() for each in ids)
    return np.frombuffer(b"".join(hashes), "<i8")
