"""The columns that say how rows belong together: their group, and their place in time."""

import hashlib
import math
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import Any, Self

import numpy as np

from kdeclf.columns.column import Role
from kdeclf.columns.kinds import given_spelling, named_as_dates, year_last
from kdeclf.columns.numbers import Measure, Numbers
from kdeclf.columns.roles import RawColumn
from kdeclf.columns.timestamps import Elapsed
from kdeclf.errors import DataError, OptionError
from kdeclf.messages import notices
from kdeclf.messages.wording import option, or_skip, quoted
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.hashing import Hashes
from kdeclf.options.columns import CHOSEN, DRAW, ColumnOptions
from kdeclf.options.text import trimmed
from kdeclf.tables import clocks, dates
from kdeclf.tables.batch import Batch, Origin
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.names import folded, number_of, unescaped
from kdeclf.tables.numerals import resembles_number

TIME_KEY = " time"
"""The time column in a batch, where it may also stand as a feature."""
GROUP_KEY, CLOCK_KEY = " group ", " time "
"""The same columns in a batch that is scored."""


@dataclass(frozen=True)
class Structure:
    """As the user named it, until the validation plan adds what it finds."""

    groups: Hashes | None = None
    """Equal within a group. Zero for a row that names none."""
    times: Floats | None = None
    clock: Measure | None = None
    """What read the times."""
    gap: float = 0.0
    """In the unit of the times."""
    found: tuple[str, ...] = ()
    """Which of "group" and "time" nobody named."""
    cells: Hashes | None = None
    """Equal for rows whose features are."""
    together: Floats | None = None
    """How many of the row's exact copies are held out as one. Infinite for all of them."""
    alike: Hashes | None = None
    """Equal for rows that vouch for each other, where some do without being exact copies."""
    chosen: Mask | None = None
    """The rows that `suggest` picked on purpose, and which are therefore no fair sample."""
    support: Floats | None = None
    """For a model to be shared, each row's part of the distinct rows that anything in it must rest on."""

    def take(self, rows: Mask | Ints) -> Self:
        parts: dict[str, Any] = {name: own[rows] for name, own in vars(self).items() if isinstance(own, np.ndarray)}
        return replace(self, **parts)


def scored_structure(batch: Batch, clock: Measure | None) -> Structure:
    """Scoring can do without either column, so a cell that is absent or unreadable is no fault."""
    groups = group_keys(batch, GROUP_KEY) if GROUP_KEY in batch.cells else None
    if clock and CLOCK_KEY in batch.cells:
        origin = Origin(batch.origin.name, numerals=copy(batch.origin.numerals))
        cells = batch.cells | {clock.name: batch.cells[CLOCK_KEY]}
        with suppress(DataError), notices.listening(notices.Listener()):
            return Structure(groups, clock.values(Batch(origin, batch.lines, cells)))
    return Structure(groups)


def group_keys(batch: Batch, name: str) -> Hashes:
    """From the text alone, so that the order of the rows cannot matter. As with levels, 7.0 is 7 and A is a."""

    def key(text: str) -> int:
        text = unescaped(trimmed(text))
        if not text or text in batch.origin.numerals.blanks:
            return 0
        if (number := number_of(text)) is not None:
            text = f"{number:f}".rstrip("0").removesuffix(".") if "." in f"{number:f}" else f"{number:f}"
        return int.from_bytes(hashlib.blake2b(folded(text).encode(errors="replace"), digest_size=8).digest())

    return batch.text(name).map(key, np.uint64)


def read_structure(batch: Batch, choices: ColumnOptions, clock: Measure | None = None) -> Structure:
    """A row with no time, or an unreadable one, is flagged. Without a `clock`, the times' spelling is guessed."""
    structure = Structure(None if choices.group is None else group_keys(batch, choices.group))
    if DRAW in batch.cells:
        structure = replace(structure, chosen=batch.text(DRAW).map(lambda text: CHOSEN in text, bool))
    if choices.time is None:
        return structure
    cells, name = batch.cells.pop(TIME_KEY), choices.time
    raw = RawColumn(name, cells, np.ones(len(batch)), batch.origin.numerals, True, lambda: 0)
    numeric = isinstance(cells, np.ndarray) or (isinstance(cells, TextColumn) and raw.mostly(resembles_number))
    # 20240304 is in order as a number too, but the distances are wrong.
    spaced = choices.gap is not None and raw.mostly(partial(dates.is_date, spelling="20240304"))
    numeric = numeric and not (name in choices.dates or spaced or given_spelling(raw, choices) or year_last(raw))
    alone = Batch(batch.origin, batch.lines, {name: cells})
    column = clock or (Numbers(name, Role.NUMERIC) if numeric else named_as_dates(raw, choices))
    if isinstance(column, Elapsed) and column.offsets is not None and np.isfinite(column.offsets).all():
        # Rows are ordered by the instant, whatever their clocks show.
        column = replace(column, offsets=column.offsets[:1])
    assert isinstance(column, Measure)
    times = column.values(alone)
    alone.flag(~np.isfinite(times), lambda _: f"the row has no time to be placed by.\n{or_skip('Fill it in')}", name)
    batch.bad |= alone.bad
    batch.fault = min(filter(None, [batch.fault, alone.fault]), default=None)
    return replace(structure, times=times, clock=column, gap=_gap(choices.gap, column))


def _gap(given: str | float | timedelta | None, clock: Measure) -> float:
    """In the clock's unit: days for dates, and seconds for times of day and durations."""
    if given is None or (number := number_of(str(given).strip())) == 0:
        return 0.0
    if isinstance(clock, Numbers):
        gap, wanted = math.inf if number is None else float(number), "holds numbers, so give a plain number from 0 up"
    else:
        seconds = given.total_seconds() if isinstance(given, timedelta) else clocks.duration(str(given))
        gap = seconds / (86400 if isinstance(clock, Elapsed) else 1)
        wanted = "holds times, so give a duration in weeks, days, hours, minutes or seconds, such as 7d or 36h"
    if not 0 <= gap < math.inf:
        raise OptionError(f"{option('gap', given)} cannot be used: {quoted(clock.name)} {wanted}.")
    return gap
