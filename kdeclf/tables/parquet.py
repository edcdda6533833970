"""A Parquet file as a Table. Only the columns asked for are read, a batch at a time."""

import json
import os
import re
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
from kdeclf.tables.batch import Batch, Origin
from kdeclf.tables.cells import Cells, TextColumn, Timestamps
from kdeclf.tables.content import check_expansion, damaged
from kdeclf.tables.extras import needed
from kdeclf.tables.names import checked_names, trimmed
from kdeclf.tables.numerals import LARGEST, Numerals
from kdeclf.tables.options import LONGEST_FIELD, ReadOptions
from kdeclf.tables.table import Request, Table


class ParquetTable(Table):
    columnar = True

    def __init__(self, stream: BinaryIO, name: str, options: ReadOptions) -> None:
        parquet, self._arrow = (
            needed(module, f"{name} is Parquet, which") for module in ("pyarrow.parquet", "pyarrow")
        )
        self.name, self.options, self._size = name, replace(options, header=True), stream.seek(0, os.SEEK_END)
        types = self._arrow.types
        with self._reading():
            schema = parquet.read_schema(stream)
            text = [each.name for each in schema if types.is_string(each.type) or types.is_large_string(each.type)]
            # Read as dictionaries, a long text that recurs is held once.
            self._file = parquet.ParquetFile(
                stream, read_dictionary=text, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True
            )
            declared = (schema.pandas_metadata or {}).get("columns", [])
            categorical = {each.get("field_name") for each in declared if each.get("pandas_type") == "categorical"}
            self._fields: list[str] = schema.names
        self.names = checked_names(
            ["" if re.fullmatch(r"__index_level_\d+__", each) else each for each in self._fields], name
        )
        self.categorical = {
            trimmed(each.name) for each in schema if types.is_dictionary(each.type) or each.name in categorical
        }
        self.textual = set(map(trimmed, text))
        self._origin = Origin(name, "row", Numerals(options))

    def batches(self, request: Request) -> Iterator[Batch]:
        modes = {"inferred": request.inferred, "verbatim": request.verbatim, "copied": request.copied}
        fields = [self._fields[at] for at in sorted({at for columns in modes.values() for at in columns.values()})]
        rows, done = self._file.metadata.num_rows, 0
        with self._reading():
            self._check_size(fields)
            size = min(request.batch_rows, 2**22 // max(1, len(fields)))
            for part in self._file.iter_batches(size, columns=fields, use_threads=False):
                part.validate(full=True)
                cells = {
                    key: self._cells(part.column(self._fields[at]), self.names[at], mode)
                    for mode, columns in modes.items()
                    for key, at in columns.items()
                }
                if len(part):
                    yield Batch(self._origin, np.arange(done, done + len(part)) + 1, cells)
                done += len(part)
                notices.progress(request.stage, done, rows)
        if done != rows:
            raise damaged(self.name, "Parquet")

    def _check_size(self, fields: list[str]) -> None:
        metadata, wanted = self._file.metadata, set(fields)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        chunks = (group.column(position) for group in groups for position in range(group.num_columns))
        unpacked = sum(chunk.total_uncompressed_size for chunk in chunks if chunk.path_in_schema in wanted)
        # A run of equal cells takes almost no room even when unpacked, and would take two bytes each as CSV.
        check_expansion(self.name, max(unpacked, 2 * metadata.num_rows * len(fields)), self._size)

    def _cells(self, array: Any, name: str, mode: str) -> Cells:
        arrow, types, kind = self._arrow, self._arrow.types, array.type
        if mode == "copied":
            plain = array.dictionary_decode() if types.is_dictionary(kind) else array
            spelled = (
                plain.cast(arrow.string())
                if types.is_temporal(plain.type) and not types.is_duration(plain.type)
                else array
            )
            return replace(self._text(spelled, name, nested=True), original=plain)
        if types.is_timestamp(kind) or types.is_date(kind):
            moments = array.cast(arrow.timestamp("ms")) if types.is_date(kind) else array
            return Timestamps.of(moments.to_pandas())
        if types.is_duration(kind):
            seconds: Floats = array.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
            return seconds
        if types.is_floating(kind) or (mode == "inferred" and (types.is_integer(kind) or types.is_decimal(kind))):
            # By way of text, a decimal becomes the float that its digits would in a CSV file.
            numbers = array.cast(arrow.string()).cast(arrow.float64()) if types.is_decimal(kind) else array
            values: Floats = numbers.to_numpy(zero_copy_only=False).astype(float)
            if not (np.abs(values) > (2**53 if types.is_integer(kind) else LARGEST)).any():
                return self._origin.numerals.without_declared_missing(values)
        return self._text(array, name)

    def _text(self, array: Any, name: str, nested: bool = False) -> TextColumn:
        types = self._arrow.types
        if types.is_nested(array.type) and not nested:
            raise DataError(
                f"{self.name}, column {quoted(name)} holds lists or records. Flatten it, or name it in --ignore."
            )
        if (
            types.is_nested(array.type)
            or types.is_null(array.type)
            or isinstance(array.type, self._arrow.BaseExtensionType)
        ):
            return TextColumn.of([_spelled(value) for value in array.to_pylist()])
        coded = array if types.is_dictionary(array.type) else array.dictionary_encode()
        # A dictionary may hold values that these rows do not use.
        codes, used = pd.factorize(coded.indices.cast(self._arrow.int64()).fill_null(-1).to_numpy())
        texts = list(map(_spelled, coded.dictionary.take(self._arrow.array(used, mask=used < 0)).to_pylist()))
        if max(map(len, texts), default=0) > LONGEST_FIELD:
            raise DataError(
                f"{self.name}, column {quoted(name)}: a cell is longer than the limit of {LONGEST_FIELD >> 20} MB."
            )
        return TextColumn(codes, texts)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except KdeclfError:
            raise
        except (self._arrow.ArrowException, OSError, ValueError, LookupError, TypeError, AttributeError, OverflowError):
            raise damaged(self.name, "Parquet") from None


def _spelled(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None or value != value else str(value)
