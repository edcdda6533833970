"""This file learns a width for each column, and then a rotation, by descent on the leave-one-out log loss.

The loss is summed over rows while the penalties stay fixed, so they bind hard on a small or wide table
and let go as rows per feature grow. Metrics are learned in folds and averaged: that steadies them, and
leaves every query a metric that it had no part in.

A query is a training row that is held out and scored to judge a fit, as in `Validation`.
"""

from dataclasses import dataclass

import numpy as np

from kdeclf.densities.embedding import owners
from kdeclf.densities.sample import Sample
from kdeclf.messages import notices
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.optimiser import minimise
from kdeclf.numerics.threads import map_pieces
from kdeclf.rows.split import stratified
from kdeclf.sums.kernels import Kernel
from kdeclf.training.gradient import MetricLoss, WideLoss, metric_loss
from kdeclf.training.validation import Validation

FOLDS = 3
STEPS = 20
ROUGH_QUERIES = 400
ROUGH_STEPS = 10
FINE_STEPS = 7
ROTATION_STEPS = 8
WIDTH_PENALTY = 1.0
ROTATION_PENALTY = 30.0
WIDEST_ROTATION = 300
"""With more embedded coordinates than this, no rotation is learned."""
MOST_ROWS = 6000
WORK = 1.3e9
"""This is the budget for one step of descent over all folds, in pairs of rows times (coordinates + 40)."""


@dataclass(frozen=True)
class Metric:
    """A metric is a width for each column, and perhaps a rotation of the embedded coordinates."""

    widths: Floats
    rotation: Floats | None

    def whitening(self, sample: Sample) -> Floats:
        """Return the linear map of the embedded coordinates, or only its diagonal if there is no rotation."""
        inverse = 1 / self.widths[owners(sample.levels)]
        return inverse if self.rotation is None else inverse[:, None] * self.rotation


@dataclass(frozen=True)
class Metrics:
    """This holds the metric of each fold, and their mean."""

    folds: list[Metric]
    """Fold i was learned without the queries of fold i."""
    mean: Metric


def learn_metrics(validation: Validation, kernel: Kernel, rng: np.random.Generator, work: float = WORK) -> Metrics:
    """Return the metrics that are learned without each fold's queries, and their mean."""
    sample = validation.sample
    fold_count = 2 if len(sample) > MOST_ROWS else FOLDS
    rests = validation.rests_to_learn_on(fold_count, MOST_ROWS)
    notices.progress("learning the metric", 0, None)
    work = work / len(rests) ** 0.5
    rests_and_rngs = zip(rests, rng.spawn(len(rests)), strict=True)
    folds = map_pieces(lambda fold: _learn(fold[0], kernel, fold[1], work), rests_and_rngs)
    widths = 1 / np.mean([1 / fold.widths for fold in folds], axis=0)
    if folds[0].rotation is None:
        return Metrics(folds, Metric(widths, None))
    whitening = np.mean([fold.whitening(sample) for fold in folds], axis=0)
    return Metrics(folds, Metric(widths, whitening * widths[owners(sample.levels), None]))


def _learn(sample: Sample, kernel: Kernel, rng: np.random.Generator, work: float) -> Metric:
    owner = owners(sample.levels)
    pairs = work / (len(owner) + 40)
    rows, stands_for = stratified(sample.labels, min(MOST_ROWS, int(1.3 * pairs**0.5)), rng)
    drawn = sample.rows(rows).reweighted(stands_for)
    validation = Validation.of(drawn, rng, int(pairs / len(drawn)))
    loss = metric_loss(validation, kernel)
    log_inverses = np.full(sample.width, np.log(min(2.0, 4 / sample.width**0.5)) if len(validation) else 0.0)
    if len(validation) >= 2 * ROUGH_QUERIES:
        rough = metric_loss(validation.thinned(max(ROUGH_QUERIES, len(validation) // 4)), kernel)
        log_inverses = _log_inverse_widths(rough, sample, log_inverses, ROUGH_STEPS)
        log_inverses = _log_inverse_widths(loss, sample, log_inverses, FINE_STEPS)
    elif len(validation):
        log_inverses = _log_inverse_widths(loss, sample, log_inverses, STEPS)
    inverse = np.exp(log_inverses)
    if isinstance(loss, WideLoss) or len(owner) > WIDEST_ROTATION:
        return Metric(1 / inverse, None)
    return Metric(1 / inverse, _rotation(loss, inverse[owner]) if len(validation) else np.eye(len(owner)))


def _log_inverse_widths(loss: MetricLoss | WideLoss, sample: Sample, start: Floats, steps: int) -> Floats:
    """Return log(1 / width) for each column, after descent with a penalty on widths that differ."""
    width = sample.width

    def objective(logs: Floats) -> tuple[float, Floats]:
        value, gradient = loss.by_column(np.exp(logs))
        uneven = logs - logs.mean()
        mean = float(logs.mean())
        value += WIDTH_PENALTY * float(uneven @ uneven) / 2 + mean**2 / 20
        return value, gradient * np.exp(logs) + WIDTH_PENALTY * uneven + mean / (10 * width)

    return minimise(objective, start, steps, 1e-4, [(-7, 4)] * width)[0]


def _rotation(loss: MetricLoss, inverse: Floats) -> Floats:
    """Return the matrix near the identity that lowers the loss most. It need not be orthogonal."""
    identity = np.eye(len(inverse))
    scale = ROTATION_PENALTY**-0.5

    def objective(change: Floats) -> tuple[float, Floats]:
        value, gradient = loss(inverse[:, None] * (identity + scale * change.reshape(identity.shape)))
        return value + float(change @ change) / 2, scale * (inverse[:, None] * gradient).ravel() + change

    change = minimise(objective, np.zeros(identity.size), ROTATION_STEPS, 1e-4)[0]
    return np.asarray(identity + scale * change.reshape(identity.shape))
