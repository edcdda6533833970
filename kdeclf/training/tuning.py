"""Choosing a backend's open settings by the classifier's held-out log loss."""

from collections.abc import Callable

import numpy as np

from kdeclf import notices
from kdeclf.arrays import Floats
from kdeclf.densities.base import Backend
from kdeclf.probability import bayes, tuning_loss
from kdeclf.training.metric import Metrics
from kdeclf.training.trial import Trial

MOST_QUERIES = 2000
Loss = Callable[[Floats, Trial], float]


def plain_loss(scores: Floats, trial: Trial) -> float:
    return tuning_loss(bayes(scores, trial.sample.priors), trial.labels, trial.counts)


def tune(backend: Backend, trial: Trial, loss: Loss = plain_loss, stage: str = "tuning") -> tuple[Backend, Floats]:
    """The candidate of least leave-one-out loss, and the probes' held-out scores under it."""
    ladder, few = backend.candidates(trial.sample), trial.thinned(MOST_QUERIES)
    best = ladder[_best_rung(len(ladder), few, lambda rung: loss(few.score(ladder[rung].fit(few.sample)), few), stage)]
    return best, trial.held_out(best)


def tune_with_metrics(
    backend: Backend, metrics: Metrics, trial: Trial, loss: Loss = plain_loss, stage: str = "tuning"
) -> tuple[Backend, Floats]:
    """As `tune`, with each probe scored under the metric that was learned without it."""
    *ladders, final = [
        backend.with_metric(m.widths, m.rotation).candidates(trial.sample) for m in [*metrics.folds, metrics.mean]
    ]

    def scores(rung: int, probes: Trial) -> Floats:
        result = np.empty((len(probes), len(probes.sample.classes)))
        for fold, ladder in enumerate(ladders):
            share = probes.turns % len(ladders) == fold
            result[share] = probes.probes(share).score(ladder[rung].fit(probes.sample))
        return result

    few = trial.thinned(MOST_QUERIES)
    best = _best_rung(len(final), few, lambda rung: loss(scores(rung, few), few), stage)
    return final[best], scores(best, trial)


def _best_rung(rungs: int, trial: Trial, loss: Callable[[int], float], stage: str) -> int:
    """Try every fourth rung, then close in on the best. Of equals, the middle one is safest."""
    if rungs == 1 or not len(trial):
        return rungs // 2
    losses: dict[int, float] = {}
    coarse = sorted({*range(0, rungs, 4), rungs - 1})

    def best_after(tried: list[int]) -> int:
        for rung in tried:
            if rung not in losses and 0 <= rung < rungs:
                notices.progress(stage, len(losses), len(coarse) + 4)
                losses[rung] = round(loss(rung), 10)
        equals = sorted(rung for rung in losses if losses[rung] == min(losses.values()))
        return equals[len(equals) // 2]

    best = best_after(coarse)
    best = best_after([best - 2, best + 2])
    return best_after([best - 1, best + 1])
