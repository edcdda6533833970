"""This notices when a table's keys name other units than in training, as when a second study counts from 1 again.

One sign is that many keys have lost their traits, such as their height. Where the traits cannot tell units apart, no
single row need show it. But the blends that trust the key and the blend for strangers then disagree far too often.
Where both answer as well as they did on held-out rows, they disagree at most as often as their errors add up to.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from kdeclf.messages import notices
from kdeclf.messages.wording import listed, quoted
from kdeclf.model.decisions import Decisions
from kdeclf.model.model import Model
from kdeclf.model.router import KINDS
from kdeclf.model.traits import Traits
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.rows.split import RowKind
from kdeclf.tables.cells import Cells

MOST_ROWS = 1000
FEWEST_KEYS = 10
FALSE_ALARMS = 0.002
MOST_CHANGED = 0.5
"""In the ordinary course of things, the traits of at most this share of the keys point to someone else."""


class ReusedKeys:
    """This keeps the first rows that have a known key, and warns if their other cells contradict it."""

    def __init__(self, model: Model) -> None:
        self._model = model
        blends = model.heads[0].blends
        watched = model.schema.key is not None and RowKind.FAMILIAR in blends and RowKind.STRANGER in blends
        self._room = MOST_ROWS if watched and not model.has_tags else 0
        self._parts: list[tuple[Floats, Floats, Floats]] = []
        """For each batch, these are the rows' keys, their coordinates and their kinds."""

    def see(self, columns: Mapping[str, Cells], good: Ints, matrix: Floats, decisions: Decisions) -> None:
        """Keep some rows. The `columns` cover a whole batch, and the matrix and decisions only its `good` rows."""
        key = self._model.schema.key
        if not (self._room and key and key.name in columns):
            return
        keys = self._model.schema.keys_of(key.name, columns)[good]
        known = np.flatnonzero(np.isfinite(keys))[: self._room]
        self._parts.append((keys[known], matrix[known], decisions.kinds[known]))
        self._room -= len(known)

    def warn(self) -> None:
        if sum(len(keys) for keys, _, _ in self._parts) < FEWEST_KEYS:
            return
        keys, matrix, kinds = (np.concatenate(each) for each in zip(*self._parts, strict=True))
        traits = self._model.router.traits
        if traits and traits.tell_units_apart:
            sign = self._lost_traits(traits, keys, matrix)
        else:
            sign = self._disagreement(keys, matrix, kinds)
        if sign:
            assert self._model.schema.key
            notices.warn(
                "reused-keys",
                f"the known values of {quoted(self._model.schema.key.name)} {sign}. If they name others than in "
                "training, the answers may be wrong: give those new values, or empty cells.",
            )

    def _lost_traits(self, traits: Traits, keys: Floats, matrix: Floats) -> str | None:
        """Return the words for how many keys have lost their traits, or None if few have."""
        if len(np.unique(keys)) < FEWEST_KEYS:
            return None
        equalities = traits.equalities(keys, matrix)
        contradicted = traits.evidence(equalities) < 0
        share = _mean_over_keys(contradicted, keys)
        if share <= MOST_CHANGED:
            return None
        differing = (equalities[contradicted] < 0.5).mean(axis=0)
        moved = traits.coordinates[differing >= differing.max() / 2]
        names = [each.name for each, places in self._model.schema.placed if np.isin(places, moved).any()]
        return f"kept their {listed(names)} all through training, but {share:.0%} of them now differ in that"

    def _disagreement(self, keys: Floats, matrix: Floats, kinds: Floats) -> str | None:
        """Return the words for how often the key and the other cells disagree, or None if luck may explain it."""
        blends = self._model.head.blends
        kind = self._commonest_trusting_kind(kinds)
        gate = self._model.router.gate
        # Where the cells may overrule a key, the rows in which they did so are the evidence.
        trusting = kinds[:, KINDS.index(kind)] > (0.0 if gate and gate.reuse else 0.5)
        keys = keys[trusting]
        key_count = len(np.unique(keys))
        compared = [blends[kind], blends[RowKind.STRANGER]]
        if key_count < FEWEST_KEYS or not all(len(blend.holdout.labels) for blend in compared):
            return None
        with_key, without_key = (blend.score(matrix[trusting]).log_posterior.argmax(axis=1) for blend in compared)
        disagreement = _mean_over_keys(with_key != without_key, keys)
        usual = min(1.0, sum(1 - blend.holdout.accuracy for blend in compared))
        if disagreement <= usual:
            return None
        from scipy.special import betainc

        disagreeing = disagreement * key_count
        if betainc(disagreeing, key_count - disagreeing + 1, usual) >= FALSE_ALARMS:
            return None
        return f"contradict the other columns in {disagreement:.0%} of their rows, where at most {usual:.0%} is usual"

    def _commonest_trusting_kind(self, kinds: Floats) -> RowKind:
        """Return the kind that most of the rows are of, among those whose blends see the key or its history."""
        trusting = (
            [RowKind.FAMILIAR, RowKind.NEXT, RowKind.LATER] if self._model.schema.histories else [RowKind.FAMILIAR]
        )
        return max(trusting, key=lambda kind: kinds[:, KINDS.index(kind)].sum())


def _mean_over_keys(marks: Mask, keys: Floats) -> float:
    """Return the share of the rows that are marked, with each key counted once, since its rows are alike."""
    return float(pd.Series(marks).groupby(keys).mean().mean())
