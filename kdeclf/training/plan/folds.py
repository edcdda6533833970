"""The units that are held out inside `fit`.

Holding out a group or a stretch that has nearly all of a class leaves nothing to recognise the class by, and
calibration then learns never to answer it. Such a stretch is dealt by its groups, and such a group row by row.
"""

import numpy as np

from kdeclf.columns.dataset import Dataset
from kdeclf.messages import notices
from kdeclf.messages.wording import listed, quoted
from kdeclf.numerics.arrays import Ints, Mask
from kdeclf.training.plan.units import FOLDS, STRETCHES, Units, first_times, stretches

MOST_IN_A_FOLD = 0.75
"""Of a class's weight."""


def fitting_units(data: Dataset, seed: int, timed: bool) -> Units:
    """Whole groups and, if `timed`, whole stretches of time."""
    if (wholes := _wholes(data, seed, timed)) is None:
        return Units.of_rows(data, seed)
    confined, rows = confined_classes(data, wholes)
    if confined.all():
        return Units.of_rows(data, seed)
    return Units(_redealt(wholes, rows, Units.of_rows(data, seed).numbers) if rows.any() else wholes, data.counts)


def warn_of_confined_classes(data: Dataset, seed: int) -> None:
    if (wholes := _wholes(data, seed, data.choices.time is not None)) is None:
        return
    confined = confined_classes(data, wholes)[0] & (np.bincount(data.labels, data.counts) > 1)
    if names := [label for label, is_confined in zip(data.classes, confined, strict=True) if is_confined]:
        unit, name = ("group", data.choices.group) if data.choices.group else ("period", data.choices.time)
        notices.warn(
            f"{listed(names)} could not be held out whole: too few {unit}s of {quoted(str(name))} hold "
            f"{'this class' if len(names) == 1 else 'these classes'}. Those rows were held out singly, so their "
            f"held-out figures do not show how the model will do on a new {unit}."
        )


def _wholes(data: Dataset, seed: int, timed: bool) -> Ints | None:
    """Units that split no group, nor any stretch if there are no groups."""
    groups = None if data.structure.groups is None else Units.of_groups(data, seed).numbers
    if not timed:
        return groups
    periods = stretches(data, first_times(data), STRETCHES)
    if groups is None:
        return periods
    return _redealt(periods, np.isin(groups, groups[confined_classes(data, periods)[1]]), groups)


def confined_classes(data: Dataset, units: Ints) -> tuple[Mask, Mask]:
    """The classes that lie nearly all in one fold, and the rows to deal again."""
    places = data.labels * FOLDS + units % FOLDS
    weights = np.bincount(places, data.counts, len(data.classes) * FOLDS).reshape(-1, FOLDS)
    crowded = weights > MOST_IN_A_FOLD * weights.sum(axis=1, keepdims=True) * (1 + 1e-9)
    rows = crowded.ravel()[places] & (np.bincount(data.labels)[data.labels] > 1)
    # Where those rows are most of a unit, the rest would be judged against them with none of their own kind left.
    most = 2 * np.bincount(units, data.counts * rows) > np.bincount(units, data.counts)
    return np.asarray(crowded.any(axis=1)), rows | most[units]


def _redealt(units: Ints, rows: Mask, finer: Ints) -> Ints:
    """With these rows in their finer units, which are numbered after the others."""
    units = units.copy()
    units[rows] = units.max() + 1 + np.unique(finer[rows], return_inverse=True)[1]
    return units
