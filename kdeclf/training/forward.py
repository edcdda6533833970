"""This file scores members forward in time: each is fitted again on the past, and tested on the rows that came next."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kdeclf.densities.known_cells import KnownCells
from kdeclf.infer.probe import ForwardRows
from kdeclf.model.blend import Member
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.hashing import hash_rows
from kdeclf.rows.split import Fold, Split
from kdeclf.training.condense import Condensing, condense
from kdeclf.training.encoding import Encoding
from kdeclf.training.validation import Validation


@dataclass(frozen=True)
class ForwardFold:
    """This is a forward fold as a model of its past would encode it."""

    numbers: ForwardRows
    rows: Ints
    """These are the positions in the table of the tested rows."""
    counts: Floats
    familiar: Mask
    """This marks the tested rows whose unit or key the past holds."""


@dataclass(frozen=True)
class ForwardScores:
    """This holds a forward fold's tested rows, and their log densities under each member."""

    rows: Ints
    counts: Floats
    familiar: Mask
    priors: Floats
    """These are the classes' shares in the past."""
    scores: dict[str, Floats]
    """For each member's name, this holds tested rows x classes of log densities."""


def encoded_forward(encoding: Encoding, fold: Fold, split_of_past: Split | None) -> ForwardFold:
    """Return the fold as numbers, with word odds and text maps that were learned from its past alone."""
    assert split_of_past
    vectors = encoding.maps.of_rows(fold.trained) if encoding.maps else None
    plain, past = encoding.part(fold.trained, split_of_past, vectors)
    rows = np.flatnonzero(fold.tested)
    matrix = encoding.as_scored(plain, rows, vectors)
    order = np.lexsort([hash_rows(matrix), encoding.rows.labels[rows]])
    # A model holds the clock at its last value.
    clocks = encoding.schema.clocks
    matrix[:, clocks] = matrix[:, clocks].clip(max=past.points[:, clocks].max(axis=0))
    rows = rows[order]
    familiar = np.zeros(len(rows), bool) if fold.familiar is None else fold.familiar[rows]
    numbers = ForwardRows(past, matrix[order], encoding.rows.labels[rows])
    return ForwardFold(numbers, rows, fold.tested[rows] / fold.tested[rows].mean(), familiar)


def score_forward(
    members: Sequence[Member], condensing: Condensing | None, seed: int, fold: ForwardFold
) -> ForwardScores:
    """Return the tested rows' log densities under each member, once it is fitted to the fold's past."""
    past = fold.numbers.past
    # A shared model is tested as it will be: on centres that each rest on enough rows.
    centres = condense(Validation.of(past), condensing)[0] if condensing and past.support is not None else past
    scores = {}
    for member in members:
        seen = member.view_of(centres.in_single_precision())
        settings = member.settings.for_folds(seen)
        if centres is not past:
            settings = settings.learned(member.view_of(past), np.random.default_rng(seed))
        scores[member.name] = KnownCells(settings.fit(seen)).at(member.view(fold.numbers.points))[1]
    return ForwardScores(fold.rows, fold.counts, fold.familiar, past.priors, scores)
