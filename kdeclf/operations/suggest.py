"""One round of labelling: which rows to label next, and how good the labels so far are."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from kdeclf.columns.dataset import Dataset, labelled, training_request, usable_rows
from kdeclf.errors import DataError, OptionError
from kdeclf.messages import notices
from kdeclf.messages.wording import option
from kdeclf.model.decisions import Decider, Policy
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.operations.describe import describe_model
from kdeclf.options.columns import CHOSEN, DRAW, OWN, RANDOM, ColumnOptions
from kdeclf.options.fitting import FitOptions
from kdeclf.tables.cells import TextColumn, as_text
from kdeclf.tables.table import Table
from kdeclf.training.choose import fit_model
from kdeclf.training.picking import pick

PICK, SUGGESTION = f"{OWN}pick", f"{OWN}suggestion"
FEWEST_LABELS = 10


@dataclass(frozen=True)
class Sheet:
    order: Ints
    """Every row of the table, with the picked ones first."""
    columns: list[tuple[str, TextColumn]]
    """A file's, but for those that are written anew. These and the next are in the table's order."""
    added: dict[str, TextColumn]
    figures: dict[str, Any]


def suggest_rows(table: Table, choices: ColumnOptions, recipe: FitOptions, count: int) -> Sheet:
    if not (isinstance(count, Integral) and count >= 1):
        raise OptionError(f"{option('rows', count)} is out of range. Give a whole number from 1 up.")
    choices, request = training_request(table, choices, need_label=False)
    copied = {f" {at}": at for at, name in enumerate(table.names) if name not in (PICK, SUGGESTION, DRAW)}
    batch = table.whole(replace(request, copied=copied))
    columns = [(table.names[at], as_text(batch.cells.pop(key))) for key, at in copied.items() if key in batch.cells]
    blank = TextColumn(np.zeros(len(batch), int), [""])
    added = {} if choices.label in batch.cells else {choices.label: batch.cells.setdefault(choices.label, blank)}
    draws = (batch.text(DRAW) if DRAW in batch.cells else blank).map(str, object)
    data = usable_rows(batch, table, choices, True, every=True)
    if data.choices.label_sep:
        raise OptionError(
            f"suggest is for one label a row, not tags. Pass {option('label_sep', 'none')} if these are such."
        )
    data = data.embedded(recipe.encoder).with_topics()
    rows, known = np.flatnonzero(np.asarray(data.used)), data.labels >= 0
    # A row that was picked and left without a label goes back among the others.
    draws[np.setdiff1d(np.arange(len(batch)), rows[known])] = ""
    rounds = np.array([int(found[0]) if (found := re.search(r"\d{1,6}", text)) else 0 for text in draws[rows]], int)
    figures = {"rows": len(batch), "labelled": int(known.sum()), "held_out": None, "gain": None}
    suggestions, sureness = np.full(len(batch), "", object), None
    if known.sum() >= FEWEST_LABELS and len(set(data.batch.text(choices.label)[known].texts)) > 1:
        suggestions[rows], sureness, measured = _measured(data, recipe, rounds)
        figures |= measured
    tests = np.array([RANDOM in text for text in draws[rows]], bool)
    picked, at_random = pick(data, data.learn_schema(True), count, sureness, tests, recipe.seed)
    picked, marks = rows[picked], np.full(len(batch), "", object)
    marks[picked] = [str(place + 1) for place in range(len(picked))]
    draws[picked] = [f"{RANDOM if each else CHOSEN} {rounds.max(initial=0) + 1}" for each in at_random]
    new = {name: as_text(cells) for name, cells in added.items()}
    new |= {
        name: TextColumn.of(own.tolist()) for name, own in ((PICK, marks), (SUGGESTION, suggestions), (DRAW, draws))
    }
    order = np.append(picked, np.setdiff1d(np.arange(len(batch)), picked))
    return Sheet(order, columns, new, figures | {"picked": len(picked)})


def _measured(data: Dataset, recipe: FitOptions, rounds: Ints) -> tuple[list[str], Floats, dict[str, Any]]:
    """Each row's likeliest class, its lead over the next, and the figures."""
    model = fit_model(labelled(data), recipe)
    decider, held, gain, parts = Decider(model, Policy()), describe_model(model)["held_out"], None, []
    with notices.listening(notices.Listener()):
        for rows in np.array_split(np.arange(len(rounds)), 1 + len(rounds) // 8192):
            decided = decider.decide(model.queries(data.batch.take(rows), data.structure.take(rows)))
            parts.append((decided.answers, np.diff(np.sort(decided.posterior, axis=1)[:, -2:])[:, 0]))
        if held and rounds.max() > 1 and data.structure.chosen is not None:
            # Both models are tested on the same random rows, so that most of their luck cancels.
            earlier = replace(data, labels=np.where((rounds == rounds.max()) & data.structure.chosen, -1, data.labels))
            # Without the last batch there may be too little to fit.
            with suppress(DataError):
                before = describe_model(fit_model(labelled(earlier), recipe, warn=False))["held_out"]
                gain = before and held["accuracy"] - before["accuracy"]
    answers, leads = map(np.concatenate, zip(*parts, strict=True))
    return [model.classes[answer] for answer in answers], leads, {"held_out": held, "gain": gain}
