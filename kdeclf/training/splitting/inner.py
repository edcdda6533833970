"""The units that are held out inside `fit`.

Holding out a group or a stretch that has nearly all of a class leaves nothing to recognise the class by, and
calibration then learns never to answer it. Such a stretch is dealt by its groups, and such a group row by row.
"""

import numpy as np

from kdeclf.columns.dataset import Dataset
from kdeclf.columns.schema import Schema
from kdeclf.messages import notices
from kdeclf.messages.wording import listed, quoted
from kdeclf.numerics.arrays import Ints, Mask
from kdeclf.training.splitting.splitters import STRETCHES, RowSplitter, copy_groups, numbered_groups, stretches
from kdeclf.training.splitting.validation import GroupValidation

TOKEN_FOLDS = 10
"""For the log odds of text and codes."""
MOST_IN_A_FOLD = 0.75
"""Of a class's weight."""


def inner_groups(data: Dataset, schema: Schema, seed: int) -> Ints | None:
    """Each row's unit, or None where rows are held out one by one."""
    if (groups := _whole_units(data, schema, seed)) is None:
        return copy_groups(data, schema, seed)
    confined, rows = _confined(data, schema, groups)
    if not (rows.any() or confined.all()):
        return groups
    singly = copy_groups(data, schema, seed)
    if confined.all():
        return singly
    return _redealt(groups, rows, RowSplitter(data, *data.identities(schema), seed).units if singly is None else singly)


def warn_of_confined_classes(data: Dataset, schema: Schema, seed: int) -> None:
    if (groups := _whole_units(data, schema, seed)) is None:
        return
    confined = _confined(data, schema, groups)[0] & (np.bincount(data.labels, data.counts) > 1)
    if names := [label for label, is_confined in zip(data.classes, confined, strict=True) if is_confined]:
        unit, name = ("group", data.choices.group) if data.choices.group else ("period", data.choices.time)
        notices.warn(
            f"{listed(names)} could not be held out whole: too few {unit}s of {quoted(str(name))} hold "
            f"{'this class' if len(names) == 1 else 'these classes'}. Those rows were held out singly, so their "
            f"held-out figures do not show how the model will do on a new {unit}."
        )


def _whole_units(data: Dataset, schema: Schema, seed: int) -> Ints | None:
    """Units that split no group of the user's, nor any stretch if there are no groups."""
    times = data.structure.times
    groups = None if data.structure.groups is None else numbered_groups(data, schema, seed)
    if times is None:
        return groups
    periods = stretches(data, times, STRETCHES)
    if groups is None:
        return periods
    return _redealt(periods, np.isin(groups, groups[_confined(data, schema, periods)[1]]), groups)


def _confined(data: Dataset, schema: Schema, units: Ints) -> tuple[Mask, Mask]:
    """The classes that lie nearly all in one fold, and the rows to deal again."""
    classes, rows = np.zeros(len(data.classes), bool), np.zeros(len(units), bool)
    for count in (GroupValidation.FOLDS, TOKEN_FOLDS)[: 1 + bool(schema.supervised)]:
        cells = data.labels * count + units % count
        weights = np.bincount(cells, data.counts, len(classes) * count).reshape(-1, count)
        crowded = weights > MOST_IN_A_FOLD * weights.sum(axis=1, keepdims=True) * (1 + 1e-9)
        classes |= crowded.any(axis=1)
        rows |= crowded.ravel()[cells]
    rows &= np.bincount(data.labels)[data.labels] > 1
    # Where those rows are most of a unit, the rest would be judged against them with none of their own kind left.
    return classes, rows | (2 * np.bincount(units, data.counts * rows) > np.bincount(units, data.counts))[units]


def _redealt(units: Ints, rows: Mask, finer: Ints) -> Ints:
    """With these rows in their finer units, which are numbered after the others."""
    units = units.copy()
    units[rows] = units.max() + 1 + np.unique(finer[rows], return_inverse=True)[1]
    return units
