"""This file encodes times of day as points on a circle, and durations as seconds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kdeclf.columns.column import Value
from kdeclf.columns.numbers import Measure, short_durations
from kdeclf.columns.timestamps import Cyclic, on_circle, phase_of
from kdeclf.numerics.arrays import Floats, is_number
from kdeclf.tables import clocks
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import Seconds
from kdeclf.tables.keys import Key
from kdeclf.tables.parsed import Parsed


def _seconds(batch: Batch, key: Key, read: Callable[[str], float]) -> Floats:
    """Return the seconds that `read` finds in each cell, and NaN for a missing cell."""
    is_missing = batch.origin.numerals.is_missing
    return batch.text(key).map(lambda text: np.nan if is_missing(text) else read(text), float)


@dataclass(frozen=True, eq=False)
class TimeOfDay(Cyclic):
    """This is a column of times of day. Its coordinates are a cosine and a sine, so that 23:59 lies beside 00:00.

    >>> from kdeclf.columns.column import Role
    >>> from kdeclf.tables.batch import Origin
    >>> from kdeclf.tables.cells import TextColumn
    >>> opens = TimeOfDay("opens", Role.TIME)
    >>> key = Key("opens")
    >>> batch = Batch(Origin("example.csv"), np.arange(3), {key: TextColumn.of(["00:00", "6 AM", "21:00"])})
    >>> opens.encode(opens.parse(batch, key).values).round(2).tolist()
    [[1.0, 0.0], [0.0, 1.0], [0.71, -0.71]]
    """

    kind = "time of day"
    width = 2

    zone: float | None = None
    """This is the zone that all training times named, in seconds east of UTC. Times in other zones are converted to it.
    """

    def parse(self, batch: Batch, key: Key) -> Parsed[Floats]:
        # Durations that are all under a day were spelled as times of day.
        if isinstance(cells := batch.cells[key], Seconds):
            return Parsed(np.where((cells < 0) | (cells >= 86400), np.inf, cells))
        return Parsed(_seconds(batch, key, self._in_training_zone))

    def _in_training_zone(self, text: str) -> float:
        """Return the cell's seconds since midnight, converted to `zone` if the cell names a zone too."""
        seconds = clocks.time_of_day(text)
        if self.zone is None or np.isinf(seconds) or (written_zone := clocks.zone_of(text)) is None:
            return seconds
        return (seconds - written_zone + self.zone) % 86400

    @property
    def parts(self) -> list[slice]:
        return [slice(0, 2)]

    def expand(self, values: Floats) -> Floats:
        return np.column_stack(on_circle(values / 86400))

    def values_of(self, encoded: Floats) -> Floats:
        return np.floor(phase_of(encoded) * 86400)

    def spelled(self, value: float) -> Value:
        return f"{value // 3600:02.0f}:{value // 60 % 60:02.0f}"

    def is_valid(self) -> bool:
        return super().is_valid() and (self.zone is None or is_number(self.zone, -86399, 86399))


@dataclass(frozen=True, eq=False)
class Duration(Measure):
    """This is a column of lengths of time. Its coordinate is the number of seconds.

    >>> from kdeclf.columns.column import Role
    >>> from kdeclf.tables.batch import Origin
    >>> from kdeclf.tables.cells import TextColumn
    >>> wait = Duration("wait", Role.DURATION)
    >>> key = Key("wait")
    >>> batch = Batch(Origin("example.csv"), np.arange(3), {key: TextColumn.of(["45:10", "1h 30m", "PT2M"])})
    >>> wait.encode(wait.parse(batch, key).values).tolist()
    [[2710.0], [5400.0], [120.0]]
    """

    kind = "duration"

    in_full: bool = False
    """This is true if no training cell had only two fields, as 45:10 has.

    Such a cell is then ambiguous, and a fault.
    """

    def parse(self, batch: Batch, key: Key) -> Parsed[Floats]:
        if isinstance(cells := batch.cells[key], np.ndarray):
            return Parsed(cells)
        faults = [short_durations(batch.text(key))] if self.in_full else []
        return Parsed(_seconds(batch, key, clocks.duration), faults)

    def spelled(self, value: float) -> Value:
        minutes, seconds = divmod(round(abs(value), 3), 60)
        sign = "-" if value < 0 else ""
        padding = "0" if seconds < 10 else ""
        return f"{sign}{minutes // 60:.0f}:{minutes % 60:02.0f}:{padding}{seconds:g}"
