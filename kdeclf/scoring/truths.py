"""What a test table knows of its rows beside their features: labels, weights, groups and times."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from kdeclf.columns.ids import id_key
from kdeclf.columns.labels import MOST_CLASSES, ClassFinder, unlabelled
from kdeclf.columns.spellings import label_key
from kdeclf.columns.structure import Structure, scored_structure
from kdeclf.columns.tags import incidence_of, tag_sets
from kdeclf.columns.weights import read_counts
from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.messages.wording import counted, joined, listed, option, quoted
from kdeclf.model.model import Model
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.options.text import trimmed
from kdeclf.scoring.batches import positional_header, with_structure
from kdeclf.statistics.metrics import Scorecard
from kdeclf.statistics.tag_scores import Card, TagCard
from kdeclf.tables.batch import Batch
from kdeclf.tables.names import match_names
from kdeclf.tables.table import Request, Table


class KnownColumns:
    """Of several models, the first that has a group, a clock, weights or ids names their column."""

    def __init__(self, label: str | None, weight: str | None, *models: Model) -> None:
        # Unlike the keys of the group and the clock, these do not end in a space.
        self.label_key, self._weight = f" {label or models[0].schema.label}", weight
        self._weight_key = f"  {weight or next((each.schema.weight for each in models if each.schema.weight), '')}"
        self._schema, self._timed = models[0].schema, next((each.schema for each in models if each.schema.clock), None)
        self._group = next((each.plan.group for each in models if each.plan.group), None)
        self._tags = models[0].tags
        self._named = [each.cases for each in models if each.cases and each.cases.ids]
        self._id_key, self._learned = f"   {self._named[0].roles['id'] if self._named else ''}", 0

    def added_to(self, request: Request, table: Table, label_at: int | None) -> Request:
        header = positional_header(table, self._schema, has_label=label_at is not None) or table.names

        def located(key: str) -> dict[str, int]:
            return dict(zip([key], match_names([*filter(None, [key.strip()])], header).values(), strict=False))

        weights = located(self._weight_key)
        if self._weight:
            weights[self._weight_key] = table.locate([self._weight], f"for {option('weight')}")[self._weight]
        request = replace(request, inferred={**request.inferred, **weights})
        if label_at is None:
            return request
        request = replace(request, verbatim={**request.verbatim, self.label_key: label_at, **located(self._id_key)})
        return with_structure(request, header, self._group, self._timed)

    def unlabelled(self, batch: Batch) -> Mask:
        """With tags, an empty cell is a label too."""
        if self.label_key not in batch.cells:
            return np.ones(len(batch), bool)
        return unlabelled(batch, self.label_key) & (not self._tags)

    def counts(self, batch: Batch) -> Floats:
        return read_counts(batch, self._weight_key if self._weight_key in batch.cells else None)

    def structure(self, batch: Batch) -> Structure:
        """Of rows that are about to be scored against their labels."""
        if self._id_key in batch.cells:
            self._learned += int(batch.text(self._id_key).map(lambda text: id_key(text) in self._ids, bool).sum())
        return scored_structure(batch, self._timed.clock if self._timed else None)

    @cached_property
    def _ids(self) -> set[str]:
        return {id_key(text) for cases in self._named if cases.ids for text in cases.ids.texts}

    def warn(self) -> None:
        if self._learned:
            notices.warn(f"{counted(self._learned, 'row')} had the id of a training row, so the figures are too good.")


class Truths:
    """Finds labels among a card's classes, and adds those that the model never saw."""

    def __init__(self, card: Scorecard, source: str) -> None:
        self._card, self._source = card, source
        self._finder = ClassFinder(card.classes)
        self._unknown: dict[str, int] = {}
        self._first_spellings: dict[str, str] = {}

    def read(self, batch: Batch, key: str) -> Ints:
        return batch.text(key).map(self._find, int)

    def _find(self, text: str) -> int:
        if (found := self._finder.find(text)) is not None:
            return found
        label = self._first_spellings.setdefault(label_key(text), trimmed(text))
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
            notices.warn(f"{self._source} has labels that the model never saw: {unknown}. Their rows count as errors.")
        if matched := self._finder.loosely_matched:
            pairs = joined(f"{quoted(label)} as {quoted(self._card.classes[c])}" for label, c in matched.items())
            notices.warn(f"{self._source} spells labels unlike the training table. Took {pairs}.")


class TagTruths:
    """Numbers each row's set of tags among a card's classes, and adds the tags that the model never saw."""

    def __init__(self, card: TagCard, source: str) -> None:
        self._card, self._source, self._known, self._numbers = card, source, len(card.tags), dict[str, int]()

    def read(self, batch: Batch, key: str) -> Ints:
        card, numbers = self._card, self._numbers
        sets = tag_sets(batch, key, card.separator, card.tags)
        truth = sets.map(lambda own: numbers.setdefault(own, len(numbers)), int)
        card.classes, card.tags = list(numbers), incidence_of(sets.texts, card.separator, card.tags)[0]
        return truth

    def warn(self) -> None:
        if unknown := listed(self._card.tags[self._known :]):
            notices.warn(f"{self._source} has tags that the model never saw: {unknown}. They count as misses.")


def truths_for(card: Card, source: str) -> Truths | TagTruths:
    return TagTruths(card, source) if isinstance(card, TagCard) else Truths(card, source)
