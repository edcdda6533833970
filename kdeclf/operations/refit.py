"""Fitting again from a model's cases, with the options and the kinds of column of its first fit."""

from dataclasses import replace
from typing import Any

import numpy as np

from kdeclf.columns.cases import Cases
from kdeclf.columns.dataset import Dataset
from kdeclf.errors import ModelError, OptionError
from kdeclf.model.model import Model
from kdeclf.numerics.arrays import Floats
from kdeclf.operations.fit import check_decisions
from kdeclf.options.fitting import FitOptions
from kdeclf.training.choose import fit_model


def dataset_from(model: Model, cases: Cases, classes: list[str], totals: Floats) -> Dataset:
    """If the cases are a sample, the classes are weighted up to their `totals`."""
    data = cases.dataset(model.schema, classes, model.plan.found)
    named: dict[str, Any] = {
        key: tuple(model.parameters.get(key) or ()) for key in ("features", "categorical", "text", "dates")
    }
    if cases.draws is not None:
        factors = totals / np.bincount(data.labels, data.counts)
        data = replace(data, counts=data.counts * (factors / factors.max())[data.labels])
    return replace(data, choices=replace(data.choices, label_sep=model.tags.separator if model.tags else None, **named))


def refitted(model: Model, data: Dataset, recipe: FitOptions) -> Model:
    """It reads tables, and names its classes, as the model did."""
    try:
        new = fit_model(data, recipe, warn=False)
    except OptionError as error:
        cause = str(error).partition("\n")[0]
        raise ModelError(
            f"the options that the model was fitted with do not suit its new rows: {cause}\nFit it again with others."
        ) from None
    typed = dict(zip(model.classes, model.typed_classes or (), strict=False))
    new = replace(
        new,
        typed_classes=[typed[label] for label in new.classes] if typed.keys() >= set(new.classes) else None,
        schema=new.schema.remembering(model.schema.reading()),
        tags=new.tags and model.tags and replace(new.tags, typed=model.tags.typed, matrix=model.tags.matrix),
        typed_names=model.typed_names,
        plan=replace(new.plan, known_groups=model.plan.known_groups) if model.plan.knows_no_group else new.plan,
        parameters=model.parameters | {"priors": recipe.priors},
    )
    check_decisions(new)
    return new
