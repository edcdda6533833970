"""This file fits a table that is too long to hold. The fit goes by a fair sample, and then every row is counted.

A row is in the sample if a hash of its number falls below its chance, so how the table is cut does not matter.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from kdeclf.columns.schema import Roles, Schema
from kdeclf.columns.text import Text
from kdeclf.densities.sample import Sample
from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.messages.wording import option
from kdeclf.model.blend import Blend, Member
from kdeclf.numerics.arrays import Floats, Mask
from kdeclf.numerics.hashing import scramble
from kdeclf.numerics.threads import Map
from kdeclf.options.columns import ColumnOptions
from kdeclf.rows.labels import MOST_CLASSES, ClassFinder, warn_unlabelled
from kdeclf.rows.rows import UNLABELLED, Rows
from kdeclf.rows.split import RowKind
from kdeclf.tables.batch import BadRows, Batch, RowTally
from kdeclf.tables.cells import as_text
from kdeclf.tables.keys import Key
from kdeclf.tables.several import joined_batches
from kdeclf.tables.spool import Spool
from kdeclf.tables.table import Request, Table
from kdeclf.training.labelling import with_classes
from kdeclf.training.reading import parse_table
from kdeclf.training.roles import parse_roles
from kdeclf.training.table import TrainingTable
from kdeclf.training.thinning import RARE

HEAVY = 4
"""Beyond this many times the mean weight, a row's chance grows with its weight."""


class _Draw:
    """A draw goes through the batches, and yields each with every row's part in the sample.

    The rate is the share of a class that is drawn, and the chance is that of one row. A row that is drawn has the part
    rate / chance, which is one unless it is heavy. Any other row's part is zero.
    """

    def __init__(self, spool: Spool, named: ColumnOptions, most: int, seed: int) -> None:
        self._spool = spool
        self._seed = seed
        self._labels_and_weights = Schema(
            (), named.label, (), Roles(weight=named.weight), blank_label=named.blank_label
        )
        sizes = Counter[str]()
        total = 0.0
        self.whole_counts = True
        for batch in spool:
            rows = self._rows_of(batch)
            total += float(rows.weights.sum())
            self.whole_counts &= not (rows.weights % 1).any()
            for label, size in zip(rows.classes, np.bincount(rows.labels, rows.weights > 0).tolist(), strict=False):
                # Far too many labels will be refused in the sample.
                sizes[label if len(sizes) < 10 * MOST_CLASSES else ""] += size
        self.rate = min(1.0, most / max(sizes.total(), 1))
        fewest = RARE * most / len(sizes)
        self._rates = {label: min(1.0, max(self.rate, fewest / size)) for label, size in sizes.items() if size}
        self.mean_weight = total / sizes.total() if total else 1.0

    def _rows_of(self, batch: Batch) -> Rows:
        """Return the batch's rows, with weight zero for those that cannot be used."""
        apart = batch.copy()
        rows = parse_roles(apart, self._labels_and_weights)
        weights = np.where((rows.labels == UNLABELLED) | apart.bad, 0.0, rows.weights)
        return replace(rows, labels=rows.labels.clip(0), weights=weights)

    def rates_of(self, rows: Rows) -> Floats:
        """Return, for each row, the share of its class that is drawn."""
        return np.array([self._rates.get(label, self.rate) for label in rows.classes])[rows.labels]

    def chances_of(self, rows: Rows) -> Floats:
        """Return each row's chance of being drawn, which is its class's rate unless the row is heavy."""
        return (self.rate * rows.weights / (HEAVY * self.mean_weight)).clip(self.rates_of(rows), 1)

    def __iter__(self) -> Iterator[tuple[Batch, Floats]]:
        done = 0
        for batch in self._spool:
            numbers = np.arange(done, done + len(batch), dtype=np.uint64) + np.uint64(self._seed % 2**20 << 44)
            done += len(batch)
            rows = self._rows_of(batch)
            chances = self.chances_of(rows)
            drawn = (scramble(numbers) / 2.0**64 < chances) & (rows.weights > 0)
            yield batch, drawn * self.rates_of(rows) / chances
            notices.progress("going through every row", done, self._spool.rows)


def read_sample(
    spool: Spool, source: Table, named: ColumnOptions, request: Request, auto: bool, most: int, seed: int
) -> TrainingTable:
    """Return a table of about `most` of the spooled rows, whose `remainder` can count the others."""
    draw = _Draw(spool, named, most, seed)
    parts = [batch.take(shares > 0) for batch, shares in draw if shares.any()] or [next(iter(spool))]
    batch = joined_batches(source.name, parts, request, source.options)
    table = parse_table(batch, source, named, auto, whole=False)
    if separator := table.schema.label_sep:
        raise DataError(f"{source.name} is too long to find its tags in. Pass {option('label_sep', separator)}.")
    rates = draw.rates_of(table.rows)
    chances = draw.chances_of(table.rows)
    table = with_classes(table)
    rows = table.rows
    notices.note(
        f"{source.name} has {spool.rows:,} rows, so the settings are chosen on a sample of {len(rows):,} that "
        "keeps the rare classes. Every row is checked and counted."
    )
    rows = replace(rows, counts=rows.counts * (draw.rate / chances), weights=rows.weights * rates / chances)
    return replace(table, rows=rows, remainder=Remainder(draw, rates, source.name, source.options.skip_bad_rows))


@dataclass(frozen=True)
class Totals:
    """This holds what all the rows of a long table add up to. The model's counts stay on the scale of its sample."""

    by_class: Floats
    missing: Floats
    """For each feature, this is the count of its missing cells."""
    unit: float
    """One of the table's rows counts as this much in the sample."""
    row_counts: Floats

    def in_proportion(self, sample: Sample) -> Sample:
        """Return the sample, reweighted to the classes' true proportions."""
        return sample.reweighted((self.by_class * self.unit / sample.totals)[sample.labels])

    def with_missing_cells(self, schema: Schema) -> Schema:
        counted = zip(schema.features, self.missing, strict=True)
        return schema.with_columns(replace(feature, missing=float(cells * self.unit)) for feature, cells in counted)


@dataclass(frozen=True, eq=False)
class Remainder:
    """This gives access to all the rows of a long table, which are still on disk."""

    draw: _Draw
    rates: Floats
    """For each row of the sample, this is the share of its class that was drawn."""
    source: str
    skip_bad_rows: bool

    def counted(
        self, schema: Schema, classes: list[str], sample: Sample, blends: dict[RowKind, Blend], workers: Map
    ) -> tuple[Totals, dict[RowKind, Blend]]:
        """Return the table's totals, and the blends with every row counted by those members that are made of counts."""
        members = [member for blend in blends.values() for member in blend.members]
        bad_rows = BadRows(self.skip_bad_rows)
        blanks = RowTally()
        sums: list[Any] = [0] * (3 + len(members))
        for part, batch, unlabelled in workers(partial(_count, schema, classes, members), self.draw):
            bad_rows.settle(batch)
            blanks.add(batch, unlabelled)
            sums = [total + more for total, more in zip(sums, part, strict=True)]
        bad_rows.warn()
        warn_unlabelled(blanks, self.source)
        by_class, sampled, missing, *tallies = sums
        unit = float(sample.totals.sum() / by_class.sum())
        tallied = {
            member: replace(member, settings=member.settings.with_tally(tally * unit, sampled / by_class))
            for member, tally in zip(members, tallies, strict=True)
        }
        blends = {
            kind: replace(each, members=tuple(map(tallied.__getitem__, each.members))) for kind, each in blends.items()
        }
        row_counts = by_class if self.draw.whole_counts else by_class / self.draw.mean_weight
        return Totals(by_class, missing, unit, row_counts), blends


def _count(
    schema: Schema, classes: list[str], members: list[Member], piece: tuple[Batch, Floats]
) -> tuple[list[Any], Batch, Mask]:
    """Return one batch's sums, the batch with its faults but without its cells, and which rows are unlabelled.

    The sums are each class's count, each class's count in the sample, each feature's missing cells, and then each
    member's tally of the rows outside the sample.
    """
    batch, sampled = piece
    rows = parse_roles(batch, replace(schema, roles=replace(schema.roles, id=None, group=None)))
    columns = {each.name: batch.accept(each.parse(batch, Key(each.name)), Key(each.name)) for each in schema.used}
    for text in schema.of_kind(Text):
        if text.encoder:
            # No member that is made of counts sees an embedding, so the slow encoder is spared.
            values = as_text(columns[text.name])
            columns[text.name] = replace(values, embeddings=np.zeros((len(values.texts), 1), np.float32))
    matrix = schema.encode(columns, len(batch))
    finder = ClassFinder(classes)
    positions = [UNLABELLED if (position := finder.find(label)) is None else position for label in rows.classes]
    labels = np.array([*positions, UNLABELLED])[rows.labels]
    counts = rows.weights * (~batch.bad & (labels != UNLABELLED))
    labels = labels.clip(0)
    totals = [np.bincount(labels, counts * among, len(classes)) for among in (True, sampled)]
    missing = np.array([counts @ feature.is_missing(matrix[:, places]) for feature, places in schema.placed])
    counts = counts * (1 - sampled)
    rest = Sample(matrix, labels, counts, counts, schema.levels).rows(counts > 0)
    tallies = [each.settings.tally(each.view_of(rest)) if each.settings.out_of_bag else 0 for each in members]
    batch.cells = {}
    return [*totals, missing, *tallies], batch, (rows.labels == UNLABELLED) & ~batch.bad
