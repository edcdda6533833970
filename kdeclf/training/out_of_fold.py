"""This stage scores every member on rows that it has not seen, under each split."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kdeclf.columns.tokens import TokenFeature
from kdeclf.densities.sample import Sample
from kdeclf.infer.finding import Finding
from kdeclf.infer.later_columns import find_later_columns
from kdeclf.numerics.threads import map_pieces, started
from kdeclf.rows.split import RowKind, Split, Units
from kdeclf.training.blending import Candidate
from kdeclf.training.condense import Condensing
from kdeclf.training.encoding import Encoding
from kdeclf.training.forward import ForwardFold, ForwardScores, encoded_forward, score_forward
from kdeclf.training.members.lineup import for_copies, for_later_rows, for_strangers
from kdeclf.training.members.one_way import one_way_lineup
from kdeclf.training.members.telltales import Leak, find_leaks_of_codes, kept_apart
from kdeclf.training.questions import Question
from kdeclf.training.search import Search
from kdeclf.training.splits import MOST_TESTED
from kdeclf.training.validation import MOST_HELD_OUT, Validation

MOST_HELD_SCORES = 1_000_000
"""The held-out rows times the classes may be at most this."""


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """This holds the members under one split, with their scores of the rows that it held out."""

    split: Split
    whole: Sample
    sample: Sample
    """The members were tuned on this, which is the `whole` sample or its representatives."""
    condensing: Condensing | None
    validation: Validation
    candidates: list[Candidate]
    forward: tuple[ForwardScores, ...] = ()
    findings: tuple[Finding, ...] = ()


def score_members(question: Question, splits: list[Split], encoding: Encoding) -> list[OutOfFold]:
    """Return the members' held-out scores under each split."""
    first, *others = splits
    leaks = find_leaks_of_codes(encoding.schema, encoding.rows, encoding.sample)
    score = partial(_under_split, question, encoding, leaks)
    if question.lineup.textbook:
        # One set of settings serves every kind of row, so the other splits only measure those of the first.
        leader = score(first)
        return [leader, *(score(split, leader) for split in others)]
    waiting = [started(partial(score, split)) for split in others]
    return [score(first), *(result() for result in waiting)]


def _under_split(
    question: Question, encoding: Encoding, leaks: list[Leak], split: Split, leader: OutOfFold | None = None
) -> OutOfFold:
    """Return the scores under one split and its forward folds.

    A `leader` gives the settings, which are otherwise tuned.
    """
    if split.histories is not None:
        encoding = replace(encoding, histories=split.histories)
    folds = map_pieces(lambda fold: encoded_forward(encoding, fold, fold.past), split.forward)
    if leader is None:
        scored = _tuned(question, encoding, leaks, split, folds)
    elif split.units is leader.split.units:
        scored = replace(leader, split=split)
    else:
        scored = _measured(question, encoding, split, leader)
    members = [candidate.member for candidate in scored.candidates]
    forward = map_pieces(partial(score_forward, members, scored.condensing, question.seed[0]), folds)
    return replace(scored, forward=tuple(forward))


def _tuned(
    question: Question, encoding: Encoding, leaks: list[Leak], split: Split, folds: list[ForwardFold]
) -> OutOfFold:
    """Return the members that suit this split's kind of row, tuned and scored under it."""
    lineup = question.lineup
    whole = _dealt(question, encoding, split)
    findings: list[Finding] = []
    if split.share is None:
        if split is not encoding.split:
            lineup = for_strangers(lineup, encoding.schema)
        elif split.testable is not None and encoding.schema.roles.units == Units.COPIES:
            lineup = for_copies(lineup)
        rng = np.random.default_rng(question.seed)
        validation = _validation(whole, split, rng, len(whole) > lineup.condense_above)
    else:
        seen, findings = find_later_columns(encoding.schema, [fold.numbers for fold in folds])
        lineup = for_later_rows(lineup, encoding.schema, seen)
        rng = np.random.default_rng([*question.seed, 1])
        validation = _validation(whole, split, rng).thinned(MOST_TESTED)
    if question.directions is not None:
        lineup = one_way_lineup(lineup, encoding.schema, question.directions)
    else:
        lineup = kept_apart(lineup, leaks, encoding.schema)
    search = Search(lineup, replace(encoding, maps=encoding.maps_for(split)), validation, rng)
    candidates = search.candidates()
    return OutOfFold(split, whole, search.sample, search.condensing, search.validation, candidates, (), tuple(findings))


def _measured(question: Question, encoding: Encoding, split: Split, leader: OutOfFold) -> OutOfFold:
    """Return the leader's one member, scored under another split without being tuned again."""
    whole = _dealt(question, encoding, split)
    validation = _validation(whole, split, np.random.default_rng(question.seed))
    member = leader.candidates[0].member
    seen = validation.scaled(member.scaler)
    if split.kind != RowKind.FAMILIAR:
        seen.points[:, encoding.schema.key_places] = np.nan
    scores = seen.refitted(member.settings.for_folds(seen.sample).fit)
    return OutOfFold(split, whole, whole, leader.condensing, validation, [Candidate(member, scores)])


def _dealt(question: Question, encoding: Encoding, split: Split) -> Sample:
    """Return the sample with each row in its unit of this split, and with its words counted without that unit."""
    if split.units is encoding.split.units and split.histories is None:
        return question.sample
    if split.share is not None or encoding.schema.of_kind(TokenFeature):
        return encoding.part(split.counts if split.share is None else split.share, split)[1]
    units = split.units[question.sample.origins]
    return replace(question.sample, groups=units if split.whole else None, folds=units)


def _validation(whole: Sample, split: Split, rng: np.random.Generator, condensed: bool = False) -> Validation:
    # Against a few representatives, a very long table can afford more queries to choose its members by.
    most = int(np.clip(condensed * len(whole) / 20, MOST_HELD_OUT, 4 * MOST_HELD_OUT))
    testable = None if split.testable is None else split.testable[whole.origins]
    return Validation.of(whole, rng, min(most, MOST_HELD_SCORES // len(whole.classes)), testable)
