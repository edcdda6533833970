"""This file lets a row's other cells overrule a key that may have been given to someone else.

Subjects that are numbered from 1 get the same numbers in the next study. Where such a key fixes the label, a row whose
cells point to another class is probably a stranger's. Bayes' rule gives the odds that it is familiar:

    odds = (1 - reuse) / reuse * sum over classes c of p_familiar(c | x) * p_stranger(c | x) / prior(c)
"""

from dataclasses import replace

import numpy as np

from kdeclf.model.head import Head
from kdeclf.model.router import KINDS, Queries
from kdeclf.rows.split import RowKind

FAMILIAR = KINDS.index(RowKind.FAMILIAR)
STRANGER = KINDS.index(RowKind.STRANGER)


def with_reuse_weighed(queries: Queries, head: Head, reuse: float) -> Queries:
    """Return the queries with part of each familiar row's weight given to the strangers.

    `reuse` is the chance, before a row's cells are seen, that its known key names someone else.
    """
    rows = np.flatnonzero(queries.kinds[:, FAMILIAR] > 0)
    if not len(rows):
        return queries
    matrix = queries.matrix[rows]
    with_key = head.blend_for(RowKind.FAMILIAR).score(matrix).log_posterior
    without_key = head.blend_for(RowKind.STRANGER).score(matrix).log_posterior
    agreement = (np.exp(with_key + without_key) / head.sample.priors).sum(axis=1)
    someone_else = reuse / (reuse + (1 - reuse) * agreement)
    moved = np.zeros(queries.kinds.shape)
    moved[rows, STRANGER] = queries.kinds[rows, FAMILIAR] * someone_else
    moved[:, FAMILIAR] = -moved[:, STRANGER]
    return replace(queries, kinds=queries.kinds + moved, blends=queries.blends + moved)
