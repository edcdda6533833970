"""This reads the column that `--value` names, which says what each row is worth if it is of the positive class."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from kdeclf.columns.amounts import Amounts
from kdeclf.columns.column import Role
from kdeclf.infer.amounts import as_amounts
from kdeclf.infer.raw_column import RawColumn
from kdeclf.messages import notices
from kdeclf.messages.wording import option, or_skip, quoted
from kdeclf.model.decisions import Decider
from kdeclf.numerics.arrays import Floats
from kdeclf.scoring.reading import place_of, positional_header, scoring_batches
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.keys import Key, Purpose
from kdeclf.tables.numerals import CURRENCY
from kdeclf.tables.parsed import Fault
from kdeclf.tables.table import Request, Table


class ValueColumn:
    """This reads the amounts of one column, batch by batch.

    They all have one unit of measure, so that they can be compared.
    """

    def __init__(self, name: str, as_in_training: Amounts | None = None) -> None:
        self._key = Key(name, Purpose.VALUE)
        self._as_in_training = as_in_training
        self._amounts = as_in_training
        """This says how the current file writes its amounts. It is None while they are all plain numbers."""
        self._unit = as_in_training.unit if as_in_training else None
        """The unit is None until an amount has been read, and empty while no amount has had one."""
        self._noted = as_in_training is not None

    def added_to(self, request: Request, table: Table, header: list[str] | None = None) -> Request:
        """Return the request with this column, for a file that is about to be read.

        `header` names the columns of a table that has none.
        """
        # Each file has a decimal mark of its own.
        self._amounts = self._as_in_training
        place = place_of(table, header, self._key.name, f"for {option('value')}")
        return replace(request, inferred={**request.inferred, self._key: place})

    def parse(self, batch: Batch) -> Floats:
        """Return each row's amount. A row whose cell is blank or unreadable is flagged as bad."""
        key = self._key
        self._amounts = self._amounts or self._amounts_shown(batch)
        amounts = self._amounts or Amounts(key.name, Role.NUMERIC, unit=self._unit or "")
        parsed = amounts.parse(batch, key)
        parsed = replace(parsed, faults=list(map(_with_advice_for_values, parsed.faults)))
        values = np.asarray(batch.accept(parsed, key))
        lacking = ~np.isfinite(values)
        remedy = or_skip("Fill it in, with 0 if the row is worth nothing")
        batch.flag(lacking, lambda _: f"there is no amount for {option('value')} to rank by.\n{remedy}", key.name)
        if self._unit is None and not lacking.all():
            self._unit = ""
        return values

    def parse_in_place(self, batch: Batch) -> Batch:
        """Return the batch with the amounts in place of the column's cells, where `values_in` finds them."""
        batch.cells[self._key] = self.parse(batch)
        return batch

    def _amounts_shown(self, batch: Batch) -> Amounts | None:
        """Return how this batch writes its amounts, or None if they are plain numbers."""
        cells = batch.cells[self._key]
        if not isinstance(cells, TextColumn):
            return None
        amounts = as_amounts(RawColumn(self._key.name, cells, np.ones(len(batch)), batch.origin.numerals))
        if amounts is None:
            return None
        # Bare numbers may be in a currency that later cells name. They are not in thousands because later ones are.
        if self._unit is None or (not self._unit and CURRENCY.fullmatch(amounts.unit)):
            self._unit = amounts.unit
        amounts = replace(amounts, unit=self._unit)
        if not self._noted:
            notices.note(f"{option('value')} reads {quoted(amounts.name)} as amounts ({amounts.notation}).")
            self._noted = True
        return amounts


def _with_advice_for_values(fault: Fault) -> Fault:
    """Return the fault without the advice to make its cell a missing one, which could not be ranked either."""

    def describe(row: int) -> str:
        cause, _, remedy = fault.describe(row).partition("\n")
        if remedy.startswith("Fix the cell"):
            remedy = or_skip("Write an amount in the cell")
        return f"{cause}\n{remedy}"

    return Fault(fault.rows, describe)


def valued_batches(
    table: Table, decider: Decider, request_for: Callable[[Table], Request], has_label: bool = False
) -> Iterator[Batch]:
    """Return the batches to score. If the policy names a column of values, they hold its amounts too."""
    model = decider.model
    name = decider.policy.value
    if name is None:
        return scoring_batches(table, model, request_for)
    features = model.schema.of_kind(Amounts)
    column = ValueColumn(name, next((feature for feature in features if feature.name == name), None))

    def request_with_values(part: Table) -> Request:
        request = request_for(part)
        return column.added_to(request, part, positional_header(part, model.schema, has_label))

    return map(column.parse_in_place, scoring_batches(table, model, request_with_values))


def values_in(batch: Batch, name: str | None) -> Floats | None:
    """Return the amounts in one of the `valued_batches`, or None if no column was named."""
    return None if name is None else np.asarray(batch.cells[Key(name, Purpose.VALUE)])
