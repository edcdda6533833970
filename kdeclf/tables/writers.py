"""This file writes a result in the format that its file's name says."""

import io
import json
import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from decimal import Decimal
from tempfile import TemporaryFile
from typing import IO, Any, BinaryIO, Self, TypeAlias

import numpy as np

from kdeclf.errors import OptionError
from kdeclf.tables.cells import Cells, TextColumn, as_text, spelled
from kdeclf.tables.compression import CODECS, compressing
from kdeclf.tables.csv.writer import CsvWriter, number_fields
from kdeclf.tables.extras import needed
from kdeclf.tables.lists import writable
from kdeclf.tables.numerals import Numeral
from kdeclf.tables.parquet_times import holds_times
from kdeclf.tables.suffixes import TABLES, refuse_other_formats
from kdeclf.tables.workbook_writer import WorkbookWriter

PIECE = 2**24
"""About this many characters are written at once. A source may store a long text once for many rows."""


def in_pieces(batches: Iterable[list[Cells]]) -> Iterator[list[Cells]]:
    """Yield the batches, cutting any that has much text into pieces of about PIECE characters."""
    for columns in batches:
        if all(len(column.codes) == 1 for column in columns if isinstance(column, TextColumn)):
            yield columns
            continue
        sizes = np.sum([column.map(len, int) for column in columns if isinstance(column, TextColumn)], axis=0)
        cuts = np.flatnonzero(np.diff(sizes.cumsum() // PIECE)) + 1
        pieces = np.split(np.arange(len(sizes)), cuts)
        if len(pieces) > 1:
            yield from ([column[rows] for column in columns] for rows in pieces)
        else:
            yield columns


Writer: TypeAlias = "CsvWriter | JsonWriter | ParquetWriter | WorkbookWriter"


@dataclass(frozen=True)
class OutputFormat:
    """This is the format of an output: its suffix, such as ".csv", and its compression, if any."""

    suffix: str
    codec: str | None

    @classmethod
    def of(cls, path: str, asked: str | None = None) -> Self:
        """Return the format that the name says, or else the one that was `asked` for, such as "tsv".

        What cannot be written is refused here, before the work.
        """
        stem, suffix = os.path.splitext(path.lower())
        if codec := CODECS.get(suffix):
            suffix = os.path.splitext(stem)[1]
        refuse_other_formats(path, "a table", TABLES)
        if asked and suffix.replace(".ndjson", ".jsonl") != f".{asked}":
            if suffix in TABLES.split():
                raise OptionError(f"{path} is named for another format than --format {asked}. Change one of them.")
            suffix = f".{asked}"
        if packed := {".parquet": ("Parquet", "pyarrow.parquet"), ".xlsx": ("Excel", "xlsxwriter")}.get(suffix):
            if codec:
                raise OptionError(f"{path}: {packed[0]} is compressed already. End the name in {suffix}.")
            needed(packed[1], f"writing {packed[0]}")
        return cls(suffix, codec)

    @property
    def kind(self) -> str:
        """Return the format that is written: "parquet", "xlsx", "json", "jsonl" or, under any other name, "csv"."""
        kinds = {".parquet": "parquet", ".xlsx": "xlsx", ".json": "json", ".jsonl": "jsonl", ".ndjson": "jsonl"}
        return kinds.get(self.suffix, "csv")

    @property
    def is_by_line(self) -> bool:
        """Return whether each row can be read as soon as it is written."""
        return self.codec is None and self.kind in ("csv", "jsonl")

    @property
    def takes_lists(self) -> bool:
        return self.suffix in (".parquet", ".json", ".jsonl", ".ndjson")

    @contextmanager
    def writing(
        self,
        stream: BinaryIO,
        columns: Sequence[tuple[str, str]],
        escape_formulas: bool,
        separator: str = ",",
        model_id: str | None = None,
    ) -> Iterator[Writer]:
        """Yield a writer of this format, and finish the output when the block ends.

        Each column has a name and a type: "text", "number", "typed" as in its source, or a "list" as JSON text.

        `model_id` names the model that made the rows. Only Parquet has a place for it.
        """
        names = [name for name, _ in columns]
        # A record needs a JSON key for every column.
        keyed = {name or f"(column {position + 1})": kind for position, (name, kind) in enumerate(columns)}
        writer: Writer
        with compressing(stream, self.codec) as write, ExitStack() as stack:
            if self.suffix == ".parquet":
                writer = ParquetWriter(write, keyed, stack.enter_context(TemporaryFile()), model_id)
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
    """This writes one JSON record on each line, alone or within an array."""

    def __init__(self, write: Callable[[bytes], None], types: Mapping[str, str], array: bool) -> None:
        self._write = write
        self._types = list(types.values())
        self._array = array
        self._started = False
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
    """Return each row's cell as JSON text."""
    if isinstance(column, np.ndarray):
        # JSON has no infinity, so a density of zero is null too.
        return [text or "null" for text in number_fields(np.where(np.isfinite(column), column, np.nan))]
    column = as_text(column)
    if column.original is None or holds_times(column):
        texts = [text if text and kind == "list" else _json_value(text, text or None) for text in column.texts]
    else:
        texts = list(map(_json_value, column.texts, column.original.tolist()))
    return [texts[code] for code in column.codes.tolist()]


def _json_value(text: str, value: object) -> str:
    """Return one cell as JSON text, given its spelling and the value that its source held."""
    if isinstance(value, list):
        return f"[{', '.join(_json_value(writable(spelled(each)), each) for each in value)}]"
    if isinstance(value, float | Decimal | Numeral):
        return text if text and Decimal(text).is_finite() else "null"
    return json.dumps(value if isinstance(value, int | None) else text, ensure_ascii=False)


class ParquetWriter:
    """This writes Parquet. A column's type must suit every row, so the rows wait in a temporary file until the end."""

    def __init__(
        self, write: Callable[[bytes], None], types: Mapping[str, str], spool: IO[bytes], model_id: str | None
    ) -> None:
        self._parquet, self._arrow = (needed(module, "writing Parquet") for module in ("pyarrow.parquet", "pyarrow"))
        self._write = write
        self._types = types
        self._spool = spool
        self._batches = 0
        self._fitting: dict[str, list[Any]] = {}
        """For each column that keeps its data type, these are the Arrow types that hold all its values so far.

        The narrowest comes first.
        """
        self._metadata = {"model_id": model_id} if model_id else None

    def write(self, columns: Sequence[Cells]) -> None:
        for (name, kind), column in zip(self._types.items(), columns, strict=True):
            if kind == "typed" and (arrays := self._typed(as_text(column))) is not None:
                batch_types = [array.type for array in arrays]
                self._fitting[name] = [each for each in self._fitting.get(name, batch_types) if each in batch_types]
        pickle.dump(columns, self._spool)
        self._batches += 1

    def _typed(self, column: TextColumn) -> list[Any] | None:
        """Return the column's distinct values as an Arrow array of each type that holds them, narrowest first.

        The list is empty if only text holds them. It is None if the column is blank, so that any type would.
        """
        arrow = self._arrow
        original = column.original
        if original is not None and not isinstance(original, np.ndarray) and original.type != arrow.null():
            return [original]
        if original is None or not any(column.texts):
            return [] if any(column.texts) else None
        values = [float(value) if isinstance(value, Numeral) else value for value in original]
        arrays = []
        for kind, holds in ((arrow.bool_(), {bool}), (arrow.int64(), {int}), (arrow.float64(), {int, float})):
            with suppress(arrow.ArrowException, OverflowError):
                arrays += [arrow.array(values, kind)] if set(map(type, values)) - {type(None)} <= holds else []
        return arrays

    def _array(self, column: Cells, name: str, kind: str) -> Any:
        """Return the column as an Arrow array of the narrowest type that suited every batch."""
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
            table = self._arrow.table(arrays, names=list(self._types), metadata=self._metadata)
            file = file or self._parquet.ParquetWriter(buffer, table.schema, write_page_checksum=True)
            file.write_table(table)
            self._write(buffer.getvalue())
            buffer.truncate(buffer.seek(0))
        file.close()
        self._write(buffer.getvalue())
