"""p(x | c) is proportional to 1 / n_c * sum over the class's clusters j of n_j K(sqrt(|x - m_j|^2 + s_j^2)).

This is a Parzen density under a learned metric, with one kernel for each cluster of rows. Distances are in bandwidths.
A cluster has n_j rows, the mean m_j, and the root mean square distance s_j from that mean. So the kernel is taken at
the mean squared distance from x to the cluster's rows. The volume, which the classes share, is left out.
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
"""Of k-means."""
FARTHEST_CLUSTERED = 1e4
"""In bandwidths. A wilder value would take up all the digits that clustering works with."""
LARGEST = 1e30
"""Centres are rounded to single precision, which must hold them."""
ROWS_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class CondensedParzen(StudentParzen):
    name = "condensed-parzen"

    centres: int = 1
    """About how many clusters all the classes have together."""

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
        """Returns one class's clusters: each one's mean followed by its s_j, and its count."""
        assert self.widths is not None and self.rotation is not None
        whitening = self.rotation / (float(self.bandwidth) * self.widths[owners(levels), None])
        whitened = (embedded - np.median(embedded[:ROWS_AT_ONCE], axis=0)) @ whitening
        cells = np.arange(len(counts))
        if len(counts) > quota:
            bounded = whitened.clip(-FARTHEST_CLUSTERED, FARTHEST_CLUSTERED).astype(np.float32)
            cells = np.unique(k_means(bounded, counts, quota, ROUNDS), return_inverse=True)[1]
        totals = np.bincount(cells, counts).astype(float)
        offsets = whitened - cell_means(whitened, counts, cells)[cells]
        spreads = np.sqrt(np.bincount(cells, counts * np.einsum("ij,ij->i", offsets, offsets)) / totals)
        return np.column_stack([cell_means(embedded, counts, cells), spreads]), totals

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
    """A Parzen density over the means, with one more coordinate. There a cluster lies at s_j, and a query at zero."""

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
