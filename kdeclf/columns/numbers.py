"""A numeric column: its value and, where many training cells were missing, a yes/no coordinate for that."""

from dataclasses import dataclass, replace

import numpy as np

from kdeclf.columns.column import Column, Feature, Role, Value
from kdeclf.numerics.arrays import Floats, Mask, is_number
from kdeclf.numerics.scaling import median
from kdeclf.tables.batch import Batch


@dataclass(frozen=True, eq=False)
class Numbers(Feature):
    kind = "numbers"
    verbatim = False

    fill: float | None = None
    """The median, which stands in for a missing cell when the second coordinate marks those."""

    def fitted(self, batch: Batch, counts: Floats) -> Column:
        values = self.values(batch)
        missing = np.isnan(values)
        if missing.all() or np.nanmin(values) == np.nanmax(values):
            return Column(self.name, Role.EMPTY if missing.all() else Role.CONSTANT)
        total = float(counts[missing].sum())
        # A handful of missing cells cannot show what being missing means.
        informative = total >= max(3, min(20, 0.02 * counts.sum()))
        return replace(self, missing=round(total, 6), fill=median(values, counts) if informative else None)

    def values(self, batch: Batch) -> Floats:
        return batch.numbers(self.name)

    @property
    def coordinate_levels(self) -> list[int]:
        return [0] if self.fill is None else [0, 2]

    def coordinate_names(self) -> list[str]:
        return [self.name, f"{self.name} (is missing)"][: len(self.coordinate_levels)]

    def encode(self, batch: Batch) -> Floats:
        values = self.values(batch)
        if self.fill is None:
            return values[:, None]
        return np.column_stack([np.where(np.isnan(values), self.fill, values), np.isnan(values)])

    def is_missing(self, coordinates: Floats) -> Mask:
        missing: Mask = np.isnan(coordinates[:, 0]) | (coordinates[:, 1:] > 0).any(axis=1)
        return missing

    def show(self, coordinates: Floats) -> Value:
        return None if self.is_missing(coordinates[None])[0] else self.spelled(float(coordinates[0]))

    def spelled(self, value: float) -> Value:
        return value

    def show_cell(self, batch: Batch, row: int, coordinates: Floats) -> Value:
        return self.show(coordinates)

    def is_valid(self) -> bool:
        return super().is_valid() and (self.fill is None or is_number(self.fill, -1e101, 1e101))
