"""This module tells where a model came from: the options of its fit, the files that it read, and the software."""

import os
from typing import Any

from kdeclf.model.model import Model
from kdeclf.options.columns import NONE, ColumnOptions
from kdeclf.options.fitting import FitOptions


def provenance(model: Model) -> dict[str, Any]:
    """Return the model's options, seed, training files and versions, as JSON values."""
    return {
        "options": _given_options(model),
        "seed": model.parameters.get("seed"),
        "training_files": _training_files(model),
        "versions": {"kdeclf": model.version, **model.libraries},
    }


def _given_options(model: Model) -> dict[str, Any]:
    """Return the options that differ from their defaults, under the names of their flags with underscores."""
    schema = model.schema
    roles = schema.roles
    options: dict[str, Any] = {"label": schema.label}
    options |= {role: roles.named(role) for role in ("id", "weight", "group", "time")}
    options |= dict.fromkeys(roles.off, NONE)
    defaults = FitOptions().parameters() | ColumnOptions(label=schema.label).parameters()
    options |= {name: value for name, value in model.parameters.items() if value != defaults.get(name)}
    options |= {"na_values": schema.na_values or None, "decimal": schema.decimal, "thousands": schema.thousands}
    options.pop("seed", None)
    given = {name: value for name, value in options.items() if value is not None}
    return {name: list(value) if isinstance(value, tuple) else value for name, value in given.items()}


def _training_files(model: Model) -> list[str] | None:
    """Return the names of the files that the model's rows came from. It is None if the model holds no rows."""
    if model.rows is None:
        return None
    parts = [model.rows] if model.rows.pool is None else [model.rows, model.rows.pool]
    names = [part.files.texts[code] for part in parts for code in dict.fromkeys(part.files.codes.tolist())]
    return list(dict.fromkeys(map(os.path.basename, names)))
