"""The blend for rows from after the training period.

Random folds reward a member for remembering particular days. So these members are tuned on whole stretches of time held
out, and most of them see only what lasts. Their powers are fitted to those stretches together with folds that train on
the past alone, and only the second kind is kept as the held-out scores.
"""

import sys
from dataclasses import replace

import numpy as np

from kdeclf.columns.dataset import Dataset, filled
from kdeclf.columns.schema import Schema
from kdeclf.densities.known_cells import KnownCells
from kdeclf.densities.sample import Sample
from kdeclf.model.blend import Blend, Holdout, Member
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.hashing import hash_rows
from kdeclf.numerics.probability import bayes
from kdeclf.numerics.threads import map_pieces
from kdeclf.training.assemble import Rows
from kdeclf.training.blending import Candidate, blend
from kdeclf.training.encoding import encode_mapped, encode_with
from kdeclf.training.plans import LATER, Plan
from kdeclf.training.search import Search
from kdeclf.training.splitting.forward import AcrossTime, fair_share, forward_folds, in_time, stretch_of
from kdeclf.training.splitting.splitters import Fold

MOST_ROWS = 15_000
MOST_TESTED = 3000
"""In each forward fold."""


def later_blend(data: Dataset, schema: Schema, whole: Sample, seed: int) -> Blend:
    rng, plan = np.random.default_rng([seed, 1]), Plan(LATER, blend, False, sys.maxsize, sys.maxsize)
    data = in_time(data, schema)
    data = data.reweighted(share := fair_share(data, schema, data.counts, MOST_ROWS))
    rows = Rows.of(data, encode_with(schema, data, seed, True)[1], rng)
    candidates = Search(plan, schema, rows, rng, seed).candidates()
    folds = forward_folds(data, schema, rows.whole)
    tests = map_pieces(lambda fold: _Test(data, schema, fold, candidates, seed), folds)
    found = _blended(data, rows, candidates, tests)

    def on_all_rows(member: Member) -> Member:
        return replace(member, settings=member.settings.learned(member.view_of(whole), np.random.default_rng(seed)))

    holdout = replace(found.holdout, rows=np.flatnonzero(share)[found.holdout.rows])
    return replace(found, members=tuple(map_pieces(on_all_rows, found.members)), holdout=holdout)


class _Test:
    """Each candidate refitted on a fold's past, and its scores for the rows that follow."""

    def __init__(self, data: Dataset, schema: Schema, fold: Fold, candidates: list[Candidate], seed: int) -> None:
        weights = fair_share(data, schema, fold.tested, min(MOST_TESTED, 500_000 // len(data.classes)))
        schema, past = encode_with(schema, trained := data.reweighted(fold.trained), seed, True)
        schema, past = encode_mapped(schema, trained, past, seed)
        matrix = filled(schema.encode(data.batch.take(weights > 0)), weights[weights > 0], schema.levels)
        order = np.lexsort([hash_rows(matrix), data.labels[weights > 0]])
        matrix, self.rows = matrix[order], np.flatnonzero(weights)[order]
        matrix[:, schema.clocks] = matrix[:, schema.clocks].clip(max=past.points[:, schema.clocks].max(axis=0))
        self.priors, self.counts = past.priors, weights[self.rows] / weights[self.rows].mean()
        self.scores: dict[str, Floats] = {}
        for member in (candidate.member for candidate in candidates):
            seen = member.view_of(past.in_single_precision())
            self.scores[member.name] = KnownCells(member.settings.for_folds(seen).fit(seen)).at(member.view(matrix))[1]


def _blended(data: Dataset, rows: Rows, candidates: list[Candidate], tests: list[_Test]) -> Blend:
    tested: Ints = np.concatenate([np.empty(0, int), *(test.rows for test in tests)])
    labels, counts = data.labels[tested], np.concatenate([[], *(test.counts for test in tests)])
    both = [
        replace(each, scores=np.vstack([each.scores, *(test.scores[each.member.name] for test in tests)]))
        for each in candidates
    ]
    found = blend(both, AcrossTime.joining(rows.validation, tested, labels, counts, stretch_of(data, tested)))
    if not tests:
        return found
    posteriors = [bayes(found.log_ratio(test.scores, test.priors), test.priors) for test in tests]
    return replace(
        found, holdout=Holdout(np.vstack(posteriors), labels, counts, optimistic=True, forward=True, rows=tested)
    )
