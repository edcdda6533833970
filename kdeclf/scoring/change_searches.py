"""These searches look for the value of one column that would change a row's answer.

A search proposes values, and is told which of them changed the answer. It scores nothing itself.
"""

import math
from abc import ABC, abstractmethod

import numpy as np

from kdeclf.columns.categories import RARE, Categories
from kdeclf.columns.column import Feature, Role, Value
from kdeclf.columns.numbers import Measure, Quantity
from kdeclf.columns.schema import Schema
from kdeclf.columns.text import Text
from kdeclf.columns.times_of_day import Duration
from kdeclf.columns.timestamps import Elapsed
from kdeclf.drift.tracking import tracked
from kdeclf.model.model import Model
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.scaling import median
from kdeclf.tables.cells import Cells, TextColumn

FEW_VALUES = 12
"""A column with no more distinct values, such as a loan's term, takes only those that training had."""
MOST_DECIMALS = 6


class Search(ABC):
    """This is the search in one column."""

    feature: Feature

    @abstractmethod
    def propose(self) -> tuple[Cells, int]:
        """Return the parsed values to try next, and their number. That is zero once the search is over."""

    @abstractmethod
    def learn(self, changes_answer: Mask) -> int | None:
        """Take the outcome of each proposed value. Return the position of one that is the best so far, if any."""

    @property
    @abstractmethod
    def value(self) -> Value:
        """Return the best value, as the user would write it."""

    @property
    def distance(self) -> float | None:
        """Return how many standard deviations the best value lies from the row's, where that has a meaning."""
        return None


class LevelSearch(Search):
    """This search tries every level, and keeps the commonest that changes the answer."""

    def __init__(self, feature: Feature, commonest_first: list[str]) -> None:
        self.feature = feature
        self._levels = commonest_first
        self._is_over = False
        self._best: int | None = None

    def propose(self) -> tuple[Cells, int]:
        levels = [] if self._is_over else self._levels
        return TextColumn(np.arange(len(levels)), levels), len(levels)

    def learn(self, changes_answer: Mask) -> int | None:
        self._is_over = True
        self._best = int(changes_answer.argmax()) if changes_answer.any() else None
        return self._best

    @property
    def value(self) -> Value:
        return None if self._best is None else self._levels[self._best]


class NumberSearch(Search):
    """This search scans the training range, and then closes in on the nearest value that changes the answer.

    The probability may rise and fall along a column, so each round also looks again on both sides of the row's value.
    """

    def __init__(self, feature: Measure, current: float, known: Floats, counts: Floats, points: int) -> None:
        """Start from the row's `current` value, or from the median if that is missing.

        `known` and `counts` are the training values and their weights. A scan has about `points` values.
        """
        self.feature: Measure = feature
        self._has_current = math.isfinite(current)
        self._start = current if self._has_current else median(known, counts)
        self._spread = math.sqrt(np.average(np.square(known - np.average(known, weights=counts)), weights=counts))
        self._distinct = np.unique(known)
        self._decimals = _decimals(self._distinct) if isinstance(feature, Quantity) else 0
        self._has_few_values = isinstance(feature, Quantity) and len(self._distinct) <= FEW_VALUES
        self._points = points
        self._tried: Floats = np.empty(0)
        self._best = math.nan
        self._proposed = self._first_scan()

    def _first_scan(self) -> Floats:
        if self._has_few_values:
            return self._distinct
        shares = np.linspace(0, 1, self._points)
        evenly = np.linspace(self._distinct[0], self._distinct[-1], self._points)
        # The ends themselves may round to values outside the range.
        step = 10.0**-self._decimals
        inner_ends = [evenly[0] + step, evenly[-1] - step]
        return self._untried(np.concatenate([np.quantile(self._distinct, shares), evenly, inner_ends, [self._start]]))

    def _closer_scan(self) -> Floats:
        if math.isnan(self._best) or self._has_few_values:
            return np.empty(0)
        reach = abs(self._best - self._start)
        nearer = np.append(self._tried[np.abs(self._tried - self._start) < reach], self._start)
        # The answer turns somewhere between the outermost values that kept it and the reach of the best so far.
        below = np.linspace(self._start - reach, nearer.min(), self._points // 4)
        above = np.linspace(nearer.max(), self._start + reach, self._points // 4)
        between = np.linspace(self._start - reach, self._start + reach, self._points // 2)
        values = self._untried(np.concatenate([below, between, above]))
        is_nearer: Mask = np.abs(values - self._start) < reach
        return values[is_nearer]

    def _untried(self, values: Floats) -> Floats:
        """Return the values rounded as the column's cells are, without those out of range or already tried."""
        rounded = np.array([round(value, self._decimals) + 0.0 for value in values.tolist()])
        in_range = (rounded >= self._distinct[0]) & (rounded <= self._distinct[-1])
        return np.setdiff1d(rounded[in_range], self._tried)

    def propose(self) -> tuple[Cells, int]:
        return self._proposed, len(self._proposed)

    def learn(self, changes_answer: Mask) -> int | None:
        # Each scan lies nearer than the best so far, so any change in it is an improvement.
        distances = np.where(changes_answer, np.abs(self._proposed - self._start), np.inf)
        nearest = int(distances.argmin()) if changes_answer.any() else None
        if nearest is not None:
            self._best = float(self._proposed[nearest])
        self._tried = np.append(self._tried, self._proposed)
        self._proposed = self._closer_scan()
        return nearest

    @property
    def value(self) -> Value:
        return self.feature.spelled(self._best)

    @property
    def distance(self) -> float | None:
        return abs(self._best - self._start) / self._spread if self._has_current and self._spread else None


def _decimals(distinct: Floats) -> int:
    """Return the decimal places that training's values have or, if those are many, enough to show a small step."""
    # A table that went through single precision spells 5.3 as 5.300000190734863.
    tolerance = np.minimum(1e-7 * np.abs(distinct), 1e-5 * np.ptp(distinct))
    for decimals in range(MOST_DECIMALS + 1):
        if (np.abs(distinct.round(decimals) - distinct) <= tolerance).all():
            return decimals
    lower, upper = np.quantile(distinct, [0.25, 0.75])
    return max(0, 3 - math.floor(math.log10(upper - lower))) if upper > lower else MOST_DECIMALS


def search_in(model: Model, feature: Feature, places: Ints, cell: Cells, points: int) -> Search | None:
    """Return the search for a feature, given its coordinates' indices in `places` and the row's parsed `cell`.

    It is None for a column that says who or when the row is, and for one that has no range or list of values.
    """
    if feature.name in _identifying_names(model.schema):
        return None
    match feature:
        case Quantity() | Duration() | Elapsed():
            known, counts = _training_values(model, feature, places)
            return NumberSearch(feature, float(np.asarray(cell)[0]), known, counts, points) if len(known) else None
        case Categories():
            numbers = model.sample.points[:, places[0]].astype(int)
            totals = np.bincount(numbers, model.sample.counts, len(feature.levels))[: len(feature.levels)]
            levels = [feature.spellings[number] for number in np.argsort(-totals, kind="stable")]
            return LevelSearch(feature, [level for level in levels if level not in ("", RARE)])
        case Text() if feature.levels and not feature.encoder:
            order = np.argsort(-feature.level_counts.sum(axis=1), kind="stable")
            return LevelSearch(feature, [feature.levels[number] for number in order if feature.levels[number]])
        case _:
            return None


def _identifying_names(schema: Schema) -> set[str | None]:
    """Return the columns that say who a row is, or when it arrived."""
    groups = [feature.name for feature in schema.features if feature.role == Role.GROUP]
    unit_key = schema.roles.key if schema.roles.units else None
    return {*schema.time_names, *groups, schema.roles.group, unit_key, *(each.key for each in schema.histories)}


def _training_values(model: Model, feature: Measure, places: Ints) -> tuple[Floats, Floats]:
    """Return the values that are present in training, and their weights. Without rows, the sample gives them."""
    if model.rows is None:
        values = tracked(feature, model.sample.points[:, places])
        counts = model.sample.counts
    else:
        values = np.asarray(model.rows.columns[feature.name])
        counts = model.rows.counts
    present = np.isfinite(values) & (counts > 0)
    return values[present], counts[present]
