"""Gaussians whose covariance is the pooled one or each class's own."""

from kdeclf.densities.base import Backend
from kdeclf.densities.contracted import ContractedKDE
from kdeclf.densities.embedding import owners
from kdeclf.densities.sample import Sample
from kdeclf.training.members.costs import kernels_cost
from kdeclf.training.members.declaration import Built, Declaration, Trial
from kdeclf.training.tuning import tune_fields

WIDEST = 400
MANY_CLASSES = 100
MOST_CELLS = 300_000
DIAGONAL_SHARES = (2**-9, 2**-5, 0.125, 0.375, 0.75)


def _pooled(trial: Trial) -> Built:
    if len(owners(trial.validation.sample.levels)) > WIDEST:
        return tune_fields(ContractedKDE(covariance="diagonal"), {}, trial.validation, trial.name)
    return tune_fields(trial.start.settings, {"diagonal_share": DIAGONAL_SHARES}, trial.validation, trial.name)


def _own(trial: Trial) -> Built | None:
    sample = trial.validation.sample
    width, classes = len(owners(sample.levels)), len(sample.classes)
    if width > WIDEST or width**2 * classes > MOST_CELLS or classes > max(MANY_CLASSES, len(sample) / 20):
        return None
    choices = {"own_share": (1.0, 0.9, 0.6), "diagonal_share": DIAGONAL_SHARES, "factor": (1.0, 0.8, 0.55, 0.3)}
    return tune_fields(trial.start.settings, choices, trial.validation, trial.name)


def _cost(settings: Backend, sample: Sample) -> float:
    """At a factor of one, a class is a single normal. Each distinct covariance whitens the row anew."""
    assert isinstance(settings, ContractedKDE)
    kernels = len(sample.classes) if settings.factor == 1 else len(sample)
    covariances = len(sample.classes) if settings.own_share else 1
    return covariances * kernels_cost(kernels // covariances, len(owners(sample.levels)))


POOLED = Declaration("pooled covariance", ContractedKDE(), _pooled, cost=_cost)
# Ranks tame skew and wild values, but only the standard scale keeps linear relations between columns exact.
OWN_UNRANKED = Declaration("class covariance (unranked)", POOLED, _own, scale="standard", cost=_cost, doubtful=True)
