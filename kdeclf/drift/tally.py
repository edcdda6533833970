"""Counting one column's cells as batches pass."""

import math

import numpy as np

from kdeclf.columns.column import Feature
from kdeclf.columns.numbers import Measure
from kdeclf.columns.timestamps import Elapsed
from kdeclf.drift.profiles import Profile
from kdeclf.numerics.arrays import Floats


class ColumnTally:
    def __init__(self, feature: Feature, profile: Profile, training_rows: float) -> None:
        self.feature, self.profile = feature, profile
        self.missing_in_training = min(1.0, feature.missing / training_rows)
        self.rows = self.missing = self.unknown = self.below = self.above = 0
        self.low, self.high = math.inf, -math.inf

    def add(self, values: Floats) -> None:
        """Takes `tracked_values`."""
        known, missing = values[np.isfinite(values)], int(np.isnan(values).sum())
        self.rows, self.missing = self.rows + len(values), self.missing + missing
        self.unknown += len(values) - len(known) - missing
        if len(known):
            self.low, self.high = min(self.low, float(known.min())), max(self.high, float(known.max()))
        if isinstance(self.feature, Measure):
            slack = 2 * self.profile.blur
            self.below += int((known < self.profile.values[0] - slack).sum())
            self.above += (
                0 if isinstance(self.feature, Elapsed) else int((known > self.profile.values[-1] + slack).sum())
            )

    @property
    def present(self) -> int:
        return self.rows - self.missing

    @property
    def known(self) -> int:
        return self.present - self.unknown
