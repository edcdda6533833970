"""How often compare's intervals hold the true difference. Run as a module, it prints the manual's table."""

from types import SimpleNamespace

import numpy as np
from scipy.special import softmax

from kdeclf.numerics.hashing import scramble
from kdeclf.rows.ties import Ties
from kdeclf.statistics.differences import Differences
from kdeclf.statistics.intervals import HEADLINE

CASES = {
    "60 rows": {"rows": 60},
    "1,000 rows": {"rows": 1000},
    "1,000 rows, nearly the same model": {"rows": 1000, "apart": 0.1},
    "300 rows, 4 classes": {"rows": 300, "priors": (0.4, 0.3, 0.2, 0.1)},
    "300 fractional weights": {"rows": 300, "weighted": True},
    "30 groups of 20": {"rows": 600, "groups": 30},
}


def paired(rng, rows, priors=(0.6, 0.4), apart=0.6, weighted=False, groups=None, room=None):
    """The models share most of their noise. The new one's gain is a row's own, or its group's."""
    truth, gain, among = rng.choice(len(priors), rows, p=priors), rng.normal(0.3, 1, rows), Ties()
    if groups:
        which = np.arange(rows) % groups
        gain, among = gain[which], Ties(scramble(which.astype(np.uint64)))
    hits = np.eye(len(priors))[truth]
    old = rng.normal(size=hits.shape) + 1.6 * hits
    new = old + apart * (rng.normal(size=hits.shape) + gain[:, None] * hits)
    posteriors = [softmax(1.3 * scores + np.log(priors), axis=1) for scores in (old, new)]
    found = Differences(*[list(map(str, range(len(priors))))] * 2)
    found._room = room or found._room
    decided = [SimpleNamespace(answers=each.argmax(axis=1), posterior=each) for each in posteriors]
    found.add([truth, truth], decided, rng.lognormal(0, 0.7, rows) if weighted else np.ones(rows), among)
    return found.figures()["difference"]


def coverage(case, repeats, population=300_000):
    rng = np.random.default_rng(0)
    true = paired(rng, population, **{key: case[key] for key in case.keys() & {"priors", "apart"}})
    found = [paired(rng, **case) for _ in range(repeats)]
    return {key: np.mean([f[key]["low"] <= true[key]["value"] <= f[key]["high"] for f in found]) for key in HEADLINE}


if __name__ == "__main__":
    for name, case in CASES.items():
        print(
            f"| {name} |", " | ".join(f"{100 * share:.1f}" for share in coverage(case, 2000).values()), "|", flush=True
        )
