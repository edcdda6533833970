"""The gate says how familiar a row is: the chance that it belongs to a unit of the training rows, and is no stranger.

    log odds = offset + sum of slope * clue + the evidence of the row's key

One clue is the log of the distance to the nearest training row. Each text gives another: the share of its runs of
three words that training had. A stranger need not carry a key, and a key can be reused for someone else, so a known
key is evidence and no proof.
"""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from kdeclf.columns.schema import Schema
from kdeclf.columns.words import without_markup, words_of
from kdeclf.densities.embedding import embed
from kdeclf.numerics.arrays import Floats, Ints, is_number, within
from kdeclf.numerics.neighbours import Neighbours
from kdeclf.numerics.probability import sigmoid
from kdeclf.tables.cells import Cells, TextColumn, as_text

MOST_WORDS = 200
"""Only this many words of a text are cut into runs."""
NEGLIGIBLE = 0.02
"""A chance this near to 0 or 1 is rounded to it, so that most rows are scored by only one blend."""


@dataclass(frozen=True, eq=False)
class Nearness:
    """This measures how near a row lies to the training rows, in a space that owes nothing to the labels."""

    coordinates: Ints
    centres: Floats
    spreads: Floats
    factors: Floats
    """Each dimension is multiplied by its factor, which says how much it counts."""
    points: Floats
    """This is the training rows x dimensions, as `placed` gives them."""
    usual: float
    """This is a stranger's median distance to the nearest training row."""

    def placed(self, matrix: Floats, levels: Ints) -> Floats:
        """Return rows x dimensions of the rows' coordinates in this space, with NaN for an unknown cell."""
        cells = matrix.take(self.coordinates, axis=1)
        scaled = (np.where(np.isinf(cells), np.nan, cells) - self.centres) / self.spreads
        return np.asarray(embed(scaled, levels[self.coordinates]).clip(-1e6, 1e6) * self.factors)

    @cached_property
    def _search(self) -> Neighbours:
        return Neighbours(self.points.astype(float))

    def distances(self, matrix: Floats, levels: Ints) -> Floats:
        """Return each row's distance to the nearest training row.

        An unknown cell is taken to differ as much as a stranger's cells do.
        """
        points = self.placed(matrix, levels)
        by_known_cells = self._search.nearest(points, 1)[0][:, 0] if len(points) else np.empty(0)
        unknown_share = np.isnan(points) @ np.square(self.factors) / np.square(self.factors).sum()
        return np.asarray(np.sqrt(np.square(by_known_cells) + unknown_share * self.usual**2))

    def clue(self, distances: Floats) -> Floats:
        """Return the distances' logs, flattened near zero so that the last digit of a cell cannot matter."""
        return np.log(distances / self.usual + 0.1)

    def is_valid(self, levels: Ints) -> bool:
        shape = self.coordinates.shape
        if not (within(self.coordinates, shape, 0, len(levels) - 1, "i") and within(self.spreads, shape, 1e-200)):
            return False
        width = embed(np.zeros((1, *shape)), levels[self.coordinates]).shape[1]
        return (
            within(self.factors, (width,), 1e-9, 1)
            and within(self.points, (max(1, len(self.points)), width), -1e7, 1e7)
            and within(self.centres, shape)
            and is_number(self.usual, 1e-30, 1e30)
        )


@dataclass(frozen=True, eq=False)
class Gate:
    """This is a logistic model of whether a row is familiar, by the formula at the top of this file."""

    offset: float
    slopes: Floats = field(default_factory=lambda: np.empty(0))
    """There is a slope for the distance, if there is a `nearness`, and then one for each text in `phrases`."""
    nearness: Nearness | None = None
    phrases: Mapping[str, Ints] = field(default_factory=dict)
    """For each text column, this holds the sorted hashes of the training texts' runs of three words."""
    key_evidence: float = 0.0
    """A known key adds this to the log odds, and an unknown one takes it off."""
    reuse: float = 0.0
    """This is the chance that a known key names someone else, where the row's cells may overrule it. See reuse.py."""

    def familiarity(self, schema: Schema, columns: Mapping[str, Cells], matrix: Floats) -> Floats:
        """Return a weight for each row, from 0 for a stranger to 1 for a familiar row."""
        clues = [self.nearness.clue(self.nearness.distances(matrix, schema.levels))] if self.nearness else []
        for name, known in self.phrases.items():
            clues.append(_known_shares(as_text(columns[name]), known) if name in columns else np.zeros(len(matrix)))
        log_odds = self.offset + self.slopes @ np.reshape(clues, (len(clues), len(matrix)))
        if self.key_evidence:
            log_odds += np.where(schema.has_known_key(matrix), self.key_evidence, -self.key_evidence)
        chance = sigmoid(log_odds)
        return np.asarray(((chance - NEGLIGIBLE) / (1 - 2 * NEGLIGIBLE)).clip(0, 1))

    @property
    def is_shut(self) -> bool:
        """Return whether the gate has nothing to go by, and so takes every row for a stranger."""
        return not (len(self.slopes) or self.key_evidence)

    def is_valid(self, schema: Schema) -> bool:
        ordered = (within(each, each.shape, kind="i") and (np.diff(each) > 0).all() for each in self.phrases.values())
        return (
            is_number(self.offset, -1e6, 1e6)
            and is_number(self.key_evidence, 0, 1e6)
            and is_number(self.reuse, 0, 0.5)
            and within(self.slopes, (bool(self.nearness) + len(self.phrases),), -1e6, 1e6)
            and (self.nearness is None or self.nearness.is_valid(schema.levels))
            and all(ordered)
            and (not self.key_evidence or schema.key is not None)
        )


def phrases_of(text: str) -> tuple[int, ...]:
    """Return the hashes of a text's runs of three words. A shorter text is one run."""
    words = words_of(without_markup(text))[:MOST_WORDS]
    runs = (" ".join(words[start : start + 3]) for start in range(max(1, len(words) - 2)))
    return tuple({zlib.crc32(run.encode(errors="replace")) for run in runs if run})


def _known_shares(column: TextColumn, known: Ints) -> Floats:
    """Return, for each row, the share of its text's runs that are among the sorted `known` ones."""
    phrases = column.derived(phrases_of)
    sizes = np.array(list(map(len, phrases)), int)
    hashes = np.array([each for text in phrases for each in text], np.int64)
    is_known = known.searchsorted(hashes, "right") > known.searchsorted(hashes)
    shares = np.bincount(np.arange(len(sizes)).repeat(sizes), is_known, len(sizes)) / sizes.clip(1)
    return np.asarray(shares[column.codes])
