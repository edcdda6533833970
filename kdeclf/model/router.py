"""The router tells which kind of row is being scored: a familiar one, a stranger, or one from after training."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from kdeclf.columns.history import LAST, History
from kdeclf.columns.schema import Schema
from kdeclf.columns.tokens import TokenFeature
from kdeclf.model.gate import Gate
from kdeclf.model.horizon import Horizon
from kdeclf.model.precedents import Precedents
from kdeclf.model.traits import Traits
from kdeclf.numerics.arrays import Floats, Mask
from kdeclf.numerics.hashing import Hashes, hash_rows
from kdeclf.rows.split import RowKind
from kdeclf.rows.ties import Ties
from kdeclf.tables.cells import Cells

KINDS = tuple(RowKind)
"""This is the order of the kinds of row, wherever an array has an entry for each."""
STRANGER_ALONE = [float(kind == RowKind.STRANGER) for kind in KINDS]


@dataclass(frozen=True)
class Queries:
    """These are rows as a model scores them."""

    matrix: Floats
    """This is rows x coordinates."""
    kinds: Floats
    """This is rows x KINDS of how far each row is of each kind. A row's entries add up to one."""
    blends: Floats
    """This is rows x KINDS of the weight of each kind's blend.

    A later row may owe part of its answer to the familiar one.
    """
    precedents: Mapping[str, Floats] = field(default_factory=dict)
    """In a model of format 4, this holds rows x classes of counts of training rows.

    Under "group" are those that share the row's group, and under "copies" are its copies.
    """

    def take(self, rows: Mask) -> Self:
        precedents = {name: counts[rows] for name, counts in self.precedents.items()}
        return type(self)(self.matrix[rows], self.kinds[rows], self.blends[rows], precedents)


@dataclass(frozen=True, eq=False)
class Router:
    """This is what a model keeps of its training rows' times and groups."""

    period: tuple[float, ...] = ()
    """These are the start and the end of training, if the clock is not one of the timestamps among the features."""
    gate: Gate | None = None
    """The gate tells familiar rows from strangers. Without one, every row inside the period is familiar."""
    lasting: float = 0.0
    """This is the familiar blend's weight in the answer to a familiar row from after the period."""
    horizon: Horizon | None = None
    """The horizon weighs the blends by how stale a history is. Only a model whose keys have histories has one."""
    traits: Traits | None = None
    """The traits show when a known key names someone else. Only a model whose key has some has them."""
    known_groups: Precedents | None = None
    known_rows: Precedents | None = None
    """Format 4 had no gate. It looked up a hash of the row's group in `known_groups`, and its `cell_keys` here."""

    def queries(self, schema: Schema, columns: Mapping[str, Cells], ties: Ties, count: int, classes: int) -> Queries:
        """Return the queries for the parsed values of `count` rows."""
        matrix = schema.encode(columns, count)
        later = self._later(schema, matrix, ties.times)
        familiarity = self.gate.familiarity(schema, columns, matrix) if self.gate else np.ones(count)
        keys = self._keys(schema, columns, count)
        sameness = self.traits.sameness(keys[schema.key.name], matrix) if self.traits and schema.key else np.ones(count)
        familiarity = familiarity * sameness
        precedents = {}
        if self.known_groups:
            groups = np.zeros(count, np.uint64) if ties.groups is None else ties.groups
            familiarity = self.known_groups.holds(groups).astype(float)
            precedents["group"] = self.known_groups.at(groups, classes)
        if self.known_rows:
            precedents["copies"] = self.known_rows.at(cell_keys(schema, columns, matrix), classes)
        if self.horizon:
            times = _clock_readings(schema, columns, ties, count)
            later = later | _follow_their_history(schema.histories[0], keys, times, self.horizon)
        kinds: Floats = np.array([familiarity * ~later, (1 - familiarity) * ~later, later, np.zeros(count)], float).T
        if self.horizon:
            histories = schema.encode_histories(keys, columns, times)
            matrix[:, schema.history_places] = histories
            queries = _by_staleness(matrix, kinds, self.horizon.weights(times), histories[:, LAST] < classes)
            return _as_strangers(queries, later * (1 - sameness))
        if not self.lasting:
            return Queries(matrix, kinds, kinds, precedents)
        # The familiar blend, first in KINDS, takes this weight from the later one, which is third.
        return Queries(matrix, kinds, kinds + np.outer(self.lasting * familiarity * later, [1, 0, -1, 0]), precedents)

    def _keys(self, schema: Schema, columns: Mapping[str, Cells], count: int) -> dict[str, Floats]:
        """Return the rows' numbers in each column that has a history or traits. An absent column names nobody."""
        names = {history.key for history in schema.histories}
        if self.traits and schema.key:
            names.add(schema.key.name)
        return {name: schema.keys_of(name, columns) if name in columns else np.full(count, np.nan) for name in names}

    def _later(self, schema: Schema, matrix: Floats, times: Floats | None) -> Mask:
        """Return which rows lie outside the training period, or have no time."""
        if len(schema.clocks):
            return schema.outside_period(matrix)
        if not self.period or times is None:
            return np.full(len(matrix), bool(self.period))
        return ~((times >= self.period[0]) & (times <= self.period[1]))

    @property
    def knows_no_group(self) -> bool:
        """Return whether every row is a stranger, since the model has nothing to know one by."""
        if self.gate:
            return self.gate.is_shut
        return self.known_groups is not None and not len(self.known_groups.keys)


def _follow_their_history(history: History, keys: Mapping[str, Floats], times: Floats, horizon: Horizon) -> Mask:
    """Return which rows lie at the end of the training period, and after every training row of their known key.

    An export often stops partway through a month. For the customers whom it has not reached, that month is the next.
    """
    at_the_end = times > horizon.end - history.gap - history.period
    return at_the_end & (times > history.timeline.last_times(keys[history.key]))


def _as_strangers(queries: Queries, shares: Floats) -> Queries:
    """Return the queries with this share of each row's weight moved to the strangers."""
    kept = 1 - shares[:, None]
    moved = np.outer(shares, STRANGER_ALONE)
    return Queries(queries.matrix, kept * queries.kinds + moved, kept * queries.blends + moved)


def _by_staleness(matrix: Floats, kinds: Floats, weights: tuple[Floats, Floats], known: Mask) -> Queries:
    """Return the queries with each later row shared among the blends by the horizon's `weights`.

    `known` marks the rows whose key has a history.
    """
    later = kinds[:, KINDS.index(RowKind.LATER)] > 0
    of_next = later * weights[0]
    faded = later * known * weights[1]
    blends = kinds + np.array([np.zeros(len(kinds)), faded, -faded - of_next, of_next], float).T
    # The blends for later rows have learned from new keys too, but their held-out rows were of known ones.
    return Queries(matrix, np.where((later & ~known)[:, None], STRANGER_ALONE, blends), blends)


def _clock_readings(schema: Schema, columns: Mapping[str, Cells], ties: Ties, count: int) -> Floats:
    """Return each row's time, or NaN if it has none."""
    assert schema.clock
    times = columns.get(schema.clock.name) if ties.times is None else ties.times
    readings = np.full(count, np.nan) if times is None else np.asarray(times, float)
    return np.where(np.isfinite(readings), readings, np.nan)


def cell_keys(schema: Schema, columns: Mapping[str, Cells], matrix: Floats) -> Hashes:
    """Return a hash of each row. It is equal for rows that differ only in columns that told nothing about the label."""
    parts: list[Floats] = [np.zeros((len(matrix), 1))]
    for feature, places in schema.placed:
        if feature.is_predictive or feature.spaces:
            learned = (isinstance(feature, TokenFeature) or feature.spaces) and feature.name in columns
            parts.append(feature.identity(columns[feature.name])[0] if learned else matrix[:, places])
    return hash_rows(np.nan_to_num(np.hstack(parts), nan=np.inf))
