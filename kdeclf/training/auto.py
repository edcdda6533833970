"""The recipe of `auto`: which densities are tried, on which scale. Blending decides which of them stay."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from kdeclf.columns.schema import Schema
from kdeclf.densities.bandwidth import rule_factor
from kdeclf.densities.base import Backend
from kdeclf.densities.cells.histogram import LearnedHistogram
from kdeclf.densities.contracted import ContractedKDE
from kdeclf.densities.embedding import owners
from kdeclf.densities.naive import Frequencies, Naive
from kdeclf.densities.parzen import Parzen, StudentParzen
from kdeclf.densities.sample import Sample
from kdeclf.messages import notices
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.scaling import Scaler
from kdeclf.numerics.threads import map_ahead, side_by_side
from kdeclf.sums.kernels import Student
from kdeclf.training.blending import Candidate
from kdeclf.training.condense import condense
from kdeclf.training.members import coordinate_search, weighted_product
from kdeclf.training.metric import Metrics, learn_metrics
from kdeclf.training.tuning import BLENDED, tune, tune_with_metrics
from kdeclf.training.validation import Validation

CONDENSE_ABOVE = 60_000
CONDENSE_TO = 20_000
WIDEST_COVARIANCE = 400
WIDEST_SEARCH = 1000
MANY_CLASSES = 100
FEW_ROWS = 1000
MOST_COVARIANCE_CELLS = 300_000

DIAGONAL_SHARES = (2**-9, 2**-5, 0.125, 0.375, 0.75)
FACTORS = (1.0, 0.8, 0.55, 0.3)


@dataclass(frozen=True)
class Search:
    """What the member builders share."""

    metrics: Metrics
    cells: Backend
    found: dict[str, Candidate] = field(default_factory=dict)


Builder = Callable[[Search, Validation, str], tuple[Backend, Floats] | None]
"""From the scaled validation and the member's name to tuned settings and held-out scores; None if it does not apply."""


def _learned_metric(kind: Parzen, search: Search, validation: Validation, name: str) -> tuple[Backend, Floats]:
    return tune_with_metrics(kind, search.metrics, validation, BLENDED, name)


def _learned_cells(search: Search, validation: Validation, name: str) -> tuple[Backend, Floats]:
    return tune(search.cells, validation, BLENDED, name)


def _shared_width(_: Search, validation: Validation, name: str) -> tuple[Backend, Floats]:
    """Where rows are too few to learn a metric, equal widths do better."""
    return tune(StudentParzen(kernel="student-16"), validation, BLENDED, name)


def _naive_product(_: Search, validation: Validation, name: str) -> tuple[Backend, Floats]:
    sample = validation.sample
    scott = rule_factor("scott", sample.independent_rows / len(sample.classes), 1)
    levels = Frequencies(float(sample.held.min()))
    factors = (0.5, 1, 2) if sample.width <= WIDEST_SEARCH else (1,)
    choices = [Naive(tuple(levels if count else Parzen(scott * k) for count in sample.levels)) for k in factors]
    return weighted_product(choices, validation, name)


def _pooled_covariance(_: Search, validation: Validation, name: str) -> tuple[Backend, Floats]:
    if len(owners(validation.sample.levels)) > WIDEST_COVARIANCE:
        return coordinate_search(ContractedKDE(covariance="diagonal"), {}, validation, name)
    return coordinate_search(ContractedKDE(), {"diagonal_share": DIAGONAL_SHARES}, validation, name)


def _class_covariance(search: Search, validation: Validation, name: str) -> tuple[Backend, Floats] | None:
    width, classes = len(owners(validation.sample.levels)), len(validation.sample.classes)
    many_and_small = classes > max(MANY_CLASSES, len(validation.sample) / 20)
    if width > WIDEST_COVARIANCE or width**2 * classes > MOST_COVARIANCE_CELLS or many_and_small:
        return None
    choices = {"own_share": (1.0, 0.9, 0.6), "diagonal_share": DIAGONAL_SHARES, "factor": FACTORS}
    return coordinate_search(search.found[STARTS_FROM[name]].settings, choices, validation, name)


# Ranks tame skew, but only the standard scale keeps linear relations between columns exact.
MEMBERS: dict[str, tuple[str, Builder]] = {
    "learned metric": ("rank", partial(_learned_metric, StudentParzen())),
    "sharp learned metric": ("rank", partial(_learned_metric, Parzen())),
    "learned cells": ("rank", _learned_cells),
    "shared width": ("rank", _shared_width),
    "naive product": ("rank", _naive_product),
    "pooled covariance": ("rank", _pooled_covariance),
    "class covariance": ("rank", _class_covariance),
    "pooled covariance (unranked)": ("standard", _pooled_covariance),
    "class covariance (unranked)": ("standard", _class_covariance),
}
STARTS_FROM = {"class covariance": "pooled covariance", "class covariance (unranked)": "pooled covariance (unranked)"}


def auto_candidates(
    validation: Validation, schema: Schema, max_points: int | None, rng: np.random.Generator
) -> tuple[Sample, Validation, list[Candidate]]:
    """The sample that the model keeps, the validation that goes with it, and the candidates."""
    sample = validation.sample
    # With no column that tells anything, the blend still needs a member to shrink toward the priors.
    seen = schema.predictive if len(schema.predictive) else np.flatnonzero(sample.numeric)[:1]
    scalers = {kind: Scaler.fit(kind, sample.points, sample.counts, sample.numeric) for kind in ("rank", "standard")}
    search = _learned(validation.scaled(scalers["rank"]).columns(seen), rng)
    limit = max_points or (CONDENSE_TO if len(sample) > CONDENSE_ABOVE else len(sample))
    if len(sample) > limit:
        sample, validation = condense(
            validation, limit, scalers["rank"], search.metrics.mean.whitening(sample.columns(seen)), seen
        )
    scaled = {kind: validation.scaled(scaler).columns(seen).in_single_precision() for kind, scaler in scalers.items()}

    def build(names: tuple[str, ...]) -> None:
        for name in names:
            scale, builder = MEMBERS[name]
            if built := builder(search, scaled[scale], name):
                search.found[name] = Candidate(
                    name, scalers[scale], *built, seen, _cost(built[0], scaled[scale].sample)
                )

    chains = [
        (STARTS_FROM[name], name) if name in STARTS_FROM else (name,)
        for name in MEMBERS
        if name not in STARTS_FROM.values()
    ]
    notices.progress("trying the members", 0, len(chains))
    # With few rows the work is Python's, which threads only slow down.
    for done, _ in enumerate(
        map_ahead(build, chains, len(chains)) if len(sample) >= FEW_ROWS else map(build, chains), 1
    ):
        notices.progress("trying the members", done, len(chains))
    return sample, validation, [search.found[name] for name in MEMBERS if name in search.found]


def _learned(ranked: Validation, rng: np.random.Generator) -> Search:
    """The metric and the cells, which see every row before any are condensed."""
    first, second = rng.spawn(2)
    notices.progress("learning the metric and the cells", 0, None)
    metrics, cells = side_by_side(
        lambda: learn_metrics(ranked, Student(8), first),
        lambda: LearnedHistogram("rows").learned(ranked.sample, second),
    )
    return Search(metrics, cells)


def _cost(settings: Backend, sample: Sample) -> float:
    """About the arithmetic that scoring a row takes, where it grows with the table."""
    pairs = isinstance(settings, Parzen) or (isinstance(settings, ContractedKDE) and settings.factor < 1)
    return (pairs and len(sample) >= FEW_ROWS) * len(sample) * (len(owners(sample.levels)) + 16)
