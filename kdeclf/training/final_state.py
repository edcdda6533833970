"""The stage that gives each blend its final state: densities of all the rows, and what held-out rows said of it."""

from dataclasses import dataclass, replace

import numpy as np

from kdeclf.densities.sample import Sample
from kdeclf.messages import notices
from kdeclf.messages.wording import counted, listed
from kdeclf.model.blend import Blend, Member, in_working_precision
from kdeclf.model.head import Head
from kdeclf.model.priors import parse_priors
from kdeclf.model.router import Router
from kdeclf.numerics.threads import Map, map_pieces
from kdeclf.options.fitting import FitOptions
from kdeclf.rows.rows import Rows
from kdeclf.rows.split import RowKind
from kdeclf.training.encoding import Encoding
from kdeclf.training.long_tables import Totals
from kdeclf.training.out_of_fold import OutOfFold
from kdeclf.training.precedents import with_router
from kdeclf.training.questions import Question
from kdeclf.training.table import TrainingTable


@dataclass(frozen=True, eq=False)
class FittedHead:
    """A head, with what the rest of the model takes from its fit."""

    head: Head
    router: Router
    basis: OutOfFold | None
    """The rows that the model keeps and judges novelty by. Of several heads, only one has them."""
    totals: Totals | None
    """What the rows of a long table added up to."""


def fit_final_state(
    table: TrainingTable,
    encoding: Encoding,
    question: Question,
    scored: list[OutOfFold],
    joined: list[Blend],
    options: FitOptions,
    workers: Map,
) -> FittedHead:
    """The head whose blends are `joined`, one for each of the `scored` splits."""
    rows = question.rows
    basis = _basis(scored, encoding)
    blends = {}
    for each, blend in zip(scored, joined, strict=True):
        blends[each.split.kind] = blend if each.split.share is None else _on_all_rows(blend, encoding, options.seed)
    router = Router()
    if question.tagged is None:
        router, blends = with_router(rows, encoding, blends, basis.sample is not basis.whole, options.seed)
    blends = {kind: _for_the_whole_table(blend, rows, basis.whole) for kind, blend in blends.items()}
    totals = None
    if table.remainder:
        totals, blends = table.remainder.counted(encoding.schema, rows.classes, basis.sample, blends, workers)
        basis = replace(basis, sample=totals.in_proportion(basis.sample))
    sample = in_working_precision(basis.sample, question.lineup.textbook)
    if question.lineup.textbook:
        blends = _with_one_density(blends, sample, rows.classes if question.tagged is None else None)
    else:
        blends = {kind: blend.fitted_to(sample) for kind, blend in blends.items()}
    priors = parse_priors(options.priors, rows.classes, sample.priors)
    head = Head(rows.classes, priors, blends, question.tagged if basis.sample is basis.whole else None)
    return FittedHead(head, router, basis if rows.classes == encoding.rows.classes else None, totals)


def _basis(scored: list[OutOfFold], encoding: Encoding) -> OutOfFold:
    """The split whose rows, or their representatives, the head's densities are made of."""
    first = scored[0]
    if not encoding.auto and first.sample is not first.whole:
        return first
    return next(each for each in scored if each.split.units is encoding.split.units)


def _on_all_rows(blend: Blend, encoding: Encoding, seed: int) -> Blend:
    """A blend that was chosen on a share of the rows, with whatever its members learn from every row."""

    def learned(member: Member) -> Member:
        seen = member.view_of(encoding.sample)
        return replace(member, settings=member.settings.learned(seen, np.random.default_rng(seed)))

    return replace(blend, members=tuple(map_pieces(learned, blend.members)))


def _for_the_whole_table(blend: Blend, rows: Rows, whole: Sample) -> Blend:
    """The blend with held-out scores that stand for the whole table.

    Rows that were picked on purpose are no fair test. A class of one row stands for the classes not yet met.
    """
    held = blend.holdout
    fair = np.ones(len(rows))
    if rows.chosen is not None and held.rows is not None and not rows.chosen[held.rows].all():
        # It is not zero, so that a class with no other rows still has thresholds.
        fair = np.where(rows.chosen, 1e-6, 1)
        held = replace(held, counts=held.counts * fair[held.rows])
    lone = (whole.totals[whole.labels] <= whole.held * (1 + 1e-9)) & ~np.isin(whole.labels, held.labels)
    unscored = np.average(lone, weights=whole.counts * fair[whole.origins])
    return replace(blend, holdout=replace(held, unscored=float(unscored)))


def _with_one_density(blends: dict[RowKind, Blend], sample: Sample, classes: list[str] | None) -> dict[RowKind, Blend]:
    """A named backend's blends, which differ only in calibration. Given `classes`, it notes what had to be mended."""
    density = next(iter(blends.values())).members[0].fit(sample)
    for remark, labels in density.remarks().items():
        if labels and classes:
            names = listed(classes[label] for label in labels)
            notices.note(f"in {counted(len(labels), 'class', 'classes')} {remark}: {names}.")
    return {
        kind: replace(blend, members=(blend.members[0].with_state_of(density),), sample=sample)
        for kind, blend in blends.items()
    }
