"""This file finds the classes among the spellings of a label column, and refuses a column that holds none."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kdeclf.columns.schema import Schema
from kdeclf.errors import DataError
from kdeclf.infer.finding import Finding
from kdeclf.infer.spellings import Verdict, judge_labels, labels_in, with_labels_respelled
from kdeclf.messages.wording import counted, for_caller, listed, option, quoted
from kdeclf.numerics.arrays import Floats
from kdeclf.rows.labels import MOST_CLASSES, in_order
from kdeclf.rows.rows import Rows
from kdeclf.tables.names import number_of
from kdeclf.tables.numerals import MISSING
from kdeclf.tables.spellings import Matcher, lookalikes, may_be_version, typing_key, value_key

FIRST_CLASSES = 200
"""With up to this many classes, a few labels that recur are enough to show that the column is no id."""


def find_classes(
    rows: Rows, schema: Schema, where: str, known: Sequence[str] = (), begun: bool = False
) -> tuple[Rows, list[Finding]]:
    """Return the rows with the spellings of each class merged and the classes in order, and the findings.

    `where` names the label column in messages. A model's `known` classes stay as they are, and earn no finding again.
    Where labelling has only `begun`, most classes may have one row.

    >>> rows = Rows.of({}, ["yes", "no", "Yes"], np.array([0, 0, 0, 1, 1, 2]))
    >>> rows, findings = find_classes(rows, Schema((), "paid", ("paid",)), "paid")
    >>> rows.classes, rows.labels.tolist()
    (['no', 'yes'], [1, 1, 1, 0, 0, 1])
    >>> findings[0].warning
    'paid: took "Yes" as "yes". If they are different things, rename them.'
    """
    # An update has settled the spellings of its new rows already.
    verdict = Verdict() if known else judge_labels(rows, schema)
    rows = with_labels_respelled(rows, verdict.merged)
    findings = verdict.findings(schema.label, where) + _undecided(verdict, schema.label, where)
    if rows.label_sep:
        return (_in_this_order(rows, sorted(rows.classes)) if verdict.merged else rows), findings
    rows = _in_this_order(rows, in_order(rows.classes, schema.label_order))
    _check(rows.classes, np.bincount(rows.labels, rows.counts).astype(float), where, begun or bool(known))
    if rows.classes != list(known):
        findings += _doubts(rows.classes, schema.label, where)
    return rows, findings


def _in_this_order(rows: Rows, classes: list[str]) -> Rows:
    positions = {label: position for position, label in enumerate(classes)}
    renumbered = np.array([positions[label] for label in rows.classes], int)
    return replace(rows, classes=classes, labels=renumbered[rows.labels])


def in_classes_of(new: Rows, held: Rows, schema: Schema, known: Sequence[str]) -> tuple[Rows, list[Finding]]:
    """Return the `new` rows with their classes numbered as those of the `held` rows are, and the findings.

    `held` are the rows that a model holds already. Any new class comes after theirs.

    `known` are the model's classes or tags. A lookalike of one is judged on the held and the new rows together.
    """
    new = with_labels_respelled(new, _same_values(new, known))
    renumbered = _after(held.classes, new)
    both = replace(held, classes=renumbered.classes, draws=None).followed_by(renumbered)
    verdict = judge_labels(both, schema, known)
    where = f"{new.source}, column {quoted(schema.label)}"
    findings = verdict.findings(schema.label, where) + _undecided(verdict, schema.label, where)
    return _after(held.classes, with_labels_respelled(new, verdict.merged)), findings


def _after(classes: list[str], rows: Rows) -> Rows:
    """Return the rows with their classes renumbered, so that the given ones come first."""
    return _in_this_order(rows, list(dict.fromkeys([*classes, *rows.classes])))


def _same_values(rows: Rows, known: Sequence[str]) -> dict[str, str]:
    """Return a map from each label that prints a known label's value in another way to that known label.

    1.10 may be a version, so it is taken for 1.1 only if the rows have several labels and none is spelled as known.
    """
    labels = {label for cell in labels_in(rows) for label in cell}
    all_respelled = len(labels) > 1 and labels.isdisjoint(known)
    known_keys = set(map(typing_key, known))
    matcher = Matcher(known)
    unmatched = (label for label in labels if typing_key(label) not in known_keys)
    matches = {label: matcher.find(label) for label in unmatched if all_respelled or not may_be_version(label)}
    return {label: usual for label, usual in matches.items() if usual is not None}


def _undecided(verdict: Verdict, name: str, where: str) -> list[Finding]:
    """Return a finding that warns of the lookalikes that stay apart only for want of rows, if there are any."""
    if not verdict.undecided:
        return []
    warning = (
        f"{where}: the labels {listed(verdict.undecided)} stay apart, since too few rows show whether they are alike. "
        "If they are, spell them in one way."
    )
    return [Finding("twin-classes", name, "classes that may be one", "they differ only in typing", warning=warning)]


def _doubts(classes: list[str], name: str, where: str) -> list[Finding]:
    """Return findings that warn of a class that may mean "no label", and of classes that may be one."""
    findings = []
    if missing := [label for label in classes if label.lower() in MISSING]:
        remedy = for_caller(f"pass {option('na_values', missing[0])}", "set it to None")
        warning = f"{where}: {listed(missing)} is taken as a class. If it means that the label is missing, {remedy}."
        evidence = "it is spelled like a missing cell"
        findings.append(Finding("blank-class", name, "a class that may be none", evidence, "--na-values", "", warning))
    families = lookalikes(classes, value_key)
    if twins := [label for labels in families if len(set(map(typing_key, labels))) > 1 for label in labels]:
        warning = f"{where}: the labels {listed(twins)} are spellings of one value, and stay separate classes."
        evidence = "they spell one number or date"
        findings.append(Finding("twin-classes", name, "classes that may be one", evidence, warning=warning))
    return findings


def _check(classes: list[str], totals: Floats, where: str, begun: bool) -> None:
    """Raise a DataError if the classes are too few or too many, or look like measurements or ids.

    `totals` holds each class's count of rows.

    >>> _check([f"{number}.5" for number in range(30)], np.ones(30), "price", begun=False)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    kdeclf.errors.DataError: price looks continuous: 30 distinct values in 30 rows...
    """
    if len(classes) < 2:
        shortage = f"only one class, {quoted(classes[0])}" if classes else "no labelled row"
        raise DataError(
            f"{where} has {shortage}.\nAt least two classes are needed: check {option('label')}, or add rows. "
            f"If the blank cells are a class, name it with {option('blank_label', 'TEXT')}."
        )
    numbers = [number_of(label) for label in classes]
    numeric = None not in numbers
    fractional = numeric and any(number != number.to_integral_value() for number in numbers if number)
    # A lone class is one with a single row.
    lone_share = float((totals <= 1).mean())
    mostly_lone = len(classes) >= 10 and len(classes) > totals.sum() / 2 and lone_share > 0.5
    scattered = mostly_lone or (lone_share == 1 and len(classes) > 5)
    if not fractional and len(classes) <= FIRST_CLASSES and (begun or (not numeric and lone_share < 0.95)):
        return
    sizes = f"{len(classes):,} distinct values in {counted(round(float(totals.sum())), 'row')}"
    if (fractional and (scattered or len(classes) > 20)) or (numeric and len(classes) > 30 and 0.1 < lone_share < 1):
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
