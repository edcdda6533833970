"""This last stage of a fit puts the model together. It counts and measures, and searches for nothing."""

import os
import platform
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy

from kdeclf.columns.categories import Categories
from kdeclf.columns.column import Feature, Role
from kdeclf.columns.schema import Schema
from kdeclf.columns.text import Text
from kdeclf.columns.vector import Vector
from kdeclf.densities.bandwidth import rule_factor
from kdeclf.densities.parzen import Parzen
from kdeclf.densities.sample import Sample
from kdeclf.densities.similarity import Similarity
from kdeclf.drift.profiles import profiles_of
from kdeclf.messages import notices
from kdeclf.messages.wording import listed, option
from kdeclf.model.blend import Calibration, Member
from kdeclf.model.model import Model
from kdeclf.model.novelty import Novelty
from kdeclf.model.thresholds import Target
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.scaling import Scaler
from kdeclf.options.fitting import FitOptions
from kdeclf.rows.rows import FOUND, Rows
from kdeclf.tables.cells import Cells, TextColumn
from kdeclf.training.fences import fit_fences
from kdeclf.training.final_state import FittedHead
from kdeclf.training.out_of_fold import OutOfFold
from kdeclf.training.questions import seen_by_tags
from kdeclf.training.sharing import corrected_profiles
from kdeclf.training.table import TrainingTable
from kdeclf.training.thinning import draws_of, thinned
from kdeclf.training.validation import Validation


def assemble(table: TrainingTable, schema: Schema, fitted: list[FittedHead], options: FitOptions) -> Model:
    """Return the model of these heads. The schema is the one that the table was encoded with."""
    rows = table.rows
    leader = next(each for each in fitted if each.basis)
    basis = leader.basis
    assert basis and leader.cautious is not None
    condensed = basis.sample is not basis.whole
    if len(basis.sample) < len(basis.whole) and rows.support is None:
        notices.note(
            f"condensed {len(basis.whole):,} distinct rows to {len(basis.sample):,} weighted representatives. "
            f"{option('max_points')} sets their number."
        )
    if always := tuple(tag for tag in rows.tags if tag not in rows.varying_tags):
        notices.note(f"every row has {listed(always)}, which will always be answered.")
    if leader.totals:
        schema = leader.totals.with_missing_cells(schema)
    independent = _independent_rows(rows, basis.whole)
    profiles = profiles_of(schema, basis.whole, independent)
    ignored = [name for name in table.named.ignore if name in schema.header]
    return Model(
        backend=options.backend,
        parameters=options.parameters() | replace(table.named, ignore=tuple(ignored)).parameters(),
        target=Target.of(options),
        schema=schema,
        findings=tuple(finding.silent() for finding in (*table.findings, *leader.findings)),
        router=leader.router,
        heads=tuple(each.head for each in fitted),
        always=always,
        tag_space=_tag_space(schema, basis.whole, len(fitted)) if rows.label_sep else None,
        sample=basis.sample,
        condensed=condensed,
        novelty=_novelty(schema, basis, leader.cautious, independent),
        profiles=corrected_profiles(profiles, schema, rows) if table.min_rows else profiles,
        rows_per_group=basis.whole.independent_rows / independent,
        rows=None if table.min_rows else _kept_rows(table, schema, condensed),
        forgotten=table.forgotten,
        min_rows=table.min_rows,
        row_counts=leader.totals.row_counts if leader.totals else table.row_counts,
        typed=table.typed.only(rows.tags or rows.classes),
        libraries=_library_versions(),
    )


def _library_versions() -> dict[str, str]:
    """Return the versions of the software, besides kdeclf, on which a fit's numbers depend."""
    libraries = {library.__name__: library.__version__ for library in (np, scipy, pd)}
    return {"python": platform.python_version(), **libraries}


def _independent_rows(rows: Rows, sample: Sample) -> float:
    """Return the number of rows, counting a unit as one."""
    if (keys := rows.groups) is None:
        return sample.independent_rows
    return min(sample.independent_rows, float(len(np.unique(keys)) + np.count_nonzero(keys == 0)))


def _tag_space(schema: Schema, whole: Sample, tags: int) -> Member:
    """Return a member whose space holds every coordinate that any tag sees."""
    scaler = Scaler.fit("rank", whole.points, whole.counts, schema.scalable)
    seen = seen_by_tags(schema, tags)
    return Member("all tags", scaler, Parzen(1.0), Calibration(np.zeros(2)), 1.0, seen if len(seen) else None)


def _novelty(schema: Schema, basis: OutOfFold, validation: Validation, independent: float) -> Novelty:
    """Return what tells novel rows: the held-out rows' similarities to training, and each column's fences."""
    whole = basis.whole
    seen = schema.stationary
    scaler = Scaler.fit("clipped", whole.points, whole.counts, schema.scalable)
    bandwidth = rule_factor("scott", len(basis.sample), len(seen))
    scores: Floats = np.zeros(len(validation))
    if len(seen):
        queries = validation.scaled(scaler).columns(seen).in_single_precision()
        scores = queries.leave_one_out(partial(Similarity, bandwidth=bandwidth))[:, 0]
    closed = np.flatnonzero(list(map(_is_closed, schema.features)))
    order = scores.argsort(kind="stable")
    fences = fit_fences(whole, seen, independent)
    return Novelty(basis.sample, scaler, bandwidth, closed, scores[order], validation.counts[order], seen, fences)


def _is_closed(feature: Feature) -> bool:
    """Return whether training seems to have met every sort of cell, so that an unknown one makes a row novel."""
    match feature:
        case Categories():
            return not feature.rare and feature.role != Role.GROUP
        case Text():
            return feature.informative and feature.strange < 0.01
        case Vector():
            return feature.shortest > 0
    return False


def _kept_rows(table: TrainingTable, schema: Schema, condensed: bool) -> Rows:
    """Return the rows that the model holds, for neighbours and updates. Of a very long table they are a sample."""
    rows = table.rows
    if "group" in schema.roles.found and schema.roles.group in (None, *schema.used_names):
        # An update finds these units again.
        rows = replace(rows, groups=None)
    if table.remainder:
        rows = replace(rows, draws=draws_of(rows, schema) * table.remainder.rates)
    if condensed and not (rows.label_sep or schema.histories):
        rows = thinned(rows, schema)
    return _as_stored(rows, schema)


def _as_stored(rows: Rows, schema: Schema) -> Rows:
    """Return the rows with only the features' values, and with their files' names but not their folders."""
    # A file's name need not be valid text.
    names = [os.path.basename(text).encode(errors="replace").decode() for text in rows.files.texts]
    cleared_structure: dict[str, Any] = dict.fromkeys(FOUND)
    return replace(
        rows,
        columns={feature.name: _plain(rows.columns[feature.name]) for feature in schema.features},
        files=TextColumn(rows.files.codes, names),
        ids=rows.ids and _plain_text(rows.ids),
        pool=rows.pool and _as_stored(rows.pool, schema),
        source=Rows.source,
        unit=Rows.unit,
        **cleared_structure,
    )


def _plain(values: Cells) -> Cells:
    if isinstance(values, TextColumn):
        return _plain_text(values)
    return np.asarray(values) if isinstance(values, np.ndarray) else values


def _plain_text(column: TextColumn) -> TextColumn:
    """Return the column as bare text, without any text that no row has."""
    bare = TextColumn(column.codes, list(map(str, column.texts)), None, column.embeddings)
    return bare[np.arange(len(column.codes))]
