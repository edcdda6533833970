"""What a model keeps to tell a row's kind, and how far it trusts the labels of the row's group and of its copies."""

from dataclasses import replace

import numpy as np

from kdeclf.columns.schema import Schema
from kdeclf.columns.tokens import TokenFeature
from kdeclf.infer.copies import copies_finding
from kdeclf.model.blend import Blend, Holdout
from kdeclf.model.precedents import Precedents, Trust
from kdeclf.model.router import Router, cell_keys
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.hashing import Hashes
from kdeclf.numerics.probability import tuning_loss
from kdeclf.numerics.scaling import aggregated
from kdeclf.rows.rows import Rows, observations
from kdeclf.rows.split import RowKind
from kdeclf.rows.units import STRETCHES, by_rows, stretches
from kdeclf.training.encoding import Encoding

DOUBTS = np.geomspace(0.05, 200, 19).tolist()
LEAST_GAIN = 8.0
"""Held-out log likelihood, summed over rows. Trying so many doubts gains less by luck."""


def with_router(
    rows: Rows, encoding: Encoding, blends: dict[RowKind, Blend], condensed: bool, seed: int
) -> tuple[Router, dict[RowKind, Blend]]:
    """The router, and the blends with their trust in precedents."""
    schema = encoding.schema
    router = Router()
    blends = dict(blends)
    if len(blends) > 1 and rows.arrivals is not None and not len(schema.clocks):
        times = rows.arrivals if rows.support is None else aggregated(rows.arrivals, rows.support)
        router = replace(router, period=(float(times.min()), float(times.max())))
    if rows.groups is not None:
        shares = by_rows(rows, seed).unit_shares
        known = Precedents.of(rows.groups, rows.labels, shares)
        # A column that the user left out, or passed beside X, has no say in an answer.
        if schema.roles.group in schema.ignored or schema.roles.group not in schema.header or rows.support is not None:
            known = known.emptied()
        router = replace(router, known_groups=known)
        if encoding.auto and len(known.keys):
            blends[RowKind.FAMILIAR] = with_group_history(blends[RowKind.FAMILIAR], rows, known)
            if RowKind.LATER in blends:
                blends[RowKind.LATER] = with_earlier_history(blends[RowKind.LATER], rows, shares)
    if encoding.auto and not condensed and (copies_finding(rows) or rows.counts.max() > 1):
        blends[RowKind.FAMILIAR], known_rows = with_copies(blends[RowKind.FAMILIAR], rows, _cell_keys(schema, rows))
        router = replace(router, known_rows=known_rows)
    return router, blends


def _cell_keys(schema: Schema, rows: Rows) -> Hashes:
    plain = [each.name for each in schema.features if not (isinstance(each, TokenFeature) or each.spaces)]
    return cell_keys(schema, rows.columns, schema.encode({name: rows.columns[name] for name in plain}, len(rows)))


def with_group_history(familiar: Blend, data: Rows, known: Precedents) -> Blend:
    """A held-out row goes by the other rows of its group, which its held-out scores then show."""
    held, keys = familiar.holdout, np.asarray(data.groups)
    if (trust := _best(held, others := _others(known, keys, held), data.priors, (False, True))) is None:
        return familiar
    posterior = trust.applied(held.log_posterior, others, data.priors)
    return replace(familiar, in_group=trust, holdout=replace(held, log_posterior=posterior))


def with_earlier_history(later: Blend, data: Rows, shares: Floats) -> Blend:
    """A held-out row goes by its group's rows in earlier stretches. The held-out scores stay those of strangers."""
    held, keys = later.holdout, np.asarray(data.groups)
    stretch, earlier = (
        stretches(np.asarray(data.arrivals), data.counts, STRETCHES),
        np.zeros(held.log_posterior.shape),
    )
    for number in range(1, STRETCHES):
        past, own = stretch < number, stretch[held.rows] == number
        earlier[own] = Precedents.of(keys[past], data.labels[past], shares[past]).at(
            keys[held.rows][own], len(data.classes)
        )
    return replace(later, in_group=_best(held, earlier, data.priors, (False, True)))


def with_copies(familiar: Blend, data: Rows, keys: Hashes) -> tuple[Blend, Precedents | None]:
    """Held out one copy at a time. The held-out scores stay those of rows that are no copies."""
    known = Precedents.of(keys, data.labels, observations(data.counts))
    # A table that was pasted in twice says nothing of how far copies agree.
    known = replace(known, counts=known.counts / np.gcd.reduce(known.counts.astype(np.int64)))
    trust = _best(familiar.holdout, _others(known, keys, familiar.holdout), data.priors, (False,))
    return replace(familiar, in_copies=trust), known if trust else None


def _others(known: Precedents, keys: Hashes, held: Holdout) -> Floats:
    counts = known.at(keys[held.rows], held.log_posterior.shape[1])
    counts[np.arange(len(counts)), held.labels] -= 1
    return np.where(counts > 1e-6, counts, 0)


def _best(held: Holdout, precedents: Floats, priors: Floats, ways: tuple[bool, ...]) -> Trust | None:
    if not (rows := precedents.any(axis=1)).any():
        return None
    before, labels, counts = held.log_posterior[rows], held.labels[rows], held.counts[rows]
    losses = {
        (trust := Trust(doubt, independent)): tuning_loss(
            trust.applied(before, precedents[rows], priors), labels, counts
        )
        for doubt in DOUBTS
        for independent in ways
    }
    best = min(losses, key=losses.__getitem__)
    return best if (tuning_loss(before, labels, counts) - losses[best]) * counts.sum() > LEAST_GAIN else None
