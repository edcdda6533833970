"""This file estimates what a member adds to the scoring of a row, in nanoseconds on one recent core.

These are formulas and not timings, so that a fit gives the same model however busy the machine is. Their factors were
measured on batches of 10,000 rows. Only their proportions to each other and to `selection.PRICE` matter.
"""

import numpy as np

from kdeclf.densities.base import Backend
from kdeclf.densities.boxes.boosted import BoostedHistogram
from kdeclf.densities.boxes.histogram import LearnedHistogram
from kdeclf.densities.embedding import owners
from kdeclf.densities.sample import Sample

PAIR_COORDINATE = 0.018
"""This is the cost of one coordinate of the distance between the row and a kernel."""
KERNEL_COORDINATES = 4
"""The kernel's value at a distance takes as long as this many coordinates of the distance."""
QUERY_COORDINATE = 10.0
"""This is the cost of embedding and whitening one coordinate of the row."""
WALK_STEP = 2.5
"""This is the cost of one step down a partition."""
GRID_VALUE = 1.0
"""This is the cost of adding one value from a grid."""


def kernels_cost(kernels: int, width: int) -> float:
    """Return the cost of summing this many kernels, in this many coordinates."""
    return PAIR_COORDINATE * kernels * (width + KERNEL_COORDINATES) + QUERY_COORDINATE * width


def pair_cost(_: Backend, sample: Sample) -> float:
    """Return the cost of a kernel on every row."""
    return kernels_cost(len(sample), len(owners(sample.levels)))


def walk_cost(settings: Backend, _: Sample) -> float:
    """Return the cost of walking down every partition, as deep as the training rows lie on average."""
    assert isinstance(settings, LearnedHistogram)
    partitions = settings.partitions
    depth = partitions.rows.sum() / np.sum(partitions.rows[partitions.roots])
    return WALK_STEP * settings.count * float(depth)


def grids_cost(settings: Backend, _: Sample) -> float:
    """Return the cost of finding the row's box in every grid, and of adding up that box's values."""
    assert isinstance(settings, BoostedHistogram)
    grids, _cells, values = settings.values.shape
    return GRID_VALUE * int(grids * values)
