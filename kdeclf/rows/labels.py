"""Labels as text: parsing them, putting them in order, and finding one among a model's classes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal

from kdeclf.messages import notices
from kdeclf.messages.wording import counted
from kdeclf.numerics.arrays import Mask
from kdeclf.options.text import trimmed
from kdeclf.tables.batch import Batch, RowTally
from kdeclf.tables.keys import Key
from kdeclf.tables.names import folded, number_of, truth_of, unescaped
from kdeclf.tables.numerals import cleaned
from kdeclf.tables.parsed import Parsed
from kdeclf.tables.parsers import spreadsheet_errors

MOST_CLASSES = 1000

# The hyphens of A-, x -1 and 1-2 mean something.
_JOINER = re.compile(r"(?<=[^\W\d_])[-_](?=[^\W_])|(?<=\d)[-_](?=[^\W\d_])")


def parse_blank_labels(batch: Batch, key: Key) -> Parsed[Mask]:
    """The rows whose label is empty, a null or listed in --na-values. A spreadsheet's error value is a fault."""
    column = batch.text(key)
    blanks = {"", *batch.origin.numerals.blanks}
    blank = column.map(lambda text: trimmed(text) in blanks, bool)
    return Parsed(blank, spreadsheet_errors(column, batch.origin.numerals))


def warn_unlabelled(tally: RowTally, source: str) -> None:
    if tally.count:
        notices.warn(
            "empty-labels", f"{source}: left out {counted(tally.count, 'row')} with an empty label ({tally.where()})."
        )


def label_key(label: str) -> str:
    """A key that is equal for labels that differ only in case, width, spaces, _ or - between words, or a final stop."""
    label = cleaned(unescaped(trimmed(label)))
    if number_of(label) is not None:
        return label
    label = re.sub(r"(?<=[^.])\.$", "", label)
    return " ".join(_JOINER.sub(" ", label).casefold().split())


def value_key(label: str) -> Decimal | str:
    """A key that is also equal for labels that differ only in how a number or an ISO date is spelled."""
    with suppress(ValueError, OverflowError):
        if label[4:8:3] == "--":
            moment = datetime.fromisoformat(label)
            return str(moment.replace(tzinfo=None) - (moment.utcoffset() or timedelta()))
    number = number_of(label)
    return label_key(folded(label)) if number is None else number


def in_order(labels: Iterable[str], order: Sequence[str] = ()) -> list[str]:
    """The labels by their declared `order`, and then by value if all are numbers, or else alphabetically."""
    labels = sorted(labels)
    if all(number_of(label) is not None for label in labels):
        labels.sort(key=lambda label: number_of(label) or 0)
    places = {label: place for place, label in enumerate(order)}
    return sorted(labels, key=lambda label: places.get(label, len(places)))


class ClassFinder:
    """Finds the position of a label among a model's classes, however it is spelled."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._exact = {label: position for position, label in enumerate(classes)}
        self._are_truths = len(classes) == 2 and set(map(truth_of, classes)) == {True, False}
        self._by_typing = defaultdict(list)
        self._by_value = defaultdict(list)
        self._by_loose_key = defaultdict(list)
        for position, label in enumerate(classes):
            self._by_typing[label_key(label)].append(position)
            self._by_value[value_key(label)].append(position)
            self._by_loose_key[self._loose_key(label)].append(position)
        self.loosely_matched: dict[str, int] = {}
        """Labels that were found only without their quotes, or as a truth value."""

    def _loose_key(self, label: str) -> object:
        """The label without quotes or a final stop, and as a truth value where the classes are those."""
        label = label.removesuffix(".").strip("\"' ")
        return str(truth_of(label)) if self._are_truths and truth_of(label) is not None else value_key(label)

    def find(self, label: str) -> int | None:
        label = trimmed(label)
        if label in self._exact:
            return self._exact[label]
        if alike := self._by_typing.get(label_key(label)) or self._by_value.get(value_key(label)):
            return alike[0] if len(alike) == 1 else None
        loosely = self._by_loose_key.get(self._loose_key(label), [])
        return self.loosely_matched.setdefault(label, loosely[0]) if len(loosely) == 1 else None
