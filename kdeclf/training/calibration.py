"""This file fits a temperature and class offsets to held-out log densities.

A query is a training row that is held out and scored to judge a fit, as in `Validation`.
"""

import math
from dataclasses import replace

import numpy as np

from kdeclf.model.blend import Calibration
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.optimiser import minimise
from kdeclf.numerics.probability import bayes, by_class, margins_to_best, softmax_in_place, tuning_loss
from kdeclf.training.validation import Validation

LOSS_FLOOR = 1e-3
"""This is added to the true class's probability, so that a few hopeless rows cannot flatten all the others."""
FLOORS = (1e-5, 1e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0)
"""`calibrate` tries each of these as the least likelihood ratio that a class may have."""


def fit_temperature(scores: Floats, validation: Validation, tolerance: float = 1e-5) -> tuple[Calibration, float]:
    """Return a calibration without a floor, and the penalised loss per row that it reaches.

    `scores` holds queries x classes of held-out log densities. The search runs over the log of the sharpness, which is
    one over the temperature, and an offset for each class.
    """
    priors = validation.sample.priors
    labels = validation.labels
    counts = validation.counts
    if not len(validation):
        return Calibration(np.zeros(len(priors))), 0.0
    margins = by_class(margins_to_best(scores).clip(-1e20))
    truth = (labels, np.arange(len(labels)))
    finite = np.where(margins > -1e19, margins, 0).clip(-1e12)
    true_margins = finite[truth]
    log_priors = np.log(priors)
    penalty = validation.offset_penalty

    def objective(point: Floats) -> tuple[float, Floats]:
        log_sharpness = point[0]
        offsets = point[1:]
        posterior = margins * math.exp(log_sharpness)
        posterior += (offsets + log_priors).astype(posterior.dtype)[:, None]
        of_true_class = np.exp(softmax_in_place(posterior, labels))
        pull = counts * of_true_class / (of_true_class + LOSS_FLOOR)
        value = -counts @ np.log(of_true_class + LOSS_FLOOR) + penalty * offsets @ offsets / 2 + log_sharpness**2 / 4
        by_sharpness = pull @ (np.einsum("ij,ij->j", posterior, finite) - true_margins) * math.exp(log_sharpness)
        by_offset = posterior @ pull.astype(posterior.dtype) - np.bincount(labels, pull, len(priors))
        return float(value), np.append(by_sharpness + log_sharpness / 2, by_offset + penalty * offsets)

    start = np.zeros(1 + len(priors))
    # Very large margins would saturate the softmax, so the search starts with a typical one scaled down to 3.
    start[0] = -min(19, math.log(max(1.0, -float(np.median(finite.mean(axis=0))) / 3)))
    best, value = minimise(objective, start, 40, tolerance, [(-20, 5), *[(-20, 20)] * len(priors)])
    return Calibration(best[1:], math.exp(-best[0])), value / float(validation.counts.sum())


def calibrated_loss(scores: Floats, validation: Validation) -> float:
    """Return the penalised loss per row that these scores reach after a rough calibration."""
    return fit_temperature(scores, validation, 2e-4)[1]


def calibrate(scores: Floats, validation: Validation) -> Calibration:
    """Return the calibration of a member that stands alone. It needs a floor, since no temperature lifts a zero."""
    plain = fit_temperature(scores, validation)[0]
    priors = validation.sample.priors
    if not len(validation):
        return plain

    def loss(calibration: Calibration) -> float:
        # A pseudo-row of zero density keeps the floor near 1 / rows when no held-out row has one.
        pseudo_loss = -math.log(calibration.floor / (1 + calibration.floor)) / float(validation.counts.sum())
        log_posterior = bayes(calibration.log_ratio(scores, priors), priors)
        return tuning_loss(log_posterior, validation.labels, validation.counts) + pseudo_loss / 4

    return min((replace(plain, floor=floor) for floor in FLOORS), key=loss)
