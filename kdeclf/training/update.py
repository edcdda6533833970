"""A model on changed rows, with held-out scores that stay true.

Settings remember the rows that chose them, so new scores come only from new rows, under a model that lacks them. A few
are scored by the old model, and join its scores. Many are dealt to folds, replace them, and set the temperature. Where
the old scores no longer speak for the model, only choosing again gives honest ones.
"""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from kdeclf.columns.dataset import Dataset
from kdeclf.messages import notices
from kdeclf.model.blend import Blend, Holdout
from kdeclf.model.model import Model
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.hashing import Hashes, distinct_rows, hash_rows, scramble
from kdeclf.numerics.probability import bayes
from kdeclf.training.calibration import fit_temperature
from kdeclf.training.carry import Change, carried, refitted
from kdeclf.training.splitting.forward import AcrossTime
from kdeclf.training.splitting.inner import inner_groups
from kdeclf.training.splitting.validation import MOST_HELD_OUT

FOLD = 0.2
"""The most of the rows that a model may lack, and still speak for the one that has them all."""
SHIFT = 0.25
"""A rise in the held-out log loss by this share, and by two standard errors, shows rows that contradict the model."""
SHRUNK = 2 / 3
"""Below this share of its rows, a model is worse than its scores say."""
FEWEST_HELD = 800
"""Or a sixth of the rows."""


def updated(model: Model, change: Change, added: Mask) -> tuple[Model, bool]:
    """Also whether the settings were chosen again. `added` marks the fresh rows that replace none."""
    shrunk = len(added) < SHRUNK * max(model.chosen_on, len(model.require_cases("be updated")))
    if model.textbook or shrunk or (new := carried(model, change)) is None:
        return refitted(model, change), not model.textbook
    data, seed = change.data, model.parameters["seed"]
    units = inner_groups(data, new.schema, seed) if change.fresh.any() else None
    cells = hash_rows(data.identities(new.schema)[0])
    keys = cells if units is None else scramble(units.astype(np.uint64))
    # Where most rows recur anyway, a new one like an old one is no copy.
    distinct = np.unique(cells[~added])
    unseen = added & ~(np.isin(cells, distinct) & (2 * len(distinct) > np.sum(~added)))
    later = np.zeros(len(added), bool)
    later[added] = model.is_later(model.schema.encode(data.batch.take(added)))
    # The old model knows a copy's or a group's answer. That is no held-out score, but it can contradict.
    every, known = _joined(model, change, added & ~later), added & np.isin(keys, keys[~added])
    held = every.take(~known[every.rows])
    if unseen.mean() > FOLD and (folded := _in_folds(model, change, unseen, keys)):
        blend = _recalibrated(new, _class_by_class(folded, held, data))
    elif _contradicted(model.blend.holdout, every) or _drained(model.blend.holdout, held, len(added)):
        return refitted(model, change), True
    else:
        blend = replace(new.blend, holdout=held)
    after = new.later and replace(new.later, holdout=_joined(model.of_period(True), change, later))
    return replace(new, blend=blend, later=after), False


def _drained(old: Holdout, new: Holdout, rows: int) -> bool:
    return len(new.labels) < min(len(old.labels), FEWEST_HELD, rows / 6) or not np.isin(old.labels, new.labels).all()


def _contradicted(old: Holdout, new: Holdout) -> bool:
    if not (len(old.labels) and len(new.labels)):
        return False
    before, after = (-each.log_posterior[np.arange(len(each.labels)), each.labels].clip(-14) for each in (old, new))
    usual, mean = np.average(before, weights=old.counts), np.average(after, weights=new.counts)
    error = np.linalg.norm(new.counts * (after - mean)) / new.counts.sum()
    return bool(mean - usual > max(SHIFT * usual, 2 * error))


def _scores(model: Model, change: Change, rows: Mask) -> Floats:
    """Under the priors that the model will have."""
    found = model.score(model.schema.encode(change.data.batch.take(rows))).log_posterior
    return _under_new_priors(found, model, change)


def _under_new_priors(log_posterior: Floats, model: Model, change: Change) -> Floats:
    return bayes(log_posterior - np.log(model.sample.priors), change.data.priors)


def _joined(model: Model, change: Change, rows: Mask) -> Holdout:
    """The scores of the rows that stay, and of as large a share of these."""
    data, held = change.data, _staying(model, change)
    share = len(model.blend.holdout.labels) / len(model.require_cases("be updated"))
    rows = rows & (np.random.default_rng(0).random(len(rows)) < share)
    if not rows.any():
        return held
    unit = held.counts.sum() / data.counts[held.rows].sum() if len(held.labels) else 1 / data.counts.mean()
    scores, counts = _scores(model, change, rows), unit * data.counts[rows]
    return held.followed_by(Holdout(scores, data.labels[rows], counts, False, rows=np.flatnonzero(rows)))


def _staying(model: Model, change: Change) -> Holdout:
    """One score stands for all of a row's copies. It is shared among those that stay, by present label and weight."""
    held, data, cases = model.blend.holdout, change.data, model.require_cases("be updated")
    rows = np.flatnonzero(~change.fresh)
    copies: Ints = np.arange(len(cases))
    if change.size > change.fresh.sum() or len(rows) < len(cases):
        identities = replace(data, batch=cases.batch.copy(), counts=cases.weights).identities(model.schema)[0]
        copies = distinct_rows(identities, cases.labels)[1]
    own = copies[change.sources[rows]]
    shares = np.asarray(data.weights)[rows] / np.bincount(copies, cases.weights)[own]
    stay = pd.DataFrame({"copies": own, "label": data.labels[rows], "share": shares, "row": rows})
    stay = stay.groupby(["copies", "label"], as_index=False).agg({"share": "sum", "row": "first"})
    parts = pd.DataFrame({"copies": copies[held.rows]}).reset_index().merge(stay)
    held = held.take(parts["index"].to_numpy())
    return replace(
        held,
        log_posterior=_under_new_priors(held.log_posterior, model, change),
        labels=parts.label.to_numpy(),
        counts=held.counts * parts.share.to_numpy(),
        rows=parts.row.to_numpy(),
    )


def _in_folds(model: Model, change: Change, unseen: Mask, keys: Hashes) -> Holdout | None:
    count, data = math.ceil(unseen.mean() / FOLD), change.data
    scores, rows = list[Floats](), list[Ints]()
    for fold in range(count):
        notices.progress("scoring the new rows", fold, count)
        out = (keys % np.uint64(count) == fold) & unseen
        out = np.isin(keys, keys[out])
        with notices.listening(notices.Listener()):
            rest = carried(model, change.without(out)) if out.any() and not out.all() else None
        if rest:
            scores.append(_scores(rest, change, out & unseen))
            rows.append(np.flatnonzero(out & unseen))
        if sum(map(len, rows)) >= MOST_HELD_OUT / 2:
            break
    if not rows:
        return None
    counts = data.counts[tested := np.concatenate(rows)]
    counts = counts if not (counts % 1).any() else counts / counts.mean()
    return Holdout(np.vstack(scores), data.labels[tested], counts, optimistic=False, rows=tested)


def _class_by_class(folded: Holdout, joined: Holdout, data: Dataset) -> Holdout:
    """The folds' scores, but the older ones for a class that the new rows hardly have. Weighted to the priors."""
    sizes, new, old = (np.bincount(each.labels, minlength=len(data.classes)) for each in (data, folded, joined))
    scarce = new < np.minimum(old, np.minimum(sizes / 6, FEWEST_HELD * data.priors.clip(0.05)))
    held = folded.take(~scarce[folded.labels]).followed_by(joined.take(scarce[joined.labels]))
    factors = held.counts.sum() * data.priors[held.labels] / np.bincount(held.labels, held.counts)[held.labels]
    return replace(held, counts=held.counts * factors, optimistic=bool(scarce.any()))


def _recalibrated(model: Model, held: Holdout) -> Blend:
    """More rows make the members surer or less so. One temperature for the whole blend follows that."""
    blend, priors, none = model.blend, model.sample.priors, np.full(len(held.labels), -1)
    ratios = held.log_posterior - np.log(priors)
    # As across time, the new rows' mix of classes must not move the offsets.
    found = fit_temperature(ratios, AcrossTime(model.sample, ratios, held.labels, held.counts, none, none, none))[0]
    held = replace(held, log_posterior=bayes(ratios / found.temperature, priors))
    sharpness, offsets = blend.sharpness / found.temperature, blend.offsets / found.temperature
    return replace(blend, sharpness=sharpness, offsets=offsets, holdout=held)
