"""This file keeps a member from seeing both a code's log odds and its telltales, the columns that give the code away.

A training row's log odds leave its own label out. So among one customer's rows, those with the lower odds of "yes" are
the ones labelled "yes". A member that can recognise the customer, say by age and region, learns just that. It then does
far better on held-out rows than on new ones, whose log odds leave nothing out.

So some members see the log odds without the telltales, and the others see the telltales without the log odds.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from kdeclf.columns.codes import Codes
from kdeclf.columns.schema import Schema
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.rows.rows import Rows
from kdeclf.training.members.lineup import Lineup

CROWD = 20
"""The columns that are seen with the log odds must leave a row among about this many codes."""
LEAST_ALLOWED = 1.0
"""However few the codes are, those columns may say this many nats about them."""
NEGLIGIBLE = 0.05
"""A column that seems to say fewer nats than this about the codes counts as saying nothing."""
MOST_ROWS_A_CODE = 100
"""If the typical row shares its code with more rows than this, one label moves the log odds too little to matter."""
FEWEST_PAIRS = 30
MOST_PAIRS = 2000
"""A column is judged on at most this many pairs of rows that have the same code."""


class Leak(NamedTuple):
    """This holds two sets of coordinates that no member may see together."""

    odds: Ints
    telltales: Ints


def find_leaks_of_codes(schema: Schema, rows: Rows, sample: Sample) -> list[Leak]:
    """Return a leak for each column of codes that has telltales."""
    columns = [(each, places) for each, places in schema.placed if isinstance(each, Codes) and each.informative]
    others = np.intersect1d(schema.predictive, schema.unsupervised)
    if not (columns and len(others)):
        return []
    # The sample is sorted by class, which would make a code's successive rows alike.
    shuffled = np.asarray(rows.fingerprints)[sample.origins].argsort(kind="stable")
    leaks = []
    for column, places in columns:
        codes = schema.keys_of(column.name, rows.columns)[sample.origins]
        first, second = (shuffled[each] for each in _pairs(codes[shuffled]))
        if len(first) < FEWEST_PAIRS or _typical_size(codes) > MOST_ROWS_A_CODE:
            continue
        cells = [sample.points[np.ix_(each, others)] for each in (first, second)]
        nats = _information(cells[0], cells[1], sample.levels[others] == 0)
        allowed = max(np.log(len(pd.unique(codes)) / CROWD), LEAST_ALLOWED)
        least_first = nats.argsort(kind="stable")
        telltales = others[least_first[nats[least_first].cumsum() > allowed]]
        if len(telltales):
            leaks.append(Leak(places, telltales))
    return leaks


def _typical_size(codes: Floats) -> float:
    """Return the median, over the rows that have a code, of the number of rows with that code."""
    _, code, sizes = np.unique(codes[np.isfinite(codes)], return_inverse=True, return_counts=True)
    return float(np.median(sizes[code]))


def _pairs(codes: Floats) -> tuple[Ints, Ints]:
    """Return the positions of the first rows that have a later row of their code, and those of the next such rows."""
    by_code = codes.argsort(kind="stable")
    has_next = np.flatnonzero(np.diff(codes[by_code]) == 0)
    earliest = has_next[by_code[has_next].argsort()[:MOST_PAIRS]]
    return by_code[earliest], by_code[earliest + 1]


def _information(first: Floats, second: Floats, numeric: Mask) -> Floats:
    """Return roughly how many nats each column says about the code, from pairs x columns of rows with the same code.

    Below, the first column is the same in both rows of a pair, and has 4 values. The second is drawn anew.

    >>> rng = np.random.default_rng(0)
    >>> region = rng.integers(4, size=2000)
    >>> first, second = (np.column_stack([region, rng.normal(size=2000)]) for _ in range(2))
    >>> _information(first, second, np.array([False, True])).round(1).tolist()
    [1.4, 0.0]
    """
    least_share = 1 / len(first)
    equal = (first == second).mean(axis=0).clip(least_share, 1 - least_share)
    by_chance = (first == np.roll(second, 1, axis=0)).mean(axis=0).clip(least_share, 1 - least_share)
    # This is the Kullback-Leibler divergence of being equal within a code from being equal by chance.
    by_equality = equal * np.log(equal / by_chance) + (1 - equal) * np.log((1 - equal) / (1 - by_chance))
    ranks = pd.DataFrame(np.vstack([first, second])).rank().to_numpy()
    within = np.square(ranks[: len(first)] - ranks[len(first) :]).mean(axis=0) / 2
    # A normal variable that keeps the share s of its variance within a code says -log(s) / 2 nats about the code.
    by_nearness = -np.log((within + 1) / (ranks.var(axis=0) + 1)) / 2
    nats = np.maximum(by_equality, numeric * np.minimum(by_nearness, -np.log(by_chance)))
    return np.where(nats < NEGLIGIBLE, 0, nats)


def kept_apart(lineup: Lineup, leaks: list[Leak], schema: Schema) -> Lineup:
    """Return the lineup in which no member sees both sides of a leak. Rows are still condensed by both."""

    # Members that saw alike must still share one function, since they share their work by it.
    @cache
    def narrowed(sees: Callable[[Schema], Ints | None], prefers_odds: bool) -> Callable[[Schema], Ints | None]:
        seen = sees(schema)
        if seen is None:
            return sees
        kept = seen
        for leak in leaks:
            if np.isin(leak.odds, seen).any() and np.isin(leak.telltales, seen).any():
                kept = kept[~np.isin(kept, leak.telltales if prefers_odds else leak.odds)]
        return sees if kept is seen else lambda _: kept

    members = [replace(each, sees=narrowed(each.sees, each.prefers_odds)) for each in lineup.members]
    first_saw = lineup.members[0].sees
    return replace(lineup, members=members, condense_in=None if members[0].sees is first_saw else first_saw)
