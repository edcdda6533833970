"""This file reads JSON Lines as a `Table`. Each line is one flat record, and its JSON keys are the columns."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np

from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.messages.wording import listed, or_skip, quoted
from kdeclf.numerics.arrays import Ints
from kdeclf.numerics.threads import spans
from kdeclf.options.reading import ReadOptions
from kdeclf.tables.batch import Batch, Origin
from kdeclf.tables.cells import Cells, TextColumn, spelled
from kdeclf.tables.csv.stream import TextStream
from kdeclf.tables.limits import LONGEST_FIELD
from kdeclf.tables.lists import writable
from kdeclf.tables.names import checked_names, match_names
from kdeclf.tables.numerals import LARGEST, Numeral, Numerals
from kdeclf.tables.table import Request, Table
from kdeclf.tables.vectors import Vectors, numbers_in

PARSED_AT_ONCE = 20_000


class JsonLinesTable(Table):
    """This is a table of JSON Lines, whose columns are at first the JSON keys of its first records."""

    def __init__(self, stream: TextStream, options: ReadOptions) -> None:
        self.name = stream.name
        self.options = replace(options, header=True)
        self._stream = stream
        self._origin = Origin(self.name, numerals=Numerals(options))
        chunks = self._numbered_lines()
        first_chunk = next(chunks)
        lines, texts = first_chunk
        self._chunks = chain([first_chunk], chunks)
        values = _all_loaded(texts)
        records = [record for record in values if isinstance(record, dict)]
        may_have_records = bool(records or stream.pipe)
        if not isinstance(values[0], dict) and not (may_have_records and options.skip_bad_rows):
            raise self._not_flat(lines[0], "does not hold one whole record")
        if records and (nested := next((key for key, value in records[0].items() if _is_nested(value)), None)):
            raise self._not_flat(lines[0], f"holds nested values under {quoted(nested)}")
        self._keys = list(dict.fromkeys(chain.from_iterable(records)))
        self._unread = set[str]()
        self.names = checked_names(map(writable, self._keys), self.name)
        self.rewritable_as = ("jsonl",) if self._has_plain_keys() else ()

    def _has_plain_keys(self) -> bool:
        """Return whether every JSON key is spelled as its column's name, under which it would be written again."""
        return self.names == self._keys and all(self.names)

    def add_late_keys(self, twin: "JsonLinesTable") -> None:
        """Add the JSON keys that only later records have. `twin` is the same file opened again, and is used up."""
        keys = (key for _, texts in islice(twin._chunks, 1, None) for key in keys_in(texts))
        if len(all_keys := list(dict.fromkeys(chain(self._keys, keys)))) > len(self._keys):
            self._keys = all_keys
            self.names = checked_names(map(writable, all_keys), self.name)
            self.rewritable_as = ("jsonl",) if self._has_plain_keys() else ()

    def whole(self, request: Request) -> Batch:
        batch = super().whole(request)
        if self._unread:
            raise DataError(
                f"{self.name}: the key {listed(sorted(self._unread))} is not in the first records, and a pipe cannot "
                "be read again.\nName a file instead, or give the first record that key with null."
            )
        return batch

    def expect(self, gappy: Sequence[str]) -> None:
        """Add a column of missing cells, with a warning, for each of these names that the first records lack."""
        present = match_names(gappy, self.names)
        if absent := [name for name in gappy if name not in present]:
            notices.warn(
                "absent-keys",
                f"{self.name}: the first records have no key {listed(absent)}, so those cells are missing.",
            )
            self._keys += absent
            self.names += absent

    def _not_flat(self, line: int, fault: str) -> DataError:
        return DataError(
            f"{self.name} is JSON, but not JSON Lines of flat records: line {line} {fault}.\n"
            "Write one record to a line, with no records inside it."
        )

    def _numbered_lines(self) -> Iterator[tuple[Ints, Sequence[bytes]]]:
        """Yield the lines that are not blank in chunks, as their numbers and their bytes."""
        for first, data in self._stream.whole_lines():
            lines = data.splitlines()
            for span in spans(len(lines), PARSED_AT_ONCE):
                if filled := [position for position in range(span.start, span.stop) if lines[position].strip()]:
                    yield first + np.array(filled), [lines[position] for position in filled]

    def batches(self, request: Request) -> Iterator[Batch]:
        for lines, texts in self._chunks:
            for span in spans(len(lines), request.batch_rows):
                yield self._batch(request, lines[span], texts[span])
            self._stream.show_progress(request.stage)

    def _batch(self, request: Request, lines: Ints, texts: Sequence[bytes]) -> Batch:
        """Return the requested columns of these lines as a batch. A line that is not a record is flagged as bad."""
        values = _all_loaded(texts)
        records = [value if isinstance(value, dict) else {} for value in values]
        if late := sorted(set().union(*records).difference(self._keys)):
            self._unread.update(late)
            self._origin.warn_once(
                "late-keys", f"{self.name}: the key {listed(late)} is not in the first records, and was not read."
            )
        batch = Batch(self._origin, lines, {})
        broken = np.array([not isinstance(value, dict) for value in values])
        batch.flag(broken, lambda _: f"this is not a whole JSON record.\n{or_skip('Mend or delete the line')}")
        for mode, columns in request.modes.items():
            if mode == "copied" and columns:
                # Read again, so that 1.10 keeps its digits.
                records = [value if isinstance(value, dict) else {} for value in _all_loaded(texts, Numeral)]
            for key, position in columns.items():
                column = [record.get(self._keys[position]) for record in records]
                if key in request.optional and {dict, list} & set(map(type, column)):
                    # A column that is left out may hold anything.
                    column = list(map(spelled, column))
                batch.cells[key] = self._cells(column, batch, self.names[position], mode)
        return batch

    def _lone_cell(self, value: object, mode: str) -> Cells | None:
        """Return the column of a single plain value, sooner than `_cells` makes it. Any other value gives None."""
        if mode == "inferred" and (type(value) is int or type(value) is float):
            numerals = self._origin.numerals
            return numerals.without_declared_missing(np.array([value], float)) if abs(value) <= 2**53 else None
        if type(value) in (str, int, bool):
            text = writable(_as_written(value) if mode == "copied" else spelled(value))
            return (
                TextColumn(np.zeros(1, int), [text], np.array([value], object)) if len(text) <= LONGEST_FIELD else None
            )
        return None

    def _cells(self, column: list[Any], batch: Batch, name: str, mode: str) -> Cells:
        """Return one JSON key's values as numbers, vectors or text.

        Rows whose value is nested are flagged in the batch.
        """
        kinds = set(map(type, column))
        if len(column) == 1 and (plain := self._lone_cell(column[0], mode)) is not None:
            return plain
        if mode == "inferred" and kinds <= {int, float, type(None)}:
            with suppress(OverflowError):
                numbers = np.array(column, float)
                if not (np.abs(numbers) > (LARGEST if float in kinds else 2**53)).any():
                    return self._origin.numerals.without_declared_missing(numbers)
        lists = [each for each in column if type(each) is list] if mode == "inferred" and list in kinds else []
        if any(lists) and all(each and numbers_in(each) is None for each in filter(None, lists)):
            raise DataError(f"{self.name}: {quoted(name)} holds lists of words. Join them, or name it in --ignore.")
        if mode == "inferred" and 2 * len(lists) > len(column) - column.count(None):
            return Vectors.of(column)
        if kinds & {dict, list}:
            nested = np.array([_is_nested(each) or (mode == "inferred" and type(each) is list) for each in column])
            batch.flag(nested, lambda _: f"the value is nested.\n{or_skip('Flatten it')}", name)
        texts = TextColumn.typed(column, _as_written if mode == "copied" else spelled)
        return replace(texts, texts=list(map(writable, texts.texts))).within_limit(self.name, name)


def keys_in(lines: Sequence[bytes]) -> list[str]:
    """Return the JSON keys of the records on these lines, in the order in which they first appear."""
    records = (value for value in _all_loaded(lines) if isinstance(value, dict))
    return list(dict.fromkeys(chain.from_iterable(records)))


def _is_nested(value: object) -> bool:
    """Return whether the value is a record, or a list that holds records or lists."""
    return isinstance(value, dict) or (isinstance(value, list) and any(type(each) in (dict, list) for each in value))


def _all_loaded(lines: Sequence[bytes], number: type = float) -> list[Any]:
    """Return the JSON value of each line, with None for a line that is at fault. `number` is the type for decimals.

    The lines are first tried as one array, which is several times quicker.
    """
    all_closed = all(line.rstrip().endswith(b"}") for line in lines)
    values = _loaded(b"[" + b",".join(lines) + b"]", number) if all_closed else None
    return (
        values if isinstance(values, list) and len(values) == len(lines) else [_loaded(text, number) for text in lines]
    )


def _loaded(text: bytes, number: type) -> Any:
    try:
        return json.loads(text.decode(), parse_float=number)
    except (ValueError, RecursionError):
        return None


def _as_written(value: object) -> str:
    """Return the value's text for copying to the output, with booleans and lists as JSON spells them."""
    if isinstance(value, list):
        items = (json.dumps(each, ensure_ascii=False) if type(each) is str else _as_written(each) for each in value)
        return f"[{', '.join(items)}]"
    return str(value).lower() if isinstance(value, bool) else spelled(value)
