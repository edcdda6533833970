"""Posteriors in log space. Matrices are rows x classes, or stacks of such."""

import math
from functools import reduce

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints, has_any

TUNING_FLOOR = 1e-6


def log(values: Floats) -> Floats:
    """The logarithm, with zero quietly giving minus infinity."""
    with np.errstate(divide="ignore"):
        return np.log(values)


def _best(scores: Floats) -> Floats:
    # NumPy reduces short rows slowly, so few classes go column by column.
    if scores.shape[-1] <= 8 < scores.shape[-2]:
        return np.asarray(reduce(np.maximum, (scores[..., each, None] for each in range(scores.shape[-1]))))
    return np.asarray(np.maximum.reduce(scores, -1, keepdims=True))


def margins_to_best(scores: Floats) -> Floats:
    """Each row less its maximum. A row of minus infinities favours no class, and becomes zeros."""
    if has_any(unsupported := (best := _best(scores)) == -np.inf):
        scores = np.where(unsupported, 0, scores)
        best = np.where(unsupported, 0, best)
    margins: Floats = scores - best
    return margins


def bayes(log_density: Floats, priors: Floats) -> Floats:
    """The log posterior. Where no class that has a prior has any density, it is the prior."""
    if not (every := not has_any(priors == 0)):
        log_density = np.where(priors > 0, log_density, -np.inf)
    # Far from all rows the log densities are huge, and would swallow the priors or a logsumexp.
    joint = margins_to_best(log_density) + (np.log(priors) if every else log(priors))
    joint -= _best(joint)
    result: Floats = joint - np.log(np.exp(joint) @ np.ones(len(priors)))[..., None]
    return result


def by_class(values: Floats) -> Floats:
    """The last two axes swapped, as `softmax_in_place` takes them. Single precision is enough for a long search."""
    single = values.shape[-1] * values.shape[-2] >= 2000
    return np.ascontiguousarray(np.swapaxes(values, -1, -2), np.float32 if single else np.float64)


def softmax_in_place(logits: Floats, truth: Ints) -> Floats:
    """Turns classes x rows of logits into probabilities, and gives the log of each row's true one."""
    logits -= logits.max(axis=0)
    own = logits[truth, np.arange(len(truth))].astype(float)
    totals = np.exp(np.maximum(logits, -50, out=logits), out=logits).sum(axis=0)
    logits *= 1 / totals
    result: Floats = own - np.log(totals, dtype=float)
    return result


def reweight(log_posterior: Floats, old_priors: Floats, new_priors: Floats) -> Floats:
    return bayes(log_posterior - log(old_priors), new_priors)


def floored_log_ratio(log_posterior: Floats, priors: Floats, floor: float) -> Floats:
    """log(posterior / prior + floor): the likelihood ratio of each class, mixed with a share of the prior."""
    log_ratio = log_posterior - np.log(priors)
    return np.log(np.exp(log_ratio) + floor) if floor else log_ratio


def tuning_loss(log_posterior: Floats, truth: Ints, counts: Floats) -> float:
    """Mean log loss, floored so that one hopeless row cannot decide a setting."""
    own = log_posterior[np.arange(len(truth)), truth]
    return -float(np.average(np.maximum(own, np.log(TUNING_FLOOR)), weights=counts))


def chi_square_tail(statistic: float, freedom: int) -> float:
    """Returns the chance that a chi-square variable is at least this large, or 1 if it has no degrees of freedom.

    This is the finite series of Abramowitz and Stegun, 26.4.4 and 26.4.5. It spares a fit the import of SciPy.
    """
    half = statistic / 2
    if not (half and freedom):
        return 1.0
    powers = np.arange(freedom % 2 / 2, freedom / 2).tolist()
    series = sum(math.exp(power * math.log(half) - half - math.lgamma(power + 1)) for power in powers)
    return series + freedom % 2 * math.erfc(math.sqrt(half))
