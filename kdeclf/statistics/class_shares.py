"""This file estimates a batch's class mix: the shares p that maximise the sum over rows of log(ratios @ p)."""

import numpy as np

from kdeclf.model.blend import Holdout
from kdeclf.model.thresholds import effective_rows
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.blocks import Z

MOST_RATIOS = 2**20
"""A table is sampled if its rows times its classes exceed this."""


def likeliest_shares(ratios: Floats, added: float = 0.0) -> Floats:
    """Return the classes' maximum-likelihood shares, found by EM from likelihood ratios of rows x classes.

    `added` is a number of imagined rows that are certainly of each class.
    """
    shares = np.full(ratios.shape[1], 1 / ratios.shape[1])
    for _ in range(5000):
        rows = shares * (1 / (ratios @ shares) @ ratios) + added
        before = shares
        shares = np.maximum(rows / rows.sum(), 1e-100)
        if np.abs(shares - before).max() < 1e-8:
            break
    return shares


def share_intervals(ratios: Floats, held: Holdout, empirical: Floats) -> Floats:
    """Return each class's share with its 95% interval, as classes x (value, low, high).

    `held` has the model's held-out rows, whose posteriors are divided by the priors `empirical` to give their ratios.
    One imagined row is added to each class, so that an absent class still gets an interval of some width.
    """
    value = likeliest_shares(ratios)
    centre = likeliest_shares(ratios, added=1)
    slopes = ratios / (ratios @ centre)[:, None]
    information = slopes.T @ slopes + np.diag(centre**-2)
    covariance = np.linalg.inv(information) - np.outer(centre, centre) / (len(ratios) + len(centre))
    variance = np.diag(covariance).clip(0)
    mean_moves = []
    # The ratios were learned from a sample too: a class's mean slope is only as sure as its held-out rows.
    for label in np.unique(held.labels[held.counts > 0]):
        held_ratios = np.exp(held.log_posterior[held.labels == label]) / empirical
        counts = held.counts[held.labels == label]
        moves = held_ratios / (held_ratios @ centre)[:, None] @ covariance * len(ratios) * centre[label]
        mean_moves.append(np.average(moves, 0, counts))
        spread = np.average(np.square(moves - mean_moves[-1]), 0, counts)
        variance += spread / effective_rows(counts)
    # Mixed in these shares, the held-out rows should give them back. What they miss by moves the interval.
    bias = np.sum(mean_moves, axis=0) if len(mean_moves) == len(centre) else np.zeros(len(centre))
    low = centre - bias - Z * np.sqrt(variance)
    high = centre - bias + Z * np.sqrt(variance)
    return np.column_stack([value, np.minimum(low, value), np.maximum(high, value)]).clip(0, 1).round(6)
