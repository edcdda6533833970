"""Turning candidates, each with its held-out scores, into a blend."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from kdeclf.model.blend import Blend, Calibration, Holdout, Member
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.probability import bayes
from kdeclf.numerics.threads import map_pieces
from kdeclf.training.calibration import calibrate, fit_temperature
from kdeclf.training.pooling import fit_powers, pooled
from kdeclf.training.selection import EQUAL_WEIGHT_PENALTY, Selection
from kdeclf.training.validation import Validation, deal

FLOOR = 0.01
FEW_QUERIES = 2000
"""From this many, half of them choose a blend as well as all do."""
NOISE_GAIN = 9.0
"""Held-out log likelihood, summed over rows, that trying so many candidates can gain on pure noise."""


@dataclass(frozen=True)
class Candidate:
    member: Member
    """Not yet calibrated."""
    scores: Floats
    """Held-out log densities of the validation's queries."""
    cost: float = 0.0
    """Nanoseconds to score a row."""
    trust: float = 1.0
    replaces: str | None = None
    """The name of a dearer candidate, if this one joins a blend only in its place."""


def alone(calibrated: bool, candidates: list[Candidate], validation: Validation) -> Blend:
    (candidate,), priors, member = candidates, validation.sample.priors, candidates[0].member

    def fitted(chosen: Ints) -> Calibration:
        return calibrate(candidate.scores[chosen], validation.take(chosen)) if calibrated else member.calibration

    ratios = _cross_fitted(
        validation, lambda chosen, scored: fitted(chosen).log_ratio(candidate.scores[scored], priors)
    )
    member = replace(member, calibration=fitted(np.arange(len(validation))))
    return Blend((member,), 1.0, np.zeros(len(priors)), _holdout(ratios, validation), validation.sample)


def blend(candidates: list[Candidate], validation: Validation) -> Blend:
    def calibrated(among: list[Candidate], chosen: Ints, tolerance: float) -> tuple[list[Calibration], Floats]:
        """And experts x all queries x classes."""
        some = validation.take(chosen)
        found = map_pieces(lambda each: fit_temperature(each.scores[chosen], some, tolerance)[0], among)
        found = [replace(each, floor=FLOOR) for each in found]
        return found, np.array([own.log_ratio(each.scores, priors) for own, each in zip(found, among, strict=True)])

    def without_some(chosen: Ints, scored: Ints) -> Floats:
        ratios = calibrated(contenders, chosen, 1e-3)[1] * np.array([each.trust for each in contenders])[:, None, None]
        powers, offsets, _ = fit_powers(ratios[:, chosen], validation.take(chosen), EQUAL_WEIGHT_PENALTY)
        return pooled(ratios[:, scored], powers) + offsets

    priors = validation.sample.priors
    calibrations, log_ratios = calibrated(candidates, np.arange(len(validation)), 1e-5)
    choice, places = _selection(log_ratios, candidates, validation).chosen()
    contenders = [candidates[place] for place in places]
    kept, powers, offsets = choice.kept, choice.powers, choice.offsets
    members = [
        replace(candidates[i].member, calibration=calibrations[i], weight=float(share))
        for i, share in zip(kept, powers / powers.sum(), strict=True)
    ]
    members.sort(key=lambda member: -member.weight)
    shrinkage = _shrinkage(bayes(pooled(log_ratios[kept], powers) + offsets, priors), validation)
    held = _holdout(shrinkage * _cross_fitted(validation, without_some), validation)
    spares = (
        []
        if any(each.settings.has_metric for each in members)
        else [each.member for each in candidates if not each.replaces]
    )
    # The maps come last, and where one was tried it knows more than a metric does.
    spare = next((each for each in reversed(spares) if each.settings.has_metric), None)
    return Blend(tuple(members), shrinkage * float(powers.sum()), shrinkage * offsets, held, validation.sample, spare)


def gets_power(scores: Floats, others: list[Floats], validation: Validation) -> bool:
    """Whether a member with these held-out scores would have any, were it not pulled toward an equal share."""
    every, priors = [scores, *others], validation.sample.priors
    ratios = [
        replace(fit_temperature(each, validation, 1e-3)[0], floor=FLOOR).log_ratio(each, priors) for each in every
    ]
    return bool(fit_powers(np.array(ratios), validation, 0.0)[0][0] > 1e-3)


def _holdout(log_ratios: Floats, validation: Validation) -> Holdout:
    posterior = bayes(log_ratios, validation.sample.priors)
    return Holdout(posterior, validation.labels, validation.counts, rows=validation.origins)


def _cross_fitted(validation: Validation, ratios: Callable[[Ints, Ints], Floats]) -> Floats:
    """`ratios` fits on some queries and scores others, so that no row's held-out score comes from a choice it made."""
    every, result = np.arange(len(validation)), np.empty((len(validation), len(validation.sample.classes)))
    shares = [share for share in deal(validation.fold_ids, 3 if len(validation) < FEW_QUERIES else 2) if len(share)]
    for share, found in zip(shares, map_pieces(lambda own: ratios(np.delete(every, own), own), shares), strict=True):
        result[share] = found
    return result


def _selection(log_ratios: Floats, candidates: list[Candidate], validation: Validation) -> Selection:
    names = [each.member.name for each in candidates]
    stand_ins = {names.index(each.replaces): place for place, each in enumerate(candidates) if each.replaces}
    costs = np.array([each.cost for each in candidates])
    trust = np.array([each.trust for each in candidates])
    return Selection(log_ratios, costs, trust, stand_ins, validation)


def _shrinkage(log_posterior: Floats, validation: Validation) -> float:
    """The share of the log ratio to keep: g^3 / (g^3 + NOISE_GAIN^3) for a held-out gain g over the priors."""
    if not len(validation):
        return 1.0
    labels, log_priors = validation.labels, np.log(validation.sample.priors)
    gains = validation.counts * (log_posterior - log_priors)[np.arange(len(validation)), labels]
    effect = validation.design_effect(gains)
    gain, baseline = max(0.0, float(gains.sum())) / effect, -float(validation.counts @ log_priors[labels]) / effect
    # A handful of rows cannot gain much, so the share of the possible gain is a lower bound.
    return max(gain**3 / (gain**3 + NOISE_GAIN**3), gain / baseline, 1e-6)
