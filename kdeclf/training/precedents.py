"""How far the labels of a row's group, and of its exact copies, can be trusted: as far as they agree in training."""

from dataclasses import replace

import numpy as np

from kdeclf.columns.dataset import Dataset
from kdeclf.model.blend import Blend, Holdout
from kdeclf.model.precedents import Precedents, Trust
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.hashing import Hashes
from kdeclf.numerics.probability import tuning_loss
from kdeclf.training.plan.copies import copies_of
from kdeclf.training.plan.units import STRETCHES, stretches

DOUBTS = np.geomspace(0.05, 200, 19).tolist()
LEAST_GAIN = 8.0
"""Held-out log likelihood, summed over rows. Trying so many doubts gains less by luck."""


def with_group_history(familiar: Blend, data: Dataset, known: Precedents) -> Blend:
    """A held-out row goes by the other rows of its group, which its held-out scores then show."""
    held, keys = familiar.holdout, np.asarray(data.structure.groups)
    if (trust := _best(held, others := _others(known, keys, held), data.priors, (False, True))) is None:
        return familiar
    posterior = trust.applied(held.log_posterior, others, data.priors)
    return replace(familiar, in_group=trust, holdout=replace(held, log_posterior=posterior))


def with_earlier_history(later: Blend, data: Dataset, shares: Floats) -> Blend:
    """A held-out row goes by its group's rows in earlier stretches. The held-out scores stay those of strangers."""
    held, keys = later.holdout, np.asarray(data.structure.groups)
    stretch, earlier = (
        stretches(data, np.asarray(data.structure.times), STRETCHES),
        np.zeros(held.log_posterior.shape),
    )
    for number in range(1, STRETCHES):
        past, own = stretch < number, stretch[held.rows] == number
        earlier[own] = Precedents.of(keys[past], data.labels[past], shares[past]).at(
            keys[held.rows][own], len(data.classes)
        )
    return replace(later, in_group=_best(held, earlier, data.priors, (False, True)))


def with_copies(familiar: Blend, data: Dataset, keys: Hashes) -> tuple[Blend, Precedents | None]:
    """Held out one copy at a time. The held-out scores stay those of rows that are no copies."""
    known = Precedents.of(keys, data.labels, copies_of(data.counts))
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
