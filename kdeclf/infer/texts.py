"""Telling free text from levels and from ids."""

import math
import re
from collections import Counter

import numpy as np

from kdeclf.columns.categories import FEW_LEVELS
from kdeclf.columns.column import Role
from kdeclf.columns.text import Text
from kdeclf.columns.words import WHOLE, count_words, is_plain_word, plain_tokens, tokenise, without_markup
from kdeclf.infer.raw_column import RawColumn
from kdeclf.rows.rows import UNLABELLED, Rows
from kdeclf.tables.cells import TextColumn

_TAGS = re.compile(r"[\[({][\d\s,;]*[\])}]")
LEAST_Z = 3.0
"""Standard errors by which the words of what looks like an id must beat chance."""


def has_recurring_words(column: RawColumn, role: Role) -> bool:
    """Whether the cells have several words each, some of which recur."""
    seen = column.seen
    if role != Role.ID and len(seen) <= FEW_LEVELS:
        return False
    examined = list(seen)[:: 1 + len(seen) // 2000]
    texts = list(map(without_markup, examined))
    words = float(np.average(list(map(count_words, texts)), weights=[seen[text] for text in examined]))
    words = math.inf if column.mostly(_TAGS.fullmatch) else words
    # A name of two words that nearly always recurs is a level.
    often_new = role == Role.ID or sum(count <= 1 for count in seen.values()) > 0.1 * seen.total()
    if words < (1.5 if often_new else 3):
        return False
    tokens = Counter(token for text in texts for token in tokenise(text) if not token.startswith(WHOLE))
    return sum(times for times in tokens.values() if times > 1) > 0.1 * tokens.total()


def has_telling_words(column: RawColumn, rows: Rows) -> bool:
    """Whether the words of what looks like an id, as a URL or a card descriptor does, clearly predict the label.

    Tokens with digits have no say, since they name a row, its batch or its owner. Copies of a cell count once.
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
