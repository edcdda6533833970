"""Telling which kind of row is being scored: a familiar one, a stranger, or one from after the training period."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from kdeclf.columns.history import LAST
from kdeclf.columns.schema import Schema
from kdeclf.columns.tokens import TokenFeature
from kdeclf.model.gate import Gate
from kdeclf.model.horizon import Horizon
from kdeclf.model.precedents import Precedents
from kdeclf.numerics.arrays import Floats, Mask
from kdeclf.numerics.hashing import Hashes, hash_rows
from kdeclf.rows.split import RowKind
from kdeclf.rows.ties import Ties
from kdeclf.tables.cells import Cells

KINDS = tuple(RowKind)
"""The order of the kinds of row, wherever an array has an entry for each."""


@dataclass(frozen=True)
class Queries:
    """Rows as a model scores them."""

    matrix: Floats
    kinds: Floats
    """Rows x KINDS: how far each row is of each kind. A row's entries add up to one."""
    blends: Floats
    """Rows x KINDS: the weight of each kind's blend. A later row may owe some of its answer to the familiar one."""
    precedents: Mapping[str, Floats] = field(default_factory=dict)
    """In a model of format 4: rows x classes of the training rows that share the row's "group", or are its "copies"."""

    def take(self, rows: Mask) -> Self:
        precedents = {name: counts[rows] for name, counts in self.precedents.items()}
        return type(self)(self.matrix[rows], self.kinds[rows], self.blends[rows], precedents)


@dataclass(frozen=True, eq=False)
class Router:
    """What a model keeps of its training rows' times and groups."""

    period: tuple[float, ...] = ()
    """The ends of training, by a clock that is no timestamp among the features."""
    gate: Gate | None = None
    """Without one, every row inside the period is familiar."""
    lasting: float = 0.0
    """The familiar blend's weight in the answer to a familiar row from after the period."""
    horizon: Horizon | None = None
    """Only a model whose keys have histories has one."""
    known_groups: Precedents | None = None
    known_rows: Precedents | None = None
    """In place of a gate, format 4 looked up a hash of the row's group, and its `cell_keys`."""

    def queries(self, schema: Schema, columns: Mapping[str, Cells], ties: Ties, count: int, classes: int) -> Queries:
        """The queries for the parsed values of `count` rows."""
        matrix = schema.encode(columns, count)
        later = self._later(schema, matrix, ties.times)
        familiarity = self.gate.familiarity(schema, columns, matrix) if self.gate else np.ones(count)
        precedents = {}
        if self.known_groups:
            groups = np.zeros(count, np.uint64) if ties.groups is None else ties.groups
            familiarity = self.known_groups.holds(groups).astype(float)
            precedents["group"] = self.known_groups.at(groups, classes)
        if self.known_rows:
            precedents["copies"] = self.known_rows.at(cell_keys(schema, columns, matrix), classes)
        kinds: Floats = np.array([familiarity * ~later, (1 - familiarity) * ~later, later, np.zeros(count)], float).T
        if self.horizon:
            times = _clock_readings(schema, columns, ties, count)
            histories = schema.encode_histories(columns, times)
            matrix[:, schema.history_places] = histories
            return _by_staleness(matrix, kinds, self.horizon.weights(times), histories[:, LAST] < classes)
        if not self.lasting:
            return Queries(matrix, kinds, kinds, precedents)
        return Queries(matrix, kinds, kinds + np.outer(self.lasting * familiarity * later, [1, 0, -1, 0]), precedents)

    def _later(self, schema: Schema, matrix: Floats, times: Floats | None) -> Mask:
        """The rows that lie outside the training period, or have no time."""
        if len(schema.clocks):
            return schema.outside_period(matrix)
        if not self.period or times is None:
            return np.full(len(matrix), bool(self.period))
        return ~((times >= self.period[0]) & (times <= self.period[1]))

    @property
    def knows_no_group(self) -> bool:
        """Whether every row is a stranger, since the model has nothing to know one by."""
        if self.gate:
            return self.gate.is_shut
        return self.known_groups is not None and not len(self.known_groups.keys)


def _by_staleness(matrix: Floats, kinds: Floats, weights: tuple[Floats, Floats], known: Mask) -> Queries:
    """The queries with each later row shared out by the horizon's `weights`. `known` marks the rows with a history."""
    later = kinds[:, KINDS.index(RowKind.LATER)] > 0
    of_next = later * weights[0]
    faded = later * known * weights[1]
    blends = kinds + np.array([np.zeros(len(kinds)), faded, -faded - of_next, of_next], float).T
    # The blends for later rows have learned from new keys too, but their held-out rows were of known ones.
    stranger = [float(kind == RowKind.STRANGER) for kind in KINDS]
    return Queries(matrix, np.where((later & ~known)[:, None], stranger, blends), blends)


def _clock_readings(schema: Schema, columns: Mapping[str, Cells], ties: Ties, count: int) -> Floats:
    """Each row's time, or NaN if it has none."""
    assert schema.clock
    times = columns.get(schema.clock.name) if ties.times is None else ties.times
    readings = np.full(count, np.nan) if times is None else np.asarray(times, float)
    return np.where(np.isfinite(readings), readings, np.nan)


def cell_keys(schema: Schema, columns: Mapping[str, Cells], matrix: Floats) -> Hashes:
    """A key that is equal for rows that differ only in columns that told nothing."""
    parts: list[Floats] = [np.zeros((len(matrix), 1))]
    for feature, places in schema.placed:
        if feature.is_predictive or feature.spaces:
            learned = (isinstance(feature, TokenFeature) or feature.spaces) and feature.name in columns
            parts.append(feature.identity(columns[feature.name])[0] if learned else matrix[:, places])
    return hash_rows(np.nan_to_num(np.hstack(parts), nan=np.inf))
