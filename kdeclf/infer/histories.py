"""This rule finds the keys whose history helps with later rows, by testing a small forest forward in time.

The table's own key need only help. Any other column of names must beat two rivals that a history is easily mistaken
for: what its levels say at all times, and what any recent rows say of the present.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from kdeclf.columns.categories import Categories
from kdeclf.columns.column import Feature
from kdeclf.columns.history import History, numbers_of
from kdeclf.columns.numbers import Numbers, Quantity
from kdeclf.columns.schema import Schema, filled
from kdeclf.columns.tokens import TokenFeature
from kdeclf.densities.sample import Sample
from kdeclf.infer.finding import NO_GROUPS, Finding
from kdeclf.infer.later_columns import LEAST_GAIN, STANDARD_ERRORS
from kdeclf.infer.probe import MOST_ROWS, ForwardRows, forward_errors, standard_error
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.threads import map_pieces
from kdeclf.rows.rows import Rows
from kdeclf.rows.split import Fold, stratified
from kdeclf.rows.timeline import NOTHING, Timeline
from kdeclf.tables.cells import as_text

HISTORY = "history"
"""This is the code of the finding that a key's history is used."""
FEWEST_LEVELS = 10
"""A categorical column with this many levels may be a key."""
FEWEST_NUMBERS = 50
"""Whole numbers with fewer values are counts or ages more often than they are keys."""
LEAST_SHARE = 0.1
"""At least this share of the rows must have a history."""
STALENESS = 0.4
"""The histories that are tried are this many periods old, since a scored row never sees the other lines of its order.
"""
FEWEST_IN_A_PANEL = 3
"""A column with one row for each value and time may be a key if it has this many values."""
MOST_KEYS = 3
MOST_CHANGES = 4
"""A history follows the changes in at most this many numeric columns."""
MOST_COLUMNS_EXAMINED = 40
MOST_ROWS_EXAMINED = 20_000
LEAST_Z = 3.5
"""A quick look must favour a key or a change by this many standard errors."""


@dataclass(frozen=True, eq=False)
class _Candidate:
    """A candidate is a column whose history passed the quick look, with each row's key."""

    history: History
    keys: Floats
    z_score: float
    """This is the larger z-score of its recent labels and of its changes. It is infinite for the table's own key."""


class _Block(NamedTuple):
    """A block holds rows x coordinates, and each coordinate's number of levels, which is 0 for a number."""

    points: Floats
    levels: list[int]


def find_histories(
    rows: Rows, schema: Schema, folds: Sequence[Fold], gap: float, promised: tuple[str, ...] = ()
) -> tuple[list[History], list[Finding]]:
    """Return the histories to use, each with its whole timeline, and a finding for each.

    A `promised` column is neither a key nor a change, since the answer would then move with it in a second way.

    Here each of 20 shops keeps its label for ten days at a time:

    >>> from kdeclf.api.arguments import frame_table
    >>> from kdeclf.options.columns import ColumnOptions
    >>> from kdeclf.rows.forward import forward_folds
    >>> from kdeclf.training.learning import learn_columns
    >>> from kdeclf.training.reading import read_training_table
    >>> from kdeclf.training.structure import find_structure
    >>> day, shop = np.divmod(np.arange(800), 20)
    >>> frame = pd.DataFrame({"day": day, "shop": [f"s{each}" for each in shop], "busy": (day + 7 * shop) // 10 % 2})
    >>> named = ColumnOptions("busy", time="day", off=("group",))
    >>> table = read_training_table(frame_table(frame), named, auto=True)
    >>> table = find_structure(learn_columns(table, auto=True), auto=True)
    >>> histories, findings = find_histories(table.rows, table.schema, forward_folds(table.rows, 2), gap=0.0)
    >>> [(finding.column, finding.found) for finding in findings]
    [('shop', 'its earlier rows help with later ones')]
    """
    times = trusted_times(rows)
    keys = [each for each in _possible_keys(rows, schema) if each.name not in promised]
    looks = map_pieces(lambda each: _candidate(each, rows, schema, gap, promised), keys)
    candidates = [each for each in looks if each and each.z_score > LEAST_Z]
    candidates.sort(key=lambda each: -each.z_score)
    if not candidates:
        return [], []
    trial = _Trial(rows, schema, folds)
    histories = []
    findings = []
    for candidate in candidates[:MOST_KEYS]:
        history = candidate.history
        encoded = history.encode(candidate.keys, times, rows.columns, STALENESS * history.period)
        block = _Block(encoded, _levels(history))
        rivals = [] if history.key == schema.roles.key else _rivals(candidate, encoded, rows)
        if gain := trial.gain(block, rivals):
            trial.keep(block)
            histories.append(history)
            evidence = f"going forward in time, a small forest's error fell by {gain:.0%}"
            findings.append(Finding(HISTORY, history.key, "its earlier rows help with later ones", evidence, NO_GROUPS))
    return histories, findings


def trusted_times(rows: Rows) -> Floats:
    """Return the rows' times, with NaN for a missing or stray one.

    Such a row neither has a history nor is part of one.
    """
    return np.where(rows.times == rows.arrivals, np.asarray(rows.arrivals), np.nan)


def _possible_keys(rows: Rows, schema: Schema) -> list[Feature]:
    """Return the columns of names or whole numbers that have many values, or one row for each value and time."""
    times = pd.factorize(np.asarray(rows.arrivals))[0]

    def may_be_key(feature: Feature) -> bool:
        values = rows.columns[feature.name]
        if isinstance(feature, Categories):
            keys = as_text(values).codes
            distinct = len(feature.every_level)
            many = distinct >= FEWEST_LEVELS
        elif type(feature) is Numbers and feature.name not in schema.time_names:
            keys, numbers = pd.factorize(np.asarray(values), use_na_sentinel=False)
            distinct = len(numbers)
            if distinct > len(rows) / 2 or np.any(numbers % 1 > 0):
                return False
            many = distinct >= FEWEST_NUMBERS
        else:
            return False
        if many or feature is schema.key:
            return True
        shares_times = times.max() < len(rows) / 2 and distinct >= FEWEST_IN_A_PANEL
        return bool(shares_times and len(pd.unique(times * (keys.max() + 1) + keys)) > 0.98 * len(rows))

    return list(filter(may_be_key, schema.features))[:MOST_COLUMNS_EXAMINED]


def _candidate(
    feature: Feature, rows: Rows, schema: Schema, gap: float, promised: tuple[str, ...]
) -> _Candidate | None:
    """Return the column as a candidate, after a quick look at some of its keys.

    The result is None if few rows would have a history, or if the history seems to tell nothing.
    """
    is_key = feature.name == schema.roles.key
    keys = schema.keys_of(feature.name, rows.columns)
    times = trusted_times(rows)
    examined = _whole_keys(keys)
    barred = (feature.name, *schema.time_names, *promised)
    quantities = [each.name for each in schema.of_kind(Quantity) if each.name not in barred]
    names = tuple(quantities[:MOST_COLUMNS_EXAMINED])
    numbers = numbers_of(names, {name: np.asarray(rows.columns[name])[examined] for name in names}, len(examined))
    labels = rows.labels[examined]
    timeline = Timeline.of(keys[examined], times[examined], labels, rows.counts[examined], len(rows.classes), numbers)
    entries = timeline.before(keys[examined], times[examined] - gap - STALENESS * timeline.period)
    has_history = entries != NOTHING
    if has_history.sum() < max(LEAST_SHARE * len(examined), FEWEST_NUMBERS):
        return None
    entries = entries[has_history]
    labels = labels[has_history]
    columns = zip(numbers[has_history].T, timeline.numbers[entries].T, strict=True)
    z_of_changes = np.array([_z_of_change(now, before, labels) for now, before in columns])
    strongest = np.argsort(-z_of_changes, kind="stable")[:MOST_CHANGES]
    changes = tuple(names[column] for column in strongest if z_of_changes[column] > LEAST_Z)
    z_score = np.inf if is_key else max(_z_of_recent(timeline, entries, labels), z_of_changes.max(initial=0))
    if z_score <= LEAST_Z:
        return None
    return _Candidate(_history(feature.name, keys, changes, rows, gap, timeline.period), keys, z_score)


def _whole_keys(keys: Floats) -> Ints:
    """Return the positions of about MOST_ROWS_EXAMINED rows at most, with all or none of each key's."""
    step = 1 + len(keys) // MOST_ROWS_EXAMINED
    return np.flatnonzero(np.unique(keys, return_inverse=True)[1] % step == 0)


def _history(name: str, keys: Floats, changes: tuple[str, ...], rows: Rows, gap: float, period: float) -> History:
    times = trusted_times(rows)
    numbers = numbers_of(changes, rows.columns, len(rows))
    timeline = Timeline.of(keys, times, rows.labels, rows.counts, len(rows.classes), numbers)
    return History(name, changes, rows.priors, period, gap, timeline)


def _z_of_recent(timeline: Timeline, entries: Ints, labels: Ints) -> float:
    """Return a z-score for whether a key's recent rows favour the true class more than all its rows do."""
    overall = timeline.overall[entries] / timeline.overall[entries].sum(axis=1)[:, None]
    recent = timeline.recent[entries] / timeline.recent[entries].sum(axis=1)[:, None]
    shift = recent - overall
    gains = shift[np.arange(len(labels)), labels] - (shift * overall).sum(axis=1)
    return float(gains.mean() / max(standard_error(gains), 1e-12))


def _z_of_change(now: Floats, before: Floats, labels: Ints) -> float:
    """Return a z-score for whether the classes differ in a number's change, or in the size of that change.

    Rows are compared within deciles of the number, so that what the number itself says does not count.

    >>> now = np.arange(200.0)
    >>> labels = np.arange(200) % 2
    >>> _z_of_change(now, now - 5 * labels, labels) > LEAST_Z  # The number has just risen in class 1 alone.
    True
    >>> _z_of_change(now, now - 5, labels)  # It has risen alike in both.
    0.0
    """
    known = np.isfinite(now) & np.isfinite(before)
    change = (now - before)[known]
    if np.count_nonzero(change) < FEWEST_NUMBERS:
        return 0.0
    decile = pd.qcut(now[known], 10, labels=False, duplicates="drop") if np.ptp(now[known]) else np.zeros(len(change))
    decile = np.nan_to_num(decile).astype(int)
    sizes = np.bincount(decile).clip(1)

    def centred(values: Floats) -> Floats:
        return np.asarray(values - (np.bincount(decile, values) / sizes)[decile])

    commonest = np.argsort(-np.bincount(labels), kind="stable")[:4]
    classes = [centred((labels[known] == label).astype(float)) for label in commonest]
    ranks = [centred(pd.Series(each).rank().to_numpy()) for each in (change, np.abs(change))]
    products = (rank * in_class for rank in ranks for in_class in classes)
    return max(abs(float(each.mean())) / max(standard_error(each), 1e-12) for each in products)


def _rivals(candidate: _Candidate, encoded: Floats, rows: Rows) -> list[_Block]:
    """Return what a history must beat: the key's overall class shares, and the history of keys dealt at random."""
    history = candidate.history
    by_cells = np.asarray(rows.fingerprints).argsort(kind="stable")
    dealt = np.empty(len(rows))
    dealt[by_cells] = np.roll(candidate.keys[by_cells], 1)
    anybody = _history(history.key, dealt, history.changes, rows, history.gap, history.period)
    overall = encoded[:, history.overall_places]
    by_chance = anybody.encode(dealt, trusted_times(rows), rows.columns, STALENESS * history.period)
    return [_Block(overall, [0] * overall.shape[1]), _Block(by_chance, _levels(history))]


def _levels(history: History) -> list[int]:
    return [coordinate.levels for coordinate in history.coordinates]


class _Trial:
    """A trial tests a small forest on forward folds of some of the rows, with and without a history."""

    def __init__(self, rows: Rows, schema: Schema, folds: Sequence[Fold]) -> None:
        self._labels = rows.labels
        self._classes = len(rows.classes)
        self._folds = [(_drawn(rows, fold.trained), _drawn(rows, fold.tested)) for fold in folds]
        self._used = np.unique(np.concatenate([part[0] for fold in self._folds for part in fold]))
        used_rows = rows.take(self._used)
        self._blocks: list[_Block] = []
        for feature in schema.features:
            if isinstance(feature, TokenFeature) or feature.name in (schema.roles.key, *schema.time_names):
                continue
            seen = [each.predictive and each.lasting for each in feature.coordinates]
            levels = [each.levels for each, is_seen in zip(feature.coordinates, seen, strict=True) if is_seen]
            encoded = feature.encode(used_rows.columns[feature.name])[:, seen]
            self._blocks.append(_Block(filled(encoded, used_rows.counts, np.array(levels)), levels))

    def gain(self, history: _Block, rivals: list[_Block]) -> float:
        """Return the share of the forest's error that the history removes, or zero if that may be luck.

        It must beat the rivals, and also the forest with nothing added, since idle coordinates do harm.
        """
        after, *others = map_pieces(self._errors, [[history], [], rivals] if rivals else [[history], []])
        before = min(others, key=np.sum)
        gains = before - after
        standard_errors = STANDARD_ERRORS + bool(rivals)
        sure = gains.mean() > max(LEAST_GAIN * before.mean(), standard_errors * standard_error(gains))
        return float(gains.mean() / before.mean()) if sure else 0.0

    def keep(self, history: _Block) -> None:
        """Let the trials to come see this history."""
        self._blocks.append(history._replace(points=history.points[self._used]))

    def _errors(self, added: list[_Block]) -> Floats:
        """Return each tested row's Brier score with the `added` blocks, which cover all the table's rows."""
        blocks = [*self._blocks, *(each._replace(points=each.points[self._used]) for each in added)]
        points = np.hstack([np.empty((len(self._used), 0)), *(block for block, _ in blocks)])
        levels = np.array([each for _, levels in blocks for each in levels], int)
        errors = []
        for (past, counts), (tested, _) in self._folds:
            sample = Sample(points[self._used.searchsorted(past)], self._labels[past], counts, counts, levels)
            fold = ForwardRows(sample, points[self._used.searchsorted(tested)], self._labels[tested])
            errors.append(forward_errors(fold, np.arange(len(levels))))
        return np.concatenate(errors)


def _drawn(rows: Rows, counts: Floats) -> tuple[Ints, Floats]:
    """Return a fair draw of the rows with a positive count, sorted by class, and how many rows each stands for."""
    present = np.flatnonzero(counts)
    present = present[np.lexsort([np.asarray(rows.fingerprints)[present], rows.labels[present]])]
    drawn, stands_for = stratified(rows.labels[present], MOST_ROWS, None)
    return present[drawn], stands_for
