"""This puts a key's history into plain words, for reasons and explanations."""

import numpy as np

from kdeclf.columns.history import LAST, ROWS, History
from kdeclf.columns.numbers import Measure, Numbers
from kdeclf.columns.split_dates import SplitDate
from kdeclf.columns.timestamps import Elapsed
from kdeclf.messages.wording import counted
from kdeclf.model.model import Model
from kdeclf.numerics.arrays import Floats

NO_HISTORY = "no earlier row"
PERIODS = ("year", "quarter", "month", "week", "day", "hour", "period", "visit", "wave", "round")
"""A clock of plain numbers that has such a name lends it to the words for a length of time."""
DAYS_A_YEAR = 365.25
SECONDS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}


def last_time_text(model: Model, history: History, encoded: Floats) -> str:
    """Return one row's history in words, from its coordinates, as in "last time: heinz, 34 days ago"."""
    if (last := history.last_time(encoded)) is None:
        return NO_HISTORY
    label, since = last
    return f"last time: {model.labels[label]}, {_length_text(since, model.schema.clock)} ago"


def history_detail(history: History, encoded: Floats) -> str | None:
    """Return what else one row's history holds, as in "5 earlier rows; price up by 0.2 since"."""
    if history.last_time(encoded) is None:
        return None
    parts = [counted(round(float(np.expm1(encoded[ROWS]))), "earlier row")]
    for name, change in zip(history.changes, encoded[len(encoded) - len(history.changes) :], strict=True):
        if change:
            parts.append(f"{name} {'up' if change > 0 else 'down'} by {abs(change):.4g} since")
    return "; ".join(parts)


def typical_history(model: Model, encoded: Floats, counts: Floats) -> str:
    """Return the commonest last label among some rows, from their coordinates and counts."""
    label = int(np.bincount(encoded[:, LAST].astype(int), counts).argmax())
    return f"last time: {model.labels[label]}" if label < len(model.labels) else NO_HISTORY


def _length_text(length: float, clock: Measure | None) -> str:
    """Return a length of time in words, given in the clock's unit of time.

    A clock of plain numbers has no unit but its name, as in "3 weeks" for the column week.
    """
    if isinstance(clock, Numbers):
        steps = float(f"{length:.4g}")
        name = clock.name.lower()
        return counted(steps, name) if name in PERIODS else f"{counted(steps, 'step')} of {clock.name}"
    if isinstance(clock, SplitDate) and not clock.smaller:
        return counted(round(length / DAYS_A_YEAR), "year")
    seconds = length * SECONDS["day"] if isinstance(clock, Elapsed | SplitDate) else length
    unit = next((name for name, size in SECONDS.items() if seconds >= 0.999 * size), "second")
    return counted(round(seconds / SECONDS[unit]), unit)
