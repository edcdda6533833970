"""Times of day, as points on a circle, and durations, as seconds."""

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
    is_missing = batch.origin.numerals.is_missing
    return batch.text(key).map(lambda text: np.nan if is_missing(text) else read(text), float)


@dataclass(frozen=True, eq=False)
class TimeOfDay(Cyclic):
    kind = "time of day"
    width = 2

    zone: float | None = None
    """The seconds east of UTC that all training times named. A time in another zone is converted to it."""

    def parse(self, batch: Batch, key: Key) -> Parsed[Floats]:
        # Durations that are all under a day were spelled as times of day.
        if isinstance(cells := batch.cells[key], Seconds):
            return Parsed(np.where((cells < 0) | (cells >= 86400), np.inf, cells))
        return Parsed(_seconds(batch, key, self._in_own_zone))

    def _in_own_zone(self, text: str) -> float:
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
    kind = "duration"

    in_full: bool = False
    """Whether no training cell was as short as 45:10."""

    def parse(self, batch: Batch, key: Key) -> Parsed[Floats]:
        if isinstance(cells := batch.cells[key], np.ndarray):
            return Parsed(cells)
        faults = [short_durations(batch.text(key))] if self.in_full else []
        return Parsed(_seconds(batch, key, clocks.duration), faults)

    def spelled(self, value: float) -> Value:
        minutes, seconds = divmod(round(abs(value), 3), 60)
        return f"{'-' * (value < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{'0' * (seconds < 10)}{seconds:g}"
