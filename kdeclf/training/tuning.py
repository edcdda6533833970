"""This file chooses the settings that the user left unset, by the classifier's held-out log loss.

A query is a training row that is held out and scored to judge a fit, as in `Validation`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kdeclf.densities.base import Backend
from kdeclf.messages import notices
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.probability import bayes, tuning_loss
from kdeclf.training.calibration import calibrated_loss
from kdeclf.training.metric import Metrics
from kdeclf.training.validation import Validation, deal

MOST_QUERIES = 2000
SUBSAMPLED_QUERIES = 1250
SUBSAMPLED_SCORES = 60_000
FIRST_QUERIES = 300
"""A subsampled search makes its first, coarse pass on this many queries."""
Loss = Callable[[Floats, Validation], float]


def plain_loss(scores: Floats, validation: Validation) -> float:
    """Return the uncalibrated mean log loss of these log densities, whose shape is (queries, classes)."""
    return tuning_loss(bayes(scores, validation.sample.priors), validation.labels, validation.counts)


@dataclass(frozen=True)
class TuningLoss:
    """This says how settings are compared."""

    loss: Loss
    subsampled: bool = False
    """If this is set, the choice is narrowed on fewer queries first."""

    def queries(self, validation: Validation) -> Validation:
        most = min(max(SUBSAMPLED_QUERIES, len(validation) // 4), SUBSAMPLED_SCORES // len(validation.sample.classes))
        return validation.thinned(max(most, 100) if self.subsampled else MOST_QUERIES)


ALONE = TuningLoss(plain_loss)
"""A member that stands alone is judged by its probabilities as they are."""
BLENDED = TuningLoss(calibrated_loss, subsampled=True)
"""A member of a blend will be calibrated, so it is judged after calibration."""


def tune(
    backend: Backend,
    validation: Validation,
    criterion: TuningLoss = ALONE,
    stage: str = "tuning",
    metrics: Metrics | None = None,
) -> tuple[Backend, Floats]:
    """Return the candidate of least leave-one-out loss, and its held-out log densities, of shape (queries, classes)."""
    if metrics:
        every_metric = [*metrics.folds, metrics.mean]
        *folds, final = (
            backend.with_metric(metric.widths, metric.rotation).candidates(validation.sample) for metric in every_metric
        )
        return tune_by_fold(folds, final, validation, criterion, stage)
    thinned = criterion.queries(validation)

    def searched(variant: Backend) -> tuple[float, Backend]:
        grid = variant.candidates(validation.sample)
        index = _grid_search(len(grid), thinned, lambda index, queries: queries.scores(grid[index]), criterion, stage)
        must_compare = len(variants) > 1 and len(thinned)
        loss = criterion.loss(thinned.scores(grid[index]), thinned) if must_compare else 0.0
        return loss, grid[index]

    variants = backend.variants(validation.sample)
    best = min(map(searched, variants), key=lambda loss_and_settings: loss_and_settings[0])[1]
    return best, validation.held_out(best)


def tune_by_fold(
    grids: Sequence[Sequence[Backend]],
    final: Sequence[Backend],
    validation: Validation,
    criterion: TuningLoss,
    stage: str,
) -> tuple[Backend, Floats]:
    """Return the best of the `final` candidates, which lie in a learned space, and the queries' held-out scores.

    `grids` has the same candidates for each fold. A query is scored in the space that was learned without its fold.
    """

    def scores(index: int, queries: Validation) -> Floats:
        result = np.empty((len(queries), len(queries.sample.classes)))
        for share, grid in zip(deal(queries.fold_ids, len(grids)), grids, strict=True):
            result[share] = queries.take(share).leave_one_out(grid[index].fit)
        return result

    best = _grid_search(len(final), criterion.queries(validation), scores, criterion, stage)
    return final[best], scores(best, validation)


def tune_fields(
    start: Backend, ladders: Mapping[str, tuple[float, ...]], validation: Validation, stage: str
) -> tuple[Backend, Floats]:
    """Return the tuned settings, and the queries' held-out scores under them.

    Each entry of `ladders` names a setting and lists its values. The settings are tuned in turn, each by stepping to a
    neighbouring value while the loss falls.
    """
    best = start
    thinned = BLENDED.queries(validation)

    def settled(grid: list[Backend], at: int) -> Backend:
        return grid[_grid_search(len(grid), thinned, lambda i, queries: queries.held_out(grid[i]), BLENDED, stage, at)]

    for name, values in ladders.items():
        nearest = int(np.abs(np.subtract(values, getattr(best, name))).argmin())
        best = settled([replace(best, **{name: value}) for value in values], nearest)
    return best, validation.held_out(best)


def _grid_search(
    size: int,
    validation: Validation,
    scores: Callable[[int, Validation], Floats],
    criterion: TuningLoss,
    stage: str,
    start: int | None = None,
) -> int:
    """Return the position of the best of `size` settings, whose scores are given by `scores(position, queries)`.

    The search walks downhill from `start`. Without one, it tries every fourth setting and closes in. Of settings with
    equal losses, the middle one is safest.
    """
    if size == 1 or not len(validation):
        return size // 2 if start is None else start
    losses: dict[int, float] = {}
    coarse = sorted({*range(0, size, 4), size - 1})

    def best_after(tried: list[int], queries: Validation) -> int:
        for index in tried:
            if index not in losses and 0 <= index < size:
                notices.progress(stage, len(losses), len(coarse) + 4)
                losses[index] = round(criterion.loss(scores(index, queries), queries), 10)
        equals = sorted(index for index in losses if losses[index] == min(losses.values()))
        return equals[len(equals) // 2]

    if start is not None:
        while start != (best := best_after([start - 1, start, start + 1], validation)):
            start = best
        return best
    if not criterion.subsampled or size < 4 or len(validation) <= 2 * FIRST_QUERIES:
        best = best_after(coarse, validation)
        best = best_after([best - 2, best + 2], validation)
        return best_after([best - 1, best + 1], validation)
    best = best_after(coarse, validation.thinned(FIRST_QUERIES))
    before = -1
    losses.clear()
    while best != before:
        before = best
        best = best_after([best - 2, best, best + 2], validation)
    # The lowest point of the parabola through the best and its neighbours.
    below, above = (losses.get(best + step, losses[best]) - losses[best] for step in (-2, 2))
    return best + (round((below - above) / (below + above)) if below and above else 0)
