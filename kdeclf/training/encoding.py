"""The stage that turns rows into numbers, with the parts of a schema that are learned from the labels.

Text and codes become per-class log odds. Each training row takes them from the other folds, so its own label never
reaches its own coordinates. A scored row takes them from all the training rows.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from kdeclf.columns.column import Column
from kdeclf.columns.schema import Schema, filled
from kdeclf.columns.text import Text
from kdeclf.columns.tokens import TokenFeature
from kdeclf.densities.sample import Sample
from kdeclf.infer.copies import distinct_sample
from kdeclf.infer.finding import Finding
from kdeclf.infer.idle import LEAST_Z, find_idle_columns
from kdeclf.infer.screening import find_markers, screened
from kdeclf.model.head import with_labels
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.hashing import hash_rows
from kdeclf.numerics.support import aggregated
from kdeclf.rows.rows import Rows
from kdeclf.rows.split import FOLDS, Split, in_fold_order
from kdeclf.tables.cells import as_text
from kdeclf.training.maps.tagger import learned_map
from kdeclf.training.maps.text_folds import TextMaps, with_text_maps
from kdeclf.training.splits import whole_units
from kdeclf.training.table import TrainingTable

WORD_FOLDS = 2 * FOLDS
"""Counting is cheap, so each fold is halved for it."""
WILD = 1000


@dataclass(frozen=True, eq=False)
class Encoding:
    """A table as numbers. The `origins` of every sample that it gives are that table's rows."""

    rows: Rows
    """With one label each."""
    split: Split
    schema: Schema
    plain: Schema
    """The schema without its text maps."""
    sample: Sample
    auto: bool
    matrix: Floats | None = None
    """The rows in fold order, before equal ones were merged. It is kept only until the text maps are added."""
    maps: TextMaps | None = None
    unit_maps: TextMaps | None = None
    """Where rows come in units: the maps that were learned without whole units, to score strangers by."""
    histories: Floats | None = None
    """Rows x the histories' coordinates, as `part` and `as_scored` are to give them."""

    def maps_for(self, split: Split) -> TextMaps | None:
        return self.maps if split is self.split else self.unit_maps or self.maps

    def part(self, counts: Floats, split: Split, vectors: Floats | None = None) -> tuple[Schema, Sample]:
        """The `plain` schema and the sample that the rows with these counts give, when counted in their own split.

        `vectors` is a text map to use in place of the final one.
        """
        rows = self.rows.counted_as(counts)
        origins = np.flatnonzero(counts)
        held = _word_folds(self.plain, split)
        plain, odds = _counted(self.plain, self.plain.of_kind(TokenFeature), rows, held)
        matrix = _matrix(plain, rows, held, odds, self.auto)
        matrix = self._completed(plain, matrix, origins[in_fold_order(held)[0]], vectors)
        sample = _sample(self.schema, rows, matrix, held, split)
        sample = replace(sample, origins=origins[np.asarray(sample.origins)])
        return plain, _in_order(self.schema, sample) if self.auto else sample

    def as_scored(self, plain: Schema, which: Ints, vectors: Floats | None) -> Floats:
        """These rows of the table, as a model of a `part` would take them."""
        rows = self.rows.take(which)
        matrix = filled(plain.encode(rows.columns, len(rows)), rows.counts, plain.levels)
        return self._completed(plain, matrix, which, vectors)

    def _completed(self, plain: Schema, matrix: Floats, which: Ints, vectors: Floats | None) -> Floats:
        """The matrix of these rows, with their text maps and their histories."""
        if self.maps is not None:
            matrix = self.maps.added_to(plain, matrix, which, self.maps.final if vectors is None else vectors)[1]
        if self.histories is not None:
            matrix[:, self.schema.history_places] = self.histories[which]
        return matrix


def encode(table: TrainingTable, split: Split, auto: bool) -> tuple[Encoding, list[Finding]]:
    """The table without text maps, and a finding for each column that is left out for telling nothing."""
    rows = table.rows.with_one_label()
    held = _word_folds(table.schema, split)
    schema, odds = _counted(table.schema, table.schema.of_kind(TokenFeature), rows, held)
    schema = schema.with_columns(_judged(each, odds[each.name], rows, held) for each in schema.of_kind(TokenFeature))
    tags = table.rows.label_sep is not None

    def encoded(schema: Schema) -> Encoding:
        folds = _word_folds(schema, split)
        matrix = _matrix(schema, rows, folds, odds, auto)
        sample = _sample(schema, rows, matrix, folds, split)
        return Encoding(rows, split, schema, schema, sample, auto, matrix if tags or schema.of_kind(Text) else None)

    encoding = encoded(schema)
    if not auto:
        return encoding, []
    if marked := find_markers(schema, encoding.sample, rows):
        schema, marked_odds = _counted(schema, marked, rows, held)
        odds |= marked_odds
        encoding = encoded(schema)
    schema = screened(schema, encoding.sample)
    # With tags, a column was judged by one tag alone.
    idle = [] if tags else find_idle_columns(schema, rows, table.named)
    if names := {finding.column for finding in idle}:
        dropped = (Column(each.name, each.role, each.missing, tried=True) for each in schema.used if each.name in names)
        schema = schema.with_columns(dropped)
        encoding = encoded(schema)
    return replace(encoding, schema=schema, plain=schema, sample=_in_order(schema, encoding.sample)), idle


def learn_text_maps(encoding: Encoding, table: TrainingTable, seed: int) -> Encoding:
    """The encoding with a place in a learned map for each text."""
    if table.rows.label_sep:
        return _with_tag_maps(encoding, table.rows)
    rows = encoding.rows
    texts = [text for text in encoding.plain.of_kind(Text) if text.informative]
    if not (encoding.auto and texts):
        return encoding
    timed = rows.arrivals is not None
    splits = [whole_units(rows, seed, timed) if timed else encoding.split]
    if rows.groups is not None:
        splits = [encoding.split, whole_units(rows, seed, timed)]
    maps, *unit_maps = (TextMaps(rows, texts, split, seed) for split in splits)
    held = _word_folds(encoding.plain, encoding.split)
    schema, matrix = maps.added_to(encoding.plain, np.asarray(encoding.matrix), in_fold_order(held)[0], maps.final)
    sample = _in_order(schema, _sample(schema, rows, matrix, held, encoding.split))
    return replace(
        encoding, schema=schema, sample=sample, matrix=None, maps=maps, unit_maps=next(iter(unit_maps), None)
    )


def _with_tag_maps(encoding: Encoding, tagged: Rows) -> Encoding:
    """Each text gets one coordinate for each tag. Only rows with the same tags become one row."""
    rows = encoding.rows
    held = _word_folds(encoding.plain, encoding.split)
    has = np.column_stack(list(tagged.varying_tags.values()))
    maps = {}
    for text in encoding.plain.of_kind(Text):
        prose = text.prose(as_text(rows.columns[text.name]))
        shareable = None if rows.shareable is None else rows.shareable[text.name]
        grams, places = learned_map(prose, has, rows.counts, encoding.split.units, shareable)
        maps[text.name] = grams, places[in_fold_order(held)[0]]
    schema, matrix = with_text_maps(encoding.plain, np.asarray(encoding.matrix), maps)
    by_set = _sample(schema, tagged, matrix, held, encoding.split)
    return replace(encoding, schema=schema, sample=with_labels(by_set, rows.labels[by_set.origins]), matrix=None)


def _word_folds(schema: Schema, split: Split) -> list[Floats]:
    """How much of each row's count each fold holds. Without anything to count, one fold holds them all."""
    return split.held_out(WORD_FOLDS) if schema.of_kind(TokenFeature) else [split.counts]


def _counted(
    schema: Schema, features: Iterable[TokenFeature], rows: Rows, held: list[Floats]
) -> tuple[Schema, dict[str, Floats]]:
    """The schema with these features counted, and by name their last coordinates for the rows in fold order."""
    counted = [feature.cross_fitted(rows, held) for feature in features]
    return schema.with_columns(each for each, _ in counted), {each.name: odds for each, odds in counted}


def _judged(feature: TokenFeature, odds: Floats, rows: Rows, held: list[Floats]) -> TokenFeature:
    """The feature with the verdict of the held-out rows on whether it tells anything."""
    feature = replace(feature, informative=feature.z_score(odds, rows, held) > LEAST_Z)
    if isinstance(feature, Text):
        return feature.with_usual_new_words(as_text(rows.columns[feature.name]), rows.counts)
    return feature


def _matrix(schema: Schema, rows: Rows, held: list[Floats], odds: Mapping[str, Floats], auto: bool) -> Floats:
    """The rows in fold order, as numbers in which no row has seen its own label, and with no cell unknown."""
    order, counts = in_fold_order(held)
    unlearned = [each.name for each in schema.features if not isinstance(each, Text)]
    matrix = schema.encode({name: rows.columns[name] for name in unlearned}, len(rows))
    if len(held) > 1:
        matrix = matrix[order]
    for feature, places in schema.placed:
        if feature.name in odds:
            matrix[:, places[-odds[feature.name].shape[1] :]] = odds[feature.name]
    if rows.support is not None:
        # Knots, cuts, fences, profiles and the medians that fill gaps are all taken from these values.
        support = rows.support[order].scaled(counts / rows.counts[order])
        for column in np.flatnonzero(schema.scalable):
            matrix[:, column] = aggregated(matrix[:, column], support)
    matrix = filled(matrix, counts, schema.levels)
    for column in np.flatnonzero(schema.scalable & auto):
        matrix[:, column] = _tamed(matrix[:, column])
    return matrix


def _tamed(values: Floats) -> Floats:
    """A few values that lie WILD ranges beyond all the others would set the scale, so they join the nearest."""
    distinct = np.unique(values)
    if len(distinct) < 20:
        return values
    few = 1 + len(distinct) // 1000
    low = distinct[few]
    high = distinct[-1 - few]
    nearest = values.clip(low, high)
    return np.where(np.abs(values - nearest) > WILD * (high - low), nearest, values)


def _sample(schema: Schema, rows: Rows, matrix: Floats, held: list[Floats], split: Split) -> Sample:
    """The distinct rows of a matrix in fold order, each with its unit and a row of the table that it stands for."""
    order, counts = in_fold_order(held)
    together = np.asarray(rows.together)[order]
    groups = split.units[order] if split.whole else None
    sample, place = distinct_sample(matrix, rows.labels[order], counts, schema.levels, together, groups)
    if rows.support is not None:
        sample = replace(sample, support=rows.support[order].scaled(counts / rows.counts[order]).merged(place))
    # Of the rows that became one, the cells alone choose the origin.
    by_place = np.lexsort([np.asarray(rows.fingerprints)[order], place])
    first = by_place[np.unique(place[by_place], return_index=True)[1]]
    if split.whole:
        return replace(sample, origins=order[first])
    dealt = np.nonzero(held)[0] if len(held) > 1 else split.units
    return replace(sample, origins=order[first], folds=(dealt[first] % WORD_FOLDS).astype(np.int8))


def _in_order(schema: Schema, sample: Sample) -> Sample:
    """The first rows serve as a fair draw, which a coordinate that no member sees must not stir."""
    if len(schema.predictive) == sample.width:
        return sample
    seen = np.append(schema.predictive, schema.history_places)
    return sample.rows(np.lexsort([hash_rows(sample.points[:, seen]), sample.labels]))
