"""Numbering levels without regard to their names."""

import numpy as np

from kdeclf.columns.column import Feature
from kdeclf.columns.dataset import Dataset
from kdeclf.columns.schema import Schema
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.hashing import Hashes, hash_rows, scramble


def with_levels_in_order(schema: Schema, data: Dataset) -> Schema:
    """Number each category's levels by the rows that hold them, so that renaming a level changes nothing."""
    categories = [feature for feature in schema.features if feature.every_level]
    if not categories:
        return schema
    identities = {feature.name: feature.identity(data.batch)[0] for feature in schema.features}
    # Columns that may turn out to be noise only break ties.
    basic = [feature for feature in schema.features if not feature.on_trial]
    ties = _colours(schema.features, identities, data)
    first = ties if len(basic) == len(schema.features) else ties | _colours(basic, identities, data)
    return schema.with_columns(
        each.reordered(np.lexsort([ties[each.name], first[each.name]]).argsort()) for each in categories
    )


def _colours(features: list[Feature], identities: dict[str, Floats], data: Dataset) -> dict[str, Hashes]:
    """Colour refinement: a level's colour is the least hash among its rows, whose hashes take in the colours."""
    numbers = {
        each.name: np.nan_to_num(identities[each.name][:, 0], nan=len(each.every_level)).astype(int)
        for each in features
        if each.every_level
    }
    others = [identities[each.name] for each in features if each.name not in numbers]
    plain = hash_rows(np.nan_to_num(np.column_stack([*others, data.labels.astype(float)])))
    shares, colours = data.counts / data.counts.sum(), {}
    for name, number in numbers.items():
        sizes = np.column_stack([np.bincount(number, shares), np.bincount(number, shares * data.labels)])
        colours[name] = hash_rows(sizes.astype(float).round(10))
    for _ in range(2):
        rows = plain
        for name, number in numbers.items():
            rows = scramble(rows ^ colours[name][number])
        for name, number in numbers.items():
            colours[name][:] = np.iinfo(np.uint64).max
            np.minimum.at(colours[name], number, rows)
    return colours
