"""A training table after its roles are settled and its bad rows are dealt with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from kdeclf.columns.amounts import Amounts
from kdeclf.columns.arrival import with_arrivals
from kdeclf.columns.categories import Categories
from kdeclf.columns.column import Column, Feature, Role
from kdeclf.columns.encoder import Encoder
from kdeclf.columns.ids import check_ids
from kdeclf.columns.kinds import Kinds, tried_as_text
from kdeclf.columns.labels import find_classes, unlabelled, warn_unlabelled
from kdeclf.columns.numbers import Measure, Numbers
from kdeclf.columns.plan import plan_columns
from kdeclf.columns.roles import looks_like_id
from kdeclf.columns.schema import Schema
from kdeclf.columns.structure import TIME_KEY, Structure, read_structure
from kdeclf.columns.tags import NO_TAG, found_separator, tag_sets
from kdeclf.columns.text import Text
from kdeclf.columns.timestamps import Elapsed
from kdeclf.columns.vector import Vector
from kdeclf.columns.weights import as_counts, check_heaviest, read_counts
from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.messages.wording import counted, for_caller, joined, option, quoted
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.scaling import typical
from kdeclf.options.columns import DRAW, OWN, ROLES, ColumnOptions
from kdeclf.tables.batch import BadRows, Batch, RowTally
from kdeclf.tables.cells import Cells
from kdeclf.tables.named_columns import spelled_in
from kdeclf.tables.table import Request, Table

MOST_LEFT_OUT = 8
FEWEST_UNLABELLED, MOST_UNLABELLED, MOST_LABELLED = 20, 6000, 5000
"""For unlabelled rows to be learned from. They must also be half as many as the labelled ones."""


@dataclass(frozen=True)
class Dataset:
    batch: Batch
    kinds: list[Kinds]
    header: list[str]
    choices: ColumnOptions
    classes: list[str]
    labels: Ints
    counts: Floats
    structure: Structure
    used: Mask | None = None
    """Which of the table's rows these are."""
    copied: dict[str, Cells] = field(default_factory=dict)
    """For every row of the table, the label and the columns that were asked for as they are."""
    weights: Floats | None = None
    """As they were written, which `counts` may be a multiple of."""
    pool: Batch | None = None
    """Rows without a label, where they are enough to learn from."""
    tries_ids: bool = False
    """Whether what looks like an id is yet to be tried as text."""

    @property
    def priors(self) -> Floats:
        return np.bincount(self.labels, self.counts) / float(self.counts.sum())

    def reweighted(self, counts: Floats) -> Self:
        """The rows with a positive count, and the classes that they hold."""
        keep = counts > 0
        present, labels = np.unique(self.labels[keep], return_inverse=True)
        classes = [self.classes[label] for label in present]
        batch, structure = self.batch.take(keep), self.structure.take(keep)
        return replace(
            self, batch=batch, classes=classes, labels=labels, counts=counts[keep], structure=structure, weights=None
        )

    def embedded(self, name: str | None) -> Self:
        """With each distinct text put through this encoder, once for every fit and fold to come."""
        if name is None:
            return self
        if not any(isinstance(each.auto, Text) for each in self.kinds):
            raise DataError(f"{self.batch.origin.name} has no text to embed. Name its column in {option('text')}.")
        encoder, kinds = Encoder.named(name), list(self.kinds)
        for position, each in enumerate(kinds):
            if isinstance(each.auto, Text):
                (text := replace(each.auto, encoder=encoder)).prepare(self.batch)
                if self.pool:
                    text.prepare(self.pool)
                kinds[position] = replace(each, auto=text)
        return replace(self, kinds=kinds)

    def with_topics(self) -> Self:
        """Without an encoder, texts are embedded by the words that go together in all the rows, labelled or not."""
        kinds, batches = list(self.kinds), [self.batch, *filter(None, [self.pool])]
        for position, each in enumerate(kinds):
            if isinstance(text := each.auto, Text) and not (text.encoder or text.topics):
                kinds[position] = replace(each, auto=text.with_topics(batches))
        return replace(self, kinds=kinds)

    def learn_schema(self, auto: bool) -> Schema:
        """All that can be learned without the labels."""
        columns = tuple((each.auto if auto else each.named).fitted(self.batch, self.counts) for each in self.kinds)
        schema = Schema(columns, self.choices.label, self.choices.weight, tuple(self.header), self.structure.clock)
        schema = replace(schema, label_order=self.choices.label_order)
        if not schema.used:
            reasons = joined(f"{quoted(each.name)} ({each.role})" for each in columns) or "there is no other column"
            raise DataError(
                f"{self.batch.origin.name} has no usable feature column: {reasons}.\n"
                f"Add columns that vary, or name ids and dates in {option('features')} to use them anyway."
            )
        return with_arrivals(schema, self.batch, self.counts) if auto else schema

    def identities(self, features: Sequence[Feature]) -> tuple[Floats, Ints]:
        """Coordinates that tell rows apart and owe nothing to the labels, and their levels."""
        parts = [feature.identity(self.batch) for feature in features]
        matrix, levels = np.hstack([part[0] for part in parts]), np.concatenate([part[1] for part in parts])
        return filled(matrix, self.counts, levels), levels


def filled(matrix: Floats, counts: Floats, levels: Ints) -> Floats:
    """Every training row must have a place, so an unknown cell gets the median or the commonest level."""
    for position in np.flatnonzero(~np.isfinite(matrix).all(axis=0)):
        values, known = matrix[:, position], np.isfinite(matrix[:, position])
        values[~known] = typical(values[known], counts[known], bool(levels[position])) if known.any() else 0
    return matrix


def training_request(table: Table, choices: ColumnOptions, need_label: bool = True) -> tuple[ColumnOptions, Request]:
    """Also the choices as this table spells and declares them."""
    if choices.weight == "instance_weight" and choices.weight not in table.names and next(table.parts()).weighted:
        choices = replace(choices, weight=None)
    choices = spelled_in(choices, table, need_label)
    if table.names == [choices.label]:
        raise DataError(f"{table.name} has no usable feature column: there is only the label.\n{table.hint([])}")
    declared = set(table.categorical) - {"", *choices.names(*ROLES, "dates", "text", "categorical")}
    order = next(table.parts()).order_of(choices.label)
    choices = replace(choices, categorical=(*choices.categorical, *sorted(declared)), label_order=order)
    return choices, _request(table, choices)


def read_dataset(
    table: Table, choices: ColumnOptions, for_auto: bool = False, copied: Mapping[str, int] | None = None
) -> Dataset:
    choices, request = training_request(table, choices)
    batch = table.whole(replace(request, copied=copied or {}))
    copies = {} if copied is None else {key: batch.cells.pop(key) for key in copied} | {"": batch.cells[choices.label]}
    return replace(dataset_of(batch, table, choices, for_auto), copied=copies)


def dataset_of(batch: Batch, table: Table, choices: ColumnOptions, for_auto: bool, whole: bool = True) -> Dataset:
    """Unless these rows are the `whole` table, it is for the caller to count the bad ones."""
    return labelled(usable_rows(batch, table, choices, for_auto, whole))


def are_a_pool(unlabelled: int, labelled: int) -> bool:
    return unlabelled >= max(FEWEST_UNLABELLED, labelled / 2) and labelled <= MOST_LABELLED


def usable_rows(
    batch: Batch, table: Table, choices: ColumnOptions, for_auto: bool, whole: bool = True, every: bool = False
) -> Dataset:
    """With no classes yet. An unlabelled row has -1, and is kept for a pool, or if `every` one is wanted."""
    remedy = f" If the column is not numeric, name it in {option('categorical')} or {option('ignore')}."
    batch.origin.numerals.other_remedy = remedy
    choices = _with_tags(batch, choices)
    counts, empty = read_counts(batch, choices.weight), unlabelled(batch, choices.label)
    structure = read_structure(batch, choices)
    usable = ~batch.bad & (counts > 0)
    pooled = every or (for_auto and are_a_pool(int((usable & empty).sum()), int((usable & ~empty).sum())))
    usable &= pooled | ~empty
    if choices.id:
        check_ids(batch, choices.id, usable & ~empty)
    kinds = plan_columns(batch.take(usable), table.names, choices, counts[usable], for_auto)
    readers = [each for each in (structure.clock, *(each.auto for each in kinds)) if isinstance(each, Elapsed)]
    if choices.date_format and all(each.spelling != choices.date_format for each in readers):
        remedy = f"Check it against the cells, and name a column of digits in {option('dates')}."
        notices.warn(f"{option('date_format', choices.date_format)} reads no column of {table.name}. {remedy}")
    for each in kinds:
        check_cells(batch, each.auto if for_auto else each.named)
    bad_rows, blanks = BadRows(table.options.skip_bad_rows), RowTally()
    bad_rows.settle(batch)
    bad_rows.require_good_rows()
    if whole:
        bad_rows.warn()
    if amounts := [each.named for each in kinds if isinstance(each.named, Amounts)]:
        marked = (f"{quoted(each.name)} ({each.unit or 'thousands marks or brackets'})" for each in amounts)
        notices.note(f"read as amounts: {joined(marked, 100)}.")
    blanks.add(batch, empty & ~batch.bad & (not pooled))
    warn_unlabelled(blanks, table.name)
    keep = usable & ~batch.bad
    # A trailing separator is no column, and counting it would make a clean file look one short.
    unused = {each.named.name for each in kinds if each.named.role in (Role.EMPTY, Role.IGNORED)}
    header = table.names[: -1 if table.trailing and table.names[-1] in unused else None]
    rows, labels = batch.take(keep), -empty[keep].astype(int)
    return Dataset(
        rows, kinds, header, choices, [], labels, counts[keep], structure.take(keep), keep, tries_ids=for_auto
    )


def _with_tags(batch: Batch, choices: ColumnOptions) -> ColumnOptions:
    """If the label holds tags, its cells become their sets."""
    where = f"{batch.origin.name}, column {quoted(choices.label)}"
    separator = choices.label_sep or found_separator(batch.text(choices.label))
    if not separator or separator == "none":
        return replace(choices, label_sep=None)
    if not choices.label_sep:
        notices.note(f"{where}: taken as several tags a row. {option('label_sep', 'none')} makes each cell one label.")
    batch.flag_spreadsheet_errors(choices.label)
    sets = batch.cells[choices.label] = tag_sets(batch, choices.label, separator)
    if bare := int(sets.map(NO_TAG.__eq__, bool).sum()):
        notices.note(f"{where}: {counted(bare, 'row has', 'rows have')} no tag.")
    return replace(choices, label_sep=separator)


def labelled(data: Dataset) -> Dataset:
    """The usable rows that have a label, with their classes, and a pool of the others."""
    keep, choices, kinds, used = data.labels >= 0, data.choices, data.kinds, np.array(data.used)
    batch, counts = data.batch.take(keep), as_counts(weights := data.counts[keep])
    if len(batch):
        check_heaviest(batch, counts, choices.weight)
    where = f"{batch.origin.name}, column {quoted(choices.label)}"
    if not len(batch):
        remedy = f"{for_caller('kdeclf suggest', 'kdeclf.suggest')} picks rows to label."
        raise DataError(f"{where} has no usable row: each is unlabelled, bad or of weight zero.\n{remedy}")
    timeless = [each.named for each in kinds if not each.is_timestamp and each.named.name != choices.time]
    labels: Ints
    if choices.label_sep:
        sets, labels = np.unique(batch.text(choices.label).map(str, object), return_inverse=True)
        classes = sets.tolist()
    else:
        texts, order = batch.text(choices.label), choices.label_order
        classes, labels = find_classes(texts, counts, where, batch, timeless, begun=not keep.all(), order=order)
    kinds = [tried_as_text(each, batch, labels) for each in kinds] if data.tries_ids else kinds
    pool, used[used.copy()] = None, keep
    if are_a_pool(int((~keep).sum()), len(batch)):
        notices.note(
            f"{batch.origin.name}: {counted(int((~keep).sum()), 'row')} without a label may help to place the rest."
        )
        pool = data.batch.take(~keep & (np.random.default_rng(0).random(len(keep)) < MOST_UNLABELLED / (~keep).sum()))
    structure = data.structure.take(keep)
    return Dataset(batch, kinds, data.header, choices, classes, labels, counts, structure, used, {}, weights, pool)


def _request(table: Table, choices: ColumnOptions) -> Request:
    positions = {name: position for position, name in enumerate(table.names)}
    used = [name for name in (*choices.names(*ROLES), *choices.candidates(table.names), DRAW) if name in positions]
    # A column that is left out may still show that the rows come in groups.
    left_out = [] if choices.group else [name for name in positions.keys() - used if name and not name.startswith(OWN)]
    likely = [name for name in left_out if looks_like_id(name) or name in choices.ignore or not table.columnar]
    wanted = used + sorted(likely, key=lambda name: (not looks_like_id(name), positions[name]))[:MOST_LEFT_OUT]
    verbatim = set(choices.names("label", "group", "id", "categorical", "dates", "text")) - {choices.weight} | {DRAW}
    return Request(
        {name: positions[name] for name in wanted if name not in verbatim},
        {name: positions[name] for name in wanted if name in verbatim}
        | ({TIME_KEY: positions[choices.time]} if choices.time else {}),
        optional={*left_out, DRAW} - {choices.time},
        find_codes=True,
    )


def check_cells(batch: Batch, column: Column) -> None:
    """Flag the rows whose cells do not suit their column."""
    name = column.name
    if isinstance(column, Categories):
        batch.cells[name] = batch.text(name)
        batch.flag_spreadsheet_errors(name)
    elif isinstance(column, Numbers):
        batch.cells[name] = column.values(batch)
    elif isinstance(column, Text):
        column.count_cuts(batch)
    elif isinstance(column, Vector):
        column.values(batch)
    elif isinstance(column, Measure):
        unreadable = RowTally()
        unreadable.add(batch, rows := np.isinf(column.values(batch)) & ~batch.bad)
        if unreadable.count:
            notices.warn(
                f"column {quoted(name)}: {counted(unreadable.count, 'cell')} such as "
                f"{quoted(batch.text(name).at(int(rows.argmax())))} could not be read as a {column.role}, and will "
                f"count as unknown ({unreadable.where()})."
            )
