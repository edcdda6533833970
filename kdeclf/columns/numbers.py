"""A numeric column: its value and, where many training cells were missing, a yes/no coordinate for that."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from kdeclf.columns.column import UNSEEN, Column, Feature, Role, Value
from kdeclf.columns.views import GRID, Axis, Check, Tracking
from kdeclf.messages.wording import or_skip, quoted
from kdeclf.numerics.arrays import Floats, Mask, has_any, is_number
from kdeclf.numerics.scaling import aggregated, median, quantiles
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.clocks import duration, has_two_fields
from kdeclf.tables.names import truth_of
from kdeclf.tables.numerals import Numeral

MEASURED = Check.RANGE | Check.DISTRIBUTION | Check.UNCOMMON


def flag_short_durations(batch: Batch, name: str) -> None:
    """For a column in which training never showed what 8:30 means."""
    column, advice = batch.text(name), or_skip("Write it with hours, minutes and seconds")
    short = column.map(has_two_fields, bool)
    batch.flag(short, lambda row: f"{quoted(column.at(row))} may start with hours or with minutes.\n{advice}", name)


@dataclass(frozen=True, eq=False)
class Measure(Feature):
    """Any column whose cells are one number each. A kind reads that number, and may spread it over coordinates."""

    unseen_means = "unreadable"
    margin: ClassVar[float] = 0.0
    """How far a plot reaches beyond the training range, as a share of it."""

    fill: float | None = None
    """The median, which stands in for a missing cell when the last coordinate marks those."""

    @abstractmethod
    def values(self, batch: Batch) -> Floats:
        """NaN where missing. A cell that cannot be read either flags its row or is infinite."""

    @property
    def names_read(self) -> tuple[str, ...]:
        """The columns that `values` reads, its own first."""
        return (self.name,)

    def learned(self, values: Floats) -> Self:
        """With whatever else it takes from the training values that are present."""
        return self

    @property
    def width(self) -> int:
        """How many coordinates a value takes."""
        return 1

    def expand(self, values: Floats) -> Floats:
        """`values_of` is its inverse."""
        return values[:, None]

    def spelled(self, value: float) -> Value:
        return value

    def fitted(self, batch: Batch, counts: Floats) -> Column:
        values = self.values(batch)
        present = np.isfinite(values)
        if not present.any() or not np.ptp(values[present]):
            return Column(self.name, Role.CONSTANT if present.any() else Role.EMPTY)
        total = float(counts[np.isnan(values)].sum())
        # A handful of missing cells cannot show what being missing means.
        informative = total >= max(3, min(20, 0.02 * counts.sum()))
        fill = median(values[present], counts[present]) if informative else None
        return replace(self.learned(values[present]), missing=round(total, 6), fill=fill)

    def filled(self, batch: Batch) -> Mask:
        return np.isfinite(self.values(batch))

    def shared(self, batch: Batch, support: Floats) -> Self:
        return self.blurred(aggregated(self.values(batch), support), support)

    def blurred(self, means: Floats, counts: Floats) -> Self:
        """With these in place of the training values."""
        return (
            self if self.fill is None else replace(self, fill=median(np.where(np.isinf(means), np.nan, means), counts))
        )

    @property
    def coordinate_levels(self) -> list[int]:
        return [0] * self.width + [2] * (self.fill is not None)

    def coordinate_names(self) -> list[str]:
        return [self.name] * self.width + [f"{self.name} (is missing)"] * (self.fill is not None)

    def encode(self, batch: Batch) -> Floats:
        values = self.values(batch)
        if some := has_any(unreadable := np.isinf(values)):
            values = np.where(unreadable, np.nan, values)
        if self.fill is None:
            coordinates = self.expand(values)
        else:
            missing = np.isnan(values)
            coordinates = np.column_stack([self.expand(np.where(missing, self.fill, values)), missing])
        return np.where(unreadable[:, None], UNSEEN, coordinates) if some else coordinates

    def is_missing(self, coordinates: Floats) -> Mask:
        missing: Mask = np.isnan(coordinates[:, 0]) | (coordinates[:, self.width :] > 0).any(axis=1)
        return missing

    def show(self, coordinates: Floats) -> Value:
        if self.is_missing(coordinates[None])[0] or np.isinf(coordinates[0]):
            return None
        return self.spelled(float(self.values_of(coordinates[None])[0]))

    @property
    def tracking(self) -> Tracking:
        return Tracking(MEASURED, factors=Check.RANGE | Check.DISTRIBUTION)

    def unreadable_cells(self, batch: Batch) -> int:
        alone = Batch(batch.origin, batch.lines, {self.name: batch.cells[self.name]})
        if isinstance(alone.cells[self.name], TextColumn):
            self.values(alone)
        return int(alone.bad.sum())

    def in_words(self, value: float) -> str:
        return f"{shown:.6g}" if isinstance(shown := self.spelled(float(value)), float) else str(shown)

    def stuck_at(self, value: float, unknown: int) -> str | None:
        return f"constant at {self.in_words(value)}"

    def ticks(self, marks: Floats, span: float) -> list[tuple[float, Value]]:
        return [(mark, self.spelled(mark)) for mark in marks.round(0 if span > 9 else 4).tolist()]

    def axes(self, coordinates: Floats, counts: Floats) -> list[Axis]:
        values = np.where(self.is_missing(coordinates), np.nan, self.values_of(coordinates))
        present = ~np.isnan(values)
        low, high = quantiles(values[present], counts[present], np.array([0.002, 0.998])) if present.any() else (0, 1)
        pad = self.margin * (high - low) if high > low else 0.1
        grid, along = np.linspace(low - pad, high + pad, GRID), np.zeros((GRID, coordinates.shape[1]))
        along[:, : self.width] = self.expand(grid)
        return [Axis(self.name, grid, along, values, dict(self.ticks(grid[10::22], np.ptp(grid))))]

    def is_valid(self) -> bool:
        return super().is_valid() and (self.fill is None or is_number(self.fill, -1e101, 1e101))


@dataclass(frozen=True, eq=False)
class Quantity(Measure):
    """A measure that users read as a plain number."""

    margin = 0.1

    @property
    def tracking(self) -> Tracking:
        return Tracking(MEASURED, factors=MEASURED)

    def quantities(self, batch: Batch) -> Floats:
        return self.values(batch)

    def ticks(self, marks: Floats, span: float) -> list[tuple[float, Value]]:
        return []

    def show_cell(self, batch: Batch, row: int, coordinates: Floats) -> Value:
        return self.show(coordinates)


@dataclass(frozen=True, eq=False)
class Numbers(Quantity):
    kind = "numbers"
    verbatim = False

    binary: bool = False
    """Whether training held only 0 and 1, which a scored table may then spell as False and True."""
    durations: bool = False
    """Whether training held typed durations, which a scored table may then spell out. They count in seconds."""
    moves_on: bool = False
    """Whether it is the clock or a part of it. A later value is then neither novel nor drift."""
    comes_round: bool = False
    """Nor is a lower one, for the clock's month or day."""

    @property
    def stationary(self) -> list[bool]:
        return [not self.moves_on] * len(self.coordinate_levels)

    @property
    def tracking(self) -> Tracking:
        return Tracking(Check.NONE if self.comes_round else Check.EARLY) if self.moves_on else super().tracking

    def stuck_at(self, value: float, unknown: int) -> str | None:
        return None if self.moves_on else super().stuck_at(value, unknown)

    def values(self, batch: Batch) -> Floats:
        if (self.binary or self.durations) and isinstance(column := batch.cells[self.name], TextColumn):
            if self.durations:
                flag_short_durations(batch, self.name)
            batch.cells[self.name] = TextColumn(column.codes, list(map(self._as_number, column.texts)))
        return batch.numbers(self.name)

    def _as_number(self, text: str) -> str:
        number = duration(text) if self.durations else truth_of(text)
        return text if number is None or number == np.inf else Numeral(float(number))

    def learned(self, values: Floats) -> Self:
        return replace(self, binary=bool(((values == 0) | (values == 1)).all()))
