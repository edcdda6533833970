"""What every source of rows offers. Operations know a table by this alone."""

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
    """A file has not even a header."""


class NoRows(DataError):
    """A table has only its header, which among several files is no fault."""


@dataclass(frozen=True)
class Request:
    """Which columns to read. Each mapping takes the key that a column is to have in a batch to its position."""

    inferred: Mapping[Key, int] = field(default_factory=dict)
    """As numbers if all their cells plainly are."""
    verbatim: Mapping[Key, int] = field(default_factory=dict)
    """With their spelling kept, where the source has one."""
    copied: Mapping[Key, int] = field(default_factory=dict)
    """As text, for writing out again. A source with types of its own attaches its values."""
    optional: Collection[Key] = ()
    """The keys that some of several files may lack."""
    batch_rows: int = MOST_ROWS
    stage: str = "reading"
    bare_rows: bool = False
    """Whether a row of empty cells is an observation."""
    find_codes: bool = False
    """Whether digits such as 007 keep their spelling in an inferred column."""
    totals: bool = True
    """Whether a last row that sums the others is a fault."""
    spill: Callable[[Batch], bool] = lambda batch: False
    """Is shown each batch of a table that is read whole, and says whether it has taken it out of memory."""

    @property
    def modes(self) -> dict[str, Mapping[Key, int]]:
        return {"inferred": self.inferred, "verbatim": self.verbatim, "copied": self.copied}

    @property
    def as_spelled(self) -> dict[Key, int]:
        return {**self.verbatim, **self.copied}

    def moved(self, places: Mapping[int, int]) -> "Request":
        """For a table whose columns stand in other places. Those that it lacks are not asked for."""
        modes = [{key: places[at] for key, at in each.items() if at in places} for each in self.modes.values()]
        return replace(self, inferred=modes[0], verbatim=modes[1], copied=modes[2])


class Table(Protocol):
    name: str
    names: list[str]
    """Trimmed; empty for an unnamed column."""
    options: ReadOptions
    trailing: bool = False
    """Without a header: whether the last column may be only a trailing separator."""
    separator: str = ","
    """For writing its rows back as CSV. Semicolons go with decimal commas, so they are kept."""
    rewritable_as: Collection[str] = ()
    """The formats, of "csv", "jsonl" and "parquet", in which its rows can replace the source with nothing lost."""
    packing: tuple[str, ...] = ()
    """The layers that were taken off its file, such as "gzip" or "zip", from the outside in."""
    weighted: bool = False
    """Whether the format lets a row carry a weight that is no column."""
    categorical: Collection[str] = ()
    """Columns that the source declares to be categories."""
    beside: Collection[str] = ()
    """Columns that a Python caller passed beside X, such as y and sample_weight."""

    def order_of(self, name: str) -> tuple[str, ...]:
        """A column's categories from lowest to highest, if the source declares them to be ordered."""
        return ()

    def parts(self) -> Iterator["Table"]:
        """The single sources that it is made of, each with its own header."""
        yield self

    def batches(self, request: Request) -> Iterator[Batch]: ...

    def whole(self, request: Request) -> Batch:
        """Every row. A column has one type from top to bottom."""
        batches = [batch for batch in self.batches(request) if not request.spill(batch)]
        if not batches:
            raise self.no_rows()
        return concatenated(batches)

    def no_rows(self) -> NoRows:
        return NoRows(f"{self.name} has a header but no data rows. Check the export that made it.")

    def locate(self, wanted: Sequence[str], purpose: str) -> dict[str, int]:
        """Positions of the wanted columns. `purpose` completes "no column x ..."."""
        found = match_names(wanted, self.names)
        if missing := [name for name in wanted if name not in found]:
            free = set(self.names) - {self.names[at] for at in found.values()} if self.options.header else ()
            near = [f"{quoted(each)} for {quoted(name)}" for name in missing[:5] if (each := nearest_name(name, free))]
            guess = f"Did you mean {joined(near)}? " if near else ""
            raise DataError(
                f"{self.header_place()} has no column {listed(missing)} {purpose}. "
                f"It has {listed(filter(None, self.names), 30)}.\n{guess}{self.hint(missing)}"
            )
        return found

    def expect(self, gappy: Sequence[str]) -> None:
        """These columns may have missing cells. A source that omits such cells may then lack them altogether."""
        return

    def has_width(self, columns: int) -> bool:
        """With or without a trailing separator."""
        return columns in (len(self.names), len(self.names) - self.trailing)

    def header_place(self) -> str:
        return self.name

    def hint(self, missing: Sequence[str]) -> str:
        """What to try when these columns are not found."""
        return "Check the spelling, or rename the column."
