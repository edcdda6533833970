"""The figures of each segment of a column."""

import os
import pickle
from collections import defaultdict
from typing import IO, Any

from kdeclf.columns.segments import Segmenter
from kdeclf.columns.structure import Structure
from kdeclf.model.decisions import Decider, Decisions
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.statistics.metrics import Figures, standing
from kdeclf.statistics.tag_scores import Card
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import TextColumn

SEGMENT_KEY = " segment "
OF_THE_WHOLE = ("classes", "tags", "confusion", "per_class")


class SegmentScores:
    """The cuts are known only after the last row, so decided rows wait on disk. One card is in memory at a time."""

    def __init__(self, name: str, decider: Decider, spool: IO[bytes]) -> None:
        self._segmenter, self._decider, self._spool = Segmenter(name, decider.model.schema), decider, spool
        self._batches: list[int] = []

    def add(self, batch: Batch, decisions: Decisions, truth: Ints, counts: Floats, among: Structure) -> None:
        self._batches.append(self._put(self._segmenter.read(batch, SEGMENT_KEY), decisions, truth, counts, among))

    def figures(self, whole: Card) -> dict[str, Figures]:
        """The least accurate first. The `whole` table's card knows the labels that the model never saw."""
        namer, model, found = self._segmenter.namer(), self._decider.model, {}
        pieces = defaultdict[str, list[int]](list)
        for cells, decisions, truth, counts, among in map(self._get, self._batches):
            names = TextColumn.of(cells.map(namer, object))
            self._segmenter.limit({*pieces, *names.texts})
            for code, name in enumerate(names.texts):
                rows = names.codes == code
                pieces[name].append(self._put(decisions.take(rows), truth[rows], counts[rows], among.take(rows)))
        for name in sorted(pieces):
            card = whole.blank()
            for decisions, truth, counts, among in map(self._get, pieces[name]):
                card.record(self._decider.policy, decisions, truth, counts, model.majority, among)
            found[name] = {key: own for key, own in card.figures().items() if key not in OF_THE_WHOLE}
        return dict(sorted(found.items(), key=lambda each: standing(each[1])))

    def _put(self, *parts: object) -> int:
        place = self._spool.seek(0, os.SEEK_END)
        pickle.dump(parts, self._spool)
        return place

    def _get(self, place: int) -> Any:
        self._spool.seek(place)
        return pickle.load(self._spool)
