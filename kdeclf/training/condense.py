"""Replacing a large class by weighted representatives.

A class is cut into compact groups, and k-means runs within each group, so the cost stays linear in the
rows. A representative is its cell's mean, which also averages away noise that a sampled row would keep.
"""

from dataclasses import replace

import numpy as np

from kdeclf.densities.embedding import embed
from kdeclf.densities.mixture import Shape
from kdeclf.densities.sample import Sample
from kdeclf.errors import OptionError
from kdeclf.messages import notices
from kdeclf.messages.wording import option
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.scaling import Scaler
from kdeclf.numerics.threads import map_pieces, spans
from kdeclf.numerics.tiles import augmented, query_columns
from kdeclf.training.splitting import outside_fold
from kdeclf.training.validation import GROUP_FOLDS, Validation

GROUP = 256
"""Representatives per k-means run."""
ROUNDS = 8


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


def condense(
    validation: Validation, most: int, scaler: Scaler, whitening: Floats, seen: Ints
) -> tuple[Sample, Validation]:
    """The condensed sample, and the validation on representatives that its queries had no part in.

    Cells are compact in the coordinates `seen`, after `scaler` and `whitening`.
    """
    sample, shape = validation.sample, Shape(whitening, None)
    sizes = np.bincount(sample.labels)
    allowed = quotas(sizes, most)

    def cells_shaped_by(weights: Floats) -> Ints:
        cells = np.empty(len(sample), np.intp)
        for rows, first, count in zip(sample.classes, allowed.cumsum() - allowed, allowed.tolist(), strict=True):
            notices.progress("condensing", rows.start, len(sample))
            whole = count == rows.stop - rows.start
            cells[rows] = first + (
                np.arange(count)
                if whole
                else _cluster(_coordinates(sample, rows, scaler, shape, seen), weights[rows], count)
            )
        return cells

    if validation.grouped:
        cells = cells_shaped_by(sample.counts)
        outside = (outside_fold(sample, fold, GROUP_FOLDS) for fold in range(GROUP_FOLDS))
        rests = tuple(_representatives(sample, cells, sample.counts * rows)[0] for rows in outside)
        condensed = _representatives(sample, cells, sample.counts)[0]
        return condensed, replace(validation, sample=condensed, rows=np.full(len(validation), -1), rests=rests)
    # Of a class that is condensed, at most a fifth is set aside.
    rank = np.arange(len(validation)) - validation.labels.searchsorted(validation.labels)
    reduced = (allowed < sizes)[validation.labels]
    kept = ~reduced | (rank < sizes[validation.labels] / 5)
    shares = (
        np.bincount(validation.labels, validation.counts)[validation.labels]
        / np.bincount(validation.labels, validation.counts * kept)[validation.labels]
    )
    validation, reduced = replace(validation, counts=validation.counts * shares).take(kept), reduced[kept]
    aside = sample.counts.copy()
    aside[validation.rows[reduced]] -= sample.held[validation.rows[reduced]]
    cells = cells_shaped_by(aside)
    tuning_sample, place = _representatives(sample, cells, aside)
    tuning_sample = replace(
        tuning_sample, counts=tuning_sample.counts * (sample.totals / tuning_sample.totals)[tuning_sample.labels]
    )
    rows_now = np.where(reduced, -1, place[cells[validation.rows]])
    return _representatives(sample, cells, sample.counts)[0], replace(validation, sample=tuning_sample, rows=rows_now)


def _coordinates(sample: Sample, rows: slice, scaler: Scaler, shape: Shape, seen: Ints) -> Floats:
    points = sample.points[rows]

    def part(span: slice) -> Floats:
        return (
            shape.apply(embed(scaler.apply(points[span])[:, seen], sample.levels[seen]))
            .clip(-1e15, 1e15)
            .astype(np.float32)
        )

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


def k_means(points: Floats, weights: Floats, count: int) -> Ints:
    points = points - points.mean(axis=0)
    # Rows are in hash order, so the first ones are a random start.
    centres, rows = points[np.flatnonzero(weights)[:count] if weights.any() else [0]], augmented(points)
    for _ in range(ROUNDS):
        columns = query_columns(centres)
        cells = np.concatenate([(rows[span] @ columns).argmin(axis=1) for span in spans(len(rows), 1024)])
        totals = np.bincount(cells, weights, len(centres))
        sums = np.column_stack([np.bincount(cells, weights * column, len(centres)) for column in points.T])
        centres = (sums[totals > 0] / totals[totals > 0, None]).astype(np.float32) if totals.any() else centres
    return cells


def _representatives(sample: Sample, cells: Ints, weights: Floats) -> tuple[Sample, Ints]:
    """One row per occupied cell, and each cell's place among them."""
    totals = np.bincount(cells, weights).astype(float)
    occupied = totals > 0
    # Categories have no mean. A member's own levels keep their frequencies, where the commonest would not.
    member = np.zeros(len(totals), np.intp)
    member[cells[weights > 0][::-1]] = np.flatnonzero(weights > 0)[::-1]
    points = sample.points[member]
    for column in np.flatnonzero(sample.numeric):
        offsets = sample.points[:, column] - points[cells, column]
        points[occupied, column] += np.bincount(cells, weights * offsets)[occupied] / totals[occupied]
    alone = np.bincount(cells, weights > 0) == 1
    held = np.where(alone, np.minimum(sample.held[member], totals), totals)
    return Sample(points, sample.labels[member], totals, held, sample.levels).rows(occupied), occupied.cumsum() - 1
