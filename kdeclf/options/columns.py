"""These options say what the columns of a training table are for."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import combinations
from numbers import Real
from typing import Annotated

from kdeclf.errors import OptionError
from kdeclf.messages.wording import listed, option
from kdeclf.options.declaration import Flag, Keyword, Options, unless_none
from kdeclf.options.reading import DATE_ORDER, check_date_order
from kdeclf.options.text import trimmed, typed, typed_list

ROLES = ("label", "weight", "group", "id")
"""Each of these options names one column that is not a feature."""
OWN = "kdeclf_"
"""This starts the names of the columns that `suggest` adds, which are never features."""
DRAW = f"{OWN}draw"
"""In this column `suggest` records how it picked a row: as `CHOSEN` or as `RANDOM`."""
CHOSEN = "chosen"
RANDOM = "random"
NONE = "none"
"""Given for the group or the time, this says not to look for one. Given for blanks among tags, it means no tag."""
SKIP = "skip"
"""Given for blank labels, this says that their rows are unlabelled."""
_SAMPLE = datetime(2001, 11, 22, 13, 44, 55, tzinfo=UTC)


def is_date_pattern(pattern: object) -> bool:
    """Return whether strptime takes this pattern, and the pattern has a year."""
    try:
        return isinstance(pattern, str) and datetime.strptime(_SAMPLE.strftime(pattern), pattern).year == _SAMPLE.year
    except (ValueError, re.error):
        return False


def _column_or_none(text: str) -> str | None:
    """Return the column's name, or None for empty text, which a script's unset variable gives."""
    return typed(text) or None


def _label_or_none(label: object) -> str | None:
    """Return the label as text, or None if it is None or empty."""
    return None if label is None else trimmed(typed(str(label))) or None


def _gap(given: object) -> str | float:
    """Return a Python caller's gap as a model file can store it."""
    import numpy as np

    if isinstance(given, np.timedelta64):
        return f"{given / np.timedelta64(1, 's'):f}s"
    if isinstance(given, timedelta):
        return f"{given.total_seconds():f}s"
    return float(given) if isinstance(given, Real) else str(given)


def _column_list(description: str) -> Flag:
    """Return a flag that lists columns."""
    return Flag("A,B", description, convert=typed_list)


WEIGHT = Flag("COLUMN", "A column of counts: weight 3 is three copies of the row.", convert=_column_or_none)


@dataclass(frozen=True)
class ColumnOptions(Options):
    """These options hold what the user said about the columns of a training table.

    The keywords are parameters of `KDEClassifier`. The label, weight, group, id and time are arguments of its `fit`.
    """

    label: Annotated[str, Flag("COLUMN", "The column that holds the classes.", convert=typed)]
    weight: Annotated[str | None, WEIGHT] = None
    features: Annotated[
        tuple[str, ...],
        _column_list("Use only these columns, even if they look like ids or dates."),
        Keyword(),
    ] = ()
    ignore: Annotated[tuple[str, ...], _column_list("Leave these columns out."), Keyword()] = ()
    categorical: Annotated[
        tuple[str, ...],
        _column_list("Treat these columns as categories, whatever they hold."),
        Keyword(),
    ] = ()
    dates: Annotated[
        tuple[str, ...],
        _column_list("Read these columns as dates or times, whatever they look like."),
        Keyword(),
    ] = ()
    text: Annotated[tuple[str, ...], _column_list("Read these columns as free text."), Keyword()] = ()
    rising: Annotated[
        tuple[str, ...],
        _column_list("The probability of --positive never falls as one of these columns grows."),
        Keyword(),
    ] = ()
    falling: Annotated[
        tuple[str, ...],
        _column_list("The probability of --positive never rises as one of these columns grows."),
        Keyword(),
    ] = ()
    date_order: Annotated[str | None, DATE_ORDER, Keyword()] = None
    date_format: Annotated[
        str | None,
        Flag("PATTERN", "How dates are written, if kdeclf cannot tell: a strptime pattern such as %Y-%j."),
        Keyword(),
    ] = None
    group: Annotated[
        str | None,
        Flag(
            "COLUMN",
            "The column that says whom a row is about, so that tests use new groups. Give none to find no "
            "groups. Default: found from the cells.",
            convert=_column_or_none,
        ),
    ] = None
    id: Annotated[
        str | None, Flag("COLUMN", "The column that names each row. The model does not learn from it.", convert=typed)
    ] = None
    time: Annotated[
        str | None,
        Flag(
            "COLUMN",
            "The column that puts the rows in order of time, so that tests use later ones. Give none to find "
            "no clock. Default: found from the cells.",
            convert=_column_or_none,
        ),
    ] = None
    """This column orders the rows. Naming it here does not change whether it is a feature."""
    gap: Annotated[
        str | float | None,
        Flag("DURATION", "How long it takes until a label is known, as in 7d. Tests and histories skip that."),
        Keyword(unless_none(_gap)),
    ] = None
    """Tests and histories leave this much time out before each row."""
    label_sep: Annotated[
        str | None,
        Flag("CHAR", "The sign between a row's tags, such as |. Give none for one label a row."),
        Keyword(),
    ] = None
    """This stands between a row's tags, or is "none"."""
    blank_label: Annotated[
        str | None,
        Flag(
            "skip|none|TEXT",
            "What a blank label means: an unlabelled row, no tag, or the class TEXT. Default: skip, or none for tags.",
            convert=_label_or_none,
        ),
        Keyword(_label_or_none),
    ] = None
    """This is `SKIP`, `NONE` or the label that blank cells stand for. With one label a row, "none" is such a label."""
    off: tuple[str, ...] = ()
    """This holds whichever of "group" and "time" were given as `NONE`. It is set once the header is known."""

    def __post_init__(self) -> None:
        if self.label_sep not in (None, "none") and (len(str(self.label_sep)) != 1 or str(self.label_sep).isalnum()):
            raise OptionError(
                f"{option('label_sep', self.label_sep)} cannot be used. Give one sign, such as |, or none."
            )
        if self.gap is not None and self.time == NONE:
            raise OptionError(f"{option('gap')} needs {option('time')}, to say when each row is from.")
        check_date_order(self.date_order)
        if self.date_format is not None and not is_date_pattern(self.date_format):
            remedy = "Give a strptime pattern with a year, such as '%d.%m.%Y %Hh%M'."
            raise OptionError(f"{option('date_format', self.date_format)} cannot be used. {remedy}")

    @property
    def promised(self) -> tuple[str, ...]:
        """These are the columns with which the answer must move one way."""
        return (*self.rising, *self.falling)

    def names_by_key(self, keys: Iterable[str] = ()) -> dict[str, tuple[str, ...]]:
        """Return the columns that each of these options names.

        If `keys` names no option, every option that names columns counts.
        """
        given = {key: getattr(self, key) for key in keys or (*ROLES, "time", *COLUMN_LISTS)}
        return {key: (names,) if isinstance(names, str) else names for key, names in given.items() if names is not None}

    def names(self, *keys: str) -> list[str]:
        """Return the columns that the options in `keys` name. With no `keys`, return those that any option names."""
        return [name for names in self.names_by_key(keys).values() for name in names]

    def candidates(self, header: list[str]) -> list[str]:
        """Return the columns that may become features. A column that was given two clashing uses is an error."""
        for keys in (
            ("label", "time"),
            (*ROLES, "features", "ignore"),
            (*ROLES, "dates", "text"),
            ("categorical", "dates", "text"),
            (*ROLES, "ignore", "rising", "falling"),
        ):
            for (key, names), (other, more) in combinations(self.names_by_key(keys).items(), 2):
                if clash := sorted(set(names) & set(more)):
                    raise OptionError(f"{listed(clash)} can be in only one of {option(key)} and {option(other)}.")
        excluded = {"", *self.names(*ROLES), *self.ignore}
        chosen = set(self.features or header)
        return [name for name in header if name not in excluded and name in chosen and not name.startswith(OWN)]

    def parameters(self) -> dict[str, object]:
        """Return the keywords that a model stores, as `KDEClassifier` takes them."""
        values = {name: getattr(self, name) for name in self.keywords()}
        return values | {name: list(values[name]) or None for name in COLUMN_LISTS}


COLUMN_LISTS = tuple(name for name, flag in ColumnOptions.flags().items() if flag.convert is typed_list)
"""Each of these options lists columns: features, ignore, categorical, dates, text, rising and falling."""
