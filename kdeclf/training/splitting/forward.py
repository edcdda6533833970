"""Holding rows out as later rows will be: in whole stretches of time, and with the past alone to train on."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from kdeclf.columns.arrival import FEWEST_TIMES
from kdeclf.columns.dataset import Dataset
from kdeclf.columns.schema import Schema
from kdeclf.columns.structure import Structure
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.hashing import hash_rows
from kdeclf.numerics.scaling import quantiles
from kdeclf.training.splitting.disguised import disguised_copies
from kdeclf.training.splitting.splitters import STRETCHES, Fold, splitter_for
from kdeclf.training.splitting.validation import GroupValidation, Validation, stratified

FOLDS = 2
"""They test the middle third of the rows and the last."""
FEWEST_ROWS, FEWEST_DAYS = 150, 7
LATE = 0.1
"""A class began late if the first third of the rows holds under this share of its own."""


def in_time(data: Dataset, schema: Schema) -> Dataset:
    """The rows as if --time had named the schema's clock. A row without a time counts as one of the first."""
    assert schema.clock is not None
    times = schema.clock.values(data.batch)
    times = np.where(np.isfinite(times), times, -np.inf).clip(*schema.clock.period)
    early = times <= quantiles(times, data.counts, np.array([1 / (FOLDS + 1)]))[0]
    # Such a class has no past to be learned from, so its rows are spread over the period in their own order.
    spread = times.copy()
    for label in np.flatnonzero(np.bincount(data.labels, data.counts * early) < LATE * data.priors * data.counts.sum()):
        own = data.labels == label
        spread[own] = quantiles(times, data.counts, np.sort(times[own]).searchsorted(times[own]) / own.sum())
    groups = disguised_copies(data, schema) if data.structure.groups is None else data.structure.groups
    return replace(data, structure=Structure(groups, spread, schema.clock))


def forward_folds(data: Dataset, schema: Schema, sample: Sample) -> list[Fold]:
    """For rows that are `in_time`. Empty if the period is too short to tell anything of a later one."""
    times = np.unique(np.asarray(data.structure.times))
    if sample.independent_rows < FEWEST_ROWS or len(times) < FEWEST_TIMES or np.ptp(times) < FEWEST_DAYS:
        return []
    folds = splitter_for(data, schema, 0).folds(FOLDS)
    return [fold for fold in folds if fold.tested.any() and np.bincount(data.labels, fold.trained).all()]


def fair_share(data: Dataset, schema: Schema, weights: Floats, most: int) -> Floats:
    """The weights of about `most` rows, drawn by their cells alone, so that their order cannot matter."""
    rows = np.flatnonzero(weights)
    if len(rows) <= most:
        return weights
    rows = rows[np.lexsort([hash_rows(data.identities(schema)[0][rows]), data.labels[rows]])]
    chosen, stands_for = stratified(data.labels[rows], most, None)
    share = np.zeros(len(weights))
    share[rows[chosen]] = weights[rows[chosen]] * stands_for / np.median(stands_for)
    return share


def stretch_of(data: Dataset, rows: Ints) -> Ints:
    times = np.asarray(data.structure.times)
    return np.sort(times).searchsorted(times[rows]) * STRETCHES // len(times)


@dataclass(frozen=True, eq=False)
class AcrossTime(GroupValidation):
    """Queries from several ways of holding time out, which are only to be blended on."""

    OFFSET_PENALTY: ClassVar[float] = 1e4
    """The classes' shares in one stretch say nothing of those in the next, so offsets are not fitted."""

    @classmethod
    def joining(
        cls, validation: Validation, origins: Ints, labels: Ints, counts: Floats, stretches: Ints
    ) -> "AcrossTime":
        labels, counts = np.append(validation.labels, labels), np.append(validation.counts, counts)
        units, rows = np.append(validation.fold_ids, stretches), np.full(len(labels), -1)
        return cls(
            validation.sample,
            np.empty((len(labels), 0)),
            labels,
            counts,
            rows,
            units,
            np.append(validation.origins, origins),
        )
