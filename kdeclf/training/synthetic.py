"""Noticing a class that was filled up by interpolation, as SMOTE does. Such rows lie in line with two others."""

import numpy as np

from kdeclf.densities.sample import Sample
from kdeclf.messages import notices
from kdeclf.messages.wording import listed
from kdeclf.numerics.arrays import Floats

TRIED, NEAREST = 60, 12


def warn_of_synthetic_rows(sample: Sample, classes: list[str]) -> None:
    some = sample.points[:: 1 + len(sample) // 500]
    fine = np.flatnonzero(sample.numeric & (np.count_nonzero(np.diff(np.sort(some, 0), axis=0), 0) > len(some) / 2))[
        :30
    ]
    if len(fine) < 3 or len(classes) > 20:
        return
    shares = np.array([_in_line(sample.points[own][:5000, fine] / some[:, fine].std(axis=0)) for own in sample.classes])
    # Columns that depend on one another put every class in line.
    if shares.min() < 0.05 and (made := [label for label, share in zip(classes, shares, strict=True) if share > 0.25]):
        notices.warn(
            f"the rows of {listed(made)} look synthetic: many lie exactly between others, as after SMOTE. "
            "Held-out figures are then too good. Fit on the original rows."
        )


def _in_line(points: Floats) -> float:
    found = 0
    for point in (tried := points[:: 1 + len(points) // TRIED]):
        lengths = np.linalg.norm(points - point, axis=1)
        near = np.flatnonzero(lengths)[lengths[lengths > 0].argsort()[:NEAREST]]
        ways = (points[near] - point) / lengths[near, None]
        found += bool((np.triu(np.abs(ways @ ways.T), 1) > 1 - 1e-6).any())
    return found / len(tried)
