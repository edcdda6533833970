"""This gathers what is odd about a scored table, and warns of it once the whole table has been seen."""

from collections import Counter
from collections.abc import Mapping
from itertools import islice

import numpy as np

from kdeclf.columns.categories import Categories
from kdeclf.columns.column import Role
from kdeclf.drift.monitor import Monitor
from kdeclf.drift.screen import MOST_SCREENED, Screen
from kdeclf.drift.tracking import tracked, unseen_means
from kdeclf.messages import notices
from kdeclf.messages.codes import Code
from kdeclf.messages.wording import counted, for_caller, joined, listed, quoted
from kdeclf.model.decisions import Decisions
from kdeclf.model.model import Model
from kdeclf.model.novelty import NOVEL_BELOW
from kdeclf.numerics.arrays import Floats, has_any
from kdeclf.scoring.cell_words import cells_to_show
from kdeclf.scoring.reused_keys import ReusedKeys
from kdeclf.tables.batch import Batch, RowTally
from kdeclf.tables.cells import Cells, as_text
from kdeclf.tables.keys import Key

FALSE_ALARMS = 0.002
FEWEST_WATCHED = 5
"""A first batch with fewer rows than this is not watched for gross changes."""
WATCHED_ROWS = 1000
"""About this many rows of each batch are watched for gross changes."""
FEW_UNSEEN = 0.05
"""New levels or words in a smaller share of the rows are ordinary, and get only a note."""
UNKNOWN_CELLS: dict[str, tuple[Code, str]] = {
    "unseen": ("unseen-levels", "unseen levels, which training never met, favour no class"),
    "strange": ("unknown-words", "texts with no known word say little or nothing"),
    "unreadable": ("unreadable-cells", "cells that could not be read were left out of their rows' scores"),
}
"""For each meaning that an UNSEEN cell can have, this gives the warning's code and its text."""


class Diagnostics:
    """This counts what was odd about the scored rows, so that each kind of oddity gets one warning."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._rows = 0
        self._unsupported = RowTally()
        self._novel = RowTally()
        self._blank = RowTally()
        self._unseen: Counter[str] = Counter()
        self._missing: Counter[str] = Counter()
        self._monitor: Monitor | None = None
        self._short_batch: tuple[Batch, Mapping[str, Cells], Floats] | None = None
        """This is a short first batch that is held back. If no other follows, it may never need a monitor."""
        self._examples: dict[str, str] = {}
        self._novel_rows: list[Floats] = []
        self._reused_keys = ReusedKeys(model)

    def see(self, batch: Batch, columns: Mapping[str, Cells], matrix: Floats, decisions: Decisions) -> None:
        """Count one batch. The parsed `columns` cover all its rows, and the matrix and decisions only its good ones."""
        rows = (~batch.bad).nonzero()[0]
        self._rows += len(rows)
        self.watch(batch, columns, matrix)
        self._reused_keys.see(columns, rows, matrix, decisions)
        self._blank.add(batch, rows[self._model.schema.says_nothing(matrix)])
        self._unsupported.add(batch, rows[decisions.unsupported])
        if has_any(~np.isfinite(matrix)):
            self._count_unknown_cells(batch, columns, matrix)
        if has_any(decisions.novel):
            self._novel.add(batch, rows[decisions.novel])
            novel = matrix[decisions.novel]
            # The batches with the most novel rows are the ones that tell why.
            self._novel_rows = sorted([*self._novel_rows, novel[:: 1 + len(novel) // 200].copy()], key=len)[-3:]

    def _count_unknown_cells(self, batch: Batch, columns: Mapping[str, Cells], matrix: Floats) -> None:
        schema = self._model.schema
        rows = (~batch.bad).nonzero()[0]
        for position in np.nonzero(~np.isfinite(matrix[:, : len(schema.features)]).all(axis=0))[0]:
            feature = schema.features[position]
            name = feature.name
            if feature.role == Role.GROUP:
                # A row of a new group, or of none, is a stranger and no fault.
                continue
            unseen = np.isinf(matrix[:, position])
            self._missing[name] += int(np.isnan(matrix[:, position]).sum())
            if unseen.any():
                self._unseen[name] += int(unseen.sum())
                cells = cells_to_show(feature, batch.cells[Key(name)], columns[name])
                self._examples.setdefault(name, as_text(cells).at(rows[unseen.argmax()]))

    def warn(self) -> None:
        """Give the notes and warnings for all the rows that have been seen."""
        self._reused_keys.warn()
        if self._short_batch and not self._screen().clears(*self._short_batch):
            self._monitor_short_batch()
        if not (self._monitor or self._missing or self._blank.count or self._unsupported.count or self._novel.count):
            return
        if gross := self._gross_changes():
            for name in gross.keys() & self._unseen.keys():
                gross[name] += f", such as {quoted(self._examples[name])}"
            changes = "; ".join(f"{quoted(name)}: {text}" for name, text in islice(gross.items(), 20))
            more = f"; and {len(gross) - 20} more columns" if len(gross) > 20 else ""
            notices.warn(
                "gross-drift",
                f"these rows are unlike the training rows. {changes}{more}. "
                f"{for_caller('kdeclf drift', 'drift(X)')} tells more.",
            )
        meanings = {column.name: unseen_means(column) for column in self._model.schema.used}
        for meaning, (code, text) in UNKNOWN_CELLS.items():
            columns = [
                name for name, _ in self._unseen.most_common() if meanings[name] == meaning and name not in gross
            ]
            if not columns:
                continue
            places = joined(
                f"{counted(self._unseen[name], 'row')} in {quoted(name)} (such as {quoted(self._examples[name])})"
                for name in columns
            )
            if meaning != "unreadable" and self._unseen[columns[0]] < FEW_UNSEEN * self._rows:
                notices.note(f"{text}: {places}.")
            else:
                notices.warn(code, f"{text}: {places}.")
        # A shared model keeps no trace of a rare level, so it cannot tell whether a category was ever blank.
        judged = (
            each for each in self._model.schema.used if not (self._model.min_rows and isinstance(each, Categories))
        )
        usually_full = {column.name for column in judged if not column.missing} - gross.keys()
        if missing := [(name, n) for name, n in self._missing.most_common() if n and name in usually_full]:
            where = joined(f"{quoted(name)} ({counted(n, 'row')})" for name, n in missing)
            notices.warn(
                "missing-cells",
                f"cells are missing in columns that had no gap in training: {where}. The other columns decided.",
            )
        if self._blank.count and not self._model.blank_rows_are_ordinary:
            notices.warn(
                "blank-rows",
                f"{counted(self._blank.count, 'row')} had no usable cell to go by ({self._blank.where()}).",
            )
        if self._unsupported.count:
            notices.warn(
                "no-support",
                f"no class has support at {counted(self._unsupported.count, 'row')} ({self._unsupported.where()}); "
                "a wider bandwidth, the other columns or the priors decided.",
            )
        expected = NOVEL_BELOW * self._rows
        if self._novel.count > max(5 * expected, expected + 2 * expected**0.5 + 1.5):
            notices.warn(
                "novel-rows",
                f"{self._novel.count:,} of {self._rows:,} rows are novel, where about 1% is usual. "
                f"Most responsible: {listed(self._most_responsible())}. Check units and coding.",
            )

    def watch(self, batch: Batch, columns: Mapping[str, Cells], matrix: Floats) -> None:
        """Watch one batch for gross changes in its columns. This is one part of what `see` does."""
        self._monitor_short_batch()
        if self._monitor or len(matrix) > MOST_SCREENED:
            self._add_to_monitor(batch, columns, matrix)
        elif len(matrix) >= FEWEST_WATCHED:
            self._short_batch = batch.copy(), columns, matrix

    def _screen(self) -> Screen:
        model = self._model

        def build() -> Screen:
            training_rows = float(model.sample.counts.sum())
            return Screen(model.schema, model.profiles, training_rows, model.rows_per_group, FALSE_ALARMS)

        return model.prepared(Screen, build)

    def _monitor_short_batch(self) -> None:
        if self._short_batch:
            self._add_to_monitor(*self._short_batch)
            self._short_batch = None

    def _add_to_monitor(self, batch: Batch, columns: Mapping[str, Cells], matrix: Floats) -> None:
        monitor = self._monitor = self._monitor or self._model.monitor(WATCHED_ROWS)
        monitor.add(monitor.tracked(batch, columns, matrix, 1 + len(matrix) // WATCHED_ROWS))
        for tally, places in zip(monitor.tallies, self._model.schema.places, strict=True):
            # Only all the rows can show that a column is constant or blank.
            if len(matrix) >= WATCHED_ROWS and tally.low >= tally.high:
                tally.add(tracked(tally.feature, matrix[:, places]))

    def _gross_changes(self) -> dict[str, str]:
        """Return a description of the change in each column that has changed grossly, by the column's name."""
        changes = {}
        if monitor := self._monitor:
            for tally, comparison in zip(monitor.tallies, monitor.comparisons(FALSE_ALARMS), strict=True):
                if change := comparison.gross_change():
                    changes[tally.feature.name] = change.text
        return changes

    def _most_responsible(self) -> list[str]:
        """Return up to three features that do most to make the novel rows novel."""
        schema = self._model.schema
        by_coordinate = self._model.novelty.distance_shares(np.vstack(self._novel_rows)).mean(axis=0)
        shares = np.bincount(schema.sources, by_coordinate)[: len(schema.features)]
        return [schema.features[j].name for j in np.argsort(-shares)[:3] if shares[j] >= shares.max() / 3]
