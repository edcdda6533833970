"""This stage makes a split for each kind of new row that the table calls for.

Holding out a group or a stretch that has nearly all of a class leaves nothing to recognise the class by, and
calibration then learns never to answer it. Such a stretch is dealt by its groups, and such a group row by row.
"""

from dataclasses import replace

import numpy as np

from kdeclf.columns.schema import Roles, Schema
from kdeclf.infer.clock import is_too_brief
from kdeclf.infer.finding import Finding
from kdeclf.messages.wording import listed, quoted
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.hashing import Hashes, hash_rows
from kdeclf.numerics.scaling import quantiles
from kdeclf.rows.forward import FEWEST_TIMES, forward_folds, shows_the_future
from kdeclf.rows.rows import Rows, observations
from kdeclf.rows.split import FOLDS, Fold, RowKind, Scheme, Split, Units, stratified
from kdeclf.rows.units import STRETCHES, away_from_edges, by_groups, by_rows, first_arrivals, stretches
from kdeclf.training.gaps import gap_of
from kdeclf.training.table import TrainingTable

MOST_IN_A_FOLD = 0.75
"""A class is confined if one fold holds more than this share of its count."""
FEWEST_FELLOWS = 100
"""It takes this many rows that share a unit, or that have a history, to test on such rows alone."""
FORWARD_FOLDS = 2
MOST_LATER_ROWS = 15_000
"""The blend for later rows is chosen on at most this many rows."""
MOST_TESTED = 3000
"""At most this many rows are tested in each forward fold, and in the stretches together."""
LATE = 0.1
"""A class began late if the earliest third of the table holds under this share of the class's rows."""


def make_splits(table: TrainingTable, auto: bool, seed: int) -> list[Split]:
    """Return the splits, of which each gets a blend.

    Words are counted by the first split, and a named backend's settings are tuned on it.
    """
    rows = table.rows.with_one_label()
    roles = table.schema.roles
    timed = rows.arrivals is not None
    gap = gap_of(table)
    if table.rows.label_sep:
        # Every tag has a blend for each split, so tags make do with one: whole units are held out.
        split = whole_units(rows, seed, timed)
        return [replace(split, scheme=Scheme.STRETCHES) if timed else split]
    splits = [replace(by_rows(rows, seed), testable=_with_fellows(rows) if auto else None)]
    keyed = _with_keys_as_groups(rows, table.schema)
    if keyed.groups is not None:
        testable = away_from_edges(rows) if roles.units == Units.ORDER else None
        splits.append(replace(whole_units(keyed, seed, timed=False), testable=testable))
    if auto:
        return [*splits, _for_later_rows(rows, keyed.groups, roles, gap, seed)] if timed else splits
    if timed:
        later = whole_units(rows, seed, timed=True) if roles.named("time") else splits[-1]
        later = _with_forward_folds(later, _with_late_classes_spread(rows), None, roles, gap, seed)
        splits += [later] if roles.named("time") or later.forward else []
    # Only a group or a time that the user named has a say in a named backend's settings. Copies have one too, since
    # they would drive its bandwidth to zero.
    by_strangers = roles.named("group") or roles.units == Units.COPIES
    if roles.named("time"):
        first_kind = RowKind.LATER
    elif by_strangers:
        first_kind = RowKind.STRANGER
    else:
        first_kind = RowKind.FAMILIAR
    return sorted(splits, key=lambda split: split.kind != first_kind)


def _with_fellows(rows: Rows) -> Mask | None:
    """Return which rows are not alone in their unit, or None if there are no units or too few such rows.

    Any other row is a stranger when it is held out.
    """
    if rows.groups is None:
        return None
    unit = np.unique(rows.groups, return_inverse=True)[1]
    fellows = (np.bincount(unit, observations(rows.counts))[unit] > 1) & (rows.groups != 0)
    enough = np.bincount(rows.labels, fellows).all() and fellows.sum() >= FEWEST_FELLOWS
    return fellows if enough else None


def _with_keys_as_groups(rows: Rows, schema: Schema) -> Rows:
    """Return the rows in their units or, if they have none, grouped by a key that predicts by itself."""
    if rows.groups is None and schema.key:
        keys = schema.keys_of(schema.key.name, rows.columns)
        hashes = hash_rows(np.nan_to_num(keys)[:, None])
        return replace(rows, groups=np.where(np.isfinite(keys), hashes, np.uint64(0)))
    return rows


def whole_units(rows: Rows, seed: int, timed: bool) -> Split:
    """Return the split that holds out whole groups and, if `timed`, whole stretches of time."""
    units = _whole_units(rows, seed, timed)
    if units is None:
        return by_rows(rows, seed)
    kind = RowKind.LATER if timed else RowKind.STRANGER
    scheme = Scheme.STRETCHES if rows.groups is None else Scheme.GROUPS
    confined, deal_again = _confined_classes(rows, units)
    if confined.all():
        return replace(by_rows(rows, seed), kind=kind, scheme=scheme)
    if deal_again.any():
        units = _redealt(units, deal_again, by_rows(rows, seed).units)
    return Split(kind, scheme, units, rows.counts)


def find_confined_classes(table: TrainingTable, seed: int) -> list[Finding]:
    """Return one finding if some classes lie in too few groups or periods to be held out whole, or else none."""
    rows = table.rows
    roles = table.schema.roles
    by_column = roles.units in (None, Units.GROUP)
    if rows.label_sep or not by_column:
        return []
    units = _whole_units(rows, seed, bool(roles.named("time")))
    if units is None:
        return []
    confined = _confined_classes(rows, units)[0] & (np.bincount(rows.labels, rows.counts) > 1)
    names = [label for label, is_confined in zip(rows.classes, confined, strict=True) if is_confined]
    if not names:
        return []
    unit = "group" if roles.group else "period"
    column = str(roles.group or roles.time)
    warning = (
        f"{listed(names)} could not be held out whole: too few {unit}s of {quoted(column)} hold "
        f"{'this class' if len(names) == 1 else 'these classes'}. Those rows were held out singly, so their "
        f"held-out figures do not show how the model will do on a new {unit}."
    )
    evidence = f"over {MOST_IN_A_FOLD:.0%} of a class would lie in one fold"
    return [Finding("confined-class", column, f"a class lies in too few {unit}s", evidence, warning=warning)]


def _whole_units(rows: Rows, seed: int, timed: bool) -> Ints | None:
    """Return each row's unit, or None if there are neither groups nor times.

    No unit cuts a group. If there are no groups, no unit cuts a stretch of time.
    """
    groups = None if rows.groups is None else by_groups(rows, seed).units
    if not timed:
        return groups
    periods = stretches(first_arrivals(rows), rows.counts, STRETCHES)
    if groups is None:
        return periods
    return _redealt(periods, np.isin(groups, groups[_confined_classes(rows, periods)[1]]), groups)


def _confined_classes(rows: Rows, units: Ints) -> tuple[Mask, Mask]:
    """Return which classes lie nearly all in one fold, and which rows must be dealt again in finer units."""
    places = rows.labels * FOLDS + units % FOLDS
    counts = np.bincount(places, rows.counts, len(rows.classes) * FOLDS).reshape(-1, FOLDS)
    crowded = counts > MOST_IN_A_FOLD * counts.sum(axis=1, keepdims=True) * (1 + 1e-9)
    again = crowded.ravel()[places] & (np.bincount(rows.labels)[rows.labels] > 1)
    # Where those rows are most of a unit, the rest would be judged against them with none of their own class left.
    mostly = 2 * np.bincount(units, rows.counts * again) > np.bincount(units, rows.counts)
    return np.asarray(crowded.any(axis=1)), again | mostly[units]


def _redealt(units: Ints, again: Mask, finer: Ints) -> Ints:
    """Return the units with the rows marked `again` in their `finer` units, which are numbered last."""
    units = units.copy()
    units[again] = units.max() + 1 + np.unique(finer[again], return_inverse=True)[1]
    return units


def _for_later_rows(rows: Rows, keys: Hashes | None, roles: Roles, gap: float, seed: int) -> Split:
    """Return the split for later rows: stretches of a fair share of the rows, and folds that go forward in time."""
    rows = _with_late_classes_spread(rows)
    share = _fair_share(rows, rows.counts, MOST_LATER_ROWS)
    timed = len(np.unique(np.asarray(rows.arrivals))) >= FEWEST_TIMES or bool(roles.named("time"))
    scheme = Scheme.STRETCHES if rows.groups is None else Scheme.GROUPS
    split = replace(whole_units(rows.counted_as(share), seed, timed), scheme=scheme, share=share)
    return _with_forward_folds(split, rows, keys, roles, gap, seed)


def _with_forward_folds(split: Split, rows: Rows, keys: Hashes | None, roles: Roles, gap: float, seed: int) -> Split:
    """Return the split as one for later rows.

    It has no forward folds if the period is too short to tell anything by.

    In those folds, the rows of a unit arrive as they really did. `keys` says which unit each row is of.
    """
    share = _fair_share(rows, rows.counts, MOST_LATER_ROWS) if split.share is None else split.share
    most_tested = min(MOST_TESTED, 500_000 // len(rows.classes))
    folds = forward_folds(replace(rows, groups=None), FORWARD_FOLDS, gap)
    if not shows_the_future(rows, folds, bool(roles.key)) or ("time" in roles.found and is_too_brief(rows)):
        folds = []
    usable = []
    for fold in folds:
        trained = share * (fold.trained > 0)
        tested = _fair_share(rows, share * (fold.tested > 0), most_tested)
        if not (tested.any() and np.bincount(rows.labels, trained).all()):
            continue
        past = rows.counted_as(trained)
        fold = Fold(trained, tested, whole_units(past, seed, timed=True))
        if keys is not None:
            fold = replace(
                fold, familiar=np.isin(keys, keys[trained > 0]) & (keys != 0), past_by_rows=by_rows(past, seed)
            )
        usable.append(fold)
    periods = stretches(np.asarray(rows.arrivals), rows.counts, STRETCHES)
    return replace(split, kind=RowKind.LATER, forward=tuple(usable), stretches=periods)


def _with_late_classes_spread(rows: Rows) -> Rows:
    """Return the rows with any class that began late, or came in one burst, spread over the whole period.

    Such a class could not otherwise be both learned and tested.
    """
    times = np.asarray(rows.arrivals)
    early = times <= quantiles(times, rows.counts, np.array([1 / 3]))[0]
    late = np.bincount(rows.labels, rows.counts * early) < LATE * rows.priors * rows.counts.sum()
    bursts = _confined_classes(rows, stretches(times, rows.counts, STRETCHES))[0]
    spread = times.copy()
    for label in np.flatnonzero(late | bursts):
        members = rows.labels == label
        ranks = np.lexsort([np.asarray(rows.fingerprints)[members], times[members]]).argsort()
        spread[members] = quantiles(times, rows.counts, ranks / members.sum())
    return replace(rows, arrivals=spread)


def _fair_share(rows: Rows, counts: Floats, most: int) -> Floats:
    """Return new counts that are positive for about `most` of the rows.

    The rows are drawn by their cells, so that their order cannot matter.
    """
    present = np.flatnonzero(counts)
    if len(present) <= most:
        return counts
    present = present[np.lexsort([np.asarray(rows.fingerprints)[present], rows.labels[present]])]
    drawn, stands_for = stratified(rows.labels[present], most, None)
    share = np.zeros(len(counts))
    share[present[drawn]] = counts[present[drawn]] * stands_for / np.median(stands_for)
    return share
