"""Members and the powers that join them. A named backend is a blend of one.

    posterior(c | x)  proportional to  prior(c) * product over members of ratio_m(c | x)^(sharpness * weight_m)

A member's likelihood ratio is its calibrated posterior over the prior. Uncalibrated and alone, that is Bayes' rule.
A product needs fewer members than an average does for the same loss.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from kdeclf.densities.base import Backend
from kdeclf.densities.known_cells import KnownCells
from kdeclf.densities.sample import Sample
from kdeclf.model.precedents import Trust
from kdeclf.numerics.arrays import Floats, Ints, Mask, has_any
from kdeclf.numerics.probability import bayes, floored_log_ratio, margins_to_best
from kdeclf.numerics.scaling import Scaler
from kdeclf.numerics.threads import map_pieces

Scale = Callable[[Scaler, Floats], Floats]
"""`Scaler.apply`, or a caller's quicker way to the same result."""


@dataclass(frozen=True, eq=False)
class Calibration:
    offsets: Floats
    """Per class, added to the log densities after they are divided by the temperature."""
    temperature: float = 1.0
    floor: float = 0.0

    def log_ratio(self, log_density: Floats, priors: Floats) -> Floats:
        logits = margins_to_best(log_density) / self.temperature + self.offsets
        return floored_log_ratio(bayes(logits, priors), priors, self.floor)


@dataclass(frozen=True, eq=False)
class Member:
    name: str
    scaler: Scaler
    settings: Backend
    calibration: Calibration
    weight: float = 1.0
    coordinates: Ints | None = None
    """Those that it sees, if not all."""

    def view(self, matrix: Floats) -> Floats:
        """Rows as this member's density takes them."""
        return self.seen_in(self.scaler.apply(matrix))

    def seen_in(self, scaled: Floats) -> Floats:
        return scaled if self.coordinates is None else scaled.take(self.coordinates, axis=1)

    def view_of(self, sample: Sample) -> Sample:
        scaled = sample.moved(self.scaler.apply(sample.points))
        return scaled if self.coordinates is None else scaled.columns(self.coordinates)


class Scheme(StrEnum):
    """How rows were held out."""

    RANDOM = "random"
    GROUPS = "groups"
    STRETCHES = "stretches"
    FORWARD = "forward"


@dataclass(frozen=True, eq=False)
class Holdout:
    """Posteriors of training rows that were held out, under the empirical priors."""

    log_posterior: Floats
    labels: Ints
    counts: Floats
    scheme: Scheme = Scheme.RANDOM
    optimistic: bool = False
    """Whether the same rows chose the blend or its calibration."""
    unscored: float = 0.0
    """The share of the rows that are the only one of their class, and so would be answered wrongly if held out."""
    rows: Ints | None = None
    """Which rows of the table they are. This is not stored."""


@dataclass(frozen=True, eq=False)
class Blend:
    members: tuple[Member, ...]
    sharpness: float
    offsets: Floats
    holdout: Holdout
    spare: Member | None = None
    """A member that was not kept, where no other has a learned space."""
    in_group: Trust | None = None
    in_copies: Trust | None = None
    """Its trust in the labels of a row's group, and in those of its copies."""

    @property
    def space(self) -> Member:
        """The member in whose space rows are compared: the heaviest that has a learned one."""
        return next((each for each in self.members if each.settings.has_metric), self.spare or self.members[0])

    def log_ratio(self, log_densities: Mapping[str, Floats], priors: Floats) -> Floats:
        """From each member's log densities, by its name."""
        ratios = (each.weight * each.calibration.log_ratio(log_densities[each.name], priors) for each in self.members)
        return np.asarray(self.offsets + self.sharpness * sum(ratios))


@dataclass(frozen=True)
class Scores:
    log_posterior: Floats
    """Under the empirical priors."""
    log_density: Floats | None
    unsupported: Mask


class FittedBlend:
    """A blend's densities over a sample in data units."""

    def __init__(self, blend: Blend, sample: Sample, for_records: bool = False) -> None:
        self._blend, self._priors, self._seen = blend, sample.priors, np.zeros(sample.width, bool)
        fitted = map_pieces(lambda member: member.settings.fit(member.view_of(sample)), blend.members)
        known = (KnownCells(density.for_records() if for_records else density) for density in fitted)
        self.densities = dict(zip(blend.members, known, strict=True))
        # Members x 1 x classes, so that all are calibrated in one go.
        own = [member.calibration for member in blend.members]
        self._offsets = np.array([each.offsets for each in own])[:, None]
        self._temperatures = np.array([each.temperature for each in own])[:, None, None]
        for member in blend.members:
            self._seen[slice(None) if member.coordinates is None else member.coordinates] = True

    def score(self, matrix: Floats, log_density: bool = False, scale: Scale = Scaler.apply) -> Scores:
        """`log_density` asks for the first member's densities too, in data units."""
        total, densities = self._blend.offsets + np.zeros((len(matrix), 1)), None
        unsupported, scaled = np.ones(len(matrix), bool), dict[Scaler, Floats]()
        stack = np.empty((len(self.densities), *total.shape))
        for at, (member, density) in enumerate(self.densities.items()):
            scaler = member.scaler
            if scaler not in scaled:
                scaled[scaler] = scale(scaler, matrix)
            exact, stack[at] = density.at(member.seen_in(scaled[scaler]))
            if has_any(unsupported):
                unsupported &= (exact.max(axis=1) == -np.inf) | (scaler.outside(matrix) if scaler.logged else False)
            if log_density and densities is None:
                densities = exact + scaler.log_jacobian(matrix)[:, None]
        posteriors = bayes(margins_to_best(stack) / self._temperatures + self._offsets, self._priors)
        for member, own in zip(self.densities, posteriors, strict=True):
            ratio = floored_log_ratio(own, self._priors, member.calibration.floor)
            total += self._blend.sharpness * member.weight * ratio
        total[~(np.isfinite(matrix) & self._seen).any(axis=1)] = 0
        return Scores(bayes(total, self._priors), densities, unsupported)
