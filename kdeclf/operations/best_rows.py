"""This module makes the list of `predict --best`: the rows that are likeliest to be positive, or are worth most."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from kdeclf.messages import notices
from kdeclf.messages.wording import counted, option
from kdeclf.model.decisions import Decider
from kdeclf.model.policy import Policy
from kdeclf.numerics.arrays import Ints, Mask
from kdeclf.numerics.threads import spans
from kdeclf.scoring.batches import Scored
from kdeclf.scoring.value_column import values_in
from kdeclf.statistics.budget import ranking_scores
from kdeclf.tables.cells import Cells, TextColumn
from kdeclf.tables.shortlist import Shortlist
from kdeclf.tables.table import MOST_ROWS

ColumnsOf = Callable[[Scored], list[Cells]]


def ranking_names(policy: Policy, keep: Collection[str] | None) -> dict[str, str]:
    """Return the name and the type of each column that the list adds. Without `--best` there is none.

    Where no input column is kept, only `row` can tell which row of the input a line is about.
    """
    if policy.best is None:
        return {}
    names = {"rank": "typed"}
    if policy.value is not None:
        names["expected_value"] = "number"
    if keep is not None and not keep:
        names["row"] = "typed"
    return names


def best_rows(
    batches: Iterable[Scored], decider: Decider, columns_of: ColumnsOf, names: Collection[str]
) -> Iterator[list[Cells]]:
    """Yield the list in batches, once every row is scored. The `ranking_names` follow the columns of `columns_of`.

    Only rows that may make the list are put to `columns_of`, so reasons and neighbours cost little.
    """
    policy = decider.policy
    assert policy.best is not None
    shortlist = Shortlist(policy.best)
    rows_read = 0
    for scored in batches:
        good = np.flatnonzero(~scored.batch.bad)
        values = values_in(scored.batch, policy.value)
        chances = scored.decisions.posterior[:, decider.positive]
        scores = ranking_scores(chances, None if values is None else values[good])
        shortlist.offer(scores, rows_read + good, np.ones(len(good)), partial(_columns_of_some, scored, columns_of))
        rows_read += len(scored.batch)
    listed, tied = shortlist.closed()
    if listed is None:
        return
    _note_end_of_list(policy.best, len(listed.scores), tied)
    for span in spans(len(listed.scores), MOST_ROWS):
        places = np.arange(span.start, span.stop)
        part = listed.take(places)
        added: dict[str, Cells] = {
            "rank": _whole_numbers(places + 1),
            "expected_value": part.scores,
            "row": _whole_numbers(part.positions + 1),
        }
        yield [*part.columns, *(added[name] for name in names)]


def _columns_of_some(scored: Scored, columns_of: ColumnsOf, chosen: Mask) -> list[Cells]:
    """Return the output for some of a batch's rows. `chosen` has an entry for each row that is not bad."""
    rows = np.flatnonzero(~scored.batch.bad)[chosen]
    scored_rows = replace(
        scored,
        batch=scored.batch.take(rows),
        columns={name: cells[rows] for name, cells in scored.columns.items()},
        queries=scored.queries.take(chosen),
        decisions=scored.decisions.take(chosen),
    )
    return columns_of(scored_rows)


def _whole_numbers(numbers: Ints) -> TextColumn:
    """Return a column that a format with data types writes as integers."""
    return TextColumn(np.arange(len(numbers)), list(map(str, numbers.tolist())), numbers.astype(object))


def _note_end_of_list(wanted: int, listed: int, tied: float) -> None:
    """Say so if the list is shorter than was asked, or if only the input's order decided where it ends."""
    if listed < wanted:
        notices.note(f"the list has only {counted(listed, 'row')}, which is all there is for {option('best', wanted)}.")
    if tied:
        notices.note(
            f"{counted(tied, 'further row ties', 'further rows tie')} with the last on the list. "
            "Of equals, the earlier rows were taken."
        )
