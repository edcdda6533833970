"""What a model reads from a table, fixed at training, and the matrix that it becomes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kdeclf.columns.amounts import Amounts
from kdeclf.columns.categories import Categories
from kdeclf.columns.codes import Codes
from kdeclf.columns.column import Column, Feature, Folds, Role, Value
from kdeclf.columns.numbers import Measure, Numbers
from kdeclf.columns.split_dates import SplitDate
from kdeclf.columns.text import Text
from kdeclf.columns.times_of_day import Duration, TimeOfDay
from kdeclf.columns.timestamps import Elapsed, Timestamp
from kdeclf.columns.vector import Vector
from kdeclf.numerics.arrays import Floats, Ints, Mask, has_any
from kdeclf.options.reading import ReadOptions
from kdeclf.tables.batch import Batch
from kdeclf.tables.names import folded

KINDS: dict[str, type[Column]] = {
    kind.kind: kind
    for kind in (
        Column,
        Numbers,
        Amounts,
        Elapsed,
        Timestamp,
        SplitDate,
        TimeOfDay,
        Duration,
        Categories,
        Codes,
        Text,
        Vector,
    )
}


@dataclass(frozen=True, eq=False)
class Schema:
    columns: tuple[Column, ...]
    """In the training file's order, with those that were left out."""
    label: str
    weight: str | None
    header: tuple[str, ...]
    clock: Measure | None = None
    """Reads the column that puts the rows in order of time, feature or not."""
    na_values: tuple[str, ...] = ()
    decimal: str | None = None
    thousands: str | None = None
    label_order: tuple[str, ...] = ()
    """The levels of an ordered categorical label, with those that had no row."""

    def remembering(self, options: ReadOptions) -> Self:
        """With what these options say that cells mean. The others describe one file, and are not kept."""
        return replace(self, na_values=options.na_values, decimal=options.decimal, thousands=options.thousands)

    def reading(self, given: ReadOptions | None = None) -> ReadOptions:
        """The given options, completed by those of the fit. The marks go as a pair, since a mix could clash."""
        if given is None:
            return self._own_reading
        marks = given if given.decimal or given.thousands else self
        missing = given.na_values or self.na_values
        return replace(given, na_values=missing, decimal=marks.decimal, thousands=marks.thousands)

    @cached_property
    def _own_reading(self) -> ReadOptions:
        return self.reading(ReadOptions())

    @cached_property
    def inputs(self) -> list[str]:
        """The columns of X, in order."""
        return [name for name in self.header if name not in (self.label, self.weight)]

    @cached_property
    def used(self) -> list[Feature]:
        return [column for column in self.columns if isinstance(column, Feature)]

    @property
    def used_names(self) -> list[str]:
        return [column.name for column in self.used]

    @property
    def ignored(self) -> list[str]:
        """The columns that the user left out."""
        return [column.name for column in self.columns if column.role == Role.IGNORED]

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
    def placed(self) -> list[tuple[Feature, Ints]]:
        return list(zip(self.features, self.places, strict=True))

    @property
    def supervised(self) -> list[Feature]:
        return [feature for feature in self.features if feature.supervised]

    @property
    def unsupervised(self) -> Ints:
        """The coordinates of the columns that learn nothing from the labels."""
        return np.array([place for each, places in self.placed if not each.supervised for place in places], int)

    @cached_property
    def levels(self) -> Ints:
        return self._by_coordinate([feature.coordinate_levels for feature in self.features])

    @property
    def coordinate_names(self) -> list[str]:
        return list(self._by_coordinate([feature.coordinate_names() for feature in self.features], object))

    @cached_property
    def predictive(self) -> Ints:
        """The coordinates that the members of `auto` see."""
        return np.flatnonzero(self._by_coordinate([feature.predictive for feature in self.features]))

    @cached_property
    def lasting(self) -> Ints:
        """The predictive coordinates that mean the same after the training period."""
        lasting = self._by_coordinate([feature.lasting for feature in self.features])
        return np.intersect1d(self.predictive, np.flatnonzero(lasting))

    @cached_property
    def clocks(self) -> Ints:
        """The elapsed time of each timestamp that moves on as rows arrive."""
        return np.flatnonzero([not feature.lasting[0] for feature in self.features])

    @cached_property
    def _periods(self) -> tuple[Floats, ...]:
        return tuple(np.transpose([self.features[j].period for j in self.clocks]))

    def outside_period(self, matrix: Floats) -> Mask:
        """Rows that some such timestamp puts outside the training period, or that none puts inside it."""
        times, (start, end) = matrix.take(self.clocks, axis=1), self._periods
        known = np.isfinite(times)
        return np.asarray((known & ((times < start) | (times > end))).any(axis=1) | ~known.any(axis=1))

    @cached_property
    def stationary(self) -> Ints:
        """The coordinates that novelty sees."""
        return np.flatnonzero(self._by_coordinate([feature.stationary for feature in self.features]))

    def space(self, name: str) -> Ints:
        """The coordinates of that vector, column after column."""
        return np.array([j for each, places in self.placed for j in places[each.spaces.get(name, slice(0))]], int)

    @cached_property
    def scalable(self) -> Mask:
        """The numeric coordinates that are no part of a vector."""
        scalable = np.equal(self.levels, 0)
        for name in {name for feature in self.features for name in feature.spaces}:
            scalable[self.space(name)] = False
        return scalable

    def _by_coordinate(self, parts: Sequence[Sequence[object]], dtype: type = int) -> NDArray[Any]:
        values: NDArray[Any] = np.empty(len(self.sources), dtype)
        values[np.concatenate(self.places)] = [value for part in parts for value in part]
        return values

    def encode(self, batch: Batch) -> Floats:
        """Rows x coordinates. Cells that cannot be read flag their rows in the batch."""
        matrix = np.empty((len(batch), len(self.sources)))
        for position, (feature, places) in enumerate(self.placed):
            if feature.name not in batch.cells:
                matrix[:, places] = np.nan
                continue
            # Only its first coordinate stands apart.
            values = feature.encode(batch)
            matrix[:, position] = values[:, 0]
            if len(places) > 1:
                matrix[:, places[1] : places[-1] + 1] = values[:, 1:]
        return matrix

    def cross_fitted(self, batch: Batch, folds: Folds, decide: bool) -> tuple[Self, Floats]:
        """With what the labels teach, and the matrix of `folds.stacked()`, in which no row has seen its own label."""
        learned = dict(feature.cross_fitted(batch, folds, decide) for feature in self.supervised)
        schema = self.with_columns(learned)
        whole = {each.name for each, own in learned.items() if own.shape[1] == len(each.coordinate_levels)}
        rest = replace(batch, cells={name: cells for name, cells in batch.cells.items() if name not in whole})
        matrix = schema.encode(rest)[folds.stacked()[0]]
        for feature, places in schema.placed:
            if feature in learned:
                matrix[:, places[-learned[feature].shape[1] :]] = learned[feature]
        return schema, matrix

    def with_columns(self, changed: Iterable[Column]) -> Self:
        by_name = {column.name: column for column in changed}
        return replace(self, columns=tuple(by_name.get(column.name, column) for column in self.columns))

    def with_encoder_at(self, place: str | None) -> Self:
        texts = ((each, each.encoder) for each in self.used if isinstance(each, Text) and each.encoder and place)
        return self.with_columns(replace(each, encoder=replace(own, place=place)) for each, own in texts)

    def decode(self, row: Floats) -> dict[str, Value]:
        """One matrix row in the user's terms, in the training file's order."""
        shown = {each.name: each.show(row[places]) for each, places in self.placed}
        return {column.name: shown[column.name] for column in self.used}

    def says_nothing(self, matrix: Floats) -> Mask:
        """Rows in which every feature is missing or unknown."""
        silent = np.ones(len(matrix), bool)
        for feature, places in self.placed:
            firsts = places[[0, *(space.start for space in feature.spaces.values())]]
            silent &= feature.is_missing(matrix[:, places]) | ~np.isfinite(matrix[:, firsts]).any(axis=1)
            if not has_any(silent):
                break
        return silent
