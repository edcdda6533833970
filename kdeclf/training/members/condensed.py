"""The learned metric with its kernels on clusters of rows. It takes that member's place where little is lost."""

import numpy as np

from kdeclf.densities.base import Backend
from kdeclf.densities.condensed import CondensedParzen
from kdeclf.densities.embedding import owners
from kdeclf.densities.known_cells import KnownCells
from kdeclf.densities.parzen import Parzen
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.threads import map_pieces
from kdeclf.rows.split import FOLDS
from kdeclf.training.members.costs import kernels_cost
from kdeclf.training.members.declaration import Built, Declaration, Trial
from kdeclf.training.members.kernels import LEARNED_METRIC
from kdeclf.training.metric import Metric

FEWEST_ROWS = 2000
MOST_CENTRES = 800
ROWS_A_CENTRE = 6
CENTRES_A_CLASS = 25
"""With fewer for each class on average, the clusters are too coarse to be worth trying."""


def _condensed(trial: Trial) -> Built | None:
    """Each query is scored against clusters, and under a metric, that its fold had no part in."""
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
    for (share, _), found in zip(folds, map_pieces(scored, range(FOLDS)), strict=True):
        scores[share] = found
    return under(metrics.mean), scores


def _cost(settings: Backend, sample: Sample) -> float:
    assert isinstance(settings, CondensedParzen)
    return kernels_cost(settings.centres, len(owners(sample.levels)))


CONDENSED_METRIC = Declaration("condensed metric", LEARNED_METRIC, _condensed, cost=_cost, stands_in=True)
