"""Training and scoring data that come from Python instead of a file."""

import sys
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kdeclf.errors import DataError, KdeclfWarning, OptionError, listed
from kdeclf.features.dataset import ColumnChoices, Dataset, candidate_columns, settle_dataset
from kdeclf.features.roles import Role
from kdeclf.features.schema import Schema
from kdeclf.tables.batch import Batch
from kdeclf.tables.frames import batch_of, cells_of, column_names, words_of
from kdeclf.tables.names import match_names

Selection = Sequence[str | int] | str | int | None
"""Columns by name, or by position from zero."""


def as_column(values: Any, name: str, rows: int) -> "pd.Series[Any]":
    if values is None:
        raise DataError(f"this call requires {name} to be passed, but the target {name} is None.")
    array = np.asarray(values, object if isinstance(values, list | tuple) else None)
    if array.ndim == 2 and array.shape[1] == 1 and name == "y":
        category = getattr(sys.modules.get("sklearn.exceptions"), "DataConversionWarning", KdeclfWarning)
        warnings.warn("A column-vector y was passed when a 1d array was expected.", category, stacklevel=3)
        array = array[:, 0]
    if array.shape != (rows,):
        raise DataError(f"{name} has shape {array.shape}, but X has {rows} rows. Give one value per row.")
    return (
        values.reset_index(drop=True)
        if isinstance(values, pd.Series)
        else pd.Series(array, dtype=object if array.dtype == object else None)
    )


def dataset_of(
    frame: pd.DataFrame,
    labels: "pd.Series[Any]",
    weights: "pd.Series[Any] | None",
    features: Selection,
    ignore: Selection,
    categorical: Selection,
) -> Dataset:
    if not len(frame):
        raise DataError("X has no rows.")
    names = column_names(frame) or [str(position + 1) for position in range(frame.shape[1])]
    label = _unused(labels.name if isinstance(labels.name, str) and labels.name.strip() else "y", names)
    weight = None if weights is None else _unused("sample_weight", [*names, label])
    typed = [name for name, dtype in zip(names, frame.dtypes, strict=True) if isinstance(dtype, pd.CategoricalDtype)]
    chosen = [_selected(selection, names) for selection in (features, ignore, categorical)]
    choices = ColumnChoices(label, weight, chosen[0], chosen[1], (*chosen[2], *typed))
    positions = {name: position for position, name in enumerate(names)}
    candidates = {name: positions[name] for name in candidate_columns(names, choices)}
    text = {name: position for name, position in candidates.items() if name in choices.categorical}
    batch = batch_of(frame, {name: position for name, position in candidates.items() if name not in text}, text)
    batch.words[label] = words_of(labels)
    if weight and weights is not None:
        batch.cells[weight] = cells_of(weights.infer_objects())
    data = settle_dataset(batch, [*names, label], choices, skip_bad_rows=False)
    # The weights are no column of X, so a file for this model will not have them.
    return replace(data, choices=replace(choices, weight=None))


def input_names(schema: Schema) -> list[str]:
    return [name for name in schema.header if name not in (schema.label, schema.weight)]


def scoring_batch(frame: pd.DataFrame, schema: Schema, by_name: bool) -> Batch:
    wanted = [column.name for column in schema.used]
    # A frame's own names may happen to be 1, 2, 3, like the places of an array.
    names = column_names(frame) if by_name or set(frame.columns) == set(input_names(schema)) else None
    if names is None:
        names = input_names(schema)
        if len(names) != frame.shape[1]:
            raise DataError(
                f"X has {frame.shape[1]} features, but KDEClassifier is expecting {len(names)} features as input."
            )
    found = match_names(wanted, names)
    if missing := [name for name in wanted if name not in found]:
        raise DataError(f"X has no column {listed(missing)} for the model. It has {listed(names, 30)}.")
    numeric = {column.name: found[column.name] for column in schema.used if column.role == Role.NUMERIC}
    return batch_of(frame, numeric, {name: position for name, position in found.items() if name not in numeric})


def _unused(name: str, taken: list[str]) -> str:
    name = name.strip()
    while name in taken:
        name += "_"
    return name


def _selected(selection: Selection, names: list[str]) -> tuple[str, ...]:
    items = [] if selection is None else [selection] if isinstance(selection, str | int) else list(selection)
    if any(isinstance(item, bool | np.bool_) for item in items):
        raise OptionError("columns are listed by name or position, not as a mask. Pass numpy.flatnonzero(mask).")
    found = match_names([item for item in items if isinstance(item, str)], names)
    positions = [found.get(item, -1) if isinstance(item, str) else item for item in items]
    if unknown := [str(item) for item, at in zip(items, positions, strict=True) if at not in range(len(names))]:
        raise OptionError(f"X has no column {listed(unknown)}. It has {listed(names, 30)}.")
    return tuple(names[position] for position in positions)
