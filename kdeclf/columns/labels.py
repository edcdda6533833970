"""Labels as text: the classes of a training column, and finding a later label among them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal

import numpy as np

from kdeclf.columns.column import Column
from kdeclf.columns.spellings import label_key, plainly_differ
from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.messages.wording import counted, for_caller, joined, listed, option, quoted
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.options.text import trimmed
from kdeclf.tables.batch import Batch, RowTally
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.names import folded, number_of, truth_of
from kdeclf.tables.numerals import MISSING

MOST_CLASSES = 1000
FIRST_CLASSES = 200
"""Up to this many, a few labels that recur show that the column is no id."""


def _match_key(label: str) -> Decimal | str:
    """Equal for labels that have one `label_key`, or differ only in how a number or an ISO date is spelled."""
    with suppress(ValueError, OverflowError):
        if label[4:8:3] == "--" and (moment := datetime.fromisoformat(label)):
            return str(moment.replace(tzinfo=None) - (moment.utcoffset() or timedelta()))
    number = number_of(label)
    return label_key(folded(label)) if number is None else number


def in_order(labels: Iterable[str], order: Sequence[str] = ()) -> list[str]:
    """Labels that a declared `order` lacks come last."""
    labels = sorted(labels)
    if all(number_of(label) is not None for label in labels):
        labels.sort(key=lambda label: number_of(label) or 0)
    places = {label: place for place, label in enumerate(order)}
    return sorted(labels, key=lambda label: places.get(label, len(places)))


def unlabelled(batch: Batch, name: str) -> Mask:
    """Rows whose label is empty, a null or listed in --na-values. A spreadsheet error in its place flags the row."""
    batch.flag_spreadsheet_errors(name)
    declared = {"", *batch.origin.numerals.blanks}
    empty: Mask = batch.text(name).map(lambda text: trimmed(text) in declared, bool)
    return empty & ~batch.bad


def warn_unlabelled(tally: RowTally, source: str) -> None:
    if tally.count:
        notices.warn(f"{source}: left out {counted(tally.count, 'row')} with an empty label ({tally.where()}).")


def find_classes(
    column: TextColumn,
    counts: Floats,
    where: str,
    batch: Batch,
    columns: Sequence[Column],
    known: Sequence[str] = (),
    begun: bool = False,
    order: Sequence[str] = (),
) -> tuple[list[str], Ints]:
    """The classes in order, and each row's. `where` names the column in messages.

    The batch's `columns` may show that two spellings are two classes. A model's `known` classes stay as they are.
    Where labelling has only `begun`, most classes may have one row.
    """
    spellings = {text: at for at, text in enumerate(sorted(set(map(trimmed, column.texts))))}
    spelled = column.map(lambda text: spellings[trimmed(text)], int)
    totals, groups = np.bincount(spelled, counts, len(spellings)), defaultdict(list)
    for text in sorted(spellings, key=lambda text: -totals[spellings[text]]):
        groups[label_key(text)].append(text)
    merged: dict[str, str] = {}
    for usual, *others in groups.values():
        if others and {usual, *others}.isdisjoint(known):
            own = counts * (spelled == spellings[usual])
            if not any(plainly_differ(batch, columns, own, counts * (spelled == spellings[text])) for text in others):
                merged |= dict.fromkeys(others, usual)
    if merged:
        notices.note(f"{where}: took {joined(f'{quoted(text)} as {quoted(usual)}' for text, usual in merged.items())}.")
    classes = in_order(spellings.keys() - merged.keys(), order)
    index = {label: position for position, label in enumerate(classes)}
    labels = np.array([index[merged.get(text, text)] for text in spellings], int)[spelled]
    _check(classes, np.bincount(labels, counts).astype(float), where, begun or bool(known))
    if doubtful := [label for label in classes if label.lower() in MISSING]:
        remedy = for_caller(f"pass {option('na_values', doubtful[0])}", "set it to None")
        notices.warn(
            f"{where}: {listed(doubtful)} is taken as a class. If it means that the label is missing, {remedy}."
        )
    alike = defaultdict(list)
    for label in classes:
        alike[_match_key(label)].append(label)
    if twins := [label for group in alike.values() if len(set(map(label_key, group))) > 1 for label in group]:
        notices.warn(f"{where}: the labels {listed(twins)} are spellings of one value, and stay separate classes.")
    return classes, labels


def _check(classes: list[str], totals: Floats, where: str, begun: bool) -> None:
    if len(classes) < 2:
        found = f"only one class, {quoted(classes[0])}" if classes else "no labelled row"
        raise DataError(f"{where} has {found}.\nAt least two classes are needed: check {option('label')}, or add rows.")
    numbers = [number_of(label) for label in classes]
    numeric = None not in numbers
    fractional = numeric and any(number != number.to_integral_value() for number in numbers if number)
    lone = float((totals <= 1).mean())
    mostly_lone = len(classes) >= 10 and len(classes) > totals.sum() / 2 and lone > 0.5
    scattered = mostly_lone or (lone == 1 and len(classes) > 5)
    if not fractional and len(classes) <= FIRST_CLASSES and (begun or (not numeric and lone < 0.95)):
        return
    sizes = f"{len(classes):,} distinct values in {counted(round(float(totals.sum())), 'row')}"
    if (fractional and (scattered or len(classes) > 20)) or (numeric and len(classes) > 30 and 0.1 < lone < 1):
        raise DataError(
            f"{where} looks continuous: {sizes}.\nkdeclf predicts classes: bin the values, or check {option('label')}."
        )
    if scattered:
        kind = "an id, or is continuous" if numeric else "an id"
        raise DataError(
            f"{where} looks like {kind}: {sizes}.\nName the column that holds the classes with {option('label')}."
        )
    if len(classes) > MOST_CLASSES:
        raise DataError(f"{where} has {len(classes):,} classes; the limit is {MOST_CLASSES:,}.\nMerge the rare ones.")


class ClassFinder:
    """Positions of labels among a model's classes."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._exact = {label: position for position, label in enumerate(classes)}
        self._typed, self._alike, self._plain = defaultdict(list), defaultdict(list), defaultdict(list)
        self._truths = len(classes) == 2 and set(map(truth_of, classes)) == {True, False}
        for position, label in enumerate(classes):
            self._typed[label_key(label)].append(position)
            self._alike[_match_key(label)].append(position)
            self._plain[self._plain_key(label)].append(position)
        self.loosely_matched: dict[str, int] = {}
        """Labels that were found only without their quotes, or as a truth value."""

    def _plain_key(self, label: str) -> object:
        """Without quotes or a final stop, and as a truth value where the classes are those."""
        label = label.removesuffix(".").strip("\"' ")
        return str(truth_of(label)) if self._truths and truth_of(label) is not None else _match_key(label)

    def find(self, label: str) -> int | None:
        label = trimmed(label)
        if label in self._exact:
            return self._exact[label]
        if alike := self._typed.get(label_key(label)) or self._alike.get(_match_key(label)):
            return alike[0] if len(alike) == 1 else None
        plain = self._plain.get(self._plain_key(label), [])
        return self.loosely_matched.setdefault(label, plain[0]) if len(plain) == 1 else None
