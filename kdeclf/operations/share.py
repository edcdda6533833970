"""Making a model that holds no row, by fitting again under a floor on the rows that any part may rest on."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from kdeclf.columns.dataset import Dataset
from kdeclf.errors import ModelError, OptionError
from kdeclf.messages import notices
from kdeclf.messages.wording import listed, option
from kdeclf.model.model import Model
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.scaling import ENOUGH
from kdeclf.operations.describe import describe_model
from kdeclf.operations.refit import dataset_from, refitted
from kdeclf.options.fitting import ADAPTING, FitOptions
from kdeclf.training.plan.deciding import planned
from kdeclf.training.plan.units import labelled_keys
from kdeclf.training.tags import planned_tags


def share_model(model: Model, min_rows: int) -> tuple[Model, dict[str, Any]]:
    """The shared model, and what `share --json` prints."""
    if not (isinstance(min_rows, Integral) and min_rows >= 2):
        raise OptionError(f"{option('min_rows', min_rows)} is out of range. Give a whole number from 2 up.")
    cases, recipe = model.require_cases("be shared"), replace(FitOptions.of(model.parameters), shared=True)
    if (recipe.backend, recipe.bandwidth) == ADAPTING[0]:
        notices.note("learned cells hold single rows, so the shared histogram has a regular grid.")
        recipe = replace(recipe, bandwidth=None)
    data = dataset_from(model, replace(cases, pool=None), model.case_classes, model.class_counts)
    with notices.listening(notices.Listener()):
        if model.tags:
            rows, schema, names, has = planned_tags(data, not model.textbook)
            data, names = (
                replace(rows, classes=data.classes, labels=data.labels),
                [*names, *(f"not {tag}" for tag in names)],
            )
            support = _distinct(data) / min_rows
            sizes = support @ np.hstack([has, ~has])
        else:
            data, schema = planned(data, not model.textbook)
            names, sizes = data.classes, np.bincount(data.labels, support := _distinct(data) / min_rows).astype(float)
    if small := [name for name, own in zip(names, sizes, strict=True) if own < ENOUGH]:
        raise ModelError(
            f"the model cannot be shared: there are under {min_rows} distinct rows of {listed(small)}.\n"
            f"Fit without such a class, add rows, or lower {option('min_rows')}."
        )
    data.batch.cells |= {each.name: each.shared_cells(data.batch, support) for each in schema.used}
    new = refitted(model, replace(data, structure=replace(data.structure, support=support)), recipe)
    # Means of timestamps no longer show how many fall at one time of day.
    before = dict(zip((each.name for each in model.schema.features), model.profiles, strict=True))
    pairs = ((own, before[each.name]) for each, own in zip(new.schema.features, new.profiles, strict=True))
    profiles = tuple(replace(own, same_time=old.same_time, ties=old.ties) for own, old in pairs)
    new = replace(new, min_rows=int(min_rows), profiles=profiles, row_counts=model.row_counts)
    # A set of tags may be one row's.
    new = replace(new, tags=replace(new.tags, sets=[])) if new.tags else new
    return new, describe_model(new) | {"full": describe_model(model)["validation"]}


def _distinct(data: Dataset) -> Floats:
    """Each row's part of a distinct one. Copies are one row, except in a table whose rows mostly recur by nature."""
    which = np.unique(labelled_keys(data), return_inverse=True)[1]
    copies, together = np.bincount(which, data.counts)[which], np.asarray(data.structure.together)
    natural = np.average(together < copies, weights=data.counts) > 0.5
    return np.asarray(data.counts / (np.minimum(copies, together) if natural else copies))
