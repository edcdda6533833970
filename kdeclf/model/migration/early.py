"""This rearranges the contents of formats 1 to 3, each as those of the next format."""

import numpy as np

from kdeclf.model.container import Plain, pack_array

FORMAT_1_KINDS = {
    "numeric": ("numbers", ("fill",)),
    "elapsed time": ("elapsed", ("fill",)),
    "categorical": ("categories", ("levels", "spellings", "rare")),
}
"""For each role of a feature in format 1, this gives its kind and the keys that this kind uses."""


def without(plain: Plain, *keys: str) -> Plain:
    """Return the dict without these keys."""
    return {key: part for key, part in plain.items() if key not in keys}


def from_format_1(content: Plain) -> Plain:
    """Return the contents as format 2 has them.

    Format 1 had no kinds of column, and its members and its novelty saw every coordinate.
    """
    schema = content["schema"]
    width = content["sample"]["points"]["shape"][1]
    return content | {
        "schema": schema | {"columns": list(map(_column_from_format_1, schema["columns"]))},
        "members": [member | {"coordinates": None} for member in content["members"]],
        "novelty": content["novelty"] | {"coordinates": pack_array(np.arange(width))},
        "typed_names": None,
        "target": {},
        "profiles": None,
        "rows_per_group": 1.0,
    }


def _column_from_format_1(column: Plain) -> Plain:
    kind, keys = FORMAT_1_KINDS.get(column["role"], ("left out", ()))
    matching = {"merges_numbers": True} if kind == "categories" else {}
    return {"kind": kind, "missing": column["gaps"], **matching} | {key: column[key] for key in ("name", "role", *keys)}


def from_format_2(content: Plain) -> Plain:
    """Return the contents as format 3 has them. Format 2 had one blend, no clock and no rows."""
    return content | {
        "blend": {key: content[key] for key in ("members", "sharpness", "offsets", "holdout")},
        "schema": content["schema"] | {"clock": None},
        "later": None,
        "cases": None,
        "row_counts": None,
    }


def from_format_3(content: Plain) -> Plain:
    """Return the contents as format 4 has them. Format 3 had no "plan", and did not say how its rows were held out."""
    schema = content["schema"]
    clock = schema["clock"]
    later = content["later"]
    named = content["cases"]["roles"] if content["cases"] else {}
    group = next((each["name"] for each in schema["columns"] if each["role"] == "group"), named.get("group"))
    time = clock["name"] if clock else named.get("time")
    found_roles = ["time"] if later and not named.get("time") else []
    scheme = "groups" if group else "random"
    if time and not found_roles:
        scheme = "stretches"
    columns = [without(column, "optional") for column in schema["columns"]]
    return content | {
        "schema": schema | {"columns": columns, "clock": clock and without(clock, "optional")},
        "sample": without(content["sample"], "origins"),
        "blend": _blend_from_format_3(content["blend"], scheme),
        "unfamiliar": later and _blend_from_format_3(later, "stretches"),
        "plan": {"group": group, "time": time, "found": found_roles},
        "profiles": content["profiles"] or [],
    }


def _blend_from_format_3(blend: Plain, scheme: str) -> Plain:
    holdout = {key: blend["holdout"][key] for key in ("log_posterior", "labels", "counts", "optimistic")}
    holdout["scheme"] = "forward" if blend["holdout"].get("forward") else scheme
    spare = blend.get("spare")
    return blend | {
        "members": [without(member, "draws") for member in blend["members"]],
        "spare": spare and without(spare, "draws"),
        "holdout": holdout,
    }
