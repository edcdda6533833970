"""This file grows randomised partitions whose boxes separate the classes.

Each node tries a few splits. A try draws a column and two rows of different classes, and cuts at a random point
between their values, or takes the first one's level. The try that leaves the halves purest, by Gini's index, is kept.
A node stays whole if it holds one class, or if no try divides it.

A node's random numbers are hashes of its own seed, so the compiled loop, which takes one node at a time, grows the same
partitions as the NumPy one here, which takes all the nodes of one depth.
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
"""A node gets up to this many rounds of tries before it is left whole."""


@dataclass(frozen=True)
class Bags:
    """This decides which rows each partition is grown on, which are called its bag.

    A row is in two of every three bags or, in a long table, in one of every `period`.
    """

    period: int
    seed: int

    @classmethod
    def suited_to(cls, rows: int, partitions: int, seed: int) -> Self:
        return cls(3 if rows < 2 * MOST_BAG else int(np.clip(rows // MOST_BAG + 2, 4, partitions)), seed)

    @property
    def share(self) -> float:
        """Return the share of the rows that a bag holds."""
        return 2 / 3 if self.period == 3 else 1 / self.period

    def holds(self, keys: Hashes, partitions: Ints) -> Mask:
        """Return a mask of rows x partitions that says whether the partition's bag holds the row.

        `keys` has a hash for each row, as in `Sample.keys`. Rows with equal hashes are in the same bags.
        """
        rounds, which = np.unique(partitions // self.period, return_inverse=True)
        salts = scramble(rounds.astype(np.uint64) + np.uint64(self.seed))
        turns = (scramble(keys[:, None] ^ salts) % np.uint64(self.period)).astype(np.int16)
        turn: Mask = turns[:, which] == partitions % self.period
        return ~turn if self.period == 3 else turn


def grow_partitions(sample: Sample, count: int, bags: Bags, tries: int) -> Partitions:
    """Return `count` partitions, each grown on its bag with `tries` random splits tried at a node."""
    by_column = np.ascontiguousarray(sample.points.T)
    grow = _grow if compiled.loops is None else _grow_compiled
    # A row's `repeats` are separate observations that happen to have its values. Each is drawn by itself, so that a bag
    # without the row may hold rows equal to it.
    keys = sample.keys
    repeats = sample.repeats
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
    """This holds the nodes of one depth. `rows` and `weights` go node by node, and by class within a node."""

    rows: Ints
    weights: Floats
    sizes: Ints
    """This is each node's number of rows."""
    keys: Hashes
    """This is each node's seed for its random numbers."""


def _grow_compiled(by_column: Floats, sample: Sample, level: _Level, tries: int) -> Partitions:
    """Return a partition grown from each node of `level`, by the C loop. `by_column` is columns x rows."""
    parts = []
    largest_bag = int(level.sizes.max())
    columns = np.empty(2 * largest_bag, np.int32)
    cuts = np.empty(2 * largest_bag)
    in_box = np.empty(2 * largest_bag, np.int16)
    for key, end, size in zip(level.keys.tolist(), level.sizes.cumsum().tolist(), level.sizes.tolist(), strict=True):
        rows = level.rows[end - size : end].astype(np.int64)
        labels = np.empty(size, np.int16)
        counts = np.empty(size)
        classes = sample.labels[rows].astype(np.int64)
        weights = level.weights[end - size : end]
        arrays = (by_column, ~sample.numeric, rows, classes, weights, columns, cuts, in_box, labels, counts)
        nodes, entries = compiled.loops.grow(key, tries, ATTEMPTS, DEEPEST, arrays)
        splits = columns[:nodes] >= 0
        grown = (columns[:nodes], cuts[:nodes][splits], in_box[:nodes][~splits], labels[:entries], counts[:entries])
        parts.append(Partitions.compact(np.array([nodes]), *grown))
    return _joined(parts)


def _grow(by_column: Floats, sample: Sample, level: _Level, tries: int) -> Partitions:
    """Return a partition grown from each node of `level`, in NumPy. `by_column` is columns x rows."""
    partition_of = np.arange(len(level.sizes))
    records = []
    categorical = ~sample.numeric
    for depth in range(DEEPEST + 1):
        count = len(level.sizes)
        nodes = np.arange(len(level.sizes)).repeat(level.sizes)
        labels = sample.labels[level.rows]
        # A run is the rows of one class in one node.
        runs = np.flatnonzero(np.append(True, (labels[1:] != labels[:-1]) | (nodes[1:] != nodes[:-1])))
        columns = np.full(count, -1)
        cuts = np.zeros(count)
        undivided = (np.bincount(nodes[runs]) > 1) & (depth < DEEPEST)
        for attempt in range(ATTEMPTS):
            if undivided.any():
                numbers = np.arange(attempt * tries, (attempt + 1) * tries)
                best = _best_tries(by_column, categorical, level, nodes, runs, undivided, numbers)
                columns[undivided], cuts[undivided] = best
                undivided &= columns < 0
        in_final_box = columns[nodes[runs]] < 0
        counts = np.add.reduceat(level.weights, runs)
        records.append(
            (partition_of, columns, cuts, np.bincount(nodes[runs]), labels[runs][in_final_box], counts[in_final_box])
        )
        moving = np.flatnonzero(columns[nodes] >= 0)
        if not len(moving):
            break
        nodes = nodes[moving]
        rows = level.rows[moving]
        values = by_column[columns[nodes], rows]
        second = np.where(categorical[columns[nodes]], values != cuts[nodes], values > cuts[nodes])
        halves = 2 * ((columns >= 0).cumsum() - 1)[nodes] + second
        order = halves.argsort(kind="stable")
        keys = scramble(np.subtract(~level.keys[columns >= 0, None], np.arange(2, dtype=np.uint64))).ravel()
        level = _Level(rows[order], level.weights[moving][order], np.bincount(halves), keys)
        partition_of = partition_of[columns >= 0].repeat(2)
    partition_of, columns, cuts, in_box, labels, counts = map(np.concatenate, zip(*records, strict=True))
    order = partition_of.argsort(kind="stable")
    entries = partition_of[columns < 0].repeat(in_box[columns < 0]).argsort(kind="stable")
    columns = columns[order]
    cuts = cuts[order]
    in_box = in_box[order]
    grown = (columns, cuts[columns >= 0], in_box[columns < 0], labels[entries], counts[entries])
    return Partitions.compact(np.bincount(partition_of), *grown)


def _best_tries(
    by_column: Floats, categorical: Mask, level: _Level, nodes: Ints, runs: Ints, chosen: Mask, tries: Ints
) -> tuple[Ints, Floats]:
    """Return the column and the cut of each chosen node's best try. The column is -1 if no try divides the node."""
    starts = (level.sizes.cumsum() - level.sizes)[chosen, None]
    sizes = level.sizes[chosen, None]
    lengths = np.diff(runs, append=len(nodes))
    numbers = (4 * tries + np.arange(4)[:, None, None]).astype(np.uint64)
    draws = (scramble(level.keys[chosen, None] + numbers) >> np.uint64(11)) * 2.0**-53
    # The first row is any of the node's. The second skips the first one's run, so it is of another class.
    first = starts + (draws[0] * sizes).astype(int)
    run = np.arange(len(runs)).repeat(lengths)[first]
    second = starts + (draws[1] * (sizes - lengths[run])).astype(int)
    second += lengths[run] * (second >= runs[run])
    columns = (draws[2] * len(by_column)).astype(int)
    one = by_column[columns, level.rows[first]]
    other = by_column[columns, level.rows[second]]
    cuts = np.where(categorical[columns], one, one + (other - one) * (0.01 + 0.98 * draws[3]))
    is_chosen_run = chosen[nodes[runs]]
    chosen_runs = (
        runs[is_chosen_run],
        lengths[is_chosen_run],
        np.bincount(nodes[runs[is_chosen_run]], minlength=len(chosen))[chosen],
    )
    purity = _purity(by_column, categorical, level, chosen_runs, columns, cuts)
    each = np.arange(len(sizes))
    best = purity.argmax(axis=1)
    return np.where(purity[each, best] > 0, columns[each, best], -1), cuts[each, best]


def _purity(
    by_column: Floats, categorical: Mask, level: _Level, runs: tuple[Ints, Ints, Ints], columns: Ints, cuts: Floats
) -> Floats:
    """Return nodes x tries of the sum over both halves of (sum over classes of count^2) / count.

    It is zero if a half is empty. `runs` holds each run's start and length, and each node's number of runs.
    """
    starts, lengths, runs_in_node = runs
    run_starts = lengths.cumsum() - lengths
    node_starts = runs_in_node.cumsum() - runs_in_node
    places = (starts - run_starts).repeat(lengths) + np.arange(lengths.sum())
    rows = level.rows[places]
    weights = level.weights[places]
    sizes = np.add.reduceat(lengths, node_starts)
    whole = np.add.reduceat(weights, run_starts)
    purity = np.zeros(columns.shape)
    for attempt, (column, cut) in enumerate(zip(columns.T, cuts.T, strict=True)):
        values = by_column.take((column * by_column.shape[1]).repeat(sizes) + rows)
        limits = cut.repeat(sizes)
        first = values <= limits
        if categorical[column].any():
            first &= (values == limits) | ~categorical[column].repeat(sizes)
        in_first_half = np.add.reduceat(weights * first, run_starts)
        halves = np.array([in_first_half, whole - in_first_half])
        totals, squares = (np.add.reduceat(halves**power, node_starts, axis=1) for power in (1, 2))
        purity[:, attempt] = (squares / totals.clip(1e-300)).sum(axis=0) * (totals > 0).all(axis=0)
    return purity
