"""This file says which members are tried, and how they are joined. Here `auto` and a named backend part ways."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kdeclf.columns.schema import Schema
from kdeclf.model.blend import Blend
from kdeclf.numerics.arrays import Ints
from kdeclf.options.fitting import FitOptions
from kdeclf.training.backend_choice import backend_for
from kdeclf.training.blending import Candidate, alone, blend
from kdeclf.training.members import boosted, covariance, embeddings, kernels, later, maps, spreading, stand_ins
from kdeclf.training.members.declaration import Declaration, predictive
from kdeclf.training.members.named import named_member
from kdeclf.training.validation import Validation

CONDENSE_ABOVE = 60_000
"""By default, `auto` condenses a sample of more rows than this to CONDENSE_TO representatives."""
CONDENSE_TO = 12_000
SHARED_POINTS = 300
"""A shared model has about this many centres. More would show more of who was in training, and were no better."""
AUTO = [
    kernels.LEARNED_METRIC,
    kernels.LEARNED_CELLS,
    boosted.BOOSTED_CELLS,
    kernels.SHARED_WIDTH,
    covariance.POOLED,
    covariance.OWN_UNRANKED,
    maps.TEXT_MAP,
    maps.LEARNED_MAP,
    embeddings.VECTORS,
    embeddings.SENTENCES,
    spreading.SPREAD_SENTENCES,
    spreading.SPREAD_ROWS,
    stand_ins.CONDENSED_METRIC,
    stand_ins.FEWER_CELLS,
]
FOR_COPIES = [kernels.LEARNED_CELLS, kernels.SHARED_WIDTH, maps.TEXT_MAP, embeddings.VECTORS, embeddings.SENTENCES]
LATER = [
    later.LEARNED_METRIC,
    later.LEARNED_CELLS,
    later.BOOSTED_CELLS,
    later.RECENT_CELLS,
    later.POOLED,
    maps.TEXT_MAP,
    embeddings.VECTORS,
    embeddings.SENTENCES,
]


@dataclass(frozen=True)
class Lineup:
    """This is the members to try, and the way to join them into a blend."""

    members: Sequence[Declaration]
    """These are the members. Rows are condensed in the space of the first, unless `condense_in` is set."""
    join: Callable[[list[Candidate], Validation], Blend]
    textbook: bool
    """This is true for a named backend, which gets the plain kinds of column and double precision."""
    condense_above: int
    condense_to: int
    later: Sequence[Declaration] = tuple(LATER)
    """These are the members to try for later rows."""
    condense_in: Callable[[Schema], Ints | None] | None = None
    """This returns the coordinates in which rows are condensed, if the first member may not see them all."""


def for_copies(lineup: Lineup) -> Lineup:
    """Return the lineup for a row that has a copy in training. It needs only the members that can find the copy."""
    members = [each for each in lineup.members if each in FOR_COPIES]
    return replace(lineup, members=members) if len(members) > 1 else lineup


def for_strangers(lineup: Lineup, schema: Schema) -> Lineup:
    """Return the lineup for strangers, which does not see the key. If only the key is new, lighter members will do."""
    members = lineup.members
    if not schema.roles.units:
        members = [each for each in lineup.later if each not in (later.RECENT_CELLS, later.LEARNED_CELLS)]
    seen = np.setdiff1d(schema.predictive, schema.key_places)
    return replace(lineup, members=_seeing(members, (predictive, later.lasting), seen, schema))


def for_later_rows(lineup: Lineup, schema: Schema, seen: Ints) -> Lineup:
    """Return the lineup for later rows, which sees these coordinates. The recent cells also see the time."""
    members = _seeing(lineup.later, (later.lasting,), seen, schema)
    with_time = np.union1d(seen, np.intersect1d(schema.time_places, np.union1d(schema.predictive, schema.clocks)))
    return replace(lineup, members=_seeing(members, (later.RECENT_CELLS.sees,), with_time, schema))


def _seeing(members: Sequence[Declaration], usual: tuple[object, ...], seen: Ints, schema: Schema) -> list[Declaration]:
    """Return the members, with those whose `sees` is among the `usual` ones changed to see the coordinates `seen`.

    If `seen` is empty, they see one coordinate, since a member needs some.
    """

    def sees(_: Schema) -> Ints:
        return seen if len(seen) else predictive(schema)[:1]

    return [replace(each, sees=sees) if each.sees in usual else each for each in members]


def lineup_for(options: FitOptions, shared: bool = False) -> Lineup:
    """Return the lineup of `auto`, or of the backend that the options name. `shared` is for a model to be shared."""
    most = options.max_points
    backend = backend_for(options)
    if backend is None and shared:
        return Lineup(_shareable(AUTO), blend, False, 0, SHARED_POINTS, _shareable(LATER))
    if backend is None:
        return Lineup(AUTO, blend, False, most or CONDENSE_ABOVE, most or CONDENSE_TO)
    member = named_member(options.backend, backend, options.scale or "standard", options.naive)
    join = partial(alone, options.calibrate)
    if shared:
        return Lineup([member], join, True, 0, most or SHARED_POINTS)
    return Lineup([member], join, True, most or sys.maxsize, most or sys.maxsize)


def _shareable(members: list[Declaration]) -> list[Declaration]:
    """Return the members that suit a shared model.

    The learned cells are left out, because most of their boxes hold only a few rows. The stand-ins are left out,
    because a shared model's rows are condensed already.
    """
    unshared = (kernels.LEARNED_CELLS, later.LEARNED_CELLS, later.RECENT_CELLS)
    return [each for each in members if each not in unshared and not each.stands_in]
