"""Choosing the rows that are worth labelling: some at random, and the others for where they lie."""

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
"""The share of a batch that is a fair sample, and so measures the model."""
CANDIDATES, MOST_CLUSTERS, MOST_LEVELS = 6000, 1500, 32
DOUBTFUL = 5
"""The least sure rows that are clustered, for each that is picked."""


def pick(data: Rows, schema: Schema, count: int, sureness: Floats | None, tests: Mask, seed: int) -> tuple[Ints, Mask]:
    """The rows, and which of them were drawn at random. A row of label -1 has none yet.

    The `tests` were drawn at random before. Were the choice to keep away from such rows, each would lie in a
    hole when it is held out, and the estimate would be too low.
    """
    known, rng = data.labels >= 0, np.random.default_rng([seed, int((data.labels >= 0).sum())])
    # Copies of a message often differ in when they came.
    timeless = [each for each in schema.features if not isinstance(each, Cyclic)]
    keys = hash_rows(identities(timeless or schema.features, data)[0])
    if len(np.unique(keys)) <= len(keys) / 2:
        keys = hash_rows(identities(schema.features, data)[0])
    order = np.argsort(rng.exponential(size=len(keys)) / data.counts)
    order = order[~np.isin(keys[order], keys[known])]
    order = order[np.sort(np.unique(keys[order], return_index=True)[1])]
    drawn = order if len(order) <= count else order[: int(np.ceil(AT_RANDOM * count))]
    free, wanted = order[len(drawn) :][: max(CANDIDATES, 2 * count)], min(count, len(order)) - len(drawn)
    picked = drawn
    if wanted:
        taken = rng.permutation(np.flatnonzero(known & ~tests))[:MOST_CLUSTERS]
        points = _placed(data, schema, np.append(free, taken))
        found = np.empty(0, int)
        if sureness is not None:
            unsure = np.sort(sureness[free].argsort(kind="stable")[: DOUBTFUL * wanted // 2])
            found = unsure[_medoids(points[unsure], wanted // 2, np.zeros(len(unsure), bool), rng)][: wanted // 2]
        # A large cluster without a label may be a class without one.
        done = (np.arange(len(points)) >= len(free)) | np.isin(np.arange(len(points)), found)
        found = np.append(found, _medoids(points, wanted - len(found) + int(done.sum()), done, rng))
        found = np.append(found, np.setdiff1d(np.arange(len(free)), found))[:wanted]
        picked = np.append(drawn, free[found])
    # Shuffled, so that whoever stops early has labelled some of each kind.
    turn = rng.permutation(len(picked))
    return picked[turn], turn < len(drawn)


def _placed(data: Rows, schema: Schema, rows: Ints) -> Floats:
    """In a space that owes nothing to the labels, each row drawn toward its neighbours."""
    columns = data.take(np.unique(rows)).columns
    parts = []
    for feature in schema.features:
        if feature.spaces:
            values = feature.encode(columns[feature.name])
            levels = [coordinate.levels for coordinate in feature.coordinates]
        else:
            values, levels = feature.identity(columns[feature.name])
        values = filled(values.astype(float), ones := np.ones(len(values)), np.array(levels).clip(0))
        if feature.spaces:
            vectors = np.hstack([values[:, own] for own in feature.spaces.values()])
            parts.append(3 * vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9))
            continue
        scaled = Scaler.fit("bounded", values, ones, np.equal(levels, 0)).apply(values) / len(levels) ** 0.5
        for column, size in enumerate(levels):
            kinds, sizes = np.unique(values[:, column], return_counts=True)
            parts.append(
                values[:, [column]] == kinds[np.argsort(-sizes)[:MOST_LEVELS]] if size else scaled[:, [column]]
            )
    points = np.hstack(parts)[rows.argsort().argsort()].astype(np.float32)
    graph = nearest_graph(points)
    for _ in range(2):
        points = (graph @ points / graph.sum(axis=1)[:, None]).astype(np.float32)
    return points


def _medoids(points: Floats, count: int, done: Mask, rng: np.random.Generator) -> Ints:
    """The middle row of each cluster that has no row `done`, the largest first. The start is that of k-means++."""
    points, starts, gaps = points - points.mean(axis=0), [], np.full(len(points), np.inf)
    squares = np.square(points).sum(axis=1)
    for _ in range(min(count, len(points), MOST_CLUSTERS)):
        starts.append(at := int(np.argmax(gaps.clip(0, 1e30) / rng.exponential(size=len(points)))))
        gaps = np.minimum(gaps, squares + squares[at] - 2 * (points @ points[at]))
    if not (starts := list(dict.fromkeys(starts))):
        return np.empty(0, int)
    order, cells = np.append(starts, np.setdiff1d(np.arange(len(points)), starts)), np.empty(len(points), int)
    cells[order] = k_means(points[order], np.ones(len(points)), len(starts))
    groups = sorted((np.flatnonzero(cells == cell) for cell in np.unique(cells)), key=len, reverse=True)
    free = (own for own in groups if not done[own].any())
    return np.array([own[np.square(points[own] - points[own].mean(axis=0)).sum(axis=1).argmin()] for own in free], int)
