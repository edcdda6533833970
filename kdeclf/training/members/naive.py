"""A product of one-dimensional densities, each raised to a fitted power."""

from dataclasses import replace
from functools import partial

import numpy as np

from kdeclf.densities.bandwidth import rule_factor
from kdeclf.densities.naive import Frequencies, Naive, tempered
from kdeclf.densities.parzen import Parzen
from kdeclf.densities.rounded import Rounded
from kdeclf.messages import notices
from kdeclf.numerics.arrays import Floats
from kdeclf.training.calibration import calibrated_loss
from kdeclf.training.members.declaration import Built, Declaration, Trial
from kdeclf.training.plan.validation import Validation, deal, stratified
from kdeclf.training.pooling import fit_powers, pooled

WIDEST_SEARCH = 1000
MOST_TERMS = 2e6
"""Columns x queries x classes held at once."""
EQUAL_WEIGHT_PENALTIES = (3.0, 30.0)
FOLDS = 3


def _weighted_product(trial: Trial) -> Built:
    """The best of a few bandwidths, with cross-fitted scores."""
    validation, sample = trial.validation, trial.validation.sample
    scott = rule_factor("scott", sample.independent_rows / len(sample.classes), 1)
    levels, factors = Frequencies(float(sample.held.min())), (0.5, 1, 2) if sample.width <= WIDEST_SEARCH else (1,)
    choices = [Naive(tuple(levels if count else Parzen(scott * k) for count in sample.levels)) for k in factors]
    few = validation.thinned(most := max(200, int(MOST_TERMS / ((sample.width + 40) * len(sample.classes)))))

    def fitted(position: int) -> tuple[float, Naive, Floats, Floats]:
        notices.progress(trial.name, position, len(choices) + 1)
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


NAIVE_PRODUCT = Declaration("naive product", Naive(()), _weighted_product)
