"""This file holds recursive partitions of a table into boxes, and walks a row down to its box."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kdeclf.numerics import compiled
from kdeclf.numerics.arrays import Floats, Ints, Mask, within
from kdeclf.numerics.threads import spans

DEEPEST = 60
"""A row passes at most this many splits on its way to a box."""


@dataclass(frozen=True, eq=False)
class Partitions:
    """These are several trees of splits, stored in flat arrays. A node is either a split or a box.

    The nodes of each partition come in turn, depth by depth, so that its k-th split's halves are its nodes 2k + 1 and
    2k + 2.

    A split sends a row to its first half if its value is at most the cut or, for a category, equal to it.
    """

    sizes: Ints
    """This is each partition's number of nodes."""
    columns: Ints
    """For each node, this is the column that it splits, or -1 for a box."""
    cuts: Floats
    """For each split, this is the value at which it cuts."""
    classes_in_cell: Ints
    """For each box, this is how many classes have rows in it. Model files store it under this name."""
    labels: Ints
    """These are the classes in each box, box after box. One class in one box is called an entry."""
    counts: Floats
    """For each entry, this is its number of rows."""

    @cached_property
    def roots(self) -> Ints:
        """Return the number of each partition's first node."""
        roots: Ints = self.sizes.cumsum() - self.sizes
        return roots

    @cached_property
    def first_half(self) -> Ints:
        """Return, for each node, the number of its first half, which the second follows. A box's is meaningless."""
        splits = self.columns >= 0
        before = splits.cumsum() - splits
        halves: Ints = (self.roots + 1 - 2 * before[self.roots]).repeat(self.sizes) + 2 * before
        return halves

    @cached_property
    def node_cuts(self) -> Floats:
        """Return each node's cut, with 0 for a box."""
        cuts = np.zeros(len(self.columns))
        cuts[self.columns >= 0] = self.cuts
        return cuts

    @cached_property
    def entries(self) -> Ints:
        """Return where each node's entries start, so that node i's classes are labels[entries[i] : entries[i + 1]]."""
        entries = np.zeros(len(self.columns) + 1, int)
        entries[1:][self.columns < 0] = self.classes_in_cell
        return entries.cumsum()

    @cached_property
    def entry_nodes(self) -> Ints:
        """Return the node that each entry belongs to."""
        return np.flatnonzero(self.columns < 0).repeat(self.classes_in_cell)

    @cached_property
    def splits_by_depth(self) -> list[Ints]:
        """Return the nodes that are splits at each depth, from the roots down."""
        by_depth: list[Ints] = []
        nodes = self.roots
        while len(nodes := nodes[self.columns[nodes] >= 0]) and len(by_depth) <= DEEPEST:
            by_depth.append(nodes)
            nodes = np.concatenate([self.first_half[nodes], self.first_half[nodes] + 1])
        return by_depth

    @cached_property
    def rows(self) -> Floats:
        """Return the number of rows in each node."""
        rows = np.bincount(self.entry_nodes, self.counts, len(self.columns)).astype(float)
        for nodes in reversed(self.splits_by_depth):
            rows[nodes] = rows[self.first_half[nodes]] + rows[self.first_half[nodes] + 1]
        return rows

    def is_valid(self, width: int, classes: int) -> bool:
        """Return whether the arrays, which may come from a file, are sound trees for this many columns and classes."""
        nodes = len(self.columns)
        splits = int((self.columns >= 0).sum())
        if not (
            [part.dtype.itemsize for part in (self.sizes, self.columns, self.cuts, self.labels, self.counts)]
            == [8, 4, 8, 2, 4]
            and within(self.sizes, (max(1, len(self.sizes)),), 1, nodes, "i")
            and within(self.columns, (int(self.sizes.sum()),), -1, width - 1, "i")
            and within(self.cuts, (splits,))
            and within(self.classes_in_cell, (nodes - splits,), 1, classes, "i")
            and within(self.labels, (int(self.classes_in_cell.sum()),), 0, classes - 1, "i")
            and within(self.counts, self.labels.shape, 1e-30, 1e30)
            and (np.add.reduceat(self.columns >= 0, self.roots, dtype=int) * 2 + 1 == self.sizes).all()
        ):
            return False
        ordered = (self.first_half > np.arange(nodes))[self.columns >= 0].all()
        return bool(ordered and len(self.splits_by_depth) <= DEEPEST and len(np.unique(self.labels)) == classes)

    def first(self, count: int) -> Self:
        """Return the first `count` partitions."""
        columns = self.columns[: self.sizes[:count].sum()]
        splits = int((columns >= 0).sum())
        in_box = self.classes_in_cell[: len(columns) - splits]
        entries = slice(int(in_box.sum()))
        cuts = self.cuts[:splits].copy()
        return self.compact(self.sizes[:count], columns, cuts, in_box, self.labels[entries], self.counts[entries])

    def coarsened(self, fewest: float) -> Self:
        """Return the partitions in which every node of under `fewest` rows has become a box."""
        if (self.rows[self.columns >= 0] >= fewest).all():
            return self
        box = np.arange(len(self.columns))
        for nodes in self.splits_by_depth:
            merged = nodes[self.rows[nodes] < fewest]
            box[self.first_half[merged]] = box[self.first_half[merged] + 1] = box[merged]
        kept = box == np.arange(len(box))
        columns = np.where(self.rows < fewest, -1, self.columns)[kept]
        classes = int(self.labels.max()) + 1
        pairs, pair_of_entry = np.unique(box[self.entry_nodes] * classes + self.labels, return_inverse=True)
        in_box = np.bincount(pairs // classes, minlength=len(box))[kept][columns < 0]
        sizes = np.add.reduceat(kept, self.roots, dtype=int)
        cuts = self.node_cuts[kept][columns >= 0]
        return self.compact(sizes, columns, cuts, in_box, pairs % classes, np.bincount(pair_of_entry, self.counts))

    @cached_property
    def separated(self) -> list[Self]:
        """Return each partition alone, with its nodes' numbers in place of its counts, so that a walk finds a box."""
        parts = []
        columns_by_partition = np.split(self.columns, self.roots[1:])
        cuts_by_partition = np.split(self.node_cuts, self.roots[1:])
        for columns, cuts in zip(columns_by_partition, cuts_by_partition, strict=True):
            boxes = np.flatnonzero(columns < 0)
            size = np.array([len(columns)])
            parts.append(self.compact(size, columns, cuts[columns >= 0], np.ones_like(boxes), 0 * boxes, boxes))
        return parts

    def boxes_of(self, points: Floats, categorical: Mask) -> Ints:
        """Return the node of each row's box. This must be one of the `separated` partitions."""
        return self.weighted_counts(points, categorical, np.ones(len(self.columns)), 1)[:, 0].astype(int)

    @classmethod
    def compact(
        cls, sizes: Ints, columns: Ints, cuts: Floats, in_box: Ints, labels: Ints, counts: NDArray[Any]
    ) -> Self:
        """Return partitions of these arrays, cast to types that keep the model file small."""
        return cls(
            sizes,
            columns.astype(np.int32),
            cuts,
            in_box.astype(np.int16),
            labels.astype(np.int16),
            counts.astype(np.float32),
        )

    def weighted_counts(
        self, points: Floats, categorical: Mask, shares: Floats, classes: int, used: Mask | None = None
    ) -> Floats:
        """Return rows x classes of the sum, over partitions, of the counts in the row's box divided by its volume.

        A box's volume is its share of the whole.

        `shares` gives each node's share of its parent. Where a row's value is NaN it goes down both halves, and that
        split is left out of the share, which integrates the column out. `used` is rows x partitions.
        """
        result = np.zeros(len(points) * classes)
        used = np.ones((len(points), len(self.sizes)), bool) if used is None else np.ascontiguousarray(used)
        if compiled.loops is not None:
            arrays = (self.columns, self.first_half, self.node_cuts, shares, self.entries, self.labels, self.counts)
            counts = result.reshape(-1, classes)
            compiled.loops.walk(np.ascontiguousarray(points), categorical, self.roots, used, *arrays, counts)
            return counts
        rows, partitions = np.nonzero(used)
        pending: list[tuple[Any, Any, Any]] = [(rows, self.roots[partitions], np.ones(len(rows)))]
        while pending:
            rows, nodes, weights = pending.pop()
            columns = self.columns[nodes]
            if (arrived := columns < 0).any():
                starts = self.entries[nodes[arrived]]
                sizes = np.diff(self.entries)[nodes[arrived]]
                entries = (starts - sizes.cumsum() + sizes).repeat(sizes) + np.arange(sizes.sum())
                places = (rows[arrived] * classes).repeat(sizes) + self.labels[entries]
                result += np.bincount(places, weights[arrived].repeat(sizes) * self.counts[entries], len(result))
                rows = rows[~arrived]
                nodes = nodes[~arrived]
                weights = weights[~arrived]
                columns = columns[~arrived]
            values = points[rows, columns]
            cuts = self.node_cuts[nodes]
            unknown = np.isnan(values)
            nodes = self.first_half[nodes] + np.where(categorical[columns], values != cuts, values > cuts) * ~unknown
            weights = np.where(unknown, weights, (weights / shares[nodes]).clip(max=1e250))
            if unknown.any():
                rows = np.append(rows, rows[unknown])
                nodes = np.append(nodes, nodes[unknown] + 1)
                weights = np.append(weights, weights[unknown])
            pending += [(rows[span], nodes[span], weights[span]) for span in spans(len(rows), 2**20)]
        return result.reshape(-1, classes)
