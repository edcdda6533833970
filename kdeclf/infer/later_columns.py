"""This file chooses the columns that the blend for later rows sees, by testing a small forest forward in time.

The clock is hidden, unless its last value says something of what comes next, as where the classes' shares have moved.
A category of many levels is seen, unless what its levels said in the past misleads.
"""

from collections.abc import Sequence

import numpy as np

from kdeclf.columns.codes import Codes
from kdeclf.columns.schema import Schema
from kdeclf.infer.finding import Finding
from kdeclf.infer.probe import ForwardRows, forward_errors, standard_error
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.threads import map_pieces

LEAST_GAIN = 0.02
"""A column is added only if that removes this share of the Brier score."""
LEAST_GAIN_BY_DROPPING = 0.05
"""A column is dropped only if that removes this share, since a blend can fade it out anyway."""
STANDARD_ERRORS = 2
"""A gain must also be this many standard errors above zero."""
MOST_CODES_TESTED = 3


def find_later_columns(schema: Schema, folds: Sequence[ForwardRows]) -> tuple[Ints, list[Finding]]:
    """Return the coordinates that the blend sees, and a finding for each column that was added or dropped.

    Below, the commonest class changes on day 100, so the day helps with the rows that come after day 200.

    >>> from kdeclf.columns.column import Role
    >>> from kdeclf.columns.numbers import Numbers
    >>> from kdeclf.densities.sample import Sample
    >>> day = Numbers("day", Role.NUMERIC, moves_on=True)
    >>> schema = Schema((day,), "paid", ("day", "paid"), clock=day)
    >>> days = np.arange(250.0)[:, None]
    >>> labels = (np.arange(250) >= 100).astype(int)
    >>> past, _ = Sample.merged(days[:200], labels[:200], np.ones(200), np.zeros(1, int))
    >>> seen, findings = find_later_columns(schema, [ForwardRows(past, days[200:], labels[200:])])
    >>> seen.tolist(), findings[0].found
    ([0], 'helps with later rows')
    """
    usual = np.setdiff1d(schema.lasting, np.append(schema.time_places, schema.key_places))
    usual = np.append(usual, schema.history_places)
    short_lived = np.setdiff1d(schema.predictive, np.append(usual, schema.key_places))
    codes = [each.name for each in schema.of_kind(Codes)][:MOST_CODES_TESTED]
    trials = {}
    for feature, places in schema.placed if folds else ():
        if feature.name in schema.time_names and len(added := np.intersect1d(places, short_lived)):
            trials[feature.name] = np.union1d(usual, added)
        elif feature.name in codes and len(np.intersect1d(places, usual)):
            trials[feature.name] = np.setdiff1d(usual, places)
    if not trials:
        return usual, []
    usual_errors, *trial_errors = map_pieces(lambda seen: _errors(folds, seen), [usual, *trials.values()])
    seen = usual
    findings = []
    for (name, tried), errors in zip(trials.items(), trial_errors, strict=True):
        gains = usual_errors - errors
        least_gain = LEAST_GAIN if len(tried) > len(usual) else LEAST_GAIN_BY_DROPPING
        if gains.mean() > max(least_gain * usual_errors.mean(), STANDARD_ERRORS * standard_error(gains)):
            seen = np.setxor1d(seen, np.setxor1d(usual, tried))
            found = "helps with later rows" if len(tried) > len(usual) else "misleads on later rows"
            evidence = f"going forward in time, a small forest's error fell by {gains.mean() / usual_errors.mean():.0%}"
            findings.append(Finding("later-column", name, found, evidence, "--time none"))
    return seen, findings


def _errors(folds: Sequence[ForwardRows], seen: Ints) -> Floats:
    return np.concatenate([forward_errors(fold, seen) for fold in folds])
