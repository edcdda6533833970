"""The columns that say how rows belong together: their group, and their place in time."""

import hashlib
import math
import re
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import Self

import numpy as np

from kdeclf.columns.choices import ColumnChoices
from kdeclf.columns.column import Role
from kdeclf.columns.kinds import named_as_dates
from kdeclf.columns.numbers import Measure, Numbers
from kdeclf.columns.roles import RawColumn
from kdeclf.columns.timestamps import Elapsed
from kdeclf.errors import OptionError
from kdeclf.messages.wording import option, or_skip, quoted
from kdeclf.numerics.arrays import Floats, Mask
from kdeclf.numerics.hashing import Hashes
from kdeclf.tables import clocks, dates
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import TextColumn, as_text
from kdeclf.tables.names import folded, number_of, trimmed
from kdeclf.tables.numerals import resembles_number

TIME_KEY = " time"
"""The time column in a batch, where it may also stand as a feature."""
_DAY_THEN_YEAR = re.compile(r"(0?[1-9]|[12]\d|3[01])(0[1-9]|[12]\d|3[01])((?:19|20)\d\d)(?:\.0)?")
_MONTH_THEN_YEAR = re.compile(r"(0?[1-9]|1[012])\.((?:19|20)\d\d?)|(0?[1-9]|1[012])((?:19|20)\d\d)")
"""As a number, 03.2020 loses its last zero."""


@dataclass(frozen=True)
class Structure:
    groups: Hashes | None = None
    """Equal within a group. Zero for a row that names none."""
    times: Floats | None = None
    clock: Measure | None = None
    """What read the times."""
    gap: float = 0.0
    """In the unit of the times."""

    def take(self, rows: Mask) -> Self:
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, groups=groups, times=None if self.times is None else self.times[rows])


def group_keys(batch: Batch, name: str) -> Hashes:
    """From the text alone, so that the order of the rows cannot matter. As with levels, 7.0 is 7 and A is a."""

    def key(text: str) -> int:
        text = trimmed(text)
        if not text or text in batch.origin.numerals.declared_missing:
            return 0
        if (number := number_of(text)) is not None:
            text = f"{number:f}".rstrip("0").removesuffix(".") if "." in f"{number:f}" else f"{number:f}"
        return int.from_bytes(hashlib.blake2b(folded(text).encode(errors="replace"), digest_size=8).digest())

    return batch.text(name).map(key, np.uint64)


def read_structure(batch: Batch, choices: ColumnChoices) -> Structure:
    """A row with no time, or an unreadable one, is flagged."""
    structure = Structure(None if choices.group is None else group_keys(batch, choices.group))
    if choices.time is None:
        return structure
    cells, name = batch.cells.pop(TIME_KEY), choices.time
    raw = RawColumn(name, cells, np.ones(len(batch)), batch.origin.numerals, True, lambda: 0)
    numeric = isinstance(cells, np.ndarray) or (isinstance(cells, TextColumn) and raw.mostly(resembles_number))
    # A run such as 42000 to 42099 differs only in what would be the year, and is no date.
    if numeric and raw.mostly(_year_last) and len({text[:-4] for text in raw.seen}) > 1:
        text = as_text(cells)
        cells = replace(text, texts=[_year_last(each) or each for each in text.texts])
        raw, numeric = replace(raw, cells=cells), False
    # 20240304 is in order as a number too, but the distances are wrong.
    elif name in choices.dates or (choices.gap is not None and raw.mostly(partial(dates.is_date, spelling="20240304"))):
        numeric = False
    alone = Batch(batch.origin, batch.lines, {name: cells})
    column = Numbers(name, Role.NUMERIC) if numeric else named_as_dates(raw, choices.date_order)
    assert isinstance(column, Measure)
    times = column.values(alone)
    alone.flag(~np.isfinite(times), lambda _: f"the row has no time to be placed by.\n{or_skip('Fill it in')}", name)
    batch.bad |= alone.bad
    batch.fault = min(filter(None, [batch.fault, alone.fault]), default=None)
    return replace(structure, times=times, clock=column, gap=_gap(choices.gap, column))


def _year_last(text: str) -> str | None:
    """A date such as 03102023 or 03.2022, which as a number is out of order, spelled so that it reads as a date."""
    if day := _DAY_THEN_YEAR.fullmatch(text.strip()):
        return "/".join(day.groups())
    month = _MONTH_THEN_YEAR.fullmatch(text.strip())
    return month and f"{month[2] or month[4]:0<4}-{month[1] or month[3]:0>2}"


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
