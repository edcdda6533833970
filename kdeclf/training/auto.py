"""The recipe of `auto`: which densities are tried, on which scale. Blending decides which of them stay."""

import numpy as np

from kdeclf.densities.bandwidth import rule_factor
from kdeclf.densities.contracted import ContractedKDE
from kdeclf.densities.embedding import owners
from kdeclf.densities.naive import Frequencies, Naive
from kdeclf.densities.parzen import Parzen, StudentParzen
from kdeclf.densities.sample import Sample
from kdeclf.features.scaling import Scaler
from kdeclf.training.blending import Candidate
from kdeclf.training.calibration import calibrated_loss
from kdeclf.training.condense import condense
from kdeclf.training.members import coordinate_search, weighted_product
from kdeclf.training.metric import Metrics, learn_metrics
from kdeclf.training.trial import Trial
from kdeclf.training.tuning import tune, tune_with_metrics

CONDENSE_ABOVE = 60_000
CONDENSE_TO = 20_000
WIDEST_COVARIANCE = 400
MOST_COVARIANCE_CELLS = 300_000

DIAGONAL_SHARES = (2**-9, 2**-5, 0.125, 0.375, 0.75)
FACTORS = (1.0, 0.8, 0.55, 0.3)


def auto_candidates(
    trial: Trial, max_points: int | None, rng: np.random.Generator
) -> tuple[Sample, Trial, list[Candidate]]:
    """The sample that the model keeps, the trial that goes with it, and the candidates."""
    sample = trial.sample
    ranks, plain = (Scaler.fit(kind, sample.points, sample.counts, sample.numeric) for kind in ("rank", "standard"))
    heavy = StudentParzen()
    metrics = learn_metrics(trial.scaled(ranks), heavy.kernels[heavy.kernel], rng)
    limit = max_points or (CONDENSE_TO if len(sample) > CONDENSE_ABOVE else len(sample))
    if len(sample) > limit:
        sample, trial = condense(trial, limit, ranks, metrics.mean.whitening(sample))
    return (
        sample,
        trial,
        [*_kernels(trial, ranks, metrics), _naive(trial, ranks), *_covariances(trial, ranks, plain)],
    )


def _kernels(trial: Trial, scaler: Scaler, metrics: Metrics) -> list[Candidate]:
    trial = trial.scaled(scaler)
    learned = {"learned metric": StudentParzen(), "sharp learned metric": Parzen()}
    found = {name: tune_with_metrics(kind, metrics, trial, calibrated_loss, name) for name, kind in learned.items()}
    # Where rows are too few to learn a metric, equal widths do better.
    found["shared width"] = tune(StudentParzen(kernel="student-16"), trial, calibrated_loss, "shared width")
    return [Candidate(name, scaler, *result) for name, result in found.items()]


def _naive(trial: Trial, scaler: Scaler) -> Candidate:
    sample = trial.sample
    scott = rule_factor("scott", sample.independent_rows / len(sample.classes), 1)
    levels = Frequencies(float(sample.held.min()))
    choices = [Naive(tuple(levels if count else Parzen(scott * k) for count in sample.levels)) for k in (0.5, 1, 2)]
    return Candidate("naive product", scaler, *weighted_product(choices, trial.scaled(scaler), "naive product"))


def _covariances(trial: Trial, ranks: Scaler, plain: Scaler) -> list[Candidate]:
    """Ranks tame skew, but only the plain scale keeps linear relations between columns exact."""
    width = len(owners(trial.sample.levels))
    matrices = width <= WIDEST_COVARIANCE
    per_class = matrices and width**2 * len(trial.sample.classes) <= MOST_COVARIANCE_CELLS
    kind = "class" if matrices else "diagonal"
    found = []
    for suffix, scaler in (("", ranks), (" (unranked)", plain)):
        scaled, name = trial.scaled(scaler), f"pooled covariance{suffix}"
        choices: dict[str, tuple[float, ...]] = {"diagonal_share": DIAGONAL_SHARES if matrices else (0.5,)}
        pooled, scores = coordinate_search(ContractedKDE(covariance=kind), choices, scaled, name)
        found.append(Candidate(name, scaler, pooled, scores))
        if per_class:
            name = f"class covariance{suffix}"
            choices = {"own_share": (1.0, 0.9, 0.6), "diagonal_share": DIAGONAL_SHARES, "factor": FACTORS}
            found.append(Candidate(name, scaler, *coordinate_search(pooled, choices, scaled, name)))
    return found
