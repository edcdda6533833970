"""This module tells which rows of a table without ids a model has learned before.

Equal rows prove nothing, since rows recur by nature. It is whole earlier tables that are recognised: the same table in
any order, one that grew, or a window that slid on in order. Any other large overlap may hold corrections, or rows that
would count twice. Only ids can tell those from new rows, so it is an error.
"""

import numpy as np
import pandas as pd

from kdeclf.errors import DataError
from kdeclf.messages.wording import option
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.hashing import Hashes
from kdeclf.rows.rows import Rows
from kdeclf.tables.cells import Cells, TextColumn
from kdeclf.tables.names import folded

EVIDENCE = 12
"""Rows match beyond doubt if minus the log of the chance that they agree by accident is at least this."""
LARGE = 0.1
"""An overlap is large from this share of the smaller table up."""
SHUFFLES = 40
"""The rows are dealt out at random this many times, to see how much two tables overlap by chance."""
DEVIATIONS = 3.0
"""An overlap must exceed chance by this many standard deviations to count as a sign of a known table."""
DEVIATIONS_TO_STOP = 4.5
"""An unexplained overlap must exceed chance by this many standard deviations to be an error."""
KEPT_BITS = 32
"""Numbers are compared by this many leading bits.

That is over nine digits, and far enough from the fifteenth that a spreadsheet's rounding there seldom shows.
"""


def as_resaved(cells: Cells) -> Cells:
    """Return the cells without what a spreadsheet may change: letter case, spacing and a number's last digits."""
    if isinstance(cells, TextColumn):
        return cells.respelled(list(map(folded, cells.texts)))
    if isinstance(cells, np.ndarray):
        mantissas, exponents = np.frexp(cells)
        return np.asarray(np.ldexp(np.round(mantissas * 2.0**KEPT_BITS), exponents - KEPT_BITS))
    return cells


def learned_before(rows: Rows, cells: Hashes, contents: Hashes, held: int) -> Mask:
    """Return a mask of the new rows that were learned before. The first `held` rows are the model's own.

    `cells` are equal for rows with equal features, and `contents` if their labels and weights are equal too. Each new
    table is also compared with the new tables before it.
    """
    cell_codes = pd.factorize(cells)[0]
    codes = pd.factorize(contents)[0]
    names = rows.files.map(str, object)
    starts = np.flatnonzero((names[1:] != names[:-1]) | (np.diff(rows.lines) <= 0)) + 1
    tables = np.split(np.arange(len(rows)), np.union1d(starts, [held]).astype(int))
    surprise = _surprise(codes, held)
    cell_surprise = _surprise(cell_codes, held)
    known = np.zeros(len(rows), bool)
    for number, new in enumerate(tables):
        if not len(new) or new[0] < held:
            continue
        earlier = [table[~known[table]] for table in tables[:number]]
        all_earlier = np.concatenate(earlier)
        overlaps = _beyond_chance(codes[all_earlier], codes[new], DEVIATIONS)
        if overlaps and _shared(codes[all_earlier], codes[new]).all():
            known[new] = True
            continue
        for old in filter(len, earlier):
            left = new[~known[new]]
            if len(left):
                begun = len(left) < len(new) or (names[old[0]] == names[new[0]] and len(old) == len(new))
                known[left[_found(codes[old], codes[left], surprise[old], overlaps, begun)]] = True
        unmatched = all_earlier[~_shared(codes[new[known[new]]], codes[all_earlier])]
        rest = cell_codes[new[~known[new]]]
        # Where rows recur by nature, only their order shows a table whose labels were corrected.
        relabelled = (_at_an_end(rest, cell_codes[old]) for old in earlier if cell_surprise[old].sum() >= EVIDENCE)
        if any(relabelled) or _is_large_overlap(cell_codes[unmatched], rest):
            raise _overlap_error(names[new[0]], int(_shared(cell_codes[all_earlier], rest).sum()))
    return known


def _surprise(codes: Ints, held: int) -> Floats:
    """Return minus the log of each row's share among the `held` ones."""
    counts = np.bincount(codes[:held], minlength=len(codes)).clip(1)
    return np.asarray(np.log(held / counts)[codes])


def _at_an_end(new: Ints, old: Ints) -> bool:
    """Return whether the old rows stand in their order at either end of the new ones."""
    return np.array_equal(new[: len(old)], old) or np.array_equal(new[-len(old) :], old)


def twins(old: Ints | Hashes, new: Ints | Hashes) -> Ints:
    """Return the position of an equal old row for each new one, or -1. No old row serves twice."""

    def numbered(keys: Ints | Hashes) -> pd.MultiIndex:
        return pd.MultiIndex.from_arrays([keys, pd.Series(keys).groupby(keys).cumcount()])

    return np.asarray(numbered(old).get_indexer(numbered(new)))


def _shared(old: Ints, new: Ints) -> Mask:
    """Return which new rows have a twin among the old ones."""
    shared = np.isin(new, old, kind="table")
    shared[shared] = twins(old, new[shared]) >= 0
    return shared


def _beyond_chance(old: Ints, new: Ints, deviations: float, least: float = 0) -> bool:
    """Return whether the tables share more rows than they do when all their rows are dealt out at random.

    The excess must be this many standard deviations, and at `least` this many rows.
    """
    codes = pd.factorize(np.append(old, new))[0]
    totals = np.bincount(codes)

    def overlap(dealt: Ints) -> int:
        counts = np.bincount(dealt, minlength=len(totals))
        return int(np.minimum(counts, totals - counts).sum())

    observed = overlap(codes[: len(old)])
    if observed <= max(deviations, least):
        return False
    generator = np.random.default_rng(0)
    by_chance = [overlap(generator.choice(codes, len(new), replace=False)) for _ in range(SHUFFLES)]
    return bool(observed - np.mean(by_chance) > max(deviations * max(float(np.std(by_chance)), 1), least))


def _is_large_overlap(old: Ints, new: Ints) -> bool:
    # Dealt at random, up to half of the rows that are there twice still fall on both sides.
    return _beyond_chance(old, new, DEVIATIONS_TO_STOP, least=LARGE / 2 * min(len(old), len(new)))


def _overlap_error(name: str, shared: int) -> DataError:
    return DataError(
        f"{name}: {shared:,} rows have the features of rows that the model has learned, yet the table is not an "
        "earlier one with rows added. They may be repeats, corrections or new cases.\n"
        f"Fit the model again with {option('id')}, so that an update can tell, or fit it on the rows that you want."
    )


def _found(old: Ints, new: Ints, surprise: Floats, overlaps: bool, begun: bool) -> Mask:
    """Return a mask of the new rows that repeat this old table, in any order or as a run at either end.

    A run is what is left of a table that grew or slid. A long table holds a short one by chance if rows recur by
    nature, so it must be one that `overlaps` beyond chance. `begun` says that there is already a sign that the new
    table is a known one, so that a match from the old table's start needs no further evidence.
    """
    shared = _shared(old, new)
    enough = 0 if begun else EVIDENCE
    if shared.sum() == len(old) and (overlaps or (shared.all() and surprise.sum() >= enough)):
        return shared
    repeated = np.zeros(len(new), bool)
    for way in (slice(None), slice(None, None, -1)):
        before = old[way]
        after = new[way]
        for start in np.flatnonzero(before == after[0]):
            run = before[start:]
            if (
                len(run) + bool(start) <= len(after)
                and run[-1] == after[len(run) - 1]
                and (run == after[: len(run)]).all()
            ):
                # A run that may start anywhere has that many more chances.
                if surprise[way][start:].sum() < (EVIDENCE + np.log(len(old)) if start else enough):
                    break
                repeated[way][: len(run)] = True
                return repeated
    return repeated
