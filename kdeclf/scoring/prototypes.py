"""This file picks a few training cells to stand for all those of a column, so that its effect can be tabulated."""

import numpy as np

from kdeclf.columns.column import Feature
from kdeclf.columns.history import History
from kdeclf.columns.text import Text
from kdeclf.densities.embedding import embed
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.hashing import distinct_rows
from kdeclf.numerics.k_means import k_means
from kdeclf.numerics.scaling import Scaler


def seen_coordinates(feature: Feature | History, textbook: bool, tag: int | None) -> Mask:
    """Return a mask of the feature's coordinates that a head's members see.

    `tag` is the head's position, if the head is a tag's.
    """
    if isinstance(feature, History):
        return np.ones(len(feature.coordinates), bool)
    if isinstance(feature, Text) and feature.grams and tag is not None and not textbook:
        # The text map has one coordinate for each tag.
        return np.asarray(np.arange(len(feature.coordinates)) == feature.spaces["grams"].start + tag)
    return np.array([textbook or coordinate.predictive for coordinate in feature.coordinates])


class Prototypes:
    """These are the prototype cells of one feature, which are chosen among the `drawn` rows of the sample.

    `places` are the feature's coordinates in the sample, and `seen` marks those that the members see.
    """

    def __init__(
        self, feature: Feature | History, places: Ints, seen: Mask, sample: Sample, drawn: Ints, size: int
    ) -> None:
        self.places = places
        spaces = feature.spaces if isinstance(feature, Feature) else {}
        embedding = next((space for name, space in spaces.items() if name != "grams"), None)
        if embedding:
            self._used = places[embedding]
        else:
            self._used = places[seen] if seen.any() else places[:1]
        self._idle = not (embedding or seen.any())
        self._levels = sample.levels[self._used]
        points = sample.points[np.ix_(drawn, self._used)]
        # Most of what sets two embeddings apart has nothing to do with their classes.
        self._regression = _ridge_regression(points, sample.labels[drawn], sample.priors) if embedding else None
        self._scaler = Scaler.fit("none" if embedding else "rank", points, np.ones(len(points)), self._levels == 0)
        is_category = len(self._used) == 1 and self._levels[0] > 2
        size = min(2 * size, int(self._levels[0])) if is_category else size * min(2, len(self._used))
        embedded = self._embedded(points)
        chosen = _medoids(embedded, size)
        self._centres = embedded[chosen]
        self.cells = sample.points[drawn[chosen]][:, places]
        """These are the prototypes' values, as prototypes x the feature's coordinates."""
        self._shares = np.full((len(sample.classes), len(chosen)), 1e-9)
        """This is the share of each class's rows that is closest to each prototype, as classes x prototypes."""
        np.add.at(self._shares, (sample.labels[drawn], self._closest(points)), 1)
        self._shares /= self._shares.sum(axis=1, keepdims=True)
        self.contrast = 0.0 if self._idle else float(self._shares.var(axis=0).sum())
        """This measures how much the classes differ in the prototypes that their rows have."""

    def _embedded(self, points: Floats) -> Floats:
        """Return the points in the space where their distance to the prototypes is measured."""
        points = embed(np.nan_to_num(self._scaler.apply(points)), self._levels).clip(-1e3, 1e3)
        return points if self._regression is None else points @ self._regression

    def _closest(self, points: Floats) -> Ints:
        distances = np.square(self._centres).sum(axis=1) - 2 * self._embedded(points) @ self._centres.T
        closest: Ints = distances.round(9).argmin(axis=1)
        return closest

    def nearest(self, matrix: Floats) -> tuple[Ints, Mask]:
        """Return each row's nearest prototype, and whether its cell counts: it must be known, and seen by a member."""
        points = matrix[:, self._used]
        return self._closest(points), np.logical_and(np.isfinite(points).all(axis=1), not self._idle)

    def alternative(self, nearest: Ints, toward: Ints, rival: Ints) -> tuple[Floats, Floats]:
        """Return, for each row, the cell that its `rival` class would have instead, and the chance of such a change.

        The cell is the rival's commonest prototype other than the row's `nearest`. The chance is that a row of either
        class, `toward` or `rival`, has another prototype than this row. For a single number with over three prototypes,
        the cell is the rival's median and the chance is a half.
        """
        if self._levels[0] or len(self._used) > 1 or len(self.cells) <= 3:
            shares = self._shares[rival]
            shares[np.arange(len(nearest)), nearest] = -1
            chances = 1 - (self._shares[toward, nearest] + self._shares[rival, nearest]) / 2
            return self.cells[shares.argmax(axis=1)], chances
        order = self._centres[:, 0].argsort()
        medians = order[(self._shares[:, order].cumsum(axis=1) < 0.5).sum(axis=1).clip(max=len(order) - 1)]
        return self.cells[medians[rival]], np.full(len(nearest), 0.5)


def _ridge_regression(points: Floats, labels: Ints, priors: Floats) -> Floats:
    """Return the weights, as coordinates x classes, that best predict each class from the points."""
    moments = points.T @ points
    truth = np.eye(len(priors))[labels] - priors
    return np.asarray(np.linalg.solve(moments + np.diag(np.diag(moments) / 10 + 1e-9), points.T @ truth))


def _medoids(points: Floats, count: int) -> Ints:
    """Return the row nearest to each of `count` k-means centres, or every distinct row if there are no more."""
    first, distinct_of_row = distinct_rows(points)
    if len(first) <= count:
        return first
    weights = np.bincount(distinct_of_row).astype(float)
    clusters = k_means(points[first], weights, count)
    chosen = []
    for cluster in np.unique(clusters):
        rows = first[clusters == cluster]
        centre = np.average(points[rows], axis=0, weights=weights[clusters == cluster])
        chosen.append(rows[np.square(points[rows] - centre).sum(axis=1).argmin()])
    return np.array(chosen)
