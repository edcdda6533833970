"""This file chooses the rows that are worth labelling: some at random, and the others for where they lie."""

import numpy as np

from kdeclf.columns.schema import Schema, filled, identities
from kdeclf.columns.timestamps import Cyclic
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.hashing import hash_rows
from kdeclf.numerics.k_means import k_means
from kdeclf.numerics.scaling import Scaler
from kdeclf.rows.rows import Rows
from kdeclf.training.members.spreading import nearest_graph

AT_RANDOM = 0.2
"""This share of a batch is drawn at random, so that it can measure the model fairly."""
CANDIDATES = 6000
"""The rows that are not drawn at random are chosen among this many, unless the batch is very large."""
MOST_CLUSTERS = 1500
MOST_LEVELS = 32
"""Only this many of a column's commonest levels count toward the distance between rows."""
DOUBTFUL = 5
"""For each row that is picked for being unsure, this many of the least sure rows are clustered."""


def pick(data: Rows, schema: Schema, count: int, sureness: Floats | None, tests: Mask, seed: int) -> tuple[Ints, Mask]:
    """Return up to `count` rows to label, and a mask of those among them that were drawn at random.

    A row of label -1 has none yet. `sureness` is how sure the model is of each row, if there is a model.

    The `tests` were drawn at random before. Were the choice to keep away from such rows, each would lie in a hole when
    it is held out, and the estimate would be too low.
    """
    known = data.labels >= 0
    rng = np.random.default_rng([seed, int((data.labels >= 0).sum())])
    # Copies of a message often differ in when they came.
    timeless = [each for each in schema.features if not isinstance(each, Cyclic)]
    keys = hash_rows(identities(timeless or schema.features, data)[0])
    if len(np.unique(keys)) <= len(keys) / 2:
        keys = hash_rows(identities(schema.features, data)[0])
    # This is a weighted random order. Copies of labelled rows are then dropped, and of other copies all but one.
    order = np.argsort(rng.exponential(size=len(keys)) / data.counts)
    order = order[~np.isin(keys[order], keys[known])]
    order = order[np.sort(np.unique(keys[order], return_index=True)[1])]
    drawn = order if len(order) <= count else order[: int(np.ceil(AT_RANDOM * count))]
    candidates = order[len(drawn) :][: max(CANDIDATES, 2 * count)]
    wanted = min(count, len(order)) - len(drawn)
    picked = drawn
    if wanted:
        labelled = rng.permutation(np.flatnonzero(known & ~tests))[:MOST_CLUSTERS]
        points = _placed(data, schema, np.append(candidates, labelled))
        chosen = np.empty(0, int)
        if sureness is not None:
            unsure = np.sort(sureness[candidates].argsort(kind="stable")[: DOUBTFUL * wanted // 2])
            chosen = unsure[_medoids(points[unsure], wanted // 2, np.zeros(len(unsure), bool), rng)][: wanted // 2]
        # A large cluster without a label may be a class without one.
        covered = (np.arange(len(points)) >= len(candidates)) | np.isin(np.arange(len(points)), chosen)
        chosen = np.append(chosen, _medoids(points, wanted - len(chosen) + int(covered.sum()), covered, rng))
        chosen = np.append(chosen, np.setdiff1d(np.arange(len(candidates)), chosen))[:wanted]
        picked = np.append(drawn, candidates[chosen])
    # Shuffled, so that whoever stops early has labelled both randomly drawn rows and chosen ones.
    shuffle = rng.permutation(len(picked))
    return picked[shuffle], shuffle < len(drawn)


def _placed(data: Rows, schema: Schema, rows: Ints) -> Floats:
    """Return these rows as points in a space that does not depend on the labels, each drawn toward its neighbours."""
    columns = data.take(np.unique(rows)).columns
    parts = []
    for feature in schema.features:
        if feature.spaces:
            values = feature.encode(columns[feature.name])
            levels = [coordinate.levels for coordinate in feature.coordinates]
        else:
            values, levels = feature.identity(columns[feature.name])
        ones = np.ones(len(values))
        values = filled(values.astype(float), ones, np.array(levels).clip(0))
        if feature.spaces:
            vectors = np.hstack([values[:, space] for space in feature.spaces.values()])
            parts.append(3 * vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9))
            continue
        scaled = Scaler.fit("bounded", values, ones, np.equal(levels, 0)).apply(values) / len(levels) ** 0.5
        for column, size in enumerate(levels):
            distinct, sizes = np.unique(values[:, column], return_counts=True)
            if size:
                commonest = distinct[np.argsort(-sizes)[:MOST_LEVELS]]
                parts.append(values[:, [column]] == commonest)
            else:
                parts.append(scaled[:, [column]])
    points = np.hstack(parts)[rows.argsort().argsort()].astype(np.float32)
    graph = nearest_graph(points)
    for _ in range(2):
        points = (graph @ points / graph.sum(axis=1)[:, None]).astype(np.float32)
    return points


def _medoids(points: Floats, count: int, covered: Mask, rng: np.random.Generator) -> Ints:
    """Return the middle row of each of up to `count` clusters that has no `covered` row, the largest cluster first.

    The clusters start as in k-means++.
    """
    points = points - points.mean(axis=0)
    starts = []
    squared_distances = np.full(len(points), np.inf)
    squares = np.square(points).sum(axis=1)
    for _ in range(min(count, len(points), MOST_CLUSTERS)):
        start = int(np.argmax(squared_distances.clip(0, 1e30) / rng.exponential(size=len(points))))
        starts.append(start)
        squared_distances = np.minimum(squared_distances, squares + squares[start] - 2 * (points @ points[start]))
    starts = list(dict.fromkeys(starts))
    if not starts:
        return np.empty(0, int)
    order = np.append(starts, np.setdiff1d(np.arange(len(points)), starts))
    cluster_of_row = np.empty(len(points), int)
    cluster_of_row[order] = k_means(points[order], np.ones(len(points)), len(starts))
    clusters = sorted(
        (np.flatnonzero(cluster_of_row == cell) for cell in np.unique(cluster_of_row)), key=len, reverse=True
    )
    uncovered = (rows for rows in clusters if not covered[rows].any())
    return np.array(
        [rows[np.square(points[rows] - points[rows].mean(axis=0)).sum(axis=1).argmin()] for rows in uncovered], int
    )
