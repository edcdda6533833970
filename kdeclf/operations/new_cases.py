"""Reading what an update is given: rows to learn, by the model's columns, and ids to forget."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from kdeclf.columns.cases import Cases
from kdeclf.columns.column import Role
from kdeclf.columns.dataset import MOST_UNLABELLED, Dataset, check_cells
from kdeclf.columns.ids import check_ids
from kdeclf.columns.labels import ClassFinder, unlabelled, warn_unlabelled
from kdeclf.columns.plan import plan_columns
from kdeclf.columns.schema import Schema
from kdeclf.columns.structure import CLOCK_KEY, TIME_KEY, Structure, read_structure, scored_structure
from kdeclf.columns.tags import tag_sets
from kdeclf.columns.weights import read_counts
from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.messages.wording import quoted
from kdeclf.model.model import Model
from kdeclf.numerics.arrays import Ints
from kdeclf.options.columns import DRAW, ColumnOptions
from kdeclf.options.fitting import FitOptions
from kdeclf.options.reading import ReadOptions
from kdeclf.options.text import trimmed
from kdeclf.scoring.batches import place_of, positional_header, scoring_request
from kdeclf.scoring.diagnostics import Diagnostics
from kdeclf.tables.batch import BadRows, RowTally
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.names import match_names
from kdeclf.tables.sources import open_tables
from kdeclf.tables.table import Empty, NoRows, Request, Table
from kdeclf.training.choose import encoded


@dataclass(frozen=True)
class Given:
    cases: Cases | None = None
    classes: Sequence[str] = ()
    """The model's, followed by any new ones."""
    withdrawn: Sequence[str] = ()
    """The ids of rows that now weigh nothing."""
    pool: Cases | None = None
    """The rows without a label, for a model that learns from such."""
    unused: Sequence[str] = ()
    """Columns that a fit would take, and whose cells the model does not hold."""


def read_cases(table: Table, model: Model, roles: Mapping[str, str | None]) -> Given:
    """`roles` names the label's column too."""
    schema, request = model.schema, scoring_request(table, model, has_label=True)
    header, named = positional_header(table, schema, has_label=True), {key: name for key, name in roles.items() if name}
    if "group" in model.plan.found and not match_names([named["group"]], header or table.names):
        del named["group"]
    at = {role: place_of(table, header, name, f"for the model's {role}") for role, name in named.items()}
    keys = {role: TIME_KEY if role == "time" else f" {name}" for role, name in named.items()}
    weights = {keys["weight"]: at.pop("weight")} if "weight" in at else {}
    verbatim = {**request.verbatim, **{keys[role]: place for role, place in at.items()}}
    verbatim |= {DRAW: table.names.index(DRAW)} if DRAW in table.names else {}
    features = (at for name, at in request.inferred.items() if name != CLOCK_KEY or "time" in named)
    spare = _spare_columns(table, model, {*verbatim.values(), *features, *weights.values()})
    parts = [name for name in (schema.clock.names_read[1:] if schema.clock else ()) if name not in schema.used_names]
    try:
        inferred = {**match_names(parts, header or table.names), **spare, **request.inferred, **weights}
        batch = table.whole(replace(request, inferred=inferred, verbatim=verbatim, optional=set(spare)))
    except NoRows:
        notices.warn(f"{table.name} has a header but no data rows.")
        return Given()
    choices = ColumnOptions(keys["label"], id=keys.get("id"), group=keys.get("group"))
    if model.tags:
        batch.cells[choices.label] = tag_sets(batch, choices.label, model.tags.separator, model.tags.names)
    counts, empty = read_counts(batch, keys.get("weight")), unlabelled(batch, choices.label)
    time = named.get("time") and (schema.clock.name if schema.clock else named["time"])
    structure = read_structure(batch, replace(choices, time=time), schema.clock)
    if (clock := schema.clock) and len(clock.names_read) > 1:
        times = scored_structure(batch, clock).times
        structure = replace(structure, times=clock.values(batch) if times is None else times)
    if roles["group"] and not choices.group:
        structure = replace(structure, groups=np.zeros(len(batch), np.uint64))
    if choices.id:
        check_ids(batch, choices.id, ~batch.bad & ~empty & (counts > 0))
    for feature in schema.used:
        check_cells(batch, feature)
    bad_rows, blanks = BadRows(table.options.skip_bad_rows), RowTally()
    bad_rows.settle(batch)
    bad_rows.require_good_rows()
    bad_rows.warn()
    pool, spare_rows = None, empty & ~batch.bad
    if model.cases and model.cases.pool and spare_rows.any():
        rows = batch.take(spare_rows & (spare_rows.cumsum() <= MOST_UNLABELLED))
        for feature in schema.used:
            feature.prepare(rows)
        pool = Cases.unlabelled(rows, choices, schema)
    blanks.add(batch, spare_rows & (pool is None))
    warn_unlabelled(blanks, table.name)
    withdrawn = batch.text(choices.id)[~batch.bad & (counts == 0)].texts if choices.id else []
    if not (keep := ~batch.bad & ~empty & (counts > 0)).any():
        return Given(withdrawn=withdrawn, pool=pool)
    batch = batch.take(keep)
    for feature in schema.used:
        feature.prepare(batch)
    watcher = Diagnostics(model)
    watcher.watch(batch, schema.encode(batch))
    watcher.warn()
    classes, labels = _numbered(batch.text(choices.label), model.case_classes, exact=bool(model.tags))
    data = Dataset(batch, [], [], choices, classes, labels, counts[keep], structure.take(keep))
    unused = _telling(data, [*filter(batch.cells.__contains__, spare)], schema)
    return Given(Cases.of(data, schema), classes, withdrawn, pool, unused)


def _numbered(given: TextColumn, known: list[str], exact: bool) -> tuple[list[str], Ints]:
    """1.10 is the class 1.1 only in a table that respells all its numbers."""
    finder, texts = ClassFinder(known), set(map(trimmed, given.texts))
    as_typed = len(texts) == 1 or not texts.isdisjoint(known)
    apart = {text for text in texts - {*known} if exact or (as_typed and re.fullmatch(r"\d+\.\d*[1-9]\d*", text))}
    classes = known + sorted(text for text in texts if text in apart or finder.find(text) is None)
    numbers = {label: number for number, label in enumerate(classes)}
    return classes, given.map(lambda text: numbers.get(trimmed(text), finder.find(text)), int)


def _spare_columns(table: Table, model: Model, taken: set[int]) -> dict[str, int]:
    """Those that are new, and those that had nothing to tell at fit."""
    if not table.options.header or model.parameters.get("features"):
        return {}
    open_ = {each.name for each in model.schema.columns if each.tried or each.role in (Role.EMPTY, Role.CONSTANT)}
    taken = taken | {*match_names([name for name in model.schema.header if name not in open_], table.names).values()}
    return {name: at for at, name in enumerate(table.names) if name and at not in taken}


def _telling(data: Dataset, names: list[str], schema: Schema) -> list[str]:
    """Those of these columns that a fit of these rows would use. Rows of one class can only go by the first fit."""
    with notices.listening(notices.Listener()), suppress(DataError):
        if names:
            choices = ColumnOptions(data.choices.label)
            kinds = plan_columns(data.batch, names, choices, data.counts, True)
            alone = replace(data, kinds=kinds, choices=choices, structure=Structure()).reweighted(data.counts)
            if len(np.unique(data.labels)) == 1:
                idle = {each.name for each in schema.columns if each.tried}
                return [name for name in alone.learn_schema(True).used_names if name not in idle]
            return [each.name for each in encoded(alone, FitOptions(), False).schema.used if any(each.predictive)]
    return []


def read_ids(path: str, name: str, options: ReadOptions, shared: bool) -> list[str]:
    """From the column of this name, or else from the file's only column. Other tables may share the options."""
    try:
        with open_tables([path], replace(options, header=False, header_rows=1)) as table:
            batch = table.whole(Request(verbatim={str(at): at for at in range(len(table.names))}, totals=False))
        BadRows(False).settle(batch)
        names, columns = table.names, [batch.text(key).map(str, object).tolist() for key in batch.cells]
    except (Empty, NoRows):
        names, columns = [], []
    if found := match_names([name], names):
        return list(columns[found[name]])
    if found := match_names([name], [trimmed(column[0]) for column in columns]):
        return list(columns[found[name]][options.header_rows :])
    if shared and options.skip_rows:
        # A bare list has no title to skip.
        return read_ids(path, name, replace(options, skip_rows=0), False)
    if columns and len(columns) > 1 + table.trailing:
        raise DataError(
            f"{table.name} has several columns, and none is {quoted(name)}.\n"
            "Name the ids' column so, or list one id on each line, in double quotes if it holds a separator."
        )
    return list(columns[0]) if columns else []
