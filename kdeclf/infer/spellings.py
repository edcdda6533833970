"""This file decides whether lookalikes such as Yes and yes are one class, tag or level. One rule serves them all:

1. If the rows of any pair differ, the whole column keeps its spellings.
2. Otherwise a family is one if its other spellings are rare, or if the column has rows enough of such spellings.
3. Any other family stays apart, since failing to find a difference in a few rows shows nothing.

Classes and tags differ by their features, and levels by their labels.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from kdeclf.columns.categories import Categories
from kdeclf.columns.numbers import Measure
from kdeclf.columns.schema import Schema
from kdeclf.columns.timestamps import Elapsed
from kdeclf.columns.words import plain_tokens
from kdeclf.infer.contrasts import Tally, Traits, largest_effect, rows_having, traits_of_items, traits_of_numbers
from kdeclf.infer.finding import Finding
from kdeclf.messages.wording import joined, quoted
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.rows.labels import in_order
from kdeclf.rows.rows import Rows, observations
from kdeclf.rows.tags import NO_TAG
from kdeclf.tables.cells import TextColumn, as_text
from kdeclf.tables.names import truth_of
from kdeclf.tables.spellings import as_typed, lookalikes, typing_key
from kdeclf.tables.vectors import Vectors

if TYPE_CHECKING:
    from scipy.sparse import csr_array

RARE_SHARE = 0.2
"""A spelling is rare if it has at most this share of the usual spelling's rows."""
RARE_ROWS = 2
"""A spelling of a word is also rare if it has at most this many rows."""
ROWS_FOR_WORDS = 10
"""This many rows in unusual spellings are enough to show that words such as spam and Spam are alike."""
ROWS_FOR_CODES = 50
"""Short codes such as Mb and MB need this many."""
ROWS_FOR_INNER_CAPITALS = 200
"""Spellings with an inner capital, such as hid and hId, need this many."""
PLAIN_EFFECT = 0.5
"""Classes differ from this many standard deviations up. Two sources of one class often differ by less."""
MOST_PAIRS = 1000
"""At most this many pairs of spellings are compared, and they are those with the most rows."""
MOST_CONDITIONS = 40
"""Up to this many features and classes, levels are also compared within the traits of each other feature."""

_INNER_CAPITAL = re.compile(r"[a-z][A-Z]")


@dataclass(frozen=True)
class Spellings:
    """These are the families of lookalikes in one column. Each lists its usual spelling first."""

    families: list[list[str]]
    members: "csr_array"
    """This is spellings x rows, and holds a row's count where it has the spelling. It goes family by family."""

    @property
    def pairs(self) -> Ints:
        """Return pairs x 2 of the spellings to compare: each with the usual one, and with the next commoner one."""
        pairs = set()
        usual = 0
        for family in self.families:
            for other in range(usual + 1, usual + len(family)):
                pairs |= {(usual, other), (other - 1, other)}
            usual += len(family)
        every = np.array(sorted(pairs))
        largest_first = np.argsort(-self.totals[every[:, 1]], kind="stable")
        return every[largest_first[:MOST_PAIRS]]

    @property
    def totals(self) -> Floats:
        """Return how many rows have each spelling."""
        return np.asarray(self.members.sum(axis=1))

    @property
    def are_words(self) -> bool:
        """Return whether every family spells a word and not a code. In a code, letter case may well mean something."""
        return all(_rows_needed(family) <= ROWS_FOR_WORDS for family in self.families)

    def tally(self, traits: Traits) -> Tally:
        having = rows_having(traits, self.members)
        return Tally(having, np.broadcast_to(self.totals[:, None], having.shape))


@dataclass(frozen=True)
class Verdict:
    """A verdict says what the rule makes of a column's lookalikes."""

    merged: dict[str, str] = field(default_factory=dict)
    """This maps each spelling that is merged to its usual spelling."""
    undecided: list[str] = field(default_factory=list)
    """These spellings stay apart for want of rows."""
    differ: bool = False
    """This says whether the rows of some pair were shown to differ."""

    def findings(self, column: str, where: str) -> list[Finding]:
        """Return the warning that spellings were merged, if any were. `where` names the column in it."""
        if not self.merged:
            return []
        pairs = joined(f"{quoted(text)} as {quoted(usual)}" for text, usual in self.merged.items())
        warning = f"{where}: took {pairs}. If they are different things, rename them."
        evidence = "they differ only in typing, and their rows are rare or alike"
        return [Finding("merged-spellings", column, "spellings of one thing", evidence, warning=warning)]


def spellings_in(
    cells: Sequence[Collection[str]], codes: Ints, counts: Floats, key: Callable[[str], object] = typing_key
) -> Spellings | None:
    """Return a column's lookalikes, if it has any. `cells` are the spellings in each value, and `codes` each row's."""
    from scipy.sparse import csr_array

    counts = observations(counts)
    totals: dict[str, float] = {}
    for cell, total in zip(cells, np.bincount(codes, counts, len(cells)).tolist(), strict=True):
        for text in cell if total else ():
            totals[text] = totals.get(text, 0) + total
    families = lookalikes(sorted(totals, key=lambda text: (-totals[text], text)), key)
    if not families:
        return None
    numbers = {text: number for number, text in enumerate(text for family in families for text in family)}
    holdings = [(value, numbers[text]) for value, cell in enumerate(cells) for text in cell if text in numbers]
    by_value = csr_array((np.ones(len(holdings)), tuple(np.transpose(holdings))), (len(cells), len(numbers)))
    return Spellings(families, csr_array(by_value[codes].multiply(counts[:, None]).T))


def judge(spellings: Spellings, differ: bool) -> Verdict:
    """Return the rule's verdict, given whether the rows of some pair differ.

    >>> cells = [["spam"], ["Spam"], ["MB"], ["Mb"]]
    >>> spellings = spellings_in(cells, np.arange(4), counts=np.array([30.0, 2.0, 5.0, 4.0]))
    >>> judge(spellings, differ=False)
    Verdict(merged={'Spam': 'spam'}, undecided=['MB', 'Mb'], differ=False)
    >>> judge(spellings, differ=True).merged
    {}
    """
    if differ:
        return Verdict(differ=True)
    ends = np.cumsum(list(map(len, spellings.families)))
    totals = np.split(spellings.totals, ends[:-1])
    compared = sum(rows[1:].sum() for rows in totals)
    verdict = Verdict()
    for family, (usual, second, *_) in zip(spellings.families, totals, strict=True):
        needed = _rows_needed(family)
        slip = needed == ROWS_FOR_WORDS and second <= RARE_ROWS and second < usual
        if slip or second <= RARE_SHARE * usual or compared >= needed:
            verdict.merged.update(dict.fromkeys(family[1:], family[0]))
        else:
            verdict.undecided.extend(family)
    return verdict


def _rows_needed(family: list[str]) -> int:
    """Return how many rows in unusual spellings show this family to be alike. Yes and no need none."""
    if len(family[0]) > 1 and truth_of(typing_key(family[0])) is not None:
        return 0
    if any(map(_INNER_CAPITAL.search, family)):
        return ROWS_FOR_INNER_CAPITALS
    return ROWS_FOR_WORDS if sum(map(str.isalpha, family[0])) > 2 else ROWS_FOR_CODES


def labels_in(rows: Rows) -> list[list[str]]:
    """Return what each of the rows' classes holds: its one label, or its tags."""
    if rows.label_sep is None:
        return [[label] for label in rows.classes]
    return [[tag for tag in tags.split(rows.label_sep) if tag != NO_TAG] for tags in rows.classes]


def judge_labels(rows: Rows, schema: Schema, known: Sequence[str] = ()) -> Verdict:
    """Return which classes or tags are one. A model's `known` ones stay apart, and keep their spelling."""
    cells = labels_in(rows)
    spellings = spellings_in([set(map(as_typed, cell)) for cell in cells], rows.labels, rows.counts)
    verdict = Verdict()
    if spellings:
        verdict = judge(spellings, bool(lookalikes(known)) or _features_differ(spellings, rows, schema))

    # The verdict is on labels `as_typed`, and each of those may stand for several of the rows' own.
    totals = np.bincount(rows.labels, rows.counts, len(cells))
    rows_of: dict[str, float] = {}
    for cell, total in zip(cells, totals.tolist(), strict=True):
        for label in cell:
            rows_of[label] = rows_of.get(label, 0) + total
    by_rank = sorted(rows_of, key=lambda label: (label not in known, -rows_of[label], label))
    families = lookalikes(by_rank, lambda label: verdict.merged.get(as_typed(label), as_typed(label)))
    merged = {label: usual for usual, *others in families for label in others if label not in known}
    return replace(verdict, merged=merged)


def _features_differ(spellings: Spellings, rows: Rows, schema: Schema) -> bool:
    """Return whether the features tell some pair apart. A spelling that changed over time is still one class."""
    pairs = spellings.pairs
    columns = list(_feature_traits(rows, schema, typing_key))
    differing_are_categories = [
        is_category
        for traits, is_category in columns
        if largest_effect(spellings.tally(traits), pairs, len(columns)) >= PLAIN_EFFECT
    ]
    # One category among other columns may only say who typed the word.
    by_typist = differing_are_categories == [True] and len(columns) > 1 and spellings.are_words
    return bool(differing_are_categories) and not by_typist


def _feature_traits(rows: Rows, schema: Schema, level_key: Callable[[str], str]) -> Iterator[tuple[Traits, bool]]:
    """Yield the traits of each feature that is no time, and whether the feature is a category."""
    for feature in schema.used:
        values = rows.columns[feature.name]
        if isinstance(feature, Categories):
            levels = as_text(values)
            yield traits_of_items(levels.codes, ([level_key(text)] for text in levels.texts)), True
        elif isinstance(values, TextColumn):
            yield traits_of_items(values.codes, map(plain_tokens, values.texts)), False
        elif isinstance(values, Vectors):
            yield from ((traits_of_numbers(numbers), False) for numbers in values.values.T)
        elif isinstance(feature, Measure) and not isinstance(feature, Elapsed) and feature.name != schema.roles.time:
            yield traits_of_numbers(np.asarray(values)), False


def labels_differ(spellings: Spellings, rows: Rows) -> bool:
    """Return whether the labels tell some pair of a feature's spellings apart."""
    return largest_effect(spellings.tally(traits_of_items(rows.labels, labels_in(rows))), spellings.pairs) > 0


def _labels_differ_somewhere(spellings: Spellings, rows: Rows, conditions: Sequence[Traits]) -> bool:
    """Return whether the labels tell some pair apart among the rows that share a trait of another feature."""
    from scipy.sparse import csr_array

    labels = traits_of_items(rows.labels, labels_in(rows)).holds.toarray()
    if labels.shape[1] > MOST_CONDITIONS:
        return False
    by_label = [csr_array(spellings.members.multiply(has[rows.labels])) for has in labels.T]
    pairs = spellings.pairs
    for traits in conditions:
        among = rows_having(traits, spellings.members)
        tallies = (Tally(rows_having(traits, members), among) for members in by_label)
        if any(largest_effect(tally, pairs, len(conditions) * len(by_label)) for tally in tallies):
            return True
    return False


def find_levels(rows: Rows, schema: Schema) -> tuple[Schema, list[Finding]]:
    """Return the schema in which each category knows which of its lookalikes stay apart, and the merges.

    >>> from kdeclf.columns.column import Role
    >>> rows = Rows.of({"city": TextColumn.of(["Paris"] * 18 + ["paris"] * 2)}, ["no", "yes"], np.arange(20) % 2)
    >>> schema = Schema((Categories("city", Role.CATEGORICAL),), "paid", ("city", "paid"))
    >>> [(each.column, each.found) for each in find_levels(rows, schema)[1]]
    [('city', 'spellings of one thing')]
    """
    features = []
    findings = []
    conditions: list[Traits] = []
    for feature in schema.of_kind(Categories):
        values = as_text(rows.columns[feature.name])
        cells = list(map(feature.spelled, values.texts))
        verdict = Verdict()
        if spellings := spellings_in(cells, values.codes, rows.counts):
            differ = labels_differ(spellings, rows)
            if not (differ or spellings.are_words) and len(schema.used) <= MOST_CONDITIONS:
                conditions = conditions or [traits for traits, _ in _feature_traits(rows, schema, as_typed)]
                differ = _labels_differ_somewhere(spellings, rows, conditions)
            verdict = judge(spellings, differ)
        apart = [text for cell in cells for text in cell] if verdict.differ else verdict.undecided
        features.append(replace(feature, apart=tuple(sorted(set(map(typing_key, apart))))))
        findings += verdict.findings(feature.name, f"{rows.source}, column {quoted(feature.name)}")
    return schema.with_columns(features), findings


def with_labels_respelled(rows: Rows, usual: Mapping[str, str]) -> Rows:
    """Return the rows with these classes or tags in their usual spelling. Classes that now agree become one."""
    if not usual:
        return rows
    respelled = [in_order({usual.get(label, label) for label in cell}) for cell in labels_in(rows)]
    texts = [(rows.label_sep or "").join(cell) or NO_TAG for cell in respelled]
    classes = TextColumn.of(texts)
    return replace(rows, classes=classes.texts, labels=classes.codes[rows.labels])
