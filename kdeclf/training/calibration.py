"""Fitting a temperature and class offsets to held-out log densities."""

import math
from dataclasses import replace

import numpy as np

from kdeclf.arrays import Floats
from kdeclf.model import Calibration
from kdeclf.probability import bayes, gaps_to_best, tuning_loss
from kdeclf.training.optimiser import minimise
from kdeclf.training.trial import Trial

OFFSET_PENALTY = 4.0
SLACK = 1e-3
"""Added to the true class's probability, so that a few hopeless rows cannot flatten all the others."""
FLOORS = (1e-5, 1e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0)


def fit_temperature(scores: Floats, trial: Trial) -> tuple[Calibration, float]:
    """The calibration, without a floor, and the penalised loss per row that it reaches."""
    priors, truth = trial.sample.priors, (np.arange(len(trial)), trial.labels)
    if not len(trial):
        return Calibration(np.zeros(len(priors))), 0.0
    gaps = gaps_to_best(scores)
    finite = np.where(np.isfinite(gaps), gaps, 0.0).clip(-1e12)

    def objective(point: Floats) -> tuple[float, Floats]:
        log_cold, offsets = point[0], point[1:]
        posterior = np.exp(bayes(gaps * math.exp(log_cold) + offsets, priors).clip(-200))
        own = posterior[truth]
        pull = trial.counts * own / (own + SLACK)
        slopes = posterior * pull[:, None]
        slopes[truth] -= pull
        value = -trial.counts @ np.log(own + SLACK) + OFFSET_PENALTY * offsets @ offsets / 2 + log_cold**2 / 4
        by_cold = np.vdot(slopes, finite) * math.exp(log_cold) + log_cold / 2
        return float(value), np.append(by_cold, slopes.sum(axis=0) + OFFSET_PENALTY * offsets)

    start = np.zeros(1 + len(priors))
    start[0] = -min(19, math.log(max(1.0, -float(np.median(finite.mean(axis=1))) / 3)))
    best, value = minimise(objective, start, 40, 1e-5, [(-20, 5), *[(-20, 20)] * len(priors)])
    return Calibration(best[1:], math.exp(-best[0])), value / float(trial.counts.sum())


def calibrated_loss(scores: Floats, trial: Trial) -> float:
    return fit_temperature(scores, trial)[1]


def calibrate(scores: Floats, trial: Trial) -> Calibration:
    """For a model on its own, which also needs a floor: no temperature lifts a density of zero."""
    plain, priors = fit_temperature(scores, trial)[0], trial.sample.priors
    if not len(trial):
        return plain

    def loss(calibration: Calibration) -> float:
        # One imagined surprise keeps the floor near 1 / rows when the held-out rows hold none.
        surprise = -math.log(calibration.floor / (1 + calibration.floor)) / float(trial.counts.sum())
        return (
            tuning_loss(bayes(calibration.evidence(scores, priors), priors), trial.labels, trial.counts) + surprise / 4
        )

    return min((replace(plain, floor=floor) for floor in FLOORS), key=loss)
