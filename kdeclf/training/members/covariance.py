"""Gaussians whose covariance is the pooled one or each class's own."""

from dataclasses import replace
from functools import cache

from kdeclf.densities.base import Backend
from kdeclf.densities.contracted import ContractedKDE
from kdeclf.densities.embedding import owners
from kdeclf.densities.sample import Sample
from kdeclf.messages import notices
from kdeclf.training.calibration import calibrated_loss
from kdeclf.training.members.declaration import Built, Declaration, Trial, pair_cost
from kdeclf.training.tuning import BLENDED

WIDEST = 400
MANY_CLASSES = 100
MOST_CELLS = 300_000
DIAGONAL_SHARES = (2**-9, 2**-5, 0.125, 0.375, 0.75)


def _pooled(trial: Trial) -> Built:
    if len(owners(trial.validation.sample.levels)) > WIDEST:
        return coordinate_search(ContractedKDE(covariance="diagonal"), {}, trial)
    return coordinate_search(trial.start.settings, {"diagonal_share": DIAGONAL_SHARES}, trial)


def _own(trial: Trial) -> Built | None:
    sample = trial.validation.sample
    width, classes = len(owners(sample.levels)), len(sample.classes)
    if width > WIDEST or width**2 * classes > MOST_CELLS or classes > max(MANY_CLASSES, len(sample) / 20):
        return None
    choices = {"own_share": (1.0, 0.9, 0.6), "diagonal_share": DIAGONAL_SHARES, "factor": (1.0, 0.8, 0.55, 0.3)}
    return coordinate_search(trial.start.settings, choices, trial)


def _cost(settings: Backend, sample: Sample) -> float:
    """At a factor of one, a class is a single normal."""
    return pair_cost(settings, sample) * (settings.describe()["factor"] != 1)


def coordinate_search(start: Backend, choices: dict[str, tuple[float, ...]], trial: Trial) -> Built:
    """Settle one field at a time, in the order given, by walking down its ladder of values from where it stands."""
    best, few = start, BLENDED.queries(trial.validation)
    for done, (name, values) in enumerate(choices.items()):
        notices.progress(trial.name, done, len(choices))
        tried = [replace(best, **{name: value}) for value in values]
        at = min(range(len(values)), key=lambda i: abs(values[i] - getattr(best, name)))
        loss = cache(lambda i, tried=tried: calibrated_loss(few.held_out(tried[i]), few))
        while at != (lowest := min(range(max(at - 1, 0), min(at + 2, len(values))), key=loss)):
            at = lowest
        best = tried[at]
    return best, trial.validation.held_out(best)


POOLED = Declaration("pooled covariance", ContractedKDE(), _pooled)
OWN = Declaration("class covariance", POOLED, _own, cost=_cost)
# Ranks tame skew, but only the standard scale keeps linear relations between columns exact.
POOLED_UNRANKED = replace(POOLED, name="pooled covariance (unranked)", scale="standard")
OWN_UNRANKED = replace(OWN, name="class covariance (unranked)", start=POOLED_UNRANKED, scale="standard")
