"""What a model reads from a table, fixed at training, and the matrix that it becomes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kdeclf.columns.categories import Categories
from kdeclf.columns.column import Column, Feature, Value
from kdeclf.columns.numbers import Numbers
from kdeclf.columns.timestamps import Elapsed
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.tables.batch import Batch
from kdeclf.tables.names import folded

KINDS: dict[str, type[Column]] = {kind.kind: kind for kind in (Column, Numbers, Elapsed, Categories)}


@dataclass(frozen=True, eq=False)
class Schema:
    columns: tuple[Column, ...]
    """In the training file's order, with those that were left out."""
    label: str
    weight: str | None
    header: tuple[str, ...]

    @property
    def inputs(self) -> list[str]:
        """The columns of X, in order."""
        return [name for name in self.header if name not in (self.label, self.weight)]

    @cached_property
    def used(self) -> list[Feature]:
        return [column for column in self.columns if isinstance(column, Feature)]

    @property
    def used_names(self) -> list[str]:
        return [column.name for column in self.used]

    @cached_property
    def features(self) -> list[Feature]:
        """The used columns in the matrix's order, which is by name so that the file's order cannot matter."""
        return sorted(self.used, key=lambda column: (len(folded(column.name)), folded(column.name), column.name))

    @cached_property
    def sources(self) -> Ints:
        """For each coordinate, its position in `features`. Every feature's first one precedes all the others."""
        positions = np.arange(len(self.features))
        return np.append(positions, positions.repeat([len(each.coordinate_levels) - 1 for each in self.features]))

    @cached_property
    def places(self) -> list[Ints]:
        """For each feature, where its coordinates are."""
        return np.split(self.sources.argsort(kind="stable"), np.bincount(self.sources).cumsum()[:-1])

    @cached_property
    def levels(self) -> Ints:
        return self._by_coordinate([feature.coordinate_levels for feature in self.features])

    @property
    def coordinate_names(self) -> list[str]:
        return list(self._by_coordinate([feature.coordinate_names() for feature in self.features], object))

    def _by_coordinate(self, parts: Sequence[Sequence[object]], dtype: type = int) -> NDArray[Any]:
        values: NDArray[Any] = np.empty(len(self.sources), dtype)
        values[np.concatenate(self.places)] = [value for part in parts for value in part]
        return values

    def encode(self, batch: Batch) -> Floats:
        """Rows x coordinates. Cells that cannot be read flag their rows in the batch."""
        matrix = np.empty((len(batch), len(self.sources)))
        for feature, places in zip(self.features, self.places, strict=True):
            for place, values in zip(places.tolist(), feature.encode(batch).T, strict=True):
                matrix[:, place] = values
        return matrix

    def decode(self, row: Floats) -> dict[str, Value]:
        """One matrix row in the user's terms, in the training file's order."""
        shown = {each.name: each.show(row[places]) for each, places in zip(self.features, self.places, strict=True)}
        return {column.name: shown[column.name] for column in self.used}

    def says_nothing(self, matrix: Floats) -> Mask:
        """Rows in which every feature is missing or unknown."""
        silent = np.ones(len(matrix), bool)
        for feature, places in zip(self.features, self.places, strict=True):
            silent &= feature.is_missing(matrix[:, places]) | ~np.isfinite(matrix[:, places[0]])
            if not silent.any():
                break
        return silent
