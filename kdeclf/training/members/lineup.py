"""Which members are tried, and how they are joined. This is where `auto` and a named backend part ways."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from kdeclf.model.blend import Blend
from kdeclf.training.blending import Candidate, alone, blend
from kdeclf.training.members import boosted, covariance, embeddings, kernels, later, maps
from kdeclf.training.members.declaration import Declaration
from kdeclf.training.members.named import named_member
from kdeclf.training.plan.validation import Validation
from kdeclf.training.recipe import Recipe

CONDENSE_ABOVE = 60_000
CONDENSE_TO = 12_000
AUTO = [
    kernels.LEARNED_METRIC,
    kernels.LEARNED_CELLS,
    boosted.BOOSTED_CELLS,
    kernels.SHARED_WIDTH,
    covariance.POOLED_UNRANKED,
    covariance.OWN_UNRANKED,
    maps.TEXT_MAP,
    maps.LEARNED_MAP,
    embeddings.VECTORS,
    embeddings.SENTENCES,
]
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
UNTIMED = [each for each in AUTO if each is not maps.LEARNED_MAP]
"""For later rows, where no timestamp is a feature. The map would remember the rows that a forward fold tests."""


@dataclass(frozen=True)
class Lineup:
    members: Sequence[Declaration]
    """Rows are condensed in the space of the first."""
    join: Callable[[list[Candidate], Validation], Blend]
    textbook: bool
    """Plain kinds of column, and double precision."""
    condense_above: int
    condense_to: int


def lineup_for(recipe: Recipe) -> Lineup:
    most = recipe.max_points
    if (backend := recipe.settings()) is None:
        return Lineup(AUTO, blend, False, most or CONDENSE_ABOVE, most or CONDENSE_TO)
    member = named_member(recipe.backend, backend, recipe.scale or "standard", recipe.naive)
    return Lineup([member], partial(alone, recipe.calibrate), True, most or sys.maxsize, most or sys.maxsize)
