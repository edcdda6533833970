"""What a test table knows of its rows beside their features: labels, weights, groups and times."""

from contextlib import suppress
from copy import copy
from dataclasses import replace

from kdeclf.columns.column import Role
from kdeclf.columns.labels import MOST_CLASSES, ClassFinder
from kdeclf.columns.schema import Schema
from kdeclf.columns.structure import Structure, group_keys
from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.messages.wording import joined, listed, option, quoted
from kdeclf.scoring.batches import positional_header
from kdeclf.statistics.metrics import Scorecard
from kdeclf.tables.batch import Batch, Origin
from kdeclf.tables.names import match_names, trimmed
from kdeclf.tables.table import Request, Table

GROUP_KEY, CLOCK_KEY = " group ", " time "


class KnownColumns:
    """Of several schemas, the first that has a group or a clock names it."""

    def __init__(self, label: str | None, weight: str | None, *schemas: Schema) -> None:
        # Unlike the keys above, these do not end in a space.
        self.label_key, self.weight_key = f" {label or schemas[0].label}", weight and f"  {weight}"
        self._schema, self._clock = schemas[0], next((each.clock for each in schemas if each.clock), None)
        self._groups = [column.name for each in schemas for column in each.columns if column.role == Role.GROUP]

    def added_to(self, request: Request, table: Table, label_at: int | None) -> Request:
        inferred, verbatim = dict(request.inferred), dict(request.verbatim)
        if self.weight_key:
            (inferred[self.weight_key],) = table.locate([self.weight_key[2:]], f"for {option('weight')}").values()
        if label_at is not None:
            header = positional_header(table, self._schema, has_label=True) or table.names
            verbatim |= {self.label_key: label_at} | _located(GROUP_KEY, self._groups, header)
            if self._clock:
                (verbatim if self._clock.verbatim else inferred).update(_located(CLOCK_KEY, [self._clock.name], header))
        return replace(request, inferred=inferred, verbatim=verbatim)

    def structure(self, batch: Batch) -> Structure:
        """Only the intervals use it, so a cell that is absent or unreadable is no fault."""
        groups = group_keys(batch, GROUP_KEY) if GROUP_KEY in batch.cells else None
        if self._clock and CLOCK_KEY in batch.cells:
            origin = Origin(batch.origin.name, numerals=copy(batch.origin.numerals))
            alone = Batch(origin, batch.lines, {self._clock.name: batch.cells[CLOCK_KEY]})
            with suppress(DataError), notices.listening(notices.Listener()):
                return Structure(groups, self._clock.values(alone))
        return Structure(groups)


def _located(key: str, names: list[str], header: list[str]) -> dict[str, int]:
    with suppress(DataError):
        return dict(zip([key], match_names(names, header).values(), strict=False))
    return {}


class Truths:
    """Finds labels among a card's classes, and adds those that the model never saw."""

    def __init__(self, card: Scorecard, source: str) -> None:
        self._card, self._source = card, source
        self._finder = ClassFinder(card.classes)
        self._unknown: dict[str, int] = {}

    def find(self, text: str) -> int:
        found, label = self._finder.find(text), trimmed(text)
        if found is None and label not in self._unknown:
            if len(self._unknown) == MOST_CLASSES:
                raise DataError(
                    f"{self._source} has over {MOST_CLASSES:,} labels that the model never saw, "
                    f"such as {quoted(label)}.\nCheck {option('label')}."
                )
            self._unknown[label] = self._card.add_class(label)
        return self._unknown[label] if found is None else found

    def warn(self) -> None:
        if unknown := listed(self._unknown):
            notices.warn(f"{self._source} has labels that the model never saw: {unknown}. Their rows count as errors.")
        if matched := self._finder.loosely_matched:
            pairs = joined(f"{quoted(label)} as {quoted(self._card.classes[c])}" for label, c in matched.items())
            notices.warn(f"{self._source} spells labels unlike the training table. Took {pairs}.")
