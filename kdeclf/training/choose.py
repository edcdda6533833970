"""The first step of fitting: from rows to settings. Every search happens here."""

from functools import partial

import numpy as np

from kdeclf.columns.dataset import Dataset
from kdeclf.model.model import Model, Settings
from kdeclf.model.priors import parse_priors
from kdeclf.numerics.threads import started
from kdeclf.training.assemble import Rows, assemble
from kdeclf.training.encoding import encode_mapped, encode_training
from kdeclf.training.later import later_blend
from kdeclf.training.leaks import warn_of_leaks
from kdeclf.training.outliers import warn_of_wild_cells
from kdeclf.training.plans import plan_for
from kdeclf.training.recipe import Recipe
from kdeclf.training.search import Search


def fit_model(data: Dataset, recipe: Recipe) -> Model:
    return assemble(*choose(data, recipe))


def choose(data: Dataset, recipe: Recipe, warn: bool = True) -> tuple[Settings, Rows]:
    """The settings, and the rows as they were prepared on the way. cv warns once, rather than in every fold."""
    parse_priors(recipe.priors, data.classes, data.priors)
    recipe.target.resolved(data.classes)
    plan, rng = plan_for(recipe), np.random.default_rng(recipe.seed)
    schema, whole = encode_training(data, not plan.textbook, recipe.seed)
    if warn:
        warn_of_leaks(data, schema, whole)
        warn_of_wild_cells(data, schema, recipe)
    if not plan.textbook:
        schema, whole = encode_mapped(schema, data, whole, recipe.seed)
    later = started(partial(later_blend, data, schema, whole, recipe.seed)) if len(schema.clocks) else None
    search = Search(plan, schema, Rows.of(data, whole, rng, len(whole) > plan.condense_above), rng, recipe.seed)
    settings = Settings(
        backend=recipe.backend,
        schema=schema,
        classes=data.classes,
        blend=plan.join(search.candidates(), search.rows.validation),
        later=later() if later else None,
        condensing=search.condensing,
        parameters=recipe.parameters() | data.choices.parameters(),
        target=recipe.target,
        chosen_on=len(data.labels),
    )
    return settings, search.rows
