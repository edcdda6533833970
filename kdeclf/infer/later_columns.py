"""Which columns the blend for later rows should see, as far as a small forest can tell by going forward in time.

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
"""As a share of the Brier score."""
LEAST_GAIN_BY_DROPPING = 0.05
"""A blend can fade a column out better than a forest can, so dropping one must gain more."""
STANDARD_ERRORS = 2
MOST_CODES_TESTED = 3


def find_later_columns(schema: Schema, folds: Sequence[ForwardRows]) -> tuple[Ints, list[Finding]]:
    """The coordinates to see, and a finding for each column that the forward folds added or took away."""
    usual = np.setdiff1d(schema.lasting, np.append(schema.time_places, schema.key_places))
    usual = np.append(usual, schema.history_places)
    passing = np.setdiff1d(schema.predictive, np.append(usual, schema.key_places))
    codes = [each.name for each in schema.of_kind(Codes)][:MOST_CODES_TESTED]
    trials = {}
    for feature, places in schema.placed if folds else ():
        if feature.name in schema.time_names and len(added := np.intersect1d(places, passing)):
            trials[feature.name] = np.union1d(usual, added)
        elif feature.name in codes and len(np.intersect1d(places, usual)):
            trials[feature.name] = np.setdiff1d(usual, places)
    if not trials:
        return usual, []
    before, *after = map_pieces(lambda seen: _errors(folds, seen), [usual, *trials.values()])
    seen = usual
    findings = []
    for (name, tried), errors in zip(trials.items(), after, strict=True):
        gains = before - errors
        least = LEAST_GAIN if len(tried) > len(usual) else LEAST_GAIN_BY_DROPPING
        if gains.mean() > max(least * before.mean(), STANDARD_ERRORS * standard_error(gains)):
            seen = np.setxor1d(seen, np.setxor1d(usual, tried))
            found = "helps with later rows" if len(tried) > len(usual) else "misleads on later rows"
            evidence = f"going forward in time, a small forest's error fell by {gains.mean() / before.mean():.0%}"
            findings.append(Finding("later-column", name, found, evidence, "--time none"))
    return seen, findings


def _errors(folds: Sequence[ForwardRows], seen: Ints) -> Floats:
    return np.concatenate([forward_errors(fold, seen) for fold in folds])
