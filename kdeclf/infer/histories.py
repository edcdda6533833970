"""Finding the keys whose history helps with later rows, by a small forest that goes forward in time.

The table's own key need only help. Any other column of names must do better than two things that it is easily taken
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
"""The code of the finding that a key's history is used."""
FEWEST_LEVELS = 10
FEWEST_NUMBERS = 50
"""Whole numbers with fewer values are counts or ages more often than they are keys."""
LEAST_SHARE = 0.1
"""Of the rows, that must have a history."""
STALENESS = 0.4
"""In periods: how stale the histories are that are tried. A scored row never sees the other lines of its order."""
FEWEST_IN_A_PANEL = 3
MOST_KEYS = 3
MOST_CHANGES = 4
MOST_COLUMNS_EXAMINED = 40
MOST_ROWS_EXAMINED = 20_000
LEAST_Z = 3.5
"""Standard errors by which a quick look must favour a key or a change."""


@dataclass(frozen=True, eq=False)
class _Candidate:
    history: History
    keys: Floats
    promise: float
    """The larger z-score of its recent labels and of its changes."""


class _Block(NamedTuple):
    """Some coordinates of some rows."""

    points: Floats
    levels: list[int]


def find_histories(
    rows: Rows, schema: Schema, folds: Sequence[Fold], gap: float, promised: tuple[str, ...] = ()
) -> tuple[list[History], list[Finding]]:
    """The histories to use, each with its whole timeline, and a finding for each.

    A `promised` column is neither a key nor a change, since the answer would then move with it in a second way.
    """
    times = trusted_times(rows)
    keys = [each for each in _possible_keys(rows, schema) if each.name not in promised]
    looks = map_pieces(lambda each: _candidate(each, rows, schema, gap, promised), keys)
    candidates = [each for each in looks if each and each.promise > LEAST_Z]
    candidates.sort(key=lambda each: -each.promise)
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
    """The rows' times, with NaN for a missing or stray one. Such a row neither has a history nor is part of one."""
    return np.where(rows.times == rows.arrivals, np.asarray(rows.arrivals), np.nan)


def _possible_keys(rows: Rows, schema: Schema) -> list[Feature]:
    """The columns of names or whole numbers that have many values, or that have one row for each value and time."""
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
    """The column's history, after a quick look at some of its keys. It is None if few rows would have one."""
    is_key = feature.name == schema.roles.key
    keys = schema.keys_of(feature.name, rows.columns)
    times = trusted_times(rows)
    some = _whole_keys(keys)
    barred = (feature.name, *schema.time_names, *promised)
    quantities = [each.name for each in schema.of_kind(Quantity) if each.name not in barred]
    names = tuple(quantities[:MOST_COLUMNS_EXAMINED])
    numbers = numbers_of(names, {name: np.asarray(rows.columns[name])[some] for name in names}, len(some))
    labels = rows.labels[some]
    timeline = Timeline.of(keys[some], times[some], labels, rows.counts[some], len(rows.classes), numbers)
    entries = timeline.before(keys[some], times[some] - gap - STALENESS * timeline.period)
    known = entries != NOTHING
    if known.sum() < max(LEAST_SHARE * len(some), FEWEST_NUMBERS):
        return None
    entries = entries[known]
    labels = labels[known]
    columns = zip(numbers[known].T, timeline.numbers[entries].T, strict=True)
    merits = np.array([_z_of_change(now, before, labels) for now, before in columns])
    changes = tuple(names[best] for best in np.argsort(-merits, kind="stable")[:MOST_CHANGES] if merits[best] > LEAST_Z)
    promise = np.inf if is_key else max(_z_of_recent(timeline, entries, labels), merits.max(initial=0))
    if promise <= LEAST_Z:
        return None
    return _Candidate(_history(feature.name, keys, changes, rows, gap, timeline.period), keys, promise)


def _whole_keys(keys: Floats) -> Ints:
    """About MOST_ROWS_EXAMINED of the rows, with all or none of each key's."""
    step = 1 + len(keys) // MOST_ROWS_EXAMINED
    return np.flatnonzero(np.unique(keys, return_inverse=True)[1] % step == 0)


def _history(name: str, keys: Floats, changes: tuple[str, ...], rows: Rows, gap: float, period: float) -> History:
    times = trusted_times(rows)
    numbers = numbers_of(changes, rows.columns, len(rows))
    timeline = Timeline.of(keys, times, rows.labels, rows.counts, len(rows.classes), numbers)
    return History(name, changes, rows.priors, period, gap, timeline)


def _z_of_recent(timeline: Timeline, entries: Ints, labels: Ints) -> float:
    """How surely a key's recent rows favour the true class more than all its rows do."""
    overall, recent = (
        each[entries] / each[entries].sum(axis=1)[:, None] for each in (timeline.overall, timeline.recent)
    )
    shift = recent - overall
    gains = shift[np.arange(len(labels)), labels] - (shift * overall).sum(axis=1)
    return float(gains.mean() / max(standard_error(gains), 1e-12))


def _z_of_change(now: Floats, before: Floats, labels: Ints) -> float:
    """How surely the classes differ in a number's change, or in its size, beyond what the number itself says."""
    known = np.isfinite(now) & np.isfinite(before)
    change = (now - before)[known]
    if np.count_nonzero(change) < FEWEST_NUMBERS:
        return 0.0
    stretch = pd.qcut(now[known], 10, labels=False, duplicates="drop") if np.ptp(now[known]) else np.zeros(len(change))
    stretch = np.nan_to_num(stretch).astype(int)
    sizes = np.bincount(stretch).clip(1)

    def centred(values: Floats) -> Floats:
        return np.asarray(values - (np.bincount(stretch, values) / sizes)[stretch])

    commonest = np.argsort(-np.bincount(labels), kind="stable")[:4]
    classes = [centred((labels[known] == label).astype(float)) for label in commonest]
    ranks = [centred(pd.Series(each).rank().to_numpy()) for each in (change, np.abs(change))]
    products = (rank * member for rank in ranks for member in classes)
    return max(abs(float(each.mean())) / max(standard_error(each), 1e-12) for each in products)


def _rivals(candidate: _Candidate, encoded: Floats, rows: Rows) -> list[_Block]:
    """What the trial is run against: the key's overall shares, and the history of keys that were dealt at random."""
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
    """The forward folds of some rows, as the numbers that a later row has without a history."""

    def __init__(self, rows: Rows, schema: Schema, folds: Sequence[Fold]) -> None:
        self._labels = rows.labels
        self._classes = len(rows.classes)
        self._folds = [(_drawn(rows, fold.trained), _drawn(rows, fold.tested)) for fold in folds]
        self._used = np.unique(np.concatenate([part[0] for fold in self._folds for part in fold]))
        some = rows.take(self._used)
        self._blocks: list[_Block] = []
        for feature in schema.features:
            if isinstance(feature, TokenFeature) or feature.name in (schema.roles.key, *schema.time_names):
                continue
            seen = [each.predictive and each.lasting for each in feature.coordinates]
            levels = [each.levels for each, is_seen in zip(feature.coordinates, seen, strict=True) if is_seen]
            encoded = feature.encode(some.columns[feature.name])[:, seen]
            self._blocks.append(_Block(filled(encoded, some.counts, np.array(levels)), levels))

    def gain(self, history: _Block, rivals: list[_Block]) -> float:
        """The share of the forest's error that the history removes, or zero if that may be luck.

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
        """Each tested row's Brier score, with these coordinates of all the table's rows added."""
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
    """A fair draw of the rows with a positive count, sorted by class, and how many rows each stands for."""
    present = np.flatnonzero(counts)
    present = present[np.lexsort([np.asarray(rows.fingerprints)[present], rows.labels[present]])]
    drawn, stands_for = stratified(rows.labels[present], MOST_ROWS, None)
    return present[drawn], stands_for
