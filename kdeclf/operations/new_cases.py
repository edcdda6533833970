"""Reading what an update is given: rows to learn, by the model's columns, and ids to forget."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from kdeclf.columns.cases import Cases
from kdeclf.columns.choices import ColumnChoices
from kdeclf.columns.dataset import Dataset, check_cells
from kdeclf.columns.ids import check_ids
from kdeclf.columns.labels import ClassFinder, unlabelled, warn_unlabelled
from kdeclf.columns.structure import TIME_KEY, read_structure
from kdeclf.columns.weights import read_counts
from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.messages.wording import quoted
from kdeclf.model.model import Model
from kdeclf.scoring.batches import positional_header, scoring_request
from kdeclf.tables.batch import BadRows, RowTally
from kdeclf.tables.names import match_names, trimmed
from kdeclf.tables.options import ReadOptions
from kdeclf.tables.sources import open_tables
from kdeclf.tables.table import Empty, NoRows, Request, Table


def read_cases(table: Table, model: Model, roles: Mapping[str, str | None]) -> tuple[Cases, list[str]] | None:
    """The rows, and the model's classes followed by any new ones. `roles` names the label's column too."""
    schema, request = model.schema, scoring_request(table, model, has_label=True)
    header, named = positional_header(table, schema, has_label=True), {key: name for key, name in roles.items() if name}
    if "group" in model.plan.found and not match_names([named["group"]], header or table.names):
        del named["group"]
    at = {
        role: header.index(name) if header and name in header else table.locate([name], f"for the model's {role}")[name]
        for role, name in named.items()
    }
    keys = {role: TIME_KEY if role == "time" else f" {name}" for role, name in named.items()}
    weights = {keys["weight"]: at.pop("weight")} if "weight" in at else {}
    verbatim = {**request.verbatim, **{keys[role]: place for role, place in at.items()}}
    try:
        batch = table.whole(replace(request, inferred={**request.inferred, **weights}, verbatim=verbatim))
    except NoRows:
        notices.warn(f"{table.name} has a header but no data rows.")
        return None
    choices = ColumnChoices(keys["label"], id=keys.get("id"), group=keys.get("group"))
    counts, empty = read_counts(batch, keys.get("weight")), unlabelled(batch, choices.label)
    time = named.get("time") and (schema.clock.name if schema.clock else named["time"])
    structure = read_structure(batch, replace(choices, time=time), schema.clock)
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
    blanks.add(batch, empty & ~batch.bad)
    warn_unlabelled(blanks, table.name)
    if not (keep := ~batch.bad & ~empty & (counts > 0)).any():
        return None
    batch, classes, finder = batch.take(keep), list(model.classes), ClassFinder(model.classes)
    for feature in schema.used:
        feature.prepare(batch)
    given = batch.text(choices.label)
    classes += sorted({trimmed(text) for text in given.texts if finder.find(text) is None})
    numbers = {label: number for number, label in enumerate(classes)}
    labels = given.map(lambda text: numbers.get(trimmed(text), finder.find(text)), int)
    data = Dataset(batch, [], [], choices, classes, labels, counts[keep], structure.take(keep))
    return Cases.of(data, schema), classes


def read_ids(path: str, name: str, encoding: str) -> list[str]:
    """From the column of this name, or else from the file's only column."""
    try:
        with open_tables([path], ReadOptions(encoding=encoding, header=False)) as table:
            batch = table.whole(Request(verbatim={str(at): at for at in range(len(table.names))}, totals=False))
    except (Empty, NoRows):
        return []
    BadRows(False).settle(batch)
    columns = [batch.text(key).map(str, object).tolist() for key in batch.cells]
    if found := match_names([name], table.names):
        return list(columns[found[name]])
    if found := match_names([name], [trimmed(column[0]) for column in columns]):
        return list(columns[found[name]][1:])
    if len(columns) > 1 + table.trailing:
        raise DataError(
            f"{table.name} has several columns, and none is {quoted(name)}.\n"
            "Name the ids' column so, or list one id on each line, in double quotes if it holds a separator."
        )
    return list(columns[0])
