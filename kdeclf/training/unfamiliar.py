"""The blend for rows from after the training period.

Random folds reward a member for remembering particular days. So these members are tuned on whole stretches of time held
out, and most of them see only what lasts. Their powers are fitted to those stretches together with folds that train on
the past alone, and only the second kind is kept as the held-out scores.
"""

from dataclasses import dataclass, replace

import numpy as np

from kdeclf.columns.arrival import FEWEST_TIMES
from kdeclf.columns.dataset import Dataset
from kdeclf.densities.known_cells import KnownCells
from kdeclf.model.blend import Blend, Holdout, Member, Scheme
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.hashing import hash_rows
from kdeclf.numerics.probability import bayes, reweight
from kdeclf.numerics.threads import map_pieces
from kdeclf.training.assemble import Rows
from kdeclf.training.blending import blend
from kdeclf.training.encoding import Encoding
from kdeclf.training.members.later import RECENT_CELLS
from kdeclf.training.members.lineup import Lineup
from kdeclf.training.plan.folds import fitting_units
from kdeclf.training.plan.forward import Fold, fair_share, forward_folds, shows_the_future, with_late_classes_spread
from kdeclf.training.plan.units import STRETCHES, stretches
from kdeclf.training.search import Search

FOLDS = 2
MOST_ROWS = 15_000
MOST_TESTED = 3000
"""In each forward fold, and in the stretches together."""
NO_OFFSETS = 1e4
"""A penalty. The classes' shares in one stretch say nothing of those in the next."""


@dataclass(frozen=True)
class _Test:
    """A forward fold's rows, and their log densities under each member as refitted on the past."""

    rows: Ints
    counts: Floats
    priors: Floats
    scores: dict[str, Floats]


def later_blend(encoding: Encoding, lineup: Lineup, seed: int) -> Blend:
    rng, data = np.random.default_rng([seed, 1]), with_late_classes_spread(encoding.data)
    part = data.reweighted(share := fair_share(data, data.counts, MOST_ROWS))
    timed = len(np.unique(np.asarray(data.structure.times))) >= FEWEST_TIMES or bool(data.choices.time)
    rows = Rows.of(part, encoding.part(share, fitting_units(part, seed, timed))[1], rng)
    rows = replace(rows, validation=rows.validation.thinned(MOST_TESTED))
    search = Search(replace(lineup, members=lineup.later), encoding, rows, rng)
    candidates, queries = search.candidates(), search.rows.validation
    tests = _forward_tests(encoding, data, share, [each.member for each in candidates], seed, search)
    if not tests:
        # Only a forward fold can show that the latest habits last.
        candidates = [each for each in candidates if each.member.name != RECENT_CELLS.name]
    tested, stretch = _joined(tests), stretches(data, np.asarray(data.structure.times), STRETCHES)
    both = replace(
        queries,
        points=np.empty((len(queries) + len(tested), 0)),
        labels=np.append(queries.labels, data.labels[tested]),
        counts=np.concatenate([queries.counts, *(test.counts for test in tests)]),
        rows=np.append(queries.rows, -np.ones_like(tested)),
        fold_ids=np.append(queries.fold_ids, stretch[tested]),
        origins=np.append(queries.origins, tested),
        offset_penalty=NO_OFFSETS,
    )
    scores = (np.vstack([each.scores, *(test.scores[each.member.name] for test in tests)]) for each in candidates)
    found = blend([replace(each, scores=own) for each, own in zip(candidates, scores, strict=True)], both)
    ends, held = np.cumsum([len(queries), *(len(test.rows) for test in tests)]), found.holdout
    parts = zip(np.split(held.log_posterior, ends)[1:], tests, strict=False)
    forward = _holdout(data, tests, [reweight(own, both.sample.priors, test.priors) for own, test in parts])
    scheme = Scheme.STRETCHES if data.structure.groups is None else Scheme.GROUPS

    def on_all_rows(member: Member) -> Member:
        seen = member.view_of(encoding.sample)
        return replace(member, settings=member.settings.learned(seen, np.random.default_rng(seed)))

    members = tuple(map_pieces(on_all_rows, found.members))
    return replace(found, members=members, holdout=forward or replace(held, scheme=scheme))


def forward_holdout(encoding: Encoding, found: Blend, seed: int, search: Search) -> Holdout | None:
    """Of a blend that was chosen in some other way. None if the period is too short to tell."""
    data = with_late_classes_spread(encoding.data)
    tests = _forward_tests(encoding, data, fair_share(data, data.counts, MOST_ROWS), list(found.members), seed, search)
    return _holdout(data, tests, [bayes(found.log_ratio(test.scores, test.priors), test.priors) for test in tests])


def _joined(tests: list[_Test]) -> Ints:
    return np.concatenate([np.empty(0, int), *(test.rows for test in tests)])


def _holdout(data: Dataset, tests: list[_Test], posteriors: list[Floats]) -> Holdout | None:
    if not tests:
        return None
    rows, counts = _joined(tests), np.concatenate([test.counts for test in tests])
    return Holdout(np.vstack(posteriors), data.labels[rows], counts, Scheme.FORWARD, rows=rows)


def _forward_tests(
    encoding: Encoding, data: Dataset, share: Floats, members: list[Member], seed: int, search: Search
) -> list[_Test]:
    def tested(fold: Fold) -> _Test:
        trained, clocks = share * (fold.trained > 0), encoding.schema.clocks
        weights = fair_share(data, share * (fold.tested > 0), min(MOST_TESTED, 500_000 // len(data.classes)))
        vectors, rows = encoding.maps.of_rows(trained) if encoding.maps else None, np.flatnonzero(weights)
        plain, past = encoding.part(trained, fitting_units(data.reweighted(trained), seed, timed=True), vectors)
        matrix = encoding.scored(plain, rows, vectors)
        order, scores = np.lexsort([hash_rows(matrix), data.labels[rows]]), {}
        matrix[:, clocks] = matrix[:, clocks].clip(max=past.points[:, clocks].max(axis=0))
        centres = past if past.support is None else search.centres_of(past)
        for member in members:
            seen, settings = member.view_of(centres.in_single_precision()), member.settings
            settings = settings.for_folds(seen)
            if centres is not past:
                settings = settings.learned(member.view_of(past), np.random.default_rng(seed))
            scores[member.name] = KnownCells(settings.fit(seen)).at(member.view(matrix[order]))[1]
        return _Test(rows[order], weights[rows[order]] / weights[rows].mean(), past.priors, scores)

    folds = forward_folds(data, FOLDS)
    usable = [
        fold for fold in folds if (share * fold.tested).any() and np.bincount(data.labels, share * fold.trained).all()
    ]
    return map_pieces(tested, usable if shows_the_future(data, folds) else [])
