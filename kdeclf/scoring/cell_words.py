"""This puts each kind of column into the words that reasons and explanations show.

Where a function takes a `tag`, that is the position of the tag among the model's heads, or None if a row has one label.
"""

from collections.abc import Iterable
from datetime import timedelta, timezone

import numpy as np
from numpy.typing import NDArray

from kdeclf.columns.column import NOT_KEPT, Column, Feature, Value
from kdeclf.columns.numbers import Measure, Numbers, Quantity
from kdeclf.columns.text import Text
from kdeclf.columns.times_of_day import TimeOfDay
from kdeclf.columns.timestamps import WEEKDAYS, Timestamp
from kdeclf.columns.vector import Vector
from kdeclf.columns.words import WHOLE, as_typed, is_pair, unaccented
from kdeclf.numerics import scaling
from kdeclf.numerics.arrays import Floats
from kdeclf.tables.cells import Cells, TextColumn, as_text
from kdeclf.tables.dates import MONTHS

PARTS_OF_DAY = ("night", "morning", "afternoon", "evening")
WORDS_SHOWN = 3
WORDS_LISTED = 8
"""A model's description lists this many words for each class."""


def cells_to_show(feature: Feature, cells: Cells, values: Cells) -> Cells:
    """Return the scored cells as their table spelled them, or their parsed values where those say it better."""
    match feature, cells:
        case (Vector(), _) | (Numbers(binary=True) | Numbers(durations=True), TextColumn()):
            return values
        case _:
            return cells


def show_cell(feature: Feature, cells: Cells, row: int, encoded: Floats) -> Value:
    """Return one of the `cells_to_show`, as the user knows it. `encoded` holds its coordinates."""
    match feature:
        case Quantity():
            return feature.show(encoded)
        case _:
            return _text_at(cells, row)


def show_value(feature: Feature, values: Cells, row: int) -> Value:
    """Return a training row's cell as the user knows it, from the parsed values that the model keeps."""
    match feature, values:
        case Measure() as measure, np.ndarray() as numbers:
            return measure.spelled(float(numbers[row])) if np.isfinite(numbers[row]) else None
        case _:
            return _text_at(values, row)


def typical(feature: Feature, encoded: Floats, counts: Floats, label: int, tag: int | None) -> Value:
    """Return the usual cell of a class, from the coordinates and the counts of its rows."""
    match feature:
        case Text() if feature.grams and tag is not None:
            # Its word counts are those of one tag alone.
            return NOT_KEPT
        case Text() if feature.levels:
            return feature.levels[int(feature.level_counts[:, label].argmax())]
        case Text():
            return ", ".join(telling_words(feature, label, WORDS_SHOWN)) or NOT_KEPT
        case Timestamp() if feature.cycles and (present := ~feature.is_missing(encoded)).any():
            moments, which = np.unique(_moments(feature, encoded[present, 0]), return_inverse=True)
            return str(moments[np.bincount(which, counts[present]).argmax()])
        case _:
            columns = zip(encoded.T, feature.coordinates, strict=True)
            usual = [scaling.typical(column, counts, bool(coordinate.levels)) for column, coordinate in columns]
            return feature.show(np.array(usual))


def detail(feature: Feature, values: Cells, row: int, toward: int, against: int, tag: int | None) -> str | None:
    """Return what in a row's cell counts for one class against another, or None where the cell alone says it.

    That is a text's deciding words, or a time in words such as "Friday evening".
    """
    match feature, values:
        case Text() as text, TextColumn() as texts if text.levels and text.whole_position(texts.at(row)) is not None:
            return None
        case Text() as text, TextColumn() as texts:
            return _deciding_words(text, texts[np.array([row])], toward, against, tag)
        case Timestamp() as stamp, np.ndarray() as days if stamp.cycles and np.isfinite(days[row]):
            return str(_moments(stamp, days[[row]])[0]) + _zone_suffix(stamp)
        case TimeOfDay(), np.ndarray() as seconds if np.isfinite(seconds[row]):
            return PARTS_OF_DAY[int(seconds[row] // 21600)]
        case _:
            return None


def describe_classes(column: Column, classes: list[str]) -> dict[str, object]:
    """Return what a column has learned of each class, as JSON values."""
    match column:
        case Text():
            count = WORDS_LISTED if column.informative else 0
            return {"words": {name: telling_words(column, label, count) for label, name in enumerate(classes)}}
        case _:
            return {}


def telling_words(text: Text, label: int, count: int) -> list[str]:
    """Return up to `count` words that mark this class.

    They rank by how common they are in it and how much they favour it.
    """
    in_class = text.token_counts[:, label]
    prior = text.priors[label]
    shares = in_class / text.token_counts.sum(axis=1).clip(1e-300)
    merit = in_class * np.log(shares.clip(1e-300) / prior) * (shares - prior) * text.token_weights
    words = (text.vocabulary[token] for token in np.argsort(-merit, kind="stable") if shares[token] > prior)
    return _first_words((word for word in words if _is_worth_showing(text, word)), count)


def _text_at(cells: Cells, row: int) -> str | None:
    return as_text(cells[np.array([row])]).at(0).strip() or None


def _deciding_words(text: Text, cell: TextColumn, toward: int, against: int, tag: int | None) -> str | None:
    """Return the cell's marker words, and then the words that most favour one class against the other.

    A marker is a word whose link to a class reverses with another column.
    """
    (tokens,) = text.tokens(cell)
    words = [token for token in tokens if token in text.positions and _is_worth_showing(text, token)]
    if text.grams and tag is not None and words:
        words = [word for word in words if not is_pair(word)]
        typed = TextColumn(np.arange(len(words)), list(map(as_typed, words)))
        pushes = text.grams.encode(typed, text.terms)[0][:, tag] * (toward - against)
        merits = pushes
    else:
        log_odds = text.token_log_odds[[text.positions[word] for word in words]]
        pushes = log_odds[:, toward] - log_odds[:, against]
        # A word that marks the class among all is a better reason than one that the rival merely lacks.
        merits = pushes + log_odds[:, toward]
    markers = [word for word in text.markers if word in tokens]
    telling = [words[position] for position in np.argsort(-merits, kind="stable") if pushes[position] > 0]
    return ", ".join(_first_words(markers + telling, WORDS_SHOWN)) or None


def _is_worth_showing(text: Text, token: str) -> bool:
    """Return whether a known token is a word, a sign, or a pair that likely tells more than its words do."""
    if is_pair(token):
        return bool(text.token_weights[text.positions[token]] > 0.5)
    return not token.startswith(WHOLE)


def _first_words(tokens: Iterable[str], count: int) -> list[str]:
    """Return the first `count` words and pairs, with no word twice.

    Where the tokens hold a word both without and then with its accents, the accented one is shown.
    """
    shown: dict[str, str] = {}
    said: set[str] = set()
    for token in (token for token in tokens if not token.startswith(WHOLE)):
        bare = unaccented(token)
        if shown.get(bare) == bare:
            shown[bare] = token
        elif said.isdisjoint(bare.split(" ")):
            if len(shown) == count:
                break
            shown[bare] = token
            said.update(bare.split(" "))
    return list(map(as_typed, shown.values()))


def _moments(stamp: Timestamp, days: Floats) -> NDArray[np.str_]:
    """Return each time in words such as "Friday evening", or as its month where the season is the only cycle."""
    whole_days = np.floor(days).astype(int)
    parts = []
    if "weekday" in stamp.cycles:
        parts.append(np.array(WEEKDAYS)[whole_days % 7])
    if "time of day" in stamp.cycles:
        parts.append(np.array(PARTS_OF_DAY)[(days % 1 * 4).astype(int) % 4])
    if not parts:
        months = whole_days.astype("M8[D]").astype("M8[M]").astype(int) % 12
        parts.append(np.char.capitalize(MONTHS)[months])
    return np.array([" ".join(words) for words in zip(*parts, strict=True)])


def _zone_suffix(stamp: Timestamp) -> str:
    """Return the zone that all the training times had, as in " UTC+01:00". It is empty if they shared none."""
    if stamp.zone is None or not len(stamp.offsets):
        return ""
    return f" {timezone(timedelta(seconds=stamp.zone))}"
