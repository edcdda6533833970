"""This file finds a column that gives the label away, and so would make every held-out figure look too good."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from kdeclf.columns.categories import Categories
from kdeclf.columns.grams import incidence
from kdeclf.columns.schema import Schema, filled
from kdeclf.columns.text import Text
from kdeclf.columns.tokens import TokenFeature
from kdeclf.densities.sample import Sample
from kdeclf.infer.copies import distinct_sample
from kdeclf.infer.finding import Finding, flag
from kdeclf.infer.tags import SEPARATORS
from kdeclf.messages.wording import listed, option
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.rows.rows import Rows
from kdeclf.rows.split import stratified
from kdeclf.tables.cells import as_text
from kdeclf.tables.lists import answers_in

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MOST_ROWS = 20_000
FEWEST_ROWS = 20
FEWEST_OF_A_CLASS = 5
"""A class or a tag needs this many rows, since what fewer have in common may be chance."""
GIVEAWAY = 0.02
"""A column leaks if a rule on it makes at most this share of the errors of answering the commonest class."""
TAGS_NAMED_BY_CHANCE = 0.1
"""A text is no leak if it gives away less than this share of the tags.

Honest text has just one word for a few tags, as it may for a tag about credit.
"""
LONGEST_LIST = 300
"""A cell of more characters is prose, and is not cut into items."""

_BETWEEN_ITEMS = re.compile(f"[{re.escape(SEPARATORS)}]")


@dataclass(frozen=True)
class _Marks:
    """These are the marks that a column's cells hold: the words of a text, and the items of a list."""

    cells: Ints
    """These say which distinct cell each row has."""
    holds: "csr_array"
    """This is distinct cells x marks, and says whether the cell holds the mark."""


def find_leaks(schema: Schema, rows: Rows, sample: Sample) -> list[Finding]:
    """Return a finding for each column that gives away the label or any tag. `sample` holds the rows as numbers.

    >>> import pandas as pd, kdeclf
    >>> table = pd.DataFrame({"age": np.arange(40) % 7, "refund": [0.0, 9.5] * 20})
    >>> model = kdeclf.KDEClassifier(backend="parzen").fit(table, ["kept", "returned"] * 20)
    >>> [(each["column"], each["found"]) for each in model.describe()["findings"] if each["code"] == "leak"]
    [('refund', 'gives the label away')]
    """
    marks = dict(_marks_by_column(schema, rows))
    if rows.label_sep is None:
        return _findings(_giveaways(schema, rows, marks, rows.labels, sample), "the label")

    sample = _sample_by_tag_sets(schema, rows)
    tags_given = defaultdict(list)
    for tag, has in rows.varying_tags.items():
        if min(rows.counts @ has, rows.counts @ ~has) >= FEWEST_OF_A_CLASS:
            for name in _giveaways(schema, rows, marks, has.astype(int), sample):
                tags_given[name].append(tag)
    findings = []
    texts = {text.name for text in schema.of_kind(Text)}
    for name, tags in tags_given.items():
        if name in texts and len(tags) < TAGS_NAMED_BY_CHANCE * len(rows.varying_tags):
            continue
        findings += _findings([name], f"the {'tag' if len(tags) == 1 else 'tags'} {listed(tags)}")
    return findings


def _findings(names: list[str], answer: str) -> list[Finding]:
    """Return a finding for each of the columns that give this answer away. The first warns for them all."""
    warning = (
        f"{listed(names)} {'gives' if len(names) == 1 else 'each give'} {answer} away alone. If that is not known "
        f"yet when a row is scored, name it in {option('ignore')}. If it says whom a row is about, name it in "
        f"{option('group')}."
    )
    evidence = "a rule on it alone makes almost no errors"
    findings = [
        Finding("leak", name, f"gives {answer} away", evidence, flag("ignore", name), "", warning) for name in names
    ]
    return findings[:1] + [each.silent() for each in findings[1:]]


def _marks_by_column(schema: Schema, rows: Rows) -> Iterator[tuple[str, _Marks]]:
    """Yield the name and the marks of each column of texts or categories."""
    for feature in schema.features:
        if isinstance(feature, Text | Categories):
            values = as_text(rows.columns[feature.name])
            marks = list(map(_items, values.texts))
            if isinstance(feature, Text):
                marks = [items.union(words) for items, words in zip(marks, feature.tokens(values), strict=True)]
            yield feature.name, _Marks(values.codes, incidence(marks)[1])


def _items(text: str) -> set[str]:
    """Return the items of a cell, read as a list or else as cut at every separator."""
    if len(text) > LONGEST_LIST:
        return set()
    items = answers_in(text) or _BETWEEN_ITEMS.split(text)
    return {str(item).strip().casefold() for item in items}


def _sample_by_tag_sets(schema: Schema, rows: Rows) -> Sample:
    """Return the rows as numbers, with a serial number for each text. Only rows with the same tags become one."""
    columns = {each.name: rows.columns[each.name] for each in schema.features if not isinstance(each, Text)}
    matrix = filled(schema.encode(columns, len(rows)), rows.counts, schema.levels)
    for feature, places in schema.placed:
        if isinstance(feature, Text):
            matrix[:, places[0]] = as_text(rows.columns[feature.name]).codes
    sample, place = distinct_sample(matrix, rows.labels, rows.counts, schema.levels, np.asarray(rows.together))
    return replace(sample, origins=np.unique(place, return_index=True)[1])


def _giveaways(schema: Schema, rows: Rows, marks: dict[str, _Marks], labels: Ints, sample: Sample) -> list[str]:
    """Return the names of the columns that give away these labels, of which there is one for each of the rows."""
    sampled_labels = labels[np.asarray(sample.origins)]
    chosen = stratified(sampled_labels, MOST_ROWS, None)[0]
    truths = sampled_labels[chosen]
    units = (sample.counts / sample.held)[chosen]
    if units.sum() < FEWEST_ROWS:
        return []
    allowed = GIVEAWAY * float(units.sum() - np.bincount(truths, units).max())
    names = []
    for feature, places in schema.placed:
        if feature is schema.key and schema.roles.units:
            # A person's label may never change. The figure for strangers does without their key.
            continue
        if feature.name in marks and _spells_out(marks[feature.name], labels, rows.counts):
            names.append(feature.name)
            continue
        if isinstance(feature, Text):
            # Its counts were made with one label a row, so they say nothing of a tag.
            if not rows.label_sep and _levels_tell(feature, sample.totals):
                names.append(feature.name)
            continue
        points = sample.points[np.ix_(chosen, places)]
        levels = sample.levels[places]
        # A missing cell is a value of its own here, and not the median that fills it.
        values = np.column_stack([np.where(feature.is_missing(points), -np.inf, points[:, 0]), points[:, 1:]])
        errors = [_errors(values[:, j], truths, units, bool(levels[j])) for j in {0, len(places) - 1}]
        if isinstance(feature, TokenFeature):
            favoured = (points[:, -feature.odds_width :] @ feature.directions.T).argmax(axis=1)
            errors.append(float(units @ (favoured != truths)))
        if min(errors) <= allowed:
            names.append(feature.name)
    return names


def _levels_tell(text: Text, totals: Floats) -> bool:
    """Return whether the text is made of recurring phrases, each of which has one class."""
    errors = totals.sum() - text.level_counts.max(axis=1).sum()
    return bool(errors <= GIVEAWAY * (totals.sum() - totals.max()))


def _spells_out(marks: _Marks, labels: Ints, counts: Floats) -> bool:
    """Return whether each class has marks that nearly all its rows hold, and hardly any other row does.

    Honest text says one thing in many ways, and so has no such marks. One class may go unmarked, as the rest.

    One class may go unmarked, as the rest.
    """
    from scipy.sparse import csr_array

    totals = np.bincount(labels, counts)
    by_cell = csr_array((counts, (labels, marks.cells)), (len(totals), marks.holds.shape[0]))
    by_mark = by_cell @ marks.holds
    errors = totals.astype(float)
    for label in np.flatnonzero(totals >= FEWEST_OF_A_CLASS):
        within_class = by_mark[[label]]
        fixed = within_class.indices[within_class.data >= 0.95 * totals[label]]
        if len(fixed):
            holders = by_mark[:, fixed].toarray().min(axis=1)
            errors[label] = totals[label] + holders.sum() - 2 * holders[label]
    return bool(errors.sum() - errors.max() <= GIVEAWAY * (totals.sum() - totals.max()))


def _errors(values: Floats, labels: Ints, units: Floats, categorical: bool) -> float:
    """Return about how many rows a rule on this one coordinate would get wrong, were each held out.

    `units` says how many units each row makes up.
    """
    classes = int(labels.max()) + 1
    which = np.unique(values, return_inverse=True)[1]
    pairs, pair = np.unique(which * classes + labels, return_inverse=True)
    weights = np.bincount(pair, units)
    sizes = np.bincount(which, units)
    # For each value, this is the pair of that value and its commonest class.
    commonest = np.lexsort([weights, pairs // classes])[np.bincount(pairs // classes).cumsum() - 1]
    errors = float(sizes.sum() - weights[commonest].sum())
    if categorical:
        return errors + float(sizes[sizes < 2].sum()) / 2
    # A value met once or twice goes by its neighbours. Each class may have one range of the values for free.
    changes = (np.diff(pairs[commonest] % classes) != 0) & (np.minimum(sizes[1:], sizes[:-1]) < 3)
    return errors + max(0, int(changes.sum()) - classes + 1) / 2
