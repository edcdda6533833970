"""The training matrix, with the parts of a schema that are learned from the labels.

Text and codes become per-class log odds. Each training row takes them from the other folds, so its own
label never reaches its own coordinates; a scored row takes them from all the training rows.
"""

from dataclasses import replace

import numpy as np

from kdeclf.columns.column import Folds
from kdeclf.columns.dataset import Dataset, filled
from kdeclf.columns.grams import Grams
from kdeclf.columns.schema import Schema
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.hashing import hash_rows
from kdeclf.numerics.scaling import aggregated
from kdeclf.training.maps.text_folds import TextMaps, with_text_maps
from kdeclf.training.plan.copies import distinct_sample
from kdeclf.training.plan.units import WORD_FOLDS, Units
from kdeclf.training.screening import screened, with_markers

WILD = 1000


class Encoding:
    """A planned table in a schema's coordinates. The `origins` of every sample that it makes are that table's rows."""

    def __init__(self, data: Dataset, schema: Schema, units: Units, auto: bool) -> None:
        """It decides which columns tell something. `plain` is the schema without a text map."""
        self.data, self._auto = data, auto
        self.maps: TextMaps | None = None
        self.plain, self._matrix, self._folds = self._cross_fitted(data, schema, units, decide=True)
        self.units, self.schema = units, self.plain
        self.sample = self._sample(data, self.plain, self._matrix, self._folds, units)
        if auto:
            if marked := with_markers(self.plain, self._without_copies(), data.batch):
                self.plain, self._matrix, _ = self._cross_fitted(
                    data, self.plain.with_columns(marked), units, decide=False
                )
                self.sample = self._sample(data, self.plain, self._matrix, self._folds, units)
            self.plain = self.schema = screened(self.plain, self._without_copies())
            self.sample = _in_order(self.schema, self.sample)

    def _cross_fitted(self, data: Dataset, schema: Schema, units: Units, decide: bool) -> tuple[Schema, Floats, Folds]:
        held = units.held_out(WORD_FOLDS) if schema.supervised else [data.counts]
        folds = Folds(data.labels, data.counts, data.priors, held, data.structure.support)
        schema, matrix = schema.cross_fitted(data.batch, folds, decide)
        matrix = filled(matrix, folds.stacked()[1], schema.levels)
        for column in np.flatnonzero(schema.scalable & self._auto):
            matrix[:, column] = _tamed(matrix[:, column])
        return schema, matrix, folds

    def _without_copies(self) -> Sample:
        """Copies would make noise look informative."""
        alike = self.data.structure.groups is None and self.data.structure.alike is not None
        return self.sample.rows(np.sort(np.unique(self.sample.units, True)[1])) if alike else self.sample

    def learn_text_maps(self, units: Units, seed: int) -> None:
        if any(feature.has_prose for feature in self.plain.features):
            maps = self.maps = TextMaps(self.data, self.plain, units, seed)
            self.schema, matrix = maps.added_to(self.plain, self._matrix, self._folds.stacked()[0], maps.final)
            self.sample = _in_order(self.schema, self._sample(self.data, self.schema, matrix, self._folds, self.units))

    def with_maps(self, maps: dict[str, tuple[Grams, Floats]], labels: Ints) -> Sample:
        """Adds these texts' maps, each given with its rows' places. Only rows with the same `labels` become one."""
        stacked = {name: (grams, places[self._folds.stacked()[0]]) for name, (grams, places) in maps.items()}
        self.schema, matrix = with_text_maps(self.plain, self._matrix, stacked)
        return self._sample(replace(self.data, labels=labels), self.schema, matrix, self._folds, self.units)

    def part(self, weights: Floats, units: Units, vectors: Floats | None = None) -> tuple[Schema, Sample]:
        """Some of the rows, counted anew in their own `units`, and the `plain` schema that they give."""
        data, rows = self.data.reweighted(weights), np.flatnonzero(weights)
        plain, matrix, folds = self._cross_fitted(data, self.plain, units, decide=False)
        matrix = self._mapped(plain, matrix, rows[folds.stacked()[0]], vectors)
        sample = self._sample(data, self.schema, matrix, folds, units)
        sample = replace(sample, origins=rows[np.asarray(sample.origins)])
        return plain, _in_order(self.schema, sample) if self._auto else sample

    def scored(self, plain: Schema, rows: Ints, vectors: Floats | None) -> Floats:
        """These rows of the table, in increasing order, as a model of a `part` would take them."""
        batch = self.data.batch.take(rows)
        matrix = filled(plain.encode(batch), self.data.counts[rows], plain.levels)
        return self._mapped(plain, matrix, rows, vectors)

    def _mapped(self, plain: Schema, matrix: Floats, rows: Ints, vectors: Floats | None) -> Floats:
        maps = self.maps
        return maps.added_to(plain, matrix, rows, maps.final if vectors is None else vectors)[1] if maps else matrix

    @staticmethod
    def _sample(data: Dataset, schema: Schema, matrix: Floats, folds: Folds, units: Units) -> Sample:
        (rows, counts), structure = folds.stacked(), data.structure
        together, groups = np.asarray(structure.together)[rows], units.numbers[rows] if units.whole else None
        if (support := structure.support) is not None:
            # Knots, cuts, fences and profiles are all taken from these values.
            support, matrix = support[rows] * counts / data.counts[rows], matrix.copy()
            for column in np.flatnonzero(schema.scalable):
                matrix[:, column] = aggregated(matrix[:, column], support)
        sample, place = distinct_sample(matrix, data.labels[rows], counts, schema.levels, together, groups)
        sample = sample if support is None else replace(sample, support=np.bincount(place, support).astype(float))
        # Of the rows that became one, the cells alone choose the origin.
        order = np.lexsort([np.asarray(structure.cells)[rows], place])
        first = order[np.unique(place[order], return_index=True)[1]]
        dealt = np.nonzero(folds.held)[0] if schema.supervised else units.numbers
        return replace(
            sample, origins=rows[first], folds=None if units.whole else (dealt[first] % WORD_FOLDS).astype(np.int8)
        )


def _tamed(values: Floats) -> Floats:
    """A few values that lie WILD ranges beyond all the others would set the scale, so they join the nearest."""
    if len(distinct := np.unique(values)) < 20:
        return values
    few = 1 + len(distinct) // 1000
    low, high = distinct[few], distinct[-1 - few]
    return np.where(np.abs(values - (near := values.clip(low, high))) > WILD * (high - low), near, values)


def _in_order(schema: Schema, sample: Sample) -> Sample:
    """The first rows serve as a fair draw, which a coordinate that no member sees must not stir."""
    if len(schema.predictive) == sample.width:
        return sample
    return sample.rows(np.lexsort([hash_rows(sample.points[:, schema.predictive]), sample.labels]))
