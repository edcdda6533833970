"""This file reads lists in cells: ["a", "b"] in JSON or Python, {a,b} from PostgreSQL, and [a, b] from DuckDB."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

_ITEM = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'(?=,|$)|[^\s,"\[\]{}][^,"\[\]{}]*+"""
_ITEMS = re.compile(rf"(?:(?:{_ITEM})(?:, ?(?:{_ITEM}))*+)?")
_WRAPPED = re.compile(r"""\{\s*(["'])\w+\1\s*:\s*(?P<list>\[.*\])\s*\}""", re.DOTALL)
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d*[1-9]|\.0)?", re.ASCII)


def items_in(text: str) -> list[object] | None:
    """Return the items of a list without its nulls, or None for a cell that is no list."""
    if (brackets := text[:1] + text[-1:]) not in ("[]", "{}") or len(text) >= 10_000:
        return None
    if brackets == "[]":
        # JSON comes first, since Python takes most of it too but reads its escapes in another way.
        for parse in (_json_items, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                if isinstance(items := parse(text), list):
                    return [writable(item) for item in items if item is not None]
    if not _ITEMS.fullmatch(text[1:-1]):
        return None
    return [_value(item) for item in re.findall(_ITEM, text[1:-1]) if item not in ("NULL", "null")]


def answers_in(text: str) -> list[object] | None:
    """Return the items of a list, also of one that a labelling tool has wrapped, as in {"choices": ["a", "b"]}."""
    wrapped = _WRAPPED.fullmatch(text)
    return items_in(wrapped["list"] if wrapped else text)


def _json_items(text: str) -> list[object]:
    """Return the items of a JSON array. `true` and `NaN` stay words, as they are in a database's list."""
    items = json.loads(text, parse_constant=str, strict=False)
    return [json.dumps(item) if isinstance(item, bool) else item for item in items]


def writable(value: Any) -> Any:
    """Return the value with every text in it fit for a UTF-8 file.

    An escape can spell half of a surrogate pair, which no file can hold. Two halves are joined into their
    character, and a lone half is spelled out with a backslash.
    """
    if isinstance(value, str) and not value.isascii():
        joined = value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        return joined.encode(errors="backslashreplace").decode()
    if isinstance(value, list | tuple):
        return type(value)(map(writable, value))
    if isinstance(value, dict):
        return {writable(key): writable(item) for key, item in value.items()}
    return value


def _value(item: str) -> object:
    """Return one item of a database's list: a text without its quotes and escapes, a number, or a bare word."""
    if len(item) > 1 and item[0] == item[-1] in "\"'":
        return re.sub(r"\\(.)", r"\1", item[1:-1])
    return json.loads(item) if _NUMBER.fullmatch(item) else item


def as_json(text: str) -> str:
    """Return a list in its JSON spelling, whichever program printed it. Any other text stays as it is."""
    return text if (items := items_in(text)) is None else json.dumps(items, ensure_ascii=False, default=str)
