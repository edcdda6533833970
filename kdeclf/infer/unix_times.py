"""This file tells Unix times from amounts, phone numbers and ids of as many digits.

Nearly all the cells must be times from 1990 to 2050, all in one unit of time, such as seconds. That is too little, so
they must also either

    keep the calendar's rhythm   they are whole minutes, or they favour some hours of the day; or
    look like a log              they fill a few recent years at most, in the order of the rows or evenly.

Long ids can look like a log too. That is a tie, which the column's name breaks.
"""

import numpy as np

from kdeclf.infer.ids import NEARLY_ALL, is_even, looks_like_id
from kdeclf.infer.order import follows_order
from kdeclf.infer.raw_column import RawColumn
from kdeclf.numerics.arrays import Floats
from kdeclf.rows.forward import FEWEST_TIMES
from kdeclf.tables.cells import Seconds
from kdeclf.tables.dates import UNIX_TICKS
from kdeclf.tables.numerals import resembles_number

DAY = 86_400
YEAR = 365.25 * DAY
POSSIBLE = (20 * YEAR, 80 * YEAR)
"""These are the seconds since 1970 at about the start of 1990 and of 2050."""
RECENT = (1.1e9, 2e9)
"""These seconds span 2004 to 2033. Ten-digit ids tend to start below them, and American phone numbers above."""
LONGEST_LOG = 10 * YEAR
FEWEST_TICKS = 100_000
"""Numbers that lie closer together than this are more likely counted than timed."""


def unix_spelling(column: RawColumn) -> tuple[str, str] | None:
    """Return the column's spelling among UNIX_TICKS and the evidence for it, or None if it holds no Unix times.

    >>> unix_spelling(RawColumn.of("seen", 1_700_000_040 + 3600 * np.arange(10.0)))
    ('Unix seconds', 'as Unix seconds, the cells are whole minutes')
    >>> unix_spelling(RawColumn.of("phone", 4_155_550_100 + 37 * np.arange(10.0))) is None
    True
    """
    # This first look spares most columns of text from being read as numbers.
    if not (isinstance(column.cells, np.ndarray) or column.mostly(resembles_number)):
        return None
    # Exports write 0 or -1 for "never".
    ticks = column.numbers[column.numbers > 0]
    if len(ticks) < FEWEST_TIMES or isinstance(column.cells, Seconds):
        return None
    for spelling, per_second in UNIX_TICKS.items():
        possible = (ticks >= POSSIBLE[0] * per_second) & (ticks < POSSIBLE[1] * per_second)
        if possible.mean() > NEARLY_ALL and (sign := _sign_of_time(ticks[possible], per_second, column.name)):
            return spelling, f"as {spelling}, the cells {sign}"
    return None


def _sign_of_time(ticks: Floats, per_second: int, name: str) -> str | None:
    """Return the evidence that these numbers are times, or None if there is none."""
    seconds = np.unique(ticks) / per_second
    if len(seconds) < FEWEST_TIMES:
        return None
    if (seconds.round(3) % 60 == 0).mean() > NEARLY_ALL:
        return "are whole minutes"
    if _have_daily_rhythm(seconds):
        return "favour some hours of the day"
    recent = RECENT[0] <= seconds[0] and seconds[-1] < RECENT[1] and np.ptp(seconds) < LONGEST_LOG
    if not recent or np.ptp(ticks) < FEWEST_TICKS or looks_like_id(name):
        return None
    if follows_order(ticks):
        return "are recent times that follow the order of the rows"
    return "fill a recent period evenly" if is_even(seconds) else None


def _have_daily_rhythm(seconds: Floats) -> bool:
    """Return whether the times gather at one phase of the day, far more than they do in cycles of other lengths.

    Numbers that come in clumps gather at some phase of any cycle, which is why chance alone is no fair measure.
    """
    seconds = seconds[:: 1 + len(seconds) // 5000]

    def power(days: float) -> float:
        return float(abs(np.exp(2j * np.pi * seconds / (days * DAY)).sum()) ** 2 / len(seconds))

    # Chance gives a power of one on average.
    usual = max(1.0, float(np.mean([power(days) for days in np.geomspace(0.6, 1.7, 20)])))
    return power(1) > 12 * usual
