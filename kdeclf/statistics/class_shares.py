"""A batch's class mix by maximum likelihood: the shares p that maximise the sum over rows of log(ratios @ p)."""

import numpy as np

from kdeclf.model.blend import Holdout
from kdeclf.model.thresholds import effective_rows
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.blocks import Z

MOST_RATIOS = 2**20
"""Rows times classes. A larger table is sampled."""


def likeliest_shares(ratios: Floats, added: float = 0.0) -> Floats:
    """By EM, from likelihood ratios of rows x classes and `added` sure rows of each class."""
    shares = np.full(ratios.shape[1], 1 / ratios.shape[1])
    for _ in range(5000):
        rows = shares * (1 / (ratios @ shares) @ ratios) + added
        before = shares
        shares = np.maximum(rows / rows.sum(), 1e-100)
        if np.abs(shares - before).max() < 1e-8:
            break
    return shares


def share_intervals(ratios: Floats, held: Holdout, empirical: Floats) -> Floats:
    """Classes x (value, low, high). A sure row added to each class keeps the interval of an absent one honest."""
    value = likeliest_shares(ratios)
    centre = likeliest_shares(ratios, added=1)
    slopes = ratios / (ratios @ centre)[:, None]
    information = slopes.T @ slopes + np.diag(centre**-2)
    covariance = np.linalg.inv(information) - np.outer(centre, centre) / (len(ratios) + len(centre))
    variance = np.diag(covariance).clip(0)
    pulls = []
    # The ratios were learned from a sample too: a class's mean slope is only as sure as its held-out rows.
    for label in np.unique(held.labels[held.counts > 0]):
        own = np.exp(held.log_posterior[held.labels == label]) / empirical
        counts = held.counts[held.labels == label]
        moves = own / (own @ centre)[:, None] @ covariance * len(ratios) * centre[label]
        pulls.append(np.average(moves, 0, counts))
        spread = np.average(np.square(moves - pulls[-1]), 0, counts)
        variance += spread / effective_rows(counts)
    # Mixed in these shares, the held-out rows should give them back. What they miss by moves the interval.
    bias = np.sum(pulls, axis=0) if len(pulls) == len(centre) else np.zeros(len(centre))
    low = centre - bias - Z * np.sqrt(variance)
    high = centre - bias + Z * np.sqrt(variance)
    return np.column_stack([value, np.minimum(low, value), np.maximum(high, value)]).clip(0, 1).round(6)
