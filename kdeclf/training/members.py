"""Tuning the kinds of blend member that have more than one setting."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from kdeclf.densities.base import Backend
from kdeclf.densities.naive import Naive, tempered
from kdeclf.messages import notices
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.threads import map_pieces
from kdeclf.training.calibration import calibrated_loss
from kdeclf.training.pooling import fit_powers, pooled
from kdeclf.training.splitting import deal, stratified
from kdeclf.training.tuning import MOST_QUERIES
from kdeclf.training.validation import Validation

Settings = TypeVar("Settings", bound=Backend)
MOST_TERMS = 4e6
"""Columns x queries x classes held at once."""
EQUAL_WEIGHT_PENALTIES = (3.0, 30.0)
FOLDS = 4


def coordinate_search(
    start: Settings, choices: dict[str, tuple[float, ...]], validation: Validation, stage: str
) -> tuple[Settings, Floats]:
    """Settle one field at a time, in the order given, by calibrated held-out loss."""
    best, few = start, validation.thinned(MOST_QUERIES)
    for done, (name, values) in enumerate(choices.items()):
        notices.progress(stage, done, len(choices))
        tried = [replace(best, **{name: value}) for value in values]
        best = min(tried, key=lambda settings: calibrated_loss(few.held_out(settings), few))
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
        scores[~used] = validation.take(~used).leave_one_out(product.fit)
    return product, scores


def _terms(product: Naive, validation: Validation) -> Floats:
    def term(column: int) -> Floats:
        alone = validation.columns(np.array([column]))
        return tempered(alone.leave_one_out(product.parts[column].fit), validation.sample.priors)

    return np.array(map_pieces(term, range(validation.sample.width)))
