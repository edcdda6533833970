"""Cells that hold a list: ["a", "b"] in JSON or Python, {a,b} from PostgreSQL, and [a, b] from DuckDB."""

import ast
import json
import re
from contextlib import suppress

_ITEM = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'(?=,|$)|[^\s,"\[\]{}][^,"\[\]{}]*+"""
_ITEMS = re.compile(rf"(?:(?:{_ITEM})(?:, ?(?:{_ITEM}))*+)?")
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d*[1-9]|\.0)?", re.ASCII)


def items_in(text: str) -> list[object] | None:
    """Without its nulls. None for a cell that is no list."""
    if (brackets := text[:1] + text[-1:]) not in ("[]", "{}") or len(text) >= 10_000:
        return None
    if brackets == "[]":
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(items := ast.literal_eval(text), list):
                return [item for item in items if item is not None]
    if not _ITEMS.fullmatch(text[1:-1]):
        return None
    return [_value(item) for item in re.findall(_ITEM, text[1:-1]) if item not in ("NULL", "null")]


def _value(item: str) -> object:
    if len(item) > 1 and item[0] == item[-1] in "\"'":
        return re.sub(r"\\(.)", r"\1", item[1:-1])
    return json.loads(item) if _NUMBER.fullmatch(item) else item


def as_json(text: str) -> str:
    """One spelling for a list, whoever printed it. Any other text stays as it is."""
    return text if (items := items_in(text)) is None else json.dumps(items, ensure_ascii=False, default=str)
