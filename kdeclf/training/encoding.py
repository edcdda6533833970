"""This stage turns rows into numbers, and learns the parts of a schema that depend on the labels.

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
"""Words and codes are counted in this many folds. Counting is cheap, so each usual fold is halved."""
WILD = 1000
"""A value is wild if it lies beyond the others by this many times their range."""


@dataclass(frozen=True, eq=False)
class Encoding:
    """An encoding is a table as numbers. The `origins` of every sample that it gives are that table's rows."""

    rows: Rows
    """These are the table's rows, with one label each."""
    split: Split
    schema: Schema
    plain: Schema
    """This is the schema without its text maps."""
    sample: Sample
    auto: bool
    matrix: Floats | None = None
    """This holds the rows in fold order, before equal ones were merged. It is kept only until text maps are added."""
    maps: TextMaps | None = None
    unit_maps: TextMaps | None = None
    """Where rows come in units, these maps were learned with whole units held out. Strangers are scored by them."""
    histories: Floats | None = None
    """This holds rows x the histories' coordinates, which `part` and `as_scored` copy into their results."""

    def maps_for(self, split: Split) -> TextMaps | None:
        return self.maps if split is self.split else self.unit_maps or self.maps

    def part(self, counts: Floats, split: Split, vectors: Floats | None = None) -> tuple[Schema, Sample]:
        """Return the `plain` schema and the sample of just the rows with these counts, with words counted by `split`.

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
        """Return these rows of the table as rows x coordinates, the way that a model of a `part` would encode them."""
        rows = self.rows.take(which)
        matrix = filled(plain.encode(rows.columns, len(rows)), rows.counts, plain.levels)
        return self._completed(plain, matrix, which, vectors)

    def _completed(self, plain: Schema, matrix: Floats, which: Ints, vectors: Floats | None) -> Floats:
        """Return the matrix of these rows, with their text maps and their histories added."""
        if self.maps is not None:
            matrix = self.maps.added_to(plain, matrix, which, self.maps.final if vectors is None else vectors)[1]
        if self.histories is not None:
            matrix[:, self.schema.history_places] = self.histories[which]
        return matrix


def encode(table: TrainingTable, split: Split, auto: bool) -> tuple[Encoding, list[Finding]]:
    """Return the table's encoding without text maps, and a finding for each column left out for telling nothing."""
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
    """Return the encoding with coordinates in a learned map for each text."""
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
    """Return the encoding in which each text has one coordinate for each tag. Only rows with the same tags merge."""
    rows = encoding.rows
    held = _word_folds(encoding.plain, encoding.split)
    has_tag = np.column_stack(list(tagged.varying_tags.values()))
    maps = {}
    for text in encoding.plain.of_kind(Text):
        prose = text.prose(as_text(rows.columns[text.name]))
        shareable = None if rows.shareable is None else rows.shareable[text.name]
        grams, places = learned_map(prose, has_tag, rows.counts, encoding.split.units, shareable)
        maps[text.name] = grams, places[in_fold_order(held)[0]]
    schema, matrix = with_text_maps(encoding.plain, np.asarray(encoding.matrix), maps)
    by_set = _sample(schema, tagged, matrix, held, encoding.split)
    return replace(encoding, schema=schema, sample=with_labels(by_set, rows.labels[by_set.origins]), matrix=None)


def _word_folds(schema: Schema, split: Split) -> list[Floats]:
    """Return how much of each row's count each fold holds. Without words or codes to count, there is one fold."""
    return split.held_out(WORD_FOLDS) if schema.of_kind(TokenFeature) else [split.counts]


def _counted(
    schema: Schema, features: Iterable[TokenFeature], rows: Rows, held: list[Floats]
) -> tuple[Schema, dict[str, Floats]]:
    """Return the schema with these features counted, and by name their log odds for the rows in fold order."""
    counted = [feature.cross_fitted(rows, held) for feature in features]
    return schema.with_columns(each for each, _ in counted), {each.name: odds for each, odds in counted}


def _judged(feature: TokenFeature, odds: Floats, rows: Rows, held: list[Floats]) -> TokenFeature:
    """Return the feature, marked as informative or not by how well its held-out log odds predict the labels."""
    feature = replace(feature, informative=feature.z_score(odds, rows, held) > LEAST_Z)
    if isinstance(feature, Text):
        return feature.with_usual_new_words(as_text(rows.columns[feature.name]), rows.counts)
    return feature


def _matrix(schema: Schema, rows: Rows, held: list[Floats], odds: Mapping[str, Floats], auto: bool) -> Floats:
    """Return rows x coordinates in fold order. No row has seen its own label, and no cell is unknown."""
    order, counts = in_fold_order(held)
    unlearned = [each.name for each in schema.features if not isinstance(each, Text)]
    matrix = schema.encode({name: rows.columns[name] for name in unlearned}, len(rows))
    if len(held) > 1:
        matrix = matrix[order]
    for feature, places in schema.placed:
        if feature.name in odds:
            matrix[:, places[-odds[feature.name].shape[1] :]] = odds[feature.name]
    if rows.support is not None:
        # Knots, cuts, fences, profiles and the medians that fill missing cells are all taken from these values.
        support = rows.support[order].scaled(counts / rows.counts[order])
        for column in np.flatnonzero(schema.scalable):
            matrix[:, column] = aggregated(matrix[:, column], support)
    matrix = filled(matrix, counts, schema.levels)
    for column in np.flatnonzero(schema.scalable & auto):
        matrix[:, column] = _tamed(matrix[:, column])
    return matrix


def _tamed(values: Floats) -> Floats:
    """Return the values with any wild one moved to the nearest of the others, so that it cannot set the scale."""
    distinct = np.unique(values)
    if len(distinct) < 20:
        return values
    outermost = 1 + len(distinct) // 1000
    low = distinct[outermost]
    high = distinct[-1 - outermost]
    nearest = values.clip(low, high)
    return np.where(np.abs(values - nearest) > WILD * (high - low), nearest, values)


def _sample(schema: Schema, rows: Rows, matrix: Floats, held: list[Floats], split: Split) -> Sample:
    """Return the distinct rows of a matrix in fold order, each with its unit and a table row that it stands for."""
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
    """Return the sample sorted by class, and then by a hash of only those coordinates that members see.

    Its first rows serve as a fair draw, which an unseen coordinate must not change.
    """
    if len(schema.predictive) == sample.width:
        return sample
    seen = np.append(schema.predictive, schema.history_places)
    return sample.rows(np.lexsort([hash_rows(sample.points[:, seen]), sample.labels]))
