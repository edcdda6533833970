"""JSON Lines as a Table: one flat record to a line. The first records' keys are the columns."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.messages.wording import listed, or_skip, quoted
from kdeclf.numerics.arrays import Ints
from kdeclf.numerics.threads import spans
from kdeclf.tables.batch import Batch, Origin
from kdeclf.tables.cells import Cells, TextColumn
from kdeclf.tables.csv.stream import TextStream
from kdeclf.tables.names import checked_names
from kdeclf.tables.numerals import LARGEST, Numerals
from kdeclf.tables.options import LONGEST_FIELD, ReadOptions
from kdeclf.tables.table import Request, Table

Record = dict[str, Any]
PARSED_AT_ONCE = 20_000


class JsonLinesTable(Table):
    def __init__(self, stream: TextStream, options: ReadOptions) -> None:
        self.name, self.options, self._stream = stream.name, replace(options, header=True), stream
        self._origin, parsed = Origin(self.name, numerals=Numerals(options)), self._parsed()
        first = next(parsed)
        self._chunks = chain([first], parsed)
        records = [record for record in first[1] if isinstance(record, dict)]
        if not isinstance(first[1][0], dict) and (not records or not options.skip_bad_rows):
            raise self._not_flat(first[0][0], "does not hold one whole record")
        if nested := next((key for key, value in records[0].items() if isinstance(value, dict | list)), None):
            raise self._not_flat(first[0][0], f"holds nested values under {quoted(nested)}")
        self._keys = list(dict.fromkeys(chain.from_iterable(records)))
        self.names = checked_names(map(_writable, self._keys), self.name)

    def _not_flat(self, line: int, fault: str) -> DataError:
        return DataError(
            f"{self.name} is JSON, but not JSON Lines of flat records: line {line} {fault}.\n"
            "Write one record to a line, with no lists or records inside it."
        )

    def _parsed(self) -> Iterator[tuple[Ints, list[Any]]]:
        """Lines and their values. A line that is not JSON gives None."""
        for first, data in self._stream.whole_lines():
            for start in range(0, len(lines := data.splitlines()), PARSED_AT_ONCE):
                numbered = [
                    (number, line) for number, line in enumerate(lines[start : start + PARSED_AT_ONCE]) if line.strip()
                ]
                if numbered:
                    numbers, texts = zip(*numbered, strict=True)
                    yield np.array(numbers) + first + start, _all_loaded(texts)

    def batches(self, request: Request) -> Iterator[Batch]:
        for lines, values in self._chunks:
            for span in spans(len(lines), request.batch_rows):
                yield self._batch(request, lines[span], values[span])
            share = self._stream.share_read()
            notices.progress(request.stage, share or 0, 1 if share else None)

    def _batch(self, request: Request, lines: Ints, values: list[Any]) -> Batch:
        records = [value if isinstance(value, dict) else {} for value in values]
        if late := sorted(set().union(*records).difference(self._keys)):
            self._origin.warn_once(
                "", f"{self.name}: the key {listed(late)} is not in the first records, and was not read."
            )
        batch = Batch(self._origin, lines, {})
        broken = np.array([not isinstance(value, dict) for value in values])
        batch.flag(broken, lambda _: f"this is not a whole JSON record.\n{or_skip('Mend or delete the line')}")
        for columns in (request.inferred, request.as_spelled):
            for name, position in columns.items():
                column = [record.get(self._keys[position]) for record in records]
                batch.cells[name] = self._cells(column, batch, self.names[position], columns is request.inferred)
        return batch

    def _cells(self, column: list[Any], batch: Batch, name: str, inferred: bool) -> Cells:
        kinds = set(map(type, column))
        if inferred and kinds <= {int, float, type(None)}:
            with suppress(OverflowError):
                numbers = np.array(column, float)
                if not (np.abs(numbers) > (LARGEST if float in kinds else 2**53)).any():
                    return self._origin.numerals.without_declared_missing(numbers)
        if kinds & {dict, list}:
            nested = np.array([isinstance(value, dict | list) for value in column])
            batch.flag(nested, lambda _: f"the value is nested.\n{or_skip('Flatten it')}", name)
        texts = TextColumn.of(["" if value is None or value != value else str(value) for value in column])
        if max(map(len, texts.texts)) > LONGEST_FIELD:
            raise DataError(
                f"{self.name}, column {quoted(name)}: a cell is longer than the limit of {LONGEST_FIELD >> 20} MB."
            )
        return TextColumn(texts.codes, list(map(_writable, texts.texts)))


def _all_loaded(lines: Sequence[bytes]) -> list[Any]:
    """As one array, which is several times quicker, unless some line is at fault."""
    values = _loaded(b"[" + b",".join(lines) + b"]") if all(line.rstrip().endswith(b"}") for line in lines) else None
    return values if isinstance(values, list) and len(values) == len(lines) else list(map(_loaded, lines))


def _loaded(text: bytes) -> Any:
    try:
        return json.loads(text.decode())
    except (ValueError, RecursionError):
        return None


def _writable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which no file can hold."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
