"""Arrays and DataFrames as batches, so that they take the same path as files."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from kdeclf.errors import DataError, listed
from kdeclf.tables.batch import Batch, Cells, Words
from kdeclf.tables.names import tidy
from kdeclf.tables.numerals import LARGEST
from kdeclf.tables.options import MOST_COLUMNS


def as_frame(table: Any) -> pd.DataFrame:
    if hasattr(table, "tocsr"):
        raise DataError("X is sparse, and sparse input is not supported. Pass X.toarray().")
    if not isinstance(table, pd.DataFrame):
        names = getattr(table, "columns", None)
        # A list of rows may mix numbers, text and None, which NumPy would turn into text alike.
        array = np.asarray(table, object if isinstance(table, list | tuple) else None)
        if array.ndim != 2:
            raise DataError(
                f"X has shape {array.shape}, not rows x columns. Reshape your data, as with X.reshape(-1, 1)."
            )
        table = pd.DataFrame(array, columns=None if names is None else list(names))
    frame: pd.DataFrame = table.infer_objects()
    if not frame.shape[1]:
        raise DataError(f"X has 0 feature(s) (shape={frame.shape}) while a minimum of 1 is required.")
    if frame.shape[1] > MOST_COLUMNS:
        raise DataError(f"X has more than the limit of {MOST_COLUMNS:,} columns.")
    if any(dtype.kind == "c" for dtype in frame.dtypes):
        raise DataError("Complex data not supported. Pass the real and imaginary parts as two columns.")
    return frame


def column_names(frame: pd.DataFrame) -> list[str] | None:
    """None if the columns go by position."""
    if not any(isinstance(name, str) for name in frame.columns):
        return None
    names = [tidy(str(name)) for name in frame.columns]
    if twice := [name for name, times in Counter(filter(None, names)).items() if times > 1]:
        raise DataError(f"X has the duplicate column {listed(twice)}. Rename one.")
    return names


def words_of(column: "pd.Series[Any]") -> Words:
    values, gaps = column.to_numpy(object), column.isna().to_numpy()
    return Words.of(["" if gap else str(value) for value, gap in zip(values, gaps, strict=True)])


def cells_of(column: "pd.Series[Any]") -> Cells:
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if column.dtype.kind in "iuf":
        values = column.to_numpy(float, na_value=np.nan)
        if not (np.abs(values) > LARGEST).any():
            return values
    return words_of(column)


def batch_of(frame: pd.DataFrame, cells: Mapping[str, int], words: Mapping[str, int]) -> Batch:
    """Messages count rows from zero, as Python does."""
    return Batch(
        "X",
        np.arange(len(frame)),
        {name: cells_of(frame.iloc[:, position]) for name, position in cells.items()},
        {name: words_of(frame.iloc[:, position]) for name, position in words.items()},
        unit="row",
    )
