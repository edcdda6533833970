"""Times of day, as points on a circle, and durations, as seconds."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from kdeclf.columns.column import Column, Value
from kdeclf.columns.numbers import MEASURED, Measure, flag_short_durations
from kdeclf.columns.timestamps import PARTS_OF_DAY, Cyclic, on_circle, phase_of
from kdeclf.columns.views import Tracking
from kdeclf.numerics.arrays import Floats
from kdeclf.tables import clocks
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import Seconds


def _read(batch: Batch, name: str, parse: Callable[[str], float]) -> Floats:
    is_missing = batch.origin.numerals.is_missing
    return batch.text(name).map(lambda text: np.nan if is_missing(text) else parse(text), float)


@dataclass(frozen=True, eq=False)
class TimeOfDay(Cyclic):
    kind = "time of day"
    tracking = Tracking(MEASURED)
    width = 2

    def values(self, batch: Batch) -> Floats:
        # Durations that are all under a day were spelled as times of day.
        if isinstance(typed := batch.cells[self.name], Seconds):
            return np.where((typed < 0) | (typed >= 86400), np.inf, typed)
        return _read(batch, self.name, clocks.time_of_day)

    @property
    def parts(self) -> list[slice]:
        return [slice(0, 2)]

    def expand(self, values: Floats) -> Floats:
        return np.column_stack(on_circle(values / 86400))

    def values_of(self, coordinates: Floats) -> Floats:
        return np.floor(phase_of(coordinates) * 86400)

    @property
    def stationary(self) -> list[bool]:
        return [False] * len(self.coordinate_levels)

    def spelled(self, value: float) -> Value:
        return f"{value // 3600:02.0f}:{value // 60 % 60:02.0f}"

    def detail(self, batch: Batch, row: int, toward: int, against: int) -> str | None:
        seconds = clocks.time_of_day(batch.text(self.name).at(row))
        return PARTS_OF_DAY[int(seconds // 21600)] if math.isfinite(seconds) else None


@dataclass(frozen=True, eq=False)
class Duration(Measure):
    kind = "duration"

    in_full: bool = False
    """Whether no training cell was as short as 45:10."""

    def fitted(self, batch: Batch, counts: Floats) -> Column:
        in_full = not any(map(clocks.has_two_fields, batch.text(self.name).texts))
        return Measure.fitted(replace(self, in_full=in_full), batch, counts)

    def values(self, batch: Batch) -> Floats:
        if isinstance(typed := batch.cells[self.name], np.ndarray):
            return typed
        if self.in_full:
            flag_short_durations(batch, self.name)
        return _read(batch, self.name, clocks.duration)

    def spelled(self, value: float) -> Value:
        minutes, seconds = divmod(round(abs(value), 3), 60)
        return f"{'-' * (value < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{'0' * (seconds < 10)}{seconds:g}"
