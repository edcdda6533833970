"""Finding the classes among the spellings of a label column, and refusing a column that holds none."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kdeclf.columns.numbers import Measure
from kdeclf.columns.schema import Schema
from kdeclf.columns.timestamps import Elapsed
from kdeclf.errors import DataError
from kdeclf.infer.finding import Finding
from kdeclf.messages.wording import counted, for_caller, joined, listed, option, quoted
from kdeclf.numerics.arrays import Floats
from kdeclf.rows.labels import MOST_CLASSES, in_order, label_key, value_key
from kdeclf.rows.rows import Rows
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.names import folded, number_of
from kdeclf.tables.numerals import MISSING
from kdeclf.tables.vectors import Vectors

FIRST_CLASSES = 200
"""Up to this many, a few labels that recur show that the column is no id."""
FEWEST_ROWS = 10
LEAST_SHARE = 0.05
"""A spelling with fewer rows, or a smaller share of the commonest one's, is a slip of typing."""
PLAIN_GAP = 0.3
FALSE_ALARMS = 0.01


def find_classes(
    rows: Rows, schema: Schema, where: str, known: Sequence[str] = (), begun: bool = False
) -> tuple[Rows, list[Finding]]:
    """The rows with their classes in order, from rows that have a class for each spelling.

    `where` names the label column in messages. A model's `known` classes stay as they are, and earn no finding again.
    Where labelling has only `begun`, most classes may have one row.
    """
    merged = _slips(rows, schema, known)
    classes = in_order(set(rows.classes) - merged.keys(), schema.label_order)
    positions = {label: position for position, label in enumerate(classes)}
    renumbered = np.array([positions[merged.get(label, label)] for label in rows.classes], int)
    rows = replace(rows, classes=classes, labels=renumbered[rows.labels])
    _check(classes, np.bincount(rows.labels, rows.counts).astype(float), where, begun or bool(known))
    findings = [] if classes == list(known) else _doubts(classes, schema.label, where)
    if not merged:
        return rows, findings
    pairs = joined(f"{quoted(text)} as {quoted(usual)}" for text, usual in merged.items())
    evidence = "they differ only in typing, and their rows are rare or alike"
    note = f"{where}: took {pairs}."
    return rows, [Finding("merged-labels", schema.label, "spellings of one class", evidence, note=note), *findings]


def _slips(rows: Rows, schema: Schema, known: Sequence[str]) -> dict[str, str]:
    """For each spelling that is another class's, the usual spelling."""
    totals = dict(zip(rows.classes, np.bincount(rows.labels, rows.counts, len(rows.classes)), strict=True))
    alike = defaultdict(list)
    for label in sorted(totals, key=lambda label: (-totals[label], label)):
        alike[label_key(label)].append(label)

    def counts_of(label: str) -> Floats:
        return np.where(rows.labels == rows.classes.index(label), rows.counts, 0)

    merged: dict[str, str] = {}
    for usual, *others in alike.values():
        if not others or not {usual, *others}.isdisjoint(known):
            continue
        if not any(_plainly_differ(rows, schema, counts_of(usual), counts_of(other)) for other in others):
            merged |= dict.fromkeys(others, usual)
    return merged


def _plainly_differ(rows: Rows, schema: Schema, first: Floats, second: Floats) -> bool:
    """Whether two spellings, each given as its count in every row, are common and have unlike rows.

    A column's gap is the most by which their shares differ, below a value or at a level. By chance it exceeds g
    with probability about 2 exp(-2 n g^2), where 1/n is the sum of the reciprocals of their sizes.
    """
    fewer, more = sorted([first.sum(), second.sum()])
    if fewer < max(FEWEST_ROWS, LEAST_SHARE * more):
        return False
    either = first + second > 0
    excess = (first / first.sum() - second / second.sum())[either]
    columns = _compared_columns(rows.take(either), schema)
    evidence = 0
    for values, ordered in columns:
        gaps = np.bincount(np.unique(values, return_inverse=True)[1], excess)
        tests = len(columns) * (1 if ordered else len(gaps))
        by_chance = np.sqrt(np.log(2 * tests / FALSE_ALARMS) * (1 / fewer + 1 / more) / 2)
        if np.abs(gaps.cumsum() if ordered else gaps).max() > max(PLAIN_GAP, by_chance):
            # One category alone may only say who typed the label.
            evidence += 2 if ordered else 1
    return evidence >= 2


def _compared_columns(rows: Rows, schema: Schema) -> list[tuple[np.ndarray, bool]]:
    """Each feature's values, and whether they have an order. A spelling that changed over time is still one class."""
    columns: list[tuple[np.ndarray, bool]] = []
    for feature in schema.used:
        values = rows.columns[feature.name]
        if isinstance(values, TextColumn):
            columns.append((values.respelled(list(map(folded, values.texts))).codes, False))
        elif isinstance(values, Vectors):
            columns += [(numbers, True) for numbers in values.values.T]
        elif isinstance(feature, Measure) and not isinstance(feature, Elapsed) and feature.name != schema.roles.time:
            columns.append((np.asarray(values), True))
    return columns


def _doubts(classes: list[str], name: str, where: str) -> list[Finding]:
    """Warnings of classes that may mean "no label", or may be one class."""
    findings = []
    if missing := [label for label in classes if label.lower() in MISSING]:
        remedy = for_caller(f"pass {option('na_values', missing[0])}", "set it to None")
        warning = f"{where}: {listed(missing)} is taken as a class. If it means that the label is missing, {remedy}."
        evidence = "it is spelled like a missing cell"
        findings.append(Finding("blank-class", name, "a class that may be none", evidence, "--na-values", "", warning))
    alike = defaultdict(list)
    for label in classes:
        alike[value_key(label)].append(label)
    if twins := [label for labels in alike.values() if len(set(map(label_key, labels))) > 1 for label in labels]:
        warning = f"{where}: the labels {listed(twins)} are spellings of one value, and stay separate classes."
        evidence = "they spell one number or date"
        findings.append(Finding("twin-classes", name, "classes that may be one", evidence, warning=warning))
    return findings


def _check(classes: list[str], totals: Floats, where: str, begun: bool) -> None:
    """Refuse labels that are too few, or that look like measurements or ids."""
    if len(classes) < 2:
        found = f"only one class, {quoted(classes[0])}" if classes else "no labelled row"
        raise DataError(
            f"{where} has {found}.\nAt least two classes are needed: check {option('label')}, or add rows. "
            f"If the blank cells are a class, name it with {option('blank_label', 'TEXT')}."
        )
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
