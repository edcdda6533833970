"""A member stays only if it is worth its scoring time, and speed is never bought with much accuracy."""

import numpy as np
import pytest

from kdeclf.densities.parzen import Parzen
from kdeclf.densities.sample import Sample
from kdeclf.model.blend import Calibration, Member
from kdeclf.numerics.scaling import Scaler
from kdeclf.training.blending import Candidate, blend
from kdeclf.training.selection import PRICE
from kdeclf.training.validation import Validation

ROWS = 5000
LABELS = np.arange(ROWS) * 2 // ROWS
SAMPLE = Sample(np.arange(ROWS, dtype=float)[:, None], LABELS, np.ones(ROWS), np.ones(ROWS), np.zeros(1, int))
VALIDATION = Validation.of(SAMPLE)


def view(strength, seed):
    """Returns the exact log likelihoods of one noisy look at the class, independent of those with other seeds."""
    noise = np.random.default_rng(seed).normal(size=(ROWS, 2))
    return strength * np.eye(2)[LABELS] + strength**0.5 * noise


def candidate(name, scores, fee=0.0, replaces=None):
    """Returns a candidate whose scoring time is priced at `fee`, in log loss."""
    scaler = Scaler.fit("none", SAMPLE.points, SAMPLE.counts, SAMPLE.numeric)
    member = Member(name, scaler, Parzen(1.0), Calibration(np.zeros(2)))
    return Candidate(member, scores, fee / PRICE, replaces=replaces)


def kept(*candidates):
    return sorted(member.name for member in blend(list(candidates), VALIDATION).members)


def held_out_loss(*candidates):
    return -blend(list(candidates), VALIDATION).holdout.log_posterior[np.arange(ROWS), LABELS].mean()


STRONG = candidate("strong", view(1.0, 0))
SLIGHT = view(0.012, 1)
"""Beside the strong view, it saves about 0.002 of log loss."""


@pytest.mark.parametrize(("fee", "expected"), [(1e-5, ["slight", "strong"]), (0.01, ["strong"])])
def test_a_member_must_save_more_than_its_fee(fee, expected):
    assert kept(STRONG, candidate("slight", SLIGHT, fee)) == expected


def test_a_member_that_saves_much_stays_at_any_fee():
    assert kept(STRONG, candidate("useful", view(0.16, 1), 10.0)) == ["strong", "useful"]


def test_a_stand_in_takes_the_place_of_its_member_only_if_it_is_nearly_as_good():
    scores = view(0.5, 1)
    dear = candidate("dear", scores, 0.01)
    noise = np.random.default_rng(2).normal(size=scores.shape)
    assert kept(STRONG, dear, candidate("cheap", scores + 0.02 * noise, 0.001, "dear")) == ["cheap", "strong"]
    assert kept(STRONG, dear, candidate("cheap", scores + noise, 0.001, "dear")) == ["dear", "strong"]


def test_held_out_scores_owe_nothing_to_a_member_that_was_given_up():
    alone = held_out_loss(STRONG)
    assert held_out_loss(STRONG, candidate("slight", SLIGHT)) < alone - 5e-4
    assert held_out_loss(STRONG, candidate("slight", SLIGHT, 0.01)) == pytest.approx(alone, abs=1e-4)
