"""This module turns Python arguments into the tables and options that the operations take, and results into frames."""

import io
import json
import re
import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, BinaryIO, cast

import numpy as np
import pandas as pd

from kdeclf.columns.schema import Schema
from kdeclf.columns.vector import Vector
from kdeclf.errors import DataError, OptionError
from kdeclf.messages import notices
from kdeclf.messages.wording import listed
from kdeclf.operations.predict import Predictions
from kdeclf.options.deciding import DecideOptions
from kdeclf.options.text import trimmed
from kdeclf.scoring.decision_options import check_deciding
from kdeclf.tables.cells import TextColumn, as_text, stacked
from kdeclf.tables.frames import FrameTable, as_frame, cells_of, column_names, from_other_library, records_in
from kdeclf.tables.names import match_names
from kdeclf.tables.table import Table

Selection = Sequence[str | int] | str | int | None
"""A selection lists columns by name, or by position from zero."""


def _warn_of_column_vector() -> None:
    """Warn that y has two dimensions. Where scikit-learn is in use, this is the warning that it expects."""
    text = "A column-vector y was passed when a 1d array was expected."
    if exceptions := sys.modules.get("sklearn.exceptions"):
        warnings.warn(text, exceptions.DataConversionWarning, stacklevel=notices.caller_level())
    else:
        notices.warn("column-vector", text)


def as_column(values: Any, name: str, rows: int) -> "pd.Series[Any]":
    """Return an argument that has one value for each row, such as y, as a Series. `name` is the argument's name."""
    if values is None:
        raise DataError(f"this call requires {name} to be passed, but the target {name} is None.")
    if not isinstance(values, pd.DataFrame | pd.Series | np.ndarray | list | tuple):
        values = from_other_library(values)
    if name == "y" and (tagged := tag_cells(values)):
        values = tagged[0]
    if rows == 1 and np.isscalar(values):
        values = [values]
    array = np.asarray(values, object if isinstance(values, list | tuple) else None)
    if array.ndim == 2 and array.shape[1] == 1 and name == "y":
        _warn_of_column_vector()
        array = array[:, 0]
    if array.shape != (rows,):
        raise DataError(f"{name} has shape {array.shape}, but X has {rows} rows. Give one value per row.")
    if isinstance(values, pd.Series | pd.Categorical):
        return pd.Series(values).reset_index(drop=True)
    return pd.Series(array, dtype=object if array.dtype == object else None)


def tag_cells(y: Any, columns: Sequence[object] = ()) -> "tuple[pd.Series[Any], list[Any], bool] | None":
    """Return y as cells of tags, or None if it is neither lists of tags nor a matrix of zeros and ones.

    The result holds each row's tags as JSON text, the distinct tags, and whether y was a matrix. `columns` names the
    tags of a matrix that has no column names.
    """
    y = y.toarray() if hasattr(y, "toarray") else y
    if not (y.ndim if isinstance(y, np.ndarray) else isinstance(y, list | tuple | pd.Series | pd.DataFrame)):
        return None
    array = np.asarray(y, object if isinstance(y, list | tuple) else None)
    if array.ndim == 2 and array.shape[1] > 1 and pd.DataFrame(array).isin([0, 1]).all(axis=None):
        unnamed = columns if len(columns) == array.shape[1] else range(array.shape[1])
        tags = list(y.columns if isinstance(y, pd.DataFrame) else unnamed)
        lists = [[tags[at] for at in np.flatnonzero(row)] for row in array]
        is_matrix = True
    elif (
        array.dtype == object
        and array.shape[1:] != (1,)
        and any(map(pd.api.types.is_list_like, array[:1000]))
        and not isinstance(y, pd.DataFrame)
    ):
        lists = [list(row) if pd.api.types.is_list_like(row) else [] if pd.isna(row) else [row] for row in array]
        tags = list(dict.fromkeys(tag for row in lists for tag in row))
        is_matrix = False
    else:
        return None
    name = y.name if isinstance(y, pd.Series) else None
    texts = pd.Series([json.dumps(list(typed_tags(row)), ensure_ascii=False) for row in lists], name=name)
    if array.ndim == 1:
        # A missing cell is blank, which an empty list is not.
        texts[pd.isna(array)] = ""
    return texts, [tag.item() if isinstance(tag, np.generic) else tag for tag in tags], is_matrix


def typed_labels(labels: "pd.Series[Any]") -> dict[str, Any]:
    """Return each distinct label as the caller gave it, keyed by its text."""
    distinct = labels.dropna().drop_duplicates()
    return dict(zip(as_text(cells_of(distinct, verbatim=True)).map(trimmed, object), distinct, strict=True))


def typed_tags(tags: Sequence[object]) -> dict[str, Any]:
    """Return each tag as the caller gave it, keyed by its text."""
    return {" ".join(str(tag).split()): tag for tag in tags}


def binary_file(file: object, method: str) -> BinaryIO:
    """Return the open file that was given in place of a model's path, if it can "read" or "write" bytes."""
    if isinstance(file, io.TextIOBase) or not hasattr(file, method):
        raise OptionError(
            f"cannot {method} a model with a {type(file).__name__}. Give a path, or a file opened with '{method[0]}b'."
        )
    return cast(BinaryIO, file)


def named_columns(**roles: Any) -> dict[str, Any]:
    """Return the column's name for each role that was given. When X is a path, every role must be a name."""
    if roles.get("label", "") is None or not all(isinstance(name, str | None) for name in roles.values()):
        raise OptionError("with a path for X, y and the other arguments are the names of its columns.")
    return {role: name for role, name in roles.items() if name}


def add_column(table: Table, values: Any, name: str) -> str | None:
    """Return the name in the table of y, sample_weight or the like, after appending it as a column.

    If the table is a file, `values` already is that name. The result is None for an argument that was left out.
    """
    if not isinstance(table, FrameTable):
        return named_columns(given=values).get("given")
    if values is None and name != "y":
        return None
    column = as_column(values, name, table.rows)
    if name == "y":
        series_name = trimmed(column.name) if isinstance(column.name, str) else ""
        return table.add(series_name or name, column)
    return table.add(name, column.infer_objects())


def frame_table(frame: pd.DataFrame) -> FrameTable:
    """Return the frame as a table. Columns without names are called 1, 2, 3 and so on."""
    return FrameTable(frame, column_names(frame) or [str(position + 1) for position in range(frame.shape[1])])


def scoring_table(X: Any, schema: Schema, by_name: bool) -> FrameTable:
    """Return X as a table to score. `by_name` says whether the model's columns had names in training."""
    if isinstance(X, list | tuple) and not X:
        return FrameTable(pd.DataFrame(columns=schema.inputs), schema.inputs)
    if records := records_in(X):
        by_column = isinstance(X, Mapping) and X and all(map(pd.api.types.is_list_like, X.values()))
        if by_column and (plain := [each.name for each in schema.used if not isinstance(each, Vector)]):
            raise DataError(f"X holds a list under {listed(plain)}. A dict is one row; pass columns as a DataFrame.")
        if not (by_name or all(isinstance(key, str) for record in records for key in record)):
            raise DataError("the model's columns have no names for X's keys to match. Pass each row as a list.")
        return FrameTable.of_records(records)
    frame = as_frame(X)
    expected = schema.inputs
    # A frame's own names may happen to be 1, 2, 3, like the places of an array.
    names = column_names(frame) if by_name or set(frame.columns) == set(expected) else None
    if names is None and len(expected) != frame.shape[1]:
        raise DataError(
            f"X has {frame.shape[1]} features, but KDEClassifier is expecting {len(expected)} features as input."
        )
    return FrameTable(frame, names or expected)


def decide_options(keywords: Mapping[str, Any], classes: Sequence[object]) -> DecideOptions:
    """Return the checked options for the keywords of `decide`. `classes` gives the order of a bare cost matrix."""
    if unknown := keywords.keys() - DecideOptions.keywords().keys():
        raise TypeError(f"unexpected keyword {', '.join(sorted(unknown))}")
    options = DecideOptions.from_python(keywords, cost_classes=tuple(classes))
    check_deciding(options)
    return options


def with_value_column(options: DecideOptions, table: Table) -> DecideOptions:
    """Return the options with `value` as a column's name. Amounts that were passed beside X are added to the table."""
    given: Any = options.value
    return options if isinstance(given, str | None) else replace(options, value=add_column(table, given, "value"))


def _as_best_rows(frame: pd.DataFrame, X: Any) -> pd.DataFrame:
    """Return a list of best rows under the index that they have in X, or else under their positions from zero."""
    positions = frame.pop("row").to_numpy(int) - 1
    index = X.index[positions] if isinstance(X, pd.DataFrame) else positions
    return frame.astype({"rank": int}).set_axis(index)


def as_decision_frame(predictions: Predictions, labels: Mapping[str, object], X: Any, label: str = "") -> pd.DataFrame:
    """Return the predictions as a frame with X's index.

    `labels` maps each class's text to the caller's own value. A rejected row gets None, and a prediction set is a list.
    `label` names the column of true labels, if the predictions have one.
    """
    batches = list(predictions.batches)
    columns: dict[str, Any] = {}
    for position, (name, kind) in enumerate(predictions.columns):
        column = stacked([batch[position] for batch in batches]) if batches else np.empty(0)
        if isinstance(column, TextColumn):
            texts = [column.texts[code] for code in column.codes.tolist()]
            if kind == "list":
                columns[name] = pd.Series(
                    [[labels.get(item, item) for item in json.loads(text or "[]")] for text in texts]
                )
            elif name == label or re.fullmatch(r"prediction|top_\d+|neighbour_\d+_label", name):
                columns[name] = pd.Series(
                    [labels.get(text, text or None) for text in texts], dtype=object if "" in texts else None
                )
            else:
                columns[name] = texts
        else:
            columns[name] = column
    frame = pd.DataFrame(columns)
    if ("rank", "typed") in predictions.columns and not label:
        return _as_best_rows(frame, X)
    return frame.set_axis(X.index) if isinstance(X, pd.DataFrame) else frame


def selected(selection: Selection, names: list[str]) -> tuple[str, ...]:
    """Return the selected columns as `names` spells them. One that is not among them is an error."""
    items = [] if selection is None else [selection] if isinstance(selection, str | int) else list(selection)
    if any(isinstance(item, bool | np.bool_) for item in items):
        raise OptionError("columns are listed by name or position, not as a mask. Pass numpy.flatnonzero(mask).")
    position_of = match_names([item for item in items if isinstance(item, str)], names)
    positions = [position_of.get(item, -1) if isinstance(item, str) else item for item in items]
    if unknown := [str(item) for item, at in zip(items, positions, strict=True) if at not in range(len(names))]:
        raise OptionError(f"X has no column {listed(unknown)}. It has {listed(names, 30)}.")
    return tuple(names[position] for position in positions)
