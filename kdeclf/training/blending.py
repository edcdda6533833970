"""This file turns candidates, each with its held-out scores, into a blend.

A query is a training row that is held out and scored to judge a fit, as in `Validation`.
"""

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
"""This is the `Calibration.floor` of every member of a blend."""
FEW_QUERIES = 2000
"""From this many queries on, half of them choose a blend as well as all do."""
NOISE_GAIN = 9.0
"""Trying so many candidates can gain this much held-out log likelihood, summed over rows, on pure noise."""


@dataclass(frozen=True)
class Candidate:
    """This is a tuned member that may join a blend."""

    member: Member
    """This is the member, which is not yet calibrated."""
    scores: Floats
    """These are the held-out log densities, as the validation's queries x classes."""
    cost: float = 0.0
    """This is how many nanoseconds the member takes to score a row."""
    trust: float = 1.0
    """This is its power beside another member's, where held-out rows cannot choose between them."""
    replaces: str | None = None
    """This names a slower candidate, if this one joins a blend only in its place."""


def alone(calibrated: bool, candidates: list[Candidate], validation: Validation) -> Blend:
    """Return the blend of a single candidate, as a named backend has. It is calibrated only if that is asked for."""
    (candidate,) = candidates
    priors = validation.sample.priors
    member = candidates[0].member

    def fitted(chosen: Ints) -> Calibration:
        return calibrate(candidate.scores[chosen], validation.take(chosen)) if calibrated else member.calibration

    ratios = _cross_fitted(
        validation, lambda chosen, scored: fitted(chosen).log_ratio(candidate.scores[scored], priors)
    )
    member = replace(member, calibration=fitted(np.arange(len(validation))))
    return Blend((member,), 1.0, np.zeros(len(priors)), _holdout(ratios, validation), validation.sample)


def blend(candidates: list[Candidate], validation: Validation) -> Blend:
    """Return the blend of the candidates that are worth keeping, each calibrated and weighted on held-out scores."""

    def calibrated(among: list[Candidate], chosen: Ints, tolerance: float) -> tuple[list[Calibration], Floats]:
        """Return calibrations fitted on the chosen queries, and log ratios as candidates x all queries x classes."""
        queries = validation.take(chosen)
        fitted = map_pieces(lambda each: fit_temperature(each.scores[chosen], queries, tolerance)[0], among)
        fitted = [replace(each, floor=FLOOR) for each in fitted]
        return fitted, np.array(
            [calibration.log_ratio(each.scores, priors) for calibration, each in zip(fitted, among, strict=True)]
        )

    def refitted_ratios(chosen: Ints, scored: Ints) -> Floats:
        """Return the log ratios of the `scored` queries under a blend that is fitted on the `chosen` ones."""
        ratios = calibrated(contenders, chosen, 1e-3)[1] * np.array([each.trust for each in contenders])[:, None, None]
        powers, offsets, _ = fit_powers(ratios[:, chosen], validation.take(chosen), EQUAL_WEIGHT_PENALTY)
        return pooled(ratios[:, scored], powers) + offsets

    priors = validation.sample.priors
    calibrations, log_ratios = calibrated(candidates, np.arange(len(validation)), 1e-5)
    choice, places = _selection(log_ratios, candidates, validation).chosen()
    contenders = [candidates[place] for place in places]
    kept = choice.kept
    powers = choice.powers
    offsets = choice.offsets
    members = [
        replace(candidates[i].member, calibration=calibrations[i], weight=float(share))
        for i, share in zip(kept, powers / powers.sum(), strict=True)
    ]
    members.sort(key=lambda member: -member.weight)
    shrinkage = _shrinkage(bayes(pooled(log_ratios[kept], powers) + offsets, priors), validation)
    holdout = _holdout(shrinkage * _cross_fitted(validation, refitted_ratios), validation)
    spares = (
        []
        if any(each.settings.has_metric for each in members)
        else [each.member for each in candidates if not each.replaces]
    )
    # The maps come last, and where one was tried it knows more than a metric does.
    spare = next((each for each in reversed(spares) if each.settings.has_metric), None)
    return Blend(
        tuple(members), shrinkage * float(powers.sum()), shrinkage * offsets, holdout, validation.sample, spare
    )


def gets_power(scores: Floats, others: list[Floats], validation: Validation) -> bool:
    """Return whether a member with these held-out scores would get any power in a blend with the others.

    The usual pull toward equal shares is left out, since it gives every member some.
    """
    all_scores = [scores, *others]
    priors = validation.sample.priors
    ratios = [
        replace(fit_temperature(each, validation, 1e-3)[0], floor=FLOOR).log_ratio(each, priors) for each in all_scores
    ]
    return bool(fit_powers(np.array(ratios), validation, 0.0)[0][0] > 1e-3)


def _holdout(log_ratios: Floats, validation: Validation) -> Holdout:
    posterior = bayes(log_ratios, validation.sample.priors)
    return Holdout(posterior, validation.labels, validation.counts, rows=validation.origins)


def _cross_fitted(validation: Validation, ratios: Callable[[Ints, Ints], Floats]) -> Floats:
    """Return queries x classes of log ratios, in which no query is scored by a fit that it took part in.

    `ratios` takes the queries to fit on, and then those to score.
    """
    all_queries = np.arange(len(validation))
    result = np.empty((len(validation), len(validation.sample.classes)))
    shares = [share for share in deal(validation.fold_ids, 3 if len(validation) < FEW_QUERIES else 2) if len(share)]
    for share, part_ratios in zip(
        shares, map_pieces(lambda scored: ratios(np.delete(all_queries, scored), scored), shares), strict=True
    ):
        result[share] = part_ratios
    return result


def _selection(log_ratios: Floats, candidates: list[Candidate], validation: Validation) -> Selection:
    names = [each.member.name for each in candidates]
    stand_ins = {names.index(each.replaces): place for place, each in enumerate(candidates) if each.replaces}
    costs = np.array([each.cost for each in candidates])
    trust = np.array([each.trust for each in candidates])
    return Selection(log_ratios, costs, trust, stand_ins, validation)


def _shrinkage(log_posterior: Floats, validation: Validation) -> float:
    """Return the share of the log ratio to keep: g^3 / (g^3 + NOISE_GAIN^3) for a held-out gain g over the priors."""
    if not len(validation):
        return 1.0
    labels = validation.labels
    log_priors = np.log(validation.sample.priors)
    gains = validation.counts * (log_posterior - log_priors)[np.arange(len(validation)), labels]
    effect = validation.design_effect(gains)
    gain = max(0.0, float(gains.sum())) / effect
    baseline = -float(validation.counts @ log_priors[labels]) / effect
    # A handful of rows cannot gain much, so the share of the possible gain is a lower bound.
    return max(gain**3 / (gain**3 + NOISE_GAIN**3), gain / baseline, 1e-6)
