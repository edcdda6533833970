"""Counting one column's cells as batches pass."""

import math

import numpy as np

from kdeclf.columns.column import Feature
from kdeclf.columns.views import Check
from kdeclf.drift.profiles import Profile
from kdeclf.numerics.arrays import Floats


class ColumnTally:
    def __init__(self, feature: Feature, profile: Profile, training_rows: float) -> None:
        self.feature, self.profile, self.tracking = feature, profile, feature.tracking
        self.training_rows, self.missing_in_training = training_rows, min(1.0, feature.missing / training_rows)
        self.rows = self.missing = self.unknown = self.below = self.above = 0
        self.low, self.high = math.inf, -math.inf

    def add(self, values: Floats) -> Floats:
        """Takes `Feature.tracked`, and returns the values as it counted them."""
        if Check.RANGE in self.tracking.checks:
            values = self.profile.snapped(values)
        known, missing = values[np.isfinite(values)], int(np.isnan(values).sum())
        self.rows, self.missing = self.rows + len(values), self.missing + missing
        self.unknown += len(values) - len(known) - missing
        if len(known):
            self.low, self.high = min(self.low, float(known.min())), max(self.high, float(known.max()))
        if self.tracking.bounded:
            self.below += int((known < self.profile.values[0] - 2 * self.profile.blur).sum())
        if Check.RANGE in self.tracking.checks:
            self.above += int((known > self.profile.values[-1] + 2 * self.profile.blur).sum())
        return values

    @property
    def present(self) -> int:
        return self.rows - self.missing

    @property
    def known(self) -> int:
        return self.present - self.unknown
