"""This rearranges the contents of format 4 as those of format 5.

The old rows stay under "cases" for rows.py, since only the finished columns can parse their cells.
"""

import numpy as np

from kdeclf.infer.finding import COPIES
from kdeclf.model.container import Plain, pack_array, unpack_array
from kdeclf.model.migration.columns import clock_from_format_4, column_from_format_4
from kdeclf.model.migration.early import without
from kdeclf.rows.split import RowKind

UNCHANGED = "format version backend parameters sample condensed profiles rows_per_group row_counts"
ALWAYS = "always"
"""This is the name of the one member of a tag that every training row had."""


def from_format_4(content: Plain) -> Plain:
    """Return the contents as format 5 has them.

    Format 4 had no heads, and its "plan" held the roles, the router and what was found of copies.
    """
    plan = content["plan"]
    cases = content["cases"]
    answering = _parts_for_tags(content) if content.get("tags") else _parts_for_one_label(content)
    return {
        **{key: content[key] for key in UNCHANGED.split()},
        **answering,
        "schema": _schema(content),
        "findings": _findings(plan),
        "router": {key: plan[key] for key in ("period", "known_groups", "known_rows") if key in plan},
        "novelty": _with_scaler(content["novelty"]),
        "min_rows": content.get("min_rows"),
        "forgotten": {"hashes": cases["forgotten"], "salt": cases["salt"]} if cases and "salt" in cases else {},
        "rows": None,
        "cases": cases and cases | {"classes": content["tags"]["sets"] if content.get("tags") else content["classes"]},
    }


def _schema(content: Plain) -> Plain:
    schema = content["schema"]
    columns = list(map(column_from_format_4, schema["columns"]))
    return without(schema, "weight") | {
        "columns": columns,
        "clock": schema["clock"] and clock_from_format_4(schema["clock"], columns),
        "roles": _roles(content),
        "label_sep": content["tags"]["separator"] if content.get("tags") else None,
    }


def _roles(content: Plain) -> Plain:
    plan = content["plan"]
    of_cases = content["cases"]["roles"] if content["cases"] else {}
    time = plan["time"] or of_cases.get("time")
    found_roles = plan["found"]
    # Format 3 showed that its clock was found only by having a blend for later rows.
    if time and of_cases and not of_cases["time"] and "time" not in found_roles:
        found_roles = [*found_roles, "time"]
    return {
        "id": of_cases.get("id"),
        "weight": content["schema"]["weight"] or of_cases.get("weight"),
        "group": plan["group"] or of_cases.get("group"),
        "time": time,
        "found": found_roles,
    }


def _findings(plan: Plain) -> list[Plain]:
    if plan.get("copies") is None:
        return []
    return [{"code": COPIES, "column": None, "found": plan["copies"], "evidence": "an earlier release found them"}]


def _parts_for_one_label(content: Plain) -> Plain:
    classes = content["classes"]
    blends = {RowKind.FAMILIAR: _blend(content["blend"])}
    if content["unfamiliar"] is not None:
        kind = RowKind.LATER if content["plan"]["time"] else RowKind.STRANGER
        blends[kind] = _blend(content["unfamiliar"])
    head = {"classes": classes, "priors": content["priors"], "blends": blends, "tagged": None, "sample": None}
    typed = content["typed_classes"]
    labels = {} if typed is None else dict(zip(classes, typed, strict=True))
    return {"heads": [head], "target": content["target"], "typed": {"labels": labels, "names": content["typed_names"]}}


def _parts_for_tags(content: Plain) -> Plain:
    tags = content["tags"]
    heads = []
    always = []
    for tag, (blend, rows) in zip(tags["names"], tags["heads"], strict=True):
        if blend["members"][0]["name"] == ALWAYS:
            always.append(tag)
        else:
            heads.append(_head_of_tag(content, tag, blend, rows))
    labels = {" ".join(str(tag).split()): tag for tag in tags["typed"] or ()}
    return {
        "heads": heads,
        "always": always,
        "tag_space": _member(content["blend"]["members"][0]),
        "target": tags["target"],
        "typed": {"labels": labels, "names": content["typed_names"], "matrix": tags["matrix"]},
    }


def _head_of_tag(content: Plain, tag: str, blend: Plain, rows: Plain) -> Plain:
    """Return a tag's head. Its `rows` are a sample, or else they mark the rows of the model's that have the tag."""
    has_own_sample = "points" in rows
    labels = unpack_array(rows["labels"] if has_own_sample else rows)
    counts = unpack_array((rows if has_own_sample else content["sample"])["counts"])
    totals = np.bincount(labels, counts)
    return {
        "classes": [f"not {tag}", tag],
        "priors": pack_array(totals / totals.sum()),
        "blends": {_most_cautious_kind(content["plan"]): _blend(blend)},
        "tagged": None if has_own_sample else rows,
        "sample": rows if has_own_sample else None,
    }


def _most_cautious_kind(plan: Plain) -> RowKind:
    if plan["time"]:
        return RowKind.LATER
    return RowKind.STRANGER if plan["group"] else RowKind.FAMILIAR


def _blend(blend: Plain) -> Plain:
    spare = blend.get("spare")
    return blend | {"members": list(map(_member, blend["members"])), "spare": spare and _member(spare)}


def _member(member: Plain) -> Plain:
    return _with_scaler(without(member, "density")) | {"settings": member["density"]}


def _with_scaler(owner: Plain) -> Plain:
    scale = owner["scale"]
    return without(owner, "scale") | {"scaler": scale | {"knots": dict(scale["knots"])}}
