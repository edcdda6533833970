"""How often the intervals hold the true figure. `python -m tests.coverage_of_intervals` prints the manual's table."""

import numpy as np
from scipy.special import softmax

from kdeclf.numerics.hashing import scramble
from kdeclf.rows.ties import Ties
from kdeclf.statistics.intervals import HEADLINE
from kdeclf.statistics.metrics import Scorecard

CASES = {
    "45 rows": {"rows": 45},
    "2,000 rows": {"rows": 2000},
    "300 rows, 4 classes": {"rows": 300, "priors": (0.4, 0.3, 0.2, 0.1)},
    "300 rows, a 3% class": {"rows": 300, "priors": (0.97, 0.03)},
    "300 fractional weights": {"rows": 300, "weighted": True},
    "12 groups of 50": {"rows": 600, "groups": 12},
    "400 groups of 5": {"rows": 2000, "groups": 400},
    "2,000 rows, drifting": {"rows": 2000, "memory": 60},
    "2,000 timed rows, no drift": {"rows": 2000, "memory": 0},
}


def card_of(truth, posterior, counts=None, among=None, step=None):
    card, counts = (
        Scorecard(list(map(str, range(posterior.shape[1])))),
        np.ones(len(truth)) if counts is None else counts,
    )
    for start in range(0, len(truth), step or len(truth)):
        rows = np.arange(len(truth))[start : start + (step or len(truth))]
        part = posterior[rows]
        card.add(truth[rows], part.argmax(axis=1), part, counts[rows], (among or Ties()).take(rows))
    return card


def drawn(rng, rows, priors=(0.6, 0.4), weighted=False, groups=None, memory=None):
    """A row's ease is standard normal: its own, its group's, or a drift that fades over `memory` rows."""
    ease, among = rng.normal(size=rows), Ties()
    if groups:
        which = np.arange(rows) % groups
        ease, among = ease[which], Ties(scramble(which.astype(np.uint64)))
    if memory is not None:
        among = Ties(times=np.arange(rows) * 3600.0)
    if memory:
        kept = np.exp(-1 / memory)
        for row in range(1, rows):
            ease[row] = kept * ease[row - 1] + np.sqrt(1 - kept**2) * ease[row]
    truth = rng.choice(len(priors), rows, p=priors)
    scores = rng.normal(size=(rows, len(priors))) + np.eye(len(priors))[truth] * (1.6 + 0.6 * ease[:, None])
    counts = rng.lognormal(0, 0.7, rows) if weighted else None
    return truth, softmax(1.3 * scores + np.log(priors), axis=1), counts, among


def coverage(case, repeats, population=400_000):
    rng = np.random.default_rng(0)
    true = card_of(*drawn(rng, population, case.get("priors", (0.6, 0.4)))).figures(intervals=False)
    found = [card_of(*drawn(rng, **case)).figures()["intervals"] for _ in range(repeats)]
    defined = {key: [each[key] for each in found if each[key]["low"] is not None] for key in HEADLINE}
    return {key: np.mean([end["low"] <= true[key] <= end["high"] for end in ends]) for key, ends in defined.items()}


if __name__ == "__main__":
    for name, case in CASES.items():
        shares = coverage(case, 1000, 2_000_000).values()
        print(f"| {name} |", " | ".join(f"{100 * share:.0f}" for share in shares), "|", flush=True)
