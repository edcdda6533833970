"""This file tells free text from levels and from ids."""

import math
import re
from collections import Counter

import numpy as np

from kdeclf.columns.categories import FEW_LEVELS
from kdeclf.columns.column import Role
from kdeclf.columns.grams import incidence
from kdeclf.columns.text import Text
from kdeclf.columns.words import count_words, is_plain_word, plain_tokens, single_tokens, without_markup, words_of
from kdeclf.infer.raw_column import RawColumn
from kdeclf.numerics.arrays import Floats
from kdeclf.rows.rows import UNLABELLED, Rows
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.names import folded

_TAGS = re.compile(r"[\[({][\d\s,;]*[\])}]")
LEAST_Z = 3.0
"""The words of what looks like an id must beat chance by this many standard errors."""
FEWEST_PHRASES = 6
"""Fewer levels cannot show whether their words carry over from one to another."""
MOST_PHRASES = 1000
CLEARLY = 3.0
"""Levels differ in their classes if they do so this many times as much as by chance."""
MOST_UNEXPLAINED = 0.5
"""The words of a held-out level may fail to foretell at most this share of how the levels differ."""
ENOUGH_PHRASES = 12
"""With fewer levels than this, words often fit by luck, so they must foretell more."""
RIDGE = 0.5


def has_recurring_words(column: RawColumn, role: Role) -> bool:
    """Return whether the cells have several words each, some of which recur.

    >>> has_recurring_words(RawColumn.of("note", ["box came late", "box was wet", "came too late"]), Role.ID)
    True
    >>> has_recurring_words(RawColumn.of("name", ["Ann Lee", "Bo Diaz", "Cy Roy"]), Role.ID)
    False
    """
    seen = column.seen
    if role != Role.ID and len(seen) <= FEW_LEVELS:
        return False
    examined = list(seen)[:: 1 + len(seen) // 2000]
    texts = list(map(without_markup, examined))
    mean_words = float(np.average(list(map(count_words, texts)), weights=[seen[text] for text in examined]))
    mean_words = math.inf if column.mostly(_TAGS.fullmatch) else mean_words
    # A name of two words that nearly always recurs is a level.
    often_new = role == Role.ID or sum(count <= 1 for count in seen.values()) > 0.1 * seen.total()
    if mean_words < (1.5 if often_new else 3):
        return False
    tokens = Counter(token for text in texts for token in set(single_tokens(words_of(text))))
    return sum(times for times in tokens.values() if times > 1) > 0.1 * tokens.total()


def has_telling_words(column: RawColumn, rows: Rows) -> bool:
    """Return whether the words of what looks like an id, as a URL or a card descriptor does, clearly predict the label.

    Tokens with digits have no say, since they name a row, its batch or its owner. Copies of a cell count once.

    >>> links = RawColumn.of("link", [f"shop.org/{page}/{row}" for row in range(30) for page in ("cart", "help")])
    >>> has_telling_words(links, Rows.of({}, ["buys", "asks"], np.arange(60) % 2))
    True
    """
    cells = zip(column.text.codes.tolist(), rows.labels.tolist(), strict=True)
    pairs = sorted({(column.text.texts[code], rows.classes[label]) for code, label in cells if label != UNLABELLED})
    pairs = pairs[:: 1 + len(pairs) // 3000]
    words = TextColumn.of([" ".join(filter(is_plain_word, plain_tokens(text))) for text, _ in pairs])
    classes, labels = np.unique([label for _, label in pairs], return_inverse=True)
    if len(words.texts) < 2 or len(classes) < 2:
        return False
    examined = Rows.of({column.name: words}, classes.tolist(), labels)
    held = [examined.counts * (np.arange(1, len(pairs) + 1) % 5 == fold) for fold in range(5)]
    text, odds = Text(column.name, Role.TEXT).cross_fitted(examined, held)
    return text.z_score(odds, examined, held) > LEAST_Z


def has_telling_phrases(column: RawColumn, rows: Rows) -> bool:
    """Return whether the levels are phrases whose words foretell the classes of a level that is held out whole.

    So it is with "Payment to ACME RENT" among other rents and wages. As a level, a new such phrase would say nothing.

    >>> cells = [f"{firm} {kind}" for firm in ("acme", "bolt", "cask", "dune") for kind in ("rent", "wages")] * 5
    >>> has_telling_phrases(RawColumn.of("memo", cells), Rows.of({}, ["home", "work"], np.arange(40) % 2))
    True
    """
    if len(column.seen) < FEWEST_PHRASES or column.share(lambda text: " " in text) < 0.5:
        return False
    phrases, counts = _counts_by_phrase(column, rows)
    if len(phrases) < FEWEST_PHRASES:
        return False
    sizes = counts.sum(axis=1)
    priors = counts.sum(axis=0) / sizes.sum()
    departures = counts / sizes[:, None] - priors
    spread = sizes @ np.square(departures).sum(axis=1)
    by_chance = (len(phrases) - 1) * (1 - priors @ priors)
    if spread <= CLEARLY * by_chance:
        return False
    unexplained = sizes @ np.square(_held_out_errors(phrases, departures)).sum(axis=1)
    allowed = MOST_UNEXPLAINED * min(1, len(phrases) / ENOUGH_PHRASES)
    return bool(unexplained < allowed * spread)


def _counts_by_phrase(column: RawColumn, rows: Rows) -> tuple[list[str], Floats]:
    """Return the commonest levels, and levels x classes of their labelled rows."""
    levels = column.text.respelled(list(map(folded, column.text.texts)))
    labelled = rows.labels != UNLABELLED
    counts = np.zeros((len(levels.texts), len(rows.classes)))
    np.add.at(counts, (levels.codes[labelled], rows.labels[labelled]), 1)
    sizes = counts.sum(axis=1)
    commonest = sorted(np.flatnonzero(sizes).tolist(), key=lambda code: (-sizes[code], levels.texts[code]))
    kept = commonest[:MOST_PHRASES]
    return [levels.texts[code] for code in kept], counts[kept]


def _held_out_errors(phrases: list[str], targets: Floats) -> Floats:
    """Return the leave-one-out errors of a ridge regression from the words that the phrases share to their targets."""
    _, holds = incidence([set(filter(is_plain_word, plain_tokens(phrase))) for phrase in phrases])
    shared = holds[:, np.flatnonzero(holds.sum(axis=0) > 1)].astype(float)
    inverse = np.linalg.inv((shared @ shared.T).toarray() + RIDGE * np.eye(len(phrases)))
    return np.asarray(inverse @ targets / inverse.diagonal()[:, None])
