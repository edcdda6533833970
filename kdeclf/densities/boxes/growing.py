"""Growing randomised partitions whose boxes separate the classes.

Each node tries a few splits. A try draws a column and two rows of different classes, and cuts at a random point
between their values, or takes the first one's level. The try that leaves the halves purest, by Gini's index, is kept.
A node stays whole if it holds one class, or if no try divides it.

A node's random numbers are hashes of its own key, so the compiled loop, which takes one node at a time, grows the same
partitions as the NumPy one here, which takes a whole level.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from kdeclf.densities.boxes.partitions import DEEPEST, Partitions
from kdeclf.densities.sample import Sample
from kdeclf.numerics import compiled
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.hashing import Hashes, scramble
from kdeclf.numerics.threads import map_pieces, spans

ROWS_AT_ONCE = 150_000
MOST_BAG = 40_000
ATTEMPTS = 4
"""Rounds of tries for a node that none divides."""


@dataclass(frozen=True)
class Bags:
    """Two of every three partitions see a row or, in a long table, one of every `period`."""

    period: int
    seed: int

    @classmethod
    def suited_to(cls, rows: int, partitions: int, seed: int) -> Self:
        return cls(3 if rows < 2 * MOST_BAG else int(np.clip(rows // MOST_BAG + 2, 4, partitions)), seed)

    @property
    def share(self) -> float:
        return 2 / 3 if self.period == 3 else 1 / self.period

    def holds(self, keys: Hashes, partitions: Ints) -> Mask:
        """Keys x partitions."""
        rounds, which = np.unique(partitions // self.period, return_inverse=True)
        salts = scramble(rounds.astype(np.uint64) + np.uint64(self.seed))
        turns = (scramble(keys[:, None] ^ salts) % np.uint64(self.period)).astype(np.int16)
        turn: Mask = turns[:, which] == partitions % self.period
        return ~turn if self.period == 3 else turn


def grow_partitions(sample: Sample, count: int, bags: Bags, tries: int) -> Partitions:
    by_column, grow = np.ascontiguousarray(sample.points.T), _grow if compiled.loops is None else _grow_compiled
    # Natural repeats of a row are drawn one by one, so that a bag without the row may hold others like it.
    keys, repeats = sample.keys, sample.repeats
    size = sample.counts / (repeats + 1)

    def built(span: slice) -> Partitions:
        rng = np.random.default_rng([bags.seed, span.start])
        drawn = bags.holds(keys, np.arange(span.start, span.stop)).T + 0
        if repeats.any():
            drawn += rng.binomial(repeats, bags.share, drawn.shape)
        # A partition cannot be empty.
        drawn[~drawn.any(axis=1)] = 1
        nodes, rows = np.nonzero(drawn)
        roots = scramble(np.arange(span.start, span.stop, dtype=np.uint64) + np.uint64(bags.seed << 20))
        return grow(by_column, sample, _Level(rows, drawn[nodes, rows] * size[rows], np.bincount(nodes), roots), tries)

    at_once = ROWS_AT_ONCE // (1 + len(sample.classes) // 30) / (bags.share * len(sample))
    return _joined(map_pieces(built, spans(count, int(np.clip(at_once, 1, -(-count // 4))))))


def _joined(parts: list[Partitions]) -> Partitions:
    return Partitions(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(Partitions)))


@dataclass(frozen=True)
class _Level:
    """The rows of each node of one depth in turn, sorted by class within it."""

    rows: Ints
    weights: Floats
    sizes: Ints
    keys: Hashes


def _grow_compiled(by_column: Floats, sample: Sample, level: _Level, tries: int) -> Partitions:
    parts, most = [], int(level.sizes.max())
    columns, cuts, in_box = np.empty(2 * most, np.int32), np.empty(2 * most), np.empty(2 * most, np.int16)
    for key, end, size in zip(level.keys.tolist(), level.sizes.cumsum().tolist(), level.sizes.tolist(), strict=True):
        rows, labels, counts = level.rows[end - size : end].astype(np.int64), np.empty(size, np.int16), np.empty(size)
        classes, weights = sample.labels[rows].astype(np.int64), level.weights[end - size : end]
        arrays = (by_column, ~sample.numeric, rows, classes, weights, columns, cuts, in_box, labels, counts)
        nodes, entries = compiled.loops.grow(key, tries, ATTEMPTS, DEEPEST, arrays)
        splits = columns[:nodes] >= 0
        found = (columns[:nodes], cuts[:nodes][splits], in_box[:nodes][~splits], labels[:entries], counts[:entries])
        parts.append(Partitions.compact(np.array([nodes]), *found))
    return _joined(parts)


def _grow(by_column: Floats, sample: Sample, level: _Level, tries: int) -> Partitions:
    owners, records, categorical = np.arange(len(level.sizes)), [], ~sample.numeric
    for depth in range(DEEPEST + 1):
        count, nodes = len(level.sizes), np.arange(len(level.sizes)).repeat(level.sizes)
        labels = sample.labels[level.rows]
        # A run is the rows of one class in one node.
        runs = np.flatnonzero(np.append(True, (labels[1:] != labels[:-1]) | (nodes[1:] != nodes[:-1])))
        columns, cuts = np.full(count, -1), np.zeros(count)
        undivided = (np.bincount(nodes[runs]) > 1) & (depth < DEEPEST)
        for attempt in range(ATTEMPTS):
            if undivided.any():
                numbers = np.arange(attempt * tries, (attempt + 1) * tries)
                best = _best_tries(by_column, categorical, level, nodes, runs, undivided, numbers)
                columns[undivided], cuts[undivided] = best
                undivided &= columns < 0
        final, counts = columns[nodes[runs]] < 0, np.add.reduceat(level.weights, runs)
        records.append((owners, columns, cuts, np.bincount(nodes[runs]), labels[runs][final], counts[final]))
        moving = np.flatnonzero(columns[nodes] >= 0)
        if not len(moving):
            break
        nodes, rows = nodes[moving], level.rows[moving]
        values = by_column[columns[nodes], rows]
        second = np.where(categorical[columns[nodes]], values != cuts[nodes], values > cuts[nodes])
        halves = 2 * ((columns >= 0).cumsum() - 1)[nodes] + second
        order = halves.argsort(kind="stable")
        keys = scramble(np.subtract(~level.keys[columns >= 0, None], np.arange(2, dtype=np.uint64))).ravel()
        level = _Level(rows[order], level.weights[moving][order], np.bincount(halves), keys)
        owners = owners[columns >= 0].repeat(2)
    owners, columns, cuts, in_box, labels, counts = map(np.concatenate, zip(*records, strict=True))
    order = owners.argsort(kind="stable")
    entries = owners[columns < 0].repeat(in_box[columns < 0]).argsort(kind="stable")
    columns, cuts, in_box = columns[order], cuts[order], in_box[order]
    found = (columns, cuts[columns >= 0], in_box[columns < 0], labels[entries], counts[entries])
    return Partitions.compact(np.bincount(owners), *found)


def _best_tries(
    by_column: Floats, categorical: Mask, level: _Level, nodes: Ints, runs: Ints, chosen: Mask, tries: Ints
) -> tuple[Ints, Floats]:
    """A column and a cut for each chosen node; the column is -1 if no try divides it."""
    starts, sizes = (level.sizes.cumsum() - level.sizes)[chosen, None], level.sizes[chosen, None]
    lengths, numbers = np.diff(runs, append=len(nodes)), (4 * tries + np.arange(4)[:, None, None]).astype(np.uint64)
    draws = (scramble(level.keys[chosen, None] + numbers) >> np.uint64(11)) * 2.0**-53
    first = starts + (draws[0] * sizes).astype(int)
    run = np.arange(len(runs)).repeat(lengths)[first]
    second = starts + (draws[1] * (sizes - lengths[run])).astype(int)
    second += lengths[run] * (second >= runs[run])
    columns = (draws[2] * len(by_column)).astype(int)
    one, other = by_column[columns, level.rows[first]], by_column[columns, level.rows[second]]
    cuts = np.where(categorical[columns], one, one + (other - one) * (0.01 + 0.98 * draws[3]))
    own = chosen[nodes[runs]]
    chosen_runs = runs[own], lengths[own], np.bincount(nodes[runs[own]], minlength=len(chosen))[chosen]
    purity = _purity(by_column, categorical, level, chosen_runs, columns, cuts)
    each, best = np.arange(len(sizes)), purity.argmax(axis=1)
    return np.where(purity[each, best] > 0, columns[each, best], -1), cuts[each, best]


def _purity(
    by_column: Floats, categorical: Mask, level: _Level, runs: tuple[Ints, Ints, Ints], columns: Ints, cuts: Floats
) -> Floats:
    """Nodes x tries: the sum over both halves of (sum over classes of count^2) / count. Zero if a half is empty."""
    starts, lengths, runs_in_node = runs
    run_starts, node_starts = lengths.cumsum() - lengths, runs_in_node.cumsum() - runs_in_node
    places = (starts - run_starts).repeat(lengths) + np.arange(lengths.sum())
    rows, weights, sizes = level.rows[places], level.weights[places], np.add.reduceat(lengths, node_starts)
    whole, purity = np.add.reduceat(weights, run_starts), np.zeros(columns.shape)
    for attempt, (column, cut) in enumerate(zip(columns.T, cuts.T, strict=True)):
        values, limits = by_column.take((column * by_column.shape[1]).repeat(sizes) + rows), cut.repeat(sizes)
        first = values <= limits
        if categorical[column].any():
            first &= (values == limits) | ~categorical[column].repeat(sizes)
        own = np.add.reduceat(weights * first, run_starts)
        halves = np.array([own, whole - own])
        totals, squares = (np.add.reduceat(halves**power, node_starts, axis=1) for power in (1, 2))
        purity[:, attempt] = (squares / totals.clip(1e-300)).sum(axis=0) * (totals > 0).all(axis=0)
    return purity
