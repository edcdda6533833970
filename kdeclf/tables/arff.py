"""Weka's dense ARFF as a Table: its header gives the names and the categories, and its rows are rewritten as CSV."""

import re
from collections.abc import Iterator
from itertools import chain

from kdeclf.errors import DataError
from kdeclf.messages.wording import quoted
from kdeclf.tables.content import damaged
from kdeclf.tables.csv.reader import CsvTable
from kdeclf.tables.csv.stream import TextStream
from kdeclf.tables.csv.writer import csv_fields
from kdeclf.tables.names import trimmed
from kdeclf.tables.options import ReadOptions
from kdeclf.tables.table import Table

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+" """.strip()
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_VALUE = re.compile(rf"\s*+({_QUOTED}|[^,%]*+)\s*+(,|%.*|$)")
_NOT_CSV = re.compile(rb"""['"%{\t?]""")
START = re.compile(rb"(?:\s++|%[^\r\n]*+)*+@relation\s", re.IGNORECASE)


def arff_table(stream: TextStream, options: ReadOptions) -> Table:
    runs = stream.whole_lines()
    kinds, data_line, rest = _header(runs, stream.name)
    header = b"\n" * (data_line - 1) + _as_csv(list(kinds)) + b"\n"
    rows = (_rewritten(first, lines, stream.name) for first, lines in chain([(data_line + 1, rest)], runs))
    plain = ReadOptions(
        ",", ".", skip_rows=data_line - 1, na_values=options.na_values, skip_bad_rows=options.skip_bad_rows
    )
    table = CsvTable(stream.rewritten(chain([header], rows)), plain, list(kinds))
    table.categorical = {trimmed(name) for name, kind in kinds.items() if kind.startswith("{")}
    return table


def _header(runs: Iterator[tuple[int, bytes]], name: str) -> tuple[dict[str, str], int, bytes]:
    """Each attribute's type, the line of @data, and the lines that followed it in its run."""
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


def _rewritten(first: int, lines: bytes, name: str) -> bytes:
    if not _NOT_CSV.search(lines):
        return lines
    rows = []
    for position, line in enumerate(line.decode().strip() for line in lines.splitlines()):
        if line.startswith("{"):
            raise DataError(f"{name}, line {first + position}: sparse ARFF is not read. Save it dense, or as CSV.")
        rows.append(
            b"" if line[:1] in ("", "%") else _as_csv(_values(line if "," in line else line.replace("\t", ",")))
        )
    return b"\n".join(rows) + b"\n"


def _values(line: str) -> list[str]:
    values, start = [], 0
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
