"""This file makes the folds of `cv`: forward in time, or else by whole units, or else at random.

A time or a group that the user named comes before one that was found.
"""

from dataclasses import replace

import numpy as np

from kdeclf.errors import DataError, OptionError
from kdeclf.infer.clock import is_too_brief
from kdeclf.infer.histories import HISTORY
from kdeclf.messages import notices
from kdeclf.messages.wording import counted, listed, option, quoted
from kdeclf.rows.forward import forward_folds, panel_folds, shows_the_future
from kdeclf.rows.rows import Rows
from kdeclf.rows.split import Fold, RowKind, Scheme, Split, Units
from kdeclf.rows.units import by_groups, by_rows, file_order
from kdeclf.training.gaps import gap_of
from kdeclf.training.table import TrainingTable


def cv_folds(table: TrainingTable, count: int, seed: int, at_random: bool) -> tuple[Scheme, list[Fold]]:
    """Return how the rows are held out, and the folds. The table's structure must have been found already."""
    rows = table.rows.with_one_label()
    roles = table.schema.roles
    if roles.named("time") and not at_random:
        return Scheme.FORWARD, _by_named_time(table, rows, count, seed)
    if roles.time and not (at_random or roles.named("group")):
        folds = forward_folds(replace(rows, groups=None) if _has_history(table) else rows, count, gap_of(table))
        if _has_history(table):
            # The fit went forward in time already, and a few folds that do so beat many that do not.
            long_enough = bool(folds)
        else:
            long_enough = len(folds) == count and shows_the_future(rows, folds) and not is_too_brief(rows)
        if long_enough and _has_two_classes(rows, folds[0]):
            return Scheme.FORWARD, folds
    grouped = rows.groups is not None and not at_random
    if grouped and roles.units == Units.ORDER:
        # Few and long runs of rows have few edges, at which a tested row's neighbours in the file would be trained on.
        stretch = (file_order(rows) * count).astype(int)
        split = Split(RowKind.STRANGER, Scheme.GROUPS, stretch, rows.counts)
    else:
        split = by_groups(rows, seed) if grouped else by_rows(rows, seed)
    _check_units(rows, split, count, "group" if grouped else "distinct row")
    return split.scheme, split.folds(count)


def folds_for_doubts(table: TrainingTable, scheme: Scheme, count: int, seed: int) -> list[Fold] | None:
    """Return the folds that best show a wrong label, or None if those of this scheme do.

    A label is judged by all the other rows, earlier or later. Only copies, and groups that the user named, stay whole.
    """
    roles = table.schema.roles
    whole_units = roles.named("group") or roles.units == Units.COPIES
    if scheme == Scheme.RANDOM or (whole_units and scheme != Scheme.FORWARD):
        return None
    rows = table.rows.with_one_label()
    split = by_groups(rows, seed) if whole_units else by_rows(rows, seed)
    return [fold for fold in split.folds(count) if fold.tested.any()]


def tested_as_strangers(table: TrainingTable, scheme: Scheme) -> bool:
    """Return whether `cv_folds` keeps the table's units whole under this scheme."""
    roles = table.schema.roles
    as_they_came = scheme == Scheme.FORWARD and (roles.named("time") or _has_history(table))
    if as_they_came and not roles.named("group"):
        return False
    return table.rows.groups is not None and scheme != Scheme.RANDOM


def _has_history(table: TrainingTable) -> bool:
    """Return whether later rows are scored with their keys' histories, and so must be tested as they really came."""
    return any(finding.code == HISTORY for finding in table.findings)


def _has_two_classes(rows: Rows, fold: Fold) -> bool:
    return len(np.unique(rows.labels[fold.trained > 0])) > 1


def _check_units(rows: Rows, split: Split, count: int, unit: str) -> None:
    """Refuse a split with too few units for `count` folds, and note any class that some folds will not test."""
    classes = len(rows.classes)
    # Each pair of a unit and a class gets one number, so that a class's units can be counted.
    pairs, pair_of_row = np.unique(split.units * classes + rows.labels, return_inverse=True)
    units_by_class = np.bincount(pairs % classes, np.ceil(np.bincount(pair_of_row, split.unit_shares) - 1e-9))
    total = round(split.unit_shares.sum())
    if total < count or (units_by_class > 1).sum() < 2:
        raise DataError(
            f"{rows.source} has too few {unit}s ({total}) for {count} folds.\n"
            f"{option('folds')} may be from 2 to the number of {unit}s, and two classes need two each."
        )
    if small := [label for label, size in zip(rows.classes, units_by_class, strict=True) if size < count]:
        notices.note(
            f"{counted(len(small), 'class has', 'classes have')} fewer {unit}s than the {count} folds, so some "
            f"folds test none of {listed(small)}. A class of one {unit} cannot be learned and tested at once."
        )


def _by_named_time(table: TrainingTable, rows: Rows, count: int, seed: int) -> list[Fold]:
    """Return the forward folds that the user asked for, as far as the table can give them."""
    roles = table.schema.roles
    assert table.schema.clock
    gap = gap_of(table)
    folds = forward_folds(rows if roles.named("group") else replace(rows, groups=None), count, gap)
    if roles.named("group"):
        # Where nearly all groups are there from the start, few rows are of a group that begins later.
        folds = max(folds, panel_folds(rows, count, gap, seed), key=_tested_count)
    if not folds:
        raise DataError(
            f"{rows.source} cannot be tested forward in time by {quoted(table.schema.clock.name)}: no new row comes "
            f"after the first time.\nLeave out {option('time')}."
        )
    if len(folds) < count:
        notices.note(f"the times allow only {counted(len(folds), 'fold')}.")
    if not folds[0].trained.any():
        raise OptionError(
            f"{option('gap', table.named.gap)} leaves the first fold no rows to train on. Give a shorter gap, or "
            f"fewer {option('folds')}."
        )
    return folds


def _tested_count(folds: list[Fold]) -> float:
    return sum(float(fold.tested.sum()) for fold in folds)
