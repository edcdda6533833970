"""This file holds the loop that scores a table with a model, batch by batch."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from kdeclf.model.decisions import Decider, Decisions
from kdeclf.model.router import Queries
from kdeclf.numerics.threads import Map
from kdeclf.scoring.diagnostics import Diagnostics
from kdeclf.scoring.reading import parse_queries
from kdeclf.scoring.short_batches import ShortBatches
from kdeclf.tables.batch import BadRows, Batch
from kdeclf.tables.cells import Cells


def work_map(scheduler: str | None) -> AbstractContextManager[Map]:
    """Return a context that gives a `map`: the plain one, or one that runs on the Dask cluster at this address."""
    if scheduler is None:
        return nullcontext(map)
    from kdeclf.scoring.cluster import cluster_map

    return cluster_map(scheduler)


@dataclass(frozen=True)
class Scored:
    """This is a batch with its answers."""

    batch: Batch
    columns: Mapping[str, Cells]
    """These are the parsed values of each feature that the batch has, for all its rows."""
    queries: Queries
    """These are the rows as the model sees them, without those that are `batch.bad`."""
    decisions: Decisions
    """These are the decisions for the `queries`."""


def score_batches(
    batches: Iterable[Batch],
    decider: Decider,
    skip_bad_rows: bool = False,
    mapper: Map = map,
    diagnose: bool = True,
    may_all_be_bad: bool = False,
) -> Iterator[Scored]:
    """Yield each batch with its answers, in order, and warn about the whole table after the last one."""
    waiting = deque[tuple[Batch, Mapping[str, Cells], Queries]]()
    bad_rows = BadRows(skip_bad_rows)
    diagnostics = Diagnostics(decider.model)
    to_diagnose = ShortBatches(diagnostics.see)

    def parsed() -> Iterator[Queries]:
        for batch in batches:
            columns, queries = parse_queries(decider.model, batch)
            bad_rows.settle(batch)
            if batch.fault:
                queries = queries.take(~batch.bad)
            waiting.append((batch, columns, queries))
            yield queries

    for decisions in mapper(decider.decide, parsed()):
        batch, columns, queries = waiting.popleft()
        if diagnose:
            to_diagnose.add(batch, columns, queries.matrix, decisions)
        yield Scored(batch, columns, queries, decisions)
    if not may_all_be_bad:
        bad_rows.require_good_rows()
    bad_rows.warn()
    to_diagnose.hand_on()
    diagnostics.warn()
