"""The folds of `cv`: forward in time if the plan has a clock, or else by whole groups, or else at random."""

from dataclasses import replace

import numpy as np

from kdeclf.columns.dataset import Dataset
from kdeclf.errors import DataError, OptionError
from kdeclf.messages import notices
from kdeclf.messages.wording import counted, listed, option, quoted
from kdeclf.model.blend import Scheme
from kdeclf.training.plan.forward import Fold, forward_folds, shows_the_future
from kdeclf.training.plan.units import Units


def cv_folds(data: Dataset, count: int, seed: int, at_random: bool) -> tuple[Scheme, list[Fold]]:
    structure = data.structure
    if structure.times is not None and not at_random:
        folds = forward_folds(data, count)
        if "time" not in structure.found:
            if len(folds) < count and "group" in structure.found:
                folds = forward_folds(replace(data, structure=replace(structure, groups=None)), count)
            _check_forward(data, folds, count)
            return Scheme.FORWARD, folds
        if len(folds) == count and shows_the_future(data, folds) and _teaches(data, folds[0]):
            return Scheme.FORWARD, folds
    grouped = structure.groups is not None and not at_random
    units = Units.of_groups(data, seed) if grouped else Units.of_rows(data, seed)
    _check(data, units, count, "group" if grouped else "distinct row")
    return Scheme.GROUPS if grouped else Scheme.RANDOM, [Fold(data.counts - out, out) for out in units.held_out(count)]


def _teaches(data: Dataset, fold: Fold) -> bool:
    return len(np.unique(data.labels[fold.trained > 0])) > 1


def _check(data: Dataset, units: Units, count: int, unit: str) -> None:
    pairs, which = np.unique(units.numbers * len(data.classes) + data.labels, return_inverse=True)
    sizes = np.bincount(pairs % len(data.classes), np.ceil(np.bincount(which, units.shares) - 1e-9))
    if (total := round(units.shares.sum())) < count or (sizes > 1).sum() < 2:
        raise DataError(
            f"{data.batch.origin.name} has too few {unit}s ({total}) for {count} folds.\n"
            f"{option('folds')} may be from 2 to the number of {unit}s, and two classes need two each."
        )
    if small := [label for label, size in zip(data.classes, sizes, strict=True) if size < count]:
        notices.note(
            f"{counted(len(small), 'class has', 'classes have')} fewer {unit}s than the {count} folds, so some "
            f"folds test none of {listed(small)}. A class of one {unit} cannot be learned and tested at once."
        )


def _check_forward(data: Dataset, folds: list[Fold], count: int) -> None:
    name = data.batch.origin.name
    if (found := len(np.unique(np.asarray(data.structure.times)))) <= count:
        raise DataError(
            f"{name} has {counted(found, 'distinct time')}, too few for {count} folds.\n"
            f"{option('folds')} must be less than their number."
        )
    if len(folds) < count:
        tied = f"the groups of {quoted(data.choices.group)}" if data.choices.group else "the rows that are no copies"
        raise DataError(
            f"{name}: a group is tested at the time of its first row, and {tied} begin at only "
            f"{counted(len(folds) + 1, 'time')}, too few for {count} folds.\nLeave out {option('group')} to test on "
            f"later rows of known groups, or {option('time')} to test on new groups."
        )
    if not folds[0].trained.any():
        raise OptionError(
            f"{option('gap', data.choices.gap)} leaves the first fold no rows to train on. Give a shorter gap, or "
            f"fewer {option('folds')}."
        )
