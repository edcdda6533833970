"""Fitting a table that is too long to hold: `choose` on a fair sample of it, and then count every row.

A row is in the sample if a hash of its number falls below its chance, so how the table is cut does not matter.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kdeclf.columns.cases import Cases
from kdeclf.columns.dataset import dataset_of
from kdeclf.columns.labels import MOST_CLASSES, ClassFinder, unlabelled, warn_unlabelled
from kdeclf.columns.structure import Structure, read_structure
from kdeclf.columns.weights import read_counts
from kdeclf.densities.sample import Sample
from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.messages.wording import option
from kdeclf.model.blend import Blend
from kdeclf.model.model import Model, Settings
from kdeclf.numerics.arrays import Floats, Mask
from kdeclf.numerics.hashing import scramble
from kdeclf.numerics.threads import Map
from kdeclf.options.columns import ColumnOptions
from kdeclf.options.fitting import FitOptions
from kdeclf.options.text import trimmed
from kdeclf.tables.batch import BadRows, Batch, RowTally
from kdeclf.tables.several import joined_batches
from kdeclf.tables.spool import Spool
from kdeclf.tables.table import Request, Table
from kdeclf.training.assemble import assemble
from kdeclf.training.choose import choose
from kdeclf.training.members.lineup import lineup_for
from kdeclf.training.thinning import RARE, draws_of, thinned

HEAVY = 4
"""Beyond this many times the mean weight, a row's chance grows with its weight."""


class _Draw:
    """Goes through the batches, each with its rows' parts in the sample.

    A row that is drawn has the part rate / chance, which is one unless it is heavy. Any other has none.
    """

    def __init__(self, spool: Spool, choices: ColumnOptions, most: int, seed: int) -> None:
        self._spool, self._choices, self._seed, sizes = spool, choices, seed, Counter[str]()
        total, self.whole_counts = 0.0, True
        for batch in spool:
            labels, weights = batch.text(choices.label), self._weights(batch)
            total, self.whole_counts = total + float(weights.sum()), self.whole_counts and not (weights % 1).any()
            for text, rows in zip(labels.texts, np.bincount(labels.codes, weights > 0).tolist(), strict=False):
                # Far too many labels will be refused in the sample.
                sizes[trimmed(text) if len(sizes) < 10 * MOST_CLASSES else ""] += rows
        self.rate, least = min(1.0, most / max(sizes.total(), 1)), RARE * most / len(sizes)
        self.rates = {label: min(1.0, max(self.rate, least / rows)) for label, rows in sizes.items() if rows}
        self.mean_weight = total / sizes.total() if total else 1.0

    def _weights(self, batch: Batch) -> Floats:
        """Zero for a row that cannot be used."""
        weights = read_counts(own := batch.copy(), self._choices.weight)
        return np.where(unlabelled(own, self._choices.label) | own.bad, 0.0, weights)

    def rates_in(self, batch: Batch) -> Floats:
        return batch.text(self._choices.label).map(lambda text: self.rates.get(trimmed(text), self.rate), float)

    def chances_in(self, batch: Batch) -> Floats:
        return (self.rate * self._weights(batch) / (HEAVY * self.mean_weight)).clip(self.rates_in(batch), 1)

    def __iter__(self) -> Iterator[tuple[Batch, Floats]]:
        done = 0
        for batch in self._spool:
            draws = scramble(
                np.arange(done, done := done + len(batch), dtype=np.uint64) + np.uint64(self._seed % 2**20 << 44)
            )
            drawn = (draws / 2.0**64 < (chances := self.chances_in(batch))) & (self._weights(batch) > 0)
            yield batch, drawn * self.rates_in(batch) / chances
            notices.progress("going through every row", done, self._spool.rows)


def sampled_model(
    spool: Spool, table: Table, choices: ColumnOptions, request: Request, recipe: FitOptions, most: int, each: Map
) -> Model:
    draw = _Draw(spool, choices, most, recipe.seed)
    parts = [batch.take(own > 0) for batch, own in draw if own.any()] or [next(iter(spool))]
    data = dataset_of(
        joined_batches(table.name, parts, request, table.options),
        table,
        choices,
        not lineup_for(recipe).textbook,
        False,
    )
    if data.choices.label_sep:
        raise DataError(
            f"{table.name} is too long to find its tags in. Pass {option('label_sep', data.choices.label_sep)}."
        )
    notices.note(
        f"{table.name} has {spool.rows:,} rows, so the settings are chosen on a sample of {len(data.labels):,} that "
        "keeps the rare classes. Every row is checked and counted."
    )
    rates, written = draw.rates_in(data.batch), data.counts if data.weights is None else data.weights
    weights = written * rates / draw.chances_in(data.batch)
    data = data.reweighted(data.counts * (draw.rate / draw.chances_in(data.batch))).embedded(recipe.encoder)
    settings, rows = choose(data, recipe)
    count = partial(_counted, settings, choices, Structure(clock=data.structure.clock))
    found, bad_rows, blanks = None, BadRows(table.options.skip_bad_rows), RowTally()
    for part, batch, empty in each(count, draw):
        bad_rows.settle(batch)
        blanks.add(batch, empty)
        found = part if found is None else [total + more for total, more in zip(found, part, strict=True)]
    bad_rows.warn()
    warn_unlabelled(blanks, table.name)
    assert found
    (totals, sampled, missing, *tallies), schema = found, settings.schema
    # The model's counts stay in the sample's unit, in which its settings were chosen.
    unit = rows.sample.totals.sum() / totals.sum()
    tallied = iter(tallies)

    def with_tallies(blend: Blend) -> Blend:
        members = (
            replace(m, settings=m.settings.with_tally(next(tallied) * unit, sampled / totals)) for m in blend.members
        )
        return replace(blend, members=tuple(members))

    schema = schema.with_columns(
        replace(own, missing=float(cells * unit)) for own, cells in zip(schema.features, missing, strict=True)
    )
    settings = replace(
        settings,
        schema=schema,
        blend=with_tallies(settings.blend),
        unfamiliar=settings.unfamiliar and with_tallies(settings.unfamiliar),
    )
    sample = rows.sample.reweighted((totals * unit / rows.sample.totals)[rows.sample.labels])
    row_counts = totals if draw.whole_counts else totals / draw.mean_weight
    cases = replace(Cases.of(rows.data, schema), weights=weights)
    cases = thinned(replace(cases, draws=draws_of(cases) * rates))
    return replace(assemble(settings, replace(rows, sample=sample)), row_counts=row_counts, cases=cases)


def _counted(
    settings: Settings, choices: ColumnOptions, spelling: Structure, piece: tuple[Batch, Floats]
) -> tuple[list[Any], Batch, Mask]:
    """What adds up over the parts of a table; the batch with its faults and no cells; and its unlabelled rows."""
    (batch, sampled), schema, classes = piece, settings.schema, len(settings.classes)
    counts, empty = read_counts(batch, choices.weight), unlabelled(batch, choices.label)
    with notices.listening(notices.Listener()):
        read_structure(batch, replace(choices, group=None), spelling.clock)
        for feature in schema.used:
            feature.prepare(batch, in_earnest=False)
        matrix = schema.encode(batch)
    find = ClassFinder(settings.classes).find
    labels = batch.text(choices.label).map(lambda text: -1 if (at := find(text)) is None else at, int)
    counts, labels = counts * (~batch.bad & ~empty & (labels >= 0)), labels.clip(0)
    totals = [np.bincount(labels, counts * among, classes) for among in (True, sampled)]
    missing = np.array([counts @ feature.is_missing(matrix[:, places]) for feature, places in schema.placed])
    counts = counts * (1 - sampled)
    rest = Sample(matrix, labels, counts, counts, schema.levels).rows(counts > 0)
    members = [*settings.blend.members, *(settings.unfamiliar.members if settings.unfamiliar else ())]
    tallies = [each.settings.tally(each.view_of(rest)) if each.settings.out_of_bag else 0 for each in members]
    batch.cells = {}
    return [*totals, missing, *tallies], batch, empty & ~batch.bad
