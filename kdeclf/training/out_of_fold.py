"""The stage that scores every member on rows that it has not seen, under each split."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kdeclf.densities.known_cells import KnownCells
from kdeclf.densities.sample import Sample
from kdeclf.model.blend import Member
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.hashing import hash_rows
from kdeclf.numerics.threads import map_pieces, started
from kdeclf.rows.split import Fold, Split
from kdeclf.training.blending import Candidate
from kdeclf.training.condense import Condensing, condense
from kdeclf.training.encoding import Encoding
from kdeclf.training.questions import Question
from kdeclf.training.search import Search
from kdeclf.training.splits import MOST_TESTED
from kdeclf.training.validation import MOST_HELD_OUT, Validation

MOST_HELD_SCORES = 1_000_000
"""Held-out rows x classes."""


@dataclass(frozen=True)
class ForwardScores:
    """A forward fold's rows, and their log densities under each member as refitted on the past."""

    rows: Ints
    counts: Floats
    priors: Floats
    """Those of the past."""
    scores: dict[str, Floats]


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """The members under one split, with their scores of the rows that it held out."""

    split: Split
    whole: Sample
    sample: Sample
    """What the members were tuned on: the whole, or its representatives."""
    condensing: Condensing | None
    validation: Validation
    candidates: list[Candidate]
    forward: tuple[ForwardScores, ...] = ()


def score_members(question: Question, splits: list[Split], encoding: Encoding) -> list[OutOfFold]:
    """The members' held-out scores under each split."""
    first, *others = splits
    score = partial(_under_split, question, encoding)
    if question.lineup.textbook:
        # One set of settings serves every kind of row, so the other splits only measure those of the first.
        leader = score(first)
        return [leader, *(score(split, leader) for split in others)]
    waiting = [started(partial(score, split)) for split in others]
    return [score(first), *(result() for result in waiting)]


def _under_split(question: Question, encoding: Encoding, split: Split, leader: OutOfFold | None = None) -> OutOfFold:
    if leader is None:
        scored = _tuned(question, encoding, split)
    elif split.units is leader.split.units:
        scored = replace(leader, split=split)
    else:
        scored = _measured(question, encoding, split, leader)
    members = [candidate.member for candidate in scored.candidates]
    forward = map_pieces(partial(_forward, encoding, members, scored.condensing, question.seed[0]), split.forward)
    return replace(scored, forward=tuple(forward))


def _tuned(question: Question, encoding: Encoding, split: Split) -> OutOfFold:
    lineup = question.lineup
    whole = _dealt(question, encoding, split)
    if split.share is None:
        rng = np.random.default_rng(question.seed)
        validation = _validation(whole, rng, len(whole) > lineup.condense_above)
    else:
        lineup = replace(lineup, members=lineup.later)
        rng = np.random.default_rng([*question.seed, 1])
        validation = _validation(whole, rng).thinned(MOST_TESTED)
    search = Search(lineup, encoding, validation, rng)
    return OutOfFold(split, whole, search.sample, search.condensing, search.validation, search.candidates())


def _measured(question: Question, encoding: Encoding, split: Split, leader: OutOfFold) -> OutOfFold:
    """The leader's one member, scored under another split."""
    whole = _dealt(question, encoding, split)
    validation = _validation(whole, np.random.default_rng(question.seed))
    member = leader.candidates[0].member
    seen = validation.scaled(member.scaler)
    scores = seen.refitted(member.settings.for_folds(seen.sample).fit)
    return OutOfFold(split, whole, whole, leader.condensing, validation, [Candidate(member, scores)])


def _dealt(question: Question, encoding: Encoding, split: Split) -> Sample:
    """The sample with each row in its unit of this split."""
    if split.share is not None:
        return encoding.part(split.share, split)[1]
    if split.units is encoding.split.units:
        return question.sample
    units = split.units[question.sample.origins]
    return replace(question.sample, groups=units if split.whole else None, folds=units)


def _validation(whole: Sample, rng: np.random.Generator, condensed: bool = False) -> Validation:
    # Against a few representatives, a very long table can afford more queries to choose its members by.
    most = int(np.clip(condensed * len(whole) / 20, MOST_HELD_OUT, 4 * MOST_HELD_OUT))
    return Validation.of(whole, rng, min(most, MOST_HELD_SCORES // len(whole.classes)))


def _forward(
    encoding: Encoding, members: list[Member], condensing: Condensing | None, seed: int, fold: Fold
) -> ForwardScores:
    assert fold.past
    vectors = encoding.maps.of_rows(fold.trained) if encoding.maps else None
    plain, past = encoding.part(fold.trained, fold.past, vectors)
    rows = np.flatnonzero(fold.tested)
    matrix = encoding.as_scored(plain, rows, vectors)
    order = np.lexsort([hash_rows(matrix), encoding.rows.labels[rows]])
    clocks = encoding.schema.clocks
    matrix[:, clocks] = matrix[:, clocks].clip(max=past.points[:, clocks].max(axis=0))
    # A shared model is tested as it will be: on centres that each rest on enough rows.
    centres = condense(Validation.of(past), condensing)[0] if condensing and past.support is not None else past
    scores = {}
    for member in members:
        seen = member.view_of(centres.in_single_precision())
        settings = member.settings.for_folds(seen)
        if centres is not past:
            settings = settings.learned(member.view_of(past), np.random.default_rng(seed))
        scores[member.name] = KnownCells(settings.fit(seen)).at(member.view(matrix[order]))[1]
    counts = fold.tested[rows[order]] / fold.tested[rows].mean()
    return ForwardScores(rows[order], counts, past.priors, scores)
