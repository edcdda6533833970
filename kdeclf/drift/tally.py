"""This file counts one column's cells as batches pass."""

import math

import numpy as np

from kdeclf.columns.column import Feature
from kdeclf.drift.profiles import Profile
from kdeclf.drift.tracking import Check, tracking_of
from kdeclf.numerics.arrays import Floats


class ColumnTally:
    """A tally counts a column's missing, unknown and out-of-range cells, and keeps the range of the known ones."""

    def __init__(self, feature: Feature, profile: Profile, training_rows: float) -> None:
        self.feature = feature
        self.profile = profile
        self.tracking = tracking_of(feature)
        self.training_rows = training_rows
        self.missing_in_training = min(1.0, feature.missing / training_rows)
        self.rows = self.missing = self.unknown = self.below = self.above = 0
        self.low = math.inf
        self.high = -math.inf

    def add(self, values: Floats) -> Floats:
        """Count these tracked values, and return them as they were counted."""
        if Check.RANGE in self.tracking.checks:
            values = self.profile.snapped(values)
        known = values[np.isfinite(values)]
        missing = int(np.isnan(values).sum())
        self.rows += len(values)
        self.missing += missing
        self.unknown += len(values) - len(known) - missing
        if len(known):
            self.low = min(self.low, float(known.min()))
            self.high = max(self.high, float(known.max()))
        if self.tracking.bounded:
            self.below += int((known < self.profile.values[0] - 2 * self.profile.blur).sum())
        if Check.RANGE in self.tracking.checks:
            self.above += int((known > self.profile.values[-1] + 2 * self.profile.blur).sum())
        return values

    @property
    def present(self) -> int:
        """Return how many cells are not missing."""
        return self.rows - self.missing

    @property
    def known(self) -> int:
        """Return how many cells are neither missing nor unknown to the model."""
        return self.present - self.unknown
