"""This notices when a table's keys name other units than in training, as when a second study counts from 1 again.

No single row need show it. But the blend that trusts the key and the blend for strangers then disagree far too often.
Where both answer as well as they did on held-out rows, they disagree at most as often as their errors add up to.
"""

import numpy as np
import pandas as pd

from kdeclf.messages import notices
from kdeclf.messages.wording import quoted
from kdeclf.model.decisions import Decisions
from kdeclf.model.model import Model
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.hashing import hash_rows
from kdeclf.rows.split import RowKind

MOST_ROWS = 1000
FEWEST_KEYS = 10
FALSE_ALARMS = 0.002


class ReusedKeys:
    """This keeps the first rows that were familiar by a known key, and warns if their other cells contradict it."""

    def __init__(self, model: Model) -> None:
        self._model = model
        blends = model.heads[0].blends
        watched = model.schema.key is not None and RowKind.FAMILIAR in blends and RowKind.STRANGER in blends
        self._room = MOST_ROWS if watched and not model.has_tags else 0
        self._rows: list[Floats] = []

    def see(self, matrix: Floats, decisions: Decisions) -> None:
        if not self._room:
            return
        gate = self._model.router.gate
        # Where the cells may overrule a key, the rows in which they did so are the evidence.
        least = 0.0 if gate and gate.reuse else 0.5
        familiar = decisions.kinds[:, list(RowKind).index(RowKind.FAMILIAR)] > least
        rows = matrix[familiar & self._model.schema.has_known_key(matrix)][: self._room]
        if len(rows):
            self._rows.append(rows)
            self._room -= len(rows)

    def warn(self) -> None:
        if not self._rows:
            return
        schema = self._model.schema
        assert schema.key
        matrix = np.vstack(self._rows)
        keys = hash_rows(matrix[:, schema.key_places])
        key_count = len(np.unique(keys))
        blends = [self._model.head.blends[kind] for kind in (RowKind.FAMILIAR, RowKind.STRANGER)]
        if key_count < FEWEST_KEYS or not all(len(blend.holdout.labels) for blend in blends):
            return
        with_key, without_key = (blend.score(matrix).log_posterior.argmax(axis=1) for blend in blends)
        # The rows of one key are alike, so each key counts once.
        disagreement = float(pd.Series(with_key != without_key).groupby(keys).mean().mean())
        usual = min(1.0, sum(1 - blend.holdout.accuracy for blend in blends))
        from scipy.special import betainc

        disagreeing = disagreement * key_count
        if disagreement > usual and betainc(disagreeing, key_count - disagreeing + 1, usual) < FALSE_ALARMS:
            notices.warn(
                "reused-keys",
                f"the known values of {quoted(schema.key.name)} contradict the other columns in {disagreement:.0%} of "
                f"their rows, where at most {usual:.0%} is usual. If they name others than in training, the answers "
                "may be wrong: give those new values, or empty cells.",
            )
