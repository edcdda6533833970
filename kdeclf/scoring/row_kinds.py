"""This says what share of a batch is of each kind of row, and what accuracy to expect of each."""

from collections.abc import Mapping

from kdeclf.messages import notices
from kdeclf.model.model import Model
from kdeclf.model.router import KINDS
from kdeclf.numerics.arrays import Floats
from kdeclf.rows.split import RowKind

LEAST_GAP = 0.02
"""The kinds of row are worth a note only if the blends' held-out accuracies differ by this much."""
LEAST_SHARE = 0.01
"""The note names no kind with a smaller share of the rows."""
WORDS = {
    RowKind.FAMILIAR: "familiar",
    RowKind.STRANGER: "strangers",
    RowKind.LATER: "later rows",
    RowKind.NEXT: "of the next period",
}


def kind_shares(model: Model, totals: Floats) -> dict[str, float]:
    """Return each kind's share of the rows, from the number of rows of each of the KINDS.

    A row counts for the blend that answered it, so a kind that has no blend of its own has a share of zero.
    """
    shares = {str(kind): 0.0 for kind in KINDS}
    if totals.any():
        answered = {str(kind): float(rows[0]) for kind, rows in model.head.weights(totals[None]).items()}
        every = sum(answered.values())
        shares |= {kind: rows / every for kind, rows in answered.items()}
    return shares


def note_kinds(model: Model, shares: Mapping[str, float]) -> None:
    """Say what share of the rows is of each kind, if the kind changes the accuracy to expect. Tags have none."""
    if model.has_tags:
        return
    accuracies = _held_out_accuracies(model)
    if not accuracies or max(accuracies.values()) - min(accuracies.values()) < LEAST_GAP:
        return
    named = [kind for kind in accuracies if shares[kind] >= LEAST_SHARE]
    if not named:
        return
    first, *others = sorted(named, key=lambda kind: -shares[kind])
    accuracy = f"on which held-out accuracy was {accuracies[first]:.2f}"
    clauses = [f"{shares[first]:.0%} of these rows are {WORDS[first]}, {accuracy}"]
    clauses += [f"{shares[kind]:.0%} are {WORDS[kind]} ({accuracies[kind]:.2f})" for kind in others]
    if others:
        clauses[-1] = f"and {clauses[-1]}"
    notices.note(f"{', '.join(clauses)}.")


def _held_out_accuracies(model: Model) -> dict[RowKind, float]:
    """Return the accuracy of each blend that has held-out rows."""
    holdouts = {kind: blend.holdout for kind, blend in model.head.blends.items()}
    return {kind: held.accuracy for kind, held in holdouts.items() if len(held.labels)}
