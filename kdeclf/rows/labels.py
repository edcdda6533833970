"""This file parses labels as text, puts them in order, and finds one among a model's classes."""

from collections.abc import Iterable, Sequence

from kdeclf.messages import notices
from kdeclf.messages.wording import counted
from kdeclf.numerics.arrays import Mask
from kdeclf.options.text import trimmed
from kdeclf.tables.batch import Batch, RowTally
from kdeclf.tables.keys import Key
from kdeclf.tables.names import number_of
from kdeclf.tables.parsed import Parsed
from kdeclf.tables.parsers import spreadsheet_errors
from kdeclf.tables.spellings import Matcher, as_typed, lookalikes

MOST_CLASSES = 1000


def parse_blank_labels(batch: Batch, key: Key) -> Parsed[Mask]:
    """Return the rows whose label is empty, a null or listed in --na-values. A spreadsheet's error value is a fault."""
    column = batch.text(key)
    blanks = {"", *batch.origin.numerals.blanks}
    blank = column.map(lambda text: trimmed(text) in blanks, bool)
    return Parsed(blank, spreadsheet_errors(column, batch.origin.numerals))


def warn_unlabelled(tally: RowTally, source: str) -> None:
    if tally.count:
        notices.warn(
            "empty-labels", f"{source}: left out {counted(tally.count, 'row')} with an empty label ({tally.where()})."
        )


def in_order(labels: Iterable[str], order: Sequence[str] = ()) -> list[str]:
    """Return the labels by their declared `order`, and then by value if all are numbers, or else alphabetically."""
    labels = sorted(labels)
    if all(number_of(label) is not None for label in labels):
        labels.sort(key=lambda label: number_of(label) or 0)
    places = {label: place for place, label in enumerate(order)}
    return sorted(labels, key=lambda label: places.get(label, len(places)))


class ClassFinder:
    """This finds a label's position among a model's classes. Case matters if two of the classes are lookalikes."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._positions = {label: position for position, label in enumerate(classes)}
        self._matcher = Matcher(classes, case_matters=bool(lookalikes(classes)))
        self.loosely_matched: dict[str, int] = {}
        """This maps each label that was found in another spelling to its class's position. Numbers are left out."""

    def find(self, label: str) -> int | None:
        """Return the position of the label's class, or None if it has none."""
        known_label = self._matcher.find(label)
        if known_label is None:
            return None
        are_numbers = number_of(trimmed(label)) is not None and number_of(known_label) is not None
        if as_typed(label) != as_typed(known_label) and not are_numbers:
            self.loosely_matched[trimmed(label)] = self._positions[known_label]
        return self._positions[known_label]
