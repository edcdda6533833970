"""The options that say how to read a table."""

from dataclasses import dataclass
from enum import StrEnum
from operator import not_
from typing import Annotated

from kdeclf.errors import OptionError
from kdeclf.messages.wording import for_caller, option, quoted
from kdeclf.options.declaration import Flag, Keyword, Options, unless_none
from kdeclf.options.text import typed, typed_list

WHITESPACE = "whitespace"
ENCODING = Flag("NAME", "The text encoding, such as cp1252 or utf-16. Default: utf-8.", name="encoding")
DATE_ORDER = Flag("dmy|mdy", "How to read 03/09/2024 where no cell tells.")


class OnBadRows(StrEnum):
    """These are the choices of `--on-bad-rows`."""

    STOP = "stop"
    SKIP = "skip"


def check_date_order(order: str | None) -> None:
    """Raise an OptionError if the order of day and month is not a known one."""
    if order not in (None, "dmy", "mdy"):
        raise OptionError(f"{option('date_order', order)} is not known. Give dmy or mdy.")


def _separator(text: str) -> str:
    """Return the separator that the text names, since a tab is hard to type."""
    return "\t" if text in ("tab", "\\t") else text


def _missing_spellings(text: str) -> tuple[str, ...]:
    """Return the listed spellings. An empty list still counts as given, and so sets a model's own aside."""
    return typed_list(text) or ("",)


def skips_bad_rows(choice: str) -> bool:
    """Return whether this choice of `on_bad_rows` is to skip them."""
    if choice not in list(OnBadRows):
        raise OptionError(f"{option('on_bad_rows')} is {choice!r}, which is not known. Give 'stop' or 'skip'.")
    return choice == OnBadRows.SKIP


@dataclass(frozen=True)
class ReadOptions(Options):
    """These options say how a file is laid out and how its cells are spelled. The keywords are `read_table`'s."""

    sep: Annotated[
        str | None,
        Flag(
            "CHAR",
            "The separator, tab or whitespace. Default: found among comma, semicolon, tab and bar.",
            convert=_separator,
        ),
        Keyword(),
    ] = None
    decimal: Annotated[str | None, Flag("CHAR", "The decimal mark. Default: found from the numbers."), Keyword()] = None
    thousands: Annotated[str | None, Flag("CHAR", "The thousands separator. Default: none."), Keyword()] = None
    encoding: Annotated[str, ENCODING, Keyword()] = "utf-8"
    skip_rows: Annotated[int, Flag("N", "Skip this many lines at the top.", int, minimum=0), Keyword()] = 0
    header: Annotated[
        bool,
        Flag(None, "The file has no header; columns are called 1, 2, 3 and so on.", bool, not_, name="no-header"),
        Keyword(),
    ] = True
    na_values: Annotated[
        tuple[str, ...],
        Flag("A,B", "Treat these spellings as missing cells too.", convert=_missing_spellings),
        Keyword(tuple),
    ] = ()
    skip_bad_rows: Annotated[
        bool,
        Flag(None, "Stop at a bad row, or skip it with a warning.", OnBadRows, skips_bad_rows, name="on-bad-rows"),
    ] = False
    sheet: Annotated[
        str | None,
        Flag("NAME|N", "Which sheet of a workbook. Default: the first with cells.", convert=typed),
        Keyword(unless_none(str)),
    ] = None
    header_rows: Annotated[
        int,
        Flag("N", "The header has this many rows. A column is named by its first filled cell in them.", int),
        Keyword(),
    ] = 1
    levels: frozenset[str] = frozenset()
    """These are the levels that the file itself declares, which are not missing cells even if spelled NA."""
    date_order: Annotated[str | None, DATE_ORDER] = None

    def __post_init__(self) -> None:
        sep = self.sep
        thousands = self.thousands
        if self.header_rows < 1 or (self.header_rows > 1 and not self.header):
            headless = for_caller("--no-header", "header=False")
            raise OptionError(f"{option('header_rows')} counts from 1, and does not go with {headless}.")
        if (
            sep is not None
            and sep != WHITESPACE
            and (len(sep) != 1 or not sep.isascii() or sep.isalnum() or sep in '"\r\n\0')
        ):
            raise OptionError(f"--sep {quoted(sep)} is not a separator. Give one ASCII character, tab or whitespace.")
        check_date_order(self.date_order)
        if self.decimal not in (None, ".", ","):
            raise OptionError(f"--decimal {quoted(str(self.decimal))} is not known. Give a point or a comma.")
        if thousands is not None and (len(thousands) != 1 or thousands.isalnum() or thousands in "+-"):
            raise OptionError(f"--thousands {quoted(thousands)} is not one punctuation mark or a space.")
        if thousands is not None and thousands == self.decimal:
            raise OptionError("--thousands and --decimal must differ.")
        try:
            "a".encode(self.encoding)
        except (LookupError, ValueError):
            raise OptionError(
                f"--encoding {quoted(self.encoding)} is not known. Common ones are utf-8, cp1252 and utf-16."
            ) from None
