"""Fitting several tags a row. The plan, the columns and the matrix are made once, and each tag gets a blend on them."""

from dataclasses import replace
from functools import partial

import numpy as np

from kdeclf.columns.column import Feature
from kdeclf.columns.dataset import Dataset
from kdeclf.columns.labels import MOST_CLASSES
from kdeclf.columns.schema import Schema
from kdeclf.columns.tags import incidence_of
from kdeclf.densities.parzen import Parzen
from kdeclf.densities.sample import Sample
from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.messages.wording import listed, quoted
from kdeclf.model.blend import Blend, Calibration, Holdout, Member, Scheme
from kdeclf.model.model import Model, Settings
from kdeclf.model.tag_decisions import refuse_for_tags
from kdeclf.model.tags import ALWAYS, Head, Tags, with_labels
from kdeclf.model.thresholds import Target
from kdeclf.numerics.arrays import Ints, Mask
from kdeclf.numerics.scaling import Scaler
from kdeclf.numerics.threads import map_pieces
from kdeclf.options.fitting import FitOptions
from kdeclf.training.assemble import Rows, assemble, resolved
from kdeclf.training.encoding import Encoding
from kdeclf.training.maps.tagger import learned_map
from kdeclf.training.members import boosted, covariance, embeddings, kernels
from kdeclf.training.members.declaration import predictive
from kdeclf.training.members.lineup import Lineup, lineup_for
from kdeclf.training.plan.deciding import plan_of, planned
from kdeclf.training.plan.folds import fitting_units
from kdeclf.training.search import Search

FEW_TAGS = 8
"""Beyond this, each tag tries only the quick members."""
QUICK = (
    replace(boosted.BOOSTED_CELLS, start=partial(boosted.grown, 3)),
    kernels.SHARED_WIDTH,
    covariance.POOLED,
    embeddings.VECTORS,
    embeddings.SENTENCES,
)
MOST_CELLS, FEWEST_POINTS = 4e7, 2000
"""Of all the tags' rows together, before each is condensed."""


def planned_tags(data: Dataset, auto: bool) -> tuple[Dataset, Schema, list[str], Mask]:
    """The rows as the most even tag divides them, which is all that the plan needs; the tags that vary; rows x tags."""
    names, has = incidence_of(data.classes, str(data.choices.label_sep))
    has, where = has[data.labels], f"{data.batch.origin.name}, column {quoted(data.choices.label)}"
    if not 0 < len(names) <= MOST_CLASSES:
        raise DataError(f"{where} has {len(names):,} tags. There must be from 1 to {MOST_CLASSES:,}.")
    if has.all():
        raise DataError(f"{where}: every row has just {listed(names)}, so there is nothing to learn. Add other rows.")
    names, has = [tag for tag, own in zip(names, has.T, strict=True) if not own.all()], has[:, ~has.all(axis=0)]
    even = int(np.abs(data.counts @ has / data.counts.sum() - 0.5).argmin())
    kinds = [
        replace(each, auto=each.auto.for_tags()) if isinstance(each.auto, Feature) else each for each in data.kinds
    ]
    rows = replace(data, classes=[f"not {names[even]}", names[even]], labels=has[:, even].astype(int), kinds=kinds)
    return *planned(rows, auto), names, has


def fit_tags(data: Dataset, recipe: FitOptions) -> Model:
    refuse_for_tags(priors=None if recipe.priors == "empirical" else recipe.priors)
    lineup, rng = lineup_for(recipe), np.random.default_rng(recipe.seed)
    rows, schema, names, has = planned_tags(data, not lineup.textbook)
    structure, units = rows.structure, fitting_units(rows, recipe.seed, timed := rows.structure.times is not None)
    encoding = Encoding(rows, schema, units, not lineup.textbook)
    texts = [each for each in schema.features if each.has_prose]
    maps = {
        each.name: learned_map(each.prose(rows.batch), has, rows.counts, units.numbers, structure.support)
        for each in texts
    }
    by_set = encoding.with_maps(maps, data.labels)
    schema, whole = encoding.schema, with_labels(by_set, rows.labels[by_set.origins])
    scheme = Scheme.STRETCHES if timed else Scheme.RANDOM if structure.groups is None else Scheme.GROUPS
    # The word odds are those of one tag alone, and a clock says nothing of later rows.
    plain_seen = np.intersect1d(schema.lasting, schema.unsupervised)
    mapped = schema.space("grams").reshape(-1, len(names))

    def fitted(tag: int) -> tuple[Blend, Rows]:
        own = np.union1d(plain_seen, mapped[:, tag]) if len(plain_seen) + len(mapped) else schema.predictive
        sample, rng = with_labels(whole, has[whole.origins, tag].astype(int)), np.random.default_rng([recipe.seed, tag])
        start = Rows.of(replace(rows, labels=has[:, tag].astype(int)), sample, rng)
        search = Search(_lineup(lineup, whole, len(names), own), encoding, start, rng)
        found = search.blend()
        members = tuple(
            resolved(each, search.rows.sample, rows.classes) if lineup.textbook else each for each in found.members
        )
        return replace(found, members=members, spare=None, holdout=replace(found.holdout, scheme=scheme)), search.rows

    def head(tag: int) -> Head:
        with notices.listening(notices.Listener()):
            found, own = fitted(tag)
        notices.progress("fitting the tags", tag, len(names))
        return Head(found, has[whole.origins, tag].astype(np.int8) if own.sample is own.whole else own.sample)

    heads, seen = map_pieces(head, range(len(names))), np.union1d(plain_seen, mapped)
    base, scaler = Rows.of(rows, whole, rng), Scaler.fit("rank", whole.points, whole.counts, schema.scalable)
    if isinstance(heads[0].rows, Sample):
        base = Search(
            replace(_lineup(lineup, whole, len(names), seen), members=[covariance.POOLED]), encoding, base, rng
        ).rows
    space = Member("all tags", scaler, Parzen(1.0), Calibration(np.zeros(2)), 1.0, seen if len(seen) else None)
    settings = Settings(
        backend=recipe.backend,
        schema=schema,
        classes=rows.classes,
        blend=replace(heads[0].blend, members=(space,)),
        unfamiliar=None,
        plan=replace(plan_of(rows), one_blend=True),
        parameters=recipe.parameters() | data.choices.parameters(),
        target=Target(),
    )
    model = assemble(settings, base, thin=False)
    every = incidence_of(data.classes, separator := str(data.choices.label_sep), names)[0]
    if always := every[len(names) :]:
        notices.note(f"every row has {listed(always)}, which will always be answered.")
    tags = Tags(every, separator, [*heads, *(_certain(whole) for _ in always)], data.classes, Target.of(recipe))
    return replace(model, tags=tags, cases=model.cases and replace(model.cases, labels=data.labels))


def _certain(whole: Sample) -> Head:
    """The priors alone decide, and the rows without the tag weigh next to nothing."""
    counts = np.array([1e-20, whole.counts.sum()])
    sample = Sample(np.zeros((2, whole.width)), np.arange(2), counts, counts, whole.levels)
    scaler = Scaler.fit("none", sample.points, counts, sample.numeric)
    member = Member(ALWAYS, scaler, Parzen(1.0), Calibration(np.zeros(2)))
    held = Holdout(np.array([[-np.inf, 0]]), np.ones(1, int), counts[1:])
    return Head(Blend((member,), 1e-300, np.zeros(2), held), sample)


def _lineup(lineup: Lineup, sample: Sample, tags: int, seen: Ints) -> Lineup:
    def sees(_: Schema) -> Ints:
        return seen

    members = [each for each in lineup.members if each.name not in ("text map", "learned map")]
    members = members if lineup.textbook or (tags <= FEW_TAGS and len(seen) > 1) else list(QUICK)
    members = [replace(each, sees=sees) if lineup.textbook or each.sees is predictive else each for each in members]
    most = max(FEWEST_POINTS, int(MOST_CELLS / tags / sample.width))
    if lineup.textbook or most >= lineup.condense_above:
        return replace(lineup, members=members)
    return replace(lineup, members=members, condense_above=most, condense_to=FEWEST_POINTS)
