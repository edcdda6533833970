"""The warnings that a whole scored table earns."""

from collections import Counter

import numpy as np

from kdeclf import notices
from kdeclf.arrays import Floats, Ints, Mask
from kdeclf.decisions import Decisions
from kdeclf.errors import counted, joined, listed, quoted
from kdeclf.model import Model
from kdeclf.novelty import NOVEL_BELOW
from kdeclf.tables.batch import Batch, LineTally

ORDINARY_BLANKS = 0.02
"""From this share of the training rows, a row of blanks is an ordinary observation, as with tick boxes."""


class Watch:
    """Counts what was odd about the scored rows, to warn once for each kind."""

    def __init__(self, model: Model) -> None:
        self._model, self._rows = model, 0
        self._unsupported, self._novel, self._blank = LineTally(), LineTally(), LineTally()
        self._unseen: Counter[str] = Counter()
        self._gaps: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._suspects: list[Floats] = []
        self._unit = "line"

    def see(self, batch: Batch, matrix: Floats) -> None:
        schema, rows = self._model.schema, np.flatnonzero(~batch.bad)
        self._rows += len(rows)
        self._unit = batch.unit
        self._blank.add(batch.lines[rows[schema.says_nothing(matrix)]])
        if not np.isfinite(matrix).all():
            unseen: Mask = np.isinf(matrix)
            self._unseen += schema.count_by_column(unseen)
            self._gaps += schema.count_by_column(np.isnan(matrix))
            for position in np.flatnonzero(unseen.any(axis=0)):
                name = schema.features[position].name
                self._examples.setdefault(name, batch.words[name].at(rows[unseen[:, position].argmax()]))

    def see_unsupported(self, lines: Ints) -> None:
        self._unsupported.add(lines)

    def see_decisions(self, batch: Batch, matrix: Floats, decisions: Decisions) -> None:
        lines, novel = batch.lines[~batch.bad], matrix[decisions.novel]
        self.see_unsupported(lines[decisions.unsupported])
        self._novel.add(lines[decisions.novel])
        if len(novel):
            # The batches with the most novel rows are the ones that tell why.
            self._suspects = sorted([*self._suspects, novel[:: 1 + len(novel) // 200].copy()], key=len)[-3:]

    def warn(self) -> None:
        unit = self._unit
        if self._unseen:
            where = joined(
                f"{quoted(self._examples[name])} in {quoted(name)} ({counted(n, 'row')})"
                for name, n in self._unseen.most_common()
            )
            notices.warn(f"unseen levels, which training never met, favour no class: {where}.")
        usually_full = {column.name for column in self._model.schema.used if not column.gaps}
        if gaps := [(name, n) for name, n in self._gaps.most_common() if name in usually_full]:
            where = joined(f"{quoted(name)} ({counted(n, 'row')})" for name, n in gaps)
            notices.warn(
                f"cells are missing in columns that had no gap in training: {where}. The other columns decided."
            )
        if self._blank.count and self._blank_share_in_training() < ORDINARY_BLANKS:
            notices.warn(
                f"{counted(self._blank.count, 'row')} had no usable cell to go by ({self._blank.where(unit)})."
            )
        if self._unsupported.count:
            notices.warn(
                f"no class has support at {counted(self._unsupported.count, 'row')} ({self._unsupported.where(unit)}); "
                "a wider bandwidth, or else the priors, decided."
            )
        expected = NOVEL_BELOW * self._rows
        if self._novel.count > max(5 * expected, expected + 2 * expected**0.5 + 1.5):
            notices.warn(
                f"{self._novel.count:,} of {self._rows:,} rows are novel, where about 1% is usual. "
                f"Most responsible: {listed(self._culprits())}. Check units and coding."
            )

    def _blank_share_in_training(self) -> float:
        sample = self._model.sample
        return float(np.average(self._model.schema.says_nothing(sample.points), weights=sample.counts))

    def _culprits(self) -> list[str]:
        schema = self._model.schema
        shares = np.bincount(schema.sources, self._model.novelty.blame(np.vstack(self._suspects)).mean(axis=0))
        return [schema.features[j].name for j in np.argsort(-shares)[:3] if shares[j] >= shares.max() / 3]
