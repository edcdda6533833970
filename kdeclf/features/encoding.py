"""Learning a schema from training rows: levels, stand-ins for gaps, and columns that turn out useless."""

from collections import Counter

import numpy as np

from kdeclf.arrays import Floats
from kdeclf.errors import DataError, joined, quoted
from kdeclf.features.dataset import Dataset
from kdeclf.features.roles import Role
from kdeclf.features.scaling import quantiles
from kdeclf.features.schema import Column, Schema, level_key
from kdeclf.tables.names import tidy

MOST_LEVELS = 2000


def learn_schema(data: Dataset) -> Schema:
    columns = tuple(_column(data, name, role) for name, role in data.roles.items())
    schema = Schema(columns, data.choices.label, data.choices.weight, tuple(data.header))
    if not schema.used:
        reasons = joined(f"{quoted(column.name)} ({column.role})" for column in columns) or "there is only the label"
        raise DataError(
            f"{data.batch.source} has no usable feature column: {reasons}.\n"
            "Add columns that vary, or name ids and dates in --features to use them anyway."
        )
    return schema


def training_matrix(schema: Schema, data: Dataset) -> Floats:
    """Every training row must have a place, so gaps too few to tell anything get the usual value."""
    matrix = schema.encode(data.batch)
    for position in np.flatnonzero(np.isnan(matrix).any(axis=0)):
        values = matrix[:, position]
        values[np.isnan(values)] = (_commonest if schema.levels[position] else _median)(values, data.counts)
    return matrix


def _median(values: Floats, counts: Floats) -> float:
    present = ~np.isnan(values)
    return float(quantiles(values[present], counts[present], np.array([0.5]))[0])


def _commonest(codes: Floats, counts: Floats) -> float:
    present = ~np.isnan(codes)
    return float(np.bincount(codes[present].astype(int), counts[present]).argmax())


def _column(data: Dataset, name: str, role: Role) -> Column:
    if role == Role.CATEGORICAL:
        return _categories(data, name)
    if role not in (Role.NUMERIC, Role.ELAPSED):
        return Column(name, role)
    values = Column(name, role).values(data.batch)
    missing = np.isnan(values)
    if missing.all() or np.nanmin(values) == np.nanmax(values):
        return Column(name, Role.EMPTY if missing.all() else Role.CONSTANT)
    gaps = float(data.counts[missing].sum())
    # A handful of gaps cannot show what a gap means.
    telling = gaps >= max(3, min(20, 0.02 * data.counts.sum()))
    return Column(name, role, _median(values, data.counts) if telling else None, round(gaps, 6))


def _categories(data: Dataset, name: str) -> Column:
    words, numerals = data.batch.words[name], data.batch.conventions.numerals
    seen: Counter[str] = Counter()
    spelling: dict[str, str] = {}
    for weight, text in sorted(zip(np.bincount(words.codes, data.counts).tolist(), words.texts, strict=True)):
        seen[key := level_key(text, numerals)] += weight
        spelling[key] = tidy(text)
    # Beside real blanks, NA may be Namibia. Without them it is how this file spells a gap.
    if "" not in seen:
        for key in [key for key in seen if numerals.is_missing(key)]:
            seen[""] += seen.pop(key)
    gaps = round(seen[""], 6)
    # As with numbers, a gap or two cannot show what a gap means.
    if gaps < 3 and len(seen) > 2:
        del seen[""]
    least = 2 if len(seen) <= 32 else 5
    common = sorted((key for key in seen if seen[key] >= least or not key), key=lambda key: (-seen[key], key))
    levels = tuple(sorted(common[:MOST_LEVELS]))
    if len(seen) == 1 or not levels:
        return Column(name, Role.ID if len(seen) > 1 else Role.EMPTY if "" in seen else Role.CONSTANT)
    rare, spellings = tuple(sorted(seen.keys() - levels)), tuple(key and spelling[key] for key in levels)
    return Column(name, Role.CATEGORICAL, None, gaps, levels, spellings, rare)
