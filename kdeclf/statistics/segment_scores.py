"""The figures of each segment of a column."""

import os
import pickle
from collections import defaultdict
from typing import IO, Any

from kdeclf.columns.segments import Segmenter
from kdeclf.model.decisions import Decider, Decisions
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.rows.ties import Ties
from kdeclf.statistics.metrics import Figures, standing
from kdeclf.statistics.tag_scores import Card
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.keys import Key

OF_THE_WHOLE = ("classes", "tags", "confusion", "per_class")
"""These figures are reported for the whole table alone."""


class SegmentScores:
    """Scores the rows of each segment of the column under `key`.

    The cuts are known only after the last row, so decided rows wait on disk. One card is in memory at a time.
    """

    def __init__(self, key: Key, decider: Decider, spool: IO[bytes]) -> None:
        self._key = key
        self._segmenter = Segmenter(key.name, decider.model.schema)
        self._decider = decider
        self._spool = spool
        self._batches: list[int] = []

    def add(self, batch: Batch, decisions: Decisions, truth: Ints, counts: Floats, among: Ties) -> None:
        cells = self._segmenter.read(batch, self._key)
        self._batches.append(self._put(cells, decisions, truth, counts, among))

    def figures(self, whole: Card) -> dict[str, Figures]:
        """Return each segment's figures, the least accurate first.

        The `whole` table's card knows the labels that the model never saw.
        """
        pieces = self._pieces()
        found = {}
        for name in sorted(pieces):
            card = whole.blank()
            for decisions, truth, counts, among in map(self._get, pieces[name]):
                card.record(self._decider.policy, decisions, truth, counts, self._decider.model.majority, among)
            found[name] = {key: figure for key, figure in card.figures().items() if key not in OF_THE_WHOLE}
        return dict(sorted(found.items(), key=lambda each: standing(each[1])))

    def _pieces(self) -> dict[str, list[int]]:
        """Cut every batch by segment, and return where each segment's pieces are on disk."""
        namer = self._segmenter.namer()
        pieces = defaultdict[str, list[int]](list)
        for cells, decisions, truth, counts, among in map(self._get, self._batches):
            names = TextColumn.of(cells.map(namer, object))
            self._segmenter.limit({*pieces, *names.texts})
            for code, name in enumerate(names.texts):
                rows = names.codes == code
                pieces[name].append(self._put(decisions.take(rows), truth[rows], counts[rows], among.take(rows)))
        return pieces

    def _put(self, *parts: object) -> int:
        place = self._spool.seek(0, os.SEEK_END)
        pickle.dump(parts, self._spool)
        return place

    def _get(self, place: int) -> Any:
        self._spool.seek(place)
        return pickle.load(self._spool)
