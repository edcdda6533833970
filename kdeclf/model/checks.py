"""Refusing a model whose checksum is right but whose parts do not agree."""

import math
from dataclasses import replace

import numpy as np

from kdeclf.columns.labels import MOST_CLASSES
from kdeclf.columns.schema import Schema
from kdeclf.densities.sample import Sample
from kdeclf.model.blend import Blend, Member
from kdeclf.model.model import Model
from kdeclf.numerics.arrays import are_texts, is_number, within
from kdeclf.numerics.scaling import Scaler
from kdeclf.tables.limits import MOST_COLUMNS


class Inconsistent(ValueError):
    """Names the part that is wrong."""


def _need(holds: object, part: str) -> None:
    if not holds:
        raise Inconsistent(part)


def check_model(model: Model) -> None:
    classes, sample, novelty = len(model.classes), model.sample, model.novelty
    _need(are_texts(model.classes) and 2 <= classes <= MOST_CLASSES and all(model.classes), "classes")
    typed = model.classes if model.typed_classes is None else model.typed_classes
    _need(are_texts(list(model.schema.label_order)), "classes")
    _need(len(typed) == classes and all(isinstance(label, int | float | str) for label in typed), "classes")
    _need(are_texts([model.backend, model.version], False) and isinstance(model.condensed, bool), "description")
    _need(within(model.priors, (classes,), 0, 1) and abs(model.priors.sum() - 1) < 1e-6, "priors")
    _need(isinstance(model.parameters, dict) and are_texts(list(model.parameters)), "parameters")
    _check_schema(model.schema)
    model.target.resolved(model.classes)
    names = model.typed_names
    _need(names is None or (are_texts(names, False) and len(names) == len(model.schema.inputs)), "column names")
    rows, width, categorical = len(sample), sample.width, ~sample.numeric
    _need(within(sample.points, (rows, width), -1e101, 1e101), "rows")
    _need(within(sample.labels, (rows,), 0, classes - 1, "i"), "rows")
    _need((np.diff(sample.labels) >= 0).all() and np.bincount(sample.labels, minlength=classes).all(), "labels")
    _need(within(sample.counts, (rows,), 1e-30, 1e30) and within(sample.held, (rows,), 1e-30), "counts")
    _need((sample.held <= sample.counts).all(), "counts")
    _need(within(model.class_counts, (classes,), 1e-30, 1e40), "counts")
    _need(within(sample.units, (rows,), 0, 2**40, "i"), "groups")
    codes = sample.points[:, categorical]
    _need(((codes >= 0) & (codes < sample.levels[categorical]) & (codes % 1 == 0)).all(), "levels")
    _check_plan(model)
    for blend in filter(None, (model.blend, model.unfamiliar)):
        _need(1 <= len(blend.members) <= (1 if model.textbook else 100), "members")
        _check_blend(blend, sample)
    _check_scaler(novelty.scaler, categorical)
    scores = len(novelty.scores)
    _need(within(novelty.scores, (scores,), -math.inf) and within(novelty.counts, (scores,), 1e-60, 1e30), "novelty")
    _need((novelty.scores[1:] >= novelty.scores[:-1]).all() and is_number(novelty.bandwidth, 1e-30, 1e30), "novelty")
    _need(within(novelty.closed, (len(novelty.closed),), 0, width - 1, "i"), "novelty")
    _need(within(novelty.coordinates, (len(novelty.coordinates),), 0, width - 1, "i"), "novelty")
    _need(all(each.suits(classes) for each in model.schema.columns), "columns")
    _need(novelty.fences is None or within(novelty.fences, (2, width)), "novelty")
    _need(len(model.profiles) == len(model.schema.used) and all(each.is_valid() for each in model.profiles), "profiles")
    for feature, profile in zip(model.schema.features, model.profiles, strict=True):
        levels = feature.coordinate_levels[0]
        _need(not levels or within(profile.values, profile.values.shape, 0, levels - 1), "profiles")
    _need(model.cases is None or model.cases.is_valid(model.schema, len(model.case_classes)), "cases")
    _need(model.min_rows is None or (is_number(model.min_rows, 2) and model.cases is None), "cases")
    _need(is_number(model.rows_per_group, 0.5, 1e30), "profiles")
    if tags := model.tags:
        _need(tags.names and are_texts(tags.names) and are_texts([*tags.sets, tags.separator], False), "tags")
        _need(
            all(isinstance(each.rows, Sample) or within(each.rows, (rows,), 0, 1, "i") for each in tags.heads), "tags"
        )
        for own in model.by_tag.values():
            check_model(replace(own, cases=None, schema=model.schema))
    # Each backend knows its own settings best: they are right if they can score a training row.
    with np.errstate(invalid="raise", divide="raise", over="raise"):
        for each in {model, model.for_rows(unfamiliar=True)}:
            _need(not np.isnan(each.score(sample.points[:1]).log_posterior).any(), "densities")


def _check_plan(model: Model) -> None:
    plan, known = model.plan, filter(None, (model.plan.known_groups, model.plan.known_rows))
    _need(are_texts([plan.group or "", plan.time or "", *plan.found], False), "plan")
    _need(plan.copies in (None, "exact", "near") and all(each.is_valid(len(model.classes)) for each in known), "plan")
    _need(len(plan.period) in (0, 2) and all(map(is_number, plan.period)), "plan")
    _need(
        model.unfamiliar or plan.one_blend or not (len(model.schema.clocks) or plan.period or plan.known_groups),
        "blend",
    )


def _check_schema(schema: Schema) -> None:
    _need(are_texts([column.name for column in schema.columns]) and are_texts(schema.header, False), "column names")
    _need(schema.label in schema.header and (schema.weight is None or schema.weight in schema.header), "label")
    marks = schema.decimal in (None, ".", ",") and are_texts([schema.thousands or ""], False)
    _need(marks and isinstance(schema.na_values, tuple) and are_texts(schema.na_values, False), "reading options")
    _need(1 <= len(schema.used) <= MOST_COLUMNS, "columns")
    _need({column.name for column in schema.used} <= set(schema.header) - {schema.label, ""}, "columns")
    _need(all(column.is_valid() for column in schema.columns), "columns")
    _need(schema.clock is None or (hasattr(schema.clock, "values") and schema.clock.is_valid()), "columns")


def _check_blend(blend: Blend, sample: Sample) -> None:
    classes, held, queries = len(sample.classes), blend.holdout, len(blend.holdout.labels)
    _need(is_number(blend.sharpness, 1e-300, 1e6) and within(blend.offsets, (classes,), -1e6, 1e6), "blend")
    for member in filter(None, (*blend.members, blend.spare)):
        _check_member(member, sample)
    _need(abs(sum(member.weight for member in blend.members) - 1) < 1e-6, "weights")
    _need(within(held.log_posterior, (queries, classes), -math.inf, 0), "held-out scores")
    _need(np.allclose(np.exp(held.log_posterior).sum(axis=1), 1), "held-out scores")
    _need(type(held.optimistic) is bool and is_number(held.unscored, 0, 1), "held-out scores")
    _need(all(trust is None or trust.is_valid() for trust in (blend.in_group, blend.in_copies)), "blend")
    _need(within(held.labels, (queries,), 0, classes - 1, "i"), "held-out labels")
    _need(within(held.counts, (queries,), 1e-60, 1e30), "held-out labels")


def _check_member(member: Member, sample: Sample) -> None:
    calibration, classes = member.calibration, len(sample.classes)
    _need(are_texts([member.name]) and is_number(member.weight, 1e-9, 1), "members")
    _need(is_number(calibration.temperature, 1e-9, 1e12) and is_number(calibration.floor, 0, 1e6), "calibration")
    _need(within(calibration.offsets, (classes,), -1e6, 1e6), "calibration")
    _check_scaler(member.scaler, ~sample.numeric)
    _need(not member.scaler.outside(sample.points).any(), "scales")
    seen = member.coordinates
    _need(seen is None or (len(seen) and within(seen, (len(seen),), 0, sample.width - 1, "i")), "members")
    _need(member.settings.suits(sample if seen is None else sample.columns(seen)), "densities")


def _check_scaler(scaler: Scaler, categorical: np.ndarray) -> None:
    width = len(categorical)
    _need(
        are_texts([scaler.kind])
        and within(scaler.centres, (width,), -1e101, 1e101)
        and within(scaler.spreads, (width,), 1e-200),
        "scales",
    )
    _need(not scaler.centres[categorical].any() and (scaler.spreads[categorical] == 1).all(), "scales")
    _need(all(type(each) is int and 0 <= each < width and not categorical[each] for each in scaler.logged), "scales")
    for column, knots in scaler.knots.items():
        _need(isinstance(column, int) and 0 <= column < width and not categorical[column], "ranks")
        _need(within(knots, (2, knots.shape[-1]), -1e101, 1e101) and knots.size and (np.diff(knots) > 0).all(), "ranks")
