"""Refusing a model whose checksum is right but whose parts do not agree."""

import math

import numpy as np

from kdeclf.arrays import within
from kdeclf.features.labels import MOST_CLASSES
from kdeclf.features.roles import Role
from kdeclf.features.scaling import Scaler
from kdeclf.features.schema import Schema
from kdeclf.model import Member, Model
from kdeclf.tables.options import MOST_COLUMNS


class Inconsistent(ValueError):
    """Names the part that is wrong."""


def _need(holds: object, part: str) -> None:
    if not holds:
        raise Inconsistent(part)


def _number(value: object, low: float = -math.inf, high: float = math.inf) -> bool:
    return isinstance(value, int | float) and math.isfinite(value) and low <= value <= high


def _texts(values: object, distinct: bool = True) -> bool:
    if not (isinstance(values, list | tuple) and all(isinstance(value, str) for value in values)):
        return False
    "".join(values).encode()
    return not distinct or len(set(values)) == len(values)


def check_model(model: Model) -> None:
    classes, sample, held, novelty = len(model.classes), model.sample, model.holdout, model.novelty
    _need(_texts(model.classes) and 2 <= classes <= MOST_CLASSES and all(model.classes), "classes")
    typed = model.typed_classes
    _need(
        typed is None or (len(typed) == classes and all(isinstance(label, int | float | str) for label in typed)),
        "classes",
    )
    _need(_texts([model.backend, model.version], False) and isinstance(model.condensed, bool), "description")
    _need(within(model.priors, (classes,), 0, 1) and abs(model.priors.sum() - 1) < 1e-6, "priors")
    _need(isinstance(model.parameters, dict) and _texts(list(model.parameters)), "parameters")
    _check_schema(model.schema)
    rows, width, categorical = len(sample), sample.width, ~sample.numeric
    _need(
        within(sample.points, (rows, width), -1e101, 1e101) and within(sample.labels, (rows,), 0, classes - 1, "i"),
        "rows",
    )
    _need((np.diff(sample.labels) >= 0).all() and np.bincount(sample.labels, minlength=classes).all(), "labels")
    _need(within(sample.counts, (rows,), 1e-30, 1e30) and within(sample.held, (rows,), 1e-30), "counts")
    _need((sample.held <= sample.counts).all(), "counts")
    codes = sample.points[:, categorical]
    _need(((codes >= 0) & (codes < sample.levels[categorical]) & (codes % 1 == 0)).all(), "levels")
    _need(_number(model.sharpness, 1e-300, 1e6) and within(model.offsets, (classes,), -1e6, 1e6), "blend")
    _need(1 <= len(model.members) <= 100 and (model.backend == "auto" or len(model.members) == 1), "members")
    for member in model.members:
        _check_member(member, classes)
    _need(abs(sum(member.weight for member in model.members) - 1) < 1e-6, "weights")
    probes = len(held.labels)
    _need(
        within(held.log_posterior, (probes, classes), -math.inf, 0) and isinstance(held.optimistic, bool),
        "held-out scores",
    )
    _need(np.allclose(np.exp(held.log_posterior).sum(axis=1), 1), "held-out scores")
    _need(
        within(held.labels, (probes,), 0, classes - 1, "i") and within(held.counts, (probes,), 1e-60, 1e30),
        "held-out labels",
    )
    _check_scaler(novelty.scaler, categorical)
    scores = len(novelty.scores)
    _need(
        within(novelty.scores, (scores,), -math.inf) and within(novelty.counts, (scores,), 1e-60, 1e30),
        "novelty",
    )
    _need(
        (novelty.scores[1:] >= novelty.scores[:-1]).all() and _number(novelty.bandwidth, 1e-30, 1e30),
        "novelty",
    )
    _need(within(novelty.closed, (len(novelty.closed),), 0, width - 1, "i"), "novelty")
    # Each backend knows its own settings best: they are right if they can score a training row.
    with np.errstate(invalid="raise", divide="raise", over="raise"):
        _need(not np.isnan(model.score(sample.points[:1]).log_posterior).any(), "densities")


def _check_schema(schema: Schema) -> None:
    _need(_texts([column.name for column in schema.columns]) and _texts(schema.header, False), "column names")
    _need(schema.label in schema.header and (schema.weight is None or schema.weight in schema.header), "label")
    _need(1 <= len(schema.used) <= MOST_COLUMNS, "columns")
    _need({column.name for column in schema.used} <= set(schema.header) - {schema.label, ""}, "columns")
    for column in schema.columns:
        _need(_texts(column.levels + column.rare) and _number(column.gaps, 0), "levels")
        _need(_texts(column.spellings, False) and len(column.spellings) == len(column.levels), "levels")
        _need(column.level_count >= 2 if column.role == Role.CATEGORICAL else not column.level_count, "levels")
        _need(column.fill is None or (_number(column.fill, -1e101, 1e101) and not column.levels), "gaps")


def _check_member(member: Member, classes: int) -> None:
    calibration = member.calibration
    _need(_texts([member.name]) and _number(member.weight, 1e-9, 1), "members")
    _need(_number(calibration.temperature, 1e-9, 1e12) and _number(calibration.floor, 0, 1e6), "calibration")
    _need(within(calibration.offsets, (classes,), -1e6, 1e6), "calibration")
    _check_scaler(member.scaler, ~member.sample.numeric)
    _need(member.settings.suits(member.sample), "densities")


def _check_scaler(scaler: Scaler, categorical: np.ndarray) -> None:
    width = len(categorical)
    _need(
        _texts([scaler.kind])
        and within(scaler.centres, (width,), -1e101, 1e101)
        and within(scaler.spreads, (width,), 1e-200),
        "scales",
    )
    _need(not scaler.centres[categorical].any() and (scaler.spreads[categorical] == 1).all(), "scales")
    for column, knots in scaler.knots.items():
        _need(isinstance(column, int) and 0 <= column < width and not categorical[column], "ranks")
        _need(
            within(knots, (2, knots.shape[-1]), -1e101, 1e101) and knots.size and (np.diff(knots) > 0).all(),
            "ranks",
        )
