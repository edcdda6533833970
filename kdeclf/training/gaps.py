"""This file reads the gap, which is how long it takes until a row's label is known and may be learned from."""

import math

from kdeclf.columns.numbers import Numbers
from kdeclf.columns.split_dates import SplitDate
from kdeclf.columns.timestamps import Elapsed
from kdeclf.errors import OptionError
from kdeclf.messages.wording import option, quoted
from kdeclf.tables import clocks
from kdeclf.tables.names import number_of
from kdeclf.training.table import TrainingTable

LONGEST_YEAR = 366


def gap_of(table: TrainingTable) -> float:
    """Return the user's gap in the clock's unit of time: days for dates, and seconds for times of day and durations."""
    given = table.named.gap
    clock = table.schema.clock
    if given is None or (number := number_of(str(given).strip())) == 0:
        return 0.0
    if clock is None:
        raise OptionError(f"{option('gap')} needs {option('time')}, to say when each row is from.")
    if isinstance(clock, SplitDate) and not clock.smaller and number is not None:
        # A plain number counts years, as it does where --time names their column. A leap year must not slip past it.
        gap = LONGEST_YEAR * float(number)
        wanted = "holds years, so give a plain number from 0 up"
    elif isinstance(clock, Numbers):
        gap = math.inf if number is None else float(number)
        wanted = "holds numbers, so give a plain number from 0 up"
    else:
        seconds = clocks.duration(str(given))
        gap = seconds / (86400 if isinstance(clock, Elapsed | SplitDate) else 1)
        wanted = "holds times, so give a duration in weeks, days, hours, minutes or seconds, such as 7d or 36h"
    if not 0 <= gap < math.inf:
        raise OptionError(f"{option('gap', given)} cannot be used: {quoted(clock.name)} {wanted}.")
    return gap
