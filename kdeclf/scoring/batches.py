"""A table through a model, batch by batch."""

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
    """Here, or on the Dask cluster at this address."""
    if scheduler is None:
        return nullcontext(map)
    from kdeclf.scoring.cluster import cluster_map

    return cluster_map(scheduler)


@dataclass(frozen=True)
class Scored:
    """A batch with its answers."""

    batch: Batch
    columns: Mapping[str, Cells]
    """The parsed values of each feature that the batch has, for all its rows."""
    queries: Queries
    decisions: Decisions
    """These two are for the rows that are not `batch.bad`."""


def score_batches(
    batches: Iterable[Batch],
    decider: Decider,
    skip_bad_rows: bool = False,
    mapper: Map = map,
    diagnose: bool = True,
    may_all_be_bad: bool = False,
) -> Iterator[Scored]:
    """The one scoring loop. It warns about the whole table after the last batch."""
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
