"""This file takes a quick look for units that have rows of every class, as a speaker has every vowel.

The labels of such a unit do not agree, so they cannot point to it. But a row's nearest neighbour is then often a row
of the same unit and class, and gives the label away more often than the nearest row of another unit does.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from kdeclf.columns.categories import Categories
from kdeclf.columns.column import Feature
from kdeclf.columns.grams import incidence
from kdeclf.columns.numbers import Numbers
from kdeclf.columns.schema import identities
from kdeclf.columns.text import Text
from kdeclf.columns.words import words_of
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.rows.rows import Rows
from kdeclf.tables.cells import as_text

MOST_ROWS = 600
"""The sample should have at most this many rows, since each is compared with every other."""
MOST_TEXTS = 2
MOST_WORDS = 200
"""Only this many words at the start of a text are compared."""
STANDARD_ERRORS = 3


def neighbour_gain(rows: Rows, units: Ints, features: Sequence[Feature]) -> float:
    """Return how much more often a row's nearest neighbour has its label, if it may be of the row's own unit.

    The result is a share of the error of guessing, and is zero if it may be luck. Neighbours are sought by the numbers
    and categories together, and by each text alone. The largest gain counts.

    Below, each of 20 speakers has a pitch of their own for each of two vowels.

    >>> from dataclasses import replace
    >>> from kdeclf.columns.column import Role
    >>> rng = np.random.default_rng(0)
    >>> speaker, vowel = np.arange(200) // 10, np.arange(200) // 5 % 2
    >>> pitch = rng.permutation(40)[2 * speaker + vowel] + rng.normal(0, 0.01, 200)
    >>> rows = replace(Rows.of({"pitch": pitch}, ["a", "e"], vowel), fingerprints=np.arange(1, 201, dtype=np.uint64))
    >>> neighbour_gain(rows, speaker, [Numbers("pitch", Role.NUMERIC)]) > 0.3
    True
    """
    if len(rows.classes) < 2:
        return 0.0
    return max((_gain(distances, rows, units) for distances in _distances(rows, features)), default=0.0)


def _gain(distances: Floats, rows: Rows, units: Ints) -> float:
    """Return the gain under one measure of distance, given as rows x rows."""
    # A row is no neighbour of itself, and its exact copies are a candidate of their own.
    others = np.where(rows.exact_keys[:, None] == rows.exact_keys, np.inf, distances)
    strangers = np.where(units[:, None] == units, np.inf, others)
    right_by_any = _share_right(others, rows.labels)
    right_by_strangers = _share_right(strangers, rows.labels)
    gains = right_by_any - right_by_strangers
    if gains.sum() <= STANDARD_ERRORS * np.sqrt(gains @ gains):
        return 0.0
    error_of_guessing = 1 - np.square(rows.priors).sum()
    return float(gains.mean() / error_of_guessing)


def _share_right(distances: Floats, labels: Ints) -> Floats:
    """Return for each row the share of its nearest rows that have its label. Several rows may be equally near."""
    nearest = distances == distances.min(axis=1, keepdims=True)
    right = nearest & (labels[:, None] == labels)
    return np.asarray(np.count_nonzero(right, axis=1) / np.count_nonzero(nearest, axis=1))


def _distances(rows: Rows, features: Sequence[Feature]) -> Iterator[Floats]:
    """Yield rows x rows of distances: first by the numbers and categories, and then by each text."""
    if plain := [each for each in features if isinstance(each, Numbers | Categories)]:
        yield _by_cells(*identities(plain, rows))
    for text in [each for each in features if isinstance(each, Text)][:MOST_TEXTS]:
        cells = text.prose(as_text(rows.columns[text.name]))
        yield _by_words([cells.texts[code] for code in cells.codes])


def _by_cells(points: Floats, levels: Ints) -> Floats:
    """Return rows x rows of squared distances, in which each number counts by its rank.

    Two ranks out of n differ by n^2 / 6 in the mean square, and two different levels of a category count as much.
    """
    ranks = np.zeros((len(points), np.count_nonzero(levels == 0)))
    for position, values in enumerate(points.T[levels == 0]):
        ordered = np.sort(values)
        ranks[:, position] = (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2
    squares = np.square(ranks).sum(axis=1)
    differing_levels = np.zeros((len(points), len(points)), np.int16)
    for values in points.T[levels != 0]:
        level = np.unique(values, return_inverse=True)[1].astype(np.int16)
        differing_levels += level[:, None] != level
    return np.asarray(squares[:, None] + squares - 2 * ranks @ ranks.T + len(points) ** 2 / 6 * differing_levels)


def _by_words(texts: list[str]) -> Floats:
    """Return rows x rows of cosine distances between the texts' sets of words, in which rare words count more."""
    _, holds = incidence([sorted(set(words_of(text)[:MOST_WORDS])) for text in texts])
    rarity = np.log(len(texts) / holds.sum(axis=0))
    shared = (holds.multiply(np.square(rarity)) @ holds.T).toarray()
    lengths = np.sqrt(shared.diagonal()).clip(1e-12)
    return np.asarray(1 - shared / lengths / lengths[:, None])
