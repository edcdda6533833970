"""This module describes what a model holds, as JSON values."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import numpy as np

from kdeclf.columns.column import Column
from kdeclf.columns.schema import Roles, Schema
from kdeclf.columns.timestamps import Timestamp
from kdeclf.infer.finding import COPIES, Finding
from kdeclf.messages.wording import quoted
from kdeclf.model.blend import Blend, Holdout, Member
from kdeclf.model.decisions import Decider
from kdeclf.model.identity import model_id
from kdeclf.model.model import Model
from kdeclf.model.policy import Policy
from kdeclf.model.promise import Figures
from kdeclf.model.rule import Rule
from kdeclf.model.thresholds import effective_rows
from kdeclf.numerics.probability import tuning_loss
from kdeclf.numerics.ranking import Sweep
from kdeclf.operations.provenance import provenance
from kdeclf.rows.split import RowKind, Scheme, Units
from kdeclf.scoring.cell_words import describe_classes
from kdeclf.scoring.importance import feature_importance
from kdeclf.statistics.decision_rates import wilson

MOST_HEADS_MEASURED = 10
"""A model of tags measures importance on this many of its commonest tags."""
TINY = 1e-300


def describe_model(model: Model) -> dict[str, Any]:
    """Return the model's size, columns, members and held-out figures. All of it is stored, so no row is scored."""
    rows = _count(model.class_counts.sum())
    described = {
        "model_id": model_id(model),
        "format": model.format,
        "version": model.version,
        "backend": model.backend,
        "label": model.schema.label,
        "weight": model.schema.weight,
        "rows": rows,
        "points": len(model.sample),
        "condensed": model.condensed,
        "holds_rows": model.min_rows is None,
        "min_rows": model.min_rows,
        "classes": list(model.labels),
        "findings": [_finding(finding) for finding in model.findings],
    }
    return described | (_of_tags(model, rows) if model.has_tags else _of_classes(model))


def inspect_model(model: Model) -> dict[str, Any]:
    """Return the model's description, with its provenance and each feature's importance."""
    return describe_model(model) | provenance(model) | {"importance": importances(model)}


def importances(model: Model) -> dict[str, float]:
    """Return each feature's importance, largest first. With tags it is the mean over the commonest ones."""
    heads = sorted(model.heads, key=lambda head: -head.sample.totals[1])[:MOST_HEADS_MEASURED]
    by_head = [feature_importance(model, head) for head in heads]
    means = {name: float(np.mean([rises[name] for rises in by_head])) for name in by_head[0]}
    return dict(sorted(means.items(), key=lambda item: -item[1]))


def describe_split(roles: Roles, findings: Iterable[Finding], scheme: Scheme, whole_units: bool) -> dict[str, object]:
    """Return how rows were held out under this scheme, as JSON values with a one-line summary for people.

    `whole_units` says whether the rows of a unit were held out together.
    """
    units = (roles.units or (Units.GROUP if roles.group else None)) if whole_units else None
    group = roles.group if units else None
    time = roles.time if scheme in (Scheme.FORWARD, Scheme.STRETCHES) else None
    copies = next((finding.found for finding in findings if finding.code == COPIES), None)
    if roles.units == Units.COPIES and not units:
        copies = None
    together = {"exact": ["copies"], "near": ["copies and near copies"]}.get(copies or "", [])
    if time:
        forward = f"forward in time by {quoted(time)}, each tested on the past alone"
        how = forward if scheme == Scheme.FORWARD else f"in whole stretches of {quoted(time)}"
        together = [f"each {quoted(group)}", *together] if group else together
    elif group:
        how = f"in whole groups of {quoted(group)}"
    else:
        how = "in whole stretches of the file" if units == Units.ORDER else "at random"
    summary = f"rows were held out {how}" + (f", with {' and '.join(together)} kept together" if together else "")
    return {
        "scheme": str(Scheme.RANDOM if units == Units.COPIES and not time else scheme),
        "units": units and str(units),
        "group": group,
        "time": time,
        "found": [role for role, given in (("group", units), ("time", time)) if given and role in roles.found],
        "copies": copies,
        "summary": summary,
    }


def _of_classes(model: Model) -> dict[str, Any]:
    """Return the part of the description that is particular to a model with one label for each row."""
    head = model.head
    leading = head.blend_for(model.leading_kind)
    cautious = head.blend_for(model.cautious_kind)
    strangers = head.blends.get(RowKind.STRANGER)
    fresh = head.blends.get(RowKind.NEXT)
    columns = [_column(column, model) | describe_classes(column, head.classes) for column in model.schema.columns]
    familiar = None if model.router.knows_no_group else _held_out(model, head.blend_for(RowKind.FAMILIAR))
    return {
        "class_counts": dict(zip(head.classes, map(_count, model.class_counts), strict=True)),
        "priors": dict(zip(head.classes, head.priors.tolist(), strict=True)),
        "columns": columns,
        "members": _members(leading, model.schema),
        "validation": _split(model, cautious) | (_held_out(model, cautious) or {}),
        "held_out": _held_out(model, leading),
        "held_out_familiar": familiar,
        "held_out_stranger": strangers and _held_out(model, strangers),
        "key": model.schema.key and model.schema.key.name,
        **_later(model),
        "histories": [
            {"name": each.name, "key": each.key, "gap": each.gap, "changes": list(each.changes)}
            for each in model.schema.histories
        ],
        "held_out_next": fresh and _held_out(model, fresh),
        **_target(model),
        **_promise(model),
    }


def _of_tags(model: Model, rows: float) -> dict[str, Any]:
    """Return the part of the description that is particular to a model of tags.

    Each tag has held-out rows of its own, so the overall figures add up each tag's shares of hits and errors.
    """
    tags: dict[str, dict[str, Any]] = {}
    hits = errors = loss = 0.0
    for head in model.heads:
        blend = head.blend_for(model.leading_kind)
        held = blend.holdout
        answers = held.log_posterior.argmax(axis=1)
        shares = held.counts / max(held.counts.sum(), TINY)
        hit_share = float(shares @ (answers * held.labels))
        error_share = float(shares @ (answers != held.labels))
        members = _members(blend, model.schema)
        tags[head.classes[1]] = {
            "rows": _count(head.sample.totals[1]),
            "f1": _f1(hit_share, error_share),
            "members": members,
        }
        hits += hit_share
        errors += error_share
        loss += tuning_loss(held.log_posterior, held.labels, held.counts) if len(shares) else 0
    for tag in model.always:
        tags[tag] = {"rows": _count(model.sample.totals.sum()), "f1": 1.0, "members": []}
        hits += 1
    figures = {
        "micro_f1": _f1(hits, errors),
        "log_loss": loss / len(tags),
        "macro_f1": float(np.mean([each["f1"] for each in tags.values()])),
    }
    columns = [_column(column, model) for column in model.schema.columns]
    for column in columns:
        # Whether a column is informative was judged by one tag alone, so it is not reported.
        column.pop("informative", None)
    return {
        "class_counts": {tag: each["rows"] for tag, each in tags.items()},
        "priors": {tag: each["rows"] / rows for tag, each in tags.items()},
        "columns": columns,
        "members": [],
        "validation": _split(model, model.head.blend_for(model.leading_kind)) | figures,
        "held_out": figures,
        "held_out_familiar": None,
        "held_out_stranger": None,
        "key": None,
        "held_out_later": None,
        "histories": [],
        "held_out_next": None,
        "tags": tags,
        "label_sep": model.schema.label_sep,
    }


def _finding(finding: Finding) -> dict[str, str | None]:
    return {key: getattr(finding, key) for key in ("code", "column", "found", "evidence", "flag")}


def _f1(hits: float, errors: float) -> float:
    return 2 * hits / max(2 * hits + errors, TINY)


def _count(value: float) -> float:
    """Return the count as a whole number, if it is one but for rounding."""
    return round(value) if abs(value - round(value)) < 1e-6 else float(value)


def _split(model: Model, blend: Blend) -> dict[str, object]:
    """Return the description of how this blend's rows were held out."""
    scheme = blend.holdout.scheme
    # A model with a blend of its own for strangers tested its later rows as they really arrived.
    as_they_came = scheme == Scheme.FORWARD and RowKind.STRANGER in model.head.blends
    return describe_split(model.schema.roles, model.findings, scheme, scheme != Scheme.RANDOM and not as_they_came)


def _column(column: Column, model: Model) -> dict[str, Any]:
    """Return a column's description. Its missing cells are scaled up from the sample to all the training rows."""
    missing = _count(column.missing * (model.class_counts.sum() / model.sample.totals.sum()))
    return {"name": column.name, "role": str(column.role), "missing": missing} | column.describe()


def _members(blend: Blend, schema: Schema) -> list[dict[str, Any]]:
    names = schema.coordinate_names
    return [_member(member, names, schema.used_names) for member in blend.members]


def _member(member: Member, coordinate_names: list[str], columns: list[str]) -> dict[str, Any]:
    """Return a member's description, with its widths and powers by column rather than by coordinate."""
    settings = member.settings.describe()
    names = coordinate_names if member.coordinates is None else [coordinate_names[j] for j in member.coordinates]
    for key in ("widths", "powers"):
        if isinstance(values := settings.get(key), list):
            # A column of several coordinates shows its narrowest width, and its powers together.
            by_name = defaultdict(list, {name: list[float]() for name in columns if name in names})
            for name, value in zip(names, values, strict=True):
                by_name[name].append(value)
            settings[key] = {name: (min if key == "widths" else sum)(each) for name, each in by_name.items()}
    return {
        "name": member.name,
        "weight": member.weight,
        "backend": member.settings.name,
        "scale": member.scaler.kind,
        "temperature": member.calibration.temperature,
        "settings": settings,
    }


def _held_out(model: Model, blend: Blend) -> dict[str, Any] | None:
    """Return the figures of the blend's held-out rows, or None if it has no such rows."""
    held = blend.holdout
    if not len(held.labels):
        return None
    accuracy = held.accuracy
    low, high = accuracy_interval(held, accuracy)
    return {
        "rows": len(held.labels),
        "accuracy": accuracy,
        "accuracy_low": low,
        "accuracy_high": high,
        "log_loss": tuning_loss(held.log_posterior, held.labels, held.counts) + 0.0,
        "baseline_accuracy": float(np.average(held.labels == model.majority, weights=held.counts)),
        "roc_auc": _mean_area(held),
        "optimistic": held.optimistic,
    }


def accuracy_interval(held: Holdout, accuracy: float) -> tuple[float, float]:
    """Return the 95% interval of an accuracy that was measured on these held-out rows."""
    independent = effective_rows(held.counts) / held.design_effect / max(1 - held.unscored, 1e-9)
    return wilson(accuracy, independent)


def _mean_area(held: Holdout) -> float | None:
    """Return the area under each class's ROC curve, averaged over the classes that have one."""
    sweeps = (Sweep.of(held.log_posterior[:, c], held.labels == c, held.counts) for c in np.unique(held.labels))
    areas = [area for sweep in sweeps if (area := sweep.roc_auc) is not None]
    return float(np.mean(areas)) if areas else None


def _tells_later_rows_apart(model: Model) -> bool:
    """Return whether rows from after the training period get another blend than familiar rows do."""
    head = model.head
    return bool(model.schema.roles.time) and head.kind_for(RowKind.LATER) != head.kind_for(RowKind.FAMILIAR)


def _later(model: Model) -> dict[str, Any]:
    """Return the training period, and the figures and members of the blend for the rows outside it."""
    if not _tells_later_rows_apart(model):
        return {"held_out_later": None}
    later = model.head.blend_for(RowKind.LATER)
    clock = model.schema.clock
    start, end = map(clock.spelled if clock else float, _period(model))
    return {
        "held_out_later": _held_out(model, later) if later.holdout.scheme == Scheme.FORWARD else None,
        "period": {"column": model.schema.roles.time, "from": start, "to": end},
        "members_later": _members(later, model.schema),
    }


def _period(model: Model) -> tuple[float, ...]:
    """Return the ends of the training period, as the clock reads them."""
    schema = model.schema
    clocks = (schema.clock, *schema.features)
    arrivals = (each.arrivals for each in clocks if isinstance(each, Timestamp) and each.arrivals)
    return model.router.period or next(arrivals, (-np.inf, np.inf))


def _promise(model: Model) -> dict[str, Any]:
    """Return the columns that move the answer one way, and what that costs on held-out rows.

    A negative cost is a gain.
    """
    if (promise := model.promise) is None:
        return {}
    kept = Figures.of(model.head.blend_for(model.cautious_kind).holdout)
    free = promise.unconstrained
    cost = None
    if kept and free:
        cost = {
            "accuracy": free.accuracy - kept.accuracy,
            "roc_auc": free.roc_auc - kept.roc_auc,
            "log_loss": kept.log_loss - free.log_loss,
        }
    columns = {"positive": promise.positive, "rising": list(promise.rising), "falling": list(promise.falling)}
    return {"one_way": columns | {"unconstrained": free and asdict(free), "cost": cost}}


def _target(model: Model) -> dict[str, Any]:
    """Return the threshold that the model's goal sets, and what it gave on held-out rows."""
    if not model.target.has_goal:
        return {}
    head = model.head
    positive = model.target.resolved(head.classes)
    rule = Rule(head.blend_for(model.leading_kind), Policy(), head.priors, model.target, positive)
    shown: dict[str, Any] = {"positive": head.classes[positive or 0], "threshold": rule.threshold}
    if _tells_later_rows_apart(model):
        shown["expected_later"] = Decider(model, Policy()).head.expected(model.later_kind)
    return shown | {"expected": rule.expected()}
