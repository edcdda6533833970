"""This turns a model's dataclasses into dicts of plain values, and back.

A record is a dict whose keys are its dataclass's fields, so a new field is stored without a change here. Reading goes
by the fields' type annotations. A file therefore never chooses a class, except among the kinds of column and the
backends.
"""

import json
import sys
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from kdeclf.columns.column import Column
from kdeclf.columns.encoder import Encoder
from kdeclf.densities import registry
from kdeclf.densities.base import Backend
from kdeclf.densities.sample import Sample
from kdeclf.errors import ModelError, OptionError
from kdeclf.infer.finding import Finding
from kdeclf.messages.wording import quoted
from kdeclf.model.blend import Blend, Holdout
from kdeclf.model.column_kinds import KINDS
from kdeclf.model.container import Plain, is_packed_array, is_plain_scalar, pack_array, unpack_array
from kdeclf.model.novelty import Novelty
from kdeclf.rows.rows import FOUND, Rows
from kdeclf.tables.cells import TextColumn

Record = TypeVar("Record")

NOT_STORED: dict[type, tuple[str, ...]] = {
    Blend: ("sample",),
    Encoder: ("place",),
    Finding: ("note", "warning"),
    Holdout: ("rows",),
    Novelty: ("sample",),
    Rows: ("shareable", "counts", "source", "unit", *FOUND),
    Sample: ("levels", "precision", "origins", "support"),
}
"""These are the fields that a file leaves out. On reading, each takes its default, unless plain.py supplies it."""


def stored(value: object) -> Any:
    """Return any part of a model as plain values."""
    if isinstance(value, str):
        return _stored_untyped(value)
    if isinstance(value, Column):
        return {"kind": stored(value.kind)} | stored_record(value)
    if isinstance(value, TextColumn):
        return _stored_texts(value)
    if is_dataclass(value) and not isinstance(value, Backend):
        return stored_record(value)
    if isinstance(value, Mapping):
        return {stored(key): stored(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [stored(part) for part in value]
    return _stored_untyped(value)


def stored_record(record: Any, **given: Any) -> Plain:
    """Return a dataclass as a dict. The `given` plain values stand in place of the fields of their names."""
    names = _stored_fields(type(record))
    return {name: given[name] if name in given else stored(getattr(record, name)) for name in names} | given


def restored(annotation: Any, plain: Any) -> Any:
    """Return the value of this type that `stored` turned into `plain`. Other contents may raise any exception."""
    if annotation in (float, int, str, bool) and not isinstance(plain, list | dict):
        return plain
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if origin in (Union, UnionType):
        return _restored_choice(arguments, plain)
    if origin in (tuple, list):
        return origin(_restored_items(arguments[0], plain))
    if origin in (dict, Mapping):
        key_type, part_type = arguments
        return {restored(key_type, key): restored(part_type, part) for key, part in plain.items()}
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        return annotation(plain)
    if isinstance(annotation, type) and is_dataclass(annotation):
        return _restored_dataclass(annotation, plain)
    return _restored_untyped(plain)


def restored_record(kind: type[Record], plain: Plain, **given: Any) -> Record:
    """Return a dataclass from its dict. The `given` values stand in place of the entries of their names."""
    annotations = _stored_fields(kind)
    read = {name: restored(annotations[name], part) for name, part in plain.items() if name not in given}
    return kind(**read, **given)


def _fields_of(kind: Any) -> dict[str, Any]:
    """Return the type annotation of each field that a file holds."""
    annotations = get_type_hints(kind)
    left_out = NOT_STORED.get(kind, ())
    return {each.name: annotations[each.name] for each in fields(kind) if each.name not in left_out}


_stored_fields: Callable[[Any], dict[str, Any]] = cache(_fields_of)


def _restored_items(annotation: Any, plain: Any) -> list[Any]:
    if not isinstance(plain, list):
        raise TypeError(f"a {type(plain).__name__} stands in place of a list")
    # A vocabulary is long, and its texts need no work.
    return plain if annotation is str else [restored(annotation, item) for item in plain]


def _restored_choice(choices: tuple[Any, ...], plain: Any) -> Any:
    """Return a value of one of several types.

    Of the dataclasses among them, the stored dict's keys tell which one is meant.
    """
    if plain is None and NoneType in choices:
        return None
    others = [choice for choice in choices if choice is not NoneType]
    if len(others) == 1:
        return restored(others[0], plain)
    for choice in filter(is_dataclass, others):
        if isinstance(plain, dict) and plain.keys() <= _stored_fields(choice).keys():
            return restored(choice, plain)
    return _restored_untyped(plain)


def _restored_dataclass(kind: type, plain: Plain) -> Any:
    if issubclass(kind, Column):
        return restored_record(KINDS[plain["kind"]], {key: part for key, part in plain.items() if key != "kind"})
    if issubclass(kind, Backend):
        return _restored_backend(plain)
    if kind is TextColumn:
        return _restored_texts(plain)
    return restored_record(kind, plain)


def _stored_texts(column: TextColumn) -> Plain:
    # One string is many times quicker to pickle and to check than a list of them.
    texts = json.dumps(column.texts, ensure_ascii=False)
    return {"codes": pack_array(column.codes.astype(np.int32)), "texts": texts, "embeddings": stored(column.embeddings)}


def _restored_texts(plain: Plain) -> TextColumn:
    codes = unpack_array(plain["codes"]).astype(int)
    return TextColumn(codes, json.loads(plain["texts"]), embeddings=_restored_untyped(plain["embeddings"]))


def _stored_untyped(value: object) -> Any:
    """Return a value that can be read back without an annotation, as a backend's settings are."""
    if isinstance(value, np.ndarray):
        return pack_array(value)
    if isinstance(value, Backend):
        settings = {each.name: getattr(value, each.name) for each in fields(value)}
        return _stored_untyped({"backend": value.name, "settings": settings})
    if isinstance(value, dict):
        return {_stored_untyped(key): _stored_untyped(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_stored_untyped(part) for part in value]
    if isinstance(value, str):
        # Pickle tells equal strings apart by identity, which must not change the bytes.
        return sys.intern(str(value))
    scalar = value.item() if isinstance(value, np.generic) else value
    if not is_plain_scalar(scalar):
        raise ModelError(
            f"a backend's settings hold a {type(value).__name__}; a model file takes only plain values and arrays."
        )
    return scalar


def _restored_untyped(plain: Any) -> Any:
    if isinstance(plain, list):
        return [_restored_untyped(part) for part in plain]
    if not isinstance(plain, dict):
        return plain
    if is_packed_array(plain):
        return unpack_array(plain)
    if plain.keys() == {"backend", "settings"} and isinstance(plain["settings"], dict):
        return _restored_backend(plain)
    return {key: _restored_untyped(part) for key, part in plain.items()}


def _restored_backend(plain: Plain) -> Backend:
    name = plain["backend"]
    try:
        backend = registry.find(name)
    except OptionError as error:
        raise ModelError(f"cannot be used: {error}") from error
    if backend is None:
        raise ModelError(
            f"needs the backend {quoted(name)}, which is not installed. Install the package that provides it."
        )
    settings = {key: _restored_untyped(part) for key, part in plain["settings"].items()}
    return backend(**{key: tuple(part) if isinstance(part, list) else part for key, part in settings.items()})
