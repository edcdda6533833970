"""This file reads a Parquet file as a Table. Only the columns asked for are read, a batch at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from kdeclf.errors import DataError, KdeclfError
from kdeclf.messages import notices
from kdeclf.messages.wording import quoted
from kdeclf.numerics.arrays import Floats
from kdeclf.options.reading import ReadOptions
from kdeclf.options.text import trimmed
from kdeclf.tables.batch import Batch, Origin
from kdeclf.tables.cells import Cells, Seconds, TextColumn, Timestamps, spelled
from kdeclf.tables.content import check_expansion, damaged
from kdeclf.tables.extras import needed
from kdeclf.tables.names import UNNAMED_INDEX, checked_names
from kdeclf.tables.numerals import LARGEST, Numerals
from kdeclf.tables.parquet_times import infinite_rows, interval_text
from kdeclf.tables.table import Request, Table
from kdeclf.tables.vectors import Vectors

_DELTA = {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"}


class ParquetTable(Table):
    def __init__(self, stream: BinaryIO, name: str, options: ReadOptions) -> None:
        parquet = needed("pyarrow.parquet", f"{name} is Parquet, which")
        self._arrow = needed("pyarrow", f"{name} is Parquet, which")
        self.name = name
        self.options = replace(options, header=True)
        self._size = stream.seek(0, os.SEEK_END)
        types = self._arrow.types
        with self._reading():
            schema = parquet.read_schema(stream)
            chunks = _chunks(parquet.read_metadata(stream))
            delta = {chunk.path_in_schema for chunk in chunks if _DELTA.intersection(chunk.encodings)}
            self._bulky = delta | {each.name for each in schema if types.is_nested(each.type)}
            text = [each.name for each in schema if str(each.type) in ("string", "large_string", "string_view")]
            self._file = parquet.ParquetFile(
                stream,
                # Read as dictionaries, a long text that recurs is held once. Arrow cannot read delta encodings so.
                read_dictionary=[each for each in text if each not in delta],
                # In nanoseconds, Spark's timestamps would wrap around outside the years 1678 to 2261.
                coerce_int96_timestamp_unit="us",
                buffer_size=2**20,
                pre_buffer=False,
                page_checksum_verification=True,
            )
            interval_paths = [each.path for each in self._file.schema if each.converted_type == "INTERVAL"]
            self._intervals = {path.replace(".list.element", "") for path in interval_paths}.intersection(schema.names)
            described = schema.pandas_metadata or {}
            declared = described.get("columns", [])
            categorical = {each.get("field_name") for each in declared if each.get("pandas_type") == "categorical"}
            self._dtypes = {each.get("field_name"): str(each.get("numpy_type")) for each in declared}
            # pandas stores an evenly spaced index as its bounds alone.
            indexes = [each for each in described.get("index_columns", []) if isinstance(each, dict) and each["name"]]
            ranges = {str(each["name"]): range(each["start"], each["stop"], each["step"]) for each in indexes}
            rows = self._file.metadata.num_rows
            self._ranges = {key: each for key, each in ranges.items() if len(each) == rows and key not in schema.names}
            self._fields: list[str] = [*schema.names, *self._ranges]
        self.names = checked_names(["" if UNNAMED_INDEX.fullmatch(each) else each for each in self._fields], name)
        self.categorical = {
            trimmed(each.name) for each in schema if types.is_dictionary(each.type) or each.name in categorical
        }
        self._origin = Origin(name, "row", Numerals(options))
        if self.names == schema.names and all(self.names) and not interval_paths and not _needs_metadata(schema):
            self.rewritable_as = ("parquet",)

    def order_of(self, name: str) -> tuple[str, ...]:
        fields = [each.name for each in self._file.schema_arrow if trimmed(each.name) == name]
        if not (fields and getattr(self._file.schema_arrow.field(fields[0]).type, "ordered", False)):
            return ()
        with self._reading():
            self._check_size(fields)
            first = next(self._file.iter_batches(1, columns=fields, use_threads=False), None)
            return tuple(trimmed(spelled(each)) for each in first.column(0).dictionary.to_pylist()) if first else ()

    def batches(self, request: Request) -> Iterator[Batch]:
        places = sorted({at for columns in request.modes.values() for at in columns.values()})
        fields = [self._fields[at] for at in places if self._fields[at] not in self._ranges]
        rows = self._file.metadata.num_rows
        done = 0
        with self._reading():
            self._check_size(fields)
            size = min(request.batch_rows, 2**22 // max(1, len(fields)))
            # In a bulky column each row holds a list, or its own copy of a text that recurs, so batches are small.
            size = min(size, 2048) if self._bulky.intersection(fields) else size
            for part in self._file.iter_batches(size, columns=fields, use_threads=False):
                part.validate(full=True)
                cells = {
                    key: self._cells(
                        self._column(part, self._fields[at], done), self.names[at], mode, key in request.optional
                    )
                    for mode, columns in request.modes.items()
                    for key, at in columns.items()
                }
                if len(part):
                    yield Batch(self._origin, np.arange(done, done + len(part)) + 1, cells)
                done += len(part)
                notices.progress(request.stage, done, rows)
        if done != rows:
            raise damaged(self.name, "Parquet")

    def _check_size(self, fields: list[str]) -> None:
        """Refuse the file if these columns would unpack to far more than its size."""
        metadata = self._file.metadata
        wanted = set(fields)
        # The values of a nested column "v" lie at a path such as "v.list.element".
        nested = tuple(f"{field}." for field in wanted & self._bulky)
        chunks = [
            each for each in _chunks(metadata) if (path := each.path_in_schema) in wanted or path.startswith(nested)
        ]
        # A run of equal cells takes almost no room even when unpacked, and would take two bytes each as CSV.
        unpacked = sum(max(chunk.total_uncompressed_size, 2 * chunk.num_values) for chunk in chunks)
        check_expansion(self.name, max(unpacked, 2 * metadata.num_rows * len(fields)), self._size)

    def _column(self, part: Any, field: str, done: int) -> Any:
        """Return one column of a batch as an Arrow array. `done` counts the rows before the batch.

        An index that pandas stored as its bounds is spelled out, and intervals and periods become text.
        """
        arrow = self._arrow
        if field in self._ranges:
            return arrow.array(self._ranges[field][done : done + len(part)], arrow.int64())
        array = part.column(field)
        if field in self._intervals:
            return arrow.array(map(interval_text, array.to_pylist()), _as_strings(array.type, arrow))
        if (dtype := self._dtypes.get(field, "")).startswith("period["):
            ordinals = getattr(array, "storage", array).fill_null(-(2**63)).to_numpy()
            periods = pd.PeriodIndex.from_ordinals(ordinals, freq=dtype[7:-1])
            return arrow.array(list(map(str, periods)), mask=periods.isna())
        return array.cast(arrow.large_string()) if str(array.type) == "string_view" else array

    def _cells(self, array: Any, name: str, mode: str, optional: bool) -> Cells:
        """Return an Arrow array as cells, by its type and by the mode in `Request.modes` that it was asked for in."""
        arrow = self._arrow
        types = arrow.types
        kind = array.type
        # A column that is left out may hold anything.
        if mode == "copied" or (optional and types.is_nested(kind)):
            return self._text(array, name, copied=True)
        if types.is_timestamp(kind) or types.is_date(kind):
            if infinite_rows(array):
                return replace(self._text(array, name, copied=True), original=None)
            moments = array.cast(arrow.timestamp("ms")) if types.is_date(kind) else array
            return Timestamps.of(moments.to_pandas())
        item_type = getattr(kind, "value_type", kind) if types.is_nested(kind) else arrow.null()
        if mode == "inferred" and (types.is_floating(item_type) or types.is_integer(item_type)):
            return Vectors.of(array.to_numpy(zero_copy_only=False))
        if mode == "verbatim" and types.is_nested(kind) and not types.is_nested(item_type):
            # A flat list may be a row's tags.
            return TextColumn.of(list(map(spelled, array.to_pylist())))
        if types.is_duration(kind):
            seconds: Floats = array.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
            return seconds.view(Seconds)
        if types.is_floating(kind) or (mode == "inferred" and (types.is_integer(kind) or types.is_decimal(kind))):
            # By way of its digits, a decimal or a float32 becomes the float that it would in a CSV file.
            via_digits = types.is_decimal(kind) or types.is_float32(kind)
            numbers = array.cast(arrow.string()).cast(arrow.float64()) if via_digits else array
            values: Floats = numbers.to_numpy(zero_copy_only=False).astype(float)
            if not (np.abs(values) > (2**53 if types.is_integer(kind) else LARGEST)).any():
                return self._origin.numerals.without_declared_missing(values)
        return self._text(array, name)

    def _text(self, array: Any, name: str, copied: bool = False) -> TextColumn:
        """Return an Arrow array as text.

        A column that is `copied` keeps its values with their data type, to be written out again.
        """
        arrow = self._arrow
        types = arrow.types
        kind = array.type
        if types.is_nested(kind) and not copied:
            raise DataError(
                f"{self.name}, column {quoted(name)} holds lists or records. Flatten it, or name it in --ignore."
            )
        if types.is_nested(kind) or types.is_null(kind) or isinstance(kind, arrow.BaseExtensionType):
            texts = TextColumn.of(list(map(spelled, array.to_pylist())))
            return replace(texts, original=array.take(np.unique(texts.codes, return_index=True)[1]))
        coded = array if types.is_dictionary(kind) else array.dictionary_encode()
        # A dictionary may hold values that these rows do not use.
        codes, used = pd.factorize(coded.indices.cast(arrow.int64()).fill_null(-1).to_numpy())
        shown = distinct = coded.dictionary.take(arrow.array(used, mask=used < 0))
        if types.is_float32(distinct.type):
            shown = distinct.cast(arrow.string()).cast(arrow.float64())
        elif copied and types.is_temporal(distinct.type) and not types.is_duration(distinct.type):
            shown = distinct.cast(arrow.string())
        spellings = list(map(spelled, shown.to_pylist()))
        if types.is_timestamp(distinct.type) or types.is_date(distinct.type):
            for row, word in infinite_rows(distinct).items():
                spellings[row] = word
        texts = TextColumn(codes, spellings, distinct if copied else None)
        return texts.within_limit(self.name, name)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Turn any error of Arrow's into a DataError that calls the file damaged."""
        try:
            yield
        except KdeclfError:
            raise
        except (self._arrow.ArrowException, OSError, ValueError, LookupError, TypeError, AttributeError, OverflowError):
            raise damaged(self.name, "Parquet") from None


def _chunks(metadata: Any) -> Iterator[Any]:
    """Return the metadata of each column in each row group."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return (group.column(position) for group in groups for position in range(group.num_columns))


def _as_strings(kind: Any, arrow: Any) -> Any:
    """Return the type of a text, within as many lists as this type has."""
    return arrow.list_(_as_strings(kind.value_type, arrow)) if arrow.types.is_nested(kind) else arrow.string()


def _needs_metadata(schema: Any) -> bool:
    """Return whether the file's metadata says more than its columns' types, such as which is the index."""
    described = schema.pandas_metadata or {}
    indexed = any(isinstance(index, str) for index in described.get("index_columns", []))
    foreign = set(schema.metadata or {}) - {b"pandas"}
    annotated = any(set(field.metadata or {}) - {b"PARQUET:field_id"} for field in schema)
    periods = any(str(column.get("numpy_type")).startswith("period[") for column in described.get("columns", []))
    # Categories are written as plain text, without their order or their unused levels.
    categories = any(hasattr(field.type, "ordered") for field in schema)
    return bool(indexed or foreign or annotated or periods or categories)
