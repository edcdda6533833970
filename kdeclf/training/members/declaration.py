"""This file defines a `Declaration`, which is all that a fit needs to know of a member.

A query is a training row that is held out and scored to judge a fit, as in `Validation`.
"""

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
"""A sample with fewer rows than this counts as short."""
Built = tuple[Backend, Floats]
"""This is a member's tuned settings, and their held-out log densities as the validation's queries x classes."""


@dataclass(frozen=True)
class Start:
    """This is what a member starts its tuning from."""

    settings: Backend
    metrics: Metrics | None = None


@dataclass(frozen=True)
class Trial:
    """This is all that a member is given to build itself from."""

    name: str
    validation: Validation
    """This is the validation, in the member's coordinates and on its scale."""
    start: Start
    condensed: bool
    maps: TextMaps | None
    pool: Floats | None = None
    """These are the unlabelled rows, as the member sees them."""
    others: tuple[Floats, ...] = ()
    """These are the held-out log densities of the members that were built in an earlier turn."""


def predictive(schema: Schema) -> Ints:
    """Return the coordinates that most members see, which are those that help to predict the label."""
    # With no column that tells anything, the blend still needs a member to shrink toward the priors.
    return schema.predictive if len(schema.predictive) else np.flatnonzero(schema.levels == 0)[:1]


@dataclass(frozen=True)
class Declaration:
    """This describes a member: what it sees, how it is built, when it applies and what it costs."""

    name: str
    start: "Backend | Declaration | Callable[[Validation, np.random.Generator], Start]"
    """This is where tuning starts: settings, an earlier member whose tuned settings are taken, or a function.

    A function learns from every row before any are condensed. It runs once for all the members that name it and have
    the same coordinates and scale.
    """
    build: Callable[[Trial], Built | None]
    """This tunes the member, or returns None where the member does not apply."""
    sees: Callable[[Schema], Ints | None] = predictive
    """This returns the member's coordinates, or None for all of them."""
    scale: str = "rank"
    cost: Callable[[Backend, Sample], float] = lambda settings, sample: 0.0
    """This returns roughly the nanoseconds that scoring a row takes; see costs.py."""
    applies: Callable[[Schema, Sample], bool] = lambda schema, sample: True
    trust: float = 1.0
    """This is its power beside another member's, where held-out rows cannot choose between them."""

    prefers_odds: bool = False
    """If it may see only one of a code's log odds and its telltales, this says that it sees the log odds."""

    doubtful: bool = False
    """If true, it is first tried on a few queries, and dropped if the other members leave it no power there."""

    needs_pool: bool = False
    """If true, it learns from unlabelled rows, and stays only if the others leave it power on the labelled ones."""

    last: bool = False
    """If true, it is built after all the others, so that it can see what it would add to them."""

    stands_in: bool = False
    """If true, it is a cheaper form of the member that it starts from, and joins a blend only in that one's place."""

    @property
    def turn(self) -> int:
        """Return the turn, from 0 to 2, in which the member is built. Those of one turn are built side by side."""
        return 2 if self.last else int(self.doubtful or self.needs_pool or self.stands_in)
