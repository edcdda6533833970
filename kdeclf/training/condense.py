"""This file replaces the rows of a large class by fewer weighted representatives.

A class is cut into compact parts, and k-means runs within each part, so the cost stays linear in the rows. A
representative is its cluster's mean, which also averages away noise that a sampled row would keep.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np

from kdeclf.densities.embedding import embed
from kdeclf.densities.sample import Sample
from kdeclf.densities.shape import Shape
from kdeclf.errors import OptionError
from kdeclf.messages import notices
from kdeclf.messages.wording import option
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.k_means import k_means
from kdeclf.numerics.scaling import Scaler
from kdeclf.numerics.support import ENOUGH, Support
from kdeclf.numerics.threads import map_pieces, spans
from kdeclf.numerics.tiles import augmented, query_columns
from kdeclf.rows.split import FOLDS
from kdeclf.training.validation import GroupValidation, Validation

GROUP = 256
"""One run of k-means makes at most this many representatives."""
CENTRES_A_CLASS = 15
"""A shared model of many classes gets this many for each, if their rows allow."""


@dataclass(frozen=True, eq=False)
class Condensing:
    """This says how to condense: to `most` clusters that are compact in `coordinates`, once scaled and whitened."""

    most: int
    scaler: Scaler
    whitening: Floats
    coordinates: Ints


def quotas(sizes: Ints, most: int) -> Ints:
    """Return how many of `most` representatives each class gets, given its number of rows.

    Classes below an equal share stay whole, and the others share what is left equally.
    """
    if most < len(sizes):
        raise OptionError(
            f"{option('max_points', most)} is fewer than the {len(sizes)} classes. Give at least that many."
        )
    result = np.empty_like(sizes)
    left = most
    for done, label in enumerate(np.argsort(sizes, kind="stable")):
        result[label] = min(sizes[label], left // (len(sizes) - done))
        left -= result[label]
    return result


def condense(validation: Validation, how: Condensing) -> tuple[Sample, Validation]:
    """Return the condensed sample, and the validation that goes with it."""
    sample = validation.sample
    if sample.support is not None:
        return _with_floor(validation, how)
    sizes = np.bincount(sample.labels)
    allowed = quotas(sizes, how.most)

    def shaped_by(weights: Floats) -> Callable[[Floats], tuple[Sample, Ints]]:
        """Cluster the rows under these weights, and return a function that makes representatives of the clusters."""
        clusters = np.empty(len(sample), np.intp)
        for rows, first, count in zip(sample.classes, allowed.cumsum() - allowed, allowed.tolist(), strict=True):
            notices.progress("condensing", rows.start, len(sample))
            stays_whole = count == rows.stop - rows.start
            class_clusters = np.arange(count) if stays_whole else _cells(sample, rows, how, weights[rows], count)
            clusters[rows] = first + class_clusters
        return partial(_representatives, sample, clusters)

    return validation.condensed(shaped_by, allowed < sizes)


def _with_floor(validation: Validation, how: Condensing) -> tuple[Sample, Validation]:
    """Return the condensed sample and validation of a model to be shared, where each centre rests on enough rows.

    Each fold is scored against the means of the other folds' rows.
    """
    sample = validation.sample
    clusters = np.empty(len(validation.sample), np.intp)
    clusters_so_far = 0
    support = sample.support
    assert support is not None
    # A class has room for as many representatives as its support, rounded down, and for at least one. Support is the
    # number of people behind some rows, as a multiple of the minimum.
    class_support = np.bincount(sample.labels, support.shares.clip(max=1)) + 1e-9
    room = np.minimum(class_support, np.bincount(sample.labels)).astype(int).clip(1)
    allowed = quotas(room, max(how.most, CENTRES_A_CLASS * len(room)))
    for rows, count in zip(sample.classes, allowed.tolist(), strict=True):
        points = _coordinates(sample, rows, how)
        class_clusters = _merged(points, _cluster(points, np.ones(len(points)), count), support[rows])
        clusters[rows] = clusters_so_far + class_clusters
        clusters_so_far = clusters_so_far + class_clusters.max() + 1
    whole = replace(sample, groups=sample.units)
    by_folds = GroupValidation(whole, *(getattr(validation, each.name) for each in fields(Validation)[1:]))
    eligible = by_folds.take(GroupValidation.eligible(whole)[validation.rows])
    means, scored = eligible.condensed(lambda _: partial(_representatives, whole, clusters), np.ones(len(room), bool))
    return replace(means, groups=None, folds=None, held=means.counts), scored


def _merged(points: Floats, clusters: Ints, support: Support) -> Ints:
    """Return each row's cluster, once the smallest have joined their nearest others until all rest on enough people."""
    while True:
        clusters = np.unique(clusters, return_inverse=True)[1]
        sizes = support.of_cells(clusters)
        if len(sizes) == 1 or not (small := int((sizes < ENOUGH).sum())):
            return clusters
        kept = np.sort(sizes.argsort(kind="stable")[1 + small // 5 :])
        centres = (
            np.column_stack([np.bincount(clusters, column) for column in points.T]) / np.bincount(clusters)[:, None]
        )
        moving = ~np.isin(clusters, kept)
        nearest = (augmented(points[moving]) @ query_columns(centres[kept].astype(np.float32))).argmin(axis=1)
        clusters[moving] = kept[nearest]


def _cells(sample: Sample, rows: slice, how: Condensing, weights: Floats, count: int) -> Ints:
    """Return the cluster, below `count`, of each of one class's rows.

    With groups, each fold is clustered alone, so that its representatives can be held out and leave no hole.
    """
    coordinates = _coordinates(sample, rows, how)
    if sample.groups is None or count < FOLDS:
        return _cluster(coordinates, weights, count)
    folds = np.unique(sample.groups[rows] % FOLDS, return_inverse=True)[1]
    clusters = np.empty(len(weights), int)
    shares = quotas(np.bincount(folds), count)
    for fold, share in enumerate(shares.tolist()):
        clusters[folds == fold] = shares[:fold].sum() + _cluster(
            coordinates[folds == fold], weights[folds == fold], share
        )
    return clusters


def _coordinates(sample: Sample, rows: slice, how: Condensing) -> Floats:
    """Return these rows in the scaled and whitened space where they are clustered, in single precision."""
    points = sample.points[rows]
    shape = Shape(how.whitening, None)
    seen = how.coordinates

    def part(span: slice) -> Floats:
        embedded = embed(how.scaler.apply(points[span])[:, seen], sample.levels[seen])
        return shape.apply(embedded).clip(-1e15, 1e15).astype(np.float32)

    return np.vstack(map_pieces(part, spans(len(points), 32768)))


def _cluster(coordinates: Floats, weights: Floats, count: int) -> Ints:
    """Return each row's cluster, below `count`. Rows of zero weight join a cluster without moving it.

    The rows are halved along their direction of most variance until each part needs at most GROUP clusters.
    """
    parts = []
    pending = [(np.arange(len(weights)), 0, count)]
    while pending:
        rows, first, share = pending.pop()
        if share <= GROUP:
            parts.append((rows, first, share))
            continue
        subsample = coordinates[rows[:: 1 + len(rows) // 1000]].astype(float)
        direction = np.linalg.svd(subsample - subsample.mean(axis=0), full_matrices=False)[2][0]
        cut = len(rows) * (share // 2) // share
        halves = np.split(rows[(coordinates[rows] @ direction.astype(np.float32)).argpartition(cut)], [cut])
        pending += [
            (np.sort(halves[0]), first, share // 2),
            (np.sort(halves[1]), first + share // 2, share - share // 2),
        ]
    clusters = np.empty(len(weights), np.intp)

    def settle(part: tuple[Ints, int, int]) -> None:
        rows, first, share = part
        clusters[rows] = first + k_means(coordinates[rows], weights[rows], share)

    map_pieces(settle, parts)
    return clusters


def _representatives(sample: Sample, clusters: Ints, weights: Floats) -> tuple[Sample, Ints]:
    """Return a sample with a representative for each cluster that has weight, and each row's index in it."""
    totals = np.bincount(clusters, weights).astype(float)
    occupied = totals > 0
    # Categories have no mean. Taking one row's levels keeps their frequencies, as the commonest level would not.
    first_row = np.zeros(len(totals), np.intp)
    first_row[clusters[weights > 0][::-1]] = np.flatnonzero(weights > 0)[::-1]
    # A shared centre counts each person once, or it would be its heaviest row.
    points = sample.points[first_row]
    pulls = weights if sample.support is None else weights * sample.support.evened(clusters) / sample.counts
    pulled = np.bincount(clusters, pulls)[occupied]
    for column in np.flatnonzero(sample.numeric):
        offsets = sample.points[:, column] - points[clusters, column]
        points[occupied, column] += np.bincount(clusters, pulls * offsets)[occupied] / pulled
    for column in np.flatnonzero(~sample.numeric) if sample.support is not None else ():
        # But those levels together would give one row away, so a shared model takes the commonest.
        tally = np.zeros((len(totals), sample.levels[column]))
        np.add.at(tally, (clusters, sample.points[:, column].astype(int)), pulls)
        points[:, column] = tally.argmax(axis=1)
    alone = np.bincount(clusters, weights > 0) == 1
    held = np.where(alone, np.minimum(sample.held[first_row], totals), totals)
    representatives = replace(sample.rows(first_row), points=points, counts=totals, held=held).rows(occupied)
    return representatives, (occupied.cumsum() - 1)[clusters]
