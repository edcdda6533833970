"""This backend is a Parzen density that is quick to score, because it has a kernel for each cluster of rows.

p(x | c) is proportional to 1 / n_c * sum over the class's clusters j of n_j K(sqrt(|x - m_j|^2 + s_j^2)).

The metric is a learned one, and distances are in bandwidths.
A cluster has n_j rows, the mean m_j, and the root mean square distance s_j from that mean. So the kernel is taken at
the mean squared distance from x to the cluster's rows. The volume, which the classes share, is left out.

A query is a row at which the density is asked for.
"""

from dataclasses import dataclass

import numpy as np

from kdeclf.densities.base import Density
from kdeclf.densities.embedding import embed, owners
from kdeclf.densities.estimates import Estimates, check_fitted, check_names, checked_floats, checked_ints
from kdeclf.densities.known_cells import KnownCells
from kdeclf.densities.parzen import StudentParzen
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.k_means import cell_means, k_means
from kdeclf.numerics.threads import map_pieces, spans

ROUNDS = 3
"""The clusters are found in this many rounds of k-means."""
FARTHEST_CLUSTERED = 1e4
"""Clustering clips coordinates to this many bandwidths, since a wilder value would use up all its digits."""
LARGEST = 1e30
"""Centres are clipped to this size, so that single precision can hold them."""
ROWS_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class CondensedParzen(StudentParzen):
    """These are the settings of a Parzen density over clusters. It needs a bandwidth, widths and a rotation.

    Here each class becomes one cluster, and the point is nearer to the first:

    >>> points = np.array([[0.0], [2.0], [4.0], [6.0]])
    >>> sample, _ = Sample.merged(points, np.array([0, 0, 1, 1]), counts=np.ones(4), levels=np.array([0]))
    >>> density = CondensedParzen(bandwidth=1.0, widths=np.ones(1), rotation=np.eye(1), centres=2).fit(sample)
    >>> density.estimates()["centres"].tolist()  # Each cluster has its mean and its s_j.
    [[1.0, 1.0], [5.0, 1.0]]
    >>> density.log_density(np.array([[1.0]])).round(2).tolist()
    [[-0.47, -4.56]]
    """

    name = "condensed-parzen"

    centres: int = 1
    """This is roughly how many clusters all the classes have together."""

    def fit(self, sample: Sample) -> Density:
        # A rare class keeps more centres for each of its rows.
        roots = np.sqrt(np.bincount(sample.labels))
        quotas = np.ceil(self.centres * roots / roots.sum()).astype(int).tolist()
        clusters = [
            self._clusters(embed(sample.points[rows], sample.levels), sample.counts[rows], quota, sample.levels)
            for rows, quota in zip(sample.classes, quotas, strict=True)
        ]
        centres, counts = zip(*clusters, strict=True)
        labels = np.arange(len(counts)).repeat([len(each) for each in counts])
        rounded = np.vstack(centres).clip(-LARGEST, LARGEST).astype(np.float32).astype(float)
        return _Clusters(self, sample, rounded, labels, np.concatenate(counts))

    def _clusters(self, embedded: Floats, counts: Floats, quota: int, levels: Ints) -> tuple[Floats, Floats]:
        """Return one class's clusters, of which there are at most `quota`, and the count of each.

        The clusters are an array of clusters x (coordinates + 1), in which each mean is followed by its s_j.
        """
        assert self.widths is not None and self.rotation is not None
        whitening = self.rotation / (float(self.bandwidth) * self.widths[owners(levels), None])
        whitened = (embedded - np.median(embedded[:ROWS_AT_ONCE], axis=0)) @ whitening
        cluster_of_row = np.arange(len(counts))
        if len(counts) > quota:
            bounded = whitened.clip(-FARTHEST_CLUSTERED, FARTHEST_CLUSTERED).astype(np.float32)
            cluster_of_row = np.unique(k_means(bounded, counts, quota, ROUNDS), return_inverse=True)[1]
        totals = np.bincount(cluster_of_row, counts).astype(float)
        offsets = whitened - cell_means(whitened, counts, cluster_of_row)[cluster_of_row]
        spreads = np.sqrt(np.bincount(cluster_of_row, counts * np.einsum("ij,ij->i", offsets, offsets)) / totals)
        return np.column_stack([cell_means(embedded, counts, cluster_of_row), spreads]), totals

    def restore(self, sample: Sample, estimates: Estimates) -> Density:
        check_fitted(self.name, not isinstance(self.bandwidth, str))
        check_names(estimates, "centres", "labels", "counts")
        count = np.size(estimates["labels"])
        width = len(owners(sample.levels)) + 1
        centres = checked_floats(estimates, "centres", (count, width), -2 * LARGEST, 2 * LARGEST)
        labels = checked_ints(estimates, "labels", (count,), 0, len(sample.classes) - 1)
        if (np.diff(labels) < 0).any() or len(np.unique(labels)) != len(sample.classes):
            raise ValueError("the estimate labels should hold every class, in order")
        return _Clusters(self, sample, centres, labels, checked_floats(estimates, "counts", (count,), 1e-300))

    def leaks(self, sample: Sample) -> bool:
        return True

    def suits(self, sample: Sample) -> bool:
        has_centres = type(self.centres) is int and self.centres > 0
        return has_centres and self.widths is not None and self.rotation is not None and super().suits(sample)

    def describe(self) -> dict[str, object]:
        return super().describe() | {"centres": self.centres}


class _Clusters(Density):
    """This is a Parzen density over the clusters' means, with one more coordinate.

    In that coordinate a cluster lies at s_j and a query at zero, which adds s_j^2 to their squared distance.
    """

    def __init__(self, settings: CondensedParzen, sample: Sample, centres: Floats, labels: Ints, counts: Floats):
        super().__init__(settings, sample)
        assert settings.widths is not None and settings.rotation is not None
        widths = np.append(float(settings.bandwidth) * settings.widths[owners(sample.levels)], 1.0)
        rotation = np.eye(len(widths))
        rotation[:-1, :-1] = settings.rotation
        self._means = Sample(centres, labels, counts, counts, np.zeros(len(widths), int), precision=sample.precision)
        parzen = StudentParzen(1.0, settings.kernel, widths, rotation)
        self._inner = KnownCells(parzen.restore(self._means, {"log_determinant": 0.0}))

    def estimates(self) -> Estimates:
        return {"centres": self._means.points, "labels": self._means.labels, "counts": self._means.counts}

    @property
    def takes_unknown(self) -> bool:
        return True

    def log_density(self, points: Floats) -> Floats:
        if len(points) > ROWS_AT_ONCE:
            return np.vstack(map_pieces(lambda span: self.log_density(points[span]), spans(len(points), ROWS_AT_ONCE)))
        queries = np.zeros((len(points), self._means.width))
        queries[:, :-1] = embed(points, self.sample.levels)
        return self._inner.at(queries)[0]
