"""The first step of fitting: from rows to settings. Every search happens here."""

from dataclasses import replace
from functools import partial

import numpy as np

from kdeclf.columns.column import Column
from kdeclf.columns.dataset import Dataset
from kdeclf.columns.schema import Schema
from kdeclf.densities.sample import Sample
from kdeclf.model.blend import Blend, Scheme
from kdeclf.model.model import Model, Settings
from kdeclf.model.plan import cell_keys
from kdeclf.model.precedents import Precedents
from kdeclf.model.priors import parse_priors
from kdeclf.model.thresholds import Target
from kdeclf.numerics.scaling import aggregated
from kdeclf.numerics.threads import started
from kdeclf.options.fitting import FitOptions
from kdeclf.training.assemble import Rows, assemble
from kdeclf.training.blending import Candidate
from kdeclf.training.encoding import Encoding
from kdeclf.training.leaks import warn_of_leaks
from kdeclf.training.members.lineup import Lineup, lineup_for
from kdeclf.training.outliers import warn_of_wild_cells
from kdeclf.training.plan.deciding import plan_of, planned
from kdeclf.training.plan.folds import fitting_units, warn_of_confined_classes
from kdeclf.training.plan.units import Units
from kdeclf.training.precedents import with_copies, with_earlier_history, with_group_history
from kdeclf.training.search import Search
from kdeclf.training.synthetic import warn_of_synthetic_rows
from kdeclf.training.tags import fit_tags
from kdeclf.training.unfamiliar import forward_holdout, later_blend

ROWS_TO_TELL = 100
"""Among fewer, a useful column may seem to tell nothing. It is kept for the updates to come."""


def fit_model(data: Dataset, recipe: FitOptions, warn: bool = True) -> Model:
    return fit_tags(data, recipe) if data.choices.label_sep else assemble(*choose(data, recipe, warn))


def encoded(data: Dataset, recipe: FitOptions, warn: bool) -> Encoding:
    """cv warns once, rather than in every fold."""
    textbook = lineup_for(recipe).textbook
    data = data.with_topics() if data.pool and not textbook else data
    rows, schema = planned(data, not textbook)
    # A named backend has one set of settings for all rows, so a time that the user named holds them out too.
    encoding = Encoding(
        rows, schema, fitting_units(rows, recipe.seed, textbook and bool(data.choices.time)), not textbook
    )
    if not textbook and (idle := _idle(encoding)):
        kinds = [replace(each, auto=idle.get(each.auto.name, each.auto)) for each in data.kinds]
        return encoded(replace(data, kinds=kinds), recipe, warn)
    if warn:
        warn_of_leaks(encoding.schema, encoding.sample)
        warn_of_wild_cells(rows, encoding.schema, recipe)
        warn_of_synthetic_rows(encoding.sample, data.classes)
    return encoding


def _idle(encoding: Encoding) -> dict[str, Column]:
    """The guessed columns that tell nothing. They go, so that the model keeps none of their cells."""
    data, schema = encoding.data, encoding.schema
    needed = {
        *data.choices.names("features", "categorical", "text", "dates", "time"),
        *(schema.clock.names_read if schema.clock else ()),
    }
    idle = {
        each.name: Column(each.name, each.role, each.missing, tried=True)
        for each in schema.used
        # Texts may tie near copies together, and an encoder may see what words do not.
        if not (
            any(each.predictive)
            or each.spaces
            or each.name in needed
            or (each.words and data.structure.alike is not None)
        )
    }
    return idle if len(idle) < len(schema.used) and len(data.labels) >= ROWS_TO_TELL and not data.pool else {}


def choose(data: Dataset, recipe: FitOptions, warn: bool = True) -> tuple[Settings, Rows]:
    """The settings, and the rows as they were prepared on the way."""
    parse_priors(recipe.priors, data.classes, data.priors)
    Target.of(recipe).resolved(data.classes)
    lineup, encoding = lineup_for(recipe), encoded(data, recipe, warn)
    if warn:
        warn_of_confined_classes(encoding.data, recipe.seed)
    rows, familiar, unfamiliar = (_named_blends if lineup.textbook else _auto_blends)(encoding, lineup, recipe.seed)
    settings = Settings(
        backend=recipe.backend,
        schema=encoding.schema,
        classes=data.classes,
        blend=familiar,
        unfamiliar=unfamiliar,
        plan=plan_of(encoding.data),
        parameters=recipe.parameters() | data.choices.parameters(),
        target=Target.of(recipe),
    )
    settings = _with_precedents(settings, rows, recipe.seed)
    unfamiliar = settings.unfamiliar and _for_the_whole_table(settings.unfamiliar, rows)
    return replace(settings, blend=_for_the_whole_table(settings.blend, rows), unfamiliar=unfamiliar), rows


def _for_the_whole_table(found: Blend, rows: Rows) -> Blend:
    """Rows that were picked on purpose are no fair test. And a class of one row stands for the classes not yet met."""
    held, data, whole = found.holdout, rows.data, rows.whole
    fair, chosen = np.ones(len(data.labels)), data.structure.chosen
    if chosen is not None and held.rows is not None and (~chosen[held.rows]).sum() > 0:
        # Not zero, so that a class with no other rows still has thresholds.
        fair = np.where(chosen, 1e-6, 1)
        held = replace(held, counts=held.counts * fair[held.rows])
    lone = (whole.totals[whole.labels] <= whole.held * (1 + 1e-9)) & ~np.isin(whole.labels, held.labels)
    unscored = np.average(lone, weights=whole.counts * fair[whole.origins])
    return replace(found, holdout=replace(held, unscored=float(unscored)))


def _search(encoding: Encoding, lineup: Lineup, sample: Sample, seed: int) -> Search:
    rng = np.random.default_rng(seed)
    return Search(lineup, encoding, Rows.of(encoding.data, sample, rng, len(sample) > lineup.condense_above), rng)


def _by_rows(encoding: Encoding, seed: int) -> Sample:
    """The sample as familiar rows are held out of it."""
    units = Units.of_rows(encoding.data, seed)
    numbers = units.numbers[encoding.sample.origins]
    return replace(encoding.sample, groups=numbers if units.whole else None, folds=numbers)


def _held(found: Blend, scheme: Scheme) -> Blend:
    return replace(found, holdout=replace(found.holdout, scheme=scheme))


def _auto_blends(encoding: Encoding, lineup: Lineup, seed: int) -> tuple[Rows, Blend, Blend | None]:
    data = encoding.data
    timed, grouped = data.structure.times is not None, data.structure.groups is not None
    encoding.learn_text_maps(fitting_units(data, seed, timed), seed)
    later = started(partial(later_blend, encoding, lineup, seed)) if timed else None
    whole = encoding.sample
    search = _search(encoding, lineup, _by_rows(encoding, seed) if grouped else whole, seed)
    familiar = search.blend()
    if not grouped:
        return search.rows, familiar, later() if later else None
    # The model's rows are those held out in groups, which novelty and importance go by.
    if later and len(whole) <= lineup.condense_above:
        return Rows.of(data, whole, np.random.default_rng(seed)), familiar, later()
    search = _search(encoding, lineup, whole, seed)
    return search.rows, familiar, later() if later else _held(search.blend(), Scheme.GROUPS)


def _named_blends(encoding: Encoding, lineup: Lineup, seed: int) -> tuple[Rows, Blend, Blend | None]:
    """One set of settings serves all rows. Only a group or a time that the user named has a say in them."""
    data, whole = encoding.data, encoding.sample
    told = bool(data.choices.time or (data.choices.group and "group" not in data.structure.found))
    parted = bool(data.choices.time or data.choices.group)
    search = _search(encoding, lineup, _by_rows(encoding, seed) if parted and not told else whole, seed)
    rows = search.rows
    familiar = unfamiliar = search.blend()
    if parted:
        others = Rows.of(data, _by_rows(encoding, seed) if told else whole, np.random.default_rng(seed))
        seen = others.validation.scaled((member := familiar.members[0]).scaler)
        scores = seen.refitted(member.settings.for_folds(seen.sample).fit)
        second = lineup.join([Candidate(member, scores)], others.validation)
        familiar, unfamiliar = (second, familiar) if told else (familiar, second)
        unfamiliar = _held(unfamiliar, Scheme.GROUPS if data.choices.group else Scheme.STRETCHES)
        rows = rows if told or rows.sample is not rows.whole else others
    if data.structure.times is not None and (held := forward_holdout(encoding, unfamiliar, seed, search)):
        unfamiliar = replace(unfamiliar, holdout=held)
    return rows, familiar, None if unfamiliar is familiar else unfamiliar


def _with_precedents(settings: Settings, rows: Rows, seed: int) -> Settings:
    data, plan, familiar, unfamiliar = rows.data, settings.plan, settings.blend, settings.unfamiliar
    structure, schema = data.structure, settings.schema
    if unfamiliar and structure.times is not None and not len(schema.clocks):
        times = structure.times if structure.support is None else aggregated(structure.times, structure.support)
        plan = replace(plan, period=(float(times.min()), float(times.max())))
    if structure.groups is not None:
        known = Precedents.of(structure.groups, data.labels, shares := Units.of_rows(data, seed).shares)
        # A column that the user left out has no say in an answer.
        known = known.emptied() if plan.group in schema.ignored or structure.support is not None else known
        plan = replace(plan, known_groups=known)
        if not settings.textbook and len(known.keys):
            familiar = with_group_history(familiar, data, known)
            unfamiliar = with_earlier_history(unfamiliar, data, shares) if unfamiliar and plan.time else unfamiliar
    if not settings.textbook and rows.sample is rows.whole and (plan.copies or data.counts.max() > 1):
        familiar, copies = with_copies(familiar, data, cell_keys(schema, data.batch, _plain_matrix(schema, data)))
        plan = replace(plan, known_rows=copies)
    return replace(settings, plan=plan, blend=familiar, unfamiliar=unfamiliar)


def _plain_matrix(schema: Schema, data: Dataset) -> np.ndarray:
    """Without the columns that `cell_keys` reads from their cells."""
    plain = {each.name for each in schema.features if not (each.supervised or each.spaces)}
    return schema.encode(replace(data.batch, cells={name: data.batch.cells[name] for name in plain}))
