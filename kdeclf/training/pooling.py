"""This file fits the powers of a product of experts, which are the members of a blend."""

import numpy as np

from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.optimiser import minimise
from kdeclf.numerics.probability import by_class, softmax_in_place
from kdeclf.training.validation import Validation

RIDGE = 0.5
"""This penalty pulls every power toward zero."""


def pooled(log_ratios: Floats, powers: Floats) -> Floats:
    """Return rows x classes of the blend's log ratios, from experts x rows x classes and each expert's power."""
    return np.tensordot(powers, log_ratios, 1)


def fit_powers(
    log_ratios: Floats, validation: Validation, penalty: float, start: Floats | None = None
) -> tuple[Floats, Floats, float]:
    """Return the non-negative powers and the class offsets of least penalised log loss, and that loss.

    `penalty` pulls the powers toward their mean; its hold weakens as rows accumulate.
    """
    experts = len(log_ratios)
    priors = validation.sample.priors
    labels = validation.labels
    counts = validation.counts
    if not len(validation):
        return np.full(experts, 1 / experts), np.zeros(len(priors)), 0.0
    flat = by_class(log_ratios).reshape(experts, -1)
    truth = (labels, np.arange(len(labels)))
    weights = counts.astype(flat.dtype)
    log_priors = np.log(priors)

    def objective(point: Floats) -> tuple[float, Floats]:
        powers = point[:experts]
        offsets = point[experts:]
        slopes = (powers.astype(flat.dtype) @ flat).reshape(len(priors), -1)
        slopes += (offsets + log_priors).astype(flat.dtype)[:, None]
        loss = -counts @ softmax_in_place(slopes, labels)
        slopes[truth] -= 1
        slopes *= weights
        pull = np.append(penalty * (powers - powers.mean()) + RIDGE * powers, validation.offset_penalty * offsets)
        return float(loss + pull @ point / 2), np.append(flat @ slopes.ravel(), slopes.sum(axis=1)) + pull

    first_powers = np.full(experts, experts**-0.5) if start is None else start
    first = np.append(first_powers, np.zeros(len(priors)))
    best, value = minimise(objective, first, 60, 1e-5, [(0, None)] * experts + [(None, None)] * len(priors))
    return best[:experts], best[experts:], value
