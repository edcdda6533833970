"""Choosing each column's kind, from its role and from what the user said.

A named backend takes numbers, amounts, categories and vectors, and whatever else is named. `auto` also takes:

timestamps           dates, unless no cell tells the day from the month
times and durations  over four fifths of the cells are such, and they are more than a dozen recurring levels
text                 cells of several words, some of which recur; lists of tags; ids whose words predict the label
codes                categories of over FEW_LEVELS levels
"""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Self

import numpy as np

from kdeclf.columns.amounts import Amounts
from kdeclf.columns.categories import COMMON_ROWS, FEW_LEVELS, Categories
from kdeclf.columns.codes import Codes
from kdeclf.columns.column import Column, Feature, Folds, Role
from kdeclf.columns.numbers import Numbers
from kdeclf.columns.roles import RawColumn, guess_role, looks_like_id
from kdeclf.columns.text import Text
from kdeclf.columns.times_of_day import Duration, TimeOfDay
from kdeclf.columns.timestamps import Elapsed, Timestamp
from kdeclf.columns.tokens import z_score
from kdeclf.columns.vector import Vector
from kdeclf.columns.words import WHOLE, count_words, is_plain_word, plain_tokens, tokenise, without_markup
from kdeclf.messages import notices
from kdeclf.messages.wording import option, quoted
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.options.columns import ColumnOptions
from kdeclf.tables import clocks, dates
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import Seconds, TextColumn, Timestamps, as_text
from kdeclf.tables.names import folded
from kdeclf.tables.numerals import unit_of
from kdeclf.tables.vectors import LONG, OPENINGS, Vectors

_SHORT_DATE = re.compile(r"(\d\d)([-/.])(?:0\d|1[012])\2(\d\d)(?!\d)")
_TAGS = re.compile(r"[\[({][\d\s,;]*[\])}]")
_ARRAY = re.compile(r"\[|\{\S*$")
"""PostgreSQL's braces hold no space, unlike those of a set."""
_NAMED_AS_DURATION = re.compile(r"(?i)(?<![a-z])(pace|lap|split|duration|elapsed|length|runtime)s?(?![a-z])")


@dataclass(frozen=True)
class Kinds:
    """One column, not yet fitted, as each sort of model takes it."""

    named: Column
    auto: Column

    @classmethod
    def both(cls, column: Column) -> Self:
        return cls(column, column)

    @property
    def is_timestamp(self) -> bool:
        """Whether it holds dates, used or not."""
        return isinstance(self.auto, Elapsed) or self.auto.role == Role.DATE


def choose_kinds(column: RawColumn, choices: ColumnOptions, for_auto: bool) -> Kinds:
    if size := _vector_size(column):
        vector = Vector(column.name, Role.VECTOR, size=size)
        return Kinds(vector, replace(vector, projected=True))
    name, role = column.name, guess_role(column)
    given = None if role == Role.NUMERIC else given_spelling(column, choices)
    spelling = given or (None if role == Role.DATE else _guessed_spelling(column))
    if role == Role.DATE or spelling:
        stamp = timestamp_of(column, choices.date_order, spelling, column.chosen, tell=for_auto)
        if not isinstance(stamp, Timestamp):
            return Kinds.both(stamp)
        return Kinds(stamp.elapsed() if column.chosen else Column(name, Role.DATE), stamp)
    if isinstance(column.cells, Seconds) and role == Role.NUMERIC:
        return Kinds.both(Numbers(name, role, durations=True))
    if not isinstance(column.cells, TextColumn):
        return Kinds.both({Role.NUMERIC: Numbers, Role.CATEGORICAL: Categories}.get(role, Column)(name, role))
    if role == Role.NUMERIC:
        units = set(map(unit_of, column.seen))
        if len(units - {None}) > 1 and column.mostly(_is_duration):
            return Kinds.both(Duration(name, Role.DURATION))
        return Kinds.both(Amounts.spelled_like(name, column.seen, column.numerals) or Numbers(name, role))
    if role not in (Role.ID, Role.CATEGORICAL):
        return Kinds.both(Column(name, role))
    plain = Column(name, role) if role == Role.ID else Categories(name, role)
    scattered = role == Role.ID or (len(column.seen) > FEW_LEVELS and max(column.seen.values()) < COMMON_ROWS)
    if not for_auto or (scattered and looks_like_id(column.name) and not column.chosen):
        return Kinds.both(plain)
    richer = clock_of(column) or _text(column, role) or (None if role == Role.ID else codes_of(name, column.seen))
    return Kinds(plain, richer or plain)


def _vector_size(column: RawColumn) -> int:
    """Whole numbers in lists of uneven length are tags, and a few lists that recur are levels, as [0, 10] is."""
    if isinstance(column.cells, Vectors):
        return int(column.cells.values.shape[1])
    if not (isinstance(column.cells, TextColumn) and column.mostly(lambda text: text.startswith(OPENINGS))):
        return 0
    if len(column.seen) <= min(FEW_LEVELS, column.seen.total() / 2):
        return 0
    lists = Vectors.of(list(column.seen)[:: 1 + len(column.seen) // 1000])
    size, whole = int(lists.values.shape[1]), not (np.nan_to_num(lists.values) % 1).any()
    like_tags = whole and size < LONG
    # In other brackets, a few numbers are a place or a colour, and whole ones are tags.
    if (size <= 4 or like_tags) and not column.mostly(_ARRAY.match):
        return 0
    if like_tags:
        lengths = {len(text.replace(",", " ").strip("[]{} ").split()) for text in column.seen} - {0}
        return size * (size > 1 and len(lengths) == 1 and not _are_sets(lists.values))
    return size * bool(size > 1 and np.mean(lists.lengths == size) > (0.95 if whole else 0.5))


def _are_sets(values: Floats) -> bool:
    """Places that draw on the same numbers, and yet no list holds one twice, as counts or colours would."""
    first, second = (set(place.tolist()) for place in values.T[:2])
    shared = len(first & second) > min(len(first), len(second)) / 4
    return shared and not (np.diff(np.sort(values)) == 0).any()


def _guessed_spelling(column: RawColumn) -> str | None:
    if isinstance(cells := column.cells, np.ndarray):
        present = cells[~np.isnan(cells)]
        if not len(present) or (present[:1000] % 1).any() or not 1.9e7 < np.median(present) < 2.1e13:
            return None
    fitting = (each for each in dates.GUESSED_SPELLINGS if column.mostly(partial(dates.is_date, spelling=each)))
    return next(fitting, None) if len(column.seen) > 1 else None


def given_spelling(column: RawColumn, choices: ColumnOptions) -> str | None:
    pattern = None if isinstance(column.cells, Timestamps) else choices.date_format
    return pattern if pattern and column.mostly(partial(dates.by_pattern, pattern=pattern)) else None


def year_last(column: RawColumn) -> str | None:
    """A run such as 42000 to 42099 differs only in what would be the year, and is no date."""
    spelling = next((each for each in dates.YEAR_LAST if column.mostly(dates.SPELLINGS[each].fullmatch)), None)
    return spelling if spelling and len({text.removesuffix(".0")[:-4] for text in column.seen}) > 1 else None


def timestamp_of(column: RawColumn, date_order: str | None, spelling: str | None, strict: bool, tell: bool) -> Column:
    if spelling is None and date_order is None and isinstance(column.cells, TextColumn):
        spelling = _year_first(column)
    seconds, offsets, shown = dates.read_column(column.cells, column.numerals, "dmy", spelling)
    orders = [order for number, order in enumerate(dates.ORDERS) if number in shown]
    order = orders[0] if len(orders) == 1 else date_order
    if order is None and not column.chosen and dates.IN_DOUBT in shown:
        if tell:
            doubtful = as_text(column.cells).at(int(shown.argmax()))
            notices.note(
                f"left out {quoted(column.name)}: its cells do not tell whether {quoted(doubtful)} has the day or the "
                f"month first. Pass {option('date_order', 'dmy')} or {option('date_order', 'mdy')} to use it."
            )
        return Column(column.name, Role.DATE)
    offsets = np.unique(offsets[np.isfinite(seconds)])
    return Timestamp(column.name, Role.TIMESTAMP, order=order, spelling=spelling, strict=strict, offsets=offsets)


def _year_first(column: RawColumn) -> str | None:
    """The pattern of dates such as 24-03-15, if it is their last field that runs through a month's days."""
    found = [match for text in islice(column.seen, 2000) if (match := _SHORT_DATE.match(text))]
    firsts, lasts = ({int(match[field]) for match in found} for field in (1, 3))
    if len(lasts) <= max(12, len(firsts)) or not 1 <= min(lasts) <= 27 < max(lasts) <= 31:
        return None
    return found[0][2].join(["%y", "%m", "%d"]) + ["", " %H:%M", " %H:%M:%S"][min(2, found[0].string.count(":"))]


def named_as_dates(column: RawColumn, choices: ColumnOptions) -> Column:
    """For --dates and --time, under whichever spelling reads most of the cells."""
    spelling = given_spelling(column, choices)
    if not (spelling or isinstance(column.cells, Timestamps)):
        if clock := clock_of(column, fewest=0):
            return clock
        met = [None, *(each for each, form in dates.SPELLINGS.items() if any(map(form.fullmatch, column.seen)))]
        spelling = year_last(column) or max(met, key=lambda each: column.share(partial(dates.is_date, spelling=each)))
    return timestamp_of(column, choices.date_order, spelling, strict=True, tell=True)


def _is_duration(text: str) -> bool:
    return math.isfinite(clocks.duration(text))


def clock_of(column: RawColumn, fewest: int = 12) -> Feature | None:
    if len(column.seen) <= min(fewest, column.seen.total() / 2):
        return None
    if column.mostly(_is_duration) and any(_is_duration(text) and not _is_time(text) for text in column.seen):
        return Duration(column.name, Role.DURATION)
    if column.mostly(clocks.has_two_fields) and _are_minutes(column):
        return Duration(column.name, Role.DURATION)
    return TimeOfDay(column.name, Role.TIME) if column.mostly(_is_time) else None


def _are_minutes(column: RawColumn) -> bool:
    """Of cells such as 5:32. A clock that runs in the small hours also runs late at night, or pads them as 05:32."""
    firsts = [text.partition(":")[0] for text in column.seen if clocks.has_two_fields(text)]
    padded, numbers = any(len(first) == 2 and first < "10" for first in firsts), list(map(int, firsts))
    return bool(_NAMED_AS_DURATION.search(column.name)) or (not padded and min(numbers) < 6 and max(numbers) < 22)


def _is_time(text: str) -> bool:
    return math.isfinite(clocks.time_of_day(text))


def _text(column: RawColumn, role: Role) -> Feature | None:
    seen = column.seen
    if looks_like_id(column.name) or (role != Role.ID and len(seen) <= FEW_LEVELS):
        return None
    texts = list(seen)[:: 1 + len(seen) // 2000]
    weights, texts = [seen[text] for text in texts], list(map(without_markup, texts))
    words = math.inf if column.mostly(_TAGS.fullmatch) else np.average(list(map(count_words, texts)), weights=weights)
    # A name of two words that nearly always recurs is a level.
    if words < (1.5 if sum(rows <= 1 for rows in seen.values()) > 0.1 * seen.total() or role == Role.ID else 3):
        return None
    tokens = Counter(token for text in texts for token in tokenise(text) if not token.startswith(WHOLE))
    recurring = sum(times for times in tokens.values() if times > 1)
    return auto_text(column.name) if recurring > 0.1 * tokens.total() else None


def auto_text(name: str) -> Text:
    return Text(name, Role.TEXT, plain=True, most_new=1.0)


def tried_as_text(kinds: Kinds, batch: Batch, labels: Ints) -> Kinds:
    """What only looks like an id, as a URL or a card descriptor does, is text if its words clearly predict the label.

    Tokens with digits have no say, since they name a row, its batch or its owner. Copies of a cell count once.
    """
    name = kinds.auto.name
    if kinds.auto.role != Role.ID or looks_like_id(name) or not isinstance(cells := batch.cells[name], TextColumn):
        return kinds
    pairs = sorted({(cells.texts[code], label) for code, label in zip(cells.codes, labels.tolist(), strict=True)})
    pairs = pairs[:: 1 + len(pairs) // 3000]
    words = TextColumn.of([" ".join(filter(is_plain_word, plain_tokens(text))) for text, _ in pairs])
    own, ones = np.unique([label for _, label in pairs], return_inverse=True)[1], np.ones(len(pairs))
    if len(set(words.texts)) == 1 or not own.any():
        return kinds
    folds = Folds(own, ones, np.bincount(own) / len(own), [ones * (ones.cumsum() % 5 == fold) for fold in range(5)])
    text, odds = Text(name, Role.TEXT).cross_fitted(
        Batch(batch.origin, np.arange(len(own)), {name: words}), folds, True
    )
    return replace(kinds, auto=auto_text(name)) if z_score(odds @ text.directions.T, folds) > 3 else kinds


def codes_of(name: str, levels: Iterable[str]) -> Feature | None:
    return Codes(name, Role.CATEGORICAL) if len(set(map(folded, levels))) > FEW_LEVELS else None
