"""What the user said about the columns of a training table."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import combinations
from typing import Any, Self

from kdeclf.errors import OptionError
from kdeclf.messages.wording import listed, option
from kdeclf.tables.dates import ORDERS, is_pattern
from kdeclf.tables.names import match_names
from kdeclf.tables.table import Table

COLUMN_LISTS = ("features", "ignore", "categorical", "dates", "text")
ROLES = ("label", "weight", "group", "id")
"""Each names one column that is not a feature."""
OWN = "kdeclf_"
"""Starts the names of the columns that `suggest` adds, which are never features."""
DRAW, CHOSEN, RANDOM = f"{OWN}draw", "chosen", "random"


@dataclass(frozen=True)
class ColumnChoices:
    label: str
    weight: str | None = None
    features: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    dates: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    date_order: str | None = None
    date_format: str | None = None
    group: str | None = None
    id: str | None = None
    time: str | None = None
    """Orders the rows. It is a feature or not, as it would be otherwise."""
    gap: str | float | timedelta | None = None
    """The time that cv leaves out before each test, as the user gave it."""
    label_sep: str | None = None
    """Between a row's tags, or "none". Once a table is read, None means that it has one label a row."""
    label_order: tuple[str, ...] = ()
    """From lowest to highest, if the table declares that."""

    def __post_init__(self) -> None:
        if self.label_sep not in (None, "none") and (len(str(self.label_sep)) != 1 or str(self.label_sep).isalnum()):
            raise OptionError(
                f"{option('label_sep', self.label_sep)} cannot be used. Give one sign, such as |, or none."
            )
        if self.gap is not None and self.time is None:
            raise OptionError(f"{option('gap')} needs {option('time')}, to say when each row is from.")
        if self.date_order not in (None, *ORDERS):
            raise OptionError(f"{option('date_order', self.date_order)} is not known. Give dmy or mdy.")
        if self.date_format is not None and not is_pattern(self.date_format):
            remedy = "Give a strptime pattern with a year, such as '%d.%m.%Y %Hh%M'."
            raise OptionError(f"{option('date_format', self.date_format)} cannot be used. {remedy}")

    def _named(self, keys: Iterable[str] = (*ROLES, "time", *COLUMN_LISTS)) -> dict[str, tuple[str, ...]]:
        given = {key: getattr(self, key) for key in keys}
        return {key: (names,) if isinstance(names, str) else names for key, names in given.items() if names is not None}

    def names(self, *keys: str) -> list[str]:
        """The columns named under these keys, or under any."""
        return [name for names in (self._named(keys) if keys else self._named()).values() for name in names]

    def as_spelled_in(self, table: Table, need_label: bool = True) -> Self:
        spelled: dict[str, Any] = {}
        for key, wanted in self._named().items():
            if key == "label" and not (need_label or match_names(wanted, table.names)):
                continue
            names = tuple(table.names[position] for position in table.locate(wanted, f"for {option(key)}").values())
            spelled[key] = names if key in COLUMN_LISTS else names[0]
        return replace(self, **spelled)

    def candidates(self, header: list[str]) -> list[str]:
        """The columns that may become features."""
        for keys in (
            ("label", "time"),
            (*ROLES, "features", "ignore"),
            (*ROLES, "dates", "text"),
            ("categorical", "dates", "text"),
        ):
            for (key, names), (other, more) in combinations(self._named(keys).items(), 2):
                if clash := sorted(set(names) & set(more)):
                    raise OptionError(f"{listed(clash)} can be in only one of {option(key)} and {option(other)}.")
        excluded, chosen = {"", *self.names(*ROLES), *self.ignore}, set(self.features or header)
        return [name for name in header if name not in excluded and name in chosen and not name.startswith(OWN)]

    def parameters(self) -> dict[str, object]:
        """As the Python interface takes them."""
        lists = {name: list(getattr(self, name)) or None for name in COLUMN_LISTS}
        return lists | {"date_order": self.date_order, "date_format": self.date_format, "label_sep": self.label_sep}
