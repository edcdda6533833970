"""What a test table knows of its rows beside their features: labels, weights, groups and times."""

from dataclasses import replace

from kdeclf.columns.labels import MOST_CLASSES, ClassFinder
from kdeclf.columns.spellings import label_key
from kdeclf.columns.structure import Structure, scored_structure
from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.messages.wording import joined, listed, option, quoted
from kdeclf.model.model import Model
from kdeclf.scoring.batches import positional_header, with_structure
from kdeclf.statistics.metrics import Scorecard
from kdeclf.tables.batch import Batch
from kdeclf.tables.names import trimmed
from kdeclf.tables.table import Request, Table


class KnownColumns:
    """Of several models, the first that has a group or a clock names it."""

    def __init__(self, label: str | None, weight: str | None, *models: Model) -> None:
        # Unlike the keys of the group and the clock, these do not end in a space.
        self.label_key, self.weight_key = f" {label or models[0].schema.label}", weight and f"  {weight}"
        self._schema, self._timed = models[0].schema, next((each.schema for each in models if each.schema.clock), None)
        self._group = next((each.plan.group for each in models if each.plan.group), None)

    def added_to(self, request: Request, table: Table, label_at: int | None) -> Request:
        if self.weight_key:
            (at,) = table.locate([self.weight_key[2:]], f"for {option('weight')}").values()
            request = replace(request, inferred={**request.inferred, self.weight_key: at})
        if label_at is None:
            return request
        request = replace(request, verbatim={**request.verbatim, self.label_key: label_at})
        header = positional_header(table, self._schema, has_label=True) or table.names
        return with_structure(request, header, self._group, self._timed)

    def structure(self, batch: Batch) -> Structure:
        return scored_structure(batch, self._timed.clock if self._timed else None)


class Truths:
    """Finds labels among a card's classes, and adds those that the model never saw."""

    def __init__(self, card: Scorecard, source: str) -> None:
        self._card, self._source = card, source
        self._finder = ClassFinder(card.classes)
        self._unknown: dict[str, int] = {}
        self._first_spellings: dict[str, str] = {}

    def find(self, text: str) -> int:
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
