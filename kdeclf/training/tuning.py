"""Choosing a backend's open settings by the classifier's held-out log loss."""

from collections.abc import Callable
from functools import cache

import numpy as np

from kdeclf.densities.base import Backend
from kdeclf.messages import notices
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.probability import bayes, tuning_loss
from kdeclf.training.metric import Metrics
from kdeclf.training.splitting import deal
from kdeclf.training.validation import Validation

MOST_QUERIES = 2000
Loss = Callable[[Floats, Validation], float]


def plain_loss(scores: Floats, validation: Validation) -> float:
    return tuning_loss(bayes(scores, validation.sample.priors), validation.labels, validation.counts)


def tune(
    backend: Backend, validation: Validation, loss: Loss = plain_loss, stage: str = "tuning"
) -> tuple[Backend, Floats]:
    """The candidate of least leave-one-out loss, and the queries' held-out scores under it."""
    few = validation.thinned(MOST_QUERIES)

    def searched(variant: Backend) -> tuple[float, Backend]:
        grid = variant.candidates(validation.sample)
        losses = cache(lambda index: loss(few.scores(grid[index]), few))
        index = _grid_search(len(grid), few, losses, stage)
        return losses(index) if len(variants) > 1 and len(few) else 0.0, grid[index]

    variants = backend.variants(validation.sample)
    best = min(map(searched, variants), key=lambda found: found[0])[1]
    return best, validation.held_out(best)


def tune_with_metrics(
    backend: Backend, metrics: Metrics, validation: Validation, loss: Loss = plain_loss, stage: str = "tuning"
) -> tuple[Backend, Floats]:
    """As `tune`, with each query scored under the metric that was learned without it."""
    *grids, final = [
        backend.with_metric(m.widths, m.rotation).candidates(validation.sample) for m in [*metrics.folds, metrics.mean]
    ]

    def scores(index: int, queries: Validation) -> Floats:
        result = np.empty((len(queries), len(queries.sample.classes)))
        for share, grid in zip(deal(queries.fold_ids, len(grids)), grids, strict=True):
            result[share] = queries.take(share).leave_one_out(grid[index].fit)
        return result

    few = validation.thinned(MOST_QUERIES)
    best = _grid_search(len(final), few, lambda index: loss(scores(index, few), few), stage)
    return final[best], scores(best, validation)


def _grid_search(size: int, validation: Validation, loss: Callable[[int], float], stage: str) -> int:
    """Try every fourth setting, then close in on the best. Of equals, the middle one is safest."""
    if size == 1 or not len(validation):
        return size // 2
    losses: dict[int, float] = {}
    coarse = sorted({*range(0, size, 4), size - 1})

    def best_after(tried: list[int]) -> int:
        for index in tried:
            if index not in losses and 0 <= index < size:
                notices.progress(stage, len(losses), len(coarse) + 4)
                losses[index] = round(loss(index), 10)
        equals = sorted(index for index in losses if losses[index] == min(losses.values()))
        return equals[len(equals) // 2]

    best = best_after(coarse)
    best = best_after([best - 2, best + 2])
    return best_after([best - 1, best + 1])
