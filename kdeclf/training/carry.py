"""Carrying a model's settings over to changed rows, with no search.

What was learned stays and is counted again. Cuts and text maps belong to particular rows, so they are drawn anew each
time the rows have changed by a further STEP. A named backend is fitted afresh, with the numbers that it had tuned.
"""

import math
import sys
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from kdeclf.columns.dataset import Dataset
from kdeclf.columns.schema import Schema
from kdeclf.densities.embedding import WIDEST, Renumbering
from kdeclf.densities.sample import Sample
from kdeclf.model.blend import Blend, Member
from kdeclf.model.model import Model
from kdeclf.numerics.arrays import Ints, Mask
from kdeclf.numerics.scaling import Scaler
from kdeclf.numerics.threads import map_pieces
from kdeclf.training.assemble import Rows, assemble
from kdeclf.training.choose import choose
from kdeclf.training.encoding import encode_mapped, encode_with
from kdeclf.training.recipe import Recipe

STEP = 0.25
COMMON = 10
"""Rows of a new level for which it pays to cut the cells anew."""


@dataclass(frozen=True)
class Change:
    data: Dataset
    """The rows as they are to be."""
    sources: Ints
    """Each one's place among the model's cases, or -1 if it is new or its cells have changed."""
    size: int
    """How many rows were added, replaced or forgotten."""

    @property
    def fresh(self) -> Mask:
        return np.less(self.sources, 0)

    def without(self, rows: Mask) -> Self:
        return replace(self, data=self.data.reweighted(self.data.counts * ~rows), sources=self.sources[~rows])

    def inherited(self, model: Model, values: Ints, absent: int) -> Ints:
        """For each row, what its row of the model's sample had."""
        by_case = np.full(len(model.require_cases("be updated")) + 1, absent)
        by_case[model.sample.origins] = values
        return by_case[self.sources]


def carried(model: Model, change: Change) -> Model | None:
    """With the old held-out scores. None if the settings have no place for these rows."""
    data, seed, old = change.data, model.parameters["seed"], model.schema
    if data.classes != model.classes:
        return None
    schema = old.with_columns(each.recounted(data.batch, data.counts, data.labels, change.fresh) for each in old.used)
    if schema.used_names != old.used_names:
        return None
    renumbering = _renumbering(old, schema)
    # Beyond WIDEST, a level's coordinates are a hash of its number.
    if any(schema.levels[j] > WIDEST and j in schema.predictive for j in renumbering.numbers):
        return None
    schema = schema.with_own_clock() if model.later else schema
    dealt = None if model.sample.folds is None else change.inherited(model, model.sample.folds, -1)
    schema, whole = encode_with(schema, data, seed, True, dealt)
    steps = [
        math.floor(math.log1p(rows / model.chosen_on) / math.log1p(STEP))
        for rows in (model.changed, model.changed + change.size)
    ]
    if anew := steps[1] > steps[0]:
        schema, whole = encode_mapped(schema, data, whole, seed)

    def member(each: Member) -> Member:
        own = renumbering.columns(np.arange(whole.width) if each.coordinates is None else each.coordinates)
        new = replace(each, scaler=each.scaler.on_values_of(whole.points))
        new = replace(new, settings=each.settings.renumbered(own)) if own.numbers else new
        if not each.settings.out_of_bag:
            return replace(new, settings=new.settings.recounted(new.view_of(whole)))
        if anew or _has_common_new_level(own, new.view_of(whole)):
            new = replace(
                new, scaler=Scaler.fit(each.scaler.kind, whole.points, whole.counts, schema.scalable), draws=None
            )
            return replace(new, settings=each.settings.learned(new.view_of(whole), np.random.default_rng(seed)))
        before = each.view_of(model.sample).keys.view(np.int64) if each.draws is None else each.draws
        seen, draws = new.view_of(whole), change.inherited(model, before, 0)[whole.origins]
        draws = np.where(draws != 0, draws, seen.keys.view(np.int64))
        return replace(new, draws=draws, settings=new.settings.recounted(replace(seen, draws=draws.view(np.uint64))))

    def blend(each: Blend) -> Blend:
        return replace(each, members=tuple(map_pieces(member, each.members)), spare=each.spare and member(each.spare))

    settings = replace(model, schema=schema, blend=blend(model.blend), later=model.later and blend(model.later))
    return assemble(
        replace(settings, changed=model.changed + change.size), Rows.of(data, whole, np.random.default_rng(seed))
    )


def _renumbering(old: Schema, new: Schema) -> Renumbering:
    numbers = {}
    for j, (before, after) in enumerate(zip(old.features, new.features, strict=True)):
        own = after.level_numbers(before)
        if own is not None and not np.array_equal(own, np.arange(new.levels[j])):
            numbers[j] = own
    return Renumbering(old.levels, new.levels, numbers)


def _has_common_new_level(change: Renumbering, sample: Sample) -> bool:
    return any(
        np.isin(sample.points[:, j], numbers, invert=True).sum() >= COMMON for j, numbers in change.numbers.items()
    )


def refitted(model: Model, change: Change) -> Model:
    """As `fit` would make it, with every row kept."""
    asked, recipe, tuned = model.parameters, Recipe.of(model.parameters), model.blend.members[0].settings
    pinned: dict[str, Any] = {}
    if type(backend := recipe.settings()) is type(tuned):
        pinned = {name: getattr(tuned, name) for name in tuned.options if getattr(backend, name) == "cv"}
    recipe = replace(recipe, options={**recipe.options, **pinned}, max_points=sys.maxsize)
    settings, rows = choose(change.data, recipe, warn=False)
    if pinned:
        settings = replace(settings, chosen_on=model.chosen_on, changed=model.changed + change.size)
    return assemble(replace(settings, parameters=asked), rows)
