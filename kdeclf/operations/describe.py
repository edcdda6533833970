"""What a model holds, as JSON values."""

from collections import defaultdict
from typing import Any

import numpy as np

from kdeclf.columns.column import Column
from kdeclf.model.blend import Holdout, Member, Scheme
from kdeclf.model.decisions import Decider, Policy
from kdeclf.model.model import Model
from kdeclf.model.thresholds import effective_rows
from kdeclf.numerics.probability import tuning_loss
from kdeclf.numerics.ranking import Sweep
from kdeclf.scoring.importance import feature_importance


def _count(value: float) -> float:
    return round(value) if abs(value - round(value)) < 1e-6 else float(value)


def _with_tags(model: Model, described: dict[str, Any]) -> dict[str, Any]:
    """Held-out rows differ from tag to tag, so the figures are sums of each tag's own."""
    assert model.tags
    per_tag, sums = dict[str, Any](), np.zeros(3)
    for tag, own in model.by_tag.items():
        held, members = own.blend.holdout, [_member(member, own) for member in own.blend.members]
        answers, shares = held.log_posterior.argmax(axis=1), held.counts / max(held.counts.sum(), 1e-300)
        hits, wrong = 2 * float(shares @ (answers * held.labels)), float(shares @ (answers != held.labels))
        sums += hits, wrong, tuning_loss(held.log_posterior, held.labels, held.counts) if len(shares) else 0
        f1 = hits / max(hits + wrong, 1e-300)
        per_tag[tag] = {"rows": _count(own.sample.totals[1]), "f1": f1, "members": members}
    figures = {"micro_f1": sums[0] / max(sums[:2].sum(), 1e-300), "log_loss": sums[2] / len(per_tag)}
    figures = {name: float(value) for name, value in figures.items()} | {
        "macro_f1": float(np.mean([each["f1"] for each in per_tag.values()]))
    }
    counts = {tag: each["rows"] for tag, each in per_tag.items()}
    return described | {
        "tags": per_tag,
        "label_sep": model.tags.separator,
        "classes": list(per_tag),
        "class_counts": counts,
        "priors": {tag: rows / described["rows"] for tag, rows in counts.items()},
        "columns": [
            {key: each[key] for key in each if key not in ("words", "informative")} for each in described["columns"]
        ],
        "members": [],
        "validation": model.plan.describe(model.blend.holdout.scheme) | figures,
        "held_out": figures,
        "held_out_familiar": None,
    }


def describe_model(model: Model) -> dict[str, Any]:
    totals = model.class_counts
    described = {
        "format": model.format,
        "version": model.version,
        "backend": model.backend,
        "label": model.schema.label,
        "weight": model.schema.weight,
        "rows": _count(totals.sum()),
        "points": len(model.sample),
        "condensed": model.condensed,
        "holds_rows": model.min_rows is None,
        "min_rows": model.min_rows,
        "classes": model.classes,
        "class_counts": dict(zip(model.classes, map(_count, totals), strict=True)),
        "priors": dict(zip(model.classes, model.priors.tolist(), strict=True)),
        "columns": [_column(column, model) for column in model.schema.columns],
        "members": [_member(member, model) for member in model.leading.blend.members],
        "validation": _validation(model),
        "held_out": _held_out(model.leading),
        "held_out_familiar": None if model.plan.knows_no_group else _held_out(model),
        **_later(model),
        **_target(model),
    }
    return _with_tags(model, described) if model.tags else described


def inspect_model(model: Model) -> dict[str, Any]:
    models = list(model.by_tag.values())[: model.tags.learned] if model.tags else [model]
    each = list(map(feature_importance, sorted(models, key=lambda own: -own.sample.totals[1])[:10]))
    means = {name: float(np.mean([own[name] for own in each])) for name in each[0]}
    return describe_model(model) | {"importance": dict(sorted(means.items(), key=lambda item: -item[1]))}


def _column(column: Column, model: Model) -> dict[str, Any]:
    missing = _count(column.missing * (model.class_counts.sum() / model.sample.totals.sum()))
    shown = {"name": column.name, "role": str(column.role), "missing": missing} | column.describe()
    return shown | column.describe_classes(model.classes)


def _member(member: Member, model: Model) -> dict[str, Any]:
    settings, names = member.settings.describe(), model.schema.coordinate_names
    names = names if member.coordinates is None else [names[j] for j in member.coordinates]
    for key in ("widths", "powers"):
        if isinstance(values := settings.get(key), list):
            # A column of several coordinates shows its narrowest width, and its powers together.
            by_name = defaultdict(list)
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


def _held_out(model: Model) -> dict[str, Any] | None:
    held = model.blend.holdout
    if not len(held.labels):
        return None
    right = np.average(held.log_posterior.argmax(axis=1) == held.labels, weights=held.counts)
    accuracy, rows = float(right) * (1 - held.unscored), effective_rows(held.counts) / max(1 - held.unscored, 1e-9)
    # Wilson's 95% interval.
    centre, half = (
        (rows * accuracy + 1.92) / (rows + 3.84),
        1.96 * (rows * accuracy * (1 - accuracy) + 0.96) ** 0.5 / (rows + 3.84),
    )
    return {
        "rows": len(held.labels),
        "accuracy": accuracy,
        "accuracy_low": max(0.0, min(accuracy, centre - half)),
        "accuracy_high": min(1.0, max(accuracy, centre + half)),
        "log_loss": tuning_loss(held.log_posterior, held.labels, held.counts) + 0.0,
        "baseline_accuracy": float(np.average(held.labels == model.majority, weights=held.counts)),
        "roc_auc": float(np.mean(areas)) if (areas := _areas(held)) else None,
        "optimistic": held.optimistic,
    }


def _validation(model: Model) -> dict[str, Any]:
    """The most cautious figures that there are, and how their rows were held out."""
    cautious = model.for_rows(unfamiliar=True)
    cautious = cautious if cautious.blend.holdout.scheme == Scheme.FORWARD else model.leading
    return model.plan.describe(cautious.blend.holdout.scheme) | (_held_out(cautious) or {})


def _later(model: Model) -> dict[str, Any]:
    if not (model.unfamiliar and model.plan.time):
        return {"held_out_later": None}
    later, clock = model.for_rows(unfamiliar=True), model.schema.clock
    start, end = map(clock.spelled if clock else float, model.plan.period or (clock.period if clock else ()))
    return {
        "held_out_later": _held_out(later) if later.blend.holdout.scheme == Scheme.FORWARD else None,
        "period": {"column": model.plan.time, "from": start, "to": end},
        "members_later": [_member(member, later) for member in later.blend.members],
    }


def _areas(held: Holdout) -> list[float]:
    sweeps = (Sweep.of(held.log_posterior[:, c], held.labels == c, held.counts) for c in np.unique(held.labels))
    return [area for sweep in sweeps if (area := sweep.roc_auc) is not None]


def _target(model: Model) -> dict[str, Any]:
    if not model.target.has_goal:
        return {}
    decider = Decider(model.leading, Policy())
    shown: dict[str, Any] = {"positive": model.classes[decider.positive or 0], "threshold": decider.threshold}
    if model.unfamiliar and model.plan.time:
        shown["expected_later"] = Decider(model, Policy()).expected_if_unfamiliar()
    return shown | {"expected": decider.expected()}
