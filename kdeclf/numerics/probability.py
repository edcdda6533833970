"""This file works out posteriors in log space. Matrices are rows x classes, or stacks of such matrices."""

import math
from functools import reduce

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints, has_any

TUNING_FLOOR = 1e-6
"""In tuning, the true class's probability counts as at least this."""


def log(values: Floats) -> Floats:
    """Return the logarithm, with minus infinity for zero and no warning."""
    with np.errstate(divide="ignore"):
        return np.log(values)


def sigmoid(log_odds: Floats) -> Floats:
    """Return the chances that have these log odds. The form with tanh cannot overflow."""
    return np.asarray((1 + np.tanh(log_odds / 2)) / 2)


def _best(scores: Floats) -> Floats:
    """Return each row's maximum, as rows x 1."""
    # NumPy reduces short rows slowly, so few classes go column by column.
    if scores.shape[-1] <= 8 < scores.shape[-2]:
        return np.asarray(reduce(np.maximum, (scores[..., each, None] for each in range(scores.shape[-1]))))
    return np.asarray(np.maximum.reduce(scores, -1, keepdims=True))


def margins_to_best(scores: Floats) -> Floats:
    """Return each row less its maximum. A row of minus infinities favours no class, and becomes zeros."""
    best = _best(scores)
    unsupported = best == -np.inf
    if has_any(unsupported):
        scores = np.where(unsupported, 0, scores)
        best = np.where(unsupported, 0, best)
    margins: Floats = scores - best
    return margins


def bayes(log_density: Floats, priors: Floats) -> Floats:
    """Return the log posterior. In a row where no class with a prior has any density, it is the log prior."""
    all_have_priors = not has_any(priors == 0)
    if not all_have_priors:
        log_density = np.where(priors > 0, log_density, -np.inf)
    # Far from all rows the log densities are huge, and would swallow the priors or a logsumexp.
    joint = margins_to_best(log_density) + (np.log(priors) if all_have_priors else log(priors))
    joint -= _best(joint)
    result: Floats = joint - np.log(np.exp(joint) @ np.ones(len(priors)))[..., None]
    return result


def by_class(values: Floats) -> Floats:
    """Return the values as classes x rows, which is how `softmax_in_place` takes them.

    A large matrix becomes single precision, which is enough for a search.
    """
    single = values.shape[-1] * values.shape[-2] >= 2000
    return np.ascontiguousarray(np.swapaxes(values, -1, -2), np.float32 if single else np.float64)


def softmax_in_place(logits: Floats, truth: Ints) -> Floats:
    """Return the log probability of each row's true class, and turn the classes x rows of logits into probabilities."""
    logits -= logits.max(axis=0)
    true_logits = logits[truth, np.arange(len(truth))].astype(float)
    totals = np.exp(np.maximum(logits, -50, out=logits), out=logits).sum(axis=0)
    logits *= 1 / totals
    result: Floats = true_logits - np.log(totals, dtype=float)
    return result


def reweight(log_posterior: Floats, old_priors: Floats, new_priors: Floats) -> Floats:
    """Return the log posterior that the new priors would have given in place of the old."""
    return bayes(log_posterior - log(old_priors), new_priors)


def floored_log_ratio(log_posterior: Floats, priors: Floats, floor: float) -> Floats:
    """Return log(posterior / prior + floor): each class's likelihood ratio, mixed with a share of the prior."""
    log_ratio = log_posterior - np.log(priors)
    return np.log(np.exp(log_ratio) + floor) if floor else log_ratio


def tuning_loss(log_posterior: Floats, truth: Ints, counts: Floats) -> float:
    """Return the mean log loss, with probabilities floored so that one hopeless row cannot decide a setting."""
    of_true_class = log_posterior[np.arange(len(truth)), truth]
    return -float(np.average(np.maximum(of_true_class, np.log(TUNING_FLOOR)), weights=counts))


def chi_square_tail(statistic: float, freedom: int) -> float:
    """Return the chance that a chi-square variable is at least this large, or 1 if it has no degrees of freedom.

    This is the finite series of Abramowitz and Stegun, 26.4.4 and 26.4.5. It spares a fit the import of SciPy.
    """
    half = statistic / 2
    if not (half and freedom):
        return 1.0
    powers = np.arange(freedom % 2 / 2, freedom / 2).tolist()
    series = sum(math.exp(power * math.log(half) - half - math.lgamma(power + 1)) for power in powers)
    return series + freedom % 2 * math.erfc(math.sqrt(half))
