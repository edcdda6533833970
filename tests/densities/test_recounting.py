"""Fitted settings, carried over to other rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kdeclf.densities.cells.growing import Bags
from kdeclf.densities.cells.histogram import LearnedHistogram
from kdeclf.densities.gaussian_kde import GaussianKDE
from kdeclf.densities.naive import Naive
from kdeclf.densities.sample import Sample
from kdeclf.numerics import compiled


def table(rows, seed, kind="plain"):
    rng, labels = np.random.default_rng(seed), np.arange(rows) % 3
    points = np.column_stack([rng.normal(size=(rows, 2)) + labels[:, None], rng.integers(4, size=rows)])
    counts = rng.uniform(0.2, 3, rows) if kind == "weights" else np.ones(rows)
    groups = rng.integers(25, size=rows) if kind == "groups" else None
    points = points.round() if kind in ("repeats", "groups") else points
    return Sample.merged(points, labels, counts, np.array([0, 0, 4]), groups)[0]


def grown(sample, volume="ranks"):
    return LearnedHistogram(volume, count=12).learned(sample, np.random.default_rng(0))


@pytest.mark.parametrize("volume", ["ranks", "rows"])
@pytest.mark.parametrize("kind", ["plain", "repeats", "groups", "weights"])
def test_the_rows_that_cells_were_grown_on_give_the_same_cells(kind, volume):
    sample = table(400, 0, kind)
    assert sample.repeats.any() or kind != "repeats"
    settings = grown(sample, volume)
    for each in (settings, settings.candidates(sample)[3]):
        for name, again in each.recounted(sample).cells.items():
            assert again.dtype == each.cells[name].dtype
            assert_allclose(again, each.cells[name], rtol=1e-6 if (name, kind) == ("counts", "weights") else 0)


def cell_of(cells, point, node):
    while (column := cells.columns[node]) >= 0:
        cut = cells.node_cuts[node]
        node = cells.first_half[node] + (point[column] != cut if column == 2 else point[column] > cut)
    return node


@pytest.mark.parametrize("in_numpy", [False, True])
@pytest.mark.parametrize("rows", [3, 20, 300])
def test_other_rows_share_a_cell_where_the_old_cuts_put_them_together(rows, in_numpy, monkeypatch):
    if in_numpy:
        monkeypatch.setattr(compiled, "loops", None)
    before, sample = grown(table(200, 0)), table(rows, 1)
    after = before.recounted(sample)
    assert after.suits(sample)
    assert np.isfinite(after.fit(sample).log_density(table(30, 2).points)).all()
    old, new = before.partitions, after.partitions
    for bag, was, now in zip(
        Bags(3, after.seed).holds(sample.keys, np.arange(12)).T, old.roots, new.roots, strict=True
    ):
        own = sample.rows(bag) if bag.any() else sample
        olds, news = (
            np.array([cell_of(c, point, root) for point in own.points]) for c, root in ((old, was), (new, now))
        )
        assert_array_equal(olds[:, None] == olds, news[:, None] == news)
        for cell in set(news):
            entries, expected = slice(*new.entries[cell : cell + 2]), np.bincount(own.labels[news == cell])
            assert_array_equal(np.bincount(new.labels[entries], new.counts[entries]), expected)


def test_shrinkage_is_worked_out_again_and_bandwidths_are_kept():
    sample, flat = table(90, 0), table(60, 1)
    flat = flat.moved(np.where((flat.labels == 0)[:, None] & flat.numeric, 0.0, flat.points))
    settings = GaussianKDE().fit(sample).settings
    again = settings.recounted(flat).fit(flat).settings
    assert not settings.shrinkage.any()
    assert again.shrinkage.any(axis=1).tolist() == [True, False, False]
    assert_array_equal(again.factors, settings.factors)
    naive = Naive.of(GaussianKDE(), sample.levels).fit(sample).settings
    assert [part.shrinkage[0].any() for part in naive.recounted(flat).fit(flat).settings.parts[:2]] == [True, True]
