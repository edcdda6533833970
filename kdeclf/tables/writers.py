"""Writing a result in the format that its file's name says."""

import io
import json
import os
import pickle
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from decimal import Decimal
from tempfile import TemporaryFile
from typing import IO, Any, BinaryIO, Self, TypeAlias

import numpy as np

from kdeclf.errors import DataError, OptionError
from kdeclf.tables.atomic import scratch_folder
from kdeclf.tables.cells import Cells, TextColumn, as_text, spelled
from kdeclf.tables.compression import CODECS, compressing
from kdeclf.tables.csv.writer import CsvWriter, number_fields
from kdeclf.tables.extras import needed
from kdeclf.tables.numerals import Numeral
from kdeclf.tables.suffixes import TABLES, refuse_other_formats

PIECE = 2**24
"""Characters written at once. A source may hold a long text once for all the rows that repeat it."""
MOST_ROWS, MOST_COLUMNS, LONGEST_CELL = 1_048_575, 16_384, 32_767
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,14}")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][-+][0-9]{1,2})?")
# Excel drops leading zeros, and every digit after the fifteenth.
_ID = re.compile(r"0[0-9]+|-?[0-9]{16,}")


def in_pieces(batches: Iterable[list[Cells]]) -> Iterator[list[Cells]]:
    for columns in batches:
        sizes = np.sum([column.map(len, int) for column in columns if isinstance(column, TextColumn)], axis=0)
        pieces = np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(sizes.cumsum() // PIECE)) + 1)
        yield from ([column[rows] for column in columns] for rows in pieces) if len(pieces) > 1 else [columns]


Writer: TypeAlias = "CsvWriter | JsonWriter | ParquetWriter | WorkbookWriter"


@dataclass(frozen=True)
class OutputFormat:
    suffix: str
    codec: str | None

    @classmethod
    def of(cls, path: str) -> Self:
        """What cannot be written is refused here, before the work."""
        stem, suffix = os.path.splitext(path.lower())
        if codec := CODECS.get(suffix):
            suffix = os.path.splitext(stem)[1]
        refuse_other_formats(path, "a table", TABLES)
        if packed := {".parquet": ("Parquet", "pyarrow.parquet"), ".xlsx": ("Excel", "xlsxwriter")}.get(suffix):
            if codec:
                raise OptionError(f"{path}: {packed[0]} is compressed already. End the name in {suffix}.")
            needed(packed[1], f"writing {packed[0]}")
        return cls(suffix, codec)

    @property
    def takes_lists(self) -> bool:
        return self.suffix in (".parquet", ".json", ".jsonl", ".ndjson")

    @contextmanager
    def writing(
        self, stream: BinaryIO, columns: Sequence[tuple[str, str]], escape_formulas: bool, separator: str = ","
    ) -> Iterator[Writer]:
        """Each column has a name and a type: "text", "number", "typed" as in its source, or a "list" as JSON text."""
        names = [name for name, _ in columns]
        # A record needs a key for every column.
        keyed = {name or f"(column {position + 1})": kind for position, (name, kind) in enumerate(columns)}
        writer: Writer
        with compressing(stream, self.codec) as write, ExitStack() as stack:
            if self.suffix == ".parquet":
                writer = ParquetWriter(write, keyed, stack.enter_context(TemporaryFile()))
            elif self.suffix == ".xlsx":
                writer = WorkbookWriter(write, columns, stack)
            elif self.suffix in (".json", ".jsonl", ".ndjson"):
                writer = JsonWriter(write, keyed, array=self.suffix == ".json")
            else:
                writer = CsvWriter(
                    write, names, "\t" if self.suffix == ".tsv" else separator, escape_formulas, stream.isatty()
                )
            yield writer
            writer.finish()


class JsonWriter:
    """One record on each line, alone or in an array."""

    def __init__(self, write: Callable[[bytes], None], types: Mapping[str, str], array: bool) -> None:
        self._write, self._types, self._array, self._started = write, list(types.values()), array, False
        keys = (json.dumps(name, ensure_ascii=False).replace("%", "%%") for name in types)
        self._line = "{" + ", ".join(f"{key}: %s" for key in keys) + "}"

    def write(self, columns: Sequence[Cells]) -> None:
        fields = [_json_values(column, kind) for column, kind in zip(columns, self._types, strict=True)]
        records = [self._line % row for row in zip(*fields, strict=True)]
        if not self._array:
            self._write("\n".join([*records, ""]).encode())
        elif records:
            self._write(((",\n" if self._started else "[\n") + ",\n".join(records)).encode())
            self._started = True

    def finish(self) -> None:
        if self._array:
            self._write(b"\n]\n" if self._started else b"[]\n")


def _json_values(column: Cells, kind: str) -> list[str]:
    if isinstance(column, np.ndarray):
        # JSON has no infinity, so a density of zero is null too.
        return [text or "null" for text in number_fields(np.where(np.isfinite(column), column, np.nan))]
    column = as_text(column)
    if column.original is None:
        texts = [text if text and kind == "list" else _json_value(text, text or None) for text in column.texts]
    else:
        texts = list(map(_json_value, column.texts, column.original.tolist()))
    return [texts[code] for code in column.codes.tolist()]


def _json_value(text: str, value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(_json_value(spelled(each), each) for each in value)}]"
    if isinstance(value, float | Decimal | Numeral):
        return text if text and Decimal(text).is_finite() else "null"
    return json.dumps(value if isinstance(value, int | None) else text, ensure_ascii=False)


class ParquetWriter:
    """A column's type must hold its last row too, so the rows wait in a temporary file until all are seen."""

    def __init__(self, write: Callable[[bytes], None], types: Mapping[str, str], spool: IO[bytes]) -> None:
        self._parquet, self._arrow = (needed(module, "writing Parquet") for module in ("pyarrow.parquet", "pyarrow"))
        self._write, self._types, self._spool, self._batches = write, types, spool, 0
        self._fitting: dict[str, list[Any]] = {}

    def write(self, columns: Sequence[Cells]) -> None:
        for (name, kind), column in zip(self._types.items(), columns, strict=True):
            if kind == "typed" and (arrays := self._typed(as_text(column))) is not None:
                own = [array.type for array in arrays]
                self._fitting[name] = [each for each in self._fitting.get(name, own) if each in own]
        pickle.dump(columns, self._spool)
        self._batches += 1

    def _typed(self, column: TextColumn) -> list[Any] | None:
        """The distinct values in each type but text that holds them, narrowest first. None if any type would."""
        arrow, original = self._arrow, column.original
        if original is not None and not isinstance(original, np.ndarray) and original.type != arrow.null():
            return [original]
        if original is None or not any(column.texts):
            return [] if any(column.texts) else None
        values, arrays = [float(value) if isinstance(value, Numeral) else value for value in original], []
        for kind, holds in ((arrow.bool_(), {bool}), (arrow.int64(), {int}), (arrow.float64(), {int, float})):
            with suppress(arrow.ArrowException, OverflowError):
                arrays += [arrow.array(values, kind)] if set(map(type, values)) - {type(None)} <= holds else []
        return arrays

    def _array(self, column: Cells, name: str, kind: str) -> Any:
        arrow = self._arrow
        if isinstance(column, np.ndarray):
            return arrow.array(column, arrow.float64(), mask=np.isnan(column))
        column = as_text(column)
        if fitting := self._fitting.get(name):
            arrays = self._typed(column) or [arrow.nulls(len(column.texts), fitting[0])]
            return next(array for array in arrays if array.type == fitting[0]).take(column.codes)
        values = [(json.loads(text) if kind == "list" else text) if text else None for text in column.texts]
        distinct = arrow.array(values, arrow.list_(arrow.string()) if kind == "list" else arrow.string())
        return distinct.take(column.codes % max(1, len(values)))

    def finish(self) -> None:
        if not self._batches:
            self.write([np.empty(0) if kind == "number" else TextColumn.of([]) for kind in self._types.values()])
        self._spool.seek(0)
        # By way of a buffer, a failure to write is raised here and not inside Arrow's destructors.
        buffer = io.BytesIO()
        file: Any = None
        for _ in range(self._batches):
            arrays = list(map(self._array, pickle.load(self._spool), self._types, self._types.values()))
            table = self._arrow.table(arrays, names=list(self._types))
            file = file or self._parquet.ParquetWriter(buffer, table.schema, write_page_checksum=True)
            file.write_table(table)
            self._write(buffer.getvalue())
            buffer.truncate(buffer.seek(0))
        file.close()
        self._write(buffer.getvalue())


def _within(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise DataError(f"Excel holds at most {limit:,} {what}.\nWrite .csv or .parquet instead.")


class WorkbookWriter:
    """Rows wait in files, so memory stays flat. No cell is ever a formula or a link."""

    def __init__(self, write: Callable[[bytes], None], columns: Sequence[tuple[str, str]], stack: ExitStack) -> None:
        _within(len(columns), MOST_COLUMNS, f"columns, and there are {len(columns):,}")
        self._library, folder = needed("xlsxwriter", "writing Excel"), stack.enter_context(scratch_folder())
        self._write, self._columns, self._path, self._rows = write, columns, os.path.join(folder, "book"), 0
        self._book = self._library.Workbook(self._path, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        self._sheet, self._ids = self._book.add_worksheet(), set[int]()
        stack.callback(self._sheet.row_data_fh.close)
        self._sheet.freeze_panes(1, 0)
        for at, (name, _) in enumerate(columns):
            self._sheet.set_column(at, at, min(40, max(12, len(name) + 2)))
            self._put(0, at, name)

    def write(self, columns: Sequence[Cells]) -> None:
        values = [self._values(at, column) for at, column in enumerate(columns)]
        _within(self._rows + len(values[0]), MOST_ROWS, "rows below a header, and there are more")
        for number, row in enumerate(zip(*values, strict=True), self._rows + 1):
            for at, value in enumerate(row):
                self._put(number, at, value)
        self._rows += len(values[0])

    def _values(self, at: int, column: Cells) -> list[str | float]:
        if isinstance(column, np.ndarray):
            return [each if abs(each) < np.inf else str(each).replace("nan", "") for each in column.tolist()]
        column = as_text(column)
        # One such id shows that the column's other digits are ids too.
        self._ids |= {at} if any(map(_ID.fullmatch, column.texts)) else set()
        # The labels 1.1 and 1.10 are two classes, so only whole ones become numbers.
        plain = _NUMBER if self._columns[at][1] == "typed" else _WHOLE
        sources = [None] * len(column.texts) if column.original is None else column.original.tolist()
        values = [
            float(text) if at not in self._ids and type(source) is not str and plain.fullmatch(text) else text
            for text, source in zip(column.texts, sources, strict=True)
        ]
        return [values[code] for code in column.codes.tolist()]

    def _put(self, row: int, at: int, value: str | float) -> None:
        if not isinstance(value, str):
            self._sheet.write_number(row, at, value)
        elif (size := len(value.encode("utf-16-le")) // 2) > LONGEST_CELL:  # Excel counts an emoji twice.
            _within(size, LONGEST_CELL, f"characters in a cell, and row {row + 1:,}, column {at + 1} has {size:,}")
        elif value.startswith("<r>") and value.endswith("</r>"):
            # The library would take such a text for its own XML, unless it comes in pieces.
            self._sheet.write_rich_string(row, at, value[0], value[1], value[2:])
        elif value:
            self._sheet.write_string(row, at, value)

    def finish(self) -> None:
        try:
            self._book.close()
        except self._library.exceptions.FileCreateError as error:
            raise error.args[0] from None  # The OSError, such as a full disk.
        with open(self._path, "rb") as book:
            while block := book.read(2**20):
                self._write(block)
