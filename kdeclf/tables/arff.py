"""This file reads Weka's dense ARFF. Its header gives the names and levels, and its rows are rewritten as CSV."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import chain

import numpy as np
import pandas as pd

from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.messages.wording import quoted
from kdeclf.options.reading import ReadOptions
from kdeclf.options.text import trimmed
from kdeclf.tables.batch import Batch
from kdeclf.tables.content import damaged
from kdeclf.tables.csv.blocks import Block
from kdeclf.tables.csv.reader import CsvTable
from kdeclf.tables.csv.stream import TextStream
from kdeclf.tables.csv.writer import csv_fields
from kdeclf.tables.dates import MONTHS
from kdeclf.tables.table import Request

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+" """.strip()
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_VALUE = re.compile(rf"\s*+({_QUOTED}|[^,%]*+)\s*+(,|%.*|$)")
_WORD = re.compile(rf"{_QUOTED}|%.*|[^\s,%]+")
_WEIGHT = re.compile(rf"((?:{_QUOTED}|[^%{{])*+)(?<=[\s,])\{{([^}}]*+)\}}\s*+(?:%|$)")
_NOT_CSV = re.compile(rb"""['"%{\t?]|[^,\s] ++[^,\s]""")
"""This matches what plain CSV would misread: quotes, comments, weights, tabs, ? and spaces between values."""
_JAVA = {"yy": "%y", "y": "%Y", "M": "%m", "MM": "%m", "MMM": "%b", "MMMM": "%B", "EEEE": "%A", "E": "%a", "d": "%d"}
"""This maps the fields of Java's date patterns to those of strptime."""
_JAVA |= {"D": "%j", "H": "%H", "h": "%I", "m": "%M", "s": "%S", "SSS": "%f", "a": "%p", "X": "%z", "Z": "%z"}
START = re.compile(rb"(?:\s++|%[^\r\n]*+)*+@relation\s", re.IGNORECASE)


class ArffTable(CsvTable):
    """This is an ARFF file, read as the CSV that it is rewritten to."""

    weighted = True

    def __init__(self, stream: TextStream, options: ReadOptions) -> None:
        # Its rows come with weights, which only the reader of whole blocks attaches.
        stream.pipe = None
        runs = stream.whole_lines()
        self._weights = dict[int, str]()
        kinds, data_line, rest = _header(runs, stream.name)
        header = b"\n" * (data_line - 1) + _as_csv(list(kinds)) + b"\n"
        rows = _rewritten(chain([(data_line + 1, rest)], runs), list(kinds.values()), self._weights, stream.name)
        nominal = {name: kind[1:].partition("}")[0] for name, kind in kinds.items() if kind.startswith("{")}
        levels = frozenset(chain(*map(_words, nominal.values()))) - {""}
        plain = ReadOptions(",", ".", skip_rows=data_line - 1, levels=levels)
        plain = replace(plain, na_values=options.na_values, skip_bad_rows=options.skip_bad_rows)
        super().__init__(stream.rewritten(chain([header], rows)), plain, list(kinds))
        # A model remembers the marks that the user gave, and not the format's own.
        self.options = replace(self.options, decimal=options.decimal, thousands=options.thousands)
        self.categorical = set(map(trimmed, nominal))

    def _parsed(self, request: Request) -> Iterator[tuple[Block, Batch]]:
        for block, batch in super()._parsed(request):
            if self._weights:
                written = [self._weights.pop(line, "1") for line in batch.lines.tolist()]
                batch.weights = np.asarray(pd.to_numeric(written, errors="coerce"), float)
            yield block, batch


def _header(runs: Iterator[tuple[int, bytes]], name: str) -> tuple[dict[str, str], int, bytes]:
    """Return each attribute's type by name, the line number of @data, and the rest of the run that holds that line."""
    kinds: dict[str, str] = {}
    for first, run in runs:
        lines = run.splitlines(keepends=True)
        for position, line in enumerate(line.decode().strip() for line in lines):
            where = f"{name}, line {first + position}"
            if line.lower().startswith("@data") and kinds:
                return kinds, first + position, b"".join(lines[position + 1 :])
            if attribute := _ATTRIBUTE.fullmatch(line):
                if attribute[2].lower().startswith("relational") or _unquoted(attribute[1]) in kinds:
                    raise DataError(
                        f"{where}: this ARFF attribute is relational, or repeats a name. Flatten or rename it."
                    )
                kinds[_unquoted(attribute[1])] = attribute[2]
            elif line.startswith("@") and not line.lower().startswith("@relation"):
                raise DataError(f"{where}: {quoted(line)} is not an ARFF attribute. Mend the line.")
    raise damaged(name, "ARFF")


def _rewritten(
    runs: Iterable[tuple[int, bytes]], kinds: list[str], weights: dict[int, str], name: str
) -> Iterator[bytes]:
    """Yield each run of ARFF rows as CSV, line for line. A weight that ends a row, as in {2}, goes into `weights`."""
    date_patterns = {position: pattern for position, kind in enumerate(kinds) if (pattern := _date_pattern(kind))}
    noted = False
    for first, lines in runs:
        if not (date_patterns or _NOT_CSV.search(lines)):
            yield lines
            continue
        rows = []
        for number, line in enumerate((line.decode().strip() for line in lines.splitlines()), first):
            if line.startswith("{"):
                raise DataError(f"{name}, line {number}: sparse ARFF is not read. Save it dense, or as CSV.")
            if line[:1] in ("", "%"):
                rows.append(b"")
                continue
            if "{" in line and (weight := _WEIGHT.match(line)):
                line = weight[1].rstrip().removesuffix(",")
                weights[number] = weight[2]
                if not noted:
                    notices.note(f"{name}: rows have weights, which count when this file is fitted or evaluated.")
                noted = True
            if len(values := _words(line)) != len(kinds) or ",," in line:
                values = _values(line if "," in line else line.replace("\t", ","))
            for position in date_patterns.keys() & range(len(values)):
                with suppress(ValueError, re.error):
                    values[position] = _plain_date(values[position], date_patterns[position])
            rows.append(_as_csv(values))
        yield b"".join(row + b"\n" for row in rows)


def _date_pattern(kind: str) -> str | None:
    """Return an attribute's Java date pattern in strptime's form, or None if it has no pattern with a year.

    A pattern without a year is left to be read as a time of day.
    """
    java = "".join(_words(kind)[1:2]) if kind.lower().startswith("date") else ""
    if "y" not in java:
        return None
    return re.sub(r"'([^']*)'|([A-Za-z])\2*", lambda part: part[1] or _JAVA.get(part[0], _JAVA.get(part[2], "?")), java)


def _plain_date(text: str, pattern: str) -> str:
    """Return the date in a spelling that needs no pattern. A two-digit year stays so, for the model to place."""
    moment = datetime.strptime(text, pattern)
    spelled = moment.isoformat().removesuffix("T00:00:00")
    if "%y" not in pattern:
        return spelled
    month = MONTHS[moment.month - 1][:3].title()
    return f"{moment:%d} {month} {moment:%y} {spelled.partition('T')[2]}".rstrip()


def _words(line: str) -> list[str]:
    """Return the line's unquoted values, split at spaces as well as commas. A ? becomes an empty value."""
    return ["" if word == "?" else _unquoted(word) for word in _WORD.findall(line) if word[0] != "%"]


def _values(line: str) -> list[str]:
    """Return the line's unquoted values, split only at commas. A ? becomes an empty value."""
    values = []
    start = 0
    while True:
        # Text after a closing quote makes the whole of it one bare value.
        match = _VALUE.match(line, start)
        assert match
        values.append("" if match[1].strip() == "?" else _unquoted(match[1].strip()))
        if match[2] != ",":
            return values
        start = match.end()


def _unquoted(text: str) -> str:
    if not re.fullmatch(_QUOTED, text):
        return text
    return re.sub(r"\\(.)", lambda escape: " " if escape[1] in "nrt" else escape[1], text[1:-1])


def _as_csv(values: list[str]) -> bytes:
    return ",".join(csv_fields(values) if any(values) else ['""'] * len(values)).encode()
