"""Which rows of a table without ids a model has learned before.

Equal rows prove nothing, since rows recur by nature. It is whole earlier tables that are recognised.
"""

import numpy as np
import pandas as pd

from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.hashing import Hashes
from kdeclf.rows.rows import Rows

EVIDENCE = 12
"""Minus the log of the chance that so many rows agree by accident."""
MOST_OF_IT = 0.8
"""Of a table of mostly distinct rows. The rest may have been corrected or deleted since."""


def learned_before(table: Rows, prints: Hashes, held: int) -> Mask:
    """Of the rows that follow the `held` ones. A table also counts as learned for those that are given after it."""
    names, codes = table.files.map(str, object), pd.factorize(prints)[0]
    starts = np.flatnonzero((names[1:] != names[:-1]) | (np.diff(table.lines) <= 0)) + 1
    tables, known = np.split(np.arange(len(table)), np.union1d(starts, [held]).astype(int)), np.zeros(len(table), bool)
    rows = np.bincount(codes[:held], minlength=len(codes))
    surprise = np.log(held / rows.clip(1))[codes]
    # A row that the model holds once may still be one of many like it.
    distinct = np.mean(rows[codes[:held]] == 1) > 0.5
    for number, new in enumerate(tables):
        for old in tables[:number] if len(new) and new[0] >= held else ():
            old, left = old[~known[old]], new[~known[new]]
            if len(old) and len(left):
                begun = len(left) < len(new) or (names[old[0]] == names[new[0]] and len(old) == len(new))
                known[left[_found(codes[old], codes[left], surprise[old], bool(distinct), begun)]] = True
    return known


def _found(old: Ints, new: Ints, surprise: Floats, distinct: bool, begun: bool) -> Mask:
    """The new rows that are this old table: in any order, or as a run at either end of a table that grew or slid."""
    turn = pd.Series(new).groupby(new).cumcount().to_numpy()
    shared: Mask = turn < np.bincount(old, minlength=new.max() + 1)[new]
    enough = 0 if begun else EVIDENCE
    whole = shared.all() and len(old) == len(new)
    if (whole or (distinct and shared.sum() >= MOST_OF_IT * len(old))) and surprise.sum() >= enough:
        return shared
    found = np.zeros(len(new), bool)
    for way in (slice(None), slice(None, None, -1)):
        before, after = old[way], new[way]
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
                found[way][: len(run)] = True
                return found
    return found
