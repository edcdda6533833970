"""The cheaper forms of densities, against sums that are written out in full."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kdeclf.densities.boxes.histogram import LearnedHistogram
from kdeclf.densities.condensed import CondensedParzen
from kdeclf.densities.embedding import embed, owners
from kdeclf.densities.known_cells import KnownCells
from kdeclf.densities.parzen import StudentParzen
from tests.support import blobs, sample_of

POINTS, LABELS = blobs(300)
SAMPLE = sample_of(np.column_stack([POINTS, np.arange(300) % 4]), LABELS, 1 + np.arange(300) % 2, [0, 0, 0, 4])
QUERIES = SAMPLE.points[::7] + 0.1 * SAMPLE.numeric
WIDTHS = np.linspace(1, 2, 4)
ROTATION = np.eye(7) + 0.2 * np.random.default_rng(0).normal(size=(7, 7))


def condensed(centres):
    return CondensedParzen(0.8, "student-8", WIDTHS, ROTATION, centres).fit(SAMPLE)


def log_ratios(log_densities):
    return log_densities - log_densities[:, :1]


def test_one_cluster_a_class_takes_the_kernel_at_the_mean_squared_distance():
    def whitened(points):
        return embed(points, SAMPLE.levels) / (0.8 * WIDTHS[owners(SAMPLE.levels)]) @ ROTATION

    squared = np.square(whitened(QUERIES)[:, None] - whitened(SAMPLE.points)).sum(axis=2)
    means = np.column_stack([np.average(squared[:, rows], 1, SAMPLE.counts[rows]) for rows in SAMPLE.classes])
    assert_allclose(log_ratios(condensed(1).log_density(QUERIES)), log_ratios(-4 * np.log1p(means / 8)), atol=1e-5)


@pytest.mark.parametrize("gaps", [0, 0.3])
def test_a_cluster_for_every_row_is_the_parzen_density(gaps):
    queries = np.where(np.random.default_rng(1).random(QUERIES.shape) < gaps, np.nan, QUERIES)
    expected = KnownCells(StudentParzen(0.8, "student-8", WIDTHS, ROTATION).fit(SAMPLE)).at(queries)[0]
    assert_allclose(log_ratios(KnownCells(condensed(1000)).at(queries)[0]), log_ratios(expected), atol=1e-5)


def test_the_first_partitions_count_what_they_did_among_the_others():
    settings = LearnedHistogram("rows", count=9).learned(SAMPLE, np.random.default_rng(0))
    fewer = settings.first(3)

    def counts(partitions, used=None):
        return partitions.weighted_counts(QUERIES, ~SAMPLE.numeric, np.ones(len(partitions.columns)), 3, used)

    assert fewer.suits(SAMPLE)
    assert_array_equal(
        counts(fewer.partitions), counts(settings.partitions, np.tile(np.arange(9) < 3, (len(QUERIES), 1)))
    )
