"""Turning candidates, each with its held-out scores, into the members of a model."""

from dataclasses import dataclass, replace

import numpy as np

from kdeclf.densities.base import Backend
from kdeclf.densities.sample import Sample
from kdeclf.model.model import Calibration, Member
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.probability import bayes
from kdeclf.numerics.scaling import Scaler
from kdeclf.numerics.threads import map_pieces
from kdeclf.training.calibration import calibrate, fit_temperature
from kdeclf.training.pooling import fit_powers, pooled
from kdeclf.training.validation import Validation

FLOOR = 0.01
EQUAL_WEIGHT_PENALTY = 10.0
NEGLIGIBLE = 0.05
PRICE = 1e-9
"""The log loss that a member must save for each operation that it adds to a row's scoring."""
NOISE_GAIN = 12.0
"""Held-out log likelihood, summed over rows, that trying so many candidates can gain on pure noise."""


@dataclass(frozen=True)
class Candidate:
    name: str
    scaler: Scaler
    settings: Backend
    scores: Floats
    """Held-out log densities of the validation's queries."""
    coordinates: Ints | None = None
    """Those that it sees, if not all."""
    cost: float = 0.0
    """Operations to score a row."""

    def member(self, sample: Sample, calibration: Calibration, weight: float = 1.0) -> Member:
        return Member(
            self.name,
            sample,
            self.scaler,
            self.settings,
            calibration,
            weight,
            self.coordinates,
            self.coordinates is not None,
        )


@dataclass(frozen=True)
class Blend:
    members: tuple[Member, ...]
    sharpness: float
    offsets: Floats
    log_posterior: Floats
    """Of the validation's queries."""


def alone(candidate: Candidate, sample: Sample, validation: Validation, calibrated: bool) -> Blend:
    zeros = np.zeros(len(sample.classes))
    calibration = calibrate(candidate.scores, validation) if calibrated else Calibration(zeros)
    member = candidate.member(sample, calibration)
    return Blend(
        (member,), 1.0, zeros, bayes(calibration.log_likelihood_ratio(candidate.scores, sample.priors), sample.priors)
    )


def blend(candidates: list[Candidate], sample: Sample, validation: Validation) -> Blend:
    calibrations = map_pieces(
        lambda each: replace(fit_temperature(each.scores, validation)[0], floor=FLOOR), candidates
    )
    evidence = np.array(
        [c.log_likelihood_ratio(each.scores, sample.priors) for c, each in zip(calibrations, candidates, strict=True)]
    )
    kept, powers, offsets = _selected(evidence, np.array([each.cost for each in candidates]), validation)
    members = [
        candidates[i].member(sample, calibrations[i], float(share))
        for i, share in zip(kept, powers / powers.sum(), strict=True)
    ]
    members.sort(key=lambda member: -member.weight)
    total = pooled(evidence[kept], powers) + offsets
    shrinkage = _shrinkage(bayes(total, sample.priors), validation)
    return Blend(
        tuple(members), shrinkage * float(powers.sum()), shrinkage * offsets, bayes(shrinkage * total, sample.priors)
    )


def _selected(evidence: Floats, costs: Floats, validation: Validation) -> tuple[Ints, Floats, Floats]:
    """The members that stay, their powers and the offsets. The negligible go, and those not worth their time."""

    def without(position: int) -> tuple[Floats, Floats, float]:
        start = np.delete(powers, position)
        rest = evidence[np.delete(kept, position)]
        return fit_powers(rest, validation, EQUAL_WEIGHT_PENALTY, start * powers.sum() / start.sum())

    kept, prices = np.arange(len(evidence)), PRICE * costs * validation.counts.sum()
    powers, offsets, loss = fit_powers(evidence, validation, EQUAL_WEIGHT_PENALTY)
    while True:
        powers = powers.clip(1e-9)
        negligible = powers.min() < NEGLIGIBLE * powers.sum()
        if not negligible and (len(kept) == 1 or not prices[kept].any()):
            return kept, powers, offsets
        position = int((powers if negligible else np.where(prices[kept] > 0, powers, np.inf)).argmin())
        fewer = without(position)
        if not negligible and fewer[2] - loss >= prices[kept[position]]:
            return kept, powers, offsets
        kept, (powers, offsets, loss) = np.delete(kept, position), fewer


def _shrinkage(log_posterior: Floats, validation: Validation) -> float:
    """The share of the evidence to keep: g^2 / (g^2 + NOISE_GAIN^2) for a held-out gain g over the priors."""
    if not len(validation):
        return 1.0
    baseline = -float(validation.counts @ np.log(validation.sample.priors[validation.labels]))
    gains = (
        validation.counts
        * (log_posterior - np.log(validation.sample.priors))[np.arange(len(validation)), validation.labels]
    )
    gain = max(0.0, float(gains.sum()))
    if validation.grouped:
        # The design effect: rows of one group gain together, so their sum varies as that of fewer rows would.
        deviations = gains - validation.counts * gains.sum() / validation.counts.sum()
        effect = max(
            1.0,
            float(np.square(np.bincount(validation.fold_ids, deviations)).sum() / max(deviations @ deviations, 1e-300)),
        )
        gain, baseline = gain / effect, baseline / effect
    # A handful of rows cannot gain much, so the share of the possible gain is a lower bound.
    return max(gain**2 / (gain**2 + NOISE_GAIN**2), gain / baseline, 1e-6)
