"""This file lists the ways in which a table's rows may belong together. units.py tests each of them.

a column       whose values recur, whatever it is called and whatever its kind. Either the labels agree within its
               values, or the rows of one value and class look alike
copies         rows that are equal but for a stamp, lie much closer than all others, or hold most of one text
the order      stretches of the file, within each class if it is sorted by class
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kdeclf.columns.column import Feature
from kdeclf.columns.numbers import Numbers, Quantity
from kdeclf.columns.schema import Schema, identities
from kdeclf.columns.text import Text
from kdeclf.columns.timestamps import Cyclic, Elapsed
from kdeclf.columns.tokens import TokenFeature
from kdeclf.infer import lookalikes
from kdeclf.infer.agreement import (
    FEWEST_UNITS,
    LARGEST,
    LEAST_SHARE,
    UNEVEN,
    agreement_with_next,
    are_many_and_small,
    label_agreement,
)
from kdeclf.infer.copies import COARSE, pasted_together
from kdeclf.infer.ids import looks_like_id
from kdeclf.infer.near_copies import close_rows, text_families
from kdeclf.infer.order import goes_one_way, sort_values
from kdeclf.infer.unit_samples import sample_of_units
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.hashing import Hashes, hash_rows, scramble
from kdeclf.rows.groups import group_keys
from kdeclf.rows.rows import Rows, observations
from kdeclf.rows.split import Units
from kdeclf.rows.units import FILE_STRETCHES, chained, file_order
from kdeclf.tables.cells import Cells, TextColumn, as_text

UNEVEN_TEXTS = 3.0
"""The search for rows that look alike allows this in place of UNEVEN in text, which cannot be a quantity."""
STANDS_OUT = 4
"""One value may hold more if it is this many times as common as the next. It then stands for nobody in particular."""
LEAST_AGREEMENT = 0.1
"""The labels of two rows of one unit must agree at least this well, by Cohen's kappa."""
LEAST_WITHOUT_NAMES = 0.6
"""A measurement or a text needs this higher kappa, since unrelated rows share those by chance too."""
SERIAL = 0.9
"""Above this kappa a number may be a key even if its neighbours agree, as where one class was numbered first."""
MOST_COLUMNS_TESTED = 3
MOST_COLUMNS_SEARCHED = 8
"""At most this many columns are searched for rows that look alike."""
MOST_EXAMINED = 50_000
MENU = 100
"""With fewer distinct rows, equal rows are separate observations, and not copies of one."""
SORTED = 0.98
"""The file counts as sorted by a column if this share of the column's steps go one way."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """A candidate is one way of dividing the rows into units, which has yet to be tested."""

    source: Units
    keys: Hashes
    """These hashes are equal within a unit, and zero for a row that is in none."""
    columns: tuple[str, ...] = ()
    """These are the columns that the units come from. The test leaves them out."""
    are_names: bool = False
    """This says whether its one column holds names: text, or whole numbers whose order seems to say nothing."""
    serial: bool = False
    """This says whether those numbers were handed out in turn, so that whatever their order says is a leak."""
    certain: bool = False
    """This says whether its rows surely belong together, so that the test only asks if they are worth a blend."""

    def other_features(self, schema: Schema) -> list[Feature]:
        """Return the features by which the candidate is tested: all but its own columns and the clock."""
        return [each for each in schema.features if each.name not in (*self.columns, *schema.time_names)]


def unit_candidates(rows: Rows, schema: Schema) -> Iterator[Candidate]:
    """Yield the candidates that are worth testing, the plainest first. The rows must have their fingerprints."""
    recurring = _recurring_columns(rows, schema)
    by_columns = _by_columns(recurring, rows, schema)
    yield from (each for each in by_columns if each.are_names)
    timeless = [each for each in schema.features if not isinstance(each, Cyclic | Elapsed)]
    exact = _pasted(rows, timeless, schema) if timeless else np.zeros(len(rows), np.uint64)
    near = _near_copies(rows, timeless, schema, exact)
    if label_agreement(exact, rows) >= LEAST_AGREEMENT:
        yield Candidate(Units.COPIES, exact, certain=True)
    if near is not None and label_agreement(near, rows) >= LEAST_AGREEMENT:
        yield Candidate(Units.COPIES, near)
    if by_order := _by_order(rows, schema):
        yield by_order
    yield from (each for each in by_columns if not each.are_names)
    tested = {each.columns[0] for each in by_columns}
    untested = {name: keys for name, keys in recurring.items() if name not in tested}
    if by_lookalikes := _by_lookalikes(untested, rows, schema):
        yield by_lookalikes


def _recurring_columns(rows: Rows, schema: Schema) -> dict[str, Hashes]:
    """Return the hashes of the cells of each column whose values divide the rows into many small units."""
    features = [each.name for each in schema.features]
    recurring = {}
    for name in [*features, *sorted(rows.columns.keys() - features)]:
        values = rows.columns[name]
        if name in schema.time_names or not isinstance(values, TextColumn | np.ndarray) or not _may_recur(values, rows):
            continue
        keys = _without_placeholder(_keys_of(values), rows)
        if are_many_and_small(keys, rows, UNEVEN_TEXTS if isinstance(values, TextColumn) else UNEVEN):
            recurring[name] = keys
    return recurring


def _by_columns(recurring: dict[str, Hashes], rows: Rows, schema: Schema) -> list[Candidate]:
    """Return a candidate for each of the few columns within whose values the labels agree most."""
    features = {each.name: each for each in schema.features}
    ranked: list[tuple[tuple[bool, float, int, int], Candidate]] = []
    for name, keys in recurring.items():
        values = rows.columns[name]
        agreement = label_agreement(keys, rows)
        are_names = not isinstance(features.get(name), Text)
        serial = False
        if isinstance(values, np.ndarray) and agreement:
            # A quantity that predicts makes labels agree too, but then so do those of its neighbouring values.
            by_order = agreement_with_next(values, rows)
            serial = agreement > SERIAL and _is_serial(name, values, rows)
            whole = _holds_whole_numbers(values, features.get(name))
            are_names = whole and (serial or by_order < agreement / 4)
            agreement -= 0 if serial else max(0.0, by_order)
        if agreement >= (LEAST_AGREEMENT if are_names else LEAST_WITHOUT_NAMES):
            # Of columns that agree alike, the coarser holds more together.
            rank = not are_names, -round(agreement, 1), len(pd.unique(keys)), len(ranked)
            ranked.append((rank, Candidate(Units.GROUP, keys, (name,), are_names, serial)))
    return [candidate for _, candidate in sorted(ranked, key=lambda each: each[0])[:MOST_COLUMNS_TESTED]]


def _by_lookalikes(recurring: dict[str, Hashes], rows: Rows, schema: Schema) -> Candidate | None:
    """Return the column whose rows give each other's labels away most by looking alike, if any does."""
    features = {each.name: each for each in schema.features}

    def holds_names(name: str) -> bool:
        return isinstance(rows.columns[name], TextColumn) and not isinstance(features.get(name), Text)

    def unevenness(name: str) -> float:
        """Return the largest unit's size over the mean size. It is near 1 for subjects, and larger for a quantity."""
        sizes = np.bincount(pd.factorize(recurring[name])[0], rows.counts)
        return float(sizes.max() / sizes.mean())

    whole = [name for name in recurring if _holds_whole_numbers(rows.columns[name], features.get(name))]
    searched = [*filter(holds_names, recurring), *sorted(whole, key=unevenness)]
    # Nothing here shows that the size of a number says nothing, so numbers stay numbers.
    candidates = [Candidate(Units.GROUP, recurring[name], (name,), holds_names(name)) for name in searched]
    gains = {each: _lookalike_gain(each, rows, schema) for each in candidates[:MOST_COLUMNS_SEARCHED]}
    best = max(gains, key=gains.__getitem__, default=None)
    return best if best and gains[best] >= LEAST_AGREEMENT else None


def _lookalike_gain(candidate: Candidate, rows: Rows, schema: Schema) -> float:
    """Return how much a row's nearest neighbour gives away by being of its own unit, as lookalikes.py measures it."""
    by_position = candidate.source == Units.ORDER
    sampled, units = sample_of_units(rows, candidate.keys, lookalikes.MOST_ROWS, by_position=by_position)
    return lookalikes.neighbour_gain(sampled, units, candidate.other_features(schema))


def _holds_whole_numbers(values: Cells, feature: Feature | None) -> bool:
    """Return whether the cells are plain whole numbers, and not something else that is held as numbers, like a date."""
    return isinstance(feature, Numbers | None) and isinstance(values, np.ndarray) and not np.any(values % 1 > 0)


def _is_serial(name: str, values: Floats, rows: Rows) -> bool:
    """Return whether numbers that fix the label were handed out in turn, by the file's order or the column's name."""
    return goes_one_way(values, rows, SORTED) or looks_like_id(name)


def _may_recur(values: Cells, rows: Rows) -> bool:
    """Return whether the column has enough distinct values, and enough repeats, to be worth a closer look."""
    distinct = len(values.texts) if isinstance(values, TextColumn) else len(pd.unique(np.asarray(values)))
    return FEWEST_UNITS <= distinct <= (1 - LEAST_SHARE / 2) * observations(rows.counts).sum()


def _keys_of(values: Cells) -> Hashes:
    if isinstance(values, np.ndarray):
        return np.where(np.isfinite(values), hash_rows(np.nan_to_num(values)[:, None]), np.uint64(0))
    return group_keys(values)


def _without_placeholder(keys: Hashes, rows: Rows) -> Hashes:
    """Return the hashes with zero for a value that is far commoner than any other, as 0 or GUEST is among customers."""
    unit, distinct = pd.factorize(keys)
    sizes = np.bincount(unit, observations(rows.counts)) * (distinct != 0)
    second, largest = np.sort(sizes)[-2:]
    if largest > max(LARGEST * sizes.sum(), STANDS_OUT * second):
        return np.where(unit == sizes.argmax(), np.uint64(0), keys)
    return keys


def _near_copies(rows: Rows, timeless: list[Feature], schema: Schema, exact: Hashes) -> Hashes | None:
    """Return for each row a hash that its copies of any sort share, or zero if it has none.

    The result is None if that adds hardly anything to the `exact` copies.

    It is None if hardly any is not `exact`.
    """
    plain = [each for each in timeless if not isinstance(each, TokenFeature)]
    fine = [each for each in plain if isinstance(each, Quantity) and _is_fine(np.asarray(rows.columns[each.name]))]
    subsets = {tuple(each) for each in (plain, fine if len(fine) > 1 else []) if 0 < len(each) < len(timeless)}
    links = [exact, *(_pasted(rows, list(features), schema) for features in sorted(subsets, key=len))]
    links += [text_families(rows, text.prose(as_text(rows.columns[text.name]))) for text in schema.of_kind(Text)]
    if len(fine) > 2 and len(rows) <= MOST_EXAMINED:
        links.append(close_rows(identities(fine, rows)[0]))
    fingerprints = np.asarray(rows.fingerprints)
    keys = fingerprints
    linked = np.zeros(len(rows), bool)
    for link in filter(np.any, links):
        keys = chained(keys, link)
        linked |= link != 0
    if len(pd.unique(keys)) > (1 - LEAST_SHARE / 4) * len(pd.unique(np.where(exact == 0, fingerprints, exact))):
        return None
    return np.where(np.isin(keys, keys[linked]), keys, np.uint64(0))


def _is_fine(values: Floats) -> bool:
    """Return whether these are measurements, with many values of which none is common."""
    sizes = np.bincount(pd.factorize(values[:MOST_EXAMINED], use_na_sentinel=False)[0])
    return len(sizes) > COARSE and sizes.max() <= 4 * LARGEST * sizes.sum()


def _pasted(rows: Rows, features: list[Feature], schema: Schema) -> Hashes:
    """Return a hash that rows share if they are equal in these features beyond chance, and zero for any other row."""
    no_copies = np.zeros(len(rows), np.uint64)
    if len(features) == len(schema.features):
        keys = np.asarray(rows.fingerprints)
    else:
        points, levels = identities(features, rows)
        keys = hash_rows(points)
    copies = observations(rows.counts)
    distinct = pd.factorize(keys)[0]
    sizes = np.bincount(distinct, copies)
    if len(sizes) < max(MENU, LEAST_SHARE * copies.sum()) or sizes.sum() - len(sizes) < LEAST_SHARE / 4 * sizes.sum():
        return no_copies
    if len(features) == len(schema.features):
        together = np.asarray(rows.together)
    else:
        together = pasted_together(points, rows.labels, rows.counts, levels)
    pasted = np.bincount(distinct, np.isinf(together)) > 0
    return np.where((pasted & (sizes > 1))[distinct], keys, no_copies)


def _by_order(rows: Rows, schema: Schema) -> Candidate | None:
    """Return runs of consecutive rows as a candidate, or None if its order is the clock's or says nothing of labels.

    >>> in_runs = Rows.of({}, ["ill", "well"], np.arange(240) // 10 % 2)
    >>> _by_order(in_runs, Schema((), "state", ("state",))).source.name
    'ORDER'
    """
    if len(rows) < 4 * FILE_STRETCHES or (rows.arrivals is not None and goes_one_way(rows.arrivals, rows, 0.75)):
        return None
    stretch = (file_order(rows) * FILE_STRETCHES).astype(np.uint64)
    plain = (each.name for each in schema.features if not isinstance(each, Text))
    sorted_by = [name for name in plain if goes_one_way(sort_values(rows.columns[name]), rows, SORTED)]
    candidate = Candidate(Units.ORDER, scramble(stretch + np.uint64(1)), tuple(sorted_by))
    worth_testing = _come_in_runs(rows.labels) or _lookalike_gain(candidate, rows, schema) >= LEAST_AGREEMENT
    return candidate if worth_testing else None


def _come_in_runs(labels: Ints) -> bool:
    """Return whether the label changes from one row to the next clearly less often than by chance."""
    changes = np.diff(labels) != 0
    by_chance = 1 - np.square(np.bincount(labels) / len(labels)).sum()
    return bool(changes.mean() <= by_chance * (1 - LEAST_AGREEMENT) - 2 * np.sqrt(by_chance / len(labels)))
