"""A model as plain values, and back. The keys written here are the file format."""

from dataclasses import asdict, fields
from typing import Any

import numpy as np

from kdeclf.columns.column import Column, Role
from kdeclf.columns.schema import KINDS, Schema
from kdeclf.densities import registry
from kdeclf.densities.base import Backend
from kdeclf.densities.sample import Sample
from kdeclf.drift.profiles import Profile
from kdeclf.errors import ModelError, OptionError
from kdeclf.messages.wording import quoted
from kdeclf.model.container import pack_array, unpack_array
from kdeclf.model.formats import Plain
from kdeclf.model.model import Calibration, Holdout, Member, Model
from kdeclf.model.novelty import Novelty
from kdeclf.model.thresholds import Target
from kdeclf.numerics.scaling import Scaler


def to_plain(model: Model) -> Plain:
    sample, schema, novelty, held = model.sample, model.schema, model.novelty, model.holdout
    content: Plain = _packed(
        {
            "version": model.version,
            "backend": model.backend,
            "classes": model.classes,
            "parameters": model.parameters,
            "typed_classes": model.typed_classes,
            "typed_names": model.typed_names,
            "target": asdict(model.target),
            "profiles": model.stored_profiles and [vars(profile) for profile in model.stored_profiles],
            "rows_per_group": model.rows_per_group,
            "priors": model.priors,
            "schema": {
                "columns": [{"kind": column.kind} | _fields(column) for column in schema.columns],
                "label": schema.label,
                "weight": schema.weight,
                "header": schema.header,
            },
            "sample": {
                "points": sample.points,
                "labels": sample.labels,
                "counts": sample.counts,
                "held": sample.held,
                "groups": sample.groups,
            },
            "condensed": model.condensed,
            "members": [
                {
                    "name": member.name,
                    "weight": member.weight,
                    "coordinates": member.coordinates,
                    "scale": _scale(member.scaler),
                    "density": member.settings,
                    "calibration": asdict(member.calibration),
                }
                for member in model.members
            ],
            "sharpness": model.sharpness,
            "offsets": model.offsets,
            "holdout": asdict(held),
            "novelty": {
                "scale": _scale(novelty.scaler),
                "bandwidth": novelty.bandwidth,
                "closed": novelty.closed,
                "scores": novelty.scores,
                "counts": novelty.counts,
                "coordinates": novelty.coordinates,
                "fences": novelty.fences,
            },
        }
    )
    return content


def from_plain(content: Plain) -> Model:
    """Raises almost anything on contents that `to_plain` did not write."""
    parts = _unpacked(content)
    stored = parts["schema"]
    columns = [KINDS[each.pop("kind")](**_tupled(each | {"role": Role(each["role"])})) for each in stored["columns"]]
    schema = Schema(tuple(columns), stored["label"], stored["weight"], tuple(stored["header"]))
    sample, novelty = Sample(**parts["sample"], levels=schema.levels), parts["novelty"]
    members = [
        Member(
            each["name"],
            sample,
            _scaler(each["scale"]),
            each["density"],
            Calibration(**each["calibration"]),
            each["weight"],
            each["coordinates"],
            parts["backend"] == "auto",
        )
        for each in parts["members"]
    ]
    return Model(
        parts["backend"],
        schema,
        parts["classes"],
        parts["priors"],
        sample,
        parts["condensed"],
        tuple(members),
        parts["sharpness"],
        parts["offsets"],
        Holdout(**parts["holdout"]),
        Novelty(sample, _scaler(novelty.pop("scale")), **novelty),
        parts["parameters"],
        parts["typed_classes"],
        parts["typed_names"],
        Target(**parts["target"]),
        None if parts["profiles"] is None else tuple(Profile(**each) for each in parts["profiles"]),
        parts["rows_per_group"],
        parts["version"],
        parts["format"],
    )


def _fields(value: Backend | Column) -> Plain:
    return {field.name: getattr(value, field.name) for field in fields(value)}


def _scale(scaler: Scaler) -> Plain:
    return {
        "kind": scaler.kind,
        "centres": scaler.centres,
        "spreads": scaler.spreads,
        "knots": list(scaler.knots.items()),
    }


def _scaler(scale: Plain) -> Scaler:
    return Scaler(scale["kind"], scale["centres"], scale["spreads"], dict(scale["knots"]))


def _packed(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return pack_array(value)
    if isinstance(value, Backend):
        return {"backend": value.name, "settings": _packed(_fields(value))}
    if isinstance(value, dict):
        return {key: _packed(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_packed(part) for part in value]
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | bytes | str):
        return str(value) if isinstance(value, str) else value
    raise ModelError(
        f"a backend's settings hold a {type(value).__name__}; a model file takes only plain values and arrays."
    )


def _unpacked(value: Any) -> Any:
    if isinstance(value, list):
        return [_unpacked(part) for part in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"dtype", "shape", "bytes"}:
        return unpack_array(value)
    parts = {key: _unpacked(part) for key, part in value.items()}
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
