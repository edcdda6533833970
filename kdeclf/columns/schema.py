"""The schema says what a model reads from a table, and turns those columns into a matrix. It is fixed at training."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from kdeclf.columns.categories import Categories
from kdeclf.columns.column import UNSEEN, Column, Feature, Role, Value
from kdeclf.columns.history import History, keys_in
from kdeclf.columns.numbers import Measure, Numbers
from kdeclf.columns.text import Text
from kdeclf.columns.timestamps import Timestamp
from kdeclf.columns.tokens import TokenFeature
from kdeclf.numerics.arrays import Floats, Ints, Mask, has_any
from kdeclf.numerics.scaling import typical
from kdeclf.options.reading import ReadOptions
from kdeclf.rows.rows import Rows
from kdeclf.rows.split import Units
from kdeclf.tables.cells import Cells
from kdeclf.tables.names import folded

Kind = TypeVar("Kind")


@dataclass(frozen=True)
class Roles:
    """This names the columns that say something about a row as a whole.

    Python may pass such a column beside X, so it need not be in the header.
    """

    id: str | None = None
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    found: tuple[str, ...] = ()
    """This lists which of the roles "group" and "time" kdeclf found without the user naming them."""
    off: tuple[str, ...] = ()
    """This lists which of the roles "group" and "time" the user said not to look for."""
    units: Units | None = None
    """This says what ties rows into units, if new rows may well belong to none of the training units."""
    key: str | None = None
    """This is the feature whose levels name the units, or that predicts so well that its new levels need a blend."""
    placeholder: str | None = None
    """This is the key's level that stands for nobody in particular, such as GUEST."""

    def named(self, role: str) -> str | None:
        """Return the column that the user named for this role, or None if there is none or kdeclf found it."""
        return None if role in self.found else getattr(self, role)


@dataclass(frozen=True, eq=False)
class Schema:
    """This holds all the columns of a model, and knows where each one's coordinates lie in the matrix.

    The features go by `order`, or else by name with the shortest first. One that is absent counts as missing.

    >>> from kdeclf.tables.cells import TextColumn
    >>> colour = Categories("colour", Role.CATEGORICAL, levels=("blue", "red"), spellings=("blue", "red"))
    >>> schema = Schema((colour, Numbers("mass", Role.NUMERIC)), "kind", ("colour", "mass", "kind"))
    >>> schema.coordinate_names
    ['mass', 'colour']
    >>> schema.encode({"colour": TextColumn.of(["red", "blue"]), "mass": np.array([2.5, 4.0])}, 2).tolist()
    [[2.5, 1.0], [4.0, 0.0]]
    >>> schema.encode({"mass": np.array([2.5])}, 1).tolist()
    [[2.5, nan]]
    """

    columns: tuple[Column, ...]
    """These are the columns in the training file's order, including those that were left out."""
    label: str
    header: tuple[str, ...]
    roles: Roles = field(default_factory=Roles)
    clock: Measure | None = None
    """This parses the column that puts the rows in order of time, whether or not that is a feature."""
    na_values: tuple[str, ...] = ()
    decimal: str | None = None
    thousands: str | None = None
    """`na_values`, `decimal` and `thousands` are the reading options that say what cells mean.

    The other reading options describe only one file, so they are not kept.
    """
    label_order: tuple[str, ...] = ()
    """These are the levels of an ordered categorical label, including those that had no row."""
    label_sep: str | None = None
    """This separator joins a row's tags. It is None where a row has one label."""
    blank_label: str | None = None
    """This is what the user said that a blank label means, as `ColumnOptions` holds it."""
    order: tuple[str, ...] = ()
    """These are the features' names in the matrix's order. If it is empty, the features are sorted by name."""
    histories: tuple[History, ...] = ()

    def reading(self, given: ReadOptions | None = None) -> ReadOptions:
        """Return the given reading options, completed by those of the fit.

        The decimal and thousands marks are taken as a pair, since a mix could clash.
        """
        if given is None:
            return self._reading_of_fit
        marks = given if given.decimal or given.thousands else self
        missing = given.na_values or self.na_values
        return replace(given, na_values=missing, decimal=marks.decimal, thousands=marks.thousands)

    @cached_property
    def _reading_of_fit(self) -> ReadOptions:
        return self.reading(ReadOptions())

    @property
    def weight(self) -> str | None:
        """Return the table's column of weights."""
        return self.roles.weight if self.roles.weight in self.header else None

    @property
    def own_clock(self) -> Measure | None:
        """Return the clock, if a table holds its column. A Python caller may have passed the times beside X."""
        return self.clock if self.clock and self.clock.name in self.header else None

    @cached_property
    def inputs(self) -> list[str]:
        """Return the columns of X, in order."""
        return [name for name in self.header if name not in (self.label, self.weight)]

    @cached_property
    def used(self) -> list[Feature]:
        """Return the features, in the training file's order."""
        return [column for column in self.columns if isinstance(column, Feature)]

    @property
    def used_names(self) -> list[str]:
        return [column.name for column in self.used]

    @property
    def ignored(self) -> list[str]:
        """Return the columns that the user left out."""
        return [column.name for column in self.columns if column.role == Role.IGNORED]

    @cached_property
    def features(self) -> list[Feature]:
        """Return the features in the matrix's order."""
        places = {name: place for place, name in enumerate(self.order)}

        def rank(column: Feature) -> tuple[int, int, str, str]:
            return places.get(column.name, len(places)), len(folded(column.name)), folded(column.name), column.name

        return sorted(self.used, key=rank)

    @cached_property
    def key(self) -> Categories | None:
        """Return the feature that says whom a row is about, if there is one."""
        return next((each for each in self.of_kind(Categories) if each.name == self.roles.key), None)

    @cached_property
    def key_places(self) -> Ints:
        """Return the positions of the key's coordinates in the matrix."""
        return next((places for feature, places in self.placed if feature is self.key), np.empty(0, int))

    def has_known_key(self, matrix: Floats) -> Mask:
        """Return which rows have a key that training saw, and that is neither missing nor the placeholder."""
        assert self.key
        encoded = matrix[:, self.key_places]
        nobody = encoded[:, 0] == self.key.numbers.get(self.roles.placeholder or "", np.nan)
        return np.asarray(np.isfinite(encoded[:, 0]) & ~self.key.is_missing(encoded) & ~nobody)

    @property
    def required_names(self) -> list[str]:
        """Return the features that a scored table must have.

        It may lack a group column that the user named, and its rows are then strangers.
        """
        return [name for name in self.used_names if name != self.roles.named("group")]

    def of_kind(self, kind: type[Kind]) -> list[Kind]:
        """Return the features of this kind, in the matrix's order."""
        return [feature for feature in self.features if isinstance(feature, kind)]

    @cached_property
    def sources(self) -> Ints:
        """Return, for each coordinate, its feature's position.

        The matrix starts with the first coordinate of every feature, and then has the features' other coordinates.

        The histories come last, and are numbered after the features.
        """
        positions = np.arange(len(self.features))
        others = positions.repeat([len(each.coordinates) - 1 for each in self.features])
        histories = [np.full(len(each.coordinates), len(positions) + n) for n, each in enumerate(self.histories)]
        return np.concatenate([positions, others, *histories])

    @cached_property
    def _places_by_source(self) -> list[Ints]:
        return np.split(self.sources.argsort(kind="stable"), np.bincount(self.sources).cumsum()[:-1])

    @cached_property
    def places(self) -> list[Ints]:
        """Return, for each feature, the positions of its coordinates in the matrix."""
        return self._places_by_source[: len(self.features)]

    @cached_property
    def history_places(self) -> Ints:
        return np.flatnonzero(self.sources >= len(self.features))

    @cached_property
    def placed_with_histories(self) -> list[tuple[Feature | History, Ints]]:
        """Return each feature and then each history, with the positions of its coordinates in the matrix."""
        return list(zip([*self.features, *self.histories], self._places_by_source, strict=True))

    @cached_property
    def placed(self) -> list[tuple[Feature, Ints]]:
        """Return each feature with the positions of its coordinates in the matrix."""
        return list(zip(self.features, self.places, strict=True))

    @cached_property
    def _by_coordinate(self) -> dict[str, NDArray[Any]]:
        """Return for each field of `Coordinate`, its value for each of the matrix's coordinates."""
        every = [coordinate for each, _ in self.placed_with_histories for coordinate in each.coordinates]
        order = np.concatenate(self._places_by_source).argsort()
        fields = zip(every[0]._fields, zip(*every, strict=True), strict=True)
        return {name: np.array(values)[order] for name, values in fields}

    @property
    def levels(self) -> Ints:
        """Return for each coordinate, its number of levels, or 0 if it is numeric."""
        return self._by_coordinate["levels"]

    @property
    def coordinate_names(self) -> list[str]:
        marks = zip(self.sources, self._by_coordinate["marks_missing"], strict=True)
        names = [each.name for each, _ in self.placed_with_histories]
        return [names[source] + (" (is missing)" if mark else "") for source, mark in marks]

    @cached_property
    def predictive(self) -> Ints:
        """Return the coordinates that the members of `auto` see."""
        return np.flatnonzero(self._by_coordinate["predictive"])

    @cached_property
    def lasting(self) -> Ints:
        """Return the predictive coordinates that mean the same after the training period."""
        return np.flatnonzero(self._by_coordinate["predictive"] & self._by_coordinate["lasting"])

    @cached_property
    def stationary(self) -> Ints:
        """Return the coordinates that novelty sees."""
        stationary = np.flatnonzero(self._by_coordinate["stationary"])
        return np.setdiff1d(stationary, self.key_places) if self.roles.units else stationary

    @property
    def unsupervised(self) -> Ints:
        """Return the coordinates of the columns that learn nothing from the labels."""
        plain = (places for feature, places in self.placed if not isinstance(feature, TokenFeature))
        return np.concatenate([np.empty(0, int), *plain])

    def space(self, name: str) -> Ints:
        """Return the coordinates of the vectors of this name, column after column."""
        return np.flatnonzero(self._by_coordinate["space"] == name)

    @cached_property
    def scalable(self) -> Mask:
        """Return whether each coordinate is numeric, and no part of a vector."""
        scalable: Mask = (self.levels == 0) & (self._by_coordinate["space"] == "")
        return scalable

    @cached_property
    def clocks(self) -> Ints:
        """Return the coordinate of elapsed time, for each timestamp that moves on as rows arrive."""
        return np.flatnonzero([isinstance(each, Timestamp) and bool(each.arrivals) for each in self.features])

    @cached_property
    def time_names(self) -> list[str]:
        """Return the columns that the clock reads, and the timestamps that move on with it."""
        moving = [self.features[position].name for position in self.clocks]
        return list(dict.fromkeys([*(self.clock.names_read if self.clock else ()), *moving]))

    @cached_property
    def time_places(self) -> Ints:
        """Return the coordinates that tell the time: the timestamps' elapsed days, or else the clock's columns."""
        parts = (places for each, places in self.placed if each.name in self.time_names)
        return self.clocks if len(self.clocks) else np.concatenate([np.empty(0, int), *parts])

    @cached_property
    def _periods(self) -> Floats:
        """Return 2 x `clocks` of the start and the end of the training period, in days since 1970."""
        return np.transpose([each.arrivals for each in self.of_kind(Timestamp) if each.arrivals])

    def outside_period(self, matrix: Floats) -> Mask:
        """Return which rows one of the `clocks` puts outside the training period, or have none of those times."""
        times = matrix.take(self.clocks, axis=1)
        start, end = self._periods
        known = np.isfinite(times)
        return np.asarray((known & ((times < start) | (times > end))).any(axis=1) | ~known.any(axis=1))

    def encode(self, columns: Mapping[str, Cells], count: int) -> Floats:
        """Return rows x coordinates, from the parsed values of `count` rows. A feature with no values is missing.

        The histories' coordinates are zero, since they take more than a row's own cells.
        """
        matrix = np.zeros((count, len(self.sources)))
        # The first coordinates are gathered as rows, which are much quicker to write than the matrix's columns.
        firsts = np.empty((len(self.features), count))
        for position, (feature, places) in enumerate(self.placed):
            if feature.name not in columns:
                firsts[position] = matrix[:, places] = np.nan
            elif type(feature) is Numbers and feature.fill is None:
                firsts[position] = np.asarray(columns[feature.name])
            else:
                encoded = feature.encode(columns[feature.name])
                firsts[position] = encoded[:, 0]
                if len(places) > 1:
                    matrix[:, places[1] : places[-1] + 1] = encoded[:, 1:]
        # This is all that `encode` does to plain numbers.
        firsts[firsts == np.inf] = UNSEEN
        matrix[:, : len(firsts)] = firsts.T
        return matrix

    def keys_of(self, name: str, columns: Mapping[str, Cells]) -> Floats:
        """Return a number for each row's value in this column, or NaN where that names nobody whom training met."""
        feature = next(each for each in self.features if each.name == name)
        return keys_in(feature, columns[name], self.roles.placeholder if name == self.roles.key else None)

    def encode_histories(self, keys: Mapping[str, Floats], columns: Mapping[str, Cells], times: Floats) -> Floats:
        """Return rows x `history_places` of the histories' coordinates, for rows with these values and times.

        `keys` holds what `keys_of` gives for each history's key.
        """
        return np.hstack([history.encode(keys[history.key], times, columns) for history in self.histories])

    def decode(self, row: Floats) -> dict[str, Value]:
        """Return one row of the matrix in the user's terms, in the training file's order."""
        shown = {each.name: each.show(row[places]) for each, places in self.placed}
        return {column.name: shown[column.name] for column in self.used}

    @cached_property
    def _never_filled(self) -> list[int]:
        """Return the positions of the numbers and categories whose coordinate is finite only for a known cell."""
        return [
            position
            for position, each in enumerate(self.features)
            if (isinstance(each, Numbers) and each.fill is None)
            or (isinstance(each, Categories) and "" not in each.numbers)
        ]

    def says_nothing(self, matrix: Floats) -> Mask:
        """Return which rows have a missing or unknown cell in every feature."""
        if self._never_filled and not has_any(~np.isfinite(matrix[:, self._never_filled[0]])):
            return np.zeros(len(matrix), bool)
        silent = np.ones(len(matrix), bool)
        for feature, places in self.placed:
            firsts = places[[0, *(space.start for space in feature.spaces.values())]]
            silent &= feature.is_missing(matrix[:, places]) | ~np.isfinite(matrix[:, firsts]).any(axis=1)
            if not has_any(silent):
                break
        return silent

    def with_columns(self, changed: Iterable[Column]) -> Self:
        """Return the schema with these columns in place of those of the same names."""
        by_name = {column.name: column for column in changed}
        return replace(self, columns=tuple(by_name.get(column.name, column) for column in self.columns))

    def with_encoder_at(self, place: str | None) -> Self:
        """Return the schema with its texts' sentence encoder looked for at this place. None changes nothing."""
        texts = [(text, text.encoder) for text in self.of_kind(Text) if text.encoder and place]
        return self.with_columns(replace(text, encoder=replace(encoder, place=place)) for text, encoder in texts)


def identities(features: Sequence[Feature], rows: Rows) -> tuple[Floats, Ints]:
    """Return rows x numbers that tell the rows apart and owe nothing to the labels, and the levels of each number."""
    parts = [feature.identity(rows.columns[feature.name]) for feature in features]
    levels = np.concatenate([levels for _, levels in parts])
    return filled(np.hstack([numbers for numbers, _ in parts]), rows.counts, levels), levels


def filled(matrix: Floats, counts: Floats, levels: Ints) -> Floats:
    """Return the matrix with the median or the commonest level in each unknown cell. It is changed in place.

    A density cannot be built on a training row that lacks a coordinate.
    """
    for position in np.flatnonzero(~np.isfinite(matrix).all(axis=0)):
        values = matrix[:, position]
        known = np.isfinite(values)
        values[~known] = typical(values[known], counts[known], bool(levels[position])) if known.any() else 0
    return matrix
