"""A head is the part of a model that answers one question. One label is one head, and each tag is a head."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from kdeclf.densities.sample import Sample
from kdeclf.model.blend import Blend, Scores
from kdeclf.model.precedents import Trust
from kdeclf.model.router import KINDS, Queries
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.rows.split import RowKind

STAND_INS = {
    RowKind.FAMILIAR: (RowKind.FAMILIAR, RowKind.STRANGER, RowKind.LATER),
    RowKind.STRANGER: (RowKind.STRANGER, RowKind.LATER, RowKind.FAMILIAR),
    RowKind.LATER: (RowKind.LATER, RowKind.STRANGER, RowKind.FAMILIAR),
    RowKind.NEXT: (RowKind.NEXT, RowKind.LATER, RowKind.STRANGER, RowKind.FAMILIAR),
}
"""For each kind of row, this lists the blends that may answer it, from the best to the last resort."""


@dataclass(frozen=True, eq=False)
class Head:
    """This holds the classes of one question, and a blend for each kind of row that has one."""

    classes: list[str]
    """For a tag, the classes are "not TAG" and the tag itself."""
    priors: Floats
    """These priors are the default for deciding. The empirical ones are the sample's."""
    blends: Mapping[RowKind, Blend]
    tagged: Ints | None = None
    """For a tag's head that shares the model's sample, this is 1 for each of its rows that has the tag, and else 0."""

    def score(self, queries: Queries, log_density: bool = False, for_records: bool = False) -> Scores:
        """Return the scores of the queries.

        Each row's posterior is a weighted mean of those under its kinds' blends.
        """
        weights = self.weights(queries.blends)
        if len(weights) == 1:
            return _scored(self.blends[next(iter(weights))], queries, log_density, for_records)
        shape = (len(queries.matrix), len(self.classes))
        mixed = np.full((3, *shape), -np.inf)
        unsupported = np.ones(shape[0], bool)
        for kind, weight in weights.items():
            rows = weight > 0
            scores = _scored(self.blends[kind], queries.take(rows), log_density, for_records)
            unsupported[rows] &= scores.unsupported
            for total, part in zip(mixed, (scores.log_posterior, scores.log_density, scores.by_cells), strict=True):
                if part is not None:
                    total[rows] = np.logaddexp(total[rows], part + np.log(weight[rows, None]))
        log_posterior, densities, by_cells = mixed
        return Scores(
            log_posterior.clip(max=0),
            densities if log_density else None,
            unsupported,
            by_cells.clip(max=0) if queries.precedents else None,
        )

    def kind_for(self, kind: RowKind) -> RowKind:
        """Return the kind whose blend answers rows of this kind."""
        if kind in self.blends:
            return kind
        return next(each for each in STAND_INS[kind] if each in self.blends)

    def blend_for(self, kind: RowKind) -> Blend:
        return self.blends[self.kind_for(kind)]

    def weights(self, kinds: Floats) -> dict[RowKind, Floats]:
        """Return each row's weight for each blend that has a part in some row. `kinds` is rows x KINDS."""
        weights: dict[RowKind, Floats] = {}
        for position in np.nonzero((kinds > 0).any(axis=0))[0].tolist():
            answering = self.kind_for(KINDS[position])
            weight = kinds[:, position]
            weights[answering] = weights[answering] + weight if answering in weights else weight
        return weights or {self.kind_for(RowKind.FAMILIAR): np.ones(len(kinds))}

    @property
    def sample(self) -> Sample:
        return self.blend_for(RowKind.FAMILIAR).sample


def trusted_precedents(blend: Blend, queries: Queries) -> dict[str, tuple[Trust, Floats]]:
    """Return the queries' precedents that the blend trusts, each as its `Trust` and its rows x classes of counts."""
    trusts = {"group": blend.in_group, "copies": blend.in_copies}
    return {name: (trust, counts) for name, counts in queries.precedents.items() if (trust := trusts[name])}


def _scored(blend: Blend, queries: Queries, log_density: bool, for_records: bool) -> Scores:
    """Return one blend's scores, moved by any precedents that it trusts."""
    scores = blend.score(queries.matrix, log_density, for_records)
    if not queries.precedents:
        return scores
    log_posterior = scores.log_posterior
    for trust, counts in trusted_precedents(blend, queries).values():
        log_posterior = trust.applied(log_posterior, counts, blend.sample.priors)
    return replace(scores, log_posterior=log_posterior, by_cells=scores.log_posterior)


def with_labels(sample: Sample, labels: Ints) -> Sample:
    """Return the same rows under other labels, sorted by those."""
    return replace(sample, labels=labels.astype(int)).rows(labels.argsort(kind="stable"))
