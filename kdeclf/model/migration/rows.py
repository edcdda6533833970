"""This restores the training rows of formats 3 and 4, which were stored as cells and are parsed on opening."""

from dataclasses import replace

import numpy as np

from kdeclf.columns.column import Feature
from kdeclf.columns.schema import Schema
from kdeclf.columns.timestamps import Elapsed
from kdeclf.model.container import Plain, unpack_array
from kdeclf.model.model import Model
from kdeclf.model.records import restored, restored_record
from kdeclf.numerics.arrays import Floats
from kdeclf.rows.rows import Rows
from kdeclf.rows.weights import as_counts
from kdeclf.tables.batch import Batch, Origin
from kdeclf.tables.cells import Cells, TextColumn
from kdeclf.tables.keys import Key

UNCHANGED = ("classes", "labels", "weights", "ids", "files", "lines", "times", "draws")


def with_rows(model: Model, cases: Plain | None) -> Model:
    """Return the model with the rows that its file held as `cases`."""
    if cases is None:
        return model
    rows = _rows(cases, model.schema)
    if rows.times is None:
        rows = replace(rows, times=_times_among(rows, model.schema))
    if cases.get("pool"):
        pool = _rows(cases["pool"] | {"classes": [""]}, model.schema)
        rows = replace(rows, pool=replace(pool, label_sep=None))
    return replace(model, rows=rows)


def _rows(cases: Plain, schema: Schema) -> Rows:
    lines = unpack_array(cases["lines"])
    cells = {Key(name): restored(Cells, plain) for name, plain in cases["cells"]}
    batch = Batch(Origin("the model", "row"), lines, cells)
    chosen = cases.get("chosen") and unpack_array(cases["chosen"]) > 0
    return restored_record(
        Rows,
        {key: cases[key] for key in UNCHANGED if key in cases},
        columns={feature.name: _values(feature, batch) for feature in schema.features},
        counts=as_counts(unpack_array(cases["weights"])),
        label_sep=schema.label_sep,
        groups=cases["groups"] and unpack_array(cases["groups"]).view(np.uint64),
        chosen=chosen if np.any(chosen) else None,
    )


def _values(feature: Feature, batch: Batch) -> Cells:
    """Return the feature's parsed values. Its faults and doubts were reported when the rows were first read."""
    key = Key(feature.name)
    cells = batch.cells[key]
    values = feature.parse(batch, key).values
    if not (isinstance(values, TextColumn) and isinstance(cells, TextColumn)):
        return values
    # The stored texts may repeat, and parsing may merge some, so each new text looks up the embedding of an old one.
    distinct = values.respelled(values.texts)
    if cells.embeddings is None:
        return distinct
    old_codes = np.zeros(len(distinct.texts), int)
    old_codes[distinct.codes] = cells.codes
    return replace(distinct, embeddings=cells.embeddings[old_codes])


def _times_among(rows: Rows, schema: Schema) -> Floats | None:
    """Return the times of a timestamp that was found to be the clock. They were kept only if it is a feature."""
    if schema.clock is None or schema.clock.name not in (each.name for each in schema.of_kind(Elapsed)):
        return None
    return np.asarray(rows.columns[schema.clock.name])
