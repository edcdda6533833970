"""This stage gives later rows their keys' histories, and makes a split for each degree of staleness.

A row that is scored in March has a history that ends with training, in December. So the blend for later rows learns
from histories that were cut off at a random earlier time. The next period's rows have fresh ones, and a blend of
their own.
"""

from dataclasses import replace

import numpy as np

from kdeclf.columns.history import LAST
from kdeclf.infer.histories import find_histories, trusted_times
from kdeclf.model.horizon import Horizon
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.hashing import hash_rows, scramble
from kdeclf.rows.split import RowKind, Split
from kdeclf.training.gaps import gap_of
from kdeclf.training.splits import FEWEST_FELLOWS
from kdeclf.training.table import TrainingTable

FRESH = 0.8
"""A fresh history is cut at most this many periods back. Months differ in length, so a whole period could skip one."""
FURTHEST = 0.5
"""A stale history is cut at most this share of the training period back."""
NEAREST = 1 / 3
"""A stale history is cut back by at least this share of the furthest cut."""
LATE = 0.75
"""The usual number of rows in a period is taken where this share of the rows has come."""


def with_histories(table: TrainingTable, splits: list[Split], seed: int) -> tuple[TrainingTable, list[Split]]:
    """Return the table with the histories that help in its schema, and the splits with their values."""
    *others, later = splits
    rows = table.rows
    table = replace(table, schema=replace(table.schema, histories=()))
    has_every_row = table.remainder is None and rows.draws is None
    wanted = later.share is not None and later.forward and "group" not in table.schema.roles.off
    if not (wanted and has_every_row) or table.min_rows:
        return table, splits
    gap = gap_of(table)
    histories, findings = find_histories(rows, table.schema, later.forward, gap, table.named.promised)
    if not histories:
        return table, splits
    times = trusted_times(rows)
    keys = [table.schema.keys_of(history.key, rows.columns) for history in histories]
    draws = _draws(keys[0], times, seed)

    def with_values(kind: RowKind, staleness: Floats) -> Split:
        pairs = zip(histories, keys, strict=True)
        values = [history.encode(row_keys, times, rows.columns, staleness) for history, row_keys in pairs]
        known = values[0][:, LAST] < len(rows.classes)
        # A past in which hardly any row had such a history cannot show what the whole table teaches about it.
        folds = tuple(fold for fold in later.forward if np.count_nonzero(fold.trained[known]) >= FEWEST_FELLOWS)
        return replace(later, kind=kind, forward=folds, histories=np.hstack(values))

    period = histories[0].period
    end = _end_of_full_periods(times, period)
    furthest = max(FURTHEST * (end - float(np.nanmin(times))), 2 * period)
    nearest = max(NEAREST * furthest, period)
    stale = with_values(RowKind.LATER, nearest + (furthest - nearest) * draws)
    fresh = with_values(RowKind.NEXT, FRESH * period * draws)
    horizon = Horizon(end + gap, 1.1 * period, (nearest + furthest) / 2, furthest + period)
    kept = tuple(replace(each, timeline=each.timeline.for_cuts_from(end - period - gap)) for each in histories)
    table = replace(table, schema=replace(table.schema, histories=kept), horizon=horizon)
    return table.with_findings(findings), [*others, stale, fresh]


def _end_of_full_periods(times: Floats, period: float) -> float:
    """Return the last time at which the period just ended had at least half the usual number of rows.

    A few rows of a month that has only begun do not make the other keys' histories any fresher.

    >>> _end_of_full_periods(np.array([1.0, 2.0, 3.0, 4.0]).repeat([50, 50, 50, 5]), period=1.0)
    3.0
    """
    ordered = np.sort(times[np.isfinite(times)])
    rows_in_period = ordered.searchsorted(ordered, "right") - ordered.searchsorted(ordered - FRESH * period)
    usual = rows_in_period[int(LATE * len(ordered))]
    return float(ordered[rows_in_period >= usual / 2][-1])


def _draws(keys: Floats, times: Floats, seed: int) -> Floats:
    """Return a number from 0 to 1 for each row, which looks random and owes nothing to the labels."""
    hashes = hash_rows(np.nan_to_num(np.column_stack([keys, times])))
    return scramble(hashes + np.uint64(seed % 2**64)) / 2.0**64
