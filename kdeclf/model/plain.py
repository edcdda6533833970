"""A model as plain values, and back. The keys written here are the file format."""

import json
import sys
from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np

from kdeclf.columns.cases import Cases
from kdeclf.columns.column import Column, Role
from kdeclf.columns.encoder import Encoder
from kdeclf.columns.grams import Grams
from kdeclf.columns.projection import Projection
from kdeclf.columns.schema import KINDS, Schema
from kdeclf.densities import registry
from kdeclf.densities.base import Backend
from kdeclf.densities.sample import Sample
from kdeclf.drift.profiles import Profile
from kdeclf.errors import ModelError, OptionError
from kdeclf.messages.wording import quoted
from kdeclf.model.blend import Blend, Calibration, Holdout, Member, Scheme
from kdeclf.model.container import Plain, pack_array, unpack_array
from kdeclf.model.model import Model
from kdeclf.model.novelty import Novelty
from kdeclf.model.plan import Plan
from kdeclf.model.precedents import Precedents, Trust
from kdeclf.model.tags import Head, Tags
from kdeclf.model.thresholds import Target
from kdeclf.numerics.scaling import Scaler
from kdeclf.tables.cells import TextColumn, Timestamps
from kdeclf.tables.vectors import Vectors

AS_THEY_ARE = "version backend classes parameters typed_classes typed_names rows_per_group priors condensed row_counts"


def to_plain(model: Model) -> Plain:
    parts = {key: getattr(model, key) for key in AS_THEY_ARE.split()} | {
        "target": asdict(model.target),
        "profiles": model.profiles,
        "schema": _fields(model.schema),
        "sample": _plain_sample(model.sample),
        "blend": _plain_blend(model.blend),
        "unfamiliar": model.unfamiliar and _plain_blend(model.unfamiliar),
        "plan": model.plan,
        "min_rows": model.min_rows,
        "tags": model.tags and _plain_tags(model.tags),
        "cases": model.cases and _plain_cases(model.cases),
        "novelty": _scaled(model.novelty, "sample"),
    }
    return dict(_packed(parts))


def from_plain(content: Plain) -> Model:
    """Raises almost anything on contents that `to_plain` did not write."""
    parts = _unpacked(content)
    stored = parts["schema"]
    clock = None if stored["clock"] is None else _column(**stored["clock"])
    schema = Schema(**_tupled(stored | {"columns": [_column(**each) for each in stored["columns"]], "clock": clock}))
    sample = Sample(**parts["sample"], levels=schema.levels)
    return Model(
        **{key: parts[key] for key in (*AS_THEY_ARE.split(), "format")},
        target=Target(**parts["target"]),
        profiles=tuple(Profile(**each) for each in parts["profiles"]),
        min_rows=parts.get("min_rows"),
        tags=_tags(schema, **parts["tags"]) if parts.get("tags") else None,
        schema=schema,
        sample=sample,
        blend=_blend(**parts["blend"]),
        unfamiliar=None if parts["unfamiliar"] is None else _blend(**parts["unfamiliar"]),
        plan=Plan(**_tupled(_with_parts(parts["plan"], known_groups=Precedents, known_rows=Precedents))),
        cases=parts["cases"] and _cases(**parts["cases"]),
        novelty=Novelty(sample, **_with_scaler(**parts["novelty"])),
    )


def _plain_sample(sample: Sample) -> Plain:
    return _fields(sample, "levels", "precision", "origins", "support")


def _plain_tags(tags: Tags) -> Plain:
    rows = (_plain_sample(each.rows) if isinstance(each.rows, Sample) else each.rows for each in tags.heads)
    heads = [[_plain_blend(each.blend), own] for each, own in zip(tags.heads, rows, strict=True)]
    return _fields(tags) | {"heads": heads, "target": asdict(tags.target)}


def _tags(schema: Schema, heads: list[Any], target: Plain, **rest: Any) -> Tags:
    read = [
        Head(_blend(**own), Sample(**rows, levels=schema.levels) if isinstance(rows, dict) else rows)
        for own, rows in heads
    ]
    return Tags(heads=read, target=Target(**target), **rest)


def _plain_cases(cases: Cases) -> Plain:
    return _fields(cases) | {"cells": list(cases.cells.items()), "pool": cases.pool and _plain_cases(cases.pool)}


def _cases(cells: list[Any], pool: Plain | None = None, **rest: Any) -> Cases:
    return Cases(dict(cells), pool=_cases(**pool) if pool else None, **rest)


def _with_parts(fields: Plain, **kinds: type) -> Plain:
    """With those of these fields that are there turned into objects."""
    return fields | {key: kind(**_tupled(fields[key])) for key, kind in kinds.items() if fields.get(key)}


def _column(kind: str, role: str, **rest: Any) -> Column:
    return KINDS[kind](
        role=Role(role), **_tupled(_with_parts(rest, grams=Grams, topics=Grams, encoder=Encoder, projection=Projection))
    )


def _plain_blend(blend: Blend) -> Plain:
    def plain(member: Member) -> Plain:
        return _scaled(member, "settings") | {"density": member.settings, "calibration": _fields(member.calibration)}

    members = {"members": list(map(plain, blend.members)), "spare": blend.spare and plain(blend.spare)}
    return _fields(blend) | members | {"holdout": _fields(blend.holdout, "rows")}


def _blend(members: list[Plain], holdout: Plain, spare: Plain | None = None, **rest: Any) -> Blend:
    extra = None if spare is None else _member(**spare)
    # Members that had one scale get one again, which then scales each row once.
    scales = [_packed(each["scale"]) for each in members]
    read = [_member(**each) for each in members]
    shared = (replace(each, scaler=read[scales.index(own)].scaler) for each, own in zip(read, scales, strict=True))
    held = replace(Holdout(**holdout), scheme=Scheme(holdout["scheme"]))
    return Blend(tuple(shared), holdout=held, spare=extra, **_with_parts(rest, in_group=Trust, in_copies=Trust))


def _member(density: Backend, calibration: Plain, **rest: Any) -> Member:
    return Member(settings=density, calibration=Calibration(**calibration), **_with_scaler(**rest))


def _fields(value: Any, *left_out: str) -> Plain:
    return {field.name: getattr(value, field.name) for field in fields(value) if field.name not in left_out}


def _scaled(value: Member | Novelty, *left_out: str) -> Plain:
    scale = _fields(value.scaler) | {"knots": list(value.scaler.knots.items())}
    return _fields(value, "scaler", *left_out) | {"scale": scale}


def _with_scaler(scale: Plain, **rest: Any) -> Plain:
    return rest | {"scaler": Scaler(**_tupled(scale | {"knots": dict(scale["knots"])}))}


def _packed(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return pack_array(value)
    if isinstance(value, Column):
        return {"kind": value.kind} | _packed(_fields(value))
    if isinstance(value, TextColumn):
        # As one string, which is many times quicker to pickle and to check than a list.
        texts, codes = json.dumps(value.texts, ensure_ascii=False), pack_array(value.codes.astype(np.int32))
        return {"codes": codes, "texts": texts, "embeddings": _packed(value.embeddings)}
    if isinstance(value, Grams | Timestamps | Vectors | Projection | Encoder | Profile | Plan | Precedents | Trust):
        return _packed(_fields(value, "place"))
    if isinstance(value, Backend):
        return {"backend": value.name, "settings": _packed(_fields(value))}
    if isinstance(value, dict):
        return {_packed(key): _packed(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_packed(part) for part in value]
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | bytes | str):
        # Pickle tells equal strings apart by identity, which must not change the bytes.
        return sys.intern(str(value)) if isinstance(value, str) else value
    raise ModelError(
        f"a backend's settings hold a {type(value).__name__}; a model file takes only plain values and arrays."
    )


def _unpacked(value: Any) -> Any:
    if isinstance(value, list):
        return [_unpacked(part) for part in value]
    if not isinstance(value, dict):
        return value
    if value.keys() - {"stored"} == {"dtype", "shape", "bytes"}:
        return unpack_array(value)
    parts = {key: _unpacked(part) for key, part in value.items()}
    if parts.keys() == {"codes", "texts", "embeddings"}:
        return TextColumn(parts["codes"].astype(int), json.loads(parts["texts"]), None, parts["embeddings"])
    if parts.keys() == {"values", "lengths"}:
        return Vectors(**parts)
    if parts.keys() == {"seconds", "offsets"}:
        return Timestamps(**parts)
    return _backend(parts["backend"], parts["settings"]) if parts.keys() == {"backend", "settings"} else parts


def _backend(name: str, settings: Plain) -> Backend:
    try:
        backend = registry.find(name)
    except OptionError as error:
        raise ModelError(f"cannot be used: {error}") from error
    if backend is None:
        raise ModelError(
            f"needs the backend {quoted(name)}, which is not installed. Install the package that provides it."
        )
    return backend(**_tupled(settings))


def _tupled(parts: Plain) -> Plain:
    return {key: tuple(part) if isinstance(part, list) else part for key, part in parts.items()}
