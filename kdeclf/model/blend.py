"""Members and the powers that join them. A named backend is a blend of one.

    posterior(c | x)  proportional to  prior(c) * product over members of ratio_m(c | x)^(sharpness * weight_m)

A member's likelihood ratio is its calibrated posterior over the prior. Uncalibrated and alone, that is Bayes' rule.
A product needs fewer members than an average does for the same loss.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from kdeclf.densities.base import Backend, Density
from kdeclf.densities.estimates import Estimates
from kdeclf.densities.known_cells import KnownCells
from kdeclf.densities.sample import Sample
from kdeclf.model.precedents import Trust
from kdeclf.numerics.arrays import Floats, Ints, Mask, has_any
from kdeclf.numerics.probability import bayes, floored_log_ratio, margins_to_best
from kdeclf.numerics.scaling import Scaler
from kdeclf.numerics.threads import map_pieces
from kdeclf.rows.split import Scheme

Scale = Callable[[Scaler, Floats], Floats]
"""`Scaler.apply`, or a caller's quicker way to the same result."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """What turns a member's log densities into a likelihood ratio that held-out rows bear out."""

    offsets: Floats
    """Per class, added to the log densities after they are divided by the temperature."""
    temperature: float = 1.0
    floor: float = 0.0

    def log_ratio(self, log_density: Floats, priors: Floats) -> Floats:
        logits = margins_to_best(log_density) / self.temperature + self.offsets
        return floored_log_ratio(bayes(logits, priors), priors, self.floor)


@dataclass(frozen=True, eq=False)
class Member:
    """One density for each class, on some of the coordinates and in a scale of its own."""

    name: str
    scaler: Scaler
    settings: Backend
    calibration: Calibration
    weight: float = 1.0
    coordinates: Ints | None = None
    """Those that it sees, if not all."""
    estimates: Estimates = field(default_factory=dict)
    """What its density estimated from the blend's sample, so that scoring never has to fit."""

    def view(self, matrix: Floats) -> Floats:
        """Rows as this member's density takes them."""
        return self.seen_in(self.scaler.apply(matrix))

    def seen_in(self, scaled: Floats) -> Floats:
        return scaled if self.coordinates is None else scaled.take(self.coordinates, axis=1)

    def view_of(self, sample: Sample) -> Sample:
        scaled = sample.moved(self.scaler.apply(sample.points))
        return scaled if self.coordinates is None else scaled.columns(self.coordinates)

    def fit(self, sample: Sample) -> Density:
        return self.settings.fit(self.view_of(sample))

    def with_state_of(self, density: Density) -> Self:
        """The member with this density's estimates, and with rules such as "scott" turned into numbers."""
        return replace(self, settings=density.settings, estimates=density.estimates())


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
    design_effect: float = 1.0
    """How many rows tell as much about the accuracy as one independent row, since those of a unit err together."""
    rows: Ints | None = None
    """Which rows of the table they are. This is not stored."""

    @property
    def accuracy(self) -> float:
        """The share that the likeliest class gets right. It is 1 if no row was held out."""
        right = self.log_posterior.argmax(axis=1) == self.labels
        return float(np.average(right, weights=self.counts)) * (1 - self.unscored) if len(right) else 1.0


@dataclass(frozen=True)
class Scores:
    """What a blend or a head gives for some rows."""

    log_posterior: Floats
    """Rows x classes, under the empirical priors."""
    log_density: Floats | None
    unsupported: Mask
    """The rows at which every class has a density of zero."""
    by_cells: Floats | None = None
    """The log posterior before the labels of the row's group or copies were counted, if the model counts any."""


@dataclass(frozen=True, eq=False)
class Blend:
    """The members that answer one kind of row, with the rows that they are made of and how they did when held out."""

    members: tuple[Member, ...]
    sharpness: float
    offsets: Floats
    holdout: Holdout
    sample: Sample
    """In data units, and in the precision that the members work in. Most blends share the model's."""
    spare: Member | None = None
    """A member that was not kept, where no other has a learned space. It has no estimates."""
    in_group: Trust | None = None
    in_copies: Trust | None = None
    """Only in a model of format 4: its trust in the labels of a row's group, and in those of its copies."""

    def __getstate__(self) -> dict[str, Any]:
        """Without the densities, which are quickly restored."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def score(
        self, matrix: Floats, log_density: bool = False, for_records: bool = False, scale: Scale = Scaler.apply
    ) -> Scores:
        """All that a blend computes for rows x coordinates. `log_density` asks for the first member's densities too."""
        priors = self.sample.priors
        scaled = {scaler: scale(scaler, matrix) for scaler in self._scalers}
        densities = zip(self.members, self._for_records if for_records else self.densities, strict=True)
        exact, filled = zip(
            *(density.at(each.seen_in(scaled[each.scaler])) for each, density in densities), strict=True
        )
        posteriors = bayes(margins_to_best(np.array(filled)) / self._temperatures + self._offsets, priors)
        log_ratio = self.offsets + np.zeros((len(matrix), 1))
        for weighted in self._powers * self._floored_log_ratios(posteriors):
            log_ratio += weighted
        if has_any(unknown := ~np.isfinite(matrix)):
            # A row with no known cell gets the priors.
            log_ratio[(unknown | ~self._seen).all(axis=1)] = 0
        in_data_units = exact[0] + self.members[0].scaler.log_jacobian(matrix)[:, None] if log_density else None
        return Scores(bayes(log_ratio, priors), in_data_units, self._unsupported(matrix, exact))

    def _floored_log_ratios(self, posteriors: Floats) -> Floats:
        """Members x rows x classes of `floored_log_ratio`. That takes one step if every member has a floor."""
        priors = self.sample.priors
        floors = [member.calibration.floor for member in self.members]
        if all(floors):
            floored: Floats = np.exp(posteriors - np.log(priors)) + np.array(floors)[:, None, None]
            return np.log(floored)
        pairs = zip(posteriors, floors, strict=True)
        return np.array([floored_log_ratio(posterior, priors, floor) for posterior, floor in pairs])

    def log_ratio(self, log_densities: Mapping[str, Floats], priors: Floats) -> Floats:
        """The blend's log likelihood ratio, from each member's log densities under its name."""
        ratios = (each.weight * each.calibration.log_ratio(log_densities[each.name], priors) for each in self.members)
        return np.asarray(self.offsets + self.sharpness * sum(ratios))

    def fitted_to(self, sample: Sample) -> Self:
        """The blend with its members' settings fitted to this sample."""
        members = map_pieces(lambda member: member.with_state_of(member.fit(sample)), self.members)
        return replace(self, members=tuple(members), sample=sample)

    @property
    def space(self) -> Member:
        """The member in whose space rows are compared: the heaviest that has a learned one."""
        return next((each for each in self.members if each.settings.has_metric), self.spare or self.members[0])

    @cached_property
    def densities(self) -> list[KnownCells]:
        """Each member's density, restored from its stored state."""

        def restored(member: Member) -> KnownCells:
            return KnownCells(member.settings.restore(member.view_of(self.sample), member.estimates))

        return map_pieces(restored, self.members)

    @cached_property
    def _for_records(self) -> list[KnownCells]:
        return [KnownCells(each.density.for_records()) for each in self.densities]

    @cached_property
    def _scalers(self) -> list[Scaler]:
        return list(dict.fromkeys(member.scaler for member in self.members))

    @cached_property
    def _offsets(self) -> Floats:
        """Members x 1 x classes, so that all the members are calibrated in one step."""
        return np.array([member.calibration.offsets for member in self.members])[:, None]

    @cached_property
    def _temperatures(self) -> Floats:
        return np.array([member.calibration.temperature for member in self.members])[:, None, None]

    @cached_property
    def _powers(self) -> Floats:
        return np.array([self.sharpness * member.weight for member in self.members])[:, None, None]

    @cached_property
    def _seen(self) -> Mask:
        """The coordinates that some member sees."""
        seen = np.zeros(self.sample.width, bool)
        for member in self.members:
            seen[slice(None) if member.coordinates is None else member.coordinates] = True
        return seen

    def _unsupported(self, matrix: Floats, log_densities: tuple[Floats, ...]) -> Mask:
        unsupported = np.ones(len(matrix), bool)
        for member, log_density in zip(self.members, log_densities, strict=True):
            has_no_log = member.scaler.outside(matrix) if member.scaler.logged else False
            nowhere = log_density == -np.inf
            if not (member.scaler.logged or has_any(nowhere)):
                return np.zeros(len(matrix), bool)
            unsupported &= nowhere.all(axis=1) | has_no_log
        return unsupported


def in_working_precision(sample: Sample, textbook: bool) -> Sample:
    """The sample as a blend holds it. A named backend works in double precision."""
    return sample if textbook else sample.in_single_precision()
