"""This file declares the Gaussian members, whose covariance is the pooled one or each class's own."""

from kdeclf.densities.base import Backend
from kdeclf.densities.contracted import ContractedKDE
from kdeclf.densities.embedding import owners
from kdeclf.densities.sample import Sample
from kdeclf.training.members.costs import kernels_cost
from kdeclf.training.members.declaration import Built, Declaration, Trial
from kdeclf.training.tuning import tune_fields

WIDEST = 400
"""A full covariance matrix is estimated for at most this many coordinates."""
MANY_CLASSES = 100
"""With more classes than this, they need 20 rows each on average to get covariances of their own."""
MOST_CELLS = 300_000
"""The classes' own covariance matrices may have this many entries in all."""
DIAGONAL_SHARES = (2**-9, 2**-5, 0.125, 0.375, 0.75)


def _pooled(trial: Trial) -> Built:
    """Return the tuned Gaussians with one covariance for all classes, which is diagonal in a very wide table."""
    if len(owners(trial.validation.sample.levels)) > WIDEST:
        return tune_fields(ContractedKDE(covariance="diagonal"), {}, trial.validation, trial.name)
    return tune_fields(trial.start.settings, {"diagonal_share": DIAGONAL_SHARES}, trial.validation, trial.name)


def _own(trial: Trial) -> Built | None:
    """Return the tuned Gaussians with a covariance for each class, or None if the table is too large for that."""
    sample = trial.validation.sample
    width = len(owners(sample.levels))
    classes = len(sample.classes)
    if width > WIDEST or width**2 * classes > MOST_CELLS or classes > max(MANY_CLASSES, len(sample) / 20):
        return None
    choices = {"own_share": (1.0, 0.9, 0.6), "diagonal_share": DIAGONAL_SHARES, "factor": (1.0, 0.8, 0.55, 0.3)}
    return tune_fields(trial.start.settings, choices, trial.validation, trial.name)


def _cost(settings: Backend, sample: Sample) -> float:
    """Return the nanoseconds that scoring a row takes.

    At a factor of one, a class is a single normal. Each distinct covariance whitens the row anew.
    """
    assert isinstance(settings, ContractedKDE)
    kernels = len(sample.classes) if settings.factor == 1 else len(sample)
    covariances = len(sample.classes) if settings.own_share else 1
    return covariances * kernels_cost(kernels // covariances, len(owners(sample.levels)))


POOLED = Declaration("pooled covariance", ContractedKDE(), _pooled, cost=_cost, prefers_odds=True)
# Ranks tame skew and wild values, but only the standard scale keeps linear relations between columns exact.
OWN_UNRANKED = Declaration("class covariance (unranked)", POOLED, _own, scale="standard", cost=_cost, doubtful=True)
