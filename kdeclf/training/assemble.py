"""The second step of fitting: from settings and rows to a model. It counts and measures, and searches for nothing."""

from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Self

import numpy as np

from kdeclf.columns.cases import Cases
from kdeclf.columns.dataset import Dataset
from kdeclf.columns.schema import Schema
from kdeclf.densities.bandwidth import rule_factor
from kdeclf.densities.sample import Sample
from kdeclf.densities.similarity import Similarity
from kdeclf.drift.profiles import profiles_of
from kdeclf.messages import notices
from kdeclf.messages.wording import counted, listed, option
from kdeclf.model.blend import Member
from kdeclf.model.model import Model, Settings
from kdeclf.model.novelty import Novelty
from kdeclf.model.priors import parse_priors
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.scaling import Scaler
from kdeclf.training.condense import Condensing, condense
from kdeclf.training.fences import fit_fences
from kdeclf.training.plan.validation import MOST_HELD_OUT, Validation
from kdeclf.training.thinning import thinned

MOST_HELD_SCORES = 1_000_000


@dataclass(frozen=True)
class Rows:
    """Training rows in a schema's coordinates."""

    data: Dataset
    whole: Sample
    sample: Sample
    """What the model keeps: the whole, or its representatives."""
    validation: Validation
    independent: float

    @classmethod
    def of(cls, data: Dataset, whole: Sample, rng: np.random.Generator, condensed: bool = False) -> Self:
        """Against a few representatives, a very long table can afford more queries to choose its members by."""
        most = int(np.clip(condensed * len(whole) / 20, MOST_HELD_OUT, 4 * MOST_HELD_OUT))
        validation = Validation.of(whole, rng, min(most, MOST_HELD_SCORES // len(data.classes)))
        return cls(data, whole, whole, validation, _independent_rows(data, whole))

    def condensed(self, how: Condensing) -> Self:
        if len(self.whole) <= how.most and self.whole.support is None:
            return self
        sample, validation = condense(self.validation, how)
        return replace(self, sample=sample, validation=validation)


def _independent_rows(data: Dataset, sample: Sample) -> float:
    """A group counts as one row, as do copies."""
    groups, alike = data.structure.groups, data.structure.alike
    if sample.groups is None or (keys := alike if groups is None else groups) is None:
        return sample.independent_rows
    return min(sample.independent_rows, float(len(np.unique(keys)) + np.count_nonzero(keys == 0)))


def assemble(settings: Settings, rows: Rows, thin: bool = True) -> Model:
    whole, sample, blend = rows.whole, rows.sample, settings.blend
    if settings.textbook:
        member = resolved(blend.members[0], sample, settings.classes)
        unfamiliar = settings.unfamiliar
        if unfamiliar:
            unfamiliar = replace(unfamiliar, members=(replace(unfamiliar.members[0], settings=member.settings),))
        settings = replace(settings, blend=replace(blend, members=(member,)), unfamiliar=unfamiliar)
    if len(sample) < len(whole) and whole.support is None:
        notices.note(
            f"condensed {len(whole):,} distinct rows to {len(sample):,} weighted representatives. "
            f"{option('max_points')} sets their number."
        )
    return Model(
        **{each.name: getattr(settings, each.name) for each in fields(Settings)},
        priors=parse_priors(settings.parameters["priors"], settings.classes, sample.priors),
        sample=sample,
        condensed=sample is not whole,
        novelty=_novelty(settings.schema, rows),
        profiles=profiles_of(settings.schema, whole, rows.independent),
        cases=None if whole.support is not None else _cases(settings.schema, rows, thin),
        rows_per_group=whole.independent_rows / rows.independent,
    )


def _cases(schema: Schema, rows: Rows, thin: bool) -> Cases:
    cases = Cases.of(rows.data, schema)
    return thinned(cases) if thin and rows.sample is not rows.whole else cases


def resolved(member: Member, sample: Sample, classes: list[str]) -> Member:
    """The member with rules such as "scott" turned into numbers, so that its answers can never change."""
    density = member.settings.fit(member.view_of(sample))
    for remark, labels in density.remarks().items():
        if labels:
            names = listed(classes[label] for label in labels)
            notices.note(f"in {counted(len(labels), 'class', 'classes')} {remark}: {names}.")
    return replace(member, settings=density.settings)


def _novelty(schema: Schema, rows: Rows) -> Novelty:
    whole, validation, seen = rows.whole, rows.validation, schema.stationary
    scaler = Scaler.fit("clipped", whole.points, whole.counts, schema.scalable)
    bandwidth = rule_factor("scott", len(rows.sample), len(seen))
    scores: Floats = np.zeros(len(validation))
    if len(seen):
        queries = validation.scaled(scaler).columns(seen).in_single_precision()
        scores = queries.leave_one_out(partial(Similarity, bandwidth=bandwidth))[:, 0]
    closed = np.flatnonzero([column.closed for column in schema.features])
    order, fences = scores.argsort(kind="stable"), fit_fences(whole, seen, rows.independent)
    return Novelty(rows.sample, scaler, bandwidth, closed, scores[order], validation.counts[order], seen, fences)
