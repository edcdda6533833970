"""This file declares the boosted cells. Each query is scored by the product that never saw its fold.

A query is a training row that is held out and scored to judge a fit, as in `Validation`.
"""

from functools import partial

import numpy as np

from kdeclf.columns.schema import Schema
from kdeclf.densities.boxes.boosted import BoostedHistogram
from kdeclf.densities.sample import Sample
from kdeclf.rows.split import FOLDS
from kdeclf.training.members.costs import grids_cost
from kdeclf.training.members.declaration import Built, Declaration, Start, Trial
from kdeclf.training.validation import Validation, deal

MOST_CLASSES = 12
"""The member is not tried with more classes than this. Each box holds a number for each, and kernels do better."""
LONG = 15_000
"""From this many rows on, three folds are used: two thirds of the rows teach about as much as five sixths."""


def grown(most_folds: int, validation: Validation, rng: np.random.Generator) -> Start:
    """Return a start whose boosted histogram is learned in `most_folds` folds, or in three for a long table."""
    folds = most_folds if len(validation.sample) < LONG else 3
    return Start(BoostedHistogram(folds).learned(validation.sample, rng))


def _scored(trial: Trial) -> Built:
    """Return the settings as they were learned, and each query's held-out scores."""
    settings = trial.start.settings
    validation = trial.validation
    assert isinstance(settings, BoostedHistogram)
    scores = np.empty((len(validation), len(validation.sample.classes)))
    for fold, share in enumerate(deal(validation.fold_ids, settings.folds)):
        scores[share] = settings.log_ratios(validation.points[share], fold)
    return settings, scores


def _applies(schema: Schema, sample: Sample) -> bool:
    return len(sample.classes) <= MOST_CLASSES and len(sample) >= 100


BOOSTED_CELLS = Declaration(
    "boosted cells", partial(grown, FOLDS), _scored, cost=grids_cost, applies=_applies, prefers_odds=True
)
