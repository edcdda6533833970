"""This file declares the Parzen members, under a learned metric or one shared width, and the learned cells."""

import numpy as np

from kdeclf.densities.boxes.histogram import LearnedHistogram
from kdeclf.densities.parzen import StudentParzen
from kdeclf.sums.kernels import Student
from kdeclf.training.members.costs import pair_cost, walk_cost
from kdeclf.training.members.declaration import Built, Declaration, Start, Trial
from kdeclf.training.metric import learn_metrics
from kdeclf.training.tuning import BLENDED, tune
from kdeclf.training.validation import Validation


def _metric(validation: Validation, rng: np.random.Generator) -> Start:
    return Start(StudentParzen(), learn_metrics(validation, Student(8), rng))


def _cells(validation: Validation, rng: np.random.Generator) -> Start:
    return Start(LearnedHistogram("rows").learned(validation.sample, rng))


def tuned(trial: Trial) -> Built:
    """Return the best of the starting settings' candidates, with its held-out scores."""
    return tune(trial.start.settings, trial.validation, BLENDED, trial.name, trial.start.metrics)


LEARNED_METRIC = Declaration("learned metric", _metric, tuned, cost=pair_cost, prefers_odds=True)
LEARNED_CELLS = Declaration("learned cells", _cells, tuned, cost=walk_cost)
# Where rows are too few to learn a metric, equal widths do better.
SHARED_WIDTH = Declaration("shared width", StudentParzen(kernel="student-16"), tuned, cost=pair_cost, doubtful=True)
