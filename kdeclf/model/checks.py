"""These checks refuse a model whose checksum is right but whose parts do not agree."""

import math
from dataclasses import replace

import numpy as np

from kdeclf.columns.numbers import Measure
from kdeclf.columns.schema import Schema
from kdeclf.columns.tokens import TokenFeature
from kdeclf.densities.sample import Sample
from kdeclf.infer.finding import COPIES
from kdeclf.model.blend import Blend, Holdout, Member
from kdeclf.model.head import Head
from kdeclf.model.model import Model
from kdeclf.model.novelty import Novelty
from kdeclf.model.row_checks import are_valid_rows
from kdeclf.model.thresholds import Target
from kdeclf.numerics.arrays import Mask, are_texts, is_number, within
from kdeclf.numerics.scaling import Scaler
from kdeclf.numerics.threads import one_blas_thread
from kdeclf.rows.labels import MOST_CLASSES
from kdeclf.rows.split import RowKind
from kdeclf.tables.limits import MOST_COLUMNS

MOST_MEMBERS = 100


class Inconsistent(ValueError):
    """This is the error for a model whose parts do not agree. Its message names the part that is wrong."""


def _need(holds: object, part: str) -> None:
    """Raise `Inconsistent`, naming this part, unless the condition holds."""
    if not holds:
        raise Inconsistent(part)


def check_parts(model: Model) -> None:
    """Raise unless a fit could have given every part. The error is `Inconsistent`, unless a type is wrong too."""
    _check_description(model)
    _check_labels(model)
    classes = len(model.head.classes)
    _check_schema(model.schema, classes)
    _check_typed(model)
    _need(model.promise is None or model.promise.is_valid(model.labels), "promise")
    _check_sample(model.sample, classes)
    _need(within(model.class_counts, (classes,), 1e-30, 1e40), "counts")
    _check_router(model)
    for head in model.heads:
        _check_head(head, model)
    if model.tag_space is not None:
        _check_member(model.tag_space, model.sample)
    _check_novelty(model.novelty)
    _check_profiles(model)
    _check_rows(model)


def check_scoring(model: Model, keep_densities: bool) -> None:
    """Raise unless every blend restores its densities and scores a training row.

    Each backend knows its own estimates best. Without `keep_densities`, only one blend's are in memory at a time.
    """
    with one_blas_thread(), np.errstate(invalid="raise", divide="raise", over="raise"):
        for head in model.heads:
            for blend in head.blends.values():
                scores = (blend if keep_densities else replace(blend)).score(blend.sample.points[:1])
                _need(not np.isnan(scores.log_posterior).any(), "densities")


def _check_description(model: Model) -> None:
    _need(are_texts([model.backend, model.version], False) and isinstance(model.condensed, bool), "description")
    _need(are_texts(list(model.parameters)) and all(map(_is_option, model.parameters.values())), "parameters")
    _need(are_texts([*model.libraries, *model.libraries.values()], False), "libraries")
    _need(model.earlier_id is None or (isinstance(model.earlier_id, str) and model.earlier_id.isalnum()), "id")
    for finding in model.findings:
        texts = [finding.code, finding.column or "", finding.found, finding.evidence, finding.flag or ""]
        _need(are_texts(texts, False), "findings")
        _need(finding.code != COPIES or finding.found in ("exact", "near"), "findings")


def _is_option(value: object) -> bool:
    """Return whether a user could have given this value for an option, so that JSON can hold it."""
    if isinstance(value, dict):
        return are_texts(list(value), False) and all(map(_is_option, value.values()))
    if isinstance(value, list | tuple):
        return all(map(_is_option, value))
    return value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))


def _check_labels(model: Model) -> None:
    _need(1 <= len(model.heads) <= MOST_CLASSES, "heads")
    for head in model.heads:
        _need(are_texts(head.classes) and 2 <= len(head.classes) <= MOST_CLASSES and all(head.classes), "classes")
    if model.has_tags:
        _need(all(len(head.classes) == 2 for head in model.heads) and are_texts(model.labels), "tags")
        # A goal that names no tag is every tag's.
        Target(model.target.positive).resolved(model.labels)
    else:
        _need(len(model.heads) == 1 and model.head.tagged is None, "heads")
        _need(not model.always and model.tag_space is None, "tags")
        model.target.resolved(model.labels)


def _check_schema(schema: Schema, classes: int) -> None:
    roles = schema.roles
    _need(are_texts([column.name for column in schema.columns]) and are_texts(schema.header, False), "column names")
    _need(schema.label in schema.header, "label")
    _need(are_texts(schema.label_order), "classes")
    _need(schema.blank_label is None or are_texts([schema.blank_label]), "label")
    _need(schema.label_sep is None or (schema.label_sep and are_texts([schema.label_sep])), "tags")
    _need(are_texts([roles.id or "", roles.weight or "", roles.group or "", roles.time or ""], False), "roles")
    _need(are_texts([*roles.found, *roles.off, roles.key or "", *schema.order], False), "roles")
    _need(schema.decimal in (None, ".", ","), "reading options")
    _need(are_texts([schema.thousands or "", *schema.na_values], False), "reading options")
    _need(1 <= len(schema.used) <= MOST_COLUMNS, "columns")
    _need(set(schema.used_names) <= set(schema.header) - {schema.label, ""}, "columns")
    _need(all(column.is_valid() for column in schema.columns), "columns")
    _need(all(len(each.priors) == classes for each in schema.used if isinstance(each, TokenFeature)), "columns")
    for history in schema.histories:
        _need(history.is_valid(classes) and {history.key, *history.changes} <= set(schema.used_names), "histories")
    _need(schema.clock is None or (isinstance(schema.clock, Measure) and schema.clock.is_valid()), "columns")


def _check_typed(model: Model) -> None:
    typed = model.typed
    _need(are_texts(list(typed.labels)) and isinstance(typed.matrix, bool), "classes")
    _need(all(isinstance(label, int | float | str) for label in typed.labels.values()), "classes")
    if typed.names is not None:
        _need(are_texts(typed.names, False) and len(typed.names) == len(model.schema.inputs), "column names")


def _check_sample(sample: Sample, classes: int) -> None:
    rows = len(sample)
    _need(within(sample.points, (rows, sample.width), -1e101, 1e101), "rows")
    _need(within(sample.labels, (rows,), 0, classes - 1, "i"), "rows")
    _need((np.diff(sample.labels) >= 0).all() and np.bincount(sample.labels, minlength=classes).all(), "labels")
    _need(within(sample.counts, (rows,), 1e-30, 1e30) and within(sample.held, (rows,), 1e-30), "counts")
    _need((sample.held <= sample.counts).all(), "counts")
    _need(within(sample.units, (rows,), 0, 2**40, "i"), "groups")
    categorical = np.flatnonzero(sample.levels)
    codes = sample.points.take(categorical, axis=1)
    _need(((codes >= 0) & (codes < sample.levels[categorical]) & (codes == np.floor(codes))).all(), "levels")


def _check_router(model: Model) -> None:
    router = model.router
    classes = len(model.head.classes)
    _need(all(each is None or each.is_valid(classes) for each in (router.known_groups, router.known_rows)), "router")
    _need(len(router.period) in (0, 2) and all(map(is_number, router.period)), "router")
    _need(router.gate is None or router.gate.is_valid(model.schema), "router")
    _need(is_number(router.lasting, 0, 1), "router")
    _need(router.traits is None or (model.schema.key and router.traits.is_valid(len(model.schema.levels))), "router")
    _need(bool(router.horizon) == bool(model.schema.histories), "histories")
    _need(router.horizon is None or (router.horizon.is_valid() and model.schema.clock), "histories")
    meets_other_kinds = len(model.schema.clocks) or router.period or router.known_groups or router.gate
    if meets_other_kinds and not model.has_tags:
        _need(model.head.blends.keys() - {RowKind.FAMILIAR}, "blend")


def _check_head(head: Head, model: Model) -> None:
    classes = len(head.classes)
    _need(within(head.priors, (classes,), 0, 1) and abs(head.priors.sum() - 1) < 1e-6, "priors")
    _need(head.blends, "blend")
    _need(head.tagged is None or within(head.tagged, (len(model.sample),), 0, 1, "i"), "tags")
    for blend in head.blends.values():
        if blend.sample.points is not model.sample.points:
            _check_sample(blend.sample, classes)
        _need(1 <= len(blend.members) <= (1 if model.textbook else MOST_MEMBERS), "members")
        _check_blend(blend, classes)


def _check_blend(blend: Blend, classes: int) -> None:
    _need(is_number(blend.sharpness, 1e-300, 1e6) and within(blend.offsets, (classes,), -1e6, 1e6), "blend")
    for member in filter(None, (*blend.members, blend.spare)):
        _check_member(member, blend.sample)
    _need(abs(sum(member.weight for member in blend.members) - 1) < 1e-6, "weights")
    _need(all(trust is None or trust.is_valid() for trust in (blend.in_group, blend.in_copies)), "blend")
    _check_holdout(blend.holdout, classes)


def _check_holdout(holdout: Holdout, classes: int) -> None:
    rows = len(holdout.labels)
    _need(within(holdout.log_posterior, (rows, classes), -math.inf, 0), "held-out scores")
    _need(np.allclose(np.exp(holdout.log_posterior).sum(axis=1), 1), "held-out scores")
    _need(isinstance(holdout.optimistic, bool) and is_number(holdout.unscored, 0, 1), "held-out scores")
    _need(is_number(holdout.design_effect, 1, 1e30), "held-out scores")
    _need(within(holdout.labels, (rows,), 0, classes - 1, "i"), "held-out labels")
    _need(within(holdout.counts, (rows,), 1e-60, 1e30), "held-out labels")


def _check_member(member: Member, sample: Sample) -> None:
    calibration = member.calibration
    _need(are_texts([member.name]) and is_number(member.weight, 1e-9, 1), "members")
    _need(is_number(calibration.temperature, 1e-9, 1e12) and is_number(calibration.floor, 0, 1e6), "calibration")
    _need(within(calibration.offsets, (len(sample.classes),), -1e6, 1e6), "calibration")
    _check_scaler(member.scaler, ~sample.numeric)
    _need(not (member.scaler.logged and member.scaler.outside(sample.points).any()), "scales")
    seen = member.coordinates
    _need(seen is None or (len(seen) and within(seen, (len(seen),), 0, sample.width - 1, "i")), "members")
    _need(member.settings.suits(sample if seen is None else sample.columns(seen)), "densities")


def _check_scaler(scaler: Scaler, categorical: Mask) -> None:
    width = len(categorical)
    _need(are_texts([scaler.kind]), "scales")
    _need(within(scaler.centres, (width,), -1e101, 1e101) and within(scaler.spreads, (width,), 1e-200), "scales")
    _need(not scaler.centres[categorical].any() and (scaler.spreads[categorical] == 1).all(), "scales")
    _need(all(type(each) is int and 0 <= each < width and not categorical[each] for each in scaler.logged), "scales")
    for column, knots in scaler.knots.items():
        _need(isinstance(column, int) and 0 <= column < width and not categorical[column], "ranks")
        _need(within(knots, (2, knots.shape[-1]), -1e101, 1e101) and knots.size, "ranks")
        _need((knots[:, 1:] > knots[:, :-1]).all(), "ranks")


def _check_novelty(novelty: Novelty) -> None:
    width = novelty.sample.width
    rows = len(novelty.scores)
    _check_scaler(novelty.scaler, ~novelty.sample.numeric)
    _need(within(novelty.scores, (rows,), -math.inf) and within(novelty.counts, (rows,), 1e-60, 1e30), "novelty")
    _need((novelty.scores[1:] >= novelty.scores[:-1]).all() and is_number(novelty.bandwidth, 1e-30, 1e30), "novelty")
    _need(within(novelty.closed, (len(novelty.closed),), 0, width - 1, "i"), "novelty")
    _need(within(novelty.coordinates, (len(novelty.coordinates),), 0, width - 1, "i"), "novelty")
    _need(novelty.fences is None or within(novelty.fences, (2, width)), "novelty")


def _check_profiles(model: Model) -> None:
    _need(len(model.profiles) == len(model.schema.features), "profiles")
    _need(is_number(model.rows_per_group, 0.5, 1e30), "profiles")
    for feature, profile in zip(model.schema.features, model.profiles, strict=True):
        levels = feature.coordinates[0].levels
        _need(profile.is_valid(), "profiles")
        _need(not levels or within(profile.values, profile.values.shape, 0, levels - 1), "profiles")


def _check_rows(model: Model) -> None:
    rows = model.rows
    _need(model.forgotten.is_valid(), "forgotten ids")
    _need(model.min_rows is None or (is_number(model.min_rows, 2) and rows is None), "training rows")
    if rows is not None:
        _need(model.has_tags or rows.classes == model.head.classes, "training rows")
        _need(rows.label_sep == model.schema.label_sep and are_valid_rows(rows, model.schema), "training rows")
