"""This reads what a test table knows of its rows beside their features: labels, weights, groups and times."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.messages.wording import counted, joined, listed, option, quoted
from kdeclf.model.model import Model
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.options.text import trimmed
from kdeclf.rows.blank_labels import fill_blank_labels
from kdeclf.rows.ids import id_key
from kdeclf.rows.labels import MOST_CLASSES, ClassFinder
from kdeclf.rows.tags import incidence_of, parse_tags
from kdeclf.rows.ties import Ties
from kdeclf.rows.weights import parse_weights
from kdeclf.scoring.reading import parse_ties, positional_header, with_ties
from kdeclf.statistics.metrics import Scorecard
from kdeclf.statistics.tag_scores import Card, TagCard
from kdeclf.tables.batch import Batch
from kdeclf.tables.keys import Key, Purpose
from kdeclf.tables.names import match_names
from kdeclf.tables.spellings import typing_key
from kdeclf.tables.table import Request, Table


class Known(NamedTuple):
    """This says, for each row of a batch, whether it lacks a label and how many observations it counts as."""

    unlabelled: Mask
    counts: Floats

    @property
    def usable(self) -> Mask:
        """Return the rows that can be scored against their labels."""
        return ~self.unlabelled & (self.counts > 0)


class KnownColumns:
    """This asks a test table for its labels, weights, ids, groups and times, and parses them.

    Of several models, the first that has a group, a clock, weights or ids names their column. So too for the
    meaning of a blank label.
    """

    def __init__(self, label: str | None, weight: str | None, *models: Model) -> None:
        schemas = [model.schema for model in models]
        self._schema = schemas[0]
        self._has_tags = models[0].has_tags
        self._blank_label = next((each.blank_label for each in schemas if each.blank_label), None)
        self.label_key = Key(label or self._schema.label, Purpose.LABEL)
        self._given_weight = weight
        self._weight_key = Key(weight or next((each.weight for each in schemas if each.weight), ""), Purpose.WEIGHT)
        self._group = next((each.roles.group for each in schemas if each.roles.group), None)
        self._clock = next((each.own_clock for each in schemas if each.own_clock), None)
        self._with_ids = [model for model in models if model.rows is not None and model.rows.ids is not None]
        self._id_key = Key(next((model.schema.roles.id or "" for model in self._with_ids), ""), Purpose.ID)
        self._learned = 0

    def added_to(self, request: Request, table: Table, label_at: int | None) -> Request:
        """Return the request with these columns, as far as the table has them. Without labels only weights matter."""
        header = positional_header(table, self._schema, has_label=label_at is not None) or table.names

        def located(key: Key) -> dict[Key, int]:
            positions = match_names([key.name], header) if key.name else {}
            return {key: positions[key.name]} if positions else {}

        if weight := self._given_weight:
            weights = {self._weight_key: table.locate([weight], f"for {option('weight')}")[weight]}
        else:
            weights = located(self._weight_key)
        request = replace(request, inferred={**request.inferred, **weights})
        if label_at is None:
            return request
        request = replace(request, verbatim={**request.verbatim, self.label_key: label_at, **located(self._id_key)})
        return with_ties(request, header, self._group, self._clock)

    def parse(self, batch: Batch) -> Known:
        """Return which rows have a label, and their counts. Cells that cannot be read flag their rows."""
        unlabelled = np.ones(len(batch), bool)
        if self.label_key in batch.cells:
            unlabelled = fill_blank_labels(batch, self.label_key, self._blank_label, self._has_tags)
        weight_key = self._weight_key if self._weight_key in batch.cells else None
        return Known(unlabelled, batch.accept(parse_weights(batch, weight_key), weight_key))

    def ties(self, batch: Batch) -> Ties:
        """Return the rows' groups and times."""
        return parse_ties(batch, self._group, self._clock)

    def count_learned(self, batch: Batch) -> None:
        """Count the rows that have the id of a training row, for `warn`."""
        if self._id_key in batch.cells:
            self._learned += int(batch.text(self._id_key).map(lambda text: id_key(text) in self._ids, bool).sum())

    @cached_property
    def _ids(self) -> set[str]:
        columns = (model.rows.ids for model in self._with_ids if model.rows is not None)
        return {id_key(text) for ids in columns if ids is not None for text in ids.texts}

    def warn(self) -> None:
        if self._learned:
            notices.warn(
                "training-rows",
                f"{counted(self._learned, 'row')} had the id of a training row, so the figures are too good.",
            )


class Truths:
    """This finds labels among a card's classes, and adds those that the model never saw."""

    def __init__(self, card: Scorecard, source: str) -> None:
        self._card = card
        self._source = source
        self._finder = ClassFinder(card.classes)
        self._unknown: dict[str, int] = {}
        self._first_spellings: dict[str, str] = {}

    def read(self, batch: Batch, key: Key) -> Ints:
        """Return each row's position among the card's classes."""
        return batch.text(key).map(self._find, int)

    def _find(self, text: str) -> int:
        if (position := self._finder.find(text)) is not None:
            return position
        label = self._first_spellings.setdefault(typing_key(text), trimmed(text))
        if label not in self._unknown:
            if len(self._unknown) == MOST_CLASSES:
                raise DataError(
                    f"{self._source} has over {MOST_CLASSES:,} labels that the model never saw, "
                    f"such as {quoted(label)}.\nCheck {option('label')}."
                )
            self._unknown[label] = self._card.add_class(label)
        return self._unknown[label]

    def warn(self) -> None:
        if unknown := listed(self._unknown):
            notices.warn(
                "unknown-labels",
                f"{self._source} has labels that the model never saw: {unknown}. Their rows count as errors.",
            )
        if matched := self._finder.loosely_matched:
            pairs = joined(f"{quoted(label)} as {quoted(self._card.classes[c])}" for label, c in matched.items())
            notices.warn("respelled-labels", f"{self._source} spells labels unlike the training table. Took {pairs}.")


class TagTruths:
    """This numbers each row's set of tags among a card's classes, and adds the tags that the model never saw."""

    def __init__(self, card: TagCard, source: str) -> None:
        self._card = card
        self._source = source
        self._known = len(card.tags)
        self._numbers: dict[str, int] = {}

    def read(self, batch: Batch, key: Key) -> Ints:
        """Return each row's position among the card's sets of tags."""
        card = self._card
        sets = parse_tags(batch, key, card.separator, card.tags).values
        truth = sets.map(lambda tags: self._numbers.setdefault(tags, len(self._numbers)), int)
        card.classes = list(self._numbers)
        card.tags = incidence_of(sets.texts, card.separator, card.tags)[0]
        return truth

    def warn(self) -> None:
        if unknown := listed(self._card.tags[self._known :]):
            notices.warn(
                "unknown-tags", f"{self._source} has tags that the model never saw: {unknown}. They count as misses."
            )


def truths_for(card: Card, source: str) -> Truths | TagTruths:
    """Return what finds a table's labels or tags for this card. `source` names the table in messages."""
    return TagTruths(card, source) if isinstance(card, TagCard) else Truths(card, source)
