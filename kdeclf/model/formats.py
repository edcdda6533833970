"""Migrations, which turn the contents of an earlier release's file into a current model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kdeclf.columns.column import Role
from kdeclf.drift.profiles import Profile, profiles_of
from kdeclf.model.blend import Scheme
from kdeclf.model.container import Plain, pack_array
from kdeclf.model.model import FORMAT, Model
from kdeclf.model.plain import from_plain
from kdeclf.numerics.scaling import Scaler

# A released file must open, and answer the same, in every later release. To change what a file holds, or
# what a density computes from it:
#   1. raise FORMAT in model.py;
#   2. add to MIGRATIONS, under the old number, a function from the old contents to the new;
#   3. on release, write the new format's models with tests/compatibility/make.py, and leave the old ones;
#   4. describe the new keys in docs/model-file.md.
# The fields of the backends' settings, the kinds of column, Calibration and Holdout are keys of the file too.


def _from_format_1(content: Plain) -> Plain:
    schema = content["schema"] | {"columns": [_column_from_format_1(each) for each in content["schema"]["columns"]]}
    members = [member | {"coordinates": None} for member in content["members"]]
    novelty = content["novelty"] | {"coordinates": pack_array(np.arange(content["sample"]["points"]["shape"][1]))}
    absent: Plain = {"typed_names": None, "target": {}, "profiles": None, "rows_per_group": 1.0}
    return content | absent | {"schema": schema, "members": members, "novelty": novelty}


def _column_from_format_1(column: Plain) -> Plain:
    kind, keys = {
        "numeric": ("numbers", ["fill"]),
        "elapsed time": ("elapsed", ["fill"]),
        "categorical": ("categories", ["levels", "spellings", "rare"]),
    }.get(column["role"], ("left out", []))
    matching = {"merges_numbers": True} if kind == "categories" else {}
    return {"kind": kind, "missing": column["gaps"], **matching} | {key: column[key] for key in ("name", "role", *keys)}


def _from_format_2(content: Plain) -> Plain:
    blend = {key: content[key] for key in ("members", "sharpness", "offsets", "holdout")}
    absent = dict.fromkeys(("later", "cases", "row_counts"))
    return content | absent | {"blend": blend, "schema": content["schema"] | {"clock": None}}


def _from_format_3(content: Plain) -> Plain:
    schema, roles = content["schema"], content["cases"]["roles"] if content["cases"] else {}
    group = next((each["name"] for each in schema["columns"] if each["role"] == Role.GROUP), roles.get("group"))
    time = schema["clock"]["name"] if schema["clock"] else roles.get("time")
    found = ["time"] if content["later"] and not roles.get("time") else []

    def blend(old: Plain, scheme: Scheme) -> Plain:
        def member(each: Plain) -> Plain:
            return {key: value for key, value in each.items() if key != "draws"}

        held = {key: old["holdout"][key] for key in ("log_posterior", "labels", "counts", "optimistic")}
        held["scheme"] = Scheme.FORWARD if old["holdout"].get("forward") else scheme
        spare = old.get("spare") and member(old["spare"])
        return old | {"members": list(map(member, old["members"])), "spare": spare, "holdout": held}

    def column(old: Plain) -> Plain:
        return {key: value for key, value in old.items() if key != "optional"}

    columns = {"columns": list(map(column, schema["columns"])), "clock": schema["clock"] and column(schema["clock"])}
    usual = Scheme.STRETCHES if time and not found else Scheme.GROUPS if group else Scheme.RANDOM
    return content | {
        "schema": schema | columns,
        "blend": blend(content["blend"], usual),
        "unfamiliar": content["later"] and blend(content["later"], Scheme.STRETCHES),
        "plan": {"group": group, "time": time, "found": found},
        "profiles": content["profiles"] or [],
    }


MIGRATIONS: dict[int, Callable[[Plain], Plain]] = {1: _from_format_1, 2: _from_format_2, 3: _from_format_3}


def migrated(content: Plain) -> Model:
    """Raises almost anything on contents that no release wrote."""
    for number in range(content["format"], FORMAT):
        content = MIGRATIONS[number](content)
    model = from_plain(content)
    # Format 1 had no drift profiles, and format 2 stored only the commonest levels and no times of day.
    if model.format > 2 or (model.profiles and model.condensed):
        return model
    if model.condensed:
        return replace(model, profiles=_profiles_of_representatives(model))
    rows = model.sample.independent_rows / model.rows_per_group
    return replace(model, profiles=profiles_of(model.schema, model.sample, rows))


def _profiles_of_representatives(model: Model) -> tuple[Profile, ...]:
    """Novelty's scale has the spread of all the rows, part of which averaging removed."""
    sample, whole = model.sample, model.novelty.scaler.spreads
    varies = np.ptp(sample.points, axis=0) > 0
    kept = Scaler.fit("clipped", sample.points, sample.counts, sample.numeric).spreads * varies
    lost = whole * np.sqrt((1 - np.square((kept / whole).clip(max=1))).clip(0.01)) * sample.numeric
    pairs = zip(profiles_of(model.schema, sample, float(len(sample))), lost, strict=False)
    return tuple(replace(profile, blur=1.5 * float(blur), same_time=1.0) for profile, blur in pairs)
