"""Free text, by the per-class counts of its tokens: words, and pairs of characters in scripts without spaces."""

import re
import zlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np

from kdeclf.columns.column import NOT_KEPT, OPEN_ENDED, UNSEEN, Column, Folds, Role, Value
from kdeclf.columns.tokens import TokenFeature
from kdeclf.columns.views import Check, Tracking
from kdeclf.numerics.arrays import Floats, Mask, is_number
from kdeclf.tables.batch import Batch
from kdeclf.tables.names import folded
from kdeclf.tables.numerals import Numerals

_UNSPACED = "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
"""Thai, Lao, Tibetan, Burmese, Khmer, kana and Han."""
_SYMBOLS = "\u2600-\u27bf\U0001f300-\U0001faff"
_PUNCTUATION = r"\s\x00-/:-@\[-`{-\xbf" + "\u060c\u061f\u0964\u2000-\u206f\u3000-\u303f\ufe0f"
# A word is whatever lies between these, since \w would cut Hindi and Arabic words at their vowel signs.
_TOKEN = re.compile(f"([{_UNSPACED}]+)|([{_SYMBOLS}]|[^{_UNSPACED}{_SYMBOLS}{_PUNCTUATION}]+)")
_FACE = re.compile(r"[:;][-']?(?:[()]|[dpo|/](?!\S))|<3(?!\d)|\^_?\^|[\u231a-\u23ff\u2b00-\u2b55]")
"""Faces typed in punctuation, and the emoji that lie among other signs."""
LONGEST_TEXT = 10_000
"""Characters read of a cell."""
LONGEST_TOKEN = 100
WHOLE = "="
"""Starts the token that stands for a whole short cell. No word can start with it."""
WORDS_SHOWN = 3
SHIFTED = "other words than in training"


def tokenise(text: str, faces: bool = True) -> list[str]:
    """Each token once, in the order met."""
    text, tokens = folded(text[:LONGEST_TEXT]), []
    for run, word in _TOKEN.findall(text):
        tokens += [word[:LONGEST_TOKEN]] if word else [*run, *map(str.__add__, run, run[1:])]
    tokens += _FACE.findall(text) if faces else []
    return list(dict.fromkeys(tokens + [WHOLE + text] * (len(text) <= LONGEST_TOKEN)))


def count_words(text: str) -> float:
    """Real words only, so that a code or an address such as a7-x9 or jo@example.com has none."""
    text, signs = re.subn(f"{_FACE.pattern}|[{_SYMBOLS}]", " ", text[:200])
    pieces = [_TOKEN.findall(piece) for piece in re.split(r"[\s,;|]+", text)]
    unspaced = sum(len(run) for piece in pieces for run, _ in piece)
    return (
        signs
        + unspaced / 3
        + sum(
            0 < len(piece) <= 2 and all(not any(map(str.isdigit, word)) and word for _, word in piece)
            for piece in pieces
        )
    )


@dataclass(frozen=True, eq=False)
class Text(TokenFeature):
    kind = "text"
    unseen_means = "strange"
    # The log odds in training came from nine tenths of the rows, and so differ a little in any case.
    tracking = Tracking(
        Check.DISTRIBUTION, "hold no known word", shifted=SHIFTED, noise=0.1, bars=("known words", "no known word")
    )

    faces: bool = False
    """Whether :) and its like are tokens. They were not in format 2."""
    strange: float = 1.0
    """The share of held-out training cells that had no known token."""

    def tokens(self, text: str, numerals: Numerals) -> Collection[str]:
        return tokenise("" if numerals.is_missing(text) else text, self.faces)

    def fitted(self, batch: Batch, counts: Floats) -> Column:
        column, missing = batch.text(self.name), self._missing(batch)
        if len(set(map(folded, column.texts))) == 1 or missing.all():
            return Column(self.name, Role.EMPTY if missing.all() else Role.CONSTANT)
        return replace(self, missing=round(float(counts[missing].sum()), 6), faces=True)

    def cross_fitted(self, batch: Batch, folds: Folds, decide: bool) -> tuple[Self, Floats]:
        feature, coordinates = super().cross_fitted(batch, folds, decide)
        strange = np.average(~coordinates.any(axis=1), weights=folds.stacked()[1])
        return replace(feature, strange=round(float(strange), 9)), coordinates

    @property
    def closed(self) -> bool:
        return self.informative and self.strange < 0.01

    def is_valid(self) -> bool:
        return super().is_valid() and isinstance(self.faces, bool) and is_number(self.strange, 0, 1)

    def _missing(self, batch: Batch) -> Mask:
        return batch.text(self.name).map(batch.origin.numerals.is_missing, bool)

    @property
    def coordinate_levels(self) -> list[int]:
        return [0] * self.directions.shape[1]

    @property
    def predictive(self) -> list[bool]:
        return [self.informative] * self.directions.shape[1]

    @property
    def stationary(self) -> list[bool]:
        return [False] * self.directions.shape[1]

    def identity(self, batch: Batch) -> tuple[Floats, list[int]]:
        checksums = batch.text(self.name).map(lambda text: zlib.crc32(folded(text).encode(errors="replace")), float)
        return np.where(self._missing(batch), 0, checksums)[:, None], [OPEN_ENDED]

    def encode(self, batch: Batch) -> Floats:
        coordinates = self.counted_coordinates(batch)
        coordinates[~coordinates.any(axis=1) & self.informative] = UNSEEN
        return coordinates if self.missing else np.where(self._missing(batch)[:, None], np.nan, coordinates)

    def is_missing(self, coordinates: Floats) -> Mask:
        blank = self._positions.get(WHOLE)
        missing: Mask = np.isnan(coordinates[:, 0])
        return missing if blank is None else missing | (coordinates == self._token_coordinates[blank]).all(axis=1)

    def tracked(self, coordinates: Floats) -> Floats:
        return np.where(coordinates.any(axis=1), super().tracked(coordinates), np.inf)

    def show(self, coordinates: Floats) -> Value:
        return NOT_KEPT

    def telling_words(self, label: int, count: int) -> list[str]:
        """The words that are most common in this class for how much they favour it."""
        own, prior = self.token_counts[:, label], self.priors[label]
        shares = own / self.token_counts.sum(axis=1).clip(1e-300)
        merit = own * np.log(shares.clip(1e-300) / prior) * (shares - prior)
        words = (self.vocabulary[t] for t in np.argsort(-merit, kind="stable") if shares[t] > prior)
        return list(islice((word for word in words if not word.startswith(WHOLE)), count))

    def typical(self, coordinates: Floats, counts: Floats, label: int) -> Value:
        return ", ".join(self.telling_words(label, WORDS_SHOWN)) or NOT_KEPT

    def detail(self, batch: Batch, row: int, toward: int, against: int) -> str | None:
        tokens = tokenise(batch.text(self.name).at(row), self.faces)
        words = [token for token in tokens if token in self._positions and not token.startswith(WHOLE)]
        log_odds = self.token_log_odds[[self._positions[word] for word in words]]
        pushes = log_odds[:, toward] - log_odds[:, against]
        return ", ".join([words[i] for i in np.argsort(-pushes, kind="stable") if pushes[i] > 0][:WORDS_SHOWN]) or None

    def describe(self) -> dict[str, object]:
        return super().describe() | {"vocabulary": len(self.vocabulary)}

    def describe_classes(self, classes: list[str]) -> dict[str, object]:
        return {"words": {name: self.telling_words(c, 8) if self.informative else [] for c, name in enumerate(classes)}}
