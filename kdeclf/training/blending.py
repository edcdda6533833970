"""Turning candidates, each with its held-out scores, into the members of a model."""

from dataclasses import dataclass, replace

import numpy as np

from kdeclf.arrays import Floats
from kdeclf.densities.base import Backend
from kdeclf.densities.sample import Sample
from kdeclf.features.scaling import Scaler
from kdeclf.model import Calibration, Member
from kdeclf.probability import bayes
from kdeclf.training.calibration import calibrate, fit_temperature
from kdeclf.training.pooling import fit_powers, pooled
from kdeclf.training.trial import Trial

FLOOR = 0.01
LIKENESS = 10.0
NEGLIGIBLE = 0.05
LUCK = 12.0
"""Held-out log likelihood, summed over rows, that trying so many candidates can gain on pure noise."""


@dataclass(frozen=True)
class Candidate:
    name: str
    scaler: Scaler
    settings: Backend
    scores: Floats
    """Held-out log densities of the trial's probes."""


@dataclass(frozen=True)
class Blend:
    members: tuple[Member, ...]
    sharpness: float
    offsets: Floats
    log_posterior: Floats
    """Of the trial's probes."""


def alone(candidate: Candidate, sample: Sample, trial: Trial, calibrated: bool) -> Blend:
    zeros = np.zeros(len(sample.classes))
    calibration = calibrate(candidate.scores, trial) if calibrated else Calibration(zeros)
    member = Member(candidate.name, sample, candidate.scaler, candidate.settings, calibration)
    return Blend((member,), 1.0, zeros, bayes(calibration.evidence(candidate.scores, sample.priors), sample.priors))


def blend(candidates: list[Candidate], sample: Sample, trial: Trial) -> Blend:
    calibrations = [replace(fit_temperature(each.scores, trial)[0], floor=FLOOR) for each in candidates]
    evidence = np.array(
        [c.evidence(each.scores, sample.priors) for c, each in zip(calibrations, candidates, strict=True)]
    )
    kept = np.arange(len(candidates))
    while True:
        powers, offsets, _ = fit_powers(evidence[kept], trial, LIKENESS)
        powers = powers.clip(1e-9)
        if powers.min() >= NEGLIGIBLE * powers.sum():
            break
        kept = np.delete(kept, powers.argmin())
    members = [
        Member(
            candidates[i].name,
            sample,
            candidates[i].scaler,
            candidates[i].settings,
            calibrations[i],
            float(share),
        )
        for i, share in zip(kept, powers / powers.sum(), strict=True)
    ]
    members.sort(key=lambda member: -member.weight)
    total = pooled(evidence[kept], powers) + offsets
    trust = _trust(bayes(total, sample.priors), trial)
    return Blend(tuple(members), trust * float(powers.sum()), trust * offsets, bayes(trust * total, sample.priors))


def _trust(log_posterior: Floats, trial: Trial) -> float:
    """How much of the evidence to keep: little, if its gain over the priors could be luck."""
    if not len(trial):
        return 1.0
    baseline = -float(trial.counts @ np.log(trial.sample.priors[trial.labels]))
    gain = max(0.0, baseline + float(trial.counts @ log_posterior[np.arange(len(trial)), trial.labels]))
    # A handful of rows has little to gain, so there it counts that most of it was gained.
    return max(gain**2 / (gain**2 + LUCK**2), gain / baseline, 1e-6)
