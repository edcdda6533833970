"""Replacing a large class by weighted representatives.

A class is cut into compact groups, and k-means runs within each group, so the cost stays linear in the
rows. A representative is its cell's mean, which also averages away noise that a sampled row would keep.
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
"""Representatives per k-means run."""
CENTRES_A_CLASS = 15
"""A shared model of many classes gets this many for each, if their rows allow."""


@dataclass(frozen=True, eq=False)
class Condensing:
    """Rows become `most` representatives of clusters that are compact in `coordinates`, once scaled and whitened."""

    most: int
    scaler: Scaler
    whitening: Floats
    coordinates: Ints


def quotas(sizes: Ints, most: int) -> Ints:
    """Classes below an equal share stay whole; the others share what is left equally."""
    if most < len(sizes):
        raise OptionError(
            f"{option('max_points', most)} is fewer than the {len(sizes)} classes. Give at least that many."
        )
    result, left = np.empty_like(sizes), most
    for done, label in enumerate(np.argsort(sizes, kind="stable")):
        result[label] = min(sizes[label], left // (len(sizes) - done))
        left -= result[label]
    return result


def condense(validation: Validation, how: Condensing) -> tuple[Sample, Validation]:
    """The condensed sample, and the validation that goes with it."""
    sample = validation.sample
    if sample.support is not None:
        return _with_floor(validation, how)
    allowed = quotas(sizes := np.bincount(sample.labels), how.most)

    def shaped_by(weights: Floats) -> Callable[[Floats], tuple[Sample, Ints]]:
        cells = np.empty(len(sample), np.intp)
        for rows, first, count in zip(sample.classes, allowed.cumsum() - allowed, allowed.tolist(), strict=True):
            notices.progress("condensing", rows.start, len(sample))
            whole = count == rows.stop - rows.start
            own = np.arange(count) if whole else _cells(sample, rows, how, weights[rows], count)
            cells[rows] = first + own
        return partial(_representatives, sample, cells)

    return validation.condensed(shaped_by, allowed < sizes)


def _with_floor(validation: Validation, how: Condensing) -> tuple[Sample, Validation]:
    """Each representative rests on enough rows. Each fold is scored against the means of the other folds' rows."""
    sample, cells, done = validation.sample, np.empty(len(validation.sample), np.intp), 0
    support = sample.support
    assert support is not None
    room = (
        np.minimum(np.bincount(sample.labels, support.shares.clip(max=1)) + 1e-9, np.bincount(sample.labels))
        .astype(int)
        .clip(1)
    )
    for rows, count in zip(
        sample.classes, quotas(room, max(how.most, CENTRES_A_CLASS * len(room))).tolist(), strict=True
    ):
        points = _coordinates(sample, rows, how)
        own = _merged(points, _cluster(points, np.ones(len(points)), count), support[rows])
        cells[rows], done = done + own, done + own.max() + 1
    whole = replace(sample, groups=sample.units)
    by_folds = GroupValidation(whole, *(getattr(validation, each.name) for each in fields(Validation)[1:]))
    eligible = by_folds.take(GroupValidation.eligible(whole)[validation.rows])
    means, scored = eligible.condensed(lambda _: partial(_representatives, whole, cells), np.ones(len(room), bool))
    return replace(means, groups=None, folds=None, held=means.counts), scored


def _merged(points: Floats, cells: Ints, support: Support) -> Ints:
    """The rows of the smallest cells join the nearest other, until every cell has enough."""
    while True:
        cells = np.unique(cells, return_inverse=True)[1]
        sizes = support.of_cells(cells)
        if len(sizes) == 1 or not (small := int((sizes < ENOUGH).sum())):
            return cells
        kept = np.sort(sizes.argsort(kind="stable")[1 + small // 5 :])
        centres = np.column_stack([np.bincount(cells, column) for column in points.T]) / np.bincount(cells)[:, None]
        moving = ~np.isin(cells, kept)
        cells[moving] = kept[
            (augmented(points[moving]) @ query_columns(centres[kept].astype(np.float32))).argmin(axis=1)
        ]


def _cells(sample: Sample, rows: slice, how: Condensing, weights: Floats, count: int) -> Ints:
    """With groups, each fold is clustered alone, so that its representatives can be held out and leave no hole."""
    coordinates = _coordinates(sample, rows, how)
    if sample.groups is None or count < FOLDS:
        return _cluster(coordinates, weights, count)
    folds, cells = (
        np.unique(sample.groups[rows] % FOLDS, return_inverse=True)[1],
        np.empty(len(weights), int),
    )
    shares = quotas(np.bincount(folds), count)
    for fold, share in enumerate(shares.tolist()):
        cells[folds == fold] = shares[:fold].sum() + _cluster(coordinates[folds == fold], weights[folds == fold], share)
    return cells


def _coordinates(sample: Sample, rows: slice, how: Condensing) -> Floats:
    points, shape, seen = sample.points[rows], Shape(how.whitening, None), how.coordinates

    def part(span: slice) -> Floats:
        embedded = embed(how.scaler.apply(points[span])[:, seen], sample.levels[seen])
        return shape.apply(embedded).clip(-1e15, 1e15).astype(np.float32)

    return np.vstack(map_pieces(part, spans(len(points), 32768)))


def _cluster(coordinates: Floats, weights: Floats, count: int) -> Ints:
    """Each row's cell, from 0 to `count`. Rows of zero weight join a cell without shaping it."""
    groups, pending = [], [(np.arange(len(weights)), 0, count)]
    while pending:
        rows, first, share = pending.pop()
        if share <= GROUP:
            groups.append((rows, first, share))
            continue
        subsample = coordinates[rows[:: 1 + len(rows) // 1000]].astype(float)
        direction = np.linalg.svd(subsample - subsample.mean(axis=0), full_matrices=False)[2][0]
        cut = len(rows) * (share // 2) // share
        halves = np.split(rows[(coordinates[rows] @ direction.astype(np.float32)).argpartition(cut)], [cut])
        pending += [
            (np.sort(halves[0]), first, share // 2),
            (np.sort(halves[1]), first + share // 2, share - share // 2),
        ]
    cells = np.empty(len(weights), np.intp)

    def settle(group: tuple[Ints, int, int]) -> None:
        rows, first, share = group
        cells[rows] = first + k_means(coordinates[rows], weights[rows], share)

    map_pieces(settle, groups)
    return cells


def _representatives(sample: Sample, cells: Ints, weights: Floats) -> tuple[Sample, Ints]:
    """One row per occupied cell, and each row's place among them."""
    totals = np.bincount(cells, weights).astype(float)
    occupied = totals > 0
    # Categories have no mean. A member's own levels keep their frequencies, where the commonest would not.
    member = np.zeros(len(totals), np.intp)
    member[cells[weights > 0][::-1]] = np.flatnonzero(weights > 0)[::-1]
    # A shared centre counts each person once, or it would be its heaviest row.
    points = sample.points[member]
    pulls = weights if sample.support is None else weights * sample.support.evened(cells) / sample.counts
    pulled = np.bincount(cells, pulls)[occupied]
    for column in np.flatnonzero(sample.numeric):
        offsets = sample.points[:, column] - points[cells, column]
        points[occupied, column] += np.bincount(cells, pulls * offsets)[occupied] / pulled
    for column in np.flatnonzero(~sample.numeric) if sample.support is not None else ():
        # But together those levels are one row's, so a shared model takes the commonest.
        tally = np.zeros((len(totals), sample.levels[column]))
        np.add.at(tally, (cells, sample.points[:, column].astype(int)), pulls)
        points[:, column] = tally.argmax(axis=1)
    alone = np.bincount(cells, weights > 0) == 1
    held = np.where(alone, np.minimum(sample.held[member], totals), totals)
    representatives = replace(sample.rows(member), points=points, counts=totals, held=held).rows(occupied)
    return representatives, (occupied.cumsum() - 1)[cells]
