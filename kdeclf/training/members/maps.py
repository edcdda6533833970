"""This file declares two Parzen densities in a learned space: one for text, and one for the other columns.

A map remembers the rows that it was trained on, so each query is scored under a map that never saw it. The learned map
is dear and helps few tables, so a small network is tried first.

A query is a training row that is held out and scored to judge a fit, as in `Validation`.
"""

from dataclasses import dataclass, replace

import numpy as np

from kdeclf.columns.grams import DIMENSIONS
from kdeclf.columns.schema import Schema
from kdeclf.densities.base import Backend
from kdeclf.densities.embedding import owners
from kdeclf.densities.mapped import NetworkParzen, SphereParzen
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.threads import map_pieces
from kdeclf.rows.split import stratified
from kdeclf.training.blending import FLOOR
from kdeclf.training.calibration import calibrated_loss, fit_temperature
from kdeclf.training.maps import network
from kdeclf.training.members.costs import kernels_cost, pair_cost
from kdeclf.training.members.declaration import FEW_ROWS, Built, Declaration, Start, Trial
from kdeclf.training.pooling import fit_powers
from kdeclf.training.tuning import BLENDED, tune_by_fold
from kdeclf.training.validation import Validation, deal

FOLDS = 3
ENOUGH = 5000
WIDEST = 300
FEWEST_SHARED_ROWS = 10_000
"""A network remembers more of each row when it has few, so a shared model of a shorter table has none."""

SKETCH_ROWS = 8000
"""The small trial network, which is called the sketch, learns from about this many rows at most."""
SKETCH_STEPS = (150, 450)
ROWS_A_SKETCH_STEP = 50
LEAST_SAVING = 15.0
"""The small network must save this much log loss, summed over as many rows as the table has.

So a short table must show more for each row. Its trial has more luck in it, and a map adds more to its time.
"""
MOST_COUNTED_ROWS = 20_000
"""That sum counts at most this many rows. With more, luck alone would often save enough."""

FEWEST_STEPS = 200
MOST_STEPS = 1200
ROWS_A_STEP = 8
RATE = 0.7
FURTHER_RATE = 0.3


def _text(trial: Trial) -> Built:
    """Return the text map's settings at the better of two bandwidths, and their held-out scores."""
    assert trial.maps
    validation = trial.validation
    columns = trial.validation.sample.width // DIMENSIONS
    folds = list(trial.maps.folds_of(validation.origins))
    grid = [SphereParzen(bandwidth, 1) for bandwidth in (1.0, 1.4)]

    def scores(settings: SphereParzen) -> Floats:
        result = np.empty((len(validation), len(validation.sample.classes)))
        for share, rest, queries in (fold for fold in folds if len(fold[0])):
            result[share] = settings.fit(rest).log_density(queries)
        return result

    best, best_scores = min(
        ((each, scores(each)) for each in grid), key=lambda pair: calibrated_loss(pair[1], validation)
    )
    return replace(best, columns=columns), best_scores


@dataclass(frozen=True, kw_only=True)
class Sketch(Start):
    """The learned map starts from a small network that never saw the first fold, and from what a full one needs."""

    whole: Validation
    """This holds every row, as they were before any were condensed."""
    rng: np.random.Generator


def _sketch(validation: Validation, rng: np.random.Generator) -> Sketch:
    """Return a start that holds the small network, which is trained for longer on a longer table."""
    _, rest = next(validation.folds(FOLDS))
    rows, stands_for = stratified(rest.labels, SKETCH_ROWS, rng)
    drawn = rest.rows(rows).reweighted(stands_for)
    steps = int(np.clip(len(validation.sample) / ROWS_A_SKETCH_STEP, *SKETCH_STEPS))
    return Sketch(network.sketched(drawn, steps, rng), whole=validation, rng=rng)


def _promises(sketch: Sketch, trial: Trial) -> bool:
    """Return whether the small network adds enough to the other members, on the fold that it never saw."""
    assert isinstance(sketch.settings, NetworkParzen)
    if not trial.others:
        return True
    share = deal(trial.validation.fold_ids, FOLDS)[0]
    if not len(share):
        return False
    queries = trial.validation.take(share)
    scores = sketch.settings.mapped(queries.points, queries.sample.levels)
    others = [_calibrated(each[share], queries) for each in trial.others]
    with_sketch = [*others, _calibrated(scores, queries)]
    saved = _blended_loss(others, queries) - _blended_loss(with_sketch, queries)
    return saved * min(len(sketch.whole.sample), MOST_COUNTED_ROWS) >= LEAST_SAVING


def _calibrated(scores: Floats, queries: Validation) -> Floats:
    """Return queries x classes of log densities as log likelihood ratios, calibrated as in a blend."""
    calibration, _ = fit_temperature(scores, queries, 1e-3)
    return replace(calibration, floor=FLOOR).log_ratio(scores, queries.sample.priors)


def _blended_loss(log_ratios: list[Floats], queries: Validation) -> float:
    """Return the mean log loss of the best blend of members with these log likelihood ratios."""
    _, _, loss = fit_powers(np.array(log_ratios), queries, 0.0)
    return loss / float(queries.counts.sum())


def _networks(validation: Validation, rng: np.random.Generator) -> list[NetworkParzen]:
    """Return the networks that are trained without each fold, and a last one that goes on with every row."""
    rests = validation.rests_to_learn_on(FOLDS, ENOUGH)
    start = network.untrained(validation.sample, rng)
    # The folds share a number of steps that grows with the table, as the time of the other members does.
    affordable = len(validation.sample) / ROWS_A_STEP / len(rests)
    steps = int(np.clip(affordable, FEWEST_STEPS, MOST_STEPS / len(rests) ** 0.5))
    jobs = zip(rests, rng.spawn(len(rests)), strict=True)
    folds = map_pieces(lambda job: network.trained(start, job[0], steps, job[1], RATE), jobs)
    return [*folds, network.trained(folds[0], validation.sample, steps // 4, rng, FURTHER_RATE)]


def _learned_map(trial: Trial) -> Built | None:
    """Return the full map, trained and tuned, or None if the small network shows no promise."""
    sketch = trial.start
    assert isinstance(sketch, Sketch)
    if not _promises(sketch, trial):
        return None
    networks = _networks(sketch.whole, sketch.rng)
    *folds, final = ([replace(each, bandwidth=bandwidth) for bandwidth in (0.3, 0.6)] for each in networks)
    return tune_by_fold(folds, final, trial.validation, BLENDED, trial.name)


def _can_map(schema: Schema, sample: Sample) -> bool:
    """Return whether the table is long and narrow enough for a trial."""
    fewest = FEW_ROWS if sample.support is None else FEWEST_SHARED_ROWS
    return len(sample) >= fewest and 0 < len(owners(sample.levels[schema.predictive])) <= WIDEST


def _map_cost(settings: Backend, sample: Sample) -> float:
    """Return the cost of the network, whose weights count as a kernel's coordinates do, and of the kernels."""
    assert isinstance(settings, NetworkParzen)
    inputs = len(settings.means)
    weights = sum(layer.size for layer in settings.layers)
    return kernels_cost(2 * weights // inputs, inputs) + kernels_cost(len(sample), network.DIMENSIONS)


def _grams(schema: Schema) -> Ints:
    return schema.space("grams")


TEXT_MAP = Declaration(
    "text map",
    SphereParzen(1.0, 1),
    _text,
    sees=_grams,
    scale="none",
    cost=pair_cost,
    applies=lambda schema, _: len(_grams(schema)) > 0,
)
LEARNED_MAP = Declaration(
    "learned map",
    _sketch,
    _learned_map,
    cost=_map_cost,
    applies=_can_map,
    last=True,
)
