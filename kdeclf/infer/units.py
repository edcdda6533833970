"""This file finds the units whose rows vouch for each other: a patient's visits, a message's copies, or a run of rows.

One test serves every candidate. A small forest is scored twice without the candidate's own columns: on rows held out at
random, and on whole units held out. The units are real if the second does clearly worse.

A column of names may also predict by itself, as a product's does. Its new values then need a blend of their own, though
nothing else in their rows is new. The same test shows that, with the column left in on the rows held out at random.
"""

from dataclasses import dataclass, replace

import numpy as np

from kdeclf.columns.categories import FEW_LEVELS, Categories
from kdeclf.columns.codes import Codes
from kdeclf.columns.column import Feature, Role
from kdeclf.columns.numbers import Numbers
from kdeclf.columns.schema import Schema
from kdeclf.infer.finding import COPIES, NO_GROUPS, Finding
from kdeclf.infer.probe import MOST_ROWS, held_out_errors, prior_errors, standard_error
from kdeclf.infer.unit_candidates import Candidate, unit_candidates
from kdeclf.infer.unit_samples import sample_of_units
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.threads import map_pieces
from kdeclf.rows.rows import Rows
from kdeclf.rows.split import Units
from kdeclf.rows.units import FILE_STRETCHES
from kdeclf.tables.cells import as_text

NUMBERED_NAMES = "numbers-as-names"
"""This is the code of the finding that a column of numbers is a key."""
STANDARD_ERRORS = 3
OF_THE_GAIN = 0.25
"""Holding out whole units loses much if it loses this share of the forest's gain over the priors."""
OF_THE_ERROR = 0.5
"""Holding out whole units also loses much if the rise in Brier score is this share of the strangers' error.

That may happen where the label is easy.
"""
LEAST_LOSS = 0.05
"""Holding out whole units must raise the Brier score by over this share of the priors' score.

A smaller rise moves no figure that matters.
"""
PREFERENCE = 1.25
"""A later candidate replaces a plainer one if it loses this many times as much, and its strangers do worse."""


@dataclass(frozen=True)
class Verdict:
    """A verdict holds what the test measured of one candidate. Each gain is a share of the priors' Brier score."""

    candidate: Candidate
    familiar_gain: float
    stranger_gain: float
    by_key_alone: bool = False
    """This says whether only the candidate's own column tells its units apart."""

    @property
    def loss(self) -> float:
        return self.familiar_gain - self.stranger_gain

    def finding(self, rows: Rows) -> Finding:
        candidate = self.candidate
        if candidate.source == Units.COPIES:
            units = np.where(candidate.keys == 0, np.asarray(rows.fingerprints), candidate.keys)
            exact = len(np.unique(units)) == len(np.unique(np.asarray(rows.fingerprints)))
            return Finding(COPIES, None, "exact" if exact else "near", self._evidence, NO_GROUPS)
        if candidate.source == Units.ORDER:
            return Finding("order", None, "neighbouring rows belong together", self._evidence, NO_GROUPS)
        if self.by_key_alone:
            return Finding("key", candidate.columns[0], "its values predict by themselves", self._evidence, NO_GROUPS)
        return Finding("group", candidate.columns[0], "rows with one value belong together", self._evidence, NO_GROUPS)

    def naming(self) -> Finding:
        """Return the finding that the candidate's numbers are names."""
        evidence = "rows with one number agree in their labels, which its size does not explain"
        return Finding(NUMBERED_NAMES, self.candidate.columns[0], "its numbers are names", evidence, NO_GROUPS)

    @property
    def _evidence(self) -> str:
        return (
            f"a small forest removes {self.familiar_gain:.0%} of the priors' error on rows held out at random, and "
            f"{self.stranger_gain:.0%} on whole units"
        )


def find_units(rows: Rows, schema: Schema) -> list[Verdict]:
    """Return a verdict for each candidate that passes, the most important first. The rows must have fingerprints.

    Below, each patient's visits have nearly one height and weight, which give away the patient and so the label.

    >>> from kdeclf.tables.cells import TextColumn
    >>> rng = np.random.default_rng(0)
    >>> patient = rng.permutation(np.arange(40).repeat(6))
    >>> height, weight = rng.normal(size=(2, 40))[:, patient] + rng.normal(0, 0.01, (2, 240))
    >>> cells = {"patient": TextColumn.of([f"p{each}" for each in patient]), "height": height, "weight": weight}
    >>> rows = Rows.of(cells, ["ill", "well"], patient % 2)
    >>> rows = replace(rows, fingerprints=np.arange(1, 241, dtype=np.uint64), together=np.ones(240))
    >>> schema = Schema((Numbers("height", Role.NUMERIC), Numbers("weight", Role.NUMERIC)), "state", tuple(cells))
    >>> finding = find_units(rows, schema)[0].finding(rows)
    >>> finding.column, finding.found
    ('patient', 'rows with one value belong together')
    """
    passed = filter(None, map_pieces(lambda each: _tested(each, rows, schema), unit_candidates(rows, schema)))
    verdicts = sorted(passed, key=lambda each: (each.by_key_alone, -each.loss * each.by_key_alone))
    for position, verdict in enumerate(verdicts):
        best = verdicts[0]
        harder = verdict.loss > PREFERENCE * best.loss and verdict.stranger_gain < best.stranger_gain - LEAST_LOSS
        # A quantity such as an age may hold several people together, but it is not what tells them apart.
        is_quantity = verdict.candidate.source == Units.GROUP and not verdict.candidate.are_names
        harder &= not (is_quantity and best.candidate.are_names)
        # Any other copies include the exact ones.
        harder |= best.candidate.certain and verdict.candidate.source == Units.COPIES
        if harder and not verdict.by_key_alone:
            verdicts.insert(0, verdicts.pop(position))
    return verdicts


def _tested(candidate: Candidate, rows: Rows, schema: Schema) -> Verdict | None:
    """Return the verdict on a candidate, or None if its units do not matter.

    `baseline`, `strangers` and `familiar` each hold a Brier score for each sampled row.
    """
    sampled, units = _whole_units(rows, candidate)
    if len(sampled.classes) < 2:
        return None
    others = candidate.other_features(schema)
    at_random = np.random.default_rng(0).permutation(len(sampled))
    baseline = prior_errors(sampled)
    strangers = held_out_errors(sampled, others, units)

    def loses(familiar: Floats, standard_errors: float, least: float) -> bool:
        """Return whether strangers do worse by so many standard errors, and by `least` times the priors' error."""
        lost = strangers - familiar
        return bool(lost.mean() > max(standard_errors * standard_error(lost, units), least * baseline.mean()))

    def loses_much(familiar: Floats, standard_errors: float = STANDARD_ERRORS, least: float = LEAST_LOSS) -> bool:
        much = min(OF_THE_GAIN * (baseline - familiar).mean(), OF_THE_ERROR * strangers.mean())
        return loses(familiar, standard_errors, max(least, much / baseline.mean()))

    def verdict(familiar: Floats, by_key_alone: bool = False) -> Verdict:
        familiar_gain, stranger_gain = (float(1 - each.mean() / baseline.mean()) for each in (familiar, strangers))
        return Verdict(candidate, familiar_gain, stranger_gain, by_key_alone)

    def size_helps_strangers() -> bool:
        """Return whether the candidate's numbers are a quantity after all."""
        numbers = [each for each in schema.of_kind(Numbers) if each.name in candidate.columns and not candidate.serial]
        gained = strangers - held_out_errors(sampled, [*others, *numbers], units) if numbers else 0 * strangers
        return bool(gained.mean() > max(standard_error(gained, units), LEAST_LOSS * baseline.mean()))

    familiar = held_out_errors(sampled, others, at_random)
    units_matter = loses(familiar, STANDARD_ERRORS - 1, LEAST_LOSS) if candidate.certain else loses_much(familiar)
    if units_matter:
        outcome = verdict(familiar)
    elif (with_key := _errors_with_key(sampled, others, candidate, schema, at_random, units)) is None:
        return None
    elif loses_much(with_key):
        # Once the key is known to matter, less evidence will do that its rows are alike in other ways too.
        outcome = verdict(with_key, by_key_alone=not loses_much(familiar, STANDARD_ERRORS - 1, LEAST_LOSS / 2))
    else:
        return None
    if candidate.are_names and size_helps_strangers():
        return None if outcome.by_key_alone else replace(outcome, candidate=replace(candidate, are_names=False))
    return outcome


def _errors_with_key(
    rows: Rows, others: list[Feature], candidate: Candidate, schema: Schema, at_random: Ints, units: Ints
) -> Floats | None:
    """Return each row's Brier score when it is held out at random and the candidate's column is seen as codes.

    The result is None unless that column is a feature of many names.

    An unseen level among few needs no blend, since the members leave it out of their scores.
    """
    features = [each for each in schema.features if each.name in candidate.columns and candidate.are_names]
    if not features or type(features[0]) is Categories or units.max() < FEW_LEVELS:
        return None
    name = features[0].name
    values = as_text(rows.columns[name])
    key = Codes(name, Role.CATEGORICAL).fitted(values, rows.counts)
    rows = replace(rows, columns={**rows.columns, name: values})
    return held_out_errors(rows, [*others, key], at_random) if isinstance(key, Codes) else None


def _whole_units(rows: Rows, candidate: Candidate) -> tuple[Rows, Ints]:
    """Return the rows on which the candidate is tested, and each one's unit."""
    if candidate.source == Units.ORDER:
        return sample_of_units(rows, candidate.keys, MOST_ROWS, MOST_ROWS // FILE_STRETCHES, by_position=True)
    return sample_of_units(rows, candidate.keys, MOST_ROWS)
