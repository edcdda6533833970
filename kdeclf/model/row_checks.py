"""This checks that the training rows of a model file are whole, and suit its columns."""

import numpy as np

from kdeclf.columns.column import Feature
from kdeclf.columns.numbers import Measure
from kdeclf.columns.schema import Schema
from kdeclf.columns.vector import Vector
from kdeclf.numerics.arrays import are_texts, within
from kdeclf.rows.rows import Rows
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.vectors import Vectors


def are_valid_rows(rows: Rows, schema: Schema) -> bool:
    """Return whether a fit could have kept these rows, and their pool, under this schema."""
    count = len(rows)
    return (
        rows.columns.keys() == set(schema.used_names)
        and all(_are_values_of(feature, rows.columns[feature.name], count) for feature in schema.used)
        and are_texts(rows.classes)
        and within(rows.labels, (count,), 0, len(rows.classes) - 1, "i")
        and within(rows.weights, (count,), 5e-324, 1e30)
        and _is_text_column(rows.files, count)
        and within(rows.lines, (count,), kind="i")
        and (rows.ids is None or _is_text_column(rows.ids, count))
        and (rows.groups is None or _is_array(rows.groups, (count,), "u"))
        and (rows.times is None or _is_array(rows.times, (count,), "f"))
        and (rows.chosen is None or _is_array(rows.chosen, (count,), "b"))
        and (rows.draws is None or within(rows.draws, (count,), 0, 1))
        and (rows.pool is None or are_valid_rows(rows.pool, schema))
    )


def _are_values_of(feature: Feature, values: object, count: int) -> bool:
    """Return whether these are `count` values of the type that the feature's `parse` gives."""
    if isinstance(feature, Measure):
        return _is_array(values, (count,), "f")
    if isinstance(feature, Vector):
        return (
            isinstance(values, Vectors)
            and _is_array(values.values, (count, feature.size), "f")
            and within(values.lengths, (count,), 0, kind="i")
        )
    return _is_text_column(values, count)


def _is_text_column(values: object, count: int) -> bool:
    if not isinstance(values, TextColumn):
        return False
    distinct = len(values.texts)
    embeddings = values.embeddings
    if embeddings is not None and not within(embeddings, (distinct, embeddings.shape[-1]), -2, 2):
        return False
    return are_texts(values.texts, False) and within(values.codes, (count,), 0, distinct - 1, "i")


def _is_array(values: object, shape: tuple[int, ...], kind: str) -> bool:
    return isinstance(values, np.ndarray) and values.shape == shape and values.dtype.kind == kind
