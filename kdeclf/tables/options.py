"""How to read a table, and how large one may be."""

from dataclasses import dataclass

from kdeclf.errors import OptionError
from kdeclf.messages.wording import for_caller, option, quoted

WHITESPACE = "whitespace"
MOST_COLUMNS = 10_000
LONGEST_FIELD = 2**20
LONGEST_ROW = 2**24


@dataclass(frozen=True)
class ReadOptions:
    sep: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str = "utf-8"
    skip_rows: int = 0
    header: bool = True
    na_values: tuple[str, ...] = ()
    skip_bad_rows: bool = False
    sheet: str | None = None
    header_rows: int = 1
    levels: frozenset[str] = frozenset()
    """What the file declares to be categories, and so not missing even if spelled NA."""
    date_order: str | None = None

    def __post_init__(self) -> None:
        sep, thousands = self.sep, self.thousands
        if self.header_rows < 1 or (self.header_rows > 1 and not self.header):
            headless = for_caller("--no-header", "header=False")
            raise OptionError(f"{option('header_rows')} counts from 1, and does not go with {headless}.")
        if (
            sep is not None
            and sep != WHITESPACE
            and (len(sep) != 1 or not sep.isascii() or sep.isalnum() or sep in '"\r\n\0')
        ):
            raise OptionError(f"--sep {quoted(sep)} is not a separator. Give one ASCII character, tab or whitespace.")
        if self.date_order not in (None, "dmy", "mdy"):
            raise OptionError(f"{option('date_order', self.date_order)} is not known. Give dmy or mdy.")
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
