"""Deciding, once for a table, what a new row will not have in common with the training rows."""

from dataclasses import replace

import numpy as np

from kdeclf.columns.arrival import arrival_times, with_arrivals
from kdeclf.columns.column import Column, Role
from kdeclf.columns.dataset import Dataset
from kdeclf.columns.kinds import Kinds
from kdeclf.columns.schema import Schema
from kdeclf.model.plan import Plan
from kdeclf.numerics.hashing import hash_rows
from kdeclf.numerics.scaling import aggregated
from kdeclf.training.levels import with_levels_in_order
from kdeclf.training.plan.copies import copies_of, pasted_together
from kdeclf.training.plan.groups import hidden_groups
from kdeclf.training.plan.near_copies import near_copies
from kdeclf.training.plan.stamped_copies import stamped_copies
from kdeclf.training.plan.units import joined, labelled_keys


def planned(data: Dataset, auto: bool) -> tuple[Dataset, Schema]:
    """The rows with their whole structure, and their schema. A part of a planned table keeps that table's plan."""
    schema = data.learn_schema(auto)
    if data.structure.cells is not None:
        return _blurred(data, _settled(schema, data, auto))
    if data.structure.groups is None and (found := hidden_groups(data, schema)):
        name, keys = found
        # Like a named one it is no feature, unless the user said so.
        if name not in data.choices.names("features", "categorical", "text") + schema.ignored:
            schema = schema.with_columns([column := Column(name, Role.GROUP)])
            data = replace(data, kinds=[Kinds.both(column) if each.auto.name == name else each for each in data.kinds])
        structure = replace(data.structure, groups=keys, found=(*data.structure.found, "group"))
        data = replace(data, structure=structure, choices=replace(data.choices, group=name))
    if data.structure.times is None:
        data = _with_found_clock(data, schema, auto)
        schema = replace(schema, clock=schema.clock or data.structure.clock)
    schema = _settled(schema, data, auto)
    points, levels = data.identities(schema.features)
    together = pasted_together(points, data.labels, data.counts, levels)
    data = replace(data, structure=replace(data.structure, cells=hash_rows(points), together=together))
    prose = [each.prose(data.batch) for each in schema.features if each.has_prose]
    alike = [keys for keys in (stamped_copies(data, schema), near_copies(data, prose)) if keys is not None]
    if alike:
        data = replace(data, structure=replace(data.structure, alike=joined(alike[0], alike[-1])))
    return data, schema


def _settled(schema: Schema, data: Dataset, auto: bool) -> Schema:
    return with_levels_in_order(schema, data) if auto else schema


def _blurred(data: Dataset, schema: Schema) -> tuple[Dataset, Schema]:
    """For a model to be shared, the schema keeps no value of a single row."""
    if (support := data.structure.support) is None:
        return data, schema
    schema, clock = schema.with_columns(each.shared(data.batch, support) for each in schema.used), schema.clock
    if clock:
        own = [each for each in schema.used if each.name == clock.name and isinstance(each, type(clock))]
        clock = own[0] if own else clock.blurred(aggregated(np.asarray(data.structure.times), support), support)
    return data, replace(schema, clock=clock)


def _with_found_clock(data: Dataset, schema: Schema, auto: bool) -> Dataset:
    """A named backend leaves timestamps out, but its rows arrive in order all the same."""
    if not auto:
        stamps = (each.auto.fitted(data.batch, data.counts) for each in data.kinds if each.is_timestamp)
        schema = with_arrivals(schema.with_columns(stamps), data.batch, data.counts)
    if (clock := schema.clock) is None:
        return data
    times = arrival_times(clock.values(data.batch), data.counts)
    structure = replace(data.structure, times=times, clock=clock, found=(*data.structure.found, "time"))
    return replace(data, structure=structure)


def plan_of(data: Dataset) -> Plan:
    """Of planned rows, as far as it does not depend on the model."""
    structure, pasted = data.structure, np.isinf(np.asarray(data.structure.together))
    exact = len(np.unique(labelled_keys(data)[pasted])) < pasted.sum() or bool(
        (copies_of(data.counts)[pasted] > 1).any()
    )
    copies = "near" if structure.alike is not None else "exact" if exact else None
    time = structure.clock.name if structure.clock else data.choices.time
    return Plan(data.choices.group, time, structure.found, copies)
