"""These members keep the promise of --rising and --falling. A query is scored by the part that never saw its fold.

A blend raises its members' ratios to positive powers, so it moves one way if they all do.

A query is a training row that is held out and scored to judge a fit, as in `Validation`.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from kdeclf.columns.schema import Schema
from kdeclf.densities.embedding import owners
from kdeclf.densities.one_way.cells import OneWayCells
from kdeclf.densities.one_way.normals import OneWayNormals
from kdeclf.densities.one_way.ratio import OneWayRatio
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Ints
from kdeclf.rows.split import FOLDS
from kdeclf.training.members import embeddings, maps
from kdeclf.training.members.declaration import Built, Declaration, Start, Trial
from kdeclf.training.members.lineup import Lineup
from kdeclf.training.validation import Validation, deal

BLIND = (maps.TEXT_MAP, embeddings.VECTORS, embeddings.SENTENCES)
"""These members see only texts or vectors, so no quantity moves them."""
FEWEST_ROWS = 100
"""The one-way cells need at least this many rows."""
MOST_NUMBERS = 30_000_000
"""The one-way normals hold every row with a coordinate for each level. They are left out beyond this many numbers."""
LONG = 15_000
"""From this many rows, three folds teach about as much as more do."""


def one_way_lineup(lineup: Lineup, schema: Schema, directions: Ints) -> Lineup:
    """Return the lineup with one-way members, which take the view and the scale of its first member.

    `directions` has an entry for each of the schema's coordinates.
    """
    first = lineup.members[0]
    seen = directions[first.sees(schema)]

    def declared(name: str, settings: OneWayRatio, applies: Callable[[Schema, Sample], bool]) -> Declaration:
        return Declaration(name, partial(_learned, settings), _scored, first.sees, first.scale, applies=applies)

    members = [
        declared("one-way normals", OneWayNormals(seen), _has_room_for_normals),
        declared("one-way cells", OneWayCells(seen), _has_rows_for_cells),
        declared("one-way coarse cells", OneWayCells(seen, cuts=2), _has_rows_for_cells),
    ]
    return replace(lineup, members=[*members, *(each for each in lineup.members if each in BLIND)])


def _has_room_for_normals(schema: Schema, sample: Sample) -> bool:
    return len(sample) * len(owners(sample.levels)) <= MOST_NUMBERS or not _has_rows_for_cells(schema, sample)


def _has_rows_for_cells(schema: Schema, sample: Sample) -> bool:
    return len(sample) >= FEWEST_ROWS


def _learned(settings: OneWayRatio, validation: Validation, rng: np.random.Generator) -> Start:
    folds = FOLDS if len(validation.sample) < LONG else 3
    return Start(replace(settings, folds=folds).learned(validation.sample, rng))


def _scored(trial: Trial) -> Built:
    settings = trial.start.settings
    assert isinstance(settings, OneWayRatio)
    validation = trial.validation
    scores = np.empty((len(validation), 2))
    for fold, share in enumerate(deal(validation.fold_ids, settings.folds)):
        scores[share] = settings.log_densities(validation.points[share], range(fold, fold + 1))
    return settings.as_kept(), scores
