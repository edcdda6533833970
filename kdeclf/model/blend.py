"""A blend joins its members' answers by multiplying powers of them. A named backend is a blend of one member.

    posterior(c | x)  proportional to  prior(c) * product over members of ratio_m(c | x)^(sharpness * weight_m)

A member's likelihood ratio is its calibrated posterior over the prior. Uncalibrated and alone, that is Bayes' rule.
A product needs fewer members than an average does for the same log loss.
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
"""This is a function that scales a matrix: `Scaler.apply`, or a caller's quicker way to the same result."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """This turns a member's log densities into a likelihood ratio that held-out rows bear out."""

    offsets: Floats
    """Each class's offset is added to its log densities after they are divided by the temperature."""
    temperature: float = 1.0
    floor: float = 0.0
    """This is added to each likelihood ratio, so that no member can rule a class out by itself."""

    def log_ratio(self, log_density: Floats, priors: Floats) -> Floats:
        """Return rows x classes of log(calibrated posterior / prior + floor), from rows x classes of log densities."""
        logits = margins_to_best(log_density) / self.temperature + self.offsets
        return floored_log_ratio(bayes(logits, priors), priors, self.floor)


@dataclass(frozen=True, eq=False)
class Member:
    """This is one density for each class, on some of the coordinates and in a scale of its own."""

    name: str
    scaler: Scaler
    settings: Backend
    calibration: Calibration
    weight: float = 1.0
    coordinates: Ints | None = None
    """These are the positions of the coordinates that it sees. None means all of them."""
    estimates: Estimates = field(default_factory=dict)
    """This is what its density estimated from the blend's sample, so that scoring never has to fit."""

    def view(self, matrix: Floats) -> Floats:
        """Return rows x coordinates as this member's density takes them: scaled, and with only those that it sees."""
        return self.seen_in(self.scaler.apply(matrix))

    def seen_in(self, scaled: Floats) -> Floats:
        """Return the coordinates that this member sees, of rows that are already scaled."""
        return scaled if self.coordinates is None else scaled.take(self.coordinates, axis=1)

    def view_of(self, sample: Sample) -> Sample:
        """Return the sample as this member's density takes it."""
        scaled = sample.moved(self.scaler.apply(sample.points))
        return scaled if self.coordinates is None else scaled.columns(self.coordinates)

    def fit(self, sample: Sample) -> Density:
        return self.settings.fit(self.view_of(sample))

    def with_state_of(self, density: Density) -> Self:
        """Return the member with this density's estimates, and with rules such as "scott" turned into numbers."""
        return replace(self, settings=density.settings, estimates=density.estimates())


@dataclass(frozen=True, eq=False)
class Holdout:
    """This holds the posteriors of the training rows that were held out, under the empirical priors."""

    log_posterior: Floats
    labels: Ints
    counts: Floats
    scheme: Scheme = Scheme.RANDOM
    optimistic: bool = False
    """This says whether the same rows chose the blend or its calibration."""
    unscored: float = 0.0
    """This is the share of the rows that are the only one of their class, and so would be answered wrongly if held out.
    """
    design_effect: float = 1.0
    """This many rows tell as much about the accuracy as one independent row does, since a unit's rows err together."""
    rows: Ints | None = None
    """These are the rows' positions in the table. A model file does not store them."""

    @property
    def accuracy(self) -> float:
        """Return the share of the rows whose likeliest class is right. It is 1 if no row was held out."""
        right = self.log_posterior.argmax(axis=1) == self.labels
        return float(np.average(right, weights=self.counts)) * (1 - self.unscored) if len(right) else 1.0


@dataclass(frozen=True)
class Scores:
    """This is what a blend or a head gives for some rows."""

    log_posterior: Floats
    """This is rows x classes of log posteriors, under the empirical priors."""
    log_density: Floats | None
    """This is rows x classes of log densities in the columns' own units of measure, if they were asked for."""
    unsupported: Mask
    """This marks the rows at which every class has a density of zero."""
    by_cells: Floats | None = None
    """This is the log posterior before the labels of the row's group or copies were counted, if the model counts any.
    """


@dataclass(frozen=True, eq=False)
class Blend:
    """This holds the members that answer one kind of row, the rows that they are made of, and their held-out scores."""

    members: tuple[Member, ...]
    sharpness: float
    offsets: Floats
    holdout: Holdout
    sample: Sample
    """These are the training rows, unscaled and in the precision that the members work in. Most blends share them."""
    spare: Member | None = None
    """This member scores nothing and has no estimates. It gives `space` a learned metric where no kept member has one.
    """
    in_group: Trust | None = None
    in_copies: Trust | None = None
    """Only a model of format 4 has `in_group` and `in_copies`.

    They say how far the blend trusts the labels of a row's group, and those of its copies.
    """

    def __getstate__(self) -> dict[str, Any]:
        """Return the fields to pickle. The cached densities are left out, since they are quickly restored."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def score(
        self, matrix: Floats, log_density: bool = False, for_records: bool = False, scale: Scale = Scaler.apply
    ) -> Scores:
        """Return the scores of rows x coordinates. This is all that a blend computes.

        `log_density` asks for the first member's densities too. `for_records` takes the densities that are prepared for
        many calls with one row each.
        """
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
        """Return members x rows x classes of `floored_log_ratio`. That takes one step if every member has a floor."""
        priors = self.sample.priors
        floors = [member.calibration.floor for member in self.members]
        if all(floors):
            floored: Floats = np.exp(posteriors - np.log(priors)) + np.array(floors)[:, None, None]
            return np.log(floored)
        pairs = zip(posteriors, floors, strict=True)
        return np.array([floored_log_ratio(posterior, priors, floor) for posterior, floor in pairs])

    def log_ratio(self, log_densities: Mapping[str, Floats], priors: Floats) -> Floats:
        """Return rows x classes of the blend's log likelihood ratio, from the members' log densities by name."""
        ratios = (each.weight * each.calibration.log_ratio(log_densities[each.name], priors) for each in self.members)
        return np.asarray(self.offsets + self.sharpness * sum(ratios))

    def fitted_to(self, sample: Sample) -> Self:
        """Return the blend with its members' settings fitted to this sample."""
        members = map_pieces(lambda member: member.with_state_of(member.fit(sample)), self.members)
        return replace(self, members=tuple(members), sample=sample)

    @property
    def space(self) -> Member:
        """Return the member in whose space rows are compared.

        It is the heaviest that has a learned metric, if any has.
        """
        return next((each for each in self.members if each.settings.has_metric), self.spare or self.members[0])

    @cached_property
    def densities(self) -> list[KnownCells]:
        """Return each member's density, restored from its stored state."""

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
        """Return members x 1 x classes of calibration offsets, so that all the members are calibrated in one step."""
        return np.array([member.calibration.offsets for member in self.members])[:, None]

    @cached_property
    def _temperatures(self) -> Floats:
        return np.array([member.calibration.temperature for member in self.members])[:, None, None]

    @cached_property
    def _powers(self) -> Floats:
        return np.array([self.sharpness * member.weight for member in self.members])[:, None, None]

    @cached_property
    def _seen(self) -> Mask:
        """Return a mask of the coordinates that some member sees."""
        seen = np.zeros(self.sample.width, bool)
        for member in self.members:
            seen[slice(None) if member.coordinates is None else member.coordinates] = True
        return seen

    def _unsupported(self, matrix: Floats, log_densities: tuple[Floats, ...]) -> Mask:
        """Return which rows have a density of zero in every class, under every member."""
        unsupported = np.ones(len(matrix), bool)
        for member, log_density in zip(self.members, log_densities, strict=True):
            has_no_log = member.scaler.outside(matrix) if member.scaler.logged else False
            nowhere = log_density == -np.inf
            if not (member.scaler.logged or has_any(nowhere)):
                return np.zeros(len(matrix), bool)
            unsupported &= nowhere.all(axis=1) | has_no_log
        return unsupported


def in_working_precision(sample: Sample, textbook: bool) -> Sample:
    """Return the sample as a blend holds it: in double precision for a named backend, and else in single precision."""
    return sample if textbook else sample.in_single_precision()
