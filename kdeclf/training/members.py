"""Tuning the kinds of blend member that have more than one setting."""

from dataclasses import replace
from functools import cache, partial
from typing import TypeVar

import numpy as np

from kdeclf.densities.base import Backend
from kdeclf.densities.naive import Naive, tempered
from kdeclf.densities.parzen import Parzen
from kdeclf.densities.rounded import Rounded
from kdeclf.messages import notices
from kdeclf.numerics.arrays import Floats
from kdeclf.training.calibration import calibrated_loss
from kdeclf.training.pooling import fit_powers, pooled
from kdeclf.training.splitting import deal, stratified
from kdeclf.training.tuning import BLENDED
from kdeclf.training.validation import Validation

Settings = TypeVar("Settings", bound=Backend)
MOST_TERMS = 2e6
"""Columns x queries x classes held at once."""
EQUAL_WEIGHT_PENALTIES = (3.0, 30.0)
FOLDS = 4


def coordinate_search(
    start: Settings, choices: dict[str, tuple[float, ...]], validation: Validation, stage: str
) -> tuple[Settings, Floats]:
    """Settle one field at a time, in the order given, by walking down its ladder of values from where it stands."""
    best, few = start, BLENDED.queries(validation)
    for done, (name, values) in enumerate(choices.items()):
        notices.progress(stage, done, len(choices))
        tried = [replace(best, **{name: value}) for value in values]
        at = min(range(len(values)), key=lambda i: abs(values[i] - getattr(best, name)))
        loss = cache(lambda i, tried=tried: calibrated_loss(few.held_out(tried[i]), few))
        while at != (lowest := min(range(max(at - 1, 0), min(at + 2, len(values))), key=loss)):
            at = lowest
        best = tried[at]
    return best, validation.held_out(best)


def weighted_product(choices: list[Naive], validation: Validation, stage: str) -> tuple[Naive, Floats]:
    """The best of these products with a power fitted for each column, and cross-fitted scores."""
    sample = validation.sample
    few = validation.thinned(
        most := max(200, int(MOST_TERMS / (sample.width * len(sample.classes) + 40 * len(sample.classes))))
    )

    def fitted(position: int) -> tuple[float, Naive, Floats, Floats]:
        notices.progress(stage, position, len(choices) + 1)
        terms = _terms(choices[position], few)
        powers, _, loss = fit_powers(terms, few, EQUAL_WEIGHT_PENALTIES[-1])
        return loss, choices[position], terms, powers

    _, product, terms, start = min(map(fitted, range(len(choices))), key=lambda result: result[0])

    def cross_fitted(penalty: float) -> tuple[Floats, Floats]:
        scores, powers = np.empty(terms.shape[1:]), []
        for out in deal(few.fold_ids, FOLDS):
            rest = np.setdiff1d(np.arange(len(few)), out)
            # Starting from the powers fitted to all the queries would leak them into the fold.
            powers.append(fit_powers(terms[:, rest], few.take(rest), penalty, np.full(len(start), start.mean()))[0])
            scores[out] = pooled(terms[:, out], powers[-1])
        return scores, np.mean(powers, axis=0)

    some, powers = min(map(cross_fitted, EQUAL_WEIGHT_PENALTIES), key=lambda result: calibrated_loss(result[0], few))
    product, used = replace(product, powers=powers), np.zeros(len(validation), bool)
    used[stratified(validation.labels, most, None)[0]] = True
    scores = np.empty((len(validation), len(sample.classes)))
    scores[used] = some
    if not used.all():
        rest = validation.take(~used)
        scores[~used] = sum(power * _term(product, rest, column) for column, power in enumerate(powers))
    return product, scores


def _terms(product: Naive, validation: Validation) -> Floats:
    return np.array([_term(product, validation, column) for column in range(validation.sample.width)])


def _term(product: Naive, validation: Validation, column: int) -> Floats:
    part, alone = product.parts[column], validation.columns(np.array([column]))
    fit = partial(Rounded, part) if isinstance(part, Parzen) else part.fit
    return tempered(alone.leave_one_out(fit), validation.sample.priors)
