"""Holding rows out as later rows will be: in whole stretches of time, and with the past alone to train on."""

from dataclasses import dataclass, field, replace

import numpy as np

from kdeclf.columns.arrival import FEWEST_TIMES
from kdeclf.columns.dataset import Dataset
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.scaling import quantiles
from kdeclf.training.plan.folds import confined_classes
from kdeclf.training.plan.units import STRETCHES, first_times, stretches
from kdeclf.training.plan.validation import stratified

FEWEST_ROWS, FEWEST_DAYS = 150, 7
"""A smaller table or a shorter period says too little of later rows."""
LEAST_PAST = 1 / 3
"""Of the rows, for the last fold. There are fewer where the groups all run through the whole period."""
LATE = 0.1
"""A class began late if the first third of the rows holds under this share of its own."""


@dataclass(frozen=True)
class Fold:
    """Each row's weight in training and in the test."""

    trained: Floats
    tested: Floats
    period: dict[str, object] = field(default_factory=dict)
    """Where the test is a stretch of time, its ends and the rows before it."""


def forward_folds(data: Dataset, count: int) -> list[Fold]:
    """Each tests a stretch on all that came before it. They are fewer than `count` if the times are too few."""
    times, clock, gap = np.asarray(data.structure.times), data.structure.clock, data.structure.gap
    assert clock is not None
    stretch, folds = stretches(data, first_times(data), count + 1), []
    for number in range(1, stretch.max() + 1):
        tested = stretch == number
        first, last = float(times[tested].min()), float(times[tested].max())
        # A group that began earlier may have later rows, which are the future too. A row just at the gap's edge
        # is out, however it rounds.
        trained = data.counts * (times < (first - gap - 4 * np.spacing(abs(first) + gap) if gap else first))
        period = {"from": clock.spelled(first), "to": clock.spelled(last), "training_rows": round(float(trained.sum()))}
        folds.append(Fold(trained, data.counts * tested, dict(period)))
    return folds


def shows_the_future(data: Dataset, folds: list[Fold]) -> bool:
    """Whether the period is long enough for these folds to tell anything of a later one."""
    times = np.unique(np.asarray(data.structure.times))
    brief = "time" in data.structure.found and np.ptp(times) < FEWEST_DAYS
    if brief or len(times) < FEWEST_TIMES or len(np.unique(np.asarray(data.structure.cells))) < FEWEST_ROWS:
        return False
    return bool(folds) and folds[-1].trained.sum() >= LEAST_PAST * data.counts.sum()


def with_late_classes_spread(data: Dataset) -> Dataset:
    """A class that began late or came in one burst cannot be both learned and tested, so its rows are spread out."""
    times = np.asarray(data.structure.times)
    early, spread = times <= quantiles(times, data.counts, np.array([1 / 3]))[0], times.copy()
    late = np.bincount(data.labels, data.counts * early) < LATE * data.priors * data.counts.sum()
    for label in np.flatnonzero(late | confined_classes(data, stretches(data, times, STRETCHES))[0]):
        own = data.labels == label
        ranks = np.lexsort([np.asarray(data.structure.cells)[own], times[own]]).argsort()
        spread[own] = quantiles(times, data.counts, ranks / own.sum())
    return replace(data, structure=replace(data.structure, times=spread, gap=0.0))


def fair_share(data: Dataset, weights: Floats, most: int) -> Floats:
    """The weights of about `most` rows, drawn by their cells alone, so that their order cannot matter."""
    rows = np.flatnonzero(weights)
    if len(rows) <= most:
        return weights
    rows = rows[np.lexsort([np.asarray(data.structure.cells)[rows], data.labels[rows]])]
    chosen, stands_for = stratified(data.labels[rows], most, None)
    share = np.zeros(len(weights))
    share[rows[chosen]] = weights[rows[chosen]] * stands_for / np.median(stands_for)
    return share
