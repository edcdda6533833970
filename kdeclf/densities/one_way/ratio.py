"""The one-way backends share this base: a log ratio of two densities, learned without each fold and then averaged."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np

from kdeclf.densities.base import Backend, Density
from kdeclf.densities.estimates import Estimates, check_fitted, check_names
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints, within
from kdeclf.numerics.threads import map_pieces, spans

STEP = 2.0**-20
"""Log ratios are whole multiples of this, so no rise is small enough for later rounding to turn it into a fall."""
BLOCK = 1024
"""One thread scores this many rows at a time."""


@dataclass(frozen=True, eq=False)
class OneWayRatio(Backend):
    """These settings hold log(p(x | second class) / p(x | first class)), with all that was learned."""

    directions: Ints
    """For each coordinate, this is 1 if the ratio may never fall with it, -1 if it may never rise, and otherwise 0."""
    folds: int = 3

    @property
    @abstractmethod
    def is_learned(self) -> bool: ...

    @abstractmethod
    def log_ratios(self, points: Floats, folds: range) -> Floats:
        """Return each row's log ratio, averaged over the parts that were learned without these folds."""

    def log_densities(self, points: Floats, folds: range) -> Floats:
        """Return rows x 2 of log densities, less the first class's. The first column is therefore zero."""
        log_ratios = np.round(self.log_ratios(points, folds) / STEP) * STEP
        return np.column_stack([np.zeros(len(points)), log_ratios])

    def as_kept(self) -> Self:
        """Return the settings that a model keeps, once the held-out rows have been scored."""
        return self

    def fit(self, sample: Sample) -> Density:
        return _Ratio(self if self.is_learned else self.learned(sample, np.random.default_rng(0)), sample)

    def restore(self, sample: Sample, estimates: Estimates) -> Density:
        check_fitted(self.name, self.is_learned)
        check_names(estimates)
        return _Ratio(self, sample)

    def suits(self, sample: Sample) -> bool:
        has_folds = type(self.folds) is int and self.folds > 0
        return has_folds and len(sample.classes) == 2 and within(self.directions, (sample.width,), -1, 1, "i")


class _Ratio(Density):
    settings: OneWayRatio

    @property
    def takes_unknown(self) -> bool:
        return True

    def log_density(self, points: Floats) -> Floats:
        folds = range(self.settings.folds)
        if len(points) <= BLOCK:
            return self.settings.log_densities(points, folds)
        blocks = spans(len(points), BLOCK)
        return np.vstack(map_pieces(lambda block: self.settings.log_densities(points[block], folds), blocks))
