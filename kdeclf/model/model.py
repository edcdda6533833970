"""A fitted classifier: a schema, priors and members. A named backend is a blend of one.

    posterior(c | x)  proportional to  prior(c) * product over members of evidence_m(c | x)^(sharpness * weight_m)

A member's evidence is its calibrated posterior over the prior. Uncalibrated and alone, that is Bayes' rule.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from kdeclf import __version__
from kdeclf.columns.column import Value
from kdeclf.columns.schema import Schema
from kdeclf.densities.base import Backend, Density
from kdeclf.densities.known_cells import KnownCells
from kdeclf.densities.sample import Sample
from kdeclf.drift.monitor import Monitor
from kdeclf.drift.profiles import Profile, profiles_of, profiles_of_representatives
from kdeclf.model.formats import FORMAT
from kdeclf.model.novelty import Novelty
from kdeclf.model.thresholds import Target
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.probability import bayes, floored_log_ratio, margins_to_best
from kdeclf.numerics.scaling import Scaler


@dataclass(frozen=True, eq=False)
class Calibration:
    offsets: Floats
    """Per class, added to the log densities after they are divided by the temperature."""
    temperature: float = 1.0
    floor: float = 0.0

    def log_likelihood_ratio(self, log_density: Floats, priors: Floats) -> Floats:
        return floored_log_ratio(
            bayes(margins_to_best(log_density) / self.temperature + self.offsets, priors), priors, self.floor
        )


Scale = Callable[[Scaler, Floats], Floats]
"""`Scaler.apply`, or a caller's quicker way to the same result."""


@dataclass(frozen=True, eq=False)
class Member:
    name: str
    sample: Sample
    """In data units."""
    scaler: Scaler
    settings: Backend
    calibration: Calibration
    weight: float = 1.0
    coordinates: Ints | None = None
    """Those that it sees, if not all."""
    blended: bool = False
    """A member of `auto` may sum in single precision."""

    def view(self, matrix: Floats, scale: Scale = Scaler.apply) -> Floats:
        """Rows as this member's density takes them."""
        scaled = scale(self.scaler, matrix)
        return scaled if self.coordinates is None else scaled.take(self.coordinates, axis=1)

    @property
    def scaled_sample(self) -> Sample:
        sample = self.sample.moved(self.scaler.apply(self.sample.points))
        sample = sample.in_single_precision() if self.blended else sample
        return sample if self.coordinates is None else sample.columns(self.coordinates)

    @cached_property
    def density(self) -> Density:
        return self.settings.fit(self.scaled_sample)

    @cached_property
    def _evidence(self) -> KnownCells:
        return KnownCells(self.density)

    def score(self, matrix: Floats, scale: Scale = Scaler.apply) -> tuple[Floats, Floats]:
        """Log densities in scaled units, and the log evidence for each class."""
        exact, filled = self._evidence.at(self.view(matrix, scale))
        return exact, self.calibration.log_likelihood_ratio(filled, self.sample.priors)


@dataclass(frozen=True, eq=False)
class Holdout:
    """Posteriors of training rows that were held out, under the empirical priors."""

    log_posterior: Floats
    labels: Ints
    counts: Floats
    optimistic: bool
    """Whether the same rows also chose some setting."""


@dataclass(frozen=True)
class Scores:
    log_posterior: Floats
    """Under the empirical priors."""
    log_density: Floats | None
    unsupported: Mask


@dataclass(frozen=True, eq=False)
class Model:
    backend: str
    schema: Schema
    classes: list[str]
    priors: Floats
    """The default for deciding. The empirical ones are the sample's."""
    sample: Sample
    condensed: bool
    members: tuple[Member, ...]
    sharpness: float
    offsets: Floats
    holdout: Holdout
    novelty: Novelty
    parameters: dict[str, Any]
    """What fit was asked for, under the names of the Python interface. Answers do not depend on it."""
    typed_classes: list[object] | None = None
    """The classes as the Python interface was given them, which may be numbers or booleans."""
    typed_names: list[str] | None = None
    """The columns of X as the Python interface was given them, untrimmed."""
    target: Target = field(default_factory=Target)
    """The default for deciding."""
    stored_profiles: tuple[Profile, ...] | None = None
    """None in format 1."""
    rows_per_group: float = 1.0
    version: str = __version__
    format: int = FORMAT
    """Of the file that it was read from."""

    @property
    def majority(self) -> int:
        return int(self.sample.totals.argmax())

    @property
    def calibrated(self) -> bool:
        return self.backend == "auto" or self.members[0].calibration.floor > 0

    @cached_property
    def profiles(self) -> tuple[Profile, ...]:
        if self.stored_profiles is not None:
            return self.stored_profiles
        if self.condensed:
            return profiles_of_representatives(self.schema, self.sample, self.novelty.scaler)
        return profiles_of(self.schema, self.sample, self.sample.independent_rows)

    def monitor(self, sampled: int) -> Monitor:
        return Monitor(self.schema, self.sample, self.profiles, self.rows_per_group, sampled)

    @cached_property
    def blank_rows_are_ordinary(self) -> bool:
        """As with tick boxes."""
        return bool(np.average(self.schema.says_nothing(self.sample.points), weights=self.sample.counts) >= 0.02)

    def typicality(self, matrix: Floats) -> Floats:
        blank = self.schema.says_nothing(matrix)
        return self.novelty.typicality(matrix, blank & (blank.any() and not self.blank_rows_are_ordinary))

    def score(self, matrix: Floats, log_density: bool = False, scale: Scale = Scaler.apply) -> Scores:
        """`log_density` asks for the first member's densities too, in data units."""
        total, unsupported = np.tile(self.offsets, (len(matrix), 1)), np.ones(len(matrix), bool)
        densities = None
        for member in self.members:
            exact, evidence = member.score(matrix, scale)
            total += self.sharpness * member.weight * evidence
            unsupported &= np.isneginf(exact).all(axis=1)
            if log_density and densities is None:
                densities = exact + member.scaler.log_jacobian(matrix)[:, None]
        seen = self.members[0].coordinates
        total[~np.isfinite(matrix if seen is None else matrix[:, seen]).any(axis=1)] = 0
        return Scores(bayes(total, self.sample.priors), densities, unsupported)

    def typical_values(self, label: int) -> dict[str, Value]:
        """Each feature's usual cell in a class."""
        points, counts = (part[self.sample.classes[label]] for part in (self.sample.points, self.sample.counts))
        features = zip(self.schema.features, self.schema.places, strict=True)
        return {feature.name: feature.typical(points[:, places], counts, label) for feature, places in features}
