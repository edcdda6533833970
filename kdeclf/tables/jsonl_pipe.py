"""This file reads JSON Lines from a pipe that may pause, whose first records need not show every JSON key."""

from collections.abc import Iterator, Sequence
from itertools import chain

from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.messages.wording import listed
from kdeclf.numerics.threads import spans
from kdeclf.options.reading import ReadOptions
from kdeclf.tables.batch import Batch
from kdeclf.tables.csv.stream import TextStream
from kdeclf.tables.jsonl import JsonLinesTable, keys_in
from kdeclf.tables.lists import writable
from kdeclf.tables.names import checked_names, match_names, nearest_name
from kdeclf.tables.table import Request, Table

MOST_AWAITING = 1000
"""A needed JSON key that this many records lack is not waited for any longer."""


class PipedJsonLines(JsonLinesTable):
    """This is a table of JSON Lines from a pipe, which gives the cells that a file would.

    A new JSON key starts a new part, whose columns are then found again.
    """

    def __init__(self, stream: TextStream, options: ReadOptions, expected: Sequence[str]) -> None:
        super().__init__(stream, options)
        self._expected = expected
        self._seen = set(self._keys)
        """These are the JSON keys that some record had. The other columns were added because they were asked for."""
        self._awaited: set[str] = set()
        """These are the columns that some record must have, and none has had yet."""
        self._records = 0
        self._has_more = True

    def locate(self, wanted: Sequence[str], purpose: str) -> dict[str, int]:
        """Return the positions of the wanted columns. Later records may bring a JSON key that the first ones omit.

        Records that have a key of a like name instead, or only unknown keys, are refused at once.
        """
        present = match_names(wanted, self.names)
        absent = [name for name in wanted if name not in present]
        known = match_names([*wanted, *self._expected], self.names).values()
        unknown = {
            name for place, name in enumerate(self.names) if place not in known and self._keys[place] in self._seen
        }
        is_foreign = 0 < len(unknown) == len(self._seen)
        if not is_foreign and not any(nearest_name(name, unknown) for name in absent):
            self.expect(absent)
            self._awaited.update(absent)
        return super().locate(wanted, purpose)

    def parts(self) -> Iterator[Table]:
        while self._has_more:
            yield self

    def batches(self, request: Request) -> Iterator[Batch]:
        """Yield the batches up to the first record that has a new JSON key."""
        for lines, texts in self._chunks:
            if late := [key for key in keys_in(texts) if key not in self._seen]:
                self._add_keys(late, request)
                self._chunks = chain([(lines, texts)], self._chunks)
                return
            self._records += len(lines)
            if self._records >= MOST_AWAITING:
                self._require_awaited()
            for span in spans(len(lines), request.batch_rows):
                yield self._batch(request, lines[span], texts[span])
            self._stream.show_progress(request.stage)
        self._has_more = False
        self._require_awaited()

    def _add_keys(self, late: list[str], request: Request) -> None:
        """Give each new JSON key the column that was kept for it, or else a new one at the end."""
        unseen = [key for key in self._keys if key not in self._seen]
        matched = {name: late[place] for name, place in match_names(unseen, late).items()}
        added = [key for key in late if key not in matched.values()]
        copied = {self._keys[place] for place in request.copied.values()}
        if added and copied >= self._seen:
            notices.warn("late-keys", f"{self.name}: the key {listed(added)} came too late to be copied to the output.")
        self._keys = [*(matched.get(key, key) for key in self._keys), *added]
        self.names = checked_names(map(writable, self._keys), self.name)
        self._seen.update(late)
        self._awaited -= matched.keys()

    def _require_awaited(self) -> None:
        if self._awaited:
            raise DataError(
                f"{self.name} has no column {listed(sorted(self._awaited))}: no record so far had that key.\n"
                "Check its spelling, or give the first record that key with null."
            )
