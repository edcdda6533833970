"""The monitor watches every column of the scored rows for drift, in memory that does not grow with the table."""

from collections.abc import Mapping

import numpy as np

from kdeclf.columns.column import Feature
from kdeclf.columns.schema import Schema
from kdeclf.densities.sample import Sample
from kdeclf.drift.changes import Comparison
from kdeclf.drift.profiles import Profile
from kdeclf.drift.tally import ColumnTally
from kdeclf.drift.tracking import tracked, tracked_cells
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.hashing import hash_rows, scramble
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import Cells

MOST_CELLS = 2**21
"""The sample of scored rows holds at most this many cells, unless that leaves under FEWEST_SAMPLED rows."""
FEWEST_INDEPENDENT = 50
"""However many of the rows are copies, up to this many count as independent."""
FEWEST_SAMPLED = 200


def chance_per_test(false_alarms: float, features: int) -> float:
    """Return the chance of a false alarm that each test is allowed, given that which the whole table is allowed."""
    return false_alarms / (2 * features)


def tracked_in(feature: Feature, columns: Mapping[str, Cells], rows: Ints, encoded: Floats) -> Floats:
    """Return the values by which drift tracks this feature, one for each of `rows`.

    `columns` holds the whole batch's parsed cells. `encoded` holds the feature's coordinates for these rows alone.
    """
    cells = tracked_cells(feature, columns.get(feature.name))
    return tracked(feature, encoded) if cells is None else cells[rows]


class Monitor:
    """A monitor keeps counts of every column, and a fair sample of about `sampled` rows at most."""

    def __init__(
        self, schema: Schema, training: Sample, profiles: tuple[Profile, ...], rows_per_group: float, sampled: int
    ) -> None:
        self._schema = schema
        self._training = training
        self._rows_per_group = rows_per_group
        features = schema.features
        rows = float(training.counts.sum())
        self.tallies = [ColumnTally(*pair, rows) for pair in zip(features, profiles, strict=True)]
        self._room = max(FEWEST_SAMPLED, min(sampled, MOST_CELLS // len(features)))
        self.sample: Floats = np.empty((0, len(features)))
        """This holds the sampled rows' tracked values, as rows x features."""
        self._priorities = np.empty(0, np.uint64)
        self._seen = 0

    def tracked(self, batch: Batch, columns: Mapping[str, Cells], matrix: Floats, step: int = 1) -> Floats:
        """Return rows x features of tracked values, for every `step`-th row of the matrix.

        The parsed `columns` cover all the batch's rows, and the matrix only its good ones.
        """
        rows = np.flatnonzero(~batch.bad)[::step]
        placed = self._schema.placed
        by_feature = [tracked_in(feature, columns, rows, matrix[::step, places]) for feature, places in placed]
        return np.array(by_feature).T

    def add(self, values: Floats) -> None:
        """Count these rows x features of tracked values, and give each row its chance to be in the sample."""
        values = np.array([tally.add(column) for tally, column in zip(self.tallies, values.T, strict=True)]).T
        # The rows whose numbers have the least hashes are a fair sample, however the table is cut into batches.
        numbers = np.arange(self._seen, self._seen + len(values), dtype=np.uint64)
        priorities = np.append(self._priorities, scramble(numbers))
        room = min(self._room, len(priorities))
        keep = priorities.argpartition(room - 1)[:room] if room else slice(0)
        self.sample = np.vstack([self.sample, values])[keep]
        self._priorities = priorities[keep]
        self._seen += len(values)

    def comparisons(self, false_alarms: float) -> list[Comparison]:
        """Return each feature's comparison with training.

        `false_alarms` is the chance allowed that an ordinary batch shows any change.
        """
        independence = self._independence()
        per_test = chance_per_test(false_alarms, len(self.tallies))
        columns = zip(self.tallies, self.sample.T, strict=True)
        return [Comparison(tally, values, independence, per_test) for tally, values in columns]

    def _independence(self) -> float:
        """Return the share of the rows seen that count as independent.

        Copies of a row, and rows of one group, say less than their number. A floor lets a stuck feed still show.
        """
        training = self._training
        rows = len(self.sample)
        copies = np.unique(hash_rows(np.nan_to_num(self.sample)), return_counts=True)[1]
        # Two scored rows are copies with this chance, of which training's own repeats explain a part.
        chance_of_copy = float(copies @ (copies - 1)) / max(1, rows * (rows - 1))
        natural = float(training.counts @ (training.counts - training.held)) / float(training.counts.sum()) ** 2
        repeats = max(0.0, chance_of_copy - natural * len(training.classes))
        independent = max(1 / (1 / self._seen + repeats), min(self._seen, FEWEST_INDEPENDENT))
        return max(independent / self._rows_per_group, min(self._seen, 5)) / self._seen
