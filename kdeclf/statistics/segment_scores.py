"""This module scores each segment of a column."""

import os
import pickle
from collections import defaultdict
from typing import IO, Any

import numpy as np

from kdeclf.columns.segments import Segmenter
from kdeclf.model.decisions import Decider, Decisions
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.rows.tags import incidence_of
from kdeclf.rows.ties import Ties
from kdeclf.statistics.decision_rates import DecisionRates
from kdeclf.statistics.metrics import Figures, standing
from kdeclf.statistics.parity import parity_figures
from kdeclf.statistics.tag_scores import Card, TagCard
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.keys import Key

OF_THE_WHOLE = ("classes", "tags", "confusion", "per_class")
"""These figures are reported for the whole table alone."""


class SegmentScores:
    """This scores the rows of each segment of the column that `key` names.

    The cuts are known only after the last row, so decided rows wait on disk. One card is in memory at a time.
    """

    def __init__(self, key: Key, decider: Decider, spool: IO[bytes]) -> None:
        self._key = key
        self._segmenter = Segmenter(key.name, decider.model.schema)
        self._decider = decider
        self._spool = spool
        self._batches: list[int] = []
        self._weights_are_counts = True

    def add(self, batch: Batch, decisions: Decisions, truth: Ints, counts: Floats, among: Ties) -> None:
        cells = self._segmenter.read(batch, self._key)
        self._weights_are_counts &= not (counts % 1).any()
        self._batches.append(self._put(cells, decisions, truth, counts, among))

    def figures(self, whole: Card) -> Figures:
        """Return each segment's figures under `by`, the least accurate first, and their `parity` for a positive class.

        The `whole` table's card knows the labels that the model never saw.
        """
        positive = self._decider.positive
        pieces = self._pieces()
        segments = {name: self._scores(pieces[name], whole) for name in sorted(pieces)}
        worst_first = dict(sorted(segments.items(), key=lambda each: standing(each[1])))
        if positive is None:
            return {"by": worst_first}
        is_positive = _positive_labels(whole, positive)
        rates = {name: self._rates(pieces[name], positive, is_positive) for name in segments}
        for name, segment in segments.items():
            for rate, mean in rates[name].means.items():
                segment[rate] = mean.value
                segment["intervals"][rate] = mean.interval()
        return {"by": worst_first, "parity": parity_figures(rates, self._decider.model.labels[positive])}

    def _scores(self, places: list[int], whole: Card) -> Figures:
        """Return the usual figures of the segment whose pieces are at these places on disk."""
        card = whole.blank()
        for decisions, truth, counts, among in map(self._get, places):
            card.record(self._decider.policy, decisions, truth, counts, self._decider.model.majority, among)
        return {key: figure for key, figure in card.figures().items() if key not in OF_THE_WHOLE}

    def _rates(self, places: list[int], positive: int, is_positive: Mask) -> DecisionRates:
        """Return the positive class's rates in that segment. `is_positive` has an entry for each true label."""
        rates = DecisionRates(self._weights_are_counts)
        for decisions, truth, counts, among in map(self._get, places):
            answers = decisions.answers
            flagged = answers[:, positive] > 0 if self._decider.model.has_tags else answers == positive
            rates.add(is_positive[truth], flagged, decisions.posterior[:, positive], counts, among)
        return rates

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
        """Return the place on disk to which these parts were appended. `_get` reads them back."""
        place = self._spool.seek(0, os.SEEK_END)
        pickle.dump(parts, self._spool)
        return place

    def _get(self, place: int) -> Any:
        self._spool.seek(place)
        return pickle.load(self._spool)


def _positive_labels(card: Card, positive: int) -> Mask:
    """Return, for each of the card's true labels, whether it is the positive class or holds the positive tag."""
    if isinstance(card, TagCard):
        return incidence_of(card.classes, card.separator, card.tags)[1][:, positive]
    return np.asarray(np.arange(len(card.classes)) == positive)
