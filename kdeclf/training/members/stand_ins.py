"""This file declares cheaper forms of the slowest members.

Each takes its member's place where held-out rows show that little is lost.

A query is a training row that is held out and scored to judge a fit, as in `Validation`.
"""

import math

import numpy as np

from kdeclf.densities.base import Backend
from kdeclf.densities.boxes.growing import Bags
from kdeclf.densities.boxes.histogram import LearnedHistogram
from kdeclf.densities.condensed import CondensedParzen
from kdeclf.densities.embedding import owners
from kdeclf.densities.known_cells import KnownCells
from kdeclf.densities.parzen import Parzen
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.threads import map_pieces
from kdeclf.rows.split import FOLDS
from kdeclf.training.members.costs import kernels_cost
from kdeclf.training.members.declaration import FEW_ROWS, Built, Declaration, Trial
from kdeclf.training.members.kernels import LEARNED_CELLS, LEARNED_METRIC
from kdeclf.training.metric import Metric

FEWEST_ROWS = 2000
MOST_CENTRES = 800
ROWS_A_CENTRE = 6
CENTRES_A_CLASS = 25
"""With fewer centres than this for each class on average, the clusters are too coarse to be worth trying."""
THINNING = 3
"""The member "fewer learned cells" keeps one in this many partitions."""


def _condensed(trial: Trial) -> Built | None:
    """Return the learned metric's density over clusters with its held-out scores, or None if it is not worth trying.

    Each query is scored against clusters, and under a metric, that its fold had no part in.
    """
    tuned = trial.start.settings
    metrics = trial.start.metrics
    validation = trial.validation
    assert isinstance(tuned, Parzen) and metrics
    classes = len(validation.sample.classes)
    centres = min(MOST_CENTRES, len(validation.sample) // ROWS_A_CENTRE)
    if tuned.rotation is None or len(validation.sample) < FEWEST_ROWS or centres < CENTRES_A_CLASS * classes:
        return None
    folds = list(validation.folds(FOLDS))
    if any(len(np.unique(rest.labels)) < classes for _, rest in folds):
        return None

    def under(metric: Metric) -> CondensedParzen:
        return CondensedParzen(tuned.bandwidth, tuned.kernel, metric.widths, metric.rotation, centres)

    def scored(fold: int) -> Floats:
        share, rest = folds[fold]
        density = under(metrics.folds[fold % len(metrics.folds)]).fit(rest)
        return KnownCells(density).at(validation.points[share])[1]

    scores = np.empty((len(validation), classes))
    for (share, _), fold_scores in zip(folds, map_pieces(scored, range(FOLDS)), strict=True):
        scores[share] = fold_scores
    return under(metrics.mean), scores


def _condensed_cost(settings: Backend, sample: Sample) -> float:
    assert isinstance(settings, CondensedParzen)
    return kernels_cost(settings.centres, len(owners(sample.levels)))


def _fewer_cells(trial: Trial) -> Built | None:
    """Return the first third of the partitions with held-out scores, or None if there are too few rows or partitions.

    Only the share u of the partitions never saw a query, so held-out scores are noisier than a new row's, and would
    overstate what thinning loses. The noise falls as one over the number of partitions. So the true loss is that of the
    held-out scores under 1 / (1 + u (THINNING - 1)) of them.
    """
    tuned = trial.start.settings
    assert isinstance(tuned, LearnedHistogram)
    rounds = tuned.count // tuned.period
    if len(trial.validation.sample) < FEW_ROWS or rounds < THINNING:
        return None
    unseen = 1 - Bags(tuned.period, tuned.seed).share
    kept = tuned.first(tuned.period * math.ceil(rounds / THINNING))
    judged = tuned.first(tuned.period * math.ceil(rounds / (1 + unseen * (THINNING - 1))))
    if len(np.unique(kept.partitions.labels)) < len(trial.validation.sample.classes):
        return None
    return kept, trial.validation.held_out(judged)


CONDENSED_METRIC = Declaration(
    "condensed learned metric", LEARNED_METRIC, _condensed, cost=_condensed_cost, prefers_odds=True, stands_in=True
)
FEWER_CELLS = Declaration("fewer learned cells", LEARNED_CELLS, _fewer_cells, cost=LEARNED_CELLS.cost, stands_in=True)
