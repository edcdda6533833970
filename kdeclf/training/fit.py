"""From a dataset and a recipe to a model."""

from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from kdeclf.columns.categories import Categories
from kdeclf.columns.dataset import Dataset
from kdeclf.columns.schema import Schema
from kdeclf.densities.bandwidth import rule_factor
from kdeclf.densities.base import Backend
from kdeclf.densities.embedding import owners
from kdeclf.densities.histogram import Grid, Histogram
from kdeclf.densities.naive import Naive
from kdeclf.densities.sample import Sample
from kdeclf.densities.similarity import Similarity
from kdeclf.drift.profiles import profiles_of
from kdeclf.messages import notices
from kdeclf.messages.wording import counted, listed, option
from kdeclf.model.model import Holdout, Member, Model
from kdeclf.model.novelty import Novelty
from kdeclf.model.priors import parse_priors
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.scaling import Scaler
from kdeclf.sums.kernels import Gaussian
from kdeclf.training.auto import auto_candidates
from kdeclf.training.blending import Candidate, alone, blend
from kdeclf.training.condense import condense
from kdeclf.training.encoding import encode_training
from kdeclf.training.fences import fit_fences
from kdeclf.training.leaks import warn_of_leaks
from kdeclf.training.metric import learn_metrics
from kdeclf.training.outliers import warn_of_wild_cells
from kdeclf.training.recipe import Recipe
from kdeclf.training.tuning import MOST_QUERIES, tune, tune_with_metrics
from kdeclf.training.validation import MOST_HELD_OUT, Validation

MOST_HELD_SCORES = 1_000_000


def fit_model(data: Dataset, recipe: Recipe, warn: bool = True) -> Model:
    """`warn` looks for leaks, which cv does once rather than in every fold."""
    parse_priors(recipe.priors, data.classes, data.priors)
    recipe.target.resolved(data.classes)
    (schema, whole), rng = (
        encode_training(data, recipe.backend == "auto", recipe.seed),
        np.random.default_rng(recipe.seed),
    )
    if warn:
        warn_of_leaks(data, schema, whole)
        warn_of_wild_cells(data, schema, recipe)
    validation = Validation.of(whole, rng, min(MOST_HELD_OUT, MOST_HELD_SCORES // len(data.classes)))
    settings = recipe.settings()
    if settings is None:
        sample, validation, candidates = auto_candidates(validation, schema, recipe.max_points, rng)
        result, tuned = blend(candidates, sample, validation), True
    else:
        settings = Naive.of(settings, whole.levels) if recipe.naive else settings
        sample, validation, candidate = _named(settings, recipe, validation, rng)
        tuned = recipe.calibrate or candidate.settings is not settings
        result = alone(candidate, sample, validation, recipe.calibrate)
        result = replace(result, members=(_resolved(result.members[0], data.classes),))
    if sample is not whole:
        notices.note(
            f"condensed {len(whole):,} distinct rows to {len(sample):,} weighted representatives. "
            f"{option('max_points')} sets their number."
        )
    rows, groups = whole.independent_rows, data.structure.groups
    if groups is not None:
        rows = min(rows, float(len(np.unique(groups)) + np.count_nonzero(groups == 0)))
    return Model(
        recipe.backend,
        schema,
        data.classes,
        parse_priors(recipe.priors, data.classes, sample.priors),
        sample,
        sample is not whole,
        result.members,
        result.sharpness,
        result.offsets,
        Holdout(result.log_posterior, validation.labels, validation.counts, tuned),
        _novelty(schema, whole, sample, validation, rows),
        recipe.parameters() | data.choices.parameters(),
        target=recipe.target,
        stored_profiles=profiles_of(schema, whole, rows),
        rows_per_group=whole.independent_rows / rows,
    )


def _named(
    settings: Backend, recipe: Recipe, validation: Validation, rng: np.random.Generator
) -> tuple[Sample, Validation, Candidate]:
    sample = validation.sample
    scaler = Scaler.fit(recipe.scale or "standard", sample.points, sample.counts, sample.numeric)
    settings = settings.learned(sample.moved(scaler.apply(sample.points)), rng)
    metrics = learn_metrics(validation.scaled(scaler), Gaussian(), rng) if settings.wants_metric else None
    if recipe.max_points and len(sample) > recipe.max_points:
        whitening = metrics.mean.whitening(sample) if metrics else np.ones(len(owners(sample.levels)))
        sample, validation = condense(validation, recipe.max_points, scaler, whitening, np.arange(sample.width))
        asked, settings = settings, settings.without_rules()
        if settings.describe() != asked.describe():
            notices.note("a bandwidth rule does not hold for representatives, so the bandwidth is chosen by cv.")
    scaled = validation.scaled(scaler)
    result = tune_with_metrics(settings, metrics, scaled) if metrics else tune(settings, scaled)
    if isinstance(settings, Histogram):
        _note_empty_cells(settings, result[0], scaled.thinned(MOST_QUERIES))
    return sample, validation, Candidate("naive " * recipe.naive + recipe.backend, scaler, *result)


def _note_empty_cells(asked: Histogram, tuned: Backend, validation: Validation) -> None:
    """Tuning escapes empty cells by making them huge, so they are counted at Scott's width too."""
    rows = validation.rows[validation.rows >= 0]
    tried = [tuned, Histogram("scott")] if asked.bandwidth == "cv" else [tuned]
    share = max(cast(Grid, settings.fit(validation.sample)).share_in_empty_cells(rows) for settings in tried)
    if share > 0.5:
        notices.note(
            f"at a useful width, {share:.0%} of held-out rows fall in empty cells of this histogram. "
            f"{option('bandwidth', 'learned')} fits the cells to the data."
        )


def _resolved(member: Member, classes: list[str]) -> Member:
    """The member with rules such as "scott" turned into numbers, so that its answers can never change."""
    for remark, labels in member.density.remarks().items():
        if labels:
            notices.note(
                f"in {counted(len(labels), 'class', 'classes')} {remark}: {listed(classes[c] for c in labels)}."
            )
    return replace(member, settings=member.density.settings)


def _novelty(schema: Schema, whole: Sample, sample: Sample, validation: Validation, rows: float) -> Novelty:
    scaler = Scaler.fit("clipped", whole.points, whole.counts, whole.numeric)
    seen = schema.stationary
    bandwidth = rule_factor("scott", len(sample), len(seen))
    scores: Floats = np.zeros(len(validation))
    if len(seen):
        scores = validation.scaled(scaler).columns(seen).leave_one_out(partial(Similarity, bandwidth=bandwidth))[:, 0]
    closed = np.flatnonzero([isinstance(column, Categories) and not column.rare for column in schema.features])
    order = scores.argsort(kind="stable")
    return Novelty(
        sample, scaler, bandwidth, closed, scores[order], validation.counts[order], seen, fit_fences(whole, seen, rows)
    )
