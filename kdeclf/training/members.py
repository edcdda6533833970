"""Tuning the kinds of blend member that have more than one setting."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from kdeclf import notices
from kdeclf.arrays import Floats
from kdeclf.densities.base import Backend
from kdeclf.densities.naive import Naive, tempered
from kdeclf.parallel import map_pieces
from kdeclf.training.calibration import calibrated_loss
from kdeclf.training.pooling import fit_powers, pooled
from kdeclf.training.trial import Trial
from kdeclf.training.tuning import MOST_QUERIES

Settings = TypeVar("Settings", bound=Backend)
MOST_TERMS = 4e6
"""Columns x probes x classes held at once."""
LIKENESSES = (3.0, 30.0)
FOLDS = 4


def coordinate_search(
    start: Settings, choices: dict[str, tuple[float, ...]], trial: Trial, stage: str
) -> tuple[Settings, Floats]:
    """Settle one field at a time, in the order given, by calibrated held-out loss."""
    best, few = start, trial.thinned(MOST_QUERIES)
    for done, (name, values) in enumerate(choices.items()):
        notices.progress(stage, done, len(choices))
        tried = [replace(best, **{name: value}) for value in values]
        best = min(tried, key=lambda settings: calibrated_loss(few.held_out(settings), few))
    return best, trial.held_out(best)


def weighted_product(choices: list[Naive], trial: Trial, stage: str) -> tuple[Naive, Floats]:
    """The best of these products with a power fitted for each column, and cross-fitted scores."""
    sample = trial.sample
    few = trial.thinned(max(200, int(MOST_TERMS / (sample.width * len(sample.classes) + 40 * len(sample.classes)))))

    def fitted(position: int) -> tuple[float, Naive, Floats, Floats]:
        notices.progress(stage, position, len(choices) + 1)
        terms = _terms(choices[position], few)
        powers, _, loss = fit_powers(terms, few, LIKENESSES[-1])
        return loss, choices[position], terms, powers

    _, product, terms, start = min(map(fitted, range(len(choices))), key=lambda result: result[0])

    def cross_fitted(likeness: float) -> tuple[Floats, Floats]:
        scores, powers = np.empty(terms.shape[1:]), []
        for fold in range(FOLDS):
            out = few.turns % FOLDS == fold
            # Starting from the powers fitted to all the probes would leak them into the fold.
            powers.append(fit_powers(terms[:, ~out], few.probes(~out), likeness, np.full(len(start), start.mean()))[0])
            scores[out] = pooled(terms[:, out], powers[-1])
        return scores, np.mean(powers, axis=0)

    some, powers = min(map(cross_fitted, LIKENESSES), key=lambda result: calibrated_loss(result[0], few))
    product, used = replace(product, powers=powers), np.isin(trial.turns, few.turns)
    scores = np.empty((len(trial), len(sample.classes)))
    scores[used] = some
    if not used.all():
        scores[~used] = trial.probes(~used).score(product.fit(sample))
    return product, scores


def _terms(product: Naive, trial: Trial) -> Floats:
    def term(column: int) -> Floats:
        alone = trial.columns(np.array([column]))
        return tempered(alone.score(product.parts[column].fit(alone.sample)), trial.sample.priors)

    return np.array(map_pieces(term, range(trial.sample.width)))
