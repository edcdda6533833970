"""This file tries the members of a lineup on a set of rows.

A query is a training row that is held out and scored to judge a fit, as in `Validation`.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from kdeclf.densities.base import Backend
from kdeclf.densities.embedding import owners
from kdeclf.messages import notices
from kdeclf.model.blend import Calibration, Member
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.scaling import Scaler
from kdeclf.numerics.threads import map_ahead, map_pieces
from kdeclf.rows.split import stratified
from kdeclf.training.blending import Candidate, gets_power
from kdeclf.training.condense import Condensing, condense
from kdeclf.training.encoding import Encoding
from kdeclf.training.members.declaration import FEW_ROWS, Built, Declaration, Start, Trial
from kdeclf.training.members.lineup import Lineup
from kdeclf.training.validation import Validation

FIRST_LOOK = 800
"""A doubtful member gets this many queries to show that it is worth tuning on all of them."""
MOST_CELLS_SIDE_BY_SIDE = 5_000_000
"""On a sample of more cells than this the members learn one at a time, because each copies the rows."""


class Search:
    """This is one search for candidates: members learn from every row, the rows are condensed, and each is tuned."""

    def __init__(self, lineup: Lineup, encoding: Encoding, validation: Validation, rng: np.random.Generator) -> None:
        schema = encoding.schema
        whole = validation.sample
        pool = encoding.rows.pool
        members = [each for each in lineup.members if each.applies(schema, whole)]
        members = [each for each in members if not each.needs_pool or (pool and np.asarray(each.sees(schema)).size)]
        self._lineup = replace(lineup, members=members)
        self._schema = schema
        self._maps = encoding.maps
        needs_pool = any(each.needs_pool for each in members)
        self._pool = schema.encode(pool.columns, len(pool)) if pool and needs_pool else None
        amounts = schema.stationary.tolist()  # A date has no natural zero.
        self._scalers = {
            kind: Scaler.fit(kind, whole.points, whole.counts, schema.scalable, amounts)
            for kind in dict.fromkeys(member.scale for member in members)
        }
        self._learned = self._learn(validation, rng)
        self.condensing = self._condensing(validation) if len(whole) > lineup.condense_above else None
        self.sample, self.validation = condense(validation, self.condensing) if self.condensing else (whole, validation)

    def _views(self, validation: Validation, members: Sequence[Declaration]) -> list[Validation]:
        """Return the validation as each member sees it. Those that see alike share one, and with it its folds."""
        scaled = {scale: validation.scaled(self._scalers[scale]) for scale in {member.scale for member in members}}
        views = {}
        for scale, sees in {(member.scale, member.sees) for member in members}:
            seen = sees(self._schema)
            views[scale, sees] = scaled[scale] if seen is None else scaled[scale].columns(seen)
        return [views[member.scale, member.sees] for member in members]

    def _learn(self, validation: Validation, rng: np.random.Generator) -> dict[object, Start]:
        """Return what the members learn from every row, under each one's `_key`."""
        learners = {_key(member): member for member in self._lineup.members if callable(member.start)}
        views = self._views(validation, list(learners.values()))
        rngs = rng.spawn(len(learners)) if len(learners) > 1 else [rng]
        notices.progress("learning from every row", 0, None)
        each_of = map if validation.sample.points.size > MOST_CELLS_SIDE_BY_SIDE else map_pieces
        # A job is (a dict key of `learners`, view, rng), and that key's first item is the function that learns.
        starts = each_of(lambda job: job[0][0](*job[1:]), zip(learners, views, rngs, strict=False))
        return dict(zip(learners, starts, strict=True))

    def _condensing(self, validation: Validation) -> Condensing | None:
        """Return how to condense the rows, or None if they are few enough as they are."""
        whole = validation.sample
        if len(whole) <= self._lineup.condense_to and whole.support is None:
            return None
        first = self._lineup.members[0]
        seen = (self._lineup.condense_in or first.sees)(self._schema)
        seen = np.arange(whole.width) if seen is None else seen
        start = self._learned.get(_key(first))
        if start and start.metrics and not self._lineup.condense_in:
            whitening = start.metrics.mean.whitening(whole.columns(seen))
        else:
            whitening = np.ones(len(owners(whole.levels[seen])))
        return Condensing(self._lineup.condense_to, self._scalers[first.scale], whitening, seen)

    def _start_of(self, member: Declaration, built: dict[str, Candidate]) -> Start:
        """Return a member's start: what it learned, its declared settings, or those of the member that it follows."""
        if not isinstance(member.start, Declaration):
            return self._learned.get(_key(member)) or Start(cast(Backend, member.start))
        name = member.start.name
        leader = next(each for each in self._lineup.members if each.name == name)
        learned = self._learned.get(_key(leader))
        return Start(built[name].member.settings, learned.metrics if learned else None)

    def candidates(self) -> list[Candidate]:
        """Return each member that applies, tuned, with its held-out scores."""
        members = self._lineup.members
        candidates: dict[str, Candidate] = {}
        validation = self.validation if self._lineup.textbook else self.validation.in_single_precision()
        views = dict(zip(members, self._views(validation, members), strict=True))
        uncalibrated = Calibration(np.zeros(len(validation.sample.classes)))

        def rivals() -> list[Floats]:
            return [other.scores for other in candidates.values() if not other.replaces]

        def build(each: Declaration, queries: Validation) -> Built | None:
            start = self._start_of(each, candidates)
            wanted = self._pool if each.needs_pool else None
            pool = None if wanted is None else self._scalers[each.scale].apply(wanted)[:, each.sees(self._schema)]
            condensed = self.condensing is not None
            return each.build(Trial(each.name, queries, start, condensed, self._maps, pool, tuple(rivals())))

        def promises(each: Declaration) -> bool:
            """Return whether a doubtful member gets any power beside its rivals, on a few of the queries."""
            rows = stratified(validation.labels, FIRST_LOOK, None)[0]
            first_queries = views[each].thinned(FIRST_LOOK)
            built = build(each, first_queries)
            if not built:
                return False
            return gets_power(built[1], [scores[rows] for scores in rivals()], first_queries)

        def candidate(each: Declaration) -> Candidate | None:
            needs_first_look = each.doubtful and len(validation) > 4 * FIRST_LOOK
            if needs_first_look and not promises(each):
                return None
            built = build(each, views[each])
            if not built:
                return None
            settings, scores = built
            if each.needs_pool and not gets_power(scores, rivals(), validation):
                return None
            member = Member(each.name, self._scalers[each.scale], settings, uncalibrated, 1.0, each.sees(self._schema))
            # A short table is quick to score, and too few of its rows are held out to tell what a member is worth.
            cost = each.cost(settings, views[each].sample) if len(validation.sample) >= FEW_ROWS else 0.0
            replaces = cast(Declaration, each.start).name if each.stands_in else None
            return Candidate(member, scores, cost, each.trust, replaces)

        for turn in ([each for each in members if each.turn == number] for number in range(3)):
            # With few rows the work is Python's, which threads only slow down. A lone member has them all to itself.
            one_at_a_time = len(validation.sample) < FEW_ROWS or len(turn) < 2
            tried = dict[str, Candidate]()
            results = map(candidate, turn) if one_at_a_time else map_ahead(candidate, turn, len(turn))
            for each, result in zip(turn, results, strict=True):
                if result:
                    tried[each.name] = result
                notices.progress("trying the members", len(candidates) + len(tried), len(members))
            candidates |= tried
        return [candidates[each.name] for each in members if each.name in candidates]


def _key(member: Declaration) -> tuple[Any, ...]:
    """Return a dict key that is equal for members that would learn the same thing from the rows."""
    return member.start, member.sees, member.scale
