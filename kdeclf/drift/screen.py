"""The screen rules out a gross change in a short batch, for much less than a `Monitor` costs.

The screen errs only one way. A batch that it clears would earn no warning, and any other goes to the monitor.
"""

import math
from collections.abc import Mapping
from statistics import NormalDist

import numpy as np

from kdeclf.columns.categories import Categories
from kdeclf.columns.column import Feature, Role
from kdeclf.columns.numbers import Numbers
from kdeclf.columns.schema import Schema
from kdeclf.drift.changes import Comparison
from kdeclf.drift.monitor import FEWEST_SAMPLED, chance_per_test, tracked_in
from kdeclf.drift.profiles import SNAPPING, Profile
from kdeclf.drift.tally import ColumnTally
from kdeclf.numerics.arrays import Floats, Mask
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import Cells

MOST_SCREENED = FEWEST_SAMPLED
"""A batch of at most this many rows can be screened. A monitor would see every one of them too."""


class Screen:
    """A screen runs the tests for gross changes with every row taken as independent.

    That can only make a change look surer.
    """

    def __init__(
        self,
        schema: Schema,
        profiles: tuple[Profile, ...],
        training_rows: float,
        rows_per_group: float,
        false_alarms: float,
    ) -> None:
        features = schema.features
        self._schema = schema
        self._profiles = profiles
        self._training_rows = training_rows
        self._independence = 1 / min(1.0, rows_per_group)
        self._per_test = chance_per_test(false_alarms, len(features))
        self._critical = NormalDist().inv_cdf(self._per_test / 2) ** 2
        self._is_plain = np.array(list(map(_is_plain, features)))
        self._lows = np.array([profile.values[0] for profile in profiles])
        self._highs = np.array([profile.values[-1] for profile in profiles])
        self._least_spreads = 3 * SNAPPING * (self._highs - self._lows)
        signs = [_sign_of_missing(feature, places.tolist()) for feature, places in schema.placed]
        self._missing_places = np.array([place for place, _ in signs])
        self._missing_values = np.array([value for _, value in signs])

    def clears(self, batch: Batch, columns: Mapping[str, Cells], matrix: Floats) -> bool:
        """Return whether this batch, of at most MOST_SCREENED rows, is sure to show no gross change by itself."""
        rows = np.flatnonzero(~batch.bad)
        for position in np.flatnonzero(~self._plainly_ordinary(matrix)).tolist():
            feature, places = self._schema.placed[position]
            tally = ColumnTally(feature, self._profiles[position], self._training_rows)
            values = tally.add(tracked_in(feature, columns, rows, matrix[:, places]))
            if Comparison(tally, values, self._independence, self._per_test).gross_change():
                return False
        return True

    def _plainly_ordinary(self, matrix: Floats) -> Mask:
        """Return which features need no test: at least half their cells are in the training range, and they are not
        stuck.
        """
        values = matrix[:, : len(self._profiles)]
        in_range = (values >= self._lows) & (values <= self._highs)
        in_range &= matrix.take(self._missing_places, axis=1) != self._missing_values
        counts = in_range.sum(axis=0)
        lows = np.where(in_range, values, np.inf).min(axis=0)
        highs = np.where(in_range, values, -np.inf).max(axis=0)
        ordinary: Mask = self._is_plain & (2 * counts >= len(matrix))
        for position in np.flatnonzero(ordinary & (highs - lows <= self._least_spreads)).tolist():
            is_constant = lows[position] == highs[position]
            ordinary[position] = is_constant and self._may_recur(position, float(lows[position]), len(matrix))
        return ordinary

    def _may_recur(self, position: int, value: float, rows: int) -> bool:
        """Return whether this many rows may all have the value by chance, in the feature at `position`.

        The statistic takes the value's share in training as exact, so it is at least that of the full test.
        """
        profile = self._profiles[position]
        knot = int(profile.values.searchsorted(value))
        share = float(profile.at_most[knot] - profile.below[knot]) if profile.values[knot] == value else 0.0
        return share > 0 and -2 * rows * self._independence * math.log(share) < self._critical


def _is_plain(feature: Feature) -> bool:
    """Return whether drift tracks the feature's first coordinate as it is."""
    return isinstance(feature, Numbers | Categories) and feature.role != Role.GROUP


def _sign_of_missing(feature: Feature, places: list[int]) -> tuple[int, float]:
    """Return the coordinate that shows a missing cell of a plain feature, and the value that it then has.

    The value is NaN if no coordinate shows a missing cell.
    """
    if isinstance(feature, Categories):
        return places[0], feature.numbers.get("", math.nan)
    return places[-1], 1.0 if len(places) > 1 else math.nan
