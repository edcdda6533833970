"""The columns that say how rows belong together: their group, and their place in time."""

import hashlib
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kdeclf.columns.choices import ColumnChoices
from kdeclf.columns.column import Role
from kdeclf.columns.kinds import named_as_dates
from kdeclf.columns.numbers import Measure, Numbers
from kdeclf.columns.roles import RawColumn
from kdeclf.messages.wording import or_skip
from kdeclf.numerics.arrays import Floats, Mask
from kdeclf.numerics.hashing import Hashes
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.names import trimmed
from kdeclf.tables.numerals import resembles_number

TIME_KEY = " time"
"""The time column in a batch, where it may also stand as a feature."""


@dataclass(frozen=True)
class Structure:
    groups: Hashes | None = None
    """Equal within a group. Zero for a row that names none."""
    times: Floats | None = None
    clock: Measure | None = None
    """What read the times."""

    def take(self, rows: Mask) -> Self:
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, groups=groups, times=None if self.times is None else self.times[rows])


def group_keys(batch: Batch, name: str) -> Hashes:
    """From the text alone, so that the order of the rows cannot matter."""

    def key(text: str) -> int:
        text = trimmed(text)
        digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()
        return int.from_bytes(digest) if text and text not in batch.origin.numerals.declared_missing else 0

    return batch.text(name).map(key, np.uint64)


def read_structure(batch: Batch, choices: ColumnChoices) -> Structure:
    """A row with no time, or an unreadable one, is flagged."""
    structure = Structure(None if choices.group is None else group_keys(batch, choices.group))
    if choices.time is None:
        return structure
    cells, name = batch.cells.pop(TIME_KEY), choices.time
    alone = Batch(batch.origin, batch.lines, {name: cells})
    raw = RawColumn(name, cells, np.ones(len(batch)), batch.origin.numerals, True, lambda: 0)
    numeric = isinstance(cells, np.ndarray) or (isinstance(cells, TextColumn) and raw.mostly(resembles_number))
    column = Numbers(name, Role.NUMERIC) if numeric else named_as_dates(raw, choices.date_order)
    assert isinstance(column, Measure)
    times = column.values(alone)
    alone.flag(~np.isfinite(times), lambda _: f"the row has no time to be placed by.\n{or_skip('Fill it in')}", name)
    batch.bad |= alone.bad
    batch.fault = min(filter(None, [batch.fault, alone.fault]), default=None)
    return replace(structure, times=times, clock=column)
