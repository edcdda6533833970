"""This file defines what every source of rows offers. Operations know a table by this interface alone."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from kdeclf.errors import DataError
from kdeclf.messages.wording import joined, listed, quoted
from kdeclf.options.reading import ReadOptions
from kdeclf.tables.batch import Batch, concatenated
from kdeclf.tables.keys import Key
from kdeclf.tables.names import match_names, nearest_name

MOST_ROWS = 100_000


class Empty(DataError):
    """This is raised for a file that has not even a header."""


class NoRows(DataError):
    """This is raised for a table that has only its header. Among several files, a file without rows is no error."""


@dataclass(frozen=True)
class Request:
    """A request says which columns to read. Each mapping takes a column's `Key` in the batches to its position."""

    inferred: Mapping[Key, int] = field(default_factory=dict)
    """These columns are read as numbers if all their cells plainly are, and otherwise as text."""
    verbatim: Mapping[Key, int] = field(default_factory=dict)
    """These columns keep their spelling, where the source has one."""
    copied: Mapping[Key, int] = field(default_factory=dict)
    """These columns are read as text, to be written out again.

    A source with data types attaches its original values.
    """
    optional: Collection[Key] = ()
    """These are the columns that some of several files may lack."""
    batch_rows: int = MOST_ROWS
    stage: str = "reading"
    bare_rows: bool = False
    """This says whether a row of empty cells is an observation."""
    find_codes: bool = False
    """This says whether digits such as 007 keep their spelling in an inferred column."""
    totals: bool = True
    """This says whether a last row that sums the others is a fault."""
    spill: Callable[[Batch], bool] = lambda batch: False
    """This is called with each batch of a table that is read whole. It returns True if it has stored the batch."""

    @property
    def modes(self) -> dict[str, Mapping[Key, int]]:
        return {"inferred": self.inferred, "verbatim": self.verbatim, "copied": self.copied}

    @property
    def as_spelled(self) -> dict[Key, int]:
        return {**self.verbatim, **self.copied}

    def moved(self, places: Mapping[int, int]) -> "Request":
        """Return the request for a table whose columns stand elsewhere, given each old position's new one.

        Columns that `places` lacks are not asked for.
        """
        modes = [{key: places[at] for key, at in each.items() if at in places} for each in self.modes.values()]
        return replace(self, inferred=modes[0], verbatim=modes[1], copied=modes[2])


class Table(Protocol):
    """A table is a source of rows with named columns, which it hands over in batches."""

    name: str
    names: list[str]
    """These are the columns' names, trimmed. An unnamed column has an empty one."""
    options: ReadOptions
    trailing: bool = False
    """In a table without a header, this says whether the last column may be only a trailing separator."""
    separator: str = ","
    """This separates the fields when the rows are written as CSV. Semicolons go with decimal commas, so they are kept.
    """
    rewritable_as: Collection[str] = ()
    """These are the formats, of "csv", "jsonl" and "parquet", in which the rows can replace the source without loss."""
    packing: tuple[str, ...] = ()
    """These are the layers that were taken off the file, such as "gzip" or "zip", from the outside in."""
    weighted: bool = False
    """This says whether the format lets a row carry a weight that is not in a column."""
    categorical: Collection[str] = ()
    """These are the columns that the source declares to be categorical."""
    beside: Collection[str] = ()
    """These are the columns that a Python caller passed beside X, such as y and sample_weight."""

    def order_of(self, name: str) -> tuple[str, ...]:
        """Return a column's levels from lowest to highest. There are none unless the source declares them ordered."""
        return ()

    def parts(self) -> Iterator["Table"]:
        """Yield the single sources that the table is made of, each with its own header."""
        yield self

    def batches(self, request: Request) -> Iterator[Batch]: ...

    def whole(self, request: Request) -> Batch:
        """Return all the rows as one batch, in which each column has one type from top to bottom."""
        batches = [batch for batch in self.batches(request) if not request.spill(batch)]
        if not batches:
            raise self.no_rows()
        return concatenated(batches)

    def no_rows(self) -> NoRows:
        return NoRows(f"{self.name} has a header but no data rows. Check the export that made it.")

    def locate(self, wanted: Sequence[str], purpose: str) -> dict[str, int]:
        """Return the position of each wanted column, or raise a DataError that suggests similar names.

        `purpose` completes the message "... has no column x", as "for --label" does.
        """
        positions = match_names(wanted, self.names)
        if missing := [name for name in wanted if name not in positions]:
            free = set(self.names) - {self.names[at] for at in positions.values()} if self.options.header else ()
            near = [f"{quoted(each)} for {quoted(name)}" for name in missing[:5] if (each := nearest_name(name, free))]
            guess = f"Did you mean {joined(near)}? " if near else ""
            raise DataError(
                f"{self.header_place()} has no column {listed(missing)} {purpose}. "
                f"It has {listed(filter(None, self.names), 30)}.\n{guess}{self.hint(missing)}"
            )
        return positions

    def expect(self, gappy: Sequence[str]) -> None:
        """Tell the table that these columns may have missing cells.

        A source that omits missing cells may then lack such a column altogether.
        """
        return

    def has_width(self, columns: int) -> bool:
        """Return whether the table has this many columns, with or without one that a trailing separator makes."""
        return columns in (len(self.names), len(self.names) - self.trailing)

    def header_place(self) -> str:
        """Return where the header is, in words for a message."""
        return self.name

    def hint(self, missing: Sequence[str]) -> str:
        """Return advice for the user on what to try when these columns are not found."""
        return "Check the spelling, or rename the column."
