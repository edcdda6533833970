"""This stage gives each blend its final state: densities of all the rows, and what held-out rows said of it."""

from dataclasses import dataclass, replace

import numpy as np

from kdeclf.columns.tokens import TokenFeature
from kdeclf.densities.sample import Sample
from kdeclf.infer.finding import Finding
from kdeclf.messages import notices
from kdeclf.messages.wording import counted, listed
from kdeclf.model.blend import Blend, Holdout, Member
from kdeclf.model.head import Head
from kdeclf.model.priors import parse_priors
from kdeclf.model.router import Router
from kdeclf.numerics.threads import Map, map_pieces
from kdeclf.options.fitting import FitOptions
from kdeclf.rows.rows import Rows
from kdeclf.rows.split import RowKind
from kdeclf.training.encoding import Encoding
from kdeclf.training.lasting import with_lasting
from kdeclf.training.long_tables import Totals
from kdeclf.training.out_of_fold import OutOfFold
from kdeclf.training.questions import Question
from kdeclf.training.routing import fit_router
from kdeclf.training.table import TrainingTable
from kdeclf.training.validation import Validation


@dataclass(frozen=True, eq=False)
class FittedHead:
    """This holds a head, with what the rest of the model takes from its fit."""

    head: Head
    router: Router
    basis: OutOfFold | None
    """This holds the sample that the model keeps. Of several heads, only one has it."""
    cautious: Validation | None
    """Novelty is judged by these held-out rows, which are strangers if the rows come in units.

    Only the head with the `basis` has them.
    """
    totals: Totals | None
    """If the table was too long to hold, this is what all its rows added up to."""
    findings: tuple[Finding, ...]


def fit_final_state(
    table: TrainingTable,
    encoding: Encoding,
    question: Question,
    scored: list[OutOfFold],
    joined: list[Blend],
    options: FitOptions,
    workers: Map,
) -> FittedHead:
    """Return the fitted head of the `joined` blends, of which there is one for each of the `scored` splits."""
    rows = question.rows
    by_kind = {each.split.kind: each for each in scored}
    blends = dict(zip(by_kind, joined, strict=True))
    basis = scored[0]
    cautious = by_kind.get(RowKind.STRANGER, basis) if rows.groups is not None else basis
    splits = [each.split for each in scored]
    router = Router() if question.tagged is not None else fit_router(rows, encoding, splits, table.named.promised)
    router = replace(router, horizon=table.horizon)
    if (later := by_kind.get(RowKind.LATER)) and later.split.share is not None and not encoding.schema.histories:
        lasting, blend = with_lasting(joined[0], blends[RowKind.LATER], later, encoding, options.seed)
        router = replace(router, lasting=lasting)
        blends[RowKind.LATER] = _on_all_rows(blend, cautious.whole, options.seed)
    blends = {kind: _for_the_whole_table(blend, rows, basis.whole) for kind, blend in blends.items()}

    samples = {kind: _made_of(kind, by_kind, cautious, encoding).sample for kind in blends}
    totals = None
    if table.remainder:
        totals, blends = table.remainder.counted(encoding.schema, rows.classes, basis.sample, blends, workers)
        samples = {kind: totals.in_proportion(sample) for kind, sample in samples.items()}
        basis = replace(basis, sample=samples[basis.split.kind])
    if question.lineup.textbook:
        blends = _with_one_density(blends, basis.sample, rows.classes if question.tagged is None else None)
    else:
        blends = {kind: blend.fitted_to(samples[kind].in_single_precision()) for kind, blend in blends.items()}

    priors = parse_priors(options.priors, rows.classes, basis.sample.priors)
    head = Head(rows.classes, priors, blends, question.tagged if basis.sample is basis.whole else None)
    finding_by_column = {finding.column: finding for each in scored for finding in each.findings}
    findings = tuple(finding_by_column.values())
    if rows.classes != encoding.rows.classes:
        return FittedHead(head, router, None, None, totals, findings)
    condensed_apart = basis.condensing and cautious.sample is cautious.whole
    return FittedHead(head, router, basis, (basis if condensed_apart else cautious).validation, totals, findings)


def _made_of(kind: RowKind, scored: dict[RowKind, OutOfFold], cautious: OutOfFold, encoding: Encoding) -> OutOfFold:
    """Return the scored split whose rows, or their representatives, this kind of row's densities are made of.

    It is the first, unless the kind's members were tuned on other representatives, on words counted otherwise, or on
    histories.
    """
    if scored[kind].split.histories is not None:
        return scored[kind]
    first = next(iter(scored.values()))
    tuned = cautious if kind == RowKind.LATER else scored[kind]
    counted = [each for each in encoding.schema.of_kind(TokenFeature) if each.name != encoding.schema.roles.key]
    return tuned if encoding.auto and (counted or tuned.condensing) else first


def _on_all_rows(blend: Blend, sample: Sample, seed: int) -> Blend:
    """Return a blend that was chosen on a share of the rows, with its members learned again from every row."""

    def learned(member: Member) -> Member:
        seen = member.view_of(sample)
        return replace(member, settings=member.settings.learned(seen, np.random.default_rng(seed)))

    return replace(blend, members=tuple(map_pieces(learned, blend.members)))


def _for_the_whole_table(blend: Blend, rows: Rows, whole: Sample) -> Blend:
    """Return the blend with held-out scores that stand for the whole table.

    Rows that `suggest` picked on purpose are no fair test, so they get almost no weight. A class of one row cannot be
    held out, and its share of the table stands for the classes not yet met.
    """
    held = blend.holdout
    fair = np.ones(len(rows))
    if rows.chosen is not None and held.rows is not None and not rows.chosen[held.rows].all():
        # It is not zero, so that a class with no other rows still has thresholds.
        fair = np.where(rows.chosen, 1e-6, 1)
        held = replace(held, counts=held.counts * fair[held.rows])
    lone = (whole.totals[whole.labels] <= whole.held * (1 + 1e-9)) & ~np.isin(whole.labels, held.labels)
    unscored = np.average(lone, weights=whole.counts * fair[whole.origins])
    return replace(blend, holdout=replace(held, unscored=float(unscored), design_effect=_design_effect(held, rows)))


def _design_effect(held: Holdout, rows: Rows) -> float:
    """Return how many times the variance of the accuracy grows when each unit's errors are taken together."""
    if rows.groups is None or held.rows is None or not len(held.rows):
        return 1.0
    right = held.log_posterior.argmax(axis=1) == held.labels
    deviations = held.counts * (right - np.average(right, weights=held.counts))
    keys = rows.groups[held.rows]
    totals = np.bincount(np.unique(keys, return_inverse=True)[1], deviations * (keys != 0))
    together = totals @ totals + np.square(deviations[keys == 0]).sum()
    return max(1.0, float(together / max(deviations @ deviations, 1e-300)))


def _with_one_density(blends: dict[RowKind, Blend], sample: Sample, classes: list[str] | None) -> dict[RowKind, Blend]:
    """Return a named backend's blends with one fitted density, since they differ only in calibration.

    If `classes` is given, a note names those in which the density had to be mended.
    """
    density = next(iter(blends.values())).members[0].fit(sample)
    for remark, labels in density.remarks().items():
        if labels and classes:
            names = listed(classes[label] for label in labels)
            notices.note(f"in {counted(len(labels), 'class', 'classes')} {remark}: {names}.")
    return {
        kind: replace(blend, members=(blend.members[0].with_state_of(density),), sample=sample)
        for kind, blend in blends.items()
    }
