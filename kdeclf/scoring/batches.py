"""A table through a model: reading what it needs, and deciding batch by batch."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace

from kdeclf.columns.column import Role
from kdeclf.columns.schema import Schema
from kdeclf.columns.structure import CLOCK_KEY, GROUP_KEY
from kdeclf.densities.embedding import owners
from kdeclf.errors import DataError
from kdeclf.model.decisions import Decider, Decisions
from kdeclf.model.model import Model
from kdeclf.model.plan import Queries
from kdeclf.numerics.threads import Map
from kdeclf.scoring.diagnostics import Diagnostics
from kdeclf.tables.batch import BadRows, Batch
from kdeclf.tables.names import match_names, nearest_name
from kdeclf.tables.table import MOST_ROWS, Request, Table


def work_map(scheduler: str | None) -> AbstractContextManager[Map]:
    """Here, or on the Dask cluster at this address."""
    if scheduler is None:
        return nullcontext(map)
    from kdeclf.scoring.cluster import cluster_map

    return cluster_map(scheduler)


@dataclass(frozen=True)
class Scored:
    batch: Batch
    queries: Queries
    decisions: Decisions
    """Both are for the rows that are not `batch.bad`."""


def locate_features(table: Table, schema: Schema, has_label: bool) -> dict[str, int]:
    """Where the model's columns are. Without a header they go by their places in the training file."""
    names = schema.used_names
    if table.options.header:
        found = match_names(schema.header, table.names)
        unknown = set(table.names) - {table.names[at] for at in found.values()}
        # A record may omit an empty cell, but beside an unknown key of a like name it has renamed the column.
        absent = (column.name for column in schema.used if column.missing and column.name not in found)
        table.expect([name for name in absent if not nearest_name(name, unknown)])
        return table.locate(names, "for the model")
    header = positional_header(table, schema, has_label)
    if header is None:
        return table.locate(names, f"for the model, which was fitted on {len(schema.header)} columns")
    return {name: header.index(name) for name in names}


def positional_header(table: Table, schema: Schema, has_label: bool) -> list[str] | None:
    """The names of a headerless table's columns. If it is short, it lacks the label, the group or both."""
    header, group = list(schema.header), [column.name for column in schema.columns if column.role == Role.GROUP]
    if table.options.header:
        return None
    if len(table.names) == len(header) and table.trailing and not has_label and header[-1] != schema.label:
        raise DataError(
            f"{table.name}: rows end in a separator, so either the label or the last column's value is missing.\n"
            "Remove the separator or, if the last column is empty, write NA in its first row."
        )
    for lacking in [[], group] if has_label else [[], [schema.label], [schema.label, *group]]:
        if table.has_width(len(header) - len(lacking)):
            return [name for name in header if name not in lacking]
    return None


def place_of(table: Table, header: list[str] | None, name: str, purpose: str) -> int:
    """`header` names the columns of a table that has none."""
    return header.index(name) if header and name in header else table.locate([name], purpose)[name]


def scoring_request(table: Table, model: Model, has_label: bool = False) -> Request:
    """The model's columns. A caller adds its own under keys with a leading space, which no trimmed name has."""
    # With the columns spelled as in training there is nothing to warn of, so the answer can be kept.
    if model.for_records and set(table.names).issuperset(model.schema.used_names):
        return model.prepared(tuple(table.names), lambda: _request(table, model, has_label))
    return _request(table, model, has_label)


def _request(table: Table, model: Model, has_label: bool) -> Request:
    found, used = locate_features(table, model.schema, has_label), model.schema.used
    request = Request(
        {column.name: found[column.name] for column in used if not column.verbatim},
        {column.name: found[column.name] for column in used if column.verbatim},
        batch_rows=batch_rows(model),
        stage="scoring",
        # With no id or label beside features that can all be missing, an empty row is how a real one gets written,
        # and dropping it would shift every later answer.
        bare_rows=len(table.names) == len(found) and all(column.missing for column in used),
    )
    plan, header = model.plan, positional_header(table, model.schema, has_label) or table.names
    return with_structure(
        request, header, plan.group if plan.known_groups else None, model.schema if plan.period else None
    )


def with_structure(request: Request, header: list[str], group: str | None, schema: Schema | None) -> Request:
    """Also asks for the group's column and the schema's clock, if the table has them, for `scored_structure`."""

    def located(key: str, name: str | None) -> dict[str, int]:
        with suppress(DataError):
            return dict(zip([key], match_names([name] if name else [], header).values(), strict=False))
        return {}

    clock = schema.clock if schema else None
    times, spelled = located(CLOCK_KEY, clock.name if clock else None), bool(clock and clock.verbatim)
    verbatim = {**request.verbatim, **located(GROUP_KEY, group), **(times if spelled else {})}
    return replace(request, verbatim=verbatim, inferred={**request.inferred, **({} if spelled else times)})


def scoring_batches(
    table: Table, model: Model, request_for: Callable[[Table], Request] | None = None
) -> Iterator[Batch]:
    """Each file's columns are found in its own header."""
    for part in table.parts():
        yield from part.batches(request_for(part) if request_for else scoring_request(part, model))


def score_batches(
    batches: Iterable[Batch],
    decider: Decider,
    skip_bad_rows: bool = False,
    mapper: Map = map,
    diagnose: bool = True,
    need_rows: bool = False,
) -> Iterator[Scored]:
    """The one scoring loop. It warns about the whole table after the last batch."""
    model, waiting = decider.model, deque[tuple[Batch, Queries]]()
    bad_rows, diagnostics = BadRows(skip_bad_rows), Diagnostics(model)

    def encoded() -> Iterator[Queries]:
        for batch in batches:
            queries = model.queries(batch)
            bad_rows.settle(batch)
            waiting.append((batch, queries.take(~batch.bad) if batch.fault else queries))
            yield waiting[-1][1]

    for decisions in mapper(decider.decide, encoded()):
        batch, queries = waiting.popleft()
        if diagnose:
            diagnostics.see(batch, queries.matrix, decisions)
        yield Scored(batch, queries, decisions)
    if need_rows:
        bad_rows.require_good_rows()
    bad_rows.warn()
    diagnostics.warn()


def batch_rows(model: Model) -> int:
    """Batches shrink as classes and coordinates grow, so that their matrices stay small."""
    return min(MOST_ROWS, max(256, min(2**19 // len(model.classes), 2**21 // len(owners(model.sample.levels)))))
