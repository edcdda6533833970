"""This file numbers the levels of categorical columns without regard to their names."""

import numpy as np

from kdeclf.columns.categories import Categories
from kdeclf.columns.column import Feature
from kdeclf.columns.schema import Schema
from kdeclf.columns.timestamps import Cyclic
from kdeclf.columns.tokens import TokenFeature
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.hashing import Hashes, hash_rows, scramble
from kdeclf.rows.rows import Rows


def with_levels_in_order(schema: Schema, rows: Rows) -> Schema:
    """Return the schema with levels numbered by the rows that have them, so that renaming one changes nothing."""
    categories = schema.of_kind(Categories)
    if not categories:
        return schema
    identities = {feature.name: feature.identity(rows.columns[feature.name])[0] for feature in schema.features}
    # Columns that may turn out to be noise only break ties.
    basic = [feature for feature in schema.features if not isinstance(feature, Cyclic | TokenFeature)]
    ties = _colours(schema.features, identities, rows)
    first = ties if len(basic) == len(schema.features) else ties | _colours(basic, identities, rows)
    return schema.with_columns(
        each.reordered(np.lexsort([ties[each.name], first[each.name]]).argsort()) for each in categories
    )


def _colours(features: list[Feature], identities: dict[str, Floats], rows: Rows) -> dict[str, Hashes]:
    """Return, for each categorical feature, a hash of each level that depends only on the rows that have it.

    This is colour refinement. A level's colour is the least hash among its rows, whose hashes take in the colours.
    """
    numbers = {
        each.name: np.nan_to_num(identities[each.name][:, 0], nan=len(each.every_level)).astype(int)
        for each in features
        if isinstance(each, Categories)
    }
    others = [identities[each.name] for each in features if each.name not in numbers]
    plain = hash_rows(np.nan_to_num(np.column_stack([*others, rows.labels.astype(float)])))
    shares = rows.counts / rows.counts.sum()
    colours = {}
    for name, number in numbers.items():
        sizes = np.column_stack([np.bincount(number, shares), np.bincount(number, shares * rows.labels)])
        colours[name] = hash_rows(sizes.astype(float).round(10))
    for _ in range(2):
        hashes = plain
        for name, number in numbers.items():
            hashes = scramble(hashes ^ colours[name][number])
        for name, number in numbers.items():
            colours[name][:] = np.iinfo(np.uint64).max
            np.minimum.at(colours[name], number, hashes)
    return colours
