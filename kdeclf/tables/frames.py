"""This makes a `Table` of an array, a DataFrame or a list of dicts that was passed in Python."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.messages.wording import listed
from kdeclf.numerics.arrays import Ints, Mask, has_any
from kdeclf.numerics.threads import spans
from kdeclf.options.reading import ReadOptions
from kdeclf.options.text import trimmed
from kdeclf.tables.batch import Batch, Origin
from kdeclf.tables.cells import Cells, Seconds, TextColumn, Timestamps, as_text, spelled
from kdeclf.tables.extras import needed
from kdeclf.tables.limits import MOST_COLUMNS
from kdeclf.tables.names import UNNAMED_INDEX, checked_names, match_names
from kdeclf.tables.numerals import LARGEST, Numerals
from kdeclf.tables.table import MOST_ROWS, Request, Table
from kdeclf.tables.vectors import OPENINGS, Vectors, are_long

IN_MEMORY = "X"
"""Messages call rows that were passed in Python by this name, in place of a file's."""
SHORT_FRAME = 200
"""Up to this many rows, a frame's plain columns are read without pandas."""
_LONE_CODE = np.zeros(1, int)
"""Every text column of a single row shares this array as its codes."""
_LONE_CODE.flags.writeable = False


def records_in(table: Any) -> Sequence[Mapping[Any, Any]]:
    """Return the table as a sequence of dicts, if it is one dict or a list of them. For any other table it is empty."""
    records = [table] if isinstance(table, Mapping) else table if isinstance(table, list | tuple) else ()
    return records if all(isinstance(record, Mapping) for record in records) else ()


def _by_key(records: Sequence[Mapping[Any, Any]]) -> dict[Any, list[Any]]:
    """Return the records' cells as a list for each dict key, with None where a record lacks it."""
    if len(records) == 1:
        return {key: [cell] for key, cell in records[0].items()}
    return {key: [record.get(key) for record in records] for key in dict.fromkeys(chain.from_iterable(records))}


def as_frame(table: Any) -> pd.DataFrame:
    """Return any table that Python may pass as a DataFrame, or raise a DataError that says why it is none."""
    if hasattr(type(table), "tocsr"):
        raise DataError("X is sparse, and sparse input is not supported. Pass X.toarray().")
    if records := records_in(table):
        table = pd.DataFrame({str(key): pd.Series(cells, dtype=object) for key, cells in _by_key(records).items()})
    if not isinstance(table, pd.DataFrame | np.ndarray | list | tuple):
        table = from_other_library(table)
    if not isinstance(table, pd.DataFrame):
        names = getattr(table, "columns", None)
        # A list of rows may mix numbers, text and None, which NumPy would turn into text alike.
        array = np.asarray(table, object if isinstance(table, list | tuple) else None)
        if not array.ndim:
            raise DataError(
                f"X is of type {type(table).__name__}, which is not a table. "
                "Pass a DataFrame, an array, a list of rows, or the path of a file."
            )
        if array.ndim != 2:
            raise DataError(
                f"X has shape {array.shape}, not rows x columns. Reshape your data, as with X.reshape(-1, 1)."
            )
        table = pd.DataFrame(array, columns=None if names is None else list(names))
    frame: pd.DataFrame = table
    if not frame.shape[1]:
        raise DataError(f"X has 0 feature(s) (shape={frame.shape}) while a minimum of 1 is required.")
    if frame.shape[1] > MOST_COLUMNS:
        raise DataError(f"X has more than the limit of {MOST_COLUMNS:,} columns.")
    return frame


def from_other_library(table: Any) -> Any:
    """Return another library's frame as a pandas one, and anything else as it is. A lazy frame is computed.

    It goes column by column, since polars' own way needs pyarrow.
    """
    import narwhals.stable.v1 as narwhals

    frame = narwhals.from_native(table, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        return from_other_library(frame.collect().to_native())
    if not isinstance(frame, narwhals.DataFrame) or narwhals.get_level(frame) != "full":
        # A RecordBatch or a DuckDB relation, say. A lone column streams too, but has no names.
        if not (hasattr(table, "__arrow_c_stream__") and (hasattr(table, "columns") or hasattr(table, "schema"))):
            return table
        frame = narwhals.from_native(needed("pyarrow", "reading Arrow data").table(table), eager_only=True)
    columns = {}
    for name, kind in frame.schema.items():
        plain = kind.is_numeric() and kind != narwhals.Decimal
        declared = "category" if kind in (narwhals.Categorical, narwhals.Enum) else None
        if kind in (narwhals.Int64, narwhals.UInt64) and frame[name].null_count():
            # NumPy would make floats of them, which round a long id.
            plain = False
            declared = "Int64" if kind == narwhals.Int64 else "UInt64"
        columns[name] = pd.Series(frame[name].to_numpy() if plain else frame[name].to_list(), dtype=declared)
    return pd.DataFrame({name: column for name, column in columns.items() if not UNNAMED_INDEX.fullmatch(name)})


def column_names(frame: pd.DataFrame) -> list[str] | None:
    """Return the frame's column names, or None if its columns go by position."""
    names = frame.columns.tolist()
    if not any(isinstance(name, str) for name in names):
        return None
    return checked_names(map(str, names), "X")


def _spelled(cell: object) -> str:
    """Return a cell as text. A container is spelled as `to_csv` writes it, unless that would cost an array's digits."""
    printed = isinstance(cell, list | dict) or (isinstance(cell, np.ndarray) and cell.dtype.kind in "OU")
    return str(cell) if printed else spelled(cell)


def text_of(column: "pd.Series[Any]") -> TextColumn:
    if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
        return TextColumn.typed(column.where(column.notna(), None).tolist(), _spelled)
    if column.dtype == object or getattr(column.dtype, "storage", None) == "python":
        return TextColumn.of(column.to_numpy(object, na_value=""))
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    values = zip(distinct.tolist(), distinct.isna(), strict=True)
    return TextColumn(codes, ["" if missing else _spelled(value) for value, missing in values])


def _truths(truths: Mask) -> TextColumn:
    """Return booleans as a column of the texts "False" and "True"."""
    texts = ["False"] * has_any(~truths) + ["True"] * has_any(truths)
    return TextColumn(truths.view(np.int8) * np.int8(len(texts) - 1), texts)


def cells_of(column: "pd.Series[Any]", verbatim: bool = False) -> Cells:
    """Return the column in its own type, with durations in seconds. `verbatim` keeps every digit of a whole number."""
    kind = column.dtype.kind
    if kind == "b" and not column.hasnans:
        return _truths(column.to_numpy(bool))
    if kind in "mM":
        if isinstance(column.dtype, pd.ArrowDtype):
            column = cast(Any, column.array).__arrow_array__().to_pandas(date_as_object=False)
        return (column.to_numpy() / np.timedelta64(1, "s")).view(Seconds) if kind == "m" else Timestamps.of(column)
    if kind == "f" or (kind in "iu" and not verbatim):
        values = column.to_numpy(float, na_value=np.nan)
        if not (np.abs(values) > (LARGEST if kind == "f" else 2**53)).any():
            return values
    if kind == "O" and not verbatim and not isinstance(column.dtype, pd.CategoricalDtype):
        present = column.notna().to_numpy()
        if are_long(column.iloc[np.flatnonzero(present)[:3]].tolist()):
            return Vectors.of([cell if known else None for cell, known in zip(column, present, strict=True)])
        if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.type is list:
            column = column.astype(object)
    return text_of(column)


def _cells_of_list(cells: list[Any], verbatim: bool) -> Cells:
    """Return what `cells_of` does, for a list. A single plain cell is read without pandas, which is quicker."""
    cell: Any = cells[0] if len(cells) == 1 else cells
    kind: type = type(cell)
    if kind is np.int64:
        cell = int(cell)
        kind = int
    if kind is bool or (kind is int and verbatim) or (kind is str and not cell.lstrip().startswith(OPENINGS)):
        return TextColumn(_LONE_CODE, [str(cell)])
    if cell is None:
        return TextColumn(_LONE_CODE, [""])
    if kind in (int, float, np.float64) and not abs(cell) > 2**53:
        return np.array(cells, float)
    return cells_of(pd.Series(cells, dtype=object).infer_objects(), verbatim)


def _cells_of_array(array: NDArray[Any], verbatim: bool) -> Cells:
    """Return what `cells_of` does, for one of the arrays that `_plain_copy` gives."""
    kind = array.dtype.kind
    if kind == "b":
        return _truths(array)
    if kind == "O":
        return TextColumn(*_numbered(array.tolist()))
    if kind == "i" and verbatim:
        codes, cells = _numbered(array.tolist())
        return TextColumn(codes, list(map(str, cells)))
    values = array.astype(float, copy=False)
    return cells_of(pd.Series(array), verbatim) if has_any(np.abs(values) > 2**53) else values


def _numbered(cells: list[Any]) -> tuple[Ints, list[Any]]:
    """Return each cell's number and the distinct cells, as `pandas.factorize` does, but sooner for a short list."""
    numbers = {cell: number for number, cell in enumerate(dict.fromkeys(cells))}
    return np.fromiter(map(numbers.__getitem__, cells), int, len(cells)), list(numbers)


def _inferred(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Return the column in the type of its cells, if pandas holds them as mere objects."""
    typed = column.infer_objects() if column.dtype == object else column
    if typed.dtype.kind == "c":
        raise DataError("Complex data not supported. Pass the real and imaginary parts as two columns.")
    return typed


def _columns_of(frame: pd.DataFrame) -> list[Any]:
    """Return each column as a Series or, in a short frame, as an array where that loses nothing.

    Making a Series takes longer than reading a hundred cells, and pandas has no public way round that.
    """
    arrays = getattr(type(frame), "_iter_column_arrays", None)
    if arrays is None or len(frame) > SHORT_FRAME:
        return [_inferred(column) for _, column in frame.items()]
    plain = map(_plain_copy, arrays(frame))
    return [_inferred(frame.iloc[:, position]) if cells is None else cells for position, cells in enumerate(plain)]


def _plain_copy(array: Any) -> NDArray[Any] | None:
    """Return a copy of a column's numbers, booleans or texts as a NumPy array.

    It is None for any other column, and for texts that may be vectors.
    """
    if isinstance(array.dtype, pd.StringDtype):
        texts: NDArray[Any] = array.to_numpy(object, na_value="")
    elif type(array) is not np.ndarray:
        return None
    elif array.dtype.kind in "fib":
        return array.copy()
    elif array.dtype == object and set(map(type, array)) == {str}:
        texts = array
    else:
        return None
    may_be_vectors = any(text.lstrip().startswith(OPENINGS) for text in set(texts.tolist()))
    return None if may_be_vectors else texts.copy()


_checked_keys = lru_cache(16)(lambda keys: checked_names(map(str, keys), "X"))


class FrameTable(Table):
    """This is a table whose rows are in memory. Its messages count rows from zero, as Python does."""

    options = ReadOptions()

    def __init__(self, frame: pd.DataFrame | dict[Any, list[Any]], names: list[str], name: str = IN_MEMORY) -> None:
        self.name = name
        self.names = list(names)
        self._origin = Origin(name, "row", uncounted=2)
        self._columns = list(frame.values()) if isinstance(frame, dict) else _columns_of(frame)
        self.rows = len(self._columns[0])
        kinds = {name: getattr(column, "dtype", None) for name, column in zip(names, self._columns, strict=False)}
        self.categorical = [name for name, kind in kinds.items() if isinstance(kind, pd.CategoricalDtype)]
        self.beside: list[str] = []
        """These are the names of the columns that were passed beside X, such as the labels."""
        self._may_omit_keys = isinstance(frame, dict)

    @classmethod
    def of_records(cls, records: Sequence[Mapping[Any, Any]]) -> "FrameTable":
        if not (columns := _by_key(records)):
            raise DataError("X has no keys. Give each record the model's columns.")
        return cls(columns, _checked_keys(tuple(columns)))

    def read_with(self, options: ReadOptions) -> "FrameTable":
        if options is not self.options and options != self.options:
            self.options = options
            self._origin.numerals = Numerals(options)
        return self

    def add(self, name: str, column: "pd.Series[Any]") -> str:
        """Append a column such as the labels, and return the name, free in X, that it was given."""
        while name in self.names:
            name += "_"
        self.names.append(name)
        self.beside.append(name)
        self._columns.append(column)
        return name

    def order_of(self, name: str) -> tuple[str, ...]:
        kind = getattr(self._columns[self.names.index(name)], "dtype", None) if name in self.names else None
        if not (isinstance(kind, pd.CategoricalDtype) and kind.ordered):
            return ()
        return tuple(as_text(cells_of(pd.Series(kind.categories), verbatim=True)).map(trimmed, object))

    def expect(self, gappy: Sequence[str]) -> None:
        positions = match_names(gappy, self.names)
        if self._may_omit_keys and (absent := [name for name in gappy if name not in positions]):
            notices.warn("absent-keys", f"{self.name} has no key {listed(absent)}, so those cells are missing.")
            self.names += absent
            self._columns += [[None] * self.rows] * len(absent)

    def batches(self, request: Request) -> Iterator[Batch]:
        return (self._batch(request, span) for span in spans(self.rows, request.batch_rows))

    def whole(self, request: Request) -> Batch:
        if not self.rows:
            raise DataError("X has no rows.")
        if self.rows <= MOST_ROWS:
            return self._batch(request, slice(0, self.rows))
        return super().whole(request)

    def _batch(self, request: Request, span: slice) -> Batch:
        def read(column: Any, verbatim: bool) -> Cells:
            if type(column) is list:
                typed = _cells_of_list(column[span], verbatim)
            elif type(column) is np.ndarray:
                typed = _cells_of_array(column[span], verbatim)
            else:
                typed = cells_of(column if span.stop - span.start == self.rows else column.iloc[span], verbatim)
            return self._origin.numerals.without_declared_missing(typed) if type(typed) is np.ndarray else typed

        cells = {
            key: read(self._columns[position], columns is request.verbatim)
            for columns in (request.inferred, request.verbatim)
            for key, position in columns.items()
        }
        return Batch(self._origin, np.arange(span.start, span.stop), cells)
