"""All that a fit needs to know of a member."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kdeclf.columns.schema import Schema
from kdeclf.densities.base import Backend
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.training.maps.text_folds import TextMaps
from kdeclf.training.metric import Metrics
from kdeclf.training.validation import Validation

FEW_ROWS = 1000
Built = tuple[Backend, Floats]
"""Tuned settings, and the held-out log densities of the validation's queries."""


@dataclass(frozen=True)
class Start:
    """What a member starts its tuning from."""

    settings: Backend
    metrics: Metrics | None = None


@dataclass(frozen=True)
class Trial:
    name: str
    validation: Validation
    """On the member's coordinates and scale."""
    start: Start
    condensed: bool
    maps: TextMaps | None
    pool: Floats | None = None
    """The unlabelled rows, as the member sees them."""
    others: tuple[Floats, ...] = ()
    """The held-out log densities of the members that were built in an earlier turn."""


def predictive(schema: Schema) -> Ints:
    # With no column that tells anything, the blend still needs a member to shrink toward the priors.
    return schema.predictive if len(schema.predictive) else np.flatnonzero(schema.levels == 0)[:1]


@dataclass(frozen=True)
class Declaration:
    name: str
    start: "Backend | Declaration | Callable[[Validation, np.random.Generator], Start]"
    """Settings; an earlier member, for its tuned ones; or a function that learns from every row before any are
    condensed, which runs once for all the members that name it and see alike."""
    build: Callable[[Trial], Built | None]
    """None where the member does not apply."""
    sees: Callable[[Schema], Ints | None] = predictive
    """Its coordinates. None is all."""
    scale: str = "rank"
    cost: Callable[[Backend, Sample], float] = lambda settings, sample: 0.0
    """About the nanoseconds that scoring a row takes; see costs.py."""
    applies: Callable[[Schema, Sample], bool] = lambda schema, sample: True
    trust: float = 1.0
    """Its power beside another member's, where held-out rows cannot choose between them."""

    doubtful: bool = False
    """Whether it is first tried on a few queries, and dropped if the other members leave it no power there."""

    needs_pool: bool = False
    """Whether it learns from unlabelled rows. It stays only if the others leave it some power on the labelled ones."""

    last: bool = False
    """Whether it is built after all the others, so that it can see what it would add to them."""

    stands_in: bool = False
    """Whether it is a cheaper form of the member that it starts from, and joins a blend only in that one's place."""

    @property
    def turn(self) -> int:
        """Members are built in three turns, and those of one turn side by side."""
        return 2 if self.last else int(self.doubtful or self.needs_pool or self.stands_in)
